"""What a crawler needs from a page besides its content: where it links, and how its navigation is arranged."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import NamedTuple

from lxml import etree

from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.tree import Element, is_inside, tidy
from stylo_extract.dom.urls import absolute_url
from stylo_extract.output.links import LinkResolver

MAX_NESTING = 12
_MAX_LABEL_PIECES = 20
_MAX_REDIRECT_BYTES = 8192  # a larger page may have content of its own
_REFRESH_AT_ONCE = re.compile(r"""\s*+0++[\s;,]++(?:url\s*+=\s*+)?['"]?([^'"]+)""", re.IGNORECASE)


class NavigationLink(NamedTuple):
    """A link in a menu, a list or a table of contents."""

    url: str
    label: str
    parent: str  # the URL of the link under which it is nested, if any
    group: str  # the label of the outermost group that holds it and is not itself a link, if any


@dataclass(frozen=True)
class PageInfo:
    """A page's links in order: absolute, without fragments, and leaving out those marked `nofollow`."""

    links: list[str]
    navigation: list[NavigationLink]
    checksum: int
    redirect: str  # the URL to which a small page sends browsers without delay, if any


def page_info(page: HtmlPage) -> PageInfo:
    """Raises PageTooLarge."""
    resolve = cache(LinkResolver(page).resolve)
    links: dict[str, None] = {}
    navigation: dict[str, NavigationLink] = {}
    item_urls: dict[Element, str] = {}  # the first link of each list item
    for anchor in page.body.iter("a"):
        href = anchor.get("href", "").partition("#")[0]
        relation = anchor.get("rel", "").lower()
        if "nofollow" in relation or not href or not (url := resolve(href)):
            continue
        links[url] = None
        holders = list(islice(anchor.iterancestors("li", "dt", "dd", "nav"), MAX_NESTING))
        # What a `dd` holds is nested under the `dt` before it.
        items = [_term_of(holder) if holder.tag == "dd" else holder for holder in holders if holder.tag != "nav"]
        if items:
            item_urls.setdefault(items[0], url)
        if holders and url not in navigation and relation not in ("next", "prev"):
            parent = next(filter(None, map(item_urls.get, items[1:])), "")
            group = _group_of(items, item_urls) if items else ""
            navigation[url] = NavigationLink(url, _label(anchor), parent, group)
    return PageInfo(list(links), list(navigation.values()), page.checksum, _redirect_of(page))


def _redirect_of(page: HtmlPage) -> str:
    """Static site generators write a meta refresh where a server would answer 301.

    One inside `noscript` is only for clients without scripts, so that page may still be a real one.
    """
    if len(page.source) > _MAX_REDIRECT_BYTES:
        return ""
    for meta in page.declarations("meta"):
        is_refresh = meta.get("http-equiv", "").lower() == "refresh" and not is_inside(meta, "noscript")
        if is_refresh and (found := _REFRESH_AT_ONCE.match(meta.get("content", ""))):
            return absolute_url(found[1].strip(), page.base) or ""
    return ""


def _term_of(definition: Element) -> Element:
    before = definition.getprevious()
    return before if before is not None and before.tag == "dt" else definition


def _group_of(items: list[Element], item_urls: dict[Element, str]) -> str:
    """The caption before the outermost list, or else the text of the outermost item if that has no link."""
    outer_list = items[-1].getparent()
    before = None if outer_list is None else outer_list.getprevious()
    if before is not None and "caption" in before.get("class", ""):
        return _label(before)
    texts = islice(items[-1].itertext(), _MAX_LABEL_PIECES)
    return "" if items[-1] in item_urls else next(filter(None, (tidy(text[:200]) for text in texts)), "")


def _label(element: Element) -> str:
    return tidy("".join(text[:200] for text in islice(element.itertext(), _MAX_LABEL_PIECES)))


def read_page_info(html: bytes, url: str, charset: str | None) -> PageInfo:
    """For a page that is not being converted. Raises PageTooLarge."""
    return page_info(parse(html, url, charset))


def read_all_text(html: bytes, charset: str | None) -> str:
    """All of a page's text outside its scripts and styles, whether or not it is content. Raises PageTooLarge."""
    root = parse(html, None, charset).root
    etree.strip_elements(root, "script", "style", with_tail=False)
    return " ".join(root.itertext())  # XPath takes quadratic time to sort text nodes
