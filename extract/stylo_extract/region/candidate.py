"""Measures an element that may be boilerplate, for the rules in `boilerplate.py`."""

import re
from functools import cached_property
from itertools import accumulate, chain, islice

from lxml import etree

from stylo_extract.classify.block_stats import URL_PATTERNS
from stylo_extract.classify.markup import describe
from stylo_extract.common.hosts import split_url
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.tree import HEADINGS, Element, has, names, text_of

# Lengths of text, in characters.
LABEL = 40
PARAGRAPH = 200
SMALL_BOX = 600
LARGE_BOX = 3000

FEW_LINKS = 8
_MOST_ALERTS = 20
_SEE_ALSO = re.compile(r"\W*(?:see also|further reading|references|next steps|related (?!posts|products))", re.I)
_HAS_FIGURES = etree.XPath(
    "boolean(.//text()[translate(., '0123456789', '') != .]"
    "[not(ancestor::a or ancestor::label or parent::option or parent::script or parent::style)])"
)
_SENTENCE_END = re.compile(r"[.!?。]\s*$")
_NOT_AUTHORS = names("breadcrumb breadcrumbs pagination pager share social @toolbar @menu @menubar")


class PageFacts:
    """Where a page's heading and prose are, worked out once for all of its candidates."""

    def __init__(self, page: HtmlPage) -> None:
        self.page = page
        self.reasons: dict[Element, str | None] = {}  # why each candidate is boilerplate, if it is
        self._prose_starts: dict[Element, Element | None] = {}

    @cached_property
    def headings(self) -> dict[Element, Element]:
        """For each element that holds an H1, the first."""
        return {
            holder: heading
            for heading in reversed(list(self.page.body.iter("h1")))
            for holder in heading.iterancestors()
        }

    @cached_property
    def alerts(self) -> dict[Element, list[Element]]:
        """For each element that is or holds a warning or an alert, the first few."""
        found: dict[Element, list[Element]] = {}
        with_role = [element for element, role in self.page.attribute_values("role").items() if role == "alert"]
        for alert in self.page.mentioning(("warning", "admonition"), "class") + with_role:
            for holder in (alert, *alert.iterancestors()):
                if len(found.setdefault(holder, [])) < _MOST_ALERTS:
                    found[holder].append(alert)
        return found

    def prose_start(self, holder: Element) -> Element | None:
        """The `p` at which an element's text amounts to a paragraph, if it does."""
        if holder not in self._prose_starts:
            totals = accumulate(len(text_of(paragraph)) for paragraph in holder.iter("p"))
            reached = (
                paragraph for paragraph, total in zip(holder.iter("p"), totals, strict=True) if total > PARAGRAPH
            )
            self._prose_starts[holder] = next(reached, None)
        return self._prose_starts[holder]

    def precedes(self, first: Element | None, second: Element) -> bool:
        return first is not None and self.page.positions[first] < self.page.positions[second]

    @cached_property
    def is_thread(self) -> bool:
        url = split_url(self.page.url and self.page.url.lower())
        is_declared = self.page.schema.of_type("DiscussionForumPosting", "QAPage")
        return bool(is_declared or URL_PATTERNS["thread"].search(url.netloc + url.path))

    @cached_property
    def is_product(self) -> bool:
        return bool(self.page.schema.of_type("Product")) or self.page.meta.get("og:type") == "product"

    @cached_property
    def is_article(self) -> bool:
        is_declared = self.page.meta.get("og:type") == "article" or self.page.schema.of_type("Article", "BlogPosting")
        return bool(is_declared or URL_PATTERNS["article"].search(split_url(self.page.url).path))


class Candidate:
    """An element that may be boilerplate, with the measurements that the rules need."""

    def __init__(self, element: Element, facts: PageFacts) -> None:
        self.element = element
        self.facts = facts

    @cached_property
    def text(self) -> str:
        return text_of(self.element)

    @cached_property
    def links(self) -> list[Element]:
        return [link for link in self.element.iter("a") if link.get("href") is not None]

    @cached_property
    def prose(self) -> int:
        """The length of the text outside links and controls."""
        controls = [*self.links, *self.element.iter("button", "label", "select")]
        return max(0, len(self.text) - sum(len(text_of(control)) + 1 for control in controls))

    @property
    def is_mostly_links(self) -> bool:
        return self.prose <= max(LABEL, len(self.text) / 3) and self.prose < len(self.text) - 1

    @property
    def has_link_in_sentence(self) -> bool:
        paragraphs = (paragraph for paragraph in self.element.iter("p") if has(paragraph, "a"))
        return any(_SENTENCE_END.search(paragraph[-1].tail or "") for paragraph in paragraphs)

    @property
    def has_price(self) -> bool:
        return has_price(self.text)

    @property
    def is_see_also(self) -> bool:
        return any(map(_SEE_ALSO.match, (self.text[:LABEL], self.element.get("aria-label", ""))))

    @property
    def has_figures(self) -> bool:
        """Whether there are numbers outside the links and controls, such as a bare price or a telephone number."""
        return bool(_HAS_FIGURES(self.element))

    @property
    def is_authors_links(self) -> bool:
        """Whether links to other pages follow the page's heading as its content: a few, or nearly all that it has."""
        element = self.element
        if all(link.get("href", "")[:1] == "#" for link in self.links):
            return False
        headings = self.facts.headings
        near = (
            box for box in islice(element.iterancestors(), 3) if box.tag not in ("body", "html") and box in headings
        )
        holder = next(chain(element.iterancestors("main", "article"), near), None)
        if holder is None or not _NOT_AUTHORS.isdisjoint(describe(element).words):
            return False
        if not self.facts.precedes(headings.get(holder), element):
            return False
        is_few = len(self.links) <= FEW_LINKS and (element.tag != "nav" or has(element, *HEADINGS))
        return is_few or self.facts.prose_start(holder) is None

    def fields(self) -> set[str]:
        """The types of the form fields that a visitor fills in. An untyped one is known by its name."""
        found = {"textarea"} if has(self.element, "textarea") else set()
        for field in self.element.iter("input"):
            kind = field.get("type", "text").lower()
            name = field.get("name", "").lower()
            if kind == "text" and "email" in name:
                kind = "email"
            elif kind == "text" and (name in ("q", "s", "query") or "search" in name):
                kind = "search"
            found.add(kind)
        return found - {"hidden", "submit", "button", "image", "reset"}
