"""Gets the Markdown of a URL or a file for `stylo view`, and says where it came from."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from w3lib.encoding import html_to_unicode

from stylo_extract.api import convert
from stylo_extract.common import Options, PageTooLarge
from stylo_proxy.cli.pages import fetch_page, html_of, is_url, read_file
from stylo_proxy.cli.shared import fail
from stylo_proxy.conversion.types import estimate_tokens

_HEADERS = {"Accept": "text/markdown, text/html;q=0.9, text/plain;q=0.5, */*;q=0.1", "User-Agent": "stylo-view"}
_IS_MARKDOWN = {".md": True, ".markdown": True, ".txt": True, ".html": False, ".htm": False, ".xhtml": False}
_SHELL = (
    "This page is an empty {} shell: its content appears only once its scripts have run, so a crawler that runs none "
    "finds nothing here. To read it as a browser would: stylo extract --render URL | stylo view -\n"
    "To render it in the gateway, add render: auto to the rule."
)


@dataclass(frozen=True)
class ViewedPage:
    """The Markdown that `stylo view` shows, with an account of where it came from."""

    place: str  # a URL or a path, against which links are resolved
    markdown: str
    account: str
    remarks: tuple[str, ...] = ()

    def follow(self, link: str) -> str:
        """Only a file leads to a file."""
        try:
            target = urljoin(self.place, link) if is_url(self.place) else link
            parts = urlsplit(target)
        except ValueError:
            fail(f"{link} is not a valid URL")
        if is_url(target):
            return target
        if parts.scheme or parts.netloc or is_url(self.place):
            fail(f"{link} is not a web page")
        path = Path(self.place).absolute().parent / unquote(parts.path).replace("\0", "")
        return (
            str(path)
            if path.is_file()
            else fail(f"{path} is not a file; use --url to give the saved page's original URL")
        )


def read(source: str, url: str | None = None) -> ViewedPage:
    if not is_url(source):
        body = read_file(source)
        text = _decoded(body, None)
        if _IS_MARKDOWN.get(Path(source).suffix.lower(), not text.lstrip().startswith("<")):
            return ViewedPage(url or source, text, f"Markdown, shown as it is · {_tokens(text)}")
        return _convert(body, url or source, None, "HTML, converted here")
    reply = fetch_page(source, _HEADERS)
    fetched = f"fetched in {1000 * reply.seconds:.0f} ms"
    if not reply.is_markdown and reply.media_type != "text/plain":
        return _convert(
            html_of(reply), url or reply.url, reply.charset, "The server sent HTML, converted here", fetched
        )
    text = _decoded(reply.body, reply.charset)
    match = reply.headers.get("x-stylo-match")
    before = re.fullmatch(r"[0-9]{1,12}", reply.headers.get("x-original-tokens", ""))
    facts = [
        f"The server sent {'Markdown' if reply.is_markdown else 'plain text'}",
        match and f"match: {match[:20]}",
        _tokens(text, int(before[0]) if before else 0),
        fetched,
    ]
    return ViewedPage(url or reply.url, text, " · ".join(filter(None, facts)))


def _convert(html: bytes, place: str, charset: str | None, how: str, *facts: str) -> ViewedPage:
    began = time.perf_counter()
    try:
        result = convert(html, place if is_url(place) else None, charset, Options())
    except PageTooLarge as error:
        fail(f"{place}: {error}")
    took = f"converted in {1000 * (time.perf_counter() - began):.0f} ms"
    remarks = list(result.warnings)
    if result.app_shell:
        remarks.append(_SHELL.format(result.app_shell))
    elif not result.text.strip():
        remarks.append("No content was found. stylo extract --explain says what was removed, and why.")
    if result.paywalled:
        remarks.append("Part of the page is behind a paywall or login, and is left out.")
    account = [how, f"match: {result.match}", _tokens(result.markdown, estimate_tokens(len(html))), *facts, took]
    return ViewedPage(place, result.markdown, " · ".join(account), tuple(remarks))


def _decoded(body: bytes, charset: str | None) -> str:
    return html_to_unicode(f"text/plain; charset={charset or 'utf-8'}", body)[1].replace("\r\n", "\n")


def _tokens(markdown: str, before: int = 0) -> str:
    return f"{estimate_tokens(len(markdown.encode(errors='replace'))):,} tokens" + (f" from {before:,}" * bool(before))
