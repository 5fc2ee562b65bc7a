"""Finds the elements that a page's own style sheet strikes through."""

import re
from itertools import islice

from stylo_extract.dom.css import StyleSheet, element_names, selector_names
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import matches, specificity
from stylo_extract.dom.tree import Element

_STRIKES = re.compile(r"line-through|LINE-THROUGH")
_UNDOES = re.compile(r"text-decoration(?:-line)?\s*:\s*(?:none|underline|initial|unset)")
_DECORATION = re.compile(r"(?<![\w-])text-decoration(?:-line)?\s*:([^;]*)")
# These do not apply to a page at rest, or take quadratic time to match.
_NOT_MATCHED = re.compile(r"::|~|:(?:before|after|hover|focus|active|target|visited|nth|has|first|last|only)")
_COMPOUND = re.compile(r"[>+]|(?:\[[^\]]*+\]|\([^)]*+\)|[^\s>+])++")
_MOST_RULES_MATCHED = 40


def struck_elements(page: HtmlPage) -> set[Element]:
    """The elements for which `line-through` wins the cascade."""
    striking = _decorations(page.sheet, _STRIKES)
    struck = _strongest(page.root, striking, page.selector_names) if striking else {}
    if not struck:
        return set()
    # Most sheets have hundreds of rules that undo a decoration, so only those that could apply here are tried.
    holders = {holder for element in struck for holder in (element, *element.iterancestors())}
    near = {name for holder in holders for name in element_names(holder)}
    undoing = [rule for rule in _decorations(page.sheet, _UNDOES) if "line-through" not in rule[1]]
    undone = _strongest(page.root, undoing, near)
    return {element for element, weight in struck.items() if weight >= undone.get(element, ())}


def _decorations(sheet: StyleSheet, pattern: re.Pattern[str]) -> list[tuple[str, str]]:
    """The selector and the `text-decoration` of each rule whose decoration matches."""
    return [
        (selector, values[-1])
        for selector, body in sheet.rules_with(pattern)
        if (values := _DECORATION.findall(body.lower())) and pattern.search(f"text-decoration:{values[-1]}")
        if selector not in ("s", "del", "strike") and not _NOT_MATCHED.search(selector)
    ]


def _strongest(root: Element, rules: list[tuple[str, str]], names: set[str]) -> dict[Element, tuple[int, ...]]:
    """For each element that the rules match, the weight of the strongest. Rules that need other names are skipped."""
    weights: dict[Element, tuple[int, ...]] = {}
    possible = (rule for rule in dict.fromkeys(rules) if names.issuperset(selector_names(rule[0])))
    for selector, value in islice(possible, _MOST_RULES_MATCHED):
        for element in _matching(root, selector):
            weights[element] = max(weights.get(element, ()), ("!important" in value, *specificity(selector)))
    return weights


def _matching(root: Element, selector: str) -> set[Element]:
    """Follows the combinators here, because XPath takes quadratic time for them on large pages."""
    found: set[Element] | None = None
    combinator = " "
    for part in _COMPOUND.findall(selector):
        if part in ">+":
            combinator = part
            continue
        earlier = found
        found = {each for each in matches(root, part) if earlier is None or _follows(each, combinator, earlier)}
        combinator = " "
    return found or set()


def _follows(element: Element, combinator: str, earlier: set[Element]) -> bool:
    if combinator == " ":
        return not earlier.isdisjoint(element.iterancestors())
    return (element.getparent() if combinator == ">" else element.getprevious()) in earlier
