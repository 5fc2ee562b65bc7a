"""Buttons, form fields and icon fonts."""

import re

from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import BLOCK_TAGS, HEADINGS, Element, classes_of, has, text_of

_OPTIONS_SHOWN = 12
_LONGEST_COMMAND = 30
_UNFOLDS = re.compile(r"accordion|faq|question|collaps", re.I)
_COMMAND = re.compile(
    r"\W*(?:(?:read|show|see|view|load) (?:more|less|all)|copy|copied|close|menu|share|toggle)\b", re.I
)


def _button(reader: Reader, element: Element) -> None:
    """A button's label is kept where it is part of the text: a heading, an accordion's question, a word in a line."""
    label = text_of(element)
    if len(label) <= _LONGEST_COMMAND and _COMMAND.match(label) and not _is_in_sentence(reader, element):
        reader.drop(element, "controls", "a button")
    elif (
        (reader.heading and label)
        or _is_in_sentence(reader, element)
        or _is_whole(element, "th", "td", "dt", "summary")
    ):
        reader.children(element)
    elif len(label) > _LONGEST_COMMAND or _names_content(element):
        reader.block(element)
    else:
        reader.drop(element, "controls", "a button")


def _is_in_sentence(reader: Reader, element: Element) -> bool:
    """Whether text runs on after the button, perhaps outside the inline elements that wrap it."""
    for holder in (element, *element.iterancestors()):
        if holder.tag in BLOCK_TAGS:
            return holder.tag == "p" and bool(reader.spans) and not _COMMAND.match(text_of(element))
        if (holder.tail or "").strip():
            return bool(reader.spans) or not _COMMAND.match(text_of(element))
    return False


def _is_whole(button: Element, *tags: str) -> bool:
    parent = button.getparent()
    return parent is not None and parent.tag in tags and len(parent) == 1 and not (parent.text or "").strip()


def _names_content(button: Element) -> bool:
    unfolds = button.get("aria-expanded") and button.get("aria-haspopup", "false") == "false"
    is_choice = button.get("role") in ("tab", "radio", "option") or button.get("aria-checked")
    return bool(unfolds or is_choice or _UNFOLDS.search(f"{classes_of(button)} {button.get('id')}")) or has(
        button, "img", "p", *HEADINGS
    )


def _select(reader: Reader, element: Element) -> None:
    choices = [text for option in element.iter("option") if (text := text_of(option) or option.get("label"))]
    more = len(choices) - _OPTIONS_SHOWN
    summary = ", ".join(choices[:_OPTIONS_SHOWN]) + (f", … ({more} more)" if more > 0 else "")
    reader.text(f" {summary} ", element)


def _ligature(reader: Reader, element: Element) -> bool:
    """An icon font draws a word such as `arrow_forward` as one picture."""
    if len(element) or not re.fullmatch(r"\s*[a-z0-9_]+\s*", element.text or ""):
        return False
    reader.drop(element, "controls", "an icon")
    return True


def _field(reader: Reader, element: Element) -> None:
    """A field that cannot be edited is there to be read or copied."""
    if element.get("readonly") is not None and (text := (element.text or "").strip()):
        reader.add("code", element, text)
    else:
        reader.drop(element, "controls", "a form field")


RULES = [
    Rule(_button, tags="button"),
    Rule(_select, tags="select"),
    Rule(_field, tags="textarea datalist"),
    Rule(_ligature, tags="mat-icon md-icon", classes=r"^(?:material-(?:icons|symbols)|google-symbols)"),
]
