"""The canonical forms. A page is a flat list of blocks; selection and the writers know nothing else of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from stylo_extract.page.tree import Element
from stylo_extract.roles import Role

BOLD, ITALIC, STRUCK, SUBSCRIPT, SUPERSCRIPT = 1, 2, 4, 8, 16

SpanKind = Literal["text", "code", "math", "image", "note", "break"]
BlockKind = Literal["paragraph", "heading", "code", "math", "table", "rule"]

_UNSPOKEN = {"image": " ", "note": ""}


class Link(NamedTuple):
    href: str  # as the page wrote it
    title: str = ""


class Span(NamedTuple):
    """A piece of a line in one style. `text` is an image's alt text, a formula's LaTeX or a footnote's key."""

    kind: SpanKind
    text: str
    style: int = 0
    link: Link | None = None
    source: str = ""  # an image's address, as the page wrote it


def plain_text(spans: list[Span]) -> str:
    return " ".join("".join([_UNSPOKEN.get(span.kind, span.text) for span in spans]).split())


@dataclass(slots=True, eq=False)
class Nest:
    """One quote, alert or list item. The blocks inside it share the object."""

    kind: Literal["quote", "alert", "item"]
    element: Element  # for an item, its list
    alert: str = ""  # NOTE, TIP, IMPORTANT, WARNING or CAUTION
    number: int | None = None
    checked: bool | None = None

    def continues(self, other: "Nest | None") -> bool:
        """Whether both are items of one list."""
        return other is not None and self.kind == other.kind == "item" and self.element is other.element


@dataclass(slots=True, eq=False)
class Cell:
    blocks: list["Block"]
    header: bool = False
    rows: int = 1
    columns: int = 1
    align: str = ""


@dataclass(slots=True, eq=False)
class Table:
    """`grid[row][column]` is the cell that covers that slot, so a spanning cell stands in several."""

    grid: list[list[Cell | None]]
    header_rows: int

    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(cell for row in self.grid for cell in row if cell))


@dataclass(slots=True, eq=False)
class Block:
    kind: BlockKind
    element: Element  # the nearest block-level element, or the nearest that a selector marked
    anchor: Element  # the element that holds the first text
    text: str  # plain; exact for code, LaTeX for math
    spans: list[Span] = field(default_factory=list)
    nests: tuple[Nest, ...] = ()
    role: Role | None = None
    level: int = 0  # of a heading
    language: str = ""  # of code
    table: Table | None = None

    def all_spans(self) -> Iterator[Span]:
        yield from self.spans
        if self.table:
            for cell in self.table.cells():
                for block in cell.blocks:
                    yield from block.all_spans()


def by_nest(blocks: list[Block], depth: int) -> Iterator[tuple[Nest | None, list[Block]]]:
    """Each run of blocks that share a nest at this depth, and singly those that have none."""
    for holder, group in groupby(blocks, lambda block: block.nests[depth] if len(block.nests) > depth else block):
        yield holder if isinstance(holder, Nest) else None, list(group)


@dataclass(slots=True, eq=False)
class Note:
    element: Element
    blocks: list[Block]


class Removal(NamedTuple):
    step: str
    reason: str
    element: str
    text: str


@dataclass
class Reading:
    blocks: list[Block]
    notes: dict[str, Note]  # by the key that their references carry
    removals: list[Removal]  # empty unless the options ask to explain
