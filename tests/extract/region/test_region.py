"""Where the default profile finds the content."""

import numpy as np
import pytest

from stylo_extract import extract
from stylo_extract.blocks.read import read
from stylo_extract.classify.block_stats import block_stats
from stylo_extract.common import Options
from stylo_extract.dom.parse import parse
from stylo_extract.pipeline import convert
from stylo_extract.region.find import choose_region
from tests.extract.classify.pages import PROSE, URL, page, paragraphs

CONTENT = f'<div id="text">{paragraphs(PROSE * 3)}</div>'
OTHER = "".join(f"<p>Notice {n} of the trust, which has nothing to do with this page.</p>" for n in range(60))
OTHER = f'<div id="other">{OTHER}</div>'


def region(body, title="The lock"):
    """The ids of the region's containers, for a model that believes in PROSE and nothing else."""
    parsed = parse(page(body, title), URL)
    blocks = read(parsed, Options()).blocks
    probabilities = np.array([0.9 if block.text in PROSE else 0.01 for block in blocks])
    found = choose_region(parsed, blocks, block_stats(parsed, blocks), probabilities)
    return [element.get("id", element.tag) for element in found]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (CONTENT + OTHER, ["text"]),
        (f"<main>{CONTENT}{OTHER}</main>", ["main"]),
        (f'<div id="column"><p>Old version</p>{CONTENT}</div>{OTHER}', ["column"]),
        (
            f'<div id="hero"><h1>The lock</h1><p>Since 1790</p><p>Visit</p></div>{OTHER}<main>{CONTENT}</main>',
            ["hero", "main"],
        ),
        (
            f'<h1>The lock</h1><div id="offer"><p>£32.00</p><p>In stock</p></div>{OTHER}{CONTENT}',
            ["h1", "offer", "text"],
        ),
        (f'{CONTENT}{OTHER}<div id="more">{paragraphs()}</div>', ["text", "more"]),
        (
            f'<div id="top"><h1>The lock</h1></div><div id="short">Gone.</div>{OTHER}{CONTENT}',
            ["top", "short", "p", "text"],
        ),
        (f'<main><h1>The lock</h1>{CONTENT * 3}</main>{OTHER}<aside id="buy">£32.00</aside>', ["main", "buy"]),
        (f'<div id="hero"><h1>Welcome</h1><p>Since 1790</p><p>Visit</p></div>{OTHER}{CONTENT}', ["hero", "text"]),
        (f'<div id="help-popup"><div>{paragraphs(PROSE[:1])}</div></div>{OTHER}<main>{CONTENT}</main>', ["main"]),
    ],
)
def test_the_region_is_whole_containers(body, expected):
    assert region(body) == expected


def test_the_site_s_name_is_not_taken_for_a_missing_title():
    body = f"<div><h1>River trust handbook</h1></div>{OTHER}<main><h2>Locks</h2>{CONTENT}</main>"
    assert region(body, "Locks | River trust handbook") == ["main"]


def test_the_heading_that_holds_the_declared_title_is_the_title():
    body = (
        f'<h1>Notice</h1>{OTHER}<div id="top"><h1>New: Brass windlass</h1><p>Used</p><p>Leith</p></div>{OTHER}{CONTENT}'
    )
    assert region(body, "Brass windlass") == ["top", "text"]


def test_nothing_in_the_region_is_left_to_the_model():
    parts = [
        '<div role="alert">This version is no longer maintained.</div>',
        "<table><tr><th>~<th>Matches<tr><td>!~<td>Does not match</table>",
        '<div class="buttons"><a class="button" href="/booth">Read the booth guide</a></div>',
        '<h2>See also</h2><ul><li><a href="/weirs">Weirs</a></ul>',
    ]
    text = extract(page(f"<main>{parts[0]}<h1>The lock</h1>{CONTENT}{''.join(parts[1:])}</main>"), URL).text
    for said in ("no longer maintained", "Does not match", "Read the booth guide", "See also", "Weirs"):
        assert said in text


def test_what_is_outside_the_region_is_explained():
    result = convert(page(f"<main><h1>The lock</h1>{CONTENT}</main>"), URL, None, Options(explain=True))
    assert "Gift shop" not in result.text
    assert {removal.element for removal in result.removals} == {"header", "footer"}


@pytest.mark.parametrize(
    "body", ["<footer>Closed today</footer>", '<nav><a href="/a">Closed today</a></nav>', "Closed today"]
)
def test_visible_text_never_gives_empty_output(body):
    assert extract(body, URL).text == "Closed today"


@pytest.mark.parametrize(
    ("attributes", "is_kept"),
    [('data-md-component="outdated"', True), ('id="version-warning"', True), ('id="version-warning" hidden', False)],
)
def test_a_version_warning_is_kept_wherever_it_stands(attributes, is_kept):
    warning = "This is the guide to an old release."
    html = f"<aside {attributes}>{warning}</aside><nav><a href=/>Home</a></nav><main><h1>Lock</h1>{paragraphs()}</main>"
    assert (warning in extract(html, URL).markdown) == is_kept


@pytest.mark.parametrize(
    ("link", "count", "ids"),
    [("{}", 5, ["text", "index"]), ("{}", 4, ["text"]), ("<sup>{}</sup>", 5, ["text"])],
)
def test_a_box_into_which_many_links_of_the_region_lead_joins_it(link, count, ids):
    letters = " ".join(link.format(f'<a href="#{letter}">{letter}</a>') for letter in "ABCDE"[:count])
    entries = "".join(f'<li><a id="{letter}" href="/{letter}">{letter}: {"boats " * 20}</a>' for letter in "ABCDE")
    text = f'<div id="text">{paragraphs(PROSE * 3)}<p>{letters}</p></div>'
    assert region(f'{text}<div id="index"><ul>{entries}</ul></div>{OTHER}') == ids
