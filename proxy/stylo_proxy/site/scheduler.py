"""Decides which site is crawled and when. One worker of a gateway runs it, and one site is crawled at a time."""

import asyncio
import fcntl
import json
import logging
import mmap
import sqlite3
import time
import zlib
from collections.abc import Callable, Set
from contextlib import suppress
from functools import lru_cache
from typing import IO

from cachetools import LRUCache

from stylo_extract.api import Drift
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.cache import key_of
from stylo_proxy.http.prefixes import authority_of
from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.policy.rules import Policy
from stylo_proxy.process import ChildProcess
from stylo_proxy.settings import OriginSettings, Settings
from stylo_proxy.site.converter import START_SECONDS
from stylo_proxy.site.database import delete_if_damaged
from stylo_proxy.site.indexer import RELEASE, IndexJob
from stylo_proxy.site.reader import origin_id
from stylo_proxy.site.rechecks import RecheckQueue
from stylo_proxy.site.store import FILE_NAME, IndexedSite, IndexStore, SiteKey

log = logging.getLogger(__name__)

NICENESS = 10
POLL_SECONDS = 0.2
TURN_SECONDS = 60  # for one site, while another waits
SHORT_TURN_SECONDS = 10  # while another has pages to recheck
FIRST_RETRY_SECONDS = 5
MAX_RETRY_SECONDS = 900
UNUSED_SECONDS = 7 * 86400  # after which a site that nobody has asked for is removed
BUSY_REQUESTS_A_SECOND = 100
BUSY_PAUSE_SECONDS = 0.5


def configured_sites(settings: Settings) -> dict[SiteKey, str]:
    """The sites that the settings name and that have public paths, each with a host that leads to its origin."""
    origins = ByHost(settings, lambda origin: origin)
    hosts = [host.lower() for origin in settings.origins for host in origin.host if "*" not in host]
    if settings.public_url:
        hosts = [authority_of(settings.public_url)]
    return {
        SiteKey(settings.public_url or f"https://{host}", origin_id(origin)): host
        for host in hosts
        if (origin := origins.for_host(host)).origin and origin.public_paths
    }


