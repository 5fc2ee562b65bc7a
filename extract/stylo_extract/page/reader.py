"""One walk over the tree that cuts it into blocks. What each kind of element means is in `elements/`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from stylo_extract.options import Options
from stylo_extract.page.blocks import BOLD, Block, BlockKind, Link, Nest, Note, Removal, Span, SpanKind, plain_text
from stylo_extract.page.parse import Page
from stylo_extract.page.spacing import set_apart
from stylo_extract.page.tree import BLOCK_TAGS, Element, text_of
from stylo_extract.roles import Role

# Each level indents every line below it, so deeper lists and quotes are written at this one.
MAX_NESTING = 12

Handler = Callable[["Reader", Element], bool | None]
"""Reads an element. It returns False to decline, which leaves the element to the next handler."""

State = TypeVar("State")

_SPACE = Span("text", " ")


@dataclass(frozen=True, eq=False)
class Rule:
    """Offers a handler every element that has one of the tags or attributes, or whose class matches."""

    handler: Handler
    tags: str = ""
    attributes: str = ""
    classes: str = ""  # a regular expression, searched in each class name in lower case
    screens: bool = False  # it only decides whether the element is read at all, so it goes before any plan


class Offer(NamedTuple):
    screens: tuple[Handler, ...]
    handlers: tuple[Handler, ...]
    classes: frozenset[str]


Rulebook = Callable[[str, str, tuple[str, ...]], Offer]


def rulebook(rules: list[Rule]) -> Rulebook:
    """Finds the handlers for a tag, class and attribute names. Pages repeat these, so answers are remembered."""
    table = [(rule, set(rule.tags.split()), set(rule.attributes.split())) for rule in rules]
    patterns = [(rule, re.compile(rule.classes)) for rule in rules if rule.classes]

    @lru_cache(maxsize=32768)
    def by_class(name: str) -> tuple[Rule, ...]:
        return tuple(rule for rule, pattern in patterns if pattern.search(name.lower()))

    @lru_cache(maxsize=4096)
    def by_markup(tag: str, attributes: tuple[str, ...]) -> tuple[Rule, ...]:
        return tuple(rule for rule, tags, names in table if tag in tags or not names.isdisjoint(attributes))

    @lru_cache(maxsize=16384)
    def offer(tag: str, classes: str, attributes: tuple[str, ...]) -> Offer:
        names = classes.split()
        found = by_markup(tag, attributes)
        if more := [rule for name in names for rule in by_class(name)]:
            found = tuple(sorted({*found, *more}, key=place.__getitem__))
        screens = tuple([rule.handler for rule in found if rule.screens])
        return Offer(screens, tuple([rule.handler for rule in found if not rule.screens]), frozenset(names))

    place = {rule: index for index, rule in enumerate(rules)}
    return offer


class Reader:
    def __init__(
        self, page: Page, options: Options, rules: Rulebook, marks: Mapping[Element, Role], unread: frozenset[Role]
    ) -> None:
        self.page, self.options = page, options
        self.blocks: list[Block] = []
        self.notes: dict[str, Note] = {}
        self.removals: list[Removal] = []
        # Handlers for single elements, set by whatever had to look ahead. They go before the rules.
        self.planned: dict[Element, Handler] = {}
        # Elements that were read out of turn, with the text that follows them.
        self.taken: set[Element] = set()
        # Classes that only this page gives a meaning, and the screen for elements that have one.
        self.watched: frozenset[str] = frozenset()
        self.watcher: Handler = lambda reader, element: False
        # What the text being read inherits.
        self.kind: SpanKind = "text"
        self.style = 0
        self.link: Link | None = None
        self.nests: tuple[Nest, ...] = ()
        self.heading = 0
        self.keeps_lines = False
        self.role: Role | None = marks.get(page.root)
        self.spans: list[Span] = []
        self._owner = self._anchor = self._last_parent = page.body
        self._rules, self._marks, self._unread = rules, marks, unread
        self._states: dict[object, Any] = {}

    def state(self, kind: Callable[["Reader"], State]) -> State:
        """What one kind of element remembers about this page, made when it is first needed."""
        if kind not in self._states:
            self._states[kind] = kind(self)
        state: State = self._states[kind]
        return state

    def visit(self, element: Element) -> None:
        if element in self._marks and self._marks[element] is not self.role:
            return self._visit_marked(element, self._marks[element])
        # This runs for every element, so `_offer` is written out.
        tag: str = element.tag  # type: ignore[assignment]
        names = element.keys()
        offer = self._rules(tag, element.get("class", "")[:400] if "class" in names else "", tuple(names))
        screens, handlers, classes = offer
        if (screens or not self.watched.isdisjoint(classes)) and self._screened(element, offer):
            return None
        if element in self.planned and self.planned[element](self, element) is not False:
            return None
        for handler in handlers:
            if handler(self, element) is not False:
                return None
        return self.block(element) if tag in BLOCK_TAGS else self.children(element)

    def _visit_marked(self, element: Element, role: Role) -> None:
        if role in self._unread:
            self.drop(element, "selection", f"a selector gives it the role {role}")
            return
        self.flush()
        outer = self.role, self._owner
        self.role, self._owner = role, element
        self.visit(element)
        self.flush()
        self.role, self._owner = outer

    def _offer(self, element: Element) -> Offer:
        return self._rules(str(element.tag), element.get("class", "")[:400], tuple(element.keys()))

    def _screened(self, element: Element, offer: Offer) -> bool:
        for screen in offer.screens:
            if screen(self, element) is not False:
                return True
        return not self.watched.isdisjoint(offer.classes) and self.watcher(self, element) is not False

    def admits(self, element: Element) -> bool:
        """Whether a visit would read the element, for handlers that walk a subtree themselves."""
        return self._marks.get(element) not in self._unread and not self._screened(element, self._offer(element))

    def is_marked(self, element: Element) -> bool:
        """Whether a selector names this very element."""
        return element in self._marks

    def proceed(self, element: Element, after: Handler) -> None:
        """Read the element as if `after` had declined it."""
        handlers = self._offer(element).handlers
        if all(handler(self, element) is False for handler in handlers[handlers.index(after) + 1 :]):
            (self.block if element.tag in BLOCK_TAGS else self.children)(element)

    def children(self, element: Element) -> None:
        # White space before a paragraph's first word is nothing, and most text nodes are just that.
        if (text := element.text) and (self.spans or not text.isspace()):
            self.text(text, element)
        for child in element:
            if child not in self.taken:
                self.visit(child)
                if (text := child.tail) and (self.spans or not text.isspace()):
                    self.text(text, element)

    def block(self, element: Element, nest: Nest | None = None) -> None:
        """Read the element's children apart from the text around it, inside `nest` if one is given."""
        if self.spans:
            self.flush()
        owner, nests = self._owner, self.nests
        self._owner = element
        if nest and len(nests) < MAX_NESTING:
            self.nests += (nest,)
        self.children(element)
        if self.spans:
            self.flush()
        self._owner, self.nests = owner, nests

    def capture(self, element: Element, read: Callable[[Element], object] | None = None) -> list[Block]:
        """The blocks inside an element, kept out of the page's flow: a cell's or a footnote's."""
        outer = self.blocks, self.spans, self.nests, self.heading, self._anchor, self._owner
        self.blocks, self.spans, self.nests, self.heading, self._owner = [], [], (), 0, element
        (read or self.children)(element)
        self.flush()
        captured = self.blocks
        self.blocks, self.spans, self.nests, self.heading, self._anchor, self._owner = outer
        return captured

    def label(self, text: str, element: Element) -> None:
        """Append a line in bold that names what follows, such as a tab's panel."""
        self.add("paragraph", element, text).spans = [Span("text", text, BOLD)]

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
            elif text[0] != " " and set_apart(self.spans[-1].text, self._last_parent, text, parent):
                self.space()
            self._last_parent = parent
            self.spans.append(Span(self.kind, text, self.style, self.link))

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
        self._last_parent = element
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
        text = " ".join(spans[0].text.split()) if len(spans) == 1 and spans[0].kind == "text" else plain_text(spans)
        if text.strip("\u200b\u200c\u200d\u2060\ufeff ") or any(span.kind in ("image", "note") for span in spans):
            kind: BlockKind = "heading" if self.heading and text else "paragraph"
            self.blocks.append(Block(kind, self._owner, self._anchor, text, spans, self.nests, self.role, self.heading))

    def drop(self, element: Element, step: str, reason: str) -> None:
        """Leave an element out. A block still parts the words on either side of it."""
        if element.tag in BLOCK_TAGS:
            self.space()
        if self.options.explain and (text := text_of(element) or element.get("src", "")):
            self.removals.append(removal(element, step, reason, text))


def skip(reader: Reader, element: Element) -> None:
    """The handler for an element that has nothing to say."""


def removal(element: Element, step: str, reason: str, text: str) -> Removal:
    name = (
        f"#{element.get('id')}" if element.get("id") else "".join(f".{c}" for c in element.get("class", "").split()[:2])
    )
    return Removal(step, reason, f"{element.tag!s}{name}"[:60], text[:120])
