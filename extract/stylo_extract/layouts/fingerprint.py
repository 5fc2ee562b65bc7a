"""A page's frame as a set of hashes, and the search for frames like it."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

from stylo_extract.layouts.steps import digest, frame_name
from stylo_extract.page.tree import Element

Frame = frozenset[int]

SIMILAR = 0.6
_DEPTH = 4  # counted in elements that have siblings, so that wrappers cost nothing
_ELEMENTS = 400
_CONTAINERS = ("div", "main", "section", "form", "table", "tbody", "tr", "td", "center")
_PARTS = frozenset({*_CONTAINERS, "article", "header", "footer", "nav", "aside"})
_PROSE = ("p", "h1", "h2", "pre")
# 32 bands of 2 rows find a frame at SIMILAR all but once in a million times.
_BANDS, _ROWS = 32, 2


def fingerprint(body: Element) -> Frame:
    """Ids and the body's classes are left out: they name the page, not its layout."""
    frame = {0}
    queue: list[tuple[Element, int, str, int]] = [(body, 0, "body", 0)]
    for parent, path, name, depth in queue:
        parts = [child for child in parent if child.tag in _PARTS or "-" in str(child.tag)]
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
    below, own = digest(f"{path}/{tag}"), tag + frame_name(classes)
    return below, own, (below, digest(f"{parent}>{own}"))


def similarity(one: frozenset[int], other: frozenset[int]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


class FrameIndex:
    """One host's frames. Sets are what is stored: a MinHash means nothing to another release of its library."""

    def __init__(self, frames: Mapping[str, Frame]) -> None:
        self.frames = frames
        self._like = lru_cache(maxsize=32)(self._search)

    def like(self, frame: Frame) -> list[str]:
        """The layouts with a similar frame, the nearest first."""
        # datasketch brings in SciPy, which a host whose frames are all equal never needs.
        return list(self.frames) if all(frame == known for known in self.frames.values()) else self._like(frame)

    def _search(self, frame: Frame) -> list[str]:
        near = {name: similarity(frame, self.frames[name]) for name in sorted(self._lsh.query(_minhash(frame)))}
        return sorted((name for name in near if near[name] >= SIMILAR), key=near.__getitem__, reverse=True)

    @cached_property
    def _lsh(self) -> Any:
        from datasketch import MinHashLSH

        index = MinHashLSH(num_perm=_BANDS * _ROWS, params=(_BANDS, _ROWS))
        for name, frame in self.frames.items():
            index.insert(name, _minhash(frame))
        return index


def _minhash(frame: Frame) -> Any:
    signature = _blank().copy()
    signature.update_batch(frame)
    return signature


@cache
def _blank() -> Any:
    from datasketch import MinHash

    return MinHash(num_perm=_BANDS * _ROWS, hashfunc=int)
