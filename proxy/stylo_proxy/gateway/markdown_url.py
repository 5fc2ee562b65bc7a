"""Handles a `.md` URL: replies with the Markdown of the page that it stands for, unless the origin has a file there.

Only a public page is fetched for it. For any other, the client is redirected to the page's own path.
"""

from dataclasses import dataclass, replace
from urllib.parse import SplitResult

from stylo_proxy.conversion import urls
from stylo_proxy.conversion.types import FallbackReason
from stylo_proxy.gateway.markdown_page import MarkdownPageHandler
from stylo_proxy.gateway.soft_404 import Soft404Probe
from stylo_proxy.gateway.types import ClassifiedRequest, Reply
from stylo_proxy.http.headers import MARKDOWN_TYPES, location_of, media_type, value_of
from stylo_proxy.http.messages import redirect_response
from stylo_proxy.policy.decide import Decision, DryRunResult
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.markdown_urls import decide_at_markdown_url, matcher_of
from stylo_proxy.policy.rules import Policy
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.upstream.origin import Origin

_TRY_NEXT_PAGE = (FallbackReason.STATUS, FallbackReason.NOT_HTML, FallbackReason.NO_TRANSFORM)
_REFUSED = (Action.BLOCK, Action.THROTTLE)

Candidates = list[tuple[str, Decision]]  # the paths of the pages to try, each with its decision


