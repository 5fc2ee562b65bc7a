import pytest

from stylo_extract import extract
from tests.extract.classify.pages import PROSE, URL, page, paragraphs, rendered, texts

BOATS = ["Heron", "Moorhen", "Kingfisher", "Dipper", "Grebe", "Teal"]


def article(middle, after=""):
    return page(
        f"<main><article><h1>The lock</h1>{paragraphs(PROSE[:2])}{middle}{paragraphs(PROSE[2:])}</article>"
        f"{after}</main>"
    )


def test_a_list_is_kept_whole_although_some_items_are_bare_links():
    items = [
        PROSE[0][:90],
        '<a href="/login">Log in</a>',
        "Share",
        '<a href="/privacy">Privacy policy</a>',
        PROSE[1][:90],
    ]
    tree = rendered(article("<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"))
    assert len(tree.xpath("//li")) == 5


def test_a_kept_section_keeps_its_heading_and_a_figure_its_caption():
    figure = '<figure><img src="/weir.jpg" alt="The weir"><figcaption>Photo: river trust</figcaption></figure>'
    tree = rendered(article(f"{figure}<h2>Newsletter</h2>"))
    assert texts(tree, "//h2") == ["Newsletter"]
    assert tree.xpath("//img/@src") == ["https://example.test/weir.jpg"]
    assert "Photo: river trust" in texts(tree, "//p")


@pytest.mark.parametrize("name", ["h2-related", "share-price-note", "comment", "footer-space"])
def test_a_misleading_class_does_not_punch_a_hole_in_an_article(name):
    said = "The keeper lives in the cottage by the top gate, and answers the bell from dawn until dusk."
    assert said in texts(rendered(article(f'<p class="{name}">{said}</p>')), "//p")


def test_a_forum_keeps_each_post_with_its_author():
    post = (
        '<div class="post"><div class="post-side"><a class="username" href="/u/{0}">{0}</a><div class="stats">Posts: 12'
        '</div></div><div class="post-body"><p>{1}</p></div><div class="actions"><a href="/reply">Reply</a></div></div>'
    )
    posts = "".join(post.format(name, text) for name, text in zip(BOATS, PROSE, strict=False))
    lines = texts(rendered(page(f"<main><h1>The lock</h1>{posts}</main>"), url="https://example.test/forum/t/1"), "//p")
    expected = [line for pair in zip(BOATS, PROSE, strict=False) for line in pair]
    assert [line for line in lines if line in expected] == expected


def test_a_listing_keeps_each_card_with_its_link():
    cards = "".join(
        f'<div class="card"><h3><a href="/boats/{name}">The {name} for hire</a></h3>'
        f"<p>Sleeps {n + 2}, with a stove and a galley.</p>"
        f'<span class="price">£{n + 3}00</span></div>'
        for n, name in enumerate(BOATS)
    )
    tree = rendered(page(f'<main><h1>Boats</h1><div class="grid">{cards}</div></main>', "Boats"))
    assert tree.xpath("//a/@href") == [f"https://example.test/boats/{name}" for name in BOATS]


def test_a_product_keeps_name_price_stock_variants_and_specifications():
    body = f"""<main><div class="product"><h1>Brass windlass</h1><p class="price"><del>£40.00</del> £32.00</p>
    <p class="stock">3 in stock</p><form><div class="variants">
    <label>Size</label><select><option>Short<option>Long</select></div>
    <button>Add to basket</button></form><div class="description">{paragraphs()}</div>
    <table><tr><th>Weight<td>900 g<tr><th>Socket<td>Tapered</table></div></main>"""
    tree = rendered(page(body, "Brass windlass"))
    assert texts(tree, "//h1 | //del") == ["Brass windlass", "£40.00"]
    for said in ("£32.00", "3 in stock", "Short, Long", "900 g", "Tapered"):
        assert said in tree.text_content()


@pytest.mark.parametrize(
    "lines",
    [
        [
            "水闸在洪水之后重建，管理员可以准确控制水位。",
            "船只在桥下等候，看到绿牌后依次进入。",
            "干旱的夏天，水闸每天只开两次。",
        ],
        [
            "水門は洪水のあとに建て直されました。",
            "船は橋の下で待ち、一そうずつ入ります。",
            "夏は一日に二回だけ開きます。",
        ],
        [
            "ประตูน้ำถูกสร้างขึ้นใหม่หลังน้ำท่วมและผู้ดูแลควบคุมระดับน้ำได้",
            "เรือจอดรอใต้สะพานแล้วเข้าทีละลำอย่างช้าๆ",
            "ในฤดูแล้งประตูน้ำเปิดเพียงวันละสองครั้ง",
        ],
        [
            "أعيد بناء السد بعد الفيضان، ويستطيع الحارس ضبط مستوى الماء.",
            "تنتظر القوارب تحت الجسر ثم تدخل واحدا بعد الآخر.",
            "في الصيف يعمل الهويس مرتين في اليوم فقط.",
        ],
    ],
)
def test_other_scripts_do_as_well_as_english(lines):
    assert texts(rendered(page(f"<div><h1>{lines[0][:6]}</h1>{paragraphs(lines)}</div>", lines[0][:6])), "//p") == lines


@pytest.mark.parametrize(
    "body", ["<footer>Closed today</footer>", '<nav><a href="/a">Closed today</a></nav>', "Closed today"]
)
def test_visible_text_never_gives_empty_output(body):
    assert extract(body, URL, profile="main-content-only").text == "Closed today"


