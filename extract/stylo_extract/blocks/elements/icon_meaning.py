"""Finds the icons in an element, and reads what each means from its label, its names and its shape."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from urllib.parse import unquote

from lxml import etree

from stylo_extract.blocks.builder import BlockBuilder
from stylo_extract.blocks.elements.icon_colours import colour_of, named_colour
from stylo_extract.blocks.elements.icon_names import (
    ICON_SETS,
    ICON_WORDS,
    answer,
    character_sign,
    is_description,
    label_sign,
    markup_sign,
    name_words,
    named_sign,
)
from stylo_extract.blocks.elements.icon_shapes import Shape, Sign, drawn_sign, shapes_of
from stylo_extract.blocks.elements.image_sources import image_source, is_icon_sized
from stylo_extract.dom.tree import Element, classes_of, mentions, names, tag_of, text_of, tidy
from stylo_extract.dom.visibility import is_for_screen_readers, is_hidden, may_be_hidden

LIGATURE_CLASS = r"^(?:material-(?:icons|symbols)|google-symbols)"
LIGATURE_TAGS = names("mat-icon md-icon")
NAME_ATTRIBUTES = ("data-icon", "data-lucide", "data-feather", "icon", "uk-icon", "fonticon", "svgicon", "data-testid")

_LIGATURE = re.compile(r"\s*+[a-z0-9_]++\s*+")
_VISIBLE = re.compile("[^\\s\u200b\ue000-\uf8ff]")  # an icon font's own characters are in the private use area
_WITHOUT_TEXT = names("svg script style template noscript")
_GLYPH_TAGS = names("i span em div b")
_MARKER_CLASS = re.compile("icon|dot|circle|bullet|indicator|rounded-full|(?<![a-z])(?:fa|bi|mark)(?![a-z])", re.I)
_HASH = re.compile(r"^[0-9a-f]{8,32}_|[.-][0-9a-f]{6,32}$")
_LOOK_ATTRIBUTES = names("class style src d points fill stroke r x1 y1 x2 y2 transform")
_LONGEST_LABEL = 80
_LONGEST_DATA_URI = 5000
_MOST_PARTS = 40
_MOST_DRAWINGS = 200


@dataclass(eq=False)
class Icon:
    """An icon and the elements around it, innermost first. Most are decoration, so each fact is read on demand."""

    element: Element
    wrappers: list[Element]
    _drawn_sign: Callable[[Element], Sign | None]

    @cached_property
    def label(self) -> str:
        """What the page tells screen readers."""
        return next(filter(None, map(_label, (self.element, *self.wrappers))), "")

    @cached_property
    def sign(self) -> Sign | None:
        """A class such as `check-icon` may be on the ticks and the crosses alike, so a shape counts for more."""
        return (
            answer(self.label)
            or self._drawn_sign(self.element)
            or next(filter(None, map(named_sign, self.names)), None)
            or character_sign((self.element.text or "").strip())
            or markup_sign(self.element)
            or label_sign(self.label)
            or next(filter(None, map(markup_sign, self.wrappers)), None)
        )

    @cached_property
    def names(self) -> list[str]:
        return own_names(self.element)

    @cached_property
    def name(self) -> str:
        """What its icon set calls it, such as "lock"."""
        classes = classes_of(self.element).split()
        from_sets = (name for name in classes if name.startswith("icon-") or name.partition("-")[0] in ICON_SETS)
        for name in (*self.names, *from_sets):
            words = [word for word in name_words(name) if word not in ICON_WORDS]
            if 0 < len(words) <= 3 and len(words[0]) > 2 and not any(map(str.isdigit, name)):
                return " ".join(words)
        return ""

    @cached_property
    def colour(self) -> str:
        return colour_of([*islice(self.element.iter(), 6), *self.wrappers]) or named_colour(" ".join(self.names))

    @cached_property
    def look(self) -> int:
        """Equal for icons that are drawn alike."""
        parts = islice(self.element.iter(), _MOST_PARTS)
        drawn = [(part.tag, *(pair for pair in part.items() if pair[0] in _LOOK_ATTRIBUTES)) for part in parts]
        return hash((self.element.text, self.colour, *self.names, *drawn))

    @property
    def is_certain(self) -> bool:
        """False for an empty element that may draw nothing."""
        is_drawn = self.element.tag not in _GLYPH_TAGS or _MARKER_CLASS.search(classes_of(self.element))
        return bool(is_drawn or self.label or self.sign or self.name)


class IconReader:
    """Reads the icons of one page."""

    def __init__(self, builder: BlockBuilder) -> None:
        self._page = builder.page
        self._may_be_hidden = builder.page.shared(may_be_hidden)
        self._shows_text: dict[Element, bool] = {}
        self.opened: set[Element] = set()  # hidden, but read since a visitor can open them
        self._icons: dict[Element, list[Icon]] = {}
        self._symbols: dict[Element, tuple[Shape, ...]] = {}
        self._drawings: set[tuple[Shape, ...]] = set()

    def shows_text(self, element: Element) -> bool:
        """Whether a sighted visitor reads any text in the element."""
        if (shows := self._shows_text.get(element)) is None:
            shows = element.tag not in _WITHOUT_TEXT and (is_text(element.text) or self._children_show_text(element))
            shows = shows and not (is_ligature(element) or self.is_hidden(element))
            self._shows_text[element] = shows
        return shows

    def icons_in(self, box: Element) -> list[Icon]:
        """The icons in an element that shows no text."""
        if box not in self._icons:
            found = list(islice(self._find(box, []), _MOST_PARTS))
            # What the outer wrappers say belongs to an icon only if it is the only one.
            levels = 3 if len(found) == 1 else 1
            self._icons[box] = [Icon(icon, wrappers[:levels], self._drawn_sign) for icon, wrappers in found]
        return self._icons[box]

    def is_hidden(self, element: Element) -> bool:
        return element in self._may_be_hidden and element not in self.opened and is_hidden(element, self._page.sheet)

    def opens(self, element: Element) -> bool:
        """Count a hidden element that the builder is inside as shown. True if it then shows text."""
        if not self.is_hidden(element):
            return False
        self.opened.add(element)
        del self._shows_text[element]
        return self.shows_text(element)

    def _children_show_text(self, element: Element) -> bool:
        for child in element:  # noqa: SIM110 (a generator is slower, and this runs for many elements)
            if is_text(child.tail) or self.shows_text(child):
                return True
        return False

    def _find(self, element: Element, wrappers: list[Element]) -> Iterator[tuple[Element, list[Element]]]:
        """Each icon with the elements around it, innermost first."""
        if self.is_hidden(element) or element.tag in ("script", "style", "template", "noscript"):
            return
        is_empty = True
        for child in () if element.tag == "svg" else islice(element, _MOST_PARTS):
            for found in self._find(child, [element, *wrappers[:2]]):
                is_empty = False
                yield found
        if is_empty and _may_be_icon(element):
            yield element, wrappers

    def _shapes(self, icon: Element) -> tuple[Shape, ...]:
        if icon.tag == "img":
            return _embedded_shapes(icon.get("src", ""))
        if icon.tag != "svg":
            return ()
        reference = _reference(icon)
        if not reference.startswith("#") or (symbol := self._page.by_id(reference[1:])) is None:
            return shapes_of(icon)
        if symbol not in self._symbols:
            self._symbols[symbol] = shapes_of(symbol)
        return self._symbols[symbol]

    def _drawn_sign(self, icon: Element) -> Sign | None:
        if not (shapes := self._shapes(icon)):
            return None
        if len(self._drawings) < _MOST_DRAWINGS:
            self._drawings.add(shapes)
        return drawn_sign(shapes) if shapes in self._drawings else None


def is_text(text: str | None) -> bool:
    return text is not None and _VISIBLE.search(text) is not None


def is_ligature(element: Element) -> bool:
    """An icon font draws a word such as `arrow_forward` as one picture."""
    is_font = element.tag in LIGATURE_TAGS or _has_ligature_class(classes_of(element))
    return is_font and not len(element) and _LIGATURE.fullmatch(element.text or "") is not None


@lru_cache(maxsize=4096)
def _has_ligature_class(classes: str) -> bool:
    return any(re.match(LIGATURE_CLASS, name) for name in classes.split())


def is_spoken_denial(element: Element) -> bool:
    """Whether text for screen readers says that a list's item is not included."""
    in_item = any(holder.tag == "li" for holder in islice(element.iterancestors(), 2))
    return in_item and not len(element) and text_of(element).lower().startswith(("not included", "excluded"))


