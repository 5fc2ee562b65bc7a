"""Makes the doctor's requests, in an order that leaves no Markdown where a person could meet it.

Whatever may be answered in Markdown is asked at an address that nobody else uses: the page's, with a random query.
That is safe only if caches keep such addresses apart, so a browser tries them first.
"""

import secrets
import time
from dataclasses import dataclass, field
from functools import partial

import httpx

from stylo_proxy.doctor import signs
from stylo_proxy.doctor.clients import ACCEPTS, AGENT, AI_CLIENTS, BROWSER, SEARCH_ENGINE, TOOL, Client
from stylo_proxy.fetch import FetchError, Reply, fetch

REQUEST_SECONDS = 15
TOTAL_SECONDS = 180
LARGEST = 16_000_000


class OutOfTime(Exception):
    pass


@dataclass
class Seen:
    """A request that got no answer has status 0, and the reason as its body."""

    page: Reply
    marked: list[Reply] = field(default_factory=list)  # to a browser, each at a new address
    alternates: list[Reply] = field(default_factory=list)  # the .md URL, likewise
    robots: Reply | None = None
    llms_txt: Reply | None = None
    listed: Reply | None = None  # the first page in llms.txt
    alone: dict[str, Reply] = field(default_factory=dict)  # by AI client, each at a new address
    after_person: dict[str, Reply] = field(default_factory=dict)
    person_after: list[tuple[str, Reply]] = field(default_factory=list)  # with the client that came before
    weighted: dict[str, Reply] = field(default_factory=dict)  # by Accept
    search_engine: Reply | None = None
    page_at_end: Reply | None = None


def risk_to_people(seen: Seen) -> str:
    """Why Markdown that is fetched at a marked address might be stored as the page itself."""
    if refused := next((reply for reply in seen.marked if not signs.is_page(reply)), None):
        return f"with ?{signs.PARAMETER}=… added, a browser gets {signs.describe(refused)}"
    # The origin's own link would not repeat the query anyway.
    link_is_stylos = any("x-stylo-match" in reply.headers for reply in seen.alternates)
    reached = [reply for reply in seen.marked if signs.marks(signs.alternate(reply)) & signs.marks(reply.url)]
    if link_is_stylos and len(reached) < len(seen.marked):
        return "a cache or proxy in front ignores the query string"
    for reply in seen.marked + seen.alternates:
        if signs.marks(signs.own_addresses(reply)) - signs.marks(reply.url):
            return "a cache answered one query string with the page for another"
    # A hit on a request that did reach Stylo is the work of a cache behind it, which sees only HTML.
    hits = [] if any(map(signs.cache_hit, reached)) else map(signs.cache_hit, seen.marked + seen.alternates)
    return next((f"a cache seems to ignore the query string ({hit})" for hit in hits if hit), "")


class Probe:
    def __init__(self, url: httpx.URL) -> None:
        self._url, self._deadline = url, time.monotonic() + TOTAL_SECONDS

    def run(self, despite_risk: bool) -> Seen:
        seen = Seen(self._get(self._url, BROWSER, follow=True))
        if not signs.is_page(seen.page):
            return seen
        self._url = httpx.URL(seen.page.url).copy_with(userinfo=self._url.userinfo, fragment=None)
        seen.marked = [self._get(_marked(self._url), BROWSER) for _ in range(2)]
        self._read_files(seen)
        if despite_risk or not risk_to_people(seen):
            self._play_clients(seen)
            seen.page_at_end = self._get(self._url, BROWSER)
        return seen

    def _read_files(self, seen: Seen) -> None:
        """The tool does not ask for Markdown, so no link or redirect can lead it to spoil a page."""
        if self._is_on_site(link := signs.alternate(seen.page)):
            seen.alternates = [self._get(_apart(httpx.URL(link), seen), TOOL, follow=True) for _ in range(2)]
        seen.robots = self._get(self._url.join("/robots.txt"), TOOL, follow=True)
        seen.llms_txt = self._get(_apart(self._url.join("/llms.txt"), seen), TOOL, follow=True)
        if self._is_on_site(link := signs.first_listed(seen.llms_txt)):
            seen.listed = self._get(httpx.URL(link), TOOL, follow=True)

    def _play_clients(self, seen: Seen) -> None:
        address = partial(_apart, self._url, seen)
        for name, client in AI_CLIENTS.items():
            seen.alone[name] = self._get(url := address(), client)
            if not signs.is_markdown(seen.alone[name]):
                continue
            self._get(url, client)  # some caches store a page only when it is asked for again
            seen.person_after.append((name, self._get(url, BROWSER)))
            self._get(url := address(), BROWSER)
            self._get(url, BROWSER)
            seen.after_person[name] = self._get(url, client)
            # A request that bypasses a cache may still replace what is in it.
            seen.person_after.append((name, self._get(url, BROWSER)))
        if signs.is_markdown(seen.alone[AGENT]):
            seen.weighted = {accept: self._get(address(), BROWSER | {"Accept": accept}) for accept in ACCEPTS}
        seen.search_engine = self._get(address(), SEARCH_ENGINE)

    def _is_on_site(self, link: httpx.URL | str) -> bool:
        """The site's answers cannot send the doctor anywhere else, or out of TLS."""
        return bool(link) and httpx.URL(link).scheme in (self._url.scheme, "https") and signs.same_site(link, self._url)

    def _get(self, url: httpx.URL, client: Client, follow: bool = False) -> Reply:
        if time.monotonic() + REQUEST_SECONDS > self._deadline:
            raise OutOfTime(f"the site is too slow to check within {TOTAL_SECONDS} seconds")
        url = url.copy_with(userinfo=self._url.userinfo)
        try:
            return fetch(str(url), client, REQUEST_SECONDS, LARGEST, lambda to: follow and self._is_on_site(to))
        except FetchError as error:
            return Reply(str(url.copy_with(userinfo=b"")), 0, body=str(error).encode(errors="replace"))


def _apart(url: httpx.URL, seen: Seen) -> httpx.URL:
    """Marked, unless the site refuses that."""
    return _marked(url) if all(map(signs.is_page, seen.marked)) else url


def _marked(url: httpx.URL) -> httpx.URL:
    mark = f"{signs.PARAMETER}={secrets.token_hex(8)}".encode()
    return url.copy_with(query=b"&".join(filter(None, [url.query, mark])))
