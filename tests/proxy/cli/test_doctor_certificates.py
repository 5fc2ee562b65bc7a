"""`stylo doctor` against sites with a private authority, and with faulty certificates."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from tests.support.doctor import Report
from tests.support.origin import ScriptedOrigin

AUTHORITY = trustme.CA()
NOW = datetime.now(UTC)
DAY = timedelta(days=1)


@pytest.fixture
def ca(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem")


def test_a_site_with_a_private_authority_passes_once_that_is_named(serve, origin, ca, tmp_path):
    pair = tmp_path / "site.pem"
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    gateway = serve(origin.url, "--tls-cert", pair, "--tls-key", pair)
    url = f"https://127.0.0.1:{gateway.port}{origin.serving()}"
    report = Report(url)
    assert report.status == 1
    assert report.at("FAIL")["people"].startswith("The TLS certificate of 127.0.0.1 has an unknown issuer Fix:")
    assert "--ca FILE" in report.at("FAIL")["people"]
    report = Report(url, "--ca", ca)
    assert report.status == 0
    assert {"people", "markdown", "links"} <= report.at("ok").keys()


@pytest.mark.parametrize(
    ("certificate", "problem", "fix"),
    [
        (AUTHORITY.issue_cert("localhost", not_after=NOW - DAY), "has expired", "Renew it"),
        (AUTHORITY.issue_cert("localhost", not_before=NOW + DAY), "is not valid yet", "clock"),
        (AUTHORITY.issue_cert("other.test"), "was issued for another name", "a host name that the certificate lists"),
        (trustme.CA().issue_cert("localhost"), "has an unknown issuer", "full chain"),
    ],
)
def test_a_faulty_certificate_is_named_with_its_fix(ca, certificate, problem, fix):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with ScriptedOrigin(tls=context) as site:
        report = Report(site.url, "--ca", ca)
    [(level, _, text)] = report.rows
    assert (report.status, level) == (1, "FAIL")
    assert text.startswith(f"The TLS certificate of localhost {problem} Fix:")
    assert fix in text


@pytest.mark.parametrize(
    ("name", "problem"), [("missing.pem", "No such file"), ("notes.txt", "contains no certificate")]
)
def test_a_wrong_ca_file_is_refused_before_any_request(origin, tmp_path, name, problem):
    (tmp_path / "notes.txt").write_text("apples")
    path = origin.serving()
    report = Report(origin.url + path, "--ca", str(tmp_path / name))
    assert report.status == 1
    assert problem in report.output
    assert not origin.calls[path]
