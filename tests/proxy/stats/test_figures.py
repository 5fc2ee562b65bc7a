"""Savings, refusals and dry runs, as the API and the metrics of a real gateway give them."""

import pytest

from tests.support.api import Api
from tests.support.gateway import ALL_PUBLIC
from tests.support.net import AGENT, CRAWLER, PERSON
from tests.support.origin import page

# Markdown has absolute links, so it is larger than this page's HTML.
GROWING = page("".join(f'See <a href="{number}.html">note {number}</a> as well. ' for number in range(60)))
PADDED = page(head=f"<style>{'p{color:red}' * 2000}</style>")
MARKDOWN_RULES = """
  - {name: asked, accept: markdown, action: extract-markdown}
  - {name: ai, types: [AiBot], action: extract-markdown}
"""


def saved_tokens(reply):
    return int(reply.headers["X-Original-Tokens"]) - int(reply.headers["X-Markdown-Tokens"])


def dry_runs(api):
    return {each["rule"]: each["requests"] for each in api.get("/statistics")["dry_run"]}


def test_savings_are_net_of_pages_that_grew_and_count_what_was_sent(serve, origin):
    api = Api(gateway := serve(origin.url, *ALL_PUBLIC))
    origin.site({"/a/long/way/down/grows": GROWING, "/shrinks": PADDED})
    grown = gateway.get("/a/long/way/down/grows", CRAWLER)
    assert saved_tokens(grown) < 0
    totals = api.get("/statistics")["totals"]
    assert (totals["tokens_saved"], totals["bytes_saved"]) == (saved_tokens(grown), len(GROWING) - len(grown.body))
    assert gateway.metric("stylo_saved_tokens_total") == 0, "a counter never falls"

    shrunk = gateway.get("/shrinks.md", CRAWLER)  # its links are rewritten, which lengthens them
    seen = api.get("/statistics")
    tokens = saved_tokens(grown) + saved_tokens(shrunk)
    size = len(GROWING + PADDED) - len(grown.body + shrunk.body)
    assert (seen["totals"]["tokens_saved"], seen["totals"]["bytes_saved"]) == (tokens, size)
    assert [each["tokens_saved"] for each in seen["paths"]] == [saved_tokens(grown), saved_tokens(shrunk)]
    for unit, saved in (("tokens", tokens), ("bytes", size)):
        assert gateway.metric(f"stylo_saved_{unit}_total") == saved
        assert gateway.metric(f"stylo_html_{unit}_total") - gateway.metric(f"stylo_markdown_{unit}_total") == saved


def test_refused_people_are_counted_apart_from_refused_bots(serve, origin):
    rules = "rules:\n  - {path: /closed, action: block}\n  - {path: /slow, action: throttle, limit: 1/hour}"
    api = Api(serve(origin.url, files={"policies.yaml": rules}))
    for path, client in [("/closed", PERSON), ("/closed", CRAWLER), *[("/slow", PERSON)] * 3, ("/slow", AGENT)]:
        api.gateway.get(path, client)
    totals = api.get("/statistics")["totals"]
    assert [totals[name] for name in ("blocked", "throttled", "people_refused", "bots_refused")] == [2, 3, 3, 2]


@pytest.mark.parametrize("whole_policy", [False, True])
def test_a_throttle_in_dry_run_counts_the_markdown_urls_that_it_would_refuse(serve, origin, whole_policy):
    origin.site({"/guide.html": page()})
    globs = {"all": "/*", "md": "/*.md", "first-page": "/guide", "second-page": "/guide.html"}
    text = f"dry_run: {whole_policy}\nrules:"
    for name, glob in globs.items():
        text += f"\n  - {{name: {name}, path: '{glob}', action: throttle, limit: 1/hour, dry_run: {not whole_policy}}}"
    api = Api(serve(origin.url, *ALL_PUBLIC, files={"policies.yaml": text + MARKDOWN_RULES}))
    assert {api.gateway.get("/guide.md", CRAWLER).status for _ in range(3)} == {404 if whole_policy else 200}
    assert dry_runs(api) == dict.fromkeys(globs, 2) | ({"ai": 3} if whole_policy else {})


def test_a_dry_run_counts_at_the_markdown_url_of_a_missing_page_and_once_across_a_redirect(serve, origin):
    origin.site({"/private": page()})
    trials = """rules:
  - {name: no-md, path: '/*.md', action: block, dry_run: true}
  - {name: no-private, path: /private, action: block, dry_run: true}
  - {name: slow, path: /docs/missing, action: throttle, limit: 1/hour, dry_run: true}"""
    api = Api(serve(origin.url, "--public-path", "/docs/*", files={"policies.yaml": trials + MARKDOWN_RULES}))
    assert [api.gateway.get("/docs/missing.md", CRAWLER).status for _ in range(3)] == [404] * 3
    assert api.gateway.follow("/private.md", CRAWLER).is_markdown
    assert dry_runs(api) == {"no-md": 4, "slow": 2, "no-private": 1}
