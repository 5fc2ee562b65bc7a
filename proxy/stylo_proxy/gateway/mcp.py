"""Handles the path in the `mcp` setting: checks the HTTP request, and gives its body to the MCP server."""

from stylo_extract.common import ConfigError
from stylo_proxy.detect.address import parse_address
from stylo_proxy.gateway.markdown_page import MarkdownPageHandler
from stylo_proxy.gateway.mcp_tools import SiteTools
from stylo_proxy.gateway.search import SearchHandler
from stylo_proxy.gateway.types import ClassifiedRequest, Reply, error_reply
from stylo_proxy.http.asgi import Receive
from stylo_proxy.http.headers import uncacheable, value_of
from stylo_proxy.http.prefixes import authority_of, split_prefix
from stylo_proxy.policy.hosts import ByHost
from stylo_proxy.policy.request import normal_host
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.settings import Settings
from stylo_proxy.stats.record import Outcome
from stylo_proxy.upstream.origin import Origin

MAX_BODY_BYTES = 64 << 10


class McpHandler:
    """Making one raises ConfigError if the SDK is missing, or if no path is public."""

    def __init__(
        self, settings: Settings, pages: MarkdownPageHandler, throttles: Throttles, searches: SearchHandler
    ) -> None:
        try:
            from stylo_proxy.gateway.mcp_server import answer
        except ImportError:
            raise ConfigError("the mcp setting needs the mcp extra; run: pip install '.[mcp]'") from None
        if not settings.has_public_paths:
            raise ConfigError("mcp serves only public paths, and there are none; add --public-path '/docs/*'")
        self._answer = answer
        self._has_public_url = bool(settings.public_url)
        self._is_listed = ByHost(settings, lambda origin: origin is not settings)
        self._pages = pages
        self._throttles = throttles
        self._searches = searches

    async def serve(self, request: ClassifiedRequest, origin: Origin, receive: Receive) -> Reply:
        if not self._has_valid_origin(request):
            return error_reply(request, 403, "This Origin may not call the MCP server")
        if request.head.method != "POST":
            message = "This is an MCP server. Give its URL to an MCP client, which will use POST"
            return error_reply(request, 405, message, (b"allow", b"POST"))
        if (body := await _read_body(receive)) is None:
            return error_reply(request, 413, f"A message may have {MAX_BODY_BYTES:,} bytes")
        tools = SiteTools(self._searches, self._pages, self._throttles, request, origin)
        response = await self._answer(request.head, body, tools)
        response.headers = uncacheable(response.headers)
        outcome = Outcome.MARKDOWN if response.status < 400 else Outcome.ERROR
        return (tools.last_read or Reply(None, request.decision, outcome))._replace(response=response)

    def _has_valid_origin(self, request: ClassifiedRequest) -> bool:
        """Only a browser sends Origin, and only the site's own pages may call.

        With DNS rebinding, Origin and Host both name the attacker's host. So the host must also be one that the
        operator configured, or one that no DNS server decides.
        """
        sent = value_of(request.head.headers, b"origin").decode("latin-1").lower()
        if not sent:
            return True
        host = normal_host(authority_of(sent))
        is_known = self._has_public_url or self._is_listed.for_host(host) or host == "localhost" or parse_address(host)
        return bool(is_known) and sent == split_prefix(request.site)[0].lower()


async def _read_body(receive: Receive) -> bytes | None:
    """None if it is too large."""
    body = bytearray()
    while len(body) <= MAX_BODY_BYTES:
        event = await receive()
        body += event.get("body", b"")
        if not event.get("more_body"):
            break
    return bytes(body) if len(body) <= MAX_BODY_BYTES else None
