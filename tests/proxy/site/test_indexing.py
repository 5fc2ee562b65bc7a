"""The crawl that fills the site index, through a running gateway."""

import gzip
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from stylo_proxy.site.converter import ALWAYS_COMPARED
from stylo_proxy.site.database import VERSION
from stylo_proxy.site.store import FILE_NAME
from tests.proxy.site.sites import CONFIGURED, QUICK, crawls, stored, texts, titled
from tests.support.gateway import limits, running_gateway
from tests.support.net import AGENT, PATIENCE, PERSON, eventually
from tests.support.origin import HTML, PROSE

OFTEN = QUICK | {"STYLO_INDEX_REFRESH_SECONDS": "0.1"}


def test_one_crawl_serves_all_workers_and_all_gateways_on_a_state_folder(serve, site, tmp_path):
    site.files = {"/": titled("Home", "/a"), "/a": titled("Apples")}
    site.held = "/a"
    flags = (*CONFIGURED, "--workers", "2", "--state", tmp_path / "shared")
    first = serve(site.url, *flags, env=QUICK)
    assert site.reached.wait(PATIENCE)
    (tmp_path / "second").mkdir()
    with running_gateway(tmp_path / "second", site.url, *flags, env=QUICK | limits(conversion_seconds=0.1)) as second:
        assert "unfinished" in eventually(lambda: "Home" in (text := second.get("/sitemap.md", AGENT).text) and text)
        site.release.set()
        first.logged("2 public pages found")
        assert "[Apples]" in second.get("/llms.txt", AGENT).text
    assert site.sent == ["/", "/a"] and site.targets().count("/robots.txt") == 1


def test_comparisons_that_would_slow_the_first_crawl_are_made_by_a_second(serve, site):
    paths = [f"/{number}" for number in range(ALWAYS_COMPARED + 20)]
    slow_to_convert = "<p>Oak gates, <b>iron</b> paddles.</p>" * 50
    site.files = {"/": titled("Home", *paths)} | {path: titled(path, body=slow_to_convert) for path in paths}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    crawls(gateway)
    assert len(crawls(gateway, 2)) == len(site.files)
    assert stored(gateway, lambda store, indexed: len(list(store.comparisons(indexed.id)))) == len(site.files)
    assert (site.sent.count("/"), max(map(site.sent.count, paths))) == (1, 2)


@pytest.mark.parametrize("victim", ["reload", "worker", "crawler"])
def test_an_interrupted_crawl_resumes_without_fetching_its_pages_again(serve, site, victim):
    site.files = {"/": titled("Home", "/a", "/b"), "/a": titled("A"), "/b": titled("B")}
    site.held = "/b"
    gateway = serve(site.url, *CONFIGURED, env=QUICK | {"STYLO_MARKDOWN_URLS": "no"})
    eventually(lambda: site.reached.is_set() and "/a" in stored(gateway))
    site.held = None
    if victim == "reload":
        gateway.reload()
    else:
        os.kill(gateway.workers()[0] if victim == "worker" else max(gateway.converters()), signal.SIGKILL)
    assert list(crawls(gateway)) == ["/", "/a", "/b"]
    assert [site.targets().count(path) for path in ("/", "/a", "/sitemap.xml")] == [1, 1, 1]


def test_a_refresh_is_conditional_and_follows_the_site(serve, site):
    paths = ["/same", "/edited", "/deleted", "/unlinked", "/hidden"]
    site.files = {path: titled(path) for path in paths} | {"/": titled("Home", *paths)}
    site.files |= {"/same": titled("Same", "/deep"), "/deep": titled("Deep")}
    gateway = serve(site.url, *CONFIGURED, env=OFTEN)
    assert len(crawls(gateway)) == 7
    site.files |= {
        "/": titled("Home", "/same", "/edited", "/deleted", "/hidden", "/new"),
        "/edited": titled("Quinces"),
        "/deleted": (b"", 410),
        "/hidden": titled("Hidden", head="<meta name=robots content=noindex>"),
        "/new": titled("New"),
    }
    eventually(lambda: stored(gateway).keys() == {"/", "/same", "/deep", "/edited", "/new"})
    assert "# Quinces" in texts(gateway)["/edited"]
    assert (site.sent.count("/same"), site.sent.count("/deep")) == (1, 1)


def test_a_failing_page_and_those_behind_it_stay(serve, site):
    site.files = {"/": (b"", 302, {"Location": "/home"}), "/home": titled("Home", "/a"), "/a": titled("A")}
    gateway = serve(site.url, *CONFIGURED, env=OFTEN)
    crawls(gateway)
    site.files |= {"/": (b"", 500), "/home": (b"", 500)}
    assert list(crawls(gateway, gateway.log().count("public pages found") + 2)) == ["/home", "/a"]


