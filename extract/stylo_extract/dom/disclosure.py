"""Recognises disclosure widgets: tabs, accordions and "Read more" controls, which any visitor can open."""

import re
from itertools import islice

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.prose import is_overlay
from stylo_extract.dom.tree import BLOCK_TAGS, Element, adjacent, classes_of, is_question, names, text_of

_PANEL = re.compile(
    r"accordion|(?<![a-z])tabs?(?![a-z])|tab-?(?:pane|content|bed|item)|faq|answer|spoiler|slide|carousel|swiper"
    r"|dropdown|sub-?menu|code-?group",
    re.I,
)
_HOLDS_PANELS = re.compile(
    r"(?:accordion|faq|tabs|tab-content|slides|slider|carousel|spoiler)(?:[-_]+item)?(?:\s|$)", re.I
)
_OPENS_NEXT = re.compile(r"accordion|toggle|question|collaps|trigger|expand|spoiler|(?:read|show)[-_]?more", re.I)
_TOGGLES = re.compile("toggle|display|show|expand|hidden", re.I)
_READ_MORE = re.compile(r"\W*(?:read|show|see|view) (?:more|all|full|answer)", re.I)
_TARGET_ATTRIBUTES = ("aria-controls", "data-target", "data-bs-target", "popovertarget", "commandfor")
_CLICKS = names("onclick @click x-on:click v-on:click ng-click")
_CONTROL_DEPTH = 4  # a control is among the first few elements of its wrapper


def has_opener(element: Element) -> bool:
    """Whether a control that unfolds the element stands directly before or after it, or after its wrapper."""
    if _is_opener(element.getprevious()) or _is_opener(element.getnext()):
        return True
    parent = element.getparent()
    ends_parent = element.getnext() is None and not (element.tail or "").strip()
    return ends_parent and parent is not None and _reads_more(parent.getnext())


def controlled_ids(page: HtmlPage) -> set[str]:
    """The ids that some link or button on the page points at."""
    links = [href for link, href in page.attribute_values("href").items() if href[:1] == "#" and link.tag == "a"]
    targets = [value for name in _TARGET_ATTRIBUTES for value in page.attribute_values(name).values()]
    return {name.lstrip("#") for value in targets + links for name in value.split()} - {""}


def is_panel(element: Element) -> bool:
    """Whether the element is marked up as a tab, an accordion's section, an answer or a slide."""
    role = element.get("role")
    if role == "tabpanel" or (role == "region" and element.get("aria-labelledby")):
        return True
    if is_overlay(element):
        return False
    is_answer = element.get("itemprop") == "acceptedAnswer" or _is_asked(element.getprevious())
    if is_answer or _PANEL.search(names_of(element)):
        return True
    parent = element.getparent()
    if element.tag not in BLOCK_TAGS or element.tag == "p" or parent is None:
        return False
    return _HOLDS_PANELS.search(classes_of(parent)) is not None or _is_alternative(element)


def names_of(element: Element) -> str:
    return f"{classes_of(element)} {element.get('id')} {element.get('data-testid')}"


def _opening(element: Element | None) -> list[Element]:
    return [] if element is None else list(islice(element.iter(), _CONTROL_DEPTH))


def _is_opener(element: Element | None) -> bool:
    """Whether an element is, or wraps, a control that unfolds its neighbour."""
    for part in _opening(element):
        if part.get("aria-expanded") and not (part.get("aria-controls") or part.get("aria-haspopup")):
            return True
        if _OPENS_NEXT.search(classes_of(part)) or _TOGGLES.search(part.get("onclick", "")):
            return True
    return _reads_more(element)


def _controls(element: Element | None) -> list[Element]:
    """What an element is, or starts with, that can be clicked and does not leave the page."""
    clickable = (part for part in _opening(element) if part.tag in ("a", "button") or _CLICKS.intersection(part.keys()))
    return [part for part in clickable if part.get("href", "#").startswith(("#", "javascript"))]


def _reads_more(element: Element | None) -> bool:
    return any(_READ_MORE.match(control.text or "") for control in _controls(element))


def _is_asked(element: Element | None) -> bool:
    return any(is_question(text_of(control)) for control in _controls(element))


def _is_alternative(box: Element) -> bool:
    """One of a row of like boxes that differ in a data attribute, by which a script picks the one to show."""
    kind = classes_of(box).split()[:1]
    keys = [name for name in map(str, box.keys()) if name.startswith("data-")]
    alike = [side for side in adjacent(box) if side.tag == box.tag and classes_of(side).split()[:1] == kind]
    return bool(kind) and any(side.get(key) not in (None, box.get(key)) for side in alike for key in keys)
