"""The Markdown that replicas share in Valkey.

We bound it ourselves. The server's own eviction cannot tell Markdown from statistics and throttle counts.
"""

import asyncio

from pydantic import ValidationError

from stylo_extract.common import connect_valkey
from stylo_proxy.conversion.types import PAGE_CODEC, RELEASE, MarkdownPage
from stylo_proxy.store_calls import TIMEOUT_SECONDS, StoreCaller

EXPIRY_SECONDS = 24 * 3600
DEFAULT_MAX_BYTES = 256 << 20  # for a server that has no `maxmemory`, or does not tell us
MAX_CONCURRENT_WRITES = 32
FORMAT = 2  # of a MarkdownPage in Valkey

# `order` lists the pages' keys, oldest first. `sizes` has the size of each, and their total. All releases share both,
# and so one bound. A page that has expired stays in them until it is the oldest and its room is needed.
_INDEX_KEYS = ("stylo:markdown-index:order", "stylo:markdown-index:sizes")
_PUT = """
local order, sizes, key = unpack(KEYS)
local page, seconds, limit = ARGV[1], ARGV[2], tonumber(ARGV[3])
local overhead, max_removals = 500, 200
if redis.call('EXISTS', order, sizes) < 2 then redis.call('DEL', order, sizes) end
local total = tonumber(redis.call('HGET', sizes, 'total') or 0)

-- The pages may take half of the memory that the server's other data leaves.
local info = redis.pcall('INFO', 'memory')
local max_memory = type(info) == 'string' and tonumber(info:match('\\nmaxmemory:(%d+)')) or 0
local used_memory = max_memory > 0 and tonumber(info:match('\\nused_memory:(%d+)'))
if used_memory then limit = (max_memory - math.max(0, used_memory - total)) / 2 end

local function remove(name)
  redis.call('DEL', name)
  if redis.call('ZREM', order, name) == 1 then
    total = redis.call('HINCRBY', sizes, 'total', 0 - (redis.call('HGET', sizes, name) or 0))
    redis.call('HDEL', sizes, name)
  end
end

remove(key)
local size = #page + overhead
local needed = size <= limit and size or 0
for _ = 1, max_removals do
  local oldest = total + needed > limit and redis.call('ZRANGE', order, 0, 0)[1]
  if not oldest then break end
  remove(oldest)
end
if total + size > limit then return end
local now = redis.call('TIME')
redis.call('SET', key, page, 'EX', seconds)
redis.call('ZADD', order, now[1] + now[2] / 1e6, key)
redis.call('HSET', sizes, key, size, 'total', total + size)
"""


class SharedCache:
    """Markdown in Valkey. It never raises, and never keeps a request waiting for long."""

    def __init__(self, url: str) -> None:
        self.valkey = connect_valkey(url, TIMEOUT_SECONDS)
        self._caller = StoreCaller("cache", "this replica carries on alone", threads=4)
        self._prefix = f"stylo:markdown:{RELEASE}:{FORMAT}:"
        self._writes: set[asyncio.Task[object]] = set()

    async def get(self, key: str) -> MarkdownPage | None:
        stored = await self._caller.call(lambda: self.valkey.get(self._prefix + key))
        try:
            return PAGE_CODEC.validate_json(stored) if stored else None
        except ValidationError:
            return None

    def put(self, key: str, markdown: MarkdownPage) -> None:
        """Returns before the page is written."""
        if len(self._writes) < MAX_CONCURRENT_WRITES:
            task = asyncio.create_task(self._caller.call(lambda: self.write(key, markdown)))
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)

    def write(self, key: str, markdown: MarkdownPage) -> None:
        """Blocks. It removes the oldest pages to make room, and stores nothing if there is none."""
        keys = (*_INDEX_KEYS, self._prefix + key)
        self.valkey.eval(_PUT, len(keys), *keys, PAGE_CODEC.dump_json(markdown), EXPIRY_SECONDS, DEFAULT_MAX_BYTES)
