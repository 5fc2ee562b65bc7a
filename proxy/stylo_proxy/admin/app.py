"""The admin listener's routes. Every worker serves them, so an answer shows that a real event loop is turning."""

from collections.abc import Callable

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stylo_proxy.admin.metrics import Metrics
from stylo_proxy.gateway.asgi import Headers, Receive, Scope, Send, plain_text, respond
from stylo_proxy.gateway.wire.listener import Listener

Answer = tuple[int, Headers, bytes]


class Admin:
    def __init__(self, site: Listener, metrics: Metrics) -> None:
        self._site, self._metrics = site, metrics
        self._routes: dict[str, Callable[[], Answer]] = {
            "/healthz": lambda: (200, *plain_text("ok")),
            "/readyz": self._readiness,
            "/metrics": self._exposition,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route := self._routes.get(scope["path"]):
            await respond(send, *route())
        else:
            await respond(send, 404, *plain_text(f"Not found. Try {', '.join(self._routes)}"))

    def _readiness(self) -> Answer:
        """Neither the origin nor the store is asked: their trouble would take every replica out at once."""
        return (503, *plain_text("draining")) if self._site.draining else (200, *plain_text("ready"))

    def _exposition(self) -> Answer:
        return 200, [(b"content-type", CONTENT_TYPE_PLAIN_0_0_4.encode())], generate_latest(self._metrics)
