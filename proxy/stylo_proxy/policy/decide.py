"""Applies the rules to one request. It has no side effects: `Throttles.apply` does the counting."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from stylo_extract.common import Options
from stylo_proxy.detect.address import client_network
from stylo_proxy.detect.verdict import NAMED, Verdict
from stylo_proxy.policy.format import Action, CacheMode, MediaType, NoTransformMode, Rate, Render, ThrottleScope
from stylo_proxy.policy.request import ANY_PATH, RequestFacts
from stylo_proxy.policy.rules import PathRule, Policy, RuleMatcher


class ChosenBy(StrEnum):
    """Which part of the request selected Markdown, and so what a shared cache must vary on."""

    ACCEPT = "accept"
    USER_AGENT = "user-agent"
    OTHER = "other"  # address, signature, behaviour or other headers: nothing that a cache can vary on


class DryRunResult(NamedTuple):
    """What a rule in dry run would have done."""

    rule: str
    action: Action

    def __str__(self) -> str:
        return f"{self.rule} would {self.action}"


class Quota(NamedTuple):
    """A throttle that the request counts against."""

    rule: str
    key: str
    rate: Rate
    message: str
    dry_run: bool


class Decision(NamedTuple):
    """What to do with a request, which rule says so, and why."""

    action: Action
    rule: str | None
    reason: str
    dry_run: tuple[DryRunResult, ...] = ()
    quotas: tuple[Quota, ...] = ()
    # For block and throttle:
    status: int = 200
    message: str = ""
    retry_after: int | None = None
    # For extract-markdown:
    options: Options = Options()
    media_type: str = MediaType.MARKDOWN.value
    chosen_by: ChosenBy = ChosenBy.OTHER
    cache_mode: CacheMode = CacheMode.PRIVATE  # already private wherever `chosen_by` forbids sharing
    max_age: int | None = None
    ignore_no_transform: bool = False
    render: Render = Render.NEVER
    path_rules: tuple[PathRule, ...] = ()  # with `render`: the rules that apply to the page's subrequests

    @property
    def vary_user_agent(self) -> bool:
        return self.cache_mode is not CacheMode.PRIVATE and self.chosen_by is ChosenBy.USER_AGENT

    def with_dry_runs(self, results: Iterable[DryRunResult]) -> "Decision":
        """Adds the results of other decisions that were made for the same request."""
        return self._replace(dry_run=tuple(dict.fromkeys((*results, *self.dry_run))))


_NO_MATCH = Decision(Action.PASS, None, "no rule matches")


def decide(policy: Policy, request: RequestFacts, verdict: Verdict) -> Decision:
    """The strictest decision over every interpretation of the path, so that no spelling evades a rule."""
    decision = _first_match(policy, request, verdict)
    for path in request.other_paths:
        other = _first_match(policy, request._replace(path=path), verdict)
        quotas = tuple(dict.fromkeys(decision.quotas + other.quotas))
        dry_runs = tuple(dict.fromkeys(decision.dry_run + other.dry_run))
        if other.action is Action.BLOCK and decision.action is not Action.BLOCK:
            decision = other._replace(reason=f"{other.reason}, as an origin may read this path")
        elif decision.action is Action.MARKDOWN and (path == ANY_PATH or (other.action is Action.PASS and other.rule)):
            decision = Decision(Action.PASS, other.rule, "an origin may read this path as another")
        decision = decision._replace(quotas=quotas, dry_run=dry_runs)
    return decision


def _first_match(policy: Policy, request: RequestFacts, verdict: Verdict) -> Decision:
    decision = _NO_MATCH
    dry_runs: list[DryRunResult] = []
    quotas: list[Quota] = []
    for matcher in policy.matchers:
        if matcher.failed_condition(request, verdict):
            continue
        rule = matcher.rule
        if rule.limit:
            if (client := _counter_key(rule.per, request, verdict)) is not None:
                key = f"{matcher.name} {rule.limit} {client}"
                dry_run = policy.dry_run or rule.dry_run
                quotas.append(Quota(matcher.name, key, rule.limit, rule.message or "Too many requests", dry_run))
            continue
        outcome = _outcome(matcher, request, verdict)
        if rule.dry_run or policy.dry_run:
            dry_runs.append(DryRunResult(matcher.name, outcome.action))
        if not rule.dry_run:
            decision = Decision(Action.PASS, None, "the policy is in dry run") if policy.dry_run else outcome
            break
    if decision.render is not Render.NEVER:
        decision = decision._replace(path_rules=policy.path_rules_for(request, verdict))
    return decision._replace(dry_run=tuple(dry_runs), quotas=tuple(quotas)) if dry_runs or quotas else decision


def _counter_key(scope: ThrottleScope, request: RequestFacts, verdict: Verdict) -> str | None:
    if scope is ThrottleScope.ADDRESS:
        return client_network(request.client_ip) if request.client_ip else None
    # An impostor must not use up the allowance of the bot that it imitates.
    return f"{verdict.type} {verdict.name}" if scope is ThrottleScope.NAME else ""


def _outcome(matcher: RuleMatcher, request: RequestFacts, verdict: Verdict) -> Decision:
    rule = matcher.rule
    if rule.action is Action.BLOCK:
        message = rule.message or "Access denied"
        return Decision(rule.action, matcher.name, matcher.reason, status=rule.status, message=message)
    if rule.action is Action.PASS:
        return Decision(rule.action, matcher.name, matcher.reason)
    if request.method not in ("GET", "HEAD"):
        return Decision(Action.PASS, matcher.name, "only GET and HEAD are converted")
    if request.refuses_markdown:
        return Decision(Action.PASS, matcher.name, "Accept refuses Markdown")
    media_type = rule.media_type
    if media_type is MediaType.AUTO:
        media_type = MediaType.PLAIN if verdict.plain_text and not request.asks_for_markdown else MediaType.MARKDOWN
    chosen_by = _chosen_by(matcher, verdict)
    shared = chosen_by is ChosenBy.ACCEPT or (chosen_by is ChosenBy.USER_AGENT and matcher.shares_by_user_agent)
    return Decision(
        rule.action,
        matcher.name,
        matcher.reason,
        options=matcher.options,
        media_type=media_type.value,
        chosen_by=chosen_by,
        cache_mode=rule.cache.mode if shared else CacheMode.PRIVATE,
        max_age=rule.cache.max_age if shared else None,
        ignore_no_transform=rule.no_transform is NoTransformMode.IGNORE,
        render=rule.render,
    )


def _chosen_by(matcher: RuleMatcher, verdict: Verdict) -> ChosenBy:
    rule = matcher.rule
    if rule.accept and not matcher.has_client_condition:
        return ChosenBy.ACCEPT
    needed_verification = verdict.verified and rule.confidence and not rule.confidence.admits(NAMED)
    by_name_alone = verdict.declared and rule.verified is None and not needed_verification
    return ChosenBy.USER_AGENT if by_name_alone else ChosenBy.OTHER
