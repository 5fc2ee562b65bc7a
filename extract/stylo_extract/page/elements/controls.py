"""Buttons and form fields."""

from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import Element, has, text_of

_OPTIONS_SHOWN = 12


def _button(reader: Reader, element: Element) -> None:
    """A button's label is kept where it is part of the text: a heading, an accordion's question, a word in a line."""
    in_sentence = bool(reader.spans and (element.tail or "").strip())
    if reader.heading or in_sentence:
        reader.children(element)
    elif element.get("aria-expanded") or has(element, "img", "h2", "h3", "h4", "p") or len(text_of(element)) > 30:
        reader.block(element)
    else:
        reader.drop(element, "controls", "a button")


def _select(reader: Reader, element: Element) -> None:
    choices = [text for option in element.iter("option") if (text := text_of(option))]
    more = len(choices) - _OPTIONS_SHOWN
    summary = ", ".join(choices[:_OPTIONS_SHOWN]) + (f", … ({more} more)" if more > 0 else "")
    reader.text(f" {summary} ", element)


RULES = [
    Rule(_button, tags="button"),
    Rule(_select, tags="select"),
    Rule(lambda reader, element: reader.drop(element, "controls", "a form field"), tags="textarea datalist"),
]
