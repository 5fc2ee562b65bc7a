"""A crawl's requests: one at a time, with pauses, without cookies, and never to another host."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache

import httpx

from stylo_extract.api import absolute_url
from stylo_proxy.detect.address import ANONYMOUS_ADDRESS
from stylo_proxy.http.budget import ByteBudget
from stylo_proxy.http.fetch import FetchError, FetchResult, HttpClient, ResponseTooLarge
from stylo_proxy.http.messages import REDIRECT_STATUSES
from stylo_proxy.http.prefixes import split_prefix, without_prefix
from stylo_proxy.site.robots import RobotsFile
from stylo_proxy.site.scope import CrawlScope

AGENT = "stylo-warm"
MAX_REDIRECTS = 5
MAX_CACHED_LINKS = 8192  # a site's menus repeat on every page
MAX_URL = 2048
_HEADERS = {
    "User-Agent": AGENT,
    "Accept": "text/html, application/xhtml+xml, */*;q=0.1",
    "X-Forwarded-For": ANONYMOUS_ADDRESS,  # an origin may show more to its own machine
}
_REQUEST_SECONDS = 30
_MAX_ROBOTS_BYTES = 8 << 20
_MAX_BACKOFF_SECONDS = 30
_CRAWLER_FILE = re.compile(r"robots|sitemap|\.xml(\.gz)?$", re.IGNORECASE)


class CrawlError(Exception):
    """A URL, or the whole site, cannot be crawled. The message is for the operator."""


class OriginUnavailable(CrawlError):
    """The site did not answer, or asked to be left alone for now."""


class SiteFetcher:
    """Fetches the paths of the site that `start` is on. `delay` is None where no pause is ever needed.

    `aliases` are other names of the same site. A link to one of them is fetched from `start`'s host. With
    `any_port`, so is a link to another port of that host.
    """

    def __init__(
        self,
        start: str,
        scope: CrawlScope,
        delay: float | None,
        client: HttpClient | None = None,
        aliases: Iterable[str] = (),
        any_port: bool = False,
    ) -> None:
        try:
            self.start = httpx.URL(start).copy_with(fragment=None)
        except httpx.InvalidURL as error:
            raise CrawlError(f"{start}: {error}") from None
        if self.start.scheme not in ("http", "https") or not self.start.host:
            raise CrawlError(f"{start} is not a URL; begin it with https://")
        self.scope = scope
        self.robots: RobotsFile | None = None
        self.extra_pause = 0.0  # the gateway raises it while it is busy
        self._delay = delay
        self._backoff = 0.0
        self._ready_at = 0.0
        self._turn = asyncio.Lock()
        self._client = client or HttpClient()
        self._aliases = {httpx.URL(alias).netloc: split_prefix(alias)[1] for alias in aliases}  # with their prefixes
        self._any_port = any_port
        self._cached_path = lru_cache(MAX_CACHED_LINKS)(self._path_on_site)

    async def aclose(self) -> None:
        await self._client.aclose()

    def url_of(self, path: str) -> httpx.URL:
        return self.start.copy_with(raw_path=(self.scope.root + path).encode())

    def path_of(self, url: str) -> str:
        """The path and query of an absolute URL. Empty if it is not on the site."""
        return self._cached_path(url) if len(url) <= MAX_URL else ""

    def resolve(self, href: str, base: str) -> str:
        """Like `path_of`, for a reference that may be relative."""
        return self.path_of(absolute_url(href, base) or "")

    def redirect_target(self, result: FetchResult) -> str:
        is_redirect = result.status in REDIRECT_STATUSES and "location" in result.headers
        return self.resolve(result.headers["location"], result.url) if is_redirect else ""

    def why_excluded(self, path: str) -> str:
        """Why the scope or robots.txt rules out this path, or nothing."""
        is_allowed = not self.robots or self.robots.rules_for(AGENT).allows(path)
        return self.scope.why_excluded(path) or ("" if is_allowed else "robots.txt disallows it")

    def may_read_file(self, path: str) -> bool:
        """robots.txt and sitemaps need not be public."""
        name = path.partition("?")[0].rpartition("/")[2]
        return bool(_CRAWLER_FILE.search(name)) or not self.scope.why_excluded(path)

    async def get(self, path: str, max_bytes: int, conditions: Mapping[str, str], only_html: bool) -> FetchResult:
        """Raises CrawlError. The body is read only if the status is 200."""

        def wants_body(response: httpx.Response) -> bool:
            is_html = "html" in response.headers.get("content-type", "").lower()
            if response.status_code == 200 and (is_html or not only_html):
                return True
            return response.status_code == 304  # it has none, and reading that keeps the connection

        async with self._turn:
            await asyncio.sleep(max(0, self._ready_at + self.extra_pause - time.monotonic()))
            url = self.url_of(path)
            result = None
            try:
                headers = {**_HEADERS, **conditions}
                budget = ByteBudget(max_bytes)
                result = await self._client.fetch(url, headers, _REQUEST_SECONDS, budget, wants_body=wants_body)
            except FetchError as error:
                kind = CrawlError if isinstance(error, ResponseTooLarge) else OriginUnavailable
                raise kind(f"{url.copy_with(userinfo=b'')}: {error}") from None
            finally:
                self._ready_at = time.monotonic() + self._pause_after(result)
        is_to_https = result.headers.get("location", "").startswith("https:") and self.redirect_target(result) == path
        if is_to_https and url.scheme == "http" and not url.port:
            self.start = self.start.copy_with(scheme="https")
            return await self.get(path, max_bytes, conditions, only_html)
        return result

    async def get_file(self, path: str, max_bytes: int) -> FetchResult:
        """robots.txt or a sitemap. A redirect that may not be followed is the result."""
        for _ in range(MAX_REDIRECTS + 1):
            result = await self.get(path, max_bytes, {}, only_html=False)
            path = self.redirect_target(result)
            if not (path and self.may_read_file(path)):
                break
        return result

    async def status_of(self, path: str) -> int | None:
        """None if the path may not be fetched, or the request fails."""
        if not self.robots or self.why_excluded(path):
            return None
        try:
            return (await self.get(path, _MAX_ROBOTS_BYTES, {}, only_html=True)).status
        except CrawlError:
            return None

    async def read_robots(self) -> RobotsFile:
        """A site with no robots.txt allows everything. One whose robots.txt cannot be read allows nothing."""
        result = await self.get_file("/robots.txt", _MAX_ROBOTS_BYTES)
        if is_temporary(result.status):
            raise OriginUnavailable(f"robots.txt answered {result.status}, which forbids crawling; try again later")
        path = self.scope.path_of(httpx.URL(result.url)).partition("?")[0]
        if 300 <= result.status < 400 or (path != "/robots.txt" and result.body.lstrip().startswith(b"<")):
            target = result.headers.get("location", path)
            fix = "serve the file at /robots.txt on this host"
            raise CrawlError(f"robots.txt redirects to {target:.200}, so its rules are unknown; {fix}")
        self.robots = RobotsFile(result.body.decode(errors="replace"), split_prefix(self.scope.site or "")[1])
        self._ready_at = max(self._ready_at, time.monotonic() + self._pause_after(result))
        return self.robots

    def _pause_after(self, result: FetchResult | None) -> float:
        """Unless the delay is zero, a slow origin gets as long a rest as its answer took."""
        if self._delay is None:
            return 0
        if result and result.status in (429, 503):
            asked = result.headers.get("retry-after", "")[:6]
            self._backoff = min(_MAX_BACKOFF_SECONDS, max(1, 2 * self._backoff, int(asked) if asked.isdecimal() else 0))
        else:
            self._backoff /= 2
        crawl_delay = self.robots.rules_for(AGENT).delay if self.robots else 0
        return max(self._delay, crawl_delay, self._backoff, result.seconds if result and self._delay else 0)

    def _path_on_site(self, absolute: str) -> str:
        try:
            url = httpx.URL(absolute)
        except (httpx.InvalidURL, ValueError):
            return ""
        is_own = (url.raw_host, url.port) == (self.start.raw_host, self.start.port)
        prefix = self.scope.root if is_own else self._aliases.get(url.netloc)
        if prefix is None and self._any_port and url.raw_host == self.start.raw_host:
            prefix = self.scope.root
        if url.scheme not in ("http", "https") or prefix is None:
            return ""
        return without_prefix(url.raw_path.decode().removesuffix("?"), prefix) or ""


def is_temporary(status: int) -> bool:
    return status >= 500 or status == 429