def test_an_answer_from_before_a_withdrawal_is_not_stored(serve, site):
    site.files = {"/": titled("Home", "/a"), "/a": titled("Secret")}
    site.held = "/a"
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    assert site.reached.wait(PATIENCE)
    site.files["/a"] = (b"", 403)
    assert gateway.get("/a", PERSON).status == 403
    eventually(
        lambda: stored(gateway, lambda store, _: store.db.execute("SELECT 1 FROM urls WHERE state = 0").fetchall())
    )
    site.release.set()
    assert list(crawls(gateway)) == ["/"]


def test_what_a_template_or_a_rule_drops_leaves_before_the_crawl_reaches_it(serve, site):
    note = '<p class="staff">The code of the gate is written on the barn door.</p><p><img src=/map.png alt="A map">'
    site.files = {"/": titled("Home", "/a", body=note), "/a": titled("A")}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    crawls(gateway)
    assert "barn door" in texts(gateway)["/"] and "map.png" in texts(gateway)["/"]
    site.held = "/robots.txt"
    gateway.save("templates/site.test.yaml", "format: 2\nhost: site.test\nedits: [{drop: .staff}]\n")
    assert site.reached.wait(PATIENCE) and texts(gateway) == {}
    site.release.set()
    crawls(gateway, 2)
    assert "barn door" not in texts(gateway)["/"]
    rules = """[{path: /a, action: block}, {types: AiBot, action: extract-markdown, images: false},
        {action: extract-markdown}]"""
    gateway.save("policies.yaml", f"rules: {rules}")
    assert list(crawls(gateway, 3)) == ["/"] and "map.png" not in texts(gateway)["/"]


def test_paid_text_is_left_out_whatever_a_rule_says(serve, site):
    paid = """{"@type": "Article", "isAccessibleForFree": false,
        "hasPart": {"isAccessibleForFree": false, "cssSelector": ".paid"}}"""
    body = "<div class=paid><p>The secret of the blend is a tenth of crab apples.</p></div>"
    site.files = {"/": titled("Home", body=body, head=f'<script type="application/ld+json">{paid}</script>')}
    rules = "rules: [{action: extract-markdown, paywalled: include}]"
    gateway = serve(site.url, *CONFIGURED, files={"policies.yaml": rules}, env=QUICK)
    crawls(gateway)
    assert "crab apples" in gateway.get("/", AGENT).text
    assert PROSE in texts(gateway)["/"] and "crab apples" not in texts(gateway)["/"]


def test_a_restart_fetches_nothing_and_a_new_release_converts_again(site, tmp_path):
    site.files = {"/": titled("Home")}
    rules = {"policies.yaml": "rules: [{types: [AiBot, tool], action: extract-markdown}]"}
    with running_gateway(tmp_path, site.url, *CONFIGURED, files=rules, env=QUICK) as gateway:
        crawls(gateway)
    config = stored(gateway, lambda _, site: site.config)
    with running_gateway(tmp_path, site.url, *CONFIGURED, env=QUICK) as gateway:
        assert "[Home]" in gateway.get("/llms.txt", AGENT).text and site.sent == ["/"]
        stored(
            gateway,
            lambda store, _: store.db.executescript("UPDATE sources SET release = '0'; UPDATE sites SET due_at = 0"),
        )
        eventually(lambda: site.sent == ["/", "/"])
        assert stored(gateway, lambda _, site: site.config) == config


def test_sitemap_indexes_gzip_and_text_are_read(serve, site):
    def xml(kind, *paths):
        entries = "".join(f"<{kind}><loc> http://site.test{path} </loc></{kind}>" for path in paths)
        return f'<all xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</all>'.encode()

    site.files = {path: titled(path) for path in ("/a", "/b", "/c?lang=en&n=1")} | {
        "/robots.txt": b"Sitemap: http://site.test/sitemaps.xml",
        "/sitemaps.xml": xml("sitemap", "/one.xml.gz", "/sitemaps.xml", "/sitemap.txt"),
        "/one.xml.gz": gzip.compress(xml("url", "/a") + b" " * (20 << 20)),
        "/sitemap.txt": b"\xef\xbb\xbfhttp://site.test/b\r\nhttp://other.test/x\nhttp://site.test/c?lang=en&n=1\n",
    }
    assert list(crawls(serve(site.url, *CONFIGURED, env=QUICK))) == ["/a", "/b", "/c?lang=en&n=1"]


