"""The gateway serves the index's Markdown only for a conversion that would give the same."""

from tests.proxy.site.sites import CONFIGURED, QUICK, crawls, titled
from tests.support.net import AGENT, CRAWLER

HEAD = '<link rel=canonical href="/apples"><meta name=tdm-reservation content=1>'


def test_an_indexed_page_is_not_converted_again_and_its_response_is_the_same(serve, site):
    site.files = {"/": titled("Home", "/apples"), "/apples": titled("Apples", head=HEAD)}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    crawls(gateway)
    reused = gateway.get("/apples", AGENT)
    assert "cache unchanged" in gateway.logged("/apples")

    plain = serve(site.url, *CONFIGURED, env={"STYLO_LLMS_TXT": "false"})
    converted = plain.get("/apples", AGENT)
    assert "cache miss" in plain.logged("/apples")
    pointer = "> To list or search this site's pages, see [llms.txt](http://site.test/llms.txt).\n\n"
    assert reused.text.replace(pointer, "") == converted.text
    for name in ("Link", "TDM-Reservation", "X-Original-Tokens"):
        assert reused.headers[name] == converted.headers[name] is not None


def test_other_html_or_other_options_are_converted(serve, site):
    site.files = {"/": titled("Home", "/apples", "/pears"), "/apples": titled("Apples"), "/pears": titled("Pears", "/")}
    rules = """version: 1
rules:
  - {names: [GPTBot], action: extract-markdown, links: false}
  - {accept: markdown, action: extract-markdown}
"""
    gateway = serve(site.url, *CONFIGURED, env=QUICK, files={"policies.yaml": rules})
    assert "/pears" in crawls(gateway)
    site.files["/apples"] = titled("Quinces")
    assert "# Quinces" in gateway.get("/apples", AGENT).text
    assert "[on]" in gateway.get("/pears", AGENT).text
    assert "[on]" not in gateway.get("/pears", CRAWLER).text
