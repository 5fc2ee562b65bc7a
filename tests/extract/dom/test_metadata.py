import json
from datetime import date

import pytest
import yaml

from stylo_extract import extract
from stylo_extract.api import convert
from stylo_extract.common import Options
from stylo_extract.dom.metadata import Metadata, read_metadata
from stylo_extract.dom.parse import parse
from stylo_extract.output.markdown import front_matter
from tests.extract.lint import URL, whole_page


def metadata(html):
    return read_metadata(parse(html, URL), whole_page(html)[0].title)


def json_ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def meta(name, content):
    return f'<meta name="{name}" content="{content}">'


@pytest.mark.parametrize(
    ("html", "field", "value"),
    [
        (
            "<title>Leeks - a guide | Plot Notes</title>" + meta("og:site_name", "Plot Notes"),
            "title",
            "Leeks - a guide",
        ),
        ("<title>Example » Leeks</title>", "title", "Leeks"),
        ("<title>Leeks - a guide</title>", "title", "Leeks - a guide"),
        ("<title>Leeks</title>" + meta("og:title", "Plot") + meta("og:site_name", "Plot"), "title", "Leeks"),
        ("<title>Leeks</title>" + meta("og:title", "{{ page.title }}"), "title", "Leeks"),
        (
            "<title>Leeks | Plot</title>" + meta("og:site_name", "Plot") + "<h1>Plot</h1><h2>Leeks</h2>",
            "title",
            "Leeks",
        ),
        (json_ld({"@type": "BlogPosting", "headline": "Tools &amp; tasks"}), "title", "Tools & tasks"),
        (meta("description", ". .") + meta("twitter:description", "Real"), "description", "Real"),
        (meta("author", "By Wren Sample - https://a.test/"), "author", "Wren Sample"),
        (meta("author", "Wren Sample &lt;https://a.test/&gt;"), "author", "Wren Sample"),
        (meta("article:author", "https://a.test/wren"), "author", ""),
        (meta("citation_author", "Ash, B") + meta("citation_author", "Elm, C"), "author", "Ash, B; Elm, C"),
        (json_ld({"@type": "Article", "author": ["Ash", {"name": "Elm"}]}), "author", "Ash, Elm"),
        (json_ld({"@type": "Product", "review": {"@type": "Review", "author": "Ash"}}), "author", ""),
        ("<h1>T</h1><p>By <a href=/w>Wren Sample</a> on 3 May 2024</p>", "author", "Wren Sample"),
        ("<h1>T</h1><div class=author><a rel=author>Wren</a><p>Grows leeks.</p></div>", "author", "Wren"),
        ("<h1>T</h1><p>By then it was dark.</p>", "author", ""),
        ("<h1>T</h1><p>By <a href=/w>Wren Sample</a> on 3 May 2024</p>", "published", "2024-05-03"),
        ("<p>May 22, 2026</p><h1>T</h1><aside><time datetime=2020-01-01>x</time></aside>", "published", "2026-05-22"),
        ("<h1>T</h1><p>The mill closed on 3 May 1987.</p>", "published", ""),
        (meta("date", "Tue, 04 Mar 2025 10:00:00 GMT"), "published", "2025-03-04"),
        (meta("date", "2025-03-04T10:00:00Z"), "published", "2025-03-04T10:00:00Z"),
        (meta("date", "0001-01-01T00:00:00Z"), "published", ""),
        (json_ld({"@type": "Article", "dateModified": "2025-03-04"}), "last_updated", "2025-03-04"),
        (
            json_ld([{"@type": "Article"}, {"@type": "WebPage", "dateModified": "2025-03-04"}]),
            "last_updated",
            "2025-03-04",
        ),
        ("<h1>T</h1><time itemprop=dateModified datetime=2025-03-04>Tuesday</time>", "last_updated", "2025-03-04"),
        ("<h1>T</h1><footer><p>Last updated on Mar 04, 2025.</p></footer>", "last_updated", "2025-03-04"),
        ("<h1>T</h1><p><b>Last update:</b> <span>4 March 2025</span></p>", "last_updated", "2025-03-04"),
        ("<h1>T</h1><p>Last updated: <time datetime=2025-03-04>3/4/25</time></p>", "last_updated", "2025-03-04"),
        ("<h1>T</h1><div role=dialog><p>Last updated: 4 March 2025</div>", "last_updated", ""),
        ("<h1>T</h1><p>The map was last updated on 4 March 2025.</p>", "last_updated", ""),
        ("<h1>T</h1><p>Last updated 4 March 2025</p><p>Last updated 5 May 2024</p>", "last_updated", ""),
        ("<h1>T</h1><div class=comment><meta itemprop=dateModified content=2025-03-04></div>", "last_updated", ""),
        (meta("og:locale", "pt_BR"), "language", "pt-BR"),
        (json_ld({"@type": "Article", "image": [{"url": "/a.jpg"}]}), "image", "https://example.test/a.jpg"),
        ('<h1>The lock</h1><ul><li><a href="/2024">2024</a></ul>', "published", ""),
        ('<h1>Fair</h1><div class="event-row"><time datetime="2027-07-20">20 July</time></div>', "published", ""),
        ("<h1>News</h1><ul>" + '<li><time datetime="2024-07-20"></time><a href="/a">Fair</a>' * 2, "published", ""),
        (meta("og:image", "javascript:x()"), "image", ""),
        ('<link rel="Shortcut Icon" href="/f.ico">', "favicon", "https://example.test/f.ico"),
        (meta("robots", "noindex") + meta("ROBOTS", "noai"), "robots", "noindex, noai"),
        ('<script type="application/ld+json">//<![CDATA[\n{"a": 1}\n//]]></script>', "schema", [{"a": 1}]),
    ],
)
def test_field(html, field, value):
    assert getattr(metadata(html), field) == value


