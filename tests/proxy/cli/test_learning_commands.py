import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from stylo_extract import Extractor, extract
from stylo_extract.api import MAX_TAGS
from stylo_proxy.cli.app import build
from stylo_proxy.site.robots import RobotsFile
from tests.support.gateway import STYLO
from tests.support.sites import frame, is_whole, paragraphs, post


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(7):
        Path(f"{n}.html").write_text(post(n), "utf-8")


def stylo(line, status=0):
    result = CliRunner().invoke(build(line.split()[0]), line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize(
    "rules",
    [
        "rules:\r\n- role: Article # why\r\n  selectors:\r\n  - article\r\n",
        "rules: [{role: Article, selectors: article}] # why\r\n",
    ],
)
def test_add_keeps_comments(rules):
    Path("templates").mkdir()
    Path("templates/mine.yml").write_bytes(f"# Mine\r\n{rules}host: a.test".encode())
    stylo("template add A.test --selector #ad --role boilerplate")
    assert all(text in stylo("template show a.test") for text in ("# Mine", "# why", '"#ad"'))
    assert "2 rules" in stylo("template list")
    assert "#ad matches nothing" in stylo("template test a.test 0.html 1.html", 1)
    stylo("template remove a.test")
    assert not list(Path("templates").iterdir())


@pytest.mark.parametrize("host", ["../x", "/tmp/x", "a/b", ".."])
def test_a_host_cannot_name_another_folder(host):
    assert "not a host name" in stylo(f"template add {host} --selector p", 1)


def test_a_suggestion_works_as_it_stands():
    stylo("template suggest a.test 0.html 1.html 2.html --write")
    assert "main: 1 matched" in stylo("template test a.test 3.html 4.html")
    result = Extractor("templates").extract(post(9), "https://a.test/")
    assert result.match == "operator" and is_whole(result, 9) and "rights reserved" not in result.text


def suggested_rules(pages):
    for n, page in enumerate(pages):
        Path(f"{n}.html").write_text(page, "utf-8")
    stylo(f"template suggest a.test {' '.join(f'{n}.html' for n in range(len(pages)))} --write")
    return {rule["role"]: rule["selectors"] for rule in yaml.safe_load(stylo("template show a.test"))["rules"]}


def test_a_suggestion_names_the_navigation_and_boilerplate_without_hashed_classes():
    share = '<div class="css-1x2y3z share"><a href="/x">Share on X</a> <a href="/m">Share by mail</a></div>'
    pager = '<nav class="pager_Xk2a"><a rel="next" href="/next">Next voyage</a></nav>'
    assert suggested_rules([post(n, share, pager) for n in range(3)]) == {
        "MainContent": ["main"],
        "Breadcrumb": ["nav.breadcrumb"],
        "RelatedLinks": ['nav[class*="pager_"]'],
        "Boilerplate": ["div.share"],
    }
    page = post(9, share, pager), "https://a.test/"
    assert Extractor("templates").extract(*page).markdown == extract(*page).markdown


def test_a_suggestion_removes_nothing_that_is_content_on_another_sample():
    bar = '<div class="share"><a href="/x">Share on X</a> <a href="/m">Share by mail</a></div>'
    story = f'<div class="share"><p>{paragraphs(7)[0]}</p></div>'
    assert "Boilerplate" not in suggested_rules([post(0, bar), post(1, story)])


def test_a_suggested_title_does_not_hide_a_redesign(monkeypatch):
    def page(number, name):
        title = f"<h1>Voyage {number}</h1>"
        return post(number, wrapper=f'div class="{name}"').replace(title, "").replace("<main>", f"<main>{title}")

    monkeypatch.setattr("stylo_extract.editor.suggest.find_region", lambda page, _: tuple(page.body.find("main")))
    rules = suggested_rules([page(n, "text") for n in range(4)])
    assert (rules["MainContent"], rules["Title"]) == (["div.text"], ["h1"])
    Path("4.html").write_text(page(4, "story"), "utf-8")
    assert "4.html: the template matches nothing" in stylo("template test a.test 0.html 4.html", 1)


@pytest.mark.parametrize(
    ("flags", "said"), [("--selector div[", "--selector: "), ("--selector p --path a", "--path: ")]
)
def test_add_blames_the_flag_and_not_a_file(flags, said):
    message = stylo(f"template add a.test {flags}", 1)
    assert said in message and ".yaml" not in message and not Path("templates").exists()


@pytest.mark.parametrize(("name", "said"), [("cut.xml", "cut short"), ("gone.xml", "answered 404")])
def test_warm_says_what_is_wrong_with_a_sitemap(tmp_path, name, said):
    Path("cut.xml").write_text("<urlset><url><lo")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        report = stylo(f"warm http://127.0.0.1:{server.server_port}/{name} --delay 0", 1)
        server.shutdown()
    assert said in report and "robots.txt allows" not in report


def test_warm_skips_what_the_given_policies_pass(tmp_path):
    Path("index.html").write_text(frame('<a href="0.html">Trip</a> <a href="1.html">Trip</a>'))
    Path("ours.yaml").write_text(
        "rules:\n- {path: /1.html, action: pass}\n- {types: AiBot, action: extract-markdown}\n"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = f"warm http://127.0.0.1:{server.server_port}/ --delay 0"
        reports = stylo(command), stylo(f"{command} --policies ours.yaml")
        server.shutdown()
    assert "3 pages: " in reports[0] and "2 pages: " in reports[1]


def test_warm_is_polite_and_its_layouts_can_be_moved_and_forgotten(tmp_path):
    asked = []

    class Site(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    links = "".join(f'<a href="{n}.html#top">Trip {n}</a> ' for n in range(6))
    Path("index.html").write_text(
        frame(f'{links}<a href="/private">a</a><a href="/?q">b</a><a rel=nofollow href=/no>c</a>')
    )
    Path("robots.txt").write_text("User-agent: *\nDisallow: /priv*e$\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        Path("sitemap.xml").write_text(f"<urlset><url><loc>{url}6.html</loc></url></urlset>")
        report = stylo(f"warm {url} --delay 0 --host a.test")
        server.shutdown()
    assert "8 pages: 5 hit, 3 novel" in report and "Pages without Markdown" not in report, report
    assert "/6.html" in asked and not {"/private", "/?q", "/no"} & set(asked)
    assert "version 1" in stylo("layouts show a.test") and "role: MainContent" in stylo("template suggest a.test")
    Path("saved.json").write_text(stylo("layouts export"))
    running = Extractor(store=".stylo/layouts.sqlite3")
    assert running.extract(post(9), "https://a.test/").match == "hit"
    stylo("layouts forget a.test")
    assert running.extract(post(9), "https://a.test/").match == "novel"
    stylo("layouts import saved.json")
    assert running.extract(post(9), "https://a.test/").match == "hit"
    Path("old.json").write_bytes((Path(__file__).parents[2] / "extract/stored/8a30bb3/layouts.json").read_bytes())
    stylo("layouts import old.json")
    assert "article.post (needs more pages)" in stylo("layouts list canal.test")
    assert "unconfirmed  article.post" in stylo("layouts show canal.test")
    assert "Invalid JSON" in stylo("layouts import 0.html", 1)


def test_the_longest_rule_of_our_own_group_decides():
    text = "User-agent: *\nDisallow: /\n\nUser-agent: Us\nUser-agent: b\nDisallow: /a\nAllow: /a/b"
    robots = RobotsFile(text).rules_for("us")
    assert [robots.allows(path) for path in ("/", "/a/c", "/a/b/c", "/A")] == [True, False, True, True]


def test_add_keeps_the_mode_and_owner_so_that_the_gateway_can_still_read_the_file():
    stylo("template add a.test --selector main")
    (file := Path("templates/a.test.yaml")).chmod(0o600)
    os.chown(file, owner := os.geteuid() or 4321, -1)  # only root can give a file away
    stylo("template add a.test --selector aside --role boilerplate")
    assert (file.stat().st_uid, file.stat().st_mode & 0o777, "aside" in file.read_text()) == (owner, 0o600, True)
    assert list(file.parent.iterdir()) == [file]


def test_a_sample_page_past_the_limit_gets_one_line():
    Path("huge.html").write_text("<p>" * (MAX_TAGS + 1))
    done = subprocess.run([*STYLO, "template", "suggest", "a.test", "huge.html"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"stylo: the page has more than {MAX_TAGS:,} tags\n")


@pytest.mark.parametrize("first_line", ['host: "*.a.test"', "hots: www.a.test"])
def test_a_template_that_does_not_parse_is_reported_with_its_line(first_line):
    Path("templates").mkdir()
    Path("templates/site.yaml").write_text(f"{first_line}\nrules: [\n", "utf-8")
    message = stylo("template test www.a.test 0.html", 1)
    assert "site.yaml:3" in message and "has no template" not in message
