"""Selectors for pages that differ only by their query, such as `/blog/?page=2` or `/doku.php?id=start`.

A template cannot see a query, so limiting an edit to such a path does not limit it to one page. A selector that is
not safe on the other pages is instead tied to text or a link that the sampled pages do not have.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from stylo_extract.common import ConfigError
from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import Element
from stylo_extract.editor.selector_generator import (
    DISTINCTIVE_PHRASE,
    CorrectionAction,
    GeneratedSelector,
    best_name,
    position_step,
)

_QUOTABLE = re.compile(r'[^\s"\\](?:[^\s"\\]| (?=[^\s"\\])){0,59}')  # needs no escape in a CSS string
_WORD = re.compile(r"[^\W\d]+")
_MAX_TRIED = 50
_MAX_PAGER_WORDS = 4  # such as "Newer posts", which the first page of a listing lacks
_NO_SELECTOR = (
    "other pages differ from this one only by their query, which a template cannot see, and no text or link tells "
    "this page from them; write this edit by hand in Templates, where it will apply to all of those pages"
)


def selector_for_shared_path(
    selector: GeneratedSelector, action: CorrectionAction, root: Element, others: Sequence[Element]
) -> GeneratedSelector:
    """A selector for the same elements that takes no content from `others`, the sampled pages at the same path.

    Raises ConfigError if there is none.
    """
    if selector.portable or action == "keep":
        return selector
    if action == "only" and others and all(_keeps_own_text(selector.css, root, other) for other in others):
        return selector
    chosen = matches(root, selector.css)
    candidates = _for_one(chosen[0], others) if len(chosen) == 1 else _for_all(selector.css, chosen[0], others)
    for css in islice(candidates, _MAX_TRIED):
        if matches(root, css) == chosen and not any(matches(other, css) for other in others):
            return replace(selector, css=css, found_on=0)
    raise ConfigError(_NO_SELECTOR)


def _keeps_own_text(css: str, root: Element, other: Element) -> bool:
    """Whether `only` would drop the same text from both pages, as it does around the items of a paginated listing."""
    lost = _words_outside(other, css) - _words_outside(root, css)
    return bool(matches(other, css)) and len(lost) <= _MAX_PAGER_WORDS


def _words_outside(root: Element, css: str) -> set[str]:
    inside = {inner for element in matches(root, css) for inner in element.iter()}
    outside = (element for element in matches(root, "body, body :not(script):not(style)") if element not in inside)
    return {word for element in outside for text in element.xpath("text()") for word in _WORD.findall(text)}


def _for_one(element: Element, others: Sequence[Element]) -> Iterator[str]:
    """Each finds the element from the nearest container that has a distinctive phrase or link, such as its card."""
    own_words = next((f':contains("{phrase}")' for phrase in _phrases(element)), "")
    steps = ""
    for holder in (element, *element.iterancestors()):
        parent = holder.getparent()
        name = best_name(holder) if parent is None else f"{best_name(parent)} > {best_name(holder)}"
        for test in (*_phrase_tests(holder, others), *_link_tests(holder, others)):
            yield name + test + steps + ("" if test == own_words and not steps else own_words)
        steps = f" > {position_step(holder)}{steps}"


def _for_all(css: str, first: Element, others: Sequence[Element]) -> Iterator[str]:
    """Each limits the selector to pages that have one of this page's phrases."""
    for holder in (first, *first.iterancestors()):
        for test in _phrase_tests(holder, others):
            yield f":root{test} {css}"


def _phrase_tests(holder: Element, others: Sequence[Element]) -> Iterator[str]:
    return _unmatched((f':contains("{each}")' for each in _phrases(holder) if len(each) >= DISTINCTIVE_PHRASE), others)


def _link_tests(holder: Element, others: Sequence[Element]) -> Iterator[str]:
    hrefs = (link.get("href", "") for link in holder.iterdescendants("a"))
    return _unmatched((f':has(a[href="{href}"])' for href in hrefs if re.fullmatch(r"[!#-\[\]-~]+", href)), others)


def _unmatched(tests: Iterator[str], others: Sequence[Element]) -> Iterator[str]:
    """The first two tests that hold nowhere on the other pages."""
    tried = islice(tests, _MAX_TRIED)
    return islice((test for test in tried if not any(matches(other, f"body{test}") for other in others)), 2)


def _phrases(element: Element) -> Iterator[str]:
    """The start of each piece of the element's text, exactly as `:contains` will find it."""
    for text in element.xpath("descendant::text()[not(parent::script or parent::style)]"):
        found = _QUOTABLE.search(text)
        if found and found[0].isprintable():
            yield found[0].rstrip()
