"""A grid as a GFM table, or as minimal HTML when a cell holds what a GFM cell cannot."""

from typing import TYPE_CHECKING

from stylo_extract.markdown import escape
from stylo_extract.page.blocks import BOLD, Block, Cell, Table

if TYPE_CHECKING:
    from stylo_extract.markdown.writer import Writer

_ALIGNMENT = {"left": ":---", "center": ":---:", "right": "---:"}
# A cell that spans rows is repeated in each, so that every row reads alone. Long ones are not.
_LONGEST_REPEATED = 200


def write_table(table: Table, writer: "Writer") -> str:
    if any(_needs_html(block) for cell in table.cells() for block in cell.blocks):
        return _html(table, writer)
    texts = {cell: "<br>".join(_line(block, cell, writer) for block in cell.blocks) for cell in table.cells()}
    width = max(map(len, table.grid))
    grid = [row + [None] * (width - len(row)) for row in table.grid]
    head, body = grid[: table.header_rows], grid[table.header_rows :]
    lines = [
        [" ".join(texts[cell] for cell in dict.fromkeys(row[n] for row in head) if cell).strip() for n in range(width)],
        [_ALIGNMENT.get(cell.align if cell else "", "---") for cell in grid[max(table.header_rows - 1, 0)]],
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


def _line(block: Block, cell: Cell, writer: "Writer") -> str:
    if block.kind == "code":
        text = escape.code_span(block.text.strip())
    elif block.kind == "math":
        text = f"${escape.latex(block.text)}$"
    else:
        text = writer.spans(block.spans, "<br>", BOLD if cell.header else 0)
    if block.nests and (item := block.nests[-1]).kind == "item":
        text = f"{'-' if item.number is None else f'{item.number}.'} {text}"
    return text.replace("|", "\\|")


def _html(table: Table, writer: "Writer") -> str:
    """Blank lines round a cell's content hand it back to the Markdown reader."""
    lines = ["<table>"]
    written = set()
    for row in table.grid:
        lines.append("<tr>")
        for cell in row:
            if cell and cell not in written:
                written.add(cell)
                tag = "th" if cell.header else "td"
                sizes = (("rowspan", cell.rows), ("colspan", cell.columns))
                spans = "".join(f' {name}="{size}"' for name, size in sizes if size > 1)
                text = writer.blocks(cell.blocks)
                plain = text.replace(" ", "").isalnum()
                lines.append(f"<{tag}{spans}>{text}</{tag}>" if plain else f"<{tag}{spans}>\n\n{text}\n\n</{tag}>")
        lines.append("</tr>")
    return "\n".join([*lines, "</table>"])
