"""Builds the HTTP response for converted Markdown: headers, caching policy, validators and compression."""

import re
import time
from functools import partial

from stylo_proxy.conversion.cache import ConversionCache
from stylo_proxy.conversion.privacy import is_public
from stylo_proxy.conversion.types import Converted, MarkdownPage, PageRequest
from stylo_proxy.http import codings
from stylo_proxy.http.headers import (
    Headers,
    cache_directives,
    tokens,
    uncacheable,
    value_of,
    with_cache_control,
    with_vary,
    without,
)
from stylo_proxy.http.messages import RequestHead, Response, quote_url, text_response
from stylo_proxy.policy.decide import ChosenBy, Decision
from stylo_proxy.policy.format import CacheMode

# Proxies in front allow a response's headers as little as 4 KB in all.
MAX_VALUE_BYTES = 1024
MAX_OPT_OUT_BYTES = 1536
MIN_COMPRESSED_BYTES = 256
_CANONICAL = re.compile(rb'rel="?canonical', re.IGNORECASE)
_ABOUT_THE_HTML = frozenset(
    b"content-type content-length content-encoding content-range content-location content-disposition content-md5 "
    b"content-digest repr-digest digest etag last-modified accept-ranges signature signature-input "
    b"x-content-type-options x-markdown-tokens x-original-tokens x-stylo-match".split()
)


async def markdown_response(
    converted: Converted, page: PageRequest, request: RequestHead, cache: ConversionCache, has_own_url: bool = False
) -> Response:
    """`has_own_url` says that the request's URL is for the Markdown alone, and not the page's."""
    markdown = converted.markdown
    offer = value_of(request.headers, b"accept-encoding")
    coding = codings.preferred(offer) if len(markdown.body) >= MIN_COMPRESSED_BYTES else b""
    kind = b"md" if page.decision.media_type == "text/markdown" else b"txt"
    etag = b'"%s"' % b"-".join(filter(None, [kind, markdown.digest.encode(), coding]))
    headers = [*markdown_headers(converted.origin_headers, markdown, page, has_own_url), (b"etag", etag)]
    # Conditions are judged against the Markdown. Dates belong to the HTML, so they are ignored.
    if (required := tokens(value_of(request.headers, b"if-match"))) and not {b"*", etag}.intersection(required):
        return text_response(412, "Precondition Failed")
    if {b"*", etag, b"w/" + etag}.intersection(tokens(value_of(request.headers, b"if-none-match"))):
        return Response(304, without(headers, {b"content-type"}))
    body = markdown.body
    if coding:
        body = await _compressed(markdown, coding, cache)
        headers.append((b"content-encoding", coding))
    headers.append((b"content-length", b"%d" % len(body)))
    return Response(200, headers, b"" if request.method == "HEAD" else body)


def markdown_error_response(
    status: int, text: str, origin: Headers, decision: Decision, request: RequestHead
) -> Response:
    """Markdown of our own in place of an HTML body. It may name pages that not every client may see."""
    body = text.encode()
    headers = [
        *uncacheable(without(origin, _ABOUT_THE_HTML)),
        (b"content-type", b"%s; charset=utf-8" % decision.media_type.encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"content-length", b"%d" % len(body)),
    ]
    return Response(status, with_vary(headers, b"Accept"), b"" if request.method == "HEAD" else body)


async def _compressed(markdown: MarkdownPage, coding: bytes, cache: ConversionCache) -> bytes:
    key = f"{markdown.digest} {coding.decode()}"
    if not (body := cache.get(key, bytes)):
        body = await codings.in_thread(partial(codings.ENCODERS[coding], markdown.body))
        if not markdown.has_expired:
            cache.put(key, body)
    return body


def markdown_headers(origin: Headers, markdown: MarkdownPage, page: PageRequest, has_own_url: bool = False) -> Headers:
    """All of the response's headers but those that depend on the content coding."""
    headers = without(origin, _ABOUT_THE_HTML)
    if markdown.opt_outs:
        opt_outs = _opt_out_headers(markdown)
        # The page's own TDM statement outranks the origin's header. Robots directives add up.
        headers = without(headers, dict(opt_outs).keys() - {b"x-robots-tag"}) + opt_outs
    if policy := _cache_control(origin, page, markdown.expires):
        headers = with_cache_control(headers, policy)
    headers += [
        (b"content-type", b"%s; charset=utf-8" % page.decision.media_type.encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"x-markdown-tokens", b"%d" % markdown.tokens),
        (b"x-original-tokens", b"%d" % markdown.html_tokens),
        (b"x-stylo-match", markdown.match.encode()),
    ]
    canonical = quote_url(markdown.canonical or (page.url if has_own_url else ""))
    if 0 < len(canonical) <= MAX_VALUE_BYTES and not _CANONICAL.search(value_of(origin, b"link")):
        headers.append((b"link", b'<%s>; rel="canonical"' % canonical))
    negotiated = [b"Accept-Encoding"] if has_own_url else [b"Accept", b"Accept-Encoding"]
    return with_vary(headers, *negotiated, *([b"User-Agent"] if page.decision.vary_user_agent else []))


def _opt_out_headers(markdown: MarkdownPage) -> Headers:
    headers = []
    bytes_left = MAX_OPT_OUT_BYTES
    for name, text in markdown.opt_outs:
        value = re.sub(r"[^!-~]+", " ", text).strip()[:MAX_VALUE_BYTES]
        if value and len(name) + len(value) <= bytes_left:
            bytes_left -= len(name) + len(value)
            headers.append((name.encode(), value.encode()))
    return headers


def _cache_control(origin: Headers, page: PageRequest, expires: float) -> bytes | None:
    """None leaves the origin's policy in force. No mode shares what the origin or the request marks as personal."""
    decision = page.decision
    if decision.cache_mode is not CacheMode.PRIVATE and page.is_anonymous and is_public(origin):
        if decision.cache_mode is CacheMode.OVERRIDE:
            return b"public, max-age=%d" % (decision.max_age or 0)
        if not expires:
            return None
        # The origin speaks of a rendered page's shell, not of its data.
        return b"public, max-age=%d" % max(0, min(_max_age(origin), expires - time.time()))
    if decision.chosen_by is ChosenBy.ACCEPT and b"no-store" not in cache_directives(origin):
        return b"private, no-cache"
    return b"private, no-store"


def _max_age(origin: Headers) -> int:
    directives = cache_directives(origin)
    seconds = directives.get(b"s-maxage", directives.get(b"max-age", b""))
    return int(seconds[:12]) if seconds.isdigit() and b"no-cache" not in directives else 0
