"""Small operations on the parsed tree."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element


def names(words: str) -> frozenset[str]:
    return frozenset(words.split())


BLOCK_TAGS = names(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre search section summary table"
    " tbody td tfoot th thead tr ul"
)
_LONGEST_CLASS_LIST = 400
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

# Controls, soft hyphens, zero-width spaces, direction overrides, and the tag characters that smuggle unseen text.
# Only a flag such as Scotland's has a use for those.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u202d\u202e\u2060\ufeff"
    r"\ufffe\uffff\ud800-\udfff\U000e0000-\U000e007f]"
    "|(\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)"
)
_NOT_A_LETTER = re.compile(r"[\W_]+")
_NOT_TEXT = ("script", "style", "template")


def tidy(text: str) -> str:
    # The space is the only white space that is printable, and most texts are tidy but for their ends.
    text = text.strip()
    return text if "  " not in text and text.isprintable() else " ".join(text.split())


def mentions(text: str, words: Iterable[str]) -> bool:
    """Several times quicker than a regular expression with the words as its alternatives."""
    return any(map(text.__contains__, words))


def printable(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub(r"\1", text)


def text_of(element: Element) -> str:
    """The element's text on one line, without its scripts and styles."""
    if not len(element):
        return "" if element.tag in ("script", "style") else tidy(element.text or "")
    if unread := list(element.iterdescendants(*_NOT_TEXT)):
        return tidy(_text_around(element, unread))
    return tidy(etree.tostring(element, method="text", encoding="unicode", with_tail=False))


def _text_around(element: Element, unread: list[Element]) -> str:
    """Walks only the elements that hold an unread one, and leaves all others to lxml."""
    holders = {element, *unread}
    for each in unread:
        for holder in each.iterancestors():
            if holder in holders:
                break
            holders.add(holder)
    pieces: list[str] = []
    _collect_text(element, holders, pieces)
    return "".join(pieces)


def _collect_text(element: Element, holders: set[Element], pieces: list[str]) -> None:
    if element.tag not in _NOT_TEXT:
        pieces.append(element.text or "")
        for child in element:
            if child in holders:
                _collect_text(child, holders, pieces)
                pieces.append(child.tail or "")
            else:
                pieces.append(etree.tostring(child, method="text", encoding="unicode"))


def has(element: Element, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def is_small(element: Element, parts: int) -> bool:
    """Whether it is made of fewer elements than this. Handlers ask before they read the text of a box around them."""
    return next(islice(element.iter(), parts - 1, None), None) is None


def is_inside(element: Element, *tags: str) -> bool:
    return next(element.iterancestors(*tags), None) is not None


def adjacent(element: Element) -> list[Element]:
    """The siblings directly before and after the element."""
    return [sibling for sibling in (element.getprevious(), element.getnext()) if sibling is not None]


def is_question(text: str) -> bool:
    """Whether the text is a question, perhaps with a sign after it that shows that it unfolds."""
    return re.search(r"\w\W{0,2}[?？؟]\W{0,4}$", text[-10:]) is not None


def classes_of(element: Element) -> str:
    """The class attribute, truncated because callers use it as a cache key."""
    return (element.get("class") or "")[:_LONGEST_CLASS_LIST]


def tag_of(element: Element) -> str:
    """The tag, typed as a string. Only comments have other tags, and the parser removes them."""
    return element.tag  # type: ignore[return-value]


def empty(element: Element) -> None:
    """Take everything out of an element. It stays in place, so its siblings keep their positions for selectors."""
    element.clear(keep_tail=True)


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return _NOT_A_LETTER.sub("", text.casefold())
