"""Finds the boilerplate inside a content region, by fixed rules that look at this page alone."""

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element
from stylo_extract.region.find import Region


def find_boilerplate(page: HtmlPage, region: Region) -> dict[Element, str]:
    """Each element to leave out, with the reason."""
    return {element: "navigation" for container in region for element in container.iterdescendants("nav", "footer")}
