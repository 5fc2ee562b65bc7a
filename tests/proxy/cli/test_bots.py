"""Every list here is a loopback server's: the settings name which to fetch."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stylo_proxy.cli.app import build
from tests.proxy.detect.vendor import address_list, running_vendor


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with running_vendor() as vendor:
        vendor.pages = {"/North": address_list("203.0.113.0/24", "2001:db8::/32"), "/South": address_list("192.0.2.1")}
        clients = [{"name": n, "type": "ai_search", "address_lists": f"{vendor.url}/{n}"} for n in ("North", "South")]
        detection = {"clients": clients, "verify": {"address_lists": ["North", "South"]}}
        Path("stylo.yaml").write_text(json.dumps({"detection": detection}))
        yield vendor


def run(*arguments):
    return CliRunner().invoke(build(arguments[0]), [*arguments, "--config", "stylo.yaml"], catch_exceptions=False)


def listed(name):
    return next(line.split(None, 2)[2] for line in run("bots", "list").output.splitlines() if line.startswith(name))


def test_update_stores_lists_that_list_shows_and_explain_uses(vendor):
    assert listed("North") == "not fetched"
    result = run("bots", "update")
    assert (result.exit_code, vendor.asked) == (0, ["/North", "/South"])
    assert listed("North") == "2 prefixes, 0 h old"
    assert "0.99, verified" in run("policy", "explain", "-c", "North", "--ip", "203.0.113.9").output
    assert "an impostor" in run("policy", "explain", "-c", "South", "--ip", "203.0.113.9").output
    assert len(vendor.asked) == 2


def test_a_failure_keeps_the_last_copy_and_does_not_stop_the_others(vendor):
    run("bots", "update", "north")
    assert vendor.asked == ["/North"]
    vendor.pages["/North"] = (503, "")
    result = run("bots", "update")
    assert result.exit_code == 1 and "answered 503; keeping 2 prefixes" in result.stderr
    assert (listed("North"), listed("South")) == ("2 prefixes, 0 h old", "1 prefixes, 0 h old")
