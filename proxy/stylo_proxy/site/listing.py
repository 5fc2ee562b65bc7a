"""Writes the lists of a site's pages: llms.txt, the further lists that it links to, and sitemap.md."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from posixpath import commonpath, dirname
from typing import NamedTuple
from urllib.parse import unquote

from stylo_extract.api import escape_link_target, escape_text, printable, tidy
from stylo_proxy.http.prefixes import authority_of
from stylo_proxy.policy.request import normal_host
from stylo_proxy.site.editions import other_editions
from stylo_proxy.site.store import IndexedPage

LLMS_TXT = "/llms.txt"
LLMS_FULL_TXT = "/llms-full.txt"
SITEMAP_MD = "/sitemap.md"
MAX_CHARACTERS = 50_000  # of one list; some agents cut off what is longer
MAX_HEADING = 60
MAX_TREE_DEPTH = 8
UNFINISHED = "This list is unfinished, because the site is still being read. Ask again in a minute for more."
CUT = "This list was cut at the limit on the number of pages, so the site has more than it shows."
_OTHER_PAGES = "Pages"


class ListedPage(NamedTuple):
    """A page, with the URL that a list links to."""

    page: IndexedPage
    url: str


class _ListLine(NamedTuple):
    heading: str
    text: str
    first_title: str  # of the pages that the line leads to
    last_title: str
    page_count: int = 1


class SiteListing:
    """The lists for one reader. `pages` come in the order of the site's navigation, and hold all that it may see."""

    def __init__(
        self,
        site: str,
        pages: Iterable[ListedPage],
        is_unfinished: bool = False,
        is_cut: bool = False,
        has_search: bool = False,
    ) -> None:
        listed = list(pages)
        self._site = site
        self._has_search = has_search
        self._notes = [note for note, holds in [(UNFINISHED, is_unfinished), (CUT, is_cut)] if holds]
        self._home = home = _home_of([each.page for each in listed])
        editions = other_editions([each.page for each in listed], home)
        self._sections = _by_section([each for each in listed if each.page.path not in editions])
        for each in listed:
            if label := editions.get(each.page.path):
                self._sections.setdefault(label, []).append(each)
        self._editions = set(editions.values())
        self.pages = [each for section in self._sections.values() for each in section]  # in the order of the lists
        title = home.title if home and home.title != home.path else ""  # A page with no title goes by its path.
        names = [home and home.site_name, *(each.page.site_name for each in self.pages), title]
        self._name = escape_text(next(filter(None, names), normal_host(authority_of(site)) or "Site"))

    @cached_property
    def head(self) -> str:
        """The site's name, its summary, and what the list lacks. Every list begins with it."""
        summary = escape_text(self._home.description) if self._home else ""
        paragraphs = [f"# {self._name}", f"> {summary or f'The pages of {self._name}, as Markdown.'}", *self._notes]
        return "\n\n".join(paragraphs) + "\n"

    @cached_property
    def lists(self) -> dict[str, str]:
        """The text of /llms.txt and of any further lists, by path."""
        lines = [self._page_line(heading, each) for heading, section in self._sections.items() for each in section]
        first_head = f"{self.head}\n{self._guide()}\n"
        further_head = f"{self.head}\nThis is one part of {escape_link_target(self._site + LLMS_TXT)}\n"
        room = MAX_CHARACTERS - max(len(first_head), len(further_head))
        texts: dict[str, str] = {}
        is_split = False
        while len(lines) > 1 and sum(_sizes(lines)) > room:
            links = []
            for part in self._parts(lines, room, keep_editions_apart=not is_split):
                path = f"/llms-{len(texts) + 1}.txt"
                texts[path] = further_head + _written(part)
                links.append(self._list_line(part, path))
            if is_split and len(links) == len(lines):  # no two lines fit in one list, so splitting gains nothing
                break
            lines = links
            is_split = True
        return {LLMS_TXT: first_head + _written(lines)} | texts

    @cached_property
    def sitemap(self) -> str:
        """Every page as a nested list, each under the page above it in the navigation."""
        pieces = [self.head]
        for heading, section in self._sections.items():
            pieces.append(f"\n## {escape_text(heading)}\n\n")
            ancestors: list[str] = []
            for page, url in section:
                while ancestors and ancestors[-1] != page.parent:
                    ancestors.pop()
                pieces.append(f"{'  ' * min(len(ancestors), MAX_TREE_DEPTH)}- {write_link(_title_of(page), url)}\n")
                ancestors.append(page.path)
        return "".join(pieces)

    def _guide(self) -> str:
        """These addresses are code, so that a tool that follows every link of the file does not fetch them."""
        site = escape_link_target(self._site)
        search = f" To search the site, fetch `{site}{LLMS_TXT}?q=your+words`." if self._has_search else ""
        return f"All pages are in `{site}{LLMS_FULL_TXT}`, and their tree is in `{site}{SITEMAP_MD}`.{search}"

    def _page_line(self, heading: str, listed: ListedPage) -> _ListLine:
        page = listed.page
        title = _title_of(page)
        # Many sites repeat the home page's description everywhere.
        has_own = page.description and not (self._home and page.description == self._home.description)
        note = f": {escape_text(page.description)}" if has_own else ""
        return _ListLine(heading, f"- {write_link(title, listed.url)}{note}\n", title, title)

    def _list_line(self, part: list[_ListLine], path: str) -> _ListLine:
        first, last = part[0].first_title, part[-1].last_title
        count = sum(line.page_count for line in part)
        headings = shortened(", ".join(dict.fromkeys(line.heading for line in part)), 4 * MAX_HEADING)
        note = f"{count:,} {'pages' if count > 1 else 'page'} ({escape_text(headings)})"
        text = f"- {write_link(_range_label(first, last), self._site + path)}: {note}\n"
        return _ListLine(self._edition_of(part[0]) or "Lists of pages", text, first, last, count)

    def _edition_of(self, line: _ListLine) -> str:
        return line.heading if line.heading in self._editions else ""

    def _parts(self, lines: list[_ListLine], room: int, keep_editions_apart: bool) -> Iterator[list[_ListLine]]:
        for _, run in groupby(lines, lambda line: keep_editions_apart and self._edition_of(line)):
            part: list[_ListLine] = []
            used = 0
            for line in run:
                size = _size(line, part[-1] if part else None)
                if part and used + size > room:
                    yield part
                    part = []
                    used = 0
                    size = _size(line, None)
                part.append(line)
                used += size
            yield part


