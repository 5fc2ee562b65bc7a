"""Matches a template's rules on one page, marking each matched element with its role."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from stylo_extract.common import CONTENT, KEPT, Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import find
from stylo_extract.dom.tree import Element
from stylo_extract.templates.format import SelectorRule

# Only these say where the content is. A title that still matches after a redesign must not stand for the page.
BODY = frozenset({Role.MAIN_CONTENT, Role.ARTICLE, Role.REPEATED_ITEM})
# These take everything inside them along. Inside any other role, the nearest rule wins.
REMOVED = frozenset({Role.BOILERPLATE, Role.ADVERTISEMENT, Role.COOKIE_BANNER})
NEVER_KEPT = frozenset(Role).difference(*KEPT.values())

Marks = dict[Element, Role]
_ROW_PARTS = ("thead", "tbody", "tfoot", "tr")


class Adjustment(NamedTuple):
    """What a template says about one element."""

    role: Role | None  # None keeps the element, and leaves the roles that are kept already
    reason: str

    def keeps(self, kept: frozenset[Role]) -> bool:
        return self.role is None or self.role in kept

    def role_in(self, kept: frozenset[Role]) -> Role:
        return self.role or (Role.SUMMARY if Role.SUMMARY in kept else Role.SECONDARY_NAVIGATION)


Adjustments = dict[Element, Adjustment]


@dataclass
class RuleMatches:
    """The role of each element that a template's rules match, and the elements that each selector found."""

    marks: Marks = field(default_factory=dict)
    found: dict[tuple[Role, str], list[Element]] = field(default_factory=dict)

    @property
    def body_selectors(self) -> list[str]:
        return [css for role, css in self.found if role in BODY]

    def adjustments(self) -> Adjustments:
        """The marks, each with the rule that made it."""
        return {
            element: Adjustment(role, f"the template's {role} rule names {css}")
            for (role, css), elements in self.found.items()
            for element in elements
            if self.marks.get(element) is role
        }


def mark(page: HtmlPage, rules: Iterable[SelectorRule], path: str) -> RuleMatches:
    wanted = [(rule.role, css) for rule in rules if rule.applies_to(path) for css in rule.selectors]
    found = {key: find(page.root, key[1]) for key in wanted}
    marks: Marks = {}
    for key in sorted(wanted, key=lambda key: (key[0] in REMOVED, key[0] not in CONTENT, key[0] not in BODY)):
        marks.update(dict.fromkeys(found[key], key[0]))
    return RuleMatches(_without_removed_marks(marks), found)


def _without_removed_marks(marks: Marks) -> Marks:
    """Forget the marks inside removed elements, unless they are all that the content or the title has."""
    removed = {element for element, role in marks.items() if role in REMOVED}
    if not removed:
        return marks
    # A removal inside another still counts if an edit keeps something between the two.
    clear = {e: role for e, role in marks.items() if role in REMOVED or removed.isdisjoint(e.iterancestors())}
    spared = {role for group in (BODY, {Role.TITLE}) if group.isdisjoint(clear.values()) for role in group}
    rescued = {element: role for element, role in marks.items() if role in spared}
    inside = {e: role for e, role in marks.items() if not rescued.keys().isdisjoint(e.iterancestors())}
    return clear | inside | rescued


def make_readable(marks: Marks, kept: frozenset[Role]) -> Marks:
    """Adapt the marks so that the block builder reaches each kept element, also inside a dropped one or a table."""
    readable = dict(marks)
    for element, role in marks.items():
        if role in kept:
            _make_ancestors_readable(element, role, readable, kept)
    return readable


def _make_ancestors_readable(element: Element, role: Role, marks: Marks, kept: frozenset[Role]) -> None:
    ancestors = list(element.iterancestors())
    nearest = next((marks[above] for above in ancestors if above in marks), None)
    if nearest in kept:
        return
    for above in ancestors:
        if above.tag == "pre":
            marks[above] = role
        elif above.tag == "table" and _is_data_row(element, above):
            _keep_rows(above, role, marks, kept)
        elif above.tag == "table":
            above.set("role", "presentation")
        if above in marks and marks[above] not in kept:
            marks[above] = Role.UNKNOWN  # read, for the sake of what is inside, but not kept


def _is_data_row(element: Element, table: Element) -> bool:
    is_row = element.tag in _ROW_PARTS and table is next(element.iterancestors("table"))
    return is_row and table.get("role") != "presentation"


def _keep_rows(table: Element, role: Role, marks: Marks, kept: frozenset[Role]) -> None:
    """Chosen rows stay a table, under its header."""
    for row in table.xpath("tr[td] | *[not(self::thead)]/tr[td]"):
        if marks.get(row) not in kept and marks.get(row.getparent()) not in kept:
            marks[row] = Role.BOILERPLATE
    marks[table] = role
