"""Data tables become a grid; tables that only lay out a page are read as the blocks inside them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain, takewhile
from typing import NamedTuple

from stylo_extract.blocks.builder import BlockBuilder, ElementRule
from stylo_extract.blocks.elements.grids import GRID_CLASS, GRID_KEYWORDS, GridFinder, has_even_children
from stylo_extract.blocks.elements.icon_cells import cell_words
from stylo_extract.blocks.elements.icon_meaning import is_text
from stylo_extract.blocks.types import BOLD, TableCell, TableGrid
from stylo_extract.common import CONTENT
from stylo_extract.dom.css import inline_style
from stylo_extract.dom.tree import Element, classes_of, has, text_of

MAX_COLUMN_SPAN = 50
# Spans and ragged rows could make a grid far larger than its markup. Such a table is read as plain blocks.
_SLOTS_PER_CELL = 10
_SPARE_SLOTS = 2000
_LONGEST_DATA_CELL = 600
_ROLES = {"row": "tr", "cell": "td", "gridcell": "td", "columnheader": "th", "rowheader": "th"}
_SPAN = re.compile(r"\s*\+?([0-9]{1,6})")
_ALIGNED = re.compile(r"(?:text|align)-(left|center|right)\b")


class _Row(NamedTuple):
    cells: list[Element]
    group: Element  # a row span ends with its group
    is_header: bool = False


class _Place(NamedTuple):
    element: Element
    top: int
    left: int
    height: int
    width: int


def _table(builder: BlockBuilder, element: Element) -> bool:
    if element.tag != "table" and element.get("role") not in ("table", "grid", "treegrid"):
        return False
    strays: list[Element | str] = []
    removed = len(builder.removals)
    rows = _in_drawn_order(list(_rows(builder, element, strays)))
    places = None if _is_layout(element, rows) else _places(rows)
    if places is None:
        del builder.removals[removed:]
        return False
    builder.flush()
    for stray in strays:
        # A browser draws the caption, and whatever a table cannot hold, above it.
        if isinstance(stray, str):
            builder.text(f"{stray} ", element)
        else:
            builder.visit(stray)
    builder.flush()
    _add(builder, element, _fill(builder, rows, places))
    return True


def _in_drawn_order(rows: list[_Row]) -> list[_Row]:
    """A browser moves only the first `thead` to the top, and only the first `tfoot` to the bottom."""
    head, foot = (next((row.group for row in rows if row.group.tag == tag), None) for tag in ("thead", "tfoot"))
    return sorted(rows, key=lambda row: (row.group is not head, row.group is foot))


def _even_grid(builder: BlockBuilder, element: Element) -> bool:
    return has_even_children(element) and _grid(builder, element)


def _grid(builder: BlockBuilder, element: Element) -> bool:
    """A comparison table that is built from plain boxes."""
    finder = builder.state(GridFinder)
    removed = len(builder.removals)
    found = finder.rows(element) if len(element) > 1 else []
    if not found or not _has_plain_holders(builder, element, found):
        del builder.removals[removed:]
        return False
    builder.flush()
    width = max(map(len, found))
    head = next(row for row in found if len(row) == width)
    if finder.has_answer(head) and (above := _take_heading_row(builder, finder, element, width)):
        found.insert(0, head := above)
    rows = [_Row(cells, element, cells is head and finder.is_heading_row(head, found)) for cells in found]
    while len(rows[0].cells) == 1:
        builder.visit(rows.pop(0).cells[0])
    builder.flush()
    places = [
        _Place(cell, top, left, 1, width // len(row.cells))
        for top, row in enumerate(rows)
        for left, cell in enumerate(row.cells)
    ]
    _add(builder, element, _fill(builder, rows, places))
    return True


def _has_plain_holders(builder: BlockBuilder, grid: Element, rows: list[list[Element]]) -> bool:
    """The boxes between a grid and its cells are not visited, so none may be a link, be selected or be left out."""
    above = (takewhile(lambda holder: holder is not grid, cell.iterancestors()) for row in rows for cell in row)
    holders = set(chain.from_iterable(above))
    return all(
        holder.tag != "a" and not builder.is_marked(holder) and builder.is_readable(holder) for holder in holders
    )


def _take_heading_row(builder: BlockBuilder, finder: GridFinder, body: Element, width: int) -> list[Element]:
    """The cells of a row of headings that stands just before the grid's box. What was read of it is taken back."""
    above = body.getprevious()
    cells = [] if above is None or is_text(above.tail) else finder.cells(above)
    if above is None or len(cells) != width or finder.has_answer(cells) or len(text_of(above)) > 40 * width:
        return []
    parts = set(above.iter())
    count = sum(1 for _ in takewhile(lambda block: block.anchor in parts, reversed(builder.blocks)))
    if not count or any(map(builder.is_marked, parts)):
        return []
    del builder.blocks[-count:]
    return cells


