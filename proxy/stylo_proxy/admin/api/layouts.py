"""Lists and forgets learned layouts."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from stylo_extract.api import HostLayouts, LayoutStore, LayoutVersion
from stylo_extract.common import Role
from stylo_proxy.admin.errors import RETRY_SOON, Problem
from stylo_proxy.admin.models import RequestModel, ResponseModel
from stylo_proxy.admin.routers import Backend, api_router, errors
from stylo_proxy.admin.template_files import checked_host

router = api_router("layouts")
ATTEMPTS = 20


class LayoutFilter(RequestModel):
    """Which layouts to list."""

    host: str | None = None


class LayoutSelector(ResponseModel):
    """A learned selector for the content region. Its role is always MainContent."""

    role: Role
    selector: str


class LearnedLayout(ResponseModel):
    """One layout of a host."""

    host: str
    id: str
    version: int
    state: Literal["fitted", "gathering", "unfit"] = Field(description="Pages are classified unless it is fitted.")
    hits: int
    selectors: list[LayoutSelector]
    history: list[LayoutVersion]


class LayoutList(ResponseModel):
    """Learned layouts."""

    layouts: list[LearnedLayout]


@router.get("/layouts")
async def list_layouts(backend: Backend, query: Annotated[LayoutFilter, Query()]) -> LayoutList:
    """The layouts of one host, or of all."""
    hosts = [checked_host(query.host)] if query.host else None
    return await backend.with_layouts(
        lambda store: LayoutList(layouts=[each for host in hosts or store.hosts() for each in _layouts(store, host)])
    )


def _layouts(store: LayoutStore, host: str) -> list[LearnedLayout]:
    hits = store.hits(host)
    return [
        LearnedLayout(
            host=host,
            id=name,
            version=layout.version,
            state=layout.state,
            hits=hits.get(name, 0),
            selectors=[LayoutSelector(role=Role.MAIN_CONTENT, selector=css) for css in layout.selectors],
            history=layout.history,
        )
        for name, layout in HostLayouts(store, host).layouts.items()
    ]


@router.delete("/layouts/{host}", status_code=204, responses=errors(404))
async def forget_layouts(backend: Backend, host: str) -> None:
    """Forgets all of a host's layouts. They are learned again from new pages."""
    await _forget(backend, checked_host(host), None)


@router.delete("/layouts/{host}/{id}", status_code=204, responses=errors(404))
async def forget_layout(backend: Backend, host: str, id: str) -> None:
    """Forgets one layout."""
    await _forget(backend, checked_host(host), id)


async def _forget(backend: Backend, host: str, chosen: str | None) -> None:
    def forget(store: LayoutStore) -> None:
        for _ in range(ATTEMPTS):  # until no worker writes in between
            host_layouts = HostLayouts(store, host)
            if not (names := [name for name in host_layouts.layouts if chosen in (None, name)]):
                raise Problem(404, "not-found", f"{host} has no layout {chosen or 'yet':.40}; list its layouts")
            if host_layouts.forget(names):
                return
        raise Problem(503, "busy", f"the layouts of {host} keep changing; try again", RETRY_SOON)

    await backend.with_layouts(forget)
