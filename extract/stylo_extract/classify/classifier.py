"""Gives every block its role and reason, with the model that `python -m bench.model.train` writes to model.json."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from stylo_extract.blocks.types import Block
from stylo_extract.classify.block_stats import BlockStats, block_stats
from stylo_extract.classify.context import BlockContext
from stylo_extract.classify.decision import RULES, decide
from stylo_extract.classify.features import Lexicon, features
from stylo_extract.classify.lexicon import Vocabulary
from stylo_extract.classify.roles import name_roles
from stylo_extract.classify.tree_index import Floats
from stylo_extract.classify.trees import BoostedTrees
from stylo_extract.dom.parse import HtmlPage


class BlockClassifier:
    """The trained model: a lexicon and gradient-boosted trees."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._lexicon = Lexicon(Vocabulary(stored["markup"]), Vocabulary(stored["text"]))
        self._trees = BoostedTrees(stored)

    def predict(self, stats: BlockStats) -> tuple[Floats, dict[str, Floats]]:
        """Each block's probability of being content, and the features behind it."""
        columns = features(stats, self._lexicon)
        return self._trees.probabilities(columns), columns


@cache
def shipped_model() -> BlockClassifier:
    return BlockClassifier(json.loads((files(__package__) / "model.json").read_bytes()))


def classify(page: HtmlPage, blocks: list[Block]) -> None:
    """Give each block its role, and the reason why it is or is not content."""
    if not blocks:
        return
    stats = block_stats(page, blocks)
    probabilities, columns = shipped_model().predict(stats)
    context = BlockContext(blocks, stats, probabilities, columns)
    decision = decide(context, RULES)
    for block, role, reason in zip(blocks, name_roles(decision.kept, context), decision.reasons, strict=True):
        block.role = role
        block.reason = reason
