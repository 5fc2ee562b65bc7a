"""Parses HTML into the tree that a browser would build."""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from lxml import etree
from w3lib.encoding import html_to_unicode

from stylo_extract.common import PageTooLarge
from stylo_extract.dom.build import BuiltTree, build_tree
from stylo_extract.dom.compose import compose
from stylo_extract.dom.css import StyleSheet
from stylo_extract.dom.depth import (
    MAX_DEPTH,
    PARSER_DEPTH,
    exceeds_max_depth,
    flatten,
    suspect_prefix,
    without_surplus_wrappers,
)
from stylo_extract.dom.index import PageIndex, ValueIndex, index_tree
from stylo_extract.dom.json_ld import JsonLd, json_field, load_json
from stylo_extract.dom.tree import Element, tag_of, tidy
from stylo_extract.dom.urls import absolute_url
from stylo_extract.dom.xhtml import with_end_tags

MAX_TAGS = 1_000_000

Value = TypeVar("Value")


@dataclass
class HtmlPage:
    """A parsed page, with cached views of its meta tags, JSON-LD and styles, and what its paywall withheld."""

    root: Element
    body: Element
    url: str | None
    source: bytes = field(repr=False)  # in UTF-8
    index: PageIndex = field(repr=False)
    declares_paywall: bool = False
    gated: bool = False  # it declares a paywall, or elements were removed from it as gated
    unmarked: bool = False  # it has a paywall, but its paid part could not be identified
    withheld: list[str] = field(default_factory=list)  # the text of each part that was left out as paid
    _shared: dict[object, Any] = field(default_factory=dict, repr=False)

    def shared(self, make: Callable[["HtmlPage"], Value]) -> Value:
        """What `make` gives for this page. It is made once, for all the steps that need it."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(Value, self._shared[make])

    @property
    def checksum(self) -> int:
        """Identifies the page's source."""
        return zlib.crc32(self.source)

    def declarations(self, tag: str) -> list[Element]:
        """Every base, link, meta, script, style or title element. Each search of the tree costs a tenth of a parse."""
        return self._declarations.get(tag, [])

    def attribute_values(self, name: str) -> Mapping[Element, str]:
        """Every element that has the attribute, in document order, with its value."""
        return self.index.attributes.get(name, {})

    def mentioning(self, words: Collection[str], *names: str) -> list[Element]:
        """The body and the elements in it, in document order, with one of the words in one of these attributes.

        A word is in lower case, and matches in any case and inside a longer word.
        """
        found = {element for name in names for element in self._value_index(name).mentioning(words)}
        return sorted(filter(self.is_in_body, found), key=lambda element: self.positions[element])

    def _value_index(self, name: str) -> ValueIndex:
        if name not in self._value_indexes:
            self._value_indexes[name] = ValueIndex(self.attribute_values(name))
        return self._value_indexes[name]

    @cached_property
    def _value_indexes(self) -> dict[str, ValueIndex]:
        return {}

    def is_in_body(self, element: Element) -> bool:
        return element is self.body or self.body in element.iterancestors("body")

    def reindex(self) -> None:
        """Call this after parts of the tree have been removed. The base URL and the JSON-LD stay as they were."""
        self.index = index_tree(self.root)
        self._shared.clear()
        for name, attribute in vars(HtmlPage).items():
            if isinstance(attribute, cached_property) and name not in ("base", "schema"):
                vars(self).pop(name, None)

    @cached_property
    def positions(self) -> dict[Element, int]:
        """Each element's place in document order."""
        return {element: position for position, element in enumerate(self.index.elements)}

    @cached_property
    def selector_names(self) -> set[str]:
        """The page's classes and ids, as a selector spells them."""
        classes = set(" ".join(set(self.attribute_values("class").values())).split())
        return {f".{name}" for name in classes} | {f"#{name}" for name in self._ids}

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
    def named_by_hiding_rules(self) -> set[Element]:
        """The elements with a class for which the style sheet has a rule that may hide them."""
        values = self.attribute_values("class") if self.sheet.classes else {}
        named = {classes for classes in set(values.values()) if not self.sheet.classes.isdisjoint(classes.split())}
        return {element for element, classes in values.items() if classes in named}

    @cached_property
    def next_props(self) -> object:
        """The `props` of a Next.js page, or None."""
        script = self.by_id("__NEXT_DATA__")
        return None if script is None else json_field(load_json(script.text), "props")

    def by_id(self, name: str | None) -> Element | None:
        """The first element with the id, unless it has been removed from the tree."""
        found = self._ids.get(name) if name else None
        if found is None or found.get("id") != name:
            return None
        return found if found is self.root or self.root in found.iterancestors("html") else None

    @cached_property
    def _ids(self) -> dict[str, Element]:
        return {name: element for element, name in reversed(self.index.attributes.get("id", {}).items())}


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
    tree = _build_if_shallow(html, streamed) or _build_if_shallow(without_surplus_wrappers(html), streamed)
    if tree is None:
        raise PageTooLarge("the page's elements are nested too deeply")
    root = tree.element_index.root
    has_frames = root.find("body") is None
    page = HtmlPage(root, _body(root), url, source, tree.element_index)
    is_composed = (
        streamed or "shadowrootmode" in tree.element_index.attributes or "shadowroot" in tree.element_index.attributes
    )
    if is_composed or has_frames or tree.depth > MAX_DEPTH:
        if is_composed:
            compose(page.body)
        if exceeds_max_depth(root):
            flatten(root)
        page.reindex()
    return page


def _build_if_shallow(html: str, streamed: bool) -> BuiltTree | None:
    # Past its depth the parser can take quadratic time, so a page that looks deep is tried in part first.
    if (prefix := suspect_prefix(html)) and build_tree(prefix, streamed).depth > PARSER_DEPTH:
        return None
    tree = build_tree(html, streamed)
    return None if tree.depth > PARSER_DEPTH else tree


def _body(root: Element) -> Element:
    """A page of frames has no body, so it is given one that holds them."""
    body = root.find("body")
    if body is None:
        body = etree.SubElement(root, "body")
        body.extend(root.findall("frameset"))
    return body
