"""Fuzzes the parsers with atheris, each for a bounded time. An input that fails is saved and its path printed.

python -m bench.fuzz [--seconds 30] [TARGET ...]
"""

import argparse
import asyncio
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import quote, unquote, unquote_to_bytes

import ada_url
import atheris
import h11

with atheris.instrument_imports(include=["stylo_extract", "stylo_proxy"]):
    from stylo_extract import extract
    from stylo_extract.common.globs import compile_globs
    from stylo_proxy.conversion import revalidation
    from stylo_proxy.conversion.body import check_headers
    from stylo_proxy.conversion.response import markdown_headers
    from stylo_proxy.conversion.types import MarkdownPage, PageRequest
    from stylo_proxy.detect.address import TrustedProxies
    from stylo_proxy.detect.headers import asks_for_markdown
    from stylo_proxy.http import codings
    from stylo_proxy.http.connection import LAST_CHUNK, chunk, head_bytes
    from stylo_proxy.http.headers import cache_directives
    from stylo_proxy.http.listener import ClientConnection, Listener
    from stylo_proxy.http.paths import may_have_parent_segment, percent_decoded
    from stylo_proxy.http.prefixes import parse_prefix
    from stylo_proxy.policy.decide import Decision
    from stylo_proxy.policy.format import Action
    from stylo_proxy.policy.request import normal_path
    from stylo_proxy.settings import Limits
    from stylo_proxy.upstream import forwarding
    from stylo_proxy.upstream.connection import OriginConnection

ROOT = Path(__file__).parents[1]
PROXIES = TrustedProxies(["10.0.0.0/8"])
LISTENER = Listener(Mock(), Limits())


def header_list(data):
    lines = (line.partition(b":") for line in data.replace(b"\r", b"").split(b"\n"))
    return [(name.lower(), value.strip()) for name, _, value in lines]


def accept(data):
    assert not asks_for_markdown(data) or b"markdown" in data.lower()
    assert codings.preferred(data) in {b"", *codings.ENCODERS}


def forwarded(data):
    """Whatever a client sends, it is known by the address that the trusted proxy appended."""
    headers = [header for header in header_list(data) if header[0] != b"host"]
    assert PROXIES.resolve(headers, "203.0.113.9", "http")[:3] == ("203.0.113.9", "http", "")
    visitor = PROXIES.resolve([*headers, (b"x-forwarded-for", b"203.0.113.9")], "10.0.0.1", "http")
    assert visitor.client_ip == "203.0.113.9"
    visitor = PROXIES.resolve(headers, "10.0.0.1", "http")
    assert visitor.scheme in ("http", "https") and re.fullmatch(r"[\w.:\[\]-]*", visitor.host + visitor.address)


def globs(data):
    glob, _, text = data[:60].decode(errors="replace").partition("\n")
    if glob.count("*") < 6:
        slowly = re.fullmatch(".*".join(map(re.escape, glob.split("*"))), text, re.DOTALL | re.IGNORECASE)
        assert bool(compile_globs([glob]).fullmatch(text)) == bool(slowly)
    path = normal_path(b"/" + data)
    assert path.startswith("/") and "//" not in path and not {".", ".."} & set(path.split("/"))


def extractor(data):
    extract(data, "https://site.test/a/b").markdown.encode()


def tag_soup(data):
    """Each byte picks a tag or a word, which reaches nestings that random bytes seldom spell."""
    extractor(b"".join(PIECES[byte % len(PIECES)] for byte in data[:200]))


def responses(data):
    """No header of the origin's, and nothing in a page, makes the rules fail or breaks a header line."""
    headers, decision, text = header_list(data), Decision(Action.MARKDOWN, None, ""), data.decode(errors="replace")
    check_headers(200, headers, decision, 1000)
    if revalidation.can_be_revalidated(headers, 1e9):
        assert dict(revalidation.lasting(headers))[b"etag"]
    document = MarkdownPage(b"", "", "hit", 0, text, (("x-robots-tag", text),))
    sent = markdown_headers(headers, document, PageRequest("https://site.test/", decision, []))
    sent = forwarding.response_headers(sent, "http://app:8000", b"site.test", "https://site.test")
    assert not re.search(rb"[\r\n]", b"".join(value for _, value in sent))
    assert b"private" in cache_directives(sent)


