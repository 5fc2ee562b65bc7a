import json

import pytest

from stylo_extract import Extractor, pipeline
from stylo_extract.common import ConfigError, Options, Profile, parse_config
from stylo_extract.templates.folder import TemplateFolder
from stylo_extract.templates.format import Template
from tests.support.sites import is_whole, paragraphs, post

TABLE = (
    "<table id=t><tr><th>Port<th>Fee<tr class=a><td>Leith<td>4 <i class=x>secret</i><tr class=b><td>Oban<td>5</table>"
)


@pytest.fixture
def convert(tmp_path):
    def run(html, path="/", **rules):
        lines = "".join(f"  - {{role: {role}, selectors: {css!r}, paths: [/, /a/*]}}\n" for role, css in rules.items())
        (tmp_path / "t.yml").write_text(f"host: '*.site.test'\nrules:\n{lines}", "utf-8-sig")
        return Extractor(tmp_path).extract(html, f"https://WWW.site.test:8443{path}", front_matter=False)

    return run


@pytest.mark.parametrize(
    ("html", "rules", "words"),
    [
        ("<p>a<div class=c>b <b class=x>no</b> c</div>", {"MainContent": ".c", "Boilerplate": ".x"}, "b c"),
        ("<p>a<div class=x><p>no</div>", {"MainContent": "p", "Boilerplate": ".x"}, "a"),
        ("<footer>no<p class=c>a</footer>", {"MainContent": ".c", "Footer": "footer"}, "a"),
        (TABLE, {"MainContent": "#t", "Boilerplate": ".x, .b"}, "Port Fee Leith 4"),
        (TABLE, {"MainContent": "#t > tbody > tr:nth-child(3) > td:nth-child(1)"}, "Oban"),
        (TABLE, {"MainContent": "#t > tr:nth-child(3) > td:nth-child(1)"}, "Oban"),
        (TABLE, {"MainContent": "#t > tbody", "Boilerplate": ".x, #t > .b"}, "Port Fee Leith 4"),
        ("<table><caption>no</caption><tr><td>a<tr><td>no</table>", {"MainContent": "table > tr:nth-child(2) td"}, "a"),
        (
            "<main><table><tbody><tr><td>a</table><table><tr><td>no</table></main>",
            {"MainContent": "main", "Boilerplate": "table > tr"},
            "a",
        ),
        (TABLE, {"MainContent": "tr.b"}, "Port Fee Oban 5"),
        ("<p>no<pre><code><i class=x>$ </i>ls</code></pre>", {"MainContent": "pre code", "Boilerplate": ".x"}, "ls"),
        (TABLE, {"MainContent": "#t", "Boilerplate": ".b td + td, .x"}, "Port Fee Leith 4 Oban"),
        (
            "<main>a<table><tr><td class=gutter>1<td class=x><pre>no</pre></table></main>",
            {"MainContent": "main", "Boilerplate": ".x"},
            "a",
        ),
    ],
)
def test_rules_choose_the_text(convert, html, rules, words):
    result = convert(html, **rules)
    assert (result.match, result.text.split()) == ("operator", words.split())


@pytest.mark.parametrize("dropped", [False, True])
def test_a_cited_note_follows_unless_it_is_dropped(convert, dropped):
    html = (
        '<article><p>Claim<sup><a href="#fn1" class="footnote-ref">1</a></sup></p></article>'
        '<div id=end><section class="footnotes"><ol><li id="fn1"><p>Source</p></li></ol></section></div>'
    )
    assert (
        "Source" in convert(html, MainContent="article", Boilerplate="#end" if dropped else ".x").markdown
    ) != dropped


def test_stale_content_selectors_fall_back_though_the_title_matches(convert):
    result = convert(post(1, "<p class=x>Members only</p>"), MainContent=".gone", Title="h1", Boilerplate=".x")
    assert is_whole(result, 1) and "Members" not in result.text
    assert result.match != "operator" and ".gone" in result.warnings[0]


def test_rules_for_other_paths_are_silent(convert):
    result = convert(post(1), "/b/1", MainContent="footer")
    assert (is_whole(result, 1), result.match, result.warnings) == (True, "novel", ())


def test_a_broken_file_is_reported_once_and_its_last_good_version_stays(tmp_path):
    file = tmp_path / "a.test.yaml"
    file.write_text("host: a.test\nrules:\n  - {role: main-content, selectors: p}\n")
    folder = TemplateFolder(tmp_path)
    good = folder.for_host("a.test")
    file.write_text("host: a.test\nrules:\n  - role: Article\n    selectors: ['p[']\n")
    [error] = folder.reload()
    assert "a.test.yaml:4:" in str(error) and not folder.reload() and folder.for_host("a.test") is good
    with pytest.raises(ConfigError, match="not a usable CSS selector"):
        TemplateFolder(tmp_path)
    file.unlink()
    assert not folder.reload() and folder.for_host("a.test") is None


def test_a_button_that_a_selector_names_is_kept(convert):
    page = "<main><p>Open daily.</p><button class=q>Share</button><button>Close</button></main>"
    assert convert(page, MainContent="main", Heading=".q").text.split() == ["Open", "daily.", "Share"]


def test_content_selectors_that_find_only_headings_fall_back(convert):
    result = convert(post(1), MainContent=[".gone", "h1"])
    assert is_whole(result, 1) and result.match != "operator" and "only headings" in result.warnings[0]


