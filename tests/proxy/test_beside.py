"""The nginx and Caddy samples in config/, run by those programs, and the verdict endpoint that two of them ask."""

import base64
import http.client
import json
import re
import socket
import ssl
import threading
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

import pytest
import trustme
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from websockets.sync.client import connect as open_websocket

from stylo_proxy.detect.identity import built_in_clients
from stylo_proxy.detect.verdict import AI_TYPES
from tests.proxy.detect.samples import CASES, sent_by
from tests.support.asgi import on_uvicorn
from tests.support.fastcgi import fastcgi_echo
from tests.support.gateway import running_gateway
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, Reply, connect, fetch, free_port, read_until
from tests.support.origin import PROSE, page
from tests.support.programs import Server, need, nginx

CONFIG = Path(__file__).parents[2] / "config"
SAMPLES = ["nginx-agents.conf", "nginx-verdict.conf", "agents.Caddyfile", "verdict.Caddyfile"]
IN_FRONT = "nginx.conf"
ALL_SAMPLES = [*SAMPLES, IN_FRONT]
NGINX_SAMPLES = [sample for sample in ALL_SAMPLES if "nginx" in sample]
PUBLIC_PATHS = ("--public-path", "/", "--public-path", "/notes")
VISITOR = "127.0.0.9"  # not the proxy's address, so that the site can tell them apart
FORGED = {
    "X-Forwarded-For": "10.6.6.6",
    "X-Forwarded-Proto": "http",
    "X-Forwarded-Host": "forged.test",
    "X-Forwarded-Port": "666",
    "X-Forwarded-Prefix": "/forged",
    "X-Real-IP": "10.6.6.6",
    "Forwarded": "for=10.6.6.6;host=forged.test",
}
SECURITY_HEADERS = {"Strict-Transport-Security": "max-age=600", "X-Frame-Options": "DENY"}
ADD_HEADERS = "".join(f"add_header {name} {value} always;\n" for name, value in SECURITY_HEADERS.items())
# Each sample has its own host, and so its own allowance.
RULES = "rules:\n" + "".join(
    f"- {{host: {sample.lower()}, path: /scarce/*, action: throttle, limit: 2/hour, per: name}}\n"
    for sample in ALL_SAMPLES
)
RULES += """\
- {path: /no-bots, types: AiBot, action: block, status: 451, message: Not for training}
- {path: /each, action: throttle, limit: 1/hour, per: address}
- {path: /once/*, action: throttle, limit: 1/hour}
- {path: /trial, action: block, dry_run: true, name: on-trial}
- {accept: markdown, action: extract-markdown}
- {types: AiBot, action: extract-markdown, name: ai}
"""
STAFF = {"Authorization": "Basic " + base64.b64encode(b"ann:cider").decode()}
BCRYPT = "$2b$04$YX14X/yMQBoOJQCc.DW9u..lrgIsUtUdwvYx9g4lA/2SJlb/4i7Tu"
AUTHORITY = trustme.CA()
AUTHORITY.configure_trust(TRUST := ssl.create_default_context())
POSTS = []
SECRET = "The recipe is kept in the safe."


async def echo(request):
    """Briefly, because Caddy 2.6 now and then cuts a long answer that follows close on an upload."""
    POSTS.append(await request.body())
    return Response(b"Thanks")


async def talk(peer):
    await peer.accept()
    await peer.send_text(await peer.receive_text())
    await peer.close()


def html(body):
    return lambda _: HTMLResponse(body, headers={"Cache-Control": "max-age=600"})


@pytest.fixture(scope="module")
def site():
    routes = [
        Route("/", html(page('<a href="/report">Report</a> <a href="/notes">Notes</a>'))),
        Route("/echo", echo, methods=["POST"]),
        Route("/headers", lambda request: JSONResponse(dict(request.headers))),
        Route("/own.md", lambda _: Response(b"# Mine\n")),
        WebSocketRoute("/socket", talk),
        *(Route(path, html(page())) for path in ("/notes", "/no-bots", "/scarce/{name:int}")),
        *(Route(path, html(page(SECRET))) for path in ("/report", "/minutes.html")),
    ]
    with on_uvicorn(Starlette(routes=routes), proxy_headers=False) as port:
        yield port


