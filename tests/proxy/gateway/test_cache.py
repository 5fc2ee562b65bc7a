"""The Markdown cache saves work without ever changing an answer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import count

import pytest

from stylo_proxy.conversion.cache import ENTRY_OVERHEAD, ConversionCache
from tests.support.net import AGENT, CRAWLER, PATIENCE, eventually
from tests.support.origin import FOOTER, HTML, PROSE, page

FRESH = HTML | {"Cache-Control": "max-age=600"}
LONG_AGO, FAR_OFF = "Mon, 01 Jan 2024 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"


def editions(origin, headers):
    """A page that is different each time, from a careless origin that answers 304 to any conditional request."""
    numbers = count(1)

    def script(call):
        if call.headers["If-None-Match"] or call.headers["If-Modified-Since"]:
            return call.reply(status=304, headers={})
        return call.reply(page(f"Edition {next(numbers)}."), headers=HTML | headers)

    return origin.script(script)


def edition(reply):
    assert reply.is_markdown
    return int(reply.text.partition("Edition ")[2].partition(".")[0])


@pytest.mark.parametrize(
    ("headers", "revalidated"),
    [
        ({"ETag": '"v1"'}, True),
        ({"ETag": 'W/"v1"', "Cache-Control": "no-cache", "Last-Modified": LONG_AGO}, True),
        ({"Cache-Control": "public, max-age=600"}, False),
        ({"Cache-Control": "s-maxage=31536000"}, False),
        ({"Expires": FAR_OFF}, False),
        ({"Last-Modified": LONG_AGO}, False),
        ({"ETag": '"v1"', "Cache-Control": "no-store"}, False),
        ({"ETag": '"v1"', "Cache-Control": "private"}, False),
        ({"ETag": '"v1"', "Set-Cookie": "a=1"}, False),
        ({"ETag": '"v1"', "Vary": "*"}, False),
    ],
)
def test_the_origin_is_asked_every_time_and_only_an_etag_makes_that_conditional(gateway, origin, headers, revalidated):
    path = editions(origin, headers)
    assert [edition(gateway.get(path, CRAWLER)) for _ in range(2)] == [1, 1 if revalidated else 2]
    assert len(origin.calls[path]) == 2


@pytest.mark.parametrize("name", ["Cookie", "Authorization", "Remote-User", "X-Forwarded-User", "X-Tenant"])
def test_a_request_with_an_unknown_header_neither_stores_nor_uses_an_etag(gateway, origin, name):
    path = editions(origin, {"ETag": '"v1"'})
    personal = CRAWLER | {name: "a"}
    assert [edition(gateway.get(path, each)) for each in (personal, personal, CRAWLER, personal)] == [1, 2, 3, 4]
    assert edition(gateway.get(path, CRAWLER)) == 3


def test_a_304_is_trusted_only_for_a_repeat_of_the_same_request(serve, origin):
    gateway = serve(origin.url, "--trusted-proxy", "127.0.0.1")
    path = editions(origin, {"ETag": '"v1"'})
    variants = [
        ("", {}),
        ("?", {}),
        ("?a", {}),
        ("", {"Host": "other.test"}),
        ("", {"X-Forwarded-Proto": "https"}),
        ("", {"X-Forwarded-Host": "third.test"}),
        ("", {"Accept-Language": "fr"}),
        ("", {"X-Forwarded-For": "198.51.100.7"}),
        ("", {"X-Forwarded-For": "203.0.113.9"}),
    ]
    for number, (query, headers) in enumerate(variants, 1):
        replies = [gateway.get(path + query, CRAWLER | headers | {"X-Request-Id": n}) for n in range(2)]
        assert list(map(edition, replies)) == [number, number]


def test_an_outsider_does_not_get_the_page_that_an_insider_fetched(gateway, origin):
    def script(call):
        is_inside = call.headers["X-Forwarded-For"] == "198.51.100.7"
        call.reply(page(), 200 if is_inside else 403, FRESH)

    path = origin.script(script)
    assert gateway.get(path, CRAWLER | {"X-Forwarded-For": "198.51.100.7"}).is_markdown
    assert gateway.get(path, CRAWLER | {"X-Forwarded-For": "203.0.113.9"}).status == 403


@pytest.mark.parametrize(("headers", "last_match"), [({}, "hit"), ({"Remote-User": "a"}, "novel")])
def test_layouts_are_learned_from_anonymous_requests_only(gateway, origin, headers, last_match):
    path = editions(origin, {})
    client = CRAWLER | headers | {"Host": f"{last_match}.test"}
    assert [gateway.get(f"{path}{n}", client).headers["X-Stylo-Match"] for n in range(8)][-1] == last_match


def test_an_edit_shows_at_once_and_cookies_are_never_replayed(gateway, origin):
    current = {"etag": '"1"', "text": "Edition 1.", "extra": {}}

    def script(call):
        if call.headers["If-None-Match"] == current["etag"]:
            call.reply(status=304, headers=current["extra"])
        else:
            call.reply(page(current["text"]), headers=FRESH | {"ETag": current["etag"]})

    path = origin.script(script)
    assert [edition(gateway.get(path, CRAWLER)) for _ in range(2)] == [1, 1]
    assert [seen.headers["If-None-Match"] for seen in origin.calls[path]] == [None, '"1"']
    current["extra"] = {"Set-Cookie": "first=1"}
    assert gateway.get(path, CRAWLER).headers["Set-Cookie"] == "first=1"
    current["extra"] = {}
    assert "Set-Cookie" not in gateway.get(path, CRAWLER).headers
    current.update(etag='"2"', text="Edition 2.")
    assert edition(gateway.get(path, CRAWLER)) == 2


def test_a_304_that_forbids_conversion_is_obeyed_at_once(gateway, origin):
    def script(call):
        if len(origin.calls[path]) == 1:
            return call.reply(page(), headers=HTML | {"ETag": '"1"'})
        headers = {"ETag": '"1"', "Cache-Control": "no-transform"}
        if call.headers["If-None-Match"]:
            return call.reply(status=304, headers=headers)
        return call.reply(page(), headers=HTML | headers)

    path = origin.script(script)
    assert gateway.get(path, CRAWLER).is_markdown
    assert gateway.get(path, CRAWLER).body == page()


def test_a_validator_from_the_second_of_the_change_is_not_trusted(gateway, origin):
    now = formatdate(usegmt=True)
    path = origin.serving(headers=HTML | {"Date": now, "Last-Modified": now, "ETag": '"same-second"'})
    for _ in range(2):
        gateway.get(path, CRAWLER)
    assert "If-None-Match" not in origin.calls[path][1].headers


def test_a_page_that_goes_away_is_not_served_from_memory(gateway, origin):
    status = [200]
    path = origin.script(lambda call: call.reply(page(), status[0], FRESH | {"ETag": '"v1"'}))
    assert gateway.get(path, CRAWLER).is_markdown
    status[0] = 410
    assert gateway.get(path, CRAWLER).status == 410


def test_a_conversion_is_reused_only_for_the_same_bytes_and_charset(gateway, origin):
    charset = ["windows-1252"]
    body = page("Sign: é.").replace("é".encode(), b"\xe9")
    path = origin.script(lambda call: call.reply(body, headers={"Content-Type": f"text/html; charset={charset[0]}"}))
    before = gateway.metric("stylo_markdown_total", cache="unchanged")
    assert all("Sign: é." in gateway.get(path, CRAWLER).text for _ in range(3))
    charset[0] = "windows-1251"
    assert "Sign: й." in gateway.get(path, CRAWLER).text
    assert (len(origin.calls[path]), gateway.metric("stylo_markdown_total", cache="unchanged") - before) == (4, 2)


def test_simultaneous_requests_each_reach_the_origin(gateway, origin):
    numbers, everyone = count(1), threading.Barrier(8, timeout=PATIENCE)

    def script(call):
        number = next(numbers)
        everyone.wait()
        call.reply(page(f"Edition {number}."), headers=FRESH)

    path = origin.script(script)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(map(edition, pool.map(gateway.get, [path] * 8, [CRAWLER] * 8))) == list(range(1, 9))


def test_profiles_rules_and_templates_take_effect_on_an_unchanged_page(serve, origin):
    rules = (
        "rules:\n- {accept: markdown, action: extract-markdown, profile: agent-navigation}\n"
        "- {types: AiBot, action: %s}"
    )
    gateway, path = (
        serve(origin.url, files={"policies.yaml": rules % "extract-markdown"}),
        origin.serving(headers=FRESH),
    )
    assert PROSE in gateway.get(path, CRAWLER).text and PROSE not in gateway.get(path, AGENT).text
    assert PROSE in gateway.get(path, CRAWLER).text and gateway.metric("stylo_markdown_total", cache="unchanged") == 1
    gateway.save("templates/site.test.yaml", "host: site.test\nrules: [{role: MainContent, selectors: [.visiting]}]")
    eventually(lambda: FOOTER in gateway.get(path, CRAWLER).text)
    gateway.save("policies.yaml", rules % "pass")
    eventually(lambda: gateway.get(path, CRAWLER).body == page())


def test_the_table_drops_the_least_recently_used_to_stay_within_its_bytes():
    cache = ConversionCache(3 * (1000 + ENTRY_OVERHEAD))
    for key in "abc":
        cache.put(key, bytes(1000))
    cache.get("a", bytes)
    cache.put("d", bytes(1000))
    cache.put("larger than the cache", bytes(5000))
    assert [key for key in [*"abcd", "larger than the cache"] if cache.get(key, bytes)] == ["a", "c", "d"]
