"""Finds table cells that show something on the page and nothing in the Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

from stylo_extract.audit.causes import dropped_around
from stylo_extract.audit.passages import TextPassage, is_out_of_sight, lineage
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, classes_of, has, text_of

_CONTROLS = ("a", "button", "input", "select", "textarea")


class BlankCell(NamedTuple):
    """A cell of the page that is blank in the Markdown."""

    element: Element
    row: str  # a passage by which to know its row
    is_icon: bool
    dropped: Element | None  # what the template drops in or around it


def blank_cells(page: HtmlPage, kept: dict[TextPassage, TextPassage], named: dict[Element, str]) -> Iterator[BlankCell]:
    """Each row is compared with the row of the Markdown that has its longest passage."""
    rows: dict[Element, tuple[TextPassage, Element]] = {}
    for passage in sorted(kept, key=lambda passage: passage.size):
        row = _row_of(passage)
        if row is not None and (written_row := _row_of(kept[passage])) is not None:
            rows[row] = passage, written_row
    looks: dict[tuple[Element | None, int], set[str]] = {}
    blanks = []
    for row, (label, written_row) in rows.items():
        cells = list(row.iterchildren("td", "th"))
        if len(cells) != len(written_row):
            continue  # spans have moved the columns
        for column, (cell, written) in enumerate(zip(cells, written_row, strict=True)):
            same_column = looks.setdefault((row.getparent(), column), set())
            same_column.add(_look(cell))
            if not (text_of(written) or has(written, "img", "input")):
                blanks.append((cell, label, same_column))
    for cell, label, same_column in blanks:
        parts = list(_visible_parts(cell, page))
        has_text = any((part.text or "").strip() for part in parts)
        # The same icon all down a column is decoration.
        if has_text or (len(same_column) > 1 and any(map(_is_icon, parts[1:]))):
            drops = (dropped_around(part, named) for part in parts)
            yield BlankCell(cell, label.text, not has_text, next((at for at in drops if at is not None), None))


def _row_of(passage: TextPassage) -> Element | None:
    return next((holder for holder in lineage(passage.element) if holder.tag == "tr"), None)


def _look(cell: Element) -> str:
    """Equal for cells that are drawn alike."""
    parts = (
        f"{classes_of(part)} {part.get('src')} {part.get('href')} {part.get('d')}" for part in cell.iterdescendants()
    )
    return " ".join(parts)


def _visible_parts(element: Element, page: HtmlPage) -> Iterator[Element]:
    """An icon is often hidden from screen readers, but it is in sight."""
    is_hidden = is_out_of_sight(element, page) and (element.get("aria-hidden") != "true" or bool(text_of(element)))
    if not (is_hidden or element.tag in (*_CONTROLS, "script", "style", "template", "noscript")):
        yield element
        for child in () if element.tag == "svg" else element:
            yield from _visible_parts(child, page)


def _is_icon(element: Element) -> bool:
    if element.tag == "img":
        return element.get("alt") != "" and "1" not in (element.get("width"), element.get("height"))
    return element.tag == "svg" or (element.tag in ("i", "span") and not len(element) and bool(classes_of(element)))
