"""Whom robots.txt binds, and the limits of the check, against a real origin."""

import asyncio
import gzip

import pytest

from stylo_proxy.detect.address import ClientInfo
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.server import robots_check
from stylo_proxy.server.robots_check import MAX_FETCHES, MAX_WAITING, RobotsCheck
from stylo_proxy.settings import Settings
from stylo_proxy.stats.recorder import StatsRecorder
from tests.support.records import visit

CLOSED = b"User-agent: *\nDisallow: /\n"


@pytest.fixture
def disallowed(origin, tmp_path, monkeypatch):
    """Checks each list of records in a round of its own, and gives the requests counted for each name."""
    monkeypatch.setattr(robots_check, "MATCH_SECONDS", 60)
    origin.calls.clear()

    async def run(rounds, settings):
        statistics = StatsRecorder(settings, lambda host: None)
        check = RobotsCheck(settings, statistics)
        for records in rounds:
            for record in records:
                check.add(record)
            await check.check()
        rows = await statistics.query(lambda store, now: store.ranking("disallowed", "1h", now))
        return {key.partition("\n")[2]: row["requests"] for key, row in rows}

    return lambda *rounds, **settings: asyncio.run(run(rounds, Settings(origin=origin.url, state=tmp_path, **settings)))


def test_crawlers_are_held_to_their_group_and_other_clients_only_to_one_that_names_them(origin, disallowed):
    named = b"User-agent: gptbot\r\nAllow: /\r\n\r\nUser-agent: Claude-User\r\nDisallow: /\r\n\r\n"
    origin.site({"/robots.txt": (gzip.compress(b"\xef\xbb\xbf" + named + CLOSED), 200, {"Content-Encoding": "gzip"})})
    bound = {
        "ClaudeBot": ClientType.AI_CRAWLER,
        "Googlebot": ClientType.SEARCH_ENGINE,
        "AhrefsBot": ClientType.TOOL,
        "Claude-User": ClientType.AI_AGENT,
    }
    free = {
        "GPTBot": ClientType.AI_CRAWLER,
        "ChatGPT-User": ClientType.AI_AGENT,
        "curl": ClientType.TOOL,
        "UptimeRobot": ClientType.MONITOR,
        "Firefox": ClientType.HUMAN,
    }
    records = [visit("/page", name, kind) for name, kind in (bound | free).items()]
    records += [visit("/robots.txt", "ClaudeBot"), visit("/page", "Claude-User", ClientType.DISGUISED, verified=False)]
    assert disallowed(records, records) == dict.fromkeys(bound, 2)
    assert origin.targets() == ["/robots.txt"]


@pytest.mark.parametrize(
    ("response", "counted"),
    [
        ((b"", 301, {"Location": "/static/robots.txt"}), {"GPTBot": 1}),
        ((b"", 301, {"Location": "http://other.test/static/robots.txt"}), {}),
        ((b"", 302, {"Location": "/login"}), {}),
        ((CLOSED, 404), {}),
        ((CLOSED, 503), {}),
        ((CLOSED + b"#" * robots_check.MAX_FILE_BYTES,), {}),
    ],
)
def test_nobody_is_listed_unless_the_sites_own_file_was_read(origin, disallowed, response, counted):
    origin.site({"/robots.txt": response, "/static/robots.txt": CLOSED, "/login": CLOSED})
    assert disallowed([visit()]) == counted


def test_a_changed_file_takes_effect(origin, disallowed, monkeypatch):
    monkeypatch.setattr(robots_check, "FRESH_SECONDS", 0)
    files = iter([b"", CLOSED, b""])
    origin.site({}, lambda call: call.reply(next(files)))
    assert disallowed([visit(name="Before")], [visit(name="During")], [visit(name="After")]) == {"During": 1}


def test_nothing_is_fetched_under_a_prefix_or_when_the_check_is_off(origin, disallowed):
    origin.site({"/robots.txt": CLOSED})
    under_prefix = visit(client=ClientInfo("", "http", "site.test", None, prefix="/blog"))
    assert (disallowed([under_prefix]), disallowed([visit()], check_robots=False), origin.targets()) == ({}, {}, [])


def test_invented_hosts_and_paths_cost_bounded_work(origin, disallowed):
    origin.site({"/robots.txt": CLOSED})
    hosts = [visit(name="Flood", host=f"{number}.test") for number in range(500)]
    paths = [visit(f"/{number}") for number in range(MAX_WAITING)]
    assert disallowed(hosts + paths) == {"GPTBot": MAX_WAITING - 500, "Flood": MAX_FETCHES - 1}
    assert len(origin.targets()) == MAX_FETCHES
