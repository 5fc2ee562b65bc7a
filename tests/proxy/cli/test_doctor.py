"""`stylo doctor` against a real gateway, alone and behind caches and firewalls that are set up well and badly."""

import gzip
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest

from stylo_proxy.doctor import responses, site_client
from stylo_proxy.doctor.checks import CHECKS
from stylo_proxy.doctor.clients import AI_CLIENTS
from stylo_proxy.doctor.results import Observations
from stylo_proxy.http.fetch import FetchResult
from stylo_proxy.settings import PUBLIC_PATH_HINT
from tests.support.doctor import Report
from tests.support.gateway import STYLO, running_gateway
from tests.support.net import PERSON, eventually, fetch, free_port
from tests.support.origin import HTML, ScriptedOrigin, page
from tests.support.programs import Server, need, nginx


def documented(language):
    manual = (Path(__file__).parents[3] / "docs/deploying.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", manual, re.S)[1]


AGENT_MAP, _, BYPASS_AND_NO_CACHE = documented("nginx").partition("}")
RULES = """rules:
- {path: /no-training, types: ai_crawler, action: block}
- {path: /everyone, action: extract-markdown}
- {path: /shared, accept: markdown, action: extract-markdown, cache: {mode: override, max_age: 300}}
- {accept: markdown, action: extract-markdown}
- {path: /engines, types: search_engine, action: extract-markdown}
- {path: /not-claude, names: ClaudeBot, action: pass}
- {types: AiBot, action: extract-markdown}
"""
PAGES = "/", "/page", "/no-training", "/everyone", "/shared", "/engines", "/not-claude", "/barred", "/plain"
FILES = dict.fromkeys(PAGES, page()) | {
    "/cacheable": (page(), 200, HTML | {"Cache-Control": "max-age=600"}),
    "/behind-a-cdn": (page(), 200, HTML | {"Age": "50", "X-Cache": "HIT"}),
    "/fixed": (page(), 200, HTML | {"Cache-Control": "no-transform"}),
    "/own-link": (page(), 200, HTML | {"Link": '</own-link.md>; rel="alternate"; type="text/markdown"'}),
    "/own-link.md": (b"# Cider", 200, {"Content-Type": "text/markdown"}),
    "/own-url": page(head='<link rel="stylesheet" href="http://127.0.0.1:1/site.css">'),
    "/shell": b'<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>',
    "/moved": (b"", 301, {"Location": "/page"}),
    "/logo": (b"GIF89a", 200, {"Content-Type": "image/gif"}),
    "/robots.txt": (b"User-agent: GPTBot\nDisallow: /barred\n", 200, {"Content-Type": "text/plain"}),
}
CACHE = "proxy_cache pages; proxy_cache_valid 200 10m; add_header X-Cache-Status $upstream_cache_status;"
FORCED = f"{CACHE} proxy_ignore_headers Cache-Control Vary;"
BYPASS = "proxy_cache_bypass $agent;"
NO_QUERY = "proxy_cache_key $server_port$uri;"
FORWARDING = """proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $remote_addr;
    proxy_set_header X-Forwarded-Host $forwarded_host;"""
