"""Runs searches for `/llms.txt?q=` and for MCP, within limits on their length, time and number."""

import asyncio
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qs

from cachetools import LRUCache

from stylo_proxy.conversion import urls
from stylo_proxy.gateway.site_views import SiteViews
from stylo_proxy.gateway.types import ClassifiedRequest, Reply, error_reply
from stylo_proxy.http.budget import JobQueue
from stylo_proxy.http.messages import RequestHead, text_response
from stylo_proxy.site.reader import IndexUnavailable
from stylo_proxy.site.search import VisiblePages, search
from stylo_proxy.site.search_results import write_results
from stylo_proxy.site.store import IndexedSite, IndexStore
from stylo_proxy.site.visibility import Visibility
from stylo_proxy.stats.record import Outcome

MAX_QUERY = 300  # characters
MAX_WAITING = 16
SECONDS = 3  # that a search may wait, and then that it may run
MAX_VIEWS = 64
_STEPS_BETWEEN_CHECKS = 5000  # of SQLite's virtual machine
Value = TypeVar("Value")


class SearchError(Exception):
    """A search that was refused or stopped. The message is for the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class SiteView(NamedTuple):
    """An indexed site, as one client may see it."""

    site: IndexedSite
    visibility: Visibility
    pages: VisiblePages

    def url(self, store: IndexStore, path: str, anchor: str = "") -> str:
        """The URL of a page, or of one section of it."""
        if anchor and self.visibility.markdown_urls:
            bare_path, _, query = path.partition("?")
            return self.visibility.site + urls.part_url(bare_path, query, urls.SECTION_PART + anchor)
        page = store.page(self.site.id, path)
        md_path = urls.markdown_path(path)
        is_taken = (page and page.md_is_routed) or (
            store.page(self.site.id, md_path) and self.visibility.allows(md_path)
        )
        return self.visibility.url(path, bool(is_taken))

    @property
    def caveat(self) -> str:
        """A paragraph that says why pages may be missing, or nothing."""
        if self.site.is_unfinished:
            return "The index is unfinished, so pages may be missing. Ask again in a minute.\n\n"
        return "The index was cut at its limit, so pages may be missing.\n\n" if self.site.is_cut else ""


def search_query(head: RequestHead) -> str | None:
    """The `q` parameter, if the request has one."""
    values = parse_qs((head.query or b"").decode(errors="replace"), keep_blank_values=True).get("q")
    return values[0] if values else None


class SearchHandler:
    """Runs one search at a time, which leaves the reader's other thread to the lists."""

    def __init__(self, views: SiteViews) -> None:
        self.views = views
        self._queue = JobQueue(1, MAX_WAITING)
        self._visible: LRUCache[Hashable, VisiblePages] = LRUCache(MAX_VIEWS)

    async def serve(self, request: ClassifiedRequest) -> Reply:
        try:
            text = await self.results(request, search_query(request.head) or "")
        except SearchError as error:
            retry = [(b"retry-after", b"10")] if error.status == 503 else []
            return error_reply(request, error.status, str(error), *retry)
        return Reply(text_response(200, text, (b"x-robots-tag", b"noindex")), request.decision, Outcome.MARKDOWN)

    async def results(self, request: ClassifiedRequest, query: str) -> str:
        """The results as Markdown. Raises SearchError."""
        if not query.strip() or len(query) > MAX_QUERY:
            raise SearchError(400, f"Give some words to search for, in at most {MAX_QUERY} characters")
        view = await self.view(request)

        def write(store: IndexStore) -> str:
            return write_results(search(store.db, query, view.pages), query, partial(view.url, store))

        items = await self.run(write) or "No page matches. Try other words.\n"
        return f"# Search results\n\n{view.caveat}{items}"

    async def view(self, request: ClassifiedRequest) -> SiteView:
        """Starts the site's first crawl, if none has begun. Raises SearchError."""
        site = await self.views.index.site(request.site, request.client.host, wait=True)
        if not site:
            raise SearchError(503, "This site's index is not available")
        visibility = await self.views.visibility(request, site)
        key = site.id, hash(site.robots), visibility.key
        return SiteView(site, visibility, self._visible.setdefault(key, VisiblePages(site.id, visibility.allows)))

    async def run(self, job: Callable[[IndexStore], Value]) -> Value:
        """Runs a job on the index in its turn, in a thread, and stops it if it takes too long. Raises SearchError."""

        def run_limited(store: IndexStore) -> Value:
            deadline = time.monotonic() + SECONDS
            store.db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
            return job(store)

        async def take_turn() -> Value:
            async with self._queue.turn(SECONDS):
                return await self.views.index.read(run_limited)

        # A thread cannot be cancelled, so the job keeps its turn even if the client leaves.
        task = asyncio.create_task(take_turn())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.shield(task)
        except (asyncio.QueueFull, TimeoutError, IndexUnavailable):
            raise SearchError(503, "Search is busy. Try again in a few seconds") from None
