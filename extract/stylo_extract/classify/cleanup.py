"""Removes leftover boilerplate from the selected blocks, such as button labels and repeated lines."""

import re
from collections import Counter, defaultdict
from itertools import groupby, islice, pairwise

from stylo_extract.blocks.commands import is_command
from stylo_extract.blocks.types import Block
from stylo_extract.classify import duplicates
from stylo_extract.classify.markup import BIT, describe
from stylo_extract.common import CONTENT, KEPT, Profile, Role
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.tree import Element, classes_of, has, names, text_key
from stylo_extract.output.navigation import is_pagination

_LONGEST_LABEL = 32
# What a control or an empty slot says, wherever it stands on a line of its own.
_LABEL = re.compile(
    r"(?:click to (?:expand|shrink|enlarge|zoom)|advertisement|sponsored|loading(?=\.\.\.|…| content)(?: content)?"
    r"|add to (?:cart|bag|basket|wish ?list)|quick (?:view|shop|add)|back to top|skip to (?:main )?content"
    r"|(?:edit|improve) (?:(?:this )?page|(?:this page |page )?on git(?:hub|lab))|view page source"
    r"|was this (?:\w+ )?helpful|share this(?: post| article| page)?)\W*"
)
# These are words too, so they count only as the text of a link or a field.
_COMMANDS = names("reply quote like share save print report compare tweet")
_UNFOLDS = re.compile(r"(?:(?:read|show|see|view) (?:more|less)\W*)+")
_BUTTON_NAME = re.compile(r"(?:btn|button)(?![a-z]|-group|-wrap)", re.I)
_UNRENDERED = re.compile(r'\{\{[^{}]*\}\}|\{"\w+":.{80,}\}')
_SHARES = re.compile(r"pinterest\.com/pin/create|(?:facebook|linkedin)\.com/shar|(?:twitter|//x)\.com/(?:intent|share)")
_ORNAMENT = re.compile(r"(?<![a-z])(?:icons?|g?r?avatars?|arrow|divider|spinner)(?![a-z])", re.I)
_CONTENTS = ("table of contents", "contents", "on this page", "in this article")
_STATISTIC = re.compile(
    r"(?:joined|join date|registered|posts|messages|reputation)\W*(?:(?:\w+ ){0,2}\d.{0,25})?", re.I
)
_FEWEST_TEASERS = 3
_PROFILE_LEVELS = 6
_LONGEST_PROFILE = 400


def clean_up(blocks: list[Block], profile: Profile) -> None:
    """Give the role Boilerplate to the kept blocks that a cleanup rule finds."""
    if profile is Profile.AGENT_NAVIGATION:
        for block in blocks:  # Pagination is among the related links, but it is navigation too.
            if block.role is Role.RELATED_LINKS and is_pagination(block):
                block.role = Role.SECONDARY_NAVIGATION
    wanted = KEPT[profile]
    kept = [block for block in blocks if block.role in wanted]
    for reason, rule in _RULES.items() if wanted >= CONTENT else _NAVIGATION_RULES.items():
        if (boilerplate := set(rule(kept))) and len(boilerplate) < len(kept):
            for block in boilerplate:
                block.role = Role.BOILERPLATE
                block.reason = reason
            kept = [block for block in kept if block not in boilerplate]


def _labels(kept: list[Block]) -> list[Block]:
    return [
        block
        for block in kept
        if block.kind == "paragraph"
        if (_is_label(block) if 0 < len(block.text) <= _LONGEST_LABEL else not block.text and _is_ornament(block))
        or (block.text[:1] == "{" and _is_unrendered(block))
    ]


def _is_label(block: Block) -> bool:
    tag = block.element.tag
    text = block.text.lower()
    if tag in ("li", "dt", "dd") or block.spans[0].kind == "code" or text.endswith(":"):
        return False
    link = block.spans[0].link
    if _LABEL.fullmatch(text) or _is_initials(block):
        return True
    if is_command(text) and _acts_as_button(block):
        return True
    if link or block.anchor.tag in ("a", "label"):
        if _COMMANDS.issuperset(text.split()):
            return True
        if link and link.href[:1] not in "#j":
            return False  # "Read more" may be the only way to the rest.
    return tag != "p" and (text in ".·•|/" or _UNFOLDS.fullmatch(text) is not None)


def _acts_as_button(block: Block) -> bool:
    """Whether the line is a button in all but its tag, and not a link to another page."""
    if any(span.link and not span.link.href.startswith(("#", "javascript:")) for span in block.spans):
        return False
    holders = (block.anchor, *islice(block.anchor.iterancestors(), 2))
    return any(holder.get("role") == "button" or _BUTTON_NAME.search(classes_of(holder)) for holder in holders)


def _is_initials(block: Block) -> bool:
    """The letters that stand in for a member's portrait."""
    holders = (block.anchor, *islice(block.anchor.iterancestors(), 2))
    return len(block.text) <= 2 and block.text.isalpha() and any("avatar" in classes_of(h).lower() for h in holders)


def _is_unrendered(block: Block) -> bool:
    """Data or a template that a script would have used. A writer who shows either puts it in code or a paragraph."""
    return block.element.tag == "div" and block.spans[0].kind == "text" and bool(_UNRENDERED.fullmatch(block.text))


