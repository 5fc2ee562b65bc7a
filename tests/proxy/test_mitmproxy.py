"""The addon in real mitmdump, which runs from .venv/mitmproxy where this Python is too old for it."""

import gzip
import http.client
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest
import trustme

from tests.proxy.detect.samples import sent_by
from tests.support.net import (
    AGENT,
    CRAWLER,
    PATIENCE,
    PERSON,
    Reply,
    connect,
    eventually,
    exchange,
    fetch,
    free_port,
    read_until,
)
from tests.support.origin import FOOTER, HTML, PROSE, ScriptedOrigin, page
from tests.support.programs import Server, missing

OWN_PYTHON = Path(__file__).parents[2] / ".venv/mitmproxy/bin/python"
LIMIT = 100_000
SCRIPT = {"User-Agent": "python-httpx/0.28.1", "Accept": "*/*"}
RULES = """rules:
- {path: /no-bots, types: AiBot, action: block, status: 451}
- {path: /scarce, action: throttle, limit: 1/hour}
- {accept: markdown, action: extract-markdown}
- {types: AiBot, action: extract-markdown}
"""


@pytest.fixture(scope="module")
def python():
    if find_spec("mitmproxy"):
        return Path(sys.executable)
    return OWN_PYTHON if OWN_PYTHON.exists() else missing("mitmproxy is not installed; see docs/integrations.md")


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    with ScriptedOrigin(tls=context) as server:
        authority.cert_pem.write_to_path(pem := tmp_path_factory.mktemp("authority") / "ca.pem")
        server.trust = f"ssl_verify_upstream_trusted_ca={pem}"
        yield server


def proxy(command, port, folder):
    env = {"STYLO_LIMITS_PAGE_BYTES": str(LIMIT), "STYLO_LIMITS_CONVERSION_SECONDS": "25", "PYTHONUNBUFFERED": "1"}
    return Server([*command, "--set", f"confdir={folder}"], port, folder, env)


@pytest.fixture(scope="module")
def reverse(python, origin, tmp_path_factory):
    """Started as by someone who runs mitmdump already."""
    folder, port = tmp_path_factory.mktemp("reverse"), free_port()
    (folder / "rules.yaml").write_text(RULES)
    (folder / "stylo_addon.py").write_text("from stylo_proxy.mitm.addon import addons\n")
    command = [python.with_name("mitmdump"), "-s", "stylo_addon.py", "--set", "stylo_policies=rules.yaml"]
    with proxy([*command, "--mode", f"reverse:{origin.url}@127.0.0.1:{port}"], port, folder) as server:
        eventually(lambda: "stylo: " in server.log())
        yield server