class TestProfiles:
    PAGE = article(
        "",
        '<div class="related-posts"><h2>Related</h2><ul><li><a href="/weirs">How weirs work</a></ul></div>'
        '<nav class="pagination"><a href="?page=2">Next page</a></nav>',
    ).replace("<main>", '<nav class="breadcrumb"><a href="/guide">Guide</a> › The lock</nav><main>')

    def links(self, profile):
        return texts(rendered(self.PAGE, profile), "//a")

    def test_main_content_has_none_of_the_links(self):
        assert self.links("main-content-only") == []

    def test_rag_full_adds_breadcrumbs_related_links_and_pagination(self):
        assert self.links("rag-full") == ["Guide", "How weirs work", "Next page"]

    def test_agent_navigation_is_a_map_without_the_prose(self):
        assert self.links("agent-navigation") == [
            "Guide",
            "Home",
            "Gift shop",
            "Visit us",
            "Next page",
            "Privacy policy",
        ]
        assert PROSE[0] not in texts(rendered(self.PAGE, "agent-navigation"), "//p")


def test_teasers_after_an_article_and_its_own_table_of_contents_are_not_content():
    cards = "".join(
        f'<div class="item"><h3><a href="/{name}">All about the {name}</a></h3><p>{PROSE[0][:70]} {name}.</p></div>'
        for name in BOATS
    )
    contents = "".join(f'<li><a href="#{name}">{name}</a></li>' for name in BOATS[:4])
    sections = "".join(f'<h2 id="{name}">{name}</h2><p>{name} crews: {PROSE[1]}</p>' for name in BOATS[:4])
    tree = rendered(article(f"<ul>{contents}</ul>{sections}", f"<div>{cards}</div>"))
    assert texts(tree, "//h2 | //h3 | //a") == BOATS[:4]


def test_a_standfirst_and_a_quoted_post_stay_in_a_long_article():
    standfirst = "After two dry summers, the trust is asking crews to share the lock and to wait for one another"
    post = "Shut again, and nobody at the cottage!"
    embed = f'<div class="social-embed"><blockquote class="twitter-tweet"><p>{post}</p></blockquote></div>'
    text = paragraphs(f"Note {n}. {line}" for n in range(16) for line in PROSE)
    header = f'<header><h1>The lock</h1><div class="teaser">{standfirst}</div></header>'
    tree = rendered(page(f'<main>{header}<div class="entry-content">{text}{embed}{paragraphs()}</div></main>'))
    assert texts(tree, "//p")[0] == standfirst
    assert texts(tree, "//blockquote") == [post]


def test_code_and_definitions_stay_whatever_their_wrapper_is_called():
    code = '<div class="tab-dropdown-select"><pre>lock --open</pre></div>'
    tree = rendered(article(f'{code}<dl><dt><a href="/paddle">paddle()</a><dd><div>New in 3.1.</div></dl>'))
    assert texts(tree, "//pre | //a") == ["lock --open", "paddle()"]
    assert "New in 3.1." in texts(tree, "//p")


def test_a_passage_written_once_for_each_screen_size_is_kept_once():
    passage = "<div>" + paragraphs(f"{text} {text}" for text in PROSE) + "</div>"
    assert len(rendered(page(f"<main><h1>The lock</h1>{passage * 3}</main>")).xpath("//p")) == len(PROSE)


def test_a_small_page_keeps_what_is_named_like_boilerplate_only_by_accident():
    body = (
        f'<main><h1>The lock</h1><p>{PROSE[0]}</p><ul class="menu-list"><li>Soup, £6<li>Hake, £18</ul>'
        '<aside class="ingredients"><ul><li>200 g oats<li>1 egg</ul></aside>'
        f'<p class="cookie-tips">{PROSE[1]}</p></main>'
    )
    assert texts(rendered(page(body)), "//p | //li") == [
        PROSE[0],
        "Soup, £6",
        "Hake, £18",
        "200 g oats",
        "1 egg",
        PROSE[1],
    ]


def test_a_short_last_post_is_kept_like_the_others():
    said = [PROSE[0], PROSE[1], PROSE[2], "+1"]
    posts = "".join(f'<div class="post"><div class="body">{text}</div><a href="#">Report</a></div>' for text in said)
    assert "+1" in texts(rendered(page(f'<div class="thread"><h1>The lock</h1>{posts}</div>')), "//p")


def test_a_cookie_notice_never_outweighs_a_short_page():
    notice = "<div class='cookie-notice'><p>We use cookies to count visits, and by staying here you agree.</p></div>"
    assert texts(rendered(f"<title>Lock</title><div><h1>Lock</h1><p>Shut.</p></div>{notice}"), "//p") == ["Shut."]


def test_a_breadcrumb_trail_is_whole_although_the_menu_says_home_too():
    trail = '<ol class="breadcrumb"><li><a href="/">Home</a><li><a href="/guide">Guide</a></ol>'
    assert texts(rendered(article("").replace("<h1>", f"{trail}<h1>"), "rag-full"), "//p")[0] == "Home › Guide"


def test_a_table_that_only_turns_the_page_is_pagination():
    pager = '<table><tr><th><a href="a">Prev</a><th>Part II<th><a href="c">Next</a><tr><td>Weirs<td><td>Mills</table>'
    html = f"<title>The lock</title><h1>The lock</h1><p>{PROSE[0]}</p>{pager}"
    assert texts(rendered(html), "//a") == []
    assert texts(rendered(html, "rag-full"), "//a") == ["Prev", "Next"]
