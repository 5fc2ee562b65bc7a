"""Parses HTML into the tree that a browser would build."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

from lxml import etree
from w3lib.encoding import html_to_unicode

from stylo_extract.common import PageTooLarge
from stylo_extract.dom.build import build_tree
from stylo_extract.dom.compose import compose
from stylo_extract.dom.css import StyleSheet
from stylo_extract.dom.depth import (
    exceeds_max_depth,
    exceeds_parser_depth,
    flatten,
    suspect_prefix,
    without_surplus_wrappers,
)
from stylo_extract.dom.json_ld import JsonLd, json_field, load_json
from stylo_extract.dom.tree import Element, tag_of, tidy
from stylo_extract.dom.urls import absolute_url
from stylo_extract.dom.xhtml import with_end_tags

MAX_TAGS = 1_000_000

_BY_ID = etree.XPath("id($name)")


@dataclass
class HtmlPage:
    """A parsed page, with cached views of its meta tags, JSON-LD and styles, and what its paywall withheld."""

    root: Element
    body: Element
    url: str | None
    source: bytes = field(repr=False)  # in UTF-8
    declares_paywall: bool = False
    gated: bool = False  # it declares a paywall, or elements were removed from it as gated
    unmarked: bool = False  # it has a paywall, but its paid part could not be identified
    withheld: list[str] = field(default_factory=list)  # the text of each part that was left out as paid
    titles: list[str] | None = None  # kept here by `declared_titles`

    @property
    def checksum(self) -> int:
        """Identifies the page's source."""
        return zlib.crc32(self.source)

    def declarations(self, tag: str) -> list[Element]:
        """Every base, link, meta, script, style or title element. Each search of the tree costs a tenth of a parse."""
        return self._declarations.get(tag, [])

    def forget_declarations(self) -> None:
        """Clear the cached views after parts of the tree have been removed."""
        for name in ("_declarations", "_meta_values", "meta", "sheet", "next_props"):
            vars(self).pop(name, None)

    @cached_property
    def _declarations(self) -> dict[str, list[Element]]:
        found: dict[str, list[Element]] = {}
        for element in self.root.iter("base", "link", "meta", "script", "style", "title"):
            found.setdefault(tag_of(element), []).append(element)
        return found

    @cached_property
    def base(self) -> str | None:
        """What relative URLs are resolved against."""
        declared = next((href for base in self.declarations("base") if (href := base.get("href"))), None)
        return (declared and absolute_url(declared, self.url)) or self.url

    @cached_property
    def meta(self) -> dict[str, str]:
        """The first value of each meta tag, by its name in lower case."""
        return {name: values[0] for name, values in self._meta_values.items()}

    def all_meta(self, name: str) -> list[str]:
        return self._meta_values.get(name, [])

    @cached_property
    def _meta_values(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for tag in self.declarations("meta"):
            if content := tidy(tag.get("content", "")):
                for name in filter(None, map(tag.get, ("name", "property", "itemprop", "http-equiv"))):
                    found.setdefault(name.lower(), []).append(content)
        return found

    @cached_property
    def schema(self) -> JsonLd:
        return JsonLd(self.declarations("script"))

    @cached_property
    def sheet(self) -> StyleSheet:
        return StyleSheet(self.declarations("style"))

    @cached_property
    def next_props(self) -> object:
        """The `props` of a Next.js page, or None."""
        script = self.by_id("__NEXT_DATA__")
        return None if script is None else json_field(load_json(script.text), "props")

    def by_id(self, name: str | None) -> Element | None:
        return next(iter(_BY_ID(self.root, name=name)), None) if name and name.isprintable() else None


def parse(html: bytes | str, url: str | None = None, charset: str | None = None) -> HtmlPage:
    if isinstance(html, bytes):
        html = html_to_unicode(charset and f"text/html; charset={charset}", html)[1]
    if len(html) > MAX_TAGS and html.count("<") > MAX_TAGS:
        raise PageTooLarge(f"the page has more than {MAX_TAGS:,} tags")
    try:
        source = html.encode()
    except UnicodeEncodeError:  # a lone surrogate
        source = html.encode(errors="replace")
        html = source.decode()
    html = with_end_tags(html.removeprefix("\ufeff"))
    streamed = 'id="S:' in html
    root = _build_if_shallow(html, streamed)
    if root is None:
        root = _build_if_shallow(without_surplus_wrappers(html), streamed)
    if root is None:
        raise PageTooLarge("the page's elements are nested too deeply")
    body = _body(root)
    if streamed or "shadowroot" in html:
        compose(body)
    if exceeds_max_depth(root):
        flatten(root)
    return HtmlPage(root, body, url, source)


def _build_if_shallow(html: str, streamed: bool) -> Element | None:
    # Past its depth the parser can take quadratic time, so a page that looks deep is tried in part first.
    if (prefix := suspect_prefix(html)) and exceeds_parser_depth(build_tree(prefix, streamed)):
        return None
    root = build_tree(html, streamed)
    return None if exceeds_parser_depth(root) else root


def _body(root: Element) -> Element:
    """A page of frames has no body, so it is given one that holds them."""
    body = root.find("body")
    if body is None:
        body = etree.SubElement(root, "body")
        body.extend(root.findall("frameset"))
    return body
