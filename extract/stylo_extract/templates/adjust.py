"""Keeps and drops single elements after a page's content has been selected, and changes nothing else.

Dropping whole blocks only changes their roles. Anything else needs the page to be read again: what is kept may not
have been read, and what is dropped may be part of a paragraph, a table or code. The blocks of the second reading then
take their roles from the first, so no adjustment can sway the selection around it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import TypeVar

from stylo_extract.blocks.types import Block, PageBlocks
from stylo_extract.common import Role
from stylo_extract.dom.tree import BLOCK_TAGS, Element, has, text_of
from stylo_extract.templates.marks import Adjustment, Adjustments, Marks

Value = TypeVar("Value")

_READ_WHOLE = ("table", "code", "math")  # kinds of block whose inner elements make no blocks of their own
_COMPARED = 200  # characters


def inherited(values: Mapping[Element, Value]) -> dict[Element, Value]:
    """The values for these elements and all inside them, where each takes that of the nearest."""
    return {inner: values[element] for element in _outermost_first(values) for inner in element.iter()}


def _outermost_first(elements: Iterable[Element]) -> list[Element]:
    return sorted(elements, key=lambda element: len(list(element.iterancestors())))


def adjusted_marks(marks: Marks, before: PageBlocks, adjustments: Adjustments, kept: frozenset[Role]) -> Marks:
    """The marks by which to read the page again. They equal `marks` if a second reading would add nothing."""
    blocks_of: defaultdict[Element, list[Block]] = defaultdict(list)
    for block in (*before.blocks, *(block for note in before.notes.values() for block in note.blocks)):
        blocks_of[block.element].append(block)
    nearest = inherited(adjustments)
    # A keep overrules what the selection left out inside the element.
    result = {
        element: role
        for element, role in marks.items()
        if role in kept or element not in nearest or not nearest[element].keeps(kept)
    }
    holders = _holders_of_kept(adjustments, kept)
    for element in _outermost_first(adjustments):
        adjustment = adjustments[element]
        around = next((blocks_of[above] for above in element.iterancestors() if above in blocks_of), [])
        is_part = any(block.kind in _READ_WHOLE for block in around)
        is_inline = element.tag not in BLOCK_TAGS and element not in blocks_of
        is_phrase = is_inline and not has(element, *BLOCK_TAGS)
        if not adjustment.keeps(kept):
            if element in holders or (is_inline and not is_part and not is_phrase):
                result[element] = Role.UNKNOWN  # read apart from the text around it
            elif is_part or is_phrase:
                result[element] = Role.BOILERPLATE  # not read
            continue
        outer = next((result[above] for above in element.iterancestors() if above in result), Role.UNKNOWN)
        enclosing = next((adjustments[above] for above in element.iterancestors() if above in adjustments), None)
        is_surrounded = (
            enclosing.keeps(kept)
            if enclosing
            else (outer in kept or outer is Role.UNKNOWN) and _is_kept_around(element, around, kept)
        )
        if is_surrounded and (is_part or (is_phrase and adjustment.role is None)):
            # With the role of the text around it, the element does not split its block.
            result.setdefault(element.getroottree().getroot(), Role.UNKNOWN)
            result[element] = outer
        else:
            result[element] = adjustment.role_in(kept)
    return result


def _is_kept_around(element: Element, around: list[Block], kept: frozenset[Role]) -> bool:
    dropped = [block.text for block in around if block.role not in kept]
    return len(dropped) < len(around) and not any(text_of(element) in text for text in dropped)


def hold_layout_tables(blocks: list[Block]) -> None:
    """A table that was read as the blocks inside it is read so again, whichever of its rows are kept or dropped."""
    grids = {block.element for block in blocks if block.table}
    running = (block for block in blocks if block.kind != "code")  # a listing may be in a table with its line numbers
    for table in {table for block in running for table in block.element.iterancestors("table")} - grids:
        table.set("role", "presentation")


def carry_roles(before: PageBlocks, after: PageBlocks, left_out: Mapping[Element, str]) -> None:
    """Give the blocks of a second reading the roles that they had. `left_out` is what the first did not read."""
    same: defaultdict[object, list[Block]] = defaultdict(list)
    for block in reversed(before.blocks):
        same[block.element, block.anchor, block.text].append(block)
    sources = {block: found.pop() for block in after.blocks if (found := same[block.element, block.anchor, block.text])}
    changed: defaultdict[Element, list[Block]] = defaultdict(list)
    for found in same.values():
        for block in found:
            changed[block.element].append(block)
    for block in after.blocks:
        source = sources.get(block)
        if not source and block.anchor not in left_out:
            source = _before_it_was_cut(block, changed)
        if source:
            block.role = source.role
            block.reason = source.reason
        else:
            block.role = Role.UNKNOWN
            block.reason = left_out.get(block.anchor, "")


def _before_it_was_cut(block: Block, changed: Mapping[Element, list[Block]]) -> Block | None:
    """The paragraph or table that this block is left of."""
    holders = (block.element, block.anchor, *block.anchor.iterancestors())
    found = next((changed[holder] for holder in holders if holder in changed), [])
    opening = block.text[:_COMPARED]
    return max(found, key=lambda each: SequenceMatcher(None, opening, each.text[:_COMPARED]).ratio(), default=None)


def assign_roles(blocks: list[Block], adjustments: Adjustments, kept: frozenset[Role]) -> None:
    """Apply the adjustments to the blocks that lie inside their elements."""
    nearest = inherited(adjustments)
    holders = _holders_of_kept(adjustments, kept)
    for block in blocks:
        adjustment = nearest.get(block.element)
        if block.kind in _READ_WHOLE and block.element in holders:
            adjustment = Adjustment(None, holders[block.element].reason)  # it was read for the sake of a row or a line
        if adjustment and not (adjustment.role is None and block.role in kept):
            block.role = adjustment.role_in(kept)
            block.reason = adjustment.reason


def _holders_of_kept(adjustments: Adjustments, kept: frozenset[Role]) -> Adjustments:
    return {above: each for at, each in adjustments.items() if each.keeps(kept) for above in at.iterancestors()}
