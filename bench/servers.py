"""The servers and clients that the gateway's measures share: nginx as the origin, `stylo serve` and wrk."""

import gzip
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.pages import Corpus
from bench.report import Unmeasurable
from tests.support import net
from tests.support.gateway import Gateway
from tests.support.programs import Server, nginx

PAGE_BYTES = 75_000
CONNECTIONS = 32
PERSON = net.PERSON | {
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Site": "none",
}
ORIGIN = """default_type text/html; keepalive_requests 1000000;
server { listen 127.0.0.1:%d; root %s;
    location /crawl/ { rewrite ^(/crawl/[0-9]+) $1 break; gzip_static always; } }"""


@contextmanager
def origin_of(corpus: Corpus) -> Iterator[Server]:
    """Serves page N plain at /page/N, and compressed at /crawl/N/ANYTHING. Page 0 is the nearest to PAGE_BYTES."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        port = net.free_port()
        for number, html in enumerate(corpus.nearest(PAGE_BYTES)):
            for path, body in {f"page/{number}": html, f"crawl/{number}.gz": gzip.compress(html, 4)}.items():
                (file := folder / "site" / path).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(body)
                os.utime(file, (1e9, 1e9))  # the gateway does not trust the validators of a file just changed
        with nginx(folder, port, ORIGIN % (port, folder / "site")) as origin:
            yield origin


def gateway_for(origin: Server, env: dict[str, str] | None = None) -> Gateway:
    """A gateway on default settings, with a folder of its own. It has yet to be started."""
    return Gateway(Path(tempfile.mkdtemp(dir=origin.folder)), f"http://127.0.0.1:{origin.port}", (), env or {})


def usual_page(gateway: Gateway, corpus: Corpus) -> tuple[str, int]:
    """The path and size of the page nearest to PAGE_BYTES that converts."""
    for path in (f"/page/{number}" for number in range(len(corpus.pages))):
        if gateway.get(path, net.CRAWLER).is_markdown:
            return path, len(gateway.get(path, PERSON).body)
    raise Unmeasurable("none of the pages became Markdown; give others")


def wrk(port: int, path: str, headers: dict[str, str], seconds: int, *flags: str) -> subprocess.Popen[str]:
    sent = [f"--header={name}: {value}" for name, value in headers.items()]
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", *sent, *flags]
    return subprocess.Popen([*command, f"http://127.0.0.1:{port}{path}"], stdout=subprocess.PIPE, text=True)


def rate_of(client: subprocess.Popen[str]) -> float:
    report = client.communicate()[0]
    if client.returncode or re.search("Non-2xx|Socket errors", report):
        raise Unmeasurable(f"some requests failed, so the figure would mean nothing:\n{report}")
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])
