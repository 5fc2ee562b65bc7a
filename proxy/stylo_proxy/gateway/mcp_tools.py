"""What the MCP tools do: search the site, list its pages and read one. It does not import the SDK."""

import asyncio
from dataclasses import dataclass, replace
from itertools import islice
from urllib.parse import quote, unquote, urljoin, urlsplit

from stylo_extract.api import escape_text
from stylo_proxy.conversion import privacy, urls
from stylo_proxy.conversion.body import decode_body, read_body
from stylo_proxy.conversion.types import Fallback
from stylo_proxy.gateway.markdown_page import MarkdownPageHandler
from stylo_proxy.gateway.search import SearchHandler, SiteView
from stylo_proxy.gateway.site_views import WITHDRAWN_STATUSES
from stylo_proxy.gateway.types import ClassifiedRequest, Reply
from stylo_proxy.http.headers import MARKDOWN_TYPES, VISIBLE_ASCII, location_of, media_type, without
from stylo_proxy.http.messages import REDIRECT_STATUSES, RequestHead
from stylo_proxy.http.prefixes import without_prefix
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.markdown_urls import decide_at_markdown_url
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.site.listing import write_link
from stylo_proxy.site.store import IndexStore
from stylo_proxy.stats.record import Outcome
from stylo_proxy.upstream.origin import Origin, OriginError

PAGES_PER_LIST = 200
CHARS_PER_READ = 60_000  # MCP clients refuse or cut much longer results
MAX_FETCHES = 6
_NO_PAGE = "There is no page to read at that URL. Use a URL from `search` or `list_pages`."
_NO_ANSWER = "The site did not answer. Try again later."
_ABOUT_THE_CALL = frozenset(b"content-length content-type accept accept-encoding origin te".split())


class ToolFailure(Exception):
    """A tool cannot do what it was asked. The message is for the agent."""


