"""The visitors' side: an HTTP/1.1 server for an ASGI app.

It differs from a general server in what a proxy needs. The app sees end-to-end headers only, and is cancelled when
the visitor leaves. A WebSocket handshake is a plain request: after a 101, the two bodies are the tunnel's raw bytes.
"""

import asyncio
import math
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple, Protocol

from pydantic import ByteSize

from stylo_proxy.http.asgi import App, Scope
from stylo_proxy.http.connection import WINDOW, Message, ProtocolError, head_bytes
from stylo_proxy.http.exchange import Exchange, status_line
from stylo_proxy.http.messages import text_response
from stylo_proxy.http.paths import percent_decoded
from stylo_proxy.http.request_reader import CLOSE, RequestReader

IDLE_SECONDS = 75  # longer than load balancers keep theirs, so that they are the ones to close
HANDSHAKE_SECONDS = 10
LINGER_SECONDS = 2  # of silence, on a connection that one side has finished with
DRAIN_IDLE_SECONDS = 2  # of silence, after which a drain closes a kept connection, a tunnel or an event stream
BACKLOG = 2048
_TCP_NOTSENT_LOWAT = 25  # from linux/tcp.h; a Python built against old headers, as conda's is, lacks the name
# Accepted connections inherit these.
_SOCKET_OPTIONS = (
    # A visitor who vanishes from a silent WebSocket would otherwise keep its place for ever.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 120),
    # The kernel would take megabytes at once, and a slow reader would look stalled while it works through them.
    (socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 2 * WINDOW),
)


class ListenerLimits(Protocol):
    """The settings that a listener obeys."""

    connections: int
    header_bytes: ByteSize
    client_seconds: float
    drain_seconds: float


class RefusedRequest(NamedTuple):
    """A request that the listener answered with an error, and that the app never saw."""

    peer: str
    method: str  # empty if the parser did not get that far, as is the path
    path: str
    status: int
    reason: str
    sent_bytes: int