@pytest.mark.parametrize(("dropped", "recovered"), [(".banner", True), (".members", False)])
def test_a_template_that_only_drops_keeps_embedded_content_unless_that_repeats_what_it_drops(
    convert, dropped, recovered
):
    first, *rest = paragraphs(1)
    data = json.dumps({"@type": "NewsArticle", "articleBody": "\n".join([first, *rest])})
    html = (
        f'<h1>Voyage</h1><p class="members"><a href="/join">{rest[0][:80]}</a></p>'
        '<div class="banner"><a href="/shop">Our shop is open on Sundays</a></div>'
        f'<script type="application/ld+json">{data}</script>'
    )
    result = convert(html, Boilerplate=dropped)
    assert (result.match, is_whole(result, 1), rest[0][:80] in result.text) == ("operator", recovered, recovered)


def test_a_template_that_only_drops_does_not_hide_an_app_shell(convert):
    html = '<div class="banner">We use cookies</div><div id="root"></div><script src="/app.js"></script>'
    assert convert(html, CookieBanner=".banner").app_shell == "React"


def edited(html, *edits, rules="[]", profile=Profile.RAG_FULL):
    text = f"format: 2\nhost: a.test\nrules: {rules}\nedits: [{', '.join(f'{{{edit}}}' for edit in edits)}]"
    options = Options(profile, front_matter=False)
    return pipeline.convert(html, "https://a.test/a", None, options, parse_config(text, "t", Template)).markdown


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (["drop: .box", "keep: .box"], "one two three"),
        (["keep: .box", "drop: .box"], "one"),
        (["drop: .box", "keep: .in"], "one three"),
        (["keep: .in", "drop: .box"], "one"),
        (["drop: .in", "keep: body"], "one two four"),
        (["drop: .box", "undo: .box"], "one two three"),
        (["drop: .box", "undo: .box, paths: /b"], "one"),
        (["undo: main"], "one two three"),
        (["keep: aside", "drop: .in", "only: .box"], "two"),
        (["only: .box", "keep: aside"], "two three four"),
        (["only: aside", "only: .gone"], "four"),
        (["drop: main"], ""),
        (["drop: .box, profile: main-content-only"], "one two three"),
    ],
)
def test_edits_apply_in_order_after_the_rules(edits, words):
    html = "<main><p>one</p><div class=box><p>two</p><p class=in>three</p></div></main><aside>four</aside>"
    assert edited(html, *edits, rules="{role: MainContent, selectors: main}").split() == words.split()


def test_a_keep_leaves_what_rules_remove_inside_it():
    html = "<main>one</main><div class=x><p>two <b class=x>no</b></p></div>"
    rules = "[{role: MainContent, selectors: main}, {role: Boilerplate, selectors: .x}]"
    assert edited(html, "keep: p", rules=rules).split() == ["one", "two"]


def test_only_does_not_bring_back_a_footnote_that_was_dropped():
    html = (
        '<article><p>Claim<sup><a href="#fn1" class="footnote-ref">1</a></sup></p></article>'
        '<section class="footnotes"><ol><li id="fn1"><p>Source</p></li></ol></section>'
    )
    assert "Source" in edited(html, "only: article")
    assert "Source" not in edited(html, "drop: section", "only: article")
    assert "Source" not in edited(html, "only: article", rules="{role: Boilerplate, selectors: section}")


def test_keeping_a_phrase_of_a_kept_paragraph_does_not_split_it():
    html = post(1, "<p>The tide turns at <span class=x>noon</span> on most days of the week in this harbour.</p>")
    assert "at noon on most" in edited(html, "keep: .x")


def test_a_heading_that_is_kept_does_not_take_the_place_of_the_title():
    html = "<header><h1>Harbour News</h1></header><main><h1>Tides</h1><p>High at noon.</p></main>"
    markdown = edited(html, "keep: header", rules="{role: MainContent, selectors: main}")
    assert markdown == "# Tides\n\n## Harbour News\n\nHigh at noon.\n"


@pytest.mark.parametrize("profile", [Profile.RAG_FULL, Profile.MAIN_CONTENT_ONLY])
def test_keeping_a_row_of_a_layout_table_leaves_the_content_in_its_other_rows(profile):
    text = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs(1))
    html = f"<table><tr><td><h1>Voyage</h1>{text}<tr class=x><td><footer><a href=/>Webmaster</a></footer></table>"
    assert edited(html, "keep: .x", profile=profile).startswith(f"{edited(html, profile=profile)}\n[Webmaster]")


def test_a_drop_takes_only_the_embedded_paragraph_that_repeats_it():
    first, second, *rest = paragraphs(1)
    data = json.dumps({"@type": "NewsArticle", "articleBody": "\n".join([first, second, *rest])})
    html = f'<h1>Voyage</h1><nav><a href=/a>{second}</a></nav><script type="application/ld+json">{data}</script>'
    assert edited(html, "drop: nav") == edited(html).replace(f"{second}\n\n", "") != edited(html)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("edits: [{drop: p}]", "t:2: edits need format 2"),
        ("format: 2\nedits:\n- drop: #banner", "t:4: a selector is empty"),
        ("format: 2\nedits:\n- drop: p\n  keep: b", "t:4: an edit needs exactly one of"),
        ("format: 2", "'rules' is missing"),
        ("format: 3\nrules: []", "newer release"),
    ],
)
def test_a_faulty_edit_is_refused_with_its_line(text, fault):
    with pytest.raises(ConfigError, match=fault):
        parse_config(f"host: a.test\n{text}", "t", Template)
