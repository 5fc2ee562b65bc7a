"""Turns a labelled page into training examples: the page itself, and variants of kinds that the corpora have few of."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from bench.model.corpora import tokens
from bench.model.labels import label
from bench.model.wcxb import Sample, f1
from stylo_extract.blocks.read import read
from stylo_extract.blocks.types import Block
from stylo_extract.classify.block_stats import BlockStats, block_stats
from stylo_extract.classify.markup import KINDS, ElementMarkup
from stylo_extract.common.options import Options
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.tree import names

_SHORT_WEIGHT = 0.25
_OLD_STYLE_WCXB_WEIGHT = 0.125
# And 2 for the rest. Most pages are articles, which are the easiest.
_TYPE_WEIGHTS = {"article": 1, "product": 4}
_HTML5_TAGS = names("<main <article <nav <header <footer <aside <section <figure <figcaption <time")


@dataclass
class Example:
    host: str
    fold: int
    kind: str
    stats: BlockStats
    labels: np.ndarray
    weights: np.ndarray
    real: bool = True  # False for a variant made from a real page
    unknown_language: bool = False  # its text is read as if the lexicon knew none of the words


def examples(sample: Sample) -> list[Example]:
    page = parse(sample.html(), sample.url, sample.charset())
    blocks = read(page, Options()).blocks
    if not blocks:
        return []
    labels = label([block.text for block in blocks], sample.reference)
    found = Counter(
        word for block, share in zip(blocks, labels, strict=True) if share > 0.5 for word in tokens(block.text)
    )
    # Where the reference is not on the page, the labels say little.
    weight = f1(found, Counter(tokens(sample.reference))) ** 2
    if not found or weight < 0.1:
        return []
    rng = random.Random(sample.name)
    whole = _example(sample, page, blocks, labels, weight)
    few = _shortened(labels, blocks, rng)
    short = _example(sample, page, [blocks[n] for n in few], labels[few], weight * _SHORT_WEIGHT)
    variants = [replace(short, stats=_misnamed(short.stats, short.labels, rng), unknown_language=rng.random() < 0.5)]
    # Old sites in other languages are like the news and forums of the other corpora, and little like WCXB.
    is_wcxb = sample.group == "WCXB"
    if not is_wcxb or rng.random() < 0.4:
        weights = whole.weights * (_OLD_STYLE_WCXB_WEIGHT if is_wcxb else 1)
        stats = _old_style(whole.stats, rng)
        variants.append(replace(whole, stats=stats, weights=weights, unknown_language=rng.random() < 0.8))
    whole = replace(whole, weights=whole.weights * _TYPE_WEIGHTS.get(sample.kind, 2))
    return [whole, *(replace(variant, real=False) for variant in variants)]


def _example(sample: Sample, page: HtmlPage, blocks: list[Block], labels: np.ndarray, weight: float) -> Example:
    """A block weighs what it can change in its page's F1, and a page of mostly boilerplate no more than four others."""
    counts = np.array([len(tokens(block.text)) for block in blocks], float)
    weights = (counts + 1.5 * (counts > 0)) / max(counts @ labels, 40)
    weights *= weight / max(1, weights.sum() / 4)
    stats = replace(block_stats(page, blocks), elements=[])  # Elements cannot be sent to another process.
    return Example(sample.host, sample.fold, sample.kind, stats, labels, weights)


def _shortened(labels: np.ndarray, blocks: list[Block], rng: random.Random) -> list[int]:
    """A small page on a plain site: a few blocks of content, and little or nothing else."""
    content = np.flatnonzero(labels > 0.5).tolist()
    start = rng.choice([0, 0, rng.randrange(len(content))])
    chosen = {content[0], *content[start : start + rng.choice([2, 3, 5, 8, 15])]}
    chosen |= {n for n, block in enumerate(blocks) if block.level == 1}
    share = rng.choice([0, 0.02, 0.1, 0.3])
    for first in range(0, len(blocks), 4):
        if rng.random() < share:
            chosen |= {n for n in range(first, min(first + 4, len(blocks))) if labels[n] < 0.2}
    return sorted(chosen)


def _old_style(original: BlockStats, rng: random.Random) -> BlockStats:
    """The page as an old site would write it: without HTML5 tags, ARIA or metadata, and with few known class names."""
    share = rng.choice([0, 0.3, 0.7])
    class_words = sorted({word for markup in original.markup for word in markup.words if word[0] not in "<@"})
    known = {word for word in class_words if rng.random() < share}
    markup = []
    for old in original.markup:
        tag = "<div" if old.words[0] in _HTML5_TAGS else old.words[0]
        markup.append(ElementMarkup(old.shape, (tag, *(word for word in old.words if word in known))))
    return replace(
        original,
        markup=markup,
        kinds=np.array([described.kinds for described in markup]),
        blocks=original.blocks | {"declared": original.blocks["declared"] * (rng.random() < 0.5)},
        page=dict.fromkeys(original.page, 0),
    )


def _misnamed(original: BlockStats, labels: np.ndarray, rng: random.Random) -> BlockStats:
    """The page with a paragraph or two of its content under a class name that suggests boilerplate."""
    content = np.flatnonzero(
        (labels > 0.5) & (original.blocks["size"] > 60) & (original.blocks["linked"] < 0.3)
    ).tolist()
    markup = list(original.markup)
    if len(content) > 3 and rng.random() < 0.3:
        word = rng.choice(KINDS[rng.choice(["related", "share", "side", "bottom", "menu", "top"])].split())
        for node in original.tree.leaf[rng.sample(content, 2)]:
            markup[node] = ElementMarkup(markup[node].shape, (*markup[node].words, word))
    return replace(original, markup=markup, kinds=np.array([described.kinds for described in markup]))
