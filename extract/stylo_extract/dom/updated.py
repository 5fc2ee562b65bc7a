"""Finds the date on which a page was last changed."""

import re
from collections.abc import Iterator
from datetime import date

from lxml import etree

from stylo_extract.dom.byline import as_date
from stylo_extract.dom.microdata import value_of
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.prose import is_overlay
from stylo_extract.dom.tree import Element, classes_of, text_of

_META_NAMES = ("article:modified_time", "og:updated_time", "dcterms.modified", "dc.date.modified", "last-modified")
_LABELLED = etree.XPath("descendant::text()[contains(., 'ast update') or contains(., 'ast Update')]/..")
_LABEL = re.compile(r"\W{0,3}(?:(?:this )?page (?:was )?)?last updated?(?: on| at)?\W{0,3}(.{0,40})", re.I)
_ABOUT_SOMETHING_ELSE = re.compile("comment|related|sidebar|card|widget", re.I)
_MOST_CANDIDATES = 4
# Reproducible builds give every file a date in 1970, 1980 or 1985.
_EARLIEST_REAL_FILE = date(1991, 1, 1)


def last_updated(page: HtmlPage, published: str, last_modified: date | None) -> str:
    """ISO 8601, from the page's metadata, else its text, else the origin's header."""
    nodes = (page.schema.work, *page.schema.subjects_of_type("Page"))
    declared = (*(node.get("dateModified") for node in nodes), *map(page.meta.get, _META_NAMES))
    if found := next(filter(None, map(as_date, declared)), "") or _only(_marked(page)) or _only(_labelled(page)):
        return found
    is_plausible = last_modified and last_modified >= _EARLIEST_REAL_FILE and str(last_modified) >= published[:10]
    return str(last_modified) if is_plausible else ""


def _only(dates: Iterator[str]) -> str:
    """Several dates belong to the entries of a listing or a thread."""
    found = set(dates) - {""}
    return found.pop() if len(found) == 1 else ""


def _marked(page: HtmlPage) -> Iterator[str]:
    marked = [element for element, name in page.attribute_values("itemprop").items() if name == "dateModified"]
    return (as_date(value_of(element)) for element in _about_the_page(marked))


def _labelled(page: HtmlPage) -> Iterator[str]:
    """The date in a line such as "Last updated on 3 May 2024"."""
    if b"ast update" in page.source or b"ast Update" in page.source:
        for label in _about_the_page([each for each in _LABELLED(page.body) if each.tag not in ("script", "style")]):
            yield _date_after_label(label) or _date_after_label(label.getparent())


def _date_after_label(line: Element | None) -> str:
    if line is None or len(line) > _MOST_CANDIDATES or not (found := _LABEL.match(text_of(line))):
        return ""
    stamp = line.find(".//time[@datetime]")
    return as_date(found[1] if stamp is None else stamp.get("datetime"))


def _about_the_page(elements: list[Element]) -> list[Element]:
    def is_elsewhere(holder: Element) -> bool:
        if holder.tag in ("html", "body") or holder.find(".//h1") is not None:
            return False
        is_named = _ABOUT_SOMETHING_ELSE.search(classes_of(holder)) is not None
        return is_named or holder.tag in ("aside", "tr") or is_overlay(holder)

    if len(elements) > _MOST_CANDIDATES:
        return []
    return [element for element in elements if not any(map(is_elsewhere, element.iterancestors()))]
