"""Runs the extractor: in a thread of this process, or as one of the pool's child processes."""

import asyncio
import gc
import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from stylo_extract.api import Drift, Learner, Result, convert
from stylo_extract.common import Options, PageTooLarge
from stylo_proxy.conversion.pool import QUEUE_FULL, release_memory
from stylo_proxy.conversion.types import ConversionJob, Fallback, FallbackReason, MarkdownPage
from stylo_proxy.http.budget import JobQueue
from stylo_proxy.process import ParentChannel
from stylo_proxy.settings import Limits

log = logging.getLogger(__name__)

COLLECT_AFTER = 50_000  # new objects. A page makes that many and hardly any cycles, so Python's 700 is wasted work


def run_job(job: ConversionJob, learner: Learner) -> MarkdownPage | Fallback:
    """The one guard round extraction: whatever goes wrong, the visitor gets the origin's response."""
    page = job.url.partition("?")[0]
    try:
        result = convert(job.html, job.url, job.charset, job.options, job.template, learner, job.learn)
        for warning in result.warnings:
            log.warning("%s: %s", page, warning)
        return markdown_or_fallback(result, len(job.html))
    except PageTooLarge as error:
        return Fallback(FallbackReason.TOO_LARGE, str(error))
    except Exception as error:
        log.exception("%s could not be converted", page)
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
    return MarkdownPage(
        body, digest, result.match, html_bytes, canonical, _opt_outs(result), result.warnings, result.is_thin
    )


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
        self._queue = JobQueue(limits.conversion_queue, waiting=0)  # the executor makes them take turns
        self._thread = ThreadPoolExecutor(1, "stylo-convert")

    async def convert(self, job: ConversionJob) -> MarkdownPage | Fallback:
        try:
            async with self._queue.turn():
                converted = self._thread.submit(run_job, job, self._learner)
                self._thread.submit(_learn, self._learner)
                return await asyncio.wrap_future(converted)
        except asyncio.QueueFull:
            return QUEUE_FULL

    def close(self) -> None:
        """Waits for the last page to be learned, and saves the layouts."""
        self._thread.shutdown()
        self._learner.close()


def main(parent: ParentChannel) -> None:
    """Receives the layout store's location, then jobs. Any other message asks it to free memory."""
    with closing(Learner(parent.receive())) as learner:
        # Load the model before a crawler waits for it, and hide all that is loaded from the garbage collector.
        convert(b"<h1>Ready</h1><p>The first page is <a href=/>this one</a>.", None, None, Options())
        gc.collect()
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        while True:
            if isinstance(job := parent.receive(), ConversionJob):
                parent.acknowledge()
                parent.send(run_job(job, learner))
                for drift in _learn(learner):
                    parent.send(drift)
            else:
                gc.collect()
                release_memory()
