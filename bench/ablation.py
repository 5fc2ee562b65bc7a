"""What each selection rule and each feature of the content model is worth, cross-validated by site.

python -m bench.ablation WCXB CORPORA FOLDER

FOLDER holds the models that `python -m bench.model.train --fit-folds` wrote. Scores are taken on the text of the kept
blocks, without platform templates or cleanup.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np

from bench.model.corpora import other_corpora
from bench.model.train import fold_model
from bench.model.wcxb import Sample, development_split
from stylo_extract.blocks.read import read
from stylo_extract.classify.block_stats import block_stats
from stylo_extract.classify.context import BlockContext
from stylo_extract.classify.decision import RULES, decide
from stylo_extract.classify.tree_index import Flags
from stylo_extract.classify.trees import BoostedTrees
from stylo_extract.common.options import Options
from stylo_extract.dom.parse import parse

_NOTICEABLE = 0.02  # of a page's F1
_BLOCKS_PER_PAGE = 12  # drawn to weigh the features


def read_page(sample: Sample, folder: Path) -> BlockContext | None:
    page = parse(sample.html(), sample.url, sample.charset())
    blocks = read(page, Options()).blocks
    if not blocks:
        return None
    stats = block_stats(page, blocks)
    return BlockContext(blocks, stats, *fold_model(folder, sample.fold).predict(stats))


def rule_gains(sample: Sample, page: BlockContext) -> dict[str, float]:
    """For each rule that changes the page's result, the F1 with it less the F1 without."""

    def score(kept: Flags) -> float:
        return sample.score(" ".join(page.blocks[at].text for at in np.flatnonzero(kept).tolist()))

    with_all = decide(page, RULES).kept
    best = score(with_all)
    gains = {}
    for rule in RULES:
        without = decide(page, [other for other in RULES if other is not rule]).kept
        if (without != with_all).any():
            gains[rule.name] = best - score(without)
    return gains


def report_rules(pages: list[tuple[Sample, dict[str, float]]]) -> None:
    print(f"{'Rule':18} {'WCXB':>8} {'Others':>8} {'Changed':>8} {'Better':>8} {'Worse':>8}")
    for rule in RULES:
        wcxb = mean(gains.get(rule.name, 0) for sample, gains in pages if sample.group == "WCXB")
        others = mean(gains.get(rule.name, 0) for sample, gains in pages if sample.group != "WCXB")
        changes = [gains[rule.name] for _, gains in pages if rule.name in gains]
        better = sum(change > _NOTICEABLE for change in changes)
        worse = sum(change < -_NOTICEABLE for change in changes)
        print(f"{rule.name:18} {wcxb:+8.4f} {others:+8.4f} {len(changes):8} {better:8} {worse:8}")


def report_features(drawn: dict[int, list[dict[str, np.ndarray]]], folder: Path, rng: np.random.Generator) -> None:
    """A feature is idle if the probabilities hardly move when its values are shuffled among the blocks."""
    moves = defaultdict(list)
    for fold, pages in drawn.items():
        stored = json.loads((folder / f"{fold}.json").read_bytes())
        trees = BoostedTrees(stored)
        table = {name: np.concatenate([page[name] for page in pages]) for name in stored["features"]}
        probabilities = trees.probabilities(table)
        for name, values in table.items():
            shuffled = trees.probabilities(table | {name: rng.permutation(values)})
            moves[name].append(np.abs(shuffled - probabilities).mean())
    print(f"\n{'Feature':30} Mean change in probability when shuffled")
    for name in sorted(moves, key=lambda name: -mean(moves[name])):
        print(f"{name:30} {mean(moves[name]):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wcxb", type=Path)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    gains = []
    drawn = defaultdict(list)
    for sample in development_split(args.wcxb) + other_corpora(args.corpora):
        if sample.group and (page := read_page(sample, args.folder)):
            gains.append((sample, rule_gains(sample, page)))
            blocks = rng.choice(page.index, _BLOCKS_PER_PAGE, p=(page.size + 1) / (page.size + 1).sum())
            drawn[sample.fold].append({name: values[blocks] for name, values in page.columns.items()})
    report_rules(gains)
    report_features(drawn, args.folder, rng)


if __name__ == "__main__":
    main()
