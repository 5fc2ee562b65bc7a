"""How a page's URL and its `.md` URL name each other."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote, urljoin, urlsplit

from stylo_proxy.detect.verdict import Verdict
from stylo_proxy.gateway.asgi import Headers, value_of
from stylo_proxy.policy.decide import ChosenBy, Decision, decide
from stylo_proxy.policy.format import Action, CacheMode, MediaType
from stylo_proxy.policy.request import Request
from stylo_proxy.policy.rules import Matcher, Policy

MAX_ANNOUNCED = 512  # a proxy in front answers 502 to headers that outgrow its buffer
_SEPARATOR = re.compile(r"[/\\]")


def markdown_path(path: str) -> str:
    return path + ("index.md" if path.endswith("/") else ".md")


def page_paths(path: str) -> list[str]:
    """The pages that a `.md` path may stand for, likeliest first.

    All lie in the folder of the `.md` path, so whatever guards that folder in front of us has seen the request.
    """
    stem = path.removesuffix(".md")
    folder, _, name = stem.rpartition("/")
    if name == "index":
        return [f"{folder}/", f"{stem}.html", stem]
    if name == "index.html":
        return [stem, f"{folder}/"]
    if not _SEPARATOR.split(unquote(name))[-1].strip("."):
        return []
    return [stem] if name.endswith((".html", ".htm", ".php")) else [stem, f"{stem}.html"]


def moved_to(page_url: str, status: int, location: str) -> str:
    """The `.md` path and query of a page's new address. A passing redirect, as to a login, names no new address."""
    try:
        old, new = urlsplit(page_url), urlsplit(urljoin(page_url, location))
    except ValueError:
        return ""
    is_on_site = new.netloc.lower() == old.netloc and new.path.startswith("/") and not new.path.startswith("//")
    if not (location and is_on_site and (status in (301, 308) or new.path == f"{old.path}/")):
        return ""
    return markdown_path(new.path) + (f"?{new.query}" if new.query else "")


def in_link(url: str) -> bytes:
    return quote(url, safe="%/:?#[]@!$&'()*+,;=").encode()


def with_alternate(response: Headers, path: str, query: str) -> Headers:
    """The link has no host, so it is right behind any proxy, and a forged Host cannot reach a cache through it."""
    target = in_link(markdown_path(path) + (f"?{query}" if query else ""))
    if len(target) > MAX_ANNOUNCED or path.startswith("//") or b"text/markdown" in value_of(response, b"link"):
        return response
    return [*response, (b"link", b'<%s>; rel="alternate"; type="text/markdown"' % target)]


def as_if_asked(policy: Policy, page: Request, verdict: Verdict) -> Decision:
    """What this client would get, had it asked for the page's Markdown by Accept. It names no throttle to count."""
    ask = _remembered if len(page.host) + len(page.path) <= MAX_ANNOUNCED else _ask
    return ask(policy, page.host, page.path, page.method, verdict)


def _ask(policy: Policy, host: str, path: str, method: str, verdict: Verdict) -> Decision:
    return decide(policy, Request(host, path, True, method), verdict)._replace(quotas=())


_remembered = lru_cache(maxsize=2048)(_ask)  # every page that a person opens asks this, for its Link


def matcher_of(policy: Policy, decision: Decision) -> Matcher | None:
    return next((matcher for matcher in policy.matchers if matcher.name == decision.rule), None)


def at_markdown_url(policy: Policy, page: Request, verdict: Verdict) -> Decision:
    decision = decide(policy, page._replace(asks_for_markdown=True), verdict)
    if decision.action is not Action.MARKDOWN or not (matcher := matcher_of(policy, decision)):
        return decision
    if matcher.rule.media_type is MediaType.AUTO and verdict.plain_text and not page.asks_for_markdown:
        plain = MediaType.PLAIN.value
        return decision._replace(media_type=plain, chosen_by=ChosenBy.OTHER, cache_mode=CacheMode.PRIVATE)
    if matcher.tests_the_client or "cache" in matcher.rule.model_fields_set:
        return decision
    # No HTML lives at this URL, so a shared cache has nothing to mix it with.
    return decision._replace(cache_mode=CacheMode.RESPECT)
