"""Code blocks and code spans."""

import re
from collections.abc import Iterator
from itertools import islice

from stylo_extract.page.reader import Reader, Rule
from stylo_extract.page.tree import Element, has

_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight(?:-source)?)-([\w+#.-]+)")
_GUTTER = re.compile(r"(?:^|\s)(?:ln|lnt|linenos?|gutter|line-?number)(?:\s|$)")
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext"})


def _block(reader: Reader, element: Element) -> None:
    text = "".join(_pieces(element)).strip("\n").rstrip()
    if text:
        reader.add("code", element, text).language = _language(element)


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag == "br":
            yield "\n"
        elif child.tag not in ("button", "script", "style", "svg") and not _GUTTER.search(child.get("class", "")):
            yield from _pieces(child)
        yield child.tail or ""


def _language(block: Element) -> str:
    for element in (*block.findall("code")[:1], block, *islice(block.iterancestors(), 2)):
        if named := _LANGUAGE.search(element.get("class", "")):
            return "" if named[1] in _NO_LANGUAGE else named[1].lower()
    return ""


def _span(reader: Reader, element: Element) -> bool:
    if has(element, "pre", "a", "kbd"):
        return False
    reader.inline("code", "".join(_pieces(element)), element)
    return True


RULES = [Rule(_block, tags="pre xmp listing"), Rule(_span, tags="code kbd samp tt")]
