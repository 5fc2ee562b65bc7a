"""Reads and writes the files of the templates folder for the API. These calls block, so they are made in a thread."""

import copy
import errno
import fcntl
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stylo_extract.api import LoadedTemplate, Template, TemplateFolder, decode_template, host_pattern
from stylo_extract.common import MAX_FILE_BYTES, ConfigError, draft_file, parse_config
from stylo_proxy.admin.errors import RETRY_SOON, Problem

LOCK_SECONDS = 5
LOCK_POLL_SECONDS = 0.01
_FILE_NAME = re.compile(r"[^./\\\0][^/\\\0]*\.ya?ml", re.IGNORECASE)
_READ_ONLY_FIX = "make the change where the folder's files come from, or give a writable folder with --templates"


@dataclass(frozen=True)
class StoredTemplate:
    """One file of the templates folder, whether or not it loads."""

    host: str
    path: Path
    text: str | None  # None for a file that the API may not, or cannot, show
    etag: str
    template: Template | None  # the version in force
    error: str | None
    in_force: bool  # whether some version of this file is the one that serves its host


def etag_of(data: bytes) -> str:
    return f'"{hashlib.blake2b(data, digest_size=12).hexdigest()}"'


def checked_host(given: str) -> str:
    try:
        return host_pattern(given)
    except ValueError as error:
        raise Problem(422, "invalid-host", str(error)) from None


def parse_template(text: str, name: str) -> Template:
    try:
        return parse_config(text.encode(), name, Template)
    except ConfigError as error:
        raise Problem(422, "invalid-template", str(error)) from None


