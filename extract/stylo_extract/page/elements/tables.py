"""Data tables become a grid; tables that only lay out a page are read as the blocks inside them."""

from stylo_extract.page.blocks import Cell, Table
from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import Element, has, text_of

MAX_COLUMN_SPAN = 50
_LONGEST_DATUM = 600


def _table(reader: Reader, element: Element) -> bool:
    rows = _rows(element)
    if _is_layout(element, rows):
        return False
    for caption in element.iterchildren("caption"):
        reader.visit(caption)
    grid = _grid(reader, rows)
    headers = next((n for n, row in enumerate(grid) if not all(c.header or not c.blocks for c in row if c)), 1)
    table = Table(grid, headers)
    if any(cell.blocks for cell in table.cells()):
        text = " ".join(block.text for cell in table.cells() for block in cell.blocks)
        reader.add("table", element, text).table = table
    return True


def _rows(table: Element) -> list[list[Element]]:
    rows = table.xpath("tr | */tr")
    return [cells for row in rows if (cells := list(row.iterchildren("td", "th")))]


def _is_layout(table: Element, rows: list[list[Element]]) -> bool:
    if table.get("role") in ("presentation", "none") or max(map(len, rows), default=0) < 2:
        return True
    if any(cell.tag == "th" for row in rows for cell in row):
        return False
    if len(rows) < 2 or has(table, "table", "h1", "h2", "form"):
        return True
    return any(len(text_of(cell)) > _LONGEST_DATUM for row in rows for cell in row)


def _grid(reader: Reader, rows: list[list[Element]]) -> list[list[Cell | None]]:
    grid: list[list[Cell | None]] = [[] for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for element in row:
            while left < len(grid[top]) and grid[top][left]:
                left += 1
            height = _span(element, "rowspan", len(rows) - top)
            width = _span(element, "colspan", MAX_COLUMN_SPAN)
            cell = Cell(reader.capture(element), element.tag == "th", height, width, element.get("align", "").lower())
            for line in grid[top : top + height]:
                line.extend([None] * (left + width - len(line)))
                line[left : left + width] = [cell] * width
    return grid


def _span(cell: Element, attribute: str, limit: int) -> int:
    value = cell.get(attribute, "").strip()[:6]
    return max(1, min(int(value), limit)) if value.isdecimal() else 1


RULES = [Rule(_table, tags="table")]
