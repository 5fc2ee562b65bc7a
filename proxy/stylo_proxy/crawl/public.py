"""Which crawled pages llms.txt and an export may hold."""

from collections.abc import Iterator
from urllib.parse import unquote

import httpx

from stylo_extract.page.metadata import read_metadata
from stylo_extract.page.parse import parse
from stylo_extract.page.titles import declared_title
from stylo_extract.page.tree import text_of
from stylo_proxy.crawl.crawler import Crawler, Fetched
from stylo_proxy.crawl.listing import Entry, shortened
from stylo_proxy.crawl.robots import parse_robots
from stylo_proxy.gateway.asgi import value_of
from stylo_proxy.gateway.markdown.freshness import directives, is_public

MAX_PATH = 500


def public_pages(crawler: Crawler, limit: int, left_out: list[str]) -> Iterator[tuple[Fetched, Entry]]:
    """Those that the site offers to every crawler, each once. `left_out` gets the others, each with its reason."""
    seen: set[object] = set()
    robots = None
    for fetched in crawler.pages(limit):
        robots = robots or parse_robots(crawler.robots_txt, "*")  # the group for our own crawler may allow more
        path = httpx.URL(fetched.url).raw_path.decode()
        page = parse(fetched.html, fetched.url, fetched.charset)
        title = declared_title(page) or next(map(text_of, page.body.iter("h1")), "")
        about = read_metadata(page, title)
        stated = directives(fetched.headers)
        faults = {
            "it is noindex": fetched.noindex,
            "it has a query string": "?" in path,
            "its address is too long": len(path) > MAX_PATH,
            "robots.txt disallows it": not robots.allows(path),
            "it sets a cookie": value_of(fetched.headers, b"set-cookie"),
            "its headers forbid a shared cache to keep it": not is_public(fetched.headers),
            "it is no-transform": b"no-transform" in stated,
        }
        if fault := next((fault for fault, holds in faults.items() if holds), None):
            left_out.append(f"{path[:MAX_PATH]}: {fault}")
            continue
        spellings = {path, (path.removesuffix("index.html").rstrip("/"), page.checksum)}
        if seen & spellings:
            continue
        seen |= spellings
        title = shortened(title, 120) or shortened(unquote(path), 120)
        yield fetched, Entry(path, title, shortened(about.description, 250), shortened(about.site, 120))
