"""The crawler behind the site index, `stylo export` and `stylo warm`: the start pages, the sitemaps, then links."""

import asyncio
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from cachetools import LRUCache

from stylo_proxy.conversion.types import Fallback, MarkdownPage
from stylo_proxy.conversion.urls import NO_SUCH_PAGE, may_be_page
from stylo_proxy.http.fetch import FetchResult
from stylo_proxy.render.job import RenderError
from stylo_proxy.site import sitemaps
from stylo_proxy.site.converter import MAX_TITLE, PageContent
from stylo_proxy.site.fetcher import (
    MAX_CACHED_LINKS,
    MAX_REDIRECTS,
    CrawlError,
    OriginUnavailable,
    SiteFetcher,
    is_temporary,
)
from stylo_proxy.site.frontier import FIRST, LAST, Frontier, UrlState
from stylo_proxy.site.listable import NOFOLLOW, NOINDEX, looks_like_page, robots_directives, why_unlisted
from stylo_proxy.site.listing import shortened
from stylo_proxy.site.page_links import PageLinks
from stylo_proxy.site.page_reader import PageReader
from stylo_proxy.site.sections import split_front_matter
from stylo_proxy.site.store import IndexedPage, IndexStore, PageSource

PAGES_AT_ONCE = 4  # being fetched, converted or stored
MIN_URLS = 200_000  # that a crawl may know of
URLS_PER_PAGE = 4  # the same, for each page of a higher limit
MAX_SITEMAPS = 2000
MAX_LABEL = 60
MAX_VALIDATOR = 200
SAME_PAGE = "it is the same page as"
_BATCH = 500  # URLs added in one transaction
_SITEMAPS_WERE_READ = "sitemaps"


@dataclass
class Visit:
    """What came of asking for one path."""

    path: str  # with any query, and without the site's prefix
    status: int = 0  # zero if there was no usable answer
    failure: str = ""  # for the operator
    may_have_missed: bool = False  # the failure does not show that the page is gone, and its links are unknown
    is_unavailable: bool = False  # the whole site may be down
    moved_to: str = ""
    content: PageContent | None = None  # for HTML. A page that answered 304 has only `links`
    links: PageLinks = field(default_factory=PageLinks)
    unlisted: str = ""  # why the index and an export may not hold the page, if they may not
    etag: str = ""
    last_modified: str = ""
    md_is_routed: bool = False

    @property
    def alias_of(self) -> str:
        """The path of the page that this one duplicates, or has moved to for good."""
        if self.unlisted.startswith(SAME_PAGE):
            return self.unlisted.removeprefix(f"{SAME_PAGE} ")
        return self.moved_to if self.status in (200, 301, 308) else ""

    @property
    def page(self) -> IndexedPage:
        assert self.content
        content = self.content
        title = content.title or shortened(unquote(self.path), MAX_TITLE)
        return IndexedPage(
            self.path, title, content.description, content.site_name, content.language, self.md_is_routed
        )


@dataclass(frozen=True)
class CrawlOptions:
    """How one use of the crawler differs from another."""

    max_pages: int
    any_query: bool = False  # follow every link that has a query
    follows_unlisted: bool = False  # the links of a page that may not be listed may be as private as it
    probes_md: bool = False  # find out whether the origin answers for `.md` URLs
    last_paths: Iterable[str] = ()  # visited once nothing else leads to them
    earlier: Callable[[str], PageSource | None] = lambda _: None  # a stored page that a 304 would confirm
    between_pages: Callable[[], Awaitable[object]] | None = None  # other work, which the crawl waits for


