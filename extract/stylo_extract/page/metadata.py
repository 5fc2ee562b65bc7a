"""What a page says about itself."""

import re
from dataclasses import dataclass, field
from typing import Any

from stylo_extract.page.parse import Page
from stylo_extract.page.tree import text_of, tidy
from stylo_extract.page.urls import absolute

_TITLE_SEPARATOR = re.compile(r"\s+(?:[|·•»—–-]|::)\s+")


@dataclass(frozen=True)
class Metadata:
    title: str = ""
    author: str = ""
    published: str = ""
    description: str = ""
    language: str = ""
    url: str = ""
    site: str = ""
    image: str = ""
    canonical: str = ""
    robots: str = ""
    favicon: str = ""
    schema: list[Any] = field(default_factory=list)


def declared_title(page: Page) -> str:
    """The title that the page gives to tabs and link previews, less the site's name."""
    tag = next((text_of(t) for t in page.root.iter("title") if next(t.iterancestors("svg"), None) is None), "")
    title = tidy(page.meta.get("og:title") or tag)
    site = page.meta.get("og:site_name", "").casefold()
    parts = _TITLE_SEPARATOR.split(title)
    if len(parts) > 1 and parts[-1].casefold() == site:
        return _TITLE_SEPARATOR.split(title.removesuffix(parts[-1]) + "\0")[0] if len(parts) == 2 else title
    return title


def read_metadata(page: Page, title: str) -> Metadata:
    meta = page.meta
    work = next(iter(page.schema.of_type("Article", "Posting")), {})
    authors = [a.get("name") if isinstance(a, dict) else a for a in page.schema.values(work, "author")]
    links = {link.get("rel", "").lower(): link.get("href", "") for link in page.root.iter("link")}

    def address(value: str | None) -> str:
        return (value and absolute(value, page.base)) or ""

    return Metadata(
        title=title,
        author=tidy(", ".join(name for name in authors if isinstance(name, str)) or meta.get("author", "")),
        published=tidy(str(work.get("datePublished") or meta.get("article:published_time", ""))),
        description=tidy(meta.get("description") or meta.get("og:description", "")),
        language=tidy(page.root.get("lang") or page.root.get("xml:lang", "")),
        url=page.url or address(links.get("canonical")),
        site=tidy(meta.get("og:site_name", "")),
        image=address(meta.get("og:image")),
        canonical=address(links.get("canonical")),
        robots=tidy(meta.get("robots", "")),
        favicon=address(links.get("icon") or links.get("shortcut icon")),
        schema=page.schema.documents,
    )
