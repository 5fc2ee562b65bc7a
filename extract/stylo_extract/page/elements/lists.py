"""Bulleted, numbered and task lists."""

from stylo_extract.page.blocks import Nest
from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import Element

_LISTS = ("ul", "ol", "menu")


class _Lists:
    def __init__(self, reader: Reader) -> None:
        self.last_item: dict[Element, Nest] = {}


def _item(reader: Reader, element: Element) -> None:
    holder = next(element.iterancestors(*_LISTS), element.getparent())
    holder = element if holder is None else holder
    last_item = reader.state(_Lists).last_item
    item = Nest("item", holder, number=_next_number(holder, element, last_item.get(holder)))
    # Editors such as TipTap and Lexical keep a task's state on the item.
    if (state := element.get("data-checked") or element.get("aria-checked")) in ("true", "false"):
        item.checked = state == "true"
    last_item[holder] = item
    reader.block(element, item)


def _next_number(holder: Element, element: Element, last: Nest | None) -> int | None:
    if holder.tag != "ol":
        return None
    step = 1 if holder.get("reversed") is None else -1
    if last and last.number is not None:
        return _number(element.get("value"), max(0, last.number + step))
    # Items before this one may have been taken out as footnotes.
    first = _number(holder.get("start"), 1 if step > 0 else len(holder.findall("li")))
    return _number(element.get("value"), max(0, first + step * len(list(element.itersiblings("li", preceding=True)))))


def _sublist(reader: Reader, element: Element) -> bool:
    """A list written beside an item, not in it, is still drawn as that item's sublist."""
    parent = element.getparent()
    item = reader.state(_Lists).last_item.get(parent) if parent is not None else None
    if item:
        reader.block(element, item)
    return item is not None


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


RULES = [Rule(_sublist, tags=" ".join(_LISTS)), Rule(_item, tags="li"), Rule(_checkbox, tags="input")]
