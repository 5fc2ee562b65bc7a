"""/llms.txt and the other lists, and Content-Signal."""

import asyncio
import os
import threading
from contextlib import ExitStack

import pytest
from llms_txt import parse_llms_file

from stylo_proxy.gateway.site_lists import MAX_STREAMS
from stylo_proxy.settings import Settings
from stylo_proxy.site.reader import IndexReader, IndexUnavailable
from stylo_proxy.site.store import MAX_ASKED_SITES, IndexStore
from tests.support.gateway import ALL_PUBLIC, limits
from tests.support.markdown import links_in, parsed
from tests.support.net import AGENT, CRAWLER, PATIENCE, PERSON, connect, eventually
from tests.support.origin import HTML, PROSE, ScriptedOrigin
from tests.support.programs import children_of

RULES = """rules:
- {path: /closed, action: pass}
- {path: /people, types: AiBot, action: block}
- {accept: markdown, action: extract-markdown}
"""
LISTS = ("/llms.txt", "/llms-full.txt", "/sitemap.md")
NASTY = "*A* [b](http://c.test) &lt;i&gt; `d`"


def titled(title, description="", head="", links=()):
    anchors = "".join(f'<a href="{link}">on</a> ' for link in links)
    head += f'<title>{title}</title><meta name="description" content="{description}">'
    return f"<head>{head}</head><main><h1>{title}</h1><p>{PROSE} {anchors}</p></main>".encode()


LINKED = {
    "/about": titled("About", "Who we are"),
    "/how-to/press": titled(NASTY, f"One\n# two {NASTY}"),
    "/about/": titled("About", "Who we are"),
    "/people": titled("People"),
    "/closed": titled("Closed"),
    "/noindex": titled("Noindex", head='<meta name=robots content=follow><meta name=robots content="NoIndex">'),
    "/tagged": (titled("Tagged"), 200, HTML | {"X-Robots-Tag": "noindex"}),
    "/disallowed": titled("Disallowed"),
}
SITEMAP = b'<urlset xmlns="x"><url><loc>http://site.test/how-to/pick</loc></url></urlset>'
FILES = LINKED | {
    "/": titled("Orchard", "Cider and perry", links=[*LINKED, "/query?a=1", "/moved"]),
    "/robots.txt": b"User-agent: *\nDisallow: /disallowed\n\nUser-agent: stylo-warm\nAllow: /\n",
    "/sitemap.xml": SITEMAP,
    "/how-to/pick": titled("Picking", "Cider and perry"),
    "/query": titled("Query"),
    "/secret": titled("Secret"),
    "/landed": titled("Landed"),
}


@pytest.fixture
def origin():
    with ScriptedOrigin() as server:
        yield server


@pytest.fixture
def serve(serve):
    """With every path public, unless the test names some."""
    return lambda url, *flags, **options: serve(
        url, *flags, *(() if "--public-path" in flags else ALL_PUBLIC), **options
    )


def crawled(gateway, client=CRAWLER):
    """The paths in the finished list."""
    gateway.get("/llms.txt", client)
    gateway.logged("index: ")
    reply = gateway.get("/llms.txt", client)
    return [link.removeprefix("http://site.test") for link in links(reply)] if reply.status == 200 else []


def links(reply):
    return links_in(reply.text)


def test_public_pages_are_listed_by_section_and_nothing_else_is(serve, origin):
    origin.site(FILES | {"/moved": (b"", 301, {"Location": f"{origin.url}/landed"})})
    gateway = serve(origin.url, files={"policies.yaml": RULES})
    assert gateway.get("/secret", AGENT).is_markdown and origin.targets() == ["/secret"]
    gateway.get("/llms.txt", CRAWLER)
    gateway.logged("public pages found")
    reply = gateway.get("/llms.txt", CRAWLER)
    shown = NASTY.replace("&lt;", "<").replace("&gt;", ">")
    assert [(each.tag, each.text_content().strip()) for each in parsed(reply.text).xpath("h1|h2|blockquote|*/li")] == [
        ("h1", "Orchard"),
        ("blockquote", "Cider and perry"),
        ("h2", "Pages"),
        ("li", "Orchard"),
        ("li", "About: Who we are"),
        ("h2", "How to"),
        ("li", f"{shown}: One # two {shown}"),
        ("li", "Picking"),
        ("h2", "More pages"),
        ("li", "Landed"),
    ]
    listed = [link.removeprefix("http://site.test") for link in links(reply) if "c.test" not in link]
    assert listed == ["/index.md", "/about.md", "/how-to/press.md", "/how-to/pick.md", "/landed.md"]
    assert all(gateway.get(link, CRAWLER).is_markdown for link in listed)
    assert "http://site.test/people.md" in links(gateway.get("/llms.txt", PERSON))
    gateway.save("policies.yaml", RULES.replace("/closed", "[/closed, /about]"))
    eventually(lambda: "About" not in gateway.get("/llms.txt", CRAWLER).text)
    assert [(seen.headers["Host"], seen.headers["X-Forwarded-For"]) for seen in origin.calls["/robots.txt/"]] == [
        ("site.test", "192.88.99.1")
    ]


