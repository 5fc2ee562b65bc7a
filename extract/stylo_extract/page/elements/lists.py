"""Bulleted, numbered and task lists."""

from collections import Counter
from functools import partial

from stylo_extract.page.blocks import Nest
from stylo_extract.page.reader import MAX_NESTING, Reader, Rule
from stylo_extract.page.tree import Element

_LISTS = ("ul", "ol", "menu")


def _list(reader: Reader, element: Element) -> None:
    step = 1 if element.get("reversed") is None else -1
    number = (
        _number(element.get("start"), 1 if step > 0 else len(element.findall("li"))) if element.tag == "ol" else None
    )
    item = None
    for child in element:
        if child.tag == "li":
            if number is not None:
                number = _number(child.get("value"), max(0, number + step * (item is not None)))
            item = Nest("item", element, number=number)
            reader.planned.setdefault(child, partial(_inside, item))
        elif child.tag in _LISTS and item:
            # A list written beside an item, not in it, is still drawn as that item's sublist.
            reader.planned.setdefault(child, partial(_sublist, item))
    reader.block(element)


def _inside(item: Nest, reader: Reader, element: Element) -> None:
    # Editors such as TipTap and Lexical keep a task's state on the item.
    if (state := element.get("data-checked") or element.get("aria-checked")) in ("true", "false"):
        item.checked = state == "true"
    reader.block(element, item)


def _sublist(item: Nest, reader: Reader, element: Element) -> None:
    reader.flush()
    outer = reader.nests
    reader.nests = (*outer, item)[:MAX_NESTING]
    _list(reader, element)
    reader.nests = outer


def _wrapped_item(reader: Reader, element: Element) -> None:
    holder = next(element.iterancestors(*_LISTS), element.getparent())
    holder = element if holder is None else holder
    counts = reader.state(_wrapped_counts)
    counts[holder] += 1
    number = _number(holder.get("start"), 1) + counts[holder] - 1 if holder.tag == "ol" else None
    reader.block(element, Nest("item", holder, number=number))


def _wrapped_counts(reader: Reader) -> Counter[Element]:
    return Counter()


def _checkbox(reader: Reader, element: Element) -> bool:
    item = reader.nests[-1] if reader.nests else None
    if element.get("type", "").lower() != "checkbox" or not item or item.kind != "item" or reader.spans:
        return False
    item.checked = element.get("checked") is not None
    return True


def _number(value: str | None, default: int) -> int:
    """CommonMark numbers a list from 0 and with nine digits at most."""
    value = (value or "").strip()
    return int(value) if value.isascii() and value.isdigit() and len(value) < 9 else default


RULES = [Rule(_list, tags=" ".join(_LISTS)), Rule(_wrapped_item, tags="li"), Rule(_checkbox, tags="input")]
