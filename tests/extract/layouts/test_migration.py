"""Stores and exports of earlier formats open with their hosts, layouts, hits and history."""

import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import redis
from pydantic import ValidationError

from stylo_extract import Extractor, extract
from stylo_extract.api import HostLayouts, StoreError, export_layouts, open_layout_store, parse_layout_export
from stylo_extract.layouts.model import FORMAT
from tests.support.sites import post

STORED = Path(__file__).parents[1] / "stored"
RELEASED = STORED / "8a30bb3"
CANAL = {"d1e2235d": (["article.post"], [(1, 1798544345, "learned from 4 pages")], 10)}


def released_file(tmp_path):
    return Path(shutil.copy(RELEASED / "layouts.sqlite3", tmp_path))


def dumped_file(tmp_path, number):
    with closing(sqlite3.connect(tmp_path / "layouts.sqlite3")) as db:
        db.executescript((STORED / f"layouts-{number}.sql").read_text())
    return tmp_path / "layouts.sqlite3"


def copy_to_valkey(path, url):
    """Write a file of format 1 to the keys that its release used."""
    with closing(sqlite3.connect(path)) as db, redis.Redis.from_url(url) as server:
        for host, stamp, used in db.execute("SELECT host, stamp, used FROM hosts"):
            server.hset(f"stylo:layouts:1:host:{host}", "stamp", stamp)
            server.zadd("stylo:layouts:1:hosts", {host: used})
        for host, name, value in db.execute("SELECT * FROM fields"):
            server.hset(f"stylo:layouts:1:host:{host}", name, value)
        for host, layout, count in db.execute("SELECT * FROM hits"):
            server.hset(f"stylo:layouts:1:hits:{host}", layout, count)
    return url


@pytest.fixture(params=["sqlite", "valkey"])
def stored_as(request):
    """Turns a file of format 1 into the place of a store."""
    if request.param == "sqlite":
        return lambda path: path
    return lambda path: copy_to_valkey(path, request.getfixturevalue("valkey").url)


def contents(place):
    def summary(layout, hits):
        return layout.selectors, [(each.number, each.time, each.reason) for each in layout.history], hits

    with closing(open_layout_store(place)) as store:
        return {
            host: {
                name: summary(layout, store.hits(host).get(name, 0))
                for name, layout in HostLayouts(store, host).layouts.items()
            }
            for host in store.hosts()
        }


def test_workers_that_start_together_all_see_the_released_store(stored_as, tmp_path):
    place = stored_as(released_file(tmp_path))
    barrier = threading.Barrier(6)

    def start(_):
        barrier.wait()
        return contents(place)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(start, range(6))) == [{"canal.test": CANAL}] * 6


def test_a_forgotten_layout_is_not_migrated_again(stored_as, tmp_path):
    place = stored_as(released_file(tmp_path))
    with closing(open_layout_store(place)) as store:
        assert HostLayouts(store, "canal.test").forget(CANAL)
    assert contents(place) == {"canal.test": {}}


def test_old_selectors_serve_pages_once_confirmed_and_that_is_no_drift(stored_as, tmp_path, caplog):
    place = stored_as(dumped_file(tmp_path, 1))
    extractor = Extractor(store=place)
    for host in ("learned.test", "learning.test"):
        results = {n: extractor.extract(post(n), f"https://{host}/") for n in range(10, 14)}
        assert [result.match for result in results.values()] == ["novel"] * 3 + ["hit"]
        assert results[13].markdown == extract(post(13), f"https://{host}/").markdown
    [(selectors, history, _)] = contents(place)["learned.test"].values()
    assert (selectors, len(history), caplog.text) == (["article.post"], 1, "")


def test_old_selectors_that_miss_the_region_are_replaced_and_that_is_no_drift(tmp_path, caplog):
    path = dumped_file(tmp_path, 1)
    with closing(open_layout_store(path)) as store:
        store.count("learned.test", dict.fromkeys(store.get("learned.test"), 50))  # to the 2 that it has
    extractor = Extractor(store=path)
    pages = [post(n, wrapper='article class="story"') for n in range(4)]
    assert [extractor.extract(page, "https://learned.test/").match for page in pages] == ["novel"] * 3 + ["hit"]
    [(_, history, hits)] = contents(path)["learned.test"].values()
    assert ([number for number, _, _ in history], hits, caplog.text) == ([1, 2], 53, "")


def test_a_read_only_store_opens_and_is_left_alone(tmp_path, monkeypatch):
    path = released_file(tmp_path)
    connect = sqlite3.connect

    def read_only(place, *arguments, **options):
        """As SQLite opens a file that it may not write. Permissions would not stop a test that runs as root."""
        return connect(f"{path.as_uri()}?mode=ro" if place == path else place, *arguments, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert contents(path) == {"canal.test": CANAL}
    with closing(open_layout_store(path)) as store, pytest.raises(StoreError, match="readonly"):
        HostLayouts(store, "canal.test").forget(CANAL)
    assert path.read_bytes() == (RELEASED / "layouts.sqlite3").read_bytes()


def test_one_damaged_host_does_not_stop_the_others(stored_as, tmp_path, caplog):
    path = dumped_file(tmp_path, 1)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE fields SET value = x'5b7b' WHERE host = 'learning.test'")
    assert [len(layouts) for layouts in contents(stored_as(path)).values()] == [1, 0]
    assert "learning.test are damaged" in caplog.text


def test_a_store_of_the_current_format_serves_pages_at_once(tmp_path):
    assert Extractor(store=dumped_file(tmp_path, FORMAT)).extract(post(9), "https://learned.test/").match == "hit"


def test_the_released_export_is_imported_and_exported_again():
    [layout] = parse_layout_export((RELEASED / "layouts.json").read_bytes())["canal.test"]
    assert (layout.selectors, layout.history[0].reason) == (["article.post"], "learned from 4 pages")
    with closing(open_layout_store(None)) as store:
        assert HostLayouts(store, "canal.test").save([layout])
        exported = export_layouts([HostLayouts(store, "canal.test")])
    assert json.loads(exported)["format"] == FORMAT
    assert parse_layout_export(exported.encode()) == {"canal.test": [layout]}


@pytest.mark.parametrize(
    ("number", "selector", "complaint"), [(FORMAT + 1, "main", "format"), (FORMAT, "* * * *", "not a selector")]
)
def test_an_export_from_a_newer_release_or_with_a_foreign_selector_is_refused(number, selector, complaint):
    layout = {"id": "00000000", "frame": [0], "variants": [{"selectors": [selector]}]}
    with pytest.raises(ValidationError, match=complaint):
        parse_layout_export(json.dumps({"format": number, "hosts": {"a.test": [layout]}}).encode())
