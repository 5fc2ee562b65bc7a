"""Finds a page's content region: the containers that hold what the classifier takes for content."""

from collections import Counter
from dataclasses import replace

import numpy as np

from stylo_extract.blocks.read import read
from stylo_extract.blocks.types import Block
from stylo_extract.classify import classifier
from stylo_extract.classify.block_stats import BlockStats, block_stats
from stylo_extract.classify.tree_index import Flags, Floats
from stylo_extract.common import Options
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.titles import TITLE_SEPARATOR, declared_title
from stylo_extract.dom.tree import BLOCK_TAGS, Element, is_inside, tag_of, text_key
from stylo_extract.region.boilerplate import boilerplate_reason
from stylo_extract.region.candidate import PageFacts

# One container or a few, in document order, and none inside another. The body stands for the whole page.
Region = tuple[Element, ...]

_LOSS_COST = 10  # a lost character of content is as bad as this many stray ones
_CONTAINER_COST = 0.3  # in stray text, as a share of the page's content
# An ancestor that adds no more characters than this is taken instead. Pages of one layout then agree on their region.
_SMALL_ADDITION = 200
# With a smaller share of the content outside it, what looks like boilerplate is the page's content after all.
_LEAST_OUTSIDE_BOILERPLATE = 0.15
_LARGEST_SIDE_BOX = 2000  # characters, up to which a container beside the largest is widened
_OPENING_BLOCKS = 2
_PRICE_DISTANCE = 25  # blocks after the title
_LONGEST_PRICE = 80
_FEWEST_LINKS_INTO_BOX = 5


def find_region(page: HtmlPage, options: Options) -> Region:
    blocks = read(page, replace(options, explain=False)).blocks
    if not any(block.text for block in blocks):
        return (page.body,)
    stats = block_stats(page, blocks)
    return choose_region(page, blocks, stats, classifier.shipped_model().predict(stats)[0])


def choose_region(page: HtmlPage, blocks: list[Block], stats: BlockStats, probabilities: Floats) -> Region:
    """The region, given each block's probability of being content."""
    tree = _Containers(page, stats)
    sizes = stats.blocks["size"]
    unlinked = 1 - stats.blocks["linked"]
    eligible = ~tree.in_boilerplate()
    if sizes @ (probabilities * eligible) > _LEAST_OUTSIDE_BOILERPLATE * (sizes @ (probabilities * unlinked)):
        probabilities = probabilities * eligible
    in_main = stats.tree.inside(stats.nodes_of("main"))
    # Links beside a page's `main` are nearly always navigation, so they get no benefit of the doubt.
    costs = np.where(in_main | (sizes @ (in_main & eligible) == 0), _LOSS_COST, 1 + (_LOSS_COST - 1) * unlinked)
    gains = tree.totals(sizes * (costs * probabilities - (1 - probabilities)))
    nodes = tree.best_set(gains, _CONTAINER_COST * float(sizes @ probabilities))
    largest = max(nodes, key=gains.__getitem__)
    essential = stats.tree.leaf[_essential_blocks(page, blocks, stats, probabilities, eligible)].tolist()
    nodes = tree.outermost([largest, *(tree.box_beside(largest, node) for node in nodes + essential)])
    nodes = tree.widened(nodes, largest)
    nodes = tree.outermost(nodes + tree.linked_boxes(nodes))
    return tuple(stats.elements[node] for node in nodes)


def _essential_blocks(
    page: HtmlPage, blocks: list[Block], stats: BlockStats, probabilities: Floats, eligible: Flags
) -> list[int]:
    """The page's title, the lines after it and the first price. They may be too short to be chosen for their weight."""
    # A declared title opens with the page's own name. Its end is often the site's, which may be an H1 too.
    declared = declared_title(page)
    names = {text_key(declared), text_key(TITLE_SEPARATOR.split(declared)[0])}
    is_named = np.array([block.level > 0 and _says(text_key(block.text), names) for block in blocks])
    agreement = stats.blocks["in_title"] + 2 * is_named
    levels = stats.blocks["level"]
    is_title = eligible & ((levels > 0) & (agreement > 0.5) | (levels == 1) & (stats.blocks["linked"] < 0.5))
    if not is_title.any():
        return []
    title = int(((agreement + probabilities + 0.5 * (levels == 1)) * is_title).argmax())
    following = [at for at in range(title + 1, len(blocks)) if eligible[at]]
    prices = [at for at in following if len(blocks[at].text) < _LONGEST_PRICE and has_price(blocks[at].text)]
    # Far from the title, one price among many is more likely another product's.
    is_own = bool(prices) and (prices[0] - title < _PRICE_DISTANCE or len(prices) == 1)
    return [title, *following[:_OPENING_BLOCKS], *(prices[:1] if is_own else [])]


