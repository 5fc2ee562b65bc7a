"""Bytes to the tree that a browser would show."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property

from lxml import etree
from w3lib.encoding import html_to_unicode

from stylo_extract.errors import PageTooLarge
from stylo_extract.page.compose import BOUNDARY_END, compose
from stylo_extract.page.repair import MAX_DEPTH, repair
from stylo_extract.page.schema import Schema
from stylo_extract.page.tree import Element, tidy
from stylo_extract.page.urls import absolute

MAX_TAGS = 1_000_000

# Browsers read on after these; libxml2 drops the rest of the page.
_DOCUMENT_END = re.compile(r"</(?:body|html)\s*>", re.I)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r\v\f"))
_FEEDS_TO_SPACES = bytes.maketrans(b"\v\f", b"  ")
_HEAD_TAGS = frozenset({"base", "link", "meta", "noscript", "script", "style", "template", "title"})
_TOO_DEEP = etree.XPath("boolean(" + "/*" * (MAX_DEPTH + 10) + ")")
_BY_ID = etree.XPath("id($name)")
_MISNESTING = {"ERR_TAG_NAME_MISMATCH", "ERR_RESOURCE_LIMIT"}
_HARMLESS = re.compile(r"Unexpected end tag : (?:p|br|hr|img|input|link|meta|path|script|style)\s*$")
_ERRORS_LOGGED = 100  # libxml2 reports no more than this


@dataclass
class Page:
    root: Element
    body: Element
    url: str | None
    checksum: int  # of the source, to tell one page from another
    paywalled: bool = False  # its gated parts are withheld, and nothing hidden or embedded may be recovered

    @cached_property
    def base(self) -> str | None:
        """What relative addresses are resolved against."""
        declared = next((href for base in self.root.iter("base") if (href := base.get("href"))), None)
        return (declared and absolute(declared, self.url)) or self.url

    @cached_property
    def meta(self) -> dict[str, str]:
        """The first value of each meta tag, by its name in lower case."""
        return {name: values[0] for name, values in self._meta_values.items()}

    def all_meta(self, name: str) -> list[str]:
        return self._meta_values.get(name, [])

    @cached_property
    def _meta_values(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for tag in self.root.iter("meta"):
            if content := tidy(tag.get("content", "")):
                for attribute in ("name", "property", "itemprop", "http-equiv"):
                    if name := tag.get(attribute):
                        found.setdefault(name.lower(), []).append(content)
        return found

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.root)

    def by_id(self, name: str | None) -> Element | None:
        return next(iter(_BY_ID(self.root, name=name)), None) if name and name.isprintable() else None


def parse(html: bytes | str, url: str | None = None, charset: str | None = None) -> Page:
    if isinstance(html, bytes):
        html = html_to_unicode(charset and f"text/html; charset={charset}", html)[1]
    if html.count("<") > MAX_TAGS:
        raise PageTooLarge(f"the page has more than {MAX_TAGS:,} tags")
    html = _DOCUMENT_END.sub("", html.removeprefix("\ufeff"))
    streamed = 'id="S:' in html
    if streamed:
        html = html.replace("<!--/$-->", f"<{BOUNDARY_END}></{BOUNDARY_END}>")
    source = _encoded(html)
    root, misnested = _build(source, huge=False)
    if misnested or _TOO_DEEP(root):
        root, _ = _build(_encoded(repair(html)), huge=True)
    body = _body(root)
    if streamed or "shadowroot" in html:
        compose(body)
    return Page(root, body, url, zlib.crc32(source))


def _encoded(html: str) -> bytes:
    return html.encode("utf-8", "replace").translate(_FEEDS_TO_SPACES, _CONTROLS)


def _build(source: bytes, huge: bool) -> tuple[Element, bool]:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=huge)
    root = etree.fromstring(source, parser)
    errors = parser.error_log
    misnested = len(errors) >= _ERRORS_LOGGED or any(
        error.type_name in _MISNESTING and not _HARMLESS.match(error.message) for error in errors
    )
    return etree.Element("html") if root is None else root, misnested


def _body(root: Element) -> Element:
    """The body, with whatever libxml2 left in the head although only a body can hold it."""
    body = root.find("body")
    if body is None:
        body = etree.SubElement(root, "body")
    strays = [child for head in root.iterfind("head") for child in head if child.tag not in _HEAD_TAGS]
    for stray in strays:
        # An unknown element in the head swallows the body tag too, and with it the classes that selectors name.
        if (inner := stray.find(".//body")) is not None and not body.attrib and not len(body):
            root.replace(body, inner)
            body = inner
    body[:0] = strays + root.findall("frameset")
    body.extend([sibling for sibling in body.itersiblings() if sibling.tag != "head"])
    return body
