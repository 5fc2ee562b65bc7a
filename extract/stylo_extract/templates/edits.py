"""Works out what a template's edits ask for on one page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stylo_extract.common import Profile, Role
from stylo_extract.dom.selectors import find
from stylo_extract.dom.tree import Element
from stylo_extract.templates.format import Edit, SelectorRule, Template
from stylo_extract.templates.marks import BODY, NEVER_KEPT, Adjustment, Adjustments


class InForce(NamedTuple):
    """The rules and edits that apply to a page, less what `undo` edits take back."""

    rules: list[SelectorRule]
    edits: list[Edit]


@dataclass(frozen=True)
class MatchedEdit:
    """An edit, and the elements that it names on a page."""

    edit: Edit
    elements: list[Element]


def in_force(template: Template | None, path: str, profile: Profile) -> InForce:
    if not template:
        return InForce([], [])
    rules = [rule for rule in template.rules if rule.applies_to(path)]
    edits: list[Edit] = []
    for edit in template.edits:
        if not (edit.applies_to(path) and edit.applies_in(profile)):
            continue
        if not edit.undo:
            edits.append(edit)
        elif same := [index for index, earlier in enumerate(edits) if edit.undo in (earlier.keep, earlier.drop)]:
            del edits[same[-1]]
        else:
            rules = [rule if rule.role in BODY else _without(rule, edit.undo) for rule in rules]
    return InForce(rules, edits)


def _without(rule: SelectorRule, css: str) -> SelectorRule:
    return rule.model_copy(update={"selectors": tuple(each for each in rule.selectors if each != css)})


def match_edits(root: Element, edits: Sequence[Edit]) -> list[MatchedEdit]:
    return [MatchedEdit(edit, elements) for edit in edits if (elements := find(root, edit.selector))]


def adjustments_for(edits: Sequence[MatchedEdit], by_rule: Adjustments) -> Adjustments:
    """What the `keep` and `drop` edits decide. A later edit wins, but a keep leaves earlier drops inside it dropped."""
    rule_drops = {element: each for element, each in by_rule.items() if each.role in NEVER_KEPT}
    adjustments: Adjustments = {}
    for matched in edits:
        edit = matched.edit
        inside = {inner for element in matched.elements for inner in element.iterdescendants()}
        if edit.drop:
            adjustments = {element: each for element, each in adjustments.items() if element not in inside}
            adjustment = Adjustment(Role.BOILERPLATE, f"the template drops {edit.drop}")
            adjustments |= dict.fromkeys(matched.elements, adjustment)
        elif edit.keep:
            adjustments = {element: each for element, each in rule_drops.items() if element in inside} | adjustments
            adjustments |= dict.fromkeys(matched.elements, Adjustment(None, f"the template keeps {edit.keep}"))
    return adjustments


def survives_only(only: MatchedEdit) -> Callable[[Element, bool], bool]:
    """Tells whether what was said earlier of an element, to drop it or not, still holds after an `only` edit."""
    inside = {inner for element in only.elements for inner in element.iterdescendants()}
    around = {above for element in only.elements for above in (element, *element.iterancestors())}
    # A drop elsewhere still matters, for a footnote that the content cites and for later keeps.
    return lambda element, is_drop: element not in around if is_drop else element in inside


def edits_beside(edits: Sequence[MatchedEdit], only: MatchedEdit) -> list[MatchedEdit]:
    """The edits that count beside an `only` edit: the later ones, and what survives of the earlier ones."""
    place = edits.index(only)
    survives = survives_only(only)
    earlier = [
        MatchedEdit(each.edit, [element for element in each.elements if survives(element, bool(each.edit.drop))])
        for each in edits[:place]
    ]
    return [*earlier, *edits[place + 1 :]]
