"""What Stylo asks of a Valkey server: its URL, its mode and its memory."""

import subprocess
from contextlib import closing

import pytest
import redis

from stylo_extract.common import ConfigError, connect_valkey
from stylo_proxy.conversion import shared_cache
from stylo_proxy.conversion.shared_cache import SharedCache
from stylo_proxy.conversion.types import MarkdownPage
from stylo_proxy.policy.counters import ValkeyCounters
from stylo_proxy.settings import Settings
from stylo_proxy.stats.finding_entries import StoredFindings
from stylo_proxy.stats.recorder import StatsStore
from stylo_proxy.stats.stores import RedisEntries
from tests.support.gateway import STYLO
from tests.support.net import PATIENCE, eventually, free_port
from tests.support.programs import Valkey


@pytest.fixture
def client(valkey):
    with closing(redis.Redis.from_url(valkey.url)) as client:
        yield client


def write_pages(url, names, size=50_000):
    cache = SharedCache(url)
    with closing(cache.valkey):
        for name in names:
            cache.write(str(name), MarkdownPage(b"x" * size, "", "hit", 0, "", ()))


def cached_names(client):
    return sorted(int(key.rpartition(b":")[2]) for key in client.keys("stylo:markdown:*"))


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru", "allkeys-lru"])
def test_markdown_cannot_push_out_statistics_or_throttle_counts(valkey, client, policy):
    client.config_set("maxmemory", "8mb", "maxmemory-policy", policy)
    counters = ValkeyCounters(valkey.url, PATIENCE)
    statistics = RedisEntries(valkey.url)
    counters.add("crawler", 3600)
    statistics.update(["totals"], lambda _: {"totals": b"7"})
    write_pages(valkey.url, range(400))
    assert counters.add("crawler", 3600)[0] == 2
    assert statistics.read(["totals"]) == {"totals": b"7"}
    assert client.info("stats")["evicted_keys"] == 0
    kept = cached_names(client)
    assert len(kept) > 30 and kept == list(range(400 - len(kept), 400))


def test_markdown_makes_way_as_other_data_grows(valkey, client):
    client.config_set("maxmemory", "8mb")
    for step in range(50):
        write_pages(valkey.url, range(step * 5, step * 5 + 5))
        client.set(f"other:{step}", b"x" * 80_000)
    assert 0 < len(cached_names(client)) < 30


@pytest.mark.parametrize("commands", ["+@all", "-info"])
def test_markdown_is_bounded_on_a_server_with_no_known_limit(valkey, client, monkeypatch, commands):
    monkeypatch.setattr(shared_cache, "DEFAULT_MAX_BYTES", 160_000)
    client.execute_command("ACL", "SETUSER", "default", commands)
    write_pages(valkey.url, [1, 2, 3, 4, 4, 4, 2, 5])
    assert cached_names(client) == [2, 4, 5]
    write_pages(valkey.url, [6], size=200_000)
    assert cached_names(client) == [2, 4, 5]


@pytest.mark.parametrize("user", ["", "me"])
@pytest.mark.parametrize("password", ["hun#ter", "hun/ter", "4711/ter", "4711#ter", "hun?ter", "hun[ter", "h@un/ter"])
def test_a_password_that_breaks_the_url_is_named_as_the_cause_and_not_shown(user, password):
    with pytest.raises(ConfigError, match=r"the password has a character .*# as %23, / as %2F") as refusal:
        connect_valkey(f"redis://{user}:{password}@localhost:6379/0", 1)
    assert not any(part in str(refusal.value) for part in ("hun", "4711", "ter@"))


@pytest.mark.parametrize("form", ["redis://:a%23b%2Fc@d@{}/0", "redis://{}/0?password=a%23b/c@d"])
def test_an_escaped_password_logs_in(valkey, client, form):
    client.config_set("requirepass", "a#b/c@d")
    with closing(connect_valkey(form.format(f"127.0.0.1:{valkey.port}"), PATIENCE)) as ours:
        assert ours.ping()


@pytest.fixture
def cluster(tmp_path):
    """A node that has yet to be started."""
    node = Valkey(tmp_path)
    node.command += ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
    return node


def test_a_cluster_is_refused_at_the_start(cluster):
    flags = ["--origin", f"http://127.0.0.1:{free_port()}", "--listen", "0", "--admin", "off"]
    with cluster:
        command = [*STYLO, "serve", *flags, "--store", f"{cluster.url}/1"]
        ended = subprocess.run(command, cwd=cluster.folder, capture_output=True, text=True, timeout=PATIENCE)
    assert ended.returncode and "cluster mode" in ended.stderr and "Traceback" not in ended.stderr


def test_a_policy_that_evicts_gets_a_warning(tmp_path, caplog):
    server = Valkey(tmp_path)
    server.command += ["--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"]
    with server:
        eventually(lambda: "Ready to accept" in server.log())
        StatsStore(Settings(store=server.url))
    assert "may evict statistics and throttle counts (allkeys-lru)" in caplog.text


def test_a_cluster_that_comes_up_later_is_named_in_the_warning(cluster):
    store = StatsStore(Settings(store=cluster.url))
    with cluster:
        eventually(lambda: "Ready to accept" in cluster.log())
        store.add({"findings": StoredFindings(dismissed={"a"})})
    assert "cluster mode" in store.breaker.warning
