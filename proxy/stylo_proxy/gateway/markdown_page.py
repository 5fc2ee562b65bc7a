"""Handles a request for a page as Markdown. The origin is asked every time, and only the conversion is reused."""

from dataclasses import dataclass
from functools import partial

from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion import privacy
from stylo_proxy.conversion.response import markdown_error_response, markdown_response
from stylo_proxy.conversion.service import ConversionService
from stylo_proxy.conversion.types import Fallback, PageRequest
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.gateway.page_view import NoSuchSection, PageView
from stylo_proxy.gateway.site_views import SiteViews
from stylo_proxy.gateway.types import ClassifiedRequest, Reply
from stylo_proxy.http import codings
from stylo_proxy.http.headers import Headers, media_type, tokens, value_of, with_header, without
from stylo_proxy.http.messages import RequestHead, Response
from stylo_proxy.stats.record import Outcome
from stylo_proxy.upstream.origin import Origin

_HTML_FIRST = b"text/html,application/xhtml+xml;q=0.9,*/*;q=0.8"
_CONDITIONS = frozenset(b"range if-range if-match if-none-match if-modified-since if-unmodified-since".split())


@dataclass
class MarkdownPageHandler:
    """Serves pages as Markdown. `views` is None where there is no site index."""

    service: ConversionService
    config: ConfigWatcher
    markdown_urls: bool
    views: SiteViews | None

    async def serve(self, request: ClassifiedRequest, origin: Origin, has_own_url: bool) -> Reply:
        """Replies with the Markdown, or else with what the client's own request would have got from the origin."""
        page = page_request(request)
        cached = await self.service.find_cached(page)
        conditions = cached.response.conditions if cached else []
        headers, response = await _fetch_page(request.head, origin, page.headers + conditions)
        confirmed = None
        if cached and response.status == 304:
            confirmed = self.service.confirm(cached, response.headers, page)
            if not confirmed:
                response.close()
                headers, response = await _fetch_page(request.head, origin, page.headers)
        if self.views:
            self.views.report_status(request, response.status, response.headers)
        find_indexed = partial(self.views.stored_markdown, request) if self.views else None
        result = confirmed or await self.service.convert(response, page, find_indexed)
        if self.views:
            self.views.report_conversion(request, result)
        if isinstance(result, Fallback):
            response = await response_for_client(request.head, origin, headers, response)
            return Reply(response, request.decision, Outcome.FALLBACK, fallback=result)
        response.close()
        has_list = self.views is not None and await self.views.has_list(request)
        view = PageView(request, self.config.policy, has_list, has_own_url, self.markdown_urls)
        try:
            result = result._replace(markdown=await view.of(result.markdown, self.service.cache))
        except NoSuchSection as error:
            response = markdown_error_response(404, str(error), result.origin_headers, request.decision, request.head)
        else:
            response = await markdown_response(result, page, request.head, self.service.cache, has_own_url)
        return Reply(response, request.decision, Outcome.MARKDOWN, result)


def page_request(request: ClassifiedRequest) -> PageRequest:
    """Asks for the whole page, in a coding that we can read. Accept stays, so that the origin's own Markdown wins."""
    headers = without(request.head.headers, _CONDITIONS)
    if offer := value_of(headers, b"accept-encoding"):
        headers = with_header(headers, b"accept-encoding", codings.decodable(offer))
    url = request.site + request.head.target
    is_anonymous = not privacy.personal_headers(headers)
    is_crawler = request.verdict.type in (ClientType.AI_CRAWLER, ClientType.AI_SEARCH)
    return PageRequest(
        url, request.decision, headers, request.client, request.public_paths, is_anonymous, is_crawler=is_crawler
    )


async def _fetch_page(own: RequestHead, origin: Origin, headers: Headers) -> tuple[Headers, Response]:
    """GETs the page with these headers. Returns the headers that were last sent, and the response to them."""
    response = await origin.fetch(own._replace(method="GET", headers=headers))
    if _rejects_markdown(headers, response):
        response.close()
        headers = with_header(headers, b"accept", _HTML_FIRST)
        response = await origin.fetch(own._replace(method="GET", headers=headers))
    return headers, response


async def response_for_client(own: RequestHead, origin: Origin, sent: Headers, response: Response) -> Response:
    """`response` answered a GET with the headers `sent`. If the client's `own` request differs, that is sent too."""
    is_partial = own.method == "HEAD" or not _CONDITIONS.isdisjoint(dict(own.headers))
    is_negotiated = response.status == 406 or _varies_on_accept(response.headers)
    has_other_accept = value_of(own.headers, b"accept") != value_of(sent, b"accept")
    if (response.status == 200 and is_partial) or (is_negotiated and has_other_accept):
        response.close()
        return await origin.fetch(own)
    return response


def _rejects_markdown(sent: Headers, response: Response) -> bool:
    """Whether the origin refused a request because it asked for Markdown, and should be asked for HTML."""
    if b"markdown" not in value_of(sent, b"accept").lower():
        return False
    if response.status in (406, 415, 500):  # 500 is from frameworks that look for a template of that type
        return True
    is_data = media_type(response.headers).endswith((b"json", b"/xml"))
    return (response.status >= 400 or is_data) and _varies_on_accept(response.headers)


def _varies_on_accept(headers: Headers) -> bool:
    return not {b"accept", b"*"}.isdisjoint(tokens(value_of(headers, b"vary")))
