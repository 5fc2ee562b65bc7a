"""What one client may know of the site index: its lists, whether it has any, and suggestions for a missing page."""

import asyncio
import re
import sqlite3
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion import privacy
from stylo_proxy.conversion.types import Converted, Fallback, FallbackReason, MarkdownPage
from stylo_proxy.conversion.urls import markdown_path
from stylo_proxy.detect.identity import MAX_USER_AGENT
from stylo_proxy.gateway.types import ClassifiedRequest
from stylo_proxy.gateway.visibility import visibility_for
from stylo_proxy.http.budget import JobQueue
from stylo_proxy.http.headers import Headers, value_of
from stylo_proxy.http.messages import REDIRECT_STATUSES, RequestHead
from stylo_proxy.policy.decide import decide
from stylo_proxy.policy.format import Action
from stylo_proxy.settings import Settings
from stylo_proxy.site.listable import NOINDEX, indexed_forms, robots_directives
from stylo_proxy.site.listing import LLMS_TXT, SITEMAP_MD, ListedPage, SiteListing
from stylo_proxy.site.reader import IndexReader, IndexUnavailable
from stylo_proxy.site.rechecks import Doubt
from stylo_proxy.site.robots import RobotsFile
from stylo_proxy.site.sections import is_paywalled
from stylo_proxy.site.store import MAX_ASKED_SITES, IndexedSite, IndexStore
from stylo_proxy.site.suggestions import nearest_pages
from stylo_proxy.site.visibility import Visibility
from stylo_proxy.upstream.origin import Origin

_REFUSED_STATUSES = frozenset({401, 403, 404, 410, 451})
WITHDRAWN_STATUSES = _REFUSED_STATUSES.union(REDIRECT_STATUSES)
_BANNED_STATUSES = (401, 403, 429, 451)
BAN_PROBES = 2  # pages that must refuse a client, since one alone may just have become private
_LOGIN = re.compile(rb"log[-_]?[io]n|sign[-_]?in|(?<![a-z])(?:o?auth|sso)(?!or)", re.IGNORECASE)
MAX_WAITING = 64
MAX_CLIENTS = 1024
LISTS_OVERHEAD = 100  # what an entry of the cache counts for beside its pages
HAS_LIST_SECONDS = 5  # how long an answer is reused
PAGE_WAIT_SECONDS = 1  # a page's response waits no longer for the index
REUSE_FACTOR = 10  # while pages are added or edited, lists are reused for this many times as long as they took to write


class ClientLists(NamedTuple):
    """The lists of one revision of a site, for all clients that see the same pages."""

    texts: dict[str, bytes]  # by path
    head: str
    paths: list[str]  # of the pages, in the order of the lists
    site: IndexedSite
    read_at: float
    reused_until: float

    def may_serve(self, site: IndexedSite, asked_at: float) -> bool:
        """Whether they will do for a request that found `site`. They never outlast a removal, or the first crawl."""
        if self.site.revision == site.revision or self.read_at > asked_at:
            return True
        has_same_state = (self.site.removals, self.site.is_unfinished) == (site.removals, site.is_unfinished)
        return has_same_state and bool(self.paths) and asked_at < self.reused_until


_robots_file = lru_cache(maxsize=2 * MAX_ASKED_SITES)(RobotsFile)


