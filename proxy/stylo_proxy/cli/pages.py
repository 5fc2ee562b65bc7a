"""Reads the page that a command is given: a file, a URL or standard input."""

import codecs
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from stylo_proxy.cli.shared import fail

if TYPE_CHECKING:
    from stylo_proxy.http.fetch import FetchResult
    from stylo_proxy.http.headers import Headers

_MAX_PAGE_BYTES = 50_000_000
_FETCH_SECONDS = 30
# Markup with a stray control character is still markup, and so is UTF-16.
_BINARY = re.compile(rb"%PDF-|(?!\xff\xfe|\xfe\xff|(?:\xef\xbb\xbf)?[\s\0]*<).{0,512}?[\0-\x08]", re.S)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def load_page(source: str) -> tuple[bytes, str | None, str | None]:
    """A page's HTML, its URL if it has one, and the charset that its server named."""
    return load_page_and_headers(source)[:3]


def load_page_and_headers(source: str) -> tuple[bytes, str | None, str | None, "Headers"]:
    if not is_url(source):
        return read_file(source), None, None, []
    reply = fetch_page(source, {"Accept": "text/html, application/xhtml+xml", "User-Agent": "stylo-extract"})
    return html_of(reply), reply.url, reply.charset, reply.body_headers


def read_file(source: str) -> bytes:
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            body = file.read(_MAX_PAGE_BYTES + 1)
    except OSError as error:
        looks_like_host = isinstance(error, FileNotFoundError) and re.match(r"[^/]*\w[.:]\w", source)
        _refuse(source, f"{error.strerror}" + ("; a URL starts with https://" if looks_like_host else ""))
    if len(body) > _MAX_PAGE_BYTES:
        _refuse(source, f"the page is larger than {_MAX_PAGE_BYTES // 1_000_000} MB")
    return _unless_empty_or_binary(body, source)


def fetch_page(url: str, headers: dict[str, str]) -> "FetchResult":
    from stylo_proxy.http.fetch import FetchError, fetch

    try:
        reply = fetch(url, headers, _FETCH_SECONDS, _MAX_PAGE_BYTES, follow=lambda _: True)
    except FetchError as error:
        _refuse(url, str(error))
    if not 200 <= reply.status < 300:
        _refuse(url, f"the server answered {reply.status}")
    return reply


def html_of(reply: "FetchResult") -> bytes:
    if reply.media_type and "html" not in reply.media_type:
        _refuse(reply.url, f"the server sent {reply.media_type!r}, not HTML")
    return _unless_empty_or_binary(reply.body, reply.url)


def check_address(url: str | None) -> None:
    if url and not re.match(r"https?://[^/\s]", url, re.I):
        fail(f"--url {url!r} is not a full URL; begin it with https:// and the host")


def _unless_empty_or_binary(body: bytes, source: str) -> bytes:
    if not body.removeprefix(codecs.BOM_UTF8).strip():
        _refuse("standard input" if source == "-" else source, "it is empty, so there is nothing to convert")
    if _BINARY.match(body):
        _refuse(source, "this is not HTML" + ("; unpack it with gunzip first" if body.startswith(b"\x1f\x8b") else ""))
    return body


def _refuse(source: str, why: str) -> NoReturn:
    fail(f"{re.sub('://[^/?#]*@', '://', source, count=1)}: {why}")
