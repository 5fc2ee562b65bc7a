"""A host has one index, whatever scheme, port or prefix a visitor names."""

from tests.proxy.site.sites import QUICK, crawls, titled
from tests.support.gateway import ALL_PUBLIC
from tests.support.markdown import links_in
from tests.support.net import AGENT


def test_a_made_up_port_starts_no_second_crawl_and_reaches_no_other_visitor(serve, site):
    shown = '<img src="/map.png" alt="A map"><pre>curl [a](http://site.test:666/a)</pre>'
    site.files = {"/": titled("Home", "/a", "http://site.test/b", body=shown), "/a": titled("A"), "/b": titled("B")}
    gateway = serve(site.url, *ALL_PUBLIC, env=QUICK)
    for host in ("site.test:666", "SITE.test.:667", "site.test"):
        listed = links_in(gateway.get("/llms.txt", AGENT | {"Host": host}).text)
        assert listed == [f"http://{host.lower()}/{name}.md" for name in ("index", "a", "b")]
    text = gateway.get("/llms-full.txt", AGENT).text
    assert [line for line in text.splitlines() if "666" in line] == ["curl [a](http://site.test:666/a)"]
    assert site.targets().count("/robots.txt") == 1


def test_a_named_origin_is_crawled_once_for_every_scheme_and_prefix(serve, site):
    site.files = {"/": titled("Home", "/a"), "/a": titled("A")}
    settings = f"origins: [{{host: site.test, origin: '{site.url}', public_paths: ['/*']}}]"
    flags = "--config", "stylo.yaml", "--trusted-proxy", "127.0.0.1"
    gateway = serve(None, *flags, files={"stylo.yaml": settings}, env=QUICK)
    crawls(gateway)
    for prefix in ("", "/forged"):
        text = gateway.get("/llms-full.txt", AGENT | {"X-Forwarded-Prefix": prefix}).text
        assert links_in(text) == [
            f"http://site.test{prefix}{path}" for path in ("/", "/a", "/a")
        ]  # two in front matter
    assert site.targets().count("/robots.txt") == 1


def test_a_forged_prefix_that_comes_first_gives_way_to_the_real_site(serve, site):
    site.files = {"/": titled("Home", "/a"), "/a": titled("A")}
    gateway = serve(site.url, *ALL_PUBLIC, "--trusted-proxy", "127.0.0.1", env=QUICK)
    gateway.get("/llms.txt", AGENT | {"X-Forwarded-Prefix": "/forged"})
    assert links_in(gateway.get("/llms.txt", AGENT).text) == ["http://site.test/index.md", "http://site.test/a.md"]
    gateway.get("/llms.txt", AGENT | {"X-Forwarded-Prefix": "/again"})
    assert site.targets().count("/robots.txt") == 2


def test_a_port_that_the_origin_refuses_gives_way_to_the_real_site(serve, site):
    site.files = {"/": titled("Home")}
    answer = site.fallback
    site.fallback = lambda call: answer(call) if call.headers["Host"] == "site.test" else call.reply(b"", 404)
    gateway = serve(site.url, *ALL_PUBLIC, env=QUICK)
    assert gateway.get("/llms.txt", AGENT | {"Host": "site.test:666"}).status == 404
    assert links_in(gateway.get("/llms.txt", AGENT).text) == ["http://site.test/index.md"]
