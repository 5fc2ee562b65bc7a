"""The titles that a page declares, and the name of its site."""

import re
from itertools import dropwhile, islice

from stylo_extract.common.hosts import split_url
from stylo_extract.dom.json_ld import clean, first
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, is_inside, text_key, text_of
from stylo_extract.dom.urls import absolute_url

TITLE_SEPARATOR = re.compile(r"( (?:[|·•»«—–/-]|::) | ?[｜|] ?)")
_LANGUAGE_SUFFIX = re.compile(r" \([a-z-]{2,12}\)$")
_INDEX_PAGE = re.compile(r"(?:\.{0,2}/)*index\.html?|(?:\.\./)+")


def site_name(page: HtmlPage) -> str:
    publishers = page.schema.names(page.schema.work, "publisher")
    sites = [node.get("name") for node in page.schema.of_type("WebSite")]
    declared = first(page.meta.get("og:site_name"), *publishers, *sites, page.meta.get("application-name"))
    return declared or _name_of_search(page)


def _name_of_search(page: HtmlPage) -> str:
    """Wikis name the site only in the link to their search engine. The title must confirm that it is the name."""
    searches = [link.get("title") for link in page.declarations("link") if link.get("rel") == "search"]
    name = _LANGUAGE_SUFFIX.sub("", first(*searches))
    return name if name in _title_tag(page) else ""


def _title_tag(page: HtmlPage) -> str:
    return next((title.text or "" for title in page.declarations("title") if not is_inside(title, "svg")), "")


def site_heading_key(page: HtmlPage) -> str:
    """The `text_key` of the page's first H1, if that names the site and not the page."""
    return page.shared(_site_heading_key)


def _site_heading_key(page: HtmlPage) -> str:
    heading = next(page.body.iter("h1"), None)
    if heading is None:
        return ""
    name = text_key(text_of(heading))
    parts = [text_key(part) for part in TITLE_SEPARATOR.split(clean(_title_tag(page)))]
    if len(parts) > 1 and name == parts[-1] and _heading_after_header(heading, page) == parts[0]:
        return name
    href = next((link.get("href") for link in heading.iterchildren("a") if text_key(text_of(link)) == name), None)
    target = href and absolute_url(href, page.base)
    if not href or not target or (page.url and _without_index(target) == _without_index(page.url)):
        return ""
    here = split_url(page.url)
    is_root = href == "/" or _without_index(target) == f"{here.scheme}://{here.netloc}"
    # A site in a folder has its home page there. So does an article in several parts, but its title comes first.
    return name if is_root or (_INDEX_PAGE.fullmatch(href) and name != parts[0]) else ""


def _without_index(url: str) -> str:
    return url.removesuffix("index.html").rstrip("/")


def _heading_after_header(heading: Element, page: HtmlPage) -> str | None:
    """If the H1 is in the site's header, the key of the first H2 of the content."""
    if not is_inside(heading, "header") or is_inside(heading, "main", "article", "section"):
        return None
    following = dropwhile(lambda each: each is not heading, page.body.iter("h1", "h2"))
    subheadings = (each for each in following if each.tag == "h2" and not is_inside(each, "nav", "aside", "footer"))
    return next((text_key(text_of(each)) for each in subheadings), None)


def declared_titles(page: HtmlPage) -> list[str]:
    """What the page gives to tabs, previews and search engines, less the site's name. The likeliest is first."""
    return page.shared(_titles)


def declared_title(page: HtmlPage) -> str:
    return next(iter(declared_titles(page)), "")


def _titles(page: HtmlPage) -> list[str]:
    tag = _title_tag(page)
    offered = (page.meta.get("og:title"), page.meta.get("twitter:title"), page.schema.work.get("headline"), tag)
    brands = _brands(page)
    titles = [_unbranded(title, brands, page) for title in dict.fromkeys(map(clean, offered)) if title]
    return sorted(dict.fromkeys(titles), key=lambda title: text_key(title) in brands)


def _brands(page: HtmlPage) -> set[str]:
    labels = (split_url(page.url).hostname or "").removeprefix("www.").split(".")
    found = [site_name(page), "".join(labels), "".join(labels[-2:-1]), site_heading_key(page)]
    return set(map(text_key, found)) - {""}


def _unbranded(title: str, brands: set[str], page: HtmlPage) -> str:
    pieces = TITLE_SEPARATOR.split(title)[:21]  # parts, with the separators between them
    if len(pieces) == 1:
        return title
    for cut in range(1, len(pieces), 2):
        before, after = "".join(pieces[:cut]), "".join(pieces[cut + 1 :])
        if before and text_key(after) in brands:
            return before
        if after and text_key(before) in brands:
            return after
    # "Weirside UK" or "Weir", for a site whose name is "Weirside".
    last = text_key(pieces[-1]) if len(pieces[-1].split()) < 4 and pieces[-2].strip() in "|｜" else ""
    if len(last) > 2 and any(len(brand) > 3 and (last.startswith(brand) or brand.startswith(last)) for brand in brands):
        return "".join(pieces[:-2])
    # With no name to go by, the main heading shows which end is the title.
    headings = {text_key(text_of(heading)) for heading in page.body.iter("h1")} - {""}
    ends = ["".join(pieces[:cut]) for cut in range(len(pieces), 0, -2)]
    ends += ["".join(pieces[cut:]) for cut in range(2, len(pieces), 2) if 2 * len("".join(pieces[cut:])) > len(title)]
    # A book's or a site's name may be the only H1, above the page's own heading.
    if headings.isdisjoint(map(text_key, ends[: len(pieces) // 2 + 1])):
        mains = [*page.body.iter("main"), *page.mentioning(["main"], "role")]
        opening = [heading for main in mains for heading in islice(main.iter("h2"), 1)]
        headings |= {text_key(text_of(heading)) for heading in opening} & {text_key(pieces[0])}
    return next((end for end in ends if text_key(end) in headings), title)