def _says(heading: str, names: set[str]) -> bool:
    """Whether a heading is one of the page's names, perhaps beside a badge or the like."""
    return any(name in heading and 2 * len(name) > len(heading) for name in names)


class _Containers:
    """The elements that hold blocks, by their numbers in the tree index. Parents come before their children."""

    def __init__(self, page: HtmlPage, stats: BlockStats) -> None:
        self._page = page
        self._stats = stats
        self._parents: list[int] = stats.tree.parent.tolist()
        self._body = stats.elements.index(page.body)
        self._nodes = range(self._body + 1, len(self._parents))  # those below the body
        self._boilerplate: set[int] = set()  # the outermost
        self._in_boilerplate = [False] * len(self._parents)
        facts = PageFacts(page)
        for node in self._nodes:
            if self._in_boilerplate[self._parents[node]]:
                self._in_boilerplate[node] = True
            elif boilerplate_reason(stats.elements[node], facts):
                self._in_boilerplate[node] = True
                self._boilerplate.add(node)
        self._sizes = self.totals(stats.blocks["size"])

    def in_boilerplate(self) -> Flags:
        """For each block, whether a boilerplate rule removes it from the body."""
        return np.array(self._in_boilerplate).take(self._stats.tree.leaf)

    def totals(self, values: Floats) -> list[float]:
        """For each container, the sum over the blocks that would be written if it were the region."""
        totals: list[float] = np.bincount(self._stats.tree.leaf, values, len(self._parents)).tolist()
        for node in reversed(self._nodes):
            if node not in self._boilerplate:
                totals[self._parents[node]] += totals[node]
        return totals

    def best_set(self, gains: list[float], cost: float) -> list[int]:
        """The containers with the largest gain in all, when each one costs something."""
        best_below = [0.0] * len(gains)
        sets_below: list[list[int]] = [[] for _ in gains]
        for node in reversed(self._nodes):
            parent = self._parents[node]
            if gains[node] - cost > best_below[node] and self._is_box(node):
                best_below[parent] += gains[node] - cost
                sets_below[parent].append(node)
            else:
                best_below[parent] += best_below[node]
                sets_below[parent] += sets_below[node]
        if gains[self._body] - cost > best_below[self._body]:
            return [self._body]
        return sets_below[self._body] or [self._body]

    def _is_box(self, node: int) -> bool:
        tag = tag_of(self._stats.elements[node])
        return tag in BLOCK_TAGS or self._stats.tree.count[node] > 1

    def box_beside(self, largest: int, node: int) -> int:
        """The whole box, such as a hero or a product's offer, in which a node stands beside the largest container."""
        while not self._holds(largest, node) and not self._holds(node, largest):
            parent = self._parents[node]
            if self._is_box(node) and (self._holds(parent, largest) or self._sizes[parent] > _LARGEST_SIDE_BOX):
                break
            node = parent
        return node

    def widened(self, nodes: list[int], largest: int) -> list[int]:
        """Replace the largest container by the `main` around it, or else by an ancestor that adds little."""
        is_main = self._stats.nodes_of("main")
        widened = nodes
        node = largest
        while node != self._body and node not in self._boilerplate and not is_main[node]:
            node = self._parents[node]
            added = self._sizes[node] - sum(self._sizes[part] for part in nodes if self._holds(node, part))
            if is_main[node] or added <= _SMALL_ADDITION:
                widened = self.outermost([node, *nodes])
        return widened

    def linked_boxes(self, nodes: list[int]) -> list[int]:
        """The boxes beside the region into which many of its links lead, as the letters above an index do.

        Footnote marks do not count, because their notes are read wherever they are.
        """
        elements = self._stats.elements
        links = (link for node in nodes for link in elements[node].iter("a") if link.get("href", "")[:1] == "#")
        names = {link.get("href", "")[1:] for link in links if not is_inside(link, "sup")}
        if len(names) < _FEWEST_LINKS_INTO_BOX:
            return []
        above_region = {ancestor for node in nodes for ancestor in elements[node].iterancestors()}
        numbers = {element: node for node, element in enumerate(elements) if element not in above_region}
        counts = Counter[int]()
        for target in map(self._page.by_id, names):
            lineage = [] if target is None else [target, *target.iterancestors()]
            holders = [numbers[element] for element in lineage if element in numbers]
            if holders and not self._in_boilerplate[holders[0]]:
                counts[holders[-1]] += 1
        return [node for node, count in counts.items() if count >= _FEWEST_LINKS_INTO_BOX]

    def outermost(self, nodes: list[int]) -> list[int]:
        """The nodes that are inside no other, in document order."""
        distinct = sorted(set(nodes))
        return [node for node in distinct if not any(self._holds(outer, node) for outer in distinct if outer < node)]

    def _holds(self, outer: int, node: int) -> bool:
        while node > outer:
            node = self._parents[node]
        return node == outer
