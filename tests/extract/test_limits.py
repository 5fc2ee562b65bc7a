import pytest

from stylo_extract.common.errors import PageTooLarge
from stylo_extract.dom.parse import MAX_TAGS, parse
from stylo_extract.output.html import write_html
from tests.extract.lint import faults, render, whole_page

LEVELS = 600


@pytest.mark.parametrize(
    "opening",
    [
        "<div>",
        "<blockquote>",
        "<ul><li>",
        '<b style="white-space:pre">',
        '<ul class="whitespace-pre"><li class="whitespace-pre">',
        '<div class="admonition">',
        "<table><tr><th>a<th>b<tr><td>c<td>",
        "<pre><span>",
        "<math><msqrt><mi>",
    ],
)
@pytest.mark.parametrize("levels", [100, 150, LEVELS])
def test_deep_nesting_loses_nothing(opening, levels):
    document, markdown = whole_page(f"{opening}leek " * levels)
    assert render(markdown).text_content().count("leek") == write_html(document).count("leek") == levels
    assert faults(document, markdown) == []


@pytest.mark.parametrize("levels", [200, 5000])
@pytest.mark.parametrize("tag", ["div", "font"])
def test_deep_content_keeps_its_structure_and_shows_nothing_hidden(tag, levels):
    content = "<h2>Beds</h2><p><a href=/a>Leek</a><script>no</script></p><div class=x><p>no</p></div>"
    html = "<style>.x{display:none}</style>" + f"<{tag}>\r\n" * levels + content + f"</{tag}>" * levels + "End"
    assert whole_page(html, "https://site.test/")[1] == "## Beds\n\n[Leek](https://site.test/a)\n\nEnd\n"


@pytest.mark.parametrize("levels", [150, 1000])
def test_a_hidden_wrapper_in_the_middle_of_deep_nesting_still_hides(levels):
    html = "<div>" * levels + "<div hidden>" + "<div>" * levels + "no" + "</div>" * (levels + 1) + "Leek"
    assert whole_page(html)[1] == "Leek\n"


@pytest.mark.parametrize("levels", [300, 2000])
def test_the_words_of_flattened_blocks_stay_apart_and_in_order(levels):
    html = "".join(f"<div>a{n}" for n in range(levels)) + "".join(f"</div>b{n}" for n in range(levels))
    assert whole_page(html)[1].split() == [f"{letter}{n}" for letter in "ab" for n in range(levels)]


def test_nesting_that_cannot_be_shortened_is_refused():
    with pytest.raises(PageTooLarge):
        parse("".join(f"<x-{n}>" for n in range(LEVELS)))


def test_an_attribute_that_every_paragraph_would_repeat_is_refused():
    with pytest.raises(PageTooLarge):
        parse(f'<p><b title="{"x" * 5000}">' + "<p>leek" * 5000)


def test_deep_misnested_formatting_loses_nothing():
    _, markdown = whole_page("<b>" * 2000 + "<div>leek " * 2000 + "</b>" * 2000)
    assert markdown.count("leek") == 2000


def test_an_element_with_too_many_attributes_keeps_the_essential_ones():
    attributes = " ".join(f"a{n}" for n in range(5000))
    assert whole_page(f"<p {attributes} hidden>no<p {attributes}>Leek")[1] == "Leek\n"


def test_a_long_chain_of_notes_loses_nothing():
    notes = "".join(f'<li id="fn{n}">leek<sup><a href="#fn{n + 1}">{n + 1}</a></sup>' for n in range(1, LEVELS + 1))
    _, markdown = whole_page(f'<p>See<sup><a href="#fn1">1</a></sup></p><ol>{notes}</ol>')
    assert render(markdown).text_content().count("leek") == LEVELS


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_chain_of_streamed_chunks_is_flattened_and_loses_nothing(order):
    chunks = [f'<div hidden id="S:{n:x}">leek <template id="B:{n + 1:x}"></template></div>' for n in range(1500)]
    html = '<template id="B:0"></template>' + "".join(chunks[::order])
    assert max(len(list(element.iterancestors())) for element in parse(html).root.iter()) < 130
    assert render(whole_page(html)[1]).text_content().count("leek") == 1500


def test_too_many_tags_are_refused():
    with pytest.raises(PageTooLarge):
        parse("<br>" * (MAX_TAGS + 1))
