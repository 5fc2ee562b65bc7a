"""Strikes through text that the page shows as cancelled or unavailable by a style, a class or an attribute."""

import re
from itertools import islice

from stylo_extract.blocks.builder import BlockBuilder, ElementRule
from stylo_extract.blocks.commands import is_command, names_stock_state
from stylo_extract.dom.css import inline_style
from stylo_extract.dom.prices import amounts
from stylo_extract.dom.tree import HEADINGS, Element, adjacent, classes_of, has, is_small, mentions, text_of

# A class with a colon, such as `hover:line-through`, applies only in some state.
_STRUCK_CLASS = re.compile(
    r"^(?!.*(?::|(?<![a-z])no[nt]?[-_]))"
    r".*?(?:line-?through|strike-?thr(?:ough|u)|(?<![a-z])(?:strik(?:ed?|eout)|struck|crossed[-_]?out)"
    r"|price-table__original-price|path__deprecated)(?:[-_]?text)?(?:$|_)"
)
_STRUCK_KEYWORDS = "through strik struck crossed original deprecated"
_STRUCK_WORDS = _STRUCK_KEYWORDS.split()
_DISABLED_CLASS = re.compile(
    r"^(?!.*(?::|\[))(?:.*[-_])?(?:disabled|unselectable|unavailable|not[-_]?(?:included|available)|excluded|sold[-_]?out"
    r"|out[-_]?of[-_]?stock|no[-_]?stock|oos)(?:$|_)"
)
_STATE_ATTRIBUTES = ("data-state", "data-status", "data-availability", "data-stock", "aria-label", "title")
_DISABLED_KEYWORDS = "disabled unselectable available included excluded sold stock oos"
_SELECTED_CLASS = re.compile(r"(?:^| |--)(?:is-)?(?:selected|active|current)(?: |$)")
_DIMMED_CLASS = r"^opacity-(?:25|30|40|50)$"
_SEQUENCE_CLASS = re.compile(r"step|wizard|(?<![a-z])tabs?(?![a-z])")  # its later items are not open yet
_LONGEST_STRUCK = 200
_LONGEST_ITEM = 120
_NEIGHBOURS = 20


def _filter_struck(builder: BlockBuilder, element: Element) -> bool:
    if "line-through" in element.get("style", "").lower():
        style = inline_style(element)
        is_struck = "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", "")
    else:
        is_struck = _is_named_struck(element)
    if is_struck:
        builder.struck.update([element, *element] if element.tag == "tr" else [element])
    return False


def _is_named_struck(element: Element) -> bool:
    """Such a name is also given to the box around a struck price and the current one, and to an editor's button."""
    classes = classes_of(element).lower()
    if "line-through" in classes.split():
        return True
    if not classes or not mentions(classes, _STRUCK_WORDS):
        return False
    if not any(map(_STRUCK_CLASS.match, classes.split())) or has(element, "s", "del", "strike", *HEADINGS):
        return False
    text = text_of(element)
    is_price_box = len(amounts(text)) > 1 or "%" in text
    return len(text) < _LONGEST_STRUCK and not is_price_box and "strike" not in text.lower()


def is_selected(element: Element) -> bool:
    """Whether the markup says that a choice is the current one."""
    states = (element.get(name, "false") for name in ("aria-checked", "aria-pressed", "aria-selected", "aria-current"))
    is_named = _SELECTED_CLASS.search(classes_of(element)) is not None
    return is_named or element.get("checked") is not None or any(state != "false" for state in states)


def is_disabled(element: Element) -> bool:
    """Whether the markup says that a control or an item cannot be chosen."""
    if element.get("disabled") is not None or element.get("aria-disabled") == "true":
        return True
    if "false" in (element.get("data-available"), element.get("data-in-stock"), element.get("data-included")):
        return True
    if any(names_stock_state(element.get(name, "")[:100]) for name in _STATE_ATTRIBUTES):
        return True
    return any(map(_DISABLED_CLASS.match, classes_of(element).lower().split()))


def _filter_disabled_item(builder: BlockBuilder, item: Element) -> bool:
    """A greyed-out item among others that are not, such as a feature that a plan lacks or a size that is sold out."""
    if item.tag not in ("li", "div", "span", "a", "p", "label") or not is_disabled(item):
        return False
    if item.tag == "a" and not names_stock_state(classes_of(item)):
        return False  # It is the link to the current page.
    neighbours = [*islice(item.itersiblings(preceding=True), _NEIGHBOURS), *islice(item.itersiblings(), _NEIGHBOURS)]
    if not any(_is_like(other, item) and not is_disabled(other) for other in neighbours):
        return False
    text = builder.visible_text(item)
    # A product's card, a status badge and a greyed-out "Next" are no such items.
    is_card = has(item, *HEADINGS) or (has(item, "a") and has(item, "img"))
    is_step = _SEQUENCE_CLASS.search(classes_of(item)) is not None
    is_status = names_stock_state(text) or "badge" in classes_of(item) or is_step or is_selected(item)
    if len(text) <= _LONGEST_ITEM and not (is_card or is_status or (is_command(text) and len(text.split()) < 2)):
        builder.struck.add(item)
    return False


def _filter_dimmed_feature(builder: BlockBuilder, item: Element) -> bool:
    """A faint item with an icon, beside one at full strength."""
    is_feature = item.tag == "li" and is_small(item, _NEIGHBOURS) and has(item, "svg", "i") and not has(item, "a")
    if is_feature and any("opacity" not in classes_of(other) for other in adjacent(item)):
        builder.struck.add(item)
    return False


def _is_like(other: Element, item: Element) -> bool:
    own = classes_of(item).split()
    others = classes_of(other).split()
    has_same_role = item.get("role") is not None and item.get("role") == other.get("role")
    is_same_kind = (
        item.tag == "li" or has_same_role or (own[:1] == others[:1] if others else len(own) <= 1 and item.tag != "div")
    )
    return other.tag == item.tag and is_same_kind and bool((other.text or "").strip() or len(other))


RULES = [
    ElementRule(_filter_dimmed_feature, classes=_DIMMED_CLASS, keywords="opacity", is_filter=True),
    ElementRule(
        _filter_struck,
        attributes="style",
        classes=_STRUCK_CLASS.pattern,
        keywords=_STRUCK_KEYWORDS,
        is_filter=True,
    ),
    ElementRule(
        _filter_disabled_item,
        attributes="aria-disabled data-available data-in-stock data-included data-status data-availability data-stock",
        classes=_DISABLED_CLASS.pattern,
        keywords=_DISABLED_KEYWORDS,
        is_filter=True,
    ),
]
