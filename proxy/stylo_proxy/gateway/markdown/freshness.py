"""What the cache may remember of an origin's response, and for how long (RFC 9111). No freshness is guessed."""

import re
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache

from stylo_proxy.gateway.asgi import Headers, tokens, value_of

_CREDENTIAL = re.compile(rb"cookie|auth|token|session|api[-_]?key|jwt|client[-_]cert")
# The relay sets these for each visitor after the cache has looked, so no two requests can be said to agree on them.
_UNMATCHABLE = {b"*", b"x-forwarded-for", b"x-real-ip", b"forwarded"}
_MAX_SECONDS = 2**31


@dataclass(frozen=True, slots=True)
class Page:
    """An origin's response, with a digest in place of its body."""

    headers: Headers
    digest: str
    selectors: Headers  # the request's values for the headers that Vary names
    born: float  # when its age was zero
    lifetime: float

    def answers(self, request: Headers) -> bool:
        return all(value_of(request, name) == value for name, value in self.selectors)

    def is_fresh_for(self, request: Headers, now: float) -> bool:
        if not self.lifetime:
            return False
        asked = directives(request)
        if b"no-cache" in asked or b"no-cache" in tokens(value_of(request, b"pragma")):
            return False
        return now - self.born < min(
            self.lifetime, _seconds(asked[b"max-age"]) if b"max-age" in asked else _MAX_SECONDS
        )

    @property
    def conditions(self) -> Headers:
        """The headers that ask the origin whether this is still the page."""
        held = dict(self.headers)
        modified = held.get(b"last-modified", b"")
        # A file changed again within the second keeps its date, and on many servers its ETag (RFC 9110 §8.8.2.2).
        if modified and _moment(modified) >= (_moment(held.get(b"date", b"")) or self.born - 1):
            return []
        pairs = (b"if-none-match", held.get(b"etag", b"")), (b"if-modified-since", modified)
        return [pair for pair in pairs if pair[1]][:1]


def has_credentials(request: Headers) -> bool:
    return bool(_CREDENTIAL.search(b" ".join([name for name, _ in request])))


def credentials(request: Headers) -> Headers:
    return [header for header in request if _CREDENTIAL.search(header[0])]


def directives(headers: Headers) -> dict[bytes, bytes]:
    parts = (token.partition(b"=") for token in reversed(tokens(value_of(headers, b"cache-control"))))
    return {name.strip(): value.strip(b' "') for name, _, value in parts}


def is_public(response: Headers) -> bool:
    """Whether the origin lets one visitor's copy serve another."""
    said = directives(response)
    return not (b"private" in said or b"no-store" in said or value_of(response, b"set-cookie"))


def page_of(request: Headers, response: Headers, digest: str, now: float) -> Page | None:
    """None when the response to this anonymous request must not be stored."""
    varies = set(tokens(value_of(response, b"vary"))) - {b"accept-encoding"}  # the digest is of the decoded page
    if not is_public(response) or varies & _UNMATCHABLE or b"no-store" in directives(request):
        return None
    held = dict(response)
    date = _moment(held.get(b"date", b"")) or now
    born = min(date, now - _seconds(held.get(b"age", b"")))
    selectors = [(name, value_of(request, name)) for name in varies]
    return Page(response, digest, selectors, born, lifetime(response, date))


def refreshed(stored: Headers, not_modified: Headers) -> Headers:
    """A 304 updates the stored headers, but says nothing of the body."""
    updates = [header for header in not_modified if header[0] not in (b"content-type", b"content-encoding")]
    replaced = {b"age", b"date", *dict(updates)}
    return [header for header in stored if header[0] not in replaced] + updates


def lifetime(response: Headers, date: float) -> float:
    said = directives(response)
    if b"no-cache" in said:
        return 0
    if (stated := said.get(b"s-maxage", said.get(b"max-age"))) is not None:
        return _seconds(stated)
    return max(0, _moment(value_of(response, b"expires")) - date)


def _seconds(text: bytes) -> int:
    return min(int(text[:12]), _MAX_SECONDS) if text.isdigit() else 0


@lru_cache(maxsize=64)
def _moment(text: bytes) -> float:
    """An HTTP date, or zero."""
    try:
        parts = parsedate_tz(text.decode("latin-1"))
        return mktime_tz(parts) if parts else 0
    except (ValueError, OverflowError):
        return 0