@dataclass
class SiteTools:
    """The tools, for one MCP request. They raise ToolFailure or SearchError."""

    searches: SearchHandler
    pages: MarkdownPageHandler
    throttles: Throttles
    request: ClassifiedRequest
    origin: Origin
    last_read: Reply | None = None  # for the request's record

    def __post_init__(self) -> None:
        self._counted = set(self.request.decision.quotas)

    async def search(self, query: str) -> str:
        await self._check_not_banned()
        return await self.searches.results(self.request, query)

    async def list_pages(self, prefix: str, offset: int) -> str:
        await self._check_not_banned()
        view = await self.searches.view(self.request)
        start = unquote(self._target(prefix) or prefix)

        def write(store: IndexStore) -> str:
            visible = view.pages.paths(store.db)
            pages = (page for page in store.pages(view.site.id) if page.path in visible)
            wanted = (page for page in pages if unquote(page.path).startswith(start))
            listed = list(islice(wanted, offset, offset + PAGES_PER_LIST + 1))
            text = ""
            for page in listed[:PAGES_PER_LIST]:
                text += f"- {write_link(page.title or page.path, view.url(store, page.path))}"
                text += f": {escape_text(page.description)}\n" if page.description else "\n"
            if len(listed) > PAGES_PER_LIST:
                text += f"\nThere are more pages. Call again with offset {offset + PAGES_PER_LIST}.\n"
            return text

        return view.caveat + (await self.searches.run(write) or "There are no such pages.\n")

    async def read(self, url: str, section: str, outline: bool, offset: int) -> str:
        """The URL may itself ask for a section or the outline, as the links in results do."""
        if not (target := self._target(url)):
            raise ToolFailure(_NO_PAGE)
        path, _, query = target.partition("?")
        own_query, part = urls.split_part(query.encode())
        own_query, marker = urls.split_marker(own_query)
        is_md_url = path.endswith(".md") and not marker.startswith(urls.MARKDOWN_MARKER)
        paths = [*urls.page_paths(path), path] if is_md_url else [path]
        if section or outline:
            part = urls.SECTION_PART + section if section else urls.OUTLINE_PART
        markdown = await self._find([f"{each}?{own_query.decode()}" if own_query else each for each in paths], part)
        if offset and offset >= len(markdown):
            raise ToolFailure(f"The offset is past the end of the text, which has {len(markdown)} characters.")
        end = offset + CHARS_PER_READ
        if len(markdown) <= end:
            return markdown[offset:]
        end = markdown.rfind("\n", end - CHARS_PER_READ // 10, end) + 1 or end
        return f"{markdown[offset:end]}\n[The text goes on. Call again with offset {end}, or ask for the outline.]\n"

    async def _check_not_banned(self) -> None:
        """The index answers without the origin, which must still get its say on the client."""
        try:
            is_banned = await self.searches.views.is_banned(self.request, self._anonymous_head(), self.origin)
        except OriginError:
            raise ToolFailure(_NO_ANSWER) from None
        if is_banned:
            raise ToolFailure("The site refuses this client.")

    def _anonymous_head(self, accept: bytes = b"text/html, */*;q=0.1") -> RequestHead:
        """A GET as the client would send it, but without its cookies or credentials."""
        head = self.request.head
        dropped = _ABOUT_THE_CALL.union(name for name, _ in privacy.personal_headers(head.headers))
        return head._replace(method="GET", headers=[*without(head.headers, dropped), (b"accept", accept)])

    def _target(self, url: str, base: str = "/") -> str | None:
        """The path and query that a URL or path names, without the site's prefix. None if it is not on this site."""
        site = urlsplit(self.request.site)
        try:
            parts = urlsplit(urljoin(self.request.site + base, quote(url.strip(), VISIBLE_ASCII, errors="replace")))
        except ValueError:
            return None
        if parts.netloc.lower() != site.netloc.lower() or parts.scheme not in ("http", "https"):
            return None
        return without_prefix((parts.path or "/") + (parts.query and f"?{parts.query}"), site.path)

    async def _find(self, targets: list[str], part: str) -> str:
        """The Markdown of the first target that is a page. A redirect's target passes the same checks."""
        view = await self.searches.view(self.request)
        for _ in range(MAX_FETCHES):
            targets = [target for target in targets if view.visibility.allows(target)]
            if not targets:
                break
            target = targets.pop(0)
            try:
                reply = await self._fetch(view, target, part)
                markdown = await self._markdown_of(reply)
            except OriginError:
                raise ToolFailure(_NO_ANSWER) from None
            assert reply.response
            if markdown is not None:
                self.last_read = reply._replace(page=target.partition("?")[0])
                if reply.response.status != 200:  # there is no such section, and the text lists those that exist
                    raise ToolFailure(markdown)
                return markdown
            status = reply.response.status
            if status in REDIRECT_STATUSES:
                targets[:0] = filter(None, [self._target(location_of(reply.response.headers), target)])
            elif status not in WITHDRAWN_STATUSES:
                why = reply.fallback.reason if reply.fallback and status == 200 else f"status {status}"
                raise ToolFailure(f"That page is not available as Markdown ({why}).")
        raise ToolFailure(_NO_PAGE)

    async def _fetch(self, view: SiteView, target: str, part: str) -> Reply:
        request = self.request
        path, _, query = target.partition("?")
        facts = request.facts.at(path)._replace(method="GET")
        decision = decide_at_markdown_url(view.visibility.policy, facts, request.verdict, shareable=False)
        quotas = tuple(quota for quota in decision.quotas if quota not in self._counted)
        self._counted.update(quotas)
        decision = await self.throttles.apply(decision._replace(quotas=quotas))
        if decision.action is not Action.MARKDOWN:
            self.last_read = Reply(None, decision, Outcome.THROTTLE)
            raise ToolFailure(f"{decision.message}. Try again in {decision.retry_after} seconds.")
        head = self._anonymous_head(b"text/markdown, text/html;q=0.9")._replace(path=path, query=query.encode() or None)
        page = replace(request, head=head, facts=facts, decision=decision, marker="", part=part)
        return await self.pages.serve(page, self.origin, has_own_url=True)

    async def _markdown_of(self, reply: Reply) -> str | None:
        """Ours, or the origin's own. It closes the response."""
        response = reply.response
        assert response
        try:
            if reply.converted:
                return response.body.decode()
            if response.status != 200 or media_type(response.headers) not in MARKDOWN_TYPES:
                return None
            limits = self.pages.service.limits
            if await read_body(response, limits, self.pages.service.budget):
                return None
            body = await asyncio.to_thread(decode_body, response, limits.page_bytes)
            return None if isinstance(body, Fallback) else body.decode(errors="replace")
        finally:
            response.close()
