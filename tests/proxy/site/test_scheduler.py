"""How crawls share the machine: with people's traffic, with each other, and within a limit on memory."""

import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from stylo_extract.common import Options
from stylo_proxy import process
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.types import ConversionJob
from stylo_proxy.process import ChildProcess
from stylo_proxy.settings import Settings
from stylo_proxy.site import indexer, scheduler
from stylo_proxy.site.converter import CrawlProcess
from stylo_proxy.site.fetcher import SiteFetcher
from stylo_proxy.site.rechecks import Doubt
from stylo_proxy.site.store import FILE_NAME, IndexedPage, IndexStore, PageSource
from tests.proxy.site.sites import titled
from tests.support.net import PATIENCE


class EndlessCrawl:
    """Stands in for the crawler's process, and keeps what it is sent."""

    def __init__(self):
        self.sent = []
        self.is_killed = False

    def send(self, value):
        self.sent.append(value)

    async def receive(self, seconds=None):
        if seconds is None:
            await asyncio.Event().wait()
        elif seconds <= process.READY_SECONDS:  # as on a busy machine
            raise TimeoutError

    def kill(self):
        self.is_killed = True

    async def close(self):
        pass


@pytest.fixture
def crawls(monkeypatch):
    started = []

    async def start(*_):
        assert all(crawl.is_killed for crawl in started)
        started.append(EndlessCrawl())
        return started[-1]

    monkeypatch.setattr(ChildProcess, "start", start)
    monkeypatch.setattr(scheduler, "POLL_SECONDS", 0.01)
    return started


def scheduler_for(folder, *hosts, url="http://localhost:1"):
    settings = Settings(state=folder, origins=[{"host": hosts, "origin": url, "public_paths": ["/*"]}])
    return scheduler.IndexScheduler(settings, ConfigWatcher(None, None), lambda _: None)


def run_until(running, *steps):
    """Runs the scheduler until each step has been true in turn."""

    async def run():
        task = asyncio.create_task(running.run())
        async with asyncio.timeout(PATIENCE):
            for step in steps:
                while not step():
                    await asyncio.sleep(0.002)
        task.cancel()

    asyncio.run(run())


def test_the_crawl_pauses_while_the_gateway_is_busy(crawls, tmp_path):
    running = scheduler_for(tmp_path, "a.test")

    def pauses_under_load():
        running.requests[0] += 100
        return crawls and crawls[0].sent[1:] == [scheduler.BUSY_PAUSE_SECONDS]

    run_until(running, pauses_under_load, lambda: crawls[0].sent[-1] == 0)


def test_the_crawler_takes_the_pause_that_it_is_sent(site):
    fetcher = SiteFetcher(site.url, SimpleNamespace(root=""), delay=0)
    messages = iter([500])

    def receive():
        for message in messages:
            return message
        raise EOFError

    async def fetch_twice():
        await fetcher.get("/a", 1000, {}, only_html=True)
        indexer._follow_pauses(SimpleNamespace(receive=receive), fetcher)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(fetcher.get("/b", 1000, {}, only_html=True), 0.3)
        await fetcher.aclose()

    asyncio.run(fetch_twice())
    assert site.targets() == ["/a"]


def test_the_crawls_converter_may_take_longer_to_start_than_a_visitors(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "READY_SECONDS", 0)

    async def convert():
        converter = CrawlProcess(Settings(state=tmp_path), lambda _: None)
        try:
            return await converter.convert(ConversionJob(titled("Home"), "http://a.test/", None, Options(), None, True))
        finally:
            await converter.close()

    assert asyncio.run(convert()).title == "Home"


def test_sites_take_turns(crawls, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "TURN_SECONDS", 0.02)
    run_until(scheduler_for(tmp_path, "a.test", "b.test", "c.test"), lambda: len(crawls) > 6)
    hosts = [crawl.sent[0].site.host for crawl in crawls[:6]]
    assert sorted(hosts[:3]) == ["a.test", "b.test", "c.test"] and hosts[3:] == hosts[:3]


def test_a_recheck_shortens_the_turn_of_another_site(crawls, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "SHORT_TURN_SECONDS", 0.02)
    running = scheduler_for(tmp_path, "a.test", "b.test")
    store = IndexStore(tmp_path / FILE_NAME)

    def doubt_the_other_site():
        job = crawls[0].sent[0]
        [other] = [site for site in store.sites() if site.id != job.site.id]
        store.update_site(other.id, config=job.config, due_at=1 << 40)
        store.put_page(other.id, IndexedPage("/", "Home"), "Text", PageSource())
        store.doubt_page(other.id, "/", Doubt.RESTRICTED)
        return True

    run_until(running, lambda: crawls, doubt_the_other_site, lambda: len(crawls) > 1)
    store.close()
    assert crawls[1].sent[0].has_rechecks


def test_a_crawl_stops_at_its_memory_limit_and_the_next_one_goes_on(crawls, site, tmp_path, monkeypatch):
    site.files = {"/": titled("Home", "/a"), "/a": titled("A")}
    run_until(scheduler_for(tmp_path, "a.test", url=site.url), lambda: crawls)
    monkeypatch.undo()
    job = crawls[0].sent[0]
    store = IndexStore(job.path)

    def crawl(growth_a_page):
        memory = count(step=growth_a_page)
        monkeypatch.setattr(indexer, "_peak_memory", lambda: next(memory))
        monkeypatch.setattr(indexer, "_follow_pauses", lambda *_: None)
        sent = []
        parent = SimpleNamespace(send=sent.append, acknowledge=lambda: None, stop_receiving=lambda: None)
        parent.receive = lambda: job._replace(site=store.sites()[0])
        indexer.main(parent)
        return sent[-1], list(store.paths(job.site.id))

    assert crawl(indexer.MAX_GROWTH_BYTES) == ("the crawler reached its memory limit", ["/"])
    assert crawl(0) == ("", ["/", "/a"]) and site.sent.count("/") == 1
    store.close()
