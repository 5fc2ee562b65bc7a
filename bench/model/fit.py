"""From labelled pages to a lexicon and trees."""

import lightgbm
import numpy as np

from bench.model.examples import Example
from bench.model.word_scores import count_words, vocabularies
from stylo_extract.classify.features import Lexicon, features
from stylo_extract.classify.lexicon import Vocabulary
from stylo_extract.classify.trees import MAX_LEAVES

SEED = 7
PARAMETERS = {
    "objective": "cross_entropy",
    "num_leaves": MAX_LEAVES,
    "learning_rate": 0.06,
    "extra_trees": True,
    "feature_fraction": 0.2,
    "min_data_in_leaf": 100,
    "lambda_l2": 300,
    "max_bin": 63,
    "use_missing": False,
    "seed": SEED,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
ROUNDS = 400
ROWS_PER_PAGE = 60


def fit(examples: list[Example]) -> dict:
    """The model, in the form that `BlockClassifier` reads."""
    counts = count_words(examples)
    folds = {example.fold for example in examples}
    names, *data = rows(examples, {fold: lexicon(counts, folds - {fold}) for fold in folds})
    return vocabularies(counts, folds) | export(boost(*data), names)


def lexicon(counts: dict, folds: set[int]) -> Lexicon:
    return Lexicon(**{name: Vocabulary(words) for name, words in vocabularies(counts, folds).items()})


def rows(examples: list[Example], lexicons: dict[int, Lexicon]) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Blocks drawn by weight. Each page is read with a lexicon that its host had no part in, as in serving."""
    random = np.random.default_rng(SEED)
    tables = []
    labels = []
    weights = []
    for example in examples:
        known = lexicons[example.fold]
        if example.unknown_language:
            known = known._replace(text=Vocabulary({}))
        columns = features(example.stats, known)
        probability = np.minimum(example.weights * ROWS_PER_PAGE, 1)
        drawn = random.random(len(probability)) < probability
        tables.append(np.array(list(columns.values()), np.float32).T[drawn])
        labels.append(example.labels[drawn])
        weights.append(example.weights[drawn] / probability[drawn] * 100)
    return list(columns), np.concatenate(tables), np.concatenate(labels), np.concatenate(weights)


def boost(
    table: np.ndarray, labels: np.ndarray, weights: np.ndarray, rounds: int = ROUNDS, **changes
) -> lightgbm.Booster:
    parameters = PARAMETERS | changes
    return lightgbm.train(
        parameters, lightgbm.Dataset(table, np.clip(labels, 0, 1), weight=weights, params=parameters), rounds
    )


def export(booster: lightgbm.Booster, names: list[str]) -> dict:
    """The booster in the form that `BoostedTrees` reads."""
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
