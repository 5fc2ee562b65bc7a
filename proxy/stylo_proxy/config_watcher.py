"""The rules and templates in force. A file that breaks leaves its last good version serving."""

import asyncio
import logging
import mmap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer

from stylo_extract.api import Template, TemplateFolder
from stylo_extract.common import MAX_FILE_BYTES, ConfigError, read_config
from stylo_proxy.policy.rules import Policy, load_policy, parse_policy

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # events miss network mounts, symlinked files and folders made later
SETTLE_SECONDS = 0.05
STUCK_SECONDS = 5
# Not opened or closed: our own reading would set off the next reload.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirMovedEvent,
]


class LoadedPolicy(NamedTuple):
    """The rules in force, with the file and the bytes that they came from."""

    policy: Policy
    path: str
    source: bytes


class PolicyFault(NamedTuple):
    """Why the rules file does not load, and its bytes."""

    message: str
    source: bytes


class ReloadTimes:
    """When each worker began its last complete reload of something, in memory that the forks share."""

    def __init__(self, workers: int) -> None:
        self._began = memoryview(mmap.mmap(-1, workers * 8)).cast("d")

    @contextmanager
    def reloading(self, worker: int) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._began[worker] = began

    async def renewed(self) -> None:
        """Waits until every worker has seen what was written before this call, unless one is stuck."""
        now = time.monotonic()
        while min(self._began) <= now and time.monotonic() < now + STUCK_SECONDS:
            await asyncio.sleep(0.01)


class ConfigWatcher(events.FileSystemEventHandler):
    """Holds what is in force, and reloads it when it changes.

    Without `policies`, the built-in rules apply until one of the `awaited` files appears. Making one may raise
    ConfigError, and starts nothing, so it can precede a fork.
    """

    def __init__(
        self, policies: Path | None, templates: Path | None, awaited: Sequence[Path] = (), workers: int = 1
    ) -> None:
        self._policies = policies and policies.absolute()
        self._awaited = [file.absolute() for file in awaited]
        self._source = read_config(policies) if policies else b""
        self.policy = parse_policy(self._source, str(policies)) if policies else load_policy()
        self.loaded_policy = LoadedPolicy(self.policy, str(self._policies), self._source) if policies else None
        self.templates = TemplateFolder(templates.absolute()) if templates else None
        self._changed = threading.Event()
        self.policy_fault: PolicyFault | None = None
        self.files_read = ReloadTimes(workers)

    def template_for(self, host: str) -> Template | None:
        return self.templates.for_host(host) if self.templates else None

    def reload(self) -> list[ConfigError]:
        """Returns each error once."""
        errors = self.templates.reload() if self.templates else []
        try:
            self._reload_policies()
        except ConfigError as error:
            errors.append(error)
            self.policy_fault = PolicyFault(str(error), self._source)
        return errors

    def _read_policies(self) -> bytes:
        with suppress(OSError):
            if self._policies:
                with self._policies.open("rb") as file:
                    return file.read(MAX_FILE_BYTES + 1)
        return b""

    def _reload_policies(self) -> None:
        self._policies = self._policies or next((file for file in self._awaited if file.exists()), None)
        if (source := self._read_policies()) == self._source:
            return
        time.sleep(SETTLE_SECONDS)
        if source != self._read_policies():
            return  # it is still being written
        self._source = source
        if not source.strip():  # a save in place empties the file first
            raise ConfigError(f"{self._policies}: the file is missing, unreadable or empty; `rules: []` means no rules")
        self.policy = parse_policy(source, str(self._policies))
        self.loaded_policy = LoadedPolicy(self.policy, str(self._policies), source)
        self.policy_fault = None
        log.info("%s: %d rules loaded", self._policies, len(self.policy.matchers))

    def watch(self, on_error: Callable[[], None] = lambda: None, worker: int = 0) -> None:
        """Starts the threads that reload."""

        def read_files() -> None:
            with self.files_read.reloading(worker):
                try:
                    for error in self.reload():
                        on_error()
                        log.error("%s (if an earlier version loaded, it stays in force)", error)
                except Exception:
                    log.exception("the rules and templates could not be reloaded")

        def follow_files() -> None:
            while True:
                if self._changed.wait(POLL_SECONDS):
                    time.sleep(SETTLE_SECONDS)
                self._changed.clear()
                read_files()

        if folders := {self._policies and self._policies.parent, self.templates and self.templates.path} - {None}:
            read_files()  # a worker that replaces another starts from what the supervisor last read
            threading.Thread(target=follow_files, name="stylo-files", daemon=True).start()
            observer = Observer()
            observer.start()
            for folder in folders:
                with suppress(OSError):  # not there yet, or the system is out of watches: the poll covers it
                    observer.schedule(self, str(folder), event_filter=_CHANGES)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        # The folder may also hold a busy log. Kubernetes swaps a link called ..data.
        if str(event.dest_path or event.src_path).lower().endswith((".yaml", ".yml", "..data")):
            self._changed.set()
