import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from stylo_extract import Extractor
from stylo_extract.layouts.host_layouts import HostLayouts, open_layout_store
from tests.support.net import eventually
from tests.support.sites import is_whole, post


def crawl(extractor, numbers, host="blog.test"):
    results = {n: extractor.extract(post(n), f"https://{host}/{n}") for n in numbers}
    assert all(is_whole(result, n) for n, result in results.items())
    return [result.match for result in results.values()]


@pytest.fixture(params=["sqlite", "valkey"])
def place(request, tmp_path):
    return tmp_path / "layouts.sqlite3" if request.param == "sqlite" else request.getfixturevalue("valkey").url


def test_replicas_pool_their_pages_and_store_no_text(place):
    one, other = Extractor(store=place), Extractor(store=place)
    assert crawl(one, [0, 1]) + crawl(other, [2]) + crawl(one, [3]) == ["novel"] * 3 + ["hit"]
    store = open_layout_store(place)
    [(name, stored)] = store.get("blog.test").items()
    assert b'"selectors":["main"]' in stored and b"harbour" not in stored.lower() and b"Voyage" not in stored
    assert store.hits("blog.test") == {name: 1}


def test_made_up_hosts_never_evict_one_with_hits(place, monkeypatch):
    monkeypatch.setattr("stylo_extract.layouts.store.MAX_HOSTS", 3)
    extractor = Extractor(store=place)
    crawl(extractor, range(5))
    for n in range(8):
        crawl(extractor, [0], f"fake{n}.test")
    assert open_layout_store(place).hosts() == ["blog.test", "fake6.test", "fake7.test"]
    assert crawl(Extractor(store=place), [9]) == ["hit"]


@pytest.mark.parametrize("fault", ["corrupt", "newer", "unwritable"])
def test_an_unusable_file_is_kept_and_memory_takes_over(fault, tmp_path, caplog):
    path = tmp_path / "layouts.sqlite3"
    if fault == "newer":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"not a database " * 500)
    before = path.read_bytes()
    assert crawl(Extractor(store=path / "below" if fault == "unwritable" else path), range(5))[-1] == "hit"
    assert path.read_bytes() == before
    assert caplog.text.count("kept in memory") == 1


def test_a_read_only_store_is_left_alone(tmp_path, monkeypatch, caplog):
    path = tmp_path / "layouts.sqlite3"
    with closing(open_layout_store(path)) as store:
        store.hosts()
    before, connect = path.read_bytes(), sqlite3.connect

    def read_only(place, *arguments, **options):
        """As SQLite opens a file that it may not write. Permissions would not stop a test that runs as root."""
        return connect(f"{path.as_uri()}?mode=ro" if place == path else place, *arguments, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert crawl(Extractor(store=path), range(6)) == ["novel"] * 3 + ["hit"] * 3
    assert path.read_bytes() == before
    assert caplog.text.count("kept in memory") == 1 and "readonly" in caplog.text
    caplog.clear()
    monkeypatch.setattr("stylo_extract.common.circuit_breaker.RETRY_SECONDS", 0)
    crawl(Extractor(store=path), range(4))
    assert caplog.text.count("kept in memory") == 1  # though each retry can read


def test_threads_share_an_extractor(tmp_path, caplog):
    extractor = Extractor(store=tmp_path / "layouts.sqlite3")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: crawl(extractor, [n]), range(24)))
    assert crawl(extractor, [50]) == ["hit"] and not caplog.text


def test_writers_killed_at_work_leave_a_sound_store(tmp_path, caplog):
    path = tmp_path / "layouts.sqlite3"
    script = (
        "import sys; from stylo_extract import Extractor; from tests.support.sites import post\n"
        "extractor = Extractor(store=sys.argv[1])\n"
        "for n in range(5000): print(extractor.extract(post(n), f'https://h{n // 6}.test/').match, flush=True)"
    )
    command, root = [sys.executable, "-c", script, path], Path(__file__).parents[3]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) for _ in range(2)]
    for writer in writers:
        with writer:
            assert all(writer.stdout.readline() for _ in range(15))
            writer.kill()
    assert crawl(Extractor(store=path), [77], "h0.test") == ["hit"] and not caplog.text


@pytest.mark.parametrize(("fault", "cure"), [("stop", "start"), ("pause", "resume")])
def test_a_replica_carries_on_without_valkey_and_rejoins(valkey, monkeypatch, fault, cure):
    monkeypatch.setattr("stylo_extract.common.circuit_breaker.RETRY_SECONDS", 1)
    extractor, numbers = Extractor(store=valkey.url), count(10)
    crawl(extractor, range(5))
    getattr(valkey, fault)()
    assert crawl(extractor, [6, 7]) == ["hit", "hit"]
    getattr(valkey, cure)()
    eventually(
        lambda: crawl(extractor, [next(numbers)], "new.test") and "new.test" in open_layout_store(valkey.url).hosts()
    )


def test_a_damaged_layout_is_learned_again(place, caplog):
    crawl(Extractor(store=place), range(4))
    with closing(open_layout_store(place)) as store:
        known = HostLayouts(store, "blog.test")
        assert store.put("blog.test", known.stamp, dict.fromkeys(known.layouts, b'{"id": 5'))
    assert crawl(Extractor(store=place), range(10, 14)) == ["novel"] * 3 + ["hit"]
    assert "is damaged" in caplog.text
    caplog.clear()
    assert crawl(Extractor(store=place), [20]) == ["hit"] and not caplog.text
