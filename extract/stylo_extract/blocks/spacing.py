"""Decides whether two texts that touch in the markup need a space, as flex and grid items do."""

import re
import unicodedata
from itertools import islice

from stylo_extract.dom.css import inline_style
from stylo_extract.dom.tree import Element, classes_of

_LAYS_OUT = re.compile(r"(?:^|[\s:])(?:d-)?(?:inline-)?(?:flex|grid)(?:\s|$)")
_STANDS_APART = re.compile(r"(?:^|[\s:])(?:(?:d-)?(?:block|flex|grid)|[mp][xlrse]-[1-9][\d.]*|badge|btn)(?:\s|$)")
_OWN_BOX = ("block", "flex", "grid", "table", "list-item")
_FIELDS = frozenset({"button", "label", "time"})
_ROWS = frozenset({"div", "li", "dd", "td"})
_LEVELS = 6


def set_apart(before: str, left: Element, after: str, right: Element) -> bool:
    """`left` and `right` are the elements that hold the two texts."""
    last, first = before[-1:], after[0]
    if left is right or last in " \n([/-“‘" or not (first.isalnum() or unicodedata.category(first) == "Sc"):
        return False
    if unicodedata.category(last) == "Sc" or (last in ".," and first.isdigit()):
        return False  # A price is often laid out piece by piece.
    lefts, rights = ([side, *islice(side.iterancestors(), _LEVELS)] for side in (left, right))
    shared = next((element for element in lefts if element in rights), None)
    if shared is None:
        return False
    lefts, rights = lefts[: lefts.index(shared)], rights[: rights.index(shared)]
    if any(map(_has_own_box, lefts + rights)):
        return True
    if len(before) == 1 and len(after) == 1:
        return False  # So is a word that is animated letter by letter.
    if _LAYS_OUT.search(classes_of(shared)) or inline_style(shared).get("display", "").endswith(("flex", "grid")):
        return True
    if not (lefts and rights):
        return False
    if any(side.tag in _FIELDS or "-" in str(side.tag) for side in (lefts[-1], rights[-1])):
        return True
    # The style sheet is out of sight, but a new word that starts in a new, named element was not meant to join.
    goes_on_counting = first.isdigit() and last.isdigit() and after[2:3] != "%" and " " not in after.strip()
    starts_word = first.isupper() or not (first.isalpha() or goes_on_counting)
    named = bool(classes_of(lefts[-1]) or classes_of(rights[-1]))
    # Nor were the spans of a box that has no text of its own, such as a row of labels and values.
    in_row = shared.tag in _ROWS and lefts[-1].tag == rights[-1].tag == "span" and not (shared.text or "").strip()
    is_word = len(before) > 1 or (in_row and last.isdigit())
    return (named or in_row) and starts_word and is_word and not last.isupper() and rights[-1].tag not in ("sub", "sup")


def _has_own_box(element: Element) -> bool:
    display = inline_style(element).get("display", "")
    return display.startswith(_OWN_BOX) or bool(_STANDS_APART.search(classes_of(element)))
