"""Which URLs a crawl follows, and which pages the index and an export may hold: those offered to every crawler."""

import re

from stylo_proxy.conversion.privacy import is_public
from stylo_proxy.http.headers import Headers, cache_directives, value_of
from stylo_proxy.policy.decide import Decision

MAX_PATH = 1000
NOINDEX = {"noindex", "none"}
NOFOLLOW = {"nofollow", "none"}
_NOT_PAGES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".zip", ".gz", ".css", ".mp4", ".txt")
# Without URL rewriting, wikis and blogs name a page by one such parameter. Others sort, filter, edit or track.
_PAGE_QUERY = re.compile(r"(id|title|p|page_id)=[^&;]+")
_IMAGE_PREVIEW = re.compile(r"max-image-preview\s*+:\s*+\w+")  # its value `none` is not the directive `none`


def looks_like_page(target: str, any_query: bool) -> bool:
    path, _, query = target.partition("?")
    is_page_query = any_query or not query or _PAGE_QUERY.fullmatch(query)
    return bool(is_page_query) and not path.lower().endswith(_NOT_PAGES) and len(target) <= MAX_PATH


def indexed_forms(target: str) -> set[str]:
    """The paths under which the index may hold the page that a visitor asked for with any query."""
    path, _, query = target.partition("?")
    naming = next(filter(_PAGE_QUERY.fullmatch, query.split("&")), "")
    forms = target, f"{path}?{naming}" if naming else path, path
    return {form for form in forms if looks_like_page(form, any_query=True)}


def robots_directives(headers: Headers, meta: str) -> set[str]:
    in_header = value_of(headers, b"x-robots-tag").decode("latin-1")
    directives = _IMAGE_PREVIEW.sub("", f"{meta} {in_header}".lower())
    return set(directives.replace(",", " ").split())


def why_unlisted(headers: Headers, directives: set[str], decision: Decision, is_declared_public: bool) -> str:
    """Empty for a page that may be listed. Many sites send cookies and forbid caching even on their public pages."""
    reasons = {
        "it is noindex": not directives.isdisjoint(NOINDEX),
        "it sets a cookie": not is_declared_public and value_of(headers, b"set-cookie"),
        "its headers forbid a shared cache to keep it": not (is_declared_public or is_public(headers)),
        "it is no-transform": b"no-transform" in cache_directives(headers) and not decision.ignore_no_transform,
        "it is a download": value_of(headers, b"content-disposition").lower().startswith(b"attach"),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
