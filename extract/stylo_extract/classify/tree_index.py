"""The part of the tree that holds blocks, as arrays. Every element in it covers one unbroken range of blocks."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.intp]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass
class TreeIndex:
    """The elements that hold blocks, numbered parents first. Node 0 is above the body and is its own parent."""

    parent: Ints
    start: Ints
    end: Ints
    leaf: Ints  # each block's innermost node
    chain: Ints  # [step, block]: the block's nodes from the inside out, padded with node 0

    @cached_property
    def count(self) -> Ints:
        """For each node, how many blocks it holds."""
        return self.end - self.start

    @cached_property
    def container(self) -> Ints:
        """For each block, the innermost of its nodes that holds other blocks too."""
        return self.nearest(self.count > 1)

    def along(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """[step, block]: a value of each of the block's nodes."""
        return values.take(self.chain)

    def inside(self, nodes: Flags) -> Flags:
        """The blocks below any of the nodes."""
        if not np.count_nonzero(nodes):
            return np.zeros(len(self.leaf), bool)  # Most rules find nothing on most pages.
        return np.asarray(np.logical_or.reduce(self.along(nodes)))

    def total(self, values: Floats | Flags) -> Floats:
        """For each node, the sum of a per-block value."""
        running = running_total(values)
        return running[self.end] - running[self.start]

    def nearest(self, holds: Flags) -> Ints:
        """For each block, the innermost of its nodes for which a condition holds, or node 0."""
        return np.asarray(np.maximum.reduce(self.along(holds * np.arange(len(holds)))))

    def outermost(self, holds: Flags) -> Ints:
        """For each block, the outermost of its nodes for which a condition holds, or its innermost node."""
        outermost = np.minimum.reduce(self.along(np.where(holds, np.arange(len(holds)), len(holds))))
        return np.asarray(np.minimum(outermost, self.leaf))

    def covers(self, block: int) -> Flags:
        return (self.start <= block) & (block < self.end)

    @cached_property
    def wider(self) -> Ints:
        """For each node, its nearest ancestor that holds more blocks."""
        wider = self.parent.copy()
        while (same := (self.count[wider] == self.count) & (wider > 0)).any():
            wider[same] = wider[wider[same]]
        return wider


def running_total(values: Floats | Flags) -> Floats:
    """One longer than the values: the sum of those before each, and then of all."""
    running = np.zeros(len(values) + 1)
    running[1:] = values
    return np.add.accumulate(running, out=running)


def integers(values: list[int]) -> Ints:
    """Three times as quick as `np.array`, which first works out the list's shape and type."""
    return np.fromiter(values, np.intp, len(values))


def build_tree_index(parents: list[int], leaves: list[int]) -> TreeIndex:
    parent = integers(parents)
    steps = [integers(leaves)]
    while np.count_nonzero(steps[-1]):
        steps.append(parent[steps[-1]])
    chain = np.array(steps)
    start = np.full(len(parent), len(leaves))
    end = np.zeros(len(parent), np.intp)
    nodes = chain.ravel()
    positions = np.tile(np.arange(len(leaves)), len(chain))
    np.minimum.at(start, nodes, positions)
    np.maximum.at(end, nodes, positions + 1)
    return TreeIndex(parent, start, end, steps[0], chain)
