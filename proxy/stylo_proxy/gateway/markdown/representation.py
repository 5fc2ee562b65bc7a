"""The header rules of the Markdown response: what to ask the origin, what converts, and what to answer."""

import re
import sys
import time

from stylo_proxy.gateway.agents.addresses import in_link
from stylo_proxy.gateway.asgi import Headers, tokens, value_of, without
from stylo_proxy.gateway.convert.conversion import Document, Reason, Refusal
from stylo_proxy.gateway.markdown import codings
from stylo_proxy.gateway.markdown.freshness import directives, is_public, lifetime
from stylo_proxy.policy.decide import ChosenBy, Decision
from stylo_proxy.policy.format import Action, CacheMode

MAX_CARRIED = 1024  # proxies in front allow a response's headers as little as 4 KB
_HTML = (b"text/html", b"application/xhtml+xml")
_HTML_FIRST = b"text/html,application/xhtml+xml;q=0.9,*/*;q=0.8"
_CHARSET = re.compile(rb"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
_ASSET = re.compile(r"\.(?:css|m?js|json|map|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|otf|mp[34]|webm|pdf|zip)$")
_CONDITIONS = frozenset(b"range if-range if-match if-none-match if-modified-since if-unmodified-since".split())
_OF_THE_HTML = frozenset(
    b"content-type content-length content-encoding content-range content-location content-disposition content-md5 "
    b"content-digest repr-digest digest etag last-modified accept-ranges signature signature-input "
    b"x-content-type-options x-markdown-tokens x-original-tokens x-stylo-match".split()
)
# Each of these outranks Cache-Control in some cache, as does any header that ends in it.
_CACHING = frozenset(b"surrogate-control edge-control x-accel-expires expires pragma age date".split())


def page_request(request: Headers) -> Headers:
    """The client's request, turned into one for the whole HTML page."""
    headers = without(request, _CONDITIONS)
    accept, offered = value_of(request, b"accept"), value_of(request, b"accept-encoding")
    if b"markdown" in accept.lower():  # some origins answer that with 406
        headers = [*without(headers, {b"accept"}), (b"accept", _HTML_FIRST)]
    if offered:
        headers = [*without(headers, {b"accept-encoding"}), (b"accept-encoding", codings.decodable(offered))]
    return headers


def serves_own_request(method: str, request: Headers, status: int, response: Headers) -> bool:
    """Whether the reply to `page_request` is also what the client's own request would have got."""
    if status == 200 and (method == "HEAD" or not _CONDITIONS.isdisjoint(dict(request))):
        return False
    negotiated = status == 406 or not {b"accept", b"*"}.isdisjoint(tokens(value_of(response, b"vary")))
    return not negotiated or value_of(request, b"accept") == value_of(page_request(request), b"accept")


def media_type(response: Headers) -> bytes:
    return value_of(response, b"content-type").partition(b";")[0].partition(b",")[0].strip().lower()


def is_html(response: Headers) -> bool:
    return media_type(response) in _HTML


def charset(response: Headers) -> str | None:
    found = _CHARSET.search(value_of(response, b"content-type"))
    return found[1].decode().lower() if found else None


def coding(response: Headers) -> bytes:
    return value_of(response, b"content-encoding").strip().lower()


def objection(status: int, response: Headers, decision: Decision, max_bytes: int) -> Refusal | None:
    """Why this response cannot be converted, as far as its headers tell."""
    length = value_of(response, b"content-length")
    if status != 200:
        return Refusal(Reason.STATUS)
    if not is_html(response) or value_of(response, b"content-disposition").lower().startswith(b"attach"):
        return Refusal(Reason.NOT_HTML)
    if b"no-transform" in directives(response) and not decision.ignore_no_transform:
        return Refusal(Reason.NO_TRANSFORM)
    if coding(response) not in codings.DECODERS:
        return Refusal(Reason.ENCODING, coding(response).decode("latin-1"))
    if length.isdigit() and int(length) > max_bytes:
        return Refusal(Reason.TOO_LARGE, f"{int(length):,} bytes")
    return None


def could_be_page(path: str, status: int, response: Headers) -> bool:
    """A 304 has no type, yet must repeat its page's Vary."""
    kind = media_type(response)
    return kind in _HTML or (status == 304 and not kind and not _ASSET.search(path))


def has_alternate(status: int, response: Headers, decision: Decision) -> bool:
    """Whether the .md URL of this response would give Markdown, under the decision for that URL."""
    return decision.action is Action.MARKDOWN and not objection(status, response, decision, sys.maxsize)


def with_vary(headers: Headers, *names: bytes) -> Headers:
    stated = value_of(headers, b"vary")
    present = tokens(stated)
    missing = [name for name in names if name.lower() not in present]
    if not missing or b"*" in present:
        return headers
    return [*without(headers, {b"vary"}), (b"vary", b", ".join([stated, *missing] if present else missing))]


def markdown_headers(
    origin: Headers, document: Document, decision: Decision, anonymous: bool, page_url: str
) -> Headers:
    """All but those that depend on the coding. `page_url` is given at a .md URL."""
    headers = without(origin, _OF_THE_HTML)
    if policy := _cache_control(origin, decision, anonymous, document.expires):
        headers = [each for each in headers if each[0] not in _CACHING and not each[0].endswith(b"cache-control")]
        headers.append((b"cache-control", policy))
    headers += [
        (b"content-type", b"%s; charset=utf-8" % decision.media_type.encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"x-markdown-tokens", b"%d" % document.tokens),
        (b"x-original-tokens", b"%d" % document.html_tokens),
        (b"x-stylo-match", document.match.encode()),
    ]
    if robots := re.sub(r"[^!-~]+", " ", document.robots).strip():
        headers.append((b"x-robots-tag", robots[:MAX_CARRIED].encode()))
    canonical = in_link(document.canonical or page_url)
    if 0 < len(canonical) <= MAX_CARRIED and not re.search(rb'rel="?canonical', value_of(origin, b"link").lower()):
        headers.append((b"link", b'<%s>; rel="canonical"' % canonical))
    negotiated = [b"Accept-Encoding"] if page_url else [b"Accept", b"Accept-Encoding"]
    return with_vary(headers, *negotiated, *([b"User-Agent"] if decision.vary_user_agent else []))


def _cache_control(origin: Headers, decision: Decision, anonymous: bool, expires: float) -> bytes | None:
    """None leaves the origin's policy in force. No mode shares what the origin or the request marks as personal."""
    if decision.cache_mode is not CacheMode.PRIVATE and anonymous and is_public(origin):
        if decision.cache_mode is CacheMode.OVERRIDE:
            return b"public, max-age=%d" % (decision.max_age or 0)
        if not expires:
            return None
        now = time.time()  # the origin speaks of a rendered page's shell, not of its data
        return b"public, max-age=%d" % max(0, min(lifetime(origin, now), expires - now))
    if decision.chosen_by is ChosenBy.ACCEPT and b"no-store" not in directives(origin):
        return b"private, no-cache"
    return b"private, no-store"


def etag(document: Document, decision: Decision, coding: bytes) -> bytes:
    kind = b"md" if decision.media_type == "text/markdown" else b"txt"
    return b'"%s"' % b"-".join(filter(None, [kind, document.digest.encode(), coding]))


def status_for(request: Headers, tag: bytes) -> int:
    """The client's conditions, judged against the Markdown. Dates belong to the HTML, so they are ignored."""
    if (required := tokens(value_of(request, b"if-match"))) and not {b"*", tag}.intersection(required):
        return 412
    return 304 if {b"*", tag, b"w/" + tag}.intersection(tokens(value_of(request, b"if-none-match"))) else 200
