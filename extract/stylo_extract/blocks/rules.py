"""Finds the rules that match an element, by its tag, attributes and classes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from operator import or_

from stylo_extract.blocks.builder import ElementHandlers, ElementRule
from stylo_extract.dom.tree import Element, classes_of

_LETTERS = re.compile("[a-z]+")
_LONGEST_WHOLE_WORD = 3  # a longer keyword also matches inside a word
_LONGEST_ATTRIBUTE = 60
_CACHE_SIZE = 16384


class RuleIndex:
    """An index of element rules. A set of rules is an integer with one bit for each, so sets are cheap to combine."""

    def __init__(self, rules: list[ElementRule]) -> None:
        self.rules = rules
        self._by_tag = _index(rule.tags for rule in rules)
        self._attribute_patterns = _index(rule.attributes for rule in rules)
        self._by_keyword = _index(rule.keywords for rule in rules)
        self._patterns = [re.compile(rule.classes) for rule in rules]
        self._long_keywords = [keyword for keyword in self._by_keyword if len(keyword) > _LONGEST_WHOLE_WORD]
        # A site repeats its classes, and all sites build theirs from much the same words.
        self._by_classes = lru_cache(_CACHE_SIZE)(self._match_classes)
        self._by_name = lru_cache(2 * _CACHE_SIZE)(self._match_name)
        self._by_word = lru_cache(_CACHE_SIZE)(self._match_word)
        self._by_attribute = lru_cache(_CACHE_SIZE)(self._match_attribute)
        self._handlers = lru_cache(_CACHE_SIZE)(self._collect_handlers)

    def handlers_for(self, element: Element) -> ElementHandlers:
        found = self._by_tag.get(element.tag, 0)  # type: ignore[arg-type]  # as `tag_of`, less its call
        for name in element.keys():  # noqa: SIM118 (iterating an element gives its children)
            if name == "class":
                found |= self._by_classes(classes_of(element))
            else:
                found |= self._by_attribute(name[:_LONGEST_ATTRIBUTE])
        return self._handlers(found)

    def _collect_handlers(self, found: int) -> ElementHandlers:
        rules = [self.rules[number] for number in _members(found)]
        filters = [rule.handler for rule in rules if rule.is_filter]
        return ElementHandlers(filters, [rule.handler for rule in rules if not rule.is_filter])

    def _match_attribute(self, name: str) -> int:
        return _union(rules for pattern, rules in self._attribute_patterns.items() if _is_named_by(pattern, name))

    def _match_classes(self, classes: str) -> int:
        return _union(map(self._by_name, classes.lower().split()))

    def _match_name(self, name: str) -> int:
        candidates = _members(_union(map(self._by_word, _LETTERS.findall(name))))
        return sum(1 << number for number in candidates if self._patterns[number].search(name))

    def _match_word(self, word: str) -> int:
        inside = [self._by_keyword[keyword] for keyword in self._long_keywords if keyword in word]
        return _union(inside) | self._by_keyword.get(word, 0)


def _is_named_by(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern) if "*" in pattern else name == pattern


def _union(rule_sets: Iterable[int]) -> int:
    return reduce(or_, rule_sets, 0)


def _members(rule_set: int) -> list[int]:
    return [number for number in range(rule_set.bit_length()) if rule_set >> number & 1]


def _index(names: Iterable[str]) -> dict[str, int]:
    index: defaultdict[str, int] = defaultdict(int)
    for number, own in enumerate(names):
        for name in own.split():
            index[name] |= 1 << number
    return index
