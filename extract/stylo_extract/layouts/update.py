"""Updates a layout with one classified page. Nothing here reads or writes the store."""

import time

from stylo_extract.common import Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.layouts.model import (
    CONFIRMING_PAGES,
    MAX_PLACES,
    MAX_SELECTORS,
    MAX_VARIANTS,
    Layout,
    LayoutVersion,
    Place,
    Variant,
)
from stylo_extract.layouts.outside import NOT_TEXT, outside_parts
from stylo_extract.layouts.selectors import selector_for
from stylo_extract.layouts.validate import is_valid, located_variants
from stylo_extract.region.find import Region
from stylo_extract.region.marks import region_marks

_MAX_SCORE = 20
_PENALTY = 10  # so selectors that are wrong on more than one page in eleven go out of use
_KEPT_VERSIONS = 20
_KEPT_PAGES = 8


def update_layout(layout: Layout, page: HtmlPage, region: Region, last_hit: float | None) -> str | None:
    """Learn from the region that the classifier found, and return the reason if the layout has drifted.

    `last_hit` is when this process last served a page with the layout: 0 if only others have, and None if none has.
    """
    layout.pages = [*layout.pages, page.checksum][-_KEPT_PAGES:]
    layout.seen = int(time.time())
    located = located_variants(layout.variants, page)
    right = [(variant, found) for variant, found in located if has_same_content(page, found, region)]
    if not right and (new := _new_variant(page, region)):
        if layout.state == "fitted" and last_hit is not None:
            new.replacing_since = time.time()
        layout.variants.append(new)
        right = [(new, region)]
        located = located_variants(layout.variants, page)
    if len(located) > len(right):
        _penalize(layout, page, located, [variant for variant, _ in right])
    if not right:
        return None
    variant, found = max(right, key=lambda pair: pair[0].score)
    variant.score = min(variant.score + 1, _MAX_SCORE)
    if variant.replacing_since and last_hit and last_hit > variant.replacing_since:
        variant.replacing_since = None
    _record_places(layout, page, found)
    others = [each for each in layout.variants if each is not variant]
    if len(others) >= MAX_VARIANTS:
        others.remove(min(others, key=lambda each: each.is_trusted))
    layout.variants = [*others, variant]
    return _add_version(layout, variant) if variant.is_trusted and not variant.version else None


def _new_variant(page: HtmlPage, region: Region) -> Variant | None:
    selectors = [css for element in region[:MAX_SELECTORS] if (css := selector_for(element, page))]
    return Variant(selectors=selectors) if len(selectors) == len(region) else None


def _penalize(layout: Layout, page: HtmlPage, located: list[tuple[Variant, Region]], right: list[Variant]) -> None:
    """Lower the score of each variant that could have served this page with the wrong region."""
    for variant, found in located:
        if is_valid(page, found, layout.places, assume_variation=True):
            if variant in right and variant.score >= 0:
                return  # A hit would not have gone on to the others.
            if variant not in right:
                variant.score = max(variant.score - _PENALTY, -_MAX_SCORE)


def _record_places(layout: Layout, page: HtmlPage, region: Region) -> None:
    for key, part in outside_parts(page.body, region).items():
        place = layout.places.pop(key, None) or Place(min_prose=part.size.prose)
        layout.places[key] = place
        if part.text_hash not in place.texts:
            place.texts = [*place.texts, part.text_hash][-CONFIRMING_PAGES:]
            place.min_prose = min(place.min_prose, part.size.prose)
            place.max_prose = max(place.max_prose, part.size.prose)
            place.max_links = max(place.max_links, part.size.links)
    layout.places = dict(list(layout.places.items())[-MAX_PLACES:])


def _add_version(layout: Layout, variant: Variant) -> str | None:
    """New selectors are drift if the old ones stopped serving pages when they appeared. Returns its reason."""
    is_drift = variant.replacing_since is not None
    variant.replacing_since = None
    selectors = ", ".join(variant.selectors)
    if is_drift:
        reason = f"the content moved to {selectors}"
    else:
        reason = f"{'added' if layout.history else 'learned'} {selectors}"
    variant.version = layout.version + 1
    version = LayoutVersion(number=variant.version, time=layout.seen, reason=reason)
    layout.history = [*layout.history, version][-_KEPT_VERSIONS:]
    return reason if is_drift else None


def has_same_content(page: HtmlPage, one: Region, other: Region) -> bool:
    """Whether two regions differ by no more than wrappers, boilerplate, breadcrumbs and pagination."""
    return one == other or _content(page, one) == _content(page, other)


def _content(page: HtmlPage, region: Region) -> list[str]:
    marks = region_marks(page, region)[0]
    pieces: list[str | None] = []
    stack = list(region)
    while stack:
        element = stack.pop()
        if element.tag not in NOT_TEXT and marks.get(element, Role.MAIN_CONTENT) is Role.MAIN_CONTENT:
            pieces += [element.get("src"), element.text, *[child.tail for child in element]]
            stack += element
    return sorted(piece for piece in pieces if piece and not piece.isspace())
