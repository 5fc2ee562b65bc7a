"""Dispatches a classified request to its handler, sends the reply, and records what happened."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from http import HTTPStatus

from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion import urls
from stylo_proxy.conversion.service import ConversionService
from stylo_proxy.conversion.types import CacheStatus
from stylo_proxy.gateway import doctor_echo
from stylo_proxy.gateway.classifier import RequestClassifier
from stylo_proxy.gateway.markdown_page import MarkdownPageHandler
from stylo_proxy.gateway.markdown_url import MarkdownUrlHandler
from stylo_proxy.gateway.marked_url import adjust_marked_reply
from stylo_proxy.gateway.mcp import McpHandler
from stylo_proxy.gateway.not_found import with_markdown_404
from stylo_proxy.gateway.response_headers import add_gateway_headers
from stylo_proxy.gateway.search import SearchHandler
from stylo_proxy.gateway.site_lists import LIST_PATH, SiteListHandler
from stylo_proxy.gateway.site_views import SiteViews
from stylo_proxy.gateway.types import ClassifiedRequest, Reply
from stylo_proxy.http.asgi import Event, Receive, Send
from stylo_proxy.http.connection import ProtocolError
from stylo_proxy.http.headers import Headers
from stylo_proxy.http.messages import text_response
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.settings import Settings
from stylo_proxy.stats.record import Outcome, RequestRecord
from stylo_proxy.upstream.origin import Origin, OriginError

_REFUSALS = {Action.BLOCK: Outcome.BLOCK, Action.THROTTLE: Outcome.THROTTLE}


@dataclass
class Gateway:
    """The request path. Callers run `classifier.classify`, then `handle`, or the steps of `handle` that they need."""

    settings: Settings
    config: ConfigWatcher
    service: ConversionService
    throttles: Throttles
    on_record: Callable[[RequestRecord], None]
    views: SiteViews | None = None  # None where there is no site index

    def __post_init__(self) -> None:
        self.classifier = RequestClassifier(self.settings, self.config)
        self._pages = MarkdownPageHandler(self.service, self.config, self.settings.markdown_urls, self.views)
        self._lists: SiteListHandler | None = None
        self._mcp: McpHandler | None = None
        if self.views:
            searches = SearchHandler(self.views)
            self._mcp = McpHandler(self.settings, self._pages, self.throttles, searches) if self.settings.mcp else None
            self._lists = SiteListHandler(self.views, searches, self.service) if self.settings.llms_txt else None

    async def handle(
        self, request: ClassifiedRequest, origin: Origin, send: Send, receive: Receive | None = None
    ) -> None:
        """`receive` gives the request's body, which only the MCP server reads here."""
        reply = Reply(None, request.decision)
        status = sent_bytes = 0

        def send_with_headers(event: Event) -> Awaitable[None]:
            nonlocal status, sent_bytes
            if event["type"] == "http.response.start":
                status = event["status"]
                if self.views and not reply.response:
                    self.views.report_status(request, status, event["headers"])
                event = {**event, "headers": self.response_headers(request, reply, status, event["headers"])}
            else:
                sent_bytes += len(event.get("body", b""))
            return send(event)

        try:
            if request.decision.quotas:
                request = await self.apply_throttles(request)
                reply = Reply(None, request.decision)
            if self._mcp and receive and self.is_mcp(request):
                reply = refusal_for(request.decision) or await self._mcp.serve(request, origin, receive)
            elif not _goes_straight_to_origin(request):
                reply = await with_markdown_404(request, await self._dispatch(request, origin), self.views)
            await (reply.response.send_to(send_with_headers) if reply.response else origin.forward(send_with_headers))
        except OriginError as error:
            reply = reply._replace(outcome=Outcome.ERROR, error=str(error))
            if status:
                raise  # the server then cuts the connection, so that part of a page cannot pass for all of it
            await text_response(error.status, HTTPStatus(error.status).phrase).send_to(send_with_headers)
        except OSError as error:
            reply = reply._replace(error=str(error))
            if isinstance(error, ProtocolError) and not status:  # the visitor's body, which the listener refuses
                status = error.status
            raise
        finally:
            if reply.outcome is Outcome.MARKDOWN and reply.response:
                reply.response.close()  # the origin closes only its own responses
            self.record(request, reply, status, sent_bytes)

    async def apply_throttles(self, request: ClassifiedRequest) -> ClassifiedRequest:
        return replace(request, decision=await self.throttles.apply(request.decision))

    def may_answer(self, request: ClassifiedRequest) -> bool:
        """Whether the request could get a body of ours in place of the origin's, or tests the route to us."""
        is_ours = request.marker or self._is_markdown_url(request) or self._is_list(request)
        is_ours = is_ours or request.decision.action is Action.MARKDOWN or doctor_echo.is_html_only(request.head)
        return bool(is_ours) and request.head.is_plain_read

    def is_mcp(self, request: ClassifiedRequest) -> bool:
        """On a host with no public paths, the path stays the origin's."""
        return bool(self._mcp and request.head.path == self.settings.mcp and request.public_paths)

    def response_headers(self, request: ClassifiedRequest, reply: Reply, status: int, headers: Headers) -> Headers:
        return add_gateway_headers(request, reply, status, headers, self.settings, self.config.policy)

    def record(self, request: ClassifiedRequest, reply: Reply, status: int, sent_bytes: int = 0) -> None:
        converted = reply.converted
        dry_runs = request.decision.dry_run  # the reply's decision may be for another path, as at a .md URL
        self.on_record(
            RequestRecord(
                request.head.method,
                request.head.path,
                request.client,
                request.site.removesuffix(request.client.prefix),
                request.verdict,
                reply.decision.with_dry_runs(dry_runs) if dry_runs else reply.decision,
                reply.outcome,
                status,
                sent_bytes,
                time.perf_counter() - request.received_at,
                reply.page,
                converted.markdown if converted else None,
                converted.cache_status if converted else CacheStatus.MISS,
                reply.fallback,
                reply.error,
                request.head.query,
                request.head.headers,
                request.marker,
            )
        )

    async def _dispatch(self, request: ClassifiedRequest, origin: Origin) -> Reply:
        if self._lists and self._is_list(request) and request.head.is_plain_read:
            return refusal_for(request.decision) or await self._lists.serve(request, origin)
        if self._is_markdown_url(request) and request.head.is_plain_read:
            result = await MarkdownUrlHandler(self._pages, self.throttles, self.config.policy, request, origin).run()
            if isinstance(result, Reply):
                return result
            request = replace(request, decision=result)
        if refusal := refusal_for(request.decision):
            return refusal
        if request.decision.action is Action.MARKDOWN and request.head.is_plain_read:
            reply = await self._pages.serve(request, origin, has_own_url=bool(request.marker))
        else:
            reply = Reply(await origin.fetch(request.head) if request.marker else None, request.decision)
        return adjust_marked_reply(request, reply) if request.marker.startswith(urls.MARKDOWN_MARKER) else reply

    def _is_markdown_url(self, request: ClassifiedRequest) -> bool:
        is_md = request.head.path.endswith(".md") and not request.marker.startswith(urls.MARKDOWN_MARKER)
        return is_md and self.settings.markdown_urls

    def _is_list(self, request: ClassifiedRequest) -> bool:
        """With a marker, /sitemap.md stands for the page /sitemap."""
        is_listed = self._lists and request.public_paths and not (request.marker or request.part)
        return bool(is_listed and LIST_PATH.fullmatch(request.head.path))


def _goes_straight_to_origin(request: ClassifiedRequest) -> bool:
    """Whether no handler could want the request, which is so for most."""
    path = request.head.path
    may_be_our_url = request.marker or path.endswith(".md") or path.startswith("/llms")
    return request.decision.action is Action.PASS and not may_be_our_url


def refusal_for(decision: Decision) -> Reply | None:
    """The reply to a request that is blocked or throttled."""
    if decision.action not in _REFUSALS:
        return None
    retry_after = [(b"retry-after", b"%d" % decision.retry_after)] if decision.retry_after else []
    return Reply(text_response(decision.status, decision.message, *retry_after), decision, _REFUSALS[decision.action])
