"""Signals from the recent requests of a client that claims to be a browser."""

import hashlib
import os
import re
import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from stylo_proxy.detect.address import client_network
from stylo_proxy.detect.headers import Headers
from stylo_proxy.detect.verdict import BotSignal

MAX_CLIENTS = 50_000
IDLE_SECONDS = 900
MIN_PAGES = 12
QUICK_SECONDS = 1.5  # between two pages: too short to read the first
MIN_QUICK_PAGES = 8
_PAGE_BITS = 256
_LONGEST_EXTENSION = len(".webmanifest")

_ASSET = re.compile(
    r"css|m?js|map|json|wasm|webmanifest|png|jpe?g|gif|web[pm]|avif|svg|ico|woff2?|[to]tf|eot|mp[34]|m4a|m3u8|ts|ogg|vtt"
)
_CRAWLER_FILE = re.compile(r"/robots\.txt$|sitemap[\w-]{0,60}\.xml(?:\.gz)?$", re.IGNORECASE)
_PAGE_DESTINATIONS = (None, b"document", b"empty", b"iframe", b"frame")


class ResourceKind(Enum):
    """What a request is for. ASSET also covers every method but GET and HEAD."""

    PAGE = auto()
    ASSET = auto()
    CRAWLER_FILE = auto()


def resource_of(method: str, target: str, headers: Headers) -> ResourceKind:
    path = target.partition("?")[0]
    extension = path[-_LONGEST_EXTENSION:].rpartition(".")[2].lower()
    if method not in ("GET", "HEAD") or _ASSET.fullmatch(extension) or _is_subresource_request(headers):
        return ResourceKind.ASSET
    return (
        ResourceKind.CRAWLER_FILE
        if extension in ("txt", "xml", "gz") and _CRAWLER_FILE.search(path)
        else ResourceKind.PAGE
    )


def _is_subresource_request(headers: Headers) -> bool:
    """Whether it has a browser's headers for an image, style or script. A mirroring tool sends those of a page."""
    accept = headers.get(b"accept", b"")
    return headers.get(b"sec-fetch-dest") not in _PAGE_DESTINATIONS or accept.startswith((b"image/", b"text/css"))


@dataclass(slots=True)
class ClientHistory:
    """A summary of one client's requests since it was last idle."""

    last_seen: float
    last_page: float = -QUICK_SECONDS
    pages: int = 0  # a bitmap of URL hashes, which counts distinct pages without storing a URL
    quick_pages: int = 0
    sent_cookie_or_referrer: bool = False
    read_crawler_files: bool = False
    acted_as_browser: bool = False

    def signals(self) -> Iterator[BotSignal]:
        if self.acted_as_browser:
            yield BotSignal(-0.5, "it renders pages or follows clicks, as a browser does")
            return
        if (pages := self.pages.bit_count()) < MIN_PAGES:
            return
        yield BotSignal(0.5, f"it has read at least {pages} pages and rendered none")
        if self.quick_pages >= MIN_QUICK_PAGES:
            yield BotSignal(0.35, "it opens pages faster than anyone reads")
        if not self.sent_cookie_or_referrer:
            yield BotSignal(0.25, "it has sent no cookie and no referrer")
        if self.read_crawler_files:
            yield BotSignal(0.35, "it has read robots.txt or a sitemap")


class BehaviourTracker:
    """Keeps a ClientHistory for each of the most recent clients."""

    def __init__(self) -> None:
        self._salt = os.urandom(16)
        # The least recent first. Every request looks here, and the tables of cachetools take several times as long.
        self._histories: OrderedDict[bytes, ClientHistory] = OrderedDict()
        self._lock = threading.Lock()  # an app may call one Detector from several threads

    def observe(self, client_ip: str, headers: Headers, target: str, kind: ResourceKind, now: float) -> ClientHistory:
        """Records a request, and returns the client's updated history."""
        # Accept-Language separates a script from the people who share its IP address. Scripts seldom rotate it.
        identity = b"%b %b" % (client_network(client_ip).encode(), headers.get(b"accept-language", b""))
        key = hashlib.blake2b(identity, digest_size=8, key=self._salt).digest()
        with self._lock:
            history = self._histories.get(key)
            if history is None or now - history.last_seen > IDLE_SECONDS:
                history = self._histories[key] = ClientHistory(now)
            self._histories.move_to_end(key)
            if len(self._histories) > MAX_CLIENTS:
                self._histories.popitem(last=False)
        history.last_seen = now
        if history.acted_as_browser:
            return history
        if b"referer" in headers or b"cookie" in headers:
            history.sent_cookie_or_referrer = True
        if kind is ResourceKind.ASSET:
            history.acted_as_browser = _is_subresource_request(headers)
        elif kind is ResourceKind.CRAWLER_FILE:
            history.read_crawler_files = True
        elif b"sec-fetch-user" in headers and headers.get(b"sec-fetch-site") == b"same-origin":
            history.acted_as_browser = True
        elif not history.pages & (bit := 1 << zlib.crc32(target.encode(errors="replace")) % _PAGE_BITS):
            history.pages |= bit
            history.quick_pages += now - history.last_page < QUICK_SECONDS
            history.last_page = now
        return history
