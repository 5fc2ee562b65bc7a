"""The paths that one crawl has seen, kept in SQLite so that the crawl can resume and its memory stays flat."""

import re
import sqlite3
from enum import IntEnum

from cachetools import LRUCache

PAGES_A_TURN = 25
MAX_FOLDERS = 4096  # whose turns are counted
TABLES = {
    "urls": "site_id INTEGER, path TEXT, state INTEGER, rank INTEGER, UNIQUE (site_id, path)",
    "claims": "site_id INTEGER, name TEXT, owner TEXT, UNIQUE (site_id, name)",
}
INDEX = "CREATE INDEX IF NOT EXISTS urls_in_order ON urls (site_id, state, rank)"
FIRST = -1
LAST = 1 << 40
_INDEX_PAGES_RANK = 1 << 32
# These repeat what other pages say, and a site can have more of them than it has pages.
_INDEX_PAGE = re.compile(
    r"[/=](tags?|category|categories|authors?|special)[/:]|/genindex|/page[/-]?\d+(\.html)?/?$"
    r"|/(19|20)\d\d(/\d\d){0,2}/?$"
)


class UrlState(IntEnum):
    """How far the crawl has got with a path."""

    WAITING = 0
    TAKEN = 1
    SKIPPED = 2
    KEPT = 3


class Frontier:
    """Orders the paths so that a crawl that is cut short has the pages worth listing.

    Top folders take turns. Index pages wait until nothing else does, and then lead to more.
    """

    def __init__(self, db: sqlite3.Connection, site_id: int) -> None:
        self._db = db
        self._site_id = site_id
        self._offered = LRUCache[str, int](MAX_FOLDERS)

    def add(self, path: str, rank: int | None = None) -> bool:
        """Returns False for a path that was seen before."""
        folder, slash, _ = path[1:].partition("/")
        section = folder if slash else ""
        offered = self._offered.get(section, 0)
        if rank is None:
            rank = offered // PAGES_A_TURN + (_INDEX_PAGES_RANK if _INDEX_PAGE.search(path.lower()) else 0)
        row = self._site_id, path, UrlState.WAITING, rank
        is_new = self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?, ?)", row).rowcount > 0
        self._offered[section] = offered + is_new
        return is_new

    def add_again(self, path: str) -> None:
        """Puts a path that was seen at the end of the queue."""
        query = "UPDATE urls SET state = ?, rank = ? WHERE site_id = ? AND path = ?"
        self._db.execute(query, (UrlState.WAITING, LAST, self._site_id, path))

    def take(self) -> str | None:
        query = """UPDATE urls SET state = ? WHERE rowid =
            (SELECT rowid FROM urls WHERE site_id = ? AND state = ? ORDER BY rank, rowid LIMIT 1) RETURNING path"""
        rows = self._db.execute(query, (UrlState.TAKEN, self._site_id, UrlState.WAITING)).fetchall()
        return rows[0][0] if rows else None

    def finish(self, path: str, is_kept: bool) -> None:
        query = "UPDATE urls SET state = ? WHERE site_id = ? AND path = ? AND state = ?"
        self._db.execute(query, (UrlState.KEPT if is_kept else UrlState.SKIPPED, self._site_id, path, UrlState.TAKEN))

    def unkeep(self, path: str) -> bool:
        """Returns False if the path had not been kept."""
        query = "UPDATE urls SET state = ? WHERE site_id = ? AND path = ? AND state = ?"
        return self._db.execute(query, (UrlState.SKIPPED, self._site_id, path, UrlState.KEPT)).rowcount > 0

    def resume(self) -> None:
        """Puts back what an interrupted crawl was fetching."""
        query = "UPDATE urls SET state = ? WHERE site_id = ? AND state = ?"
        self._db.execute(query, (UrlState.WAITING, self._site_id, UrlState.TAKEN))

    def state_of(self, path: str) -> UrlState | None:
        row = self._db.execute(
            "SELECT state FROM urls WHERE site_id = ? AND path = ?", (self._site_id, path)
        ).fetchone()
        return UrlState(row[0]) if row else None

    def is_taken(self, path: str) -> bool:
        return self.state_of(path) is UrlState.TAKEN

    def count(self, *states: UrlState) -> int:
        query = "SELECT count(*) FROM urls WHERE site_id = ? AND state = ?"
        return sum(self._db.execute(query, (self._site_id, state)).fetchone()[0] for state in states)

    def owner_of(self, name: str) -> str | None:
        query = "SELECT owner FROM claims WHERE site_id = ? AND name = ?"
        row = self._db.execute(query, (self._site_id, name)).fetchone()
        return row[0] if row else None

    def claim(self, name: str, owner: str = "") -> bool:
        """Records a name for the rest of this crawl. Returns False if it was there already."""
        row = self._site_id, name, owner
        return self._db.execute("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", row).rowcount > 0

    def clear(self) -> None:
        for table in TABLES:
            self._db.execute(f"DELETE FROM {table} WHERE site_id = ?", (self._site_id,))
