"""The numbers that describe each block to the trees. Training and serving both call `features`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stylo_extract.content.ancestry import Floats, Ints
from stylo_extract.content.lexicon import PAGE_TYPES, Vocabulary
from stylo_extract.content.markup import KINDS
from stylo_extract.content.survey import HEADING, Survey

Columns = Iterator[tuple[str, Floats]]

# Text counts as prose from about this size on.
_PROSE_SIZE = 80


class Lexicon(NamedTuple):
    markup: Vocabulary
    text: Vocabulary


def features(survey: Survey, lexicon: Lexicon) -> dict[str, Floats]:
    view = _View(survey, lexicon)
    groups = (
        view.own,
        view.by_page_type,
        view.neighbours,
        view.place,
        view.containers,
        view.kinds,
        view.peers,
        view.section,
        view.page,
    )
    return {name: column for group in groups for name, column in group()}


def group_mean(groups: Ints, values: Floats, weights: Floats) -> Floats:
    """For each block, the weighted mean over the blocks of its group."""
    return np.asarray(np.bincount(groups, values * weights) / np.maximum(np.bincount(groups, weights), 1e-9))[groups]


def shifted(values: Floats, by: int) -> Floats:
    """The value of the block `by` places on, or -1 past either end."""
    out = np.full(len(values), -1.0)
    if by > 0:
        out[:-by] = values[by:]
    else:
        out[-by:] = values[:by]
    return out


def window_mean(values: Floats, weights: Floats, first: int, last: int) -> Floats:
    index = np.arange(len(values))
    low, high = np.clip(index + first, 0, len(values)), np.clip(index + last + 1, 0, len(values))
    sums, totals = (np.concatenate(([0.0], np.cumsum(column))) for column in (values * weights, weights))
    return np.asarray((sums[high] - sums[low]) / (totals[high] - totals[low] + 1e-6))


class _View:
    def __init__(self, survey: Survey, lexicon: Lexicon) -> None:
        self.survey, self.tree, self.block = survey, survey.tree, survey.blocks
        tree, block = self.tree, self.block
        self.size, self.linked = block["size"], block["linked"]
        self.index = np.arange(len(self.size))
        self.heading = block["kind"] == HEADING
        self.text = lexicon.text.look_up(survey.words)
        self.markup = lexicon.markup.look_up([markup.words for markup in survey.markup])
        self.text_lean, self.node_least, self.node_most = (
            self.text.mean["any"],
            self.markup.least["any"],
            self.markup.most["any"],
        )
        self.prose = self.size * (1 - self.linked) * np.minimum(self.size / _PROSE_SIZE, 1) + 1e-3
        self.node_size = tree.total(self.size) + 1e-3
        self.node_count = tree.count.astype(float)
        self.node_prose = tree.total(self.prose) / self.prose.sum()
        self.node_linked = tree.total(self.size * self.linked) / self.node_size
        self.node_lean = tree.total(self.size * self.text_lean) / self.node_size
        self.node_images = tree.total(block["images"]) / self.node_count
        self.node_prices = tree.total(block["currency"] > 0) / self.node_count
        # The worst word on a container that is too small to be the page's frame.
        self.doubt = np.where(self.node_prose < 0.6, self.node_least, 0)[tree.chain].min(axis=0)
        self.likely = self.prose * np.clip(1 + 2.5 * self.doubt, 0.02, 1)
        self.node_likely = tree.total(self.likely) / self.likely.sum()
        self.title = self._title()

    def _title(self) -> int:
        """The block that names the page, or failing that, the first of its likely text."""
        block = self.block
        named = block["in_title"] * (1 + self.heading) + (block["level"] == 1)
        if named.max() < 0.5:
            return int((np.cumsum(self.likely) > 0.03 * self.likely.sum()).argmax())
        return int((named + (named >= 0.5) + self.doubt - self.linked / 2 - self.index / len(named) / 2).argmax())

    def own(self) -> Columns:
        yield from self.block.items()
        yield from {"text_least": self.text.least["any"], "text_lean": self.text_lean}.items()
        chain = self.tree.chain
        yield "doubt", self.doubt
        yield "doubt_near", self.node_least[chain[:3]].min(axis=0)
        yield "doubt_small", np.where(self.node_prose < 0.15, self.node_least, 0)[chain].min(axis=0)
        yield "doubt_any", self.node_least[chain].min(axis=0)
        yield "trust", self.node_most[chain].max(axis=0)
        yield "trust_near", self.node_most[chain[:3]].max(axis=0)
        yield "markup_sum", np.where(self.node_prose < 0.9, self.node_least + self.node_most, 0)[chain].sum(axis=0)

    def by_page_type(self) -> Columns:
        """Reviews are chrome in a shop and replies are content in a thread, so each has its own leanings."""
        tree = self.tree
        branch, peers = tree.outermost(self.node_prose < 0.3), self.survey.path[tree.leaf]
        for name in ("shop", "thread"):
            least, most = (
                np.where(self.node_prose < 0.8, ends[name], 0)[tree.chain]
                for ends in (self.markup.least, self.markup.most)
            )
            yield f"{name}_doubt", least.min(axis=0)
            yield f"{name}_markup", (least + most).sum(axis=0)
            yield f"{name}_branch_lean", (tree.total(self.size * self.text.mean[name]) / self.node_size)[branch]
            yield f"{name}_peers_lean", group_mean(peers, self.text.mean[name], self.size)
        title = {word for word in self.survey.words[self.title] if len(word) > 3}
        on_topic = np.array([len(title.intersection(words)) for words in self.survey.words]) / max(len(title), 1)
        yield "on_topic", on_topic
        yield "peers_on_topic", group_mean(peers, on_topic, self.size)
        yield "branch_on_topic", (tree.total(self.size * on_topic) / self.node_size)[branch]

    def neighbours(self) -> Columns:
        for by in (-2, -1, 1, 2):
            yield f"size{by:+}", shifted(self.size, by)
        for by in (-1, 1):
            yield f"linked{by:+}", shifted(self.linked, by)
            yield f"kind{by:+}", shifted(self.block["kind"], by)
            yield f"lean{by:+}", shifted(self.text_lean, by)
        for name, first, last in (("before", -6, -1), ("after", 1, 6), ("around", -15, 15)):
            yield f"likely_{name}", window_mean(self.likely, np.ones(len(self.size)), first, last)
            yield f"linked_{name}", window_mean(self.linked, self.size, first, last)
            yield f"lean_{name}", window_mean(self.text_lean, np.sqrt(self.size), first, last)

    def place(self) -> Columns:
        tree, index = self.tree, self.index
        passed = (np.cumsum(self.likely) - self.likely / 2) / self.likely.sum()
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
            yield f"core_linked{share}", np.full(len(index), self.node_linked[core])

    def containers(self) -> Columns:
        tree = self.tree
        node = tree.leaf
        for step in range(1, 4):
            node = tree.wider[node]
            yield from self._node(f"up{step}", node)
            yield f"up{step}_place", (self.index - tree.start[node] + 0.5) / self.node_count[node]
        for share in (0.1, 0.5):
            # The largest container below that share: the branch that the block is on.
            branch = tree.outermost(self.node_likely < share)
            yield from self._node(f"branch{share}", branch)
            yield f"branch{share}_parent", self.node_likely[tree.parent[branch]]
            yield f"branch{share}_images", self.node_images[branch]
            yield f"branch{share}_prices", self.node_prices[branch]

    def _node(self, name: str, node: Ints) -> Columns:
        yield f"{name}_count", self.node_count[node]
        yield f"{name}_mean_size", self.node_size[node] / self.node_count[node]
        yield f"{name}_likely", self.node_likely[node]
        yield f"{name}_linked", self.node_linked[node]
        yield f"{name}_lean", self.node_lean[node]
        yield f"{name}_markup", (self.node_least + self.node_most)[node]

    def kinds(self) -> Columns:
        """For each kind of container, the share of the page's prose in the nearest one round the block, or -1."""
        along = self.survey.kinds[self.tree.chain]
        present = int(np.bitwise_or.reduce(self.survey.kinds))
        shares = self.node_prose[self.tree.chain]
        for bit, kind in enumerate(KINDS):
            if present >> bit & 1:
                nearest = np.where(along & (1 << bit), shares, 2).min(axis=0)
                yield f"in_{kind}", np.where(nearest == 2, -1, nearest)
            else:
                yield f"in_{kind}", np.full(len(self.index), -1.0)

    def peers(self) -> Columns:
        """Blocks that one template wrote, and containers that it repeats: cards and posts."""
        tree, path = self.tree, self.survey.path
        ones = np.ones(len(self.index))
        for name, group in (("peers", path[tree.leaf]), ("cousins", path[tree.wider[tree.leaf]])):
            yield f"{name}_count", np.bincount(group)[group].astype(float)
            yield f"{name}_likely", np.bincount(group, self.likely)[group] / self.likely.sum()
            yield f"{name}_size", group_mean(group, self.size, ones)
            yield f"{name}_linked", group_mean(group, self.linked, self.size)
            yield f"{name}_lean", group_mean(group, self.text_lean, ones)
            yield f"{name}_copies", group_mean(group, self.block["is_copy"], ones)
            yield f"{name}_declared", group_mean(group, self.block["declared"], ones)
        repeats = self.survey.repeats
        card = tree.nearest((repeats >= 3) & (self.node_count > 1))
        yield "card_repeats", repeats[card].astype(float)
        yield "card_count", self.node_count[card]
        yield "card_linked", self.node_linked[card]
        yield "card_images", self.node_images[card]
        yield "card_prices", self.node_prices[card]
        yield "cards_size", np.bincount(path, self.node_size)[path[card]] / self.node_size[0]

    def section(self) -> Columns:
        tree, index = self.tree, self.index
        sections = np.cumsum(self.heading)
        least, lean = self.text.least["heading"] * self.heading, self.text.mean["heading"] * self.heading
        for name, starts in (("heading", self.heading), ("major", self.heading & (self.block["level"] <= 2))):
            last = np.maximum.accumulate(np.where(starts, index, 0))
            yield f"{name}_least", least[last]
            yield f"{name}_lean", lean[last]
            yield f"{name}_distance", (index - last).astype(float)
            yield f"{name}_linked", self.linked[last]
        yield "heading_level", self.block["level"][np.maximum.accumulate(np.where(self.heading, index, 0))]
        yield "worst_heading_passed", np.minimum.accumulate(np.where(index > self.title, lean, 0))
        yield "section_size", np.bincount(sections, self.size)[sections]
        yield "section_linked", group_mean(sections, self.linked, self.size)
        yield "section_lean", group_mean(sections, self.text_lean, self.size)
        headed = tree.nearest(tree.total(self.heading) > 0)
        first = np.minimum.accumulate(np.where(self.heading, index, index[-1])[::-1])[::-1]
        yield "container_heading_lean", lean[first[tree.start[headed]]]

    def page(self) -> Columns:
        facts = self.survey.page | {
            "blocks": len(self.index),
            "likely": self.likely.sum(),
            "likely_share": self.likely.sum() / self.node_size[0],
            "linked": self.node_linked[0],
            "prices": self.node_prices[0],
        }
        for kind in ("main", "article", "post", "comments", "product", "card", "body"):
            nodes = self.survey.nodes_of(kind)
            facts[f"in_{kind}"] = self.prose[self.tree.inside(nodes)].sum() / self.prose.sum()
        for name in PAGE_TYPES:
            facts |= {f"markup_{name}": self.markup.page[name], f"text_{name}": self.text.page[name]}
        facts["largest_article"] = self.node_prose[self.survey.nodes_of("article")].max(initial=0)
        for name, value in facts.items():
            yield f"page_{name}", np.full(len(self.index), float(value))
