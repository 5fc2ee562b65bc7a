"""Buttons, form fields and icon fonts."""

import re
from itertools import takewhile

from stylo_extract.blocks.builder import BlockBuilder, ElementRule, skip
from stylo_extract.blocks.elements.icons import read_icon
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, classes_of, has, is_question, text_of

_OPTIONS_SHOWN = 12
_LONGEST_COMMAND = 30
_UNFOLDS = re.compile(r"accordion|faq|question|collaps", re.I)
_COMMAND = re.compile(
    r"\W*(?:(?:read|show|see|view|load) (?:more|less|all)|copy|copied|close|menu|share|toggle|(?:show|hide)$)\b", re.I
)
# A label that starts so is neither a heading nor a choice.
_ACTION = re.compile(
    r"\W*(?:accept|add|apply|back|book|buy|cancel|clear|compare|continue|decline|(?:de|in)crease|delete|download|edit"
    r"|filters?|follow|get|hide|like|log|next|ok|open|play|prev|previous|print|quick|reject|remove|reply|report|reset"
    r"|save|search|send|shop|show|sign|skip|sort|submit|subscribe|view|vote|wishlist)\b",
    re.I,
)
_ICON_FONTS = r"^(?:material-(?:icons|symbols)|google-symbols)"
_CHOICES = re.compile(r"swatch|variant|variation|option|size|colou?r|radiogroup", re.I)


def _button(builder: BlockBuilder, element: Element) -> None:
    """A button's label is kept where it is part of the text: a heading, an accordion's question, a word in a line."""
    label = text_of(element)
    in_sentence = _is_in_sentence(builder, element)
    if builder.is_marked(element):
        (builder.children if in_sentence else builder.block)(element)
    elif not in_sentence and (choices := _choices(builder, element)):
        builder.overrides.update(dict.fromkeys(choices, skip))
        if len(labels := list(dict.fromkeys(choices.values()))) > 1:
            _summarise(builder, element, labels)
        else:
            builder.drop(element, "controls", "buttons that all say the same")
    elif len(label) <= _LONGEST_COMMAND and _COMMAND.match(label) and not in_sentence:
        builder.drop(element, "controls", "a button")
    elif (builder.heading and label) or in_sentence or _is_whole(element, "th", "td", "dt", "summary"):
        builder.children(element)
    elif _says_something(label) or _names_content(element) or _heads_text(element, label):
        builder.block(element)
    else:
        builder.drop(element, "controls", "a button")


def _says_something(label: str) -> bool:
    return len(label) > _LONGEST_COMMAND or is_question(label) or has_price(label)


def _is_in_sentence(builder: BlockBuilder, element: Element) -> bool:
    """Whether text runs on after the button, perhaps outside the inline elements that wrap it."""
    for holder in (element, *element.iterancestors()):
        if holder.tag in BLOCK_TAGS:
            return holder.tag == "p" and bool(builder.spans) and not _COMMAND.match(text_of(element))
        if (holder.tail or "").strip():
            return bool(builder.spans) or not _COMMAND.match(text_of(element))
    return False


def _is_whole(button: Element, *tags: str) -> bool:
    parent = button.getparent()
    is_alone = button.getprevious() is None and button.getnext() is None  # `len` would count every sibling
    return parent is not None and parent.tag in tags and is_alone and not (parent.text or "").strip()


def _names_content(button: Element) -> bool:
    unfolds = button.get("aria-expanded") and button.get("aria-haspopup", "false") == "false"
    is_choice = button.get("role") in ("tab", "radio", "option") or button.get("aria-checked")
    is_named = _UNFOLDS.search(f"{classes_of(button)} {button.get('id')}")
    return bool(unfolds or is_choice or is_named) or has(button, "img", "p", *HEADINGS)


def _is_name(label: str) -> bool:
    return any(map(str.isalnum, label)) and not (_COMMAND.match(label) or _ACTION.match(label))


