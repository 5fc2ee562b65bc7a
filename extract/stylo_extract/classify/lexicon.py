"""Scores for single words of markup and text, counted in training."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stylo_extract.classify.tree_index import Floats, integers

# How strongly a word suggests content: on any page, in a heading, in a shop and in a thread.
SCORE_CONTEXTS = ("any", "heading", "shop", "thread")
# How strongly a word suggests each type of page.
PAGE_TYPES = ("article", "product", "list", "thread")
COLUMNS = (*SCORE_CONTEXTS, *(f"is_{name}" for name in PAGE_TYPES))
_NEUTRAL = ""


class Vocabulary:
    """A table of words and their scores."""

    def __init__(self, words: Mapping[str, Sequence[int]]) -> None:
        """Each word has a value for each of COLUMNS, in hundredths. An unknown word scores 0."""
        self._rows = {word: row for row, word in enumerate(words, 1)}
        values = np.array([[0] * len(COLUMNS), *words.values()]) / 100
        self._scores = values[:, : len(SCORE_CONTEXTS)].copy()
        self._types = values[:, len(SCORE_CONTEXTS) :].copy()

    def look_up(self, word_lists: Sequence[Sequence[str]]) -> "WordScores":
        # One neutral word in each list keeps it from being empty, and draws short lists towards 0.
        every = integers([self._rows.get(word, 0) for words in word_lists for word in (_NEUTRAL, *words)])
        counts = integers([len(words) + 1 for words in word_lists])
        first = counts.cumsum() - counts
        values = self._scores.take(every, axis=0)
        return WordScores(
            least=_by_name(np.minimum.reduceat(values, first)),
            most=_by_name(np.maximum.reduceat(values, first)),
            mean=_by_name(np.add.reduceat(values, first) / counts[:, None]),
            page=dict(zip(PAGE_TYPES, self._types.take(np.unique(every), axis=0).mean(axis=0).tolist(), strict=True)),
            known=np.count_nonzero(every) / max(len(every) - len(word_lists), 1),
        )


def _by_name(values: Floats) -> dict[str, Floats]:
    return dict(zip(SCORE_CONTEXTS, values.T.copy(), strict=True))


class WordScores(NamedTuple):
    """The lowest, highest and mean score of each list of words, and the page-type scores of all together."""

    least: dict[str, Floats]
    most: dict[str, Floats]
    mean: dict[str, Floats]
    page: dict[str, float]
    known: float  # the share of all the words that have a score
