"""Gathers missing passages into the elements that were dropped, and judges how likely each is to be content."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from stylo_extract.audit import markup
from stylo_extract.audit.causes import dropped_around, has_good_name
from stylo_extract.audit.page_map import PageMap, sizes_by_element
from stylo_extract.audit.passages import TextPassage, common_ancestor, lineage, link_around
from stylo_extract.audit.types import DifferenceKind as Kind
from stylo_extract.audit.types import Evidence
from stylo_extract.dom.tree import BLOCK_TAGS, Element, has

# Sizes are bytes of letters and digits.
_LABEL = 24  # less is a caption that the writer may reword, such as "Note" or a listing's language
_SENTENCE = 40
_STRUCTURED = (Kind.ALERT, Kind.PRICE, Kind.TABLE, Kind.CELL, Kind.CODE)
_PROSE_TAGS = ("p", "li", "dt", "dd", "blockquote", "figcaption")
_SENTENCE_END = re.compile(r"[.!。！؟।]\W{0,2}$")
_COPYRIGHT_OR_YEAR = re.compile(r"©|(?<!\d)20\d\d(?!\d)")  # in a footer, this is the date of the page


class DroppedBox(NamedTuple):
    """An element with text that the Markdown lacks."""

    element: Element
    passages: list[TextPassage]
    kind: Kind
    evidence: Evidence
    template_selector: str  # set if undoing this selector of the template brings it back


class LossFinder:
    """`named` is what `named_by_template` gives."""

    def __init__(self, page_map: PageMap, missing: list[TextPassage], named: dict[Element, str]) -> None:
        self._map = page_map
        self._named = named
        self._candidates = []
        self._in_boilerplate = set(filter(self._is_boilerplate, missing))
        excused = []
        for passage in missing:
            if passage in self._in_boilerplate and not self._may_be_misplaced(passage):
                excused.append(passage)
            elif markup.is_price(passage) or not _is_control_label(passage, dropped_around(passage.element, named)):
                self._candidates.append(passage)
        self.holders_of_boilerplate = sizes_by_element((passage.element, passage.size) for passage in excused)

    def _is_boilerplate(self, passage: TextPassage) -> bool:
        """An alert in the site's header may still matter, and so may a price or a table in a form."""
        for holder in self._map.dropped_boilerplate_around(passage.element):
            kind = markup.kind_of(passage, holder)
            if holder.tag == "form" and kind in (Kind.PRICE, Kind.TABLE):
                continue
            is_notice = kind is Kind.ALERT and not has(holder, "input", "button") and not markup.is_foreign(holder)
            if not is_notice or markup.is_navigation(holder):
                return True
        return False

    def _may_be_misplaced(self, passage: TextPassage) -> bool:
        """Whether it is prose in a menu, a header or a footer, where an author may have put something for this page."""
        is_sentence = passage.size >= _SENTENCE and 2 * passage.link_size < passage.size and _is_prose(passage)
        if not is_sentence or _COPYRIGHT_OR_YEAR.search(passage.text):
            return False
        holders = self._map.dropped_boilerplate_around(passage.element)
        return all(holder.tag in ("nav", "header", "footer") or markup.is_site_frame(holder) for holder in holders)

    def boxes(self) -> Iterator[DroppedBox]:
        by_box: defaultdict[Element, list[TextPassage]] = defaultdict(list)
        for passage in self._candidates:
            by_box[self._box_of(passage)].append(passage)
        for box, passages in by_box.items():
            selector = self._named.get(box, "")
            kind = _main_kind(passages, box)
            evidence = self._evidence(box, passages, kind, bool(selector))
            if evidence in (Evidence.NONE, Evidence.NOT_COMMON) and selector and self._map.is_in_content(box):
                yield DroppedBox(box, passages, kind, evidence, selector)
            elif evidence is not None:
                yield DroppedBox(_best_named(box, passages), passages, kind, evidence, "")

    def _box_of(self, passage: TextPassage) -> Element:
        """What the template drops, or else the largest element around the passage in which all is lost."""
        if (dropped := dropped_around(passage.element, self._named)) is not None:
            return dropped

        def is_all_lost(element: Element) -> bool:
            is_mixed = self._map.kept_size[element] or element in self.holders_of_boilerplate
            return not is_mixed and element.tag not in ("body", "html")

        return [passage.element, *takewhile(is_all_lost, passage.element.iterancestors())][-1]

    def _evidence(self, box: Element, passages: list[TextPassage], kind: Kind, by_template: bool) -> Evidence | None:
        """None if the box does not matter, however rare its text is."""
        size = sum(passage.size for passage in passages)
        is_links = 2 * sum(passage.link_size for passage in passages) > size
        in_content = self._map.is_in_content(box)
        if self._in_boilerplate.issuperset(passages):
            return Evidence.PROVEN_UNIQUE
        if not by_template and _is_slight(box, passages, kind, is_links):
            return None
        if kind in _STRUCTURED and not is_links:
            return Evidence.NONE if in_content or by_template else Evidence.NOT_COMMON
        if not in_content:
            is_copyright = any("©" in passage.text for passage in passages)
            return None if is_links or is_copyright or size < _SENTENCE else Evidence.UNIQUE
        if by_template and kind in _STRUCTURED:
            return Evidence.NONE
        if is_links or self._map.is_in_side_box(box) or has(box, "button", "input"):
            return Evidence.NOT_COMMON if by_template else Evidence.UNIQUE
        is_authored = kind is not Kind.PASSAGE or any(map(_is_prose, passages))
        return Evidence.NONE if is_authored else Evidence.NOT_COMMON


