"""Time from bytes to Markdown, beside the peers, and where that time goes."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing import get_context
from pkgutil import resolve_name
from statistics import median
from time import process_time
from unittest.mock import patch

import turbohtml

from bench.pages import Corpus
from bench.report import Findings, Row, table
from stylo_extract.common.options import Options
from stylo_extract.common.roles import Profile
from stylo_extract.layouts.learner import Learner
from stylo_extract.pipeline import convert

FIRST_TARGET = 0.5
KNOWN_TARGET = 2.0
SEEN_BEFORE = 5
WARM_UP = 3
# Each stage's functions, under the names that they are called by.
STAGES = {
    "Decode and parse": ["pipeline.parse"],
    "Paywall": ["pipeline.withhold"],
    "Templates and the layout's look-up": ["pipeline.select"],
    "Fingerprint": ["layouts.learner.fingerprint"],
    "Selectors and validation": ["layouts.learner.cached_region"],
    "Read the tree into blocks": ["selection.read", "region.find.read"],
    "Classify blocks": ["selection.find_region"],
    "Embedded content": ["pipeline.recover", "pipeline.app_shell"],
    "Assemble the document": ["pipeline.assemble"],
    "Metadata": ["pipeline.read_metadata"],
    "Write Markdown": ["pipeline.write_document", "pipeline.front_matter"],
    "Learn (the gateway does so after its response)": ["layouts.learner.Learner.run_deferred"],
}
REST = "Plain text, freeing memory and the rest"


class Stopwatch:
    """Charges each moment to the innermost stage that is running."""

    def __init__(self) -> None:
        self._spent, self._stage, self._since = Counter[str](), REST, process_time()

    def _enter(self, stage: str) -> str:
        left, now = self._stage, process_time()
        self._spent[left] += 1000 * (now - self._since)
        self._stage, self._since = stage, now
        return left

    def _charging(self, stage: str, function: Callable) -> Callable:
        def charged(*arguments, **keywords):
            outer = self._enter(stage)
            try:
                return function(*arguments, **keywords)
            finally:
                self._enter(outer)

        return charged

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as patches:
            for stage, names in STAGES.items():
                for name in (f"stylo_extract.{name}" for name in names):
                    patches.enter_context(patch(name, self._charging(stage, resolve_name(name))))
            yield

    def time(self, function: Callable, *arguments, **keywords) -> tuple[Counter[str], object]:
        """Milliseconds by stage, and what the function returned."""
        self._spent, self._since = Counter(), process_time()
        result = function(*arguments, **keywords)
        self._enter(REST)
        return self._spent.copy(), result


@dataclass
class Timing:
    spent: dict[str, Counter[str]]  # by contender, then by stage
    match: str  # of the page whose layout is known


def retold(html: bytes, number: int) -> bytes:
    """Another page of the same layout, so that nothing is won by remembering bytes or sentences."""
    for word in (b" the ", b" and "):
        html = html.replace(word, b"%s%d " % (word, number))
    return html + b"\n" * (number + 1)


def time_pages(corpus: Corpus) -> list[Timing]:
    """The contenders take turns at each page, so that a busy moment slows them all."""
    warnings.simplefilter("ignore")
    import trafilatura
    from resiliparse.extract.html2text import extract_plain_text

    logging.disable()
    options = Options()
    learner = Learner()
    watch = Stopwatch()
    peers = {
        "turbohtml": lambda html: turbohtml.parse(html, encoding="utf-8").to_markdown(),
        "resiliparse": lambda html: extract_plain_text(html.decode(errors="replace"), main_content=True),
        "trafilatura": lambda html: trafilatura.extract(html, output_format="markdown", include_links=True),
    }

    def stylo(html: bytes, site: int, number: int) -> str:
        result = convert(html, f"https://site{site}.test/pages/{number}", "utf-8", options, None, learner)
        learner.run_deferred()
        return result.match

    def time_page(site: int, html: bytes) -> Timing:
        spent = {name: watch.time(peer, html)[0] for name, peer in peers.items()}
        spent["first"], _ = watch.time(stylo, html, site, 0)
        for number in range(1, SEEN_BEFORE):
            stylo(retold(html, number), site, number)
        spent["known"], match = watch.time(stylo, retold(html, SEEN_BEFORE), site, SEEN_BEFORE)
        strict = Options(Profile.MAIN_CONTENT_ONLY)
        spent["main-content-only"], _ = watch.time(convert, html, f"https://site{site}.test/", "utf-8", strict)
        return Timing(spent, str(match))

    warm_up = [retold(html, SEEN_BEFORE + 1) for html in corpus.pages[:WARM_UP]]
    with watch.attached():
        timings = [time_page(site, html) for site, html in enumerate(warm_up + corpus.pages)]
    return timings[len(warm_up) :]


def _in_new_process(corpus: Corpus) -> list[Timing]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(time_pages, corpus).result()


def _medians(timings: list[Timing]) -> dict[str, float]:
    return {name: median(timing.spent[name].total() for timing in timings) for name in timings[0].spent}


def _beside(ms: dict[str, float], ours: str, peer: str) -> str:
    named = f"{peer.title()} {'.'.join(version(peer).split('.')[:2])}"
    return f"{ms[ours]:.1f} ms, {ms[ours] / ms[peer]:.2f} of {named}'s {ms[peer]:.1f} ms"


def _stages(timings: list[Timing], hits: list[Timing]) -> str:
    columns = {"First page": [timing.spent["first"] for timing in timings]}
    if hits:
        columns["Hit"] = [timing.spent["known"] for timing in hits]
    sums = [(sum(pages, Counter[str]()), len(pages)) for pages in columns.values()]
    rows = [
        [
            stage,
            *(f"{ms[stage] / pages:.2f} ms, {ms[stage] / ms.total():.0%}" if ms[stage] else "" for ms, pages in sums),
        ]
        for stage in [*STAGES, REST]
    ]
    return table(["Stage", *columns], [*rows, ["Mean", *(f"{ms.total() / pages:.2f} ms" for ms, pages in sums)]])


def as_installed(corpus: Corpus) -> Findings:
    timings = _in_new_process(corpus)
    ms, hits = _medians(timings), [timing for timing in timings if timing.match == "hit"]
    matches = Counter(timing.match for timing in timings).most_common()
    rows = [
        Row(
            "First page of an unknown host",
            _beside(ms, "first", "trafilatura"),
            f"at most {FIRST_TARGET}",
            ms["first"] <= FIRST_TARGET * ms["trafilatura"],
        ),
        Row(
            "Page of a known layout",
            _beside(ms, "known", "resiliparse"),
            f"at most {KNOWN_TARGET}",
            ms["known"] <= KNOWN_TARGET * ms["resiliparse"],
        ),
        Row("How those pages matched", ", ".join(f"{count / len(timings):.0%} `{match}`" for match, count in matches)),
        Row("The profile `main-content-only`", _beside(ms, "main-content-only", "trafilatura")),
        Row(
            "The floor: turbohtml writes the whole page as Markdown",
            f"{ms['turbohtml']:.1f} ms; a known layout takes {ms['known'] / ms['turbohtml']:.1f} times that",
        ),
    ]
    return Findings(rows, _stages(timings, hits), ms)