FRONTS = {
    "plain": "",
    "bypassed": f"{FORCED} {BYPASS_AND_NO_CACHE}",
    "obedient": CACHE,
    "forced": FORCED,
    "second-use": f"{FORCED} proxy_cache_min_uses 2;",
    "half-bypassed": f"{FORCED} {BYPASS}",
    "deaf-to-vary": "proxy_cache pages; proxy_ignore_headers Vary;",
    "no-query": f"{FORCED} {BYPASS} {NO_QUERY}",
    "no-query-silent": f"{FORCED} {BYPASS} {NO_QUERY}".replace("add_header X-Cache-Status", "set $unused"),
    "no-query-no-link": f"{FORCED} {BYPASS} {NO_QUERY} proxy_hide_header Link;",
    "no-query-markdown-only": f"proxy_cache pages; proxy_ignore_headers Vary; {NO_QUERY}",
    "no-query-risked": f"proxy_cache pages; proxy_ignore_headers Vary; {NO_QUERY}",
    "no-query-any-client": f"{FORCED} {NO_QUERY}",
    "no-query-no-signs": (
        f"proxy_cache pages; proxy_cache_valid 200 10m; proxy_ignore_headers Cache-Control; {NO_QUERY} "
        "proxy_hide_header Link; proxy_hide_header X-Stylo-Doctor;"
    ),
    "no-query-fourth-use": f"{FORCED} {NO_QUERY} proxy_cache_min_uses 4;",
    "no-query-by-accept": f"{CACHE} proxy_ignore_headers Cache-Control; {BYPASS} {NO_QUERY}",
    "no-query-bypassed": f"{FORCED} {BYPASS_AND_NO_CACHE} {NO_QUERY}",
    "no-query-elsewhere": f"{FORCED} {NO_QUERY} proxy_no_cache $not_shared;",
    "query-removed": f"{FORCED} {BYPASS} {NO_QUERY} set $args '';",
    "query-removed-no-cache": "set $args '';",
    "agents-only": "if ($agent = '') { proxy_pass ORIGIN; }",
    "agents-and-urls": "if ($for_origin) { proxy_pass ORIGIN; }",
    "verdict": (
        "auth_request /verdict; auth_request_set $route $upstream_http_x_stylo_route; try_files /none @$route;"
    ),
    "queries-refused": "if ($args) { return 400; }",
    "no-vary": "proxy_hide_header Vary;",
    "expires": "expires 1h;",
    "no-accept": "proxy_set_header Accept text/html;",
    "flat-accept": "proxy_set_header Accept $flat_accept;",
    "no-user-agent": "proxy_set_header User-Agent CDN;",
    "firewall": "if ($http_user_agent ~ GPTBot) { return 403; } if ($http_user_agent ~ ClaudeBot) { return 444; }",
    "challenge": "if ($agent) { add_header cf-mitigated challenge; add_header cf-ray 1; return 200 wait; }",
    "walled": "return 403;",
    "llms-but-no-md": r"if ($uri ~ \.md$) { return 404; }",
    "broken-llms": "if ($uri = /llms.txt) { return 500; }",
    "wrong-host": "set $forwarded_host localhost;",
}


@pytest.fixture(scope="module")
def site():
    with ScriptedOrigin() as origin:
        origin.site(FILES)
        yield origin


@pytest.fixture(scope="module")
def ruled(site, tmp_path_factory):
    public = [flag for path in ("/", "/page") for flag in ("--public-path", path)]
    flags = "--trusted-proxy", "127.0.0.1", *public
    files = {"policies.yaml": RULES}
    with running_gateway(tmp_path_factory.mktemp("gateway"), site.url, *flags, files=files) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def fronts(site, ruled):
    """The URL of each of one nginx's servers."""
    ports = {name: free_port() for name in FRONTS}
    with tempfile.TemporaryDirectory() as folder:
        http = f"""proxy_cache_path {folder}/cache keys_zone=pages:1m; default_type text/html;
            proxy_cache_key $server_port$request_uri;
            {AGENT_MAP} }}
            map $http_accept $flat_accept {{ ~markdown text/markdown; default text/html; }}
            map $uri $not_shared {{ /shared 0; default 1; }}
            map $agent$request_uri $for_origin {{ ~^1|[.]md|stylo= 0; default 1; }}"""
        origin = f"http://127.0.0.1:{site.server_port}"
        for name, lines in FRONTS.items():
            # Each host's llms.txt takes a crawl, which few of these tests need.
            listing = "# Site\\n[Shared](/shared?stylo=markdown)" if name == "no-query-elsewhere" else "# Site"
            own_file = f"location = /llms.txt {{ default_type text/plain; return 200 '{listing}'; }}"
            http += f"""server {{ listen 127.0.0.1:{ports[name]}; {"" if "llms" in name else own_file}
                set $forwarded_host $http_host;
                location / {{ proxy_pass {ruled.url}; {FORWARDING} {lines.replace("ORIGIN", origin)} }}
                location @stylo {{ proxy_pass {ruled.url}; {FORWARDING} }}
                location @origin {{ proxy_pass {origin}; }}
                location = /verdict {{ proxy_pass http://127.0.0.1:{ruled.admin_port};
                    proxy_set_header X-Forwarded-Method GET; proxy_set_header X-Forwarded-Uri $request_uri; }} }}"""
        with nginx(folder, ports["plain"], http):
            yield {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}


@pytest.fixture(autouse=True)
def _long_request_timeout(monkeypatch):
    monkeypatch.setattr(site_client, "REQUEST_SECONDS", 40)


