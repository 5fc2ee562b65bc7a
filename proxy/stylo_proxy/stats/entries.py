"""The entries of the statistics store. Their number is fixed, and each is cut to a fixed size whenever it is merged.

Their field names are the stored format, so renaming one takes an alias.
"""

from heapq import nlargest
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.policy.format import Action
from stylo_proxy.stats.finding_entries import StoredFindings
from stylo_proxy.stats.record import Outcome

MAX_DECISIONS = 100
MAX_ROWS = {
    "totals": 1,
    "sites": 30,
    "known": 200,
    "others": 100,
    "paths": 300,
    "trials": 100,
    "trial-clients": 200,
    "referrals": 50,
    "missing": 100,
    "missing-clients": 200,
    "disallowed": 100,
    "disallowed-paths": 200,
}
Period = Literal["1h", "24h", "7d", "30d"]


class TimeWindow(NamedTuple):
    """A ring buffer of `slots` time steps of `step` seconds. Each new step overwrites the oldest."""

    step: int
    slots: int

    def start(self, time: float) -> int:
        return int(time) // self.step * self.step

    def starts(self, now: float) -> range:
        return range(self.start(now) - (self.slots - 1) * self.step, int(now) + 1, self.step)


WINDOWS: dict[Period, TimeWindow] = {
    "1h": TimeWindow(step=60, slots=60),
    "24h": TimeWindow(step=1800, slots=48),
    "7d": TimeWindow(step=21600, slots=28),
    "30d": TimeWindow(step=86400, slots=30),
}


def table_name(table: str, period: Period, time: float) -> str:
    window = WINDOWS[period]
    return f"{table}:{period}:{int(time) // window.step % window.slots}"


class CountTable(BaseModel):
    """Counts by key, for one step of time.

    It keeps the busiest keys as the Space-Saving algorithm does: a newcomer is credited with the rank of the last
    key that was dropped, so a steady key gets into a full table and stays. Credit only ranks; counts are never more
    than the truth.
    """

    start: int = 0
    max_rows: int = Field(default=0, validation_alias="room", serialization_alias="room")
    floor: int = 0  # the rank of the last key that was dropped
    rows: dict[str, dict[str, int]] = {}

    def merged(self, later: Self) -> Self:
        if later.start < self.start:
            return self
        rows, floor = (dict(self.rows), self.floor) if later.start == self.start else ({}, 0)
        for key, counts in later.rows.items():
            row = rows[key] = dict(rows.get(key) or {"credit": floor})
            for column, count in counts.items():
                row[column] = row.get(column, 0) + count
        if len(rows) > later.max_rows:
            ranks = ((row.get("credit", 0) + row["requests"], key) for key, row in rows.items())
            *kept, (floor, _) = nlargest(later.max_rows + 1, ranks)
            rows = {key: rows[key] for _, key in kept}
        return later.model_copy(update={"floor": floor, "rows": rows})


class RecentDecision(BaseModel):
    """One request: who sent it, which rule applied, and what it got."""

    time: float
    method: str
    host: str
    path: str
    status: int | None = Field(description="Null when the client left first.")
    type: ClientType
    name: str
    confidence: float
    verified: bool | None
    reasons: list[str] = Field(description="Why the client was taken for this type.")
    rule: str | None
    action: Action
    reason: str = Field(description="Why the rule applied.")
    outcome: Outcome
    detail: str | None = Field(description="Why a fallback or an error came about.")
    match: str | None
    tokens: int | None
    html_tokens: int | None
    ms: float
    dry_run: list[str]


class RecentDecisions(BaseModel):
    """The latest requests, newest first."""

    latest: list[RecentDecision] = []

    def merged(self, later: Self) -> Self:
        latest = nlargest(MAX_DECISIONS, self.latest + later.latest, key=lambda each: each.time)
        return self.model_copy(update={"latest": latest})


Entry = CountTable | RecentDecisions | StoredFindings
