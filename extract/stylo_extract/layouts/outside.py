"""Measures what a page holds outside its content region, place by place."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from stylo_extract.dom.tree import Element, classes_of, names, text_of
from stylo_extract.layouts.fingerprint import digest
from stylo_extract.layouts.steps import frame_name
from stylo_extract.region.find import Region

NOT_TEXT = names("script style template noscript svg select iframe link meta")


class Size(NamedTuple):
    """How much a part of the page holds."""

    prose: int  # characters outside links and `nav` elements
    links: int  # to other pages


@dataclass
class OutsidePart:
    """The siblings of the region, or of one of its ancestors, that have the same name and are on the same side."""

    elements: list[Element] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    loose_text: int = 0  # the length of the text that stands between elements

    @cached_property
    def text_hash(self) -> int:
        """Digits are left out, so that a date or a counter may change."""
        return zlib.crc32("".join(self.texts).encode("utf-8", "replace").translate(None, b"0123456789 "))

    @cached_property
    def size(self) -> Size:
        prose = self.loose_text
        links = 0
        stack = list(self.elements)
        while stack:
            element = stack.pop()
            tag = element.tag
            if tag == "a" and (href := element.get("href")):
                links += href[0] != "#"
            elif tag != "nav" and tag not in NOT_TEXT:
                children = element.getchildren()
                prose += sum(len(text.strip()) for text in (element.text, *[it.tail for it in children]) if text)
                stack += children
        return Size(prose, links)


def outside_parts(body: Element, region: Region) -> dict[int, OutsidePart]:
    """All text and pictures outside the region, hidden or not, by a hash of their place in the page."""
    parts: dict[int, OutsidePart] = {}
    for place, element, text in _outside(body, region):
        part = parts.setdefault(digest(place), OutsidePart())
        if element is None:
            part.loose_text += len(text)
        else:
            part.elements.append(element)
        part.texts.append(text)
    return parts


def _outside(body: Element, region: Region) -> Iterator[tuple[str, Element | None, str]]:
    ancestors = {ancestor for container in region for ancestor in container.iterancestors()}
    queue = [(body, "body")] if body in ancestors else []
    for parent, path in queue:
        side = "before"
        if text := (parent.text or "").strip():
            yield f"{path} {side}", None, text
        for child in parent.getchildren():
            if child in ancestors or child in region:
                side = "after"
                if child in ancestors:
                    queue.append((child, f"{path}/{child.tag!s}"))
            elif child.tag not in NOT_TEXT and ((text := text_of(child)) or _has_picture(child)):
                yield f"{path} {side} {child.tag!s}{frame_name(classes_of(child))}", child, text
            if text := (child.tail or "").strip():
                yield f"{path} {side}", None, text


def _has_picture(element: Element) -> bool:
    return next(element.iter("img", "video"), None) is not None
