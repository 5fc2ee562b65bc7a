"""Decides whether two texts that touch in the markup need a space, as flex and grid items do."""

import re
import unicodedata
from itertools import islice
from typing import NamedTuple

from stylo_extract.blocks.types import STRUCK, Span
from stylo_extract.dom.css import StyleSheet, inline_style
from stylo_extract.dom.tree import HEADINGS, Element, classes_of

_LAYS_OUT = re.compile(r"(?:^|[\s:])(?:d-)?(?:inline-)?(?:flex|grid)(?:\s|$)")
_STANDS_APART = re.compile(
    r"(?:^|[\s:])(?:(?:d-)?(?:block|flex|grid)|[mp][xlrse]-[1-9][\d.]*|\S*[bB]adge\S*|\S*-header|chip|pill|btn)(?:\s|$)"
)
_OWN_BOX = ("block", "flex", "grid", "table", "list-item")
_LAYS_OUT_RULE = re.compile(r"display\s*:\s*(?:inline-)?(?:flex|grid)")
_OWN_BOX_RULE = re.compile(
    r"display\s*:\s*(?:block|flex|grid|table)|(?:margin|padding)-(?:left|right|inline)[\w-]{0,6}\s*:\s*(?:0?\.)?[1-9]"
)
# Editors and highlighters cut words into runs at any point, and give the runs such classes.
_TEXT_RUN = re.compile(
    r"(?:^|\s)(?:[a-z]{1,2}\d{0,4}|token|hljs-\S*|char|letter|digit)(?:\s|$)|TextRun|CharOverride|logo|brand|highlight|accent|dropcap",
    re.A,
)
_FRACTION = re.compile(r"(\d\d?)[/⁄](\d\d?)(?![\d/])")
_FIELDS = frozenset({"button", "label", "time", "data", "output"})
_VALUES = frozenset({"input", "select", "meter", "progress"})
_HTTP_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_ROWS = frozenset({"div", "li", "dd", "td", "a", "button", "time", "label", "summary", *HEADINGS})
_LEVELS = 6
_LONGEST_ITEM = 25


class _Boundary(NamedTuple):
    """Two texts that touch, each with the elements around it, innermost first, up to the box that holds both."""

    before: str
    after: str
    lefts: list[Element]
    rights: list[Element]
    box: Element


def set_apart(span: Span, left: Element, after: str, right: Element, sheet: StyleSheet | None) -> bool:
    """Whether a space belongs between a span and the text after it, which are in `left` and `right`.

    Without `sheet`, only inline styles and utility classes count. That suits code, whose pieces often have names.
    """
    before = span.text
    last = before[-1:]
    first = after[0]
    if left is right or last in " \n([/⁄-“‘":
        return False
    if not (first.isalnum() or unicodedata.category(first) == "Sc"):
        return first == "/" and before.upper() in _HTTP_METHODS
    if left.tag in _VALUES or (span.style & STRUCK and last.isdigit() and right.tag == "ins"):
        return True
    if unicodedata.category(last) == "Sc" or (last in ".," and first.isdigit()):
        return False  # A price is often laid out piece by piece.
    lefts, rights = ([side, *islice(side.iterancestors(), _LEVELS)] for side in (left, right))
    box = next((element for element in lefts if element in rights), None)
    if box is None:
        return False
    boundary = _Boundary(before, after, lefts[: lefts.index(box)], rights[: rights.index(box)], box)
    if (is_apart := _by_layout(boundary)) is not None or sheet is None:
        return bool(is_apart)
    if boundary.lefts and boundary.rights and _are_separate_items(boundary):
        return True
    return span.kind != "code" and (_starts_own_item(boundary) or _is_apart_by_sheet(boundary, sheet))


def _by_layout(boundary: _Boundary) -> bool | None:
    """What inline styles and utility classes show. None if they show nothing."""
    before, after, lefts, rights, box = boundary
    if any(map(_has_own_box, lefts + rights)) or _starts_fraction(boundary):
        return True
    if len(before) == len(after) == 1 and not ((before + after).isdigit() and _have_own_names(boundary)):
        return False  # A word is animated letter by letter.
    if _LAYS_OUT.search(classes_of(box)) or inline_style(box).get("display", "").endswith(("flex", "grid")):
        return True
    return False if any(side.tag in ("sub", "sup") for side in rights) else None