def _is_ornament(block: Block) -> bool:
    """A picture on its own that is an icon, a portrait beside a post or a button to share the page."""
    pictures = [span for span in block.spans if span.kind == "image"]
    if len(pictures) != 1 or any(span.kind == "note" for span in block.spans):
        return False
    alt = pictures[0].text
    source = pictures[0].source[:300].partition("?")[0]
    link = pictures[0].link
    if link and _SHARES.search(link.href[:80]):
        return True
    if "avatar" in classes_of(block.anchor):
        return True
    if block.element.tag in ("p", "figure"):
        return False  # A writer put it there.
    if not alt:
        return not source.endswith((".jpg", ".jpeg")) and _ORNAMENT.search(source[-80:]) is not None
    return not link and len(alt) < 40 and alt.lower().endswith(" icon")


def _language_labels(kept: list[Block]) -> list[Block]:
    """A toolbar's name for the language of the code beside it. A tab's label is bold, and stays."""
    return [
        label
        for pair in pairwise(kept)
        for code, label in (pair, pair[::-1])
        if code.language and label.element.tag == "div" and len(label.spans) < 3 and label.kind == "paragraph"
        if label.text.lower().replace("#", "sharp").replace("++", "pp") == code.language and not label.spans[0].style
    ]


def _beside_breadcrumbs(kept: list[Block]) -> list[Block]:
    """The bar that holds a breadcrumb list often holds menus too."""
    crumbs = [block for block in kept if block.role is Role.BREADCRUMB]
    lists = [block.nests[0].element for block in crumbs if block.nests]
    return [] if len(set(lists)) < 2 else [b for b in crumbs if not b.nests or b.nests[0].element is not lists[0]]


def _empty_contents(kept: list[Block]) -> list[Block]:
    """The name of a table of contents that was left out. Directly above a paragraph, it names a section."""
    return [
        block
        for block, following in pairwise(kept)
        if 7 < len(block.text) < 20 and block.level != 1 and not block.nests and not following.nests
        if block.text.lower().rstrip(":") in _CONTENTS
        if following.kind != "table" and not duplicates.link_target(following)
        if text_key(block.text) != "contents" or following.kind == "heading"
        if not (following.element.tag == "p" and block.element.getnext() is following.element)
    ]


def _teaser_details(kept: list[Block]) -> list[Block]:
    """The pictures, dates and excerpts on cards for related pages. Their names, links and prices stay."""
    if sum(not block.text for block in kept) < _FEWEST_TEASERS:
        return []
    boxes: dict[Element, Element | None] = {}

    def related_box(element: Element) -> Element | None:
        if element not in boxes:
            outer = None if (parent := element.getparent()) is None else related_box(parent)
            is_related = outer is None and describe(element).kinds & BIT["related"] and not has(element, "h1")
            boxes[element] = element if is_related else outer
        return boxes[element]

    found: list[Block] = []
    for box, group in groupby(kept, lambda block: related_box(block.element)):
        blocks = [] if box is None else list(group)
        targets = set(map(duplicates.link_target, blocks)) - {""}
        pictures = [block for block in blocks if not block.text]
        if min(len(targets), len(pictures)) >= _FEWEST_TEASERS and 2 * len(blocks) < len(kept):
            named = {duplicates.link_target(block) for block in blocks if block.text} | {""}
            found += [block for block in blocks if _is_detail(block, named)]
    return found


def _is_detail(block: Block, named_targets: set[str]) -> bool:
    if not block.text:
        return duplicates.link_target(block) in named_targets
    return block.kind == "paragraph" and not duplicates.link_target(block) and not has_price(block.text)


def _poster_statistics(kept: list[Block]) -> list[Block]:
    """The ranks and counts in the profile beside each post of a thread. The name, which comes first, stays."""
    profiles = {_profile(block.element) for block in kept if _STATISTIC.fullmatch(block.text)}
    profiles.discard(None)
    if not profiles:
        return []
    boxes: defaultdict[Element, list[Block]] = defaultdict(list)
    for block in kept:
        if (box := next(filter(profiles.__contains__, _holders(block.element)), None)) is not None:
            boxes[box].append(block)
    shapes = Counter(describe(box).shape for box in boxes)
    found: list[Block] = []
    for box, blocks in boxes.items():
        if shapes[describe(box).shape] > 1:
            found += _after_the_name(blocks)
    return found


def _after_the_name(blocks: list[Block]) -> list[Block]:
    """A profile's lines down to the list that holds its last statistic. What follows may be the post itself."""
    end = max((at + 1 for at, block in enumerate(blocks) if _STATISTIC.fullmatch(block.text)), default=0)
    while end < len(blocks) and blocks[end].element.tag in ("dt", "dd", "li"):
        end += 1
    name = next((block for block in blocks if len(block.text) > 1), None)
    profile = [block for block in blocks[:end] if block is not name]
    return profile if sum(len(block.text) for block in profile) < _LONGEST_PROFILE else []


def _profile(element: Element) -> Element | None:
    """The outermost box near the element that is named after a user or an author."""
    named = [holder for holder in _holders(element) if describe(holder).kinds & BIT["byline"]]
    return named[-1] if named else None


def _holders(element: Element) -> list[Element]:
    return [element, *islice(element.iterancestors(), _PROFILE_LEVELS)]


_NAVIGATION_RULES = {"a menu beside the breadcrumbs": _beside_breadcrumbs}
# Each rule sees what the earlier ones have left.
_RULES = {
    "a control's label or an ornament": _labels,
    "the name of a code block's language": _language_labels,
    "the details of a teaser for another page": _teaser_details,
    "a poster's statistics": _poster_statistics,
    "a card's name again": duplicates.repeated_card_names,
    "the same line again": duplicates.repeated_lines,
    "the same passage again": duplicates.repeated_passages,
    "one more picture of a gallery": duplicates.gallery_pictures,
    **_NAVIGATION_RULES,
    "another link to the same page": duplicates.repeated_teaser_links,
    "the name of a table of contents": _empty_contents,
}
