"""The nginx and Caddy samples in config/, run by those programs, and the verdict endpoint that two of them ask."""

import base64
import http.client
import re
import socket
import ssl
from contextlib import closing, contextmanager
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
from tests.support.gateway import running_gateway
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, Reply, connect, fetch, free_port
from tests.support.origin import HTML, PROSE, page
from tests.support.programs import Server, need, nginx

CONFIG = Path(__file__).parents[2] / "config"
SAMPLES = ["nginx-agents.conf", "nginx-verdict.conf", "agents.Caddyfile", "verdict.Caddyfile"]
IN_FRONT = "nginx.conf"
# One gateway serves them all. Each has a host, with its own way to the site, its own llms.txt and its own allowance.
HOSTS = [f"{kind}.{sample.lower()}" for sample in [*SAMPLES, IN_FRONT] for kind in ("app", "files")]
INNER_PORTS = {host: free_port() for host in HOSTS}
RULES = "rules:\n" + "".join(
    f"- {{host: {host}, path: /scarce/*, action: throttle, limit: 2/hour, per: name}}\n" for host in HOSTS
)
RULES += """\
- {path: /no-bots, types: AiBot, action: block, status: 451, message: Not for training}
- {path: /each, action: throttle, limit: 1/hour, per: address}
- {path: /trial, action: block, dry_run: true, name: on-trial}
- {accept: markdown, action: extract-markdown}
- {types: AiBot, action: extract-markdown, name: ai}
"""
STAFF = {"Authorization": "Basic " + base64.b64encode(b"ann:cider").decode()}
BCRYPT = "$2b$04$YX14X/yMQBoOJQCc.DW9u..lrgIsUtUdwvYx9g4lA/2SJlb/4i7Tu"
AUTHORITY = trustme.CA()
AUTHORITY.configure_trust(TRUST := ssl.create_default_context())
POSTS = []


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
        Route(
            "/headers", lambda request: JSONResponse([request.headers[f"x-forwarded-{n}"] for n in ("for", "proto")])
        ),
        Route("/own.md", lambda _: Response(b"# Mine\n")),
        WebSocketRoute("/socket", talk),
        *(Route(path, html(page())) for path in ("/notes", "/report", "/no-bots", "/scarce/{name:int}")),
    ]
    with on_uvicorn(Starlette(routes=routes), proxy_headers=False) as port:
        yield port


class Front:
    """A sample, changed only in its ports, certificate and time limits, and with its example of a login in force."""

    def __init__(self, sample, site, stylo=None):
        """Without `site` it serves files, and without `stylo` nothing listens at `self.ports`."""
        self.sample, self.port, self._is_static = sample, free_port(), not site
        self.host = f"{'app' if site else 'files'}.{sample.lower()}"
        self.ports = {"8000": site or free_port()} | {port: free_port() for port in ("8080", "8081", "8088", "8089")}
        if stylo:
            self.ports |= {"8080": stylo.port, "8081": stylo.admin_port, "8088": INNER_PORTS[self.host]}

    @contextmanager
    def running(self, folder, seconds=PATIENCE):
        AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "site.pem")
        text = (CONFIG / self.sample).read_text()
        if self._is_static:
            text = text.replace("    proxy_pass http://127.0.0.1:8000;", f"root {folder}; try_files $uri $uri/ =404;")
            files = f"handle {{\nroot * {folder}\ntry_files {{path}} {{path}}index.html\nfile_server\n}}"
            text = re.sub(r"reverse_proxy 127.0.0.1:8000 {[^}]*}", files, text)
        text = re.sub(r"\b80\d\d\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"(?<=timeout )\d+m?s", f"{seconds * 1000:.0f}ms", text)
        if "nginx" in self.sample:
            (folder / "staff").write_text("ann:{PLAIN}cider\n")
            text = text.replace("# location =", "location =").replace("/etc/nginx", str(folder))
            text = re.sub(r"/etc/ssl/\S+\.pem", str(pem), text).replace("listen 443", f"listen 127.0.0.1:{self.port}")
            server = nginx(folder, self.port, text)
        else:
            text = text.replace("# basicauth /report { ... }", f"basicauth /report {{\nann {BCRYPT}\n}}")
            text = text.replace("example.com {", f"https://:{self.port} {{\nbind 127.0.0.1\ntls {pem} {pem}")
            options = "{\nadmin off\nauto_https off\ndefault_sni 127.0.0.1\n}\n"
            (folder / "Caddyfile").write_text(options + text)
            home = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
            server = Server([need("caddy"), "run"], self.port, folder, home)
        with server as self.server:
            yield self

    def get(self, target, headers, method="GET", body=None):
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=TRUST)) as client:
            client.request(method, target, body, {"Host": self.host} | headers)
            return Reply.of(client.getresponse())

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


