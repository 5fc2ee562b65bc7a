"""Finds the boilerplate inside a content region, by fixed rules that look at this page alone.

A tag or a class name only makes an element a candidate. It is removed when what it holds agrees: a menu must be
mostly links, and a consent dialog must speak of cookies.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lxml import etree

from stylo_extract.blocks.commands import names_stock_state
from stylo_extract.classify.markup import BIT, describe
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.titles import declared_titles, site_heading_key
from stylo_extract.dom.tree import HEADINGS, Element, has, is_inside, names, tag_of, text_key, text_of
from stylo_extract.region.candidate import (
    FEW_LINKS,
    LABEL,
    LARGE_BOX,
    PARAGRAPH,
    SMALL_BOX,
    Candidate,
    PageFacts,
)

# A term, a cell or a phrase is never boilerplate for its name, which in a manual is often that of a function.
_BOXES = names("aside details dialog div fieldset footer form header ins label li menu nav ol search section table ul")
_NOT_SEARCHED = names("pre code svg math script style template noscript select p h1 h2 h3 h4 h5 h6")
_COOKIES = re.compile(r"cookie|consent|privacy", re.I)
_ACCEPT = re.compile(r"\W*(?:i )?(?:accept|agree|allow|ok\b|got it)", re.I)
_SHARE_TARGET = re.compile(r"^(?:#|$|javascript:|mailto:\?|whatsapp:)|share|intent|[?&](?:u|url|text|link)=", re.I)
_SHARE_LABEL = re.compile(r"share (?:on|by|via|to|this)\b", re.I)
_SIGN_UP_WORDS = names("newsletter subscribe respond")
_TEXT_FIELDS = names("text email password search tel url")
_COPYRIGHT = re.compile(r"©|copyright|rights reserved|powered by", re.I)
_ADVERTISEMENT = re.compile(r"\W*(?:advertisement|sponsored)", re.I)
_SLIDE_COUNT = re.compile(r"\W*\d\d?\s*(?:/\s*of|/|of)\s*\d\d?\W*")
_HAS_COMMENTS = etree.XPath("boolean(.//time | .//form | .//*[contains(@class, 'omment') or contains(@id, 'omment')])")
_HAS_BLOG_LIST = etree.XPath("boolean(descendant-or-self::ol[@class = 'comment-list' or @class = 'commentlist'])")


def _is_navigation(box: Candidate) -> bool:
    return box.prose < max(PARAGRAPH, len(box.text) / 2) and not (box.is_see_also or box.is_authors_links)


def _is_menu(box: Candidate) -> bool:
    has_cards = len(box.text) > LABEL * len(box.links) or (has(box.element, "img") and is_inside(box.element, "main"))
    is_content = has_cards or box.is_see_also or box.has_price
    return box.is_mostly_links and not (is_content or box.has_figures or box.is_authors_links)


def _is_site_header(box: Candidate) -> bool:
    if box.element.get("role") != "banner" and is_inside(box.element, "main", "article", "section"):
        return False
    headings = (heading for heading in box.element.iter("h1", "h2") if not has(heading, "a", "img"))
    has_headline = any(text_key(text_of(heading)) != site_heading_key(box.facts.page) for heading in headings)
    return bool(box.links) and box.is_mostly_links and not has_headline


def _is_named_header(box: Candidate) -> bool:
    """Cards and posts have headers too, but they come after the page's heading."""
    heading = box.facts.headings.get(box.facts.page.body)
    is_first = heading is not None and box.facts.precedes(box.element, heading)
    return is_first and box.element not in box.facts.headings and len(box.links) > 2 and _is_site_header(box)


def _is_site_footer(box: Candidate) -> bool:
    if is_inside(box.element, "article", "blockquote", "figure", "li") or box.prose > LARGE_BOX:
        return False
    if has(box.element, "address") and len(box.links) <= 2 and not _COPYRIGHT.search(box.text):
        return False
    is_landmark = box.element.tag == "footer" and not is_inside(box.element, "main", "section")
    return is_landmark or box.element.get("role") == "contentinfo" or bool(_COPYRIGHT.search(box.text))


def _is_sidebar(box: Candidate) -> bool:
    is_related = "related" in describe(box.element).words and is_inside(box.element, "main")
    if is_related or box.is_see_also or box.has_price or is_inside(box.element, "article"):
        return False
    most_links = FEW_LINKS if is_inside(box.element, "main") else 3
    return len(box.links) > most_links and box.prose < len(box.text) / 2


def _is_form(box: Candidate) -> bool:
    """A form with text of its own stays, unless it is named for a newsletter or for commenting."""
    if box.fields().isdisjoint(("search", "email", "password", "textarea")):
        return False
    is_named = not _SIGN_UP_WORDS.isdisjoint(describe(box.element).words)
    is_bare = box.prose < SMALL_BOX if is_named else box.prose < 2 * LABEL and not box.has_figures
    is_sold_out = any(names_stock_state(text_of(button)) for button in box.element.iter("button"))
    return is_bare and not (box.has_price or is_sold_out or has(box.element, "pre", "table"))


