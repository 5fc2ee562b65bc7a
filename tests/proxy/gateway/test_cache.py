"""The Markdown cache saves work without ever changing an answer."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import count

import pytest

from stylo_proxy.gateway.markdown.cache import ENTRY_OVERHEAD, Cache
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, eventually
from tests.support.origin import FOOTER, HTML, PROSE, page

FRESH = HTML | {"Cache-Control": "max-age=600"}
LONG_AGO, FAR_OFF = "Mon, 01 Jan 2024 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"


def editions(origin, headers, wait=0):
    """A page that is different each time."""
    numbers = count(1)

    def script(call):
        number = next(numbers)
        time.sleep(wait)
        call.reply(page(f"Edition {number}."), headers=HTML | headers)

    return origin.script(script)


def edition(reply):
    assert reply.is_markdown
    return int(reply.text.partition("Edition ")[2].partition(".")[0])


@pytest.mark.parametrize(
    ("headers", "kept"),
    [
        ({"Cache-Control": "public, max-age=600"}, True),
        ({"Cache-Control": 'MAX-AGE="600"'}, True),
        ({"Cache-Control": "max-age=0, s-maxage=600"}, True),
        ({"Expires": FAR_OFF}, True),
        ({"Cache-Control": "max-age=600", "Vary": "Accept-Encoding"}, True),
        ({}, False),
        ({"Cache-Control": "public", "Last-Modified": LONG_AGO}, False),
        ({"Cache-Control": "max-age=600, s-maxage=0"}, False),
        ({"Cache-Control": "max-age=soon", "Expires": FAR_OFF}, False),
        ({"Expires": "0"}, False),
        ({"Cache-Control": "max-age=600", "Age": "600"}, False),
        ({"Cache-Control": "max-age=600", "Date": LONG_AGO}, False),
        ({"Cache-Control": "max-age=600, no-cache"}, False),
        ({"Cache-Control": "max-age=600, no-store"}, False),
        ({"Cache-Control": "max-age=600, private"}, False),
        ({"Cache-Control": "max-age=600", "Set-Cookie": "a=1"}, False),
        ({"Cache-Control": "max-age=600", "Vary": "*"}, False),
        ({"Cache-Control": "max-age=600", "Vary": "X-Forwarded-For"}, False),
    ],
)
def test_only_explicit_public_freshness_spares_the_origin(gateway, origin, headers, kept):
    path = editions(origin, headers)
    assert [edition(gateway.get(path, CRAWLER)) for _ in range(2)] == [1, 1 if kept else 2]


def test_freshness_runs_out(gateway, origin):
    path = editions(origin, {"Cache-Control": "max-age=1"})
    eventually(lambda: edition(gateway.get(path, CRAWLER)) == 2)


def test_a_write_or_a_clients_no_cache_reaches_the_origin(gateway, origin):
    path = editions(origin, FRESH)
    assert edition(gateway.get(path, CRAWLER)) == 1
    assert edition(gateway.get(path, CRAWLER | {"Cache-Control": "no-cache"})) == 2
    gateway.get(path, PERSON, "POST", b"edit")
    assert [edition(gateway.get(path, CRAWLER)) for _ in range(2)] == [4, 4]


@pytest.mark.parametrize("credential", ["Cookie", "Authorization", "X-Api-Key", "Cf-Access-Jwt-Assertion"])
def test_requests_with_credentials_neither_fill_nor_use_it(gateway, origin, credential):
    path = editions(origin, {"Cache-Control": "public, max-age=600"})
    clients = [CRAWLER | {credential: "a"}, CRAWLER, CRAWLER | {credential: "a"}, CRAWLER]
    assert [edition(gateway.get(path, client)) for client in clients] == [1, 2, 3, 2]


def test_hosts_schemes_queries_and_varied_headers_are_kept_apart(serve, origin):
    gateway, path = (
        serve(origin.url, "--trusted-proxy", "127.0.0.1"),
        editions(origin, FRESH | {"Vary": "Accept-Language"}),
    )
    variants = [
        ("", {}),
        ("?", {}),
        ("?a", {}),
        ("", {"Host": "other.test"}),
        ("", {"X-Forwarded-Proto": "https"}),
        ("", {"X-Forwarded-Host": "third.test"}),
        ("", {"Accept-Language": "fr"}),
    ]
    for number, (query, headers) in enumerate(variants, 1):
        assert [edition(gateway.get(path + query, CRAWLER | headers)) for _ in range(2)] == [number, number]


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
def test_validators_are_used_and_cookies_are_never_replayed(gateway, origin, validator, condition):
    current = {"value": LONG_AGO, "text": "Edition 1.", "extra": {}}

    def script(call):
        if call.headers[condition] == current["value"]:
            call.reply(status=304, headers=current["extra"])
        else:
            call.reply(page(current["text"]), headers=HTML | {validator: current["value"]})

    path = origin.script(script)
    assert [edition(gateway.get(path, CRAWLER)) for _ in range(2)] == [1, 1]
    assert [seen.headers[condition] for seen in origin.calls[path]] == [None, LONG_AGO]
    current["extra"] = {"Set-Cookie": "first=1"}
    assert gateway.get(path, CRAWLER).headers["Set-Cookie"] == "first=1"
    current["extra"] = {}
    assert "Set-Cookie" not in gateway.get(path, CRAWLER).headers
    current.update(value=LONG_AGO.replace("00:00:00", "00:00:01"), text="Edition 2.")
    assert edition(gateway.get(path, CRAWLER)) == 2


def test_a_validator_from_the_second_of_the_change_is_not_trusted(gateway, origin):
    now = formatdate(usegmt=True)
    path = origin.serving(headers=HTML | {"Date": now, "Last-Modified": now, "ETag": '"same-second"'})
    for _ in range(2):
        gateway.get(path, CRAWLER)
    assert "If-None-Match" not in origin.calls[path][1].headers


def test_a_page_that_goes_away_is_not_served_from_memory(gateway, origin):
    status = [200]
    path = origin.script(lambda call: call.reply(page(), status[0], HTML | {"ETag": '"v1"'}))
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


def test_concurrent_misses_merge_when_the_response_is_storable(gateway, origin):
    path = editions(origin, FRESH, wait=0.5)
    with ThreadPoolExecutor(8) as pool:
        assert set(map(edition, pool.map(gateway.get, [path] * 8, [CRAWLER] * 8))) == {1}


@pytest.mark.parametrize("headers", [{}, {"Cache-Control": "private, max-age=600"}])
def test_otherwise_each_gets_its_own_and_they_do_not_queue(gateway, origin, headers):
    numbers, all_the_rest = count(1), threading.Barrier(7, timeout=PATIENCE)

    def script(call):
        if (number := next(numbers)) == 1:
            time.sleep(0.3)
        else:
            all_the_rest.wait()
        call.reply(page(f"Edition {number}."), headers=HTML | headers)

    path = origin.script(script)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(map(edition, pool.map(gateway.get, [path] * 8, [CRAWLER] * 8))) == list(range(1, 9))


def test_profiles_rules_and_templates_take_effect_on_a_fresh_page(serve, origin):
    rules = (
        "rules:\n- {accept: markdown, action: extract-markdown, profile: agent-navigation}\n"
        "- {types: AiBot, action: %s}"
    )
    gateway, path = (
        serve(origin.url, files={"policies.yaml": rules % "extract-markdown"}),
        origin.serving(headers=FRESH),
    )
    assert PROSE in gateway.get(path, CRAWLER).text and PROSE not in gateway.get(path, AGENT).text
    gateway.save("templates/site.test.yaml", "host: site.test\nrules: [{role: MainContent, selectors: [.visiting]}]")
    eventually(lambda: FOOTER in gateway.get(path, CRAWLER).text)
    gateway.save("policies.yaml", rules % "pass")
    eventually(lambda: gateway.get(path, CRAWLER).body == page())


def test_the_table_drops_the_least_recently_used_to_stay_within_its_bytes():
    cache = Cache(3 * (1000 + ENTRY_OVERHEAD))
    for key in "abc":
        cache.put(key, bytes(1000))
    cache.peek("a", bytes)
    cache.put("d", bytes(1000))
    cache.put("larger than the cache", bytes(5000))
    assert [key for key in [*"abcd", "larger than the cache"] if cache.peek(key, bytes)] == ["a", "c", "d"]
