"""Faults that a word score does not see, and a reader does."""

import pytest

from stylo_extract import Extractor, extract
from stylo_extract.classify.classifier import BlockClassifier
from tests.extract.classify.pages import PROSE, URL, page, paragraphs, rendered, texts
from tests.extract.classify.test_selection import BOATS, article


def lines(html, profile="rag-full", url=URL):
    return texts(rendered(html, profile, url), "//h1|//h2|//h3|//h4|//p|//li[not(p or h3)]")


def chosen(body):
    """A page whose content a platform template takes whole, so that the model has no say."""
    head = '<meta name="generator" content="MediaWiki 1.43">'
    return page(f'<h1 id="firstHeading">The lock</h1><div id="mw-content-text">{body}</div>', head=head)


def between(middle):
    return chosen(f"<p>{PROSE[0]}</p>{middle}<p>{PROSE[1]}</p>")


@pytest.mark.parametrize(
    "boilerplate",
    [
        "<p>ADVERTISEMENT</p>",
        "<div>Loading…</div>",
        '<div><a role="button">Click to expand...</a></div>',
        '<div><a href="/cart?add=3">Add to basket</a></div>',
        '<div><a href="/r">Reply</a> <a href="/q">Quote</a> <a href="/l">Like</a></div>',
        "<div><span>Read more</span> <span>Read less</span></div>",
        "<div>•</div>",
        '<div class="btn btn-primary">Get a demo</div>',
        '<div><span class="avatar"><span>R</span></span></div>',
        "<div>{{ lock.status }}</div>",
        '<div>{"boats":[' + '"Heron",' * 12 + '"Teal"]}</div>',
        '<h2>Table of contents</h2><div id="toc"></div>',
        '<div><img src="/theme/icons/oar.svg"></div>',
        '<div><img src="/a.png" alt="Anchor icon"></div>',
        '<div><img class="avatar" src="/u/7.jpg" alt="Heron"></div>',
        '<div><a href="https://pinterest.com/pin/create/button/?url=a"><img src="/pin.png"></a></div>',
    ],
)
def test_boilerplate_is_cleaned_up(boilerplate):
    assert (
        extract(between(boilerplate), URL, front_matter=False).markdown == f"# The lock\n\n{PROSE[0]}\n\n{PROSE[1]}\n"
    )


@pytest.mark.parametrize(
    ("html", "said"),
    [
        ("<dl><dt>Advertisement<dd>A paid notice.</dl>", ["Advertisement", "A paid notice."]),
        ("<ul><li>Add to cart<li>Pay</ul>", ["Add to cart", "Pay"]),
        ("<p>Share</p>", ["Share"]),
        ("<div>Loading</div><div>Two hours</div>", ["Loading", "Two hours"]),
        ("<p>{{ lock.status }}</p>", ["{{ lock.status }}"]),
        ('<div><a href="/rest">Read more</a></div>', ["Read more"]),
        ("<p>Row the boat ashore</p><p>Row the boat ashore</p>", ["Row the boat ashore"] * 2),
        (
            '<div><a href="/1">Download the map</a></div><div><a href="/2">Download the map</a></div>',
            ["Download the map"] * 2,
        ),
        ("<h2>Contents</h2><p>Two oars and a rope.</p>", ["Contents", "Two oars and a rope."]),
        ("<h2>Table of contents</h2><p>Write TOC to get one.</p>", ["Table of contents", "Write TOC to get one."]),
    ],
)
def test_text_that_only_looks_like_boilerplate_stays(html, said):
    assert lines(between(html))[2:-1] == said


def test_what_an_operator_names_is_not_swept(tmp_path):
    (tmp_path / "example.test.yaml").write_text("host: example.test\nrules: [{role: MainContent, selectors: [main]}]")
    assert "Advertisement" in Extractor(templates=tmp_path).extract(article("<p>Advertisement</p>"), URL).text


@pytest.mark.parametrize(
    ("html", "said"),
    [
        ("<div>Boats for hire</div><h2>Boats for Hire</h2>", ["Boats for Hire"]),
        ("<ul>" + "<li>BOOK YOUR BOAT" * 5 + "</ul>", ["BOOK YOUR BOAT"]),
        (
            "<ul><li>" + '<h3><a href="/heron">The Heron</a></h3><div>Sleeps four people</div>' * 2 + "</ul>",
            ["The Heron", "Sleeps four people"],
        ),
    ],
)
def test_a_line_that_the_layout_repeats_is_written_once(html, said):
    assert lines(between(html))[2:-1] == said


