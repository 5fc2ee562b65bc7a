"""Finds the reference text on the page, to say what share of each block is content."""

from collections import Counter, defaultdict

import numpy as np

from bench.model.corpora import tokens

_SEED = 3
_MOST_PLACES = 30


def label(texts: list[str], reference: str) -> np.ndarray:
    blocks = [tokens(text) for text in texts]
    page = [word for block in blocks for word in block]
    wanted = tokens(reference)
    found, used = _tile(page, wanted)
    ends = np.cumsum([len(block) for block in blocks])
    shares = np.array([found[end - len(b) : end].mean() if b else 0.0 for b, end in zip(blocks, ends, strict=True)])
    # Short, reordered or reworded blocks: those nearest to found content take what is left of the reference.
    left = Counter(word for word, taken in zip(wanted, used, strict=True) if not taken)
    sure = np.flatnonzero(shares > 0.6)
    distance = [np.abs(sure - index).min() if len(sure) else 0 for index in range(len(blocks))]
    for index in np.argsort(distance, kind="stable"):
        block = blocks[index]
        missing = Counter(w for w, hit in zip(block, found[ends[index] - len(block) :], strict=False) if not hit)
        gained = missing & left
        if block and (distance[index] <= 6 or len(block) > 3) and shares[index] + gained.total() / len(block) > 0.75:
            shares[index] += gained.total() / len(block)
            left -= gained
    return shares


def _tile(page: list[str], wanted: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Match runs of words, longest first and each reference word once, so that a teaser is not its article."""
    places = defaultdict(list)
    for at in range(len(wanted) - _SEED + 1):
        places[tuple(wanted[at : at + _SEED])].append(at)
    runs = []
    for start in range(len(page) - _SEED + 1):
        for at in places.get(tuple(page[start : start + _SEED]), ())[:_MOST_PLACES]:
            if not (start and at and page[start - 1] == wanted[at - 1]):
                length = _SEED
                while (
                    start + length < len(page)
                    and at + length < len(wanted)
                    and page[start + length] == wanted[at + length]
                ):
                    length += 1
                runs.append((-length, start, at))
    found = np.zeros(len(page), bool)
    used = np.zeros(len(wanted), bool)
    for length, start, at in sorted(runs):
        here = slice(start, start - length)
        there = slice(at, at - length)
        free = ~(found[here] | used[there])
        if free.sum() >= _SEED:
            found[here] |= free
            used[there] |= free
    return found, used