def _is_quantity_field(box: Candidate) -> bool:
    """The field in which a buyer enters how many. A limit or a stock level beside it stays."""
    has_field = has(box.element, "select") or any(field.get("value") == "1" for field in box.element.iter("input"))
    says_more = box.has_figures or box.has_price or names_stock_state(box.text)
    return has_field and box.prose < LABEL and not says_more and not is_inside(box.element, "td")


def _is_slide_counter(box: Candidate) -> bool:
    return len(box.text) < LABEL and _SLIDE_COUNT.fullmatch(box.text) is not None and not has(box.element, "img")


def _is_field_label(box: Candidate) -> bool:
    """The name of an empty field. That of a choice, such as a size, says what is on offer."""
    field = next(box.element.iter("input", "textarea"), None)
    field = box.facts.page.by_id(box.element.get("for")) if field is None else field
    if field is None or field.tag not in ("input", "textarea") or field.get("value") or text_of(field):
        return False
    return field.get("type", "text").lower() in _TEXT_FIELDS and len(box.text) < LABEL and not box.has_price


def _is_filter(box: Candidate) -> bool:
    choices = len(box.links) + sum(1 for _ in box.element.iter("input", "option", "button"))
    has_controls = has(box.element, "input", "select", "button")
    return has_controls and len(box.text) < LABEL * choices and not has(box.element, "img", "table", "pre")


def _is_row_of_controls(box: Candidate) -> bool:
    labels = [len(text_of(control)) + 1 for control in box.element.iterdescendants("a", "button", "iframe")]
    is_short = len(box.text) < min(sum(labels) + LABEL, SMALL_BOX)
    return 0 < max(labels, default=0) <= LABEL and is_short and not box.has_price and not has(box.element, "code")


def _is_share_bar(box: Candidate) -> bool:
    """Links to the site's own pages are about something else, such as a company's shares."""
    return _is_row_of_controls(box) and all(map(_may_share, box.links))


def _may_share(link: Element) -> bool:
    target = link.get("href", "")
    return bool("//" in target or _SHARE_TARGET.search(target) or _SHARE_LABEL.match(text_of(link)))


def _is_social_bar(box: Candidate) -> bool:
    """Profiles that are written out may be what the page is about, as on a contact page."""
    has_icons = has(box.element, "svg", "i", "img") or not box.text
    return has_icons and _is_row_of_controls(box) and not any(map(str.isdigit, box.text))


def _is_consent_dialog(box: Candidate) -> bool:
    """A cookie policy has the same names and words, but it is longer and does not ask."""
    is_short = box.prose < SMALL_BOX
    asks = has(box.element, "button") or any(_ACCEPT.match(text_of(link)) for link in box.element.iter("a"))
    in_content = is_inside(box.element, "main", "article")
    is_notice = (asks and is_short) if in_content else (asks or (is_short and not has(box.element, *HEADINGS)))
    return is_notice and not has(box.element, "pre", "code") and _COOKIES.search(box.text) is not None


def _is_dialog(box: Candidate) -> bool:
    """A dialog that asks or tells little. Shops also put descriptions and size guides in dialogs."""
    is_declared = box.element.get("role") in ("dialog", "alertdialog") or box.element.tag == "dialog"
    own_names = f"{box.element.get('class', '')} {box.element.get('id', '')}".lower().split()
    is_named = any(name.endswith(("modal", "popup")) for name in own_names) and has(box.element, "div")
    if not is_declared and not (is_named and (has(box.element, "button") or not is_inside(box.element, "main"))):
        return False
    return _is_form(box) or (box.prose < PARAGRAPH and not box.has_price and not has(box.element, "table"))


def _is_advertisement(box: Candidate) -> bool:
    """Generated class names hold "ad" by chance, so the slot must show what it is."""
    is_slot = box.element.tag == "ins" or has(box.element, "ins", "iframe", "script") or _ADVERTISEMENT.match(box.text)
    return bool(is_slot) and len(box.text) < LABEL and not box.has_price


def _is_table_of_contents(box: Candidate) -> bool:
    stays_on_page = bool(box.links) and all(link.get("href", "")[:1] == "#" for link in box.links)
    return stays_on_page and box.is_mostly_links and not box.has_link_in_sentence


def _is_comments(box: Candidate) -> bool:
    """Readers' comments under an article. In a thread they are the content, and so are a product's reviews."""
    facts = box.facts
    if facts.is_thread or facts.is_product:
        return False
    is_blog = facts.page.by_id("respond") is not None or _HAS_BLOG_LIST(box.element)
    is_under_article = is_blog or (facts.is_article and _follows_an_article(box))
    return bool(is_under_article and (len(box.text) < LABEL or _HAS_COMMENTS(box.element)))


def _follows_an_article(box: Candidate) -> bool:
    """Comments on a bare link or a picture are what the page has to say."""
    if any("comments" in describe(ancestor).words for ancestor in box.element.iterancestors()):
        return False  # The outermost list decides for the replies in it.
    return box.facts.precedes(box.facts.prose_start(box.facts.page.body), box.element)


