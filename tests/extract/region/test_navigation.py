"""Breadcrumbs and pagination in the default profile."""

import pytest

from tests.extract.classify.pages import PROSE, page, paragraphs, rendered, texts

HOME = '<a href="/">Home</a>'
GUIDE = '<a href="/guide">Guide</a>'


def converted(before="", inside="", after=""):
    return rendered(page(f"{before}<main><h1>The lock</h1>{paragraphs()}{inside}</main>{after}"), "rag-full")


@pytest.mark.parametrize(
    "trail",
    [
        f'<ul class="wy-breadcrumbs"><li>{HOME}<li>{GUIDE}<li>The lock<li><a href="/src">Edit this page</a></ul>',
        f'<div class="breadcrumbs">{HOME} / {GUIDE} / The lock <a href="/tweet">Tweet</a></div>',
        f'<nav aria-label="Breadcrumb"><h2>You are here</h2><ol><li>{HOME}<li>{GUIDE}<li>The lock</ol></nav>',
        f'<div class="breadcrumb" hidden>{HOME}</div><div class="breadcrumb">{HOME}{GUIDE}The lock</div>',
        f"<div>{HOME} » {GUIDE} » The lock</div>",
    ],
)
def test_a_trail_holds_only_crumbs(trail):
    assert texts(converted(before=trail), "//p|//h2") == ["Home › Guide › The lock", *PROSE]


def test_a_trail_that_stops_above_the_page_has_no_edit_link():
    trail = f'<div class="breadcrumbs">{HOME}{GUIDE}<a href="/src">Edit on GitHub</a></div>'
    assert texts(converted(before=trail), "//p")[0] == "Home › Guide"


def test_a_way_through_a_menu_is_not_a_trail():
    way = '<p><a href="/file">File</a> > <a href="/save">Save</a></p>'
    assert texts(converted(inside=way), "//p") == [*PROSE, "File > Save"]


@pytest.mark.parametrize("place", ["before", "inside", "after"])
@pytest.mark.parametrize(
    "bar",
    [
        '<nav><a class="pager-link prev" href="/a"><span>Previous page</span><span>install</span></a>'
        '<a class="pager-link next" href="/c"><span>Next page</span><span>usage</span></a></nav>',
        '<div class="post-navigation"><div>Next: <a rel="next" href="/c">usage</a></div>'
        '<div>Previous: <a rel="prev" href="/a">← install</a></div></div>',
        '<div><a href="/a"><div><div>Previous</div><div>install</div></div></a>'
        '<a href="/c"><span>Next</span><span>usage</span></a></div>',
        '<table><tr><th><a accesskey="p" title="install" href="a">Prev</a><th><a href="/">Up</a>'
        '<th><a accesskey="n" title="usage" href="c">Next</a><tr><td>install<td><td>usage</table>',
        '<div><a rel="prev" title="install" href="/a"><i></i></a>'
        '<a rel="next" title="usage" href="/c"><i></i></a></div>',
    ],
)
def test_pagination_is_one_readable_line_at_the_end(bar, place):
    tree = converted(**{place: bar})
    assert texts(tree, "//p|//td") == [*PROSE, "Previous: install · Next: usage"]
    assert [href[-1] for href in tree.xpath("//a/@href")] == ["a", "c"]


def test_a_bar_at_both_ends_is_written_once():
    bar = '<div class="pagination"><a href="?p=2">2</a><a href="?p=3">3</a><a href="?p=2">Next</a></div>'
    assert texts(converted(before=bar, after=bar), "//p") == [*PROSE, "2 · 3 · Next"]


@pytest.mark.parametrize(
    ("html", "line"),
    [
        ('<p>Go on to the <a rel="next" href="/c">next chapter</a> now.</p>', "Go on to the next chapter now."),
        ('<ul><li><a href="/next">Next</a><li><a href="/nuxt">Nuxt</a></ul>', "Next Nuxt"),
        ('<div class="next-steps"><p>Bring <a href="/2">2</a> oars.</p></div>', "Bring 2 oars."),
        ('<div class="next-steps"><p>Bring oars.</p><a href="/c">Book</a></div>', "Bring oars."),
        ("".join(f'<p><a class="next-link" href="/{n}">Boat {n}</a></p>' for n in range(3)), "Boat 1"),
        ('<div id="pagination"><p>Use <a href="/n">next</a> to get more.</p></div>', "Use next to get more."),
        ('<ul class="pages"><li><a href="/about">About</a><li><a href="/2024">2024</a></ul>', "About 2024"),
        ('<div id="breadcrumbs"><h3>Breadcrumbs</h3><p>Grate a stale loaf.</p></div>', "Grate a stale loaf."),
        ('<div class="preview"><p>Sleeps</p><a href="/4">4</a></div>', "Sleeps"),
    ],
)
def test_a_link_in_the_content_is_not_pagination(html, line):
    tree = converted(inside=html)
    assert line in texts(tree, "//p|//ul") and not tree.xpath("//hr")
