"""What an element's markup says that it is. These signs are the audit's own, so it can disagree with the selection."""

import re
from functools import lru_cache

from stylo_extract.audit.passages import TextPassage, lineage
from stylo_extract.audit.types import DifferenceKind
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.tree import HEADINGS, Element, classes_of, has, is_inside, names

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAVIGATION_ROLES = names("navigation search menu menubar toolbar tablist dialog alertdialog tooltip")
_OVERLAY_WORDS = names("modal popup dialog tooltip")
_ALERT_WORDS = names("alert admonition callout warning caution danger important note notice tip deprecated")
_PAGING_WORDS = names("breadcrumb breadcrumbs crumbs pagination pager paginator prev previous next")
_MENU_WORDS = _PAGING_WORDS | names("nav navbar navigation navheader navfooter menu toc skip toolbar topbar")
_WIDGET_WORDS = names(
    "share sharing social newsletter subscribe signup login cookie cookies consent gdpr related recommended"
    " recommendations promo cta feedback helpful search filter filters facets edit minicart"
)
_FOREIGN_WORDS = names("comment comments commentlist respond disqus signature ad ads advert advertisement sponsored")
_FRAME_WORDS = names("header masthead footer colophon copyright announcement")
_SIDE_WORDS = names("sidebar sphinxsidebar aside rail")
_TEXT_FIELDS = names("text email password search")
_LONGEST_PRICE_LINE = 120


def words_of(element: Element) -> frozenset[str]:
    """The words in its classes and id. A section's id is made from its heading, so it says nothing of its kind."""
    is_section = element.tag in ("section", "dt", *HEADINGS) or any(child.tag in HEADINGS for child in element[:2])
    identifier = element.get("id", "")[:100]
    return _words(
        classes_of(element) if is_section and identifier != "comments" else f"{classes_of(element)} {identifier}"
    )


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(text))


def is_navigation(element: Element) -> bool:
    """Whether it is navigation, or a box that opens over the page."""
    is_overlay = not _OVERLAY_WORDS.isdisjoint(words_of(element))
    return is_overlay or element.tag in ("nav", "dialog", "search") or element.get("role") in _NAVIGATION_ROLES


def is_site_frame(element: Element) -> bool:
    """Whether it is the site's header or footer. An article and a card have their own."""
    if element.get("role") in ("banner", "contentinfo"):
        return True
    is_named = element.tag in ("header", "footer") or not _FRAME_WORDS.isdisjoint(words_of(element))
    return is_named and not is_inside(element, "main", "article", "section", "blockquote", "figure", "li")


def is_named_menu(element: Element) -> bool:
    return not _MENU_WORDS.isdisjoint(words_of(element))


def is_paging(element: Element) -> bool:
    """Breadcrumbs and pagination, which the Markdown is meant to have."""
    return not _PAGING_WORDS.isdisjoint(words_of(element) | _words(element.get("aria-label", "")[:100]))


def is_widget(element: Element) -> bool:
    """Whether it is a share bar, a consent box, a sign-up form or the like. Each gives a visitor something to do."""
    if element.tag == "form":
        fields = element.iter("input", "textarea")
        return any(field.get("type", "text").lower() in _TEXT_FIELDS for field in fields)
    return not _WIDGET_WORDS.isdisjoint(words_of(element)) and (
        element.tag == "a" or has(element, "a", "button", "input")
    )


def is_foreign(element: Element) -> bool:
    """Whether it is named as readers' comments or an advertisement. Highlighted code has comments too."""
    is_named = not _FOREIGN_WORDS.isdisjoint(words_of(element))
    return is_named and element.tag != "span" and not is_inside(element, "pre", "code")


def is_footnotes(element: Element) -> bool:
    return not words_of(element).isdisjoint(("footnote", "footnotes")) or element.get("role") == "doc-endnotes"


def is_named_side_box(element: Element) -> bool:
    words = words_of(element)
    return not (_SIDE_WORDS.isdisjoint(words) and _WIDGET_WORDS.isdisjoint(words))


def is_side_box(element: Element) -> bool:
    return is_named_side_box(element) or element.tag == "aside" or element.get("role") == "complementary"


def is_control(element: Element) -> bool:
    return element.tag in ("button", "label", "legend") or element.get("role") in ("button", "tab")


def is_alert(element: Element) -> bool:
    words = words_of(element)
    is_named = not _ALERT_WORDS.isdisjoint(words) or {"version", "banner"} <= words
    return is_named or element.get("role") in ("alert", "note")


def kind_of(passage: TextPassage, within: Element) -> DifferenceKind:
    """What a passage is, going by the elements from its own up to `within`."""
    chain = lineage(passage.element)
    around = {element.tag for element in chain}
    chain = chain[: chain.index(within) + 1]
    tags = {element.tag for element in chain}
    if any(map(is_alert, chain)):
        return DifferenceKind.ALERT
    if "pre" in around:
        return DifferenceKind.CODE
    if not tags.isdisjoint(("table", "tr")) or any(element.get("role") in ("table", "row") for element in chain):
        return DifferenceKind.TABLE
    if is_price(passage):
        return DifferenceKind.PRICE
    if not tags.isdisjoint(("td", "th")):
        return DifferenceKind.CELL
    if not tags.isdisjoint(HEADINGS):
        return DifferenceKind.HEADING
    return DifferenceKind.PASSAGE if tags.isdisjoint(("li", "dt", "dd")) else DifferenceKind.LIST


def is_price(passage: TextPassage) -> bool:
    """Whether it is a short line with an amount of money, or a figure in an element that is named as a price."""
    if len(passage.text) > _LONGEST_PRICE_LINE:
        return False
    holders = lineage(passage.element)[:3]
    is_named = any("price" in words_of(holder) or holder.get("itemprop") == "price" for holder in holders)
    return has_price(passage.text) or (is_named and any(map(str.isdigit, passage.text)))
