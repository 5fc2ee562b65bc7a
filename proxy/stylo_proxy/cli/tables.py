"""Plain columns for the terminal."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[str | int]]) -> None:
    """Numbers stand to the right, under their headings, and text to the left."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    for row in cells:
        layout = zip(row, widths, numeric, strict=True)
        print("  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in layout).rstrip())
