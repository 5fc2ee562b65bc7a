"""Learns each host's layouts, and serves pages from them."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Drift:
    host: str
    layout: str
    version: int
    reason: str


class Learner:
    def __init__(self, store: str | os.PathLike[str] | None = None) -> None:
        self._events: list[Drift] = []

    def revisions(self) -> dict[str, str]:
        return {}

    def run_deferred(self) -> None:
        pass

    def drain_events(self) -> list[Drift]:
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        pass
