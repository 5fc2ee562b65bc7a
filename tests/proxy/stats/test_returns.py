"""What the site gets back: visits from assistants, missing paths, and crawlers that disobey robots.txt."""

import threading

from tests.support.api import Api
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, eventually
from tests.support.origin import page

RULES = """rules:
  - {path: /hidden, action: block, status: 404}
  - {name: asked, accept: markdown, action: extract-markdown}
  - {name: ai, types: [AiBot], action: extract-markdown}
"""
OPTIONS = {"files": {"policies.yaml": RULES}, "env": {"STYLO_CHECK_ROBOTS": "true"}}
ROBOTS = b"User-agent: *\nDisallow: /private\nDisallow: /hidden\nDisallow: /*?print\n"
FROM_CHATGPT = PERSON | {"Referer": "https://chatgpt.com/c/hunter2"}


def violations(api):
    rows = api.get("/statistics")["robots_violations"]
    return [(it["name"], it["requests"], it["served"], [each["path"] for each in it["paths"]]) for it in rows]


def test_visits_from_assistants_are_counted_and_nothing_else_of_them_is_kept(serve, origin):
    api = Api(gateway := serve(origin.url, "--trusted-proxy", "127.0.0.1", **OPTIONS))
    origin.site({"/read": page(), "/moved": (b"", 301, {"Location": "/read"})})
    person = FROM_CHATGPT | {"X-Forwarded-For": "203.0.113.77"}
    gateway.follow("/moved?utm_source=chatgpt.com&token=hunter2", person)
    gateway.get("/invented", person)
    gateway.get("/read?utm_source=perplexity", PERSON)
    gateway.get("/read", PERSON | {"Referer": "https://www.google.com/"})
    gateway.get("/robots.txt?utm_source=chatgpt.com", CRAWLER)
    seen = api.get("/statistics")
    assert seen["referrals"] == [
        {"assistant": "ChatGPT", "visits": 2, "not_found": 1},
        {"assistant": "Perplexity", "visits": 1, "not_found": 0},
    ]
    stored = (gateway.folder / ".stylo/statistics.sqlite3").read_bytes()
    assert b"ChatGPT" in stored
    assert not [text for text in (b"hunter2", b"203.0.113", b"/read", b"/invented", b"Firefox") if text in stored]
    assert "hunter2" not in gateway.log()


def test_missing_paths_are_listed_as_agents_asked_for_them(serve, origin):
    api = Api(gateway := serve(origin.url, **OPTIONS))
    origin.site({"/there.html": page(), "/gone": (b"", 410)})
    for path in ("/pricing?key=hunter2", "/pricing", "/gone", "/hidden", "/robots.txt", "/there.html?stylo=section:no"):
        gateway.get(path, CRAWLER)
    gateway.get("/pricing", AGENT)
    assert [gateway.follow(path, AGENT).status for path in ("/docs/api.md", "/there.md")] == [404, 200]
    gateway.get("/mistyped", PERSON)
    gateway.get("/wp-login.php", {"User-Agent": "python-requests/2.32"})
    missing = api.get("/statistics")["not_found"]
    assert [(it["path"], it["requests"]) for it in missing] == [("/pricing", 3), ("/docs/api.md", 1), ("/gone", 1)]
    assert missing[0]["clients"] == [{"name": "GPTBot", "requests": 2}, {"name": "curl", "requests": 1}]


def test_crawlers_that_disobey_robots_txt_are_listed_and_no_request_waits_for_it(serve, origin):
    api = Api(gateway := serve(origin.url, **OPTIONS))
    released = threading.Event()
    origin.site({"/private": page(), "/open": page()}, lambda call: released.wait(PATIENCE) and call.reply(ROBOTS))
    origin.calls.clear()
    gateway.get("/private", CRAWLER)
    eventually(lambda: origin.calls["/robots.txt/"])
    statuses = [gateway.get(path, CRAWLER).status for path in ("/private", "/open", "/hidden", "/open?print=hunter2")]
    assert statuses == [200, 200, 404, 200] and violations(api) == []
    released.set()
    eventually(lambda: violations(api) == [("GPTBot", 4, 3, ["/private", "/hidden", "/open"])])
    [asked] = origin.calls["/robots.txt/"]
    assert (asked.headers["Host"], asked.headers["User-Agent"]) == ("site.test", "stylo-statistics")
    assert b"hunter2" not in (gateway.folder / ".stylo/statistics.sqlite3").read_bytes()


def test_two_replicas_on_valkey_give_the_same_sums(serve, origin, valkey):
    replicas = [Api(serve(origin.url, "--store", valkey.url, **OPTIONS)) for _ in range(2)]
    origin.site({"/robots.txt": ROBOTS, "/private": page(), "/open": page()})
    saved = 0
    for api in (*replicas, replicas[0]):
        api.gateway.get("/open", FROM_CHATGPT)
        api.gateway.get("/hidden", PERSON)
        api.gateway.get("/missing", CRAWLER)
        saved += len(page()) - len(api.gateway.get("/private", CRAWLER).body)
    for api in replicas:
        eventually(lambda api=api: violations(api) == [("GPTBot", 3, 3, ["/private"])])
    for api in replicas:
        seen = api.get("/statistics?range=30d")
        expected = {"requests": 12, "people": 6, "ai": 6, "markdown": 3, "people_refused": 3, "bytes_saved": saved}
        assert expected.items() <= seen["totals"].items() and seen["warning"] is None
        assert [(it["name"], it["requests"]) for it in seen["crawlers"]] == [("GPTBot", 6)]
        assert [(it["path"], it["requests"]) for it in seen["not_found"]] == [("/missing", 3)]
        assert seen["referrals"] == [{"assistant": "ChatGPT", "visits": 3, "not_found": 0}]
        assert len(api.get("/decisions")["decisions"]) == 9
        assert not (api.gateway.folder / ".stylo/statistics.sqlite3").exists()
