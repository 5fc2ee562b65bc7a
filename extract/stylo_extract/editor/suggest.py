"""Writes a template for an operator to edit, from sample pages or from learned layouts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from stylo_extract.common import Options, Role
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import Element, text_of
from stylo_extract.editor.template_text import COMMENTS, heading, rule_lines
from stylo_extract.layouts.host_layouts import HostLayouts
from stylo_extract.layouts.selectors import has_hashed_name, is_descriptive, is_positional, selector_for, stable_steps
from stylo_extract.layouts.validate import has_content
from stylo_extract.region.boilerplate import find_boilerplate
from stylo_extract.region.find import Region, find_region
from stylo_extract.region.navigation import find_breadcrumbs, find_pagination

_COMMENTS = {
    Role.MAIN_CONTENT: COMMENTS[Role.MAIN_CONTENT],
    Role.TITLE: "Kept with the content. If only this matches, the page is extracted automatically.",
    Role.BREADCRUMB: "Kept by the rag-full and agent-navigation profiles.",
    Role.RELATED_LINKS: "Links to the previous and next pages. Kept by the rag-full profile.",
    Role.BOILERPLATE: "Removed from inside the content. Delete any that you want kept.",
}
_NAMES_A_TITLE = re.compile(r"(?:^| )(?:h[1-6]|hgroup|header)\b[^ ]*$|[-_.#](?:title|headline|heading|header)$", re.I)
_MAX_NAMED = 50  # elements of one role on one page


@dataclass
class _Sample:
    """A page, and the parts that automatic extraction finds in it."""

    page: HtmlPage
    region: Region
    parts: dict[Role, Collection[Element]]


def suggest_from_layouts(known: HostLayouts) -> str | None:
    """A template with the selectors that were learned for a host, or None if there are none."""
    regions = [variant.selectors for layout in known.layouts.values() for variant in layout.adopted_variants]
    source = (
        "the layouts that Stylo has learned.\n"
        "# Give sample pages instead to get rules for breadcrumbs, pagination and boilerplate too."
    )
    return _template(known.host, _content_rules(regions), source)


def suggest_from_pages(host: str, sources: Sequence[tuple[bytes, str | None, str | None]]) -> str | None:
    """A template for sample pages, each given as its HTML, URL and charset. None if no selectors are found."""
    samples = [sample for source in sources if has_content((sample := _sample(parse(*source))).region)]
    rules = _content_rules(
        [css for element in sample.region if (css := selector_for(element, sample.page))] for sample in samples
    )
    for role in (Role.BREADCRUMB, Role.RELATED_LINKS, Role.BOILERPLATE):
        rules[role] = _selectors_for_role(role, samples)
    return _template(host, rules, f"{len(sources)} sample pages.")


def _sample(page: HtmlPage) -> _Sample:
    region = find_region(page, Options())
    trail = find_breadcrumbs(page)
    bars = find_pagination(page).bars
    # A Boilerplate rule removes all that is inside its elements, whatever other rules say.
    navigation = bars if trail is None else [trail, *bars]
    holders = {holder for element in navigation for holder in (element, *element.iterancestors())}
    boilerplate = [element for element in find_boilerplate(page, region) if element not in holders]
    parts: dict[Role, Collection[Element]] = {
        Role.BREADCRUMB: [] if trail is None else [trail],
        Role.RELATED_LINKS: bars,
        Role.BOILERPLATE: boilerplate,
    }
    return _Sample(page, region, parts)


def _content_rules(regions: Iterable[Sequence[str]]) -> dict[Role, list[str]]:
    content: dict[str, None] = {}
    titles: dict[str, None] = {}
    for region in regions:
        selectors = [css for css in region if not has_hashed_name(css)]
        beside = [css for css in selectors if _NAMES_A_TITLE.search(css)]
        if len(beside) < len(selectors):
            titles |= dict.fromkeys(beside)
        content |= dict.fromkeys(css for css in selectors if css not in titles)
    if len(content) > 1:
        content.pop("body", None)  # It would match on every page. Without it, such pages are extracted automatically.
    return {Role.MAIN_CONTENT: list(content), Role.TITLE: list(titles)}


def _selectors_for_role(role: Role, samples: Sequence[_Sample]) -> list[str]:
    """Stable selectors for the parts with this role. None of them matches any sample's content."""
    chosen: list[str] = []
    for sample in samples:
        named = {element for css in chosen for element in matches(sample.page.body, css)}
        for element in list(sample.parts[role])[:_MAX_NAMED]:
            if element in named or not text_of(element):
                continue
            for css in _candidates(element, sample.page, role):
                if all(_matches_only(css, role, each) for each in samples):
                    chosen.append(css)
                    named.update(matches(sample.page.body, css))
                    break
    return chosen


def _candidates(element: Element, page: HtmlPage, role: Role) -> list[str]:
    steps = stable_steps(element)
    is_landmark = any(is_descriptive(step) for step in steps if step == element.tag)
    named = [step for step in steps if step != element.tag and (is_landmark or is_descriptive(step))]
    if role is Role.BOILERPLATE and not (named or is_landmark):
        return []  # On another page, an element in the same position may be content.
    unique = selector_for(element, page)
    return named + ([unique] if unique and not is_positional(unique) else [])


def _matches_only(css: str, role: Role, sample: _Sample) -> bool:
    """Whether all that the selector finds has the role. Boilerplate may also be anything that is dropped anyway."""
    parts = set(sample.parts[role])
    kept = {*sample.region, *sample.parts[Role.BREADCRUMB], *sample.parts[Role.RELATED_LINKS]}
    above_kept = {ancestor for element in kept for ancestor in element.iterancestors()}
    for element in matches(sample.page.body, css):
        line = {element, *element.iterancestors()}
        is_dropped = kept.isdisjoint(line) and element not in above_kept
        if parts.isdisjoint(line) and not (role is Role.BOILERPLATE and is_dropped):
            return False
    return True


def _template(host: str, rules: Mapping[Role, Sequence[str]], source: str) -> str | None:
    if not rules[Role.MAIN_CONTENT]:
        return None
    sections = [f"  # {_COMMENTS[role]}\n{rule_lines(role, found)}" for role, found in rules.items() if found]
    advice = "# Add `paths: [/blog/*]` to a rule that suits one part of the site. Try it with `stylo template test`.\n"
    return f"# Suggested from {source}\n{advice}{heading(host)}" + "\n".join(sections)
