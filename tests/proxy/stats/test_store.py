"""The statistics' bounds, and their store's failures."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from stylo_extract.common import circuit_breaker
from stylo_proxy.admin.api.traffic import StatisticsFilter, _statistics
from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.settings import Settings
from stylo_proxy.stats.entries import MAX_DECISIONS, MAX_ROWS, WINDOWS, RecentDecisions
from stylo_proxy.stats.finding_entries import MAX_FINDINGS, StoredFindings
from stylo_proxy.stats.recorder import StatsStore
from stylo_proxy.stats.tally import BotRequest, RequestTally
from tests.support.records import visit

NOW = 1_800_000_000


def record(store, records, now=NOW):
    tally = RequestTally(lambda host: None)
    for each in records:
        tally.add(each)
    store.add(tally.entries(now))


def report(store, period="1h", now=NOW):
    return _statistics(StatisticsFilter(range=period, limit=200), store, now)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(circuit_breaker, "RETRY_SECONDS", 0)
    return StatsStore(Settings(state=tmp_path))


@pytest.mark.parametrize("store_works", [True, False])
def test_invented_paths_names_and_hosts_are_bounded_and_hide_nothing_steady(tmp_path, store_works):
    (tmp_path / "a-file").touch()
    store = StatsStore(Settings(state=tmp_path if store_works else tmp_path / "a-file/state"))
    empty = Fallback(FallbackReason.EMPTY)
    for batch in range(12):
        marks = [f"{batch}-{n}" for n in range(400)]
        flood = [visit(f"/{it}{'x' * 5000}", it, ClientType.TOOL, host=f"{it}.test", fallback=empty) for it in marks]
        record(
            store, flood + [visit("/steady", fallback=empty)] * 3 * (batch >= 6) + [visit(name="Rare")] * (not batch)
        )
    seen = report(store)
    assert seen.totals.requests == 12 * 400 + 19 and (seen.warning is None) == store_works
    assert (seen.paths[0].path, seen.paths[0].requests) == ("/steady", 18)
    assert [it.name for it in seen.crawlers if it.type is ClientType.AI_CRAWLER] == ["GPTBot", "Rare"]
    for table in ("paths", "others", "sites"):
        rows = store.ranking(table, "30d", NOW)
        assert len(rows) == MAX_ROWS[table] and max(len(key) for key, _ in rows) < 400
    [findings], [decisions] = store.read(StoredFindings, ["findings"]), store.read(RecentDecisions, ["acted"])
    assert (len(findings.open), len(decisions.latest)) == (MAX_FINDINGS, MAX_DECISIONS)
    assert "/steady" in [each.path for each in findings.open.values()]


def test_old_steps_give_way_to_new_ones(store, tmp_path):
    for minute in range(90):
        record(store, [visit(kind=ClientType.HUMAN)] * (minute + 1), NOW + minute * 60)
    record(store, [visit(kind=ClientType.HUMAN)] * 1000, NOW)  # from a replica that was cut off
    end = NOW + 89 * 60
    assert [step.people for step in report(store, "1h", end).series] == list(range(31, 91))
    assert report(store, "24h", end).totals.people == sum(range(91)) + 1000
    assert [report(store, period, end + 86400 * 8).totals.people > 0 for period in WINDOWS] == [0, 0, 0, 1]
    with closing(sqlite3.connect(tmp_path / "statistics.sqlite3")) as db:
        assert db.execute("SELECT count(*) FROM entries WHERE name LIKE 'totals:1h:%'").fetchone() == (60,)


def test_a_table_is_stored_with_the_field_names_of_format_1(store, tmp_path):
    record(store, [visit()])
    with closing(sqlite3.connect(tmp_path / "statistics.sqlite3")) as db:
        [(value,)] = db.execute("SELECT value FROM entries WHERE name LIKE 'paths:1h:%'")
    rows = {"site.test\n/": {"credit": 0, "requests": 1, "pass": 1}}
    assert json.loads(value) == {"start": NOW, "room": 300, "floor": 0, "rows": rows}


def test_statistics_of_release_8a30bb3_open_whole_and_take_new_counts(store, tmp_path):
    shutil.copy(Path(__file__).parent / "stored/8a30bb3/statistics.sqlite3", tmp_path)
    then = 1_798_544_350
    record(store, [visit("/missing", status=404)], then)
    for period in WINDOWS:
        seen = report(store, period, then)
        totals = seen.totals
        assert (totals.ai, totals.markdown, totals.tokens_saved, totals.bytes_saved) == (15, 14, 1100, 4384)
        assert (len(seen.paths), seen.crawlers[0].requests, seen.not_found[0].path) == (15, 15, "/missing")
    assert len(store.read(RecentDecisions, ["acted"])[0].latest) == 14


def test_missing_and_disallowed_paths_are_bounded(store):
    for batch in range(3):
        tally = RequestTally(lambda host: None)
        for mark in (f"{batch}-{number}" for number in range(300)):
            path = f"/{mark}{'x' * 5000}"
            tally.add(visit(path, status=404))
            tally.add_disallowed("http://site.test", BotRequest(ClientType.TOOL, mark, "", path, True), 1)
        store.add(tally.entries(NOW))
    for table in ("missing", "missing-clients", "disallowed", "disallowed-paths"):
        rows = store.ranking(table, "1h", NOW)
        assert len(rows) == MAX_ROWS[table] and max(len(key) for key, _ in rows) < 400


def test_impostors_stand_beside_the_crawler_whose_name_they_took(store):
    posing = visit(name="Chrome", kind=ClientType.DISGUISED)
    record(
        store, [visit(verified=True)] * 3 + [visit(), posing] + [visit(kind=ClientType.DISGUISED, verified=False)] * 2
    )
    rows = [(it.name, it.type, it.verified, it.unverified, it.impostors) for it in report(store).crawlers]
    assert rows == [("GPTBot", "ai_crawler", 3, 1, 2), ("Chrome", "disguised", 0, 1, 0)]


@pytest.mark.parametrize("kind", ["sqlite", "valkey"])
def test_writers_that_race_lose_nothing(tmp_path, request, monkeypatch, kind):
    monkeypatch.setattr(circuit_breaker, "RETRY_SECONDS", 0)
    settings = Settings(state=tmp_path, store=request.getfixturevalue(kind).url if kind == "valkey" else None)
    stores = [StatsStore(settings) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda store: [record(store, [visit()]) for _ in range(15)], stores))
    for store in stores:
        store.add({})
    assert report(StatsStore(settings)).totals.ai == 60


def test_figures_wait_while_the_disk_is_full(store, monkeypatch, caplog):
    record(store, [visit()])

    def connect_to_full(*args, connect=sqlite3.connect, **options):
        (db := connect(*args, **options)).execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_full)
        for _ in range(2):
            record(store, [visit(f"/{n}") for n in range(200)])
        assert report(store).totals.ai == 401 and "disk is full" in report(store).warning
    record(store, [visit()])
    assert (report(store).totals.ai, report(store).warning, caplog.text.count("disk is full")) == (402, None, 1)


def test_a_damaged_or_newer_store_is_left_alone_and_deleting_it_fixes_it(store, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "statistics.sqlite3")) as db:
        db.execute("PRAGMA user_version = 99")
    for content, said in ((file.read_bytes(), "newer release"), (b"junk" * 100, "not a database")):
        file.write_bytes(content)
        record(store, [visit()])
        assert said in report(store).warning and file.read_bytes() == content
    file.unlink()
    record(store, [visit()])
    assert report(StatsStore(Settings(state=tmp_path))).totals.ai == 3


def test_a_query_that_an_error_quotes_is_not_kept(store, tmp_path):
    record(store, [visit(fallback=Fallback(FallbackReason.FAILED, "ValueError('http://site.test/a?key=hunter2')"))])
    stored = (tmp_path / "statistics.sqlite3").read_bytes()
    assert b"site.test/a" in stored and b"hunter2" not in stored