class TemplateFiles:
    """The templates folder as it is on disk now."""

    def __init__(self, in_force: TemplateFolder) -> None:
        """Works on a copy, which knows each broken file's last good version and can be read again at will."""
        self.path = in_force.path
        self._folder = copy.copy(in_force)
        self._folder.reload()
        self.folder_error = self._folder.unreadable

    @property
    def is_writable(self) -> bool:
        return _is_writable(self.path) if os.path.lexists(self.path) else _is_writable(self.path.parent)

    def all(self) -> list[StoredTemplate]:
        return [self._stored(path, file) for path, file in self._folder.files.items()]

    def get(self, host: str) -> StoredTemplate:
        if not (file := self._folder.files.get(path := self._path(host))):
            raise Problem(404, "not-found", f"there is no template for {host} in {self.path}")
        return self._stored(path, file)

    def get_file(self, name: str) -> StoredTemplate:
        path = self._named(name)
        if path not in self._folder.files:
            raise Problem(404, "not-found", f"there is no file {name} in {self.path}")
        return self._stored(path, self._folder.files[path])

    def put(self, host: str, text: str, if_match: str) -> bool:
        """Returns whether the template is new."""
        name = self._path(host).name
        if (named := parse_template(text, name).host) != host:
            problem = f"its host is {named}; write {host}, as in the URL"
            raise Problem(422, "invalid-template", f"{name}:{_host_line(text)}: {problem}")
        return self._write(lambda: self._path(host), text, if_match)

    def put_file(self, name: str, text: str, if_match: str) -> bool:
        """The text may be for any host that no other file serves. Returns whether the file is new."""
        path = self._named(name)
        host = parse_template(text, name).host

        def locate() -> Path:
            serving, _ = self._folder.entries().get(host, (path, None))
            if serving != path:
                raise _host_taken(serving, host)
            return path

        return self._write(locate, text, if_match)

    def create(self, text: str) -> StoredTemplate:
        """Names the file after the text's host, which must have none."""
        host = parse_template(text, "template.yaml").host

        def locate() -> Path:
            path = self._path(host)
            if path in self._folder.files:
                raise _host_taken(path, host)
            return path

        self._write(locate, text, if_match="")
        return self.get(host)

    def delete(self, host: str, if_match: str) -> None:
        self.get(host)
        self._delete(lambda: self._path(host), if_match)

    def delete_file(self, name: str, if_match: str) -> None:
        path = self.get_file(name).path
        self._delete(lambda: path, if_match)

    def _write(self, locate: Callable[[], Path], text: str, if_match: str) -> bool:
        """`locate` is called under the lock, because which file serves a host can change until then."""
        with self._writing(create=True):
            path = locate()
            if not self._is_inside(path):
                raise Problem(409, "read-only", f"{path} is a link out of the folder; edit the file that it leads to")
            target = Path(os.path.realpath(path))
            if (exists := target.exists()) and not _is_writable(target):
                raise Problem(409, "read-only", f"{path} is read-only; {_READ_ONLY_FIX}")
            with draft_file(target, text.encode()) as draft:
                self._check_etag(path, locate, if_match)  # last of all, since editors take no lock
                draft.replace(target)
        return not exists

    def _delete(self, locate: Callable[[], Path], if_match: str) -> None:
        with self._writing(create=False):
            path = locate()
            self._check_etag(path, locate, if_match)
            path.unlink()  # of a link, only the link

    def _named(self, name: str) -> Path:
        """In a URL, the bytes of a name that are not UTF-8 have been replaced."""
        for path in self._folder.files:
            if os.fsencode(path.name).decode(errors="replace") == name:
                return path
        if not _FILE_NAME.fullmatch(name):
            raise Problem(422, "invalid-name", f"{name!r:.80} cannot name a template; write one like example.com.yaml")
        return self.path / name

    def _path(self, host: str) -> Path:
        try:
            return self._folder.path_for(host)
        except ConfigError as error:
            raise Problem(409, "name-taken", str(error)) from None

    def _is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path))

    def _stored(self, path: Path, file: LoadedTemplate) -> StoredTemplate:
        source = file.source
        error = file.fault or self._folder.duplicates.get(path)
        etag = etag_of(source if isinstance(source, bytes) else b"")
        if file.fault and not self._is_inside(path):  # it may be any file at all, and an error may quote it
            error = f"{path}: this link leads out of the folder, to a file that is no template; remove it"
            source = ""
        text = None
        if isinstance(source, bytes) and len(source) <= MAX_FILE_BYTES:
            try:
                text = decode_template(source)
            except UnicodeError:  # its error says so, and it can still be fixed
                text = source.decode(errors="replace")
        in_force = file.template is not None and path not in self._folder.duplicates
        return StoredTemplate(file.host, path, text, etag, file.template, error, in_force)

    def _check_etag(self, path: Path, locate: Callable[[], Path], if_match: str) -> None:
        """Judged on the bytes that are on the disk now, whoever wrote them."""
        self._folder.reload()
        file = self._folder.files.get(path)
        if file and not if_match:
            fix = "GET it, and send its etag as If-Match"
            raise Problem(428, "etag-required", f"there is a template for {file.host} already; {fix}")
        # A compressing proxy weakens an ETag, and a shell eats its quotes.
        given = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
        current = {"*", self._stored(path, file).etag.strip('"')} if file else {""}
        if given.isdisjoint(current) or locate() != path:
            what = "changed" if file else "removed"
            raise Problem(412, "stale", f"{path.name} was {what} since you read it; read it again")

    @contextmanager
    def _writing(self, create: bool) -> Iterator[None]:
        """Holds a lock on the folder itself, which all workers and replicas see and which leaves no file behind."""
        try:
            if create and not os.path.lexists(self.path):
                self.path.mkdir(exist_ok=True)
            folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if not _is_writable(self.path):
                    raise PermissionError(errno.EACCES, "")
                _lock(folder)
                self._folder.reload()
                yield
                self._folder.reload()  # under the lock, so the answer holds this write and not the next
                with suppress(OSError):
                    os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise self._write_problem(error) from None

    def _write_problem(self, error: OSError) -> Problem:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            return Problem(409, "read-only", f"{self.path} is read-only; {_READ_ONLY_FIX}")
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            return Problem(409, "no-folder", f"there is no folder {self.path}; make it, or give one with --templates")
        status = 507 if error.errno in (errno.ENOSPC, errno.EDQUOT) else 409
        return Problem(status, "not-written", f"{self.path}: {error.strerror}; nothing was changed")


def _host_line(text: str) -> int:
    return next((number for number, line in enumerate(text.lower().split("\n"), 1) if line.startswith("host")), 1)


def _host_taken(path: Path, host: str) -> Problem:
    return Problem(409, "host-taken", f"{path.name} is the template for {host} already; edit that file, or change host")


def _is_writable(path: Path) -> bool:
    """Root may write anything, but `chmod a-w` says that it should not."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def _lock(folder: int) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(LOCK_POLL_SECONDS)
        except OSError:
            return None  # some network file systems lock no folders; the ETag is still checked
    raise Problem(503, "busy", "another process is writing to the templates folder; try again", RETRY_SOON)
