"""Comparing one page with Markdown, which most of these tests write themselves."""

import pytest

from stylo_extract.api import Template, convert
from stylo_extract.audit import Evidence, PageComparison, compare_page
from stylo_extract.common import Options

URL = "https://site.test/lock"
OPENING = "Boats wait below the footbridge until the keeper waves them in."
SECRET = "The paid part names the buyer of the wharf and what was agreed. " * 5


def page(content, head=""):
    return f"<title>The lock</title>{head}<main><h1>The lock</h1><p>{OPENING}</p>{content}</main>"


def losses(content, markdown=""):
    comparison = compare_page(page(content), URL, None, Options(), None, f"# The lock\n\n{OPENING}\n\n{markdown}")
    return [(each.kind, each.selector) for each in comparison.differences if each.evidence is Evidence.NONE]


def converted(html, *drops):
    template = Template.model_validate({"host": "site.test", "format": 2, "edits": [{"drop": css} for css in drops]})
    return compare_page(html, URL, None, Options(), template, convert(html, URL, None, Options(), template).markdown)


@pytest.mark.parametrize(
    ("content", "markdown", "kind", "selector"),
    [
        ("<p>Dogs must be on a lead.</p>", "Dogs must be on a lead.", "passage", "main > p"),
        ("<p>犬は入れません。</p>", "犬は入れません。", "passage", "main > p"),
        ("<h2>Fees</h2>", "## Fees", "heading", "main > h2"),
        ("<ul class=kit><li>Rope<li>Key</ul>", "- Rope\n- Key", "list", "ul.kit"),
        ("<pre>lock --open</pre>", "```\nlock --open\n```", "code", "main > pre"),
        ("<div role=alert>Closed today.</div>", "> [!WARNING]\n> Closed today.", "alert", 'div[role="alert"]'),
        ("<div class=fee>£4</div>", "£4", "price", "div.fee"),
        ("<table><tr><th>Day<tr><td>Monday</table>", "| Day |\n|---|\n| Monday |", "table", "main > table"),
    ],
)
def test_each_kind_of_content_is_missed_only_when_the_markdown_lacks_it(content, markdown, kind, selector):
    assert losses(content) == [(kind, selector)]
    assert losses(content, markdown) == []


def test_the_heading_and_marks_of_footnotes_are_not_missed_but_their_text_is():
    notes = '<div class="footnote"><h4>Footnotes</h4><h5><a href="#a">(1)</a></h5><p>The keeper lives there.</p></div>'
    assert losses(notes, "Wait.[^1]\n\n[^1]: The keeper lives there.") == []
    assert losses(notes) == [("passage", "div.footnote")]


def test_a_bar_of_arrows_is_navigation():
    assert losses('<table class="nav"><tr><td><a href="/a"><img src="back.png"></a><th>Canal Guide</table>') == []


def test_a_listings_comments_are_no_boilerplate_and_its_tooltips_are_no_loss():
    line = '<div class="line"><span class="comment">// Each file of the library begins with this licence.</span></div>'
    tooltip = '<div class="ttc"><div class="ttdoc">Opens both gates of the lock, and waits for the boat.</div></div>'
    assert converted(page(f'<div class="fragment">{line}{tooltip}</div>')).differences == ()


def test_a_price_is_missed_inside_a_kept_sentence():
    content = "<p>A passage costs <b class=fee>£4</b> for each boat.</p>"
    assert losses(content, "A passage costs for each boat.") == [("price", "b.fee")]


def test_text_that_a_reader_of_the_markdown_would_not_see_is_missing():
    assert losses("<p>Dogs must be on a lead.</p>", "<!-- Dogs must be on a lead. -->")
    assert losses("<p>Dogs must be on a lead.</p>", '[x](/ "Dogs must be on a lead.")')


@pytest.mark.parametrize(
    ("cell", "kind"), [("Yes", "cell"), ("~", "cell"), ('<i class="icon-a"></i>', "icon"), ("", None)]
)
def test_a_cell_that_became_blank(cell, kind):
    content = f"<table><tr><th>Mooring<th>Water<tr><td>North basin<td>{cell}<tr><td>South basin<td>Yes</table>"
    markdown = "| Mooring | Water |\n|---|---|\n| North basin | |\n| South basin | Yes |"
    assert [found for found, _ in losses(content, markdown)] == ([kind] if kind else [])


@pytest.mark.parametrize(
    "content",
    [
        '<p>See the rules<sup><a href="#n1">1</a></sup> first.</p><ol class=footnotes><li id=n1>Of the trust.</ol>',
        "<ul><li><input type=checkbox checked> Shut the gate<li><input type=checkbox> Wind</ul>",
        '<div class="admonition danger"><p class=admonition-title>Danger</p><p>The sill is sharp.</p></div>',
        "<p hidden>Nobody sees this long sentence about the keeper.</p>",
        "<p>The flow is <math><mi>q</mi><mo>=</mo><mn>2</mn></math> when both paddles are up.</p>",
        "<pre><span class=ln>1</span><span>open</span>(gate)\n<span class=ln>2</span>wait()</pre><button>Copy</button>",
        "<table><tr><th colspan=2>Hours<tr><td rowspan=2>Summer<td>Nine<tr><td>Five</table>",
    ],
)
def test_what_the_writer_rewords_is_no_loss(content):
    assert converted(page(content)) == PageComparison()


def test_a_dropped_copy_of_kept_text_is_a_loss_of_the_template():
    html = page("<h2>Day</h2><p class=day>£4</p><h2>Night</h2><p class=night>£4</p>")
    assert [(each.selector, each.by_template) for each in converted(html, ".night").differences] == [(".night", True)]


@pytest.mark.parametrize(
    ("content", "head"),
    [
        (
            f"<div class=paid><p>{SECRET}</p></div>",
            '<script type="application/ld+json">{"@type": "Article", "isAccessibleForFree": false,'
            ' "hasPart": {"isAccessibleForFree": false, "cssSelector": ".paid"}}</script>',
        ),
        (f"<div class=paid><p>{SECRET}</p></div>", '<meta property="article:content_tier" content="locked">'),
        (f'<div class=paid style="filter: blur(4px)"><p>{SECRET}</p></div><p>Subscribe to keep reading</p>', ""),
        (f"<div class=paid hidden><p>{SECRET}</p></div><p>Subscribe to keep reading</p>", ""),
    ],
)
@pytest.mark.parametrize("drops", [(), (".paid",), ("main",)])
def test_paid_text_is_no_loss_and_is_never_quoted(content, head, drops):
    comparison = converted(page(content, head), *drops)
    assert "buyer" not in comparison.to_json()
    assert drops == ("main",) or comparison == PageComparison()


def test_a_comparison_survives_json():
    comparison = converted(page("<p class=dogs>犬は入れません。</p>"), ".dogs")
    assert comparison.differences and PageComparison.from_json(comparison.to_json()) == comparison


@pytest.mark.parametrize("wrapped", ["<table><tr><th>Day<tr><td>Monday</table>", "<div><div><p>Day Monday</div></div>"])
def test_without_main_the_content_reaches_past_wrappers_of_the_kept_text(wrapped):
    html = f"<div><h2>Fees</h2>{wrapped}</div>"
    comparison = compare_page(html, URL, None, Options(), None, "| Day |\n|---|\n| Monday |")
    assert [(each.kind, each.evidence) for each in comparison.differences] == [("heading", Evidence.NONE)]
