"""What no reader can see goes, since that is where injected prompts hide. What a reader can open stays."""

import re
from functools import cached_property, lru_cache, partial

from lxml import etree

from stylo_extract.page.parse import Page
from stylo_extract.page.reader import Reader
from stylo_extract.page.tree import Element, has, text_of

_SUSPECTS = etree.XPath("descendant::*[@hidden or @style or @class or self::dialog]")
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))", re.I)
_HIDING_CLASSES = frozenset(
    {"hidden", "hide", "d-none", "is-hidden", "invisible", "sr-only", "visually-hidden", "screen-reader-text"}
)
_SHOWN_WHEN_WIDE = re.compile(r"(?:sm|md|lg|xl):(?:block|flex|grid|inline|table)|d-(?:sm|md|lg|xl)-(?!none)")
_OPENABLE = re.compile(r"accordion|collaps|tab-?(?:s|pane|content)|faq|answer|spoiler|toggle|read-?more|expand", re.I)
_THIN_PROSE = 200


def plan(reader: Reader) -> None:
    judge = _Judge(reader.page)
    for element in _SUSPECTS(reader.page.body):
        if reason := _hiding(element):
            reader.planned[element] = partial(judge.drop_unless_reachable, reason)


def _hiding(element: Element) -> str | None:
    if element.get("hidden") not in (None, "until-found"):
        return "the hidden attribute"
    if (style := element.get("style")) and _HIDING_STYLE.search(style):
        return "its inline style"
    if element.tag == "dialog" and element.get("open") is None:
        return "a closed dialog"
    return _hiding_class(element.get("class", "")[:400])


@lru_cache(maxsize=8192)
def _hiding_class(classes: str) -> str | None:
    hiding = _HIDING_CLASSES.intersection(classes.split())
    return f"the class {min(hiding)}" if hiding and not _SHOWN_WHEN_WIDE.search(classes) else None


class _Judge:
    def __init__(self, page: Page) -> None:
        self._body = page.body

    def drop_unless_reachable(self, reason: str, reader: Reader, element: Element) -> bool:
        if self._can_be_opened(element) or self._is_the_page(element):
            return False
        reader.drop(element, "hidden", reason)
        return True

    def _can_be_opened(self, element: Element) -> bool:
        if element.get("role") == "tabpanel" or element.get("id") in self._controlled:
            return True
        return _OPENABLE.search(element.get("class", "")) is not None

    def _is_the_page(self, element: Element) -> bool:
        """Some sites hide everything until a script has run."""
        if not has(element, "p", "h1") or (prose := _prose(element)) < _THIN_PROSE:
            return False
        return self._all_prose - prose < _THIN_PROSE or (2 * prose > self._all_prose and has(element, "h1", "main"))

    @cached_property
    def _controlled(self) -> set[str]:
        return {name for names in self._body.xpath(".//@aria-controls") for name in names.split()}

    @cached_property
    def _all_prose(self) -> int:
        return _prose(self._body)


def _prose(element: Element) -> int:
    return sum(len(text_of(paragraph)) for paragraph in element.iter("p"))
