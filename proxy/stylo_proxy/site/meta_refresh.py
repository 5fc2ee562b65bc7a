"""Finds the target of a redirect page, which static site generators write where a server would answer 301."""

import re
from html.parser import HTMLParser

MAX_BYTES = 8192  # a larger page may have content of its own
_AT_ONCE = re.compile(r"""\s*+0++[\s;,]++(?:url\s*+=\s*+)?['"]?([^'"]+)""", re.IGNORECASE)


class _RefreshFinder(HTMLParser):
    """A refresh inside `noscript` is only for clients without scripts, so the page may still be a real one."""

    target = ""
    _in_noscript = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self._in_noscript |= tag == "noscript"
        is_refresh = tag == "meta" and values.get("http-equiv", "").lower() == "refresh" and not self._in_noscript
        if is_refresh and (found := _AT_ONCE.match(values.get("content", ""))):
            self.target = self.target or found[1].strip()

    def handle_endtag(self, tag: str) -> None:
        self._in_noscript &= tag != "noscript"


def refresh_target(html: bytes) -> str:
    """The URL, which may be relative, to which a small page sends browsers without delay. Otherwise empty."""
    if len(html) > MAX_BYTES or b"refresh" not in html.lower():
        return ""
    finder = _RefreshFinder()
    try:
        finder.feed(html.decode())
    except (ValueError, AssertionError):  # it is not UTF-8, or has a `<![` that the parser does not know
        return ""
    return finder.target