def test_a_wiki_with_cookies_and_query_urls_is_indexed(serve, site):
    def wiki(title, canonical, *links):
        headers = HTML | {"Set-Cookie": "DokuWiki=1", "Cache-Control": "no-store, no-cache, private"}
        return titled(title, *links, head=f'<link rel=canonical href="http://site.test{canonical}">'), 200, headers

    start, syntax = "/doku.php?id=start", "/doku.php?id=wiki:syntax"
    actions = [f"{start}&do=edit", "/doku.php?do=login"]
    site.files = {
        "/": (b"", 302, {"Location": "doku.php"}),
        "/doku.php": wiki("Start", "/", start, syntax, *actions),
        start: wiki("Start", "/"),
        syntax: wiki("Syntax", syntax),
    }
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    assert list(crawls(gateway)) == ["/doku.php", syntax]
    assert not set(actions) & set(site.targets())
    link = gateway.get("/llms.txt", AGENT).text.partition("[Syntax](http://site.test")[2].partition(")")[0]
    assert "# Syntax" in gateway.get(link, AGENT).text


def test_a_wikis_redirect_page_is_not_listed_beside_its_target(serve, site):
    canonical = "<link rel=canonical href=/Pressing>"
    pages = {"/Pressing": titled("Pressing"), "/Press": titled("Pressing", head=canonical)}
    pages["/Pressing/2"] = titled("Pressing", head=canonical, body="<p>The cloths are washed in cold water.</p>")
    site.files = pages | {"/": titled("Home", *pages)}
    assert list(crawls(serve(site.url, *CONFIGURED, env=QUICK))) == ["/", "/Pressing", "/Pressing/2"]


def test_a_page_is_not_mistaken_for_a_script_or_for_noindex(serve, site):
    previews = '<meta name=robots content="index, max-image-preview: none">'
    site.files = {"/": titled("Home", "/wiki/Node.js", head=previews), "/wiki/Node.js": titled("Node.js")}
    assert list(crawls(serve(site.url, *CONFIGURED, env=QUICK))) == ["/", "/wiki/Node.js"]


def test_pages_get_their_language_and_their_place_in_the_navigation(serve, site):
    menu = """<nav><ul><li><a href=/guide/index.html>Guide</a><ul><li><a href=/z>Z</a><li><a href=/y>Y</a></ul>
        <li><span>Reference</span><ul><li><a href=/x>X</a></ul><li><a href=/about>About</a></ul></nav>"""
    contents = "<dl><dt><a href=/z1>One</a><dd><dl><dt><a href=/z2>Two</a></dl></dl>"
    site.files = {path: titled(path, menu=menu) for path in ("/guide/index.html", "/x", "/y", "/z1", "/z2", "/aside")}
    site.files |= {"/": titled("Home", menu=menu), "/z": titled("Z", body=contents), "/about": titled("Us", "/aside")}
    pages = crawls(serve(site.url, *CONFIGURED, env=QUICK)).values()
    assert [(page.path, page.parent, page.section) for page in pages] == [
        ("/", "", ""),
        ("/guide/index.html", "/", "Guide"),
        ("/z", "/guide/index.html", "Guide"),
        ("/z1", "/z", "Guide"),
        ("/z2", "/z1", "Guide"),
        ("/y", "/guide/index.html", "Guide"),
        ("/x", "/", "Reference"),
        ("/about", "/", ""),
        ("/aside", "", ""),
    ]
    assert {page.language for page in pages} == {"en-GB"}


@pytest.mark.parametrize(("limit", "value", "count"), [("max_pages", 2, 2), ("max_bytes", 200_000, 2)])
def test_a_crawl_that_reaches_a_limit_says_so(serve, site, limit, value, count):
    long = "".join(f"<p>{number} {PROSE}" for number in range(1000))
    site.files = {"/": titled("Home", "/a", "/b"), "/a": titled("A", body=long), "/b": titled("B")}
    gateway = serve(site.url, *CONFIGURED, env=QUICK | {f"STYLO_INDEX_{limit.upper()}": str(value)})
    assert len(crawls(gateway)) == count and stored(gateway, lambda _, site: site.is_cut)
    assert f"raise index.{limit}" in gateway.log()


def test_a_damaged_index_is_made_again(serve, site):
    site.files = {"/": titled("Home")}
    gateway = serve(site.url, *CONFIGURED, files={f".stylo/{FILE_NAME}": "Not a database. " * 500}, env=QUICK)
    assert gateway.get("/", PERSON).body == site.files["/"]
    assert list(crawls(gateway)) == ["/"] and "is damaged" in gateway.log()


def test_an_index_from_a_newer_release_is_left_alone(serve, site, tmp_path):
    site.files = {"/": titled("Home")}
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
        db.execute(f"PRAGMA user_version = {VERSION + 1}")
    before = (tmp_path / FILE_NAME).read_bytes()
    gateway = serve(site.url, *CONFIGURED, "--state", tmp_path, env=QUICK)
    assert "newer release" in gateway.logged("cannot be used")
    assert [gateway.get(path, AGENT).status for path in ("/", "/llms.txt", "/gone")] == [200, 404, 404]
    assert (tmp_path / FILE_NAME).read_bytes() == before