def _is_signature(box: Candidate) -> bool:
    """What a member of a forum appends to each post. Some forums call the box with the author's name a signature."""
    has_name = any(describe(part).kinds & BIT["byline"] for part in box.element.iter("div", "span", "a"))
    return box.facts.is_thread and box.element.tag in ("div", "aside") and not has_name and not has(box.element, "pre")


class BoilerplateRule(NamedTuple):
    """Removes a candidate that passes the test. `words` name the candidates, as `classify.markup` describes them."""

    reason: str
    words: str
    test: Callable[[Candidate], bool]


RULES = (
    BoilerplateRule("navigation", "<nav @navigation @menu @menubar @toolbar", _is_navigation),
    BoilerplateRule("a menu", "nav navbar navigation menu submenu megamenu breadcrumb breadcrumbs", _is_menu),
    BoilerplateRule("the site's header", "<header @banner masthead", _is_site_header),
    BoilerplateRule("a header above the page's heading", "header topbar", _is_named_header),
    BoilerplateRule("the site's footer", "<footer @contentinfo footer colophon", _is_site_footer),
    BoilerplateRule("a sidebar of links", "<aside @complementary sidebar", _is_sidebar),
    BoilerplateRule("a search or sign-up form", "<form <search @search newsletter subscribe signup respond", _is_form),
    BoilerplateRule("a field's label", "<label", _is_field_label),
    BoilerplateRule("a quantity field", "quantity qty", _is_quantity_field),
    BoilerplateRule("a carousel's counter", "carousel slider slideshow swiper slick gallery", _is_slide_counter),
    BoilerplateRule("a list's filters", "filter filters facet facets", _is_filter),
    BoilerplateRule("a share bar", "share sharing sharer sharedaddy addtoany addthis", _is_share_bar),
    BoilerplateRule("links to social networks", "social", _is_social_bar),
    BoilerplateRule("a consent dialog", "cookie cookies consent gdpr onetrust", _is_consent_dialog),
    BoilerplateRule("a dialog", "<dialog @dialog @alertdialog modal popup", _is_dialog),
    BoilerplateRule("an advertisement", "ad ads advert advertisement adsbygoogle", _is_advertisement),
    BoilerplateRule("the page's table of contents", "toc contents", _is_table_of_contents),
    BoilerplateRule("readers' comments", "comments commentlist disqus", _is_comments),
    BoilerplateRule("a poster's signature", "signature", _is_signature),
)


_RULE_WORDS = [(rule, names(rule.words)) for rule in RULES]
_ANY_RULE_WORD = frozenset().union(*(words for _, words in _RULE_WORDS))


def boilerplate_reason(element: Element, facts: PageFacts) -> str | None:
    """Why the element is boilerplate, if it is."""
    tag = tag_of(element)
    if tag not in _BOXES and "-" not in tag:
        return None
    words = describe(element).words
    if _ANY_RULE_WORD.isdisjoint(words) or has(element, "main"):
        return None
    if element not in facts.reasons:
        facts.reasons[element] = _first_reason(Candidate(element, facts), words)
    return facts.reasons[element]


def _first_reason(box: Candidate, words: tuple[str, ...]) -> str | None:
    if _holds_the_title(box.element, box.facts.page):
        return None
    for rule, rule_words in _RULE_WORDS:
        if not rule_words.isdisjoint(words) and rule.test(box):
            return None if _is_named_section(box.element) or _holds_a_warning(box) else rule.reason
    return None


def _holds_a_warning(box: Candidate) -> bool:
    """A form's own messages are alerts too, and a consent dialog may be one."""
    if has(box.element, "input", "button"):
        return False
    alerts = box.facts.alerts.get(box.element, [])
    return any(len(text_of(alert)) > LABEL for alert in alerts if alert is not box.element or alert.tag == "aside")


def _holds_the_title(element: Element, page: HtmlPage) -> bool:
    return any(text_key(text_of(heading)) in map(text_key, declared_titles(page)) for heading in element.iter("h1"))


def _is_named_section(element: Element) -> bool:
    """A manual's section takes its id from its heading, which may well be "Navigation" or "Cookies"."""
    name = text_key(element.get("id", ""))
    if not name or element.tag not in ("div", "section") or has(element, "form", "button", "input", "time"):
        return False
    headings = filter(None, (text_key(text_of(heading)) for heading in element.iterchildren(*HEADINGS)))
    return any(name in heading or heading in name for heading in headings)


def find_boilerplate(page: HtmlPage, region: Iterable[Element]) -> dict[Element, str]:
    """The outermost boilerplate elements inside the region's containers, each with the reason."""
    facts = page.shared(PageFacts)
    found: dict[Element, str] = {}
    stack = [child for container in region for child in container]
    while stack:
        element = stack.pop()
        if reason := boilerplate_reason(element, facts):
            found[element] = reason
        elif len(element) and element.tag not in _NOT_SEARCHED:
            stack += element.getchildren()
    return found
