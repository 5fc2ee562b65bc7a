"""Traffic and what needs attention, as real gateways record them."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Api, refusal, template
from tests.support.gateway import running_gateway
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, eventually
from tests.support.origin import HTML, page

RULES = """rules:
  - {name: no-bytes, names: [Bytespider], action: block}
  - {name: trial, path: /trial, action: block, dry_run: true}
  - {name: asked, accept: markdown, action: extract-markdown}
  - {name: ai, types: [AiBot], action: extract-markdown}
"""
SHORT = b"<title>Hours</title><main><h1>Hours</h1><p>We open at nine and close at five.</p></main>"
SHELL = b'<title>App</title><div id="root"></div><script src="/static/js/main.js"></script>'


def statistics_at(api, requests):
    eventually(lambda: api.get("/statistics")["totals"]["requests"] >= requests)
    return api.get("/statistics")


def test_traffic_adds_up_across_workers_and_restarts_and_holds_nothing_private(serve, origin):
    flags = "--workers", 2, "--trusted-proxy", "127.0.0.1"
    api = Api(gateway := serve(origin.url, *flags, files={"policies.yaml": RULES}))
    path, read_by_people = origin.serving(), origin.serving()
    visits = [(read_by_people, PERSON)] * 20 + [(path, CRAWLER)] * 6 + [(path, AGENT), ("/trial", PERSON)]
    visits += [("/trial;jsessionid=hunter2", {"User-Agent": "Bytespider"})] * 2 + [("/trial", CRAWLER)]
    forwarded = {"X-Forwarded-For": "203.0.113.77"}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda it: gateway.get(f"{it[0]}?key=hunter2", it[1] | forwarded), visits))
    gateway.process.send_signal(signal.SIGTERM)
    gateway.process.wait(PATIENCE)
    gateway.start()

    seen, markdown = api.get("/statistics?range=1h"), replies[20]
    html_tokens, tokens = (int(markdown.headers[name]) for name in ("X-Original-Tokens", "X-Markdown-Tokens"))
    assert seen["totals"] == {
        "requests": 31,
        "people": 21,
        "ai": 9,
        "other_bots": 1,
        "markdown": 7,
        "fallback": 0,  # /trial is missing, so it had no Markdown to miss
        "blocked": 2,
        "throttled": 0,
        "people_refused": 0,
        "bots_refused": 2,
        "errors": 0,
        "html_tokens": 7 * html_tokens,
        "markdown_tokens": 7 * tokens,
        "tokens_saved": 7 * (html_tokens - tokens),
        "bytes_saved": 7 * (len(page()) - len(markdown.body)),
    }
    for period, steps in (("1h", 60), ("24h", 48), ("7d", 28), ("30d", 30)):
        series = api.get(f"/statistics?range={period}")["series"]
        assert (len(series), sum(step["people"] for step in series)) == (steps, 21)
    crawlers = [(it["name"], it["unverified"], it["markdown"], it["refused"]) for it in seen["crawlers"]]
    assert crawlers == [("GPTBot", 7, 6, 0), ("Bytespider", 2, 0, 2), ("curl", 1, 1, 0)]
    assert [(it["host"], it["path"], it["requests"]) for it in seen["paths"]] == [
        ("site.test", path, 7),
        ("site.test", "/trial", 3),
    ]
    clients = [{"name": "GPTBot", "requests": 1}, {"name": "people", "requests": 1}]
    assert seen["dry_run"] == [{"rule": "trial", "action": "block", "requests": 2, "clients": clients}]
    times = [each["time"] for each in api.get("/decisions")["decisions"]]
    assert len(times) == 11 and times == sorted(times, reverse=True)
    [blocked] = api.get("/decisions?outcome=block&limit=1")["decisions"]
    assert (blocked["rule"], blocked["status"]) == ("no-bytes", 403)
    assert blocked["reasons"] == ["its User-Agent names Bytespider"]
    stored = (gateway.folder / ".stylo/statistics.sqlite3").read_bytes()
    assert [text for text in ("hunter2", "203.0.113", read_by_people, path) if text.encode() in stored] == [path]


def test_replicas_share_their_figures_and_lose_none_while_the_store_hangs(serve, origin, valkey):
    one, other = (Api(serve(origin.url, "--store", valkey.url)) for _ in range(2))
    path = origin.serving()
    for api in (one, other):
        api.gateway.get(path, PERSON)
    assert statistics_at(one, 2)["totals"]["people"] == 2
    valkey.pause()
    assert one.gateway.get(path, PERSON).body == page()
    alone = one.get("/statistics")
    assert alone["totals"]["people"] == 1 and "redis:// store" in alone["warning"]
    assert refusal(one("GET", "/layouts")) == (503, "store-failed")
    valkey.resume()
    assert statistics_at(other, 3)["totals"]["people"] == 3 and one.get("/statistics")["warning"] is None


@pytest.fixture(scope="module")
def api(origin, tmp_path_factory):
    files = {"policies.yaml": RULES}
    with running_gateway(tmp_path_factory.mktemp("gateway"), origin.url, files=files) as gateway:
        yield Api(gateway)


def items(api, host):
    return [item for item in api.get("/attention")["items"] if item["host"] == host]


def crawl(api, host, path):
    """A visit is recorded just after its answer, so the worker is asked once more."""
    reply = api.gateway.get(path, CRAWLER | {"Host": host})
    api.gateway.get("/")
    return reply


def test_pages_that_fall_back_are_listed_until_they_are_fine_or_gone(api, origin):
    site = {"/app": SHELL, "/hours": SHELL, "/old": SHELL, "/fine": SHORT, "/a.png": (b"", 200, {})}
    origin.site(site)
    for path in (*site, "/hours?again", "/missing"):
        crawl(api, "pages.test", path)
    listed = [(item["kind"], item["path"], item["count"]) for item in items(api, "pages.test")]
    assert listed == [("fallback", "/hours", 2), ("fallback", "/old", 1), ("fallback", "/app", 1)]
    outcomes = {each["path"]: each["outcome"] for each in api.get("/decisions")["decisions"]}
    assert [outcomes[path] for path in ("/app", "/a.png", "/missing")] == ["fallback", "pass", "pass"]
    origin.site({"/app": page(), "/hours": (b"", 503)})
    for path in site:
        crawl(api, "pages.test", path)
    assert [item["pages"] for item in items(api, "pages.test")] == [["/hours?…", "/hours"]]


def test_a_page_is_checked_on_request_and_a_rule_that_passes_it_resolves_it(api, origin):
    origin.site(site := dict.fromkeys(("/fixed", "/removed", "/same"), SHELL))
    for path in site:
        crawl(api, "check.test", path)
    origin.site({"/fixed": page(), "/same": SHELL})
    checked = {it["path"]: api.post(f"/attention/{it['id']}/check")["mended"] for it in items(api, "check.test")}
    assert checked == {"/fixed": True, "/removed": True, "/same": False}
    assert [item["path"] for item in items(api, "check.test")] == ["/same"]
    api.gateway.save("policies.yaml", RULES.replace("rules:", "rules:\n  - {path: /same, action: pass}"))
    eventually(lambda: not items(api, "check.test"))


def test_a_problem_of_the_whole_site_is_one_item_which_stays_dismissed(api, origin):
    path = origin.serving(headers=HTML | {"Cache-Control": "no-transform"})
    for number in range(3):
        crawl(api, "whole.test", f"{path}{number}")
    [item] = items(api, "whole.test")
    assert (item["count"], item["path"]) == (3, f"{path}2") and "no_transform: ignore" in item["fix"]
    assert [api("DELETE", f"/attention/{item['id']}").status for _ in range(2)] == [204, 404]
    crawl(api, "whole.test", path)
    assert items(api, "whole.test") == []


def test_a_template_that_stops_matching_is_listed_until_an_edit_fixes_it(api, origin):
    path, broken = origin.serving(), template("stale.test", ".gone")
    api.put("stale.test", broken)
    for _ in range(2):  # the second comes from the cache
        crawl(api, "stale.test", path)
    api.put("stale.test", broken + "  - {role: Boilerplate, selectors: aside, paths: /elsewhere/*}\n", "*")
    [item] = items(api, "stale.test")
    assert (item["kind"], item["path"], item["count"]) == ("template", path, 2) and ".gone" in item["message"]
    api.put("stale.test", template("stale.test", "main"), "*")
    assert items(api, "stale.test") == []


def test_files_are_listed_while_they_do_not_load(api):
    def broken():
        return [(it["file"].rpartition("/")[2], it["line"]) for it in api.get("/attention")["items"] if it["file"]]

    api.gateway.save("policies.yaml", RULES + "  - {action: blok}\n")
    api.gateway.save("templates/bad.test.yml", "host: bad.test\nrulez: []")
    eventually(lambda: sorted(broken()) == [("bad.test.yml", 2), ("policies.yaml", 6)])
    assert items(api, "bad.test")[0]["fix"] == "Did you mean 'rules'?"
    api.gateway.save("policies.yaml", RULES)
    api.gateway.save("templates/bad.test.yml", template("bad.test"))
    eventually(lambda: not broken())


def test_a_drifted_layout_is_listed_until_it_is_forgotten(api, origin):
    def redesigned(extra):
        return page(extra).replace(b"</main>", b"").replace(b"<main>", b"<main></main>")

    for html in (page, redesigned):
        path = origin.script(lambda call, html=html: call.reply(html(f"This one is at {call.path}.")))
        assert any(crawl(api, "drift.test", f"{path}{n}").headers["X-Stylo-Match"] == "hit" for n in range(24))
    [item] = eventually(lambda: items(api, "drift.test"))
    assert item["kind"] == "drift" and "version 2" in item["message"]
    assert api("DELETE", f"/layouts/drift.test/{item['layout']}").status == 204
    assert items(api, "drift.test") == []
