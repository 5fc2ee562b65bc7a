"""Handles /llms.txt, the further lists, /llms-full.txt and /sitemap.md, wherever the origin has nothing of its own."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stylo_proxy.conversion.service import ConversionService
from stylo_proxy.gateway.search import SearchHandler, search_query
from stylo_proxy.gateway.site_views import ClientLists, SiteViews
from stylo_proxy.gateway.soft_404 import Soft404Probe
from stylo_proxy.gateway.types import ClassifiedRequest, Reply, error_reply
from stylo_proxy.http.headers import UNCACHEABLE
from stylo_proxy.http.messages import Response
from stylo_proxy.site.links import move_links
from stylo_proxy.site.listing import LLMS_FULL_TXT, LLMS_TXT, SITEMAP_MD
from stylo_proxy.site.reader import IndexReader, IndexUnavailable
from stylo_proxy.site.store import IndexedSite, IndexStore
from stylo_proxy.stats.record import Outcome
from stylo_proxy.upstream.origin import Origin, OriginError

LIST_PATH = re.compile(r"/llms(?:-full|-[1-9][0-9]{0,4})?\.txt|/sitemap\.md")
MAX_STREAMS = 8
CHUNK_BYTES = 256 << 10


class SiteListHandler:
    """Each client gets its own lists, so no cache may keep them."""

    def __init__(self, views: SiteViews, searches: SearchHandler, service: ConversionService) -> None:
        self._views = views
        self._searches = searches
        self._service = service
        self._streams: set[object] = set()

    async def serve(self, request: ClassifiedRequest, origin: Origin) -> Reply:
        probe = await Soft404Probe.start(self._service, origin, request.head)
        is_ours = await probe.is_not_found()
        if is_ours and probe.response.status == 403:
            # Some origins answer 403 for a missing file. Others do so because they ban this client.
            is_ours = not await self._views.is_banned(request, request.head, origin)
        if is_ours and (reply := await self._own_reply(request)):
            probe.response.close()
            return reply
        return Reply(await probe.response_for_client(), request.decision)

    async def _own_reply(self, request: ClassifiedRequest) -> Reply | None:
        if request.head.path == LLMS_TXT and search_query(request.head) is not None:
            return await self._searches.serve(request)
        if not (site := await self._views.index.site(request.site, request.client.host, wait=True)):
            return None
        try:
            lists = await self._views.lists(request, site)
        except IndexUnavailable:
            return None
        except asyncio.QueueFull:
            return _try_later(request, "Too many clients are waiting for a list")
        if not lists.paths:
            return _try_later(request, "The list of pages is unfinished") if site.is_unfinished else None
        if request.head.path == LLMS_FULL_TXT:
            return self._full_text(request, site, lists)
        if not (body := lists.texts.get(request.head.path)):
            return None
        reads_markdown = request.facts.asks_for_markdown or not request.verdict.plain_text
        kind = "text/markdown" if request.head.path == SITEMAP_MD and reads_markdown else "text/plain"
        return _reply(request, kind, body, (b"content-length", b"%d" % len(body)))

    def _full_text(self, request: ClassifiedRequest, site: IndexedSite, lists: ClientLists) -> Reply:
        if len(self._streams) >= MAX_STREAMS:
            return _try_later(request, "Too many clients are reading this file")
        reply = _reply(request, "text/plain", lists.head.encode())
        if reply.response and request.head.method != "HEAD":
            stream = _FullTextStream(self._views.index, site, request.site, iter(lists.paths), self._streams.discard)
            self._streams.add(stream)
            reply.response.rest = stream
        return reply


@dataclass(eq=False)
class _FullTextStream:
    """A `BodyStream` of pages, read as the client takes them. A page that is withdrawn meanwhile is left out."""

    index: IndexReader
    site: IndexedSite
    url: str  # of the site as this client knows it, which may differ in scheme, port or prefix
    paths: Iterator[str]
    on_close: Callable[[object], None]

    async def read(self) -> tuple[bytes, bool]:
        try:
            return await self.index.read(self._next_pages)
        except IndexUnavailable as error:  # the connection is cut, so that a part cannot pass for the whole
            raise OriginError(503, f"the index cannot be read: {error}") from error

    def close(self) -> None:
        self.on_close(self)

    def _next_pages(self, store: IndexStore) -> tuple[bytes, bool]:
        chunk = bytearray()
        for path in self.paths:
            if markdown := store.markdown(self.site.id, path):
                chunk += b"\n" + move_links(markdown, self.site.url, self.url).encode()
            if len(chunk) >= CHUNK_BYTES:
                return bytes(chunk), True
        return bytes(chunk), False


def _reply(request: ClassifiedRequest, kind: str, body: bytes, *more: tuple[bytes, bytes]) -> Reply:
    headers = [(b"content-type", f"{kind}; charset=utf-8".encode()), (b"x-content-type-options", b"nosniff")]
    response = Response(200, [*headers, UNCACHEABLE, *more], b"" if request.head.method == "HEAD" else body)
    return Reply(response, request.decision, Outcome.MARKDOWN)


def _try_later(request: ClassifiedRequest, message: str) -> Reply:
    return error_reply(request, 503, message, (b"retry-after", b"10"))