def test_the_crawl_starts_at_each_public_prefix_and_stays_inside_them(serve, origin):
    outside = ["/", "/staff/pay", "/Docs/b", "/docs/..%2Fstaff/pay", "/docs/..;/staff/pay"]
    sitemap = b"<urlset><url><loc>http://site.test/staff/list</loc></url></urlset>"
    files = {
        "/docs/": titled("Docs", links=["a", "moved", *outside]),
        "/docs/a": titled("A"),
        "/about": titled("About"),
    }
    origin.site(files | {"/sitemap.xml": sitemap, "/docs/moved": (b"", 302, {"Location": "/staff/login"})})
    gateway = serve(origin.url, "--public-path", "/docs/*", "--public-path", "/about")
    assert sorted(crawled(gateway)) == ["/about.md?stylo=page", "/docs/a.md", "/docs/index.md"]
    others = {"/llms.txt", "/robots.txt", "/sitemap.xml", "/docs/moved", "/docs/stylo-no-such-page.md"}
    assert set(origin.targets()) == files.keys() | others


def test_a_path_that_a_rule_closes_to_everyone_is_never_fetched(serve, origin):
    rules = "rules:\n- {path: /admin/*, action: pass}\n- {path: /old, action: block}\n- {action: extract-markdown}"
    index = b"<sitemapindex><sitemap><loc>http://site.test/admin/posts/7/delete</loc></sitemap></sitemapindex>"
    origin.site({"/": titled("Orchard", links=["/admin/", "/old", "/old/", "/admin;v=1/users"]), "/sitemap.xml": index})
    assert crawled(serve(origin.url, files={"policies.yaml": rules})) == ["/index.md"]
    assert not [target for target in origin.targets() if target.startswith(("/admin", "/old"))]


def test_no_link_is_followed_from_a_page_that_may_not_be_listed(serve, origin):
    draft = titled("Drafts", links=["/preview/k3y"])
    files = {
        "/noindex": titled("Drafts", head="<meta name=robots content=noindex>", links=["/preview/k3y"]),
        "/disallowed": draft,
    }
    origin.site(files | {"/": titled("Orchard", links=files), "/robots.txt": FILES["/robots.txt"]})
    assert crawled(serve(origin.url)) == ["/index.md"]
    assert files.keys() <= set(origin.targets()) and "/preview/k3y" not in origin.targets()


def test_each_client_is_shown_what_its_group_in_robots_txt_allows(serve, origin):
    robots = (
        b"User-agent: gptbot/1.0\nDisallow: /about\n\nUser-agent: Claude-User\nUser-agent: ClaudeBot\nDisallow: /\n"
    )
    origin.site({"/": titled("Orchard", links=["/about"]), "/about": titled("About"), "/robots.txt": robots})
    gateway = serve(origin.url)
    assert crawled(gateway, AGENT) == ["/index.md", "/about.md"]
    assert crawled(gateway, CRAWLER) == ["/index.md"]
    for name in ("ClaudeBot/1.0", "Claude-User (claude-code/2.1.300; +https://support.anthropic.com/)"):
        assert gateway.get("/llms.txt", {"User-Agent": name}).status == 404


