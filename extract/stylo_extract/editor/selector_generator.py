"""Generates a CSS selector for an element, preferring one that means the same on the site's other pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import BLOCK_TAGS, HEADINGS, Element, has, text_of
from stylo_extract.layouts.steps import fragility, stands_alone, steps_of

CorrectionAction = Literal["keep", "drop", "only"]

_LABELS = ("itemprop", "data-testid", "data-component", "aria-label")
# Whole words, in a script that has them, and no digits, since counts and dates change.
_PHRASE = re.compile(r"[^\W\d](?:[\w,.:;!?'’&-](?<!\d)| (?! )){2,47}(?<=[^\W\d])(?![^\W\u0e00-\uffff])")
DISTINCTIVE_PHRASE = 20  # shorter ones also turn up in other pages' content
_LABEL_FRAGILITY = 1.2  # a little more than a class or an id
_WEIGHED = 10  # selectors tried on the other pages
_REACH = 4  # wrappers, and named ancestors, that may lend a name
_HASHED_FRAGILITY = 9
_LINES = ("p", "li", *HEADINGS)
_LISTS = ("ul", "ol", "dl", "menu", "table")
# How much more text a dropped box may hold on another page: a factor, and then characters.
_GROWTH = 4
_SLACK = 400


@dataclass(frozen=True)
class GeneratedSelector:
    """A selector for an element, and how well it carries over to other pages."""

    css: str
    portable: bool  # if not, it could take content from other pages, and is for this page's path only
    found_on: int  # how many of the other pages
    alike: int  # how many elements of this page the element's own name covers


class _Candidate(NamedTuple):
    cost: float
    css: str
    element: Element
    descriptive: bool  # it says what the element is, and not only where it stands or how it looks


def generate_selector(
    element: Element, action: CorrectionAction, alike: bool, others: Sequence[Element]
) -> GeneratedSelector:
    """`others` are the roots of other pages. With `alike`, the selector covers every element of the same name."""
    root = element.getroottree().getroot()
    candidates = sorted((each for same in _wrappers(element) for each in _candidates(same)), key=lambda c: c.cost)
    # Similar elements share its name or, failing that, its first words.
    named = [each for each in candidates if ":" not in each.css and stands_alone(each.css.split("> ")[-1])]
    worded = [each for each in candidates if ":contains" in each.css and each.element is element]
    kinds = {each: len(matches(root, each.css)) for each in [it for it in named if it.cost == named[0].cost] or worded}
    kind = min(kinds, key=lambda each: (kinds[each] == 1, kinds[each]), default=None)
    family = kinds[kind] if kind else 1
    if alike and kind:
        exact = [kind]
    else:
        exact = list(islice((each for each in candidates if matches(root, each.css) == [each.element]), _WEIGHED))
    exact = exact or [_Candidate(0, _by_position(element), element, False)]
    selectors = []
    for candidate in exact:
        found = [found for other in others if (found := matches(other, candidate.css))]
        wider = not alike and any(len(each) > 1 for each in found)
        is_generic = action == "drop" and not alike and (wider or _names_a_kind(element, candidate.css))
        portable = _is_portable(candidate, action, found, bool(others), is_generic)
        # For this page alone, the most stable selector is the best, whatever it finds elsewhere.
        rank = (False, not found, wider, -len(found)) if portable else (True, False, False, 0)
        selectors.append((rank, GeneratedSelector(candidate.css, portable, len(found), family)))
    return min(selectors, key=lambda pair: pair[0])[1]


def _names_a_kind(element: Element, css: str) -> bool:
    """A listing's class is its language, and a heading's id is its words. Other pages use them for their content."""
    return ":contains" not in css and (element.tag == "pre" or (element.tag in HEADINGS and "#" in css.split()[-1]))


def _is_portable(
    candidate: _Candidate, action: CorrectionAction, found: list[list[Element]], sampled: bool, is_generic: bool
) -> bool:
    """Whether the selector can be trusted to name the same thing on other pages."""
    elsewhere = [element for page in found for element in page]
    if action == "keep" and candidate.descriptive:
        return True
    if action == "only":
        return candidate.descriptive and bool(found or not sampled)
    if candidate.descriptive and not is_generic:
        most = _GROWTH * len(text_of(candidate.element)) + _SLACK
        return all(len(text_of(element)) <= most for element in elsewhere)
    if not re.search(r"[.#\[]|:contains", candidate.css.split(" > ")[-1]):
        return False  # a few samples cannot show that a position is safe
    opening = _opening(candidate.element)
    return bool(opening and elsewhere) and all(_opening(element) == opening for element in elsewhere)


def outermost_wrapper(element: Element) -> Element:
    return _wrappers(element, None)[-1]


def _wrappers(element: Element, reach: int | None = _REACH) -> list[Element]:
    """The element, and the ancestors that hold nothing else."""

    def holds_no_more(above: Element) -> bool:
        return above.tag not in ("body", "html") and _extent(above) == extent

    extent = _extent(element)
    return [element, *takewhile(holds_no_more, islice(element.iterancestors(), reach))]


def _extent(element: Element) -> tuple[str, int]:
    return text_of(element), len(list(element.iter("img", "hr")))


def _names(element: Element) -> list[tuple[float, str]]:
    """The most stable first."""
    tag, *steps = steps_of(element).names
    labels = [f'{tag}[{name}="{value}"]' for name in _LABELS if _PHRASE.fullmatch(value := element.get(name, ""))]
    names = [(fragility(step), step) for step in steps if fragility(step) < _HASHED_FRAGILITY]
    names += [(_LABEL_FRAGILITY, label) for label in labels]
    return sorted([*names, (fragility(tag) + 0.4, tag)], key=lambda name: name[0])


def best_name(element: Element) -> str:
    return _names(element)[0][1]


def _candidates(element: Element) -> Iterator[_Candidate]:
    tag = steps_of(element).names[0]
    own = [(cost, name, cost < 2 and stands_alone(name)) for cost, name in _names(element)[:4]]
    openings = list(_openings(element))
    # A box's heading may be the same on every page. If it is short, later words at least tell this box from others.
    for child, phrase in dict.fromkeys(openings[:1] + [it for it in openings if len(it[1]) >= DISTINCTIVE_PHRASE][:1]):
        words = f':contains("{phrase}")'
        words = words if child is None else f":has(> {steps_of(child).names[0]}{words})"
        own.append((2.5, (own[0][1] if own[0][2] else tag) + words, len(phrase) >= DISTINCTIVE_PHRASE))
    for inner in islice(element, 3):
        cost, name = _names(inner)[0]
        if cost < 1.3:
            own.append((2.2, f"{tag}:has(> {name})", False))
    places = [(0.0, ""), *_places(element)]
    for cost, name, descriptive in own:
        for more, place in places:
            # Without a place, a bare tag or a phrase may match a wrapper around the whole of another page.
            if place or (name != tag and ":" not in name) or tag in ("main", "article", "body"):
                yield _Candidate(cost + more, place + name, element, descriptive)
    yield _Candidate(8, _by_position(element), element, False)


def _places(element: Element) -> Iterator[tuple[float, str]]:
    """Beginnings for a selector: the parent, and the nearest ancestors with a good name."""
    if (parent := element.getparent()) is None:
        return
    (cost, name), *others = _names(parent)
    yield 0.2 * cost, f"{name} > "
    if "#" in name:  # an id is often the page's own
        yield 0.2 * others[0][0], f"{others[0][1]} > "
    named = (best for above in parent.iterancestors() if (best := _names(above)[0])[0] < 1.6)
    for distance, (_, landmark) in enumerate(islice(named, _REACH)):
        yield 0.2 * cost + 0.3 + 0.05 * distance, f"{landmark} {name} > "


def _opening(element: Element) -> str:
    return next(_openings(element), (None, text_of(element)))[1]


def _openings(element: Element) -> Iterator[tuple[Element | None, str]]:
    """The first words of each of the element's first parts, and in a box the child that holds them.

    The words of a list's or a table's items are not used: items come and go, and one may be in another list too.
    """
    if element.tag in _LISTS:
        return
    in_lists = {inner for listed in element.iter(*_LISTS) for inner in listed.iterdescendants()}
    pieces: list[tuple[Element | None, str]] = [(None, element.text or "")]
    if element.tag in _LINES and not has(element, "script", "style", *BLOCK_TAGS):
        pieces.insert(0, (None, "".join(map(str, element.itertext()))))  # a phrase may run across links and emphasis
    for child in islice(element, 8):
        if child.tag not in ("script", "style", *_LISTS):
            texts = child.xpath("descendant::text()[normalize-space()][not(parent::script or parent::style)][1]")
            pieces += [(child, text) for text in texts if text.getparent() not in in_lists]
        pieces.append((None, child.tail or ""))
    for holder, text in pieces:
        phrases = _PHRASE.findall(text.strip()[:400])
        if phrase := max(phrases, key=lambda each: min(len(each), DISTINCTIVE_PHRASE), default=""):
            is_box = has(element, "p", "div", "ul", "ol", "h2", "h3", "h4")
            yield holder if is_box else None, phrase


def _by_position(element: Element) -> str:
    """The way down from the nearest ancestor that is the only one of its name. It always finds just this element."""
    root = element.getroottree().getroot()
    steps = []
    for at in (element, *element.iterancestors()):
        cost, name = _names(at)[0]
        if at is root or (cost < 1.6 and matches(root, name) == [at]):
            steps.append(":root" if at is root else name)
            break
        steps.append(position_step(at))
    return " > ".join(reversed(steps))


def position_step(element: Element) -> str:
    """A selector that tells the element from its siblings."""
    tag = steps_of(element).names[0]
    before = len(list(element.itersiblings(tag, preceding=True)))
    alone = tag != "*" and not before and next(element.itersiblings(tag), None) is None
    return tag if alone else f"{tag}:nth-{'child' if tag == '*' else 'of-type'}({before + 1})"
