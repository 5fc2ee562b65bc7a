"""Running text: emphasis, links, breaks, headings and quotes."""

import re

from stylo_extract.page.blocks import BOLD, ITALIC, STRUCK, SUBSCRIPT, SUPERSCRIPT, Link, Nest
from stylo_extract.page.css import inline_style
from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import BLOCK_TAGS, Element, classes_of, text_of

_STYLES = {
    **dict.fromkeys(("b", "strong", "dt", "summary", "legend"), BOLD),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), ITALIC),
    **dict.fromkeys(("s", "del", "strike"), STRUCK),
    "sub": SUBSCRIPT,
    "sup": SUPERSCRIPT,
}
_CSS_STYLES = (
    ("font-weight", ("bold", "600", "700", "800", "900"), BOLD),
    ("font-style", "italic", ITALIC),
    ("text-decoration", "line-through", STRUCK),
    ("text-decoration-line", "line-through", STRUCK),
    ("vertical-align", "super", SUPERSCRIPT),
    ("vertical-align", "sub", SUBSCRIPT),
)
_KEEPS_LINES = re.compile(r"whitespace-(?:pre|break)|\bpre-(?:wrap|line)")
_PERMALINK_CLASS = re.compile("permalink|headerlink|anchor|hash-?link", re.I)


def _unprinted(reader: Reader, element: Element) -> None:
    pass


def _styled(reader: Reader, element: Element) -> None:
    outer = reader.style
    reader.style |= _STYLES[str(element.tag)]
    if element.tag in BLOCK_TAGS:
        reader.block(element)
    else:
        reader.children(element)
    reader.style = outer


def _styled_by_css(reader: Reader, element: Element) -> bool:
    """Editors and exports write emphasis as styles. Google Docs even wraps a whole document in a `<b>` that is not."""
    style = inline_style(element)
    added = removed = 0
    if style and element.tag in ("span", "b", "font"):
        added = sum({mark for name, value, mark in _CSS_STYLES if style.get(name, "").startswith(value)})
        removed = BOLD if style.get("font-weight") in ("normal", "400") else 0
    classes = classes_of(element)
    keeps_lines = style.get("white-space", "").startswith(("pre", "break-")) or bool(_KEEPS_LINES.search(classes))
    if "line-through" in classes.split():
        added |= STRUCK
    if not (added or removed or keeps_lines):
        return False
    outer = reader.style, reader.keeps_lines
    reader.style = (reader.style | added) & ~removed
    reader.keeps_lines |= keeps_lines
    if removed:
        reader.children(element)
    else:
        reader.proceed(element, _styled_by_css)
    reader.style, reader.keeps_lines = outer
    return True


def _link(reader: Reader, element: Element) -> bool:
    href = element.get("href")
    if href is None:
        return False
    if "#" in href and _is_permalink(element, bool(reader.heading)):
        reader.drop(element, "headings", "a permalink mark")
        return True
    outer = reader.link
    if reader.spans and reader.spans[-1].link and reader.spans[-1].link.href != href:
        reader.space()  # Links that touch are set apart by the style sheet.
    if not (reader.heading and href.startswith("#")):
        reader.link = Link(href, element.get("title", ""))
    reader.children(element)
    reader.link = outer
    return True


def _is_permalink(link: Element, in_heading: bool) -> bool:
    if not in_heading and not _PERMALINK_CLASS.search(link.get("class", "")):
        return False
    label = text_of(link).lower()
    return not any(map(str.isalnum, label)) or label in ("permalink", "link", "anchor")


def _heading(reader: Reader, element: Element) -> None:
    reader.flush()
    outer, reader.heading = reader.heading, int(str(element.tag)[1])
    reader.block(element)
    reader.heading = outer


def _rule(reader: Reader, element: Element) -> None:
    reader.add("rule", element, "")


RULES = [
    Rule(_unprinted, tags="script style template head title meta link svg canvas noscript iframe noembed rp map"),
    Rule(_styled_by_css, attributes="style", classes=_KEEPS_LINES.pattern + "|^line-through$"),
    Rule(_styled, tags=" ".join(_STYLES)),
    Rule(_link, tags="a"),
    Rule(_heading, tags="h1 h2 h3 h4 h5 h6"),
    Rule(_rule, tags="hr"),
    Rule(lambda reader, _: reader.line_break(), tags="br"),
    Rule(lambda reader, element: reader.block(element, Nest("quote", element)), tags="blockquote"),
]
