"""The conversion service: an origin's response goes in, and Markdown or a Fallback comes out."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from stylo_extract.api import Template
from stylo_extract.common import Options
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion import privacy, revalidation
from stylo_proxy.conversion.body import OUT_OF_MEMORY, check_headers, decode_body, read_body
from stylo_proxy.conversion.cache import RETRY_PAGE_SECONDS, ConversionCache, NegativeCacheEntry, conversion_key, key_of
from stylo_proxy.conversion.dates import last_modified_day
from stylo_proxy.conversion.rendering import PageRenderer, is_personal, is_shell, stable_digest
from stylo_proxy.conversion.revalidation import StoredResponse
from stylo_proxy.conversion.types import (
    CacheStatus,
    ComparisonJob,
    ConversionJob,
    Converted,
    Converter,
    EncodedPage,
    Fallback,
    FallbackReason,
    MarkdownPage,
    PageRequest,
    past_deadline,
)
from stylo_proxy.http import codings
from stylo_proxy.http.budget import ByteBudget
from stylo_proxy.http.headers import Headers, charset_of, content_coding, value_of, without
from stylo_proxy.http.messages import Response
from stylo_proxy.policy.format import Render
from stylo_proxy.policy.rules import PathRule
from stylo_proxy.render.job import AGENT_MARK
from stylo_proxy.settings import Limits

log = logging.getLogger(__name__)

INLINE_BYTES = 128 << 10  # hashing more than this would hold up the event loop
BURST_PAGES = 8  # with fewer waiting, a long wait means slow pages, and a crawler is better off with the HTML
_NOT_THE_PAGES_FAULT = (FallbackReason.BUSY, FallbackReason.CRASHED)

Convert = Callable[[ConversionJob], Awaitable[MarkdownPage | Fallback]]
FindIndexed = Callable[[str], Awaitable[MarkdownPage | None]]  # by `conversion_key`


class CachedPage(NamedTuple):
    """An earlier conversion, which the origin can confirm by answering 304 to its response's conditions."""

    response: StoredResponse
    markdown: MarkdownPage


class _Recipe(NamedTuple):
    """What the rules and templates decide about a page, read once so that a reload cannot change it midway."""

    options: Options
    template: Template | None
    render: Render
    path_rules: tuple[PathRule, ...]
    ignores_no_transform: bool


