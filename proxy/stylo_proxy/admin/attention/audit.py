"""The audit's findings for the sites in the index, as items of the attention list."""

import asyncio
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from stylo_extract.audit import PageComparison
from stylo_proxy.admin.attention.items import AttentionItem, PageExample
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.models import ResponseModel
from stylo_proxy.admin.preview_worker import PreviewWorker
from stylo_proxy.http.prefixes import authority_of
from stylo_proxy.policy.request import normal_host
from stylo_proxy.settings import Settings
from stylo_proxy.site.audit.grouping import AuditFinding, audit_site, counted
from stylo_proxy.site.reader import IndexReader, IndexUnavailable
from stylo_proxy.site.store import IndexedSite, IndexStore
from stylo_proxy.stats.finding_entries import MAX_FINDINGS, MAX_PAGES
from stylo_proxy.stats.findings import short_hash

WAIT_SECONDS = 3  # for a new result, before the last one is listed
REST_FACTOR = 5  # a large site changes all through its crawl, so grouping pauses for this many times what it took
_CONVERSIONS = 30  # the time that grouping may take
_COMMAND = "or run `stylo audit`"


class AuditCoverage(ResponseModel):
    """How much of the site has been compared with its Markdown."""

    pages: int = Field(default=0, description="How many indexed pages were compared.")
    gap: str | None = Field(default=None, description="Why there may be losses that are not listed.")


class _Grouped(NamedTuple):
    items: list[AttentionItem]
    page_count: int
    is_cut: bool  # there are more findings than items


class IndexAudit:
    """Groups the index's comparisons in a child process, and keeps the result until a site changes."""

    def __init__(self, settings: Settings, index: IndexReader, worker: PreviewWorker) -> None:
        self._settings = settings
        self._index = index
        self._worker = worker
        self._grouped = _Grouped([], 0, False)
        self._sites: list[IndexedSite] = []  # as they were when they were grouped
        self._problem = ""
        self._task: asyncio.Task[None] | None = None
        self._rest_until = 0.0

    async def current(self) -> tuple[list[AttentionItem], AuditCoverage]:
        if gap := _why_no_index(self._settings):
            return [], AuditCoverage(gap=gap)
        try:
            sites = [site for site in await self._index.read(IndexStore.sites) if site.origin]
        except IndexUnavailable as error:
            return [], AuditCoverage(gap=f"No page is checked for losses, as the site index cannot be read: {error}.")
        if not sites:
            gap = "No page has been checked for losses, because the site's address is not known yet."
            return [], AuditCoverage(gap=f"{gap} Set `public_url`, request /llms.txt, {_COMMAND}.")
        if _revisions(sites) != _revisions(self._sites) and not self._task and time.monotonic() >= self._rest_until:
            self._task = asyncio.create_task(self._group(sites))
        if self._task:
            await asyncio.wait([self._task], timeout=WAIT_SECONDS)
        return self._grouped.items, AuditCoverage(pages=self._grouped.page_count, gap=self._gap(sites))

    async def _group(self, sites: list[IndexedSite]) -> None:
        try:
            self._grouped, seconds = await self._worker.run(
                _group_sites, self._index.path, sites, conversions=_CONVERSIONS
            )
            self._sites = sites
            self._problem = ""
            self._rest_until = time.monotonic() + REST_FACTOR * seconds
        except Problem as problem:
            self._problem = problem.message
        finally:
            self._task = None

    def _gap(self, sites: list[IndexedSite]) -> str | None:
        compared = self._grouped.page_count
        so_far = f"{counted(compared, 'page')} checked for losses so far"
        if self._problem:
            return f"The pages could not be checked for losses: {self._problem}."
        if not self._sites or any(site.is_unfinished for site in (*sites, *self._sites)):
            return f"The site index is unfinished, with {so_far}."
        if unchecked := max(0, sum(site.page_count for site in self._sites) - compared):
            return (
                f"{counted(unchecked, 'indexed page')} could not be checked for losses, or will be by the next crawl."
            )
        if not compared:
            return "No page has been checked for losses, because the crawl found no public page. The log says why."
        if any(site.is_cut for site in sites):
            return f"The crawl stopped at a limit, with {so_far}. Raise `index.max_pages` or `index.max_bytes`."
        if self._grouped.is_cut:
            return f"Only the first {MAX_FINDINGS} findings of a site are listed; `stylo audit` lists them all."
        return None


def _why_no_index(settings: Settings) -> str:
    gap = "No page is checked for losses, because there is no site index."
    if not settings.has_public_paths:
        return f"{gap} Set `public_paths`, {_COMMAND}."
    return "" if settings.llms_txt or settings.mcp else f"{gap} Turn on `llms_txt`, {_COMMAND}."


def _revisions(sites: list[IndexedSite]) -> list[tuple[int, int]]:
    return [(site.id, site.revision) for site in sites]


def _group_sites(path: Path, sites: list[IndexedSite]) -> tuple[_Grouped, float]:
    """Runs in the child. Also returns the processor time that it took."""
    began = time.process_time()
    items = []
    page_count = 0
    is_cut = False
    try:
        with closing(IndexStore(path)) as store:
            store.db.execute("BEGIN")  # both passes must see the same pages
            for site in sites:
                audit = audit_site(partial(_comparisons, store, site.id))
                items += [_item_of(finding, site) for finding in audit.findings[:MAX_FINDINGS]]
                page_count += audit.page_count
                is_cut |= len(audit.findings) > MAX_FINDINGS
    except (sqlite3.Error, OSError) as error:
        raise Problem(503, "store-failed", f"the site index cannot be read ({error})") from None
    return _Grouped(items, page_count, is_cut), time.process_time() - began


def _comparisons(store: IndexStore, site_id: int) -> Iterator[tuple[str, PageComparison]]:
    return ((path, PageComparison.from_json(text)) for path, text in store.comparisons(site_id))


def _item_of(finding: AuditFinding, site: IndexedSite) -> AttentionItem:
    host = normal_host(authority_of(site.url))
    now = time.time()
    # Like a baseline, a dismissal holds for a cause on all pages, but otherwise only for these pages.
    subject = finding.selector or sorted(finding.paths)
    return AttentionItem(
        id=short_hash("audit", host, str(finding.kind), subject, finding.by_template),
        kind="loss" if finding.is_loss else "boilerplate",
        host=host,
        path=finding.paths[0],
        label=finding.label,
        message=f"{finding.summary}.",
        fix=finding.advice,
        edit=finding.edit or None,
        count=len(finding.paths),
        first_seen=now,
        last_seen=now,
        pages=finding.paths[:MAX_PAGES],
        examples=[PageExample(path=path, text=text) for path, text in finding.examples],
    )
