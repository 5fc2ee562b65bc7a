"""Works out all that the reader shows of one page. It runs in the preview process."""

import time
from collections.abc import Iterator, Mapping
from functools import partial

from lxml.etree import _Element as Element

from stylo_extract.api import Result, Template, convert, read_page_info
from stylo_extract.common import host_and_path, parse_config
from stylo_extract.editor import (
    BlockOutcome,
    Correction,
    Corrector,
    GeneratedSelector,
    PageOutline,
    generate_selector,
    parse_tree,
    selector_for_shared_path,
)
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.preview_worker import learner
from stylo_proxy.admin.reader.assets import Links
from stylo_proxy.admin.reader.drawing import draw
from stylo_proxy.admin.reader.models import BlockOutline, Drawing, PageSnapshot, ReaderView, ReadRequest, Selector
from stylo_proxy.admin.reader.sections import sections_of, shares_path
from stylo_proxy.conversion.preview import PreviewPlan
from stylo_proxy.conversion.types import estimate_tokens

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_EMBEDDED = "Content that comes from data embedded in this page has no outline, and cannot be kept or dropped."
_EMBEDDED_LOST = "Saving would lose the content that comes from data embedded in this page."


def view(request: ReadRequest, plan: PreviewPlan, in_force: Template | None, ticket: str, max_bytes: int) -> ReaderView:
    page = request.page
    html = page.unpack(max_bytes)
    if in_force and request.choices and not request.yaml:
        raise Problem(409, "stale", f"{in_force.host} has a template that the reader has not read; open the page again")
    outline = PageOutline(html, page.url, page.charset, plan.options)
    index = outline.index
    if any(choice.element >= len(index.elements) for choice in request.choices):
        raise Problem(422, "invalid", "a choice names an element that the page does not have; open the page again")
    linked = read_page_info(html, page.url, page.charset).links
    shared = shares_path(page.url, linked)
    choices = list(_corrections(request, index.elements, shared, max_bytes))
    converted = partial(convert_snapshot, page, html, plan)

    def parsed(text: str) -> Template | None:
        return parse_config(text, "the template", Template) if text else in_force

    corrector = Corrector(page.host, host_and_path(page.url)[1], plan.options.profile, converted)
    draft = corrector.apply(request.yaml, choices, request.section)
    template = parsed(draft.text)
    began = time.perf_counter()
    result = converted(template)
    seconds = time.perf_counter() - began
    outcomes = outline.outcomes(result)
    notes = list(_unmet(choices, draft.taken_back, outcomes))
    if outline.has_embedded(result):
        notes.append(_EMBEDDED)
    elif any(each.action == "only" for each in choices) and outline.has_embedded(converted(parsed(request.yaml))):
        notes.append(_EMBEDDED_LOST)
    drawing = None
    if request.draw:
        sections, likeliest = sections_of(page.url, linked)
        drawn = draw(index.root, Links(index.base_url, ticket), index.numbers)
        drawing = Drawing(html=drawn, sections=sections, section=likeliest, shares_path=shared)
    warnings, fallback = plan.judge(result, html)
    return ReaderView(
        markdown=result.markdown,
        rendered=draw(parse_tree(f"<body>{result.html}"), Links(page.url, ticket), {}),
        spots=[BlockOutline(element=index.numbers[at], **each._asdict()) for at, each in outcomes.items()],
        match=result.match,
        profile=plan.options.profile,
        tokens=estimate_tokens(len(result.markdown.encode())),
        html_tokens=estimate_tokens(len(html)),
        convert_ms=seconds * 1000,
        fallback=fallback,
        notes=[*warnings, *notes],
        yaml=draft.text,
        selectors=[Selector(**vars(choice.selector)) for choice in choices],
        taken_back=[draft.taken_back.get(choice.element) for choice in choices],
        drawing=drawing,
    )


def convert_snapshot(page: PageSnapshot, html: bytes, plan: PreviewPlan, template: Template | None) -> Result:
    return convert(
        html, page.url, page.charset, plan.options, template, learner(), learn=False, last_modified=plan.last_modified
    )


def _corrections(request: ReadRequest, elements: list[Element], shared: bool, max_bytes: int) -> Iterator[Correction]:
    """Each choice with its selector. `shared` says that other pages have this page's path."""
    others = {each.url: parse_tree(each.unpack(max_bytes), each.url, each.charset) for each in request.others}
    same_path = [root for url, root in others.items() if host_and_path(url) == host_and_path(request.page.url)]
    for choice in request.choices:
        element = elements[choice.element]
        if choice.selector:
            selector = GeneratedSelector(**dict(choice.selector))
        else:
            selector = generate_selector(element, choice.action, choice.alike, list(others.values()))
            if shared:
                selector = selector_for_shared_path(selector, choice.action, elements[0], same_path)
        yield Correction(element, choice.action, selector)


def _unmet(
    choices: list[Correction], taken_back: Mapping[Element, str], outcomes: Mapping[Element, BlockOutcome]
) -> Iterator[str]:
    """A note for each choice that does less than its button says."""
    for choice in choices:
        others = {at for other in choices if other is not choice for at in other.element.iter()}
        inside = {at: outcomes[at].kept for at in choice.element.iter() if at in outcomes}
        is_keep = choice.action != "drop"
        if choice.element in taken_back and any(inside[at] != is_keep for at in inside.keys() - others):
            yield f"The box is as it was before. To {choice.action} all that is in it, save and choose it again."
        elif choice.action == "only" and inside and all(at.tag in _HEADINGS for at in inside):
            yield "Headings alone cannot be the content, so Only this has no effect. Widen the selection."
        elif is_keep and inside and not any(inside.values()):
            yield f"{choice.selector.css} cannot be kept. Paid text and footnotes that no kept text cites stay out."
