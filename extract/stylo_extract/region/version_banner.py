"""Finds the warning that a page documents an old or unreleased version, wherever it stands."""

import re
from itertools import islice

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, has, is_small, text_of
from stylo_extract.dom.visibility import is_visible

_NAME = re.compile(r"version[-_ ]?(?:warning|banner|notice)|old-?version|^outdated$", re.I)
_NAMING_ATTRIBUTES = ("class", "id", "aria-label", "data-testid", "data-component", "data-md-component")
_MOST_CANDIDATES = 50
_MOST_PARTS = 30


def find_version_banner(page: HtmlPage) -> Element | None:
    named = filter(_is_named_banner, page.mentioning(("version", "outdated"), *_NAMING_ATTRIBUTES))
    for banner in islice(named, _MOST_CANDIDATES):
        if is_small(banner, _MOST_PARTS) and not has(banner, "h1", "select"):
            text = text_of(banner).lower()
            if text.count(" ") > 3 and "browser" not in text and is_visible(banner, page.sheet):
                return banner
    return None


def _is_named_banner(box: Element) -> bool:
    return box.tag in ("aside", "div", "section") and any(_NAME.search(value[:200]) for value in box.values())
