"""Finds a page's breadcrumbs and pagination, wherever they stand, by fixed rules."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from stylo_extract.blocks.elements.pagination import (
    declared_direction,
    label_direction,
    links_that_may_turn,
    may_name_direction,
)
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, classes_of, has, is_inside, names, text_of
from stylo_extract.dom.visibility import is_visible

_LONGEST_TRAIL = 400
_LONGEST_BAR = 400
_MOST_CANDIDATES = 50
_MOST_TARGETS = 2  # in one direction: the next page of a post, and the next post
_LONGEST_CAPTION = 40  # such as "Page 2 of 9"
_MOST_CAPTION_WORDS = 2
_BAR_LEVELS = 4  # how far above its links a pagination bar is looked for

_NAMING_ATTRIBUTES = ("class", "id", "aria-label", "itemtype", "data-testid")
_TRAIL_NAME = re.compile(r"bread-?crumb|^crumbs$", re.I)
_ARROWS = ("›", "»", ">", "→")
_BAR_NAME = re.compile(
    r"paginat|pager(?![a-z])|paging|page-?(?:nav|numbers|links)|\bpages\b|post-?nav|nav-links|prev-?next", re.I
)
_BAR_LABELS = names("first last up home top contents index")
_NUMBERED_URL = re.compile(r"[=/-]\d{1,5}(?:/|\.html?)?$")
_PAGE_NUMBER = re.compile(r"(?:page ?)?\d{1,5}", re.I)


class Pagination(NamedTuple):
    """A page's links to its neighbours, and the bars that they stand in."""

    links: list[Element]  # one for each direction, and the page numbers
    bars: list[Element]  # these hold nothing else of use, and may repeat the links


def find_breadcrumbs(page: HtmlPage) -> Element | None:
    """The first visible trail. Pages repeat it at their foot, or for another size of screen."""
    for trail in islice(filter(_is_named_trail, page.mentioning(["crumb"], *_NAMING_ATTRIBUTES)), _MOST_CANDIDATES):
        if trail.tag not in ("a", "body", "li", "script") and _is_trail(trail, page):
            # The bar that holds the list often holds a menu or a button too.
            return next((crumbs for crumbs in trail.iter("ol", "ul") if text_of(crumbs)), trail)
    unnamed = next(_rows_with_arrows(page.body), None)
    return unnamed if unnamed is not None and _is_trail(unnamed, page) else None


def _is_named_trail(element: Element) -> bool:
    return any(_TRAIL_NAME.search(element.get(name, "")) for name in _NAMING_ATTRIBUTES)


def _rows_with_arrows(body: Element) -> Iterator[Element]:
    """Links with arrows between them, before the page's heading. After it, "File > Save" is an instruction."""
    title = next((heading for heading in body.iter("h1") if not has(heading, "a")), None)
    for element in body.iter("a", "h1") if title is not None else ():
        if element is title:
            return
        following = element.getnext()
        row = element.getparent()
        has_arrow = (element.tail or "").strip() in _ARROWS and following is not None and following.tag == "a"
        if has_arrow and row is not None and not (row.text or "").strip() and not is_inside(element, "li"):
            yield row


def _is_trail(element: Element, page: HtmlPage) -> bool:
    is_short = 0 < len(text_of(element)) < _LONGEST_TRAIL
    has_headings = has(element, "h1") or (has(element, "h2", "h3", "h4") and not has(element, "ol", "ul"))
    return is_short and not has_headings and not has(element, "main", "article") and is_visible(element, page.sheet)


def find_pagination(page: HtmlPage) -> Pagination:
    groups: dict[object, dict[Element, Element]] = {}  # each link with its bar, by direction or, for numbers, by bar
    for link, direction in islice(_candidates(page), _MOST_CANDIDATES):
        if (bar := _bar(link)) is not None and is_visible(link, page.sheet):
            groups.setdefault(direction or bar, {})[link] = bar
    turns = [groups.pop(direction, {}) for direction in ("Previous", "Next")]
    numbers = list(groups.values())
    links = list(numbers[-1]) if numbers else []
    bars = [bar for group in numbers for bar in group.values()]
    for group in turns:
        # The link that says most stands for the others with its target.
        targets = {link.get("href"): link for link in sorted(group, key=lambda link: len(text_of(link)))}
        if len(targets) <= _MOST_TARGETS:
            links += targets.values()
            bars += group.values()
    return Pagination(links, bars)


def _candidates(page: HtmlPage) -> Iterator[tuple[Element, str | None]]:
    """Each link that may lead to a neighbouring page, with its direction. A page number has none."""
    marked = links_that_may_turn(page)
    for link, href in page.attribute_values("href").items():
        if link.tag != "a" or href[:1] in "#" or href.startswith("javascript:"):
            continue
        label = text_of(link)
        if not (link in marked or label[-1:].isdigit() or may_name_direction(label)):
            continue
        if direction := declared_direction(link) or label_direction(label):
            yield link, direction
        elif _PAGE_NUMBER.fullmatch(label) and any(map(_is_named_bar, islice(link.iterancestors(), _BAR_LEVELS))):
            yield link, None


def _bar(link: Element) -> Element | None:
    """The pagination bar around a link, or the link itself if it stands alone. None if it is part of the content."""
    if (words := _words_beside(link)) > _MOST_CAPTION_WORDS:
        return None
    bar = link if declared_direction(link) and not words else None
    for box in islice(link.iterancestors(), _BAR_LEVELS):
        if box.tag in ("body", "main", "article") or has(box, "h1") or len(text_of(box)) > _LONGEST_BAR:
            break
        is_captioned = _is_named_bar(box) and _caption_length(box) <= _LONGEST_CAPTION
        if (is_captioned or box.tag == "table") and all(map(_turns_pages, box.iter("a"))):
            bar = box
    return None if is_inside(link, "aside", "pre", "code") else bar


def _is_named_bar(box: Element) -> bool:
    return _BAR_NAME.search(f"{classes_of(box)} {box.get('id', '')} {box.get('aria-label', '')}") is not None


def _caption_length(box: Element) -> int:
    return len(text_of(box)) - sum(len(text_of(link)) + 1 for link in box.iter("a"))


def _words_beside(link: Element) -> int:
    """The number of words in the text that runs up to the link and on from it."""
    before = link.getprevious()
    parent = link.getparent()
    text = before.tail if before is not None else None if parent is None else parent.text
    return len(re.findall(r"[^\W\d]+", f"{text or ''} {link.tail or ''}"[:_LONGEST_BAR]))


def _turns_pages(link: Element) -> bool:
    """Whether a link belongs in a pagination bar. A label in another language is known by the number in its URL."""
    label = text_of(link).lower()
    if not any(map(str.isalpha, label)) or label in _BAR_LABELS or _PAGE_NUMBER.fullmatch(label):
        return True
    has_page_number = " " not in label and _NUMBERED_URL.search(link.get("href", "")[-200:])
    return bool(has_page_number or declared_direction(link) or label_direction(label))
