"""The search for the layouts whose frames are like a page's."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

from stylo_extract.layouts.fingerprint import Frame

SIMILAR = 0.6
# 32 bands of 2 rows find a frame at SIMILAR all but once in a million times.
_BANDS, _ROWS = 32, 2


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
