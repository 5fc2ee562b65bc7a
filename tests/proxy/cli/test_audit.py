"""`stylo audit`."""

import json
import subprocess

import lxml.html
import pytest

from stylo_extract.common import ConfigError
from stylo_proxy.site.audit.baseline import read_baseline
from tests.support.audited_sites import canal_guide
from tests.support.gateway import STYLO
from tests.support.origin import HTML, page

SHELL = b'<title>App</title><div id="root"></div><script src="/app.js"></script>'


def audit(folder, *arguments):
    return subprocess.run([*STYLO, "audit", *arguments], cwd=folder, capture_output=True, text=True, check=False)


def build(folder, pages, edits=""):
    for name in ("site", "mine"):
        (folder / name).mkdir(exist_ok=True)
    for path, html in pages.items():
        (folder / "site" / path[1:]).write_bytes(html)
    (folder / "mine/site.yaml").write_text(f"host: site.test\nformat: 2\nedits:\n{edits or '- drop: .none'}\n")


def test_a_loss_fails_and_the_printed_edit_fixes_it(tmp_path):
    build(tmp_path, canal_guide(), "- drop: .alert")
    done = audit(tmp_path, "site", "--templates", "mine")
    assert done.returncode == 1, done.stderr
    assert "Dropped alert: `.alert` is dropped by the template on 6 pages\n  /0.html  Never open both" in done.stdout
    [edit] = [line.strip() for line in done.stdout.splitlines() if line.startswith("    - ")]
    build(tmp_path, {}, f"- drop: .alert\n{edit}")
    done = audit(tmp_path, "site", "--templates", "mine", "--public-url", "https://site.test")
    assert (done.returncode, done.stdout) == (0, "6 pages compared: no losses.\n")


def test_only_findings_that_the_baseline_lacks_fail(tmp_path):
    arguments = "site", "--templates", "mine", "--baseline", "accepted.json", "--json"
    build(tmp_path, canal_guide(3), "- drop: .alert")
    assert audit(tmp_path, *arguments).returncode == 0
    recorded = (tmp_path / "accepted.json").read_bytes()
    build(tmp_path, canal_guide(8), "- drop: .alert\n- drop: table\n  paths: [/7.html]")
    done = audit(tmp_path, *arguments)
    report = json.loads(done.stdout)
    assert (done.returncode, report["pages"], report["accepted"]) == (1, 8, 1)
    assert [(finding["kind"], finding["paths"]) for finding in report["findings"]] == [("table", ["/7.html"])]
    partial = audit(tmp_path, *arguments, "--update-baseline", "--max-pages", "2")
    assert partial.returncode == 1
    assert "accepted.json was not changed" in partial.stderr
    assert (tmp_path / "accepted.json").read_bytes() == recorded
    assert audit(tmp_path, *arguments, "--update-baseline").returncode == 0
    assert len(read_baseline(tmp_path / "accepted.json").accepted) == 2


def test_a_live_site_with_a_shell_and_a_broken_link(origin, tmp_path):
    origin.site({"/": page('<a href="/app">App</a> <a href="/gone">Gone</a>'), "/app": SHELL})
    done = audit(tmp_path, origin.url, "--delay", "0", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [(finding["kind"], finding["paths"]) for finding in report["findings"]] == [("rendering", ["/app"])]
    assert report["complete"] and f"{origin.url}/gone: answered 404" in "".join(report["unchecked"])


def test_a_site_that_fails_does_not_pass_or_become_the_baseline(origin, tmp_path):
    origin.site({"/": page('<a href="/down">Down</a>'), "/down": (b"", 500, HTML)})
    done = audit(tmp_path, origin.url, "--delay", "0", "--baseline", "accepted.json")
    assert done.returncode == 1 and "The audit is incomplete." in done.stdout
    assert not (tmp_path / "accepted.json").exists()


def test_the_html_report_loads_nothing_and_keeps_page_text_as_text(tmp_path):
    text = "<img src=x onerror=alert(1)> stays text."
    html = canal_guide(1)["/0.html"].replace(b"Never open both paddles at once.", text.replace("<", "&lt;").encode())
    build(tmp_path, {"/0.html": html}, "- drop: .alert")
    audit(tmp_path, "site", "--templates", "mine", "--html", "report.html")
    report = lxml.html.parse(tmp_path / "report.html")
    assert report.xpath("//dd/text()") == [text] and report.xpath("//@href") == ["https://site.test/0.html"]
    assert not report.xpath("//script | //link | //*[@src]")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b'{"format": 1,\n"accepted": [}', "accepted.json:2: the baseline is not JSON"),
        (b'{"format": 2}', "format 2 belongs to a newer release"),
        (b'{"format": 1, "accepted": [{"kind": "x"}]}', r"see accepted\.0\.kind"),
        (b"[]", "not an audit's baseline"),
        (b"\xff\xd8\xff", "not JSON"),
    ],
)
def test_a_broken_baseline_is_refused(tmp_path, source, message):
    (tmp_path / "accepted.json").write_bytes(source)
    with pytest.raises(ConfigError, match=message):
        read_baseline(tmp_path / "accepted.json")


def test_a_baseline_of_format_1_opens_as_an_editor_may_save_it(tmp_path):
    source = '\ufeff{"format": 1,\r\n"accepted": [{"kind": "alert", "selector": ".old"}], "boilerplate": [7]}'
    (tmp_path / "accepted.json").write_text(source)
    assert read_baseline(tmp_path / "accepted.json").accepted[0].selector == ".old"


def test_a_mistyped_folder_is_not_taken_for_a_url(tmp_path):
    done = audit(tmp_path, "biuld/")
    assert done.returncode == 1 and "biuld/ is not a folder or a URL" in done.stderr
