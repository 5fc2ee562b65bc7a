"""The gateway and the API, as they describe themselves."""

from importlib.metadata import version
from typing import Literal

from pydantic import Field

from stylo_proxy.admin.routing import Call, Model, Raw, Routes

ROUTES = Routes()


class Status(Model):
    version: str
    sites: list[str] = Field(description="The addresses that visitors use, likeliest first.")
    origins: list[str]
    dry_run: bool = Field(description="Whether the whole policy is in dry run.")
    store: Literal["sqlite", "redis"]
    templates_folder: str
    templates_writable: bool


@ROUTES.add("GET", "/api/v1/status")
async def get_status(call: Call) -> Status:
    """What this gateway stands in front of. A cheap way to check a token."""
    backend, settings = call.backend, call.backend.settings
    folder, writable = await backend.with_templates(lambda files: (str(files.path), files.is_writable))
    return Status(
        version=version("stylo-proxy"),
        sites=await backend.sites(),
        origins=[each.origin for each in (*settings.origins, settings) if each.origin],
        dry_run=backend.live.policy.dry_run,
        store="redis" if settings.store else "sqlite",
        templates_folder=folder,
        templates_writable=writable,
    )


@ROUTES.add("GET", "/api/v1/openapi.json", public=True)
async def get_openapi(call: Call) -> Raw:
    """This document."""
    from stylo_proxy.admin.openapi import document
    from stylo_proxy.admin.table import API

    return Raw(await call.backend.in_thread(document, API), "application/json")
