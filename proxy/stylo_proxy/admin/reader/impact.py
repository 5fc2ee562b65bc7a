"""What an unsaved template does to other pages: which indexed pages it covers, and how one page's Markdown changes.

The index keeps no HTML. So the browser fetches each covered page as it does any preview, and sends it to be compared.
"""

import zlib
from typing import Literal

from pydantic import Field

from stylo_extract.api import Template
from stylo_extract.common import host_and_path, parse_config
from stylo_extract.editor import changed_paths, markdown_diff
from stylo_proxy.admin.backend import AdminBackend
from stylo_proxy.admin.fetching import PageUrl
from stylo_proxy.admin.models import RequestModel, ResponseModel
from stylo_proxy.admin.reader.models import PageSnapshot
from stylo_proxy.admin.reader.viewing import convert_snapshot
from stylo_proxy.conversion.preview import PreviewPlan
from stylo_proxy.http.prefixes import split_prefix
from stylo_proxy.policy.public_paths import PublicPathsByHost
from stylo_proxy.site.fetcher import AGENT
from stylo_proxy.site.reader import IndexUnavailable
from stylo_proxy.site.robots import RobotsFile
from stylo_proxy.site.store import IndexedSite, IndexStore

MAX_LINES = 20
MAX_LINE_LENGTH = 1000

IndexState = Literal["complete", "unfinished", "cut", "no-public-paths", "unavailable"]


class TemplateChange(RequestModel):
    """A template's text as it is saved, and as it would be."""

    saved: str  # empty if there is no template yet
    draft: str

    def templates(self) -> tuple[Template | None, Template]:
        saved = parse_config(self.saved, "the template", Template) if self.saved else None
        return saved, parse_config(self.draft, "the template", Template)


class ScopeRequest(TemplateChange):
    """Asks which indexed pages a change covers, apart from the one that is open."""

    url: str
    template: str  # its host pattern
    limit: int = Field(ge=0)  # how many of them to list


class CoveredPage(ResponseModel):
    """An indexed page, as the `fetch` route takes it."""

    path: str
    host: str


class ChangeScope(ResponseModel):
    """The other indexed pages that a change covers."""

    index: IndexState
    total: int = 0
    pages: list[CoveredPage] = Field(default=[])  # in a fixed, shuffled order, so that the first are a fair sample
    delay: float = 0  # the seconds between requests that the settings and robots.txt ask for


class CompareRequest(TemplateChange):
    """A page to convert with both versions of the template."""

    page: PageSnapshot


class PageDifference(ResponseModel):
    """How a page's Markdown changes. There are no lines if it stays the same."""

    lines: list[str]  # the first changed ones, each after "+" or "-"
    size: int  # the characters in all changed lines
    more_lines: int
    fallback: str | None  # why crawlers would now get the HTML in place of it


async def find_scope(backend: AdminBackend, request: ScopeRequest, url: PageUrl) -> ChangeScope:
    if not PublicPathsByHost(backend.settings).for_host(url.host):
        return ChangeScope(index="no-public-paths")
    try:
        sites = await _sites(backend, request.template, url)
        paths = await backend.index.read(lambda store: {site: list(store.paths(site.id)) for site in sites})
    except IndexUnavailable:
        paths = {}
    if not paths:
        return ChangeScope(index="unavailable")
    return await backend.background_worker.run(_scope, request, paths, backend.settings.index.delay)


async def _sites(backend: AdminBackend, template: str, url: PageUrl) -> list[IndexedSite]:
    """One indexed site for each host that the template serves. A page's host that has none gets its first crawl."""
    by_host: dict[str, IndexedSite] = {}
    for site in sorted(await backend.index.read(IndexStore.sites), key=lambda site: site.page_count):
        host = host_and_path(site.url)[0] or ""
        in_force = backend.config.template_for(host)
        is_covered = host == url.host or (in_force is not None and in_force.host == template)
        current = await backend.index.site(site.url, site.host, ask=False) if is_covered else None
        if current and current.id == site.id:  # otherwise it is from an origin that has been replaced
            by_host[host] = current
    settings = backend.settings
    if url.host not in by_host and (settings.llms_txt or settings.mcp):
        added = await backend.index.site(settings.public_url or url.site, url.authority)
        if added:
            by_host[url.host] = added
    return list(by_host.values())


def _scope(request: ScopeRequest, paths: dict[IndexedSite, list[str]], delay: float) -> ChangeScope:
    is_changed = changed_paths(*request.templates())
    own = PageUrl.of(request.url)
    covered = []
    for site, site_paths in paths.items():
        prefix = split_prefix(site.url)[1]
        own_target = own.target if own and own.host == host_and_path(site.url)[0] else None
        delay = max(delay, RobotsFile(site.robots, prefix).rules_for(AGENT).delay)
        for path in site_paths:
            if prefix + path != own_target and is_changed(prefix + path.partition("?")[0]):
                covered.append((zlib.crc32(path.encode()), path, site.host))
    state: IndexState = "complete"
    if any(site.is_unfinished for site in paths):
        state = "unfinished"
    elif any(site.is_cut for site in paths):
        state = "cut"
    elif not any(paths.values()):
        state = "unavailable"
    pages = [CoveredPage(path=path, host=host) for _, path, host in sorted(covered)[: request.limit]]
    return ChangeScope(index=state, total=len(covered), pages=pages, delay=delay)


def compare_page(request: CompareRequest, plan: PreviewPlan, max_bytes: int) -> PageDifference:
    """Runs in the preview process."""
    page = request.page
    html = page.unpack(max_bytes)
    before, after = (convert_snapshot(page, html, plan, template) for template in request.templates())
    diff = markdown_diff(before.markdown, after.markdown).split("\n")[2:]
    lines = [line for line in diff if line.startswith(("+", "-"))]
    lines = [line for line in lines if line[1:].strip()] or lines
    return PageDifference(
        lines=[line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…" for line in lines[:MAX_LINES]],
        size=sum(map(len, lines)),
        more_lines=max(0, len(lines) - MAX_LINES),
        fallback=None if plan.judge(before, html)[1] else plan.judge(after, html)[1],
    )
