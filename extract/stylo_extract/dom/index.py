"""Lists a page's elements and attributes, so that a question about the whole page needs no search of the tree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stylo_extract.dom.tree import Element

# For each attribute's name, the elements that have it, in document order, with their values.
AttributeIndex = defaultdict[str, dict[Element, str]]


class PageIndex(NamedTuple):
    """Holding every element also speeds up all access to the tree, since lxml then creates no Python objects."""

    elements: list[Element]  # in document order
    attributes: AttributeIndex

    @property
    def root(self) -> Element:
        return self.elements[0]


def index_tree(root: Element) -> PageIndex:
    """For a tree that has changed. `build_tree` makes the first index as it goes."""
    index = PageIndex(list(root.iter()), defaultdict(dict))
    for element in index.elements:
        for name, value in element.items():
            index.attributes[name][element] = value
    return index


class ValueIndex:
    """The values of one attribute. Most pages lack most words, which one search of the joined values shows."""

    def __init__(self, values: Mapping[Element, str]) -> None:
        self._elements: defaultdict[str, list[Element]] = defaultdict(list)
        for element, value in values.items():
            self._elements[value.lower()].append(element)
        self._joined = " ".join(self._elements)

    def mentioning(self, words: Iterable[str]) -> list[Element]:
        values = {value for word in words if word in self._joined for value in self._elements if word in value}
        return [element for value in values for element in self._elements[value]]
