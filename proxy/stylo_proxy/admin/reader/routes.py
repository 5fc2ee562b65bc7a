"""The reader's routes: fetch a page, convert it with the operator's choices, compare others, and pass on assets."""

from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Query, Response

from stylo_proxy.admin.api.previews import PageAddress
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.fetching import PageUrl
from stylo_proxy.admin.models import RequestModel
from stylo_proxy.admin.reader import assets
from stylo_proxy.admin.reader.impact import (
    ChangeScope,
    CompareRequest,
    PageDifference,
    ScopeRequest,
    compare_page,
    find_scope,
)
from stylo_proxy.admin.reader.models import FetchResponse, PageSnapshot, ReaderView, ReadRequest
from stylo_proxy.admin.reader.viewing import view
from stylo_proxy.admin.routers import Backend, api_router, public_router
from stylo_proxy.conversion.preview import PreviewPlan
from stylo_proxy.http.headers import value_of

router = api_router("reader", "/console/api")
public = public_router()
_CONVERSIONS = 8  # a view reads the page whole and with each template, and parses the other pages


@router.post("/fetch")
async def fetch(backend: Backend, body: PageAddress) -> FetchResponse:
    page = await backend.fetch(body.path, body.host)
    packed = await backend.in_thread(PageSnapshot.pack, page.body)
    template = backend.config.template_for(page.host)
    headers = {
        name: value_of(page.headers, name.encode()).decode("latin-1") for name in ("content-type", "cache-control")
    }
    snapshot = PageSnapshot(url=page.url, host=page.host, charset=page.charset, headers=headers, packed=packed)
    return FetchResponse(
        page=snapshot,
        template=template.host if template else None,
        prefix=backend.fetcher.prefix,
        fetch_ms=page.seconds * 1000,
    )


@router.post("/read")
async def read(backend: Backend, body: ReadRequest) -> ReaderView:
    page = body.page
    plan = _plan_for(backend, page)
    ticket = assets.ticket(backend.guard.token, _page_url(page.url).authority)
    max_bytes = backend.settings.limits.page_bytes
    template = backend.config.template_for(page.host)
    return await backend.worker.run(view, body, plan, template, ticket, max_bytes, conversions=_CONVERSIONS)


@router.post("/scope")
async def scope(backend: Backend, body: ScopeRequest) -> ChangeScope:
    return await find_scope(backend, body, _page_url(body.url))


@router.post("/compare")
async def compare(backend: Backend, body: CompareRequest) -> PageDifference:
    plan = _plan_for(backend, body.page)
    max_bytes = backend.settings.limits.page_bytes
    return await backend.background_worker.run(compare_page, body, plan, max_bytes, conversions=2)


def _page_url(given: str) -> PageUrl:
    url = PageUrl.of(given)
    if not url:
        raise Problem(422, "invalid", f"{given!r:.80} is not a page's URL; open the page again")
    return url


def _plan_for(backend: Backend, page: PageSnapshot) -> PreviewPlan:
    headers = [(name.encode(), value.encode()) for name, value in page.headers.items()]
    url = backend.fetcher.as_forwarded(_page_url(page.url))
    return backend.plan_for(backend.fetcher.page(url, headers, b""))


class AssetQuery(RequestModel):
    """An asset's URL, and the ticket that allows fetching it."""

    ticket: str
    url: str


@public.get(assets.PATH)
async def asset(backend: Backend, query: Annotated[AssetQuery, Query()]) -> Response:
    """A style sheet, picture or font of the site. A browser cannot send the token for these, so a ticket stands in."""
    authority = assets.authority_of(query.ticket, backend.guard.token)
    if not (url := PageUrl.of(query.url)):
        raise Problem(422, "invalid", "url is not an http or https address")
    # Any other address is fetched only if it is a site behind this gateway.
    own = url.authority.removeprefix("www.") == authority.removeprefix("www.")
    file = await backend.fetch(*((url.target, url.authority) if own else (query.url, None)), html=False)
    if file.content_type == "text/css":
        sheet = await backend.in_thread(assets.Links(file.url, query.ticket).sheet, file.body, file.charset)
        return Response(sheet, media_type="text/css", headers=assets.HEADERS)
    if kind := assets.harmless_type(file.content_type, urlsplit(file.url).path):
        return Response(file.body, media_type=kind, headers=assets.HEADERS)
    raise Problem(415, "not-an-asset", "only style sheets, pictures and fonts are passed on")
