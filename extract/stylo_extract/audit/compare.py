"""Compares one page with its Markdown."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from stylo_extract.audit.causes import dropped_around, general_selectors, named_by_template, selector_for
from stylo_extract.audit.cells import BlankCell, blank_cells
from stylo_extract.audit.losses import DroppedBox, LossFinder
from stylo_extract.audit.matching import match_passages
from stylo_extract.audit.page_map import PageMap, sizes_by_element
from stylo_extract.audit.passages import TextPassage, markdown_passages, visible_passages
from stylo_extract.audit.surplus import kept_boilerplate
from stylo_extract.audit.types import Difference, DifferenceKind, Evidence, PageComparison
from stylo_extract.common import CONTENT, KEPT, Options
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.paywall.withhold import withhold
from stylo_extract.dom.tree import Element
from stylo_extract.templates.format import Template

MAX_LOSSES = 30  # for one page
MAX_SURPLUS = 8
MAX_PASSAGES = 8  # for one difference
MAX_EXCERPT = 200
_DIGITS = re.compile(rb"\d+")


def compare_page(
    html: bytes | str, url: str | None, charset: str | None, options: Options, template: Template | None, markdown: str
) -> PageComparison:
    """The template serves to name causes; the Markdown alone says what is missing. Raises PageTooLarge."""
    if not KEPT[options.profile] >= CONTENT:
        return PageComparison()
    page = parse(html, url, charset)
    withhold(page, replace(options, include_paywalled=False))
    if page.unmarked:  # any of its text may be paid
        return PageComparison()
    named = named_by_template(page, template, options.profile)
    shown = visible_passages(page, {element for element, css in named.items() if css})
    dropped = {passage for passage in shown if dropped_around(passage.element, named) is not None}
    matches = match_passages(shown, markdown_passages(markdown), dropped)
    page_map = PageMap(page.body, shown, matches.kept)
    finder = LossFinder(page_map, matches.missing, named)
    boxes = list(finder.boxes())
    differences = chain(
        _losses(boxes, finder),
        _blank_cells(page, matches.kept, named, boxes),
        _surplus(page_map, list(matches.kept)),
    )
    return PageComparison(tuple(differences))


def _losses(boxes: list[DroppedBox], finder: LossFinder) -> Iterator[Difference]:
    """Boxes of the same kind and name make one difference. The surest come first."""
    alike: defaultdict[tuple[Evidence, DifferenceKind, str, str], list[DroppedBox]] = defaultdict(list)
    for box in boxes:
        name = "" if box.template_selector else general_selectors(box.element)[0]
        alike[box.evidence, box.kind, box.template_selector, name].append(box)
    for key in sorted(alike, key=lambda key: key[0])[:MAX_LOSSES]:
        first = alike[key][0]
        selector = first.template_selector or selector_for(first.element, "keep", finder.holders_of_boilerplate)
        passages = [passage for box in alike[key] for passage in box.passages]
        by_template = bool(first.template_selector)
        yield Difference(first.kind, selector, first.evidence, _excerpt(passages), by_template, _checksums(passages))


def _blank_cells(
    page: HtmlPage, kept: dict[TextPassage, TextPassage], named: dict[Element, str], boxes: list[DroppedBox]
) -> Iterator[Difference]:
    reported = sizes_by_element((passage.element, 1) for box in boxes for passage in box.passages)
    firsts: dict[tuple[DifferenceKind, str], BlankCell] = {}
    for cell in blank_cells(page, kept, named):
        if cell.element not in reported and len(firsts) < MAX_LOSSES:
            kind = DifferenceKind.ICON if cell.is_icon and cell.dropped is None else DifferenceKind.CELL
            selector = general_selectors(cell.element)[0] if cell.dropped is None else named[cell.dropped]
            firsts.setdefault((kind, selector), cell)
    for (kind, selector), cell in firsts.items():
        yield Difference(kind, selector, Evidence.NONE, f"In the row of: {cell.row:.100}", cell.dropped is not None)


def _surplus(page_map: PageMap, kept: list[TextPassage]) -> Iterator[Difference]:
    for box, passages in list(kept_boilerplate(page_map, kept).items())[:MAX_SURPLUS]:
        # Dropping the box must take nothing along that is not part of the finding.
        if sum(passage.size for passage in passages) == page_map.kept_size[box]:
            selector = selector_for(box, "drop", page_map.kept_size)
            excerpt = _excerpt(passages)
            yield Difference(
                DifferenceKind.BOILERPLATE, selector, Evidence.COMMON, excerpt, False, _checksums(passages)
            )


def _excerpt(passages: list[TextPassage]) -> str:
    text = " · ".join(passage.text[: MAX_EXCERPT + 1] for passage in passages[:MAX_EXCERPT])
    return text if len(text) <= MAX_EXCERPT else f"{text[: MAX_EXCERPT - 1]}…"


def _checksums(passages: list[TextPassage]) -> tuple[tuple[int, int], ...]:
    """Digits are left out of text that has words, since boilerplate has dates and counts that vary."""
    checksums = {}
    for passage in sorted(passages, key=lambda passage: -passage.size)[:MAX_PASSAGES]:
        words = _DIGITS.sub(b"", passage.key)
        checksums[zlib.crc32(words if 2 * len(words) > passage.size else passage.key)] = passage.size
    return tuple(checksums.items())