class SiteViews:
    """Applies the rules and robots.txt when a client asks, so a changed rule needs no new crawl."""

    def __init__(self, settings: Settings, config: ConfigWatcher) -> None:
        self.index = IndexReader(settings)
        self._settings = settings
        self._config = config
        # Writing a large site's lists takes seconds, so it has a thread that nothing else waits for.
        self._thread = ThreadPoolExecutor(1, "stylo-lists")
        self._writing = JobQueue(1, MAX_WAITING)
        self._looking = JobQueue(1, MAX_WAITING // 8)
        room = 3 * (settings.index.max_pages + LISTS_OVERHEAD)
        self._lists: LRUCache[Hashable, ClientLists] = LRUCache(
            room, lambda lists: min(room, len(lists.paths) + LISTS_OVERHEAD)
        )
        self._has_list: TTLCache[Hashable, bool] = TTLCache(MAX_CLIENTS, HAS_LIST_SECONDS)
        self._has_pages: LRUCache[Hashable, asyncio.Task[bool]] = LRUCache(MAX_CLIENTS)

    async def visibility(self, request: ClassifiedRequest, site: IndexedSite) -> Visibility:
        robots = await asyncio.to_thread(_robots_file, site.robots, request.client.prefix)
        return visibility_for(request, self._config.policy, robots, self._settings.markdown_urls)

    async def lists(self, request: ClassifiedRequest, site: IndexedSite) -> ClientLists:
        """Raises asyncio.QueueFull and IndexUnavailable."""
        asked_at = time.perf_counter()
        visibility = await self.visibility(request, site)
        key = site.id, visibility.key

        def cached() -> ClientLists | None:
            lists = self._lists.get(key)
            return lists if lists and lists.may_serve(site, asked_at) else None

        async def write() -> ClientLists:
            async with self._writing.turn():
                if not (lists := cached()):
                    lists = await asyncio.wrap_future(self._thread.submit(self._write_lists, site, visibility))
                    self._lists[key] = lists
                return lists

        return cached() or await asyncio.shield(write())

    async def has_list(self, request: ClassifiedRequest) -> bool:
        """Whether /llms.txt would give this client a list, now or once the site has been crawled."""
        if not (self._settings.llms_txt and request.public_paths):
            return False
        user_agent = value_of(request.head.headers, b"user-agent")[:MAX_USER_AGENT]
        facts = request.facts
        key = request.site, facts.host, facts.asks_for_markdown, self._config.policy, request.verdict, user_agent
        if (answer := self._has_list.get(key)) is None:
            answer = decide(self._config.policy, facts.at(LLMS_TXT), request.verdict).action is not Action.BLOCK
            with suppress(TimeoutError):
                answer = answer and await asyncio.wait_for(self._may_have_pages(request), PAGE_WAIT_SECONDS)
            self._has_list[key] = answer
        return answer

    async def nearest(self, request: ClassifiedRequest) -> list[ListedPage]:
        """The pages to suggest in place of the requested one. There are none while the index is busy."""
        if not request.public_paths:
            return []
        with suppress(asyncio.QueueFull, TimeoutError, IndexUnavailable):
            async with self._looking.turn(PAGE_WAIT_SECONDS):
                if site := await self.index.site(request.site, request.client.host, ask=False):
                    visibility = await self.visibility(request, site)
                    path = request.head.target
                    pages = await self.index.read(lambda store: nearest_pages(store, site.id, path, visibility.allows))
                    return [ListedPage(page, visibility.url(page.path, page.md_is_routed)) for page in pages]
        return []

    async def stored_markdown(self, request: ClassifiedRequest, key: str) -> MarkdownPage | None:
        """The index's Markdown for the requested page, if that came from a conversion with the same key."""
        if request.head.path not in request.public_paths:
            return None
        path = request.head.target
        with suppress(TimeoutError, IndexUnavailable):
            async with asyncio.timeout(PAGE_WAIT_SECONDS):
                if site := await self.index.site(request.site, request.client.host, ask=False):
                    stored = await self.index.read(lambda store: store.conversion(site.id, path, key))
                    return MarkdownPage.from_facts(stored[0], stored[1].encode()) if stored else None
        return None

    async def is_banned(self, request: ClassifiedRequest, head: RequestHead, origin: Origin) -> bool:
        """Whether the origin refuses indexed pages to a GET with the headers of `head`. Raises OriginError."""
        if not (site := await self.index.site(request.site, request.client.host, wait=True)):
            return False

        def first_paths(store: IndexStore) -> list[str]:
            return list(islice((path for path in store.paths(site.id) if path in request.public_paths), BAN_PROBES))

        try:
            targets = await self.index.read(first_paths)
        except IndexUnavailable:
            return False
        for target in targets:
            path, _, query = target.partition("?")
            response = await origin.fetch(head._replace(method="GET", path=path, query=query.encode() or None))
            response.close()
            if response.status not in _BANNED_STATUSES:
                return False
            self.index.doubt(request.site, request.client.host, target, Doubt.RESTRICTED)
        return bool(targets)

    def report_status(self, request: ClassifiedRequest, status: int, headers: Headers) -> None:
        """Has a page rechecked if the origin refuses it, redirects it, or marks it noindex in a header."""
        if not request.public_paths:
            return
        if status in WITHDRAWN_STATUSES:
            is_refused = status in _REFUSED_STATUSES or _LOGIN.search(value_of(headers, b"location")[:300])
            is_gone = is_refused and not privacy.personal_headers(request.head.headers)
            self._report(request, Doubt.GONE if is_gone else Doubt.RESTRICTED)
        elif value_of(headers, b"x-robots-tag") and not NOINDEX.isdisjoint(robots_directives(headers, "")):
            self._report(request, Doubt.RESTRICTED)

    def report_conversion(self, request: ClassifiedRequest, result: Converted | Fallback) -> None:
        """Has a page rechecked if its HTML says that it is noindex or paywalled."""
        if isinstance(result, Fallback):
            if result.reason is FallbackReason.PAYWALL:
                self._report(request, Doubt.PAYWALLED)
            return
        markdown = result.markdown
        meta = " ".join(value for name, value in markdown.opt_outs if name == "x-robots-tag")
        if meta and not NOINDEX.isdisjoint(robots_directives([], meta)):
            self._report(request, Doubt.RESTRICTED)
        elif is_paywalled(markdown.body):
            self._report(request, Doubt.PAYWALLED)

    def _report(self, request: ClassifiedRequest, doubt: Doubt) -> None:
        head = request.head
        if head.path in request.public_paths and head.is_plain_read:
            target = head.target.removesuffix("?")
            for path in indexed_forms(target):
                is_other_page = path != target and doubt is Doubt.GONE
                self.index.doubt(request.site, request.client.host, path, Doubt.RESTRICTED if is_other_page else doubt)

    async def _may_have_pages(self, request: ClassifiedRequest) -> bool:
        site = await self.index.site(request.site, request.client.host, ask=False)
        if not site or site.is_unfinished:
            return await self._holds(lambda _: True)  # an index that opens will be filled
        visibility = await self.visibility(request, site)
        key = site.id, site.revision, visibility.key
        if key not in self._has_pages:  # the scan is shared, and goes on if this request stops waiting
            scan = self._holds(lambda store: any(visibility.allows(page.path) for page in store.pages(site.id)))
            self._has_pages[key] = asyncio.create_task(scan)
        return await asyncio.shield(self._has_pages[key])

    async def _holds(self, test: Callable[[IndexStore], bool]) -> bool:
        try:
            return await self.index.read(test)
        except IndexUnavailable:
            return False

    def _write_lists(self, site: IndexedSite, visibility: Visibility) -> ClientLists:
        read_at = time.perf_counter()
        try:
            with closing(IndexStore(self.index.path)) as store:
                pages = {page.path: page for page in store.pages(site.id) if visibility.allows(page.path)}
        except (sqlite3.Error, OSError) as error:
            raise IndexUnavailable(str(error)) from error
        reachable = {""}  # A section may be named after a page above it, which this client must be allowed to see.
        for path, page in pages.items():
            if page.parent in reachable:
                reachable.add(path)
            else:
                pages[path] = page._replace(section="")
        listed = [
            ListedPage(page, visibility.url(path, page.md_is_routed or markdown_path(path) in pages))
            for path, page in pages.items()
        ]
        listing = SiteListing(visibility.site, listed, site.is_unfinished, site.is_cut, has_search=True)
        texts = {path: text.encode() for path, text in (listing.lists | {SITEMAP_MD: listing.sitemap}).items()}
        paths = [each.page.path for each in listing.pages]
        reused_until = read_at + REUSE_FACTOR * (time.perf_counter() - read_at)
        return ClientLists(texts, listing.head, paths, site, read_at, reused_until)
