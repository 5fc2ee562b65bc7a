"""What an element's tag, class and id say about it."""

import re
from functools import lru_cache
from typing import NamedTuple

from stylo_extract.page.tree import Element

# Kinds of container. `<x` is a tag, `@x` an ARIA role, and a bare word is part of a class, id or item property.
KINDS = {
    "main": "<main @main",
    "article": "<article @article",
    "nav": "<nav @navigation @menu @menubar",
    "header": "<header @banner",
    "footer": "<footer @contentinfo",
    "aside": "<aside @complementary",
    "form": "<form @search @form",
    "control": "<button <label <select @button @tab",
    "item": "<li",
    "table": "<table",
    "figure": "<figure <figcaption caption",
    "section": "<section",
    "paragraph": "<p",
    "disclosure": "<details <dl accordion faq faqs",
    "overlay": "<dialog @dialog @alertdialog modal popup drawer overlay dropdown tooltip",
    "veiled": "@veiled",
    "body": "content body entry prose richtext rte markdown story",
    "post": "post message topic thread answer question",
    "comments": "comment comments reply replies respond disqus",
    "menu": "nav navbar navigation menu submenu megamenu",
    "top": "header masthead topbar",
    "bottom": "footer colophon copyright",
    "side": "sidebar aside rail",
    "related": "related recommended recommendations similar popular trending recent upsell",
    "share": "share sharing social follow",
    "promotion": "newsletter subscribe signup cta promo banner",
    "advert": "ad ads advert advertisement adsbygoogle sponsor sponsored",
    "consent": "cookie cookies consent gdpr onetrust",
    "breadcrumb": "breadcrumb breadcrumbs crumbs",
    "pagination": "pagination pager paging pagenav",
    "contents": "toc",
    "byline": "author byline username user poster creator",
    "details": "meta date <time tags signature",
    "product": "product products",
    "description": "description desc specs specifications features overview summary",
    "price": "price prices",
    "offer": "stock availability variant variants swatch",
    "review": "review reviews rating testimonial testimonials",
    "card": "card tile teaser",
    "carousel": "carousel slider swiper slick",
    "filter": "filter filters facet facets sort",
    "hero": "hero intro",
}
BIT = {kind: 1 << number for number, kind in enumerate(KINDS)}
KINDS_OF = {
    word: sum(BIT[kind] for kind, words in KINDS.items() if word in words.split())
    for word in " ".join(KINDS.values()).split()
}
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
# `has-sidebar` and `tag-social` describe the element's surroundings or subject, not the element.
_NOT_ITS_OWN = re.compile(r"(?<!\S)(?:has|with|no|tag|category)[-_]\S*|\S*[\[:]\S*")


class Markup(NamedTuple):
    shape: str  # the tag and first class, equal for elements that one template repeats
    words: tuple[str, ...]
    kinds: int


def describe(element: Element) -> Markup:
    get = element.get
    role = "veiled" if get("aria-hidden") == "true" else get("role", "")
    return _describe(str(element.tag), get("class", "")[:200], (get("itemprop") or get("id", ""))[:60], role[:20])


@lru_cache(maxsize=16384)
def _describe(tag: str, classes: str, name: str, role: str) -> Markup:
    # A section's id is its heading, so it says nothing of what the section is for.
    named = "" if tag == "body" else classes if tag in ("section", "h2", "h3") and not classes else f"{classes} {name}"
    own = _WORD.findall(_NOT_ITS_OWN.sub("", f"{named} {tag}" if "-" in tag else named))
    words = tuple(dict.fromkeys([f"<{tag}", *([f"@{role}"] if role else []), *map(str.lower, own)]))
    kinds = 0
    for word in words:
        kinds |= KINDS_OF.get(word, 0)
    first = _WORD.findall(classes.strip().partition(" ")[0])
    return Markup(".".join([tag, *first]), words, kinds)