class Crawler:
    """Crawls from the fetcher's start: a page, whose links and whose site's sitemaps are followed, or a sitemap alone.

    Its progress is in `store`, so a crawl of the same `site_id` goes on where the last one stopped.
    """

    def __init__(
        self,
        fetcher: SiteFetcher,
        reader: PageReader,
        options: CrawlOptions,
        store: IndexStore | None = None,
        site_id: int = 0,
    ) -> None:
        self.fetcher = fetcher
        self._reader = reader
        self._options = options
        self.store = store or IndexStore(None)
        self.site_id = site_id
        self._owns_store = not store
        self.frontier = Frontier(self.store.db, site_id)
        self.frontier.resume()
        self.known = self.frontier.count(*UrlState)
        self.visited = self.frontier.count(UrlState.SKIPPED, UrlState.KEPT)
        self.kept = self.frontier.count(UrlState.KEPT)
        self._max_pages = options.max_pages
        self._max_urls = max(MIN_URLS, URLS_PER_PAGE * options.max_pages)
        self._follows_links = not fetcher.start.path.endswith((".xml", ".xml.gz", ".txt"))
        self._first_refusal = ""  # the first page that robots.txt or the scope ruled out, and why
        self._offer_once = lru_cache(MAX_CACHED_LINKS)(self.offer)
        self._routes_md = LRUCache[str, bool](MAX_CACHED_LINKS)

    async def aclose(self) -> None:
        await self.fetcher.aclose()
        await self._reader.close()
        if self._owns_store:
            self.store.close()

    @property
    def start_paths(self) -> list[str]:
        scope = self.fetcher.scope
        return [scope.path_of(self.fetcher.start), *(scope.public_paths.prefixes if scope.public_paths else ())]

    async def run(self, on_visit: Callable[[Visit], bool]) -> bool:
        """Returns whether a limit cut the crawl short. Raises CrawlError.

        `on_visit` says whether it kept the page. It is called in the transaction that records the visit. It is
        called again, with no content, for a kept page that proves to be a duplicate of a later one.
        """
        robots = self.fetcher.robots or await self.fetcher.read_robots()
        if self.frontier.owner_of(_SITEMAPS_WERE_READ) is None:
            if self._follows_links:
                for path in self.start_paths:
                    self.offer(self.fetcher.resolve(self.fetcher.scope.root + path, str(self.fetcher.start)), True)
            # The first page comes before the sitemaps, so that what it links to comes before all that they hold.
            await self._visit_waiting(on_visit, self.kept + 1, self.visited + MAX_REDIRECTS)
            await self._read_sitemaps(robots.sitemaps if self._follows_links else [str(self.fetcher.start)], on_visit)
            for path in self._options.last_paths:
                self.offer(path, rank=LAST)
            self.frontier.claim(_SITEMAPS_WERE_READ)
        # Redirects and files count as requests too, so that an endless chain of them ends.
        await self._visit_waiting(on_visit, self._options.max_pages, 3 * self._options.max_pages + 10)
        return self.known >= self._max_urls or bool(self.frontier.count(UrlState.WAITING))

    @property
    def waiting(self) -> int:
        """About how many paths are still to be visited."""
        return max(0, self.known - self.visited)

    def stop(self) -> None:
        """Takes no more paths."""
        self._max_pages = 0

    @property
    def why_empty(self) -> str:
        """Says so if there was no URL to visit at all."""
        nothing = f"{self.fetcher.start.copy_with(userinfo=b'')} leads to no page of its host to crawl"
        return "" if self.known else f"{nothing}\n{self._first_refusal}".strip()

    def offer(self, path: str, any_query: bool = False, rank: int | None = None) -> None:
        """Adds a path to the crawl, unless it may not be fetched."""
        if not path or self.known >= self._max_urls or not looks_like_page(path, any_query or self._options.any_query):
            return
        if self.frontier.state_of(path) is not None:
            return
        if reason := self.fetcher.why_excluded(path):
            self._first_refusal = self._first_refusal or f"{path:.200}: {reason}"
        else:
            self.known += self.frontier.add(path, rank)

    async def _visit_waiting(self, on_visit: Callable[[Visit], bool], max_kept: int, max_visited: int) -> None:
        """Pages are recorded in the order in which they were taken, so that a crawl is repeatable."""
        running: deque[asyncio.Task[Visit]] = deque()
        try:
            while True:
                if self._options.between_pages:
                    await self._options.between_pages()
                room = min(PAGES_AT_ONCE, min(max_kept, self._max_pages) - self.kept, max_visited - self.visited)
                while len(running) < room and (path := self.frontier.take()):
                    running.append(asyncio.create_task(self.visit(path, self._options.earlier(path))))
                if not running:
                    return
                visit = await running.popleft()
                await asyncio.sleep(0)  # so that the next page reaches the converter before this one is stored
                self._record(visit, on_visit)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _record(self, visit: Visit, on_visit: Callable[[Visit], bool]) -> None:
        with self.store.transaction():
            self.visited += 1
            if not self.frontier.is_taken(visit.path):  # the page was withdrawn meanwhile
                return
            self.offer(visit.moved_to, rank=FIRST)
            if visit.content or visit.status == 304:
                if self._follows_links and (self._options.follows_unlisted or not visit.unlisted):
                    for path in visit.links.paths:
                        self._offer_once(path)
                visit.unlisted = visit.unlisted or self._why_duplicate(visit.path, visit.links)
            is_kept = on_visit(visit)
            if is_kept:
                self._prefer_canonical(visit, on_visit)
            self.kept += is_kept
            self.frontier.finish(visit.path, is_kept)

    def _prefer_canonical(self, visit: Visit, on_visit: Callable[[Visit], bool]) -> None:
        """A canonical page replaces an earlier one that names it and has the same text, such as a wiki's redirect."""
        links = visit.links
        canonical = links.canonical or visit.path
        name = f"alias {canonical} {links.text_checksum}"
        if canonical != visit.path:
            if links.text_checksum and self.kept and visit.path not in self.start_paths:  # the navigation starts there
                self.frontier.claim(name, visit.path)
        elif (alias := self.frontier.owner_of(name)) and self.frontier.unkeep(alias):
            self.kept -= 1
            on_visit(Visit(alias, 200, unlisted=f"{SAME_PAGE} {canonical}"))

    def _why_duplicate(self, path: str, links: PageLinks) -> str:
        """A page is a duplicate of another spelling with the same HTML, or of its canonical page.

        Sites often name a wrong canonical URL, so that counts only if the page has a query or the same text.
        """
        stem = path.removesuffix("index.html").removesuffix(".html").rstrip("/")
        canonical = links.canonical or path
        tests = {
            f"html {stem} {links.checksum}": True,
            f"canonical {canonical}": "?" in path,
            f"text {canonical} {links.text_checksum}": canonical != path and bool(links.text_checksum),
        }
        for name, applies in tests.items():
            if applies and (owner := self.frontier.owner_of(name)) not in (None, path):
                return f"{SAME_PAGE} {owner}"
        for name in tests:
            self.frontier.claim(name, path)
        return ""

    async def _read_sitemaps(self, named: list[str], on_visit: Callable[[Visit], bool]) -> None:
        """If none is named, /sitemap.xml is tried, and the site need not have it."""
        queue = [self.fetcher.resolve(href, str(self.fetcher.start)) for href in named[:MAX_SITEMAPS]]
        queue = list(dict.fromkeys(queue)) or ["/sitemap.xml"]
        for number, path in enumerate(queue):
            if not path or not self.fetcher.may_read_file(path) or self.known >= self._max_urls:
                continue
            visit = Visit(path, may_have_missed=True)
            try:
                result = await self.fetcher.get_file(path, sitemaps.MAX_BYTES)
                visit.status = result.status
                if result.status != 200:
                    raise CrawlError(f"{result.url}: answered {result.status}")
                self._read_sitemap(result, queue)
            except CrawlError as error:
                visit.failure = str(error)
                if named or number or not visit.status or is_temporary(visit.status):
                    on_visit(visit)

    def _read_sitemap(self, result: FetchResult, queue: list[str]) -> None:
        entries = sitemaps.sitemap_entries(result.body)
        is_more = True
        while is_more and self.known < self._max_urls:
            is_more = False
            with self.store.transaction():
                try:
                    for entry in islice(entries, _BATCH):
                        is_more = True
                        path = self.fetcher.resolve(entry.url, result.url)
                        if not entry.is_sitemap:
                            self.offer(path, any_query=True)
                        elif len(queue) < MAX_SITEMAPS and path not in queue:
                            queue.append(path)
                except ValueError as error:
                    self.store.db.commit()  # the entries before the fault still count
                    raise CrawlError(f"{result.url}: {error}") from None

    async def visit(self, path: str, earlier: PageSource | None = None) -> Visit:
        """Fetches and reads one page, and records nothing. With `earlier`, the request is conditional."""
        if self.fetcher.why_excluded(path):  # robots.txt may have changed before the crawl resumed
            return Visit(path)
        earlier = earlier or PageSource()
        conditions = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.last_modified}
        conditions = {name: value for name, value in conditions.items() if value}
        try:
            result = await self.fetcher.get(path, self._reader.max_bytes, conditions, only_html=True)
        except CrawlError as error:
            is_unavailable = isinstance(error, OriginUnavailable)
            return Visit(path, failure=str(error), may_have_missed=True, is_unavailable=is_unavailable)
        visit = Visit(path, result.status, moved_to=self.fetcher.redirect_target(result))
        if result.status == 304 and conditions:
            visit.links = PageLinks.unpacked(earlier.links)
            visit.unlisted = self._why_unlisted(path, result, robots_directives(result.body_headers, ""))
        elif result.body:
            await self._read_page(visit, result)
        elif result.status != 200 and not visit.moved_to:
            visit.status = 0 if result.status == 304 else result.status
            visit.failure = f"{result.url}: answered {result.status} {result.headers.get('location', '')}"
            visit.may_have_missed = is_temporary(result.status)
            visit.is_unavailable = result.status in (429, 502, 503, 504)
        return visit

    def _refresh_target(self, path: str, content: PageContent) -> str:
        """A page that starts a download, or leads to another site, stays a page."""
        target = self.fetcher.path_of(content.info.redirect) if content.info else ""
        is_page = looks_like_page(target, any_query=False) and may_be_page(target.partition("?")[0])
        return target if is_page and target != path else ""

    async def _read_page(self, visit: Visit, result: FetchResult) -> None:
        url = self.fetcher.url_of(visit.path)
        content = await self._reader.convert(url, result)
        if target := self._refresh_target(visit.path, content):
            visit.moved_to = target
            return
        directives = robots_directives(result.body_headers, content.robots)
        rendered = None
        try:
            if content.info and directives.isdisjoint(NOINDEX):
                rendered = await self._reader.render(url, result, content)
        except RenderError as error:
            visit.failure = f"{result.url}: it could not be rendered: {error}"
            visit.may_have_missed = True
            if self._reader.has_browser:  # without one, the rule acts as `render: never`
                return
        if not (rendered or visit.failure):  # a rendered page's data can change while its HTML does not
            visit.etag = _validator(result, "etag")
            visit.last_modified = _validator(result, "last-modified")
        if rendered and self.fetcher.url_of(rendered.path).path != url.path:
            visit.moved_to = rendered.path
            return
        if rendered:
            content = rendered.content
            directives |= robots_directives([], content.robots)
        if not content.info:
            assert isinstance(content.markdown, Fallback)
            visit.failure = f"{result.url}: {content.markdown}"
            visit.may_have_missed = True
            return
        visit.content = content
        visit.links = self._links_of(content, follows=directives.isdisjoint(NOFOLLOW))
        visit.unlisted = self._why_unlisted(visit.path, result, directives)
        if self._options.probes_md and not visit.unlisted and "?" not in visit.path:
            visit.md_is_routed = await self._md_is_routed(visit.path)

    def _why_unlisted(self, path: str, result: FetchResult, directives: set[str]) -> str:
        if self.fetcher.robots and not self.fetcher.robots.rules_for("*").allows(path):
            return "robots.txt disallows it"  # though the group for Stylo's own crawler allows it
        is_declared_public = self.fetcher.scope.public_paths is not None
        return why_unlisted(result.body_headers, directives, self._reader.decide(path), is_declared_public)

    def _links_of(self, content: PageContent, follows: bool) -> PageLinks:
        assert content.info
        path_of = self.fetcher.path_of
        paths = dict.fromkeys(filter(None, map(path_of, content.info.links if follows else ())))
        navigation = [
            (path, link.label[:MAX_LABEL], path_of(link.parent), link.group[:MAX_LABEL])
            for link in content.info.navigation
            if (path := path_of(link.url)) in paths
        ]
        markdown = content.markdown.body.decode() if isinstance(content.markdown, MarkdownPage) else ""
        text_checksum = zlib.crc32(split_front_matter(markdown)[1].encode())
        return PageLinks(list(paths), navigation, path_of(content.canonical), content.info.checksum, text_checksum)

    async def _md_is_routed(self, path: str) -> bool:
        """Whether the origin may answer for any `.md` name in the page's folder.

        Where each page is a folder of its own, the first answers for its siblings, so that requests are not doubled.
        """
        folder = path.rpartition("/")[0]
        key = f"{folder.rpartition('/')[0]}/*" if folder and path.endswith(("/", "/index.html")) else folder
        if key not in self._routes_md:
            status = await self.fetcher.status_of(f"{folder}/{NO_SUCH_PAGE}.md")
            self._routes_md[key] = status is None or status < 400
        return self._routes_md[key]


def _validator(result: FetchResult, name: str) -> str:
    value: str = result.headers.get(name, "")
    return value if value.isascii() and len(value) <= MAX_VALIDATOR else ""