@pytest.fixture(scope="module")
def stylo(origin, tmp_path_factory):
    routes = "".join(f"- {{host: {host}, origin: 'http://127.0.0.1:{port}'}}\n" for host, port in INNER_PORTS.items())
    files = {"policies.yaml": RULES, "stylo.yaml": f"trusted_proxies: 127.0.0.1\norigins:\n{routes}"}
    with running_gateway(
        tmp_path_factory.mktemp("beside"), origin.url, "--config", "stylo.yaml", files=files
    ) as running:
        yield running


@pytest.fixture(scope="module", params=[*SAMPLES, IN_FRONT])
def front(request, site, stylo, tmp_path_factory):
    with Front(request.param, site, stylo).running(tmp_path_factory.mktemp("front")) as front:
        yield front


def test_agents_get_markdown_and_people_go_round_stylo_unless_it_is_in_front(front, stylo):
    forged = {"X-Forwarded-Host": "forged.test", "X-Forwarded-Proto": "http", "X-Stylo-Route": "stylo"}
    person = front.get("/notes?by=person", PERSON | forged)
    assert person.body == page() and "accept" in person.tokens("Vary")
    for url, client in (("/notes", CRAWLER), ("/notes", AGENT), ("/notes.md", PERSON)):
        reply = front.get(url, client | forged)
        assert reply.is_markdown and f"(https://{front.host}/pressing/)" in reply.text
    assert front.get("/notes", CRAWLER, "HEAD").is_markdown
    front.assert_unharmed()
    stylo.logged(f"{front.host}/own.md")
    passed = re.findall(rf"{front.host}(/echo|/socket|/notes(?= .*Firefox))", stylo.log())
    assert set(passed) >= {"/echo", "/notes"} if front.sample == IN_FRONT else not passed
    assert front.get("/headers", CRAWLER).text == front.get("/headers", PERSON).text == '["127.0.0.1","https"]'


def test_the_proxys_login_holds_for_markdown_urls_and_llms_txt(front, stylo):
    assert front.get("/report.md", CRAWLER).status == 404
    assert PROSE in front.get("/report.md", CRAWLER | STAFF).text
    front.get("/llms.txt", PERSON)
    stylo.logged(f"public pages found on https://{front.host}")
    listed = re.findall(r"\((.*)\)", front.get("/llms.txt", PERSON).text)
    assert listed == [f"https://{front.host}/index.md", f"https://{front.host}/notes.md"]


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
        assert front.get("/notes?a=1", PERSON).headers["Link"].startswith("</notes.md?a=1>")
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
            front.assert_unharmed()
            for listener in hung:
                listener.close()


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_site_may_be_files_that_the_proxy_finds_by_redirecting_within_itself(sample, stylo, tmp_path):
    (tmp_path / "scarce").mkdir()
    (tmp_path / "scarce/index.html").write_bytes(page())
    with Front(sample, None, stylo).running(tmp_path) as front:
        assert f"url: https://{front.host}/scarce/\n" in front.get("/scarce/", CRAWLER).text
        for reply in [front.get("/scarce/", PERSON) for _ in range(2)]:
            assert reply.body == page() and "accept" in reply.tokens("Vary")
    with Front(sample, None).running(tmp_path) as alone:
        assert alone.get("/scarce/", CRAWLER).body == page()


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
    assert ask(stylo, "/caf\xc3\xa9", PERSON).headers["X-Stylo-Link"].startswith("</caf%C3%A9.md>")
    blocked = ask(stylo, "/x/../no-bots", CRAWLER)
    assert (blocked.status, blocked.headers["X-Stylo-Status"], blocked.text) == (403, "451", "Not for training\n")
    assert ask(stylo, "/trial", PERSON).status == 204 and stylo.logged("on-trial would block")
    assert {ask(stylo, "notes", PERSON).status, ask(stylo, "/", PERSON, "").status} == {400}


def test_behind_a_proxy_a_markdown_url_is_not_answered_from_the_cache(stylo, origin):
    """The proxy may admit one address to the page and not the next."""
    origin.site({"/office": (page(), 200, HTML | {"Cache-Control": "max-age=600"})})
    assert stylo.get("/office", AGENT).is_markdown and stylo.get("/office.md", AGENT).is_markdown
    origin.site({"/office": (b"", 403)})
    assert stylo.get("/office.md", AGENT).status == 404


def test_a_visitor_cannot_spend_anothers_allowance(stylo):
    for addresses, status in (("203.0.113.1, 203.0.113.2", 204), ("203.0.113.1", 204), ("203.0.113.2", 403)):
        assert ask(stylo, "/each", PERSON | {"X-Forwarded-For": addresses}).status == status


def test_only_a_trusted_proxy_is_answered_and_only_on_the_admin_listener(gateway, origin):
    reply = ask(gateway, "/", CRAWLER)
    assert reply.status == 400 and "--trusted-proxy 127.0.0.1" in reply.text and "X-Stylo-Type" not in reply.headers
    assert gateway.get("/verdict", PERSON).body == b"no such page"
