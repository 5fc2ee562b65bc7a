"""The decision for a page whose Markdown is asked for by URL, and not by Accept."""

from functools import lru_cache

from stylo_proxy.detect.verdict import Verdict
from stylo_proxy.policy.decide import ChosenBy, Decision, decide
from stylo_proxy.policy.format import Action, CacheMode, MediaType
from stylo_proxy.policy.request import RequestFacts
from stylo_proxy.policy.rules import Policy, RuleMatcher

MAX_CACHED_URL = 512


def decide_as_if_asked(policy: Policy, page: RequestFacts, verdict: Verdict) -> Decision:
    """The decision if this client had asked for the page's Markdown by Accept. It carries no quotas."""
    is_short = len(page.host) + len(page.path) <= MAX_CACHED_URL
    decide_for = _decide_cached if is_short else _decide_without_quotas
    return decide_for(policy, page.method, page.host, page.path, page.other_paths, verdict)


def _decide_without_quotas(
    policy: Policy, method: str, host: str, path: str, other_paths: tuple[str, ...], verdict: Verdict
) -> Decision:
    asking = RequestFacts(host, path, asks_for_markdown=True, method=method, other_paths=other_paths)
    return decide(policy, asking, verdict)._replace(quotas=())


_decide_cached = lru_cache(maxsize=2048)(_decide_without_quotas)  # every page that a person opens needs it for its Link


def matcher_of(policy: Policy, decision: Decision) -> RuleMatcher | None:
    return next((matcher for matcher in policy.matchers if matcher.name == decision.rule), None)


def decide_at_markdown_url(policy: Policy, page: RequestFacts, verdict: Verdict, shareable: bool) -> Decision:
    """The decision at a URL that itself asks for Markdown. It is `shareable` if no HTML has the same path."""
    decision = decide(policy, page._replace(asks_for_markdown=True, refuses_markdown=False), verdict)
    if decision.action is not Action.MARKDOWN or not (matcher := matcher_of(policy, decision)):
        return decision
    if matcher.rule.media_type is MediaType.AUTO and verdict.plain_text and not page.asks_for_markdown:
        plain = MediaType.PLAIN.value
        return decision._replace(media_type=plain, chosen_by=ChosenBy.OTHER, cache_mode=CacheMode.PRIVATE)
    if not shareable:
        return decision._replace(cache_mode=CacheMode.PRIVATE)
    if matcher.has_client_condition or "cache" in matcher.rule.model_fields_set:
        return decision
    # No HTML lives at this URL, so a shared cache has nothing to mix it with.
    return decision._replace(cache_mode=CacheMode.RESPECT)