@pytest.mark.parametrize(
    ("location", "listed"),
    [
        ("/static/robots.txt", ["/index.md"]),
        ("/en/robots.txt", ["/index.md", "/about.md"]),  # a 404: the site has none
        ("http://www.site.test/robots.txt", []),
        ("/robots.txt", []),
        ("/login", []),
        ("/", []),
    ],
)
def test_a_redirected_robots_txt_is_followed_or_else_forbids_the_crawl(serve, origin, location, listed):
    files = {"/": titled("Orchard", links=["/about"]), "/about": titled("About"), "/login": titled("Log in")}
    files["/static/robots.txt"] = b"User-agent: *\nDisallow: /about\n"
    origin.site(files | {"/robots.txt": (b"", 301, {"Location": location})})
    gateway = serve(origin.url)
    assert crawled(gateway) == listed
    assert ("its rules are unknown" in gateway.log()) == (not listed)


def test_every_link_gives_its_own_page_where_a_md_url_could_be_another(serve, origin):
    def tags(call):
        name = call.path.removeprefix("/tag/")
        call.reply(titled(f"Tag {name[::-1]}")) if call.path.startswith("/tag/") else call.reply(b"", 404)

    files = {
        "/wiki": titled("Wiki"),
        "/wiki.md": titled("File"),
        "/sitemap": titled("Map"),
        "/": titled("Home", links=["/tag/x", "wiki", "wiki.md", "sitemap"]),
    }
    origin.site(files, tags)
    gateway = serve(origin.url)
    titles = [parsed(gateway.get(link, CRAWLER).text).findtext("h1") for link in crawled(gateway)]
    assert sorted(titles) == ["File", "Home", "Map", "Tag x", "Wiki"]


def test_the_origins_own_file_wins_and_starts_no_crawl(serve, origin):
    origin.site(FILES | {"/llms.txt": (b"# Mine\n", 200, {"Content-Type": "text/plain"})})
    assert serve(origin.url).get("/llms.txt", CRAWLER).body == b"# Mine\n"
    assert origin.targets() == ["/llms.txt"]


def test_an_origin_that_answers_every_path_has_no_file(serve, origin):
    origin.site({}, lambda call: call.reply(titled("Orchard")))
    gateway = serve(origin.url, "--public-url", "https://cider.test", env={"STYLO_MARKDOWN_URLS": "no"})
    assert links(gateway.get("/llms.txt", CRAWLER)) == ["https://cider.test/"]


def test_it_can_be_switched_off(serve, origin):
    origin.site(FILES)
    assert serve(origin.url, env={"STYLO_LLMS_TXT": "false"}).get("/llms.txt", CRAWLER).status == 404
    assert origin.targets() == ["/llms.txt"]


def test_a_site_that_forbids_crawling_keeps_its_404(serve, origin):
    origin.site(FILES | {"/robots.txt": b"User-agent: *\nDisallow: /\n"})
    gateway = serve(origin.url)
    assert gateway.get("/llms.txt", CRAWLER).body == b"no such page"
    assert "robots.txt" in gateway.logged("could not be crawled")


def test_a_site_with_no_public_page_keeps_its_404_and_the_log_says_why(serve, origin):
    origin.site({"/": LINKED["/noindex"]})
    gateway = serve(origin.url)
    assert gateway.get("/llms.txt", CRAWLER).status == 404
    assert "/: it is noindex" in gateway.logged("no page is public")


def test_links_by_the_origins_own_name_are_followed_and_an_unfinished_list_says_so(serve, origin):
    release = threading.Event()
    files = {"/": titled("Orchard", links=[f"{origin.url}/about", "/slow"]), "/about": LINKED["/about"]}
    origin.site(files, lambda call: (call.path != "/slow" or release.wait(PATIENCE)) and call.reply(b"", 404))
    gateway = serve(origin.url, env=limits(conversion_seconds=0.5))
    try:
        eventually(lambda: "http://site.test/about.md" in gateway.get("/llms.txt", CRAWLER).text)
        assert "unfinished" in gateway.get("/llms.txt", CRAWLER).text
    finally:
        release.set()
    eventually(lambda: "unfinished" not in gateway.get("/llms.txt", CRAWLER).text)