def _heads_text(button: Element, label: str) -> bool:
    """Whether the button opens its box, or follows another such pair, and has running text under it."""
    text = button.getnext()
    earlier = button.getprevious()
    if text is None or text.tag not in ("div", "p", "section") or button.get("type") == "submit" or not _is_name(label):
        return False
    if earlier is not None and earlier.tag not in HEADINGS and _lone_button(earlier.getprevious()) is None:
        return False
    linked = sum(len(text_of(link)) for link in text.iter("a"))
    return not has(text, "button", "input", "select") and len(text_of(text)) > 2 * linked


def _lone_button(item: Element | None) -> Element | None:
    """The button that an element is, or that is all it holds."""
    inner = None if item is None else next(iter(item), None)
    if inner is not None and _is_whole(inner, "li", "div", "span") and not (inner.tail or "").strip():
        item = inner
    return item if item is not None and item.tag == "button" else None


def _choices(builder: BlockBuilder, first: Element) -> dict[Element, str]:
    """The run of buttons that starts here, with their labels, if they are a product's sizes or the like."""
    parent = first.getparent()
    item = parent if parent is not None and _lone_button(parent) is first else first
    group = item.getparent()
    if group is None or first.get("role") == "tab" or _lone_button(item.getprevious()) is not None:
        return {}
    above = next((side for side in (item.getprevious(), group.getprevious()) if side is not None), None)
    is_labelled = above is not None and above.tag in ("legend", "label")
    is_field = is_labelled or _CHOICES.search(f"{classes_of(group)} {group.get('role')}")
    caption = (group.text or "").strip() or ("" if above is None else text_of(above))
    if not is_field and (not 0 < len(caption) <= _LONGEST_COMMAND or is_question(caption)):
        return {}
    run = takewhile(lambda button: button is not None, map(_lone_button, item.itersiblings()))
    labels = {
        # A colour's swatch has a name and no text.
        button: text_of(button) or (button.get("aria-label") or button.get("title", "") if is_field else "")
        for button in (first, *run)
        if button is not None and builder.is_readable(button)
    }
    named = {b: label for b, label in labels.items() if _is_name(label) and len(label) <= _LONGEST_COMMAND}
    return named if first in named and len(named) > 1 else {}


def _select(builder: BlockBuilder, element: Element) -> None:
    choices = [text for option in element.iter("option") if (text := text_of(option) or option.get("label"))]
    _summarise(builder, element, choices)


def _summarise(builder: BlockBuilder, element: Element, choices: list[str]) -> None:
    more = len(choices) - _OPTIONS_SHOWN
    summary = ", ".join(choices[:_OPTIONS_SHOWN]) + (f", … ({more} more)" if more > 0 else "")
    builder.text(f" {summary} ", element)


def _ligature(builder: BlockBuilder, element: Element) -> bool:
    """An icon font draws a word such as `arrow_forward` as one picture."""
    if len(element) or not re.fullmatch(r"\s*[a-z0-9_]+\s*", element.text or ""):
        return False
    return read_icon(builder, element, "", text_of(element)) or builder.drop(element, "controls", "an icon")


def _field(builder: BlockBuilder, element: Element) -> None:
    """Keep a read-only field as code, since it is there to be copied."""
    is_read = element.get("readonly") is not None or builder.is_marked(element)
    if is_read and (text := (element.text or "").strip()):
        builder.add("code", element, text)
    else:
        builder.drop(element, "controls", "a form field")


def _input(builder: BlockBuilder, element: Element) -> bool:
    is_read = element.get("readonly") is not None or builder.is_marked(element)
    if not is_read or element.get("type", "text").lower() in ("hidden", "password", "checkbox", "radio"):
        return False
    if value := element.get("value", "").strip():
        builder.space()
        builder.inline("code", value, element)
    return True


RULES = [
    ElementRule(_button, tags="button"),
    ElementRule(_select, tags="select"),
    ElementRule(_field, tags="textarea datalist"),
    ElementRule(_input, tags="input"),
    ElementRule(_ligature, tags="mat-icon md-icon", classes=_ICON_FONTS, keywords="material symbols"),
]