def _add(builder: BlockBuilder, element: Element, table: TableGrid) -> None:
    inner = [block for cell in table.cells() for block in cell.blocks]
    chosen_within = builder.role not in CONTENT and any(block.role in CONTENT for block in inner)
    if chosen_within or (not table.header_rows and max(map(len, table.grid), default=0) < 2):
        for block in inner:
            block.nests = builder.nests + block.nests
        builder.blocks += inner
    elif inner:
        builder.add("table", element, " ".join(block.text for block in inner if block.text)).table = table


def _part(element: Element) -> str:
    return str(element.tag) if element.tag in ("tr", "td", "th") else _ROLES.get(element.get("role", ""), "")


def _rows(builder: BlockBuilder, group: Element, strays: list[Element | str]) -> Iterator[_Row]:
    loose: list[Element] = []  # cells that no row holds
    for child in _shown_children(builder, group, strays):
        part = _part(child)
        if part in ("td", "th"):
            loose.append(child)
            continue
        if loose:
            yield _Row(loose, group)
            loose = []
        if part == "tr":
            has_cells = child.tag == "tr" or any(map(_part, child.iterdescendants()))
            cells = _cells(builder, child, strays) if has_cells else _shown_children(builder, child, strays)
            yield _Row(list(cells), group)
        elif child.tag not in ("caption", "table") and any(map(_part, child.iterdescendants())):
            yield from _rows(builder, child, strays)
        else:
            strays.append(child)
    if loose:
        yield _Row(loose, group)


def _cells(builder: BlockBuilder, row: Element, strays: list[Element | str]) -> Iterator[Element]:
    for child in _shown_children(builder, row, strays):
        if _part(child) in ("td", "th"):
            yield child
        elif child.tag != "table" and any(map(_part, child.iterdescendants())):
            yield from _cells(builder, child, strays)
        else:
            strays.append(child)


def _shown_children(builder: BlockBuilder, parent: Element, strays: list[Element | str]) -> Iterator[Element]:
    strays += [text for text in (parent.text, *(child.tail for child in parent)) if text and not text.isspace()]
    for child in parent:
        # A heading that only screen readers get, or an invisible cell, still takes its place in the grid.
        is_header = child.tag == "thead" and not builder.is_unread(child)
        keeps_place = is_header or (_part(child) in ("td", "th") and not _leaves_the_grid(child))
        if child.tag not in ("template", "script") and (keeps_place or builder.is_readable(child)):
            yield child


def _leaves_the_grid(cell: Element) -> bool:
    hidden = cell.get("hidden") is not None or inline_style(cell).get("display") == "none"
    return hidden or not {"hidden", "d-none", "hide"}.isdisjoint(classes_of(cell).split())


def _is_layout(table: Element, rows: list[_Row]) -> bool:
    cells = [cell for row in rows for cell in row.cells]
    if table.get("role") in ("presentation", "none") or len(cells) < 2 or has(table, "h1", "main", "article"):
        return True
    width = max(len(row.cells) for row in rows)
    if any(_part(cell) == "th" for cell in cells) or any(row.group.tag == "thead" for row in rows):
        wraps = width < 2 or has(table, "table")
        return wraps and any(len(text_of(cell)) > _LONGEST_DATA_CELL for cell in cells)
    if width < 2 or len(rows) < 2 or has(table, "table", "h2", "form", "nav"):
        return table.find("caption") is None or width < 2
    full_rows = sum(len(row.cells) == width for row in rows)
    if full_rows > 3 and not has(table, "blockquote", "h3", "hr", "div"):
        return False
    return any(_holds_a_page_part(cell, few_rows=full_rows < 2) for cell in cells if len(cell))


def _holds_a_page_part(cell: Element, few_rows: bool) -> bool:
    """An article's worth of text, or a side bar's worth of links."""
    if few_rows and (len(cell.findall("p")) > 1 or has(cell, "h3", "ul") or len(cell.findall(".//a")) > 3):
        return True
    return len(text_of(cell)) > _LONGEST_DATA_CELL


