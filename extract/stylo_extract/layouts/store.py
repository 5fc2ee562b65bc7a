"""The layout store's interface and its SQLite implementation."""

import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from stylo_extract.common import open_sqlite
from stylo_extract.layouts.migrate import migrate_stored
from stylo_extract.layouts.model import FORMAT

MAX_HOSTS = 1000
IDLE_SECONDS = 90 * 86400  # a host with hits gives up its place only after this long without one
Changes = Mapping[str, bytes | None]  # layouts by id; None deletes one


class StoreError(Exception):
    """The layout store cannot be read or written."""


class LayoutStore(Protocol):
    """Holds each host's serialized layouts. A write succeeds only if the host is unchanged since it was read."""

    def stamp(self, host: str) -> str:
        """Changes with every write; empty for an unknown host."""

    def get(self, host: str) -> dict[str, bytes]: ...

    def put(self, host: str, stamp: str, changes: Changes) -> bool:
        """False if the stamp has moved on, or if there is no room for the host."""

    def count(self, host: str, hits: Mapping[str, int]) -> None: ...

    def hits(self, host: str) -> dict[str, int]: ...

    def hosts(self) -> list[str]: ...

    def close(self) -> None: ...


def token() -> str:
    return secrets.token_hex(6)


_LOCK_SECONDS = 2
_TABLES = {
    "hosts": "host TEXT PRIMARY KEY, stamp TEXT, proven INTEGER, used REAL",
    "layouts": "host TEXT REFERENCES hosts ON DELETE CASCADE, id TEXT, value BLOB, UNIQUE (host, id)",
    "hits": "host TEXT REFERENCES hosts ON DELETE CASCADE, layout TEXT, count INT, UNIQUE (host, layout)",
}


class SqliteLayoutStore:
    """A layout store in an SQLite file, or in memory when there is no path."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._db or self._connect() as db:
                if write:
                    db.execute("BEGIN IMMEDIATE")
                yield db
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise StoreError(f"{self._path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        self._db = open_sqlite(self._path, _TABLES, FORMAT, _LOCK_SECONDS)
        if _format_of(self._db) == 1:
            self._db = _migrated(self._db)
        # Processes that start together race for this, and one winner is enough.
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        return self._db

    def _rows(self, query: str, *values: str) -> list[Any]:
        with self._open() as db:
            return db.execute(query, values).fetchall()

    def stamp(self, host: str) -> str:
        return next((row[0] for row in self._rows("SELECT stamp FROM hosts WHERE host = ?", host)), "")

    def get(self, host: str) -> dict[str, bytes]:
        return dict(self._rows("SELECT id, value FROM layouts WHERE host = ?", host))

    def put(self, host: str, stamp: str, changes: Changes) -> bool:
        with self._open(write=True) as db:
            [(current,)] = db.execute("SELECT coalesce(max(stamp), '') FROM hosts WHERE host = ?", (host,))
            if current != stamp or not (stamp or self._make_room(db)):
                return False
            db.execute(
                "INSERT INTO hosts VALUES (:host, :stamp, 0, :now)"
                " ON CONFLICT DO UPDATE SET stamp = :stamp, used = :now",
                {"host": host, "stamp": token(), "now": time.time()},
            )
            for name, value in changes.items():
                if value is None:
                    db.execute("DELETE FROM layouts WHERE host = ? AND id = ?", (host, name))
                    db.execute("DELETE FROM hits WHERE host = ? AND layout = ?", (host, name))
                else:
                    db.execute("REPLACE INTO layouts VALUES (?, ?, ?)", (host, name, value))
            has_hits = "EXISTS (SELECT 1 FROM hits WHERE host = :host)"
            db.execute(f"UPDATE hosts SET proven = {has_hits} WHERE host = :host", {"host": host})
            return True

    def _make_room(self, db: sqlite3.Connection) -> bool:
        [(count,)] = db.execute("SELECT count(*) FROM hosts")
        oldest = "SELECT host FROM hosts WHERE NOT proven OR used < ? ORDER BY used LIMIT 1"
        evict = f"DELETE FROM hosts WHERE host = ({oldest})"
        return count < MAX_HOSTS or db.execute(evict, (time.time() - IDLE_SECONDS,)).rowcount > 0

    def count(self, host: str, hits: Mapping[str, int]) -> None:
        with self._open(write=True) as db:
            if db.execute("UPDATE hosts SET proven = 1, used = ? WHERE host = ?", (time.time(), host)).rowcount:
                db.executemany(
                    "INSERT INTO hits SELECT host, id, ? FROM layouts WHERE host = ? AND id = ?"
                    " ON CONFLICT DO UPDATE SET count = count + excluded.count",
                    [(count, host, layout) for layout, count in hits.items()],
                )

    def hits(self, host: str) -> dict[str, int]:
        return dict(self._rows("SELECT layout, count FROM hits WHERE host = ?", host))

    def hosts(self) -> list[str]:
        return [host for (host,) in self._rows("SELECT host FROM hosts ORDER BY host")]

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrated(db: sqlite3.Connection) -> sqlite3.Connection:
    """The database in the current format. If the file is read-only, that is a read-only copy in memory."""
    try:
        _migrate(db)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
            raise
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        with closing(db):
            db.backup(copy)
        _migrate(copy)
        copy.execute("PRAGMA query_only = ON")
        return copy
    return db


def _migrate(db: sqlite3.Connection) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        if _format_of(db) != 1:
            return  # Another process was first.
        db.execute(f"CREATE TABLE layouts ({_TABLES['layouts']})")
        for host, stored in db.execute("SELECT host, value FROM fields WHERE name = 'layouts'").fetchall():
            rows = [(host, name, value) for name, value in migrate_stored(host, stored).items()]
            db.executemany("INSERT INTO layouts VALUES (?, ?, ?)", rows)
        db.execute("DROP TABLE fields")
        db.execute("ALTER TABLE hosts DROP COLUMN revision")
        db.execute(f"PRAGMA user_version = {FORMAT}")
