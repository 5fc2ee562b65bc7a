"""The store on Valkey or Redis, which replicas share."""

import time
from collections.abc import Mapping
from typing import Any

from stylo_extract.common import connect_valkey
from stylo_extract.layouts import store
from stylo_extract.layouts.migrate import migrate_stored
from stylo_extract.layouts.model import FORMAT

_TIMEOUT = 0.25
_PREFIX = f"stylo:layouts:{FORMAT}:"  # so replicas of different releases can share a server
_FORMAT_1_PREFIX = "stylo:layouts:1:"
# `hosts` is scored by when each may be evicted: at once, oldest first, until it has hits.
_PUT = """
local prefix, host, stamp, fresh, now, most = unpack(ARGV, 1, 6)
local hosts, key, hits = prefix .. 'hosts', prefix .. 'host:' .. host, prefix .. 'hits:' .. host
if (redis.call('HGET', key, 'stamp') or '') ~= stamp then return 0 end
if not redis.call('ZSCORE', hosts, host) and redis.call('ZCARD', hosts) >= tonumber(most) then
  local old = redis.call('ZRANGEBYSCORE', hosts, '-inf', now, 'LIMIT', 0, 1)[1]
  if not old then return 0 end
  redis.call('ZREM', hosts, old)
  redis.call('DEL', prefix .. 'host:' .. old, prefix .. 'hits:' .. old)
end
for i = 7, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', key, ARGV[i]) redis.call('HDEL', hits, ARGV[i])
  else redis.call('HSET', key, ARGV[i], ARGV[i + 1]) end
end
redis.call('HSET', key, 'stamp', fresh)
if redis.call('EXISTS', hits) == 0 then redis.call('ZADD', hosts, now, host) end
return 1
"""
_COUNT = """
local prefix, host, until_ = unpack(ARGV, 1, 3)
for i = 4, #ARGV, 2 do
  if redis.call('HEXISTS', prefix .. 'host:' .. host, ARGV[i]) == 1 then
    redis.call('HINCRBY', prefix .. 'hits:' .. host, ARGV[i], ARGV[i + 1])
    redis.call('ZADD', prefix .. 'hosts', until_, host)
  end
end
"""
# Copies one host with its hits, unless another process already has.
_MIGRATE = """
local prefix, old, host, stamp = unpack(ARGV, 1, 4)
local key, score = prefix .. 'host:' .. host, redis.call('ZSCORE', old .. 'hosts', host)
if not score or redis.call('EXISTS', prefix .. 'migrated', key) > 0 then return end
redis.call('HSET', key, 'stamp', stamp, unpack(ARGV, 5))
redis.call('ZADD', prefix .. 'hosts', score, host)
local hits = redis.call('HGETALL', old .. 'hits:' .. host)
if #hits > 0 then redis.call('HSET', prefix .. 'hits:' .. host, unpack(hits)) end
"""


class ValkeyLayoutStore:
    """A layout store on a Valkey or Redis server."""

    def __init__(self, url: str) -> None:
        self._redis = connect_valkey(url, _TIMEOUT)
        self._is_migrated = False

    def _call(self, *command: object) -> Any:
        if not self._is_migrated:
            self._migrate()
            self._is_migrated = True
        return self._execute(*command)

    def _migrate(self) -> None:
        """Copy the hosts of format 1, once. Their keys stay, since replicas of that release may still be running."""
        if self._execute("EXISTS", f"{_PREFIX}migrated"):
            return
        for host in map(bytes.decode, self._execute("ZRANGE", f"{_FORMAT_1_PREFIX}hosts", 0, -1)):
            stored = self._execute("HGET", f"{_FORMAT_1_PREFIX}host:{host}", "layouts")
            pairs = [each for pair in migrate_stored(host, stored or b"[]").items() for each in pair]
            self._execute("EVAL", _MIGRATE, 0, _PREFIX, _FORMAT_1_PREFIX, host, store.token(), *pairs)
        self._execute("SET", f"{_PREFIX}migrated", 1)

    def _execute(self, *command: object) -> Any:
        from redis import RedisError  # an optional dependency

        try:
            return self._redis.execute_command(*command)
        except (RedisError, OSError) as error:
            raise store.StoreError(f"the Valkey or Redis server: {error}") from None

    def stamp(self, host: str) -> str:
        return bytes(self._call("HGET", f"{_PREFIX}host:{host}", "stamp") or b"").decode()

    def get(self, host: str) -> dict[str, bytes]:
        fields = self._call("HGETALL", f"{_PREFIX}host:{host}")
        return {name.decode(): value for name, value in fields.items() if name != b"stamp"}

    def put(self, host: str, stamp: str, changes: store.Changes) -> bool:
        pairs = [each for name, value in changes.items() for each in (name, value or b"")]
        head = _PREFIX, host, stamp, store.token(), time.time(), store.MAX_HOSTS
        return bool(self._call("EVAL", _PUT, 0, *head, *pairs))

    def count(self, host: str, hits: Mapping[str, int]) -> None:
        pairs = [each for pair in hits.items() for each in pair]
        self._call("EVAL", _COUNT, 0, _PREFIX, host, time.time() + store.IDLE_SECONDS, *pairs)

    def hits(self, host: str) -> dict[str, int]:
        return {name.decode(): int(count) for name, count in self._call("HGETALL", f"{_PREFIX}hits:{host}").items()}

    def hosts(self) -> list[str]:
        return sorted(host.decode() for host in self._call("ZRANGE", f"{_PREFIX}hosts", 0, -1))

    def close(self) -> None:
        self._redis.close()
