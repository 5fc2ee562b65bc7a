"""/llms.txt?q= and the MCP server, through a running gateway."""

import asyncio
import json
import re

import pytest
from mcp import Client

from stylo_proxy.gateway.mcp import MAX_BODY_BYTES
from stylo_proxy.gateway.mcp_tools import CHARS_PER_READ, PAGES_PER_LIST
from stylo_proxy.gateway.search import MAX_QUERY
from tests.support.gateway import running_gateway
from tests.support.net import AGENT, CRAWLER, eventually
from tests.support.origin import HTML, PROSE

RULES = """rules:
- {path: /docs/people, types: AiBot, action: block}
- {path: /docs/closed, action: pass}
- {path: /docs/scarce, action: throttle, limit: 1/hour}
- {names: ClaudeBot, action: block}
- {names: PerplexityBot, action: throttle, limit: 1/hour}
- {accept: markdown, action: extract-markdown}
"""
CALLING = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
LOCAL = {"Host": "localhost"}


def titled(title, more=""):
    return f"<title>{title}</title><main><h1>{title}</h1><p>{PROSE}</p>{more}</main>".encode()


LINKED = {
    "/docs/press": titled("Pressing", "<h2>Yeast</h2><p>Set max_bins first.</p><h2>Bottles</h2><p>Use corks.</p>"),
    "/docs/people": titled("Quince for people"),
    "/docs/polite": titled("Quince for the polite"),
    "/docs/closed": titled("Quince, closed"),
    "/docs/leaving": titled("Medlar"),
    "/staff": titled("Quince for staff"),
}
FILES = LINKED | {
    "/docs/": titled("Orchard", "".join(f'<p>See <a href="{path}">this</a>.</p>' for path in [*LINKED, "wiki?id=a"])),
    "/robots.txt": b"User-agent: GPTBot\nDisallow: /docs/polite\n",
    "/docs/wiki": titled("Wiki", "<h2>Grafting</h2><p>Cut a scion.</p>"),
    "/docs/scarce": titled("Scarce"),
    "/docs/long": titled("Long", "".join(f"<p>Line {n}. {PROSE}</p>" for n in range(CHARS_PER_READ // 100))),
    "/docs/own.md": (b"# The origin's own\n", 200, {"Content-Type": "text/markdown"}),
    "/docs/picture": (b"GIF89a", 200, {"Content-Type": "image/gif"}),
    "/docs/moved": (b"", 301, HTML | {"Location": "press"}),
    "/docs/to-staff": (b"", 302, HTML | {"Location": "/staff"}),
    "/docs/loop": (b"", 302, HTML | {"Location": "/docs/loop"}),
}


@pytest.fixture(scope="module")
def gateway(origin, tmp_path_factory):
    origin.site(FILES)
    flags = "--public-path", "/docs/*", "--workers", 2, "--policies", "rules.yaml"
    env = {"STYLO_MCP": "/mcp", "STYLO_INDEX_DELAY": "0"}
    folder = tmp_path_factory.mktemp("gateway")
    with running_gateway(folder, origin.url, *flags, files={"rules.yaml": RULES}, env=env) as running:
        for host in ("site.test", f"127.0.0.1:{running.port}"):
            eventually(
                lambda host=host: (
                    "Medlar" in (text := searched(running, "medlar", {"Host": host})) and "unfinished" not in text
                )
            )
        yield running
        assert "Traceback" not in running.log()


def searched(gateway, query, headers=AGENT):
    return gateway.get(f"/llms.txt?q={query}", headers).text


def links(markdown):
    return re.findall(r"\]\(http://[^/]+(\S+?)\)", markdown)


def post(gateway, tool, headers=None, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return gateway.get("/mcp", CALLING | (headers or {}), "POST", json.dumps(message).encode())


def call(gateway, tool, headers=None, **arguments):
    """The tool's text, which begins with `error: ` if it failed."""
    result = json.loads(post(gateway, tool, headers, **arguments).body)["result"]
    return ("error: " if result["isError"] else "") + result["content"][0]["text"]


def test_a_search_links_to_the_page_and_to_its_section(gateway):
    reply = gateway.get("/llms.txt?q=max_bins", AGENT)
    assert reply.text == (
        "# Search results\n\n- [Pressing](http://site.test/docs/press.md)\n"
        "  - [Yeast](http://site.test/docs/press?stylo=section:yeast): Set max_bins first.\n"
    )
    assert "no-store" in reply.tokens("Cache-Control")
    assert gateway.get(links(reply.text)[1], CRAWLER).text.endswith("\n## Yeast\n\nSet max_bins first.\n")


def test_a_page_with_a_query_is_found_and_read(gateway, origin):
    page, section = links(searched(gateway, "scion"))
    assert section == "/docs/wiki?id=a&stylo=section:grafting"
    origin.calls.clear()
    assert all("Cut a scion." in call(gateway, "read", url=url) for url in (page, section))
    assert origin.targets() == ["/docs/wiki?id=a"] * 2


@pytest.mark.parametrize("query, status", [("", 400), ("a" * (MAX_QUERY + 1), 400), ("%FF%00%22[zebra](/x)", 200)])
def test_a_bad_query_is_refused_or_finds_nothing_and_is_never_repeated(gateway, query, status):
    reply = gateway.get(f"/llms.txt?q={query}", AGENT)
    assert (reply.status, "zebra" in reply.text, links(reply.text)) == (status, False, [])


def test_each_client_finds_and_lists_only_what_the_rules_and_robots_txt_allow_it(gateway):
    as_crawler = {"User-Agent": CRAWLER["User-Agent"]}
    assert sorted(links(searched(gateway, "quince"))) == ["/docs/people.md", "/docs/polite.md"]
    assert searched(gateway, "quince", CRAWLER) == searched(gateway, "zebra", CRAWLER)
    assert call(gateway, "search", as_crawler, query="quince") == searched(gateway, "zebra")
    assert links(call(gateway, "list_pages", as_crawler, prefix="/docs/p")) == ["/docs/press.md"]
    assert len(links(call(gateway, "list_pages", prefix="/docs/p"))) == 3
    assert links(call(gateway, "list_pages", offset=PAGES_PER_LIST)) == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_searches_and_reads(gateway, mode):
    async def session():
        async with Client(f"{gateway.url}/mcp", mode=mode) as client:

            async def text_of(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result
                return result.content[0].text

            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {"search", "read", "list_pages"}
            page, section = re.findall(r"\]\((\S+?)\)", await text_of("search", query="corks"))
            assert page in await text_of("list_pages")
            assert "## Yeast" in await text_of("read", url=page)
            assert section in await text_of("read", url=page, outline=True)
            bottles = await text_of("read", url=section)
            assert bottles == await text_of("read", url="/docs/press", section="bottles")
            assert bottles.endswith("## Bottles\n\nUse corks.\n") and "Yeast" not in bottles

    asyncio.run(session())


@pytest.mark.parametrize(
    "url",
    [
        "/staff",
        "/staff.md",
        "/docs/../staff",
        "/docs/%2e%2e/staff",
        "/docs/..;/staff",
        "/docs/to-staff",
        "/docs/closed",
        "/docs/people",
        "/docs/polite.md",
        "http://other.test/docs/press",
        "//other.test/docs/press",
        "http://[/docs/press",
    ],
)
def test_read_asks_the_origin_for_nothing_that_this_client_may_not_see(gateway, origin, url):
    origin.calls.clear()
    assert call(gateway, "read", {"User-Agent": CRAWLER["User-Agent"]}, url=url).startswith("error: There is no page")
    assert set(origin.targets()) <= {"/docs/to-staff", "/docs/polite.md"}


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"url": "/docs/moved"}, "# Pressing"),
        ({"url": "/docs/own.md"}, "# The origin's own"),
        ({"url": "/docs/loop"}, "error: There is no page"),
        ({"url": "/docs/a b\r\nX: é"}, "error: There is no page"),
        ({"url": "/docs/picture"}, "error: That page is not available as Markdown (not-html)."),
        ({"url": "/docs/press", "section": "none"}, "error: "),
        ({"url": "/docs/press", "offset": 99_999}, "error: The offset is past the end"),
        ({"url": 1}, "error: url: Input should be a valid string"),
    ],
)
def test_read_gives_markdown_or_says_why_not(gateway, arguments, text):
    assert text in call(gateway, "read", **arguments)


def test_a_long_page_is_read_in_parts_that_lose_nothing(gateway):
    first, offset = re.fullmatch(
        r"(?s)(.*)\n\[The text .* offset (\d+),.*", call(gateway, "read", url="/docs/long")
    ).groups()
    whole = gateway.get("/docs/long?stylo=markdown", AGENT).text
    assert first + call(gateway, "read", url="/docs/long", offset=int(offset)) == whole


def test_read_asks_the_origin_each_time_without_credentials_and_withdraws_a_page_that_has_gone(gateway, origin):
    origin.site(FILES | {"/docs/leaving": (b"Sign in", 401)})
    origin.calls.clear()
    assert call(gateway, "read", {"Cookie": "a=1", "Authorization": "Bearer b"}, url="/docs/leaving").startswith(
        "error"
    )
    [[seen]] = origin.calls.values()
    assert (seen.method, seen.headers["Cookie"], seen.headers["Authorization"]) == ("GET", None, None)
    eventually(lambda: not links(searched(gateway, "medlar")))


def test_blocks_and_throttles_apply(gateway):
    assert post(gateway, "search", {"User-Agent": "ClaudeBot"}, query="cider").status == 403
    limited = {"User-Agent": "PerplexityBot"}
    assert "# Pressing" in call(gateway, "read", limited, url="/docs/press")  # which counts once
    assert post(gateway, "search", limited, query="cider").status == 429
    assert gateway.get("/llms.txt?q=cider", limited).status == 429
    assert "# Scarce" in call(gateway, "read", url="/docs/scarce")
    assert call(gateway, "read", url="/docs/scarce").startswith("error: Too many requests. Try again in")


@pytest.mark.parametrize(
    "headers, status",
    [
        (LOCAL | {"Origin": "http://localhost"}, 200),
        (LOCAL | {"Origin": "http://localhost:3000"}, 403),
        (LOCAL | {"Origin": "null"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 403),
    ],
)
def test_only_the_sites_own_origin_may_call(gateway, headers, status):
    assert gateway.get("/mcp", CALLING | headers, "POST", b'{"jsonrpc":"2.0","id":1,"method":"ping"}').status == status


def test_the_gateways_own_answers_do_not_count_as_passed(gateway):
    def count(outcome):
        return gateway.metric("stylo_request_seconds_count", outcome=outcome)

    markdown, errors = count("markdown"), count("error")
    assert post(gateway, "search", query="yeast").status == 200
    assert gateway.get("/mcp", CALLING).status == 405
    assert gateway.get("/mcp", CALLING, "POST", b"[]").status == 400
    assert gateway.get(f"/llms.txt?q={'a' * (MAX_QUERY + 1)}", AGENT).status == 400
    eventually(lambda: count("markdown") > markdown and count("error") >= errors + 3)


def test_other_requests_get_a_plain_error(gateway):
    assert gateway.get("/mcp", CALLING).status == 405
    assert gateway.get("/mcp", CALLING, "POST", b" " * (MAX_BODY_BYTES + 1)).status == 413
    for body in (b"", b"\xff", b"[]", b"[" * 50_000):
        assert gateway.get("/mcp", CALLING, "POST", body).status == 400
    assert json.loads(post(gateway, "write").body)["error"]["message"].startswith("Unknown tool")


def test_a_site_under_a_prefix_with_no_markdown_urls(serve, origin):
    origin.site(FILES)
    env = {"STYLO_MCP": "/mcp", "STYLO_MARKDOWN_URLS": "false", "STYLO_INDEX_DELAY": "0"}
    gateway = serve(origin.url, "--public-path", "/docs/press", "--public-url", "http://site.test/help", env=env)
    [page, _] = eventually(lambda: links(call(gateway, "search", query="corks")))
    assert page == "/help/docs/press"
    text = call(gateway, "read", {"Origin": "http://site.test"}, url=page, section="bottles")
    assert "corks" in text and "Yeast" not in text
    assert call(gateway, "read", url="/docs/press").startswith("error: There is no page")


def test_no_tool_answers_a_client_that_the_origin_bans(serve, origin):
    origin.site(FILES)
    answer = origin.fallback
    origin.fallback = lambda call: call.reply(b"", 403) if call.headers["User-Agent"] == "banned" else answer(call)
    gateway = serve(origin.url, "--public-path", "/docs/*", env={"STYLO_MCP": "/mcp", "STYLO_INDEX_DELAY": "0"})
    for tool, arguments in {"search": {"query": "corks"}, "list_pages": {}, "read": {"url": "/docs/press"}}.items():
        assert "Pressing" in call(gateway, tool, **arguments)
        assert call(gateway, tool, {"User-Agent": "banned"}, **arguments).startswith("error: ")
