"""What is remembered of a classified page: the shape of its tree, with counts and hashes in place of its text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from stylo_extract.layouts.steps import Keys, digest, steps_of
from stylo_extract.page.blocks import Block
from stylo_extract.page.parse import Page
from stylo_extract.page.tree import Element
from stylo_extract.roles import CONTENT, Role

MAX_NODES = 1500
MAX_REPEATED_BLOCKS = 8
UNREPEATABLE = 0  # stands among a node's hashes for a table, for code, or for more blocks than are kept

_IMAGE = 10  # a picture weighs as much as a short label
_SAMPLED_WORDS, _SAMPLE = 300, 48
_LINE = 200
_VITAL_NAME = re.compile(
    r"price|stock|availab|warn|caution|danger|hazard|safety|important|admonition|alert|deprecat|allerg", re.I
)
_PRICE_OR_STOCK = re.compile(r"[$€£¥₹₩₽円元]|\d ?(?:USD|EUR|GBP|CHF|kr\b|zł)|[Ss]tock\b|[Ss]old [Oo]ut")
_WARNING = re.compile(r"\W*(?:warning|caution|danger|important|note)\b", re.I)


class Size(NamedTuple):
    """In characters."""

    text: int = 0
    prose: int = 0  # the part outside links

    def plus(self, other: "Size") -> "Size":
        return Size(self.text + other.text, self.prose + other.prose)


def weigh(block: Block) -> Size:
    text, linked = len(block.text), 0
    for span in block.all_spans() if block.table else block.spans:
        if span.kind == "image":
            text += _IMAGE
            linked += _IMAGE
        elif span.link:
            linked += len(span.text)
    return Size(text, max(0, text - linked))


@dataclass(slots=True, eq=False)
class Node:
    """All the siblings that have the same steps. Its counts are of their own text, without their children's."""

    parent: int  # the index of an earlier node; -1 for the body
    keys: Keys
    roles: dict[Role, int] = field(default_factory=dict)
    prose: int = 0
    headings: int = 0
    vital: int = 0  # warnings, prices and stock lines
    hashes: list[int] = field(default_factory=list)  # of the blocks that are content


@dataclass(slots=True, eq=False)
class Sketch:
    checksum: int
    nodes: list[Node]
    wording: list[int]  # a sample of the hashes of word pairs, by which near-copies are known


def sketch(page: Page, blocks: list[Block]) -> tuple[Sketch, dict[int, str]]:
    """The sketch, and the steps that its keys stand for."""
    tree = _Tree(page.body)
    words: list[str] = []
    for block in blocks:
        size = weigh(block)
        if not size.text:
            continue
        place = tree.place(block.element)
        node = tree.nodes[place]
        role = Role.MAIN_CONTENT if block.role in CONTENT else block.role or Role.BOILERPLATE
        node.roles[role] = node.roles.get(role, 0) + size.text
        node.prose += size.prose
        if block.kind == "heading":
            node.headings += size.text
        if place in tree.vital or (size.prose and _is_vital(block)):
            node.vital += size.text
        if role is Role.MAIN_CONTENT:
            if len(node.hashes) <= MAX_REPEATED_BLOCKS:
                repeatable = block.kind in ("paragraph", "heading") and len(node.hashes) < MAX_REPEATED_BLOCKS
                node.hashes.append(digest(block.text) if repeatable else UNREPEATABLE)
            if len(words) < _SAMPLED_WORDS:
                words += block.text[:2000].split()
    return Sketch(page.checksum, tree.nodes, _sample(words)), tree.steps


def _is_vital(block: Block) -> bool:
    if block.nests and any(nest.kind == "alert" for nest in block.nests):
        return True
    return bool(_WARNING.match(block.text) or (len(block.text) <= _LINE and _PRICE_OR_STOCK.search(block.text)))


@lru_cache(maxsize=16384)
def _has_vital_name(steps: tuple[str, ...]) -> bool:
    return _VITAL_NAME.search(" ".join(steps)) is not None


def _sample(words: Iterable[str]) -> list[int]:
    return sorted({digest(first + second) for first, second in pairwise(words)})[:_SAMPLE]


class _Tree:
    def __init__(self, body: Element) -> None:
        steps, keys = steps_of(body)
        self.nodes = [Node(-1, keys)]
        self.steps = dict(zip(keys, steps, strict=True))
        self.vital: set[int] = set()
        self._places = {body: 0}
        self._children: dict[tuple[int, Keys], int] = {}

    def place(self, element: Element) -> int:
        """The index of the element's node. Once the sketch is full, that of the nearest ancestor that has one."""
        if (place := self._places.get(element)) is None:
            parent = element.getparent()
            place = self._places[element] = 0 if parent is None else self._child(self.place(parent), element)
        return place

    def _child(self, parent: int, element: Element) -> int:
        steps, keys = steps_of(element)
        if (place := self._children.get((parent, keys))) is not None:
            return place
        if len(self.nodes) == MAX_NODES:
            return parent
        place = self._children[parent, keys] = len(self.nodes)
        self.nodes.append(Node(parent, keys))
        self.steps.update(zip(keys, steps, strict=True))
        if parent in self.vital or _has_vital_name(steps):
            self.vital.add(place)
        return place
