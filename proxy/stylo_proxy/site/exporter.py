"""Writes crawled pages into a folder, at the `.md` paths that the gateway would answer, and removes withdrawn ones."""

from io import SEEK_END, BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self
from urllib.parse import unquote

from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.conversion.urls import markdown_path
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.request import normal_path
from stylo_proxy.site.crawler import Crawler, Visit
from stylo_proxy.site.fetcher import MAX_REDIRECTS
from stylo_proxy.site.links import rewrite_links
from stylo_proxy.site.listing import LLMS_FULL_TXT, SITEMAP_MD, ListedPage, SiteListing
from stylo_proxy.site.manifest import LIST_NAME, FileState, Manifest, ManifestError
from stylo_proxy.site.navigation import SiteTree, spellings_of
from stylo_proxy.site.store import IndexedPage, PageSource


class Exporter:
    """Run the crawler with `add`, then call `finish`, which writes the files once it is known where links can lead.

    Leaving the `with` block saves the manifest, even after an error.
    """

    def __init__(self, folder: Path, crawler: Crawler, overwrite: bool) -> None:
        self._folder = folder
        self._crawler = crawler
        self._scope = crawler.fetcher.scope
        self._start = crawler.fetcher.start.raw_path.decode()
        self._overwrite = overwrite
        self._host = self._scope.host.lower()
        self._manifest = Manifest(folder, self._host, self._start)
        if self._manifest.previous_host not in (None, self._host) and not overwrite:
            raise ManifestError(
                f"{folder} holds an export of {self._manifest.previous_host}, not of {self._host}. "
                "Nothing was changed. Use another folder, give the same --public-url as before, "
                "or replace files of the same name with --overwrite."
            )
        self._earlier = dict(self._manifest.files)
        self._names: set[str] = set()  # of the pages that this run converted
        self._spooled: dict[str, tuple[int, int]] = {}  # where each path's Markdown starts in the spool, and its size
        self._aliases: dict[str, str] = {}  # where each redirect or duplicate leads, by its decoded path
        self._stale: list[IndexedPage] = []  # exported earlier, and perhaps still on the site
        self._checks_left = 0
        self._may_have_missed = False  # a request or a render failed, so some links are unknown
        self._error_statuses: dict[str, int] = {}
        self._failed: dict[str, str] = {}  # the reason for each path that could not be converted this time
        self.written: list[str] = []
        self.pages_written = 0
        # Each line of these is "PATH: reason" or "FILE: reason".
        self.failures: list[str] = []
        self.skipped: list[str] = []
        self.kept: list[str] = []
        self.removed: list[str] = []
        self.not_refreshed: list[str] = []
        self.left_over: list[str] = []

    def __enter__(self) -> Self:
        self._is_new = not self._folder.exists()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._predates_manifest = not self._earlier and (self._folder / "llms-full.txt").is_file()
        self._spool = TemporaryFile(dir=self._folder)
        return self

    def __exit__(self, *_: object) -> None:
        self._manifest.save()
        self._spool.close()
        if self._is_new and not any(self._folder.iterdir()):
            self._folder.rmdir()

    @property
    def found_pages(self) -> bool:
        """Whether this run converted any page."""
        return bool(self._names)

    def add(self, visit: Visit) -> bool:
        """Returns whether the page will be exported."""
        self._may_have_missed |= visit.may_have_missed
        if visit.failure:
            self.failures.append(visit.failure)
            self._error_statuses[visit.path] = visit.status
        if visit.alias_of and "?" not in visit.path + visit.alias_of:
            self._aliases[_decoded(visit.path)] = visit.alias_of
        if not visit.content:
            if self._spooled.pop(visit.path, None):  # its canonical page has replaced it
                self._names.remove(_file_name(visit.path))
                self._crawler.store.remove_page(self._crawler.site_id, visit.path)
                self.skipped.append(f"{visit.path}: {visit.unlisted}")
            return False
        markdown = visit.content.markdown
        reason = visit.unlisted or self._why_not_exported(visit.path)
        if reason or isinstance(markdown, Fallback):
            # A missing browser leaves an app shell, which does not show that the page was withdrawn.
            if not reason and isinstance(markdown, Fallback) and markdown.reason is FallbackReason.APP_SHELL:
                self._failed[visit.path] = str(markdown)
            self.skipped.append(f"{visit.path}: {reason or markdown}")
            return False
        self._names.add(_file_name(visit.path))
        self._spooled[visit.path] = self._spool.tell(), self._spool.write(markdown.body)
        self._crawler.store.put_page(self._crawler.site_id, visit.page, "", PageSource(links=visit.links.packed()))
        return True

    def _why_not_exported(self, path: str) -> str:
        if "?" in path:
            return "it has a query string"
        if (decision := self._scope.decision_for(path)).action is not Action.MARKDOWN:
            return _no_markdown(decision)
        return f"another page took {_file_name(path)}" if _file_name(path) in self._names else ""

    async def finish(self, is_cut: bool, is_complete: bool, limit: int) -> None:
        """Writes the pages and the lists, and settles the earlier files that this run did not get.

        After an incomplete crawl, the origin is asked about at most `limit` of those files' pages.
        """
        self._checks_left = limit
        withdrawn = await self._find_withdrawn(is_complete and not self._may_have_missed)
        SiteTree(self._crawler.store, self._crawler.site_id).update(self._crawler.start_paths)
        pages = list(self._crawler.store.pages(self._crawler.site_id))
        paths = {_decoded(page.path): page.path for page in (*pages, *self._stale)}
        pages = [page for page in pages if self._write_page(page, paths)] + self._stale
        lists = [name for name in self._earlier if self._is_list(name) and self._is_of_this_site(name)]
        if not pages:
            withdrawn |= dict.fromkeys(lists, "no page is left to list")
        elif self.found_pages or withdrawn:
            written = self._write_lists(pages, is_cut)
            withdrawn |= {name: "the list is no longer needed" for name in lists if name not in written | self._names}
            withdrawn = {name: reason for name, reason in withdrawn.items() if name not in written}
        for name, reason in withdrawn.items():
            state = self._manifest.remove(name)
            if state is FileState.UNCHANGED:
                self.removed.append(f"{name}: {reason}")
            elif state is FileState.EDITED:
                self.left_over.append(f"{name}: {reason}, but the file was edited")
        if self._predates_manifest:
            self._report_unrecorded_files(has_lists=bool(pages))

    async def _find_withdrawn(self, is_complete: bool) -> dict[str, str]:
        """Return the files to remove, each with its reason. Pages that may still exist stay in the lists."""
        # With none of the earlier pages, a login or a maintenance page may stand in for the whole site.
        is_complete = is_complete and not self._names.isdisjoint(self._earlier)
        left_out = {path: reason for path, _, reason in (line.partition(": ") for line in self.skipped)}
        withdrawn: dict[str, str] = {}
        for name in [name for name in self._earlier if name not in self._names and not self._is_list(name)]:
            record = self._earlier[name]
            state = self._manifest.state(name)
            if state is FileState.MISSING:
                withdrawn[name] = "the file was deleted"
            elif not self._is_of_this_site(name):
                self.left_over.append(f"{name}: it was exported from {record.host}")
            elif record.page is None:
                withdrawn[name] = "its page was withdrawn"
            elif record.page.path not in self._failed and (
                reason := left_out.get(record.page.path)
                or await self._why_withdrawn(record.page.path, is_complete and record.start == self._start)
            ):
                withdrawn[name] = reason
            else:
                self.not_refreshed.append(f"{name}: {self._failed.get(record.page.path, 'this run did not get it')}")
                self._stale.append(record.page.entry)
        return withdrawn

    async def _why_withdrawn(self, path: str, is_complete: bool) -> str:
        """For a page that the crawl did not give. Empty if it may still be there."""
        if (decision := self._scope.decision_for(path)).action is not Action.MARKDOWN:
            return _no_markdown(decision)
        if reason := self._crawler.fetcher.why_excluded(path):
            return reason
        if is_complete:
            status = self._error_statuses.get(path)
            return f"it answered {status}" if status else "the crawl no longer finds it"
        self._checks_left -= 1
        status = await self._crawler.fetcher.status_of(path) if self._checks_left >= 0 else None
        if status in (429, 503):  # the origin is overloaded
            self._checks_left = 0
        return f"it answered {status}" if status in (404, 410) else ""

    def _report_unrecorded_files(self, has_lists: bool) -> None:
        """An export that kept no manifest may have left files of pages that are gone."""
        names = sorted(file.relative_to(self._folder).as_posix() for file in self._folder.rglob("*.md"))
        if not has_lists:
            names += sorted(file.name for file in self._folder.iterdir() if LIST_NAME.fullmatch(file.name))
        reason = "it may come from an export that kept no manifest"
        known = self._manifest.files.keys() | self._names
        self.left_over += [f"{name}: {reason}" for name in names if name not in known]

    def _is_of_this_site(self, name: str) -> bool:
        return name in self._earlier and self._earlier[name].host == self._host

    def _is_list(self, name: str) -> bool:
        return bool(LIST_NAME.fullmatch(name)) or (f"/{name}" == SITEMAP_MD and not self._earlier[name].page)

    @property
    def _site(self) -> str:
        start = self._crawler.fetcher.start  # a redirect may have changed its scheme
        return self._scope.site or f"{start.scheme}://{start.netloc.decode()}"

    def _spooled_text(self, path: str) -> bytes:
        start, size = self._spooled[path]
        self._spool.seek(start)
        return self._spool.read(size)

    def _write_page(self, page: IndexedPage, exported: dict[str, str]) -> bool:
        """`exported` gives each page's path by its decoded form, since links differ in what they percent-encode."""

        def new_path(path: str, query: str) -> str | None:
            for _ in range(0 if query else MAX_REDIRECTS):
                if found := next(filter(None, map(exported.get, spellings_of(_decoded(path)))), None):
                    return markdown_path(found)
                if not (path := self._aliases.get(_decoded(path), "")):
                    break
            return None

        text = rewrite_links(self._spooled_text(page.path).decode(), self._site, new_path).encode()
        self._spooled[page.path] = self._spool.seek(0, SEEK_END), self._spool.write(text)
        try:
            self._write(_file_name(page.path), BytesIO(text), page)
        except (OSError, ValueError) as error:  # such as a name that is too long, or holds a null
            self._names.remove(_file_name(page.path))
            self.skipped.append(f"{page.path}: {error}")
            return False
        return True

    def _write_lists(self, pages: list[IndexedPage], is_cut: bool) -> set[str]:
        """Returns their names. A page that the site has at /sitemap keeps its file."""
        listed = [ListedPage(page, self._site + markdown_path(page.path)) for page in pages]
        listing = SiteListing(self._site, listed, is_cut=is_cut)
        texts = dict(listing.lists)
        if all(markdown_path(page.path) != SITEMAP_MD for page in pages):
            texts[SITEMAP_MD] = listing.sitemap
        for path, text in texts.items():
            self._write(path[1:], BytesIO(text.encode()))
        with TemporaryFile(dir=self._folder) as full:
            full.write(listing.head.encode())
            for page, _ in listing.pages:
                if page.path in self._spooled:
                    full.write(b"\n" + self._spooled_text(page.path))
                elif self._manifest.state(name := _file_name(page.path)) is FileState.UNCHANGED:
                    full.write(b"\n" + self._manifest.read(name))
            self._write(LLMS_FULL_TXT[1:], full)
        return {path[1:] for path in (*texts, LLMS_FULL_TXT)}

    def _write(self, name: str, content: IO[bytes], entry: IndexedPage | None = None) -> None:
        if self._manifest.write(name, content, entry, self._overwrite):
            self.written.append(name)
            self.pages_written += bool(entry)
        elif name in self._earlier:
            self.kept.append(f"{name}: it was edited after the export")
        else:
            self.kept.append(f"{name}: the manifest does not list it")


def _decoded(path: str) -> str:
    """Equal for paths that differ only in what they percent-encode. An encoded slash stays encoded."""
    return "/".join(unquote(segment, errors="surrogateescape").replace("/", "%2F") for segment in path.split("/"))


def _file_name(path: str) -> str:
    return markdown_path(normal_path(path.encode()))[1:]


def _no_markdown(decision: Decision) -> str:
    return f"{decision.rule or 'no rule'} gives no Markdown"
