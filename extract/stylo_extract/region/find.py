"""Finds a page's content region with the classifier."""

from dataclasses import replace

import numpy as np

from stylo_extract.blocks.read import read
from stylo_extract.classify import classifier
from stylo_extract.classify.block_stats import block_stats
from stylo_extract.common import Options
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element

# One container or a few, in document order, and none inside another. The body stands for the whole page.
Region = tuple[Element, ...]


def find_region(page: HtmlPage, options: Options) -> Region:
    blocks = read(page, replace(options, explain=False)).blocks
    if not blocks:
        return (page.body,)
    stats = block_stats(page, blocks)
    probabilities = classifier.shipped_model().predict(stats)[0]
    content = stats.tree.total(stats.blocks["size"] * (probabilities >= min(0.4, probabilities.max())))
    holders = content >= 0.98 * content[0]
    landmarks = np.flatnonzero(holders & stats.nodes_of("main"))
    node = (landmarks if len(landmarks) else np.flatnonzero(holders))[-1]
    return (stats.elements[node] if node else page.body,)
