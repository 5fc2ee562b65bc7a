"""Finds a page's visible prose, leaving out its navigation, banners and footer."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, classes_of, has, is_inside, names, tidy
from stylo_extract.dom.visibility import is_hidden, may_be_hidden

_NOT_DISPLAYED = names("script style template noscript svg iframe head title select textarea")
_NOT_PROSE = names("a button label time")
_BOILERPLATE_TAGS = names("header aside")
_LANDMARK_ROLES = names("navigation contentinfo banner complementary search")
_BOILERPLATE_NAME = re.compile(
    r"footer|header|masthead|sidebar|breadcrumb|copyright|cookie|consent|gdpr|announcement|newsletter|byline"
    r"|(?<![a-z])(?:nav|navbar|navigation|menu)(?![a-z])",
    re.I,
)
_OVERLAY_NAME = re.compile(r"modal|popup|dialog|drawer|cookie|consent|overlay|tooltip", re.I)
_PLACEHOLDER = re.compile(
    r"^\W*loading\b|javascript|please wait|©|rights reserved|^(?:\S+ ){0,2}\S{1,16} ?(?:…|\.\.\.)$", re.I
)
_LONGEST_PLACEHOLDER = 120
_COOKIE_NOTICE = re.compile(r"\b(?:we use|site uses|accept(?: all)?|use of) cookies\b", re.I)
_SENTENCE_END = re.compile(r"[^\W\d][.!?。！？؟।]\W{0,2}$")
# Scripts such as Thai, Chinese and Japanese have no spaces, so two of their characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|(?<!\S)[^\W\d_]\S*")
_FEWEST_WORDS = 3


def is_boilerplate(element: Element) -> bool:
    """Whether the element is part of the site's boilerplate: a menu, header, footer, sidebar or cookie banner."""
    if _is_landmark(element):
        return True
    name = f"{classes_of(element)} {element.get('id', '')[:100]}"
    if element.tag not in _BOILERPLATE_TAGS and not _is_boilerplate_name(name):
        return False
    # The header of an article holds its summary, and a wrapper may be named after the sidebar beside it.
    if element.tag in ("body", "main", "article") or is_inside(element, "main", "article"):
        return bool(re.search("byline|breadcrumb|cookie|consent", classes_of(element)))
    return not has(element, "main", "article", "h1")


def in_landmark(element: Element) -> bool:
    """Whether the element is inside a `nav`, a `footer`, or an element with a role like theirs."""
    return any(map(_is_landmark, (element, *element.iterancestors())))


def _is_landmark(element: Element) -> bool:
    return element.tag in ("nav", "footer") or element.get("role") in _LANDMARK_ROLES


def is_overlay(element: Element) -> bool:
    if element.tag == "dialog" or element.get("role") in ("dialog", "alertdialog"):
        return True
    return _OVERLAY_NAME.search(f"{classes_of(element)} {element.get('id')} {element.get('data-testid')}") is not None


_is_boilerplate_name = lru_cache(maxsize=4096)(_BOILERPLATE_NAME.search)


def shown_elements(
    page: HtmlPage, revealed: Container[Element] = (), without: Element | None = None
) -> Iterator[Element]:
    """The displayed elements outside the boilerplate and outside `without`. Those in `revealed` count as displayed."""
    suspects = page.shared(may_be_hidden)
    stack = [page.body]
    while stack:
        element = stack.pop()
        if element is without or element.tag in _NOT_DISPLAYED:
            continue
        if element in suspects and element not in revealed and is_hidden(element, page.sheet):
            continue
        if element is page.body or not is_boilerplate(element):
            yield element
            stack += reversed(element.getchildren())


def own_prose(page: HtmlPage, revealed: Container[Element] = (), without: Element | None = None) -> list[str]:
    """Each displayed paragraph outside the boilerplate. The title, links, short labels and "Loading…" are not prose."""
    elements = list(shown_elements(page, revealed, without))
    title = next((element for element in elements if element.tag in HEADINGS), None)
    readable = {e for e in elements if e.tag not in _NOT_PROSE and e.tag != "h1" and e is not title}
    pieces: list[str] = []
    if page.body in readable:
        _collect(page.body, readable, pieces)
    return [text for text in map(tidy, "".join(pieces).split("\0")) if _is_prose(text)]


def _collect(element: Element, readable: set[Element], pieces: list[str]) -> None:
    """Append the element's text, with a null character wherever a block starts or ends."""
    pieces.append(element.text or "")
    for child in element:
        boundary = "\0" if child.tag in BLOCK_TAGS else ""
        pieces.append(boundary)
        if child in readable:
            _collect(child, readable, pieces)
        pieces += [boundary, child.tail or ""]


def _is_prose(text: str) -> bool:
    if len(text) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.search(text):
        return False
    if _COOKIE_NOTICE.search(text[:400]):
        return False
    return len(_WORD.findall(text[:400])) >= _FEWEST_WORDS or _SENTENCE_END.search(text[-10:]) is not None
