"""Finds the warning that a page documents an old or unreleased version, wherever it stands."""

import re

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, has, is_small, text_of
from stylo_extract.dom.visibility import is_visible

_NAME = re.compile(r"version[-_ ]?(?:warning|banner|notice)|old-?version|^outdated$", re.I)
_MOST_CANDIDATES = 50
_MOST_PARTS = 30


def find_version_banner(page: HtmlPage) -> Element | None:
    data = [name for name in page.index.attributes if name.startswith("data-")]
    for banner in page.with_attribute(_names_a_banner, "class", "id", "aria-label", *data)[:_MOST_CANDIDATES]:
        is_box = banner.tag in ("aside", "div", "section")
        if is_box and is_small(banner, _MOST_PARTS) and not has(banner, "h1", "select"):
            text = text_of(banner).lower()
            if text.count(" ") > 3 and "browser" not in text and is_visible(banner, page.sheet):
                return banner
    return None


def _names_a_banner(name: str) -> bool:
    return ("ersion" in name or name == "outdated") and _NAME.search(name[:200]) is not None
