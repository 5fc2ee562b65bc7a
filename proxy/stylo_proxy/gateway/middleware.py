"""The gateway inside someone else's ASGI app."""

import logging
import os
from functools import cached_property
from pathlib import Path

from stylo_extract.layouts.learner import Learner
from stylo_proxy.gateway.asgi import App, Event, Receive, Scope, Send
from stylo_proxy.gateway.cache import Cache
from stylo_proxy.gateway.converter import ThreadConverter
from stylo_proxy.gateway.gateway import Gateway
from stylo_proxy.gateway.live import Live
from stylo_proxy.gateway.log import describe
from stylo_proxy.gateway.markdown import Markdown
from stylo_proxy.gateway.visit import Visit
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.settings import Settings

log = logging.getLogger("stylo_proxy.requests")

Location = str | os.PathLike[str] | None


class MarkdownMiddleware:
    """Gives AI clients the app's HTML pages as Markdown.

    `policies` is a rules file (None: the built-in rules), `templates` a folder of per-host templates, and `state` a
    folder for learned layouts and throttles (None: memory). A broken file raises here; later edits are reloaded.
    `markdown_urls` answers /page.md, and announces it on /page.
    """

    def __init__(
        self,
        app: App,
        policies: Location = None,
        templates: Location = None,
        state: Location = None,
        *,
        markdown_urls: bool = True,
    ) -> None:
        self._markdown_urls = markdown_urls
        self._app, self._state = app, Path(state) if state else None
        self._live = Live(Path(policies) if policies else None, Path(templates) if templates else None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._gateway if scope["type"] in ("http", "websocket") else self._app)(scope, receive, send)

    async def _call_app(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_lower_case(event: Event) -> None:  # Django capitalises its headers
            if event["type"] == "http.response.start":
                event = {**event, "headers": [(name.lower(), value) for name, value in event.get("headers", ())]}
            await send(event)

        await self._app(scope, receive, send_in_lower_case)

    @cached_property
    def _gateway(self) -> Gateway:
        """Made at the first request, because threads do not survive a server's fork."""
        settings = Settings(state=self._state) if self._state else Settings()
        settings = settings.model_copy(update={"markdown_urls": self._markdown_urls})
        learner = Learner(self._state and settings.layout_store)
        self._live.watch(learner)
        converter, cache = ThreadConverter(learner, settings.limits), Cache(settings.limits.cache_bytes)
        markdown = Markdown(self._call_app, converter, self._live, cache, settings.limits, may_skip_app=False)
        return Gateway(markdown, Throttles(self._state), settings, _log_visit)


def _log_visit(visit: Visit) -> None:
    if log.isEnabledFor(logging.INFO):
        log.info("%s", describe(visit))
