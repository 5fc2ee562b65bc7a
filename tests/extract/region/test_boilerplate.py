"""What the default profile removes from the content region, and what only looks like it."""

import pytest

from stylo_extract.common import Options
from stylo_extract.pipeline import convert
from stylo_extract.region.boilerplate import RULES
from tests.extract.classify.pages import PROSE, page, paragraphs

BLOG = "https://example.test/blog/lock"
THREAD = "https://example.test/forum/t/1"


def links(count, target="/p"):
    return "<ul>" + "".join(f'<li><a href="{target}{n}">Marker {n}</a>' for n in range(count)) + "</ul>"


def converted(box, url=BLOG, holder="main", above=""):
    """The box stands in the middle of the content, so that no region can leave it out."""
    html = page(f"<{holder}>{above}<h1>The lock</h1>{paragraphs(PROSE[:3])}{box}{paragraphs(PROSE[3:] * 2)}</{holder}>")
    return convert(html, url, None, Options(front_matter=False, explain=True))


REMOVED = {
    "navigation": f"<nav>{links(3)}</nav>",
    "a menu": f'<div class="sub-menu">{links(12)}</div>',
    "the site's header": f'<div role="banner">{links(2)}</div>',
    "a header above the page's heading": f'<div id="page-header">{links(3)}</div>',
    "the site's footer": '<div class="footer">© Marker and sons</div>',
    "a sidebar of links": f"<aside><h2>Archive</h2>{links(12)}</aside>",
    "a search or sign-up form": '<div class="newsletter"><h2>Marker weekly</h2><input name="user_email"></div>',
    "a field's label": '<div><label for="n">Marker</label><input id="n"></div>',
    "a quantity field": '<div class="qty"><label>Marker</label><button>-</button><input type="number" value="1"></div>',
    "a carousel's counter": '<div class="slider-counter"><span>1</span> / <span>5</span></div>',
    "a list's filters": '<div class="filters"><label><input type="checkbox">Marker</label></div>',
    "a share bar": '<div class="share-buttons">Share: <a href="https://a.test/s">Marker</a></div>',
    "links to social networks": '<div class="social"><a href="https://a.test/us"><svg></svg>Marker</a></div>',
    "a consent dialog": '<div id="gdpr"><p>Marker sets cookies.</p><button>Accept</button></div>',
    "a dialog": '<div role="dialog"><p>Marker was added to your basket.</p></div>',
    "an advertisement": '<div class="ad-slot">Marker<iframe src="/slot"></iframe></div>',
    "the page's table of contents": f'<div class="toc">{links(3, "#s")}</div>',
    "readers' comments": f'<div id="comments"><div class="comment"><p>Marker says: {PROSE[0]}</p></div></div>',
    "a poster's signature": '<div class="signature">Marker, sent from my boat</div>',
}


@pytest.mark.parametrize("reason", [rule.reason for rule in RULES])
def test_each_rule_removes_its_boilerplate_and_explains_it(reason):
    if "above" in reason:
        result = converted("", holder="div", above=REMOVED[reason])
    else:
        result = converted(REMOVED[reason], THREAD if "poster" in reason else BLOG)
    assert "Marker" not in result.text and PROSE[3] in result.text
    assert [removal.reason for removal in result.removals if "Marker" in removal.text or "/" in removal.text] == [
        reason
    ]


@pytest.mark.parametrize("holder", ["main", "div"])
@pytest.mark.parametrize(
    "box",
    [
        f"<nav><h2>See also</h2>{links(3)}</nav>",
        f"<aside><h2>Further reading</h2>{links(12)}</aside>",
        f"<aside><p>Marker: {PROSE[0]}</p></aside>",
        f'<aside class="sidebar">£32.00 {links(12)}</aside>',
        '<form><p>Marker, £32.00</p><input type="email"><button>Tell me</button></form>',
        '<form><input type="email"><button disabled>Marker is sold out</button></form>',
        '<div class="quantity"><input type="number" value="1"> Marker: 3 left</div>',
        f'<aside class="sidebar"><div class="note warning">Marker: {PROSE[0][:60]}</div>{links(12)}</aside>',
        '<ul class="menu"><li>Marker soup<li>Hake</ul>',
        f'<div class="toc">{links(3)}</div>',
        '<div class="doc-contents"><p>The <a href="#gate">gate</a> beside the Marker.</p></div>',
        f'<div role="dialog"><h2>Marker care</h2>{paragraphs()}</div>',
        "<blockquote><p>Slowly.</p><footer>© Marker</footer></blockquote>",
        '<div class="market-share">Marker 34%</div>',
        '<div class="css-1ad3">Marker</div>',
        '<div class="signature"><code>marker(x)</code> Marker</div>',
        f'<div class="section" id="navigation"><h2>Navigation</h2>{links(3)}</div>',
        '<div class="section" id="s-cookie-sessions"><h2>Cookie sessions</h2><p>Marker sets cookies.</p></div>',
        f'<section id="comments"><h2>Comments</h2><p class="comment">Marker: {PROSE[0]}</p></section>',
        f'<div class="cookie-policy"><h2>Marker cookies</h2>{paragraphs()}</div>',
        f"<header>{links(2)}<h2>Boats for every summer</h2></header>",
        f'<aside><div role="alert">Marker: stop using this heater, as it can catch fire.</div>{links(20)}</aside>',
        f"<nav><h2>In this guide</h2>{links(3)}</nav>",
        '<section class="menu"><ul><li><a href="/t">Marker</a> 7.50<li><a href="/g">Gelato</a> 5.00</ul></section>',
        '<div class="share-info"><a href="/dividends">Marker dividends</a></div>',
        '<div class="contact-social"><p>Marker: <a href="https://wa.test/44">+44 123 456</a></p></div>',
        "<footer><address>Marker Lane, Leeds</address></footer>",
        '<form><h2>Marker hours</h2><p>Tue–Sat 9–6</p><input type="email"></form>',
        '<form class="signup"><p>Marker closes on 1 May.</p><input type="email"></form>',
        f'<div class="card-header">{links(3)}</div>',
        "<div><button>Buy Marker, £80</button></div>",
        '<dl><dt id="socket.share">Marker(<a href="/int">int</a>)<dd>Shares it.</dl>',
        f'<a id="sharing"><p>Marker: {PROSE[0]}</p></a>',
    ],
)
def test_content_is_not_removed_for_its_tag_or_name(box, holder):
    assert "Marker" in converted(box, holder=holder).text


