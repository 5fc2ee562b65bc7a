"""Picks a document's title, and demotes the other headings below it."""

import re
from dataclasses import replace
from itertools import takewhile

from stylo_extract.blocks.types import BOLD, Block, Span
from stylo_extract.common import Role
from stylo_extract.dom.tree import HEADINGS, text_key

# A heading that comes after this much text opens a section, whatever its level.
_LONGEST_LEAD_IN = 600
_SHORTEST_PARAGRAPH = 120
_MOST_OPENING_BLOCKS = 12


def take_title(blocks: list[Block], declared: list[str]) -> tuple[str, list[Block]]:
    """The title, and the blocks with its heading, if they have one, first and as the only one of level 1."""
    heading = title_block(blocks, declared)
    title = heading.text if heading else next(iter(declared), "")
    opening = _opening(blocks)
    rest = [block for block in blocks if block is not heading and not _repeats(block, title, block in opening)]
    if heading and heading.level > 1 and rest and blocks[0] is rest[0] and rest[0].level == 1 and blocks[1] is heading:
        del rest[0]  # the name of the book or the site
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


def title_block(blocks: list[Block], declared: list[str]) -> Block | None:
    if named := next((block for block in blocks if block.role is Role.TITLE and block.spans and block.text), None):
        return named
    wanted = set(map(text_key, declared))
    headings: list[tuple[Block, bool]] = []
    read = 0
    for block in blocks:
        if block.kind == "heading" and (block.level == 1 or len(headings) < 3):
            headings.append((block, read < _LONGEST_LEAD_IN))
        read += 0 if block.nests else len(block.text)
    agreed = [block for block, early in headings if (early or block.level == 1) and text_key(block.text) in wanted]
    tops = [(block, early) for block, early in headings if block.level == 1]
    likely = [block for block, early in tops if early or not declared]
    if len(tops) > 2 and likely and declared and _words(likely[0].text).isdisjoint(_words(" ".join(declared))):
        likely = []  # The page uses H1 for its sections.
    return next(iter(sorted(agreed, key=lambda block: block.level) or likely), None)


def _words(text: str) -> set[str]:
    return {word for word in re.split(r"[\W_]+", text.casefold()) if len(word) > 3}
