"""Layout reuse on whole sites, and whether it changes the Markdown: python -m bench.sites FOLDER...

Each site's pages are shuffled, then crawled forwards and backwards, and also converted one by one with no learning.
Platform templates are off, so that layouts are what is measured.
"""

import argparse
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import process_time

from bench.report import table
from stylo_extract.common.options import Options
from stylo_extract.layouts.learner import Learner
from stylo_extract.pipeline import convert

OPTIONS = Options(skip=frozenset({"platforms"}))
LARGEST_PAGE = 400_000
COLUMNS = ["Site", "Pages", "Hits", "Identical", "Hit", "Same pages alone"]


@dataclass
class Conversion:
    markdown: str
    match: str
    milliseconds: float


def load(folder: Path, count: int) -> dict[str, bytes]:
    files = sorted(path for path in folder.rglob("*.htm*") if path.suffix in (".htm", ".html") and path.is_file())
    files = [path for path in files if path.stat().st_size < LARGEST_PAGE]
    random.Random(1).shuffle(files)
    return {f"https://site.test/{path.relative_to(folder)}": path.read_bytes() for path in files[:count]}


def crawl(pages: dict[str, bytes], learner: Learner | None) -> dict[str, Conversion]:
    conversions = {}
    for url, html in pages.items():
        started = process_time()
        result = convert(html, url, None, OPTIONS, None, learner)
        conversions[url] = Conversion(result.markdown, result.match, 1000 * (process_time() - started))
        if learner:
            learner.run_deferred()
    return conversions


def measure(pages: dict[str, bytes], warm_up: int) -> list[str]:
    """A row of the table, without the site's name. Hits are counted after the first `warm_up` pages."""
    alone = crawl(pages, None)
    forwards = crawl(pages, Learner())
    backwards = crawl(dict(reversed(pages.items())), Learner())
    identical = sum(alone[url].markdown == forwards[url].markdown == backwards[url].markdown for url in pages)
    later = list(pages)[warm_up:]
    hits = [url for url in later if forwards[url].match == "hit"]
    times = [f"{median(run[url].milliseconds for url in hits):.1f} ms" if hits else "" for run in (forwards, alone)]
    return [str(len(pages)), f"{len(hits) / len(later):.0%}" if later else "", f"{identical / len(pages):.0%}", *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--pages", type=int, default=100)
    parser.add_argument("--warm-up", type=int, default=20)
    arguments = parser.parse_args()
    rows = []
    for folder in arguments.folders:
        if not (pages := load(folder, arguments.pages)):
            parser.error(f"{folder} has no HTML pages")
        rows.append([str(folder), *measure(pages, arguments.warm_up)])
    print(table(COLUMNS, rows))


if __name__ == "__main__":
    main()
