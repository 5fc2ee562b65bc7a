"""Answers a request with Markdown: from the cache where HTTP allows it, else by fetching the page and converting it."""

import asyncio
import hashlib
import logging
import time
from contextlib import suppress
from functools import partial
from uuid import uuid4

from stylo_proxy.gateway.asgi import Headers, Receive, Scope, Send, plain_text, respond, value_of, without
from stylo_proxy.gateway.convert.conversion import Document, Job, Reason, Refusal
from stylo_proxy.gateway.markdown import codings, freshness, representation
from stylo_proxy.gateway.markdown.cache import key_of
from stylo_proxy.gateway.markdown.capture import Capture
from stylo_proxy.gateway.markdown.freshness import Page
from stylo_proxy.gateway.markdown.shared import Make, Markdown, page_key, page_url
from stylo_proxy.gateway.visit import Outcome, Reuse, Visit
from stylo_proxy.policy.format import Render
from stylo_proxy.render.rendering import is_from_a_render, is_shell, steady_digest

log = logging.getLogger(__name__)

INLINE_BYTES = 128 << 10  # hashing more than this would hold up the event loop
MIN_COMPRESSED = 256


class MarkdownResponse:
    def __init__(self, shared: Markdown, scope: Scope, receive: Receive, send: Send, visit: Visit) -> None:
        self._shared, self._cache, self._scope, self._send, self._visit = shared, shared.cache, scope, send, visit
        self._capture = Capture(shared.app, scope, receive, None if visit.page else send, shared.limits, shared.budget)
        self._request = representation.page_request(scope["headers"])
        self._anonymous = not freshness.has_credentials(self._request)
        self._cacheable = self._anonymous and shared.may_skip_app
        self.url, self._page_key = page_url(scope, visit), page_key(scope, visit)
        host = visit.site.partition("//")[2]
        self._template = shared.live.templates.for_host(host) if shared.live.templates else None
        self._recipe = visit.decision.options, self._template and self._template.digest, shared.live.revision(host)
        self._rendering = shared.rendering_for(visit.decision.render)
        self._always = bool(self._rendering) and visit.decision.render is Render.ALWAYS
        self._began = time.time()
        self._conditions: Headers = []
        self._followed: asyncio.Event | None = None

    @property
    def redirect(self) -> tuple[int, str]:
        """The origin's status, and where it sent us, if it did."""
        return self._capture.status, value_of(self._capture.headers, b"location").decode("latin-1")

    async def run(self) -> Refusal | None:
        """Without Markdown the client gets the origin's response, except at a .md URL, where nothing is sent."""
        try:
            try:
                origin, result = await self._obtain()
            finally:
                self._release_followers()
            if isinstance(result, Document):
                await self._answer(origin, result)
                return None
            self._note(result)
            if not self._visit.page:
                await self._capture.fall_back()
            return result
        finally:
            self._capture.close()

    async def _obtain(self) -> tuple[Headers, Document | Refusal]:
        page, document = await self._stored() if self._cacheable else (None, None)
        if page and document:
            if page.is_fresh_for(self._request, now := time.time()):
                self._visit.reuse = Reuse.FRESH
                return [*without(page.headers, {b"age"}), (b"age", b"%d" % (now - page.born))], document
            self._conditions = page.conditions
        capture = self._capture
        await capture.fetch(self._request + self._conditions, self._judge)
        if capture.refusal:
            return [], capture.refusal
        if page and document and capture.status == 304:
            self._visit.reuse = Reuse.REVALIDATED
            origin = freshness.refreshed(page.headers, capture.headers)
            self._remember(origin, page.digest, share=page.lifetime > 0)
            return origin, document
        try:
            return capture.headers, await self._convert(capture.headers, capture.body)
        except Exception as error:  # we hold the origin's response, so nothing need fail
            log.exception("%s could not be converted", self._visit.path)
            return [], Refusal(Reason.FAILED, f"{error!r:.200}")

    async def _stored(self) -> tuple[Page | None, Document | None]:
        """The page as last seen, and its Markdown. Waits for a request that may be about to store a fresh one."""
        fetching = self._shared.fetching
        page = await self._cache.get(self._page_key, Page)
        if not page or (page.lifetime and not page.is_fresh_for(self._request, time.time())):
            if leader := fetching.get(self._page_key):
                with suppress(TimeoutError):
                    await asyncio.wait_for(leader.wait(), self._shared.limits.conversion_seconds)
                page = self._cache.peek(self._page_key, Page)
            else:
                self._followed = fetching[self._page_key] = asyncio.Event()
        if not page or not page.answers(self._request) or self._objection(200, page.headers):
            return None, None
        key = self._document_key(page.digest, page.headers)
        document = None if self._always else await self._cache.get(key, Document)
        if self._rendering and not document:
            document = await self._cache.get(self._rendered_key(key), Document)
        return page, document

    def _release_followers(self) -> None:
        if self._followed:
            self._shared.fetching.pop(self._page_key).set()
            self._followed = None

    def _objection(self, status: int, headers: Headers) -> Refusal | None:
        return representation.objection(status, headers, self._visit.decision, self._shared.limits.page_bytes)

    def _judge(self, status: int, headers: Headers) -> Refusal | None:
        if status == 304 and self._conditions:
            return None
        if self._cacheable:
            self._cache.forget(self._page_key)
        if refusal := self._objection(status, headers):
            self._note(refusal)
        page = self._followed and freshness.page_of(self._request, headers, "", self._began)
        if refusal or not (page and page.lifetime):
            self._release_followers()  # this response will be of no use to them
        return refusal

    def _note(self, refusal: Refusal) -> None:
        self._visit.outcome, self._visit.refusal = Outcome.FALLBACK, refusal

    def _remember(self, origin: Headers, digest: str, share: bool) -> None:
        if page := freshness.page_of(self._request, origin, digest, self._began):
            self._cache.put(self._page_key, page, share)
        else:
            self._cache.forget(self._page_key, share=True)

    def _document_key(self, digest: str, origin: Headers) -> str:
        return key_of(digest, representation.charset(origin), self.url, self._recipe)

    def _rendered_key(self, key: str) -> str:
        """What is rendered with credentials gets a key that nobody else will ask for."""
        whose = "" if self._anonymous else uuid4()
        return key_of(key, self._page_key, self._visit.decision.gates, whose)

    async def _convert(self, origin: Headers, body: bytes) -> Document | Refusal:
        """Documents are filed under their page's digest, so only a client sent the same bytes can be given one."""
        coding = representation.coding(origin)
        decode = partial(_decode, coding, body, self._shared.limits.page_bytes)
        decoded = await codings.in_thread(decode) if coding or len(body) > INLINE_BYTES else decode()
        if isinstance(decoded, Refusal):
            return decoded
        html, digest = decoded
        shared, options = self._shared, self._visit.decision.options
        job = Job(html, self.url, representation.charset(origin), options, self._template, learn=self._anonymous)
        key, share = self._document_key(digest, origin), self._anonymous and freshness.is_public(origin)
        seconds = shared.limits.conversion_seconds
        result: Document | Refusal = Refusal(Reason.APP_SHELL)
        if not self._always:
            result = await self._made(key, job, shared.converter.convert, share, seconds)
        if self._rendering and is_shell(result, html):
            if is_from_a_render(self._request):
                return Refusal(Reason.RENDER, "the request comes from a page that is being rendered")
            render = partial(
                self._rendering.convert, converter=shared.converter, visit=self._visit, request=self._request
            )
            seconds += self._rendering.renderer.settings.seconds
            digest = await asyncio.to_thread(steady_digest, html)
            key = self._rendered_key(self._document_key(digest, origin))
            result = await self._made(key, job, render, share, seconds)
        if self._cacheable and isinstance(result, Document):
            self._remember(origin, digest, share=True)
        return result

    async def _made(self, key: str, job: Job, make: Make, share: bool, seconds: float) -> Document | Refusal:
        if refusal := self._shared.setback(key):
            return refusal
        if document := await self._cache.get(key, Document):
            self._visit.reuse = Reuse.UNCHANGED
            return document
        return await self._shared.join(key, job, make, share, seconds)

    async def _answer(self, origin: Headers, document: Document) -> None:
        visit, request, body = self._visit, self._scope["headers"], document.body
        visit.outcome, visit.document = Outcome.MARKDOWN, document
        coding = codings.preferred(value_of(request, b"accept-encoding")) if len(body) >= MIN_COMPRESSED else b""
        tag = representation.etag(document, visit.decision, coding)
        stands_for = self.url if visit.page else ""
        headers = representation.markdown_headers(origin, document, visit.decision, self._anonymous, stands_for)
        headers.append((b"etag", tag))
        status = representation.status_for(request, tag)
        if status == 304:
            headers, body = without(headers, {b"content-type"}), b""
        elif status == 412:
            headers, body = plain_text("Precondition Failed")
        else:
            if coding:
                body = await self._compressed(document, coding)
                headers.append((b"content-encoding", coding))
            headers.append((b"content-length", b"%d" % len(body)))
        await respond(self._send, status, headers, b"" if visit.method == "HEAD" else body)

    async def _compressed(self, document: Document, coding: bytes) -> bytes:
        key = f"{document.digest} {coding.decode()}"
        if not (body := self._cache.peek(key, bytes)):
            body = await codings.in_thread(partial(codings.ENCODERS[coding], document.body))
            if not document.has_expired:
                self._cache.put(key, body)
        return body


def _decode(coding: bytes, body: bytes, max_bytes: int) -> tuple[bytes, str] | Refusal:
    try:
        html = codings.DECODERS[coding](body, max_bytes + 1)
    except codings.DECODING_ERRORS as error:
        return Refusal(Reason.ENCODING, f"bad {coding.decode()}: {error}")
    if len(html) > max_bytes:
        return Refusal(Reason.TOO_LARGE, f"over {max_bytes:,} bytes once decoded")
    return html, hashlib.sha256(html).hexdigest()
