"""Tells from an element's own markup and styles whether it is out of sight."""

import re
from collections.abc import Mapping
from functools import lru_cache

from stylo_extract.dom.css import StyleSheet, inline_hiding, inline_style, obscuring
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, classes_of, mentions, names

HIDING_CLASS = (
    r"^(?:(?:is-|u-|uk-|tw-|js-)?(?:hidden|invisible)!?|!hidden|hide|d-none|dn|display-none|ng-hide|w-condition-invisible"
    r"|w-dyn-hide|odometer-digit-spacer|w-form-(?:done|fail)|(?:d-)?print-only|visible-print(?:-\w+)?)$"
)
SPOKEN_CLASS = (
    r"(?:^|[-_])(?:sr-?only|visually-?hidden|screen-?reader(?:-text|-only)?|show-for-sr|assistive-text|off-?screen"
    r"|element-invisible|hidden-?visually|a11y-hidden|elementor-screen-only)(?:$|_)"
)
SPOKEN_KEYWORDS = "sr sronly hidden invisible screen assistive"
SHOWN_SOMEWHERE = re.compile(
    r"(?<!print)(?<!dark):(?:tw-)?!?(?:block|flex|grid|inline|table|contents|visible|not-sr-only)"
    r"|\bd-(?:sm|md|lg|xl|xxl)-(?!none)|\b(?:show|visible)-(?!for-sr|print)|\b(?:db|dib|flex)-(?:ns|m|l)\b"
)
# Every class that hides holds one of these, and they are far quicker to find.
_HIDING_WORDS = names("hid invisible none dn spacer w-form print sr screen assistive")
_CONCEALING_CLASSES = {
    "display": re.compile(r"(?:^|\s|--)(?:is-)?(?:collapsed?|closed|truncated)(?:\s|$)", re.I),
    "filter": re.compile(r"(?<![a-z:])(?<!backdrop-)(?<!bg-)blur(?:red|ry)?(?![a-z]|-(?:none|0|up))", re.I),
    "overflow": re.compile(r"(?:^|\s)line-clamp-\d|^(?=(?:.* )?overflow-(?:y-)?hidden)(?:.* )?max-h-[\d\[]"),
}


@lru_cache(maxsize=8192)
def hiding_class(classes: str) -> tuple[str, bool]:
    """The class that hides an element, and whether it leaves the text to screen readers."""
    lower = classes.lower()
    if mentions(lower, _HIDING_WORDS) and not SHOWN_SOMEWHERE.search(classes):
        for name in lower.split():
            if (spoken := re.search(SPOKEN_CLASS, name)) or re.search(HIDING_CLASS, name):
                return name, bool(spoken)
    return "", False


def is_for_screen_readers(element: Element) -> bool:
    return hiding_class(classes_of(element))[1]


def may_be_hidden(page: HtmlPage) -> set[Element]:
    """A quick way to find every element of the body for which `is_hidden` holds, among some others."""
    return {
        *page.mentioning(_HIDING_WORDS, "class"),
        *page.mentioning(("none", "hidden"), "style"),
        *page.attribute_values("hidden"),
        *page.named_by_hiding_rules,
        *(element for element in map(page.by_id, page.sheet.ids) if element is not None),
        *page.body.iter("dialog"),
    }


def is_hidden(element: Element, sheet: StyleSheet) -> bool:
    """Whether the element is certainly not displayed when the page loads."""
    if element.get("hidden") is not None or (element.tag == "dialog" and element.get("open") is None):
        return True
    has_class = hiding_class(classes_of(element))[0] and "display" not in inline_style(element)
    if has_class or inline_hiding(element) == "display":
        return True
    rule = sheet.hiding(element)
    return rule is not None and rule.how == "display" and not rule.undone


def is_visible(element: Element, sheet: StyleSheet) -> bool:
    """Whether neither the element nor anything around it is hidden."""
    holders = (element, *element.iterancestors())
    return not any(holder.tag in ("template", "noscript") or is_hidden(holder, sheet) for holder in holders)


def concealment(element: Element, by_sheet: Mapping[Element, str]) -> str | None:
    """The CSS property that hides, blurs or clips the element when the page loads, even if it can be shown later.

    `by_sheet` comes from `StyleSheet.concealed`. Well-known classes stand in for external style sheets.
    """
    classes = classes_of(element)
    if how := inline_hiding(element) or obscuring(inline_style(element)):
        return how
    if element in by_sheet and not SHOWN_SOMEWHERE.search(classes):
        return by_sheet[element]
    if not {"show", "in", "open"}.isdisjoint(classes.split()):
        return None
    return next((how for how, pattern in _CONCEALING_CLASSES.items() if pattern.search(classes)), None)
