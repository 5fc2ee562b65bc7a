import queue
import threading

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect as open_websocket
from websockets.sync.server import serve as serve_websockets

from tests.support.gateway import running_gateway
from tests.support.net import PATIENCE, connect, exchange

RULES = "rules:\n- {path: /blocked, action: block}\n- {types: AiBot, action: extract-markdown}"
closes = queue.Queue()


def handle(connection):
    if connection.request.path == "/close":
        return connection.close(4001, "closing time")
    if connection.request.path == "/vanish":
        return connection.socket.shutdown(2)
    try:
        while True:
            connection.send(connection.recv())
    except ConnectionClosed as closed:
        if connection.request.path == "/watch":
            closes.put(closed.rcvd and (closed.rcvd.code, closed.rcvd.reason))


def refuse(connection, request):
    return connection.respond(401, "log in first") if request.path == "/members" else None


def add_cookie(connection, request, response):
    response.headers["Set-Cookie"] = f"seen={request.headers.get('X-Forwarded-For')}"


@pytest.fixture(scope="module")
def dial(tmp_path_factory):
    hooks = {"process_request": refuse, "process_response": add_cookie, "max_size": None}
    choose = {"select_subprotocol": lambda _, offered: offered[-1] if offered else None}
    with serve_websockets(handle, "127.0.0.1", 0, **hooks, **choose) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, folder = f"http://127.0.0.1:{server.socket.getsockname()[1]}", tmp_path_factory.mktemp("sockets")
        with running_gateway(folder, url, files={"policies.yaml": RULES}) as gateway:
            yield lambda path, **options: open_websocket(
                f"ws://site.test{path}", sock=connect(gateway.port), max_size=None, open_timeout=PATIENCE, **options
            )


@pytest.mark.parametrize("agent", ["Firefox", "GPTBot"])
def test_messages_keep_their_kind_and_size(dial, agent):
    with dial("/", user_agent_header=agent, compression=None) as socket:
        for message in ("é", b"\xff\0", bytes(5 << 20)):
            socket.send(message)
            assert socket.recv(PATIENCE) == message
        assert socket.ping().wait(PATIENCE)


def test_the_origin_settles_the_handshake(dial):
    with dial("/", subprotocols=["first", "second"]) as socket:
        assert socket.subprotocol == "second"
        assert socket.response.headers["Set-Cookie"] == "seen=127.0.0.1"
        assert "permessage-deflate" in socket.response.headers["Sec-WebSocket-Extensions"]


@pytest.mark.parametrize(
    ("path", "status", "body"), [("/members", 401, b"log in first"), ("/blocked", 403, b"Access denied\n")]
)
def test_refusals_reach_the_visitor(dial, path, status, body):
    with pytest.raises(InvalidStatus) as refusal, dial(path):
        pass
    assert (refusal.value.response.status_code, refusal.value.response.body) == (status, body)


def test_close_codes_and_reasons_travel_both_ways(dial):
    with dial("/close") as socket, pytest.raises(ConnectionClosed) as closed:
        socket.recv(PATIENCE)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4001, "closing time")
    with dial("/watch") as socket:
        socket.close(4002, "goodbye")
    assert closes.get(timeout=PATIENCE) == (4002, "goodbye")


def test_when_one_end_vanishes_the_other_is_not_left_hanging(dial):
    with dial("/vanish") as socket, pytest.raises(ConnectionClosed):
        socket.recv(PATIENCE)
    with dial("/watch") as socket:
        socket.socket.shutdown(2)
    assert closes.get(timeout=PATIENCE) is None


def test_a_refused_handshake_opens_no_tunnel(gateway, origin):
    plain, hidden = origin.serving(b"no sockets here"), origin.serving()
    handshake = f"GET {plain} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    answer = exchange(gateway.port, f"{handshake}GET {hidden} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
    assert answer.endswith(b"no sockets here") and not origin.calls[hidden]