def crawlers_seen(site, since):
    """The requests at the origin, since `since` was taken, that could have been answered in Markdown."""
    calls = [seen for path, calls in site.calls.items() for seen in calls[since.get(path, 0) :]]
    crawlers = {(client["User-Agent"], client["Accept"]) for client in AI_CLIENTS.values()}
    return [
        seen.target
        for seen in calls
        if (seen.headers["User-Agent"], seen.headers["Accept"]) in crawlers and not seen.target.endswith("-html")
    ]


def body_of(path):
    return FILES[path][0] if isinstance(FILES[path], tuple) else FILES[path]


def call_counts(site):
    return {path: len(calls) for path, calls in site.calls.items()}


def test_a_gateway_with_public_paths_passes_every_check(site, serve):
    gateway = serve(site.url, "--public-path", "/*")
    report = Report(f"{gateway.url}/moved")
    assert (report.status, set(report.at("ok")), report.at("note")) == (0, set(CHECKS), {})
    assert f"It redirects to {gateway.url}/page" in report.output
    assert "/page.md?stylo=page gives Markdown" in report.at("ok")["alternate"]
    assert "disguised" not in gateway.log()


def test_a_default_gateway_passes_and_is_told_what_public_paths_would_enable(site, serve):
    report = Report(serve(site.url).url + "/page")
    assert (report.status, set(report.at("note"))) == (0, {"public paths", "llms.txt"})
    assert PUBLIC_PATH_HINT in report.at("note")["public paths"]
    assert "only when some paths are public" in report.at("note")["llms.txt"]
    assert "/page?stylo=markdown gives Markdown" in report.at("ok")["alternate"]
    assert "redirects to ?stylo=markdown" in report.at("ok")[".md URL"]


def test_switches_that_are_off_are_only_noted(site, serve):
    off = dict.fromkeys(["STYLO_MARKDOWN_URLS", "STYLO_LLMS_TXT", "STYLO_VARY_HTML"], "false")
    report = Report(serve(site.url, "--public-path", "/*", env=off).url)
    assert (report.status, set(report.at("note"))) == (0, {"vary", "alternate", "llms.txt"})


@pytest.mark.parametrize(
    ("front", "path", "notes"),
    [
        ("bypassed", "/page?a=1", {"alternate"}),
        ("agents-and-urls", "/plain", {"vary", "alternate"}),
        ("verdict", "/plain", {"vary", "alternate"}),
        ("plain", "/behind-a-cdn", set()),
        ("plain", "/own-link", set()),
        ("plain", "/no-training", {"blocking"}),
        ("plain", "/barred", {"blocking"}),
        ("plain", "/not-claude", {"markdown"}),
        ("plain", "/engines", {"people"}),
        ("wrong-host", "/page", {"links"}),
        ("plain", "/own-url", {"links"}),
    ],
)
def test_sound_deployments_pass(fronts, front, path, notes):
    report = Report(fronts[front] + path)
    assert (report.status, set(report.at("note"))) == (0, notes)


@pytest.mark.parametrize(
    ("front", "path", "failures"),
    [
        ("obedient", "/page", {"person first": "goes to ChatGPT-User, without reaching Stylo (x-cache-status: HIT)"}),
        ("forced", "/page", {"crawler first": "proxy_ignore_headers", "person first": "proxy_no_cache"}),
        ("second-use", "/page", {"crawler first": "GPTBot", "person first": "GPTBot"}),
        ("half-bypassed", "/page", {"crawler first": "marked private"}),
        ("deaf-to-vary", "/shared", {"crawler first": "cache: {mode: private}"}),
        ("no-vary", "/page", {"vary": "Let Vary through"}),
        ("expires", "/page", {"vary": "rewrites Cache-Control"}),
        ("no-accept", "/page", {"markdown": "pass Accept on"}),
        ("flat-accept", "/page", {"q-values": "'text/markdown;q=0, */*' gets Markdown"}),
        ("no-user-agent", "/page", {"markdown": "pass User-Agent on"}),
        ("firewall", "/page", {"blocking": "status 403 for GPTBot; no answer"}),
        ("challenge", "/page", {"blocking": "In Cloudflare"}),
        (
            "llms-but-no-md",
            "/page",
            {
                "alternate": "/page.md?stylo=page gives status 404",
                ".md URL": "gives status 404, and not from Stylo",
                "llms.txt": "/index.md?stylo=page, gives status 404",
            },
        ),
        ("broken-llms", "/page", {"llms.txt": "status 500"}),
        ("plain", "/everyone", {"people": "A browser gets Markdown"}),
        ("plain", "/fixed", {"markdown": "no_transform: ignore"}),
        ("plain", "/shell", {"markdown": "did not convert the page (app-shell) Fix: The page is empty until"}),
        ("agents-only", "/plain", {".md URL": "requests with a stylo query parameter"}),
        ("no-query-bypassed", "/plain", {"alternate": "gives HTML, and not from Stylo", ".md URL": "cache's key"}),
        ("plain", "/absent", {"people": "status 404"}),
    ],
)
def test_each_problem_is_named_with_its_fix_and_people_keep_their_html(fronts, front, path, failures):
    report = Report(fronts[front] + path)
    assert (report.status, set(report.at("FAIL"))) == (1, set(failures))
    for check, words in failures.items():
        assert words in report.at("FAIL")[check]
    assert "people" in failures or httpx.get(fronts[front] + path, headers=PERSON).content == body_of(path)