def _has_own_box(element: Element) -> bool:
    display = inline_style(element).get("display", "")
    return display.startswith(_OWN_BOX) or bool(_STANDS_APART.search(classes_of(element)))


def _starts_fraction(boundary: _Boundary) -> bool:
    """Whether a whole number is followed by a fraction, or by a numerator in an element of its own."""
    before, after, _, rights, box = boundary
    if not before[-1].isdigit() or "." in before:
        return False
    if fraction := _FRACTION.match(after):
        return 0 < int(fraction[1]) < int(fraction[2])
    if not (rights and after.isdigit()) or rights[0].tag == "sup":
        return False
    following = rights[0].getnext()
    slash = rights[0].tail or ("" if following is None else following.text or "")
    return slash[:1] == "⁄" or "frac" in " ".join(map(classes_of, [*rights, box]))


def _have_own_names(boundary: _Boundary) -> bool:
    """Whether the two sides have different classes that say what they are, and not just how they look."""
    names = [classes_of(sides[-1]) if sides else "" for sides in (boundary.lefts, boundary.rights)]
    return all(names) and names[0] != names[1] and not any(map(_TEXT_RUN.search, names))


def _are_separate_items(boundary: _Boundary) -> bool:
    """Guesses from their names and texts whether two neighbouring elements are items, such as a label and a value."""
    before, after, (*_, left), (*_, right), box = boundary
    if any(side.tag in _FIELDS or "-" in str(side.tag) for side in (left, right)):
        return True
    names = [name for side in (left, right) if (name := classes_of(side))]
    are_named = _have_own_names(boundary)
    are_runs = bool(names) and all(map(_TEXT_RUN.search, names))
    is_row = (are_named or box.tag in _ROWS) and not (box.text or "").strip() and not (right.tail or "").strip()
    if before[-1].isdigit() and after[0].isdigit():
        is_phrase = after[2:3] == "%" or ":" in after[:3] or " " in after.strip()
        is_prose = " " in before.strip() and len(set(names)) < 2
        return are_named or (not are_runs and not is_prose and (is_row or (is_phrase and bool(names))))
    if after[0].isalpha() and not after[0].isupper():
        return is_row and not are_runs and _starts_new_word(before, after, are_named, len(names) == 1)
    is_word = len(before) > 1 or (is_row and before.isdigit())
    if before[-1].isupper():
        return is_word and is_row and are_named
    is_in_sentence = (before + after).isalpha() and bool(box.text or right.tail) and box.tag == "p"
    return (
        is_word
        and (is_row or (bool(names) and not is_in_sentence))
        and not (are_runs and (before[-1] + after[0]).isalpha())
    )


def _starts_new_word(before: str, after: str, are_named: bool, is_one_named: bool) -> bool:
    """A word can be styled in two halves, and so can "21st", so a lower-case letter needs more evidence."""
    is_suffix = before[-1].isdigit() and len(after.strip()) <= 2
    if is_suffix or not (before[-1].isalnum() or before[-1] in "%+"):
        return False
    is_label = 1 < len(before) < _LONGEST_ITEM
    if are_named:
        return is_label or before.islower() or before.isdigit()
    return is_label and (any(map(str.isdigit, before)) or (is_one_named and not (before + after).isalpha()))


def _starts_own_item(boundary: _Boundary) -> bool:
    """Whether an element after a word holds a new phrase, or a figure that ends the label, such as a tag's count."""
    before, after, _, rights, _ = boundary
    if not rights:
        return False
    item = rights[-1]
    if not before[-1].isalpha():
        return "count" in classes_of(item).lower() and before[-1].isdigit()
    if after[0].isalpha():
        is_named = bool(classes_of(item)) and not _TEXT_RUN.search(classes_of(item))
        return is_named and before[-1].islower() and after[0].isupper() and " " in after.strip()
    ends_label = item.getnext() is None and not (item.tail or "").strip()
    return ends_label and len(before) > 2 and before[-3:].isalpha() and not _TEXT_RUN.search(classes_of(item))


def _is_apart_by_sheet(boundary: _Boundary, sheet: StyleSheet) -> bool:
    before, after, lefts, rights, box = boundary
    if after[0].islower() and (not rights or after.endswith(" ")):
        return False  # A link or emphasis often ends a letter short of its word.
    if sheet.declares(box, _LAYS_OUT_RULE):
        return True
    return len(before) > 1 and any(sheet.declares(side, _OWN_BOX_RULE) for side in lefts + rights)
