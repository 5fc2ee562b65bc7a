"""One process that accepts requests."""

import asyncio
import json
import logging
import os
import signal
import ssl
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import cache

from stylo_extract.api import Drift
from stylo_proxy.admin.app import AdminApp, create_api
from stylo_proxy.admin.backend import AdminBackend
from stylo_proxy.admin.metrics import Metrics
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.pool import ProcessPool
from stylo_proxy.conversion.rendering import IGNORED, NOTHING_PUBLIC, PageRenderer
from stylo_proxy.conversion.service import ConversionService
from stylo_proxy.gateway.gateway import Gateway
from stylo_proxy.gateway.site_views import SiteViews
from stylo_proxy.http.asgi import Receive, Scope, Send
from stylo_proxy.http.budget import ByteBudget
from stylo_proxy.http.fetch import FetchError, HttpClient
from stylo_proxy.http.listener import Listener, RefusedRequest
from stylo_proxy.http.messages import RequestHead
from stylo_proxy.integrations.forward_auth import VerdictEndpoint
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.render.renderer import Renderer, what_is_missing
from stylo_proxy.server.access_log import AccessLog
from stylo_proxy.server.certificate import ServedCertificate
from stylo_proxy.server.robots_check import RobotsCheck
from stylo_proxy.server.sockets import Sockets, local_url
from stylo_proxy.settings import DEFAULT_POLICIES, Settings
from stylo_proxy.site.scheduler import IndexScheduler
from stylo_proxy.stats.findings import drift_finding
from stylo_proxy.stats.record import RequestRecord
from stylo_proxy.stats.recorder import StatsRecorder
from stylo_proxy.upstream.pool import ConnectionPool
from stylo_proxy.upstream.relay import Relay, RelayOrigin

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
RETIRE_SIGNAL = signal.SIGUSR1  # from the supervisor, once other workers have taken over
MAX_WEBHOOKS = 16
WEBHOOK_SECONDS = 10
LAST_WRITE_SECONDS = 2
_shared_api = cache(create_api)  # it does not depend on the settings, and is slow to make


