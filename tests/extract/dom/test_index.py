import pytest

from stylo_extract.dom.index import index_tree
from stylo_extract.dom.parse import parse
from stylo_extract.dom.tree import empty, text_of


def ids(elements):
    return [element.get("id") for element in elements]


@pytest.mark.parametrize(
    "html",
    [
        '<html lang=en><p class="a\x01" ID=x>a<svg viewBox="0 0 1 1"></svg><noscript><img src=a></noscript>',
        "<my-card><template shadowrootmode=open><p id=a><slot></slot></template><b id=b>x</b><i slot=no id=c></i>",
        '<template id="B:0"></template><p id=wait>…</p><!--/$--><div hidden id="S:0"><p id=done>x</p></div>',
        "<div class=a>" * 200 + "x",
        "<frameset><frame src=a></frameset>",
    ],
)
def test_the_index_describes_the_finished_tree(html):
    page = parse(html)
    expected = index_tree(page.root)
    assert page.index.elements == expected.elements
    assert page.index.attributes == expected.attributes


def test_words_are_found_in_the_body_in_document_order_and_in_any_case():
    page = parse('<link id=head class=crumb><p id=a title=Crumbs><p id=b class="x BreadCrumb"><p id=c lang=crumb>')
    assert ids(page.mentioning(["crumb"], "class", "title")) == ["a", "b"]


def test_a_removed_element_is_not_found_by_its_id():
    page = parse("<div id=paid><p id=note>secret</p></div><p id=note2>free</p>")
    assert text_of(page.by_id("note")) == "secret"
    empty(page.by_id("paid"))
    assert page.by_id("note") is None
    assert page.by_id("paid") is None
    assert text_of(page.by_id("note2")) == "free"


def test_text_leaves_out_scripts_styles_and_templates_but_not_what_follows_them():
    page = parse("a<p>b<i>c<script>1</script>d</i>e</p>f<style>2</style>g<template><b>3</b></template>h<b>i</b>j")
    assert text_of(page.body) == "abcdefghij"