class ConversionService:
    """Converts responses within the limits, and reuses conversions of the same HTML. It never asks the origin."""

    def __init__(
        self,
        converter: Converter,
        config: ConfigWatcher,
        limits: Limits,
        store: str | None = None,
        renderer: PageRenderer | None = None,
        crawler_wait: float = 0,
    ) -> None:
        """`store` is the URL of a Valkey server, if replicas share the cache.

        `crawler_wait` is how many seconds longer crawlers may queue in a burst. The converter must let others go first.
        """
        self._crawler_wait = crawler_wait
        self.limits = limits
        self.cache = ConversionCache(limits.cache_bytes, store)
        self.budget = ByteBudget(limits.buffer_bytes)
        self._converter = converter
        self._config = config
        self._renderer = renderer or PageRenderer()
        # An app's tests may run several event loops, and a task belongs to one.
        self._running: dict[tuple[str, object], asyncio.Task[MarkdownPage | Fallback]] = {}

    async def find_cached(self, page: PageRequest) -> CachedPage | None:
        """What a conditional request for this page could confirm, if anything.

        Only a repeat of the stored request qualifies. An origin may compare ETags before it checks who is asking, or
        give different visitors' pages the same one.
        """
        stored = self.cache.get(_url_key(page), StoredResponse) if page.is_anonymous else None
        if not stored or stored.recipe != self._recipe(page):
            return None
        if stored.address != page.client.address or stored.request != without(page.headers, privacy.TRACING):
            return None
        markdown = await self.cache.get_markdown(stored.markdown_key)
        return CachedPage(stored, markdown) if markdown else None

    def confirm(self, cached: CachedPage, not_modified: Headers, page: PageRequest) -> Converted | None:
        """Applies the origin's 304. None if its headers no longer fit the Markdown, so that the HTML is needed."""
        stored = cached.response
        headers = revalidation.refreshed(stored.headers, not_modified)
        if last_modified_day(headers) != stored.last_modified:
            return None
        if (lasting := revalidation.lasting(headers)) != stored.headers:
            if check_headers(200, headers, page.decision, self.limits.page_bytes):
                return None
            if revalidation.can_be_revalidated(headers, time.time()):
                self.cache.put(_url_key(page), replace(stored, headers=lasting))
            else:
                self.cache.remove(_url_key(page))
        return Converted(cached.markdown, headers, CacheStatus.REVALIDATED)

    async def convert(
        self, response: Response, page: PageRequest, find_indexed: FindIndexed | None = None, waited: float = 0
    ) -> Converted | Fallback:
        """After a Fallback, `response` can still be sent on whole. Only an error in reading its body is raised.

        The body and the conversion share `conversion_seconds`, of which the caller has `waited` some for the body.
        """
        received_at = time.time()
        deadline = time.monotonic() + self.limits.conversion_seconds - waited
        if page.is_anonymous:
            self.cache.remove(_url_key(page))
        fallback = check_headers(response.status, response.headers, page.decision, self.limits.page_bytes)
        if fallback := fallback or await read_body(response, self.limits, self.budget):
            return fallback
        try:
            return await self._convert_body(response, page, find_indexed, received_at, deadline)
        except Exception as error:  # we hold the origin's response, so the request need not fail
            log.exception("%s could not be converted", page.url.partition("?")[0])
            return Fallback(FallbackReason.FAILED, f"{error!r:.200}")

    async def say_the_same(self, first: Response, second: Response, ignored: str) -> bool:
        """Whether two pages that have been read have the same words, apart from `ignored`. False if we cannot tell."""
        pages = [
            EncodedPage(each.body, content_coding(each.headers), charset_of(each.headers)) for each in (first, second)
        ]
        if pages[0] == pages[1]:
            return True
        # Shielded, so that a visitor who leaves does not cost us the process that has the job.
        comparison = asyncio.shield(self._converter.compare(ComparisonJob(pages[0], pages[1], ignored)))
        try:
            return await asyncio.wait_for(comparison, self.limits.conversion_seconds) is True
        except TimeoutError:
            return False

    async def _convert_body(
        self,
        response: Response,
        page: PageRequest,
        find_indexed: FindIndexed | None,
        received_at: float,
        deadline: float,
    ) -> Converted | Fallback:
        headers = response.headers
        decode = partial(_decode_and_hash, response, self.limits.page_bytes)
        is_slow = content_coding(headers) or len(response.body) > INLINE_BYTES
        decoded = await codings.in_thread(decode) if is_slow else decode()
        if isinstance(decoded, Fallback):
            return decoded
        html, digest = decoded
        recipe = self._recipe(page)
        learn = page.learn and page.is_anonymous
        day = last_modified_day(headers)
        job = ConversionJob(html, page.url, charset_of(headers), recipe.options, recipe.template, learn, day)
        key = conversion_key(job, digest)
        result: Converted | Fallback = Fallback(FallbackReason.APP_SHELL)
        if recipe.render is not Render.ALWAYS:
            if find_indexed and key not in self.cache and (indexed := await find_indexed(key)):
                self.cache.put(key, indexed)
            wait = self._crawler_wait if page.is_crawler and len(self._running) >= BURST_PAGES else 0
            queued = replace(job, extra_wait=wait)
            result = await self._convert_once(key, queued, self._converter.convert, deadline + wait, page, headers)
        if recipe.render is not Render.NEVER and is_shell(result, html):
            if value_of(page.headers, b"user-agent").endswith(AGENT_MARK.encode()):
                return Fallback(FallbackReason.RENDER, "the request comes from a page that is being rendered")
            key = _rendered_key(job, page, headers, await asyncio.to_thread(stable_digest, html))
            job = replace(job, last_modified=None)  # its content is not in the HTML that the date belongs to
            convert = partial(self._renderer.convert, page, self._converter, response_headers=headers)
            result = await self._convert_once(key, job, convert, deadline + self._renderer.seconds, page, headers)
        if page.is_anonymous and isinstance(result, Converted):
            if revalidation.can_be_revalidated(headers, received_at):
                request = without(page.headers, privacy.TRACING)
                stored = StoredResponse(revalidation.lasting(headers), day, key, recipe, page.client.address, request)
                self.cache.put(_url_key(page), stored)
            else:
                self.cache.remove(_url_key(page))
        return result

    async def _convert_once(
        self, key: str, job: ConversionJob, convert: Convert, deadline: float, page: PageRequest, headers: Headers
    ) -> Converted | Fallback:
        """Uses the cache, or else one conversion for all who wait. That goes on to fill the cache if they leave."""
        if (failure := self.cache.get(key, NegativeCacheEntry)) and time.monotonic() < failure.until:
            return failure.fallback
        if markdown := await self.cache.get_markdown(key):
            return Converted(markdown, headers, CacheStatus.UNCHANGED)
        slot = key, asyncio.get_running_loop()

        async def run() -> MarkdownPage | Fallback:
            try:
                result = await convert(job)
            finally:
                self.budget.give_back(len(job.html))
                del self._running[slot]
            if isinstance(result, MarkdownPage):
                self.cache.put(key, result, share=page.is_anonymous and privacy.is_public(headers))
            elif result.reason not in _NOT_THE_PAGES_FAULT:
                self.cache.put(key, NegativeCacheEntry(result, time.monotonic() + RETRY_PAGE_SECONDS))
            return result

        if slot not in self._running:
            if not self.budget.take(len(job.html)):
                return OUT_OF_MEMORY
            self._running[slot] = asyncio.create_task(run())
        done, _ = await asyncio.wait([self._running[slot]], timeout=deadline - time.monotonic())
        result = done.pop().result() if done else past_deadline(self.limits.conversion_seconds + job.extra_wait)
        return result if isinstance(result, Fallback) else Converted(result, headers, CacheStatus.MISS)

    def _recipe(self, page: PageRequest) -> _Recipe:
        decision = page.decision
        template = self._config.template_for(page.url.split("/", 3)[2])
        render = self._renderer.mode_for(page)
        return _Recipe(decision.options, template, render, decision.path_rules, decision.ignore_no_transform)


def _rendered_key(job: ConversionJob, page: PageRequest, headers: Headers, html_digest: str) -> str:
    """A page that is rendered with a user's headers or cookies gets a key that nobody else will ask for."""
    owner = uuid4() if is_personal(page, headers) else ""
    return key_of(conversion_key(job, html_digest), _url_key(page), page.decision.path_rules, owner)


def _url_key(page: PageRequest) -> str:
    # The public URL may be one for all hosts, and the origin may read any of these.
    return key_of(page.url, page.client.scheme, page.client.host, page.client.prefix, value_of(page.headers, b"host"))


def _decode_and_hash(response: Response, max_bytes: int) -> tuple[bytes, str] | Fallback:
    html = decode_body(response, max_bytes)
    return html if isinstance(html, Fallback) else (html, hashlib.sha256(html).hexdigest())
