"""The conversion cache: an LRU table bounded in bytes, with Valkey behind it when replicas share one."""

import hashlib
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from stylo_proxy.conversion.revalidation import StoredResponse
from stylo_proxy.conversion.shared_cache import SharedCache
from stylo_proxy.conversion.types import RELEASE, ConversionJob, Fallback, MarkdownPage

# What Python's objects take beside the data, in bytes.
ENTRY_OVERHEAD = 600
HEADER_OVERHEAD = 150
RETRY_PAGE_SECONDS = 60  # a page that cannot be converted is not tried again on every request

Value = TypeVar("Value")


class NegativeCacheEntry(NamedTuple):
    """Records that a page could not be converted."""

    fallback: Fallback
    until: float


def key_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=20).hexdigest()


def conversion_key(job: ConversionJob, html_digest: str = "") -> str:
    """Equal for jobs that give the same Markdown. `html_digest` is the HTML's SHA-256, if the caller has it.

    The key covers the HTML, so only a client that was sent the same bytes gets what is stored under it.
    """
    html_digest = html_digest or hashlib.sha256(job.html).hexdigest()
    template = job.template and job.template.digest
    return key_of(RELEASE, html_digest, job.charset, job.last_modified, job.url, job.options, template)


def _size_of(value: object) -> int:
    size = ENTRY_OVERHEAD
    match value:
        case bytes():
            size += len(value)
        case MarkdownPage():
            texts = [value.canonical, *value.warnings, *(text for _, text in value.opt_outs)]
            size += len(value.body) + sum(map(len, texts))
        case StoredResponse():
            size += sum(len(name) + len(text) + HEADER_OVERHEAD for name, text in value.headers + value.request)
    return size


class ConversionCache:
    """Holds Markdown, its compressed forms, failures and the origin's validators. Only Markdown is ever shared."""

    def __init__(self, max_bytes: int, store: str | None = None) -> None:
        self._entries: LRUCache[str, object] = LRUCache(max_bytes, _size_of)
        self._shared = SharedCache(store) if store else None

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str, kind: type[Value]) -> Value | None:
        """Looks in this process alone."""
        value = self._entries.get(key)
        return value if isinstance(value, kind) else None

    async def get_markdown(self, key: str) -> MarkdownPage | None:
        """Looks in the shared store too, where another replica may have renewed what has expired here."""
        markdown = self.get(key, MarkdownPage)
        if self._shared and (not markdown or markdown.has_expired) and (markdown := await self._shared.get(key)):
            self.put(key, markdown)
        return markdown if markdown and not markdown.has_expired else None

    def put(self, key: str, value: object, share: bool = False) -> None:
        self.remove(key)
        if _size_of(value) > self._entries.maxsize or (isinstance(value, MarkdownPage) and value.has_expired):
            return
        self._entries[key] = value
        if share and self._shared and isinstance(value, MarkdownPage):
            self._shared.put(key, value)

    def remove(self, key: str) -> None:
        self._entries.pop(key, None)

    def close(self) -> None:
        if self._shared:
            self._shared.valkey.close()
