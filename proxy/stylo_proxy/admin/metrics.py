"""Prometheus metrics. Every series is declared here, so labels are bounded and all workers can count in one table."""

import mmap
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from stylo_proxy.conversion.types import CacheStatus, FallbackReason
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.http.listener import RefusedRequest
from stylo_proxy.policy.format import Action
from stylo_proxy.stats.record import Outcome, RequestRecord

BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, float("inf"))
MAX_ROWS = 8192  # more processes than a machine runs; a row takes memory only once it is used
_DOUBLE_BYTES = 8
_REFUSAL_STATUSES = ("400", "408", "414", "431", "501", "503", "505")
_MATCHES = ("operator", "platform", "hit", "novel", "refit", "none")
_STATUSES = ("none", "1xx", "2xx", "3xx", "4xx", "5xx")


class CounterSpec(NamedTuple):
    """A counter's help text, and every value of each of its labels."""

    help: str
    labels: dict[str, Sequence[str]]

    @property
    def series(self) -> Iterator[tuple[str, ...]]:
        return product(*self.labels.values())


COUNTERS = {
    "requests": CounterSpec(
        "Requests, by who sent them and what the rules chose.", {"verdict": [*ClientType], "action": [*Action]}
    ),
    "responses": CounterSpec("Responses; none means that the visitor left first.", {"status": _STATUSES}),
    "refusals": CounterSpec("Requests refused as malformed or past a limit.", {"status": _REFUSAL_STATUSES}),
    "markdown": CounterSpec("Markdown responses.", {"match": _MATCHES, "cache": [*CacheStatus]}),
    "fallbacks": CounterSpec("Requests for Markdown that got the origin's response.", {"reason": [*FallbackReason]}),
    "sent_bytes": CounterSpec("Bytes of response bodies.", {"outcome": [*Outcome]}),
    "html_bytes": CounterSpec("Uncompressed bytes of the HTML that Markdown replaced.", {}),
    "html_tokens": CounterSpec("Estimated tokens of the HTML that Markdown replaced.", {}),
    "markdown_bytes": CounterSpec("Uncompressed bytes of that Markdown.", {}),
    "markdown_tokens": CounterSpec("Estimated tokens of that Markdown.", {}),
    "saved_bytes": CounterSpec("Bytes of HTML less bytes of Markdown. Growth is taken from later savings.", {}),
    "saved_tokens": CounterSpec("Tokens of HTML less tokens of Markdown. Growth is taken from later savings.", {}),
    "layout_drifts": CounterSpec("Layouts that stopped fitting their pages and were learned again.", {}),
    "reload_errors": CounterSpec("Failed reloads, and broken files once for each worker that read one.", {}),
}
_SERIES: list[tuple[object, ...]] = [
    *((name, *labels) for name, counter in COUNTERS.items() for labels in counter.series),
    *product(["seconds"], Outcome, [*BUCKETS, "sum"]),
]
_INDEX = {series: index for index, series in enumerate(_SERIES)}


class Metrics:
    """Counters in memory shared before the fork. Each process writes its own row, and any can sum them all."""

    def __init__(self) -> None:
        self._table = memoryview(mmap.mmap(-1, MAX_ROWS * len(_SERIES) * _DOUBLE_BYTES)).cast("d")
        self._rows_used = memoryview(mmap.mmap(-1, _DOUBLE_BYTES)).cast("q")
        self._rows_used[0] = 1
        self._row = self._table  # the first is the supervisor's

    def free_row(self, taken: Container[int]) -> int:
        """A row for a new worker, which adds to what the row's earlier workers counted."""
        row = next(row for row in range(1, MAX_ROWS) if row not in taken)
        self._rows_used[0] = max(self._rows_used[0], row + 1)
        return row

    def use_row(self, row: int) -> None:
        self._row = self._table[row * len(_SERIES) :]

    def add(self, *series: object, amount: float = 1) -> None:
        self._row[_INDEX[series]] += amount

    def add_request(self, record: RequestRecord) -> None:
        row = self._row  # every request counts in these five, so they do without the call to `add`
        row[_INDEX["requests", record.verdict.type, record.decision.action]] += 1
        row[_INDEX["responses", _STATUSES[min(record.status // 100, 5)]]] += 1
        row[_INDEX["sent_bytes", record.outcome]] += record.sent_bytes
        row[_INDEX["seconds", record.outcome, BUCKETS[bisect_left(BUCKETS, record.seconds)]]] += 1
        row[_INDEX["seconds", record.outcome, "sum"]] += record.seconds
        if record.fallback:
            self.add("fallbacks", record.fallback.reason)
        if markdown := record.markdown:
            self.add("markdown", markdown.match, record.cache_status)
            if record.status == 200 and record.method == "GET":
                self._add_sizes("bytes", markdown.html_bytes, len(markdown.body))
                self._add_sizes("tokens", markdown.html_tokens, markdown.tokens)

    def _add_sizes(self, unit: str, html: int, markdown: int) -> None:
        """Prometheus takes a counter that falls for a restart, so the savings are the highest that they have been."""
        row = self._row
        html_total, markdown_total, saved = (_INDEX[(f"{name}_{unit}",)] for name in ("html", "markdown", "saved"))
        row[html_total] += html
        row[markdown_total] += markdown
        row[saved] = max(row[saved], row[html_total] - row[markdown_total])

    def add_refusal(self, refused: RefusedRequest) -> None:
        self.add("responses", _STATUSES[refused.status // 100])
        self.add("refusals", str(refused.status))

    def _total(self, *series: object) -> float:
        return sum(self._table[_INDEX[series] : self._rows_used[0] * len(_SERIES) : len(_SERIES)])

    def collect(self) -> Iterator[Metric]:
        for name, counter in COUNTERS.items():
            family = CounterMetricFamily(f"stylo_{name}", counter.help, labels=[*counter.labels])
            for labels in counter.series:
                family.add_metric(labels, self._total(name, *labels))
            yield family
        latency = HistogramMetricFamily("stylo_request_seconds", "Time to a response's last byte.", labels=["outcome"])
        for outcome in Outcome:
            counts = accumulate(self._total("seconds", outcome, bucket) for bucket in BUCKETS)
            buckets = [*zip(map(floatToGoString, BUCKETS), counts, strict=True)]
            latency.add_metric([outcome], buckets, self._total("seconds", outcome, "sum"))
        yield latency
