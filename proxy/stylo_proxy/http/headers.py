"""Reads and changes headers, held as ASGI holds them: a list of byte pairs with names in lower case."""

import re
from collections.abc import Container, Iterable
from urllib.parse import quote

Headers = list[tuple[bytes, bytes]]

MAX_CACHE_CONTROL_BYTES = 2048
UNCACHEABLE = (b"cache-control", b"private, no-store")
AUTHORITY = r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?"
VALID_HOST = re.compile(AUTHORITY.encode())
VISIBLE_ASCII = bytes(range(33, 127))
HTML_TYPES = (b"text/html", b"application/xhtml+xml")
MARKDOWN_TYPES = (b"text/markdown", b"text/x-markdown")
_CHARSET = re.compile(rb"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
# Each of these outranks Cache-Control in some cache, as does any header that ends in it.
_CACHING = frozenset(b"surrogate-control edge-control x-accel-expires expires pragma age date".split())


def value_of(headers: Headers, name: bytes) -> bytes:
    """The header's value, with repeated lines joined. Empty when it is absent."""
    found = None
    for key, value in headers:  # a request calls this often, and a comprehension is slower
        if key == name:
            if found is not None:
                return b", ".join([value for key, value in headers if key == name])
            found = value
    return found or b""


def tokens(value: bytes) -> list[bytes]:
    """The members of a comma-separated list, in lower case."""
    return list(filter(None, map(bytes.strip, value.lower().split(b",")))) if value else []


def lowered(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers]


def without(headers: Headers, names: Container[bytes]) -> Headers:
    return [header for header in headers if header[0] not in names]


def with_header(headers: Headers, name: bytes, value: bytes) -> Headers:
    """Sets a header, in place of any lines that it had."""
    return [*without(headers, {name}), (name, value)]


def media_type(headers: Headers) -> bytes:
    return value_of(headers, b"content-type").partition(b";")[0].partition(b",")[0].strip().lower()


def is_html(headers: Headers) -> bool:
    return media_type(headers) in HTML_TYPES


def charset_of(headers: Headers) -> str | None:
    found = _CHARSET.search(value_of(headers, b"content-type"))
    return found[1].decode().lower() if found else None


def content_coding(headers: Headers) -> bytes:
    return value_of(headers, b"content-encoding").strip().lower()


def location_of(headers: Headers) -> str:
    """The Location header, with any raw bytes outside ASCII percent-encoded."""
    return quote(value_of(headers, b"location"), safe=VISIBLE_ASCII)


def cache_directives(headers: Headers) -> dict[bytes, bytes]:
    """The directives of Cache-Control, with their values. Of a repeated one, the first counts.

    A header that is too long to read forbids everything.
    """
    if not (stated := value_of(headers, b"cache-control")):
        return {}
    if len(stated) > MAX_CACHE_CONTROL_BYTES:
        return {b"private": b"", b"no-store": b"", b"no-transform": b""}
    parts = (token.partition(b"=") for token in reversed(tokens(stated)))
    return {name.strip(): value.strip(b' "') for name, _, value in parts}


def with_vary(headers: Headers, *names: bytes) -> Headers:
    if not (stated := value_of(headers, b"vary")):
        return [*headers, (b"vary", b", ".join(names))]
    present = tokens(stated)
    missing = [name for name in names if name.lower() not in present]
    if not missing or b"*" in present:
        return headers
    return with_header(headers, b"vary", b", ".join([stated, *missing] if present else missing))


def with_cache_control(headers: Headers, policy: bytes) -> Headers:
    """Puts `policy` in place of everything that a cache might obey instead."""
    kept = [each for each in headers if each[0] not in _CACHING and not each[0].endswith(b"cache-control")]
    return [*kept, (b"cache-control", policy)]


def uncacheable(headers: Headers) -> Headers:
    no_transform = b", no-transform" if b"no-transform" in cache_directives(headers) else b""
    return with_cache_control(headers, UNCACHEABLE[1] + no_transform)
