"""The rules, templates and layout revisions in force. A file that breaks leaves its last good version serving."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

from stylo_extract.config_file import MAX_FILE_BYTES, ConfigError
from stylo_extract.hosts import host_name
from stylo_extract.layouts.learner import Learner
from stylo_extract.templates.folder import TemplateFolder
from stylo_proxy.policy.rules import load_policy, parse_policy

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # events miss network mounts, symlinked files and folders made later
SETTLE_SECONDS = 0.05
# Not opened or closed: our own reading would set off the next reload.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirMovedEvent,
]


class Live(events.FileSystemEventHandler):
    def __init__(self, policies: Path | None, templates: Path | None, awaited: Sequence[Path] = ()) -> None:
        """Without `policies`, the built-in rules serve until one of the `awaited` files appears.

        Raises ConfigError. Starts nothing, so it can be made before a fork.
        """
        self._policies = policies and policies.absolute()
        self._awaited = [file.absolute() for file in awaited]
        self._source = self._read_policies()
        self.policy = load_policy(policies)
        self.templates = TemplateFolder(templates.absolute()) if templates else None
        self._revisions: Mapping[str, str] = {}
        self._changed = threading.Event()

    def revision(self, host: str) -> str:
        return self._revisions.get(host_name(host) or "", "") if self._revisions else ""

    def reload(self) -> list[ConfigError]:
        """Each fault is returned once."""
        faults = self.templates.reload() if self.templates else []
        try:
            self._reload_policies()
        except ConfigError as fault:
            faults.append(fault)
        return faults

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
        log.info("%s: %d rules loaded", self._policies, len(self.policy.matchers))

    def watch(self, learner: Learner, on_fault: Callable[[], None] = lambda: None) -> None:
        """Keeps all three current from now on. Layouts have their own thread, so a slow store delays no reload."""

        def follow_files() -> None:
            while True:
                if self._changed.wait(POLL_SECONDS):
                    time.sleep(SETTLE_SECONDS)
                self._changed.clear()
                try:
                    for fault in self.reload():
                        on_fault()
                        log.error("%s (the last good version stays in force)", fault)
                except Exception:
                    log.exception("the rules and templates could not be reloaded")

        def follow_layouts() -> None:
            while True:
                self._revisions = learner.revisions()
                time.sleep(POLL_SECONDS)

        threading.Thread(target=follow_layouts, name="stylo-layouts", daemon=True).start()
        if folders := {self._policies and self._policies.parent, self.templates and self.templates.path} - {None}:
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
