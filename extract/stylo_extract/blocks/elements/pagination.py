"""Links to the previous and the next page, which are written as "Next: its title"."""

import re

from stylo_extract.blocks.builder import BlockBuilder, ElementRule
from stylo_extract.blocks.types import Link
from stylo_extract.common import Role
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, classes_of, mentions, text_of, tidy

# A name such as `next`, `nav-next` or `next-page`, but not `next-steps`.
_NAME = re.compile(r"(?<![a-z])(?:(prev(?:ious)?)|next)(?:[-_]*(?:page|post|link|article|chapter))?(?!\S)")
_LABEL = re.compile(
    r"\W*(?:go to (?:the )?)?(?:(prev(?:ious)?|older)|next|newer)"
    r"(?: (?:page|posts?|topic|chapter|section|article|entry|entries))?[\s:›»→>]*",
    re.I,
)
_DIRECTION_WORDS = ("prev", "next", "older", "newer")  # every such name and label holds one
_OPENS_WITH_DIRECTION = re.compile(r"(?:previous|next|older|newer)(?: \w+)?:", re.I)
_ACCESS_KEYS = {"p": "Previous", "n": "Next"}
_ARROWS = " ‹›«»←→<>"


def may_name_direction(text: str) -> bool:
    return mentions(text.lower(), _DIRECTION_WORDS)


def links_that_may_turn(page: HtmlPage) -> set[Element]:
    """A quick way to find every link whose attributes could give it a direction, among some others."""
    named = page.mentioning(_DIRECTION_WORDS, "rel", "class", "aria-label", "title")
    return {*named, *(child for box in named for child in box[:1]), *page.attribute_values("accesskey")}


def declared_direction(link: Element) -> str | None:
    """The word Previous or Next, if the markup of the link or of the box around it says which way it leads."""
    parent = link.getparent()
    is_alone = link.getprevious() is None and link.getnext() is None
    box = classes_of(parent) if parent is not None and is_alone else ""
    for markup in (link.get("rel", ""), classes_of(link), box):
        found = _NAME.findall(markup.lower())
        if len(set(map(bool, found))) == 1:
            return "Previous" if found[0] else "Next"
    described = label_direction(link.get("aria-label") or link.get("title", ""))
    # A card such as "Next" above the page's name.
    captioned = label_direction(text_of(card[0])) if len(card := _card(link)) > 1 and text_of(card[1]) else None
    return described or captioned or _ACCESS_KEYS.get(link.get("accesskey", "").lower())


def _card(link: Element) -> Element:
    """The element in the link that holds its parts."""
    while len(link) == 1:
        link = link[0]
    return link


def label_direction(label: str) -> str | None:
    """The word Previous or Next, if the label says that and nothing else."""
    if found := _LABEL.fullmatch(label[:60]):
        return "Previous" if found[1] else "Next"
    return None


def _page_turn(builder: BlockBuilder, link: Element) -> bool:
    if builder.role is not Role.RELATED_LINKS or not (direction := declared_direction(link)):
        return False
    spans = [span for block in builder.capture(link) for span in block.spans if span.kind != "image"]
    parts = [part for span in spans if (part := tidy(span.text).strip(_ARROWS))]
    labels = [part for part in parts if label_direction(part)]
    name = " ".join(part for part in parts if part not in labels and part.lower() != "page")
    if not name and not label_direction(title := tidy(link.get("title", ""))):
        name = title
    if not name:
        text = labels[0] if labels else direction
    elif _OPENS_WITH_DIRECTION.match(name):
        text = name
    else:
        text = f"{direction}: {name}"
    outer = builder.link
    builder.space()
    builder.link = Link(link.get("href", ""))
    builder.text(text, link)
    builder.link = outer
    return True


RULES = [ElementRule(_page_turn, tags="a")]
