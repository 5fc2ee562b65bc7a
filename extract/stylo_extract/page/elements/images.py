"""Images, at their real address."""

import re

from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import Element, tidy

_LAZY_SOURCES = ("data-src", "data-original", "data-lazy-src", "src")
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|\s+([\d.]+)[wx])?")
_ICON_PIXELS = 32


def _image(reader: Reader, element: Element) -> None:
    source = _source(element)
    sizes = [int(size) for side in ("width", "height") if (size := element.get(side, "")[:5]).isdecimal()]
    if sizes and max(sizes) <= _ICON_PIXELS:
        reader.drop(element, "images", "an icon or a tracking pixel")
    elif source:
        reader.inline("image", tidy(element.get("alt", "")), element, source)


def _source(image: Element) -> str | None:
    for name in _LAZY_SOURCES:
        if (source := image.get(name, "").strip()) and not source.startswith("data:"):
            return source
    picture = next(image.iterancestors("picture"), image)
    for offer in (image, *picture.iter("source")):
        if candidates := _CANDIDATE.findall(offer.get("srcset") or offer.get("data-srcset", "")):
            return str(candidates[-1][0])
    return None


RULES = [Rule(_image, tags="img")]
