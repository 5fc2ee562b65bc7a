"""A page that declares a paywall gives crawlers only what it gives a visitor who has not paid."""

import html
import re
from collections.abc import Iterator

from cssselect import SelectorError
from lxml.cssselect import CSSSelector
from lxml.etree import XPathError

from stylo_extract.options import Options
from stylo_extract.page.blocks import Removal
from stylo_extract.page.parse import Page
from stylo_extract.page.reader import removal
from stylo_extract.page.schema import Node, types
from stylo_extract.page.tree import Element, empty, has, text_of

_FREE = "isAccessibleForFree"
# For these the property is about a ticket or a product, and not about the page.
_NOT_A_PAGE = re.compile(r"Event|Festival|Place|Attraction|Museum|Park|Product|Offer|Application|Dataset|Course")
_GATED_NAME = re.compile(
    r"(?:^|\s)(?:paywall(?:ed)?|(?:paywall(?:ed)?|premium|gated|locked|paid|subscriber|member)s?[-_](?:only|content|body))(?:\s|$)",
    re.I,
)
_BODIES = ("articleBody", "text", "reviewBody", "transcript", "recipeInstructions", "recipeIngredient", "step")
_MOST_SELECTORS = 16
_STRING = r""""(?:[^"\\]|\\.){0,300}+"|'[^']{0,300}+'"""
_FREE_IN_TEXT = re.compile(rf"""{_FREE}["']?\s*+:\s*+["']?([\w:/.]{{1,40}})""")
_SELECTORS_IN_TEXT = re.compile(rf"""cssSelector["']?\s*+:\s*+(\[(?:\s*+(?:{_STRING})\s*+,?)*+|{_STRING})""")


def withhold(page: Page, options: Options) -> list[Removal]:
    """Empty the gated parts of the tree and of the schema.org data, and set `page.paywalled`."""
    works = [node for node in (*page.schema.nodes, *_salvaged(page)) if _is_gated(node)]
    if options.include_paywalled or not (works or _is_false(page.meta.get(_FREE.lower()))):
        return []
    page.paywalled = True
    gated = list(_declared_parts(page, works)) or [
        element for element in page.body.iterfind(".//*[@class]") if _looks_gated(element)
    ]
    reason = "the page says that it is not free"
    removals = [removal(part, "paywall", reason, text_of(part)) for part in gated] if options.explain else []
    for part in gated:
        empty(part)
    page.forget_declarations()
    for node in page.schema.nodes:
        for name in _BODIES:
            node.pop(name, None)
    return removals


def _is_false(value: object) -> bool:
    return str(value).strip().lower().rpartition("/")[2] in ("false", "no", "0")


def _is_gated(node: Node) -> bool:
    return _FREE in node and _is_false(node[_FREE]) and not any(map(_NOT_A_PAGE.search, types(node)))


def _salvaged(page: Page) -> Iterator[Node]:
    """What JSON-LD that does not parse says of a paywall. A stray comma must not give the article away."""
    for text in map(html.unescape, page.schema.unreadable):
        if any(map(_is_false, _FREE_IN_TEXT.findall(text))):
            quoted = re.findall(_STRING, " ".join(_SELECTORS_IN_TEXT.findall(text)))
            yield {_FREE: False, "cssSelector": [value[1:-1].replace('\\"', '"') for value in quoted]}


def _declared_parts(page: Page, works: list[Node]) -> Iterator[Element]:
    parts = [part for work in works for part in page.schema.values(work, "hasPart") if isinstance(part, dict)]
    gated = works + [part for part in parts if _FREE not in part]
    selectors = [value for node in gated for value in page.schema.values(node, "cssSelector") if isinstance(value, str)]
    for selector in list(dict.fromkeys(selectors))[:_MOST_SELECTORS]:
        try:
            yield from CSSSelector(selector[:300], translator="html")(page.body)
        except (SelectorError, XPathError, ValueError):
            continue


def _looks_gated(element: Element) -> bool:
    return _GATED_NAME.search(element.get("class", "")) is not None and not has(element, "h1")
