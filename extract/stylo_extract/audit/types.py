"""The result of comparing one page with its Markdown. It is small, and is stored as JSON."""

import json
from enum import IntEnum, StrEnum
from typing import NamedTuple


class DifferenceKind(StrEnum):
    """What is missing from the Markdown, or for `boilerplate`, what is surplus."""

    RENDERING = "rendering"
    ALERT = "alert"
    PRICE = "price"
    TABLE = "table"
    CELL = "cell"
    ICON = "icon"  # a cell whose only content is an icon
    CODE = "code"
    LIST = "list"
    HEADING = "heading"
    PASSAGE = "passage"
    BOILERPLATE = "boilerplate"


class Evidence(IntEnum):
    """What the rest of the site must show before a difference is reported."""

    NONE = 0  # the page alone shows that it matters
    NOT_COMMON = 1  # its text is not on most pages
    UNIQUE = 2  # its text belongs to this page
    PROVEN_UNIQUE = 3  # likewise, and the site has enough pages to show that
    COMMON = 4  # its text is on most pages


class Difference(NamedTuple):
    """The elements of one kind and selector whose text differs between a page and its Markdown."""

    kind: DifferenceKind
    selector: str = ""
    evidence: Evidence = Evidence.NONE
    excerpt: str = ""
    by_template: bool = False  # `selector` is one by which the operator's template drops them
    passages: tuple[tuple[int, int], ...] = ()  # a checksum and a size in bytes, for the longest few


class PageComparison(NamedTuple):
    """How one page differs from its Markdown."""

    differences: tuple[Difference, ...] = ()

    def to_json(self) -> str:
        return json.dumps(self.differences, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "PageComparison":
        differences = (
            Difference(DifferenceKind(kind), css, Evidence(evidence), excerpt, by_template, tuple(map(tuple, passages)))
            for kind, css, evidence, excerpt, by_template, passages in json.loads(text)
        )
        return cls(tuple(differences))
