"""Writes a page for the reader's frame: its looks, and nothing that runs, loads from elsewhere or leads away.

The frame's sandbox and policy forbid those too, but neither stops a browser from connecting early to a host that a
`link` or an anchor names. Every `<` in the output opens a tag written here, however a browser parses the rest.
"""

import re
from collections.abc import Iterator, Mapping
from html import escape

from lxml.etree import _Element as Element

from stylo_extract.api import absolute_url
from stylo_proxy.admin.reader.assets import Links


def _tags(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LEFT_OUT = _tags(
    "script meta base title template source track param area noembed noframes"
    " animate animatemotion animatetransform set"
)
# A form lets its fields' names shadow its own properties, which the console reads.
_MADE_PLAIN = dict.fromkeys(_tags("form xmp plaintext listing frameset noscript"), "div")
_EMBEDS = _tags("iframe frame object embed applet portal fencedframe")
_VOID = _tags("br col hr img input link wbr")
_NAME = re.compile(r"[a-z][a-z0-9:_-]*")
_ACTIVE = re.compile(
    r"on.*|data-stylo.*|.*(?:href|src|srcset|action)|name|ping|target|download|srcdoc|data|autofocus|autoplay|is"
    r"|manifest|integrity|crossorigin|contenteditable|popovertarget|commandfor|for|usemap|accesskey|inert"
)
_PICTURES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")


def draw(root: Element, links: Links, numbers: Mapping[Element, int]) -> str:
    out = ["<!doctype html>"]
    pending: list[Element | str] = [root]
    while pending:
        if isinstance(element := pending.pop(), str):
            out.append(element)
            continue
        pending.append(escape(element.tail or "", quote=False))
        if not (tag := _tag(element)):
            continue
        own = [("data-stylo", str(numbers[element]))] if element in numbers else []
        attributes = "".join(f' {name}="{escape(value)}"' for name, value in [*own, *_attributes(element, links)])
        out.append(f"<{tag}{attributes}>")
        if tag == "style":
            out += [links.css(element.text or "").replace("<", r"\3c "), "</style>"]
        elif element.tag in _EMBEDS:
            out.append(f"Embedded {element.tag!s}, not loaded</{tag}>")
        else:
            pending += [
                "" if tag in _VOID else f"</{tag}>",
                *reversed(element),
                escape(element.text or "", quote=False),
            ]
    return "".join(out)


def _tag(element: Element) -> str | None:
    tag = str(element.tag)
    if tag in _LEFT_OUT or (tag == "link" and not _is_style_sheet(element)):
        return None
    if tag == "noscript" and next(element.iterancestors("head"), None) is not None:
        return tag  # any other element would end the head
    return "div" if tag in _EMBEDS else _MADE_PLAIN.get(tag, tag if _NAME.fullmatch(tag) else "span")


def _is_style_sheet(link: Element) -> bool:
    """A preloaded one counts, since only a script is missing to apply it."""
    relations = link.get("rel", "").lower().split()
    return ("stylesheet" in relations and "alternate" not in relations) or link.get("as") == "style"


def _attributes(element: Element, links: Links) -> Iterator[tuple[str, str]]:
    tag = element.tag
    target = element.get("href") or element.get("xlink:href")
    if tag == "link":
        media = "all" if "onload" in element.attrib else element.get("media", "all")
        yield from [("rel", "stylesheet"), ("media", media), ("href", links.asset(target or ""))]
        return
    if tag == "a" and "name" in element.attrib:
        yield "data-stylo-name", element.get("name", "")  # a link's fragment may name it
    if tag == "a" and target is not None:
        yield from [("href", "#"), ("data-stylo-href", absolute_url(target, links.base) or "")]
    elif tag in ("use", "image") and target:
        yield "href", links.asset(target)
    elif tag == "img" and (name := next(filter(element.get, _PICTURES), None)):
        source = element.get(name, "")
        yield from [
            ("src", links.asset((source.split() or [""])[0] if "set" in name else source)),
            ("loading", "lazy"),
        ]
    elif tag in _EMBEDS:
        yield "data-stylo-embed", ""
    elif tag == "details":
        yield "open", ""  # a click in the reader cannot unfold it
    for name, value in element.items():
        if name in ("poster", "background"):
            yield name, links.asset(value)
        elif _NAME.fullmatch(name) and not _ACTIVE.fullmatch(name):
            yield name, links.css(value) if name == "style" else value
