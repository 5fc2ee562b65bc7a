"""A crawl of one site's uncached pages: its rate, a burst, and its effect on people's latency and on memory."""

import http.client
import math
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from random import Random

from bench.pages import Corpus
from bench.report import Findings, Row, Unmeasurable
from bench.servers import PERSON, gateway_for, origin_of, rate_of, usual_page, wrk
from stylo_proxy.conversion.pool import IDLE_SECONDS
from tests.support import net
from tests.support.gateway import Gateway, limits
from tests.support.programs import memory_of

BASELINE = "8a30bb3"
SPEED_UP_TARGET = 3
MEMORY_TARGET = 200  # MB
TURNS = 4
CRAWL_CONNECTIONS = 4
BURST_CONNECTIONS = 128
BURST_REQUESTS = 3 * BURST_CONNECTIONS
LATENCY_RUNS = 5
PEOPLE_A_SECOND = 200
CALM_MILLISECONDS = 25  # beyond this idle p99, twice as much would be no test
CRAWLER = net.CRAWLER | {"Accept-Encoding": "gzip, br, deflate"}
WRK_SCRIPT = """pages, n = {%s}, 0
function request() n = n + 1; return wrk.format(nil, "/crawl/" .. pages[n %% #pages + 1] .. "/%d-" .. n) end"""
FILE_MAPPING = re.compile(
    r"^\w+-\w+ (?P<part>\S+ \w+ \S+ [1-9]\d*) .*?^Rss: +(?P<resident>\d+).*?^Anonymous: +(?P<copied>\d+)", re.M | re.S
)
_serial = count()  # no URL is asked for twice, so each page is converted


def crawl_order(site: Corpus) -> list[int]:
    """The pages' numbers, shuffled in the same way every time."""
    return Random(0).sample(range(len(site.pages)), len(site.pages))


def fetch_pages(gateway: Gateway, numbers: list[int], connections: int) -> list[net.Reply]:
    paths = [f"/crawl/{number}/{next(_serial)}" for number in numbers]
    with ThreadPoolExecutor(connections) as clients:
        return list(clients.map(lambda path: gateway.get(path, CRAWLER), paths))


def crawl_for(seconds: int, gateway: Gateway, site: Corpus) -> subprocess.Popen[str]:
    script = gateway.folder / "crawl.lua"
    script.write_text(WRK_SCRIPT % (",".join(map(str, crawl_order(site))), next(_serial)))
    return wrk(gateway.port, "/", CRAWLER, seconds, f"-s{script}")


def conversions(gateway: Gateway) -> int:
    """Of crawled pages, so far."""
    return len(re.findall(r"/crawl/.* \| markdown \(\w+, cache miss", gateway.log()))


def unpack_baseline(folder: Path) -> str:
    """Returns the PYTHONPATH that runs the baseline commit."""
    archive = subprocess.run(
        ["git", "archive", BASELINE, "proxy", "extract"], cwd=Path(__file__).parents[1], capture_output=True
    )
    if archive.returncode:
        raise Unmeasurable(f"this checkout lacks commit {BASELINE}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return f"{folder}/proxy{os.pathsep}{folder}/extract"


def crawl_rate(site: Corpus) -> Findings:
    """The two gateways take turns, so that a busy moment slows them both."""
    settings = limits(conversion_processes=1, conversion_seconds=25)
    order = crawl_order(site)
    with (
        origin_of(site) as origin,
        gateway_for(origin, settings) as current,
        gateway_for(origin, settings | {"PYTHONPATH": unpack_baseline(origin.folder)}) as baseline,
    ):
        seconds = {current: 0.0, baseline: 0.0}
        converted = {current: 0, baseline: 0}
        for gateway in seconds:
            usual_page(gateway, site)  # waits for the conversion process to start
        for turn in range(TURNS):
            for gateway in seconds:
                began = time.perf_counter()
                replies = fetch_pages(gateway, order[turn::TURNS], CRAWL_CONNECTIONS)
                seconds[gateway] += time.perf_counter() - began
                converted[gateway] += sum(reply.is_markdown for reply in replies)
    if not converted[baseline]:
        raise Unmeasurable(f"commit {BASELINE} converted no page")
    rate, old_rate = (converted[gateway] / seconds[gateway] for gateway in (current, baseline))
    result = f"{rate:.1f} pages a second, {rate / old_rate:.2f} times the {old_rate:.1f} of commit {BASELINE}"
    met = rate >= SPEED_UP_TARGET * old_rate
    return Findings([Row("A crawl with one conversion process", result, f"at least {SPEED_UP_TARGET} times", met)])


def burst(site: Corpus) -> Findings:
    order = crawl_order(site)
    numbers = [order[request % len(order)] for request in range(BURST_REQUESTS)]
    with origin_of(site) as origin, gateway_for(origin) as gateway:
        usual_page(gateway, site)
        began = time.perf_counter()
        served = sum(reply.is_markdown for reply in fetch_pages(gateway, numbers, BURST_CONNECTIONS))
        result = f"{served} of {len(numbers)} requests got Markdown, in {time.perf_counter() - began:.1f} s"
    return Findings([Row(f"A burst of {BURST_CONNECTIONS} connections", result, "all", served == len(numbers))])


def browse(port: int, path: str, seconds: int) -> list[float]:
    """Milliseconds for each of a steady run of requests. One that a slow answer held up counts its wait too."""
    latencies = []
    began = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=net.PATIENCE)) as connection:
        for number in range(seconds * PEOPLE_A_SECOND):
            asked = began + number / PEOPLE_A_SECOND
            if (early := asked - time.perf_counter()) > 0:
                time.sleep(early)
                asked = time.perf_counter()
            connection.request("GET", path, headers=PERSON)
            reply = net.Reply.of(connection.getresponse())
            latencies.append(1000 * (time.perf_counter() - asked))
            if reply.status != 200 or reply.is_markdown:
                raise Unmeasurable(f"a person got {reply.status}, {reply.headers.get_content_type()}")
    return latencies


