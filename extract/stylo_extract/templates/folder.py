"""Loads the operator's folder of templates, and names and writes the files in it."""

import codecs
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stylo_extract.common import ConfigError, host_name, parse_config, read_config
from stylo_extract.templates.format import Template, host_pattern

_HOST_LINE = re.compile(rb"""^(?:\xef\xbb\xbf)?host *: *["']?([^\s"'#]+)""", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class LoadedTemplate:
    """The state of one file in the templates folder."""

    source: bytes | str  # its bytes, or why they could not be read
    template: Template | None  # the last good version
    fault: str | None
    host: str  # for a file that has never loaded, the one that it seems to be for


class TemplateFolder:
    """The templates in a folder, which need not exist. Look-ups are safe while another thread reloads."""

    def __init__(self, path: str | os.PathLike[str], *, strict: bool = True) -> None:
        self.path = Path(path)
        self.faults: list[str] = []
        self.unreadable: str | None = None  # the fault of the folder itself
        self.duplicates: dict[Path, str] = {}
        self.files: dict[Path, LoadedTemplate] = {}
        self._by_host: dict[str, tuple[Path, Template]] = {}
        if (errors := self.reload()) and strict:
            raise errors[0]

    def for_host(self, host: str) -> Template | None:
        """The template that names the host, or else the longest wildcard that covers it."""
        known = self._by_host  # A reload in another thread replaces it.
        if not known:
            return None
        labels = (host_name(host) or "").split(".")
        names = [".".join(labels), *("*." + ".".join(labels[n:]) for n in range(1, len(labels)))]
        return next((known[name][1] for name in names if name in known), None)

    def entries(self) -> dict[str, tuple[Path, Template]]:
        return dict(sorted(self._by_host.items()))

    def path_for(self, host: str) -> Path:
        """The host's file, even one that does not load, or else where it would go. Raises ConfigError."""
        if entry := self._by_host.get(host):
            return entry[0]
        if broken := [path for path, file in self.files.items() if file.host == host]:
            return broken[0]
        usual = self.path / template_file_name(host)
        if taken := [path for path in self.files if path.name.lower() == usual.name]:  # some disks ignore letter case
            raise ConfigError(f"{taken[0]} is the template of another host; rename it")
        return usual

    def reload(self) -> list[ConfigError]:
        """Read the folder again. A broken file keeps its last good version, and each fault is returned once."""
        before = self.files
        try:
            self.files = {path: _read(path, before.get(path)) for path in self._listing()}
            faults = self._index()
            self.unreadable = None
        except OSError as error:
            self.unreadable = f"{self.path}: {error.strerror}; give a readable folder of HOST.yaml files"
            faults = [self.unreadable]
        changed = {file.fault for path, file in self.files.items() if file is not before.get(path)}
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
        duplicates = {}
        by_host: dict[str, tuple[Path, Template]] = {}
        serving = {path for path, _ in self._by_host.values()}
        # The file already in use goes first, so that a stray copy of it changes nothing.
        for path in sorted(self.files, key=lambda path: path not in serving):
            if template := self.files[path].template:
                first, _ = by_host.setdefault(template.host, (path, template))
                if first != path:
                    duplicates[path] = (
                        f"{path}:1: {first.name} is also a template for {template.host}; merge the two files"
                    )
        self._by_host = by_host
        self.duplicates = duplicates
        return [*(file.fault for file in self.files.values() if file.fault), *duplicates.values()]


def _read(path: Path, before: LoadedTemplate | None) -> LoadedTemplate:
    """Bytes are compared, not times: two saves can share one timestamp."""
    source: bytes | str
    try:
        source = read_config(path)
    except ConfigError as error:
        source = str(error)
    if before and before.source == source:
        return before
    try:
        if isinstance(source, str):
            raise ConfigError(source)
        template = parse_config(source, str(path), Template)
    except ConfigError as error:
        last = before.template if before else None
        return LoadedTemplate(source, last, str(error), last.host if last else _likely_host(path, source))
    return LoadedTemplate(source, template, None, template.host)


def _likely_host(path: Path, source: bytes | str) -> str:
    stated = _HOST_LINE.findall(source) if isinstance(source, bytes) else []
    for name in (*(each.decode(errors="replace") for each in stated), path.stem.replace("_wildcard.", "*.")):
        with suppress(ValueError):
            return host_pattern(name)
    return path.stem


def template_file_name(host: str) -> str:
    """Raises ValueError for anything but a host, so the name can never leave the folder."""
    return re.sub(r"[\[\]:]", "_", host_pattern(host).replace("*", "_wildcard")) + ".yaml"


def decode_template(source: bytes) -> str:
    return source.decode("utf-16" if source[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
