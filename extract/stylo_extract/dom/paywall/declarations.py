"""Reads the access restrictions that a page declares in JSON-LD, microdata, framework data or AMP attributes."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from stylo_extract.common import fold
from stylo_extract.dom.json_ld import JsonNode, types, walk_objects
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, text_of

_LONGEST_KEY = 60
_FREE = "isAccessibleForFree"
# For these types the property is about a ticket or a product, and not about the page.
_NOT_A_PAGE = re.compile(r"Event|Festival|Place|Attraction|Museum|Park|Product|Offer|Application|Dataset|Course")
# These properties hold works that the page only lists or cites.
_OTHER_WORKS = frozenset({"itemListElement", "citation", "isBasedOn", "blogPost", "mentions"})
_STRING = r""""(?:[^"\\]|\\.){0,300}+"|'[^']{0,300}+'"""
_FREE_IN_TEXT = re.compile(rf"""{_FREE}["']?\s*+:\s*+["']?([\w:/.]{{1,40}})""")
_SELECTORS_IN_TEXT = re.compile(rf"""cssSelector["']?\s*+:\s*+(\[(?:\s*+(?:{_STRING})\s*+,?)*+|{_STRING})""")

# Keys and values of embedded data are compared in lower case, without separators.
_RESTRICTED = (
    r"paywall(?:ed)?|premium|paid|gated|locked|metered|restricted|protected|private|draft|unpublished|truncated"
    r"|(?:subscriber|member)s?only|only(?:paid|subscribers|members)"
)
_CLOSED_IF_TRUE = re.compile(
    rf"(?:is|has|show)?(?:content|article|post|behind)?(?:{_RESTRICTED})(?:content|article|post|only|enabled|active)?"
    r"|(?:requires?|needs?)(?:subscription|membership|payment|login|auth)\w*|(?:subscription|login|auth)required"
)
_CLOSED_IF_FALSE = re.compile(
    r"(?:is|user)?(?:(?:has)?(?:full)?access(?:granted)?|can(?:read|view|access)\w*|entitled|authori[sz]ed|unlocked"
    r"|free|public|published|subscriber|subscribed)"
)
_ACCESS_KEY = re.compile(r"access|visibility|tier|audience|status|paywall|restriction")
_CLOSED_VALUE = re.compile(rf"{_RESTRICTED}|(?:paid)?(?:subscriber|member)s?|subscription|registered|denied|hard")

_AMP_CONDITIONS = ("amp-access", "amp-access-hide", "subscriptions-section", "subscriptions-display")
_OPERATOR = re.compile(r" (?:AND|OR) ")
_NEGATED = re.compile(r"NOT ([\w.]+)|([\w.]+) ?= ?(?:FALSE|false)")
_ENTITLEMENT = re.compile(r"(?:access|subscriber|subscribed|logged_?in|authori[sz]ed|granted|entitled|member)$", re.I)


@dataclass(frozen=True)
class PaywallDeclaration:
    """A page's declaration that it is not free, with the parts that it names as paid."""

    selectors: list[str]
    elements: list[Element]


def declared_paywall(page: HtmlPage) -> PaywallDeclaration | None:
    """Read JSON-LD, microdata and `article:content_tier`. Return None if none of them says that the page is paid."""
    works = [node for node in (*_own_nodes(page), *_salvaged(page)) if _is_paid(node)]
    items = _paid_items(page)
    tiers = {tier.lower() for tier in page.all_meta("article:content_tier")}
    in_meta = _is_false(page.meta.get(_FREE.lower())) and not _microdata(page, _FREE)
    if not (works or items or in_meta or tiers & {"locked", "metered"}):
        return None
    parts = [part for work in works for part in page.schema.values(work, "hasPart") if isinstance(part, dict)]
    paid = works + [part for part in parts if _FREE not in part or _is_false(part[_FREE])]
    selectors = [value for node in paid for value in page.schema.values(node, "cssSelector") if isinstance(value, str)]
    selectors += [_value(holder) for holder in _microdata(page, "cssSelector") if _item_of(holder) in items]
    elements = [item for item in items if item is not None and item.get("itemprop") == "hasPart"]
    return PaywallDeclaration(list(dict.fromkeys(selectors)), elements)


