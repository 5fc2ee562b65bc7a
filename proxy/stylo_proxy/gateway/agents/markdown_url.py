"""Answers a `.md` URL with the Markdown of the page that it stands for, unless the origin has a file there."""

from contextlib import closing
from copy import copy

from stylo_proxy.gateway.agents import addresses
from stylo_proxy.gateway.agents.vacancy import Vacancy, at_path
from stylo_proxy.gateway.asgi import UNCACHEABLE, Receive, Scope, Send, respond
from stylo_proxy.gateway.convert.conversion import Reason
from stylo_proxy.gateway.markdown.response import MarkdownResponse
from stylo_proxy.gateway.markdown.shared import Markdown
from stylo_proxy.gateway.visit import Outcome, Visit
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.request import Request, normal_path
from stylo_proxy.policy.throttles import Throttles

_NO_PAGE = (Reason.STATUS, Reason.NOT_HTML, Reason.NO_TRANSFORM)
_REFUSED = (Action.BLOCK, Action.THROTTLE)


class MarkdownUrl:
    def __init__(
        self, shared: Markdown, throttles: Throttles, scope: Scope, receive: Receive, send: Send, request: Request
    ) -> None:
        self._shared, self._throttles, self._scope, self._receive, self._send = shared, throttles, scope, receive, send
        self._visit: Visit = scope["stylo.visit"]
        self._literal = self._visit.decision
        self._counted = set(self._literal.quotas)
        self._pages = self._judged(request)

    def _judged(self, request: Request) -> list[tuple[str, Decision]]:
        """The pages to try, as far as the first that a rule closes by its path."""
        policy, pages = self._shared.live.policy, []
        blocker = addresses.matcher_of(policy, self._literal) if self._literal.action is Action.BLOCK else None
        for path in addresses.page_paths(self._visit.path):
            page = request._replace(path=normal_path(path.encode("latin-1")))
            if blocker and not blocker.covers(page):
                return []  # that block is aimed at the .md URL itself
            decision = addresses.at_markdown_url(policy, page, self._visit.verdict)
            if decision.action is not Action.PASS:
                pages.append((path, decision))
            matcher = addresses.matcher_of(policy, decision)
            if decision.action is not Action.MARKDOWN and matcher and matcher.rule.path:
                break
        return pages

    async def run(self) -> bool:
        """False leaves the request unanswered, for `visit.decision` to be carried out like any other."""
        if not self._pages or self._literal.action is Action.THROTTLE:
            return False
        if self._literal.action is Action.BLOCK:
            return await self._try_pages(None)
        vacancy = Vacancy(self._shared, self._scope, self._receive, self._send, self._visit.path)
        with closing(vacancy.own) as own:
            if await vacancy.is_vacant() and await self._try_pages(vacancy):
                return True
            action = self._visit.decision.action
            is_page = own.status == 200 and not own.refusal
            if action in _REFUSED or (action is Action.MARKDOWN and is_page):
                return False
            await own.fall_back()
            return True

    async def _try_pages(self, vacancy: Vacancy | None) -> bool:
        visit, otherwise = self._visit, self._literal
        shared, moved = self._shared, ""
        if visit.visitor.trusted:  # that proxy may guard the page, and our cache would go round the guard
            shared = copy(shared)
            shared.may_skip_app = False
        for path, decision in self._pages:
            quotas = tuple(quota for quota in decision.quotas if quota not in self._counted)
            self._counted.update(quotas)
            decision = await self._throttles.apply(decision._replace(quotas=quotas))
            if decision.action is not Action.MARKDOWN:
                otherwise = decision
                continue
            # A single-page app has one shell for every path, and only rendering tells its pages apart.
            if vacancy and not shared.rendering_for(decision.render) and await vacancy.is_filler(path):
                continue
            visit.page, visit.decision = path, decision
            response = MarkdownResponse(shared, at_path(self._scope, path), self._receive, self._send, visit)
            if not (refusal := await response.run()):
                return True
            if refusal.reason not in _NO_PAGE and vacancy and not vacancy.is_catch_all:
                # The page is there, so the origin's 404 would mislead.
                return await self._redirect(response.url)
            moved = moved or addresses.moved_to(response.url, *response.redirect)
            visit.page, visit.outcome, visit.refusal = "", Outcome.PASS, None
            if refusal.reason not in _NO_PAGE:
                break
        visit.decision = otherwise
        moved_path = moved.partition("?")[0]
        # The client goes there itself, past whatever guards the new address.
        if vacancy and otherwise.action not in _REFUSED and moved_path not in ("", visit.path):
            # An origin that redirects every unknown path has moved nothing.
            is_own_folder = moved_path == visit.path.removesuffix(".md") + "/index.md"
            return (is_own_folder or not vacancy.redirects_all) and await self._redirect(moved)
        return False

    async def _redirect(self, target: str) -> bool:
        location = b"location", addresses.in_link(target)
        await respond(self._send, 307, [location, UNCACHEABLE, (b"content-length", b"0")])
        return True
