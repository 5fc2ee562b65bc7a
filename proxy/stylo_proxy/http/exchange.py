"""One request and its response, as ASGI's `receive` and `send`."""

import logging
import math
import time
from collections.abc import Callable
from email.utils import formatdate
from functools import cache, lru_cache
from http.client import responses

from stylo_proxy.http.asgi import App, Event, Scope
from stylo_proxy.http.connection import (
    CHUNKED,
    LAST_CHUNK,
    WEBSOCKET,
    Connection,
    Message,
    ProtocolError,
    chunk,
    head_bytes,
)
from stylo_proxy.http.headers import media_type, without
from stylo_proxy.http.messages import text_response

log = logging.getLogger(__name__)

MIN_BYTES_A_SECOND = 500


@cache  # a status has three digits
def status_line(status: int) -> bytes:
    return f"HTTP/1.1 {status} {responses.get(status, '')}".encode()


@lru_cache(maxsize=1)
def _http_date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()


class Exchange:
    """One request and its response on a client's connection."""

    def __init__(self, client: Connection, request: Message, seconds: float, draining: Callable[[], bool]) -> None:
        self._client = client
        self._request = request
        self._seconds = seconds
        self._draining = draining
        self._seconds_left = seconds
        self._head = b""
        self.status = 0
        self._chunked = self._bodiless = self._received = self._sent = False
        self._is_stream = False  # a tunnel or an event stream, which has no end and whose client reconnects
        self._received_at = 0.0
        self._sent_at = math.inf

    @property
    def idle_since(self) -> float:
        """When a stream last carried anything. Infinite during a write, and for any other response."""
        return max(self._sent_at, self._received_at)

    def end_stream(self) -> None:
        if self._chunked:
            self._client.transport.write(LAST_CHUNK)

    async def run(self, app: App, scope: Scope) -> bool:
        """Returns whether the response was sent to its end."""
        try:
            await app(scope, self.receive, self.send)
        except OSError as error:
            if isinstance(error, ProtocolError) and not self.status:
                raise
        except Exception:
            log.exception("a request failed")
        if not self.status:
            await text_response(500, "Internal Server Error").send_to(self.send)
        return self._sent

    async def receive(self) -> Event:
        client = self._client
        request = self._request
        if self._received:
            await client.loop.create_future()  # the app is cancelled when the visitor leaves
        expects_continue = request.hop_headers.pop(b"expect", b"").lower() == b"100-continue"
        if expects_continue and request.version == "1.1" and not (self.status or request.complete):
            client.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        began = client.loop.time()
        try:
            body = await client.read(request, None if self.status == 101 else self._seconds_left)
        except TimeoutError:
            raise ProtocolError("the body took too long", 408) from None
        self._received_at = client.loop.time()
        # Waiting uses up the time allowed and each byte adds to it, so a trickle cannot hold a connection for ever.
        earned = len(body) / MIN_BYTES_A_SECOND - (self._received_at - began)
        self._seconds_left = min(self._seconds_left + earned, self._seconds)
        self._received = request.complete
        return {"type": "http.request", "body": body, "more_body": not request.complete}

    async def send(self, event: Event) -> None:
        if event["type"] == "http.response.start":
            self._start(event)
            return
        body = b"" if self._bodiless else event.get("body", b"")
        last = not event.get("more_body")
        if self._chunked:
            body = chunk(body) + LAST_CHUNK if last else chunk(body)
        head, self._head = self._head, b""
        self._sent_at = math.inf
        await self._client.write(body, self._seconds, head)
        if self._is_stream:
            self._sent_at = self._client.loop.time()
        self._sent = last

    def _start(self, event: Event) -> None:
        request = self._request
        headers = list(event["headers"])
        self.status = status = int(event["status"])
        present = dict(headers)
        self._bodiless = status in (204, 304) or request.method == b"HEAD"
        if b"date" not in present:
            headers.append((b"date", _http_date(int(time.time()))))
        if status in (204, 304):
            headers = without(headers, {b"content-length"})
        elif b"content-length" not in present and not self._bodiless and status != 101:
            self._chunked = request.version == "1.1"
            request.keep_alive &= self._chunked
            # A stream that answers a POST is one long response, which its client cannot resume.
            self._is_stream = request.method == b"GET" and media_type(headers) == b"text/event-stream"
        request.keep_alive &= request.complete and not self._draining()
        if self._chunked:
            headers.append(CHUNKED)
        if status == 101:
            self._is_stream = True
            headers += [WEBSOCKET, (b"connection", b"upgrade")]
        elif not request.keep_alive or request.version == "1.0":
            headers.append((b"connection", b"keep-alive" if request.keep_alive else b"close"))
        self._head = head_bytes(status_line(status), headers)
