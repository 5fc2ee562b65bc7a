"""Requests a second on one core beside nginx, and the time that the command takes to start."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.pages import Corpus
from bench.report import Findings, Row, Unmeasurable
from bench.servers import PERSON, gateway_for, origin_of, rate_of, usual_page, wrk
from tests.support import net
from tests.support.programs import nginx

RATE_TARGETS = {"Pass-through": 0.7, "Repeated Markdown": 0.5}
HELP_TARGET = 0.3
ROUNDS = 3
PEER = """keepalive_requests 1000000; upstream origin { server 127.0.0.1:%d; keepalive 64; }
server { listen 127.0.0.1:%d;
    location / { proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ""; } }"""


@contextmanager
def on_core(core: int) -> Iterator[None]:
    """Programs started meanwhile stay there."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [core])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def throughput(corpus: Corpus, seconds: int) -> Findings:
    port = net.free_port()
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        raise Unmeasurable("it needs two cores: one for the proxy, and one for the client and the origin")
    with (
        on_core(cores[0]),
        origin_of(corpus) as origin,
        on_core(cores[1]),
        gateway_for(origin) as gateway,
        nginx(gateway.folder, port, PEER % (origin.port, port)),
        on_core(cores[0]),
    ):
        path, size = usual_page(gateway, corpus)
        runs = [(port, path, PERSON), (gateway.port, path, PERSON), (gateway.port, path, net.CRAWLER)]
        rounds = [[rate_of(wrk(*run, seconds)) for run in runs] for _ in range(ROUNDS)]
    peer, *ours = map(median, zip(*rounds, strict=True))
    return Findings(
        [
            Row(
                f"{name}, one core, a page of {size / 1000:.0f} KB",
                f"{rate:,.0f} a second, {rate / peer:.2f} of nginx's {peer:,.0f}",
                f"at least {target}",
                rate >= target * peer,
            )
            for (name, target), rate in zip(RATE_TARGETS.items(), ours, strict=True)
        ]
    )


def start_up() -> Findings:
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("stylo"), "--help"], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    taken = median(seconds() for _ in range(9))
    return Findings([Row("`stylo --help`", f"{taken:.2f} s", f"under {HELP_TARGET} s", taken < HELP_TARGET)])
