"""A grid as a GFM table, or as minimal HTML when a cell holds what a GFM cell cannot."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from stylo_extract.markdown import escape
from stylo_extract.page.blocks import BOLD, Block, Cell, Table
from stylo_extract.page.tree import printable

if TYPE_CHECKING:
    from stylo_extract.markdown.writer import Writer

_ALIGNMENT = {"left": ":---", "center": ":---:", "right": "---:"}
# A cell that spans rows is repeated in each, so that every row reads alone. Long ones are not.
_LONGEST_REPEATED = 200


def write_table(table: Table, writer: "Writer") -> str:
    if any(_needs_html(block) for cell in table.cells() for block in cell.blocks):
        return html_rows(table, lambda cell: _markdown_cell(cell, writer))
    texts = {cell: "<br>".join(_lines(cell, writer)) for cell in table.cells()}
    grid, width = table.grid, len(table.grid[0])
    head, body = grid[: table.header_rows], grid[table.header_rows :]
    lines = [
        [_heading(head, column, texts) for column in range(width)],
        [_alignment(row[n] for row in head[-1:] + body[:1]) for n in range(width)],
    ]
    written = {cell for row in head for cell in row}
    for row in body:
        line = []
        for column, cell in enumerate(row):
            fresh = cell is not None and (column == 0 or row[column - 1] is not cell)
            shown = cell and fresh and (cell not in written or len(texts[cell]) <= _LONGEST_REPEATED)
            line.append(texts[cell] if cell and shown else "")
            written.add(cell)
        lines.append(line)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _needs_html(block: Block) -> bool:
    return block.kind == "table" or (block.kind == "code" and "\n" in block.text)


def _heading(head: list[list[Cell | None]], column: int, texts: dict[Cell, str]) -> str:
    """GFM has one header row, so the headings above a column are joined."""
    if column and all(row[column] is row[column - 1] for row in head):
        return ""
    return " ".join(texts[cell] for cell in dict.fromkeys(row[column] for row in head) if cell).strip()


def _alignment(cells: Iterable[Cell | None]) -> str:
    return next((_ALIGNMENT[cell.align] for cell in cells if cell and cell.align in _ALIGNMENT), "---")


def _lines(cell: Cell, writer: "Writer") -> Iterator[str]:
    marked = None
    for block in cell.blocks:
        if block.kind == "code":
            text = escape.code_span(printable(block.text).strip())
        elif block.kind == "math":
            text = f"${escape.latex(block.text)}$"
        else:
            text = writer.spans(block.spans, "<br>", BOLD if cell.header else 0)
        if text and block.nests and (item := block.nests[-1]).kind == "item" and item is not marked:
            marked, text = item, f"{'-' if item.number is None else f'{item.number}.'} {text}"
        if text:
            yield text.replace("|", "\\|")


def _markdown_cell(cell: Cell, writer: "Writer") -> str:
    """Blank lines round a cell's content hand it back to the Markdown reader."""
    text = writer.blocks(cell.blocks)
    return text if not text or text.replace(" ", "").isalnum() else f"\n\n{text}\n\n"


def html_rows(table: Table, content: Callable[[Cell], str]) -> str:
    lines = ["<table>"]
    written = set()
    for row in table.grid:
        cells = []
        for cell in row:
            if cell is None:
                cells.append("<td></td>")
            elif cell not in written:
                written.add(cell)
                tag = "th" if cell.header else "td"
                sizes = (("rowspan", cell.rows), ("colspan", cell.columns))
                spans = "".join(f' {name}="{size}"' for name, size in sizes if size > 1)
                cells.append(f"<{tag}{spans}>{content(cell)}</{tag}>")
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return "\n".join([*lines, "</table>"])
