"""A page waits for its conversion whenever it can expect a turn in time, and is refused at once otherwise."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

from stylo_extract.common import Options
from stylo_proxy.conversion import backlog as backlogs
from stylo_proxy.conversion.backlog import JOB_OVERHEAD_BYTES, RECENT_JOBS, Backlog
from stylo_proxy.conversion.types import ConversionJob
from stylo_proxy.settings import Limits
from tests.support.gateway import limits
from tests.support.net import AGENT, CRAWLER, eventually
from tests.support.origin import page


def job(size, extra_wait=0):
    html = b" " * (size - JOB_OVERHEAD_BYTES)
    return ConversionJob(html, "https://a.test/", None, Options(), None, learn=False, extra_wait=extra_wait)


def after(monkeypatch, seconds, processes=1):
    """A backlog with a limit of 7 seconds, whose jobs of 100 KB have taken these times."""
    backlog = Backlog(processes, Limits(conversion_seconds=7))
    for taken in seconds:
        monkeypatch.setattr(backlogs, "time", SimpleNamespace(monotonic=iter([0, taken]).__next__))
        with backlog.timing(job(100_000)):
            pass
    return backlog


def admitted(backlog, size, extra_wait=0):
    """How many jobs of this size it holds at once."""
    count = 0
    with ExitStack() as held, suppress(asyncio.QueueFull):
        while count < 10_000:
            held.enter_context(backlog.holding(job(size, extra_wait)))
            count += 1
    return count


def test_the_queue_holds_as_many_bytes_as_can_begin_in_time(monkeypatch):
    backlog = after(monkeypatch, [0.3] * RECENT_JOBS)
    assert admitted(backlog, 100_000) == 24  # the last of them begins after 6.9 seconds
    assert admitted(backlog, 20_000) == 117
    assert admitted(backlog, 100_000) == 24, "jobs that have ended no longer count"
    assert admitted(after(monkeypatch, [0.3] * RECENT_JOBS, processes=4), 100_000) == 94


def test_crawlers_may_queue_longer_without_taking_the_room_of_other_clients(monkeypatch):
    backlog = after(monkeypatch, [0.3] * RECENT_JOBS)
    assert admitted(backlog, 100_000, extra_wait=15) == 74
    with backlog.holding(job(7_000_000, extra_wait=15)):
        assert admitted(backlog, 100_000, extra_wait=15) == 4
        assert admitted(backlog, 100_000) == 24


def test_a_slow_start_or_a_few_slow_pages_do_not_shorten_the_queue(monkeypatch):
    assert admitted(after(monkeypatch, [5, 5]), 100_000) > 500
    assert admitted(after(monkeypatch, [0.3] * RECENT_JOBS + [7] * 5), 100_000) == 24


def test_a_free_process_always_gets_a_page_so_that_the_estimate_can_recover(monkeypatch):
    assert admitted(after(monkeypatch, [60] * RECENT_JOBS, processes=2), 100_000) == 2


def test_a_burst_of_128_pages_waits_and_all_get_markdown(serve, origin):
    gateway = serve(origin.url, env=limits(conversion_processes=1))
    path = origin.serving()
    assert gateway.get(path, CRAWLER).is_markdown
    [converter] = gateway.converters()
    os.kill(converter, signal.SIGSTOP)
    with ThreadPoolExecutor(128) as pool:
        crawls = [pool.submit(gateway.get, f"{path}{n}", CRAWLER) for n in range(128)]
        eventually(lambda: len(origin.calls[path]) == 129)
        os.kill(converter, signal.SIGCONT)
    assert sum(crawl.result().is_markdown for crawl in crawls) == 128


def test_an_assistants_page_goes_ahead_of_a_crawlers_burst(serve, origin):
    gateway = serve(origin.url, env=limits(conversion_processes=1))
    path = origin.serving(page("<p>Oak gates, <b>iron</b> paddles.</p>" * 500))
    assert gateway.get(path, CRAWLER).is_markdown
    [converter] = gateway.converters()
    os.kill(converter, signal.SIGSTOP)
    with ThreadPoolExecutor(31) as pool:
        replies = [pool.submit(gateway.get, f"{path}{n}", CRAWLER) for n in range(30)]
        eventually(lambda: len(origin.calls[path]) == 31)
        replies.append(pool.submit(gateway.get, f"{path}urgent", AGENT))
        eventually(lambda: len(origin.calls[path]) == 32)
        os.kill(converter, signal.SIGCONT)
    assert all(reply.result().is_markdown for reply in replies)
    eventually(lambda: gateway.log().count(path) == 32)
    assert gateway.log().partition(f"{path}urgent")[0].count(path) < 20


def test_a_page_with_no_hope_of_a_turn_passes_through_without_waiting(serve, origin):
    large = page() + b" " * 6_000_000  # even at the initial estimate, it takes longer than the limit
    gateway = serve(origin.url, env=limits(conversion_processes=1, conversion_seconds=0.5))
    [converter] = eventually(gateway.converters)
    os.kill(converter, signal.SIGSTOP)
    eventually(lambda: gateway.get(origin.serving(large), AGENT).headers["X-Stylo-Fallback"] == "deadline")
    path = origin.serving()
    assert gateway.get(path, CRAWLER).body == page()
    assert "fallback (busy: too many pages are waiting)" in gateway.logged(path)