class IndexScheduler:
    """Making one starts nothing, so it can precede a fork. A crawl that is killed resumes from the index.

    Gateways may share a state folder. Each origin's sites belong to the one that holds the origin's lock.
    """

    def __init__(self, settings: Settings, config: ConfigWatcher, on_drift: Callable[[Drift], None]) -> None:
        self.requests = memoryview(mmap.mmap(-1, 8)).cast("q")  # every worker adds to this count, without a lock
        self._settings = settings
        self._config = config
        self._on_drift = on_drift
        self._path = settings.state.absolute() / FILE_NAME
        self._origins = {origin_id(origin): origin for origin in (*settings.origins, settings) if origin.origin}
        self._configured = configured_sites(settings)
        self._store: IndexStore | None = None
        self._inode = 0
        self._locks: IO[bytes] | None = None
        self._last_error = ""
        self._started_at = LRUCache[SiteKey, float](1024)
        self._retries = LRUCache[tuple[SiteKey, str], tuple[float, float]](1024)  # the last wait, and when it ends

    async def run(self) -> None:
        """Until it is cancelled."""
        if not self._settings.has_public_paths or not (self._settings.llms_txt or self._settings.mcp):
            return
        try:
            while True:
                if due := [job for job in await self._jobs() if self._is_due(job)]:
                    await self._crawl(min(due, key=self._urgency))
                else:
                    await asyncio.sleep(POLL_SECONDS)
        except Exception:
            log.exception("index: no more pages will be crawled until Stylo is reloaded")
        finally:
            if self._locks:
                self._locks.close()

    def _is_due(self, job: IndexJob) -> bool:
        _, retry_at = self._retries.get((_key_of(job.site), job.config), (0, 0))
        is_wanted = not job.origin or job.site.config != job.config or job.site.due_at <= time.time()
        return retry_at <= time.monotonic() and (is_wanted or job.has_rechecks or not job.site.page_count)

    def _urgency(self, job: IndexJob) -> tuple[bool, float, bool]:
        """The lowest goes first. Among new jobs, a crawl goes before the removal of the site that it replaces."""
        return not _is_outdated(job), self._started_at.get(_key_of(job.site), 0), not job.origin

    async def _crawl(self, job: IndexJob) -> None:
        key = _key_of(job.site)
        self._started_at[key] = time.monotonic()
        try:
            child = await ChildProcess.start("stylo_proxy.site.indexer", "crawler", NICENESS, self._take_drift)
            try:
                problem = await self._supervise(child, job)
            finally:
                child.kill()
                await child.close()
        except (OSError, EOFError) as error:
            problem = str(error) or "the process did not start in time"
        last_wait, _ = self._retries.pop((key, job.config), (0, 0))
        if problem:
            wait = min(MAX_RETRY_SECONDS, max(FIRST_RETRY_SECONDS, 2 * last_wait))
            self._retries[key, job.config] = wait, time.monotonic() + wait
            await self._jobs(failed=key)
            log.warning("index: %s could not be crawled: %s", job.site.url, problem)

    async def _supervise(self, child: ChildProcess, job: IndexJob) -> str:
        """Returns what went wrong, if anything. It returns early if the job is outdated, or another site is due."""
        child.send(job)
        await child.receive(START_SECONDS)
        began_at = time.monotonic()  # on a busy machine, starting the process could take a whole turn
        key = _key_of(job.site)
        ended = asyncio.ensure_future(child.receive())
        pause = 0.0
        try:
            while True:
                requests = self.requests[0]
                if (await asyncio.wait([ended], timeout=POLL_SECONDS))[0]:
                    return str(ended.result())
                is_busy = self.requests[0] - requests > BUSY_REQUESTS_A_SECOND * POLL_SECONDS
                if pause != (pause := BUSY_PAUSE_SECONDS * is_busy):
                    child.send(pause)
                jobs = {_key_of(each.site): each for each in await self._jobs()}
                own = jobs.pop(key, None)
                others = [each for each in jobs.values() if self._is_due(each)]
                turn = SHORT_TURN_SECONDS if any(each.has_rechecks for each in others) else TURN_SECONDS
                has_had_turn = time.monotonic() > began_at + turn
                if job.origin and not (own and own.config == job.config and (own.site.config or own.site == job.site)):
                    return ""
                if (others and has_had_turn) or (any(map(_is_outdated, others)) and not (own and _is_outdated(own))):
                    return ""
        finally:
            ended.cancel()

    def _take_drift(self, message: object) -> bool:
        if isinstance(message, Drift):
            self._on_drift(message)
        return isinstance(message, Drift)

    async def _jobs(self, failed: SiteKey | None = None) -> list[IndexJob]:
        """A job for each site that is ours, due or not. There are none while the index cannot be read."""
        try:
            sites = await asyncio.to_thread(self._read_sites, failed)
        except (sqlite3.Error, OSError) as error:
            self._inode = 0
            await asyncio.to_thread(delete_if_damaged, self._path, error)
            if self._last_error != str(error):
                log.warning("index: %s cannot be used (%s), so there are no lists and no search", self._path, error)
            self._last_error = str(error)
            return []
        return [self._job_for(site, has_rechecks) for site, has_rechecks in sites.items()]

    def _job_for(self, site: IndexedSite, has_rechecks: bool) -> IndexJob:
        origin: OriginSettings | None = self._origins.get(site.origin)
        settings = self._settings
        policy = self._config.policy
        template = self._config.template_for(authority_of(site.url)) if origin else None
        limits = settings.index.max_pages, settings.index.max_bytes, settings.markdown_urls
        config = key_of(
            _digest_of(policy), template and template.digest, origin and origin.public_paths, limits, RELEASE
        )
        return IndexJob(self._path, site, origin, settings, policy.file, template, config, has_rechecks)

    def _read_sites(self, failed: SiteKey | None) -> dict[IndexedSite, bool]:
        """Our sites, and whether each has rechecks due. Also adds the configured sites, and discards unused ones."""
        if not (self._configured or self._path.exists()):
            return {}
        store = self._open_store()
        for key, host in self._configured.items():
            site = store.site(key)
            has_moved = site and self._settings.public_url and site.url != key.url and self._holds_lock(key.origin)
            if site and has_moved:
                store.discard_site(site.id)
            if not site or has_moved or site.asked_at < time.time() - UNUSED_SECONDS / 2:
                store.add_site(key, host, is_configured=True)
        ours = {}
        for site in store.sites():
            origin = self._origins.get(site.origin)
            is_ours = bool(origin) and self._holds_lock(site.origin)
            is_unused = site.asked_at < time.time() - UNUSED_SECONDS or (is_ours and origin and not origin.public_paths)
            if site.origin and is_unused:
                store.discard_site(site.id)
            elif is_ours or (not site.origin and self._holds_lock("")):
                ours[site] = bool(RecheckQueue(store.db, site.id).next_due())
            if _key_of(site) == failed and not site.page_count:
                store.update_site(site.id, is_unfinished=False)
        return ours

    def _open_store(self) -> IndexStore:
        """Opens the file again if it was deleted or replaced."""
        with suppress(FileNotFoundError):
            if self._store and self._inode == self._path.stat().st_ino:
                return self._store
        if self._store:
            self._store.close()
        self._store = IndexStore(self._path)
        self._inode = self._path.stat().st_ino
        return self._store

    def _holds_lock(self, origin: str) -> bool:
        """The lock is a byte of one file. The system releases it when this process ends."""
        self._locks = self._locks or self._path.with_suffix(".lock").open("ab")
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(origin.encode()) >> 1)
        except (BlockingIOError, PermissionError, ValueError):
            return False
        return True


def _key_of(site: IndexedSite) -> SiteKey:
    return SiteKey(site.url, site.origin)


def _is_outdated(job: IndexJob) -> bool:
    """Whether the site may hold text that the rules or its template no longer allow."""
    return bool(job.origin and job.site.page_count and job.site.config != job.config)


@lru_cache(1)
def _digest_of(policy: Policy) -> str:
    """A set is written in another order by each process, so its members are sorted."""
    rules = policy.file.model_dump(warnings=False)
    return key_of(json.dumps(rules, default=lambda value: sorted(value) if isinstance(value, Set) else repr(value)))