@pytest.mark.parametrize(
    ("front", "path"),
    [
        ("no-query", "/page"),
        ("no-query-silent", "/page"),
        ("no-query-no-link", "/page"),
        ("no-query-markdown-only", "/shared"),
        ("no-query-any-client", "/page"),
        ("no-query-fourth-use", "/page"),
        ("no-query-by-accept", "/page"),
        ("query-removed", "/page"),
        ("query-removed-no-cache", "/page"),
        ("queries-refused", "/page"),
    ],
)
def test_no_crawler_is_tried_where_its_markdown_would_reach_people(site, fronts, front, path):
    before = call_counts(site)
    report = Report(fronts[front] + path)
    assert (report.status, set(report.at("STOP"))) == (3, {"safety"})
    assert httpx.get(fronts[front] + path, headers=PERSON).content == page()
    assert crawlers_seen(site, before) == []


def test_a_cache_that_gives_no_sign_of_itself_is_not_poisoned(site, fronts):
    before = call_counts(site)
    url = fronts["no-query-no-signs"] + "/page"
    assert "include it in the cache's key" in Report(url).at("FAIL")["safety"]
    assert crawlers_seen(site, before) == []
    assert httpx.get(url, headers=PERSON).content == page()


def test_a_link_to_another_pages_markdown_needs_its_own_preflight(fronts):
    front = fronts["no-query-elsewhere"]
    assert "The checks ended early" in Report(f"{front}/page").at("STOP")["safety"]
    assert httpx.get(f"{front}/shared", headers=PERSON).content == page()


def test_risking_the_cache_reports_the_harm(fronts):
    report = Report(fronts["no-query-risked"] + "/shared", "--risk-cache")
    assert report.status == 1
    assert "Purge the cache in front now" in report.at("FAIL")["people"]


def test_risking_the_cache_checks_a_site_that_refuses_queries(fronts):
    report = Report(fronts["queries-refused"] + "/page", "--risk-cache")
    assert "GPTBot" in report.at("ok")["markdown"]
    assert "because of --risk-cache" in report.at("note")["safety"]


def test_varnish_as_shipped_and_with_the_documented_rule(ruled, tmp_path):
    backend = f'vcl 4.1; backend stylo {{ .host = "127.0.0.1"; .port = "{ruled.port}"; }}'
    unruled = 'sub vcl_recv { if (req.url ~ "^/(page|plain)") { return (hash); } }'
    own_host = "sub vcl_recv { unset req.http.X-Forwarded-Host; }"
    no_query = 'sub vcl_hash { if (req.url ~ "^/plain") { hash_data("/plain"); return (lookup); } }'
    forced = 'sub vcl_backend_response { if (bereq.url ~ "^/plain") { unset beresp.http.Vary; return (deliver); } }'
    rules = "\n".join([own_host, unruled, no_query, forced])
    (tmp_path / "site.vcl").write_text(f"{backend}\n{rules}\n{documented('vcl')}")
    port = free_port()
    flags = "-F", "-j", "none", "-T", "none", "-s", "malloc,16m", "-n", f"{tmp_path}/work", "-f", f"{tmp_path}/site.vcl"
    with Server([need("varnishd"), *flags, "-a", f"127.0.0.1:{port}"], port, tmp_path):
        eventually(lambda: fetch(port, "/").status == 200)
        failures = Report(f"http://127.0.0.1:{port}/page").at("FAIL")
        assert list(failures) == ["person first"]
        assert "In Varnish, return (pass)" in failures["person first"]
        assert Report(f"http://127.0.0.1:{port}/cacheable").status == 0
        assert "a cache seems to have done so" in Report(f"http://127.0.0.1:{port}/plain").at("STOP")["safety"]
        assert fetch(port, "/plain", PERSON).body == page()


