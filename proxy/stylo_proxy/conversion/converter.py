"""Runs the extractor: in a thread of this process, or as one of the pool's child processes."""

import asyncio
import gc
import hashlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from stylo_extract.api import Drift, Learner, Result, convert
from stylo_extract.common import Options, PageTooLarge
from stylo_proxy.conversion.backlog import QUEUE_FULL, Backlog
from stylo_proxy.conversion.comparison import pages_say_the_same
from stylo_proxy.conversion.memory import OVER_MEMORY_LIMIT, MemoryLimit, release_memory
from stylo_proxy.conversion.overruns import RecentOverruns
from stylo_proxy.conversion.types import (
    ComparisonJob,
    ConversionJob,
    Fallback,
    FallbackReason,
    Job,
    MarkdownPage,
    past_deadline,
)
from stylo_proxy.process import ParentChannel
from stylo_proxy.settings import Limits

log = logging.getLogger(__name__)

COLLECT_AFTER = 50_000  # new objects. A page makes that many and hardly any cycles, so Python's 700 is wasted work
Value = TypeVar("Value")


def run_job(job: ConversionJob, learner: Learner) -> MarkdownPage | Fallback:
    page = job.url.partition("?")[0]

    def extract() -> MarkdownPage | Fallback:
        result = convert(
            job.html, job.url, job.charset, job.options, job.template, learner, job.learn, job.last_modified
        )
        for warning in result.warnings:
            log.warning("%s: %s", page, warning)
        return markdown_or_fallback(result, len(job.html))

    return _guarded(extract, f"{page} could not be converted")


def run_comparison(job: ComparisonJob) -> bool | Fallback:
    return _guarded(lambda: pages_say_the_same(job), "two pages could not be compared")


def _guarded(work: Callable[[], Value], failure: str) -> Value | Fallback:
    """The one guard round the extractor: whatever goes wrong, the visitor gets the origin's response."""
    try:
        return work()
    except PageTooLarge as error:
        return Fallback(FallbackReason.TOO_LARGE, str(error))
    except MemoryError:
        return OVER_MEMORY_LIMIT
    except Exception as error:
        log.exception("%s", failure)
        return Fallback(FallbackReason.FAILED, f"{error!r:.200}")


def markdown_or_fallback(result: Result, html_bytes: int) -> MarkdownPage | Fallback:
    """Decides whether the extractor's result is fit to serve."""
    if result.paywall_unmarked:
        return Fallback(FallbackReason.PAYWALL)
    if result.app_shell:
        return Fallback(FallbackReason.APP_SHELL, result.app_shell)
    text = result.text.strip()
    if not text or (text == result.metadata.title and "<img " not in result.html):
        return Fallback(FallbackReason.EMPTY)
    body = result.markdown.encode()
    digest = hashlib.blake2b(body, digest_size=16).hexdigest()
    canonical = result.metadata.canonical
    return MarkdownPage(body, digest, result.match, html_bytes, canonical, _opt_outs(result), result.warnings)


def _opt_outs(result: Result) -> tuple[tuple[str, str], ...]:
    metadata = result.metadata
    headers = [
        ("tdm-reservation", metadata.tdm_reservation),
        ("tdm-policy", metadata.tdm_policy),
        ("x-robots-tag", metadata.robots),
    ]
    # A line for each crawler, because a name holds for all the directives that follow it.
    headers += [("x-robots-tag", f"{name}: {directives}") for name, directives in metadata.crawler_robots.items()]
    return tuple((name, value) for name, value in headers if value)


def _learn(learner: Learner) -> list[Drift]:
    """Updates the layouts from the last page, which no request waits for."""
    try:
        learner.run_deferred()
    except Exception:
        log.exception("a layout could not be learned")
    drifts = learner.drain_events()
    for drift in drifts:
        log.warning("%s: layout %s drifted (%s); now version %d", drift.host, drift.layout, drift.reason, drift.version)
    return drifts


class ThreadConverter:
    """A `Converter` with one thread, which is all that the interpreter can use."""

    def __init__(self, learner: Learner, limits: Limits) -> None:
        self._learner = learner
        self._seconds = limits.conversion_seconds
        self._overruns = RecentOverruns()
        self._backlog = Backlog(1, limits)
        self._thread = ThreadPoolExecutor(1, "stylo-convert")

    async def convert(self, job: ConversionJob) -> MarkdownPage | Fallback:
        return await self._in_turn(job, lambda: self._convert(job))

    async def compare(self, job: ComparisonJob) -> bool | Fallback:
        return await self._in_turn(job, lambda: run_comparison(job))

    def close(self) -> None:
        """Waits for the last page to be learned, and saves the layouts."""
        self._thread.shutdown()
        self._learner.close()

    async def _in_turn(self, job: Job, work: Callable[[], Value]) -> Value | Fallback:
        def timed_work() -> Value:
            with self._backlog.timing(job):
                return work()

        try:
            with self._backlog.holding(job):
                result = self._thread.submit(timed_work)
                self._thread.submit(_learn, self._learner)
                return await asyncio.wrap_future(result)
        except asyncio.QueueFull:
            return QUEUE_FULL

    def _convert(self, job: ConversionJob) -> MarkdownPage | Fallback:
        """A thread cannot be stopped, so a page that overruns is finished and cached, but only for one query."""
        if fallback := self._overruns.find(job):
            return fallback
        began = time.monotonic()
        result = run_job(job, self._learner)
        if time.monotonic() - began > self._seconds:
            self._overruns.add(job, past_deadline(self._seconds))
        return result


def main(parent: ParentChannel) -> None:
    """Receives the layout store's location and a memory limit, then jobs. Any other message asks it to free memory."""
    store, allowed_growth = parent.receive()
    with closing(Learner(store)) as learner:
        # Load the model before a crawler waits for it, and hide all that is loaded from the garbage collector.
        convert(b"<h1>Ready</h1><p>The first page is <a href=/>this one</a>.", None, None, Options())
        gc.collect()
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        _serve_jobs(parent, learner, MemoryLimit(allowed_growth))


def _serve_jobs(parent: ParentChannel, learner: Learner, memory: MemoryLimit) -> None:
    """Returns at the memory limit, since nothing can be trusted after a failed allocation."""
    while not memory.was_reached:
        job = parent.receive()
        if not isinstance(job, Job):
            gc.collect()
            release_memory()
            continue
        parent.acknowledge()
        result = run_job(job, learner) if isinstance(job, ConversionJob) else run_comparison(job)
        if result is OVER_MEMORY_LIMIT or memory.was_reached:
            parent.send(OVER_MEMORY_LIMIT)
            return
        parent.send(result)
        for drift in _learn(learner):
            parent.send(drift)
