"""Serves pages from their host's layouts, and learns from those that had to be classified."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from stylo_extract.common import CircuitBreaker
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.layouts.fingerprint import Frame, fingerprint
from stylo_extract.layouts.host_layouts import HostLayouts, log, open_layout_store
from stylo_extract.layouts.model import MAX_LAYOUTS, Layout, Variant
from stylo_extract.layouts.store import LayoutStore, SqliteLayoutStore, StoreError
from stylo_extract.layouts.update import has_same_content, update_layout
from stylo_extract.layouts.validate import cached_region, has_content
from stylo_extract.region.find import Region

_CACHED_HOSTS = 256
_MAX_TRIED = 4  # layouts on one page
_MAX_UNCHECKED_HITS = 100
_MAX_PENDING = 8
_MAX_EVENTS = 100
_SAVE_ATTEMPTS = 3
_FLUSH_SECONDS = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Drift:
    """The event of a layout changing its selectors because the site changed."""

    host: str
    layout: str
    version: int
    reason: str


class _ClassifiedPage(NamedTuple):
    host: str
    page: HtmlPage
    frame: Frame
    region: Region
    layout: str | None  # the one to update; None for the nearest, or a new one


class Learner:
    """Finds content regions with learned layouts, and learns from the pages that had to be classified.

    It is thread-safe, and several processes may share a store. While the store fails, it runs from memory.
    """

    def __init__(self, store: str | os.PathLike[str] | None = None) -> None:
        self._store = open_layout_store(store)
        self._fallback = SqliteLayoutStore(None)
        self._breaker = CircuitBreaker("layouts", "they are kept in memory until their store works")
        self._write_failed = False
        self._flush_at = 0.0
        self._lock = threading.Lock()  # guards the stores and the tables below
        self._learning = threading.Lock()
        self._hosts: LRUCache[str, HostLayouts] = LRUCache(_CACHED_HOSTS)
        self._pending: deque[_ClassifiedPage] = deque(maxlen=_MAX_PENDING)
        self._events: deque[Drift] = deque(maxlen=_MAX_EVENTS)
        self._unchecked_hits: LRUCache[tuple[str, ...], int] = LRUCache(MAX_LAYOUTS * _CACHED_HOSTS)
        self._last_hits: LRUCache[tuple[str, str], float] = LRUCache(MAX_LAYOUTS * _CACHED_HOSTS)
        self._hits: dict[str, Counter[str]] = {}  # not yet in the store

    def region(self, host: str, page: HtmlPage, find: Callable[[], Region], learn: bool) -> tuple[Region, str]:
        """The page's content region, and the kind of match. `find` asks the classifier."""
        known = self._host_layouts(host)
        frame = fingerprint(page.body)
        refused: str | None = None
        cached: Region | None = None
        for name in islice(known.index.like(frame), _MAX_TRIED):
            layout = known.layouts[name]
            if layout.state != "fitted":
                continue
            if found := cached_region(layout, page):
                variant, cached = found
                if not (learn and self._is_recheck_due(host, name, variant)):
                    self._count_hit(host, name)
                    return cached, "hit"
                refused = name
                break
            refused = refused or name
        withheld = len(page.withheld)
        region = find()
        # The classifier reads the whole page, and so may find gated text that a hit would not.
        if learn and len(page.withheld) == withheld:
            self._pending.append(_ClassifiedPage(host, page, frame, region, refused))
        if refused and cached and has_same_content(page, cached, region):
            self._count_hit(host, refused)
            return region, "hit"
        return region, "refit" if refused else "novel"

    def run_deferred(self) -> None:
        """Learn from the pages that were classified since the last call, and save the counts of hits."""
        with self._learning:
            while self._pending:
                try:
                    self._learn(self._pending.popleft())
                except Exception:
                    log.exception("learning from a page failed")
            if time.monotonic() >= self._flush_at:
                self._flush()

    def drain_events(self) -> list[Drift]:
        with self._lock:
            return [self._events.popleft() for _ in range(len(self._events))]

    def close(self) -> None:
        self._flush()
        with self._lock:
            self._store.close()
            self._fallback.close()

    def _with_store(self, operation: Callable[[LayoutStore], T], writes: bool = False) -> T:
        """Run the operation on the store, or on the fallback in memory while the store fails."""
        with self._lock:
            if not self._breaker.is_open:
                try:
                    result = operation(self._store)
                except StoreError as error:
                    self._write_failed = writes
                    self._breaker.record_failure(error)
                    self._copy_to_fallback()
                else:
                    if writes or not self._write_failed:  # A read-only store still answers reads.
                        self._breaker.record_success()
                    return result
            return operation(self._fallback)

    def _copy_to_fallback(self) -> None:
        """Copy to memory the selectors last read from the store."""
        for host, known in list(self._hosts.items()):
            if known.store is self._store:
                spare = HostLayouts(self._fallback, host)
                had = {name: layout.version for name, layout in spare.layouts.items()}
                newer = [layout for layout in known.layouts.values() if layout.version > had.get(layout.id, 0)]
                spare.save(newer)

    def _host_layouts(self, host: str) -> HostLayouts:
        return self._with_store(lambda store: self._current(store, host))

    def _current(self, store: LayoutStore, host: str) -> HostLayouts:
        known = self._hosts.get(host)
        if not known or known.store is not store or known.stamp != store.stamp(host):
            known = HostLayouts(store, host)
            self._hosts.pop(host, None)
            if known.layouts:
                self._hosts[host] = known
        return known

    def _is_recheck_due(self, host: str, layout: str, variant: Variant) -> bool:
        """Now and then a hit is classified too, less often as the selectors prove right."""
        key = (host, layout, *variant.selectors)
        with self._lock:
            unchecked = self._unchecked_hits.get(key, 0)
            is_due = unchecked >= min(variant.score**2, _MAX_UNCHECKED_HITS)
            self._unchecked_hits[key] = 0 if is_due else unchecked + 1
        return is_due

    def _count_hit(self, host: str, layout: str) -> None:
        with self._lock:
            self._hits.setdefault(host, Counter())[layout] += 1
            if (host, layout) not in self._last_hits:
                self._flush_at = 0  # The first hit is what protects the host from eviction.
            self._last_hits[host, layout] = time.time()

    def _last_hit(self, host: str, layout: str) -> float | None:
        if layout not in self._with_store(lambda store: store.hits(host)):
            return None
        with self._lock:
            return self._last_hits.get((host, layout), 0)

    def _flush(self) -> None:
        def write(store: LayoutStore) -> None:
            for host in list(self._hits):
                store.count(host, self._hits[host])
                del self._hits[host]

        self._flush_at = time.monotonic() + _FLUSH_SECONDS
        if self._hits:
            self._with_store(write, writes=True)

    def _learn(self, classified: _ClassifiedPage) -> None:
        if has_content(classified.region):
            self._flush()
            # Another process may write first, and then the page is applied again to what it wrote.
            any(self._update(classified) for _ in range(_SAVE_ATTEMPTS))

    def _update(self, classified: _ClassifiedPage) -> bool:
        host, page, frame, region, name = classified
        known = self._host_layouts(host)
        if name not in known.layouts:
            name = next(known.index.like(frame), None)
        layout = known.layouts[name].model_copy(deep=True) if name else Layout(id=f"{page.checksum:08x}", frame=frame)
        if page.checksum in layout.pages:
            return True
        drift = update_layout(layout, page, region, self._last_hit(host, layout.id))
        saved = self._with_store(lambda store: known.store is store and known.save([layout]), writes=True)
        if saved and drift:
            self._events.append(Drift(host, layout.id, layout.version, drift))
        return saved
