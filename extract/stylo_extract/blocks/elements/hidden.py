"""Drops hidden elements, where injected prompts are placed, but keeps those that a visitor can open."""

import re
from functools import cache, partial
from itertools import islice

from stylo_extract.blocks.builder import BlockBuilder, ElementRule
from stylo_extract.blocks.elements.icon_meaning import is_spoken_denial
from stylo_extract.blocks.elements.ratings import is_spoken_rating
from stylo_extract.dom.css import inline_hiding, inline_style, obscuring
from stylo_extract.dom.disclosure import controlled_ids, has_opener, is_panel, names_of
from stylo_extract.dom.paywall.gates import holds_content, is_behind_gate, is_beside_gate, shows_gate
from stylo_extract.dom.prose import is_overlay, own_prose
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, adjacent, classes_of, empty, has, text_of
from stylo_extract.dom.visibility import HIDING_CLASS, SHOWN_SOMEWHERE, SPOKEN_CLASS, hiding_class

_KEYWORDS = "spacer done fail hide hidden invisible none dn print sr sronly screen assistive"
_FOLDED = re.compile(r"collaps|toggle|expand|disclosure|transcript|panel", re.I)
_CONTINUATION = re.compile(
    r"(?:read|show|see|view)[-_]?(?:more|all)|more[-_]?(?:text|content)|full[-_]?(?:text|desc|review|bio)|truncat", re.I
)
# Scripts show these as they scroll into view, or as soon as they have run.
_REVEALED = re.compile(
    r"anim|fade|reveal|\bwow\b|aos|scroll|transition|lazy|motion|appear|data-w-id|cloak|x-show", re.I
)
_TREND = re.compile(r"(?:(?:in|de)creased?|up|down)(?: by| of)?:?", re.I)
_SHORTEST_PROSE = 200
_SHORT_LABEL = 24
_MOST_WALKS = 8


def add_filters(builder: BlockBuilder) -> None:
    """Filter the classes and ids that the page's own style sheet hides."""
    builder.filters = dict.fromkeys(builder.page.named_by_hiding_rules, _filter_by_sheet)
    for name in builder.page.sheet.ids:
        if (element := builder.page.by_id(name)) is not None:
            builder.overrides[element] = _filter_by_sheet


def _filter(builder: BlockBuilder, element: Element) -> bool:
    if element.get("hidden") is not None and element.get("hidden", "").lower() != "until-found":
        return _drop(builder, element, "the hidden attribute")
    if element.tag == "dialog" and element.get("open") is None:
        return _drop(builder, element, "a closed dialog")
    # A transparent or shrunken element with a class is nearly always waiting for its animation.
    how = inline_hiding(element)
    if how and not (how in ("opacity", "transform") and element.get("class")) and _takes_effect(how, element):
        return _drop(builder, element, f"{how} in its inline style")
    if obscuring(inline_style(element)) and _drop_beside_gate(builder, element):
        return True
    name, spoken = hiding_class(classes_of(element))
    if not name or (_stands_for_a_picture(element) if spoken else "display" in inline_style(element)):
        return False
    if name.endswith("invisible") and not spoken and _cut_to_visible(element):
        return False
    return _drop(builder, element, f"the class {name}", permanently=spoken)


def _filter_by_sheet(builder: BlockBuilder, element: Element) -> bool:
    found = builder.page.sheet.hiding(element)
    if not found or SHOWN_SOMEWHERE.search(classes_of(element)) or _names_an_icon(element) or _is_fraction_bar(element):
        return False
    if found.undone and not _is_duplicate(builder, element):
        return _drop_beside_gate(builder, element)
    if found.how == "visibility" and has(element, *HEADINGS) and not is_overlay(element):
        return False  # It keeps its room on the page, so a whole section is hidden like this only until a script runs.
    reason = f"the style rule for {found.selector}"
    return _takes_effect(found.how, element) and _drop(builder, element, reason)


def _is_duplicate(builder: BlockBuilder, element: Element) -> bool:
    """Whether a neighbour that is read says just the same: one in sight, or the version for another screen."""

    def is_read(side: Element) -> bool:
        rule = builder.page.sheet.hiding(side)
        return rule is None or (rule.undone and side is element.getprevious() and not is_panel(element))

    return any(is_read(side) and text_of(side) == text_of(element) != "" for side in adjacent(element))


def _drop(builder: BlockBuilder, element: Element, reason: str, permanently: bool = False) -> bool:
    """Drop a hidden element unless a visitor can open it, which none can if it is hidden `permanently`."""
    # A lazy loader hides a picture until it has arrived.
    if element.tag == "math" or (element.tag == "img" and element.get("data-src")):
        return False
    permanently = permanently or element.tag in ("svg", "script") or not (len(element) or (element.text or "").strip())
    if not permanently and builder.state(HiddenContent).is_reachable(element):
        if builder.spans and builder.spans[-1].text in ("...", "…"):
            builder.spans.pop()  # It stood for the text that follows.
        return False
    return builder.drop(element, "hidden", reason)


def _drop_beside_gate(builder: BlockBuilder, element: Element) -> bool:
    """Text that is blurred, clipped or shown only in some state is kept, unless a gate beside it explains why."""
    if builder.options.include_paywalled or not is_beside_gate(element) or len(text_of(element)) < _SHORTEST_PROSE:
        return False
    if has(element, "h1") or is_panel(element) or not holds_content(element):
        return False
    builder.page.withheld.append(text_of(element))
    return builder.drop(element, "paywall", "it is obscured and stands beside a gate")


