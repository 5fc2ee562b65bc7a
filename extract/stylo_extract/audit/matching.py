"""Finds out which of a page's passages its Markdown holds. Each piece of the Markdown accounts for one passage only."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Container
from itertools import accumulate, chain, groupby
from typing import NamedTuple

from stylo_extract.audit.passages import TextPassage, comparison_key

_DISTINCTIVE = 16  # bytes; shorter text turns up in other passages by chance
_NEAR = 120  # bytes that the writer may put between two neighbours
_WORD = 6
_NEIGHBOURS = 10  # passages on each side
_SAMPLES = 8
_MAX_SEARCHED = 2 << 30  # bytes for one page. Past that, only whole passages are recognised


class PassageMatches(NamedTuple):
    """A passage that is in neither field has the same text as another that was kept, so nothing is known to be lost."""

    kept: dict[TextPassage, TextPassage]  # with the passage of the Markdown where it starts
    missing: list[TextPassage]  # whole passages, and parts of kept ones


def match_passages(
    shown: list[TextPassage], written: list[TextPassage], last: Container[TextPassage]
) -> PassageMatches:
    """Those in `last` get only the text that no other passage accounts for, and are missing if there is none."""
    matcher = _Matcher(shown, written)
    rest = matcher.match_whole([passage for passage in shown if passage not in last], may_repeat=True)
    late = matcher.match_whole([passage for passage in shown if passage in last], may_repeat=False)
    rest = matcher.match_inside(rest)
    late = matcher.match_inside(late)
    return matcher.result({*matcher.match_loosely(rest), *late})


class _Matcher:
    def __init__(self, shown: list[TextPassage], written: list[TextPassage]) -> None:
        self._kept: dict[TextPassage, TextPassage] = {}
        self._shown = shown
        self._numbers = {passage: number for number, passage in enumerate(shown)}
        self._written = written
        self._text = b"".join(passage.key for passage in written)
        self._unclaimed = bytearray(self._text)  # with zeros where a passage has been found
        self._starts = [0, *accumulate(passage.size for passage in written)]
        self._starts_by_key: defaultdict[bytes, list[int]] = defaultdict(list)
        for passage, start in zip(written, self._starts, strict=False):
            self._starts_by_key[passage.key].append(start)
        self._places: dict[TextPassage, int] = {}
        self._searched = 0
        self._gaps: defaultdict[TextPassage, list[TextPassage]] = defaultdict(list)

    def result(self, missing: set[TextPassage]) -> PassageMatches:
        kept = {passage: self._kept[passage] for passage in self._shown if passage in self._kept}
        parts = ([passage] if passage in missing else self._gaps.get(passage, []) for passage in self._shown)
        return PassageMatches(kept, list(chain.from_iterable(parts)))

    def match_whole(self, passages: list[TextPassage], may_repeat: bool) -> list[TextPassage]:
        """Pairs passages with equal ones of the Markdown, and returns the rest."""
        by_key: defaultdict[bytes, list[TextPassage]] = defaultdict(list)
        for passage in passages:
            by_key[passage.key].append(passage)
        rest = []
        for key, same in by_key.items():
            starts = [start for start in self._starts_by_key.get(key, ()) if self._is_unclaimed(key, start)]
            for passage, start in zip(same, starts, strict=False):
                self._claim(start, len(key))
                if len(starts) >= len(same):  # otherwise there is no telling which of the copies were kept
                    self._keep(passage, start)
            if not (starts and may_repeat):
                rest += same[len(starts) :]
        return rest

    def match_inside(self, passages: list[TextPassage]) -> list[TextPassage]:
        """Finds long passages that the writer has joined or split, and returns the rest."""
        for passage in sorted(passages, key=lambda passage: -passage.size):
            if passage.size >= _DISTINCTIVE and (start := self._locate(passage.key, passage)) >= 0:
                self._claim(start, passage.size)
                self._keep(passage, start)
        return [passage for passage in passages if passage not in self._kept]

    def match_loosely(self, passages: list[TextPassage]) -> list[TextPassage]:
        """Finds short passages and changed ones, and returns the rest. In page order, each shows where the next is."""
        rest = []
        for passage in sorted(passages, key=self._numbers.__getitem__):
            # A short match may be chance, so it does not claim the text.
            if passage.size < _DISTINCTIVE and (start := self._locate(passage.key, passage)) >= 0:
                self._keep(passage, start)
            elif not (self._match_nodes(passage) or self._is_elsewhere(passage.key)):
                rest.append(passage)
        return rest

    def _match_nodes(self, passage: TextPassage) -> bool:
        """Looks for the longest text node, and then for each other one between those that were found."""
        keys = [comparison_key(node.text) for node in passage.nodes]
        longest_first = sorted(filter(keys.__getitem__, range(len(keys))), key=lambda number: -len(keys[number]))
        long_enough = [number for number in longest_first if len(keys[number]) >= min(_WORD, passage.size / 4)]
        anchors = ((number, self._locate(keys[number], passage)) for number in long_enough[:_SAMPLES])
        anchor, place = next((found for found in anchors if found[1] >= 0), (0, -1))
        if place < 0:
            return False
        reach = 2 * passage.size + _NEAR
        places = {-1: max(0, place - reach), anchor: place, len(keys): place + reach}
        found = sorted(places)
        self._claim(place, len(keys[anchor]))
        lost = set()
        for number in longest_first:
            if number == anchor:
                continue
            after = bisect(found, number)
            start = self._find(self._unclaimed, keys[number], places[found[after - 1]], places[found[after]])
            if start >= 0:
                self._claim(start, len(keys[number]))
                places[number] = start
                found.insert(after, number)
            elif not self._is_elsewhere(keys[number]):
                lost.add(number)
        self._keep(passage, place)
        for is_gap, run in groupby(range(len(keys)), lambda number: number in lost or not keys[number]):
            numbers = list(run)
            if is_gap and not lost.isdisjoint(numbers):
                self._gaps[passage].append(TextPassage([passage.nodes[number] for number in numbers]))
        return True

    def _locate(self, key: bytes, passage: TextPassage) -> int:
        """Where unclaimed text has the key: beside a neighbour of the passage, or anywhere if it is distinctive."""
        number = self._numbers[passage]
        reach = passage.size + _NEAR
        before = reversed(self._shown[max(0, number - _NEIGHBOURS) : number])
        after = self._shown[number + 1 : number + 1 + _NEIGHBOURS]
        nearest = (next(filter(self._places.__contains__, side), None) for side in (before, after))
        windows = [(self._places[near], near.size) for near in nearest if near] or [(0, 0)]
        for place, size in windows:
            if (start := self._find(self._unclaimed, key, max(0, place - reach), place + size + reach)) >= 0:
                return start
        return self._find(self._unclaimed, key, 0, len(self._text)) if len(key) >= _DISTINCTIVE else -1

    def _is_elsewhere(self, key: bytes) -> bool:
        """Whether the Markdown has the text in another place, or nearly all of it in this one."""
        if len(key) < _DISTINCTIVE:
            return key in self._starts_by_key
        if self._find(self._text, key, 0, len(self._text)) >= 0:
            return True
        starts = range(0, len(key) - _DISTINCTIVE + 1, max(_DISTINCTIVE, len(key) // _SAMPLES))
        found = sum(self._find(self._unclaimed, key[at : at + _DISTINCTIVE], 0, len(self._text)) >= 0 for at in starts)
        return found >= max(2, 0.7 * len(starts))

    def _find(self, text: bytes | bytearray, key: bytes, start: int, end: int) -> int:
        self._searched += max(0, end - start)
        return text.find(key, start, end) if self._searched < _MAX_SEARCHED else -1

    def _is_unclaimed(self, key: bytes, start: int) -> bool:
        return self._unclaimed.startswith(key, start)

    def _claim(self, start: int, size: int) -> None:
        self._unclaimed[start : start + size] = bytes(size)

    def _keep(self, passage: TextPassage, start: int) -> None:
        self._places[passage] = start
        self._kept[passage] = self._written[bisect(self._starts, start) - 1]
