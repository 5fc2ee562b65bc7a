"""The parts of a site that a page belongs to, and other pages in each on which to try a selector."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from stylo_extract.hosts import host_and_path
from stylo_extract.page.parse import Page
from stylo_extract.page.urls import absolute
from stylo_proxy.admin.reader.models import OTHER_PAGES, Section

_DEEPEST = 6
_NOT_A_PAGE = re.compile(r"\.(?!html?$|php$|aspx?$|jsp$)[a-z]\w{0,4}$", re.I)


def sections_of(page: Page) -> tuple[list[Section], str]:
    """From the whole site down to the page itself, and the likeliest: its folder, less any date or number."""
    path = host_and_path(page.url)[1]
    folders = path.rstrip("/").split("/")[1:-1][:_DEEPEST]
    prefixes = ["/".join(["", *folders[:depth], ""]) for depth in range(len(folders) + 1)]
    likeliest = next((depth for depth, name in enumerate(folders) if name.isdigit()), len(folders))
    # Pages of one kind mostly lie at one depth, and have names of about one length.
    linked = sorted(
        _linked(page, path), key=lambda it: (abs(_depth(it) - _depth(path)), abs(len(it) - len(path)) // 12)
    )
    sections = [
        Section(glob=f"{prefix}*", others=[each for each in linked if each.startswith(prefix)][:OTHER_PAGES])
        for prefix in prefixes
    ]
    return [*sections, Section(glob=path, others=[])], f"{prefixes[likeliest]}*"


def _depth(path: str) -> int:
    return path.rstrip("/").count("/")


def _linked(page: Page, own: str) -> dict[str, None]:
    """Only what any crawler would fetch: an address with a query, or marked nofollow, may do something."""
    paths: dict[str, None] = {}
    site = urlsplit(page.url or "").netloc
    for anchor in page.body.iter("a"):
        with suppress(ValueError):
            link = urlsplit(absolute(anchor.get("href", ""), page.base) or "")
            plain = not link.query and "nofollow" not in anchor.get("rel", "").lower()
            if plain and link.netloc == site and link.path not in (own, "") and not _NOT_A_PAGE.search(link.path):
                paths[link.path] = None
    return paths
