"""Decides whether a layout's selectors give a page the region that the classifier would."""

from collections.abc import Mapping

from lxml import etree

from stylo_extract.dom.css import inline_hiding, inline_style, obscuring
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.paywall.gates import holds_content, is_behind_gate, shows_gate
from stylo_extract.dom.tree import HEADINGS, Element, classes_of, text_of
from stylo_extract.dom.visibility import hiding_class
from stylo_extract.layouts.model import Layout, Place, Variant
from stylo_extract.layouts.outside import NOT_TEXT, OutsidePart, outside_parts
from stylo_extract.layouts.selectors import RegionLocator
from stylo_extract.region.find import Region

_SCORE_WITH_RIVAL = 8  # needed if the page also has a container that the classifier has chosen elsewhere
_SPARE_LINKS = 10
_PARAGRAPH = 200  # characters


def cached_region(layout: Layout, page: HtmlPage) -> tuple[Variant, Region] | None:
    """The narrowest of the layout's regions that is valid on the page, if its selectors are trusted."""
    if page.unmarked:
        return None
    located = located_variants(layout.variants, page)
    for variant, region in located:
        if variant.score >= 0 and is_valid(page, region, layout.places):
            has_rival = any(set(region).isdisjoint(other) for _, other in located)
            is_proven = variant.score >= _SCORE_WITH_RIVAL if has_rival else variant.is_trusted
            return (variant, region) if is_proven else None
    return None


def located_variants(variants: list[Variant], page: HtmlPage) -> list[tuple[Variant, Region]]:
    """The variants whose selectors match the page, each with its region. Those with the least text come first."""
    locator = RegionLocator(page)
    located = [(variant, region) for variant in variants if (region := locator.locate(variant.selectors))]
    if len(located) > 1:
        located.sort(key=lambda pair: (_text_size(pair[1]), -pair[0].score))
    return located


def _text_size(region: Region) -> int:
    texts = (etree.tostring(part, method="text", encoding="utf-8", with_tail=False) for part in region)
    return sum(len(text.translate(None, b" \t\r\n")) for text in texts)


def is_valid(page: HtmlPage, region: Region, places: Mapping[int, Place], assume_variation: bool = False) -> bool:
    """Whether the region has content, and all that lies outside it is like what the classifier left out before."""
    if not has_content(region):
        return False
    for key, part in outside_parts(page.body, region).items():
        place = places.get(key)
        if place is None:
            return False
        if part.text_hash in place.texts:
            continue
        if not (place.varies or assume_variation) or not _fits(part, place) or _may_be_gated(part, page):
            return False
    return True


def has_content(region: Region) -> bool:
    """Whether the region has any text besides headings, which outlive a redesign."""
    stack = list(region)
    while stack:
        element = stack.pop()
        if element.tag not in NOT_TEXT and element.tag not in HEADINGS:
            if any(text and not text.isspace() for text in (element.text, *[child.tail for child in element])):
                return True
            stack += element
    return False


def _fits(part: OutsidePart, place: Place) -> bool:
    """A place may grow by as much as it has varied, and a little more."""
    most_prose = 1.25 * place.max_prose + (place.max_prose - place.min_prose)
    return part.size.prose <= most_prose and part.size.links <= 2 * place.max_links + _SPARE_LINKS


def _may_be_gated(part: OutsidePart, page: HtmlPage) -> bool:
    """Whether reading the part might record hidden text as withheld, which a hit would miss."""
    elements = (element for box in part.elements for element in box.iter())
    hidden = [element for element in elements if _is_concealed(element, page) and holds_content(element)]
    if any(map(is_behind_gate, hidden)):
        return True
    return any(len(text_of(element)) >= _PARAGRAPH for element in hidden) and shows_gate(page)


def _is_concealed(element: Element, page: HtmlPage) -> bool:
    if element.get("hidden") is not None or element.tag == "dialog" or hiding_class(classes_of(element))[0]:
        return True
    if element.get("style") and (inline_hiding(element) or obscuring(inline_style(element))):
        return True
    return page.sheet.hiding(element) is not None