def documented_origin(sample):
    """The manual's server for a site of static files and FastCGI."""
    language = "nginx" if "nginx" in sample else "caddyfile"
    return re.search(rf"```{language}\n(.*?)```", (CONFIG.parent / "docs/integrations.md").read_text(), re.S)[1]


class Front:
    """A sample, changed only in its ports, certificate and time limits, and with its example of a login in force."""

    def __init__(self, sample, site, stylo=None):
        """`site` is a port. Without `stylo`, nothing listens at Stylo's ports."""
        self.sample, self.port, self.host, self.stylo = sample, free_port(), sample.lower(), stylo
        self.ports = {"8000": site} | {port: free_port() for port in ("8080", "8081", "8089")}
        if stylo:
            self.ports |= {"8080": stylo.port, "8081": stylo.admin_port}

    @contextmanager
    def running(self, folder, seconds=PATIENCE, edit=lambda text: text):
        AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "site.pem")
        text = edit((CONFIG / self.sample).read_text())
        text = re.sub(r"(?<=:)80\d\d\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"(?<=timeout )\d+m?s", f"{seconds * 1000:.0f}ms", text)
        if "nginx" in self.sample:
            (folder / "staff").write_text("ann:{PLAIN}cider\n")
            text = re.sub(r"# location = /report(.*)", r"location = /report\1\nlocation = /minutes.html\1", text)
            text = text.replace("/etc/nginx/staff", f"{folder}/staff")
            text = re.sub(r"/etc/ssl/\S+\.pem", str(pem), text).replace("listen 443", f"listen 127.0.0.1:{self.port}")
            server = nginx(folder, self.port, text)
        else:
            logins = "".join(f"basicauth {path} {{\nann {BCRYPT}\n}}\n" for path in ("/report", "/minutes.html"))
            text = text.replace("# basicauth /report { ... }", logins)
            text = text.replace("example.com {", f"https://:{self.port} {{\nbind 127.0.0.1\ntls {pem} {pem}")
            options = "{\nadmin off\nauto_https off\ndefault_sni 127.0.0.1\n}\n"
            (folder / "Caddyfile").write_text(options + text)
            home = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
            server = Server([need("caddy"), "run"], self.port, folder, home)
        with server as self.server:
            yield self

    def get(self, target, headers, method="GET", body=None):
        options = {"timeout": PATIENCE, "context": TRUST, "source_address": (VISITOR, 0)}
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, **options)) as client:
            client.request(method, target, body, {"Host": self.host} | headers)
            return Reply.of(client.getresponse())

    def follow(self, target, headers):
        for _ in range(4):
            reply = self.get(target, headers)
            if reply.status != 307:
                break
            target = reply.headers["Location"].removeprefix(f"https://{self.host}")
        return reply

    def assert_unharmed(self):
        for client in (PERSON, CRAWLER):
            POSTS.clear()
            assert self.get("/echo", client, "POST", b"x" * 300_000).body == b"Thanks"
            assert POSTS == [b"x" * 300_000]
            options = {"sock": connect(self.port), "ssl": TRUST, "user_agent_header": client["User-Agent"]}
            with open_websocket(f"wss://{self.host}/socket", server_hostname="127.0.0.1", **options) as peer:
                peer.send("hello")
                assert peer.recv(PATIENCE) == "hello"
        assert self.get("/notes", PERSON).body == page()
        assert self.get("/own.md", PERSON).body == b"# Mine\n"
        assert self.get("/report", CRAWLER).status == 401


