"""Every route of the admin listener that is not open to all."""

from stylo_proxy.admin import console, reader
from stylo_proxy.admin.api import about, attention, explaining, layouts, previews, templates, traffic
from stylo_proxy.admin.routing import Call, Raw, Routes

API = tuple(
    route for part in (about, templates, previews, explaining, layouts, traffic, attention) for route in part.ROUTES
)
_ENTRANCE = Routes()


@_ENTRANCE.add("GET", "/", public=True)
@_ENTRANCE.add("GET", "/console", public=True)
async def _to_console(call: Call) -> Raw:
    return Raw(b"", "text/plain", 307, {"location": "/console/"})


ROUTES = (*API, *_ENTRANCE, *console.ROUTES, *reader.ROUTES)
