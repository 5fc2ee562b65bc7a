"""The child process that brings one site in the index up to date."""

import asyncio
import logging
import resource
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import aclosing, closing, suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stylo_extract.api import Template
from stylo_proxy.conversion.types import MarkdownPage
from stylo_proxy.http.prefixes import authority_of, split_prefix
from stylo_proxy.policy.format import PolicyFile
from stylo_proxy.policy.public_paths import PublicPaths
from stylo_proxy.policy.rules import Policy
from stylo_proxy.process import ParentChannel
from stylo_proxy.settings import OriginSettings, Settings
from stylo_proxy.site.converter import CrawlProcess
from stylo_proxy.site.crawler import Crawler, CrawlOptions, Visit
from stylo_proxy.site.database import delete_if_damaged
from stylo_proxy.site.fetcher import CrawlError, OriginUnavailable, SiteFetcher
from stylo_proxy.site.frontier import Frontier, UrlState
from stylo_proxy.site.listing import shortened
from stylo_proxy.site.navigation import SiteTree
from stylo_proxy.site.page_reader import PageReader
from stylo_proxy.site.rechecks import Recheck, RecheckQueue
from stylo_proxy.site.scope import CrawlScope
from stylo_proxy.site.store import IndexedPage, IndexedSite, IndexStore, PageSource, SiteKey
from stylo_proxy.upstream.client import OriginClient

log = logging.getLogger(__name__)

RELEASE = version("stylo-proxy")
MAX_MESSAGE = 500
MAX_PROBLEMS = 3
PAGES_A_REFRESH = 5000  # a larger site waits longer, so that it is not crawled all the time
MAX_FAILURES_IN_A_ROW = 10
MAX_REMOVED_ONE_BY_ONE = 500
MAX_GROWTH_BYTES = 512 << 20
RECHECKS_A_PAGE = 10  # during a crawl, so that visitors cannot stop it
IDLE_SECONDS = 3  # that the process waits for another recheck, since starting it costs more
POLL_SECONDS = 0.1
COMPARE_AFTER_SECONDS = 10  # from a first crawl to the one that makes the comparisons that it skipped
EARLY_CRAWL_SECONDS = 300  # after a recheck removes a page, or a second for each page of a larger site


class IndexJob(NamedTuple):
    """All that the process needs. Without an origin, the site is to be removed."""

    path: Path
    site: IndexedSite
    origin: OriginSettings | None
    settings: Settings
    rules: PolicyFile
    template: Template | None
    config: str  # a digest of the last four
    has_rechecks: bool = False