def shortened(text: str, limit: int) -> str:
    text = tidy(printable(tidy(text)))
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _title_of(page: IndexedPage) -> str:
    return page.title or page.path


def _range_label(first: str, last: str) -> str:
    return " … ".join(shortened(title, MAX_HEADING) for title in dict.fromkeys([first, last]))


def _common_folder(pages: Iterable[IndexedPage]) -> str:
    """A folder that holds every page, such as /en, tells none apart."""
    return commonpath({dirname(page.path.partition("?")[0]) for page in pages if page.path != "/"} or ["/"]).rstrip("/")


def _home_of(pages: list[IndexedPage]) -> IndexedPage | None:
    common = _common_folder(pages)
    homes = ("/", "/index.html", f"{common}/", f"{common}/index.html")
    found = {page.path: page for page in pages if page.path in homes}
    starts = (page for page in pages if page.place and not page.parent)  # such as where / redirects to
    return next((found[path] for path in homes if path in found), next(starts, None))


def _by_section(pages: list[ListedPage]) -> dict[str, list[ListedPage]]:
    """Pages go under the navigation's label, or else their top folder's name. The navigation's order is kept."""
    start = len(_common_folder(each.page for each in pages)) + 1
    rests = [each.page.path.partition("?")[0][start:] for each in pages]
    folders = {rest.partition("/")[0] for rest in rests if "/" in rest.rstrip("/")}
    names = {folder: _folder_heading(folder) for folder in folders}
    headed = [
        (shortened(each.page.section, MAX_HEADING) or names.get(rest.partition("/")[0]) or _OTHER_PAGES, each)
        for each, rest in zip(pages, rests, strict=True)
    ]
    placed = [(heading, each) for heading, each in headed if each.page.place]
    # A folder whose pages are scattered over the navigation is no section of it.
    runs = Counter(heading for heading, _ in groupby(heading for heading, _ in placed))
    placed = [(heading if each.page.section or runs[heading] == 1 else _OTHER_PAGES, each) for heading, each in placed]
    sections: dict[str, list[ListedPage]] = {}
    uses: Counter[str] = Counter()
    for heading, pairs in groupby(placed, lambda pair: pair[0]):
        run = [each for _, each in pairs]
        if heading == _OTHER_PAGES and heading in sections:
            heading = _range_label(_title_of(run[0].page), _title_of(run[-1].page))
        name = heading
        while name in sections:  # parsers keep one section of each name
            uses[heading] += 1
            name = f"{heading} ({uses[heading] + 1})"
        sections[name] = run
    for heading, each in headed:
        if not each.page.place:
            is_interrupted = heading == _OTHER_PAGES and len(runs) > 1
            sections.setdefault("More pages" if is_interrupted else heading, []).append(each)
    return sections


def _folder_heading(folder: str) -> str:
    name = shortened(unquote(folder).replace("-", " ").replace("_", " "), MAX_HEADING)
    return name[:1].upper() + name[1:]


def write_link(title: str, url: str) -> str:
    """Parsers of llms.txt end a title at its first `]` and a URL at its first `)`, escaped or not."""
    label = escape_text(title, in_label=True).replace("\\]", "&#93;").replace("]", "%5D")
    return f"[{label}]({escape_link_target(url.replace('(', '%28').replace(')', '%29'))})"


def _heading_before(line: _ListLine, previous: _ListLine | None) -> str:
    return "" if previous and previous.heading == line.heading else f"\n## {escape_text(line.heading)}\n\n"


def _size(line: _ListLine, previous: _ListLine | None) -> int:
    return len(_heading_before(line, previous)) + len(line.text)


def _sizes(lines: list[_ListLine]) -> Iterator[int]:
    return map(_size, lines, [None, *lines])


def _written(lines: list[_ListLine]) -> str:
    return "".join(
        _heading_before(line, previous) + line.text for line, previous in zip(lines, [None, *lines], strict=False)
    )
