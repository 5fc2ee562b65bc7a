"""Code blocks and code spans."""

import re
from itertools import islice, takewhile

from stylo_extract.blocks.builder import BlockBuilder, ElementRule
from stylo_extract.blocks.elements.code_text import GUTTER, LANGUAGES, NO_LANGUAGE, CodeText, is_numbering, language_of
from stylo_extract.dom.css import inline_style
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, adjacent, classes_of, has, text_of

# Editors and highlighters that draw code without a `pre` around it.
_EDITORS = (
    r"^(?:cm-content|codemirror-code|ace_text-layer|view-lines|crayon-pre|js-file-line-container|w3-code|enlighter)$"
)
_EDITOR_KEYWORDS = "cm code ace line crayon enlighter"
_COPY = re.compile(r"\W*(?:copy|copied)(?: code| to clipboard)?\W*(?:copied\W*)?", re.I)
_PROSE = frozenset({"p", "li", "dt", "dd", "td", "label", "summary", "b", "strong", "a", *HEADINGS})
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")


def _block(builder: BlockBuilder, element: Element) -> bool:
    code = _without_widget(element)
    text = _LEADING_BLANK_LINES.sub("", CodeText(code, builder.is_readable).text()).rstrip()
    if not text or _is_unread(builder, code, element):
        return True
    builder.flush()
    label = _take_header(builder, element)
    language = language_of(element) or label
    last = builder.blocks[-1] if builder.blocks else None
    # Literate documents cut one listing into `code` fragments, with each one's output between them.
    if last and last.kind == "code" and language and last.language == language and _continues(element):
        last.text += f"\n{text}"
    else:
        builder.add("code", element, text).language = language
    return True


def _is_unread(builder: BlockBuilder, code: Element, frame: Element) -> bool:
    """Whether the selection leaves out the code, or one of its wrappers inside the frame."""
    return any(map(builder.is_unread, takewhile(lambda at: at is not frame, (code, *code.iterancestors()))))


def _without_widget(block: Element) -> Element:
    """Chat interfaces put a whole widget inside the `pre`, with the code deep within it."""
    codes = list(islice(block.iterdescendants("code"), 2))
    framed = len(codes) == 1 and not (block.text or "").strip() and block[0].tag == "div"
    return codes[0] if framed and len(text_of(block)) - len(text_of(codes[0])) < 60 and not codes[0].tail else block


def _continues(element: Element) -> bool:
    earlier = element.getprevious()
    if earlier is None or (earlier.tail or "").strip():
        return False
    return {earlier.tag, element.tag} in ({"code"}, {"code", "pre"})


def _take_header(builder: BlockBuilder, code: Element) -> str:
    """Take back the labels just read above the code, which only name its language or offer to copy it."""
    language = ""
    frames = list(islice(code.iterancestors("div", "figure"), 3))
    while frames and builder.blocks and (last := builder.blocks[-1]).kind == "paragraph" and len(last.text) < 30:
        words = re.sub(r"\s*copy(?: code)?$", "", last.text.lower())
        near = [last.anchor, *islice(last.anchor.iterancestors(), 4)]
        is_label = last.anchor.tag not in _PROSE and last.anchor not in (code, *code.iterancestors())
        is_language = words in LANGUAGES or words in NO_LANGUAGE or not words
        if not (is_label and is_language) or set(near).isdisjoint(frames):
            break
        language = words if words in LANGUAGES else language
        builder.drop(builder.blocks.pop().anchor, "code", "a code block's header")
    return language


def _with_gutter(builder: BlockBuilder, element: Element) -> bool:
    """A table with line numbers on the left and code on the right."""
    cells = list(islice(element.iter("td", "th"), 3))
    if len(cells) < 2 or cells[0].getnext() is not cells[1]:
        return False
    named = any(re.search(GUTTER, name) for name in classes_of(cells[0]).lower().split())
    if not (named or has(cells[0], "pre")) or not is_numbering(cells[0]):
        return False
    listing = next(cells[1].iter("pre"), None)
    if listing is None and not re.search("code", classes_of(cells[1])):
        return False
    code = element if len(cells) > 2 else cells[1] if listing is None else listing
    return _is_unread(builder, code, element) or _block(builder, code)


def _gutter(builder: BlockBuilder, element: Element) -> bool:
    """Line numbers in a box of their own, beside the code."""
    beside_code = any(s.tag == "pre" or has(s, "pre") or "cm-content" in classes_of(s) for s in adjacent(element))
    return beside_code and is_numbering(element)


def _copy_control(builder: BlockBuilder, element: Element) -> bool:
    is_button = len(element) <= 4 and element.tag not in ("code", "p") and _COPY.fullmatch(text_of(element))
    return bool(is_button) and builder.drop(element, "code", "a copy button")


def _bare_block(builder: BlockBuilder, element: Element) -> bool:
    """A box that holds code and no `pre`."""
    is_named = element.get("data-lang") or element.get("data-language") or "\n" in (element.text or "").strip()
    return element.tag == "div" and not len(element) and bool(is_named) and _block(builder, element)


def _fragment(builder: BlockBuilder, element: Element) -> bool:
    """Doxygen writes each line of code as a box."""
    return len(element) > 0 and classes_of(element[0]) == "line" and _block(builder, element)


def _span(builder: BlockBuilder, element: Element) -> bool:
    if not len(element) and not element.keys():
        builder.inline("code", element.text or "", element)
    elif has(element, "pre", "kbd"):
        return False
    elif element.tag == "code" and _is_drawn_as_block(builder, element):
        _block(builder, element)
    elif has(element, "a", "img", "sub", "sup") or any(map(builder.is_marked, element.iterdescendants())):
        outer = builder.kind
        builder.kind = "code"
        builder.children(element)
        builder.kind = outer
    else:
        builder.inline("code", CodeText(element, builder.is_readable).text(), element)
    return True


def _is_drawn_as_block(builder: BlockBuilder, code: Element) -> bool:
    style = inline_style(code)
    if "block" in classes_of(code).split() or style.get("display") == "block":
        return True
    parent = code.getparent()
    if builder.spans or builder.heading or (code.tail or "").strip() or parent is None or parent.tag not in BLOCK_TAGS:
        return False
    is_highlighted = re.search("language-|hljs|whitespace-pre", classes_of(code)) or "white-space" in style
    return has(code, "br", "div") or bool(is_highlighted and "\n" in "".join(map(str, code.itertext())).strip())


RULES = [
    ElementRule(_gutter, classes=GUTTER, keywords="ln lnt gutter line num nums number none"),
    ElementRule(_copy_control, classes="copy|clipboard", keywords="copy clipboard"),
    ElementRule(_block, tags="pre xmp listing plaintext", classes=_EDITORS, keywords=_EDITOR_KEYWORDS),
    ElementRule(_with_gutter, tags="table"),
    ElementRule(_bare_block, classes=r"^code(?:-?block)?$", keywords="code"),
    ElementRule(_fragment, classes="^fragment$", keywords="fragment"),
    ElementRule(_span, tags="code kbd samp tt"),
]