def test_a_site_without_stylo_fails_as_a_program(site):
    before = call_counts(site)
    run = subprocess.run([*STYLO, "doctor", site.url], capture_output=True, text=True, timeout=120)
    assert run.returncode == 1
    assert re.search(r"^FAIL +safety +Stylo is not serving this page", run.stdout, re.M)
    assert crawlers_seen(site, before) == []


def test_http_links_on_an_https_site_fail_and_the_fix_begins_with_the_header():
    markdown = b"---\nurl: http://site.test/a?stylo-doctor=0123456789abcdef\n---\n"
    reply = FetchResult("https://site.test/a", 200, httpx.Headers({"Content-Type": "text/markdown"}), markdown)
    [result] = CHECKS["links"](Observations(reply, ai_clients={"GPTBot": reply}))
    assert result.severity == "FAIL"
    assert result.fix.index("proxy_set_header X-Forwarded-Proto $scheme;") < result.fix.index("--trusted-proxy")


def test_what_cannot_be_checked_is_neither_passed_nor_failed(fronts):
    assert Report(fronts["walled"]).status == Report(fronts["plain"] + "/logo").status == 3


def test_the_site_cannot_send_the_doctor_to_another_server(site, fronts):
    with ScriptedOrigin() as other:
        assert Report(site.url + site.serving(b"", 302, {"Location": other.url})).status == 3
        link = {"Link": f'<{other.url}/a.md>; rel="alternate"; type="text/markdown"'}
        assert "not tried" in Report(fronts["plain"] + site.serving(headers=HTML | link)).at("note")["alternate"]
        assert other.targets() == []


def test_a_password_is_sent_and_never_printed(site):
    path = site.serving()
    report = Report(site.url.replace("//", "//ann:secret@") + path)
    assert {seen.headers["Authorization"] for seen in site.calls[path]} == {"Basic YW5uOnNlY3JldA=="}
    assert "secret" not in report.output


def test_the_sites_text_cannot_command_the_terminal(site):
    report = Report(site.url + site.serving(headers={"Content-Type": "a\x1b]0title\x07\x9b2J"}))
    assert "This is a ]0title 2j, not a page" in report.at("STOP")["people"]


def drip(call):
    call.raw(b"HTTP/1.1 200 OK\r\nX: ")
    for _ in range(600):
        call.raw(b"x")
        time.sleep(0.1)


def test_time_and_size_are_bounded(site, monkeypatch):
    bomb = site.serving(gzip.compress(b" " * 20_000_000), headers=HTML | {"Content-Encoding": "gzip"})
    assert "larger than 16,000,000 bytes" in Report(site.url + bomb).at("FAIL")["people"]
    loop = site.script(lambda call: call.reply(b"", 302, {"Location": call.path}))
    assert "redirected in a loop" in Report(site.url + loop).at("FAIL")["people"]
    monkeypatch.setattr(site_client, "REQUEST_SECONDS", 1)
    assert "no complete answer within 1 s" in Report(site.url + site.script(drip)).at("FAIL")["people"]
    monkeypatch.setattr(site_client, "TOTAL_SECONDS", 0)
    assert Report(site.url).status == 3


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("site.test", "begin it with https://"),
        ("http://127.0.0.1:1/?stylo=markdown", "remove its stylo query parameter"),
        ("http://127.0.0.1:x", "not a URL"),
        ("http://127.0.0.1:99999", "no port 99999"),
    ],
)
def test_a_bad_address_is_explained(url, message):
    report = Report(url)
    assert (report.status, message in report.output) == (1, True)


@pytest.mark.parametrize(
    ("header", "value", "hit"),
    [
        ("cf-cache-status", "HIT", True),
        ("cf-cache-status", "DYNAMIC", False),
        ("x-cache", "Hit from cloudfront", True),
        ("x-cache", "TCP_MEM_HIT from a23", True),
        ("cache-status", "Edge; fwd=uri-miss", False),
        ("cache-control", "max-age=1, stale-while-revalidate=60", False),
        ("age", "0", False),
        ("age", "10", True),
        ("x-varnish", "7 5", True),
        ("x-varnish", "7, 5", False),
    ],
)
def test_cache_hits_are_read_from_each_vendors_header(header, value, hit):
    assert bool(responses.cache_hit(FetchResult("", 200, httpx.Headers({header: value})))) == hit
