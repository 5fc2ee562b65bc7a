"""The block builder: one walk over the tree that splits it into blocks, guided by the handlers in `elements/`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from stylo_extract.blocks.spacing import set_apart
from stylo_extract.blocks.types import STRUCK, Block, BlockKind, Footnote, Link, Nesting, Span, SpanKind, plain_text
from stylo_extract.common import Options, Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.removals import Removal, removal
from stylo_extract.dom.strikethrough import struck_elements
from stylo_extract.dom.tree import BLOCK_TAGS, Element, is_small, text_of

# Each level indents every line below it, so deeper lists and quotes are written at this one.
MAX_NESTING = 12
_MOST_LABEL_PARTS = 30

State = TypeVar("State")

_SPACE = Span("text", " ")


# Converts an element. False declines it, which leaves it to the next handler. True or None means that it was read.
Handler = Callable[["BlockBuilder", Element], bool | None]


@dataclass(frozen=True, eq=False)
class ElementRule:
    """Selects the elements for a handler: those with one of the tags or attributes, or with a matching class."""

    handler: Handler
    tags: str = ""
    attributes: str = ""  # names, in which `*` stands for any text
    classes: str = ""  # a regular expression, searched in each class name in lower case that has one of the keywords
    keywords: str = ""  # parts of words, or whole words if they have three letters or fewer
    is_filter: bool = False  # it only decides whether the element is read at all, so it goes before all handlers


class ElementHandlers(NamedTuple):
    """The handlers whose rules match one element."""

    filters: list[Handler]  # these only decide whether the element is read at all
    handlers: list[Handler]


@dataclass(eq=False)
class BlockBuilder:
    """Walks a page once and collects its blocks. Handlers call its methods, and set the state that text inherits."""

    page: HtmlPage
    options: Options
    _handlers_for: Callable[[Element], ElementHandlers]
    _marks: Mapping[Element, Role]
    _unread: frozenset[Role]
    _reasons: Mapping[Element, str]
    is_in_frame: bool = False

    def __post_init__(self) -> None:
        self.blocks: list[Block] = []
        self.notes: dict[str, Footnote] = {}
        self.removals: list[Removal] = []
        # Handlers for single elements, set by a handler that looked ahead. They run before those of the rules.
        self.overrides: dict[Element, Handler] = {}
        # Elements that were read out of order, with the text that follows them.
        self.consumed: set[Element] = set()
        # Elements whose text is struck through. Filters add to it, so it also covers cells and items.
        self.struck = set(self.page.shared(struck_elements))
        # Text to write in place of an element's own, such as the figure that a counter stops at.
        self.replaced: dict[Element, str] = {}
        # Words to write before an element's first text, such as a cross that a style sheet draws.
        self.prefixes: dict[Element, str] = {}
        # Words to write before the next text, which may be in a later block.
        self.prefix = ""
        # Filters for single elements, such as those with a class that the page's style sheet hides.
        self.filters: dict[Element, Handler] = {}
        # What the text being read inherits.
        self.kind: SpanKind = "text"
        self.style = 0
        self.link: Link | None = None
        self.nests: tuple[Nesting, ...] = ()
        self.heading = 0
        self.keeps_lines = False
        self.role = self._marks.get(self.page.root)
        self.spans: list[Span] = []
        self._owner = self._anchor = self._last_parent = self.page.body
        self._reads_label = False  # Labels can nest, and reading each twice would take exponential time.
        self._states: dict[object, Any] = {}

    def for_frame(self, page: HtmlPage) -> "BlockBuilder":
        """A builder for the document of a frame that stands at this point."""
        inner = BlockBuilder(page, self.options, self._handlers_for, {}, frozenset(), {}, is_in_frame=True)
        inner.nests = self.nests
        inner.role = self.role
        return inner

    def state(self, kind: Callable[["BlockBuilder"], State]) -> State:
        """A handler's state for this page, created by `kind` on first use."""
        if kind not in self._states:
            self._states[kind] = kind(self)
        return cast(State, self._states[kind])

    def visit(self, element: Element) -> None:
        if self._marks and (role := self._marks.get(element)) is not None and role is not self.role:
            return self._visit_marked(element, role)
        matched = self._handlers_for(element)
        if (matched.filters or element in self.filters) and self._is_filtered_out(element, matched):
            return None
        if self.overrides and element in self.overrides and self.overrides[element](self, element) is not False:
            return None
        for handler in matched.handlers:
            if handler(self, element) is not False:
                return None
        return self.block(element) if element.tag in BLOCK_TAGS else self.children(element)

    def _visit_marked(self, element: Element, role: Role) -> None:
        if role in self._unread:
            self.drop(element, "selection", self._reasons.get(element) or f"a selector gives it the role {role}")
            return
        self.flush()
        outer = self.role, self._owner
        self.role = role
        self._owner = element
        self.visit(element)
        self.flush()
        self.role, self._owner = outer

    def _is_filtered_out(self, element: Element, matched: ElementHandlers) -> bool:
        for handler in matched.filters:
            if handler(self, element) is not False:
                return True
        return element in self.filters and self.filters[element](self, element) is not False

    def is_readable(self, element: Element) -> bool:
        """Whether a visit would read the element, for handlers that walk a subtree themselves."""
        return not (self.is_unread(element) or self._is_filtered_out(element, self._handlers_for(element)))

    def is_unread(self, element: Element) -> bool:
        """Whether the selection leaves this very element out."""
        return self._marks.get(element) in self._unread

    def is_marked(self, element: Element) -> bool:
        """Whether a selector names this very element."""
        return element in self._marks

    def proceed(self, element: Element, after: Handler) -> None:
        """Pass the element on to the handlers that follow `after`."""
        handlers = self._handlers_for(element).handlers
        if all(handler(self, element) is False for handler in handlers[handlers.index(after) + 1 :]):
            (self.block if element.tag in BLOCK_TAGS else self.children)(element)

    def children(self, element: Element) -> None:
        outer = self.style
        if self.struck and element in self.struck:
            self.style |= STRUCK
        # White space before a paragraph's first word is nothing, and most text nodes are just that.
        if self.prefixes and element in self.prefixes:
            self.prefix = self.prefixes[element]
        text = self.replaced.get(element, element.text) if self.replaced else element.text
        if text and (self.spans or not text.isspace()):
            self.text(text, element)
        for child in element.getchildren():
            if child not in self.consumed:
                self.visit(child)
                if self.struck and element in self.struck:  # A label inside it may have shown that just now.
                    self.style |= STRUCK
                if (text := child.tail) and (self.spans or not text.isspace()):
                    self.text(text, element)
        self.style = outer

    def block(self, element: Element, nest: Nesting | None = None) -> None:
        """Read the element's children apart from the text around it, inside `nest` if one is given."""
        self.flush()
        outer = self._owner, self.nests
        self._owner = element
        if nest and len(self.nests) < MAX_NESTING:
            self.nests += (nest,)
        self.children(element)
        self.flush()
        self._owner, self.nests = outer

    def capture(self, element: Element, read: Callable[[Element], object] | None = None) -> list[Block]:
        """The blocks inside an element, kept out of the page's flow: a cell's or a footnote's."""
        outer = self.blocks, self.spans, self.nests, self.heading, self._anchor, self._owner
        self.blocks, self.spans, self.nests = [], [], ()
        self.heading = 0
        self._owner = element
        (read or self.children)(element)
        self.flush()
        captured = self.blocks
        self.blocks, self.spans, self.nests, self.heading, self._anchor, self._owner = outer
        return captured

    def visible_text(self, element: Element) -> str:
        """A small element's text without its hidden parts, such as a button's labels for its other states."""
        if self._reads_label or not len(element) or not is_small(element, _MOST_LABEL_PARTS):
            return text_of(element)
        recorded = len(self.removals)
        outer = self.prefix, self._last_parent
        self.prefix = ""
        self._reads_label = True
        blocks = self.capture(element)
        self._reads_label = False
        self.prefix, self._last_parent = outer
        del self.removals[recorded:]
        return " ".join(block.text for block in blocks if block.text)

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
            if self.prefix:
                self._write_prefix(parent)
            if not self.spans:
                self._anchor = parent
            elif text[0] != " " and set_apart(self.spans[-1], self._last_parent, text, parent, self.page.sheet):
                self.space()
            self._last_parent = parent
            self.spans.append(Span(self.kind, text, self.style, self.link))

    def _write_prefix(self, parent: Element) -> None:
        if not self.spans:
            self._anchor = parent
        self.spans.append(Span("text", f" {self.prefix} "))
        self.prefix = ""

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
        if self.prefix:
            self._write_prefix(element)
        if not self.spans:
            self._anchor = element
        elif kind == "code" and text and set_apart(self.spans[-1], self._last_parent, text, element, sheet=None):
            self.space()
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
        text = plain_text(spans)
        if text.strip("\u200b\u200c\u200d\u2060\ufeff ") or any(span.kind in ("image", "note") for span in spans):
            kind: BlockKind = "heading" if self.heading and text else "paragraph"
            self.blocks.append(Block(kind, self._owner, self._anchor, text, spans, self.nests, self.role, self.heading))

    def drop(self, element: Element, step: str, reason: str) -> bool:
        """Leave an element out, and return True (handled). A block still separates the words around it."""
        if element.tag in BLOCK_TAGS:
            self.space()
        if self.options.explain and (text := text_of(element) or element.get("src", "")):
            self.removals.append(removal(element, step, reason, text))
        return True


def skip(builder: BlockBuilder, element: Element) -> None:
    """The handler that ignores an element."""
