"""The operator's folder of templates."""

import os
from dataclasses import dataclass
from pathlib import Path

from stylo_extract.config_file import MAX_FILE_BYTES, ConfigError, parse
from stylo_extract.hosts import host_name
from stylo_extract.templates.format import Template


@dataclass(frozen=True)
class _File:
    source: bytes | str  # its bytes, or why they could not be read
    template: Template | None  # the last good version
    fault: str | None


class TemplateFolder:
    """A folder that does not exist holds no templates. Lookups are safe while another thread reloads."""

    def __init__(self, path: str | os.PathLike[str], *, strict: bool = True) -> None:
        self.path = Path(path)
        self.faults: list[str] = []
        self._files: dict[Path, _File] = {}
        self._by_host: dict[str, tuple[Path, Template]] = {}
        if (errors := self.reload()) and strict:
            raise errors[0]

    def for_host(self, host: str) -> Template | None:
        """The template that names the host, or else the longest wildcard that covers it."""
        known, labels = self._by_host, (host_name(host) or "").split(".")
        names = [".".join(labels), *("*." + ".".join(labels[n:]) for n in range(1, len(labels)))]
        return next((known[name][1] for name in names if name in known), None)

    def entries(self) -> dict[str, tuple[Path, Template]]:
        return dict(sorted(self._by_host.items()))

    def reload(self) -> list[ConfigError]:
        """Read the folder again. A broken file keeps its last good version, and each fault is returned once."""
        before = self._files
        try:
            self._files = {path: _read(path, before.get(path)) for path in self._listing()}
            faults = self._index()
        except OSError as error:
            faults = [f"{self.path}: {error.strerror}; give a readable folder of HOST.yaml files"]
        changed = {file.fault for path, file in self._files.items() if file is not before.get(path)}
        fresh = [fault for fault in faults if fault in changed or fault not in self.faults]
        self.faults = faults
        return [ConfigError(fault) for fault in fresh]

    def _listing(self) -> list[Path]:
        try:
            paths = sorted(self.path.iterdir())
        except FileNotFoundError:
            return []
        # Editors and Kubernetes keep their working files under names that begin with a dot.
        return [p for p in paths if p.suffix.lower() in (".yaml", ".yml") and p.name[0] != "." and p.is_file()]

    def _index(self) -> list[str]:
        faults = [file.fault for file in self._files.values() if file.fault]
        by_host: dict[str, tuple[Path, Template]] = {}
        serving = {path for path, _ in self._by_host.values()}
        # The file already in use goes first, so that a stray copy of it changes nothing.
        for path in sorted(self._files, key=lambda path: path not in serving):
            if template := self._files[path].template:
                first, _ = by_host.setdefault(template.host, (path, template))
                if first != path:
                    faults.append(f"{path}:1: {first.name} is also for {template.host}; merge the two files")
        self._by_host = by_host
        return faults


def _read(path: Path, before: _File | None) -> _File:
    """Bytes are compared, not times: two saves can share one timestamp."""
    source: bytes | str
    try:
        with path.open("rb") as file:
            source = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        source = f"{path}: {error.strerror}; check the file's permissions"
    if before and before.source == source:
        return before
    try:
        if isinstance(source, str):
            raise ConfigError(source)
        return _File(source, parse(source, str(path), Template), None)
    except ConfigError as error:
        return _File(source, before.template if before else None, str(error))
