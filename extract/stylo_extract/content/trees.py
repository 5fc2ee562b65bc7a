"""Gradient-boosted trees, evaluated for all of a page's blocks at once.

Each split that a block fails rules out the leaves on its left. The leftmost leaf that remains is the one where the
block would have landed, so no tree is ever walked (Lucchese et al., QuickScorer, 2015).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stylo_extract.content.ancestry import Floats

MAX_LEAVES = 32
_BLOCKS_AT_ONCE = 256  # keeps the working arrays in the processor's cache


class Trees:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        """`stored` has `features`, the column names, and `trees`, each with `leaves` from left to right and `splits`.

        A split is [column, threshold, first leaf on its left, number of leaves on its left].
        """
        self._names: list[str] = stored["features"]
        shape = (MAX_LEAVES - 1, len(stored["trees"]))
        self._column = np.zeros(shape, np.intp)
        self._threshold = np.zeros((*shape, 1), np.float32)
        self._ruled_out = np.zeros((*shape, 1), np.uint32)
        self._leaves = np.zeros((shape[1], MAX_LEAVES))
        for number, tree in enumerate(stored["trees"]):
            self._leaves[number, : len(tree["leaves"])] = tree["leaves"]
            for slot, (column, threshold, first, count) in enumerate(tree["splits"]):
                self._column[slot, number] = column
                self._threshold[slot, number] = threshold
                self._ruled_out[slot, number] = (1 << count) - 1 << first

    def probabilities(self, columns: Mapping[str, Floats]) -> Floats:
        table = np.array([columns[name] for name in self._names], np.float32)
        starts = range(0, table.shape[1], _BLOCKS_AT_ONCE)
        scores = np.concatenate([self._scores(table[:, start : start + _BLOCKS_AT_ONCE]) for start in starts])
        return np.asarray(1 / (1 + np.exp(-scores)))

    def _scores(self, table: Any) -> Floats:
        gone = np.zeros((len(self._leaves), table.shape[1]), np.uint32)
        for column, threshold, ruled_out in zip(self._column, self._threshold, self._ruled_out, strict=True):
            gone |= (table[column] > threshold) * ruled_out
        leftmost = np.bitwise_count(gone & ~(gone + 1))
        return np.asarray(np.take_along_axis(self._leaves, leftmost, axis=1).sum(axis=0))
