"""Picks a document's title, and demotes the other headings below it."""

import re
from dataclasses import replace
from itertools import takewhile

from stylo_extract.blocks.types import BOLD, Block, Span
from stylo_extract.common import CONTENT, Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.titles import declared_title, declared_titles, site_heading_key
from stylo_extract.dom.tree import HEADINGS, text_key

# A heading that comes after this much text opens a section, whatever its level.
_LONGEST_LEAD_IN = 600
_SHORTEST_PARAGRAPH = 120
_MOST_OPENING_BLOCKS = 12


def take_title(page: HtmlPage, blocks: list[Block]) -> tuple[str, list[Block]]:
    """The title, and the blocks with its heading, if they have one, first and as the only one of level 1."""
    heading = title_block(page, blocks)
    title = heading.text if heading else declared_title(page)
    opening = _opening(blocks)
    rest = [block for block in blocks if block is not heading and not _repeats(block, title, block in opening)]
    # The name of the site opens no section. Nor does an H1 directly above a smaller title, which names the book.
    book = blocks[0] if heading and heading.level > 1 and blocks[0].level == 1 and blocks[1] is heading else None
    rest = [replace(b, kind="paragraph", level=0) if b is book or _names_site(b, page) else b for b in rest]
    if title and any(block.kind == "heading" and block.level == 1 for block in rest):
        rest = [replace(b, level=min(b.level + 1, len(HEADINGS))) if b.kind == "heading" else b for b in rest]
    if not heading:
        return title, rest
    spans = [Span(span.kind, span.text, span.style & ~BOLD) for span in heading.spans if span.kind != "image"]
    return title, [Block("heading", heading.element, heading.anchor, title, spans, (), heading.role, 1), *rest]


def _opening(blocks: list[Block]) -> set[Block]:
    """The blocks before the first paragraph of any length."""
    return set(
        takewhile(
            lambda block: len(block.text) < _SHORTEST_PARAGRAPH or block.kind == "heading",
            blocks[:_MOST_OPENING_BLOCKS],
        )
    )


def _repeats(block: Block, title: str, in_opening: bool) -> bool:
    if block.nests or abs(len(block.text) - len(title)) > 4 or block.kind not in ("heading", "paragraph"):
        return False
    plain = all(span.kind == "text" for span in block.spans)
    return plain and (in_opening or block.level == 1) and text_key(block.text) == text_key(title) != ""


def _names_site(block: Block, page: HtmlPage) -> bool:
    return block.level == 1 and text_key(block.text) == site_heading_key(page) != ""


def title_block(page: HtmlPage, blocks: list[Block]) -> Block | None:
    if named := next((block for block in blocks if block.role is Role.TITLE and block.spans and block.text), None):
        return named
    declared = declared_titles(page)
    wanted = set(map(text_key, declared))
    headings: list[tuple[Block, bool]] = []
    read = 0
    for block in blocks:
        if block.kind == "heading" and (block.level == 1 or len(headings) < 3):
            headings.append((block, read < _LONGEST_LEAD_IN))
        read += 0 if block.nests else len(block.text)
    agreed = [block for block, early in headings if (early or block.level == 1) and text_key(block.text) in wanted]
    if agreed:
        return min(agreed, key=lambda block: block.level)
    if not declared:
        return next((block for block, _ in headings if block.level == 1), None)
    tops = [(block, early) for block, early in headings if block.level == 1 and not _names_site(block, page)]
    if not tops:
        return None
    first, is_early = tops[0]
    if line := _title_line(blocks[: blocks.index(first)], declared, has_sections=len(tops) > 1):
        return line
    is_unrelated = _words(first.text).isdisjoint(_words(" ".join(declared)))
    # It may be one of many sections, or a logo that links to another site.
    is_other = is_unrelated and (len(tops) > 2 or all(span.link for span in first.spans if span.text.strip()))
    return first if is_early and not is_other else None


def _title_line(above: list[Block], declared: list[str], has_sections: bool) -> Block | None:
    """A plain line that is the title of a page whose H1s open sections. `above` is what comes before the first."""
    # Doxygen declares the title as "Project: Title".
    wanted = {text_key(each) for title in declared for each in (title, title.partition(": ")[2])} - {""}
    for at, block in enumerate(above):
        is_plain = block.kind == "paragraph" and block.role in CONTENT and not block.nests
        if is_plain and text_key(block.text) in wanted and not any(span.link for span in block.spans):
            # Directly above the only H1, it is a label of that heading.
            return block if has_sections or any(later.text for later in above[at + 1 :]) else None
    return None


def _words(text: str) -> set[str]:
    return {word for word in re.split(r"[\W_]+", text.casefold()) if len(word) > 3}