def p99(latencies: list[float]) -> float:
    return sorted(latencies)[math.ceil(0.99 * len(latencies)) - 1]


def latency(site: Corpus, seconds: int) -> Findings:
    runs = []
    with origin_of(site) as origin, gateway_for(origin) as gateway:
        path, _ = usual_page(gateway, site)
        browse(gateway.port, path, 1)
        for _ in range(LATENCY_RUNS):
            idle = p99(browse(gateway.port, path, seconds))
            if idle > CALM_MILLISECONDS:
                raise Unmeasurable(f"p99 is {idle:.0f} ms with no crawl; run it again when the machine is idle")
            before = conversions(gateway)
            with crawl_for(seconds, gateway, site) as crawler:
                runs.append((idle, p99(browse(gateway.port, path, seconds))))
                rate_of(crawler)
            if conversions(gateway) == before:
                raise Unmeasurable("the crawl converted no page; raise --seconds")
            wait_for_converters(gateway)
    met = sum(busy <= 2 * idle + 5 for idle, busy in runs)
    during = ", ".join(f"{busy:.1f}" for _, busy in runs)
    alone = ", ".join(f"{idle:.1f}" for idle, _ in runs)
    result = f"{during} ms; idle, {alone} ms"
    target = f"at most twice idle plus 5 ms, in {LATENCY_RUNS} runs of {LATENCY_RUNS}"
    return Findings([Row("People's p99 latency during a crawl", result, target, met == LATENCY_RUNS)])


def wait_for_converters(gateway: Gateway) -> None:
    """The pages that a crawler has left in the queue are still converted."""

    def are_asleep() -> bool:
        time.sleep(0.2)
        states = [Path(f"/proc/{process}/status").read_text() for process in gateway.converters()]
        return all("State:\tS" in state for state in states)

    net.eventually(lambda: are_asleep() and are_asleep())


def library_bytes(processes: list[int]) -> int:
    """The resident parts of the files that these processes map, each counted once."""
    sizes: dict[str, int] = {}
    for process in processes:
        for mapping in FILE_MAPPING.finditer(Path(f"/proc/{process}/smaps").read_text()):
            size = 1024 * (int(mapping["resident"]) - int(mapping["copied"]))
            sizes[mapping["part"]] = max(sizes.get(mapping["part"], 0), size)
    return sum(sizes.values())


def memory_row(gateway: Gateway, when: str, has_target: bool = True) -> Row:
    """The kernel's own PSS would charge part of each library to the benchmark's process, which loads them too."""
    processes = [gateway.process.pid, *gateway.workers(), *gateway.converters()]
    sizes = [memory_of(process, "Pss_Anon", "smaps_rollup") for process in processes] + [library_bytes(processes)]
    total = sum(sizes) / 1e6
    result = f"{total:.0f} MB ({' + '.join(f'{size / 1e6:.0f}' for size in sizes)})"
    measure = f"Memory of all processes (PSS), {when}"
    if not has_target:
        return Row(measure, result)
    return Row(measure, result, f"under {MEMORY_TARGET} MB", total < MEMORY_TARGET)


def memory(site: Corpus, seconds: int) -> Findings:
    with origin_of(site) as origin, gateway_for(origin) as gateway:
        path, _ = usual_page(gateway, site)
        rows = [memory_row(gateway, "idle")]
        rate_of(wrk(gateway.port, path, PERSON, seconds))
        fetch_pages(gateway, crawl_order(site), CRAWL_CONNECTIONS)
        rows.append(memory_row(gateway, f"at the end of a crawl of {len(site.pages)} pages", has_target=False))
        time.sleep(1.2 * IDLE_SECONDS)
        rows.append(memory_row(gateway, "idle again after that crawl"))
    return Findings(rows)
