"""Collects one worker's findings between two writes to the store. It sees every request, so it does little."""

import math
import time
from collections.abc import Callable, Sequence

from cachetools import LRUCache

from stylo_extract.api import Template
from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.settings import Settings
from stylo_proxy.stats.finding_entries import MAX_RESOLVED, StoredFinding, StoredFindings
from stylo_proxy.stats.findings import Diagnosis, origin_answered, origin_finding
from stylo_proxy.stats.record import RequestRecord

OriginOf = Callable[[RequestRecord], str | None]


def origin_finder(settings: Settings) -> OriginOf:
    """Returns a function that gives the URL of the origin which serves a request, if any does."""
    origins = ByHost(settings, lambda each: each.origin)
    return lambda record: None if record.path == settings.mcp else origins.for_host(record.client.host)


class FindingTally:
    """The problems that were seen, and the pages and origins that were seen to be fine."""

    def __init__(self, template_for: Callable[[str], Template | None], origin_of: OriginOf) -> None:
        self._template_for = template_for
        self._origin_of = origin_of
        self._open = LRUCache[str, StoredFinding](MAX_RESOLVED)
        self._resolved = LRUCache[str, float](MAX_RESOLVED)
        # By the URL of a configured origin, so these two are small.
        self._failing: dict[str, StoredFinding] = {}
        self._answered: dict[str, float] = {}

    def add(self, finding: StoredFinding) -> None:
        before = self._open.get(finding.id)
        self._open[finding.id] = before.merged(finding) if before else finding

    def add_page(self, host: str, page: str, diagnoses: Sequence[Diagnosis], now: float, count: int = 1) -> None:
        """The diagnoses replace all that was known of the page. `count` is 0 when no visitor asked for it."""
        self._resolved[host + page] = math.nextafter(now, 0)
        for diagnosis in diagnoses:
            finding = diagnosis.to_finding(host, page, self._template_for(host), now)
            finding.count = count
            self.add(finding)

    def add_response(self, record: RequestRecord) -> None:
        answered = origin_answered(record)
        origin = self._origin_of(record)
        if answered is None or not origin:
            return
        if answered:
            self._answered[origin] = time.time()
            self._failing.pop(origin, None)
        else:
            finding = origin_finding(origin, record, time.time())
            before = self._failing.get(origin)
            self._failing[origin] = before.merged(finding) if before else finding

    def change(self) -> StoredFindings | None:
        """What to merge into the store."""
        found = dict(self._open) | {finding.id: finding for finding in self._failing.values()}
        resolved = dict(self._resolved) | self._answered
        return StoredFindings(open=found, resolved=resolved) if found or resolved else None
