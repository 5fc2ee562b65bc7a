"""Builds the lxml tree that a browser would, from turbohtml's implementation of the WHATWG parser.

The nodes are copied one by one. Parsing serialised markup again would change the tree, and turbohtml's own bridge to
lxml is slower, leaves templates empty and renames prefixed tags.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import turbohtml
from lxml import etree

from stylo_extract.common import PageTooLarge
from stylo_extract.dom.compose import BOUNDARY_END
from stylo_extract.dom.index import AttributeIndex, PageIndex
from stylo_extract.dom.tree import Element, is_inside, names

# lxml takes quadratic time over an element's attributes. Past the limit, only the essential ones are kept.
MAX_ATTRIBUTES = 500
_ESSENTIAL_ATTRIBUTES = names("alt aria-hidden class hidden href id role src style")
# An unclosed formatting element is opened again in each later block, with its attributes, so they can outgrow the page.
_ATTRIBUTE_GROWTH = 10
_ATTRIBUTE_ALLOWANCE = 1_000_000
_MAX_LINE = 65_534  # lxml keeps a line number in 16 bits

_NOT_IN_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"""[\x00-\x20"&'/<>\ufffe\uffff]""")
_FEEDS = re.compile(r"[\v\f]")


class BuiltTree(NamedTuple):
    """A page's tree, with what was noted about it while it was built."""

    element_index: PageIndex
    depth: int


def build_tree(html: str, streamed: bool) -> BuiltTree:
    """Comments are left out, but in a `streamed` page those that end React's fallbacks are marked."""
    # With scripting on, nothing in a noscript can escape from it or swallow what follows.
    document = turbohtml.parse(html, scripting=True, allow_declarative_shadow_roots=False)
    source = document.root
    assert source is not None  # the parser implies one
    # An HTML document allows names such as `o:p` and `@click`, and indexes ids for XPath's id().
    index = PageIndex([etree.HTMLParser().makeelement("html")], defaultdict(dict))
    _copy_attributes(source, index.root, index.attributes)
    depth = _copy_children(source, index, streamed, _ATTRIBUTE_GROWTH * len(html) + _ATTRIBUTE_ALLOWANCE)
    return BuiltTree(index, depth)


def _copy_children(source: turbohtml.Element, index: PageIndex, streamed: bool, attribute_budget: int) -> int:
    """Creates the elements in document order, and returns the depth of the tree."""
    elements, attributes = index
    stack: list[tuple[Element, Element | None, Iterator[turbohtml.Node]]] = [(index.root, None, iter(source))]
    deepest = 0
    while stack:
        parent, previous, children = stack.pop()
        text = ""
        for node in children:
            if type(node) is turbohtml.Text:
                text += node.data
            elif type(node) is turbohtml.Element:
                if text:
                    _add_text(parent, previous, text)
                    text = ""
                tag = node.tag.lower()  # SVG has mixed case, and selectors are compiled in lower case
                try:
                    previous = etree.SubElement(parent, tag)
                except ValueError:
                    previous = etree.SubElement(parent, _NOT_IN_NAME.sub("_", tag))
                elements.append(previous)
                if len(stack) > deepest:
                    deepest = len(stack)
                attribute_budget -= _copy_attributes(node, previous, attributes)
                if attribute_budget < 0:
                    raise PageTooLarge("the page's unclosed elements repeat too many attributes")
                if tag == "tbody" and node.source_line:
                    # One that the parser implied has no line.
                    previous.sourceline = min(node.source_line, _MAX_LINE)  # type: ignore[misc]
                content = _content(node, previous) if tag in ("template", "noscript") else node
                if inner := content.children:
                    stack.append((parent, previous, children))
                    stack.append((previous, None, iter(inner)))
                    break
            elif streamed and type(node) is turbohtml.Comment and node.data == "/$":
                _add_text(parent, previous, text)
                text = ""
                previous = etree.SubElement(parent, BOUNDARY_END)
        if text:
            _add_text(parent, previous, text)
    return deepest + 2  # the stack holds neither an element nor its parent


def _content(node: turbohtml.Element, copy: Element) -> turbohtml.Node:
    """The node whose children are the content of a template or noscript."""
    if node.namespace is not turbohtml.Namespace.HTML:
        return node
    if node.tag == "template":
        return node.children[0]
    # A fragment is parsed with scripting off, so a noscript inside it has its elements already.
    return node if is_inside(copy, "noscript") else turbohtml.parse_fragment(node.text)


def _add_text(parent: Element, previous: Element | None, text: str) -> None:
    try:
        if previous is None:
            parent.text = text
        else:
            previous.tail = text
    except ValueError:
        _add_text(parent, previous, _storable(text))


def _copy_attributes(node: turbohtml.Element, element: Element, attributes: AttributeIndex) -> int:
    """Returns the number of characters read."""
    keys: Collection[str] = node.attrs
    size = len(keys)
    if size > MAX_ATTRIBUTES:
        keys = [key for index, key in enumerate(keys) if index < MAX_ATTRIBUTES or key in _ESSENTIAL_ATTRIBUTES]
    for key in keys:
        value = node.attr(key) or ""
        size += len(key) + len(value)
        if key[0] == "{":
            continue  # lxml would take it for a namespace
        name = key.lower()
        try:
            element.set(name, value)
        except ValueError:
            if _NOT_IN_NAME.search(name):
                continue
            value = _storable(value)
            element.set(name, value)
        attributes[name][element] = value
    return size


def _storable(text: str) -> str:
    """The text without the characters that lxml refuses."""
    return _NOT_IN_TEXT.sub("", _FEEDS.sub(" ", text))
