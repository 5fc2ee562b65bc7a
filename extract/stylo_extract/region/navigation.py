"""Finds a page's breadcrumbs and pagination, by fixed rules."""

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element
from stylo_extract.region.find import Region


def find_breadcrumbs(page: HtmlPage, region: Region) -> list[Element]:
    return []


def find_pagination(page: HtmlPage, region: Region) -> list[Element]:
    return []
