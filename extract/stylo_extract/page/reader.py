"""One walk over the tree that cuts it into blocks. What each kind of element means is in `elements/`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from stylo_extract.options import Options
from stylo_extract.page.blocks import Block, BlockKind, Link, Nest, Note, Removal, Span, SpanKind
from stylo_extract.page.parse import Page
from stylo_extract.page.tree import Element, text_of
from stylo_extract.roles import Role

# Each level indents every line below it, so deeper lists and quotes are written at this one.
MAX_NESTING = 12

Handler = Callable[["Reader", Element], bool | None]
"""Reads an element. It returns False to decline, which leaves the element to the next handler."""

BLOCK_TAGS = frozenset(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre search section summary table"
    " tbody td tfoot th thead tr ul".split()
)
_PRINTED = frozenset({"text", "code", "math"})
_SPACE = Span("text", " ")


@dataclass(frozen=True)
class Rule:
    """Offers a handler every element that has one of the tags or attributes, or whose class matches."""

    handler: Handler
    tags: str = ""
    attributes: str = ""
    classes: str = ""  # a regular expression, searched in the class attribute in lower case


Rulebook = Callable[[str, str, tuple[str, ...]], tuple[Handler, ...]]


def rulebook(rules: list[Rule]) -> Rulebook:
    """Finds the handlers for a tag, class and attribute names. Pages repeat these, so answers are remembered."""
    table = [
        (rule.handler, set(rule.tags.split()), set(rule.attributes.split()), rule.classes and re.compile(rule.classes))
        for rule in rules
    ]

    @lru_cache(maxsize=16384)
    def handlers(tag: str, classes: str, attributes: tuple[str, ...]) -> tuple[Handler, ...]:
        classes = classes.lower()
        return tuple(
            handler
            for handler, tags, names, pattern in table
            if tag in tags or not names.isdisjoint(attributes) or (classes and pattern and pattern.search(classes))
        )

    return handlers


class Reader:
    def __init__(
        self, page: Page, options: Options, rules: Rulebook, marks: Mapping[Element, Role], unread: frozenset[Role]
    ) -> None:
        self.page, self.options = page, options
        self.blocks: list[Block] = []
        self.notes: dict[str, Note] = {}
        self.removals: list[Removal] = []
        # Handlers for single elements, set by whatever had to look at the whole page. They go before the rules.
        self.planned: dict[Element, Handler] = {}
        # What the text being read inherits.
        self.style = 0
        self.link: Link | None = None
        self.nests: tuple[Nest, ...] = ()
        self.heading = 0
        self.keeps_lines = False
        self.role: Role | None = marks.get(page.root)
        self.spans: list[Span] = []
        self._owner = self._anchor = page.body
        self._rules, self._marks, self._unread = rules, marks, unread

    def visit(self, element: Element) -> None:
        role = self._marks.get(element) if self._marks else None
        if role is None or role is self.role:
            self._dispatch(element)
        elif role in self._unread:
            self.drop(element, "selection", f"a selector gives it the role {role}")
        else:
            self.flush()
            outer = self.role, self._owner
            self.role, self._owner = role, element
            self._dispatch(element)
            self.flush()
            self.role, self._owner = outer

    def _dispatch(self, element: Element) -> None:
        if (planned := self.planned.get(element)) and planned(self, element) is not False:
            return
        tag = str(element.tag)
        for handler in self._rules(tag, element.get("class", "")[:400], tuple(element.keys())):
            if handler(self, element) is not False:
                return
        if tag in BLOCK_TAGS:
            self.block(element)
        else:
            self.children(element)

    def children(self, element: Element) -> None:
        if text := element.text:
            self.text(text, element)
        for child in element:
            self.visit(child)
            if text := child.tail:
                self.text(text, element)

    def block(self, element: Element, nest: Nest | None = None) -> None:
        """Read the element's children apart from the text around it, inside `nest` if one is given."""
        self.flush()
        outer = self._owner, self.nests
        self._owner = element
        if nest and len(self.nests) < MAX_NESTING:
            self.nests += (nest,)
        self.children(element)
        self.flush()
        self._owner, self.nests = outer

    def capture(self, element: Element) -> list[Block]:
        """The blocks inside an element, kept out of the page's flow: a cell's or a footnote's."""
        outer = self.blocks, self.spans, self.nests, self.heading, self._anchor
        self.blocks, self.spans, self.nests, self.heading = [], [], (), 0
        self.block(element)
        captured = self.blocks
        self.blocks, self.spans, self.nests, self.heading, self._anchor = outer
        return captured

    def text(self, text: str, parent: Element) -> None:
        if self.keeps_lines and "\n" in text:
            first, *rest = text.split("\n")
            self.text(first, parent)
            for line in rest:
                self.line_break()
                self.text(line, parent)
        elif text.isspace():
            self.space()
        elif text:
            if not self.spans:
                self._anchor = parent
            self.spans.append(Span("text", text, self.style, self.link))

    def space(self) -> None:
        if self.spans and self.spans[-1].kind != "break":
            self.spans.append(_SPACE)

    def line_break(self) -> None:
        """Two in a row end the paragraph."""
        if self.heading:
            self.space()
        elif self.spans and self.spans[-1].kind == "break":
            self.flush()
        elif self.spans:
            self.spans.append(Span("break", "\n"))

    def inline(self, kind: SpanKind, text: str, element: Element, source: str = "") -> None:
        if not self.spans:
            self._anchor = element
        self.spans.append(Span(kind, text, self.style, self.link, source))

    def add(self, kind: BlockKind, element: Element, text: str) -> Block:
        """Append a block that is not running text."""
        self.flush()
        self.blocks.append(block := Block(kind, element, element, text, [], self.nests, self.role))
        return block

    def flush(self) -> None:
        """End the current paragraph or heading."""
        if not (spans := self.spans):
            return
        self.spans = []
        text = " ".join("".join([span.text if span.kind in _PRINTED else " " for span in spans]).split())
        if text.strip("\u200b\u200c\u200d\u2060\ufeff ") or any(span.kind in ("image", "note") for span in spans):
            kind: BlockKind = "heading" if self.heading and text else "paragraph"
            self.blocks.append(Block(kind, self._owner, self._anchor, text, spans, self.nests, self.role, self.heading))

    def drop(self, element: Element, step: str, reason: str) -> None:
        """Leave an element out. A block still parts the words on either side of it."""
        if element.tag in BLOCK_TAGS:
            self.space()
        if self.options.explain and (text := text_of(element) or element.get("src", "")):
            self.removals.append(removal(element, step, reason, text))


def removal(element: Element, step: str, reason: str, text: str) -> Removal:
    name = (
        f"#{element.get('id')}" if element.get("id") else "".join(f".{c}" for c in element.get("class", "").split()[:2])
    )
    return Removal(step, reason, f"{element.tag!s}{name}"[:60], text[:120])
