"""The site index's SQLite file: its tables, and how it is created, migrated and repaired."""

import logging
import secrets
import sqlite3
from contextlib import suppress
from pathlib import Path

from stylo_extract.common import open_sqlite
from stylo_proxy.site import frontier, rechecks, search

log = logging.getLogger(__name__)

VERSION = 2
LOCK_SECONDS = 5
MAX_IDLE_LOG_BYTES = 16 << 20
_TEXT = "TEXT NOT NULL DEFAULT ''"
_NUMBER = "INTEGER NOT NULL DEFAULT 0"
_TABLES = {
    "sites": f"""id INTEGER PRIMARY KEY, url TEXT NOT NULL, origin TEXT NOT NULL, host TEXT NOT NULL, robots {_TEXT},
        is_unfinished INTEGER NOT NULL DEFAULT 1, is_cut {_NUMBER}, revision {_NUMBER}, page_count {_NUMBER},
        is_configured {_NUMBER}, asked_at {_NUMBER}, due_at {_NUMBER}, config {_TEXT}, removals {_NUMBER},
        UNIQUE (url, origin)""",
    "pages": f"""id INTEGER PRIMARY KEY, site_id INTEGER NOT NULL, path TEXT NOT NULL, title {_TEXT},
        description {_TEXT}, site_name {_TEXT}, language {_TEXT}, md_is_routed {_NUMBER}, place {_TEXT},
        parent {_TEXT}, section {_TEXT}, UNIQUE (site_id, path)""",
    "texts": "page_id INTEGER PRIMARY KEY, markdown TEXT NOT NULL",
    "sources": f"""page_id INTEGER PRIMARY KEY, recipe, release, etag, last_modified, links, conversion_key {_TEXT},
        facts {_TEXT}""",
    "comparisons": "page_id INTEGER PRIMARY KEY, comparison TEXT NOT NULL",
    **frontier.TABLES,
    **rechecks.TABLES,
}


def open_index(path: Path | None) -> sqlite3.Connection:
    """No path means memory. Raises sqlite3.Error or OSError."""
    if path and not path.exists():
        _create(path)
    return _open(path)


def _open(path: Path | None) -> sqlite3.Connection:
    db = open_sqlite(path, _TABLES, VERSION, LOCK_SECONDS)
    try:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_LOG_BYTES}")
        _migrate(db)
        if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            db.execute(frontier.INDEX)
            db.execute(rechecks.INDEX)
            search.create_tables(db)
            db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.Error:
        db.close()
        raise
    return db


def _migrate(db: sqlite3.Connection) -> None:
    """Format 1 lacked the rechecks, the comparisons and three columns."""
    if db.execute("PRAGMA user_version").fetchone() == (VERSION,):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        if db.execute("PRAGMA user_version").fetchone() == (1,):  # another process may have been first
            db.execute(f"ALTER TABLE sites ADD COLUMN removals {_NUMBER}")
            db.execute(f"ALTER TABLE sources ADD COLUMN conversion_key {_TEXT}")
            db.execute(f"ALTER TABLE sources ADD COLUMN facts {_TEXT}")
            db.execute(f"CREATE TABLE rechecks ({_TABLES['rechecks']})")
            db.execute(rechecks.INDEX)
            db.execute(f"CREATE TABLE comparisons ({_TABLES['comparisons']})")
            db.execute("UPDATE sites SET due_at = 0")  # so that a crawl makes them now
            db.execute(f"PRAGMA user_version = {VERSION}")


def _create(path: Path) -> None:
    """The file appears complete or not at all, since several processes may want it at the same moment."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        _open(draft).close()
        with suppress(FileExistsError):
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)


def delete_if_damaged(path: Path, error: Exception) -> None:
    """The index is derived data, so a damaged one is made again. One from a newer release is left alone."""
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        log.warning("index: %s is damaged (%s), so it is being made again", path, error)
        for suffix in ("-wal", "-shm", ""):
            with suppress(OSError):
                Path(f"{path}{suffix}").unlink()