def listen_at(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    set_socket_options(bound)
    return bound


def set_socket_options(bound: socket.socket) -> None:
    for option in _SOCKET_OPTIONS:
        bound.setsockopt(*option)


class Listener:
    """Accepts connections on one socket, within the limits, and drains them at the end."""

    def __init__(
        self,
        app: App,
        limits: ListenerLimits,
        tls: ssl.SSLContext | None = None,
        on_refusal: Callable[[RefusedRequest], None] = lambda _: None,
    ) -> None:
        self.app = app
        self.limits = limits
        self.tls = tls
        self.on_refusal = on_refusal
        self.open: set[ClientConnection] = set()
        self.idle: dict[ClientConnection, float] = {}  # those with no request in hand, and since when; the oldest first
        self.is_closed = False  # this process accepts no more connections
        self.draining = False  # nor does any other
        self._adopting: list[asyncio.Task[None]] = []

    async def start(self, bound: socket.socket) -> None:
        self._socket = bound
        self._server = await asyncio.get_running_loop().create_server(
            lambda: ClientConnection(self),
            sock=bound.dup(),
            backlog=BACKLOG,
            ssl=self.tls,
            ssl_handshake_timeout=HANDSHAKE_SECONDS if self.tls else None,
        )

    def make_room(self) -> bool:
        """At the limit, the longest-idle connection gives way, so that slow clients cannot shut others out."""
        while len(self.open) >= self.limits.connections and self.idle:
            next(iter(self.idle)).drop()
        return len(self.open) < self.limits.connections

    async def drain(self) -> int:
        """Like `close`, for when no other process is going to accept from the socket."""
        self.draining = True
        # Closing the socket would reset the connections that the kernel has already accepted for us.
        with suppress(OSError):
            self._socket.setblocking(False)
            while True:
                self._adopting.append(asyncio.create_task(self._adopt(self._socket.accept()[0])))
        return await self.close()

    async def _adopt(self, accepted: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            await loop.connect_accepted_socket(lambda: ClientConnection(self), accepted, ssl=self.tls)

    async def close(self) -> int:
        """Stops accepting and lets open requests finish. Returns how many had to be cut."""
        loop = asyncio.get_running_loop()
        self.is_closed = True
        self._server.close()
        self._socket.close()
        began = loop.time()
        while loop.time() < began + self.limits.drain_seconds:
            await asyncio.sleep(0.05)
            # A client that was active a moment ago may have a request on its way, which closing would fail.
            cutoff = loop.time() - DRAIN_IDLE_SECONDS
            if settled := began < cutoff:
                for visitor in [visitor for visitor in self.open if visitor.idle_since < cutoff]:
                    visitor.close_idle()
            may_have_handshakes = self.tls and not settled  # which are not yet in `open`
            if not (self.open or may_have_handshakes) and all(task.done() for task in self._adopting):
                break
        cut = len(self.open) - len(self.idle)
        for visitor in list(self.open):
            visitor.drop()
        return cut


class ClientConnection(RequestReader):
    """A visitor's connection, which serves its requests one after another."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener.limits.header_bytes)
        self.listener = listener
        self.seconds = listener.limits.client_seconds
        self._exchange: Exchange | None = None
        self._has_finished = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._peer = (transport.get_extra_info("peername") or ("", 0))[:2]
        self._local = (transport.get_extra_info("sockname") or ("", 0))[:2]
        if not self.listener.make_room():
            self.error = ProtocolError("too many connections", 503)
        self.listener.open.add(self)
        self._task = self.loop.create_task(self._serve())

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._forget()
        self._task.cancel()

    def eof_received(self) -> bool:
        """A client that has only finished sending still wants its answers (RFC 9112 §9.6). One that has left looks the
        same until we write to it, so they must not be long in coming.
        """
        is_owed = (
            self.messages or self.transport.get_write_buffer_size() or (self._exchange and not self._exchange.status)
        )
        if self.listener.tls or self.incoming or self.tunnel or not is_owed:
            return False
        self.expect_no_more("the visitor has finished")
        self._has_finished = self.had_activity = True
        self._drop_when_silent()
        return True

    def _drop_when_silent(self) -> None:
        if self.transport.is_closing():
            return
        if self.had_activity or self.transport.get_write_buffer_size():
            self.had_activity = False
            self.loop.call_later(LINGER_SECONDS, self._drop_when_silent)
        else:
            self.drop()

    def drop(self) -> None:
        """A reset, which no client can take for the end of a response."""
        self._forget()
        self.reset()

    @property
    def idle_since(self) -> float:
        """Infinite while closing the connection would fail a request."""
        if self.transport.is_closing():
            return -math.inf
        if self._exchange:
            return self._exchange.idle_since
        has_request = self.messages or (self.head_bytes and not self.error)
        return math.inf if has_request else self.listener.idle.get(self, math.inf)

    def close_idle(self) -> None:
        if not self.transport.is_closing():
            if self._exchange:
                self._exchange.end_stream()
            self.transport.close()
        elif self.listener.tls:
            # TLS waits for the client to confirm, which an idle one may never do. Unsent bytes still go out.
            with suppress(OSError, AttributeError), self.transport.get_extra_info("socket").dup() as plain:
                plain.shutdown(socket.SHUT_RD)

    def _forget(self) -> None:
        self.listener.open.discard(self)
        self.listener.idle.pop(self, None)

    async def _serve(self) -> None:
        try:
            seconds = self.seconds
            while await self._answer(await self._next_request(seconds)):
                seconds = IDLE_SECONDS
            await self._linger()
        except ProtocolError as error:
            self.listener.on_refusal(self._refuse(error))
            await self._linger()
        except OSError:
            pass
        finally:
            if self.transport.get_write_buffer_size():
                self.drop()
            self.transport.close()

    def _refuse(self, error: ProtocolError) -> RefusedRequest:
        response = text_response(error.status, f"{HTTPStatus(error.status).phrase}: {error}", CLOSE)
        self.transport.write(head_bytes(status_line(error.status), response.headers) + response.body)
        # A query may hold secrets, and so may the authority of an absolute URL.
        path = self.target.partition(b"?")[0].decode("latin-1") if self.target.startswith(b"/") else ""
        return RefusedRequest(self._peer[0], self.method.decode(), path, error.status, str(error), len(response.body))

    async def _answer(self, request: Message) -> bool:
        """Returns whether the connection can take another request."""
        self._exchange = Exchange(self, request, self.seconds, lambda: self.listener.is_closed)
        try:
            if not (finished := await self._exchange.run(self.listener.app, self._scope_of(request))):
                self.drop()
        except ProtocolError as error:  # in the body, so it is for the app to log
            self._refuse(error)
            return False
        finally:
            self._exchange = None
        return finished and request.keep_alive

    async def _next_request(self, idle_seconds: float) -> Message:
        self.listener.idle[self] = self.loop.time()
        if self.messages:
            await asyncio.sleep(0)  # a long pipeline of cached pages would otherwise keep the loop to itself
        elif not self.head_bytes:
            await self.wait(idle_seconds)
        deadline = self.loop.time() + self.seconds
        while not self.messages:
            try:
                await self.wait(deadline - self.loop.time())
            except TimeoutError:
                raise ProtocolError("the headers took too long", 408) from None
        self.listener.idle.pop(self, None)
        return self.take_request()

    async def _linger(self) -> None:
        """Closing on unread input sends a reset, which can destroy our answer before the client reads it."""
        may_send_more = self.error or self.incoming or self.messages or self.head_bytes
        if not may_send_more or self._has_finished or self.transport.is_closing():
            return
        self.expect_no_more("input is being discarded")
        self.messages.clear()
        self.listener.idle[self] = self.loop.time()
        self.transport.resume_reading()
        if self.transport.can_write_eof():
            self.transport.write_eof()
        self.had_activity = True
        deadline = self.loop.time() + self.seconds
        while self.had_activity and self.loop.time() < deadline:  # many clients read only when their upload has ended
            self.had_activity = False
            await asyncio.sleep(LINGER_SECONDS)

    def _scope_of(self, request: Message) -> Scope:
        path, mark, query = request.target.partition(b"?")
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": request.version,
            "method": request.method.decode(),
            "scheme": "https" if self.listener.tls else "http",
            "path": percent_decoded(path).decode(errors="replace"),
            "raw_path": path,
            "query_string": query,
            "query_mark": mark,  # ASGI alone cannot tell /a? from /a
            "headers": request.headers,
            "client": self._peer,
            "server": self._local,
        }
