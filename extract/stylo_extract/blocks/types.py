"""The block model. Selection and the writers see a page only as a flat list of these blocks."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from stylo_extract.common import Role
from stylo_extract.dom.removals import Removal
from stylo_extract.dom.tree import Element, tidy

BOLD = 1
ITALIC = 2
STRUCK = 4
SUBSCRIPT = 8
SUPERSCRIPT = 16

SpanKind = Literal["text", "code", "math", "image", "note", "break"]
BlockKind = Literal["paragraph", "heading", "code", "math", "table", "rule"]


class Link(NamedTuple):
    """A link's target and title."""

    href: str  # as the page wrote it
    title: str = ""


@dataclass(slots=True, eq=False)
class Span:
    """A piece of a line in one style. `text` is an image's alt text, a formula's LaTeX or a footnote's key.

    Spans are shared, so never change one. The class is not frozen because that would make it slower to create.
    """

    kind: SpanKind
    text: str
    style: int = 0
    link: Link | None = None
    source: str = ""  # an image's URL, as the page wrote it

    def with_text(self, text: str) -> "Span":
        return Span(self.kind, text, self.style, self.link, self.source)

    def with_link(self, link: Link | None) -> "Span":
        return Span(self.kind, self.text, self.style, link, self.source)


def plain_text(spans: list[Span]) -> str:
    return tidy("".join([" " if span.kind == "image" else span.text for span in spans if span.kind != "note"]))


@dataclass(slots=True, eq=False)
class Nesting:
    """One quote, alert or list item. The blocks inside it share the object."""

    kind: Literal["quote", "alert", "item"]
    element: Element  # for an item, its list
    alert: str = ""  # NOTE, TIP, IMPORTANT, WARNING or CAUTION
    number: int | None = None
    checked: bool | None = None

    def continues(self, other: "Nesting | None") -> bool:
        """Whether both are items of one list."""
        return other is not None and self.kind == other.kind == "item" and self.element is other.element


@dataclass(slots=True, eq=False)
class TableCell:
    """A table's cell, with the number of rows and columns that it spans."""

    blocks: list["Block"]
    header: bool = False
    rows: int = 1
    columns: int = 1
    align: str = ""


@dataclass(slots=True, eq=False)
class TableGrid:
    """A table. `grid[row][column]` is the cell that covers that slot, so a spanning cell appears in several."""

    grid: list[list[TableCell | None]]
    header_rows: int

    def cells(self) -> list[TableCell]:
        return list(dict.fromkeys(cell for row in self.grid for cell in row if cell))


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, heading, code block, formula, table or rule: the unit that selection keeps or drops."""

    kind: BlockKind
    element: Element  # the nearest block-level element, or the nearest that a selector marked
    anchor: Element  # the element that holds the first text
    text: str  # plain; exact for code, LaTeX for math
    spans: list[Span]
    nests: tuple[Nesting, ...] = ()  # the lists and quotes that it is in, outermost first
    role: Role | None = None
    level: int = 0  # of a heading
    language: str = ""  # of code
    table: TableGrid | None = None
    reason: str = ""  # the rule that decided its role, for `--explain`

    def all_spans(self) -> list[Span]:
        if not self.table:
            return self.spans
        return self.spans + [span for cell in self.table.cells() for block in cell.blocks for span in block.all_spans()]

    def with_content(self, kind: BlockKind, text: str, spans: list[Span]) -> "Block":
        """Another block in the same place."""
        return Block(kind, self.element, self.anchor, text, spans, self.nests, self.role, self.level)


def by_nest(blocks: list[Block], depth: int) -> list[tuple[Nesting | None, list[Block]]]:
    """Each run of blocks that share a nest at this depth, and singly those that have none."""
    runs: list[tuple[Nesting | None, list[Block]]] = []
    for block in blocks:
        nest = block.nests[depth] if len(block.nests) > depth else None
        if nest and runs and runs[-1][0] is nest:
            runs[-1][1].append(block)
        else:
            runs.append((nest, [block]))
    return runs


@dataclass(slots=True, eq=False)
class Footnote:
    """A footnote's content, and the element where the page prints it."""

    element: Element
    blocks: list[Block]


@dataclass
class PageBlocks:
    """All that the block builder made of one page."""

    blocks: list[Block]
    notes: dict[str, Footnote]  # by the key that their references carry
    removals: list[Removal]  # empty unless the options ask to explain
