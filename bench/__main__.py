"""Measures Stylo beside its peers, and prints the tables of docs/benchmarks.md. Exits with 1 if a target is missed."""

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from bench import crawling, growth, pages, plot, serving, speed
from bench.report import Findings, Unmeasurable, machine, table

PEERS = ("resiliparse", "trafilatura")
SERVERS = ("nginx", "wrk", "linux")


class Inputs:
    """What the measures are taken on. A folder is read only if a measure needs it."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.seconds: int = args.seconds
        self.descriptions: list[str] = []

    @cached_property
    def corpus(self) -> pages.Corpus:
        return self._load(self._args.pages, "pages")

    @cached_property
    def site(self) -> pages.Corpus:
        return self._load(self._args.site, "crawled pages")

    def _load(self, folder: Path | None, noun: str) -> pages.Corpus:
        corpus = pages.load(folder, self._args.count)
        size = median(map(len, corpus.pages)) / 1000
        self.descriptions.append(f"{len(corpus.pages)} {noun} of {corpus.name} (median {size:.0f} KB)")
        return corpus


# What each measure needs, and how it is taken.
MEASURES: dict[str, tuple[tuple[str, ...], Callable[[Inputs], Findings]]] = {
    "speed": (PEERS, lambda inputs: speed.as_installed(inputs.corpus)),
    "growth": (("linux",), lambda inputs: growth.ten_times(inputs.corpus)),
    "load": (SERVERS, lambda inputs: serving.throughput(inputs.corpus, inputs.seconds)),
    "crawl": ((*SERVERS, "git"), lambda inputs: crawling.crawl_rate(inputs.site)),
    "burst": (SERVERS, lambda inputs: crawling.burst(inputs.site)),
    "latency": (SERVERS, lambda inputs: crawling.latency(inputs.site, inputs.seconds)),
    "memory": (SERVERS, lambda inputs: crawling.memory(inputs.site, inputs.seconds)),
    "help": ((), lambda _: serving.start_up()),
}


def lack(need: str) -> str | None:
    match need:
        case "linux" if sys.platform != "linux":
            return "it needs Linux"
        case "nginx" | "wrk" | "git" if not shutil.which(need, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin"):
            return f"{need} is not installed; run `apt-get install {need}`"
        case "resiliparse" | "trafilatura" | "matplotlib" if not find_spec(need):
            return f"{need} is not installed; run `pip install -e '.[peers]'`"
    return None


def require(*needs: str) -> None:
    if fault := next(filter(None, map(lack, needs)), None):
        raise Unmeasurable(fault)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--pages", type=Path, metavar="FOLDER", help="WCXB or any HTML; by default the Python manual")
    parser.add_argument("--site", type=Path, metavar="FOLDER", help="the site to crawl; by default the Python manual")
    parser.add_argument("--count", type=int, default=160, help="the most pages to take (%(default)s)")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each round of load (%(default)s)")
    parser.add_argument("--plot", action="store_true", help="draw docs/images/benchmarks.svg; needs WCXB's pages")
    args = parser.parse_args()
    args.measures = args.measures or list(MEASURES)
    if unknown := [name for name in args.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    if min(args.count, args.seconds) < 1:
        parser.error("--count and --seconds must be 1 or more")
    if args.plot and "speed" not in args.measures:
        parser.error("--plot needs the measure `speed`")
    return args


def run(args: argparse.Namespace) -> bool:
    """Whether every measure was taken and met its target."""
    inputs = Inputs(args)
    if args.plot:
        require("matplotlib")
        if not (args.pages and (args.pages / "dev").is_dir() and inputs.corpus.is_wcxb):
            raise Unmeasurable("the plot sets time beside F1 on WCXB; give its checkout with --pages")
    found: dict[str, Findings] = {}
    for name in args.measures:
        needs, measure = MEASURES[name]
        print(f"{name}...", file=sys.stderr, flush=True)
        try:
            require(*needs)
            found[name] = measure(inputs)
        except Unmeasurable as fault:
            print(f"{name} was not measured: {fault}", file=sys.stderr)
    rows = [row for findings in found.values() for row in findings.rows]
    if rows:
        results = table(["Measure", "Result", "Target", "Met"], [row.cells() for row in rows])
        setting = "; ".join([f"On {machine()}", *inputs.descriptions])
        print(f"\n{setting}:", results, *(each.detail for each in found.values() if each.detail), sep="\n\n")
    if args.plot and "speed" in found:
        plot.draw(found["speed"].milliseconds, plot.cross_validated() | {"turbohtml": plot.whole_page_f1(args.pages)})
    return found.keys() == set(args.measures) and all(row.met is not False for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(not run(arguments()))
    except Unmeasurable as fault:
        sys.exit(f"bench: {fault}")
