"""The site index on disk: each site's pages, their Markdown and the state of its crawl. Every call blocks."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stylo_proxy.http.prefixes import authority_of, split_prefix
from stylo_proxy.policy.request import normal_host
from stylo_proxy.site import frontier, search
from stylo_proxy.site.database import open_index
from stylo_proxy.site.rechecks import Doubt, RecheckQueue
from stylo_proxy.site.sections import is_paywalled

FILE_NAME = "index.sqlite3"
MAX_ASKED_SITES = 16  # besides those that the settings name
MIN_KEPT_SECONDS = 3600  # anyone can make up a host, so that alone must not evict a site that is in use


class SiteKey(NamedTuple):
    """A site as a visitor names it. Anyone can make up a scheme, a port or a prefix, so those share one index."""

    url: str  # the scheme, host and any prefix that visitors use
    origin: str  # identifies the settings of the origin that answers for it

    def matches(self, site: "IndexedSite") -> bool:
        return site.origin == self.origin and normal_host(authority_of(site.url)) == normal_host(authority_of(self.url))

    def replaces(self, site: "IndexedSite") -> bool:
        """Whether a matching site should be crawled again under this URL, because its own may have been made up."""
        found_nothing = not (site.page_count or site.is_unfinished or site.removals)
        # A visitor's own X-Forwarded-Prefix counts only where the proxy sets none, so the URL with no prefix is real.
        has_false_prefix = bool(split_prefix(site.url)[1]) and not (split_prefix(self.url)[1] or site.is_configured)
        return site.url != self.url and (found_nothing or has_false_prefix)


class IndexedSite(NamedTuple):
    """A site, as it was when it was read."""

    id: int
    url: str  # under which it is crawled
    origin: str
    host: str  # the Host header that leads to its origin
    robots: str  # the text of its robots.txt
    is_unfinished: bool  # its first crawl has not ended
    is_cut: bool  # the crawl stopped at a limit
    revision: int  # changes whenever anything that a list or the audit shows does
    page_count: int
    is_configured: bool  # the settings name it
    asked_at: int  # roughly when a client last wanted it
    due_at: float  # when its next crawl begins
    config: str  # a digest of the settings, rules and template that its pages were last checked against
    removals: int  # how many pages have left it


class IndexedPage(NamedTuple):
    """A page, without its text."""

    path: str  # percent-encoded, with any query, and without the site's prefix
    title: str
    description: str = ""
    site_name: str = ""
    language: str = ""
    md_is_routed: bool = False  # the origin answers for any `.md` name in the page's folder
    place: str = ""  # sorts in the order of the site's navigation, parents first. Empty if that does not lead here
    parent: str = ""  # the path of the page above it in the navigation. Empty for a page where the crawl starts
    section: str = ""  # the label of the top-level part of the navigation that holds it, if any
    id: int = 0


class PageSource(NamedTuple):
    """What a page's Markdown was made from, so that a later crawl can tell whether it still holds."""

    recipe: str = ""  # a digest of the template and the rule's options
    release: str = ""  # Stylo's version
    etag: str = ""
    last_modified: str = ""
    links: bytes = b""  # as `PageLinks.packed` gives them
    conversion_key: str = ""  # a visitor's conversion with the same key would give the same Markdown
    facts: str = ""  # as `MarkdownPage.facts` gives them


_SITE_COLUMNS = ", ".join(IndexedSite._fields)
_PAGE_COLUMNS = ", ".join(IndexedPage._fields)


def _natural_order(path: str) -> str:
    """A sort key under which /part-2 comes before /part-10."""
    return re.sub(r"%[0-9A-Fa-f]{2}|([0-9]+)", lambda found: found[0].zfill(20 if found[1] else 0), path)


