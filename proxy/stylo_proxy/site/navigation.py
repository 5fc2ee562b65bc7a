"""Works out each indexed page's place in the site's own navigation, from the menus and lists on the pages."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stylo_proxy.site.converter import MAX_TITLE
from stylo_proxy.site.fetcher import MAX_CACHED_LINKS
from stylo_proxy.site.listing import shortened
from stylo_proxy.site.page_links import PageLinks
from stylo_proxy.site.store import IndexStore, PageSource

MAX_DEPTH = 12
MAX_CACHED_PAGES = 256


class _Place(NamedTuple):
    path: str
    place: str
    parent: str
    group: str  # the label of a group in the menu that holds the page, or its top-level ancestor
    label: str  # the link text of that ancestor


def spellings_of(path: str) -> tuple[str, ...]:
    """The path, and the others under which a crawl may have kept the same folder's page."""
    stem = path.removesuffix("index.html").removesuffix("/")
    return (path, f"{stem}/", stem, f"{stem}/index.html") if path else ()


def _ordinal(page_number: int, link_number: int) -> str:
    """One step of a place. Its width is fixed, and it keeps the links of one page in their order."""
    return f"{page_number:06x}{link_number:05x}"


class SiteTree:
    """Visits the pages breadth first, so that each lies under the page nearest to the start that lists it.

    A list may also be one of cross-references. So a first pass takes only the pages that link back to the page above
    them, as breadcrumbs and menus do, and a second pass takes the rest.
    """

    def __init__(self, store: IndexStore, site_id: int) -> None:
        self._store = store
        self._db = store.db
        self._site_id = site_id
        self._stored_path = lru_cache(MAX_CACHED_LINKS)(self._find_stored_path)
        self._linked_from = lru_cache(MAX_CACHED_PAGES)(lambda path: frozenset(self._links_of(path).paths))

    def update(self, start_paths: Iterable[str]) -> None:
        self._db.execute("CREATE TEMP TABLE tree (path TEXT UNIQUE, place, parent, grouping, label)")
        try:
            self._db.execute("CREATE INDEX temp.tree_by_depth ON tree (length(place), place)")
            starts = [path for path in map(self._stored_path, start_paths) if path]
            first = "SELECT path FROM pages WHERE site_id = ? ORDER BY id LIMIT 1"  # where the start redirects to
            starts = starts or [path for (path,) in self._db.execute(first, (self._site_id,)).fetchall()]
            for number, path in enumerate(starts):
                self._add(path, None, _ordinal(0, number), "", "")
            for needs_link_back in (True, False):
                for number, page in self._breadth_first():
                    self._add_children(page, number, needs_link_back)
            self._save()
        finally:
            self._db.execute("DROP TABLE tree")

    def _breadth_first(self) -> Iterator[tuple[int, _Place]]:
        """Each page with its row's number, including the pages that are added meanwhile."""
        query = "SELECT rowid, * FROM tree WHERE length(place) = ? AND place > ? ORDER BY place LIMIT 1"
        for depth in range(MAX_DEPTH + 1):
            length = (depth + 1) * len(f"{_ordinal(0, 0)}.") - 1
            place = ""
            while row := self._db.execute(query, (length, place)).fetchone():
                page = _Place(*row[1:])
                place = page.place
                yield row[0], page

    def _add_children(self, page: _Place, page_number: int, needs_link_back: bool) -> None:
        links = self._links_of(page.path)
        entries: list[Sequence[str]] = list(links.navigation)
        if not page.parent:  # a home page is all navigation, whatever its markup
            entries += [(path, "", "", "") for path in links.paths]
        for number, (link, label, above, group) in enumerate(entries):
            if not (path := self._stored_path(link)) or self._place_of(path):
                continue
            parent = self._place_of(self._stored_path(above)) or page
            if (
                not (needs_link_back and page.parent)
                or self._links_to(path, parent.path)
                or self._links_to(path, page.path)
            ):
                self._add(path, parent, _ordinal(page_number, number), label, group)

    def _links_of(self, path: str) -> PageLinks:
        return PageLinks.unpacked((self._store.source(self._site_id, path) or PageSource()).links)

    def _links_to(self, path: str, target: str) -> bool:
        return not self._linked_from(path).isdisjoint(spellings_of(target))

    def _add(self, path: str, parent: _Place | None, number: str, label: str, group: str) -> None:
        if parent and parent.place.count(".") >= MAX_DEPTH:
            return
        if not parent:
            row = _Place(path, number, "", "", "")
        elif parent.parent:
            row = _Place(path, f"{parent.place}.{number}", parent.path, parent.group, parent.label)
        else:
            stored = self._store.page(self._site_id, path)
            label = shortened(label, MAX_TITLE) or (stored.title if stored else "")
            row = _Place(path, f"{parent.place}.{number}", parent.path, shortened(group, MAX_TITLE), label)
        self._db.execute("INSERT OR IGNORE INTO tree VALUES (?, ?, ?, ?, ?)", row)

    def _place_of(self, path: str) -> _Place | None:
        row = self._db.execute("SELECT * FROM tree WHERE path = ?", (path,)).fetchone()
        return _Place(*row) if row else None

    def _find_stored_path(self, path: str) -> str:
        return next((each for each in spellings_of(path) if self._store.page(self._site_id, each)), "")

    def _save(self) -> None:
        """A top-level page names a section only if there are pages under it."""
        self._db.execute("CREATE INDEX temp.tree_by_parent ON tree (parent)")
        placed = """SELECT place, parent, CASE WHEN grouping != '' THEN grouping
            WHEN place LIKE '%.%.%' OR EXISTS (SELECT 1 FROM tree AS child WHERE child.parent = tree.path) THEN label
            ELSE '' END FROM tree WHERE tree.path = pages.path UNION ALL SELECT '', '', '' LIMIT 1"""
        with self._store.transaction():
            query = f"""UPDATE pages SET (place, parent, section) = ({placed})
                WHERE site_id = ? AND (place, parent, section) != ({placed})"""
            if self._db.execute(query, (self._site_id,)).rowcount:
                self._store.update_site(self._site_id)