@pytest.fixture(scope="module")
def forward(python, secure, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("forward"), free_port()
    (folder / "policies.yaml").write_text("rules: []")  # a site's rules, which are not for this mode
    command = [python, "-m", "stylo_proxy", "mitmproxy", "--listen", str(port), "--", "--set", secure.trust]
    with proxy(command, port, folder) as server:
        eventually(lambda: "stylo: " in server.log())
        yield server


def test_in_front_of_a_site_it_answers_as_the_gateway_does(reverse, origin, gateway):
    path = origin.serving(gzip.compress(page()), headers=HTML | {"Content-Encoding": "gzip", "ETag": '"html"'})
    for client in (CRAWLER, AGENT, {"User-Agent": "ChatGPT-User/1.0"}):
        ours, theirs = fetch(reverse.port, path, client), gateway.get(path, client)
        assert ours.body == theirs.body and PROSE in ours.text and FOOTER not in ours.text
        for name in ("Content-Type", "ETag", "Cache-Control", "Vary", "X-Markdown-Tokens"):
            assert ours.tokens(name) == theirs.tokens(name)
    assert origin.calls[path][0].headers["Host"] == origin.url.partition("//")[2]
    person = fetch(reverse.port, path, PERSON)
    assert (gzip.decompress(person.body), person.headers["ETag"]) == (page(), '"html"')
    assert (person.headers["Vary"], person.headers["Link"]) == ("Accept", None)


def test_head_conditions_and_compression(reverse, origin):
    path = origin.serving()
    plain = fetch(reverse.port, path, AGENT)
    assert fetch(reverse.port, path, AGENT | {"If-None-Match": plain.headers["ETag"]}).status == 304
    assert gzip.decompress(fetch(reverse.port, path, AGENT | {"Accept-Encoding": "gzip, sdch"}).body) == plain.body
    assert (origin.calls[path][-1].headers["Accept-Encoding"], origin.calls[path][-1].headers["Accept"]) == (
        "gzip",
        "text/markdown, text/html;q=0.1",
    )
    head = fetch(reverse.port, path, AGENT, "HEAD")
    assert head.is_markdown and head.headers["Content-Length"] is None


def test_rules_refuse_and_reload(reverse, origin):
    assert [fetch(reverse.port, "/no-bots", client).status for client in (CRAWLER, PERSON)] == [451, 404]
    assert fetch(reverse.port, "/no-bots", CRAWLER, "POST", b"x").status == 451
    assert [fetch(reverse.port, "/scarce", PERSON).status for _ in range(2)] == [404, 429]
    assert origin.targets().count("/no-bots") == 1
    (reverse.folder / "rules.yaml").write_text(RULES.replace("451", "410"))
    eventually(lambda: fetch(reverse.port, "/no-bots", CRAWLER).status == 410)


@pytest.mark.parametrize(
    ("body", "status", "headers"),
    [
        (page(), 404, HTML),
        (b"not gzip", 200, HTML | {"Content-Encoding": "gzip"}),
        (gzip.compress(page("x" * LIMIT)), 200, HTML | {"Content-Encoding": "gzip"}),
        (page("x" * LIMIT), 200, HTML),
        (b"<html></html>", 200, HTML),
        (page(), 200, HTML | {"Cache-Control": "no-transform"}),
        (b"# Its own\n", 200, {"Content-Type": "text/markdown"}),
    ],
    ids=["status", "damaged", "large once decoded", "large", "empty", "no-transform", "markdown"],
)
def test_what_cannot_be_converted_is_the_origins_own_response(reverse, origin, body, status, headers):
    path = origin.serving(body, status, headers)
    reply = fetch(reverse.port, path, AGENT)
    assert (reply.status, reply.body, len(origin.calls[path])) == (status, body, 1)
    assert all(reply.headers[name] == value for name, value in headers.items())


@pytest.mark.parametrize(
    ("agent", "kind", "size"),
    [("GPTBot", "text/event-stream", 1), ("GPTBot", "text/html", LIMIT), (PERSON["User-Agent"], "text/html", 1)],
    ids=["not html", "large", "a person's"],
)
def test_other_bodies_stream(reverse, origin, agent, kind, size):
    arrived = threading.Event()

    def script(call):
        call.raw(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n{'x' * size}first".encode())
        arrived.wait(2 * PATIENCE)
        call.raw(b"last")

    with connect(reverse.port) as connection:
        connection.sendall(f"GET {origin.script(script)} HTTP/1.1\r\nHost: a\r\nUser-Agent: {agent}\r\n\r\n".encode())
        read_until(connection, b"first")
        arrived.set()
        read_until(connection, b"last")


@pytest.mark.parametrize("framing", [f"Content-Length: {3 * LIMIT}", "Transfer-Encoding: chunked"])
def test_a_blocked_upload_that_may_be_large_is_cut_off(reverse, framing):
    request = f"POST /no-bots HTTP/1.1\r\nHost: a\r\nUser-Agent: GPTBot\r\n{framing}\r\n\r\n"
    assert exchange(reverse.port, request.encode()) == b""
    eventually(lambda: "block (Connection killed" in reverse.log())


def test_uploads_arrive_whole(reverse, origin):
    path = origin.serving()
    for size in (10, 3 * LIMIT):
        assert fetch(reverse.port, path, AGENT, "POST", b"x" * size).body == page()
        assert origin.calls[path][-1].body == b"x" * size
    assert "Traceback" not in reverse.log()


def test_forward_mode_gives_scripts_markdown_from_any_site_and_browsers_the_page(forward, origin, secure):
    def get(site, path, headers):
        if site is origin:
            return fetch(forward.port, site.url + path, headers | {"Host": site.url.partition("//")[2]})
        trust = ssl.create_default_context(cafile=forward.folder / "mitmproxy-ca-cert.pem")
        with closing(http.client.HTTPSConnection("127.0.0.1", forward.port, timeout=PATIENCE, context=trust)) as client:
            client.set_tunnel("localhost", site.server_port)
            client.request("GET", path, headers=headers)
            return Reply.of(client.getresponse())

    for site in (origin, secure):
        path = site.serving()
        for client in (SCRIPT, CRAWLER, AGENT):
            reply = get(site, path, client)
            assert reply.is_markdown and f"({site.url}/pressing/)" in reply.text
        for client in (sent_by("chrome-150-macos", host=None), {"User-Agent": "pip/25.0"}):
            reply = get(site, path, client)
            assert (reply.body, reply.headers["Vary"]) == (page(), None)
    assert not (forward.folder / ".stylo").exists()


def test_broken_rules_stop_it_with_their_line(python, origin, tmp_path):
    (tmp_path / "policies.yaml").write_text("rules:\n- action: blok\n")
    flags = "--origin", origin.url, "--listen", str(free_port()), "--", "--set", f"confdir={tmp_path}"
    command = [python, "-m", "stylo_proxy", "mitmproxy", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=2 * PATIENCE)
    said = done.stdout + done.stderr
    assert (done.returncode, "policies.yaml:2" in said, "Traceback" in said) == (1, True, False), said
