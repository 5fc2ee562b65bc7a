"""Which heading is the page's title."""

import pytest

from stylo_extract import extract
from tests.extract.lint import render

URL = "https://site.test/guide/locks.html"
PROSE = "<p>" + "Boats wait below the footbridge until the keeper waves them in. " * 3 + "</p>"


def outline(title, body, url=URL):
    """The headings of the Markdown, and its text."""
    result = extract(f"<title>{title}</title>{body}", url, front_matter=False)
    page = render(result.markdown)
    headings = [f"{heading.tag} {heading.text_content()}" for heading in page.iter("h1", "h2", "h3")]
    assert headings[0] == f"h1 {result.metadata.title}"
    return headings, page.text_content()


@pytest.mark.parametrize("href", ["/", "https://site.test", "../index.html", "index.html", "../"])
def test_an_h1_that_links_to_the_home_page_is_neither_the_title_nor_a_section(href):
    body = f'<h1><a href="{href}">Canal Guide</a></h1><h1>Working a lock</h1>{PROSE}<h2>Gates</h2>{PROSE}'
    assert outline("Locks — Canal Guide", body)[0] == ["h1 Working a lock", "h2 Gates"]


def test_the_home_pages_own_logo_is_its_title():
    body = f'<h1><a href="/">Canal Guide</a></h1>{PROSE}'
    assert outline("Canal Guide | All about boats", body, "https://site.test/")[0] == ["h1 Canal Guide"]


@pytest.mark.parametrize("href", ["index.html", "locks.html", "#top", "https://other.test/"])
def test_a_heading_may_link_to_its_own_page_or_subject(href):
    assert outline("Locks | Canal Guide", f'<h1><a href="{href}">Locks</a></h1>{PROSE}')[0] == ["h1 Locks"]


@pytest.mark.parametrize("url", ["https://site.test/locks/", "https://site.test/locks/index.html"])
def test_a_link_to_the_pages_own_index_file_is_no_link_home(url):
    assert outline("Guide | Locks", f'<h1><a href="index.html">Locks</a></h1>{PROSE}', url)[0] == ["h1 Locks"]


def test_a_logo_that_links_to_another_site_is_not_the_title():
    body = f'<h1><a href="https://other.test">Canal Trust</a></h1>{PROSE}'
    assert outline("3. Locks", body)[0][0] == "h1 3. Locks"


def test_a_header_whose_h1_ends_the_title_is_the_sites():
    menu = "".join(f'<li><a href="/{n}.html">Chapter number {n}</a>' for n in range(12))
    body = f"<div><header><h1>Canal guide</h1><ul>{menu}</ul></header><div><h2>Locks</h2>{PROSE}</div></div>"
    headings, text = outline("Locks | Canal Guide", body)
    assert headings == ["h1 Locks"] and "Chapter" not in text


@pytest.mark.parametrize("rest", ["<footer><h2>Canal Guide</h2></footer>", "<h2>Gates</h2>"])
def test_a_title_may_begin_with_the_sites_name(rest):
    assert outline("Canal Guide | Locks", f"<header><h1>Locks</h1></header>{PROSE}{rest}{PROSE}")[0][0] == "h1 Locks"


@pytest.mark.parametrize("title", ["Working a lock", "Canal: Working a lock"])
@pytest.mark.parametrize(
    ("rest", "sections"),
    [
        (f"<h1>A lock's gates</h1>{PROSE}<h1>Paddles</h1>{PROSE}", ["h2 A lock's gates", "h2 Paddles"]),
        (f"{PROSE}<h1>Gates</h1>{PROSE}", ["h2 Gates"]),
        (f"<p>For beginners.</p><h1>Documentation</h1>{PROSE}", ["h2 Documentation"]),
    ],
)
def test_a_plain_line_is_the_title_where_h1_opens_sections(title, rest, sections):
    headings, text = outline(title, f'<main><div class="title">Working a lock</div>{rest}</main>')
    assert headings == ["h1 Working a lock", *sections] and text.count("Working a lock") == 1


def test_a_label_above_the_only_h1_is_not_the_title():
    assert outline("Fees", f"<main><div>Fees</div><h1>A price for every boat</h1>{PROSE}</main>")[0] == [
        "h1 A price for every boat"
    ]


def test_an_h1_above_a_smaller_title_is_kept_as_text():
    headings, text = outline("Locks", f"<main><h1>Boating for beginners</h1><h2>Locks</h2>{PROSE}</main>")
    assert headings == ["h1 Locks"] and "Boating for beginners" in text
