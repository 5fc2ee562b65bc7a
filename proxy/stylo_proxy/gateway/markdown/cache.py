"""The Markdown cache: a table bounded in bytes, with Valkey or Redis behind it when replicas share one."""

import asyncio
import hashlib
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from stylo_extract.config_file import ConfigError
from stylo_proxy.gateway.convert.conversion import Document
from stylo_proxy.gateway.markdown.freshness import Page

log = logging.getLogger(__name__)

ENTRY_OVERHEAD = 600
SHARED_SECONDS = 24 * 3600
STORE_TIMEOUT = 0.25
RETRY_STORE_AFTER = 5.0
MAX_WRITES = 32
_CODEC = TypeAdapter[Page | Document](
    Page | Document, config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)

Value = TypeVar("Value")


def key_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=20).hexdigest()


def _weight(value: object) -> int:
    match value:
        case bytes():
            return len(value)
        case Document():
            return len(value.body) + len(value.canonical) + len(value.robots) + sum(map(len, value.warnings))
        case Page():
            return sum(len(name) + len(text) + 150 for name, text in value.headers + value.selectors)
    return 0


class Cache:
    def __init__(self, max_bytes: int, store: str | None = None) -> None:
        self._room = self._max_bytes = max_bytes
        self._entries: OrderedDict[str, tuple[object, int]] = OrderedDict()
        self._shared = SharedCache(store) if store else None

    def peek(self, key: str, kind: type[Value]) -> Value | None:
        """Looks in this process alone."""
        value, _ = self._entries.get(key, (None, 0))
        if isinstance(value, Document) and value.has_expired:
            self.forget(key)
            return None
        if not isinstance(value, kind):
            return None
        self._entries.move_to_end(key)
        return value

    async def get(self, key: str, kind: type[Value]) -> Value | None:
        self.peek(key, kind)  # drops what has expired here, which another replica may have renewed
        if self._shared and key not in self._entries and isinstance(value := await self._shared.get(key), kind):
            self.put(key, value)
            return None if isinstance(value, Document) and value.has_expired else value
        return self.peek(key, kind)

    def put(self, key: str, value: object, share: bool = False) -> None:
        self.forget(key)
        size = _weight(value) + ENTRY_OVERHEAD
        if size > self._max_bytes or (isinstance(value, Document) and value.has_expired):
            return
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0:
            self.forget(next(iter(self._entries)))
        if share and self._shared and isinstance(value, Page | Document):
            self._shared.put(key, value)

    def forget(self, key: str, share: bool = False) -> None:
        if entry := self._entries.pop(key, None):
            self._room += entry[1]
            if share and self._shared:
                self._shared.put(key, None)


class SharedCache:
    """Never raises, and never keeps a request waiting for long: while the store ails, each replica is on its own."""

    def __init__(self, url: str) -> None:
        try:
            from redis.asyncio import BlockingConnectionPool, Redis
        except ImportError:
            raise ConfigError("a redis:// store needs the redis extra; run: pip install '.[redis]'") from None
        self._redis = Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=16))
        self._prefix = f"stylo:markdown:{version('stylo-proxy')}:"  # another release writes other Markdown
        self._writes: set[asyncio.Task[object]] = set()
        self._down_until = 0.0

    async def get(self, key: str) -> Page | Document | None:
        stored = await self._call(lambda: self._redis.get(self._prefix + key))
        try:
            return _CODEC.validate_json(stored) if stored else None
        except ValidationError:
            return None

    def put(self, key: str, value: Page | Document | None) -> None:
        def write() -> Awaitable[object]:
            if value is None:
                return self._redis.delete(self._prefix + key)
            return self._redis.set(self._prefix + key, _CODEC.dump_json(value), ex=SHARED_SECONDS)

        if len(self._writes) < MAX_WRITES:
            task = asyncio.create_task(self._call(write))
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)

    async def _call(self, command: Callable[[], Awaitable[Any]]) -> Any:
        if time.monotonic() < self._down_until:
            return None
        try:
            async with asyncio.timeout(STORE_TIMEOUT):
                answer = await command()
        except Exception as error:
            if not self._down_until:
                log.warning("cache: the store does not answer (%r); this replica carries on alone", error)
            self._down_until = time.monotonic() + RETRY_STORE_AFTER
            return None
        if self._down_until:
            log.info("cache: the store answers again")
            self._down_until = 0
        return answer
