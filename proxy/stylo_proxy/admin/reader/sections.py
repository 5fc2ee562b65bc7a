"""The parts of a site that a page belongs to, and other pages in each on which to try a selector."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import SplitResult, parse_qsl, urlsplit

from stylo_extract.common import host_and_path
from stylo_proxy.admin.reader.models import OTHER_PAGES, Section
from stylo_proxy.site.listable import looks_like_page

_DEEPEST = 6
_PAGING_KEY = re.compile(r"(?:.*[_-])?(?:page|paged|pg|offset|start)", re.I)
_NOT_A_PAGE = re.compile(r"\.(?!html?$|php$|aspx?$|jsp$)[a-z]\w{0,4}$", re.I)


def sections_of(url: str, links: list[str]) -> tuple[list[Section], str]:
    """The sections from the whole site down to the page, and the likeliest: its folder, less any date or number."""
    path = host_and_path(url)[1]
    folders = path.rstrip("/").split("/")[1:-1][:_DEEPEST]
    prefixes = ["/".join(["", *folders[:depth], ""]) for depth in range(len(folders) + 1)]
    likeliest = next((depth for depth, name in enumerate(folders) if name.isdigit()), len(folders))
    # Pages of one kind mostly lie at one depth, and have names of about one length.
    linked = sorted(
        _others(url, links), key=lambda it: (abs(_depth(it) - _depth(path)), abs(len(it) - len(path)) // 12)
    )
    sections = [
        Section(glob=f"{prefix}*", others=[each for each in linked if each.startswith(prefix)][:OTHER_PAGES])
        for prefix in prefixes
    ]
    own = Section(glob=path, others=_same_path(path, linked)[:OTHER_PAGES])
    return [*sections, own], f"{prefixes[likeliest]}*"


def shares_path(url: str, links: list[str]) -> bool:
    """Whether other pages differ from this one only by their query, as at /doku.php?id=. Rules cannot see a query."""
    own = urlsplit(url)
    return bool(own.query) or any(link.query and link.path == own.path for link in _site_links(url, links))


def _depth(path: str) -> int:
    return path.rstrip("/").count("/")


def _others(url: str, links: list[str]) -> Iterator[str]:
    """A query may do something, so it is followed only if it names a page or has the keys of the page's own."""
    own = urlsplit(url)
    for link in dict.fromkeys(_site_links(url, links)):
        target = f"{link.path}?{link.query}".removesuffix("?")
        if link.path != own.path:
            is_safe = not link.query
        else:
            is_safe = _keys(link.query) == _keys(own.query) or looks_like_page(target, any_query=False)
        if is_safe and (link.path, link.query) != (own.path, own.query):
            yield target


def _keys(query: str) -> frozenset[str]:
    """Without those that give a listing's page number, which its first page need not have."""
    pairs = parse_qsl(query, keep_blank_values=True)
    return frozenset(key for key, value in pairs if not (_PAGING_KEY.fullmatch(key) and value.isdigit()))


def _same_path(path: str, linked: list[str]) -> list[str]:
    """One page for each set of query keys comes first, since a blog's `?paged=2` says nothing of its `?p=7`."""
    targets = [each for each in linked if each.partition("?")[0] == path]
    kinds = {_keys(each.partition("?")[2]): each for each in reversed(targets)}
    return list(dict.fromkeys([*kinds.values(), *targets]))


def _site_links(url: str, links: list[str]) -> Iterator[SplitResult]:
    """Those of a page's links that lead to pages of the same site."""
    site = urlsplit(url)
    for href in links:
        with suppress(ValueError):
            link = urlsplit(href)
            if link.netloc == site.netloc and link.path and not _NOT_A_PAGE.search(link.path):
                yield link._replace(scheme=site.scheme)
