"""Crawls a site for the pages that llms.txt may list. The gateway runs this as a process of its own."""

import json
import os
import pickle
import ssl
import sys
from contextlib import closing

import httpx

from stylo_proxy.crawl.crawler import Crawler, CrawlError
from stylo_proxy.crawl.listing import shortened
from stylo_proxy.crawl.public import public_pages
from stylo_proxy.crawl.scripts import Scripts
from stylo_proxy.gateway.asgi import lowered
from stylo_proxy.gateway.stranger import Stranger
from stylo_proxy.policy.rules import Policy
from stylo_proxy.settings import OriginSettings

MAX_PAGES = 500
NICENESS = 10


class ToOrigin(httpx.HTTPTransport):
    def __init__(self, origin: OriginSettings, site: str) -> None:
        super().__init__(verify=ssl.create_default_context(cafile=origin.origin_ca))
        self._stranger = Stranger(origin, site, site.partition("//")[2])

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        sent = self._stranger.request("GET", request.url, lowered(request.headers.raw))
        sent.extensions = {**request.extensions, **sent.extensions}
        response = super().handle_request(sent)
        response.headers = httpx.Headers(self._stranger.response_headers(lowered(response.headers.raw)))
        return response


def main() -> None:
    """Writes a line of JSON for each page, or one string that says why the site cannot be crawled."""
    os.nice(NICENESS)
    origin, site, rules, settings = pickle.load(sys.stdin.buffer)
    # A site's sitemap and links may use the name that the origin knows itself by.
    aliases = [origin.origin, *([f"//{origin.origin_host}"] if origin.origin_host else [])]
    left_out: list[str] = []
    try:
        with closing(Scripts(Policy(rules), settings, site, origin)) as scripts:
            crawler, entry = Crawler(f"{site}/", scripts, transport=ToOrigin(origin, site), aliases=aliases), None
            for _, entry in public_pages(crawler, MAX_PAGES, left_out):
                print(json.dumps(entry), flush=True)
        if not entry:
            raise CrawlError("; ".join(["no page is public", *left_out[:2], *crawler.failures[:2]]))
    except CrawlError as error:
        print(json.dumps(shortened(str(error), 500)), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
