"""Full-text search: BM25 over the passages of each page's sections, in an FTS5 table.

FTS5's own `bm25()` does not suit. It scores every match, which is too slow for a common word, and its statistics cover
pages that the client may not see. So each term is stored with its site and its BM25 weight in the passage, as in
`1#vacuum#12`. A query reads a term's heaviest passages first, stops at a limit, and counts only the client's pages.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stylo_proxy.site.passages import WEIGHT_LEVELS, split_passages
from stylo_proxy.site.search_terms import terms_of

Ids = NDArray[np.int64]

MAX_QUERY_TERMS = 24
MAX_POSTINGS = 30_000  # read for one query, apart from those of hidden pages
SAMPLE_SIZE = 500
SECTIONS_PER_PAGE = 2

PASSAGE_BITS = 16  # a passage's id is its page's id, followed by this many bits of its number in the page
SCATTERED_WEIGHT = 0.25  # of each term's best passage, in a page's score
NEAR_BEST = 0.75  # a page's other sections are shown if they score this share of its best

_TABLES = (
    "CREATE TABLE IF NOT EXISTS search_file AS SELECT random() AS id, 0 AS removals",
    "CREATE TABLE IF NOT EXISTS search_pages"
    " (id INTEGER PRIMARY KEY AUTOINCREMENT, site INTEGER, path TEXT, title TEXT, UNIQUE (site, path))",
    "CREATE INDEX IF NOT EXISTS search_pages_by_site ON search_pages (site)",
    "CREATE VIRTUAL TABLE IF NOT EXISTS search_passages USING fts5(terms, heading UNINDEXED, anchor UNINDEXED,"
    " text UNINDEXED, detail=none, columnsize=0, tokenize=\"ascii tokenchars '_.#'\")",
)


class SearchResult(NamedTuple):
    """A passage that matches a query. All of its text is plain."""

    path: str
    title: str
    heading: str
    anchor: str  # of the section; empty at the top of the page
    text: str


class VisiblePages:
    """The pages of a site that a client may see. It asks `may_see` once for each page, so keep it between searches.

    Use it from one thread at a time.
    """

    def __init__(self, site: int, may_see: Callable[[str], bool]) -> None:
        self.site = site
        self._may_see = may_see
        self._file_id = None
        self._removals = None
        self._answers = bytearray(1)  # by page id, which a file never uses twice

    def mask(self, db: sqlite3.Connection) -> NDArray[np.bool_]:
        """True at the id of each visible page. If it is interrupted, the next call goes on from there."""
        [(file_id, removals, last_id)] = db.execute(
            "SELECT id, removals, (SELECT coalesce(max(id), 0) FROM search_pages) FROM search_file"
        )
        if file_id != self._file_id:  # a damaged file has been replaced
            self._file_id = file_id
            self._answers = bytearray(1)
        new_pages = "SELECT id, path FROM search_pages WHERE site = ? AND id >= ? ORDER BY id"
        for page_id, path in db.execute(new_pages, (self.site, len(self._answers))):
            self._answers += bytes(page_id - len(self._answers)) + bytes([self._may_see(path)])
        mask = np.array(self._answers.ljust(last_id + 1, b"\0"), bool)
        if removals != self._removals:
            mask &= _marked(_ids(db, "SELECT id FROM search_pages WHERE site = ?", self.site), len(mask))
            self._answers = bytearray(mask.tobytes())
            self._removals = removals
        return mask

    def paths(self, db: sqlite3.Connection) -> set[str]:
        with _snapshot(db):
            mask = self.mask(db)
            rows = db.execute("SELECT id, path FROM search_pages WHERE site = ?", (self.site,))
            return {path for page_id, path in rows if mask[page_id]}


def create_tables(db: sqlite3.Connection) -> None:
    for statement in _TABLES:
        db.execute(statement)


def add_page(db: sqlite3.Connection, site: int, path: str, title: str, markdown: str) -> None:
    """Adds the page, or replaces it. The caller holds the transaction."""
    passages = list(islice(split_passages(title, markdown), 1 << PASSAGE_BITS))
    [(page_id,)] = db.execute(
        "UPDATE search_pages SET title = ? WHERE site = ? AND path = ? RETURNING id", (title, site, path)
    ).fetchall() or db.execute(
        "INSERT INTO search_pages (title, site, path) VALUES (?, ?, ?) RETURNING id", (title, site, path)
    )
    _remove_passages(db, page_id)
    db.executemany(
        "INSERT INTO search_passages (rowid, terms, heading, anchor, text) VALUES (?, ?, ?, ?, ?)",
        [
            (row_id, " ".join([_token(site, *weight) for weight in weights.items()]), heading, anchor, text)
            for row_id, (heading, anchor, text, weights) in enumerate(passages, page_id << PASSAGE_BITS)
        ],
    )


def remove_page(db: sqlite3.Connection, site: int, path: str) -> None:
    """Removes the page, if it is there. The caller holds the transaction."""
    removed = db.execute("DELETE FROM search_pages WHERE site = ? AND path = ? RETURNING id", (site, path))
    for (page_id,) in removed.fetchall():
        db.execute("UPDATE search_file SET removals = removals + 1")
        _remove_passages(db, page_id)


def search(db: sqlite3.Connection, query: str, visible: VisiblePages, max_pages: int = 10) -> list[SearchResult]:
    """The best pages, each with its best sections. A passage need not hold every word of the query."""
    terms = list(dict.fromkeys(terms_of(query)))[:MAX_QUERY_TERMS]
    if not terms:
        return []
    with _snapshot(db):
        mask = visible.mask(db)
        postings = [_scored_postings(db, visible.site, term, mask, MAX_POSTINGS // len(terms)) for term in terms]
        return [result for ids in _rank(postings, len(mask), max_pages) for result in _page_results(db, ids)]


@contextmanager
def _snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """All reads inside it see the same pages, whatever the crawler writes meanwhile."""
    with db:
        db.execute("BEGIN")
        yield


def _token(site: int, term: str, level: int) -> str:
    return f"{site}#{term}#{level}"


def _marked(page_ids: Ids, id_limit: int) -> NDArray[np.bool_]:
    marks = np.zeros(id_limit, bool)
    marks[page_ids] = True
    return marks


def _remove_passages(db: sqlite3.Connection, page_id: int) -> None:
    first = page_id << PASSAGE_BITS
    db.execute("DELETE FROM search_passages WHERE rowid >= ? AND rowid < ?", (first, first + (1 << PASSAGE_BITS)))


def _ids(db: sqlite3.Connection, select: str, *parameters: object) -> Ids:
    """The `id` column as an array. One joined string is several times faster to fetch than the rows."""
    [(joined,)] = db.execute(f"SELECT group_concat(id) FROM ({select})", parameters)
    return np.fromstring(joined or "", np.int64, sep=",")


def _matches(db: sqlite3.Connection, tokens: list[str], mask: NDArray[np.bool_], limit: int) -> Ids:
    """The first visible passages that hold any of the tokens."""
    select = "SELECT rowid AS id FROM search_passages(?) WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    expression = " OR ".join(f'"{token}"' for token in tokens)  # a term holds no quotation mark
    found: Ids = np.zeros(0, np.int64)
    start = 0
    batch = limit
    while len(found) < limit and (later := mask[start >> PASSAGE_BITS :]).any():
        next_visible_page = (start >> PASSAGE_BITS) + int(later.argmax())
        ids = _ids(db, select, expression, max(start, next_visible_page << PASSAGE_BITS), batch)
        found = np.concatenate([found, ids[mask[ids >> PASSAGE_BITS]]])
        if len(ids) < batch:
            break
        start = int(ids.max()) + 1
        batch *= 2
    return found[:limit]


def _scored_postings(
    db: sqlite3.Connection, site: int, term: str, mask: NDArray[np.bool_], limit: int
) -> tuple[Ids, NDArray[np.floating]]:
    """The passages in which the term weighs most, and its BM25 score in each."""
    tokens = [_token(site, term, level) for level in range(WEIGHT_LEVELS, 0, -1)]
    by_level = []
    left = limit
    for token in tokens:
        by_level.append(_matches(db, [token], mask, left))
        left -= len(by_level[-1])
    ids = np.concatenate(by_level)
    weights = np.repeat(np.arange(WEIGHT_LEVELS, 0, -1), list(map(len, by_level)))
    pages = int(np.count_nonzero(mask))
    pages_with_term = float(np.count_nonzero(_marked(ids >> PASSAGE_BITS, len(mask))))
    if not left:  # too common to count, so estimate from the first pages
        sample = np.unique(_matches(db, tokens, mask, min(limit, SAMPLE_SIZE)) >> PASSAGE_BITS)
        pages_with_term = max(pages_with_term, pages * len(sample) / int(mask[: sample[-1] + 1].sum()))
    return ids, weights * math.log(1 + (pages - pages_with_term + 0.5) / (pages_with_term + 0.5))


def _rank(postings: list[tuple[Ids, NDArray[np.floating]]], id_limit: int, max_pages: int) -> Iterator[Ids]:
    """For each of the best pages, its matching passages, best first.

    A page scores by its best passage, and by each term's best passage, so that words count even if they lie apart.
    """
    passages, positions = np.unique(np.concatenate([ids for ids, _ in postings]), return_inverse=True)
    scores = np.bincount(positions, np.concatenate([term_scores for _, term_scores in postings]))
    page_scores = _best_by_page(passages, scores, id_limit)
    for ids, term_scores in postings:
        page_scores += SCATTERED_WEIGHT * _best_by_page(ids, term_scores, id_limit)
    pages = np.flatnonzero(page_scores)
    for page_id in pages[np.argsort(-page_scores[pages], kind="stable")[:max_pages]]:
        own = slice(*np.searchsorted(passages, [page_id << PASSAGE_BITS, (page_id + 1) << PASSAGE_BITS]))
        order = np.argsort(-scores[own], kind="stable")
        yield passages[own][order][scores[own][order] >= NEAR_BEST * scores[own].max()][:10]


def _best_by_page(ids: Ids, scores: NDArray[np.number], id_limit: int) -> NDArray[np.floating]:
    best = np.zeros(id_limit)
    np.maximum.at(best, ids >> PASSAGE_BITS, scores)
    return best


def _page_results(db: sqlite3.Connection, passage_ids: Ids) -> list[SearchResult]:
    """The best passage of each of the page's best sections."""
    page_id = int(passage_ids[0]) >> PASSAGE_BITS
    [(path, title)] = db.execute("SELECT path, title FROM search_pages WHERE id = ?", (page_id,))
    results: dict[str, SearchResult] = {}
    for passage_id in passage_ids.tolist():
        [row] = db.execute("SELECT heading, anchor, text FROM search_passages WHERE rowid = ?", (passage_id,))
        result = SearchResult(path, title, *row)
        results.setdefault(result.anchor, result)
    return list(results.values())[:SECTIONS_PER_PAGE]
