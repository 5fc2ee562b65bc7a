"""Detects who is asking, applies the rules, and passes, converts or refuses the request."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import quote

from stylo_proxy.detect.address import TrustedProxies, Visitor
from stylo_proxy.detect.detector import Detector
from stylo_proxy.detect.verdict import ClientType, Verdict
from stylo_proxy.gateway.addresses import as_if_asked, with_alternate
from stylo_proxy.gateway.asgi import Event, Headers, Receive, Scope, Send, plain_text, respond, value_of
from stylo_proxy.gateway.llms import LlmsTxt
from stylo_proxy.gateway.markdown import Markdown, MarkdownResponse
from stylo_proxy.gateway.markdown_url import MarkdownUrl
from stylo_proxy.gateway.representation import could_be_page, has_alternate, with_vary
from stylo_proxy.gateway.visit import OriginFault, Outcome, Visit
from stylo_proxy.policy.decide import decide
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.request import Request
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.settings import Address, Settings

log = logging.getLogger(__name__)

_UNKNOWN = Verdict(ClientType.HUMAN, "", 0, ("detection failed",))
_REFUSALS = {Action.BLOCK: Outcome.BLOCK, Action.THROTTLE: Outcome.THROTTLE}


class Gateway:
    def __init__(
        self,
        markdown: Markdown,
        throttles: Throttles,
        settings: Settings,
        record: Callable[[Visit], None],
        llms: LlmsTxt | None = None,
    ) -> None:
        self._app, self._markdown, self._throttles, self._record = markdown.app, markdown, throttles, record
        self._detector = Detector(settings.detection, settings.state)
        self._proxies = TrustedProxies(settings.trusted_proxies, settings.detection.client_ip_header)
        self._public_url, self._markdown_urls = settings.public_url, settings.markdown_urls
        self._vary_html, self._llms, self._signal = settings.vary_html, llms, settings.content_signal.header

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, headers, policy = time.perf_counter(), scope["headers"], self._markdown.live.policy
        method, raw_path = scope.get("method", "GET"), scope.get("raw_path") or quote(scope["path"]).encode()
        path, query = raw_path.decode("latin-1"), scope["query_string"].decode("latin-1")
        visitor = self._proxies.resolve(headers, (scope.get("client") or ("",))[0], scope.get("scheme", "http"))
        verdict = self._classify(method, f"{path}?{query}" if query else path, headers, visitor)
        request = Request.of(method, raw_path, headers, visitor)
        decision = decide(policy, request, verdict)
        if decision.quotas:
            decision = await self._throttles.apply(decision)
        site = self._public_url or f"{visitor.scheme}://{visitor.host.lower() or _own_address(scope)}"
        visit = scope["stylo.visit"] = Visit(method, path, visitor, site, verdict, decision)

        async def deliver(event: Event) -> None:
            if event["type"] == "http.response.start":
                visit.status, response = event["status"], event["headers"]
                if visit.outcome is Outcome.MARKDOWN:
                    if self._signal and not value_of(response, b"content-signal"):
                        event = {**event, "headers": [*response, (b"content-signal", self._signal)]}
                elif could_be_page(path, visit.status, response) and policy.may_convert(request):
                    if self._vary_html:
                        also = [b"User-Agent"] if policy.varies_on_user_agent(request) else []
                        response = with_vary(response, b"Accept", *also)
                    if self._markdown_urls and has_alternate(
                        visit.status, response, as_if_asked(policy, request, verdict)
                    ):
                        response = with_alternate(response, path, query)
                    event = {**event, "headers": response}
            else:
                visit.sent_bytes += len(event.get("body", b""))
            await send(event)

        try:
            await self._act(scope, receive, deliver, visit, request)
        except OriginFault as fault:
            visit.outcome, visit.error = Outcome.ERROR, str(fault)
            if visit.status:
                raise  # the server then cuts the connection, so that part of a page cannot pass for all of it
            await respond(deliver, fault.status, *plain_text(HTTPStatus(fault.status).phrase))
        except OSError as error:
            visit.error = str(error)
            raise
        finally:
            visit.seconds = time.perf_counter() - began
            self._record(visit)

    def _classify(self, method: str, target: str, headers: Headers, visitor: Visitor) -> Verdict:
        try:
            return self._detector.classify(
                headers,
                scheme=visitor.scheme,
                client_ip=visitor.client_ip,
                path=target,
                method=method,
                host=visitor.host,
            )
        except Exception:  # a fault of ours must not cost a person the page
            log.exception("a client could not be classified")
            return _UNKNOWN

    async def _act(self, scope: Scope, receive: Receive, send: Send, visit: Visit, request: Request) -> None:
        if self._markdown_urls and visit.path.endswith(".md") and _is_plain_read(scope):
            markdown_url = MarkdownUrl(self._markdown, self._throttles, scope, receive, send, request)
            if await markdown_url.run():
                return None
        decision = visit.decision
        if decision.action in _REFUSALS:
            visit.outcome = _REFUSALS[decision.action]
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            headers, body = plain_text(decision.message)
            if decision.retry_after:
                headers.append((b"retry-after", b"%d" % decision.retry_after))
            return await respond(send, decision.status, headers, body)
        if visit.path == "/llms.txt" and self._llms and _is_plain_read(scope):
            return await self._llms.answer(scope, receive, send, request)
        if decision.action is Action.MARKDOWN and _is_plain_read(scope):
            await MarkdownResponse(self._markdown, scope, receive, send, visit).run()
            return None
        if visit.method in ("GET", "HEAD", "OPTIONS"):
            return await self._app(scope, receive, send)
        try:
            return await self._app(scope, receive, send)
        finally:
            self._markdown.invalidate(scope, visit)


def _own_address(scope: Scope) -> str:
    """For HTTP/1.0, which may name no host."""
    host, port = scope.get("server") or ("", None)
    return str(Address(host, port)) if port else "localhost"


def _is_plain_read(scope: Scope) -> bool:
    if scope["type"] != "http" or scope["method"] not in ("GET", "HEAD"):
        return False
    sent = dict(scope["headers"])
    return sent.get(b"content-length", b"0") == b"0" and b"transfer-encoding" not in sent and b"upgrade" not in sent