class IndexStore:
    """One connection to the index. Its methods raise sqlite3.Error, and making one may also raise OSError."""

    def __init__(self, path: Path | None) -> None:
        self.db = open_index(path)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One that begins inside another is part of it."""
        if self.db.in_transaction:
            yield
            return
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def sites(self) -> list[IndexedSite]:
        return [IndexedSite(*row) for row in self.db.execute(f"SELECT {_SITE_COLUMNS} FROM sites")]

    def site(self, key: SiteKey) -> IndexedSite | None:
        """An index of format 1 may hold several that match."""
        return max(filter(key.matches, self.sites()), key=lambda site: site.page_count, default=None)

    def pages(self, site_id: int) -> Iterator[IndexedPage]:
        """In the order of the site's navigation, and then the rest by path, with numbers in order of value."""
        query = f"SELECT {_PAGE_COLUMNS} FROM pages WHERE site_id = ? ORDER BY place"
        others = []
        for page in map(IndexedPage._make, self.db.execute(query, (site_id,))):
            if page.place:
                yield page
            else:
                others.append(page)
        yield from sorted(others, key=lambda page: _natural_order(page.path))

    def page(self, site_id: int, path: str) -> IndexedPage | None:
        query = f"SELECT {_PAGE_COLUMNS} FROM pages WHERE site_id = ? AND path = ?"
        row = self.db.execute(query, (site_id, path)).fetchone()
        return IndexedPage(*row) if row else None

    def markdown(self, site_id: int, path: str) -> str:
        """With its front matter. Empty if the page has left the index, or could not be converted."""
        query = "SELECT markdown FROM texts JOIN pages ON id = page_id WHERE site_id = ? AND path = ?"
        row = self.db.execute(query, (site_id, path)).fetchone()
        return str(row[0]) if row else ""

    def source(self, site_id: int, path: str) -> PageSource | None:
        columns = ", ".join(PageSource._fields)
        query = f"SELECT {columns} FROM sources JOIN pages ON id = page_id WHERE site_id = ? AND path = ?"
        row = self.db.execute(query, (site_id, path)).fetchone()
        return PageSource(*row) if row else None

    def conversion(self, site_id: int, path: str, key: str) -> tuple[str, str] | None:
        """A page's facts and Markdown, if its conversion had this key."""
        query = """SELECT facts, markdown FROM pages JOIN sources ON id = sources.page_id
            JOIN texts ON id = texts.page_id WHERE site_id = ? AND path = ? AND conversion_key = ?"""
        row = self.db.execute(query, (site_id, path, key)).fetchone()
        return (row[0], row[1]) if row else None

    def comparison(self, site_id: int, path: str) -> str:
        """As `PageComparison.to_json` gives it. Empty if the page has not been compared with its Markdown."""
        query = "SELECT comparison FROM comparisons JOIN pages ON id = page_id WHERE site_id = ? AND path = ?"
        row = self.db.execute(query, (site_id, path)).fetchone()
        return str(row[0]) if row else ""

    def comparisons(self, site_id: int) -> Iterator[tuple[str, str]]:
        """The path and the comparison of each page that has one."""
        query = """SELECT path, comparison FROM pages JOIN comparisons ON id = page_id
            WHERE site_id = ? AND comparison != '' ORDER BY path"""
        return self.db.execute(query, (site_id,))

    def paths(self, site_id: int) -> Iterator[str]:
        """Read in batches, so that the caller may change the pages meanwhile."""
        query = "SELECT path FROM pages WHERE site_id = ? AND path > ? ORDER BY path LIMIT 500"
        batch = [("",)]
        while batch := self.db.execute(query, (site_id, *batch[-1])).fetchall():
            yield from (path for (path,) in batch)

    @property
    def used_bytes(self) -> int:
        pragmas = ("page_count", "freelist_count", "page_size")
        blocks, free, size = (self.db.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas)
        return int((blocks - free) * size)

    def add_site(self, key: SiteKey, host: str, is_configured: bool = False) -> IndexedSite | None:
        """Makes a site due for its first crawl, or notes that it is still wanted. None if there is no room for it."""
        now = int(time.time())
        with self.transaction():
            site = self.site(key)
            if site and not key.replaces(site):
                self.db.execute("UPDATE sites SET asked_at = ? WHERE id = ?", (now, site.id))
            elif site or is_configured or self._make_room(now):
                if site:
                    self.discard_site(site.id)
                # The id is random, so that no cache can take a later site, or a rebuilt index, for this one.
                self.db.execute(
                    """INSERT INTO sites (id, url, origin, host, is_configured, asked_at) VALUES (?, ?, ?, ?, ?, ?)
                    ON CONFLICT DO NOTHING""",
                    (secrets.randbits(31), *key, host, site.is_configured if site else is_configured, now),
                )
            return self.site(key)

    def _make_room(self, now: int) -> bool:
        asked = [site for site in self.sites() if site.origin and not site.is_configured]
        if len(asked) < MAX_ASKED_SITES:
            return True
        for site in sorted(asked, key=lambda site: (site.page_count > 0, site.asked_at)):
            if site.asked_at < now - MIN_KEPT_SECONDS or not (site.page_count or site.is_unfinished):
                self.discard_site(site.id)
                return True
        return False

    def update_site(self, site_id: int, **columns: object) -> None:
        changes = "".join(f"{name} = ?, " for name in columns)
        self.db.execute(f"UPDATE sites SET {changes}revision = revision + 1 WHERE id = ?", (*columns.values(), site_id))

    def discard_site(self, site_id: int) -> None:
        """Hides a site at once, by giving it no origin. The crawler then removes it."""
        self.update_site(site_id, url=str(site_id), origin="", due_at=0)

    def remove_site(self, site_id: int) -> None:
        """A page at a time, so that no other writer waits long."""
        for path in self.paths(site_id):
            self.remove_page(site_id, path)
        with self.transaction():
            frontier.Frontier(self.db, site_id).clear()
            RecheckQueue(self.db, site_id).clear()
            self.db.execute("DELETE FROM sites WHERE id = ?", (site_id,))

    def put_page(
        self, site_id: int, page: IndexedPage, markdown: str, source: PageSource, comparison: str = ""
    ) -> None:
        """Adds a page, or replaces all of it but its place in the navigation."""
        with self.transaction():
            old = self.page(site_id, page.path)
            is_same_text = old and old.title == page.title and self.markdown(site_id, page.path) == markdown
            is_same_comparison = self.comparison(site_id, page.path) == comparison
            if old:
                page = page._replace(place=old.place, parent=old.parent, section=old.section, id=old.id)
            page_id = page.id
            if page != old:
                insert = f"REPLACE INTO pages (site_id, {_PAGE_COLUMNS}) VALUES (?{', ?' * len(page)})"
                page_id = self.db.execute(insert, (site_id, *page[:-1], page.id or None)).lastrowid or 0
            self.db.execute(f"REPLACE INTO sources VALUES (?{', ?' * len(source)})", (page_id, *source))
            if not is_same_text:
                self.db.execute("REPLACE INTO texts VALUES (?, ?)", (page_id, markdown))
                search.add_page(self.db, site_id, page.path, page.title, markdown)
            if not is_same_comparison:
                self.db.execute("REPLACE INTO comparisons VALUES (?, ?)", (page_id, comparison))
            if page != old or not (is_same_text and is_same_comparison):
                self._count_change(site_id, 0 if old else 1)

    def remove_page(self, site_id: int, path: str) -> None:
        with self.transaction():
            if page := self.page(site_id, path):
                search.remove_page(self.db, site_id, path)
                self.db.execute("DELETE FROM texts WHERE page_id = ?", (page.id,))
                self.db.execute("DELETE FROM comparisons WHERE page_id = ?", (page.id,))
                self.db.execute("DELETE FROM sources WHERE page_id = ?", (page.id,))
                self.db.execute("DELETE FROM pages WHERE id = ?", (page.id,))
                self._count_change(site_id, -1)

    def doubt_page(self, site_id: int, path: str, doubt: Doubt) -> None:
        """Queues a recheck of an indexed page. One that seems to be gone also leaves the index until then."""
        urls = frontier.Frontier(self.db, site_id)
        if doubt is Doubt.GONE and urls.is_taken(path) and urls.claim(f"refused {path}"):
            urls.add_again(path)  # an answer that the crawler already has may be from before the refusal
        if not self.page(site_id, path) or (doubt is Doubt.PAYWALLED and self._is_paywalled(site_id, path)):
            return
        queue = RecheckQueue(self.db, site_id)
        with self.transaction():
            queue.add(path, doubt)
            page = self.page(site_id, path)
            if page and doubt is Doubt.GONE and queue.withdraw(path, (page.place, page.parent, page.section)):
                self.remove_page(site_id, path)

    def _is_paywalled(self, site_id: int, path: str) -> bool:
        markdown = self.markdown(site_id, path)
        return not markdown or is_paywalled(markdown.encode())

    def _count_change(self, site_id: int, added: int) -> None:
        query = """UPDATE sites SET revision = revision + 1, page_count = page_count + ?1,
            removals = removals + (?1 < 0) WHERE id = ?2"""
        self.db.execute(query, (added, site_id))
