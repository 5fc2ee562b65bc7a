"""What the listener refuses, and what a slow or greedy client can cost."""

import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.gateway import limits, running_gateway
from tests.support.net import connect, eventually, exchange, read_reply, read_until
from tests.support.origin import page

GET = "GET PATH HTTP/1.1\r\nHost: site.test\r\n"
POST = GET.replace("GET", "POST")
REFUSED = {
    "length and chunks": (POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "two lengths": (POST + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
    "signed length": (POST + "Content-Length: +1\r\n\r\na", 400),
    "another coding": (POST + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 501),
    "empty coding": (POST + "Transfer-Encoding: \r\n\r\n", 400),
    "chunks in 1.0": ("POST PATH HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "space before colon": (POST + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n", 400),
    "bare line feed": (GET + "X: a\nY: b\r\n\r\n", 400),
    "null": (GET + "X: a\0b\r\n\r\n", 400),
    "two hosts": (GET + "Host: other.test\r\n\r\n", 400),
    "no host": ("GET PATH HTTP/1.1\r\n\r\n", 400),
    "host with a path": ("GET PATH HTTP/1.1\r\nHost: a/../b\r\n\r\n", 400),
    "fragment": ("GET PATH#/../x HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "asterisk": ("OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "connect": ("CONNECT site.test:443 HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "version": ("GET PATH HTTP/2.0\r\nHost: a\r\n\r\n", 505),
    "huge header": (GET + f"X: {'a' * 70_000}\r\n\r\n", 431),
    "endless header": (GET + f"X: {'a' * 500_000}", 431),
    "huge dropped header": (GET + f"Keep-Alive: {'a' * 70_000}\r\n\r\n", 431),
    "huge target": (f"GET PATH{'a' * 70_000} HTTP/1.1\r\nHost: a\r\n\r\n", (414, 431)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_ambiguous_or_oversize_request_never_reaches_the_origin(gateway, origin, case):
    path, (text, status) = origin.serving(), REFUSED[case]
    answer = exchange(gateway.port, text.replace("PATH", path).encode())
    assert int(answer.split()[1]) in (status if isinstance(status, tuple) else [status])
    assert not origin.calls[path]


def test_a_broken_chunk_is_the_visitors_fault(gateway, origin):
    text = POST.replace("PATH", origin.serving()) + "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\nzz\r\n"
    assert exchange(gateway.port, text.encode()).startswith(b"HTTP/1.1 400 ")


def test_pipelined_requests_are_answered_in_order(gateway, origin):
    path = origin.script(lambda call: call.reply(b"<%s>" % call.path.encode().rpartition(b"/")[2]))
    requests = [GET.replace("PATH", f"{path}{n}") + "\r\n" for n in range(20)]
    with connect(gateway.port) as connection:
        connection.sendall("".join(requests).encode())
        answers = read_until(connection, b"<19>")
    assert [int(part.partition(b">")[0]) for part in answers.split(b"\r\n\r\n<")[1:]] == list(range(20))


def test_a_request_may_arrive_a_byte_at_a_time(gateway, origin):
    path = origin.serving()
    with connect(gateway.port) as connection:
        for byte in (POST.replace("PATH", path) + "X-Empty:\r\nContent-Length: 2\r\n\r\nhi").encode():
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        assert read_reply(connection).body == page()
    assert (origin.calls[path][0].body, origin.calls[path][0].headers["X-Empty"]) == (b"hi", "")


@pytest.fixture(scope="module")
def impatient(origin, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("impatient"), origin.url, env=limits(client_seconds=1)) as running:
        yield running


@pytest.mark.parametrize("start", [GET + "X: ", POST + "Content-Length: 9999\r\n\r\n"])
def test_a_request_has_a_deadline_however_it_trickles(impatient, origin, start):
    with connect(impatient.port) as connection:
        connection.sendall(start.replace("PATH", origin.serving()).encode())
        connection.settimeout(0.1)

        def answer():
            connection.sendall(b"a")
            with suppress(TimeoutError):
                return connection.recv(100)
            return None

        assert eventually(answer).startswith(b"HTTP/1.1 408 ")


def test_silent_connections_and_stalled_bodies_are_closed(impatient, origin):
    assert exchange(impatient.port, b"") == b""
    stalled = POST.replace("PATH", origin.serving()) + "Content-Length: 9\r\n\r\nabc"
    assert exchange(impatient.port, stalled.encode()).startswith(b"HTTP/1.1 408 ")


def test_a_client_that_stops_reading_is_dropped(impatient, origin):
    ended = []

    def endless(call):
        call.raw(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError):
            while True:
                call.raw(bytes(1 << 16))
        ended.append(True)

    with connect(impatient.port) as connection:
        connection.sendall((GET.replace("PATH", origin.script(endless)) + "\r\n").encode())
        eventually(lambda: ended)
        with pytest.raises(ConnectionResetError):
            while connection.recv(1 << 20):
                pass


def test_at_the_connection_limit_idlers_give_way_and_then_newcomers_get_503(serve, origin):
    gateway, stalled = serve(origin.url, env=limits(connections=4)), origin.script(lambda call: call.rfile.read(1))
    gateway.get(origin.serving())
    with ExitStack() as stack:
        for _ in range(20):
            with suppress(ConnectionError):
                stack.enter_context(connect(gateway.port)).sendall(b"GET / HTTP/1.1\r\nX: ")
        assert gateway.get(origin.serving()).body == page()
        for busy in range(1, 5):
            stack.enter_context(connect(gateway.port)).sendall((GET.replace("PATH", stalled) + "\r\n").encode())
            eventually(lambda busy=busy: len(origin.calls[stalled]) == busy)
        stack.enter_context(connect(gateway.port)).recv(1)  # one who is refused and stays makes no room by leaving
        assert gateway.get(origin.serving()).status == 503
    eventually(lambda: gateway.get(origin.serving()).status == 200)
