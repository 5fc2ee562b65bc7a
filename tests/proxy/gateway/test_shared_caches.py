"""Real caches in front never hand Markdown to a person."""

import tempfile
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path

import pytest

from tests.support.gateway import running_gateway
from tests.support.net import AGENT, CRAWLER, PERSON, eventually, fetch, free_port
from tests.support.origin import HTML, page
from tests.support.programs import Server, need, nginx

RULES = """rules:
- {path: '*/respect', accept: markdown, action: extract-markdown, cache: {mode: respect}}
- {path: '*/override', accept: markdown, action: extract-markdown, cache: {mode: override, max_age: 300}}
- {path: '*/respect', types: AiBot, action: extract-markdown, cache: {mode: respect}}
- {path: '*/override', types: AiBot, action: extract-markdown, cache: {mode: override, max_age: 300}}
- {path: '*/by-agent', types: AiBot, action: extract-markdown, cache: {mode: respect}, vary_by_bot_type: true}
- {accept: markdown, action: extract-markdown}
- {types: AiBot, action: extract-markdown}
"""
EAGER = {"Cache-Control": "public, max-age=600", "Surrogate-Control": "max-age=600", "X-Accel-Expires": "600"}
# ChatGPT-User sends a browser's Accept, so Vary: Accept alone cannot tell it from a person.
LOOKALIKE = CRAWLER | {"Accept": PERSON["Accept"]}


@contextmanager
def nginx_cache(folder, port, gateway):
    http = f"""proxy_cache_path {folder}/cache keys_zone=pages:1m;
        server {{ listen 127.0.0.1:{port}; location / {{
            proxy_pass {gateway.url}; proxy_set_header Host $host;
            proxy_cache pages; proxy_cache_valid 200 10m; }} }}"""
    with nginx(folder, port, http):
        yield


@contextmanager
def varnish(folder, port, gateway):
    flags = "-F", "-j", "none", "-T", "none", "-s", "malloc,16m", "-n", f"{folder}/work"
    with Server([need("varnishd"), *flags, "-a", f"127.0.0.1:{port}", "-b", f"127.0.0.1:{gateway.port}"], port, folder):
        yield


@pytest.fixture(scope="module", params=[nginx_cache, varnish])
def front(request, origin):
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_gateway(Path(folder), origin.url, files={"policies.yaml": RULES}) as gateway,
        request.param(folder, port, gateway),
    ):
        eventually(lambda: fetch(port, origin.serving()).status == 200)
        yield port, gateway


@pytest.mark.parametrize("rule", ["private", "respect", "override", "by-agent"])
@pytest.mark.parametrize("headers", [{}, EAGER], ids=["silent", "eager"])
def test_in_any_order_of_visitors_a_person_gets_html(front, origin, rule, headers):
    port, _ = front
    for order in permutations([PERSON, CRAWLER, AGENT, LOOKALIKE]):
        path = origin.serving(headers=HTML | headers) + rule
        for client in order * 2:
            reply = fetch(port, path, client)
            if client is PERSON:
                assert reply.body == page()
            elif client is not LOOKALIKE or rule == "by-agent":
                assert reply.is_markdown


@pytest.mark.parametrize(("rule", "client"), [("private", PERSON), ("respect", AGENT), ("by-agent", CRAWLER)])
def test_the_cache_in_front_really_keeps_what_it_may(front, origin, rule, client):
    port, gateway = front
    path, before = origin.serving(headers=HTML | EAGER) + rule, gateway.metric("stylo_requests_total")
    for _ in range(3):
        fetch(port, path, client)
    assert gateway.metric("stylo_requests_total") - before == 1
