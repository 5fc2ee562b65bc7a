"""Turns a content region into the marks by which the page is read."""

from stylo_extract.common import Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element
from stylo_extract.region.boilerplate import find_boilerplate
from stylo_extract.region.find import Region
from stylo_extract.region.navigation import find_breadcrumbs, find_pagination

_OUTSIDE = "it is outside the content region"


def region_marks(page: HtmlPage, region: Region) -> tuple[dict[Element, Role], dict[Element, str]]:
    """The role of each marked element, and the reason for each that is left out. Both depend on this page alone."""
    kept = dict.fromkeys(region, Role.MAIN_CONTENT)
    kept |= dict.fromkeys(find_breadcrumbs(page, region), Role.BREADCRUMB)
    kept |= dict.fromkeys(find_pagination(page, region), Role.RELATED_LINKS)
    reasons = find_boilerplate(page, region)
    above_region = {ancestor for container in region for ancestor in container.iterancestors()}
    above_kept = {ancestor for element in kept for ancestor in element.iterancestors()}
    for ancestor in above_kept:
        if ancestor in above_region or set(region).isdisjoint((ancestor, *ancestor.iterancestors())):
            reasons |= {child: _OUTSIDE for child in ancestor if child not in above_kept}
    return dict.fromkeys(reasons, Role.BOILERPLATE) | kept, reasons
