"""The Model Context Protocol over Streamable HTTP, by the official SDK. Only this module imports the `mcp` extra."""

import asyncio
import logging
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stylo_proxy.gateway.mcp_tools import SiteTools, ToolFailure
from stylo_proxy.gateway.search import MAX_QUERY, SearchError
from stylo_proxy.http.asgi import Event
from stylo_proxy.http.messages import RequestHead, Response
from stylo_proxy.http.paths import MAX_PATH_BYTES

# The SDK warns of each malformed message, which would let any client fill the log.
logging.getLogger("mcp").setLevel(logging.ERROR)

_MAX_OFFSET = 10**9


class ToolArguments(BaseModel):
    """A tool's arguments. The docstring of a subclass is the description that agents read."""

    model_config = ConfigDict(extra="forbid")


class SearchArguments(ToolArguments):
    """Search this site. Returns the best pages and sections, with excerpts, and URLs to give to `read`."""

    query: str = Field(max_length=MAX_QUERY, description="Words or identifiers. There are no operators.")


class ReadArguments(ToolArguments):
    """Read a page of this site as Markdown: all of it, its outline, or one section."""

    url: str = Field(max_length=MAX_PATH_BYTES, description="A URL or path on this site.")
    section: str = Field(default="", description="Return only the section with this heading or anchor.")
    outline: bool = Field(default=False, description="Return only the headings, with each section's size and URL.")
    offset: int = Field(default=0, ge=0, le=_MAX_OFFSET, description="Where to go on reading a long text.")


class ListArguments(ToolArguments):
    """List this site's pages in the order of its navigation, with URLs to give to `read`."""

    prefix: str = Field(default="", max_length=MAX_PATH_BYTES, description="Only paths that begin so, such as /api/.")
    offset: int = Field(default=0, ge=0, le=_MAX_OFFSET, description="How many pages to skip.")


# Each name is a method of SiteTools.
_ARGUMENTS: dict[str, type[ToolArguments]] = {
    "search": SearchArguments,
    "read": ReadArguments,
    "list_pages": ListArguments,
}
_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_TOOLS = [
    types.Tool(name=name, description=model.__doc__, input_schema=model.model_json_schema(), annotations=_READ_ONLY)
    for name, model in _ARGUMENTS.items()
]


async def answer(head: RequestHead, body: bytes, tools: SiteTools) -> Response:
    """Answers one message with a server of its own. Nothing is kept, so any worker can take the next."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_TOOLS)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await _call(tools, params.name, params.arguments or {})

    instructions = f"Search and read the pages of {tools.request.site}."
    server = Server("stylo", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    response = Response(500, [])
    events: asyncio.Queue[Event] = asyncio.Queue()
    events.put_nowait({"type": "http.request", "body": body})

    async def send(event: Event) -> None:
        if event["type"] == "http.response.start":
            response.status = event["status"]
            response.headers = list(event["headers"])
        else:
            response.body += event.get("body", b"")

    scope = {"type": "http", "method": head.method, "path": head.path, "query_string": b"", "headers": head.headers}
    async with manager.run():
        await manager.handle_request(scope, events.get, send)
    return response


async def _call(tools: SiteTools, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    if name not in _ARGUMENTS:
        raise MCPError(types.INVALID_PARAMS, f"Unknown tool. The tools are {', '.join(_ARGUMENTS)}.")
    try:
        values = dict(_ARGUMENTS[name].model_validate(arguments))
    except ValidationError as error:
        return _result("\n".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()), is_error=True)
    try:
        return _result(await getattr(tools, name)(**values))
    except (ToolFailure, SearchError) as error:
        return _result(str(error), is_error=True)


def _result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
