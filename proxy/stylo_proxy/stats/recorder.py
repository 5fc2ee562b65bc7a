"""Writes a worker's tally to the store, in a thread. While the store fails, the figures wait in memory."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from heapq import nsmallest
from typing import Any, TypeVar

from pydantic import ValidationError

from stylo_extract.api import Template
from stylo_extract.common import CircuitBreaker
from stylo_proxy.settings import Settings
from stylo_proxy.stats.entries import WINDOWS, CountTable, Entry, Period, RecentDecisions, table_name
from stylo_proxy.stats.finding_entries import StoredFindings
from stylo_proxy.stats.finding_tally import origin_finder
from stylo_proxy.stats.stores import RawEntries, open_entries
from stylo_proxy.stats.tally import RequestTally

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2
MAX_RANKED = 500
Value = TypeVar("Value")
AnyEntry = TypeVar("AnyEntry", CountTable, RecentDecisions, StoredFindings)


class StatsStore:
    """The stored statistics, with the changes not yet written. For one thread. A store's error is never raised."""

    def __init__(self, settings: Settings) -> None:
        self._entries = open_entries(settings)
        self._pending: dict[str, Any] = {}
        self.breaker = CircuitBreaker("statistics", "each worker keeps its figures in memory until it works")

    def add(self, changes: Mapping[str, Entry]) -> None:
        def change(stored: RawEntries) -> RawEntries:
            merged = {name: _load(type(new), stored.get(name)).merged(new) for name, new in pending.items()}
            written = {name: entry.model_dump_json(by_alias=True).encode() for name, entry in merged.items()}
            return {name: value for name, value in written.items() if value != stored.get(name)}

        pending = self._pending
        for name, new in changes.items():
            pending[name] = pending[name].merged(new) if name in pending else new
        if pending and self._attempt(lambda: self._entries.update([*pending], change)):
            pending.clear()
            self.breaker.record_success()

    def read(self, kind: type[AnyEntry], names: Sequence[str]) -> list[AnyEntry]:
        stored: dict[str, bytes] = {}
        if self._attempt(lambda: stored.update(self._entries.read(names))) and not self._pending:
            self.breaker.record_success()
        entries = ((_load(kind, stored.get(name)), self._pending.get(name)) for name in names)
        return [entry.merged(pending) if pending else entry for entry, pending in entries]

    def steps(self, table: str, period: Period, now: float) -> dict[int, dict[str, dict[str, int]]]:
        """The table's rows in each step of the period, oldest first."""
        starts = WINDOWS[period].starts(now)
        tables = self.read(CountTable, [table_name(table, period, start) for start in starts])
        return {start: each.rows if each.start == start else {} for start, each in zip(starts, tables, strict=True)}

    def ranking(
        self, table: str, period: Period, now: float, limit: int = MAX_RANKED
    ) -> list[tuple[str, Counter[str]]]:
        """The table's busiest rows, added up over the period."""
        steps = self.steps(table, period, now).values()
        requests: dict[str, int] = {}
        for rows in steps:
            for key, row in rows.items():
                requests[key] = requests.get(key, 0) + row["requests"]
        ranked = [(key, Counter[str]()) for key in nsmallest(limit, requests, key=lambda key: (-requests[key], key))]
        for rows in steps:
            for key, sums in ranked:
                if key in rows:
                    sums.update(rows[key])
        return ranked

    def _attempt(self, action: Callable[[], None]) -> bool:
        if self.breaker.is_open:
            return False
        try:
            action()
        except Exception as error:  # whatever is wrong with the store, the site stays up
            self.breaker.record_failure(f"{self._entries}: {error}")
            return False
        return True


def _load(kind: type[AnyEntry], value: bytes | None) -> AnyEntry:
    try:
        return kind.model_validate_json(value) if value else kind()
    except ValidationError:  # a damaged entry starts again
        return kind()


class StatsRecorder:
    """A worker's tally and its store. It can be made before a fork, since it holds nothing open until it is used."""

    def __init__(self, settings: Settings, template_for: Callable[[str], Template | None]) -> None:
        self._store = StatsStore(settings)
        self._template_for = template_for
        self._thread = ThreadPoolExecutor(1, "stylo-statistics")
        self._origin_of = origin_finder(settings)
        self.tally = RequestTally(template_for, self._origin_of)

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            try:
                await self.flush()
            except Exception:
                log.exception("statistics could not be written")

    async def flush(self) -> None:
        await self.query(lambda store, now: None)

    async def query(self, read: Callable[[StatsStore, float], Value]) -> Value:
        """Adds this worker's tally to the store, then calls `read` with the store and the time, in its thread."""
        tally, self.tally = self.tally, RequestTally(self._template_for, self._origin_of)
        now = time.time()

        def write_and_read() -> Value:
            self._store.add(tally.entries(now))
            return read(self._store, now)

        # Shielded, so that the tally is written even if the caller is cancelled.
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(write_and_read)))

    async def sites(self) -> list[str]:
        return await self.query(lambda store, now: [site for site, _ in store.ranking("sites", "7d", now)])
