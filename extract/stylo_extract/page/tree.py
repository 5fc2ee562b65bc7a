"""Small operations on the parsed tree."""

from lxml import etree

Element = etree._Element

_SHOWN_TEXT = etree.XPath(
    "descendant::text()[not(parent::script or parent::style or ancestor::template)]", smart_strings=False
)


def tidy(text: str) -> str:
    return " ".join(text.split())


def text_of(element: Element) -> str:
    """The element's text on one line, without its scripts and styles."""
    return tidy("".join(_SHOWN_TEXT(element)) if len(element) else element.text or "")


def has(element: Element, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def empty(element: Element) -> None:
    """Take everything out of an element. It stays in place, so its siblings keep their positions for selectors."""
    element.clear(keep_tail=True)
