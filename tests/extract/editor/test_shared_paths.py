"""Choices on a page that shares its path with others, which a template cannot tell apart."""

import pytest

from stylo_extract.common import ConfigError
from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import text_of
from stylo_extract.editor import generate_selector, parse_tree, selector_for_shared_path
from tests.support.listing import POSTS, listing
from tests.support.orchard import STORIES, story


def selector_for(element, action, others, alike=False):
    selector = generate_selector(element, action, alike, others)
    return selector_for_shared_path(selector, action, element.getroottree().getroot(), others).css


@pytest.mark.parametrize("sampled", [0, 1])
@pytest.mark.parametrize("names", [' class="', ' data-unnamed="'])
def test_any_part_of_a_listing_can_be_dropped_and_no_other_page_loses_an_item(sampled, names):
    root, *others = (parse_tree(listing(number).replace(' class="', names)) for number in POSTS)
    for element in matches(root, "ul, li, li > *"):
        css = selector_for(element, "drop", others[:sampled])
        assert [text_of(each) for each in matches(root, css)] == [text_of(element)]
        assert not any(matches(other, css) for other in others), css


def test_a_dropped_item_stays_dropped_when_it_moves_down_the_listing():
    root, other = parse_tree(listing(1)), parse_tree(listing(2))
    css = selector_for(matches(root, ".date")[1], "drop", [other])
    later = parse_tree(listing(1).replace("<ul>", '<ul><li class="card"><h2>New</h2><p class="date">2 May</p></li>'))
    assert matches(later, css) == [matches(later, ".date")[2]]


def test_only_covers_every_page_of_a_listing_but_not_a_wikis_other_articles():
    root, *others = (parse_tree(listing(number)) for number in POSTS)
    css = selector_for(matches(root, "ul")[0], "only", others)
    assert all(matches(other, css) == matches(other, "ul") for other in others)

    root, *others = (parse_tree(story(name, f"<ul><li>{name}</li><li>Twine</li></ul>")) for name in STORIES)
    css = selector_for(matches(root, "ul")[0], "only", others[:1])
    assert matches(root, css) == matches(root, "ul") and not any(matches(other, css) for other in others)


def test_all_like_it_stays_on_its_page_if_the_name_is_only_a_style():
    root, *others = (parse_tree(story(name, "<p>Week 12.</p>").replace("<p>", '<p class="mt-4">')) for name in STORIES)
    css = selector_for(matches(root, "article > p")[-1], "drop", others[:1], alike=True)
    assert len(matches(root, css)) > 1 and not any(matches(other, css) for other in others)


def test_a_choice_is_refused_if_nothing_tells_the_pages_apart():
    root, other = (parse_tree(f"<main><p>{number}</p><p>{number}0</p></main>") for number in (1, 2))
    with pytest.raises(ConfigError, match="write this edit by hand"):
        selector_for(matches(root, "p")[0], "drop", [other])