def test_a_number_in_its_own_box_joins_its_line():
    steps = "<div>01</div><h3>Open the paddles</h3><div>2.</div><div>Wait</div><div>12</div><div>Boats a day</div>"
    assert lines(between(steps))[2:-1] == ["01 Open the paddles", "2. Wait", "12", "Boats a day"]


HOME, GUIDE = '<a href="/">Home</a>', '<a href="/guide">Guide</a>'


@pytest.mark.parametrize(
    "trail",
    [
        f"<ol><li>{HOME}<li>/<li>{GUIDE}<li>/<li>The lock</ol>",
        f"{HOME} &gt; {GUIDE} &gt; The lock",
        f"{HOME}{GUIDE}<span>The lock</span>",
        f"<ol><li>The lock<li>{GUIDE}<li>{HOME}</ol>",
        f'<ol><li>{HOME}<li>{GUIDE}<li>The lock</ol><ul><li><a href="/cy">Cymraeg</a></ul>',
    ],
)
def test_a_trail_is_one_line_under_the_title_wherever_it_stood(trail):
    html = article("", f'<nav class="breadcrumbs">{trail}</nav>')
    assert lines(html) == ["The lock", "Home › Guide › The lock", *PROSE]
    assert texts(rendered(html, "rag-full"), "//a") == ["Home", "Guide"]


def test_a_trail_of_only_the_title_is_left_out():
    assert lines(article("", '<ul class="breadcrumbs"><li>The lock</ul>')) == ["The lock", *PROSE]


def test_page_numbers_are_one_line_after_the_content():
    pager = '<ul class="pagination"><li><a href="?p=2">2</a><li><a href="?p=3">3</a><li><a href="?p=2">Next</a></ul>'
    html = article("").replace("<main>", f"<main>{pager}")
    assert lines(html) == ["The lock", *PROSE, "2 · 3 · Next"]
    assert texts(rendered(html, "rag-full"), "//hr/following-sibling::p") == ["2 · 3 · Next"]
    assert "Next" in lines(html, "agent-navigation")


def test_a_template_s_related_cards_keep_their_heading_and_one_link_each():
    card = '<li><a href="/{0}"><img src="/a.jpg"></a><h3><a href="/{0}">The {0}</a></h3><a href="/{0}">{0}</a></li>'
    related = f'<div id="mw-normal-catlinks"><ul>{"".join(map(card.format, BOATS[:3]))}</ul></div>'
    html = chosen(paragraphs()).replace("<footer>", f"{related}<footer>")
    assert lines(html)[5:] == ["The Heron", "The Moorhen", "The Kingfisher"]


def test_a_shop_page_with_much_prose_still_lists_its_wares():
    card = (
        '<div class="tile"><a href="/p/{0}">Oars for the {0}</a><span class="price"><div>£{1}9.00</div></span>'
        "<div><label>Compare</label></div></div>"
    )
    cards = "".join(card.format(name, n + 1) for n, name in enumerate(BOATS))
    prose = paragraphs(f"{text} {other}" for text in PROSE for other in PROSE)
    html = page(f"<main><article><h1>The lock</h1>{prose}</article><div>{cards}</div></main>")
    assert "Oars for the Heron" not in lines(html, "main-content-only")
    assert lines(html)[-12:] == [x for n, name in enumerate(BOATS) for x in (f"Oars for the {name}", f"£{n + 1}9.00")]


LONG = paragraphs(f"{text} Note {n}." for n in range(16) for text in PROSE)  # too long for the rules for small pages


def test_a_list_of_links_that_a_colon_announces_stays():
    links = "".join(f'<li><a href="/{name}">{name}</a>' for name in BOATS)
    said = lines(article(f"{LONG}<p>These boats can be hired by the day:</p><ul>{links}</ul>"), "main-content-only")
    assert said[-8:-2] == BOATS


def test_a_video_in_an_article_stays():
    html = article(f'{LONG}<div><iframe src="https://www.youtube.com/embed/abc123"></iframe></div>')
    assert rendered(html).xpath("//a/@href") == ["https://www.youtube.com/watch?v=abc123"]


def test_a_row_of_labels_goes_with_its_values():
    row = (
        '<div><div><p>Posted</p><div class="post-date"><time>3 May 2024</time></div><p>in</p><div class="terms">'
        '<a href="/c">Locks</a></div></div><div><p>by</p><p class="post-author">keeper</p></div><p>Tags:</p></div>'
    )
    html = page(f'<main><h1>The lock</h1><div class="entry-content">{paragraphs(PROSE[:1])}</div>{row}</main>')
    assert lines(html, "main-content-only") == ["The lock", PROSE[0]]
    assert lines(html)[2:4] == ["Posted", "3 May 2024 in Locks by keeper"]


