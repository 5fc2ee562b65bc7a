"""Shows what a crawler would get for a page, and what a template does to it. Nothing is learned or cached."""

import time

from pydantic import Field

from stylo_extract.api import Template, convert, template_file_name
from stylo_extract.common import Profile, Role
from stylo_extract.editor import EditAction, markdown_diff, match_selectors
from stylo_proxy.admin import preview_worker
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.fetching import PreviewPage
from stylo_proxy.admin.models import RequestModel, ResponseModel
from stylo_proxy.admin.routers import BODY_ERRORS, Backend, api_router, errors
from stylo_proxy.admin.template_files import checked_host, parse_template
from stylo_proxy.conversion.preview import PreviewPlan
from stylo_proxy.conversion.types import estimate_tokens

router = api_router("previews")
MAX_URL = 8000
MAX_HOST = 260  # a DNS name and a port


class PageAddress(RequestModel):
    """A page of a site behind the gateway."""

    path: str = Field(max_length=MAX_URL, description="A path with any query, or the whole URL of a page of the site.")
    host: str | None = Field(default=None, max_length=MAX_HOST, description="By default, that of the first of `sites`.")


class PreviewRequest(PageAddress):
    """A page to preview, and how to convert it."""

    profile: Profile | None = Field(default=None, description="By default, what the rules give an AI crawler.")
    yaml: str | None = Field(default=None, description="A template to use in place of the saved one.")


class TemplateTestRequest(PreviewRequest):
    """A page to test a template on."""

    path: str = Field(default="/", max_length=MAX_URL, description="The page to fetch, or the address of `html`.")
    host: str | None = Field(default=None, max_length=MAX_HOST, description="By default, the template's.")
    html: str | None = Field(default=None, description="A page to use in place of the origin's.")


class Preview(ResponseModel):
    """A page's Markdown, and how it was made."""

    url: str = Field(description="The page's address, after any redirects.")
    host: str = Field(description="The name that its template goes by.")
    markdown: str
    match: str = Field(description="What chose the content, as in X-Stylo-Match.")
    template: str | None = Field(description="The host of the template that was used.")
    tokens: int
    html_tokens: int
    bytes: int
    html_bytes: int
    fetch_ms: float
    convert_ms: float
    warnings: list[str]
    fallback: str | None = Field(description="Why a crawler would not get this Markdown.")


class SelectorResult(ResponseModel):
    """What one of a template's selectors matches on the page."""

    role: Role | EditAction = Field(description="A rule's role, or an edit's action.")
    selector: str
    matches: int
    sample: str = Field(description="The start of the first match's text.")


class TemplateTestResult(ResponseModel):
    """What a template does to a page."""

    ok: bool = Field(description="Some rule covers the page, and every selector of those that do matches.")
    selectors: list[SelectorResult]
    preview: Preview
    diff: str = Field(description="From automatic extraction to the template's, in unified format.")


@router.post("/preview", responses=errors(*BODY_ERRORS, 502, 504))
async def preview_page(backend: Backend, body: PreviewRequest) -> Preview:
    """Fetches a page from its origin as an anonymous visitor, and converts it."""
    draft = None if body.yaml is None else await backend.worker.run(parse_template, body.yaml, "draft.yaml")
    page = await backend.fetch(body.path, body.host)
    template = draft or backend.config.template_for(page.host)
    return await backend.worker.run(_preview, page, template, backend.plan_for(page, body.profile))


@router.post("/templates/{host}/test", responses=errors(*BODY_ERRORS, 404, 409, 502, 504))
async def test_template(backend: Backend, host: str, body: TemplateTestRequest) -> TemplateTestResult:
    """Tries the saved template, or a draft, on one page."""
    host = checked_host(host)
    if body.yaml is None:
        template = await _saved_template(backend, host)
    else:
        template = await backend.worker.run(parse_template, body.yaml, template_file_name(host))
    page_host = body.host or host.replace("*", "www")
    if body.html is None:
        page = await backend.fetch(body.path, page_host)
    else:
        url = backend.fetcher.resolve(body.path, page_host, [f"https://{page_host}"])
        page = backend.fetcher.page(url, [(b"content-type", b"text/html; charset=utf-8")], body.html.encode())
    return await backend.worker.run(_test, page, template, backend.plan_for(page, body.profile))


async def _saved_template(backend: Backend, host: str) -> Template:
    """A host without a file of its own may be covered by a wildcard."""
    if (covering := backend.config.template_for(host)) and covering.host != host:
        return covering
    stored = await backend.with_templates(lambda files: files.get(host))
    if stored.error or not stored.template:
        raise Problem(422, "invalid-template", stored.error or "")
    return stored.template


def _preview(page: PreviewPage, template: Template | None, plan: PreviewPlan) -> Preview:
    began = time.perf_counter()
    result = convert(
        page.body,
        page.url,
        page.charset,
        plan.options,
        template,
        preview_worker.learner(),
        learn=False,
        last_modified=plan.last_modified,
    )
    seconds = time.perf_counter() - began
    size = len(result.markdown.encode())
    warnings, fallback = plan.judge(result, page.body)
    return Preview(
        url=page.url,
        host=page.host,
        markdown=result.markdown,
        match=result.match,
        template=template.host if template else None,
        tokens=estimate_tokens(size),
        html_tokens=estimate_tokens(len(page.body)),
        bytes=size,
        html_bytes=len(page.body),
        fetch_ms=round(page.seconds * 1000, 1),
        convert_ms=round(seconds * 1000, 1),
        warnings=warnings,
        fallback=fallback,
    )


def _test(page: PreviewPage, template: Template, plan: PreviewPlan) -> TemplateTestResult:
    selectors = [
        SelectorResult(**each._asdict()) for each in match_selectors(template, page.body, page.url, page.charset)
    ]
    preview = _preview(page, template, plan)
    automatic = convert(page.body, page.url, page.charset, plan.options, last_modified=plan.last_modified)
    diff = markdown_diff(automatic.markdown, preview.markdown)
    ok = bool(selectors) and all(each.matches for each in selectors) and not preview.warnings
    return TemplateTestResult(ok=ok, selectors=selectors, preview=preview, diff=diff)
