"""Scores the lexicon's words. Each host counts once for a word, so that the result describes the web and not a site."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bench.model.examples import Example
from stylo_extract.classify.block_stats import HEADING
from stylo_extract.classify.lexicon import COLUMNS, PAGE_TYPES, SCORE_CONTEXTS

_FEWEST_HOSTS = {"markup": 6, "text": 12}
_SHRINKAGE = 8  # a word is scored as if this many more hosts had given it 0, so that a rare word says little
_PAGE_TYPE = {"article": "article", "product": "product", "collection": "list", "listing": "list", "forum": "thread"}
_SCORE_CONTEXT = {"product": "shop", "collection": "shop", "forum": "thread"}


def count_words(examples: list[Example]) -> dict:
    """For each fold, table and word: the sum of its hosts' scores in each column, and the number of those hosts."""
    by_host = defaultdict(list)
    for example in examples:
        if example.real:
            by_host[example.fold, example.host].append(example)
    real = [pages[0] for pages in by_host.values()]
    usual = {name: np.mean([_PAGE_TYPE.get(page.kind) == name for page in real]) for name in PAGE_TYPES}
    counts = defaultdict(lambda: defaultdict(lambda: np.zeros((2, len(COLUMNS)))))
    for (fold, _), pages in by_host.items():
        seen = defaultdict(lambda: defaultdict(list))
        for page in pages:
            for table, word, column, share in _occurrences(page):
                seen[table, word][column].append(share - 0.5)
        kind = pages[0].kind
        type_scores = [(_PAGE_TYPE.get(kind) == name) - usual[name] for name in PAGE_TYPES]
        for key, columns in seen.items():
            if kind in _SCORE_CONTEXT:
                columns[_SCORE_CONTEXT[kind]] = columns["any"]
            lists = [columns.get(name, ()) for name in SCORE_CONTEXTS]
            scores = [sum(values) / (len(values) or 1) for values in lists] + type_scores
            counts[fold][key] += [scores, [bool(values) for values in lists] + [1] * len(PAGE_TYPES)]
    return counts


def vocabularies(counts: dict, folds: set[int]) -> dict[str, dict[str, list[int]]]:
    totals = defaultdict(float)
    for fold in sorted(folds):
        for key, count in counts[fold].items():
            totals[key] = totals[key] + count
    tables = {table: {} for table in _FEWEST_HOSTS}
    for (table, word), (sums, hosts) in sorted(totals.items()):
        if hosts[0] >= _FEWEST_HOSTS[table]:
            tables[table][word] = np.rint(100 * sums / (hosts + _SHRINKAGE)).astype(int).tolist()
    return tables


def _occurrences(example: Example) -> Iterator[tuple[str, str, str, float]]:
    """Each word of the page with its table and column, and the share of content where it stands."""
    stats = example.stats
    size = stats.blocks["size"]
    content = stats.tree.total(example.labels * size).tolist()
    total = stats.tree.total(size).tolist()
    for markup, kept, whole in zip(stats.markup, content, total, strict=True):
        # A container of most of the content counts as content, whatever else it holds.
        share = max(kept / (whole or 1), 0.6 * kept / (content[0] or 1))
        yield from (("markup", word, "any", share) for word in markup.words if whole)
    heading = stats.blocks["kind"] == HEADING
    sections = np.cumsum(heading)
    under = (np.bincount(sections, example.labels * size) / np.maximum(np.bincount(sections, size), 1))[sections]
    for words, label, is_heading, section in zip(
        stats.words, example.labels.tolist(), heading, under.tolist(), strict=True
    ):
        for word in dict.fromkeys(words):
            yield "text", word, "any", label
            if is_heading:
                yield "text", word, "heading", section
