"""Finds text in the Markdown that may be boilerplate. Only its repetition across the site can confirm that."""

from collections import defaultdict
from collections.abc import Iterable

from stylo_extract.audit import markup
from stylo_extract.audit.page_map import PageMap
from stylo_extract.audit.passages import TextPassage, lineage
from stylo_extract.dom.tree import Element

_SHORTEST = 30  # bytes


def kept_boilerplate(page_map: PageMap, kept: Iterable[TextPassage]) -> dict[Element, list[TextPassage]]:
    """The outermost elements that look like boilerplate, each with its passages that the Markdown has."""
    boxes: dict[Element, Element | None] = {}
    found: defaultdict[Element, list[TextPassage]] = defaultdict(list)

    def box_around(element: Element) -> Element | None:
        if element not in boxes:
            parent = element.getparent()
            outer = None if parent is None else box_around(parent)
            boxes[element] = element if outer is None and _is_suspect(page_map, element) else outer
        return boxes[element]

    for passage in kept:
        if (box := box_around(passage.element)) is not None and not _is_wanted(passage):
            found[box].append(passage)
    return {box: passages for box, passages in found.items() if sum(each.size for each in passages) >= _SHORTEST}


def _is_suspect(page_map: PageMap, element: Element) -> bool:
    if page_map.is_wrapper(element) or not (element.attrib or len(element)):
        return False
    return page_map.is_boilerplate(element) or page_map.is_beside_main(element) or markup.is_named_side_box(element)


def _is_wanted(passage: TextPassage) -> bool:
    return markup.is_price(passage) or any(
        markup.is_paging(at) or markup.is_alert(at) for at in lineage(passage.element)
    )
