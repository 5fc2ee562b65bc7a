"""Describes an element by the words in its tag, class, id and role."""

import re
from functools import lru_cache

from stylo_extract.dom.tree import Element, tag_of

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
_KIND_WORDS = frozenset(KINDS_OF)
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
# `has-sidebar` and `tag-social` describe the element's surroundings or subject, not the element.
_NOT_ITS_OWN = tuple(word + dash for word in ("has", "with", "no", "tag", "category") for dash in "-_")


class ElementMarkup:
    """The words in one element's markup, and the `KINDS` of container that they suggest, as bits."""

    def __init__(self, shape: str = "", words: tuple[str, ...] = ()) -> None:
        self.shape = shape  # the tag and first class, equal for elements that one template repeats
        self.words = words
        self.kinds = 0
        for word in _KIND_WORDS.intersection(words):
            self.kinds |= KINDS_OF[word]


def describe(element: Element) -> ElementMarkup:
    get = element.get
    name = get("itemprop") or get("id") or ""
    role = "veiled" if get("aria-hidden") == "true" else get("role") or ""
    return _describe(tag_of(element), (get("class") or "")[:200], name[:60], role[:20])


@lru_cache(maxsize=16384)
def _describe(tag: str, classes: str, name: str, role: str) -> ElementMarkup:
    names = classes.split()
    shape = tag + _shape_of(names[0]) if names else tag
    # A section's id is its heading, so it says nothing of what the section is for.
    if tag == "body":
        names = []
    elif name and (classes or tag not in ("section", "h2", "h3")):
        names += name.split()
    words = ["<" + tag, "@" + role] if role else ["<" + tag]
    for each in [*names, tag] if "-" in tag else names:
        words += _words_of(each)
    return ElementMarkup(shape, tuple(dict.fromkeys(words)))


@lru_cache(maxsize=16384)
def _shape_of(name: str) -> str:
    return ".".join(["", *_WORD.findall(name)])


@lru_cache(maxsize=16384)
def _words_of(name: str) -> list[str]:
    if name.startswith(_NOT_ITS_OWN) or "[" in name or ":" in name:
        return []
    return " ".join(_WORD.findall(name)).lower().split()
