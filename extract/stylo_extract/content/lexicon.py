"""What training counted about single words, of markup and of text."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np

from stylo_extract.content.ancestry import Floats, Ints

# How far a word leans towards content: on any page, in a heading, in a shop and in a thread.
LEANINGS = ("any", "heading", "shop", "thread")
# How far a page that uses the word leans towards each type.
PAGE_TYPES = ("article", "product", "list", "thread")
COLUMNS = (*LEANINGS, *(f"is_{name}" for name in PAGE_TYPES))


class Vocabulary:
    def __init__(self, words: Mapping[str, Sequence[int]]) -> None:
        """Each word has a value for each of COLUMNS, in hundredths. An unknown word leans nowhere."""
        self._rows = {word: row for row, word in enumerate(words, 1)}
        self._values = np.array([[0] * len(COLUMNS), *words.values()]).T / 100

    def look_up(self, word_lists: Sequence[Sequence[str]]) -> "Leanings":
        counts = np.fromiter(map(len, word_lists), np.intp, len(word_lists))
        rows = np.fromiter(map(self._rows.get, chain.from_iterable(word_lists), repeat(0)), np.intp)
        starts = np.cumsum(counts) - counts
        # One neutral word in each list keeps it from being empty, and draws short lists towards 0.
        values = self._values[: len(LEANINGS), np.insert(rows, starts, 0)]
        page = self._values[len(LEANINGS) :, np.unique(np.append(rows, 0))].mean(axis=1)
        return Leanings(values, starts + np.arange(len(counts)), counts + 1, page)


class Leanings:
    """For each list of words, the least, greatest and mean of each leaning; and the page types of all together."""

    def __init__(self, values: Floats, starts: Ints, counts: Ints, page: Floats) -> None:
        self.least = dict(zip(LEANINGS, np.minimum.reduceat(values, starts, axis=1), strict=True))
        self.most = dict(zip(LEANINGS, np.maximum.reduceat(values, starts, axis=1), strict=True))
        self.mean = dict(zip(LEANINGS, np.add.reduceat(values, starts, axis=1) / counts, strict=True))
        self.page = dict(zip(PAGE_TYPES, page.tolist(), strict=True))