def _may_be_icon(element: Element) -> bool:
    if element.tag == "svg" or "icon" in tag_of(element):
        return True
    if element.tag == "img":
        return is_icon_sized(element) or is_picture_of_a_sign(element, image_source(element))
    is_styled = element.tag in _GLYPH_TAGS and any(map(element.get, ("class", "style", *NAME_ATTRIBUTES)))
    return is_styled or bool(element.tag not in ("a", "input") and (markup_sign(element) or _label(element)))


def is_picture_of_a_sign(image: Element, source: str) -> bool:
    """An icon's size is often left to the style sheet."""
    name = _file_name(source) if mentions(source[-200:], (".svg", ".png", ".gif", ".webp")) else ""
    if 0 < len(name) < 30 and named_sign(name) and is_description(name.strip("0123456789()-_ ")):
        return True
    label = image.get("alt", "").strip()
    if len(label) < 20 and (answer(label) or label_sign(label)):
        return True
    return not source and image.get("src", "").startswith("data:image/svg")


def _label(element: Element) -> str:
    label = element.get("aria-label") or element.get("alt") or element.get("title")
    if not label and element.tag == "svg":
        label = next((title.text for title in element.iterchildren("title")), "")
    elif not label:
        label = next((text_of(part) for part in islice(element, 4) if is_for_screen_readers(part)), "")
    return tidy(label) if label and len(label) <= _LONGEST_LABEL else ""


