"""Converts the layouts in stores and exports of format 1.

Those had a selector for every part of the page. The ones for the content are kept, and serve pages again once the
classifier has confirmed that they give its region.
"""

import logging

from pydantic import BaseModel, TypeAdapter, ValidationError

from stylo_extract.common import Role
from stylo_extract.layouts.model import MAX_SELECTORS, Layout, LayoutId, LayoutVersion, Variant
from stylo_extract.layouts.selectors import is_learnable

log = logging.getLogger("stylo_extract.layouts")


class _Rule(BaseModel):
    selector: str
    role: Role


class _Fit(BaseModel):
    rules: list[_Rule]


class _LayoutV1(BaseModel):
    id: LayoutId
    frame: frozenset[int]
    fit: _Fit | None = None
    history: list[LayoutVersion] = []
    seen: int = 0

    def migrated(self) -> Layout:
        layout = Layout(id=self.id, frame=self.frame, history=self.history, seen=self.seen)
        content = [rule.selector for rule in self.fit.rules if rule.role is Role.MAIN_CONTENT] if self.fit else []
        if selectors := list(filter(is_learnable, content))[:MAX_SELECTORS]:
            layout.variants = [Variant(selectors=selectors, version=layout.version)]
        return layout


class _ExportV1(BaseModel):
    hosts: dict[str, list[_LayoutV1]]


def migrate_export(source: bytes) -> dict[str, list[Layout]]:
    """The layouts in an export, by host. Raises pydantic's ValidationError."""
    hosts = _ExportV1.model_validate_json(source).hosts
    return {host: [layout.migrated() for layout in layouts] for host, layouts in hosts.items()}


def migrate_stored(host: str, stored: bytes) -> dict[str, bytes]:
    """Each layout by its id, as it is stored now, from the one value that held all of a host's layouts."""
    try:
        layouts = TypeAdapter(list[_LayoutV1]).validate_json(stored)
    except ValidationError:
        log.warning("the stored layouts of %s are damaged, and will be learned again", host)
        return {}
    return {layout.id: layout.migrated().model_dump_json().encode() for layout in layouts}
