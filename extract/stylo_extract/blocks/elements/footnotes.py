"""Converts footnotes. Each is read at its reference, and skipped where the page prints it."""

import re
from functools import cached_property
from itertools import islice

from stylo_extract.blocks.builder import BlockBuilder, ElementRule, skip
from stylo_extract.blocks.elements.footnote_finder import LABEL, MARK, TITLE, FootnoteSource, find_notes, mark_of
from stylo_extract.blocks.types import Block, Footnote, Span, plain_text
from stylo_extract.dom.tree import BLOCK_TAGS, Element, classes_of, has, text_key, text_of

_SIDENOTE = r"^(?:side-?note|margin-?note|(?:inline-|ltx_role_)?footnote)$|footnote[-_]*(?:content|note|text|tooltip)$"
_SIDENOTE_MARK = r"^(?:margin-toggle|sidenote-number|footref|ltx_note_mark|ltx_note_type|ltx_tag_note)$"
_BACK_LINK = r"back-?(?:link|ref)|reversefootnote|footnote-(?:back|return)"
_MARKS = re.compile(r"[\d\[\](), –-]{1,40}")
_BACK_LINK_TEXT = re.compile(r"\W?[↩↑^⤴←↵⏎⬆][\W\d]*|\W*(?:back|return|jump)\b.{0,30}", re.I)
_BESIDE_TITLE = re.compile(r"\[[^\]]{0,40}\]|[¶#]")
_OPENING = re.compile(rf"[\[(]?({LABEL})(?:[\])][.:]?|[.:](?!\d)|\s*$)\s*")
_CLOSING = re.compile(r"^[\])]?[.:]?(?:\s+|$)")
_TARGET_ATTRIBUTES = ("data-definition", "data-footnote-id", "aria-describedby")
# A note that cites a note is read inside it, so a chain of them must end before the stack does.
_DEEPEST_CHAIN = 3


class _Notes:
    def __init__(self, builder: BlockBuilder) -> None:
        self._page = builder.page
        self.keys: dict[FootnoteSource, str] = {}
        self.texts: set[str] = set()  # to know a second copy of a note
        self.depth = 0

    @cached_property
    def sources(self) -> dict[Element, list[FootnoteSource]]:
        return find_notes(self._page)


def _mark(builder: BlockBuilder, element: Element) -> bool:
    if element.tag == "a" and "#" not in element.get("href", ""):
        return False
    if not (mark_of(element) or (element.tag != "a" and _MARKS.fullmatch(text_of(element)))):
        return False
    notes = builder.state(_Notes)
    if notes.depth and not builder.spans:
        return False  # This is the note's own number.
    # Links in one superscript are cited without the brackets and commas around them.
    marks = [element] if element in notes.sources else list(element.iterdescendants("a"))
    if not marks or not all(mark in notes.sources for mark in marks):
        return False
    cited = [_cite(builder, mark, source) for mark in marks for source in notes.sources[mark]]
    return any(cited)


def _cite(builder: BlockBuilder, mark: Element, source: FootnoteSource) -> bool:
    notes = builder.state(_Notes)
    if source not in notes.keys:
        if notes.depth >= _DEEPEST_CHAIN or source.parts[0] in builder.consumed:
            return False
        name = notes.keys[source] = str(len(notes.keys) + 1)
        blocks = _read(builder, source)
        builder.notes[name] = Footnote(source.parts[0], blocks)
        if blocks:
            notes.texts.add(text_key("".join(block.text for block in blocks)))
            _leave_out(builder, source)
    note = builder.notes.get(notes.keys[source])
    if note and not note.blocks:
        return False
    builder.inline("note", notes.keys[source], mark)
    return True


def _is_inline_note(source: FootnoteSource) -> bool:
    first = source.parts[0]
    return first.tag not in BLOCK_TAGS and len(text_of(first)) <= 10 and bool(source.label)


def _read(builder: BlockBuilder, source: FootnoteSource) -> list[Block]:
    def read_parts(first: Element) -> None:
        # The note itself may be hidden until its mark is pressed, and is no longer a list item or a heading.
        (builder.block if first.tag in BLOCK_TAGS else builder.children)(first)
        for part in source.parts:
            if part is not first:
                builder.visit(part)
            if part.tail and _is_inline_note(source):
                builder.text(part.tail, part)

    notes = builder.state(_Notes)
    outer = builder.style, builder.link
    builder.style = 0
    builder.link = None
    notes.depth += 1
    blocks = builder.capture(source.parts[0], read_parts)
    notes.depth -= 1
    builder.style, builder.link = outer
    for index, block in enumerate(blocks):
        if block.spans:
            spans = [span for span in block.spans if not _links_back(span)]
            block.spans = _without_label(spans, source.label) if index == 0 else spans
            block.text = plain_text(block.spans)
    return [b for b in blocks if b.kind != "rule" and (b.text or any(span.kind == "image" for span in b.spans))]


