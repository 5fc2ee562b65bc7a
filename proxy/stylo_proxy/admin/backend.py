"""The services that the admin routes use."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from stylo_extract.api import LayoutStore, StoreError, open_layout_store
from stylo_extract.common import Profile, host_and_path
from stylo_proxy.admin.attention.audit import IndexAudit
from stylo_proxy.admin.auth import AccessGuard
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.fetching import CRAWLER, PageUrl, PreviewFetcher, PreviewPage
from stylo_proxy.admin.preview_worker import PreviewWorker
from stylo_proxy.admin.template_files import TemplateFiles
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.preview import PreviewPlan
from stylo_proxy.policy.decide import Decision, decide
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.request import RequestFacts, normal_path
from stylo_proxy.settings import Settings
from stylo_proxy.site.reader import IndexReader
from stylo_proxy.stats.recorder import StatsRecorder

MAX_SITES = 20
THREADS = 4
Value = TypeVar("Value")


class AdminBackend:
    """One worker's settings, files and stores, with the threads and the processes that keep slow work off its loop."""

    def __init__(
        self, settings: Settings, config: ConfigWatcher, statistics: StatsRecorder, own_url: str, token: str | None
    ) -> None:
        self.settings = settings
        self.config = config
        self.statistics = statistics
        self.guard = AccessGuard(settings, token)
        self.fetcher = PreviewFetcher(settings, config)
        self.worker = PreviewWorker(settings)
        self.background_worker = PreviewWorker(settings)  # for long checks, so that no preview waits behind them
        self.index = IndexReader(settings)
        self.audit = IndexAudit(settings, self.index, self.background_worker)
        self._own_url = own_url
        self._threads = ThreadPoolExecutor(THREADS, "stylo-admin")  # a stalled disk must not use up the loop's own

    async def in_thread(self, function: Callable[..., Value], *arguments: object) -> Value:
        """For work that waits. Work that computes goes to `worker.run`."""
        return await asyncio.wrap_future(self._threads.submit(function, *arguments))

    async def with_templates(self, action: Callable[[TemplateFiles], Value]) -> Value:
        folder = self.config.templates
        assert folder, "`stylo serve` always has one"
        return await self.in_thread(lambda: action(TemplateFiles(folder)))

    async def with_layouts(self, action: Callable[[LayoutStore], Value]) -> Value:
        def act() -> Value:
            with closing(open_layout_store(self.settings.layout_store)) as store:
                return action(store)

        try:
            return await self.in_thread(act)
        except StoreError as error:
            raise Problem(503, "store-failed", f"the layouts' store does not work: {error}") from None

    async def sites(self) -> list[str]:
        """The addresses that visitors use, likeliest first."""
        settings = self.settings
        routed = [f"https://{host.lower()}" for route in settings.origins for host in route.host]
        sites = [settings.public_url or "", *await self.statistics.sites(), *routed, self._own_url]
        return list(dict.fromkeys(url.site for url in map(PageUrl.of, sites) if url))[:MAX_SITES]

    async def fetch(self, path: str, host: str | None = None, *, html: bool = True) -> PreviewPage:
        sites = await self.sites()
        return await self.fetcher.fetch(self.fetcher.resolve(path, host, sites), sites, html)

    def plan_for(self, page: PreviewPage, profile: Profile | None = None) -> PreviewPlan:
        return PreviewPlan.of(self._decision_for(page), page.headers, self.settings.limits.page_bytes, profile)

    def _decision_for(self, page: PreviewPage) -> Decision:
        """What the rules give an AI crawler, or failing that a client that asks for Markdown."""
        path = normal_path(host_and_path(page.url)[1].encode())
        decisions = [decide(self.config.policy, RequestFacts(page.host, path, asks), CRAWLER) for asks in (False, True)]
        return next((each for each in decisions if each.action is Action.MARKDOWN), decisions[0])

    def close(self) -> None:
        self.worker.close()
        self.background_worker.close()
