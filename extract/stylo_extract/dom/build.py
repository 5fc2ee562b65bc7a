"""Builds the lxml tree that a browser would, from turbohtml's implementation of the WHATWG parser.

The nodes are copied one by one. Parsing serialised markup again would change the tree, and turbohtml's own bridge to
lxml is slower, leaves templates empty and renames prefixed tags.
"""

import re
from collections.abc import Iterator

import turbohtml
from lxml import etree

from stylo_extract.dom.compose import BOUNDARY_END
from stylo_extract.dom.tree import Element, names

# lxml takes quadratic time over an element's attributes. Past the limit, only the essential ones are kept.
MAX_ATTRIBUTES = 500
_ESSENTIAL_ATTRIBUTES = names("alt aria-hidden class hidden href id role src style")

_NOT_IN_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"""[\x00-\x20"&'/<>\ud800-\udfff\ufffe\uffff]""")
_FEEDS = re.compile(r"[\v\f]")


def build_tree(html: str, streamed: bool) -> Element:
    """The root element. Comments are left out, but in a `streamed` page those that end React's fallbacks are marked."""
    # With scripting on, nothing in a noscript can escape from it or swallow what follows.
    document = turbohtml.parse(html, scripting=True, allow_declarative_shadow_roots=False)
    source = document.root
    assert source is not None  # the parser implies one
    # An HTML document allows names such as `o:p` and `@click`, and indexes ids for XPath's id().
    root = etree.HTMLParser().makeelement("html", _storable_attributes(_attributes(source)))
    _copy_children(source, root, streamed)
    return root


def _copy_children(source: turbohtml.Element, root: Element, streamed: bool) -> None:
    """Elements are created in document order, so the first with an id is the one that id() finds."""
    stack: list[tuple[Element, Iterator[turbohtml.Node]]] = []
    parent = root
    children = iter(source.children)
    previous: Element | None = None
    text = ""
    noscript: Element | None = None
    while True:
        node = next(children, None)
        if type(node) is turbohtml.Text:
            text += node.data
            continue
        if text and (node is None or type(node) is turbohtml.Element):
            _add_text(parent, previous, text)
            text = ""
        if type(node) is turbohtml.Element:
            stack.append((parent, children))
            parent = _add_element(parent, node)
            previous = None
            tag = node.tag
            if tag == "template":
                node = _template_content(node)
            elif tag == "noscript" and noscript is None and node.namespace is turbohtml.Namespace.HTML:
                noscript = parent
                node = turbohtml.parse_fragment(node.text)
            children = iter(node.children)
        elif node is None:
            if not stack:
                return
            if parent is noscript:
                noscript = None
            previous = parent
            parent, children = stack.pop()
        elif streamed and type(node) is turbohtml.Comment and node.data == "/$":
            _add_text(parent, previous, text)
            text = ""
            previous = etree.SubElement(parent, BOUNDARY_END)


def _template_content(template: turbohtml.Element) -> turbohtml.Node:
    """A template in SVG or MathML is an ordinary element, and has no separate content."""
    return next((child for child in template.children if isinstance(child, turbohtml.DocumentFragment)), template)


def _add_text(parent: Element, previous: Element | None, text: str) -> None:
    try:
        if previous is None:
            parent.text = text
        else:
            previous.tail = text
    except ValueError:
        _add_text(parent, previous, _storable(text))


def _add_element(parent: Element, node: turbohtml.Element) -> Element:
    tag = node.tag.lower()  # as are attributes, since selectors are compiled in lower case; SVG has mixed case
    attributes = _attributes(node)
    try:
        element = etree.SubElement(parent, tag, attributes)
    except ValueError:
        element = etree.SubElement(parent, _NOT_IN_NAME.sub("_", tag), _storable_attributes(attributes))
    if tag == "tbody" and node.source_line:
        element.sourceline = node.source_line  # one that the parser implied has none
    return element


def _attributes(node: turbohtml.Element) -> dict[str, str]:
    keys = node.attrs.keys()
    if len(keys) > MAX_ATTRIBUTES:
        keys = [key for index, key in enumerate(keys) if index < MAX_ATTRIBUTES or key in _ESSENTIAL_ATTRIBUTES]
    # To lxml, a name that begins with a brace has a namespace.
    return {key.lower(): node.attr(key) or "" for key in keys if key[0] != "{"}


def _storable_attributes(attributes: dict[str, str]) -> dict[str, str]:
    return {name: _storable(value) for name, value in attributes.items() if not _NOT_IN_NAME.search(name)}


def _storable(text: str) -> str:
    """The text without the characters that lxml refuses."""
    return _NOT_IN_TEXT.sub("", _FEEDS.sub(" ", text))