def requests(data):
    """What the listener accepts, another parser (h11) reads as that one request and no more."""

    async def parse():
        visitor = ClientConnection(LISTENER)
        visitor.transport = Mock()
        for piece in data.split(b"|"):
            visitor.data_received(piece)
        return [message for message in visitor.messages if message.complete]

    for message in LOOP.run_until_complete(parse()):
        body, peer = b"".join(message.chunks), h11.Connection(h11.SERVER)
        headers = forwarding.request_headers(message.headers, b"a", PROXIES.resolve([], "::1", "http"), "http://a")
        head = head_bytes(b"%s %s HTTP/1.1" % (message.method, message.target), headers)
        peer.receive_data(head + (chunk(body) + LAST_CHUNK if b"transfer-encoding" in dict(headers) else body))
        try:
            first, *parts, last = iter(lambda peer=peer: next_event(peer), None)
        except h11.RemoteProtocolError:
            continue  # an origin that refuses a request is not deceived by it
        assert (first.method, first.target, len(first.headers)) == (message.method, message.target, len(headers))
        assert b"".join(part.data for part in parts) == body and isinstance(last, h11.EndOfMessage)
        assert not peer.trailing_data[0]


def origins(data):
    """However a response is split, it is read alike. It goes on well-formed, and with one length that is right.

    If its connection would be kept, another parser (h11) ends the response at the same byte.
    """

    async def parse(pieces):
        origin = OriginConnection()
        origin.transport = origin.paused_transport = SimpleNamespace(is_closing=lambda: False)
        for piece in filter(None, pieces):
            origin.data_received(piece)
        return origin.messages.popleft() if origin.messages else None, origin.is_quiet

    def summary(message):
        return message and (message.status, message.headers, b"".join(message.chunks), message.complete)

    whole = data.replace(b"|", b"")
    message, is_quiet = LOOP.run_until_complete(parse(data.split(b"|")))
    assert summary(message) == summary(LOOP.run_until_complete(parse([whole]))[0])
    if not (message and message.complete) or message.status == 101:
        return
    body = b"".join(message.chunks)
    for name, value in message.headers:
        assert re.fullmatch(rb"[\w!#$%&'*+.^`|~-]+", name) and not re.search(rb"[\r\n\0]", value)
    lengths = [int(value) for name, value in message.headers if name == b"content-length"]
    assert lengths in ([], [len(body)]) or (message.status in (204, 304) and not body)
    if is_quiet and message.keep_alive:
        peer = h11.Connection(h11.CLIENT)
        peer.send(h11.Request(method="GET", target="/", headers=[("host", "a")]))
        peer.receive_data(whole)
        try:
            *events, last = iter(lambda: next_event(peer), None)
        except h11.RemoteProtocolError:
            return  # h11 is stricter
        assert b"".join(each.data for each in events if isinstance(each, h11.Data)) == body
        assert isinstance(last, h11.EndOfMessage) and not peer.trailing_data[0].strip(b"\r\n")


def prefixes(data):
    """A forwarded prefix leads to no other host, and a path that is let through stays under the origin's path."""
    assert percent_decoded(data) == unquote_to_bytes(data)
    if prefix := parse_prefix(data):
        assert ada_url.join_url("https://site.test/", f"{prefix}/a").startswith("https://site.test/")
    path = "/" + quote(data.partition(b"?")[0], safe=bytes(range(33, 127)))
    if not may_have_parent_segment(path):
        assert normal_path(f"/blog{path}".encode()).startswith("/blog/")
        assert ada_url.URL(f"http://app/blog{unquote(path)}").pathname.startswith("/blog/")


def next_event(peer):
    event = peer.next_event()
    return None if event in (h11.NEED_DATA, h11.PAUSED) else event


