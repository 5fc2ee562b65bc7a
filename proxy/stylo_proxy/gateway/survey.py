"""Crawls a site for the pages that llms.txt may list. The gateway runs this as a process of its own."""

import json
import os
import pickle
import ssl
import sys
from collections.abc import Iterator
from urllib.parse import unquote

import httpx

from stylo_extract.page.metadata import read_metadata
from stylo_extract.page.parse import parse
from stylo_extract.page.titles import declared_title
from stylo_extract.page.tree import text_of
from stylo_proxy.crawler import Crawler, CrawlError, Fetched
from stylo_proxy.gateway import forwarding
from stylo_proxy.gateway.asgi import value_of
from stylo_proxy.gateway.freshness import directives, is_public
from stylo_proxy.gateway.listing import Entry, shortened
from stylo_proxy.robots import parse_robots
from stylo_proxy.settings import OriginSettings

MAX_PAGES = 500
MAX_PATH = 500
NICENESS = 10
STRANGER = b"192.0.2.1"  # an origin may show more to a request that seems to come from its own network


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
            # The crawler has read only the first robots tag.
            "it is noindex": fetched.noindex
            or {"noindex", "none"} & set(about.robots.lower().replace(",", " ").split()),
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


class ToOrigin(httpx.HTTPTransport):
    """Sends every request to the origin, as the relay would, whatever its URL names."""

    def __init__(self, origin: OriginSettings) -> None:
        super().__init__(verify=ssl.create_default_context(cafile=origin.origin_ca))
        self._origin, self._url = origin, httpx.URL(origin.origin or "")

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        origin, url = self._origin, request.url
        host = (origin.origin_host or "").encode() or forwarding.host_for_origin(url.netloc, self._url.netloc)
        headers = request.headers.copy()
        headers.update({b"host": host, b"x-forwarded-host": url.netloc, b"x-forwarded-proto": url.raw_scheme})
        headers.update({b"x-forwarded-for": STRANGER})
        extensions = {**request.extensions, "sni_hostname": origin.origin_tls_name or self._url.host}
        target = self._url.copy_with(raw_path=url.raw_path)
        response = super().handle_request(httpx.Request("GET", target, headers=headers, extensions=extensions))
        answered = [(name.lower(), value) for name, value in response.headers.raw]
        site = f"{url.scheme}://{url.netloc.decode()}"
        response.headers = httpx.Headers(forwarding.response_headers(answered, origin.origin or "", host, site))
        return response


def main() -> None:
    """Writes a line of JSON for each page, or one string that says why the site cannot be crawled."""
    os.nice(NICENESS)
    origin, site = pickle.load(sys.stdin.buffer)
    # A site's sitemap and links may use the name that the origin knows itself by.
    aliases = [origin.origin, *([f"//{origin.origin_host}"] if origin.origin_host else [])]
    left_out: list[str] = []
    try:
        crawler, entry = Crawler(f"{site}/", transport=ToOrigin(origin), aliases=aliases), None
        for _, entry in public_pages(crawler, MAX_PAGES, left_out):
            print(json.dumps(entry), flush=True)
        if not entry:
            raise CrawlError("; ".join(["no page is public", *left_out[:2], *crawler.failures[:2]]))
    except CrawlError as error:
        print(json.dumps(shortened(str(error), 500)), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
