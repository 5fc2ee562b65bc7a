"""Loads, saves and exports one host's layouts."""

import logging
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from stylo_extract.common import is_valkey_url
from stylo_extract.layouts.frame_index import FrameIndex
from stylo_extract.layouts.migrate import migrate_export
from stylo_extract.layouts.model import FORMAT, MAX_LAYOUTS, Layout, LayoutExport
from stylo_extract.layouts.store import LayoutStore, SqliteLayoutStore
from stylo_extract.layouts.valkey import ValkeyLayoutStore

log = logging.getLogger("stylo_extract.layouts")


def open_layout_store(place: str | os.PathLike[str] | None) -> LayoutStore:
    if is_valkey_url(place):
        return ValkeyLayoutStore(str(place))
    return SqliteLayoutStore(None if place is None else Path(place))


class HostLayouts:
    """A snapshot of one host's layouts in a store.

    `save` and `forget` return False if another process wrote first, or if the store is full.
    """

    def __init__(self, store: LayoutStore, host: str) -> None:
        self.store = store
        self.host = host
        self.stamp = store.stamp(host)
        self.layouts: dict[str, Layout] = {}
        self._damaged: list[str] = []
        for name, stored in sorted(store.get(host).items()) if self.stamp else ():
            try:
                self.layouts[name] = Layout.model_validate_json(stored)
            except ValidationError:
                log.warning("the stored layout %s of %s is damaged, and will be learned again", name, host)
                self._damaged.append(name)

    @cached_property
    def index(self) -> FrameIndex:
        return FrameIndex({name: layout.frame for name, layout in self.layouts.items()})

    def save(self, layouts: Iterable[Layout]) -> bool:
        """Add or replace layouts. Past the limit, the others with the fewest hits make room."""
        changes = {layout.id: layout.model_dump_json().encode() for layout in layouts}
        others = [name for name in self.layouts if name not in changes]
        removed = list(self._damaged)
        if (excess := len(others) + len(changes) - MAX_LAYOUTS) > 0:
            hits = self.store.hits(self.host)
            removed += sorted(others, key=lambda name: (hits.get(name, 0), self.layouts[name].seen))[:excess]
        return self.store.put(self.host, self.stamp, {**dict.fromkeys(removed), **changes})

    def forget(self, names: Iterable[str]) -> bool:
        return self.store.put(self.host, self.stamp, dict.fromkeys(names))


def export_layouts(hosts: Iterable[HostLayouts]) -> str:
    """The layouts that have had selectors, as JSON."""
    learned = {known.host: [layout for layout in known.layouts.values() if layout.history] for known in hosts}
    return LayoutExport(format=FORMAT, hosts=learned).model_dump_json(exclude_defaults=True)


class _ExportHeader(BaseModel):
    format: int


def parse_layout_export(source: bytes) -> dict[str, list[Layout]]:
    """The layouts in an export of this format or an earlier one, by host. Raises pydantic's ValidationError."""
    if _ExportHeader.model_validate_json(source).format == 1:
        return LayoutExport(format=FORMAT, hosts=migrate_export(source)).hosts
    return LayoutExport.model_validate_json(source).hosts
