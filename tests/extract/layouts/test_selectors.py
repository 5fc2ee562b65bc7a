import pytest

from stylo_extract.dom.parse import parse
from stylo_extract.dom.selectors import matches
from stylo_extract.layouts.selectors import RegionLocator, is_learnable, selector_for


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<main class="site" data-x>', "main"),
        ('<div role="main" data-x>', 'div[role="main"]'),
        ('<div id="content" data-x>', "div#content"),
        ('<div class="col-8 entry" data-x>', "div.entry"),
        ('<article id="post-412" class="post-412 category-news post" data-x>', "article.post"),
        ('<div class="Post_body__a8Xk2" data-x>', 'div[class*="Post_body__"]'),
        ('<div class="docItemContainer_Djhp" data-x>', 'div[class*="docItemContainer_"]'),
        ('<div class="container_lyt7" data-x>', 'div[class*="container_"]'),
        ('<div class="post_body" data-x>', "div.post_body"),
        ('<div class="mainBody" data-x>', "div.mainBody"),
        ('<main><div class="css-1x2y3z" data-x>', "main > div"),
        ('<main><div class="sc-bdVaJa kDjfTe" data-x>', "main > div"),
        ('<main><section id="installing" data-x>', "main > section"),
        ('<main><section id="page-objects" data-x><h1>Page objects</h1>', "main > section"),
        ('<main><table role="presentation" data-x>', "main > table"),
        ("<aside><article></article></aside><main><article data-x>", "main > article"),
        ('<div class="box"></div><div class="box" data-x>', "body > div.box:nth-of-type(2)"),
        ("<o:p></o:p><o:p data-x>", "body > *:nth-child(2)"),
        ('<body class="single" data-x>', "body"),
    ],
)
def test_a_selector_uses_only_stable_names(html, expected):
    page = parse(html)
    [element] = page.root.xpath("//*[@data-x]")
    assert selector_for(element, page) == expected
    assert is_learnable(expected) and matches(page.root, expected) == [element]


@pytest.mark.parametrize("selectors", [["div.gone"], ["p"], ["main", "h1"], ["main", "body > main"]])
def test_a_region_needs_one_separate_element_for_each_selector(selectors):
    locator = RegionLocator(parse("<main><h1>Title</h1><p>One</p><p>Two</p></main>"))
    assert locator.locate(selectors) is None
    assert [element.tag for element in locator.locate(["main"])] == ["main"]