@dataclass
class MarkdownUrlHandler:
    """One request for a `.md` URL. `request.decision` is for that URL itself, and each page has its own."""

    pages: MarkdownPageHandler
    throttles: Throttles
    policy: Policy
    request: ClassifiedRequest
    origin: Origin

    def __post_init__(self) -> None:
        self._counted = set(self.request.decision.quotas)
        self._dry_runs: list[DryRunResult] = []  # of every page that was tried

    async def run(self) -> Reply | Decision:
        """A Decision leaves the request unanswered, to be carried out as for any other URL."""
        result = await (self._pass_in_dry_run() if self.policy.dry_run else self._answer())
        if not self._dry_runs:
            return result
        if isinstance(result, Reply):
            return result._replace(decision=result.decision.with_dry_runs(self._dry_runs))
        return result.with_dry_runs(self._dry_runs)

    async def _pass_in_dry_run(self) -> Reply:
        """Where the origin has no file of its own, the rules of the URL's pages would have applied."""
        request = self.request
        response = await self.origin.fetch(request.head)
        for path in urls.page_paths(request.head.path) if response.status in (404, 410) else ():
            await self._count(decide_at_markdown_url(self.policy, request.facts.at(path), request.verdict, False))
        self._dry_runs = [result for result in self._dry_runs if result.action in _REFUSED]
        return Reply(response, request.decision)

    async def _count(self, decision: Decision) -> Decision:
        """Applies those of a page's throttles that the request has not yet counted against."""
        quotas = tuple(quota for quota in decision.quotas if quota not in self._counted)
        self._counted.update(quotas)
        decision = await self.throttles.apply(decision._replace(quotas=quotas))
        self._dry_runs += decision.dry_run
        return decision

    async def _answer(self) -> Reply | Decision:
        request = self.request
        candidates = self._candidates()
        if not candidates or request.decision.action is Action.THROTTLE:
            return request.decision
        if request.decision.action is Action.BLOCK:
            return await self._try_pages(candidates, None)
        if request.marker == urls.EXACT_PAGE_MARKER:
            result = await self._try_pages(candidates, None)
            is_settled = isinstance(result, Reply) or result.action in _REFUSED
            return result if is_settled else self._redirect_to_page(candidates[0][0], request.decision)
        probe = await Soft404Probe.start(self.pages.service, self.origin, request.head)
        may_probe = any(path in request.public_paths for path, _ in candidates)
        result = await self._try_pages(candidates, probe) if await probe.is_not_found(may_probe) else request.decision
        if (
            isinstance(result, Reply)
            or result.action in _REFUSED
            or (result.action is Action.MARKDOWN and probe.got_page)
        ):
            probe.response.close()
            return result
        response = await probe.response_for_client()
        path, decision = candidates[0]
        if response.status in (404, 410) and decision.action is Action.MARKDOWN and not self._wants_html():
            return Reply(response, decision, page=path)  # the gateway makes it a Markdown 404
        return Reply(response, result)

    def _candidates(self) -> Candidates:
        """They end at the first page that a rule passes or blocks by its path."""
        request = self.request
        block = matcher_of(self.policy, request.decision) if request.decision.action is Action.BLOCK else None
        paths = urls.page_paths(request.head.path)
        candidates = []
        for path in paths[:1] if request.marker == urls.EXACT_PAGE_MARKER else paths:
            page = request.facts.at(path)
            if block and not block.covers(page):
                return []  # that block is aimed at the .md URL itself
            # The Markdown repeats the query, which a cache that ignores queries would show to the next visitor.
            decision = decide_at_markdown_url(self.policy, page, request.verdict, shareable=not request.redirect_query)
            if decision.action is not Action.PASS:
                candidates.append((path, decision))
            matcher = matcher_of(self.policy, decision)
            if decision.action is not Action.MARKDOWN and matcher and matcher.rule.path:
                break
        return candidates

    async def _try_pages(self, candidates: Candidates, probe: Soft404Probe | None) -> Reply | Decision:
        request = self.request
        refusal: Decision | None = None
        moved: SplitResult | None = None
        for path, decision in candidates:
            if decision.action is Action.MARKDOWN and path not in request.public_paths:
                if refusal or moved:
                    break
                return self._redirect_to_page(path, decision._replace(dry_run=request.decision.dry_run))
            decision = await self._count(decision)
            if decision.action is not Action.MARKDOWN:
                refusal = decision
                continue
            if probe and self._wants_html() and await probe.is_soft_404(path):
                continue
            page = replace(request, head=request.head._replace(path=path), decision=decision)
            reply = (await self.pages.serve(page, self.origin, has_own_url=True))._replace(page=path)
            response = reply.response
            assert response
            if not reply.fallback or (response.status == 200 and media_type(response.headers) in MARKDOWN_TYPES):
                return reply  # the Markdown is ours, or the origin's own
            response.close()
            if reply.fallback.reason not in _TRY_NEXT_PAGE:
                if probe and not probe.got_page:  # the page is there, so the origin's 404 would mislead
                    return reply._replace(response=redirect_response(request.site + page.head.target))
                break
            moved = moved or urls.moved_to(
                request.site, page.head.target, response.status, location_of(response.headers)
            )
        if probe and moved and not refusal:
            return self._follow_move(moved, probe)
        return refusal or request.decision

    def _wants_html(self) -> bool:
        """A browser keeps the origin's page for an unknown path, unless the `.md` URL stands for a different one."""
        accept = value_of(self.request.head.headers, b"accept").lower()
        return self.request.decision.action is not Action.MARKDOWN and b"text/html" in accept

    def _redirect_to_page(self, path: str, decision: Decision) -> Reply:
        target = urls.candidate_url(self.request.head.path, path, self.request.redirect_query)
        return Reply(redirect_response(self.request.client.prefix + target), decision)

    def _follow_move(self, moved: SplitResult, probe: Soft404Probe) -> Reply | Decision:
        """The client goes there itself, past whatever guards the new address."""
        own_path = self.request.client.prefix + self.request.head.path
        md_path = urls.markdown_path(moved.path)
        is_own_folder = md_path == own_path.removesuffix(".md") + "/index.md"
        # An origin that redirects every unknown path has moved nothing.
        if md_path == own_path or (probe.got_redirect and not is_own_folder):
            return self.request.decision
        query = urls.with_marker(moved.query, self.request.part)
        return Reply(redirect_response(md_path + (f"?{query}" if query else "")), self.request.decision)