def test_made_up_hosts_start_one_crawl_at_a_time_and_few_in_all(serve, origin):
    release = threading.Event()
    origin.site({"/": FILES["/"]}, lambda call: call.reply(b"", 404) if "llms" in call.path else release.wait(PATIENCE))
    gateway = serve(origin.url, env=limits(conversion_seconds=0.05))
    try:
        statuses = [gateway.get("/llms.txt", {"Host": f"h{n}.test"}).status for n in range(MAX_ASKED_SITES + 3)]
        assert statuses == [503] * MAX_ASKED_SITES + [404] * 3
        eventually(lambda: origin.calls["/robots.txt/"])
        assert gateway.get("/", PERSON).body == FILES["/"]
        assert len(children_of(gateway.workers()[0])) == 2  # a converter and the crawler
    finally:
        release.set()


def test_the_llms_txt_package_parses_the_file(serve, origin):
    origin.site({"/": titled("Orchard", links=["/a"]), "/a": titled("Press [old]", "How it works")})
    file = parse_llms_file(serve(origin.url).get("/llms.txt", AGENT).text)
    assert (file.title, file.summary) == ("Orchard", "The pages of Orchard, as Markdown.")
    assert [(link.url, link.desc) for links in file.sections.values() for link in links] == [
        ("http://site.test/index.md", None),
        ("http://site.test/a.md", "How it works"),
    ]


def test_every_list_is_the_clients_own_and_is_throttled(serve, origin):
    origin.site({"/": titled("Orchard", links=["/people"]), "/people": titled("Pickers")})
    throttles = "".join(f"\n- {{path: {path}, types: AiBot, action: throttle, limit: 1/hour}}" for path in LISTS)
    gateway = serve(origin.url, files={"policies.yaml": RULES.replace("rules:", f"rules:{throttles}")})
    for path in LISTS:
        assert "Pickers" in gateway.get(path, AGENT).text
        reply = gateway.get(path, CRAWLER)
        assert "Orchard" in reply.text and "Pickers" not in reply.text
        assert reply.tokens("Cache-Control") == {"private", "no-store"}
        assert gateway.get(path, CRAWLER).status == 429
        assert gateway.get(path, AGENT, "HEAD").status == 200
    origin.site(dict.fromkeys(LISTS, (b"Mine", 200, {"Content-Type": "text/plain"})))
    assert {gateway.get(path, AGENT).body for path in [*LISTS, "/llms.txt?q=orchard"]} == {b"Mine"}


def test_a_page_leaves_the_lists_once_an_anonymous_client_is_refused(serve, origin):
    requests = {401: ("", PERSON), 403: ("", AGENT), 404: (".md", AGENT), 410: ("?stylo=markdown", PERSON)}
    files = {f"/{status}": titled(f"Page {status}") for status in requests}
    files["/"] = titled("Orchard", links=list(files))
    origin.site(files)
    gateway = serve(origin.url)
    crawled(gateway)
    for status, (suffix, client) in requests.items():
        files[f"/{status}"] = (b"no", status)
        assert all(f"Page {status}" in gateway.get(path, AGENT).text for path in LISTS)
        gateway.get(f"/{status}{suffix}", client)
        assert not any(f"Page {status}" in gateway.get(path, AGENT).text for path in LISTS)


def test_a_false_host_does_not_get_round_a_rule_for_the_sites_own(serve, origin):
    origin.site(FILES)
    rules = RULES.replace("{path: /people,", "{host: site.test, path: /people,")
    gateway = serve(origin.url, "--public-url", "http://site.test", files={"policies.yaml": rules})
    assert any("people" in path for path in crawled(gateway, AGENT))
    reply = gateway.get("/llms-full.txt", CRAWLER | {"Host": "other.test"})
    assert "Orchard" in reply.text and "People" not in reply.text


def test_a_client_that_the_origin_bans_gets_no_list(serve, origin):
    def answer(call):
        is_allowed = call.path == "/" and "GPTBot" not in call.headers["User-Agent"]
        call.reply(*((titled("Orchard"), 200) if is_allowed else (b"no", 404 if call.path == "/robots.txt" else 403)))

    origin.site({}, answer)
    gateway = serve(origin.url)
    assert len(crawled(gateway, AGENT)) == 1
    assert [gateway.get(path, CRAWLER).status for path in LISTS] == [403] * len(LISTS)


