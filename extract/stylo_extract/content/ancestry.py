"""The part of the tree that holds blocks, as arrays. Every element in it covers one unbroken range of blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stylo_extract.page.blocks import Block
from stylo_extract.page.tree import Element

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass
class Ancestry:
    """Nodes are numbered with parents before children. Node 0 stands above the body and is its own parent."""

    parent: Ints
    start: Ints
    end: Ints
    leaf: Ints  # each block's innermost node
    chain: Ints  # [step, block]: the block's nodes from the inside out, padded with node 0

    @cached_property
    def count(self) -> Ints:
        """For each node, how many blocks it holds."""
        return self.end - self.start

    def inside(self, nodes: Flags) -> Flags:
        """The blocks below any of the nodes."""
        return np.asarray(nodes[self.chain].any(axis=0))

    def total(self, values: Floats | Flags) -> Floats:
        """For each node, the sum of a per-block value."""
        running = np.concatenate(([0.0], np.cumsum(values)))
        return running[self.end] - running[self.start]

    def nearest(self, holds: Flags) -> Ints:
        """For each block, the innermost of its nodes for which a condition holds, or node 0."""
        along = holds[self.chain]
        along[-1] = True
        return np.asarray(self.chain[along.argmax(axis=0), np.arange(len(self.leaf))])

    def outermost(self, holds: Flags) -> Ints:
        """For each block, the outermost of its nodes for which a condition holds, or its innermost node."""
        return np.asarray(np.where(holds[self.chain], self.chain, self.leaf).min(axis=0))

    def covers(self, block: int) -> Flags:
        return (self.start <= block) & (block < self.end)

    @cached_property
    def wider(self) -> Ints:
        """For each node, its nearest ancestor that holds more blocks."""
        wider = self.parent.copy()
        while (same := (self.count[wider] == self.count) & (wider > 0)).any():
            wider[same] = self.parent[wider[same]]
        return wider


def trace(body: Element, blocks: list[Block]) -> tuple[Ancestry, list[Element]]:
    """The ancestry, and the element of each node."""
    root = body.getroottree().getroot()
    numbers, elements, parents, leaves = {root: 0}, [root], [0], []
    for block in blocks:
        element: Element | None = block.anchor
        unseen = []
        while element is not None and element not in numbers:
            unseen.append(element)
            element = element.getparent()
        node = 0 if element is None else numbers[element]
        for element in reversed(unseen):
            parents.append(node)
            node = numbers[element] = len(elements)
            elements.append(element)
        leaves.append(node)
    parent, steps = np.array(parents), [np.array(leaves)]
    while steps[-1].any():
        steps.append(parent[steps[-1]])
    chain = np.array(steps)
    start, end = np.full(len(parent), len(blocks)), np.zeros(len(parent), np.intp)
    nodes, positions = chain.ravel(), np.tile(np.arange(len(blocks)), len(chain))
    np.minimum.at(start, nodes, positions)
    np.maximum.at(end, nodes, positions + 1)
    return Ancestry(parent, start, end, steps[0], chain), elements
