"""CSS selectors, matched as a browser would."""

import re
from functools import lru_cache

from cssselect import HTMLTranslator, SelectorError
from lxml import etree

from stylo_extract.page.tree import Element

_NAMES_TBODY = re.compile(r"(?<![\w.#-])tbody(?![\w-])", re.I)
_SIMPLE = re.compile(r"#([\w-]+)|([a-z][a-z0-9]*)\.([\w-]+)")
_HAS_ID = etree.XPath("boolean(id($name))")


@lru_cache(maxsize=4096)
def compile_selector(css: str) -> etree.XPath:
    """Raises a ValueError that says what is wrong with the selector."""
    try:
        path = etree.XPath(HTMLTranslator().css_to_xpath(css))
        path(etree.Element("html"))  # A namespace prefix fails only when it is evaluated.
    except (SelectorError, etree.XPathError, ValueError, RecursionError) as error:
        fix = "write CSS, not XPath" if css.startswith("/") else "write one such as 'article' or '#main .post'"
        raise ValueError(f"{css!r:.80} is not a usable CSS selector ({str(error).rstrip('.'):.80}); {fix}") from None
    return path


def find(root: Element, css: str) -> list[Element]:
    found: list[Element] = compile_selector(css)(root)
    if _NAMES_TBODY.search(css) and _add_implied_bodies(root):
        found = compile_selector(css)(root)
    return found


class Presence:
    """Says whether selectors match. An `#id` or a `tag.class` that is absent costs no search of its own."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._classes: dict[str, str] = {}

    def of(self, css: str) -> bool:
        if simple := _SIMPLE.fullmatch(css):
            identifier, tag, name = simple.groups()
            if identifier:
                return bool(_HAS_ID(self._root, name=identifier))
            if tag not in self._classes:
                self._classes[tag] = " ".join([element.get("class", "") for element in self._root.iter(tag)])
            if name not in self._classes[tag]:
                return False
        return bool(find(self._root, css))


def _add_implied_bodies(root: Element) -> bool:
    """A browser puts bare rows into a tbody, so selectors copied from its inspector name one."""
    rows = root.xpath("//table/tr")
    for row in rows:
        body = row.getprevious()
        if body is None or body.tag != "tbody" or body.get("data-implied") is None:
            row.addprevious(body := etree.Element("tbody", {"data-implied": ""}))
        body.append(row)
    return bool(rows)
