"""Train the content model, or cross-validate it by site.

python -m bench.model.train WCXB CORPORA                     writes the model into the package
python -m bench.model.train WCXB CORPORA --fit-folds FOLDER  writes five models, each trained without one fold
python -m bench.model.train WCXB CORPORA --score FOLDER      prints word F1, each page by the model that left it out
python -m bench.model.train WCXB CORPORA --peers             the same for Trafilatura and Resiliparse

WCXB is a checkout of that benchmark, and CORPORA a folder as bench/model/corpora.py describes. Options can be combined.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

import cmarkgfm
import lxml.html

import stylo_extract.classify
from bench.model.corpora import other_corpora
from bench.model.examples import Example, examples
from bench.model.fit import fit
from bench.model.wcxb import FOLDS, Sample, development_split
from stylo_extract.classify.classifier import BlockClassifier
from stylo_extract.common.options import Options
from stylo_extract.common.roles import Profile
from stylo_extract.dom.parse import parse
from stylo_extract.pipeline import Result, convert
from stylo_extract.templates.platform import platforms_for

MODEL_FILE = Path(stylo_extract.classify.__file__).with_name("model.json")
CREDIT = (
    "Trained on WCXB (Murrough Foley, CC BY 4.0, github.com/Murrough-Foley/web-content-extraction-benchmark), "
    "the test pages of Fundus (MIT, github.com/flairNLP/fundus) "
    "and the benchmark of magic-html (Apache-2.0, github.com/opendatalab/magic-html)"
)
_EXAMPLES: list[Example] = []  # filled before the processes that fit are forked


class Score(NamedTuple):
    """A page's word F1, and what the model alone scores where a platform template chose the content."""

    value: float
    by_model: float
    platform: str = ""


def write_model(path: Path, left_out: int | None) -> None:
    model = {"credit": CREDIT} | fit([example for example in _EXAMPLES if example.fold != left_out])
    path.write_text(json.dumps(model, separators=(",", ":"), ensure_ascii=False) + "\n", "utf-8")
    print(f"wrote {path}, {path.stat().st_size:,} bytes", flush=True)


@cache
def fold_model(folder: Path, fold: int) -> BlockClassifier:
    """The model that was trained without the pages of this fold."""
    return BlockClassifier(json.loads((folder / f"{fold}.json").read_bytes()))


def rendered_text(markdown: str) -> str:
    options = cmarkgfm.Options.CMARK_OPT_UNSAFE | cmarkgfm.Options.CMARK_OPT_FOOTNOTES
    html = cmarkgfm.markdown_to_html_with_extensions(markdown, options, ["table", "strikethrough", "tasklist"])
    # cmark-gfm ends each block and cell with a new line, but a break in a cell needs its own.
    return lxml.html.document_fromstring(f"<body>{html.replace('<br>', ' ')} </body>").text_content()


def held_out_result(folder: Path, sample: Sample, options: Options) -> Result:
    """The page as converted with the model that did not see its site."""
    with patch("stylo_extract.classify.classifier.shipped_model", partial(fold_model, folder, sample.fold)):
        return convert(sample.html(), sample.url, sample.charset(), options)


def held_out_score(folder: Path, sample: Sample) -> Score:
    result = held_out_result(folder, sample, Options(Profile.MAIN_CONTENT_ONLY, front_matter=False))
    value = sample.score(rendered_text(result.markdown))
    if result.match != "platform":
        return Score(value, value)
    options = Options(Profile.MAIN_CONTENT_ONLY, front_matter=False, skip=frozenset({"platforms"}))
    by_model = sample.score(rendered_text(held_out_result(folder, sample, options).markdown))
    platform = next(platforms_for(parse(sample.html(), sample.url, sample.charset())))
    return Score(value, by_model, platform.description)


def trafilatura(sample: Sample) -> str:
    from trafilatura import extract

    html = sample.html().decode(errors="replace") if sample.charset() else sample.html()
    # It takes a thread's replies for comments. In WCXB its default, which keeps all comments, is compared.
    comments = sample.kind == "forum" or sample.group == "WCXB"
    return rendered_text(extract(html, sample.url, output_format="markdown", include_comments=comments) or "")


def resiliparse(sample: Sample) -> str:
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.encoding import bytes_to_str, detect_encoding

    html = bytes_to_str(sample.html(), sample.charset() or detect_encoding(sample.html()))
    return extract_plain_text(html, main_content=True, alt_texts=False)


def peer_score(peer: Callable[[Sample], str], sample: Sample) -> float:
    return sample.score(peer(sample))


def report(name: str, samples: list[Sample], scores: list[float]) -> None:
    rows = defaultdict(list)
    for sample, score in zip(samples, scores, strict=True):
        rows[sample.group].append(score)
        if sample.group == "WCXB":
            rows[f"WCXB, {sample.kind}"].append(score)
    print(name)
    for row, values in sorted(rows.items()):
        print(f"  {row:30} {mean(values):.4f} on {len(values)} pages", flush=True)


def report_platforms(scores: list[Score]) -> None:
    print("Platform templates")
    for name in sorted({score.platform for score in scores} - {""}):
        values, by_model, _ = zip(*(score for score in scores if score.platform == name), strict=True)
        print(f"  {name}: {mean(values):.3f} against the model's {mean(by_model):.3f} on {len(values)} pages")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wcxb", type=Path)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--fit-folds", type=Path, metavar="FOLDER")
    parser.add_argument("--score", type=Path, metavar="FOLDER")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--ship", action="store_true", help="write the package's model as well")
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    args = parser.parse_args()
    samples = development_split(args.wcxb) + other_corpora(args.corpora)
    new_pool = partial(get_context("fork").Pool, args.processes)

    models: list[tuple[Path, int | None]] = []
    if args.ship or not (args.fit_folds or args.score or args.peers):
        models.append((MODEL_FILE, None))
    if args.fit_folds:
        args.fit_folds.mkdir(parents=True, exist_ok=True)
        models += [(args.fit_folds / f"{fold}.json", fold) for fold in range(FOLDS)]
    if models:
        with new_pool() as pool:
            groups = pool.imap(examples, [sample for sample in samples if sample.is_for_training], 8)
            _EXAMPLES.extend(example for group in groups for example in group)
        with new_pool() as pool:
            pool.starmap(write_model, models, 1)

    scored = [sample for sample in samples if sample.group]
    with new_pool() as pool:
        if args.score:
            scores = pool.map(partial(held_out_score, args.score), scored, 8)
            report("Stylo, cross-validated by site", scored, [score.value for score in scores])
            report("Without platform templates", scored, [score.by_model for score in scores])
            report_platforms(scores)
        for peer in (trafilatura, resiliparse) if args.peers else ():
            report(peer.__name__.title(), scored, pool.map(partial(peer_score, peer), scored, 8))


if __name__ == "__main__":
    main()
