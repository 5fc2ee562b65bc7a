"""Where a page's content and boilerplate are, from its markup and from how much text each element holds."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from stylo_extract.audit import markup
from stylo_extract.audit.passages import TextPassage, common_ancestor, lineage
from stylo_extract.dom.tree import Element, has

_KEPT_SHARE = 0.2  # of an element's text. With more in the Markdown, its tag or name does not excuse the rest
_MAIN_SHARE = 0.6  # of the page's prose. An element with more is the page's body, whatever it is called
_SHORTEST_BODY = 400
_MENU_LABELS = 150  # bytes that a menu may have besides its links, such as the titles of this page and the next


def sizes_by_element(sizes: Iterable[tuple[Element, int]]) -> Counter[Element]:
    """Adds each size to its element and to all the ancestors."""
    totals = Counter[Element]()
    for element, size in sizes:
        for holder in lineage(element) if size else ():
            totals[holder] += size
    return totals


class PageMap:
    """Answers questions about the elements of one page, given its passages and those of them that were kept."""

    def __init__(self, body: Element, shown: list[TextPassage], kept: Iterable[TextPassage]) -> None:
        kept = list(kept)
        self.body = body
        self.size = sizes_by_element((passage.element, passage.size) for passage in shown)
        self.link_size = sizes_by_element((passage.element, passage.link_size) for passage in shown)
        self.kept_size = sizes_by_element((passage.element, passage.size) for passage in kept)
        self._titles = {holder for title in body.iter("h1") if title in self.kept_size for holder in lineage(title)}
        self._mains = {element for element in self.size if element.tag == "main" or element.get("role") == "main"}
        self._around_main = {holder for main in self._mains for holder in lineage(main)}
        prose = [passage.element for passage in kept if 2 * passage.link_size < passage.size]
        self._around_prose = self._outermost_wrapper(common_ancestor(prose or [body]))
        self.is_boilerplate = cache(self._is_boilerplate)

    def _outermost_wrapper(self, element: Element) -> Element:
        """The largest element below the body that holds the same text, such as the table of a `tbody`."""
        same = (at for at in lineage(element)[1:-2] if self.size[at] == self.size[element])
        return [element, *same][-1]

    def _is_links_and_labels(self, element: Element) -> bool:
        has_links = self.link_size[element] or has(element, "a")  # an arrow's picture has no text
        return bool(has_links) and self._prose_size(element) < max(self.link_size[element], _MENU_LABELS)

    def is_wrapper(self, element: Element) -> bool:
        """Whether it holds the page's content, so that a name such as `has-sidebar` means nothing."""
        prose = self._prose_size(element)
        is_body = prose > max(_SHORTEST_BODY, _MAIN_SHARE * self._prose_size(self.body)) and not self._mains
        return is_body or element in self._around_main or element in self._titles or element.tag in ("body", "html")

    def is_beside_main(self, element: Element) -> bool:
        return bool(self._mains) and element not in self._around_main and not self.is_in_content(element)

    def _prose_size(self, element: Element) -> int:
        return self.size[element] - self.link_size[element]

    def _is_boilerplate(self, element: Element) -> bool:
        """Whether its own markup says so."""
        is_menu = markup.is_named_menu(element) and self._is_links_and_labels(element)
        tests = (markup.is_navigation, markup.is_site_frame, markup.is_widget, markup.is_foreign)
        return not self.is_wrapper(element) and (is_menu or any(test(element) for test in tests))

    def dropped_boilerplate_around(self, element: Element) -> list[Element]:
        holders = lineage(element)
        return [at for at in holders if self.kept_size[at] <= _KEPT_SHARE * self.size[at] and self.is_boilerplate(at)]

    def is_in_side_box(self, element: Element) -> bool:
        return any(
            markup.is_side_box(at) and not (self.kept_size[at] or self.is_wrapper(at)) for at in lineage(element)
        )

    def is_in_content(self, element: Element) -> bool:
        """Whether it is in `main`, or on a page without one, among the text that was kept."""
        holders = lineage(element)
        if self._mains:
            return not self._mains.isdisjoint(holders)
        if any(holder.tag == "article" and self.kept_size[holder] for holder in holders):
            return True
        if self._around_prose is not self.body:
            return self._around_prose in holders or self._around_prose.getparent() is element.getparent()
        # Where the text is spread over the whole body, a box of its own may as well be a header or a footer.
        is_loose = element.getparent() is self.body and not has(element, "div", "a")
        return is_loose or any(self.kept_size[holder] for holder in holders[:-2])