def _takes_effect(how: str, element: Element) -> bool:
    if how in ("font-size", "color"):
        # Both are inherited only until a child sets its own, and neither hides a picture.
        plain = all(child.tag in ("a", "b", "br", "em", "i", "p", "strong") and not len(child) for child in element)
        return element.tag != "img" and plain and not any(child.get("class") or child.get("style") for child in element)
    if how in ("opacity", "visibility"):
        if element.tag == "img" or _REVEALED.search(" ".join([classes_of(element), *element.keys()])):
            return False
        return not (_cut_to_visible(element) if how == "visibility" else has(element, "img", *HEADINGS))
    return True


def _cut_to_visible(element: Element) -> bool:
    """A descendant can undo `visibility: hidden`. If any does, take out everything else."""
    shown = {
        part
        for part in element.iterdescendants()
        if inline_style(part).get("visibility") == "visible" or "visible" in classes_of(part).split()
    }
    ways = {above for part in shown for above in part.iterancestors()}
    holders = [element] if shown else []
    for holder in holders:
        holder.text = None
        for child in holder:
            child.tail = " "
            if child in ways and child not in shown:
                holders.append(child)
            elif child not in shown:
                empty(child)
    return bool(shown)


def _stands_for_a_picture(element: Element) -> bool:
    """Whether text for screen readers says what others learn from an icon."""
    tests = (_names_an_icon, _names_a_trend, _is_fraction_bar, is_spoken_rating, is_spoken_denial)
    return any(says(element) for says in tests)


def _is_fraction_bar(element: Element) -> bool:
    """A stacked fraction draws its bar as a border."""
    return element.text == "/" and [(side.text or "").isdigit() for side in adjacent(element)] == [True, True]


def _names_a_trend(element: Element) -> bool:
    """The words behind an arrow are all that tells a fall from a rise."""
    return not len(element) and _TREND.fullmatch(text_of(element)) is not None and "%" in (element.tail or "")


def _names_an_icon(element: Element) -> bool:
    """In a table, the word behind a tick or a cross is all that the cell says."""
    cell = next((holder for holder in islice(element.iterancestors(), 3) if holder.tag in ("td", "th")), None)
    return cell is not None and len(text := text_of(element)) <= _SHORT_LABEL and text == text_of(cell)


class HiddenContent:
    """Decides, for one page, which hidden elements a visitor can still reach."""

    def __init__(self, builder: BlockBuilder) -> None:
        self._page = builder.page
        self._body = builder.page.body
        self._is_in_frame = builder.is_in_frame
        self._only = cache(partial(_only_one, self._body))
        self._controlled_ids = controlled_ids(builder.page)
        self._sizes = cache(lambda region: (len(text_of(region)), _prose(region)))
        self._include_paywalled = builder.options.include_paywalled
        self._answers: list[tuple[bool, bool]] = []
        self.panels: set[Element] = set()  # known to open from a tab

    def is_reachable(self, element: Element) -> bool:
        """Whether any visitor can see a hidden element. If a gate is in the way, its text is recorded as withheld."""
        if element in self.panels or is_panel(element):
            return True
        if self._include_paywalled:
            return self._can_be_opened(element) or self._is_the_page(element)
        if self._can_be_opened(element):
            if not (self._page.unmarked or is_behind_gate(element)):
                return True
        elif self._is_the_page(element):
            has_gate, has_prose = self._shown_beside(element)
            if not has_gate:
                return not has_prose
        elif len(text_of(element)) < _SHORTEST_PROSE or not is_behind_gate(element):
            return False
        if holds_content(element):
            self._page.withheld.append(text_of(element))
        return False

    def _shown_beside(self, element: Element) -> tuple[bool, bool]:
        """Whether the rest of the page shows a gate, and whether it shows prose."""
        # Each answer takes a walk over the page, so after a few the last one is reused.
        if len(self._answers) < _MOST_WALKS:
            revealed = set(element.iterancestors())
            has_gate = shows_gate(self._page, revealed, element)
            self._answers.append((has_gate, bool(own_prose(self._page, revealed, element))))
        return self._answers[-1]

    def _can_be_opened(self, element: Element) -> bool:
        if element.get("id") in self._controlled_ids:
            return True
        if is_overlay(element):
            return False
        names = names_of(element)
        if _FOLDED.search(names) or element.get("x-show") or element.get("data-state") in ("closed", "inactive"):
            return True
        # On a gated page, the rest of a text is free only if there is a control that shows it.
        if _CONTINUATION.search(names) and not self._page.gated:
            return True
        return has_opener(element)

    def _is_the_page(self, element: Element) -> bool:
        """Some sites hide everything until a script has run."""
        if self._is_in_frame:
            return False  # Hidden text is not the page just because it fills a frame.
        if element is self._body or (element.tag == "main" and self._only("main") is element):
            return True
        if element.tag not in BLOCK_TAGS or (size := len(text_of(element))) < _SHORTEST_PROSE:
            return False
        if any(element in only.iterancestors() for only in map(self._only, ("h1", "main")) if only is not None):
            return True
        region = next(element.iterancestors("main"), self._body)
        text, prose = self._sizes(region)
        if region is not self._body and size > 0.9 * text:
            return True
        return 2 * size > text and prose - _prose(element) < min(_SHORTEST_PROSE, _prose(element) / 4 + 1)


def _only_one(body: Element, tag: str) -> Element | None:
    found = list(islice(body.iter(tag), 2))
    return found[0] if len(found) == 1 else None


def _prose(element: Element) -> int:
    return sum(len(text_of(paragraph)) for paragraph in element.iter("p"))


RULES = [ElementRule(_filter, "dialog", "hidden style", f"{HIDING_CLASS}|{SPOKEN_CLASS}", _KEYWORDS, is_filter=True)]