def flags_of(sample):
    """The flags after `--origin` in the command that the sample's comment gives."""
    return re.search(r"stylo serve --origin http://127.0.0.1:8000(.*)", (CONFIG / sample).read_text())[1].split()


@pytest.fixture(scope="module")
def stylo(origin, tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("verdict"), {"policies.yaml": RULES}
    with running_gateway(folder, origin.url, "--trusted-proxy", "127.0.0.1", files=files) as running:
        yield running


@pytest.fixture(scope="module")
def stylo_for(site, tmp_path_factory):
    """Gives a gateway in front of `site`, started as a sample says."""
    with ExitStack() as stack:

        @cache
        def start(*flags):
            folder, files = tmp_path_factory.mktemp("beside"), {"policies.yaml": RULES}
            url = f"http://127.0.0.1:{site}"
            return stack.enter_context(running_gateway(folder, url, *PUBLIC_PATHS, *flags, files=files))

        yield lambda sample: start(*flags_of(sample))


@pytest.fixture(scope="module", params=ALL_SAMPLES)
def front(request, site, stylo_for, tmp_path_factory):
    with Front(request.param, site, stylo_for(request.param)).running(tmp_path_factory.mktemp("front")) as front:
        yield front


def test_agents_get_markdown_and_people_go_round_stylo_unless_it_is_in_front(front):
    forged = FORGED | {"X-Stylo-Route": "stylo"}
    person = front.get("/notes?by=person", PERSON | forged)
    assert person.body == page() and "accept" in person.tokens("Vary")
    for url, client in (("/notes", CRAWLER), ("/notes", AGENT), ("/notes.md", PERSON)):
        reply = front.get(url, client | forged)
        marker = "?stylo=markdown" if url.endswith(".md") else ""
        assert reply.is_markdown and f"(https://{front.host}/pressing/{marker})" in reply.text
    assert front.get("/notes", CRAWLER, "HEAD").is_markdown
    front.assert_unharmed()
    front.stylo.logged(f"{front.host}/own.md")
    passed = re.findall(rf"{front.host}(/echo|/socket|/notes(?= .*Firefox))", front.stylo.log())
    assert set(passed) >= {"/echo", "/notes"} if front.sample == IN_FRONT else not passed


def test_the_site_sees_the_visitors_address_and_stylo_passes_on_no_forged_header(front):
    for client in (PERSON, CRAWLER):
        seen = json.loads(front.get("/headers", client | FORGED).body)
        assert [seen[f"x-forwarded-{name}"] for name in ("for", "proto", "host")] == [VISITOR, "https", front.host]
    assert [name for name, value in FORGED.items() if seen.get(name.lower()) == value] == []


@pytest.mark.parametrize(
    ("target", "client"),
    [
        ("/report", CRAWLER),
        ("/report", AGENT),
        ("/report.md", PERSON),
        ("/report.md?stylo=page", PERSON),
        ("/report?stylo=markdown", PERSON),
        ("/report?a=1&stylo=markdown", PERSON),
        ("/minutes.md", PERSON),
        ("/minutes.html?stylo=markdown%3Aminutes.md", PERSON),
    ],
    ids=lambda value: value if isinstance(value, str) else value["Accept"][:13],
)
def test_the_proxys_login_holds_for_every_form_of_a_page(front, target, client):
    admitted = front.follow(target, client | STAFF)
    assert admitted.is_markdown and SECRET in admitted.text
    assert front.follow(target, client).status == 401


@pytest.mark.parametrize("sample", NGINX_SAMPLES)
def test_nginx_frees_the_site_from_a_slow_reader_and_still_streams_events(sample, origin, serve, tmp_path):
    sent, heard = threading.Event(), threading.Event()

    def download(call):
        call.reply(bytes(64 << 20), headers={})
        sent.set()

    def events(call, framing):
        call.raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n" + framing)
        heard.wait(2 * PATIENCE)

    def ask(path, accept):
        connection = TRUST.wrap_socket(connect(front.port), server_hostname="127.0.0.1")
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: site.test\r\nAccept: {accept}\r\n\r\n".encode())
        return connection

    with Front(sample, origin.server_port, serve(origin.url, *flags_of(sample))).running(tmp_path) as front:
        with ask(origin.script(download), "*/*"):
            assert sent.wait(PATIENCE)
        for framing in (b"\r\ndata: x\n\n", b"Transfer-Encoding: chunked\r\n\r\n9\r\ndata: x\n\n\r\n"):
            with ask(origin.script(partial(events, framing=framing)), "text/event-stream") as connection:
                assert read_until(connection, b"data: x\n\n").startswith(b"HTTP/1.1 200 ")
    heard.set()


def test_llms_txt_lists_only_the_public_paths(front):
    front.get("/llms.txt", PERSON)
    front.stylo.logged(f"public pages found on https://{front.host}")
    listed = re.findall(r"\((.*)\)", front.get("/llms.txt", CRAWLER | STAFF).text)
    assert [url.partition("?")[0] for url in listed] == [f"https://{front.host}/{n}.md" for n in ("index", "notes")]


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_samples_line_for_mcp_routes_its_calls(sample, site, serve, tmp_path):
    stylo = serve(f"http://127.0.0.1:{site}", *PUBLIC_PATHS, *flags_of(sample), env={"STYLO_MCP": "/mcp"})
    uncommented = partial(re.sub, r"# (?=location = /mcp|reverse_proxy /mcp)", "")
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with Front(sample, site, stylo).running(tmp_path, edit=uncommented) as front:
        reply = front.get("/mcp", headers, "POST", b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}')
    assert json.loads(reply.body)["result"] == {}


def test_a_doctor_request_reaches_stylo(front):
    front.get("/doctor?stylo-doctor=0af3", {"User-Agent": "stylo-doctor", "Accept": "text/html, text/markdown;q=0"})
    assert front.stylo.logged(f"{front.host}/doctor")


def test_rules_refuse_and_each_request_counts_once(front):
    asks, by_nginx = "verdict" in front.sample, "nginx" in front.sample
    assert front.get("/no-bots", CRAWLER).status == (403 if asks else 451)
    for client in (CRAWLER, PERSON) if asks else (CRAWLER,):
        replies = [front.get(f"/scarce/{number}", client) for number in range(3)]
        assert [reply.status for reply in replies] == [200, 200, 429]
        [wait] = replies[2].headers.get_all("Retry-After")
        assert int(wait) > 3000 and "no-store" in replies[2].tokens("Cache-Control")
    if asks:
        refused = front.get("/no-bots", CRAWLER, "POST", b"x")
        assert refused.status == 403 and "X-Stylo-Rule" not in refused.headers
    if asks and by_nginx:
        assert front.get("/notes", PERSON).headers["Link"].startswith("</notes.md?stylo=page>")
        assert front.get("/headers", PERSON).headers["Link"] is None


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_site_stays_up_when_stylo_hangs_or_is_down(sample, site, tmp_path):
    front = Front(sample, site)
    seconds = 1 if sample == "verdict.Caddyfile" else 0.05  # that limit holds for its stand-in too
    # To its callers, a stopped process is a listening socket that accepts nothing.
    hung = [socket.create_server(("127.0.0.1", front.ports[port])) for port in ("8080", "8081")]
    with front.running(tmp_path, seconds):
        for _ in ("hung", "down"):
            assert front.get("/notes", CRAWLER).body == page()
            assert front.get("/report?stylo=markdown", PERSON).status == 401
            front.assert_unharmed()
            for listener in hung:
                listener.close()


@pytest.mark.parametrize("sample", ["agents.Caddyfile", "verdict.Caddyfile"])
def test_caddy_does_not_fall_back_on_the_site_when_a_guard_fails(sample, site, stylo_for, tmp_path):
    def with_login_server_down(text):
        return text.replace("# Logins", f"forward_auth /notes 127.0.0.1:{free_port()} {{\nuri /\n}}\n# Logins")

    with Front(sample, site, stylo_for(sample)).running(tmp_path, edit=with_login_server_down) as front:
        for target in ("/notes", "/notes?stylo=markdown", "/notes?stylo-doctor=0af3"):
            reply = front.get(target, AGENT)
            assert reply.status == 502 and PROSE not in reply.text


@pytest.mark.parametrize(
    "guard",
    ["satisfy any; deny all;", "auth_request /login; location = /login { auth_request off; return 403; }"],
    ids=["satisfy any", "auth_request"],
)
def test_the_verdict_does_not_cancel_a_guard_in_nginxs_server_block(guard, site, stylo_for, tmp_path):
    def guarded(text):
        return text.replace("server_name example.com;", guard)

    with Front("nginx-verdict.conf", site, stylo_for("nginx-verdict.conf")).running(tmp_path, edit=guarded) as front:
        assert [front.get("/notes", client).status for client in (PERSON, CRAWLER)] == [403, 403]


def in_http_block(text):
    return ADD_HEADERS + text


def in_server_block(text):
    return text.replace("server_name example.com;", ADD_HEADERS)


def in_server_block_beside_the_samples(text):
    samples = "".join(re.findall(r"(?m)^add_header .*\n", text))
    return text.replace(samples, "").replace("server_name example.com;", ADD_HEADERS + samples)


@pytest.mark.parametrize("edit", [in_http_block, in_server_block, in_server_block_beside_the_samples])
@pytest.mark.parametrize("sample", NGINX_SAMPLES)
def test_the_sites_own_headers_are_on_every_nginx_response(sample, edit, site, stylo_for, tmp_path):
    with Front(sample, site, stylo_for(sample)).running(tmp_path, edit=edit) as front:
        replies = [front.get(target, PERSON) for target in ("/notes", "/notes.md", "/report.md", "/report", "/none")]
        replies += [front.get(target, CRAWLER) for target in ("/notes", "/no-bots", "/once/", "/once/")]
    if sample != IN_FRONT:
        with Front(sample, site).running(tmp_path, edit=edit) as without_stylo:
            replies.insert(1, without_stylo.get("/notes", CRAWLER))
    assert {reply.status for reply in replies} == {200, 307, 401, 404, 429, 403 if "verdict" in sample else 451}
    for reply in replies:
        assert {name: ", ".join(reply.headers.get_all(name, [])) for name in SECURITY_HEADERS} == SECURITY_HEADERS
    if edit is not in_server_block:
        assert "accept" in replies[0].tokens("Vary") and replies[-1].headers["Retry-After"]


@pytest.mark.parametrize("sample", NGINX_SAMPLES)
def test_a_sample_adds_no_header_to_nginxs_other_sites(sample, site, tmp_path):
    port = free_port()
    other = f"server {{ listen 127.0.0.1:{port}; default_type text/html; return 200 other; }}"
    with Front(sample, site).running(tmp_path, edit=lambda text: text + other) as front:
        assert set(fetch(port).headers) == {"Server", "Date", "Content-Type", "Content-Length", "Connection"}
        assert front.server.log() == ""


@pytest.mark.parametrize("sample", ALL_SAMPLES)
def test_the_site_may_be_static_files_and_fastcgi(sample, serve, tmp_path):
    (tmp_path / "cider").mkdir()
    (tmp_path / "cider/index.html").write_bytes(page())
    (tmp_path / "who.php").touch()
    (tmp_path / "fastcgi.conf").write_text("fastcgi_param REMOTE_ADDR $remote_addr;")
    site = free_port()
    stylo = serve(f"http://127.0.0.1:{site}", *flags_of(sample))

    def with_origin(text):
        block = documented_origin(sample).replace("/var/www/example.com", str(tmp_path))
        block = re.sub(r"unix\S+\.sock", f"127.0.0.1:{php}", block)
        return (ADD_HEADERS if "nginx" in sample else "") + text + block

    with fastcgi_echo() as php, Front(sample, site, stylo).running(tmp_path, edit=with_origin) as front:
        assert f"url: https://{front.host}/cider/\n" in front.get("/cider/", CRAWLER).text
        person = front.get("/cider/", PERSON)
        assert person.body == page() and "accept" in person.tokens("Vary")
        assert person.headers.get_all("X-Frame-Options") == (["DENY"] if "nginx" in sample else None)
        for client in (PERSON, CRAWLER):
            assert front.get("/cider", client).headers["Location"] == "/cider/"
            seen = json.loads(front.get("/who.php", client | FORGED).body)
            assert (seen["REMOTE_ADDR"], seen["HTTPS"], seen["SERVER_PORT"]) == (VISITOR, "on", "443")


def test_the_lists_of_agents_are_one_and_hold_every_known_agent_and_no_person():
    [words] = {re.search(r"gptbot[^'\"]+", (CONFIG / name).read_text())[0] for name in SAMPLES if "agents" in name}
    on_html = re.search(r"browser-agents-stay-html\s+names: \[([^]]+)", (CONFIG.parent / "policies.yaml").read_text())
    agents = [each for each in built_in_clients() if each.type in AI_TYPES and each.name not in on_html[1]]
    assert [token for each in agents for token in each.tokens if not re.search(words, token, re.I)] == []
    people = [sent_by(name).get("user-agent", "") for name, case in CASES.items() if case["expect"] == "human"]
    assert people and [each for each in people if re.search(words, each, re.I)] == []


def ask(stylo, target, client, method="GET"):
    return fetch(stylo.admin_port, "/verdict", client | {"X-Forwarded-Method": method, "X-Forwarded-Uri": target})


def test_the_verdict_names_the_client_and_the_rule(stylo, origin):
    reply = ask(stylo, "/notes?a=1", CRAWLER)
    assert reply.status == 204 and "/notes?a=1" not in origin.targets()
    assert {name[8:]: value for name, value in reply.headers.items() if name.startswith("x-stylo-")} == {
        "type": "ai_crawler",
        "name": "GPTBot",
        "confidence": "0.90",
        "verified": "unknown",
        "rule": "ai",
        "action": "extract-markdown",
        "route": "stylo",
    }
    assert ask(stylo, "/notes", CRAWLER, "POST").headers["X-Stylo-Route"] == "origin"
    assert ask(stylo, "/notes", CRAWLER | {"Accept": "text/event-stream"}).headers["X-Stylo-Route"] == "origin"
    assert ask(stylo, "/caf\xc3\xa9", PERSON).headers["X-Stylo-Link"].startswith("</caf%C3%A9?stylo=markdown>")
    blocked = ask(stylo, "/x/../no-bots", CRAWLER)
    assert (blocked.status, blocked.headers["X-Stylo-Status"], blocked.text) == (403, "451", "Not for training\n")
    assert ask(stylo, "/trial", PERSON).status == 204 and stylo.logged("on-trial would block")
    assert {ask(stylo, "notes", PERSON).status, ask(stylo, "/", PERSON, "").status} == {400}


def test_a_visitor_cannot_spend_anothers_allowance(stylo):
    for addresses, status in (("203.0.113.1, 203.0.113.2", 204), ("203.0.113.1", 204), ("203.0.113.2", 403)):
        assert ask(stylo, "/each", PERSON | {"X-Forwarded-For": addresses}).status == status


def test_only_a_trusted_proxy_is_answered_and_only_on_the_admin_listener(gateway, origin):
    reply = ask(gateway, "/", CRAWLER)
    assert reply.status == 400 and "--trusted-proxy 127.0.0.1" in reply.text and "X-Stylo-Type" not in reply.headers
    assert gateway.get("/verdict", PERSON).body == b"no such page"
