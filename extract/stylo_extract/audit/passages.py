"""Cuts a tree into passages: the runs of text between block boundaries. It serves for the page and for its Markdown."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import NamedTuple

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath.index import dollarmath_plugin
from mdit_py_plugins.footnote.index import footnote_plugin

from stylo_extract.dom.css import inline_hiding, inline_style, obscuring
from stylo_extract.dom.disclosure import is_panel
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.paywall.gates import is_beside_gate
from stylo_extract.dom.tree import BLOCK_TAGS, Element, classes_of, has, names, printable, text_key, text_of, tidy
from stylo_extract.dom.visibility import SHOWN_SOMEWHERE, is_hidden

_GFM = (
    MarkdownIt("commonmark", {"maxNesting": 100})
    .enable(["table", "strikethrough"])
    .use(footnote_plugin, inline=False)
    .use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.S)
_NO_TEXT = names(
    "script style template noscript svg iframe object video audio canvas select datalist textarea meter progress rt rp"
    " math mjx-container"
)
# Formulas and icon fonts are written in another form, and these links, numbers and tooltips are generated.
_REWRITTEN = re.compile(
    r"(?:^|\s)(?:katex|MathJax|mwe-math|material-(?:icons|symbols)|headerlink|footnote-backref|linenos?\b|mw-editsection"
    r"|ttc\b)"
)
_LONGEST_NOTE_MARK = 12


class TextNode(NamedTuple):
    """A text node, and the element that holds it."""

    element: Element
    text: str


class TextPassage:
    """A paragraph, heading, list item, cell or listing, or a part of one."""

    def __init__(self, nodes: list[TextNode]) -> None:
        self.nodes = nodes
        self.text = tidy(printable("".join(node.text for node in nodes)))
        self.key = comparison_key(self.text)
        self.size = len(self.key)

    @cached_property
    def element(self) -> Element:
        """The smallest element that holds all of it."""
        return common_ancestor(node.element for node in self.nodes if node.text.strip())

    @cached_property
    def link_size(self) -> int:
        linked = (node.text for node in self.nodes if link_around(node.element) is not None)
        return len(comparison_key("".join(linked)))


def comparison_key(text: str) -> bytes:
    """Letters and digits alone, so that no script needs word boundaries. In UTF-8, sizes compare across scripts."""
    return text_key(unicodedata.normalize("NFKD", text)).encode()


def lineage(element: Element) -> list[Element]:
    """The element and its ancestors, innermost first."""
    return [element, *element.iterancestors()]


def link_around(element: Element) -> Element | None:
    link = element if element.tag == "a" else next(element.iterancestors("a"), None)
    return link if link is not None and link.get("href") is not None else None


def common_ancestor(elements: Iterable[Element]) -> Element:
    first, *others = dict.fromkeys(elements)
    if not others:
        return first
    chain = lineage(first)
    heights = {element: height for height, element in enumerate(chain)}
    return chain[max(next(heights[above] for above in lineage(other) if above in heights) for other in others)]


def visible_passages(page: HtmlPage, apart: Container[Element]) -> list[TextPassage]:
    """What a visitor sees, or can open as a tab. An inline element in `apart` makes a passage of its own."""
    return _PassageReader(lambda element: _is_unread(element) or is_out_of_sight(element, page), apart).read(page.body)


def markdown_passages(markdown: str) -> list[TextPassage]:
    """What a GFM reader shows of the Markdown, without its front matter."""
    body = parse(_GFM.render(_FRONT_MATTER.sub("", markdown))).body
    return _PassageReader(_is_unread, ()).read(body)


def _is_unread(element: Element) -> bool:
    if element.tag in _NO_TEXT or _REWRITTEN.search(classes_of(element)):
        return True
    is_raised_link = element.tag == "sup" and (has(element, "a") or link_around(element) is not None)
    return is_raised_link and len(text_of(element)) <= _LONGEST_NOTE_MARK


def is_out_of_sight(element: Element, page: HtmlPage) -> bool:
    """In doubt an element counts as hidden, which also keeps out all that the block builder withholds as paid."""
    if element is page.body or not (element.attrib or element.tag == "dialog"):
        return False
    by_sheet = page.sheet.hiding(element) and not SHOWN_SOMEWHERE.search(classes_of(element))
    if by_sheet or inline_hiding(element) or is_hidden(element, page.sheet) or element.get("aria-hidden") == "true":
        return element.tag not in BLOCK_TAGS or not is_panel(element)
    return bool(obscuring(inline_style(element))) and is_beside_gate(element)


class _PassageReader:
    def __init__(self, is_skipped: Callable[[Element], bool], apart: Container[Element]) -> None:
        self._is_skipped = is_skipped
        self._apart = apart
        self._passages: list[TextPassage] = []
        self._nodes: list[TextNode] = []

    def read(self, body: Element) -> list[TextPassage]:
        self._visit(body)
        return self._passages

    def _visit(self, element: Element) -> None:
        if self._is_skipped(element):
            return
        is_block = element.tag in BLOCK_TAGS
        if is_block:
            self._end_passage()
        interrupted = None
        if not is_block and element in self._apart:
            interrupted = self._nodes
            self._nodes = []
        if text := " " if element.tag == "br" else element.text:
            self._nodes.append(TextNode(element, text))
        for child in element:
            self._visit(child)
            if child.tail:
                self._nodes.append(TextNode(element, child.tail))
        if is_block or interrupted is not None:
            self._end_passage()
            self._nodes = interrupted or []

    def _end_passage(self) -> None:
        if any(node.text.strip() for node in self._nodes) and (passage := TextPassage(self._nodes)).size:
            self._passages.append(passage)
        self._nodes = []