def _links_back(span: Span) -> bool:
    if not span.link or span.kind != "text" or "#" not in span.link.href:
        return False
    to_mark = re.search("fn-?ref|_ref|ftnref|anchor", span.link.href.partition("#")[2], re.I)
    return bool(_BACK_LINK_TEXT.fullmatch(span.text.strip()) or (to_mark and len(span.text.strip()) < 5))


def _without_label(spans: list[Span], label: str) -> list[Span]:
    """A note's spans, less the number that opens it. "1 in 5 agree" keeps its first word."""
    numbered = False
    for index, span in enumerate(spans):
        if span.kind not in ("text", "break"):
            return spans[index:]
        rest = span.text.lstrip(" \t\n\xa0^↑")
        found = None if numbered else _OPENING.match(rest)
        if found and (found[1] == label or not (label or rest[found.end() :])):
            numbered = True
            rest = rest[found.end() :]
        elif numbered:
            rest = _CLOSING.sub("", rest)
        if rest.strip("[]() \n"):
            return [span.with_text(rest), *spans[index + 1 :]]
    return []


def _leave_out(builder: BlockBuilder, source: FootnoteSource) -> None:
    if _is_inline_note(source):
        builder.consumed.update(source.parts)
    else:
        builder.overrides.update(dict.fromkeys(source.parts, skip))
    # Go back over rules and out of wrappers to the title above the notes.
    place = source.parts[0]
    for _ in range(8):
        earlier, parent = place.getprevious(), place.getparent()
        if earlier is None and parent is not None and not (parent.text or "").strip():
            place = parent
        elif earlier is not None and (earlier.tag in ("hr", "br", "style") or not (len(earlier) or earlier.text)):
            place = earlier
        else:
            if earlier is not None and len(earlier) < 4 and _is_title(earlier):
                builder.overrides[earlier] = lambda builder, _: _all_left_out(builder, source.parts[0])
            return


def _is_title(element: Element) -> bool:
    """Whether the element holds the title and nothing else, apart from a permalink or a link such as "[edit]"."""
    text = _BESIDE_TITLE.sub("", text_of(element)[:200]).strip()
    return TITLE.fullmatch(text) is not None and not has(element, "img")


def _all_left_out(builder: BlockBuilder, first: Element) -> bool:
    """A title stays above a list in which some entries were never cited."""
    return first.tag != "li" or all(builder.overrides.get(item) is skip for item in first.itersiblings("li"))


def _sidenote(builder: BlockBuilder, element: Element) -> bool:
    """A note that is written where it is cited, and moved to the margin or a pop-up by the style sheet."""
    if element.tag not in ("span", "small", "cite") or not builder.spans or mark_of(element) or not text_of(element):
        return False
    notes = builder.state(_Notes)
    last = next((span for span in reversed(builder.spans) if span.text.strip()), builder.spans[-1])
    if last.kind == "note" and _repeats_a_note(notes, element):
        return True
    inner = (part for part in element if re.search("content|text|body", classes_of(part), re.I))
    body = next(inner, element) if MARK.fullmatch((element.text or "").strip()) else element
    is_number = last.kind == "text" and MARK.fullmatch(last.text.strip())
    if is_number and (last.link or last.style) and last is builder.spans[-1]:
        builder.spans.pop()
    return _cite(builder, element, FootnoteSource("", [body]))


def _repeats_a_note(notes: _Notes, element: Element) -> bool:
    text = text_key(text_of(element))
    return any(text[cut:] in notes.texts for cut in range(4))


def _second_copy(builder: BlockBuilder, element: Element) -> bool:
    return element.tag in BLOCK_TAGS and _repeats_a_note(builder.state(_Notes), element)


def _mark_by_attribute(builder: BlockBuilder, element: Element) -> bool:
    """A mark that names its note in an attribute, for a script to show."""
    if not builder.spans or element.tag == "a" or not (label := mark_of(element)):
        return False
    targets = (builder.page.by_id(element.get(name)) for name in _TARGET_ATTRIBUTES)
    target = next((found for found in targets if found is not None), None)
    if target is None or target in element.iterancestors():
        return False
    sources = builder.state(_Notes).sources.setdefault(target, [FootnoteSource(label, [target])])
    return _cite(builder, element, sources[0])


def _number_or_backlink(builder: BlockBuilder, element: Element) -> bool:
    """A sidenote's own number, or a way back to the mark."""
    if len(text_of(element)) > 40:
        return False
    following = islice(element.itersiblings(), 2)
    return builder.state(_Notes).depth > 0 or any(re.search("(side|margin)-?note", classes_of(s)) for s in following)


RULES = [
    ElementRule(_number_or_backlink, classes=f"{_SIDENOTE_MARK}|{_BACK_LINK}", keywords="toggle note footref back"),
    ElementRule(_mark, tags="a sup cite"),
    ElementRule(_mark_by_attribute, attributes=" ".join(_TARGET_ATTRIBUTES)),
    ElementRule(_sidenote, classes=_SIDENOTE, keywords="note"),
    ElementRule(_second_copy, classes=r"^foot(?:def|note(?:-definition|-item)?)$", keywords="footdef footnote"),
]
