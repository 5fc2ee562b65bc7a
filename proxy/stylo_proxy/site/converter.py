"""Converts crawled pages. One parse gives a page's Markdown, its metadata and its links."""

import asyncio
import gc
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, Protocol

from stylo_extract.api import Drift, Learner, PageInfo, convert
from stylo_extract.audit import PageComparison
from stylo_extract.common import PageTooLarge
from stylo_proxy.conversion.converter import COLLECT_AFTER, markdown_or_fallback
from stylo_proxy.conversion.memory import OVER_MEMORY_LIMIT, MemoryLimit, allowed_growth
from stylo_proxy.conversion.types import ConversionJob, Fallback, FallbackReason, MarkdownPage, past_deadline
from stylo_proxy.process import ChildProcess, ParentChannel
from stylo_proxy.settings import Settings
from stylo_proxy.site.listing import shortened
from stylo_proxy.site.page_comparison import compare_result

log = logging.getLogger(__name__)

CONVERSION_SECONDS = 60  # no visitor is waiting
START_SECONDS = 600  # for a crawl's processes, whose low priority makes them slow to start on a busy machine
ALWAYS_COMPARED = 50  # pages of a crawl, so that the console has findings early
MAX_TITLE = 120
MAX_DESCRIPTION = 250
MAX_LANGUAGE = 35


class PageContent(NamedTuple):
    """What a crawl learns from a page's HTML."""

    markdown: MarkdownPage | Fallback
    info: PageInfo | None = None  # None if the page could not even be read
    title: str = ""
    description: str = ""
    site_name: str = ""
    language: str = ""
    canonical: str = ""
    robots: str = ""
    comparison: PageComparison | None = None  # with its Markdown, if that was asked for and could be made
    conversion_key: str = ""  # empty for a rendered page


def read_content(job: ConversionJob, learner: Learner, compares: bool = False) -> PageContent:
    try:
        result = convert(
            job.html, job.url, job.charset, job.options, job.template, learner, job.learn, job.last_modified, True
        )
        learner.run_deferred()
    except PageTooLarge as error:
        return PageContent(Fallback(FallbackReason.TOO_LARGE, str(error)))
    except MemoryError:
        return PageContent(OVER_MEMORY_LIMIT)
    except Exception as error:  # one page must not end the crawl
        log.exception("%s could not be converted", job.url)
        return PageContent(Fallback(FallbackReason.FAILED, f"{error!r:.200}"))
    metadata = result.metadata
    return PageContent(
        markdown_or_fallback(result, len(job.html)),
        result.info,
        shortened(metadata.title, MAX_TITLE),
        shortened(metadata.description, MAX_DESCRIPTION),
        shortened(metadata.site, MAX_TITLE),
        shortened(metadata.language, MAX_LANGUAGE),
        metadata.canonical,
        metadata.robots,
        compare_result(job, result) if compares else None,
    )


class CrawlConverter(Protocol):
    """Converts one page at a time, while the crawl fetches the next."""

    async def convert(self, job: ConversionJob) -> PageContent: ...

    async def close(self) -> None: ...


class CrawlThread:
    """A `CrawlConverter` for commands."""

    def __init__(self, learner: Learner, compares: bool = False) -> None:
        self._learner = learner
        self._compares = compares
        self._thread = ThreadPoolExecutor(1, "stylo-convert")

    async def convert(self, job: ConversionJob) -> PageContent:
        return await asyncio.wrap_future(self._thread.submit(read_content, job, self._learner, self._compares))

    async def close(self) -> None:
        self._thread.shutdown()
        self._learner.close()


class CrawlProcess:
    """A `CrawlConverter` for the gateway: a child process with limits on time and memory, which shares its layouts.

    Comparing a page with its Markdown takes as long as converting it. In a first crawl, agents are waiting for the
    lists, so a page that had to wait for its turn is not compared. A later crawl does that.
    """

    def __init__(self, settings: Settings, on_drift: Callable[[Drift], None], is_first_crawl: bool = False) -> None:
        self.has_skipped_comparisons = False
        self._is_first_crawl = is_first_crawl
        self._pages = 0
        self._setup = settings.layout_store, allowed_growth(settings.limits)
        self._on_drift = on_drift
        self._child: ChildProcess | None = None
        self._turn = asyncio.Lock()

    async def _running_child(self) -> ChildProcess:
        if not (self._child and self._child.alive):
            self._child = await ChildProcess.start(__name__, "crawler's conversion", 0)
            self._child.send(self._setup)
        return self._child

    async def convert(self, job: ConversionJob) -> PageContent:
        self._pages += 1
        skips_comparison = self._is_first_crawl and self._pages > ALWAYS_COMPARED and self._turn.locked()
        self.has_skipped_comparisons |= skips_comparison
        async with self._turn:
            child = await self._running_child()
            request = job, not skips_comparison
            try:
                reply: tuple[PageContent, list[Drift]] = await child.call(request, CONVERSION_SECONDS, START_SECONDS)
            except TimeoutError:
                return PageContent(past_deadline(CONVERSION_SECONDS))
            except EOFError:
                return PageContent(Fallback(FallbackReason.CRASHED))
            content, drifts = reply
            if content.markdown == OVER_MEMORY_LIMIT:
                await child.close()
        for drift in drifts:
            self._on_drift(drift)
        return content

    async def close(self) -> None:
        if self._child:
            await self._child.close()


def main(parent: ParentChannel) -> None:
    """Receives the layout store's location and a memory limit, then jobs, each with whether to compare the page."""
    store, growth = parent.receive()
    with closing(Learner(store)) as learner:
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        memory = MemoryLimit(growth)
        while not memory.was_reached:  # nothing can be trusted after a failed allocation
            job, compares = parent.receive()
            parent.acknowledge()
            content = read_content(job, learner, compares)
            parent.send((PageContent(OVER_MEMORY_LIMIT) if memory.was_reached else content, learner.drain_events()))
