"""A crawled page's links within its site, in the form that the index keeps for pages that do not change."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self


class PageLinks(NamedTuple):
    """Every URL here is a path of the site, with any query."""

    paths: Sequence[str] = ()
    navigation: Sequence[Sequence[str]] = ()  # the fields of each NavigationLink
    canonical: str = ""
    checksum: int = 0  # of the page's HTML
    text_checksum: int = 0  # of its Markdown, without the front matter; zero if it has none

    def packed(self) -> bytes:
        return zlib.compress(json.dumps(self).encode(), 1)

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        return cls(*json.loads(zlib.decompress(data))) if data else cls()