class SiteIndexer:
    """Runs a site's rechecks, and one crawl or the rest of one if that is due. It stores what it finds."""

    def __init__(self, job: IndexJob, origin: OriginSettings, store: IndexStore, converter: CrawlProcess) -> None:
        self._job = job
        self._store = store
        self._site = job.site
        url = job.site.url
        scope = CrawlScope(
            Policy(job.rules), url, authority_of(url), PublicPaths(origin.public_paths), split_prefix(url)[1]
        )
        # A site's sitemap and links may use the name that the origin knows itself by.
        aliases = [origin.origin or url]
        if origin.origin_host:
            aliases.append(f"//{origin.origin_host}{split_prefix(aliases[0])[1]}")
        client = OriginClient(origin, url, authority_of(url))
        self.fetcher = SiteFetcher(
            f"{url}/", scope, job.settings.index.delay, client, aliases, not job.settings.public_url
        )
        self._reader = PageReader(scope, job.settings, converter, scope.shared_decision_for, job.template, origin)
        self._memory_at_start = _peak_memory()
        self._problems: list[str] = []  # the first few
        self._failures_in_a_row = 0
        self._is_full = False

    async def run(self) -> None:
        """Raises CrawlError."""
        if self._site.config != self._job.config:
            self._apply_config()
        settings = self._job.settings
        self._rechecks = RecheckQueue(self._store.db, self._site.id)
        self._rechecks.remove_old()
        options = CrawlOptions(
            settings.index.max_pages,
            probes_md=settings.markdown_urls,
            earlier=self._earlier,
            between_pages=self._run_rechecks,
        )
        self._crawler = Crawler(self.fetcher, self._reader, options, self._store, self._site.id)
        async with aclosing(self._crawler):
            try:
                robots = await self.fetcher.read_robots()
            except CrawlError as error:
                if not isinstance(error, OriginUnavailable):  # the site may have gone behind a login
                    self._crawler.frontier.clear()
                    self._finish(is_cut=False)
                raise
            if robots.text != self._site.robots:
                self._store.update_site(self._site.id, robots=robots.text)
            if self._job.has_rechecks and not await self._recheck_until_crawl():
                return
            self._finish(await self._crawler.run(self._on_visit) or self._is_full)
        if not self._crawler.kept:
            raise CrawlError("; ".join([self._crawler.why_empty or "no page is public", *self._problems]))

    async def _recheck_until_crawl(self) -> bool:
        """Returns True once a crawl is due, or False once no recheck has come for a while."""
        idle_at = time.monotonic() + IDLE_SECONDS
        while time.monotonic() < idle_at:
            if await self._run_rechecks():
                idle_at = time.monotonic() + IDLE_SECONDS
            if any(site.id == self._site.id and site.due_at <= time.time() for site in self._store.sites()):
                return True
            await asyncio.sleep(POLL_SECONDS)
        return False

    async def _run_rechecks(self) -> int:
        """Runs a few of those that are due, and returns their number."""
        for count in range(RECHECKS_A_PAGE):
            if not (recheck := self._rechecks.next_due()):
                return count
            visit = await self._crawler.visit(recheck.path)
            with self._store.transaction():
                self._on_recheck(recheck, visit)
            self._check_memory()
        return RECHECKS_A_PAGE

    def _on_recheck(self, recheck: Recheck, visit: Visit) -> None:
        if not recheck.position and self._rechecks.is_withdrawn(recheck.path):
            return  # this answer may be from before the refusal, so the page stays in the queue
        if visit.may_have_missed and not visit.content:
            self._rechecks.postpone(recheck)
        elif visit.unlisted or not visit.content:
            self._store.remove_page(self._site.id, visit.path)
            self._rechecks.finish(recheck, is_restored=False)
            # The page may have moved, or be missing only during a deployment.
            query = "UPDATE sites SET due_at = min(due_at, ? + max(?, page_count)) WHERE id = ?"
            self._store.db.execute(query, (time.time(), EARLY_CRAWL_SECONDS, self._site.id))
        else:
            if recheck.position:
                place, parent, section = recheck.position
                self._put_page(visit, visit.page._replace(place=place, parent=parent, section=section))
            elif self._store.page(self._site.id, visit.path):
                self._put_page(visit, visit.page)
            self._rechecks.finish(recheck, is_restored=bool(recheck.position))

    def _apply_config(self) -> None:
        """Text that the rules or the template no longer allow leaves now, and not when the crawl reaches its page."""
        site = self._site
        outdated = list(islice(self._outdated_paths(), MAX_REMOVED_ONE_BY_ONE + 1))
        with self._store.transaction():
            if len(outdated) > MAX_REMOVED_ONE_BY_ONE:
                self._store.discard_site(site.id)
                self._site = self._store.add_site(SiteKey(site.url, site.origin), site.host, site.is_configured) or site
            else:
                for path in outdated:
                    self._store.remove_page(site.id, path)
            Frontier(self._store.db, self._site.id).clear()
            is_unfinished = bool(outdated) or site.is_unfinished
            self._store.update_site(self._site.id, config=self._job.config, due_at=0, is_unfinished=is_unfinished)

    def _outdated_paths(self) -> Iterator[str]:
        for path in self._store.paths(self._site.id):
            source = self._store.source(self._site.id, path)
            if self.fetcher.scope.why_excluded(path) or (source and source.recipe != self._reader.recipe(path)):
                yield path

    def _earlier(self, path: str) -> PageSource | None:
        source = self._store.source(self._site.id, path)
        is_current = source and source.release == RELEASE and self._store.comparison(self._site.id, path)
        return source if is_current else None

    def _check_memory(self) -> None:
        if _peak_memory() > self._memory_at_start + MAX_GROWTH_BYTES:
            raise MemoryError

    def _on_visit(self, visit: Visit) -> bool:
        self._check_memory()
        problem = visit.failure or (visit.unlisted and f"{visit.path}: {visit.unlisted}")
        if problem and len(self._problems) < MAX_PROBLEMS:
            self._problems.append(problem)
        is_stored = bool(self._store.page(self._site.id, visit.path))
        self._failures_in_a_row = self._failures_in_a_row + 1 if visit.is_unavailable else 0
        if visit.may_have_missed and not visit.content:
            return self._on_failure(visit, is_stored)
        if visit.unlisted or not (visit.content or visit.status == 304):
            self._store.remove_page(self._site.id, visit.path)
            return False
        if not visit.content:
            return is_stored
        if not is_stored and self._store.used_bytes >= self._job.settings.index.max_bytes:
            self._is_full = True
            if self._crawler.kept >= self._site.page_count:  # until then, stored pages wait to be checked
                self._crawler.stop()
            return False
        if not (self._site.page_count or self._crawler.kept):  # an earlier crawl may have ended with nothing
            self._store.update_site(self._site.id, is_unfinished=True)
        self._put_page(visit, visit.page)
        return True

    def _put_page(self, visit: Visit, page: IndexedPage) -> None:
        assert visit.content
        markdown = visit.content.markdown
        recipe = self._reader.recipe(visit.path)
        source = PageSource(recipe, RELEASE, visit.etag, visit.last_modified, visit.links.packed())
        text = ""
        if isinstance(markdown, MarkdownPage):
            text = markdown.body.decode()
            source = source._replace(conversion_key=visit.content.conversion_key, facts=markdown.facts())
        comparison = visit.content.comparison
        self._store.put_page(self._site.id, page, text, source, comparison.to_json() if comparison else "")

    def _on_failure(self, visit: Visit, is_stored: bool) -> bool:
        """The path gets one more try at the end. The stored pages are all asked for, since it may have led to them."""
        frontier = self._crawler.frontier
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise OriginUnavailable(visit.failure)
        if frontier.claim("stored pages"):
            for path in self._store.paths(self._site.id):
                self._crawler.offer(path, any_query=True)
        if visit.is_unavailable and frontier.claim(f"retry {visit.path}"):
            frontier.add_again(visit.path)
            return False
        return is_stored

    def _finish(self, is_cut: bool) -> None:
        """Removes the pages that this crawl did not keep."""
        frontier = self._crawler.frontier
        for path in self._store.paths(self._site.id):
            if frontier.state_of(path) is not UrlState.KEPT:
                self._store.remove_page(self._site.id, path)
        SiteTree(self._store, self._site.id).update(self._crawler.start_paths)
        kept = frontier.count(UrlState.KEPT)
        due_at = time.time() + self._job.settings.index.refresh_seconds * max(1, kept / PAGES_A_REFRESH)
        with self._store.transaction():
            frontier.clear()
            self._store.update_site(self._site.id, is_unfinished=False, is_cut=is_cut, due_at=due_at)
        if kept:
            limit = "index.max_bytes" if self._is_full else "index.max_pages"
            cut = f"; there are more, so raise {limit}" if is_cut else ""
            log.info("index: %d public pages found on %s%s", kept, self._site.url, cut)


