"""Compares crawlers' requests with the site's robots.txt, after their responses have gone, for the statistics."""

import asyncio
import logging
import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import aclosing, suppress
from functools import lru_cache
from typing import NamedTuple

import httpx
from cachetools import TLRUCache

from stylo_proxy.detect.identity import MAX_USER_AGENT
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.http.budget import ByteBudget
from stylo_proxy.http.fetch import FetchError
from stylo_proxy.http.headers import value_of
from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.settings import Settings
from stylo_proxy.site.robots import MAX_CHARACTERS, RobotsFile
from stylo_proxy.stats.record import RequestRecord
from stylo_proxy.stats.recorder import StatsRecorder
from stylo_proxy.stats.tally import MAX_SITE, BotRequest
from stylo_proxy.upstream.client import OriginClient

log = logging.getLogger(__name__)

# The limits of one round. What does not fit in a round is not checked.
ROUND_SECONDS = 1
MAX_WAITING = 2000
MAX_FETCHES = 4
MATCH_SECONDS = 0.05  # of CPU time
MAX_TARGET = 2048
FETCH_SECONDS = 10
MAX_FILE_BYTES = 2 << 20
FRESH_SECONDS = 600
RETRY_SECONDS = 60
CACHED_CHARACTERS = 4 * MAX_CHARACTERS
ENTRY_OVERHEAD = 4000  # characters, which bounds the number of sites too
USER_AGENT = "stylo-statistics"
_CRAWLER_TYPES = frozenset({ClientType.AI_CRAWLER, ClientType.AI_SEARCH, ClientType.SEARCH_ENGINE})
_CRAWLER_NAME = re.compile(r"bot|crawl|spider", re.IGNORECASE)
_parse = lru_cache(maxsize=2)(RobotsFile)  # an origin often gives the same file for any Host


class _Site(NamedTuple):
    url: str
    host: str  # as the client sent it, which chooses the origin


class RobotsCheck:
    """One worker's bot requests that wait to be checked, and the robots.txt of the sites that they were for."""

    def __init__(self, settings: Settings, statistics: StatsRecorder) -> None:
        self._is_on = settings.check_robots
        self._statistics = statistics
        self._origins = ByHost(settings, lambda origin: origin)
        self._waiting = Counter[tuple[_Site, BotRequest]]()
        self._files: TLRUCache[_Site, RobotsFile | None] = TLRUCache(
            CACHED_CHARACTERS,
            ttu=lambda site, file, now: now + (FRESH_SECONDS if file else RETRY_SECONDS),
            getsizeof=lambda file: ENTRY_OVERHEAD + (len(file.text) if file else 0),
        )

    def add(self, record: RequestRecord) -> None:
        """An impostor is not held against the crawler whose name it took.

        Under a path prefix, the robots.txt that crawlers read is not this origin's, so nothing is checked.
        """
        verdict = record.verdict
        if verdict.type is ClientType.HUMAN or verdict.type is ClientType.DISGUISED or not self._is_on:
            return
        if record.client.prefix or record.path == "/robots.txt" or len(record.site + record.client.host) > 2 * MAX_SITE:
            return
        request = BotRequest(
            verdict.type,
            verdict.name,
            value_of(record.headers, b"user-agent")[:MAX_USER_AGENT].decode("latin-1"),
            (f"{record.path}?{record.query.decode('latin-1')}" if record.query else record.path)[:MAX_TARGET],
            was_served=200 <= record.status < 300 or record.status == 304,
        )
        key = _Site(record.site, record.client.host), request
        if len(self._waiting) < MAX_WAITING or key in self._waiting:
            self._waiting[key] += 1

    async def run(self) -> None:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            try:
                await self.check()
            except Exception:
                log.exception("requests could not be compared with robots.txt")

    async def check(self) -> None:
        """One round: counts the waiting requests that robots.txt disallows."""
        waiting = self._waiting
        if not waiting:
            return
        self._waiting = Counter()
        sites = Counter(site for site, _ in waiting)
        files = {site: self._files.get(site) for site in sites}
        unknown = [site for site, _ in sites.most_common() if site not in self._files][:MAX_FETCHES]
        for site, file in zip(unknown, await asyncio.gather(*map(self._fetch, unknown)), strict=True):
            files[site] = self._files[site] = file
        for site, request in await asyncio.to_thread(_disallowed, waiting, files):
            self._statistics.tally.add_disallowed(site.url, request, waiting[site, request])

    async def _fetch(self, site: _Site) -> RobotsFile | None:
        """None if the rules are unknown. A site without the file allows everything (RFC 9309 §2.3.1.3)."""

        def is_own_robots_file(url: httpx.URL) -> bool:
            return str(url).startswith(f"{site.url}/") and "robots" in url.path.lower()

        origin = self._origins.for_host(site.host)
        if not origin.origin:
            return None
        with suppress(FetchError):
            async with aclosing(await asyncio.to_thread(OriginClient, origin, site.url, site.host)) as client:
                result = await client.fetch(
                    f"{site.url}/robots.txt",
                    {"user-agent": USER_AGENT},
                    FETCH_SECONDS,
                    ByteBudget(MAX_FILE_BYTES),
                    follow=is_own_robots_file,
                    wants_body=lambda response: response.status_code == 200,
                )
            if result.status in (200, 404, 410):
                return await asyncio.to_thread(_parse, result.body.decode(errors="replace"))
        return None


def _disallowed(
    waiting: Mapping[tuple[_Site, BotRequest], int], files: Mapping[_Site, RobotsFile | None]
) -> list[tuple[_Site, BotRequest]]:
    deadline = time.thread_time() + MATCH_SECONDS
    found = []
    for site, request in waiting:
        if (file := files[site]) and _is_disallowed(file, request):
            found.append((site, request))
        if time.thread_time() > deadline:
            break
    return found


def _is_disallowed(file: RobotsFile, request: BotRequest) -> bool:
    """The group for `*` is for crawlers. A client that fetches for a person is held only to a group that names it."""
    rules = file.rules_for(request.name, request.user_agent)
    is_crawler = request.type in _CRAWLER_TYPES or (
        request.type is ClientType.TOOL and _CRAWLER_NAME.search(request.name)
    )
    return bool(is_crawler or rules.agent != "*") and not rules.allows(request.target)
