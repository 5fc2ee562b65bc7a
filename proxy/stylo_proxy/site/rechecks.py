"""The queue of indexed pages that the crawler must ask for again, because a visitor's response casts doubt on them."""

import json
import sqlite3
import time
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

TABLES = {
    "rechecks": """site_id INTEGER, path TEXT, asked_at REAL, due_at REAL, checked_at REAL NOT NULL DEFAULT 0,
        restored_at REAL NOT NULL DEFAULT 0, position TEXT, checks INTEGER NOT NULL DEFAULT 0, UNIQUE (site_id, path)"""
}
INDEX = "CREATE INDEX IF NOT EXISTS rechecks_in_order ON rechecks (site_id, due_at)"
INTERVAL_SECONDS = 5  # between two rechecks of one page
MAX_INTERVAL_SECONDS = 60  # it grows to this for a page that is often doubted, such as a home page with a search
RESTORED_SECONDS = 300  # for this long after a refusal proved false, only the crawler can remove the page
MAX_WITHDRAWN = 50  # pages of one site that are out of the index until their recheck
KEPT_SECONDS = 3600


class Doubt(Enum):
    """What a visitor's response says about a page."""

    GONE = auto()  # an anonymous request for it was refused
    PAYWALLED = auto()
    RESTRICTED = auto()  # it is noindex, redirects, or was refused to a request that the crawler would not make


class Recheck(NamedTuple):
    """A page that waits for the crawler."""

    path: str
    asked_at: float
    position: Sequence[str] | None  # for a withdrawn page, the place, parent and section that it had


class RecheckQueue:
    """One site's queue. It has at most one row for each indexed page, so visitors cannot make it grow."""

    def __init__(self, db: sqlite3.Connection, site_id: int) -> None:
        self._db = db
        self._site_id = site_id

    def add(self, path: str, doubt: Doubt) -> None:
        longest = INTERVAL_SECONDS if doubt is Doubt.GONE else MAX_INTERVAL_SECONDS
        self._db.execute(
            """INSERT INTO rechecks (site_id, path, asked_at, due_at) VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE
            SET asked_at = ?3, due_at = min(coalesce(due_at, ?3 + ?5), max(?3, checked_at + min(checks * ?4, ?5)))""",
            (self._site_id, path, time.time(), INTERVAL_SECONDS, longest),
        )

    def withdraw(self, path: str, position: Sequence[str]) -> bool:
        """Marks a queued page as withdrawn, and returns True, unless that would pass a limit."""
        now = time.time()
        query = """UPDATE rechecks SET position = ?3, due_at = ?4 WHERE site_id = ?1 AND path = ?2 AND restored_at < ?5
            AND (SELECT count(position) FROM rechecks WHERE site_id = ?1 AND due_at NOT NULL) < ?6"""
        values = self._site_id, path, json.dumps(position), now, now - RESTORED_SECONDS, MAX_WITHDRAWN
        return self._db.execute(query, values).rowcount > 0

    def is_withdrawn(self, path: str) -> bool:
        query = "SELECT 1 FROM rechecks WHERE site_id = ? AND path = ? AND position NOT NULL"
        return bool(self._db.execute(query, (self._site_id, path)).fetchone())

    def next_due(self) -> Recheck | None:
        """Withdrawn pages come first."""
        query = """SELECT path, asked_at, position FROM rechecks WHERE site_id = ? AND due_at <= ?
            ORDER BY position IS NULL, due_at LIMIT 1"""
        if not (row := self._db.execute(query, (self._site_id, time.time())).fetchone()):
            return None
        path, asked_at, position = row
        return Recheck(path, asked_at, position and json.loads(position))

    def finish(self, recheck: Recheck, is_restored: bool) -> None:
        """A page that was queued again meanwhile stays in the queue."""
        self._db.execute(
            """UPDATE rechecks SET checked_at = ?3, checks = checks + 1, position = NULL,
            restored_at = iif(?4, ?3, restored_at), due_at = iif(asked_at > ?5, ?3 + ?6, NULL)
            WHERE site_id = ?1 AND path = ?2""",
            (self._site_id, recheck.path, time.time(), is_restored, recheck.asked_at, INTERVAL_SECONDS),
        )

    def postpone(self, recheck: Recheck) -> None:
        """After a failed request. The wait doubles each time."""
        now = time.time()
        due_at = now + max(INTERVAL_SECONDS, now - recheck.asked_at)
        query = "UPDATE rechecks SET due_at = ? WHERE site_id = ? AND path = ?"
        self._db.execute(query, (due_at, self._site_id, recheck.path))

    def remove_old(self) -> None:
        query = "DELETE FROM rechecks WHERE site_id = ? AND asked_at < ?"
        self._db.execute(query, (self._site_id, time.time() - KEPT_SECONDS))

    def clear(self) -> None:
        self._db.execute("DELETE FROM rechecks WHERE site_id = ?", (self._site_id,))