def _reference(drawing: Element) -> str:
    use = next(drawing.iter("use"), None)
    return "" if use is None else use.get("href") or use.get("xlink:href", "")


def _file_name(url: str) -> str:
    """The name of a file, or of a symbol in one, without the hash that a build tool adds."""
    path, _, fragment = url[-200:].partition("#")
    name = path.partition("?")[0].rpartition("/")[2]
    return fragment or _HASH.sub("", unquote(name.rpartition(".")[0] or name))


def own_names(icon: Element) -> list[str]:
    """What the icon is called, other than by its classes. An icon set's prefix, as in `mdi:check`, is cut off."""
    tag = tag_of(icon)
    given = [value for name, value in icon.items() if name in NAME_ATTRIBUTES or (name == "name" and "icon" in tag)]
    if tag in ("img", "svg"):
        given.insert(0, _file_name(image_source(icon) if tag == "img" else _reference(icon)))
    elif icon.text and is_ligature(icon):
        given.insert(0, text_of(icon))
    return [name[-60:].rpartition(":")[2] for name in given if name]


def _embedded_shapes(source: str) -> tuple[Shape, ...]:
    """The shapes of an SVG in a data URI."""
    if not source.startswith("data:image/svg") or len(source) > _LONGEST_DATA_URI:
        return ()
    kind, _, data = source.partition(",")
    with suppress(ValueError, etree.LxmlError):
        root = etree.HTML(base64.b64decode(data) if kind.endswith("base64") else unquote(data).encode())
        return () if root is None else shapes_of(root)
    return ()
