"""Fetches a page for a preview. Requests go through a relay, which can connect to the configured origins alone."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote, urljoin

from stylo_extract.common import compile_globs, host_and_path, host_name
from stylo_proxy.admin.errors import Problem
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.body import decode_body, read_body
from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.detect.address import ANONYMOUS_ADDRESS, ClientInfo
from stylo_proxy.detect.verdict import NAMED, ClientType, Verdict
from stylo_proxy.http.budget import ByteBudget
from stylo_proxy.http.headers import VISIBLE_ASCII, Headers, charset_of, is_html, location_of, media_type
from stylo_proxy.http.messages import RequestHead, Response
from stylo_proxy.http.prefixes import split_prefix, without_prefix
from stylo_proxy.settings import Settings
from stylo_proxy.upstream.origin import OriginError
from stylo_proxy.upstream.relay import Relay, RelayOrigin

MAX_REDIRECTS = 5
MAX_FETCHES = 6
FETCH_SECONDS = 20
CRAWLER = Verdict(ClientType.AI_CRAWLER, "GPTBot", NAMED, (), declared=True)
_URL = re.compile(r"(https?)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class PageUrl:
    """A page as a visitor would ask for it."""

    scheme: str
    authority: str
    target: str

    @classmethod
    def of(cls, url: str) -> "PageUrl | None":
        if not (found := _URL.fullmatch(url)) or not (name := host_name(found[2])):
            return None
        scheme = found[1].lower()
        port = re.search(r":\d+$", found[2])
        authority = name + port[0] if port and port[0] != {"http": ":80", "https": ":443"}[scheme] else name
        target = quote(found[3].partition("#")[0], safe=VISIBLE_ASCII, errors="replace")
        return cls(scheme, authority, target if target.startswith("/") else f"/{target}")

    @property
    def host(self) -> str:
        return host_name(self.authority) or ""

    @property
    def site(self) -> str:
        return f"{self.scheme}://{self.authority}"


@dataclass(frozen=True)
class PreviewPage:
    """A page or asset from the origin, decompressed."""

    url: str  # as the Markdown's links have it
    host: str  # the name that templates go by
    headers: Headers
    body: bytes
    charset: str | None
    content_type: str
    seconds: float


class PreviewFetcher:
    """Fetches pages as an anonymous visitor, and follows redirects within the sites behind the gateway."""

    def __init__(self, settings: Settings, config: ConfigWatcher) -> None:
        self._settings = settings
        self._config = config
        self.prefix = split_prefix(settings.public_url or "")[1]
        self._semaphore = asyncio.Semaphore(MAX_FETCHES)

    @cached_property
    def _relay(self) -> Relay:
        """Its own, so that no preview holds a connection that a visitor needs."""
        return Relay(self._settings)

    def resolve(self, path: str, host: str | None, sites: Sequence[str]) -> PageUrl:
        path = path.strip()
        if path.startswith("/"):
            known = (site for site in sites if not host or host.lower() in (site.partition("//")[2], _host_of(site)))
            site = next(known, f"https://{host or ''}")
            if re.search(r"[/?#]", host or "") or not (url := PageUrl.of(site + path)):
                raise Problem(422, "invalid", f"host: {host!r:.80} is not a host name; write one like example.com")
            return url
        if not (url := PageUrl.of(path)):
            raise Problem(422, "invalid", f"path: {path!r:.80} is neither a path nor a page's URL; begin it with /")
        if not self._is_ours(url, sites):
            fix = "give a path, and `host` if the origin serves that name"
            raise Problem(422, "other-site", f"{url.site} is not a site behind this gateway; {fix}")
        return self.as_forwarded(url)

    def as_forwarded(self, url: PageUrl) -> PageUrl:
        """A visitor's URL, less the path of `public_url`, which a proxy in front removes."""
        return replace(url, target=without_prefix(url.target, self.prefix) or url.target)

    def _is_ours(self, url: PageUrl, sites: Sequence[str]) -> bool:
        settings = self._settings
        urls = [*sites, *(each.origin or "" for each in (settings, *settings.origins))]
        names = {known.authority for known in map(PageUrl.of, urls) if known} | {settings.origin_host}
        if url.authority in names or url.authority != url.host:
            return url.authority in names
        routed = any(compile_globs(route.host).fullmatch(url.host) for route in settings.origins)
        return routed or bool(self._config.template_for(url.host))

    def page(self, url: PageUrl, headers: Headers, body: bytes, seconds: float = 0) -> PreviewPage:
        site = self._settings.public_url or url.site
        kind = media_type(headers).decode("latin-1")
        return PreviewPage(site + url.target, _host_of(site), headers, body, charset_of(headers), kind, seconds)

    async def fetch(self, url: PageUrl, sites: Sequence[str], html: bool) -> PreviewPage:
        began = time.perf_counter()
        seconds = min(FETCH_SECONDS, self._settings.limits.origin_seconds)
        try:
            async with asyncio.timeout(seconds), self._semaphore:
                for _ in range(MAX_REDIRECTS + 1):
                    headers, body = await self._request(url, html)
                    if body is not None:
                        return self.page(url, headers, body, time.perf_counter() - began)
                    url = self._redirect_target(url, location_of(headers), sites)
        except TimeoutError:
            raise Problem(504, "origin-slow", f"the origin did not send the page within {seconds:g} s") from None
        except OriginError as error:
            if error.status == 421:
                raise Problem(422, "other-site", f"no origin is set for {url.host}; give another `host`") from None
            raise Problem(504 if error.status == 504 else 502, "origin-failed", f"the origin failed: {error}") from None
        raise Problem(502, "redirect-loop", f"the origin redirected more than {MAX_REDIRECTS} times")

    def _redirect_target(self, source: PageUrl, target: str, sites: Sequence[str]) -> PageUrl:
        try:
            url = PageUrl.of(urljoin(source.site + self.prefix + source.target, target))
        except ValueError:
            url = None
        same = url and url.authority.removeprefix("www.") == source.authority.removeprefix("www.")
        if not url or not (same or self._is_ours(url, sites)):
            raise Problem(502, "other-site", f"the page redirects to {target:.200}, which is not behind this gateway")
        return self.as_forwarded(url)

    async def _request(self, url: PageUrl, html: bool) -> tuple[Headers, bytes | None]:
        """No body means a redirect."""
        path, mark, query = url.target.partition("?")
        headers = [
            (b"host", url.authority.encode()),
            (b"user-agent", b"Mozilla/5.0 (compatible; Stylo preview)"),
            (b"accept", b"text/html,*/*;q=0.8" if html else b"*/*"),
            (b"accept-encoding", b"gzip"),
        ]
        request = RequestHead("GET", path, query.encode() if mark else None, headers)
        client = ClientInfo(ANONYMOUS_ADDRESS, url.scheme, url.authority, None, prefix=self.prefix)
        with closing(RelayOrigin(self._relay, request, client, self._settings.public_url or url.site)) as origin:
            response = await origin.fetch(request)
            if 300 < response.status < 400 and location_of(response.headers):
                return response.headers, None
            if isinstance(body := await self._read(response, html), Fallback):
                code = "origin-missing" if response.status in (404, 410) else f"origin-{body.reason}"
                raise Problem(502, code, f"{url.target:.200}: {body.detail}")
            return response.headers, body

    async def _read(self, response: Response, html: bool) -> bytes | Fallback:
        if response.status != 200:
            return Fallback(FallbackReason.STATUS, f"the origin answered {response.status}")
        if html and not is_html(response.headers):
            kind = media_type(response.headers).decode("latin-1") or "no type"
            return Fallback(FallbackReason.NOT_HTML, f"the origin sent {kind:.80}, and only HTML is converted")
        max_bytes = self._settings.limits.page_bytes
        fallback = await read_body(response, self._settings.limits, ByteBudget(max_bytes))
        return fallback or await asyncio.to_thread(decode_body, response, max_bytes)


def _host_of(site: str) -> str:
    return host_and_path(site)[0] or ""
