"""Fingerprints a page by its frame: the top levels of its tree, as a set of hashes."""

import zlib
from functools import lru_cache

from stylo_extract.dom.tree import Element, tag_of
from stylo_extract.layouts.steps import frame_name

Frame = frozenset[int]

_DEPTH = 4  # counted in elements that have siblings, so that wrappers cost nothing
_ELEMENTS = 400
_CONTAINERS = ("div", "main", "section", "form", "table", "tbody", "tr", "td", "center")
_PARTS = frozenset({*_CONTAINERS, "article", "header", "footer", "nav", "aside"})
_PROSE = ("p", "h1", "h2", "pre")


def digest(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


def fingerprint(body: Element) -> Frame:
    """Ids and the body's classes are left out: they name the page, not its layout."""
    frame = {0}
    queue: list[tuple[Element, int, str, int]] = [(body, 0, "body", 0)]
    for parent, path, name, depth in queue:
        parts = [child for child in parent.getchildren() if (tag := tag_of(child)) in _PARTS or "-" in tag]
        depth += len(parts) > 1
        for child in parts[:40]:
            below, own, hashes = _shingles(path, name, str(child.tag), child.get("class", "")[:200])
            frame.update(hashes)
            if depth < _DEPTH and len(queue) < _ELEMENTS and _is_frame(child):
                queue.append((child, below, own, depth))
    return frozenset(frame)


def _is_frame(element: Element) -> bool:
    if element.tag in _PARTS and element.tag not in _CONTAINERS:
        return False
    return next(element.iterchildren(*_PROSE), None) is None


@lru_cache(maxsize=16384)
def _shingles(path: int, parent: str, tag: str, classes: str) -> tuple[int, str, tuple[int, ...]]:
    """The path of tags, and the classes of parent and child. A renamed wrapper changes little below it."""
    below = digest(f"{path}/{tag}")
    own = tag + frame_name(classes)
    return below, own, (below, digest(f"{parent}>{own}"))
