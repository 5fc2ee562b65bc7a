"""Running text: emphasis, links, breaks, headings and quotes."""

import re

from stylo_extract.page.blocks import BOLD, ITALIC, STRUCK, SUBSCRIPT, SUPERSCRIPT, Link, Nest
from stylo_extract.page.reader import BLOCK_TAGS, Reader, Rule
from stylo_extract.page.tree import Element, text_of

_STYLES = {
    **dict.fromkeys(("b", "strong", "dt", "summary", "legend"), BOLD),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), ITALIC),
    **dict.fromkeys(("s", "del", "strike"), STRUCK),
    "sub": SUBSCRIPT,
    "sup": SUPERSCRIPT,
}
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
    Rule(_styled, tags=" ".join(_STYLES)),
    Rule(_link, tags="a"),
    Rule(_heading, tags="h1 h2 h3 h4 h5 h6"),
    Rule(_rule, tags="hr"),
    Rule(lambda reader, _: reader.line_break(), tags="br"),
    Rule(lambda reader, element: reader.block(element, Nest("quote", element)), tags="blockquote"),
]