def data_restricts_access(page: HtmlPage) -> bool:
    """Whether JSON-LD or Next.js data has a flag such as `"hasAccess": false` or `"visibility": "paid"`."""
    own = walk_objects([page.next_props, page.schema.work], own_only=True)
    return any(map(_is_paid, page.schema.nodes)) or any(_is_closed(*item) for node in own for item in node.items())


def _is_closed(key: str, value: object) -> bool:
    key = fold(key[:_LONGEST_KEY])
    if isinstance(value, dict):
        return "paywall" in key and any(item is True for item in value.values())
    word = fold(str(value)[:_LONGEST_KEY]) if isinstance(value, str | int) else ""
    if word in ("true", "1"):
        return _CLOSED_IF_TRUE.fullmatch(key) is not None
    if word in ("false", "0"):
        return _CLOSED_IF_FALSE.fullmatch(key) is not None
    return bool(_CLOSED_VALUE.fullmatch(word) and _ACCESS_KEY.search(key))


def _is_false(value: object) -> bool:
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("@value", value.get("@id"))
    return str(value).strip().lower().rpartition("/")[2] in ("false", "no", "0")


def _is_paid(node: JsonNode) -> bool:
    return _FREE in node and _is_false(node[_FREE]) and not any(map(_NOT_A_PAGE.search, types(node)))


def _own_nodes(page: HtmlPage) -> Iterator[JsonNode]:
    """The JSON-LD nodes about this page. A list of articles is free even if some of the articles are not."""
    queue = list(page.schema.documents) if any(map(_is_paid, page.schema.nodes)) else []
    for value in queue:
        if isinstance(value, dict):
            yield value
            others = _OTHER_WORKS | {"hasPart"} if "CollectionPage" in types(value) else _OTHER_WORKS
            queue += [item for key, item in value.items() if key not in others]
        elif isinstance(value, list):
            queue += value


def _salvaged(page: HtmlPage) -> Iterator[JsonNode]:
    """What JSON-LD that does not parse says of a paywall. A stray comma must not give the article away."""
    for text in map(html.unescape, page.schema.unreadable):
        if any(map(_is_false, _FREE_IN_TEXT.findall(text))):
            quoted = re.findall(_STRING, " ".join(_SELECTORS_IN_TEXT.findall(text)))
            yield {_FREE: False, "cssSelector": [value[1:-1].replace('\\"', '"') for value in quoted]}


def _paid_items(page: HtmlPage) -> set[Element | None]:
    """The microdata or RDFa items that are not free. None stands for a property outside any item."""
    items = {_item_of(holder) for holder in _microdata(page, _FREE) if _is_false(_value(holder))}
    return {item for item in items if item is None or _describes_page(item)}


def _describes_page(item: Element) -> bool:
    if _NOT_A_PAGE.search(item.get("itemtype") or item.get("typeof", "")):
        return False
    return all(holder.get("itemprop") not in _OTHER_WORKS for holder in (item, *item.iterancestors()))


def _microdata(page: HtmlPage, name: str) -> list[Element]:
    properties = map(page.attribute_values, ("itemprop", "property"))
    return [element for values in properties for element, value in values.items() if name in value]


def _item_of(holder: Element) -> Element | None:
    scopes = (above for above in holder.iterancestors() if above.get("itemscope", above.get("typeof")) is not None)
    return next(scopes, None)


def _value(holder: Element) -> str:
    return holder.get("content") or holder.get("href") or holder.get("value") or text_of(holder)


def restricted_amp_sections(page: HtmlPage) -> list[Element]:
    """The sections that `amp-access` or `amp-subscriptions` keeps from a visitor who has not paid."""
    conditional = dict.fromkeys(element for name in _AMP_CONDITIONS for element in page.attribute_values(name))
    return [element for element in conditional if page.is_in_body(element) and _is_restricted(element)]


def _is_restricted(element: Element) -> bool:
    if element.get("subscriptions-section") == "content":
        return True
    condition = element.get("amp-access") or element.get("subscriptions-display")
    if not condition:
        return element.get("amp-access-hide") is not None
    return not all(map(_holds_for_anyone, _OPERATOR.split(" ".join(condition.split()))))


def _holds_for_anyone(term: str) -> bool:
    """Only the publisher's server can evaluate a condition, but one like `NOT subscriber` is plainly for visitors."""
    term = term.strip("() ")
    negated = _NEGATED.fullmatch(term)
    return term == "TRUE" or (negated is not None and _ENTITLEMENT.search(negated[1] or negated[2]) is not None)
