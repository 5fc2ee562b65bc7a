"""The author and the date, as a page prints them beside its title."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import islice

from stylo_extract.dom.json_ld import clean
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, classes_of, has, is_small, text_of

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.I)
    for pattern in (
        rf"{_YEAR}[-/.年] ?(?P<month>\d\d?)[-/.月] ?{_DAY}",
        rf"\b{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY}\.? (?:of )?{_MONTH},? {_YEAR}",
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",
        rf"^{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_ISO = re.compile(r"(?:1[5-9]|20)\d\d(?:-\d\d(?:-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?)?)?")
_BY = re.compile(r"(?:(?:written|posted|authored|words|story) )?by(?::? |:?$)|(?:authors?|作者|著者) ?[:：] ?", re.I)
_AFTER_NAME = re.compile(r"\s*(?:[|·•⋅]|\s[-–—]\s|[(<]?https?://|\b(?:on|[Pp]ublished|[Uu]pdated|[Pp]osted)\b).*")
_AUTHOR_CLASS = re.compile(r"(?<![a-z])(?:authors?|byline)(?:[-_]*names?)?(?:\s|$)", re.I)
_ELSEWHERE = re.compile("comment|related|sidebar", re.I)
_REVISED = re.compile("updated|modified|edited|revised", re.I)
_EVENT = re.compile(r"(?<![a-z])(?<!pointer-)event|calendar-list|agenda", re.I)  # its dates are not the page's own
_LONGEST_BYLINE = 120
_LONGEST_DATE = 60


def as_date(value: object) -> str:
    """ISO 8601, or nothing when the value is no date."""
    text = clean(value)[:_LONGEST_BYLINE]
    if _ISO.fullmatch(text):
        return "" if text.startswith(("1970-01-01", "1900-01-01")) else text
    for pattern in _DATES:
        if found := pattern.search(text):
            month = int(found["month"]) if found["month"].isdecimal() else _MONTHS.index(found["month"].casefold()) + 1
            try:
                return date(int(found["year"]), month, int(found["day"])).isoformat()
            except ValueError:
                continue
    return ""


def as_name(value: object) -> str:
    """A name without the words, dates and URLs that bylines add."""
    text = clean(value)[: 2 * _LONGEST_BYLINE]
    if found := _BY.match(text):
        text = text[found.end() :]
    for pattern in (_AFTER_NAME, *_DATES):
        if found := pattern.search(text):
            text = text[: found.start()]
    return "" if text.isdecimal() or "»" in text else clean(text.replace(" ,", ",").strip(" ,;:"))


class Byline:
    """Finds the author and the date in the elements around a page's main heading."""

    def __init__(self, page: HtmlPage) -> None:
        self._body = page.body

    def author(self) -> str:
        marked = [part for part in self._near if "author" in f"{part.get('rel')} {part.get('itemprop')}".split()]
        if marked:
            named = (next(iter(part.iterfind(".//*[@itemprop='name']")), part) for part in marked)
            names = [as_name(part.get("content") or _short_text(part)) for part in named]
            return ", ".join(dict.fromkeys(filter(None, names)))
        classed = [part for part in self._near if _AUTHOR_CLASS.search(classes_of(part))]
        innermost = [part for part in classed if not any(part in other.iterancestors() for other in classed)]
        texts = map(_short_text, self._near)
        lines = (text for text in texts if (found := _BY.match(text)) and _is_name(text[found.end() :]))
        return next(filter(None, map(as_name, [*map(_short_text, innermost), *lines])), "")

    def published(self) -> str:
        for part in self._near:
            is_marked = part.tag == "time" or part.get("itemprop") == "datePublished"
            if not is_marked and (
                part.find(".//time") is not None or not 0 < len((part.text or "").strip()) < _LONGEST_DATE
            ):
                continue
            text = _short_text(part)
            revised = _REVISED.search(f"{part.get('itemprop')} {classes_of(part)} {text[:20]}")
            if (revised and "publish" not in classes_of(part)) or (len(text) > _LONGEST_DATE or text.endswith(".")):
                continue
            if text.isdigit() and not is_marked:
                continue  # A year alone is often a link to an archive.
            if found := as_date(part.get("datetime") or part.get("content")) or as_date(text):
                return found
        return ""

    @cached_property
    def _near(self) -> list[Element]:
        """The elements around the main heading, nearest first."""
        heading = self._body.find(".//main//h1")
        heading = self._body.find(".//h1") if heading is None else heading
        if heading is None or any(map(_is_aside, islice(heading.iterancestors(), 4))):
            return []
        near: list[Element] = []
        for holder in (heading, *islice(heading.iterancestors(), 3)):
            if holder.tag in ("article", "main", "body"):
                break
            for sibling in (*islice(holder.itersiblings(), 3), *islice(holder.itersiblings(preceding=True), 2)):
                near += islice(_parts(sibling), 25)
        return near


def _is_aside(element: Element) -> bool:
    return element.tag == "aside" or not {"side", "sidebar"}.isdisjoint(classes_of(element).split())


def _parts(element: Element) -> Iterator[Element]:
    apart = element.tag in ("nav", "aside", "article", "script", "style", "svg", "table", "blockquote", "figure", "pre")
    apart = apart or (element.tag == "li" and element.find("h2/a") is not None)  # a listing's entry
    apart = (
        apart or (element.tag != "time" and _EVENT.search(classes_of(element)) is not None) or _is_dated_list(element)
    )
    if not apart and element.get("hidden") is None and not _ELSEWHERE.search(classes_of(element)):
        yield element
        for child in element:
            yield from _parts(child)


def _is_dated_list(element: Element) -> bool:
    """A list of dated links gives the dates of other pages."""
    items = list(islice(element, 2)) if element.tag in ("ul", "ol") else []
    return len(items) == 2 and all(has(item, "time") and has(item, "a") for item in items)


def _short_text(element: Element) -> str:
    if not is_small(element, 12):
        return ""
    return text if len(text := text_of(element)) <= _LONGEST_BYLINE else ""


def _is_name(text: str) -> bool:
    """Tells "By Ada Lovelace" from "By then it was dark."."""
    words = as_name(text).split()
    return bool(words) and not words[0][0].islower() and not words[0][0].isdigit() and not words[-1].islower()
