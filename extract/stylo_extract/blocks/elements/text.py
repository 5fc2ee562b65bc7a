"""Running text: emphasis, links, breaks, headings and quotes."""

import re
from functools import partial
from itertools import islice

from stylo_extract.blocks.builder import BlockBuilder, ElementRule, skip
from stylo_extract.blocks.types import BOLD, ITALIC, STRUCK, SUBSCRIPT, SUPERSCRIPT, Link, Nesting
from stylo_extract.dom.css import inline_style
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, classes_of, has, text_of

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
    ("vertical-align", "super", SUPERSCRIPT),
    ("vertical-align", "sub", SUBSCRIPT),
)
_KEEPS_LINES = re.compile(r"whitespace-(?:pre|break)|\bpre-(?:wrap|line)")
_NOT_DISPLAYED = "script style template head title meta link svg canvas noscript iframe noembed noframes rp map"
_PERMALINK = re.compile("perma(?:nent )?link|headerlink|anchor|hash-?link", re.I)
_PERMALINK_LABEL = re.compile(
    r"\W*(?:(?:perma|anchor )?link\W*$|anchor$|(?:permalink|(?:direct |copy )?link) (?:to|for) |section titled)"
)
_LONGEST_HEADING = 250


def _styled(builder: BlockBuilder, element: Element) -> None:
    outer = builder.style
    builder.style |= _STYLES[str(element.tag)]
    if element.tag == "sup" and outer & SUPERSCRIPT and builder.spans and builder.spans[-1].style & SUPERSCRIPT:
        builder.text("^", element)  # There is one level of superscript, and a power of a power must not fuse.
    (builder.block if element.tag in BLOCK_TAGS else builder.children)(element)
    builder.style = outer


def _styled_by_css(builder: BlockBuilder, element: Element) -> bool:
    """Editors and exports write emphasis as styles. Google Docs even wraps a whole document in a `<b>` that is not."""
    style = inline_style(element)
    added = removed = 0
    if style and element.tag in ("span", "b", "font"):
        added = sum({mark for name, value, mark in _CSS_STYLES if style.get(name, "").startswith(value)})
        removed = BOLD if style.get("font-weight") in ("normal", "400") else 0
    classes = classes_of(element)
    keeps_lines = style.get("white-space", "").startswith(("pre", "break-")) or bool(_KEEPS_LINES.search(classes))
    if not (added or removed or keeps_lines):
        return False
    outer = builder.style, builder.keeps_lines
    builder.style = (builder.style | added) & ~removed
    builder.keeps_lines |= keeps_lines
    if removed:
        builder.children(element)
    else:
        builder.proceed(element, _styled_by_css)
    builder.style, builder.keeps_lines = outer
    return True


def _link(builder: BlockBuilder, element: Element) -> bool:
    href = element.get("href")
    if href is None:
        return False
    if _is_permalink(element, href, bool(builder.heading)):
        return builder.drop(element, "headings", "a permalink mark")
    outer = builder.link
    if builder.spans and builder.spans[-1].link and builder.spans[-1].link.href != href:
        builder.space()  # Links that touch are set apart by the style sheet.
    if not ("#" in href and _links_heading_to_itself(builder, element, href)):
        builder.link = Link(href, element.get("title", ""))
    builder.children(element)
    builder.link = outer
    return True


def _is_permalink(link: Element, href: str, in_heading: bool) -> bool:
    if not in_heading and ("#" not in href or not _PERMALINK.search(f"{classes_of(link)} {link.get('title')}")):
        return False
    label = text_of(link).lower()
    if "#" not in href:
        return label in ("¶", "§", "#", "🔗")
    return not (any(map(str.isalnum, label)) or has(link, "img")) or _PERMALINK_LABEL.match(label) is not None


def _links_heading_to_itself(builder: BlockBuilder, link: Element, href: str) -> bool:
    if href.startswith("#"):
        return bool(builder.heading) or (len(link) > 0 and has(link, *HEADINGS))
    holders = (link, *islice(link.iterancestors(), 3))
    return bool(builder.heading) and any(holder.get("id") == href.partition("#")[2] for holder in holders)


def _heading(builder: BlockBuilder, element: Element) -> bool:
    if element.tag in HEADINGS:
        level = str(element.tag)[1]
    elif element.get("role") == "heading" and not has(element, *HEADINGS):
        level = element.get("aria-level", "")
    else:
        return False
    builder.flush()
    # One that wraps paragraphs has lost its end tag, and the whole article should not become a heading.
    outer = builder.heading
    builder.heading = int(level) if level in tuple("123456") else 2
    for child in element:
        if child.tag in ("p", "ul", "ol", "table", "span") and len(text_of(child)) > _LONGEST_HEADING:
            builder.overrides.setdefault(child, _as_body_text)
    builder.block(element)
    builder.heading = outer
    return True


def _as_body_text(builder: BlockBuilder, element: Element) -> None:
    builder.flush()
    del builder.overrides[element]
    outer = builder.heading
    builder.heading = 0
    builder.visit(element)
    builder.flush()
    builder.heading = outer


def _enclosed(opening: str, closing: str, builder: BlockBuilder, element: Element) -> None:
    quoted = text_of(element)[:1] in "\"'“‘«„("
    builder.text("" if quoted else opening, element)
    builder.children(element)
    builder.text("" if quoted else closing, element)


def _edit_link(builder: BlockBuilder, element: Element) -> None:
    builder.drop(element, "headings", "a link to edit the section")


def _rule(builder: BlockBuilder, element: Element) -> None:
    if builder.nests and builder.nests[-1].kind == "item":
        builder.flush()  # It is a line drawn across a card.
    else:
        builder.add("rule", element, "")


def _separator(builder: BlockBuilder, element: Element) -> bool:
    """An empty element in which a style sheet draws a dot or a line between two words."""
    if not len(element) and not element.text:
        builder.space()
    return False


RULES = [
    ElementRule(skip, tags=_NOT_DISPLAYED),
    ElementRule(_styled_by_css, attributes="style", classes=_KEEPS_LINES.pattern, keywords="whitespace pre"),
    ElementRule(_styled, tags=" ".join(_STYLES)),
    ElementRule(_link, tags="a"),
    ElementRule(_heading, tags=" ".join(HEADINGS), attributes="role"),
    ElementRule(partial(_enclosed, "“", "”"), tags="q"),
    ElementRule(partial(_enclosed, "(", ")"), tags="rt"),
    ElementRule(_edit_link, classes="^mw-editsection$", keywords="editsection"),
    ElementRule(_separator, classes="(?:^|[-_])(?:sep|separator|divider)$", keywords="sep separator divider"),
    ElementRule(_rule, tags="hr"),
    ElementRule(lambda builder, _: builder.line_break(), tags="br"),
    ElementRule(lambda builder, element: builder.block(element, Nesting("quote", element)), tags="blockquote"),
]
