"""From labelled pages to a lexicon and trees."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import lightgbm
import numpy as np

from stylo_extract.content.features import Lexicon, features
from stylo_extract.content.survey import Survey
from stylo_extract.content.trees import MAX_LEAVES

SEED = 7
PARAMETERS = {
    "objective": "cross_entropy",
    "num_leaves": MAX_LEAVES,
    "learning_rate": 0.06,
    "feature_fraction": 0.25,
    "min_data_in_leaf": 100,
    "lambda_l2": 50,
    "max_bin": 63,
    "use_missing": False,
    "seed": SEED,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
ROUNDS = 200
ROWS_PER_PAGE = 100
# A word enters the lexicon when this many hosts use it, so that it describes the web and not one site.
_HOSTS_PER_WORD = 6


@dataclass
class Example:
    host: str
    fold: int
    survey: Survey
    labels: np.ndarray
    weights: np.ndarray
    real: bool = True  # False for a variant made from a real page


def count_lexicon(examples: list[Example]) -> Lexicon:
    tables = [defaultdict(lambda: defaultdict(list)) for _ in range(3)]
    for example in examples:
        if example.real:
            for table, word, value in _sightings(example):
                tables[table][word][example.host].append(value)
    return Lexicon(*map(_leanings, tables))


def _sightings(example: Example) -> Iterator[tuple[int, str, float]]:
    survey, size = example.survey, example.survey.blocks["size"]
    content, total = survey.tree.total(example.labels * size), survey.tree.total(size)
    for markup, kept, whole in zip(survey.markup, content.tolist(), total.tolist(), strict=True):
        # A container of most of the content counts as content, whatever else it holds.
        if whole:
            yield from ((0, word, max(kept / whole, kept / max(content[0], 1) * 0.6)) for word in markup.words)
    kinds = survey.blocks["kind"]
    sections = np.cumsum(kinds == 1)
    section_share = np.bincount(sections, example.labels * size) / np.maximum(np.bincount(sections, size), 1)
    for index, words in enumerate(survey.words):
        for word in set(words):
            yield 1, word, example.labels[index]
            if kinds[index] == 1:
                yield 2, word, section_share[sections[index]]


def _leanings(table: dict[str, dict[str, list[float]]]) -> dict[str, float]:
    """Each host has one vote on a word, and a word that few hosts use is drawn towards 0."""
    leanings = {}
    for word, hosts in sorted(table.items()):
        if len(hosts) >= _HOSTS_PER_WORD:
            leaning = sum(sum(values) / len(values) - 0.5 for values in hosts.values()) / (len(hosts) + 8)
            if abs(leaning) >= 0.04:
                leanings[word] = round(float(leaning), 2)
    return leanings


def rows(examples: list[Example], lexicons: dict[int, Lexicon]) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Blocks drawn by weight. Each page is read with a lexicon that its host had no part in, as in serving."""
    random = np.random.default_rng(SEED)
    tables, labels, weights = [], [], []
    for example in examples:
        lexicon = lexicons[example.fold]
        if not example.real and random.random() < 0.5:
            lexicon = Lexicon(lexicon.markup, {}, {})  # a page in a language that the lexicon does not know
        columns = features(example.survey, lexicon)
        chance = np.minimum(example.weights * ROWS_PER_PAGE, 1)
        drawn = random.random(len(chance)) < chance
        tables.append(np.array(list(columns.values()), np.float32).T[drawn])
        labels.append(example.labels[drawn])
        weights.append(example.weights[drawn] / chance[drawn] * ROWS_PER_PAGE)
    return list(columns), np.concatenate(tables), np.concatenate(labels), np.concatenate(weights)


def boost(
    table: np.ndarray, labels: np.ndarray, weights: np.ndarray, rounds: int = ROUNDS, **changes
) -> lightgbm.Booster:
    parameters = PARAMETERS | changes
    return lightgbm.train(
        parameters, lightgbm.Dataset(table, np.clip(labels, 0, 1), weight=weights, params=parameters), rounds
    )


def export(booster: lightgbm.Booster, names: list[str]) -> dict:
    """The booster in the form that `Trees` reads."""
    trees = []
    for tree in booster.dump_model()["tree_info"]:
        trees.append({"leaves": [], "splits": []})
        _flatten(tree["tree_structure"], **trees[-1])
    return {"features": names, "trees": trees}


def _flatten(node: dict, leaves: list, splits: list) -> None:
    if "leaf_value" in node:
        leaves.append(round(node["leaf_value"], 5))
        return
    first = len(leaves)
    _flatten(node["left_child"], leaves, splits)
    # Features are 32-bit, so the largest 32-bit number not above the threshold splits them alike.
    threshold = np.float32(node["threshold"])
    if float(threshold) > node["threshold"]:
        threshold = np.nextafter(threshold, np.float32("-inf"))
    splits.append([node["split_feature"], float(str(threshold)), first, len(leaves) - first])
    _flatten(node["right_child"], leaves, splits)