def _is_control_label(passage: TextPassage, dropped: Element | None) -> bool:
    """A button may also hold content, such as a question. A template that drops a part of one is aimed at that."""
    if dropped is not None and any(map(markup.is_control, dropped.iterancestors())):
        return False
    holders = {node.element for node in passage.nodes if node.text.strip()}
    return all(any(map(markup.is_control, lineage(holder))) for holder in holders)


def _is_slight(box: Element, passages: list[TextPassage], kind: Kind, is_links: bool) -> bool:
    """Whether it is a label, a line number or a table of contents, which the writer leaves out or rewords."""
    size = sum(passage.size for passage in passages)
    if kind is Kind.HEADING and any(map(markup.is_footnotes, lineage(box)[:2])):
        return size < _LABEL  # footnotes are written at the end, with marks of their own
    if is_links:
        links = (link_around(node.element) for passage in passages for node in passage.nodes)
        stays_on_page = all(link.get("href", "")[:1] == "#" for link in links if link is not None)
        return kind is not Kind.HEADING and (stays_on_page or size < (_LABEL if kind is Kind.LIST else _SENTENCE))
    if kind is Kind.PRICE:
        return False
    if all(passage.key.isdigit() for passage in passages) and kind is not Kind.TABLE:
        return True
    is_title = kind is not Kind.TABLE and any(map(markup.is_alert, lineage(box)[1:3])) and len(passages) == 1
    if is_title or box.tag not in BLOCK_TAGS:
        return size < _LABEL
    is_label = kind in (Kind.PASSAGE, Kind.ALERT) and not any(map(_is_prose, passages))
    return is_label and size < _LABEL


def _is_prose(passage: TextPassage) -> bool:
    return bool(_SENTENCE_END.search(passage.text[-4:])) or (
        passage.size >= _LABEL and any(holder.tag in _PROSE_TAGS for holder in lineage(passage.element)[:2])
    )


def _main_kind(passages: list[TextPassage], box: Element) -> Kind:
    """The first kind that makes up a good part of the text. Any price counts, since it is short by nature."""
    sizes = Counter[Kind]()
    for passage in passages:
        sizes[markup.kind_of(passage, box)] += passage.size
    if Kind.PRICE in sizes and sizes.total() < 10 * _SENTENCE and 2 * sizes[Kind.ALERT] < sizes.total():
        return Kind.PRICE
    if len(sizes) > 1:
        del sizes[Kind.HEADING]
    return next((kind for kind in Kind if 3 * sizes[kind] >= sizes.total()), Kind.PASSAGE)


def _best_named(box: Element, passages: list[TextPassage]) -> Element:
    """Of the box and the wrappers inside it that hold the same text, the outermost with a name of its own."""
    chain = lineage(common_ancestor(passage.element for passage in passages))
    return next(filter(has_good_name, reversed(chain[: chain.index(box) + 1])), box)
