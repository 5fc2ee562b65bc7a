"""Gives a document one title, and headings that stand below it."""

import re
from dataclasses import replace

from stylo_extract.page.blocks import Block
from stylo_extract.roles import Role

_NOT_A_LETTER = re.compile(r"[\W_]+")


def key(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return _NOT_A_LETTER.sub("", text.casefold())


def take_title(blocks: list[Block], declared: str) -> tuple[str, list[Block]]:
    """The title, and the blocks without it."""
    heading = _title_block(blocks, declared)
    title = heading.text if heading else declared
    rest = [block for block in blocks if block is not heading]
    shift = any(block.kind == "heading" and block.level == 1 for block in rest)
    return title, [
        replace(block, level=min(block.level + 1, 6)) if shift and block.kind == "heading" else block for block in rest
    ]


def _title_block(blocks: list[Block], declared: str) -> Block | None:
    if named := next((block for block in blocks if block.role is Role.TITLE and block.text), None):
        return named
    headings = [block for block in blocks if block.kind == "heading"][:3]
    wanted = key(declared)
    for heading in headings:
        if (text := key(heading.text)) and (
            text == wanted or (wanted.startswith(text) and 2 * len(text) > len(wanted))
        ):
            return heading
    return next((heading for heading in headings if heading.level == 1), None)
