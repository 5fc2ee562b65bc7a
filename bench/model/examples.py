"""Turns a WCXB page into training examples: the page itself, and variants of kinds that WCXB has few of."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from bench.model.labels import label
from bench.model.wcxb import Sample, f1, words
from stylo_extract.blocks.read import read
from stylo_extract.blocks.types import Block
from stylo_extract.classify.block_stats import BlockStats, block_stats
from stylo_extract.classify.markup import KINDS, ElementMarkup
from stylo_extract.common.options import Options
from stylo_extract.dom.parse import HtmlPage, parse

_VARIANT_WEIGHT = 0.25
_TYPE_WEIGHTS = {"article": 1, "product": 4}  # and 2 for the rest: half of WCXB is articles, which are the easiest
_PLAIN_TAGS = {"<main", "<article", "<nav", "<header", "<footer", "<aside", "<section"}


@dataclass
class Example:
    host: str
    fold: int
    kind: str
    stats: BlockStats
    labels: np.ndarray
    weights: np.ndarray
    real: bool = True  # False for a variant made from a real page


def examples(sample: Sample) -> list[Example]:
    page = parse(sample.html(), sample.url, "utf-8")
    blocks = read(page, Options()).blocks
    if not blocks:
        return []
    labels = label([block.text for block in blocks], sample.reference)
    found = Counter(
        word for block, share in zip(blocks, labels, strict=True) if share > 0.5 for word in words(block.text)
    )
    # Where the reference is not on the page, the labels say little.
    trust = f1(found, Counter(words(sample.reference))) ** 2
    if not found or trust < 0.1:
        return []
    chance = random.Random(sample.name)
    whole = _example(sample, page, blocks, labels, trust)
    few = _shortened(labels, blocks, chance)
    short = _example(sample, page, [blocks[n] for n in few], labels[few], trust * _VARIANT_WEIGHT)
    variants = [replace(short, stats=_misnamed(short.stats, short.labels, chance))]
    if chance.random() < 0.3:
        variants.append(replace(whole, stats=_unmarked(whole.stats), weights=whole.weights * _VARIANT_WEIGHT))
    whole = replace(whole, weights=whole.weights * _TYPE_WEIGHTS.get(sample.kind, 2))
    return [whole, *(replace(variant, real=False) for variant in variants)]


def _example(sample: Sample, page: HtmlPage, blocks: list[Block], labels: np.ndarray, weight: float) -> Example:
    """A block weighs what it can change in its page's F1, and a page of mostly chrome no more than four others."""
    counts = np.array([len(words(block.text)) for block in blocks], float)
    weights = (counts + 1.5 * (counts > 0)) / max(counts @ labels, 40)
    weights *= weight / max(1, weights.sum() / 4)
    stats = replace(block_stats(page, blocks), elements=[])  # Elements cannot be sent to another process.
    return Example(sample.host, sample.fold, sample.kind, stats, labels, weights)


def _shortened(labels: np.ndarray, blocks: list[Block], chance: random.Random) -> list[int]:
    """A small page on a plain site: a few blocks of content, and little or nothing of the frame."""
    content = np.flatnonzero(labels > 0.5).tolist()
    start = chance.choice([0, 0, chance.randrange(len(content))])
    chosen = {content[0], *content[start : start + chance.choice([2, 3, 5, 8, 15])]}
    chosen |= {n for n, block in enumerate(blocks) if block.level == 1}
    share = chance.choice([0, 0.02, 0.1, 0.3])
    for first in range(0, len(blocks), 4):
        if chance.random() < share:
            chosen |= {n for n in range(first, min(first + 4, len(blocks))) if labels[n] < 0.2}
    return sorted(chosen)


def _unmarked(original: BlockStats) -> BlockStats:
    """The page as a site would write it that has no landmarks and only generated class names."""
    tags = ["<div" if markup.words[0] in _PLAIN_TAGS else markup.words[0] for markup in original.markup]
    markup = [ElementMarkup(old.shape, (tag,)) for old, tag in zip(original.markup, tags, strict=True)]
    return replace(original, markup=markup, kinds=np.array([described.kinds for described in markup]))


def _misnamed(original: BlockStats, labels: np.ndarray, chance: random.Random) -> BlockStats:
    """The page with a paragraph or two of its content under a class name that suggests chrome."""
    content = np.flatnonzero(
        (labels > 0.5) & (original.blocks["size"] > 60) & (original.blocks["linked"] < 0.3)
    ).tolist()
    markup = list(original.markup)
    if len(content) > 3 and chance.random() < 0.3:
        word = chance.choice(KINDS[chance.choice(["related", "share", "side", "bottom", "menu", "top"])].split())
        for node in original.tree.leaf[chance.sample(content, 2)]:
            markup[node] = ElementMarkup(markup[node].shape, (*markup[node].words, word))
    return replace(original, markup=markup, kinds=np.array([described.kinds for described in markup]))