class Worker:
    """Puts the gateway and the admin app together, and runs them.

    Making one raises ConfigError, starts no thread and opens no connection, so each fork can run its own copy.
    """

    def __init__(self, settings: Settings, output: AccessLog, metrics: Metrics) -> None:
        self._output = output
        self._metrics = metrics
        self.config = ConfigWatcher(settings.policies, settings.templates, DEFAULT_POLICIES, settings.workers)
        self._settings = settings
        self._relay = Relay(settings)
        self._pool = ProcessPool(settings, self._on_drift)
        self._browser = Renderer(settings.render)
        renderer = PageRenderer(self._browser, self._relay, settings.limits.page_bytes)
        service = ConversionService(
            self._pool, self.config, settings.limits, settings.store, renderer, settings.limits.crawler_wait_seconds
        )
        throttles = Throttles(settings.store or settings.state)
        views = SiteViews(settings, self.config) if settings.llms_txt or settings.mcp else None
        self._gateway = Gateway(settings, self.config, service, throttles, self._record_soon, views)
        self._certificate = ServedCertificate.of(settings)
        tls = self._certificate.context if self._certificate else None
        self._site = Listener(self._serve, settings.limits, tls, self._record_refusal)
        self._api = _shared_api()
        self._statistics = StatsRecorder(settings, self.config.template_for)
        self._robots = RobotsCheck(settings, self._statistics)
        self._index_scheduler = IndexScheduler(settings, self.config, self._on_drift)
        self._webhooks: set[asyncio.Task[None]] = set()
        self._warned_of_proxy = False
        problem = what_is_missing(settings.render) or ("" if settings.has_public_paths else NOTHING_PUBLIC)
        if self.config.policy.renders and problem:
            log.warning(IGNORED, problem)

    def reload_files(self) -> None:
        """Lets the supervisor keep its copy current, so that a new worker starts from the last good files."""
        self.config.reload()
        if self._certificate:
            self._certificate.reload()

    async def run(self, number: int, sockets: Sockets, token: str | None, on_ready: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        supervisor = os.getppid()
        signals: asyncio.Queue[int] = asyncio.Queue()
        for each in (*STOP_SIGNALS, RETIRE_SIGNAL):
            self._loop.add_signal_handler(each, signals.put_nowait, each)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (*STOP_SIGNALS, RETIRE_SIGNAL))

        self.config.watch(self._count_reload_error, worker=number)
        if self._certificate:
            self._certificate.watch(self._count_reload_error)
        await self._pool.warm_up()
        own_url = local_url(sockets.site, self._settings)
        backend = AdminBackend(self._settings, self.config, self._statistics, own_url, token)
        await self._site.start(sockets.site)
        listeners = [self._site]
        if sockets.admin:
            app = AdminApp(self._site, self._metrics, VerdictEndpoint(self._gateway), self._api, backend)
            listeners.append(Listener(app, self._settings.limits))
            await listeners[-1].start(sockets.admin)
        self._writing = asyncio.create_task(self._statistics.keep_writing())
        self._checking_robots = asyncio.create_task(self._robots.run())
        self._probes = [asyncio.create_task(_probe(pool)) for pool in self._relay.pools if number == 0]
        indexing = asyncio.create_task(self._index_scheduler.run() if number == 0 else asyncio.sleep(0))
        on_ready()

        received = asyncio.create_task(signals.get())
        while not received.done() and os.getppid() == supervisor:  # an orphan would hold the port for ever
            await asyncio.wait([received], timeout=0.25)
        indexing.cancel()  # first, so that the next worker can take over the crawl while this one drains
        if received.done() and received.result() == RETIRE_SIGNAL:
            cut = sum(await asyncio.gather(*(listener.close() for listener in listeners)))
        else:
            cut = await self._site.drain()  # the admin listener stays open, to report the drain
        if cut:
            log.warning("%d requests were cut, because they outlasted limits.drain_seconds", cut)
        backend.close()
        last_write = asyncio.wait([asyncio.create_task(self._statistics.flush())], timeout=LAST_WRITE_SECONDS)
        await asyncio.gather(self._pool.close(), self._browser.close(), last_write, asyncio.wait([indexing]))
        self._gateway.service.cache.close()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The ASGI app on the site's listener."""
        request = self._gateway.classifier.classify(RequestHead.from_scope(scope))
        origin = RelayOrigin(self._relay, request.head, request.client, request.site, receive)
        try:
            await self._gateway.handle(request, origin, send, receive)
        finally:
            origin.close()

    def _record_soon(self, record: RequestRecord) -> None:
        """The other responses that are ready go out first. Their records then cost less, one after another."""
        self._loop.call_soon(self._record, record)

    def _record(self, record: RequestRecord) -> None:
        self._output.add_request(record)
        self._metrics.add_request(record)
        self._statistics.tally.add(record)
        self._robots.add(record)
        self._index_scheduler.requests[0] += 1
        if record.client.discarded and not self._warned_of_proxy:
            self._warned_of_proxy = True
            peer = record.client.address
            log.warning(
                "forwarded headers from %s are ignored; if that is your proxy, add --trusted-proxy %s", peer, peer
            )

    def _record_refusal(self, refused: RefusedRequest) -> None:
        self._output.add_refusal(refused)
        self._metrics.add_refusal(refused)

    def _count_reload_error(self) -> None:
        self._metrics.add("reload_errors")

    def _on_drift(self, drift: Drift) -> None:
        self._metrics.add("layout_drifts")
        self._statistics.tally.add_finding(drift_finding(drift, self.config.template_for(drift.host), time.time()))
        if self._settings.drift_webhook and len(self._webhooks) < MAX_WEBHOOKS:
            task = asyncio.create_task(_post_drift(self._settings.drift_webhook, drift))
            self._webhooks.add(task)
            task.add_done_callback(self._webhooks.discard)


async def _post_drift(url: str, drift: Drift) -> None:
    body = json.dumps({"version": 1, "event": "layout-drift", "drift": asdict(drift)}).encode()
    headers = {"content-type": "application/json", "user-agent": "Stylo"}
    try:
        async with aclosing(await asyncio.to_thread(HttpClient)) as client:
            result = await client.fetch(
                url, headers, WEBHOOK_SECONDS, ByteBudget(0), method="POST", body=body, wants_body=lambda _: False
            )
        if not 200 <= result.status < 300:
            raise FetchError(f"the server answered {result.status}")
    except FetchError as error:
        log.warning("drift_webhook failed: %s", error)


async def _probe(pool: ConnectionPool) -> None:
    try:
        pool.release(await pool.acquire(max_idle=0))
    except OSError as error:
        fix = "set origin_ca or origin_tls_name" if isinstance(error, ssl.SSLCertVerificationError) else "start it"
        why = str(error) or "timed out"
        log.warning("the origin %s does not answer (%s); %s, or correct the address", pool.url, why, fix)
