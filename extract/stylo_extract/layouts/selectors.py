"""Writes a selector for an element from its stable names, and finds a region by its selectors.

A selector is a chain of steps, each the child of the one before: `div#page > div.post`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from cssselect import HTMLTranslator
from lxml import etree

from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import Element, mentions, text_of
from stylo_extract.layouts.steps import HASHED_FRAGILITY, STEP, fragility, stands_alone, steps_of
from stylo_extract.region.find import Region

_CHILD = " > "
_MAX_STEPS = 40
_MAX_SIBLINGS = 200  # compared with an element; the whole selector is checked on the page in any case
_POSITION = re.compile(r":nth-(?:of-type|child)\((\d{1,7})\)$")
# Many ids belong to one page, and are often its heading's words. The names in a site's template have words like these.
_TEMPLATE_WORDS = re.compile(
    r"content|main|primary|article|post|page|body|wrap|contain|cent(?:er|re)|col|product|text|story|entry|app|root"
    r"|head|foot|title|banner|hero|side|nav|menu|crumb|comment|share|search|toc|pagina",
    re.I,
)


def selector_for(element: Element, page: HtmlPage) -> str | None:
    """A selector that finds only this element on the page, with no hashed class and no id of the page's own."""
    chain: list[str] = []
    for current in [element, *element.iterancestors()][:_MAX_STEPS]:
        step = _step_among_siblings(current)
        chain.insert(0, step)
        css = _CHILD.join(chain)
        if not is_positional(step) and is_descriptive(step) and _compile(css)(page.body) == [element]:
            return css
    return None


def stable_steps(element: Element) -> list[str]:
    """The element's steps that should hold on the site's other pages and after its next build, the best first."""
    tag, *named = steps_of(element).names
    steps = [step for step in named if _is_stable(step, element)]
    steps.sort(key=lambda step: (fragility(step), not _TEMPLATE_WORDS.search(step.removeprefix(tag))))
    if tag in ("body", "main"):
        return [tag] if tag == "body" else [tag, *steps]
    return sorted([*steps, tag], key=fragility) if stands_alone(tag) else [*steps, tag]


def _is_stable(step: str, element: Element) -> bool:
    if fragility(step) >= HASHED_FRAGILITY or step.endswith('"presentation"]'):  # Reading gives tables this role.
        return False
    identifier = step.partition("#")[2]
    if not identifier:
        return True
    heading = next(element.iter("h1", "h2", "h3"), None)
    words = [] if heading is None else re.findall(r"[^\W\d_]{4,}", text_of(heading)[:200].lower())
    is_slug = mentions(identifier.lower(), words)
    return _TEMPLATE_WORDS.search(identifier) is not None and not is_slug


def _step_among_siblings(element: Element) -> str:
    steps = stable_steps(element)
    tag = steps_of(element).names[0]
    before = list(element.itersiblings(tag, preceding=True))
    siblings = [*before, *element.itersiblings(tag)][:_MAX_SIBLINGS]
    taken = {step for sibling in siblings for step in steps_of(sibling).names}
    if step := next((step for step in steps if step not in taken and step != "*"), None):
        return step
    return f"{steps[0]}:nth-{'child' if tag == '*' else 'of-type'}({len(before) + 1})"


def is_descriptive(step: str) -> bool:
    """Whether the step says what an element is, and not only how it looks."""
    return stands_alone(step) and fragility(step) < 2


def is_positional(selector: str) -> bool:
    return ":nth-" in selector


def has_hashed_name(selector: str) -> bool:
    return any(fragility(step) >= HASHED_FRAGILITY for step in _steps_in(selector))


def is_learnable(selector: str) -> bool:
    """Whether `selector_for` could have written it. Any other selector might be slow to match."""
    steps = _steps_in(selector)
    return len(steps) <= _MAX_STEPS and all(step == "*" or STEP.fullmatch(step) for step in steps)


def _steps_in(selector: str) -> list[str]:
    return [_POSITION.sub("", step) for step in selector.split(_CHILD)]


@lru_cache(maxsize=4096)
def _compile(selector: str) -> etree.XPath:
    """cssselect finds a position by counting each element's siblings, which takes quadratic time on a long list."""
    paths = []
    for step in selector.split(_CHILD):
        path = HTMLTranslator().css_to_xpath(_POSITION.sub("", step), prefix="")
        if position := _POSITION.search(step):
            tag, bracket, conditions = path.partition("[")
            path = f"{tag}[{position[1]}]{bracket}{conditions}"
        paths.append(path)
    return etree.XPath("descendant-or-self::" + "/".join(paths))


class RegionLocator:
    """Finds regions on one page, and runs each selector only once."""

    def __init__(self, page: HtmlPage) -> None:
        self._body = page.body
        self._found: dict[str, list[Element]] = {}

    def locate(self, selectors: Iterable[str]) -> Region | None:
        """None unless each selector finds one element, and none of these is inside another."""
        region: list[Element] = []
        for css in selectors:
            if css not in self._found:
                self._found[css] = _compile(css)(self._body)
            if len(self._found[css]) != 1:
                return None
            region += self._found[css]
        parts = set(region)
        is_nested = len(parts) < len(region) or any(not parts.isdisjoint(part.iterancestors()) for part in region)
        return None if is_nested else tuple(region)
