"""The paths that the operator has declared public.

Stylo cannot see a login or address check in a proxy in front of it. So it fetches a path that the visitor did not ask
for (the page behind a `.md` URL, a page of a crawl, a script's data) only if that path is public.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from stylo_extract.common import compile_globs
from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.policy.request import ANY_PATH, RequestFacts
from stylo_proxy.settings import Settings


class PublicPaths:
    """A set of globs. `raw_path in public_paths` is true only if every interpretation of the path matches.

    Unlike a rule's globs, these are case-sensitive, as most access rules in proxies are.
    """

    def __init__(self, globs: Iterable[str] = ()) -> None:
        self.globs = tuple(globs)
        self._pattern = re.compile(compile_globs(map(unquote, self.globs)).pattern, re.DOTALL)

    def __bool__(self) -> bool:
        return bool(self.globs)

    def __contains__(self, raw_path: str) -> bool:
        if not self.globs:
            return False
        request = RequestFacts().at(raw_path)
        return all(path != ANY_PATH and self._pattern.fullmatch(path) for path in (request.path, *request.other_paths))

    @property
    def prefixes(self) -> list[str]:
        """Each glob up to its first star, which is where a crawl starts."""
        return list(dict.fromkeys(glob.partition("*")[0] or "/" for glob in self.globs))


NO_PUBLIC_PATHS = PublicPaths()


class PublicPathsByHost(ByHost[PublicPaths]):
    """Finds a host's public paths. Entries of `origins` inherit none, so a newly added host starts with none."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, lambda origin: PublicPaths(origin.public_paths))
