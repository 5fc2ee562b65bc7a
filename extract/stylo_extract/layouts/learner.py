"""Serves pages from their host's layouts, and learns from those that had to be classified."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from cachetools import LRUCache

from stylo_extract.blocks.types import Block, PageBlocks
from stylo_extract.common import CircuitBreaker, Options, Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.layouts import update
from stylo_extract.layouts.fingerprint import Frame, fingerprint
from stylo_extract.layouts.fitting import calibrated_on_page, try_on
from stylo_extract.layouts.host_layouts import HostLayouts, log, open_layout_store
from stylo_extract.layouts.model import Layout, LayoutEvidence, PageSummary
from stylo_extract.layouts.page_summary import summarize
from stylo_extract.layouts.store import LayoutStore, SqliteLayoutStore, StoreError
from stylo_extract.layouts.validate import apply
from stylo_extract.region.find import Region

RECHECK_EVERY = 25
_CACHED_HOSTS = 256
_COUNTED_LAYOUTS = 50 * _CACHED_HOSTS
_MOST_TRIED = 4  # layouts on one page
_FIRST_RECHECK = 10  # the hit that is re-checked first
_PROVEN_HITS = 100  # after these, hits are re-checked less often
_RECHECK_PROVEN_EVERY = 4 * RECHECK_EVERY
_MOST_PENDING = 8
_MOST_EVENTS = 100
_SAVE_ATTEMPTS = 3
_MOST_FAILURES = 4  # failed fits, after which a layout learns from one page in RECHECK_EVERY
_FLUSH_SECONDS = 2
_RECHECK_FAILED = "a re-check disagreed with the classifier"

T = TypeVar("T")
_Outcome = tuple[PageBlocks, str]
Classify = Callable[[HtmlPage, Options], PageBlocks]


@dataclass(frozen=True)
class Drift:
    """The event of a layout changing its selectors because the site changed."""

    host: str
    layout: str
    version: int
    reason: str


@dataclass
class _Observation:
    host: str
    page: HtmlPage
    frame: Frame
    blocks: Callable[[], list[Block]]
    failed: str | None = None  # the layout whose selectors were turned down, or are being re-checked
    why: str = _RECHECK_FAILED
    recheck: bool = False


class Learner:
    """Selects content with learned layouts, and learns from the pages that had to be classified.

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
        self._pending: deque[_Observation] = deque(maxlen=_MOST_PENDING)
        self._events: deque[Drift] = deque(maxlen=_MOST_EVENTS)
        self._pages: LRUCache[str, int] = LRUCache(_COUNTED_LAYOUTS)  # by host and layout, for sampling
        self._hits: dict[str, Counter[str]] = {}  # not yet in the store

    def region(self, host: str, page: HtmlPage, find: Callable[[], Region], learn: bool) -> tuple[Region, str]:
        """The page's content region, and the kind of match. `find` asks the classifier."""
        return find(), "novel"

    def read(self, host: str, page: HtmlPage, options: Options, classify: Classify, learn: bool) -> _Outcome:
        """The page's blocks with their roles, and the kind of match."""
        known = self._host_layouts(host)
        frame = fingerprint(page.body)
        alike = (known.layouts[name] for name in known.index.like(frame))
        miss = _Observation(host, page, frame, lambda: classify(page, options).blocks)
        for layout, fit in islice(((layout, layout.fit) for layout in alike if layout.fit), _MOST_TRIED):
            if options.profile not in fit.profiles:
                return classify(page, options), "novel"
            outcome = apply(fit, known.matchers[layout.id], page, options)
            if isinstance(outcome, str):
                miss = miss if miss.failed else replace(miss, failed=layout.id, why=outcome)
            elif layout.doubted:
                miss = replace(miss, failed=layout.id, why=_RECHECK_FAILED)
                break
            else:
                if self._count_hit(host, layout.id) and learn:
                    self._pending.append(replace(miss, failed=layout.id, why=_RECHECK_FAILED, recheck=True))
                return outcome, "hit"
        page_blocks = classify(page, options)
        if learn and self._is_worth_learning(known, miss):
            blocks = [copy(block) for block in page_blocks.blocks]  # Later steps rewrite the originals.
            self._pending.append(replace(miss, blocks=lambda: blocks))
        return page_blocks, "refit" if miss.failed else "novel"

    def run_deferred(self) -> None:
        """Learn from the pages read since the last call, and re-check the sampled hits."""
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

    def revisions(self) -> dict[str, str]:
        """For each host, a value that changes when selectors that were in use change or are forgotten."""
        return self._with_store(lambda store: store.revisions())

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
                spare.save({layout.id: (layout, LayoutEvidence()) for layout in newer}, revise=False)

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

    def _count_page(self, key: str) -> int:
        self._pages[key] = self._pages.get(key, 0) + 1
        return self._pages[key]

    def _is_worth_learning(self, known: HostLayouts, miss: _Observation) -> bool:
        """A layout that cannot be fitted learns from only a sample of its pages."""
        nearest = miss.failed or next(known.index.like(miss.frame), None)
        if not nearest or known.layouts[nearest].failures < _MOST_FAILURES:
            return True
        with self._lock:
            return self._count_page(f"{miss.host} miss") % RECHECK_EVERY == 0

    def _count_hit(self, host: str, layout: str) -> bool:
        """Count a hit, and say whether it should be re-checked against the classifier."""
        with self._lock:
            self._hits.setdefault(host, Counter())[layout] += 1
            if (turn := self._count_page(f"{host} {layout}")) == 1:
                self._flush_at = 0  # The first hit is what protects the host from eviction.
        return turn % (RECHECK_EVERY if turn <= _PROVEN_HITS else _RECHECK_PROVEN_EVERY) == _FIRST_RECHECK

    def _flush(self) -> None:
        def write(store: LayoutStore) -> None:
            for host in list(self._hits):
                store.count(host, self._hits[host])
                del self._hits[host]

        self._flush_at = time.monotonic() + _FLUSH_SECONDS
        if self._hits:
            self._with_store(write, writes=True)

    def _learn(self, observation: _Observation) -> None:
        page, steps = summarize(observation.page, observation.blocks())
        if any(Role.MAIN_CONTENT in node.roles for node in page.nodes):
            self._flush()
            # Another process may write first, and then the page is applied again to what it wrote.
            any(self._apply(observation, page, steps) for _ in range(_SAVE_ATTEMPTS))

    def _apply(self, observation: _Observation, page: PageSummary, steps: dict[int, str]) -> bool:
        known = self._host_layouts(observation.host)
        name = observation.failed or next(known.index.like(observation.frame), None)
        if name and (name not in known.layouts or bool(observation.failed) != bool(known.layouts[name].fit)):
            return True  # It was forgotten, promoted or withdrawn in the meantime.
        before = known.layouts[name] if name else Layout(id=f"{page.checksum:08x}", frame=observation.frame)
        if observation.recheck and before.fit and try_on(before.fit.rules, page).agrees:
            return True
        evidence = self._with_store(lambda store: self._current(store, observation.host).evidence(before.id))
        layout = before.model_copy(update={"seen": int(time.time()), "doubted": before.doubted or observation.recheck})
        drift = sibling = None
        if layout.fit:
            hits = self._with_store(lambda store: store.hits(observation.host)).get(layout.id, 0)
            drift, sibling = update.miss(layout, evidence, page, steps, observation.why, hits)
        else:
            update.gather(layout, evidence, page, steps)
        if layout.fit and layout.fit is not before.fit:
            layout.fit = calibrated_on_page(layout.fit, observation.page, page)
        changes = {layout.id: (layout, evidence)} | ({sibling[0].id: sibling} if sibling else {})
        revise = before.fit is not None and layout.version != before.version
        saved = self._with_store(lambda store: known.store is store and known.save(changes, revise), writes=True)
        if saved and drift:
            self._events.append(Drift(observation.host, layout.id, layout.version, drift))
        return saved
