"""Computes the model's features for each block, in training and in serving. Their names are stored in model.json.

`prose` is a block's unlinked text, less for a short block. `likely` is prose, less under class names that suggest
boilerplate: a first estimate of content. A block's `peers` are the blocks that the same part of a template wrote.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from stylo_extract.classify.block_stats import HEADING, BlockStats, of_kinds
from stylo_extract.classify.lexicon import PAGE_TYPES, Vocabulary
from stylo_extract.classify.markup import BIT
from stylo_extract.classify.tree_index import Floats, Ints, running_total

Columns = Iterator[tuple[str, Floats]]

# Text counts as prose from about this size on.
_PROSE_SIZE = 80
# With this many characters of links between it and the title, a container is half as likely to be the body.
_LINKS_BEFORE_BODY = 500
# The first and last block of each window, counted from the block in question.
_WINDOWS = {"before": (-6, -1), "after": (1, 6), "around": (-15, 15)}
_WINDOW_ENDS = (np.array([*_WINDOWS.values()]) + np.array([0, 1])).T[:, :, None]
# The measurements of a block, the facts of a page and the kinds of container that are features as they stand.
_OWN = ("size", "linked", "kind", "level", "nested", "target", "stop", "symbol", "ends_sentence", "is_copy", "in_title")
_FACTS = ("schema_article", "schema_product", "schema_thread", "url_thread", "url_product", "url_list", "og_type")
_KINDS = (
    *("main", "article", "nav", "footer", "aside", "item", "figure", "section", "paragraph", "disclosure", "overlay"),
    *("body", "post", "comments", "menu", "bottom", "related", "product", "description", "review", "card"),
)


class Lexicon(NamedTuple):
    """The word scores for markup and for text."""

    markup: Vocabulary
    text: Vocabulary


def features(stats: BlockStats, lexicon: Lexicon) -> dict[str, Floats]:
    builder = _FeatureBuilder(stats, lexicon)
    of_block = chain(builder.own(), builder.by_page_type(), builder.neighbours(), builder.place(), builder.body())
    of_context = chain(builder.containers(), builder.kinds(), builder.peers(), builder.section(), builder.page())
    return dict(chain(of_block, of_context))


def group_mean(groups: Ints, values: Floats, weights: Floats) -> Floats:
    """For each block, the weighted mean over the blocks of its group."""
    return np.asarray(np.bincount(groups, values * weights) / np.maximum(np.bincount(groups, weights), 1e-9))[groups]


def shifted(values: Floats, by: int) -> Floats:
    """The value of the block `by` places on, or -1 past either end."""
    edge = [-1.0] * abs(by)
    return np.concatenate((values, edge))[by:] if by > 0 else np.concatenate((edge, values))[:by]


def _window_means(values: Floats, weights: Floats, low: Ints, high: Ints) -> Floats:
    sums = running_total(values * weights)
    totals = running_total(weights)
    return np.asarray((sums[high] - sums[low]) / (totals[high] - totals[low] + 1e-6))


class _FeatureBuilder:
    def __init__(self, stats: BlockStats, lexicon: Lexicon) -> None:
        self.stats = stats
        self.tree = tree = stats.tree
        self.block = block = stats.blocks
        self.size = block["size"]
        self.linked = block["linked"]
        self.index = np.arange(len(self.size))
        self.heading = block["kind"] == HEADING
        self.peer_group = stats.path[tree.leaf]
        self.text = lexicon.text.look_up(stats.words)
        self.markup = lexicon.markup.look_up([markup.words for markup in stats.markup])
        self.word_score = self.text.mean["any"]
        self.node_min_score = self.markup.least["any"]
        self.node_max_score = self.markup.most["any"]
        self.node_class_score = self.node_min_score + self.node_max_score
        self.prose = self.size * (1 - self.linked) * np.minimum(self.size / _PROSE_SIZE, 1) + 1e-3
        self.node_size = tree.total(self.size) + 1e-3
        self.node_count = tree.count.astype(float)
        self.node_prose = tree.total(self.prose) / self.prose.sum()
        self.node_linked = tree.total(self.size * self.linked) / self.node_size
        self.node_word_score = tree.total(self.size * self.word_score) / self.node_size
        self.node_images = tree.total(block["images"]) / self.node_count
        self.node_prices = tree.total(block["currency"] > 0) / self.node_count
        # The lowest word score on a container that is too small to be the page's outer wrapper.
        self.min_class_score = tree.along(self.node_min_score * (self.node_prose < 0.6)).min(axis=0)
        self.likely = self.prose * np.minimum(np.maximum(1 + 2.5 * self.min_class_score, 0.02), 1)
        self.all_likely = self.likely.sum()
        self.node_likely = tree.total(self.likely) / self.all_likely
        self.ones = np.ones(len(self.size))
        self.title = self._title()

    def _title(self) -> int:
        """The block that names the page, or failing that, the first of its likely text."""
        block = self.block
        named = block["in_title"] * (1 + self.heading) + (block["level"] == 1)
        if named.max() < 0.5:
            return int((self.likely.cumsum() > 0.03 * self.all_likely).argmax())
        scores = named + (named >= 0.5) + self.min_class_score - self.linked / 2 - self.index / len(named) / 2
        return int(scores.argmax())

    def own(self) -> Columns:
        yield from ((name, self.block[name]) for name in _OWN)
        yield "unlinked_size", self.size * (1 - self.linked)
        yield "min_word_score", self.text.least["any"]
        yield "word_score", self.word_score
        along = self.tree.along
        lowest = along(self.node_min_score)
        highest = along(self.node_max_score)
        yield "min_class_score", self.min_class_score
        yield "min_class_score_near", lowest[:3].min(axis=0)
        yield "min_class_score_small", along(self.node_min_score * (self.node_prose < 0.15)).min(axis=0)
        yield "min_class_score_any", lowest.min(axis=0)
        yield "max_class_score", highest.max(axis=0)
        yield "max_class_score_near", highest[:3].max(axis=0)
        yield "class_score_sum", along(self.node_class_score * (self.node_prose < 0.9)).sum(axis=0)

    def by_page_type(self) -> Columns:
        """Reviews are boilerplate in a shop and replies are content in a thread, so each has its own word scores."""
        tree = self.tree
        branch = tree.outermost(self.node_prose < 0.3)
        below_wrapper = self.node_prose < 0.8
        for name in ("shop", "thread"):
            lowest = tree.along(self.markup.least[name] * below_wrapper)
            highest = tree.along(self.markup.most[name] * below_wrapper)
            yield f"{name}_min_class_score", lowest.min(axis=0)
            yield f"{name}_class_score", (lowest + highest).sum(axis=0)
            yield f"{name}_branch_word_score", (tree.total(self.size * self.text.mean[name]) / self.node_size)[branch]
            yield f"{name}_peers_word_score", group_mean(self.peer_group, self.text.mean[name], self.size)
        title = {word for word in self.stats.words[self.title] if len(word) > 3}
        on_topic = np.array([len(title.intersection(words)) for words in self.stats.words]) / max(len(title), 1)
        yield "on_topic", on_topic
        yield "peers_on_topic", group_mean(self.peer_group, on_topic, self.size)
        yield "branch_on_topic", (tree.total(self.size * on_topic) / self.node_size)[branch]

    def neighbours(self) -> Columns:
        for by in (-1, 1):
            yield f"size{by:+}", shifted(self.size, by)
        low, high = np.minimum(np.maximum(self.index + _WINDOW_ENDS, 0), len(self.index))
        likely = _window_means(self.likely, self.ones, low, high)
        word_score = _window_means(self.word_score, np.sqrt(self.size), low, high)
        for number, name in enumerate(_WINDOWS):
            yield f"likely_{name}", likely[number]
            yield f"word_score_{name}", word_score[number]

    def place(self) -> Columns:
        tree = self.tree
        index = self.index
        passed = (self.likely.cumsum() - self.likely / 2) / self.all_likely
        yield "position", (index + 0.5) / len(index)
        yield "likely_passed", passed
        yield "size_share", self.size / self.node_size[0]
        yield "from_title", (index - self.title).astype(float)
        yield "likely_from_title", passed - passed[self.title]
        with_title = tree.nearest(tree.covers(self.title))
        yield "with_title_likely", self.node_likely[with_title]
        yield "with_title_size", self.node_size[with_title] / self.node_size[0]
        for share in (0.5, 0.8):
            # The innermost container of that share of the likely text.
            core = int(np.flatnonzero(self.node_likely > share)[-1])
            outside = np.minimum(index - tree.start[core], 0) + np.maximum(index + 1 - tree.end[core], 0)
            yield f"outside_core{share}", outside.astype(float)
            yield f"core_linked{share}", self.ones * self.node_linked[core]

    def body(self) -> Columns:
        """Where each block stands from the body: the container near the title with the most text directly in it.

        Teasers can outweigh a short article, but each has a container of its own and links stand between them.
        """
        tree = self.tree
        container = tree.container
        text = np.bincount(container, self.likely, len(tree.count)).astype(float)
        linked_passed = running_total(self.size * self.linked)
        links_between = np.abs(linked_passed[tree.start] - linked_passed[self.title]) * ~tree.covers(self.title)
        before_title = tree.end <= self.title
        body = int((text / (1 + links_between / _LINKS_BEFORE_BODY) / (1 + before_title)).argmax())
        first, last = np.flatnonzero(container == body)[[0, -1]]
        nearest_in_body = np.minimum(np.maximum(self.index, first), last)
        with_body = tree.nearest((tree.start <= tree.start[body]) & (tree.end >= tree.end[body]))
        yield "container_text", text[container]
        yield "container_to_body", text[container] / text[body]
        yield "container_repeats", self.stats.repeats[container].astype(float)
        yield "from_body", (self.index - nearest_in_body).astype(float)
        yield "linked_from_body", linked_passed[1:] - linked_passed[nearest_in_body + 1]
        yield "linked_from_title", linked_passed[1:] - linked_passed[self.title + 1]
        yield "with_body_size", self.node_size[with_body] / self.node_size[body]
        yield "body_text", self.ones * text[body]
        yield "body_share", self.ones * text[body] / self.all_likely
        yield "body_from_title", self.ones * (first - self.title)

    def containers(self) -> Columns:
        tree = self.tree
        node = tree.leaf
        for step in (1, 2, 3):
            node = tree.wider[node]
            yield from self._node(f"up{step}", node)
        for share in (0.1, 0.5):
            # The largest container below that share: the branch that the block is on.
            branch = tree.outermost(self.node_likely < share)
            yield from self._node(f"branch{share}", branch)
            yield f"branch{share}_count", self.node_count[branch]
            yield f"branch{share}_parent", self.node_likely[tree.parent[branch]]
            yield f"branch{share}_images", self.node_images[branch]
            yield f"branch{share}_prices", self.node_prices[branch]

    def _node(self, name: str, node: Ints) -> Columns:
        yield f"{name}_mean_size", self.node_size[node] / self.node_count[node]
        yield f"{name}_likely", self.node_likely[node]
        yield f"{name}_linked", self.node_linked[node]
        yield f"{name}_word_score", self.node_word_score[node]
        yield f"{name}_class_score", self.node_class_score[node]

    def kinds(self) -> Columns:
        """For each kind of container, the share of the page's prose in the nearest one around the block, or -1."""
        tree = self.tree
        shares = {BIT[kind]: np.full(len(self.index), -1.0) for kind in _KINDS}
        kinds = self.stats.kinds & sum(shares)
        nodes = kinds.nonzero()[0]
        facts = (kinds, tree.start, tree.end, self.node_prose)
        # Parents come first, so a nearer container writes over a farther one.
        for bits, start, end, share in zip(*(fact[nodes].tolist() for fact in facts), strict=True):
            while bits:
                lowest_bit = bits & -bits
                shares[lowest_bit][start:end] = share
                bits ^= lowest_bit
        return ((f"in_{kind}", shares[BIT[kind]]) for kind in _KINDS)

    def peers(self) -> Columns:
        """Blocks that one template wrote, and containers that it repeats: cards and posts."""
        tree = self.tree
        path = self.stats.path
        for name, group in (("peers", self.peer_group), ("parent_peers", path[tree.wider[tree.leaf]])):
            yield f"{name}_count", np.bincount(group)[group].astype(float)
            yield f"{name}_likely", np.bincount(group, self.likely)[group] / self.all_likely
            yield f"{name}_size", group_mean(group, self.size, self.ones)
            yield f"{name}_linked", group_mean(group, self.linked, self.size)
            yield f"{name}_word_score", group_mean(group, self.word_score, self.ones)
            yield f"{name}_copies", group_mean(group, self.block["is_copy"], self.ones)
            yield f"{name}_declared", group_mean(group, self.block["declared"], self.ones)
        # Teasers are cut to one length, and an author's paragraphs are not.
        usual = group_mean(self.peer_group, self.size, self.ones)
        yield "peers_size_spread", group_mean(self.peer_group, np.abs(self.size - usual), self.ones) / (usual + 1)
        yield "peers_sentences", group_mean(self.peer_group, self.block["ends_sentence"], self.ones)
        repeats = self.stats.repeats
        card = tree.nearest((repeats >= 3) & (self.node_count > 1))
        yield "card_repeats", repeats[card].astype(float)
        yield "card_count", self.node_count[card]
        yield "card_linked", self.node_linked[card]
        yield "card_images", self.node_images[card]
        yield "card_prices", self.node_prices[card]
        yield "cards_size", np.bincount(path, self.node_size)[path[card]] / self.node_size[0]

    def section(self) -> Columns:
        tree = self.tree
        index = self.index
        sections = self.heading.cumsum()
        word_score = self.text.mean["heading"] * self.heading
        for name, starts in (("heading", self.heading), ("major", self.heading & (self.block["level"] <= 2))):
            last = np.maximum.accumulate(np.where(starts, index, 0))
            yield f"{name}_word_score", word_score[last]
            yield f"{name}_distance", (index - last).astype(float)
            yield f"{name}_linked", self.linked[last]
        yield "worst_heading_passed", np.minimum.accumulate(np.where(index > self.title, word_score, 0))
        yield "section_size", np.bincount(sections, self.size)[sections]
        yield "section_linked", group_mean(sections, self.linked, self.size)
        yield "section_word_score", group_mean(sections, self.word_score, self.size)
        headed = tree.nearest(tree.total(self.heading) > 0)
        first = np.minimum.accumulate(np.where(self.heading, index, index[-1])[::-1])[::-1]
        yield "container_heading_word_score", word_score[first[tree.start[headed]]]

    def page(self) -> Columns:
        facts = {name: self.stats.page[name] for name in _FACTS} | {
            "blocks": len(self.index),
            "likely": self.all_likely,
            "likely_share": self.all_likely / self.node_size[0],
            "linked": self.node_linked[0],
            "prices": self.node_prices[0],
            "known_words": self.text.known,
            "known_classes": self.markup.known,
        }
        around = self.stats.around()
        shares = self.prose / self.prose.sum()
        for kind in ("main", "article", "post", "comments", "product", "card", "body"):
            facts[f"in_{kind}"] = shares @ of_kinds(around, (kind,))
        for name in PAGE_TYPES:
            facts |= {f"markup_{name}": self.markup.page[name], f"text_{name}": self.text.page[name]}
        return zip([f"page_{name}" for name in facts], np.array([*facts.values()])[:, None] * self.ones, strict=True)
