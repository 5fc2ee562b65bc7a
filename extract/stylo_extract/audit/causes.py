"""Names the cause of a difference by a selector that a template can use."""

from collections.abc import Container
from itertools import islice

from stylo_extract.audit.passages import lineage
from stylo_extract.common import KEPT, Profile, host_and_path
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import find, matches
from stylo_extract.dom.tree import HEADINGS, Element
from stylo_extract.editor.selector_generator import CorrectionAction, generate_selector
from stylo_extract.layouts.steps import fragility, steps_of
from stylo_extract.templates.edits import in_force
from stylo_extract.templates.format import Template

_MAX_STEPS = 5
_UTILITY_FRAGILITY = 3  # a class that says only how an element looks


def named_by_template(page: HtmlPage, template: Template | None, profile: Profile) -> dict[Element, str]:
    """The elements that the template drops, each with the selector, and with an empty one those that it keeps."""
    rules, edits = in_force(template, host_and_path(page.url)[1], profile)
    selectors = [(css, rule.role not in KEPT[profile]) for rule in rules for css in rule.selectors]
    selectors.sort(key=lambda pair: pair[1])  # among rules, a drop wins
    selectors += [(edit.selector, bool(edit.drop)) for edit in edits]
    return {element: css if drops else "" for css, drops in selectors for element in find(page.root, css)}


def dropped_around(element: Element, named: dict[Element, str]) -> Element | None:
    """The element by which the template drops this one, if it does."""
    nearest = next((holder for holder in lineage(element) if holder in named), None) if named else None
    return nearest if nearest is not None and named[nearest] else None


def general_selectors(element: Element) -> list[str]:
    """Selectors that name the same kind of element on the site's other pages, from the shortest on."""
    steps = [_step(holder) for holder in islice(lineage(element), _MAX_STEPS)]
    selectors = [" > ".join(reversed(steps[:count])) for count in range(1, len(steps) + 1)]
    return [css for css, step in zip(selectors, steps, strict=True) if fragility(step) < 1.5] or selectors[-1:]


def selector_for(element: Element, action: CorrectionAction, spared: Container[Element]) -> str:
    """The most general selector for the element that matches none of `spared`."""
    root = element.getroottree().getroot()
    for css in general_selectors(element):
        if not any(other in spared and other is not element for other in matches(root, css)):
            return css
    return generate_selector(element, action, False, ()).css


def has_good_name(element: Element) -> bool:
    return _step(element) != steps_of(element).names[0]


def _step(element: Element) -> str:
    tag, *steps = steps_of(element).names
    has_own_id = element.tag in ("section", "dt", "li", "p", "table", *HEADINGS)  # made from its words or its number
    stable = [step for step in steps if fragility(step) < _UTILITY_FRAGILITY and not (has_own_id and "#" in step)]
    return min(stable, key=fragility, default=tag)
