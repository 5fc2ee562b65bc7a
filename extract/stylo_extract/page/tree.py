"""Small operations on the parsed tree."""

from lxml import etree

Element = etree._Element


def names(words: str) -> frozenset[str]:
    return frozenset(words.split())


BLOCK_TAGS = names(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre search section summary table"
    " tbody td tfoot th thead tr ul"
)
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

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


def classes_of(element: Element) -> str:
    """Cut short, since callers remember what they make of it."""
    return element.get("class", "")[:400]


def empty(element: Element) -> None:
    """Take everything out of an element. It stays in place, so its siblings keep their positions for selectors."""
    element.clear(keep_tail=True)
