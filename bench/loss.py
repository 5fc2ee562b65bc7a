"""How much content each profile loses on WCXB, cross-validated by host: python -m bench.loss WCXB FOLDS

FOLDS is the folder that `python -m bench.model.train --fit-folds` writes. A page counts if it is free, and if nine
tenths of its reference are in the saved HTML.
"""

import argparse
from collections import Counter
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

from bench.model.train import held_out_result, rendered_text
from bench.model.wcxb import Sample, development_split
from stylo_extract.common import Options, Profile
from stylo_extract.page_info import read_all_text

PROFILES = (Profile.RAG_FULL, Profile.MAIN_CONTENT_ONLY)


def scores(folds: Path, sample: Sample) -> list[tuple[float, float]]:
    """The precision and recall in each profile, or nothing if the page does not count."""
    wanted = Counter(sample.words(sample.reference))
    present = wanted & Counter(sample.words(read_all_text(sample.html(), sample.charset())))
    results = [held_out_result(folds, sample, Options(profile, front_matter=False)) for profile in PROFILES]
    if not wanted or present.total() < 0.9 * wanted.total() or any(result.paywalled for result in results):
        return []
    written = [Counter(sample.words(rendered_text(result.markdown))) for result in results]
    return [((got & wanted).total() / (got.total() or 1), (got & wanted).total() / wanted.total()) for got in written]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wcxb", type=Path)
    parser.add_argument("folds", type=Path)
    args = parser.parse_args()
    with get_context("fork").Pool() as pool:
        pages = list(filter(None, pool.map(partial(scores, args.folds), development_split(args.wcxb), 8)))
    for profile, column in zip(PROFILES, zip(*pages, strict=True), strict=True):
        precisions, recalls = zip(*column, strict=True)
        print(
            f"{profile}: precision {mean(precisions):.3f}, recall {mean(recalls):.3f};"
            f" {mean(recall < 0.8 for recall in recalls):.1%} of {len(pages)} pages lose more than a fifth"
        )


if __name__ == "__main__":
    main()
