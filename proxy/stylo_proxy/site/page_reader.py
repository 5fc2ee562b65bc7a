"""Turns a crawled response into its content, rendering it first where the rules say so."""

from collections.abc import Callable
from typing import NamedTuple

import httpx

from stylo_extract.api import Template
from stylo_proxy.conversion.cache import conversion_key, key_of
from stylo_proxy.conversion.dates import last_modified_day
from stylo_proxy.conversion.rendering import is_shell
from stylo_proxy.conversion.types import ConversionJob
from stylo_proxy.http.fetch import FetchResult
from stylo_proxy.http.prefixes import authority_of, split_prefix, without_prefix
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Render
from stylo_proxy.render.job import RenderError, RenderJob
from stylo_proxy.render.renderer import Renderer
from stylo_proxy.settings import OriginSettings, Settings
from stylo_proxy.site.converter import CrawlConverter, PageContent
from stylo_proxy.site.scope import CrawlScope


class RenderedContent(NamedTuple):
    """A page's content once its scripts have run."""

    path: str  # where the page ended
    content: PageContent


class PageReader:
    """A crawl's converter and browser.

    `decide` gives the options for a path. `origin` answers for the scope's site, if the crawled URLs have another host.
    """

    def __init__(
        self,
        scope: CrawlScope,
        settings: Settings,
        converter: CrawlConverter,
        decide: Callable[[str], Decision],
        template: Template | None,
        origin: OriginSettings | None = None,
    ) -> None:
        self.decide = decide
        self.max_bytes = settings.limits.page_bytes
        self._scope = scope
        self._converter = converter
        self._template = template
        self._origin = origin
        self._browser = Renderer(settings.render)

    @property
    def has_browser(self) -> bool:
        return not self._browser.problem

    def recipe(self, path: str) -> str:
        """A digest of what the operator has chosen for this page's Markdown."""
        decision = self.decide(path)
        return key_of(
            decision.options, decision.render, decision.ignore_no_transform, self._template and self._template.digest
        )

    async def convert(self, crawled: httpx.URL, response: FetchResult) -> PageContent:
        path = self._scope.path_of(crawled)
        url = self._site_of(crawled) + path
        options = self.decide(path).options
        day = last_modified_day(response.body_headers)
        job = ConversionJob(response.body, url, response.charset, options, self._template, True, day)
        return (await self._converter.convert(job))._replace(conversion_key=conversion_key(job))

    async def render(self, crawled: httpx.URL, response: FetchResult, plain: PageContent) -> RenderedContent | None:
        """None if the page is not to be rendered. Raises RenderError."""
        path = self._scope.path_of(crawled)
        decision = self._scope.markdown_decision_for(path)
        if decision.render is Render.NEVER:
            return None
        if decision.render is Render.AUTO and not is_shell(plain.markdown, response.body):
            return None
        name = crawled.netloc.decode()
        site = self._site_of(crawled)
        origin = self._origin
        if self._scope.site and not origin:
            origin = OriginSettings(origin=f"{crawled.scheme}://{name}{self._scope.root}", origin_host=name)
        prefix = split_prefix(site)[1]
        job = RenderJob(
            response.body,
            site + path,
            response.charset,
            self.max_bytes,
            origin,
            authority_of(site),
            decision.path_rules,
            public_paths=self._scope.public_paths,
            response_headers=response.body_headers,
            prefix=prefix,
        )
        rendered = await self._browser.render(job)
        # It gets no date, since Last-Modified is the shell's and not its data's.
        shown = ConversionJob(rendered.html, rendered.url, "utf-8", self.decide(path).options, self._template, True)
        content = await self._converter.convert(shown)
        if is_shell(content.markdown, rendered.html):
            raise RenderError("; ".join(["the page stays empty", *rendered.remarks]))
        if not (ended_at := without_prefix(httpx.URL(rendered.url).raw_path.decode(), prefix)):
            raise RenderError(f"the page leaves {site}")
        return RenderedContent(ended_at, content)

    async def close(self) -> None:
        await self._browser.close()
        await self._converter.close()

    def _site_of(self, crawled: httpx.URL) -> str:
        return self._scope.site or f"{crawled.scheme}://{crawled.netloc.decode()}"