@pytest.mark.parametrize(
    ("head", "year", "expected"),
    [
        ("", 2025, "2025-06-01"),
        (meta("article:modified_time", "2025-02-03"), 2025, "2025-02-03"),
        (meta("article:published_time", "2025-07-01"), 2025, None),
        ("", 1980, None),
    ],
)
def test_the_origins_date_counts_when_it_is_plausible_and_the_page_gives_none(head, year, expected):
    result = convert(head + "<p>Leeks", URL, None, Options(), last_modified=date(year, 6, 1))
    assert yaml.safe_load(result.markdown.split("---\n")[1]).get("last_updated") == expected


def test_the_canonical_url_stands_beside_the_requested_one():
    markdown = extract("<link rel=canonical href=/leeks><p>Leeks", URL).markdown
    assert yaml.safe_load(markdown.split("---\n")[1]) == {"url": URL, "canonical_url": "https://example.test/leeks"}


@pytest.mark.parametrize("title", ["no", "Null", "a: b", "a #b", "a:", "1e3", "- a", "'a", 'a"\\', "語 🌱", "~", "*a"])
def test_front_matter_values_stay_strings(title):
    assert yaml.safe_load(front_matter(Metadata(title=title)).strip().strip("-")) == {"title": title}


@pytest.mark.parametrize(
    "data",
    [
        '{"isAccessibleForFree":false,"hasPart":{"cssSelector":".paid"},}',
        "{'isAccessibleForFree': 'False', 'hasPart': {'cssSelector': ['.other', '.paid']}}",
        '{"headline":"A "b"","isAccessibleForFree":false,"cssSelector":"[class=\\"paid\\"]"}',
        "{&quot;isAccessibleForFree&quot;:false,&quot;cssSelector&quot;:&quot;.paid&quot;}",
    ],
)
def test_a_paywall_holds_when_its_json_does_not_parse(data):
    page = '<script type="application/ld+json">%s</script><main><p>Free.</p><p class="paid">Gated.</p></main>'
    assert extract(page % data).text == "Free."
    free = data.replace("false", "true").replace("False", "True")
    assert extract(page % free).text.split() == ["Free.", "Gated."]


@pytest.mark.parametrize(
    ("search", "site"), [("Orchard Wiki (en)", "Orchard Wiki"), ("Search within Orchard Wiki", ""), ("", "")]
)
def test_a_wiki_is_named_by_the_link_to_its_search(search, site):
    assert metadata(f'<title>Pears - Orchard Wiki</title><link rel="search" title="{search}">').site == site