def _places(rows: list[_Row]) -> list[_Place] | None:
    """Where each cell stands, by the HTML standard's algorithm for forming a table."""
    ends = {row.group: index + 1 for index, row in enumerate(rows)}
    widest = (_SLOTS_PER_CELL * sum(len(row.cells) for row in rows) + _SPARE_SLOTS) // len(rows)
    busy_until: list[int] = []  # for each column, the first row that no cell from above covers
    places = []
    for top, row in enumerate(rows):
        left = 0
        for cell in row.cells:
            while left < len(busy_until) and busy_until[left] > top:
                left += 1
            rest = ends[row.group] - top
            height = min(_span(cell, "rowspan") or rest, rest)
            width = max(1, min(_span(cell, "colspan"), MAX_COLUMN_SPAN, widest - left - len(row.cells)))
            if left + width > widest:
                return None
            busy_until[left : left + width] = [top + height] * width
            places.append(_Place(cell, top, left, height, width))
            left += width
    return places


def _span(cell: Element, attribute: str) -> int:
    digits = _SPAN.match(cell.get(attribute) or cell.get(f"aria-{attribute}", ""))
    return int(digits[1]) if digits else 1


def _fill(builder: BlockBuilder, rows: list[_Row], places: list[_Place]) -> TableGrid:
    icons = {} if "images" in builder.options.skip else cell_words(builder, {at.element: at.left for at in places})
    read = [(_cell(builder, place.element, rows[place.top], icons.get(place.element)), place) for place in places]
    # Rows and columns in which nothing starts are spacers, or the overhang of a span.
    tops = _ranks({place.top for cell, place in read if cell.blocks}, len(rows))
    columns = max(place.left + place.width for place in places)
    lefts = _ranks({place.left for cell, place in read if cell.blocks}, columns)
    grid: list[list[TableCell | None]] = [[None] * lefts[-1] for _ in range(tops[-1])]
    for cell, (_, top, left, height, width) in read:
        cell.rows, cell.columns = tops[top + height] - tops[top], lefts[left + width] - lefts[left]
        for line in grid[tops[top] : tops[top + height]]:
            line[lefts[left] : lefts[left + width]] = [cell] * cell.columns
    return TableGrid(grid, _header_rows(grid))


def _ranks(kept: set[int], count: int) -> list[int]:
    """For each index up to `count`, how many kept ones lie before it."""
    return list(accumulate((index in kept for index in range(count)), initial=0))


def _cell(builder: BlockBuilder, element: Element, row: _Row, icons: str | None) -> TableCell:
    """`icons` is what the cell says if it holds nothing else."""
    header = _part(element) == "th" or row.group.tag == "thead" or row.is_header
    read: Callable[[Element], object] | None = None
    if icons:
        read = partial(builder.text, icons)
    elif not _part(element):
        read = builder.visit  # A plain box may itself be a link, a picture or a rating.
    if not element.keys() and not builder.is_marked(element):
        return TableCell(builder.capture(element, read), header)
    named = _ALIGNED.search(classes_of(element))
    align = inline_style(element).get("text-align") or element.get("align", "").lower() or (named[1] if named else "")
    return TableCell(builder.capture(element, read) if builder.is_readable(element) else [], header, align=align)


def _header_rows(grid: list[list[TableCell | None]]) -> int:
    filled = ([cell for cell in row if cell and cell.blocks] for row in grid)
    count = next((index for index, cells in enumerate(filled) if not all(cell.header for cell in cells)), 1)
    # A heading across the whole table, below the column headings, opens the first section of the body.
    while count > 1 and grid[count - 1][0] is grid[count - 1][-1]:
        count -= 1
    if count or len(grid) < 2:
        return min(count, len(grid))
    first = [block for cell in grid[0] if cell for block in cell.blocks]
    spans = [span for block in first for span in block.spans if span.text.strip()]
    below = (block for cell in grid[1] if cell for block in cell.blocks)
    are_headings = all(block.kind == "heading" for block in first) and not any(b.kind == "heading" for b in below)
    if not spans or not (are_headings or all(span.style & BOLD for span in spans)):
        return 0
    for cell in filter(None, grid[0]):
        cell.header = True
    return 1


RULES = [
    ElementRule(_table, tags="table", attributes="role"),
    ElementRule(_grid, classes=GRID_CLASS, keywords=GRID_KEYWORDS),
    ElementRule(_even_grid, tags="div section ul"),
]