LOOP = asyncio.new_event_loop()
PAGES = [file.read_bytes() for file in (ROOT / "proxy/stylo_proxy/demo/site").glob("*.html")]
MARKUP = (
    b"<ul><li><ol start=3><li><input type=checkbox checked>a</ul><dl><dt>a<dd>b</dl><details><summary>a</summary>b",
    b"<table><caption>a<tr><th colspan=2 rowspan=2>a<td><pre>b</pre><table><tr><td>c</table></table>",
    b"<p>a<sup><a href=#fn1 id=r1>1</a></sup></p><ol class=footnotes><li id=fn1>b <a href=#r1>^</a></ol>",
    b"<math display=block><mfrac><mi>a</mi><msup><mn>1</mn><mo>+</mo></msup></mfrac></math><span class=math>\\(x\\)",
    b'<figure><picture><source srcset="a 1x, b 2x"><img data-src=c width=9></picture><iframe src=//a/b></iframe>',
    b'<base href=//a><script type="application/ld+json">{"@type":"Article","author":[{"name":"a"}]}',
)
TAGS = b"a b blockquote br code div em h1 h2 hr kbd main mroot mtable mtd mtr nav noscript rt ruby s svg template time"
PIECES = [
    *dict.fromkeys(re.findall(rb"<[^>]*>|[^<]+", b"".join(MARKUP))),
    *(form % tag for tag in TAGS.split() for form in (b"<%s>", b"</%s>")),
    *(b"<div class=%s>" % name for name in (b"note", b"highlight", b"katex", b"tabs", b"footnote", b"byline")),
    *(b"<td colspan=0 rowspan=999>", b"<ol start=-1 reversed>", b"<a href='http://[x'>", b"<p hidden>", b"\n", b"`*|$"),
]
SEEDS = {
    accept: [b"text/markdown;q=0.9, text/html;q=0.5, */*", b"gzip;q=0.5, br, identity;q=0"],
    forwarded: [
        b"x-forwarded-for: 1.2.3.4:5, [::1]:6, 10.0.0.2\nx-forwarded-proto: https\nx-forwarded-host: a.test:1",
        b'forwarded: for="[::ffff:1.2.3.4%a]";proto=https;host=a, for=10.0.0.2',
    ],
    globs: [b"/docs/*/a*b\n/docs/x/ab", b"a/%2e%2e/;x\\//b"],
    extractor: [*PAGES, *MARKUP],
    tag_soup: [bytes(range(start, start + 40)) for start in range(0, 160, 20)],
    responses: [
        b"content-type: text/html; charset=x\ncontent-length: 5\ncache-control: max-age=5, s-maxage=1\nage: 1\nvary: a",
        b"date: Mon, 01 Jan 2024 00:00:00 GMT\nexpires: Fri, 01 Jan 2100 00:00:00 +0100\nlast-modified: 1 Jan 24 0:0",
        b"location: http://app:8000/a\nrefresh: 1; url=//app:8000",
    ],
    requests: [
        b"GET http://a/b?c HTTP/1.1\r\nHost: a\r\nConnection: x\r\nX: 1\r\n\r\n|GET / HTTP/1.0\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX: 1\r\n\r\n",
        b"PUT / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\n|a",
        b"BAN /a HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\na|PURGE / HTTP/1.0\r\n\r\n",
    ],
    origins: [
        b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nX: 1\r\n\r|\nabc",
        b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nX-Notice\r\nX(a): 1\r\n|content-length : 3, 03\r\n\r\nabc",
        b"HTTP/1.1 103 \r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n|1\r\na\r\n0\r\nX: 1\r\n\r\n",
        b"\r\nHTTP/1.0  200\nTransfer-Encoding: identity,\n chunked\nConnection: keep-alive\n\n0\r\n\r\n",
        b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\na|HTTP/1.1 304 \r\n\r\n",
    ],
    prefixes: [b"/garden/a.b", b"a/.%2e;x/%252e.\\..%20/.%09./"],
}
TARGETS = {target.__name__: target for target in SEEDS}


def fuzz(name, seconds):
    folder = Path(tempfile.mkdtemp(prefix=f"stylo-fuzz-{name}-"))
    for number, seed in enumerate(SEEDS[TARGETS[name]]):
        (folder / str(number)).write_bytes(seed)
    flags = f"-max_total_time={seconds}", "-timeout=20", "-max_len=4096", f"-artifact_prefix={folder}/", "-verbosity=0"
    atheris.Setup([sys.argv[0], *flags, "-print_final_stats=1", str(folder)], TARGETS[name])
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    if len(options.targets) == 1:
        fuzz(options.targets[0], options.seconds)
    failed = False
    for name in options.targets:  # libFuzzer ends its process
        command = [sys.executable, "-m", "bench.fuzz", name, "--seconds", str(options.seconds)]
        run = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        inputs = re.findall(r"number_of_executed_units: (\d+)", run.stdout)
        print(
            f"{name}: " + (run.stdout[-2500:] if run.returncode else f"{int(inputs[0]):,} inputs, no fault"), flush=True
        )
        failed |= bool(run.returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