def _peak_memory() -> int:
    """The address space is not capped, because a browser would inherit that."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _follow_pauses(parent: ParentChannel, fetcher: SiteFetcher) -> None:
    with suppress(EOFError, OSError):
        while True:
            fetcher.extra_pause = parent.receive()


async def _index(parent: ParentChannel, job: IndexJob) -> None:
    with closing(IndexStore(job.path)) as store:
        if not job.origin:
            store.remove_site(job.site.id)
            return
        converter = CrawlProcess(job.settings, parent.send, is_first_crawl=job.site.is_unfinished)
        indexer = SiteIndexer(job, job.origin, store, converter)
        pauses = threading.Thread(target=_follow_pauses, args=(parent, indexer.fetcher))
        pauses.start()
        try:
            await indexer.run()
            if converter.has_skipped_comparisons:
                store.update_site(job.site.id, due_at=time.time() + COMPARE_AFTER_SECONDS)
        finally:
            parent.stop_receiving()
            pauses.join()


def main(parent: ParentChannel) -> None:
    """Receives a job, then extra pauses. Sends each Drift, and last a string that says what failed, if anything."""
    job = parent.receive()
    parent.acknowledge()
    problem = ""
    try:
        asyncio.run(_index(parent, job))
    except MemoryError:
        problem = "the crawler reached its memory limit"
    except (CrawlError, sqlite3.Error, OSError) as error:
        delete_if_damaged(job.path, error)
        problem = shortened(str(error), MAX_MESSAGE)
    parent.send(problem)
