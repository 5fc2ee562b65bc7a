"""`stylo doctor` on what a real nginx in front tells Stylo about each visitor."""

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from stylo_proxy.conversion.urls import NO_SUCH_PAGE
from stylo_proxy.doctor.forwarding import check_forwarding
from stylo_proxy.doctor.marks import Echo
from stylo_proxy.doctor.results import ForwardingEchoes, Observations
from stylo_proxy.gateway.doctor_echo import CANARY_HOST, AddressKind, AddressSource, EchoFlag
from stylo_proxy.http.fetch import FetchResult
from stylo_proxy.integrations.middleware import MarkdownMiddleware
from tests.support.asgi import on_uvicorn
from tests.support.doctor import Report
from tests.support.gateway import running_gateway
from tests.support.net import free_port
from tests.support.origin import ScriptedOrigin, page
from tests.support.programs import nginx

FLAGS = {
    "default": (),
    "trusting": ("--trusted-proxy", "127.0.0.1"),
    "distrusting": ("--trusted-proxy", "192.0.2.1"),
}
REPLACES = "proxy_set_header X-Forwarded-For $remote_addr;"
APPENDS = "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"
REMOVES = "proxy_set_header X-Forwarded-For '';"
SETS_HOST = "proxy_set_header X-Forwarded-Host $http_host;"


@pytest.fixture(scope="module")
def site():
    with ScriptedOrigin() as origin:
        origin.site({"/page": page()})
        yield origin


@pytest.fixture(scope="module")
def gateways(site, tmp_path_factory):
    def start(name):
        return running_gateway(tmp_path_factory.mktemp(name), site.url, *FLAGS[name])

    with start("default") as default, start("trusting") as trusting, start("distrusting") as distrusting:
        yield {"default": default, "trusting": trusting, "distrusting": distrusting}


@pytest.fixture
def behind_nginx(gateways, tmp_path):
    def check(gateway, lines):
        port = free_port()
        location = f"proxy_pass {gateways[gateway].url}; proxy_set_header Host $http_host; {lines}"
        with nginx(tmp_path, port, f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}"):
            return Report(f"http://127.0.0.1:{port}/page")

    return check


def forwarding_rows(report):
    return [(level, text) for level, name, text in report.rows if name == "forwarding"]


@pytest.mark.parametrize("gateway", FLAGS)
def test_stylo_with_no_proxy_raises_no_alarm(gateways, gateway):
    report = Report(f"{gateways[gateway].url}/page")
    [(level, text)] = forwarding_rows(report)
    assert (report.status, level, "no sign of a proxy" in text) == (0, "ok", True)


@pytest.mark.parametrize(
    ("gateway", "lines"),
    [
        ("default", REPLACES),
        ("default", APPENDS),
        ("trusting", REPLACES + SETS_HOST),
        ("trusting", APPENDS + SETS_HOST),
    ],
)
def test_a_proxy_that_sets_the_headers_passes(behind_nginx, gateway, lines):
    report = behind_nginx(gateway, lines)
    assert (report.status, [level for level, _ in forwarding_rows(report)]) == (0, ["ok"])


@pytest.mark.parametrize(
    ("gateway", "lines", "problems", "fix"),
    [
        ("default", "", ["every visitor as a loopback address", "choose their address"], REPLACES),
        ("default", REMOVES, ["every visitor as a loopback address"], REPLACES),
        ("default", REMOVES + "proxy_set_header X-Forwarded-Proto http;", ["no X-Forwarded-For"], REPLACES),
        ("trusting", SETS_HOST, ["no X-Forwarded-For", "choose their address"], REPLACES),
        ("distrusting", REPLACES, ["does not trust the proxy"], "--trusted-proxy"),
        ("trusting", REPLACES, ["own X-Forwarded-Host"], SETS_HOST),
    ],
)
def test_each_problem_is_named_with_its_fix(behind_nginx, gateway, lines, problems, fix):
    report = behind_nginx(gateway, lines)
    assert (report.status, list(report.at("FAIL"))) == (1, ["forwarding"])
    for (level, text), problem in zip(forwarding_rows(report), problems, strict=True):
        assert (level, problem in text, fix in text) == ("FAIL", True, True)


def test_a_proxy_that_believes_this_machine_is_noted(behind_nginx):
    report = behind_nginx("default", f"set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For; {REPLACES}")
    assert (report.status, "check again from outside" in report.at("note")["forwarding"]) == (0, True)


def test_the_middleware_passes_when_the_apps_server_reads_the_header(tmp_path):
    port = free_port()
    with on_uvicorn(MarkdownMiddleware(Starlette(routes=[Route("/page", lambda _: HTMLResponse(page()))]))) as app_port:
        location = f"proxy_pass http://127.0.0.1:{app_port}; proxy_set_header Host $http_host; {REPLACES}"
        with nginx(tmp_path, port, f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}"):
            report = Report(f"http://127.0.0.1:{port}/page")
    assert [level for level, _ in forwarding_rows(report)] == ["ok"]


def test_the_forged_host_is_never_sent_for_a_real_page(site, behind_nginx):
    behind_nginx("trusting", REPLACES)
    forged = [
        call.target
        for calls in site.calls.values()
        for call in calls
        if call.headers["X-Forwarded-Host"] == CANARY_HOST
    ]
    assert {target.partition("?")[0] for target in forged} == {f"/{NO_SUCH_PAGE}"}


@pytest.mark.parametrize(
    ("reached_at", "source", "network", "flags", "level"),
    [
        (AddressKind.PUBLIC, AddressSource.CONNECTION, AddressKind.PUBLIC, (), "ok"),
        (AddressKind.PRIVATE, AddressSource.CONNECTION, AddressKind.PRIVATE, (EchoFlag.SAME_PORT,), "ok"),
        (AddressKind.PUBLIC, AddressSource.CONNECTION, AddressKind.LOOPBACK, (EchoFlag.SAME_PORT,), "FAIL"),
        (AddressKind.PUBLIC, AddressSource.CONNECTION, AddressKind.PRIVATE, (), "FAIL"),
        (AddressKind.LOOPBACK, AddressSource.CONNECTION, AddressKind.PRIVATE, (), "note"),
        (AddressKind.PUBLIC, AddressSource.FORWARDED, AddressKind.PUBLIC, (), "ok"),
        (AddressKind.PUBLIC, AddressSource.FORWARDED, AddressKind.PRIVATE, (), "note"),
        (AddressKind.PUBLIC, AddressSource.FORWARDED, AddressKind.PUBLIC, (EchoFlag.CANARY_ADDRESS,), "FAIL"),
        (AddressKind.PRIVATE, AddressSource.FORWARDED, AddressKind.PRIVATE, (EchoFlag.CANARY_ADDRESS,), "note"),
    ],
)
def test_networks_that_loopback_cannot_imitate(reached_at, source, network, flags, level):
    echo = Echo(source, network, frozenset(flags))
    seen = Observations(FetchResult("", 200), forwarding=ForwardingEchoes(reached_at, echo, echo, echo))
    assert [result.severity for result in check_forwarding(seen)] == [level]
