"""The site index as a worker uses it: off the event loop, and never depending on it."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TypeVar

from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.settings import OriginSettings, Settings
from stylo_proxy.site.database import delete_if_damaged
from stylo_proxy.site.rechecks import Doubt
from stylo_proxy.site.store import FILE_NAME, IndexedSite, IndexStore, SiteKey

THREADS = 2
MAX_DOUBTS = 10_000  # that wait to be written
BATCH_SECONDS = 0.02  # between two writes of them, so that a flood of 404s does not keep a thread busy
ASKED_AT_SECONDS = 600  # how often a site's use is recorded
POLL_SECONDS = 0.1
Value = TypeVar("Value")


class IndexUnavailable(Exception):
    """The index cannot be read: it is damaged, locked, from a newer release, or in a folder that cannot be written."""


def origin_id(origin: OriginSettings) -> str:
    """Changes when another server, or another site on it, is put behind the same hosts."""
    return origin.model_dump_json(include={"host", "origin", "origin_host"})


class IndexReader:
    """Reads the index, asks for sites and queues rechecks. Making one starts no thread and opens no file."""

    def __init__(self, settings: Settings) -> None:
        self.path = settings.state.absolute() / FILE_NAME
        self._wait_seconds = settings.limits.conversion_seconds
        self._origins = ByHost(settings, origin_id)
        self._threads = ThreadPoolExecutor(THREADS, "stylo-index")
        self._doubts: set[tuple[SiteKey, str, Doubt]] = set()
        self._writing: asyncio.Task[None] | None = None
        self._written: asyncio.Event | None = None  # set once the latest doubt is in the index

    async def read(self, function: Callable[[IndexStore], Value]) -> Value:
        """Calls the function in a thread, with a connection of its own. Raises IndexUnavailable."""

        def run() -> Value:
            if self.path.exists() and not os.access(self.path, os.W_OK):
                raise IndexUnavailable("it cannot be written, so withdrawn pages would stay in it")
            try:
                with closing(IndexStore(self.path)) as store:
                    return function(store)
            except (sqlite3.Error, OSError) as error:
                delete_if_damaged(self.path, error)
                raise IndexUnavailable(str(error)) from error

        return await asyncio.wrap_future(self._threads.submit(run))

    async def site(self, url: str, host: str, ask: bool = True, wait: bool = False) -> IndexedSite | None:
        """The site at `url`, for a visitor who sent `host`. None if it is not indexed, or the index is unavailable.

        With `ask`, a new site gets a crawl if there is room. With `wait`, the first moments of that are waited for, so
        that the first list of a small site is whole.
        """
        key = SiteKey(url, self._origins.for_host(host))

        def find(store: IndexStore) -> IndexedSite | None:
            site = store.site(key)
            is_recorded = site and site.asked_at > time.time() - ASKED_AT_SECONDS and not key.replaces(site)
            return store.add_site(key, host) if ask and not is_recorded else site

        if self._written:
            await self._written.wait()
        with suppress(IndexUnavailable):
            site = await self.read(find)
            ask = False  # two visitors who wait under different URLs must not replace each other's site
            while wait and site and site.is_unfinished and time.time() < site.asked_at + self._wait_seconds:
                await asyncio.sleep(POLL_SECONDS)
                site = await self.read(find)
            return site
        return None

    def doubt(self, url: str, host: str, path: str, doubt: Doubt) -> None:
        """Calls `IndexStore.doubt_page` in the background. It costs little for a path that is not indexed."""
        if not self._doubts:
            self._written = asyncio.Event()
        if len(self._doubts) < MAX_DOUBTS:
            self._doubts.add((SiteKey(url, self._origins.for_host(host)), path, doubt))
        self._writing = self._writing or asyncio.create_task(self._write_doubts())

    async def _write_doubts(self) -> None:
        def write(store: IndexStore) -> None:
            sites = store.sites()
            for key, path, doubt in batch:
                for site in filter(key.matches, sites):
                    store.doubt_page(site.id, path, doubt)

        try:
            while (batch := self._doubts) and (written := self._written):
                self._doubts = set()
                try:
                    with suppress(IndexUnavailable):
                        await self.read(write)
                finally:
                    written.set()
                await asyncio.sleep(BATCH_SECONDS)
        finally:
            self._writing = None
