"""The nginx and Caddy samples in config/, run by those programs, and the verdict endpoint that two of them ask."""

import base64
import http.client
import re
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
RULES = """rules:
- {path: /no-bots, types: AiBot, action: block, status: 451, message: Not for training}
- {path: /scarce/*, action: throttle, limit: 2/hour, per: name}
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
    POSTS.append(body := await request.body())
    return Response(body)


async def socket(peer):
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
        WebSocketRoute("/socket", socket),
        *(Route(path, html(page())) for path in ("/notes", "/report", "/no-bots", "/scarce/{name:int}")),
    ]
    with on_uvicorn(Starlette(routes=routes), proxy_headers=False) as port:
        yield port


class Front:
    """A sample, changed only in its ports, certificate and time limits, and with its example of a login in force."""

    def __init__(self, sample, site, stylo, inner):
        self.sample, self.stylo, self.port = sample, stylo, free_port()
        self._ports = {"8000": site, "8080": stylo.port, "8081": stylo.admin_port, "8088": inner, "8089": free_port()}

    @contextmanager
    def running(self, folder, seconds, static=False):
        AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "site.pem")
        text = (CONFIG / self.sample).read_text()
        if static:
            text = text.replace("    proxy_pass http://127.0.0.1:8000;", f"root {folder}; try_files $uri $uri/ =404;")
            files = f"handle {{\nroot * {folder}\ntry_files {{path}} {{path}}index.html\nfile_server\n}}"
            text = re.sub(r"reverse_proxy 127.0.0.1:8000 {[^}]*}", files, text)
        text = re.sub(r"\b80\d\d\b", lambda port: str(self._ports[port[0]]), text)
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
            client.request(method, target, body, {"Host": "example.com"} | headers)
            return Reply.of(client.getresponse())

    def assert_unharmed(self):
        for client in (PERSON, CRAWLER):
            POSTS.clear()
            assert self.get("/echo", client, "POST", b"x" * 300_000).body == b"x" * 300_000 and len(POSTS) == 1
            options = {"sock": connect(self.port), "ssl": TRUST, "user_agent_header": client["User-Agent"]}
            with open_websocket(f"wss://127.0.0.1:{self.port}/socket", **options) as peer:
                peer.send("hello")
                assert peer.recv(PATIENCE) == "hello"
        assert self.get("/notes", PERSON).body == page()
        assert self.get("/own.md", PERSON).body == b"# Mine\n"
        assert self.get("/report", CRAWLER).status == 401


@pytest.fixture(scope="module", params=SAMPLES)
def front(request, site, tmp_path_factory):
    inner, folder = free_port(), tmp_path_factory.mktemp("beside")
    flags = f"http://127.0.0.1:{inner}", "--trusted-proxy", "127.0.0.1"
    with (
        running_gateway(folder, *flags, files={"policies.yaml": RULES}) as stylo,
        Front(request.param, site, stylo, inner).running(folder, PATIENCE) as front,
    ):
        yield front


def test_agents_get_markdown_and_people_go_round_stylo(front):
    forged = {"X-Forwarded-Host": "forged.test", "X-Forwarded-Proto": "http", "X-Stylo-Route": "stylo"}
    person = front.get("/notes?by=person", PERSON | forged)
    assert person.body == page() and "accept" in person.tokens("Vary")
    for url, client in (("/notes", CRAWLER), ("/notes", AGENT), ("/notes.md", PERSON)):
        reply = front.get(url, client | forged)
        assert reply.is_markdown and "(https://example.com/pressing/)" in reply.text
    assert front.get("/notes", CRAWLER, "HEAD").is_markdown
    front.assert_unharmed()
    front.stylo.logged("/own.md")
    assert not re.search(r"/echo|/socket|/notes .*human", front.stylo.log())
    assert front.get("/headers", CRAWLER).text == front.get("/headers", PERSON).text == '["127.0.0.1","https"]'


def test_the_proxys_login_holds_for_markdown_urls_and_llms_txt(front):
    assert front.get("/report.md", CRAWLER).status == 404
    assert PROSE in front.get("/report.md", CRAWLER | STAFF).text
    front.get("/llms.txt", PERSON)
    front.stylo.logged("public pages found")
    listed = re.findall(r"\((.*)\)", front.get("/llms.txt", PERSON).text)
    assert listed == ["https://example.com/index.md", "https://example.com/notes.md"]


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


def test_the_site_stays_up_when_stylo_hangs_or_is_down(front, site, tmp_path):
    seconds = 1 if front.sample == "verdict.Caddyfile" else 0.1  # that limit holds for its stand-in too
    with Front(front.sample, site, front.stylo, free_port()).running(tmp_path, seconds) as impatient:
        try:
            for fail in (front.stylo.pause, front.stylo.stop):
                fail()
                assert impatient.get("/notes", CRAWLER).body == page()
                impatient.assert_unharmed()
        finally:
            front.stylo.stop()
            front.stylo.start()


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_site_may_be_files_that_the_proxy_finds_by_redirecting_within_itself(sample, serve, tmp_path):
    (tmp_path / "scarce").mkdir()
    (tmp_path / "scarce/index.html").write_bytes(page())
    inner = free_port()
    stylo = serve(f"http://127.0.0.1:{inner}", "--trusted-proxy", "127.0.0.1", files={"policies.yaml": RULES})
    with Front(sample, free_port(), stylo, inner).running(tmp_path, PATIENCE, static=True) as front:
        assert "url: https://example.com/scarce/\n" in front.get("/scarce/", CRAWLER).text
        for reply in [front.get("/scarce/", PERSON) for _ in range(2)]:
            assert reply.body == page() and "accept" in reply.tokens("Vary")
        stylo.stop()
        assert front.get("/scarce/", CRAWLER).body == page()


def test_the_lists_of_agents_are_one_and_hold_every_known_agent_and_no_person():
    [words] = {re.search(r"gptbot[^'\"]+", (CONFIG / name).read_text())[0] for name in SAMPLES if "agents" in name}
    on_html = re.search(r"browser-agents-stay-html\s+names: \[([^]]+)", (CONFIG.parent / "policies.yaml").read_text())
    agents = [each for each in built_in_clients() if each.type in AI_TYPES and each.name not in on_html[1]]
    assert [token for each in agents for token in each.tokens if not re.search(words, token, re.I)] == []
    people = [sent_by(name).get("user-agent", "") for name, case in CASES.items() if case["expect"] == "human"]
    assert people and [each for each in people if re.search(words, each, re.I)] == []


@pytest.fixture(scope="module")
def trusting(origin, tmp_path_factory):
    flags = origin.url, "--trusted-proxy", "127.0.0.1"
    with running_gateway(tmp_path_factory.mktemp("verdict"), *flags, files={"policies.yaml": RULES}) as running:
        yield running


def ask(stylo, target, client, method="GET"):
    return fetch(stylo.admin_port, "/verdict", client | {"X-Forwarded-Method": method, "X-Forwarded-Uri": target})


def test_the_verdict_names_the_client_and_the_rule(trusting, origin):
    reply = ask(trusting, "/notes?a=1", CRAWLER)
    assert reply.status == 204 and origin.targets() == []
    assert {name[8:]: value for name, value in reply.headers.items() if name.startswith("x-stylo-")} == {
        "type": "ai_crawler",
        "name": "GPTBot",
        "confidence": "0.90",
        "verified": "unknown",
        "rule": "ai",
        "action": "extract-markdown",
        "route": "stylo",
    }
    assert ask(trusting, "/notes", CRAWLER, "POST").headers["X-Stylo-Route"] == "origin"
    assert ask(trusting, "/notes", CRAWLER | {"Accept": "text/event-stream"}).headers["X-Stylo-Route"] == "origin"
    assert ask(trusting, "/caf\xc3\xa9", PERSON).headers["X-Stylo-Link"].startswith("</caf%C3%A9.md>")
    blocked = ask(trusting, "/x/../no-bots", CRAWLER)
    assert (blocked.status, blocked.headers["X-Stylo-Status"], blocked.text) == (403, "451", "Not for training\n")
    assert ask(trusting, "/trial", PERSON).status == 204 and trusting.logged("on-trial would block")
    assert {ask(trusting, "notes", PERSON).status, ask(trusting, "/", PERSON, "").status} == {400}


def test_behind_a_proxy_a_markdown_url_is_not_answered_from_the_cache(trusting, origin):
    """The proxy may admit one address to the page and not the next."""
    origin.site({"/office": (page(), 200, HTML | {"Cache-Control": "max-age=600"})})
    assert trusting.get("/office", AGENT).is_markdown and trusting.get("/office.md", AGENT).is_markdown
    origin.site({"/office": (b"", 403)})
    assert trusting.get("/office.md", AGENT).status == 404


def test_a_visitor_cannot_spend_anothers_allowance(trusting):
    for addresses, status in (("203.0.113.1, 203.0.113.2", 204), ("203.0.113.1", 204), ("203.0.113.2", 403)):
        assert ask(trusting, "/each", PERSON | {"X-Forwarded-For": addresses}).status == status


def test_only_a_trusted_proxy_is_answered_and_only_on_the_admin_listener(gateway, origin):
    reply = ask(gateway, "/", CRAWLER)
    assert reply.status == 400 and "--trusted-proxy 127.0.0.1" in reply.text and "X-Stylo-Type" not in reply.headers
    assert gateway.get("/verdict", PERSON).body == b"no such page"