def test_a_page_leaves_the_lists_once_it_redirects_to_a_login(serve, origin):
    origin.site(FILES)
    gateway = serve(origin.url)
    assert any("pick" in path for path in crawled(gateway))
    moved = {"/how-to/pick": "/login?next=/how-to/pick", "/people": "/authors/"}

    def answer(call):
        if call.path not in moved:
            call.reply(b"", 404)
        elif call.headers["User-Agent"] == "stylo-warm":
            call.reply(b"", 500)  # so that no recheck settles the matter
        else:
            call.reply(b"", 302, {"Location": moved[call.path]})

    origin.site({path: file for path, file in FILES.items() if path not in moved}, answer)
    assert [gateway.get(path, PERSON).status for path in moved] == [302, 302]
    listed = gateway.get("/llms.txt", AGENT).text
    assert "Picking" not in listed and "People" in listed


def test_a_section_is_not_named_after_a_page_that_the_client_may_not_see(serve, origin):
    menu = '<nav><ul><li><a href="/people">Founders</a><ul><li><a href="/about">About</a></ul></ul></nav>'
    origin.site(FILES | {path: menu.encode() + FILES[path] for path in ("/", "/people", "/about")})
    gateway = serve(origin.url, files={"policies.yaml": RULES})
    crawled(gateway, AGENT)
    assert "## Founders" in gateway.get("/llms.txt", AGENT).text
    listed = gateway.get("/llms.txt", CRAWLER).text
    assert "About" in listed and "Founders" not in listed


def test_an_index_that_cannot_be_written_is_not_read(tmp_path, monkeypatch):
    reader = IndexReader(Settings(state=tmp_path))
    assert asyncio.run(reader.read(IndexStore.sites)) == []
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write to any file.
    with pytest.raises(IndexUnavailable, match="cannot be written"):
        asyncio.run(reader.read(IndexStore.sites))


def test_the_full_text_is_streamed_whole_and_to_few_clients_at_once(serve, origin):
    code = f"<pre>{PROSE * 10_000}</pre>".encode()  # a megabyte, so that the file outgrows the sockets' buffers
    files = {f"/{n}": titled(f"Part {n}").replace(b"</main>", code + b"</main>") for n in range(8)}
    origin.site(files | {"/": titled("Orchard", links=files)})
    gateway = serve(origin.url)
    crawled(gateway)
    reply = gateway.get("/llms-full.txt", AGENT)
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert parsed(reply.text).xpath("h1/text()") == ["Orchard", "Orchard", *(f"Part {n}" for n in range(8))]
    with ExitStack() as idle:
        for _ in range(MAX_STREAMS):
            reader = idle.enter_context(connect(gateway.port))
            reader.sendall(b"GET /llms-full.txt HTTP/1.1\r\nHost: site.test\r\n\r\n")
            assert reader.recv(12) == b"HTTP/1.1 200"
        assert gateway.get("/llms-full.txt", AGENT).status == 503
        assert gateway.get("/llms.txt", AGENT).status == 200
    eventually(lambda: gateway.get("/llms-full.txt", AGENT, "HEAD").status == 200)


def test_content_signal_is_sent_only_as_configured(serve, origin):
    origin.site({"/": titled("Orchard"), "/own": (titled("Own"), 200, HTML | {"Content-Signal": "search=no"})})
    assert serve(origin.url).get("/", AGENT).headers["Content-Signal"] is None
    files = {"stylo.yaml": "content_signal: {ai-train: no, search: yes}"}
    gateway = serve(origin.url, "--config", "stylo.yaml", files=files)
    for path in ("/", "/index.md", "/llms.txt"):
        assert gateway.get(path, AGENT).headers.get_all("Content-Signal") == ["search=yes, ai-train=no"]
    assert gateway.get("/own", AGENT).headers.get_all("Content-Signal") == ["search=no"]
    assert gateway.get("/", PERSON).headers["Content-Signal"] is None


def test_the_crawler_tolerates_what_the_relay_does(serve):
    with ScriptedOrigin() as origin:
        origin.site({"/": (titled("Orchard"), 200, HTML | {"X-Time(ms)": "4"})})
        assert "[Orchard](http://site.test/index.md)" in serve(origin.url, *ALL_PUBLIC).get("/llms.txt", AGENT).text