@pytest.mark.parametrize("box", ["<nav>{}</nav>", '<div class="menu">{}</div>'])
def test_an_index_page_keeps_its_links(box):
    html = page(f"<main><h1>Sitemap</h1><p>All of our pages.</p>{box.format(links(30))}</main>", "Sitemap")
    assert convert(html, BLOG, None, Options()).text.count("Marker") == 30


def test_related_cards_keep_their_names_links_and_prices():
    card = (
        '<div><img src="/{0}.jpg" alt="{0}"><h3><a href="/{0}">Boat {0}</a></h3><p>An excerpt {0}</p><p>£{0}</p></div>'
    )
    result = converted(f'{paragraphs(PROSE * 3)}<div class="related">{"".join(map(card.format, range(3)))}</div>')
    assert "Boat 1\n\n£1\n\nBoat 2" in result.text and "![" not in result.markdown


def test_replies_are_the_content_of_a_thread():
    assert "Marker" in converted(REMOVED["readers' comments"], THREAD).text


def test_comments_on_a_bare_link_are_the_content():
    replies = "".join(f'<ol class="comments"><li class="comment"><p>{text}</p></ol>' for text in PROSE)
    html = page(f'<main><h1>The lock</h1><a href="/a">a.test</a><div class="comments">{replies}</div></main>')
    text = convert(html, BLOG, None, Options()).text
    assert [said in text for said in PROSE] == [True] * 4


def test_a_form_around_the_whole_page_is_not_a_search_form():
    html = f'<title>Lock</title><form><input name="q"><div><h2>Shut</h2><p>{PROSE[0]}</p></div></form>'
    assert PROSE[0] in convert(html, BLOG, None, Options()).text


def test_a_poster_s_statistics_go_but_the_name_and_a_short_post_stay():
    post = (
        '<div class="post by-author"><div class="user"><a href="/u/{0}">{0}</a><div>Old hand</div>'
        "<dl><dt>Messages<dd>1,204<dt>Location<dd>Leith</dl></div><div>{1}</div></div>"
    )
    result = converted(post.format("Heron", "Thanks!") + post.format("Teal", "Agreed."), THREAD)
    assert result.text.split("\n\n")[4:8] == ["Heron", "Thanks!", "Teal", "Agreed."]


@pytest.mark.parametrize(
    ("box", "copies"),
    [("<div>{0}</div><div>{0}</div>", 1), ("<div>{0}{0}</div>", 2), ("<div>{0}</div><blockquote>{0}</blockquote>", 2)],
)
def test_a_passage_is_written_once_if_another_box_repeats_it(box, copies):
    assert converted(box.format(f"<p>Marker</p><p>{PROSE[0]} Twice.</p>")).text.count("Marker") == copies


@pytest.mark.parametrize(
    ("picture", "count"),
    [
        ('<div><img src="/{0}.jpg" alt="Oar"></div>', 1),
        ('<div><img src="/{0}.jpg" alt="Oar {0}"></div>', 5),
        ('<figure><img src="/{0}.jpg"></figure>', 5),
    ],
)
def test_a_gallery_without_descriptions_shows_its_first_picture(picture, count):
    assert converted("".join(map(picture.format, range(5)))).markdown.count("![") == count


def test_a_number_does_not_run_into_the_price_before_it():
    assert "$200 2 bids" in converted('<div><span class="price">$200</span><span>2 bids</span></div>').text