@pytest.fixture
def only_prose(monkeypatch):
    """A model that believes in nothing but sentences, so that the rules must do the rest."""
    predict = BlockClassifier.predict
    monkeypatch.setattr(
        BlockClassifier, "predict", lambda self, stats: ((stats.blocks["size"] > 60) * 0.9, predict(self, stats)[1])
    )


def test_a_short_post_keeps_its_author(only_prose):
    post = (
        '<article class="message"><aside><a class="username" href="/u/{0}">{0}</a></aside>'
        '<div class="message-userContent"><div class="text">{1}</div></div></article>'
    )
    posts = "".join(post.format(name, text) for name, text in zip(BOATS, PROSE, strict=False))
    opening = post.format("Keeper", LONG)
    said = lines(page(f"<main><h1>The lock</h1>{opening}{posts}</main>"), url="https://example.test/forum/t/1")
    assert said[-8:] == [line for pair in zip(BOATS, PROSE, strict=False) for line in pair]


@pytest.mark.parametrize("price", ["USD 99.60", "349 kr", "129,00 zł"])
def test_a_price_needs_no_currency_sign(price, only_prose):
    html = page(f"<main><div>{price}</div><h1>The lock</h1>{LONG}</main>")
    assert price in lines(html, url="https://example.test/products/lock")


@pytest.mark.parametrize(
    ("declared", "body", "headings"),
    [
        (
            "Weirs - The Long River Handbook",
            "<h1>The Long River Handbook</h1><main><h2>Weirs</h2>{0}</main>",
            ["Weirs"],
        ),
        ("Weirs | The River Handbook", "<h1>The River Handbook</h1><div role=main><h2>Weirs</h2>{0}</div>", ["Weirs"]),
        ("Lockside - Weirs", '<h1><a href="/">Lockside</a></h1><article><h1>Weirs</h1>{0}</article>', ["Weirs"]),
        ("Weirs", "<h1>Uses</h1>{0}<h1>Kinds</h1>{0}<h1>Upkeep</h1>{0}", ["Weirs", "Uses", "Kinds", "Upkeep"]),
        ("Weirs | Example UK", "{0}", ["Weirs"]),
        ("Weirs | Second edition", "{0}", ["Weirs | Second edition"]),
    ],
)
def test_the_title_is_the_page_s_own(declared, body, headings):
    tree = rendered(page(body.format(paragraphs()), declared))
    assert (texts(tree, "//h1"), texts(tree, "//h1|//h2")) == (headings[:1], headings)


@pytest.mark.parametrize(
    ("declared", "name"),
    [("Authored by: Heron", "Heron"), ("Heron ⋅ Editor", "Heron"), ("By", ""), ("8841203", ""), ("Home » Locks", "")],
)
def test_an_author_is_a_name(declared, name):
    assert extract(page(paragraphs(), head=f'<meta name="author" content="{declared}">'), URL).metadata.author == name


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("", '<h1>Boats</h1><ul><li><h2><a href="/a">The Heron</a></h2><time>3 May 2024</time></ul>'),
        ("", '<div class="side"><h1>Boats</h1><time>3 May 2024</time></div>'),
        ('<script type="application/ld+json">{"@type": "Product"}</script>', "<h1>Oars</h1><p>Ships 3 May 2024</p>"),
    ],
)
def test_the_date_of_something_else_is_not_the_page_s(head, body):
    assert extract(page(body + paragraphs(), head=head), URL).metadata.published == ""


def test_a_passage_that_two_parts_of_a_page_hold_is_written_once(only_prose):
    said = f"{PROSE[0]} {PROSE[1]}"
    html = page(f'<main><h1>The lock</h1><div class="lead">{said}</div>{paragraphs([PROSE[2], said, PROSE[3]])}</main>')
    assert lines(html, "main-content-only", "https://example.test/lock") == ["The lock", said, *PROSE[2:]]


def test_a_definition_keeps_its_term(only_prose):
    entries = "".join(
        f'<dt><a href="/{n}">The long narrow boat that the trust hires out as boat {n}</a><dd>{PROSE[n]}'
        for n in range(2)
    )
    said = lines(page(f"<main><h1>The lock</h1><dl>{entries}</dl></main>"), "main-content-only")
    assert [line[-6:] for line in said[1::2]] == ["boat 0", "boat 1"]


def test_a_toolbars_name_for_a_language_goes():
    code = '<div><span>C#</span></div><pre><code class="lang-csharp">Open();</code></pre>'
    assert lines(between(code)) == ["The lock", *PROSE[:2]]
