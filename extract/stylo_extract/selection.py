"""Gives a page's blocks their roles, by a template, by the content region or by the classifier."""

from dataclasses import dataclass, field

from stylo_extract.blocks.read import read
from stylo_extract.blocks.types import Block, PageBlocks
from stylo_extract.classify.classifier import classify
from stylo_extract.classify.cleanup import clean_up
from stylo_extract.classify.recover import NO_DECISIONS, TemplateDecisions
from stylo_extract.common import KEPT, Options, Profile, Role, host_and_path
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import compile_selector
from stylo_extract.dom.tree import Element, text_of
from stylo_extract.layouts.learner import Learner
from stylo_extract.region.find import find_region
from stylo_extract.region.marks import region_marks
from stylo_extract.templates.format import SelectorRule, Template
from stylo_extract.templates.marks import BODY, Marks, empty_unread_parts, make_readable, mark
from stylo_extract.templates.platform import platforms_for

_NO_MATCH = "the template matches nothing, or only headings ({:.200}); extracted automatically"


@dataclass
class Selection:
    """A page's blocks with their roles, and what assigned them."""

    page_blocks: PageBlocks  # each block has its role
    match: str
    marks: Marks = field(default_factory=dict)  # those by which the page was read
    reasons: dict[Element, str] = field(default_factory=dict)  # why a marked element is left out
    warnings: tuple[str, ...] = ()
    is_final: bool = False  # an operator named the content itself
    decisions: TemplateDecisions = NO_DECISIONS


def select(
    page: HtmlPage, options: Options, template: Template | None, learner: Learner | None, learn: bool
) -> Selection:
    rules = template.rules if template else ()
    if options.selector:
        compile_selector(options.selector)
        rules = (SelectorRule(role=Role.MAIN_CONTENT, selectors=(options.selector,)),)
        learner = None
    matched = mark(page, rules, host_and_path(page.url)[1])
    wanted = KEPT[options.profile]
    kept = frozenset(element for element, role in matched.marks.items() if role in wanted)
    decisions = TemplateDecisions(kept, tuple(text_of(element) for element in matched.marks if element not in kept))
    if page_blocks := _by_template(page, options, matched.marks):
        selection = Selection(page_blocks, "operator", is_final=True)
    else:
        selection = _automatic(page, options, learner, learn)
        clean_up(selection.page_blocks.blocks, options.profile)
        if (selectors := matched.body_selectors) and (BODY & wanted or not matched.marks):
            selection.warnings = (_NO_MATCH.format(", ".join(selectors)),)
        if adjustments := {element: role for element, role in matched.marks.items() if role not in BODY}:
            selection.page_blocks = _adjusted(page, options, selection, adjustments)
            selection.match = selection.match if selection.warnings else "operator"
    selection.decisions = decisions
    for note in selection.page_blocks.notes.values() if matched.marks else ():
        # A footnote is read where it is cited, so rules for the place where it is printed are applied here.
        roles = (matched.marks.get(element) for element in (note.element, *note.element.iterancestors()))
        if (role := next(filter(None, roles), None)) and role not in wanted:
            note.blocks = []
    return selection


def _automatic(page: HtmlPage, options: Options, learner: Learner | None, learn: bool) -> Selection:
    """The selection that the page gets without an operator's template."""
    host, path = host_and_path(page.url)
    for platform in () if "platforms" in options.skip else platforms_for(page):
        marks = mark(page, platform.rules, path).marks
        if page_blocks := _by_template(page, options, marks):
            return Selection(page_blocks, "platform", marks)
    if options.profile is not Profile.RAG_FULL:
        return Selection(by_classifier(page, options), "novel" if learner and host else "none")
    if learner and host:
        region, match = learner.region(host, page, lambda: find_region(page, options), learn)
    else:
        region = find_region(page, options)
        match = "none"
    marks, reasons = region_marks(page, region)
    return Selection(_read(page, options, marks, reasons), match, marks, reasons)


def by_classifier(page: HtmlPage, options: Options) -> PageBlocks:
    """All of the page's blocks, each with the role that the classifier gives it."""
    page_blocks = read(page, options)
    for block, role in zip(page_blocks.blocks, classify(page, page_blocks.blocks), strict=True):
        block.role = role
    return page_blocks


def _by_template(page: HtmlPage, options: Options, marks: Marks) -> PageBlocks | None:
    """The blocks as a template's marks select them, or None if they match nothing that the profile keeps."""
    kept = KEPT[options.profile]
    wanted = BODY & kept or kept - {Role.BREADCRUMB}
    if wanted.isdisjoint(marks.values()):
        return None
    empty_unread_parts(marks, kept)
    page_blocks = _read(page, options, marks, {})
    # Headings outlive a redesign, so they do not show that a template still fits. `--selector` may want just them.
    slight = ("rule",) if options.selector or not BODY & kept else ("rule", "heading")
    fits = any(block.role in wanted and block.kind not in slight for block in page_blocks.blocks)
    return page_blocks if fits else None


def _adjusted(page: HtmlPage, options: Options, automatic: Selection, adjustments: Marks) -> PageBlocks:
    """Read the page again with a template's adjustments. A block that they do not name keeps its automatic role."""

    def is_named(element: Element) -> bool:
        return not adjustments.keys().isdisjoint((element, *element.iterancestors()))

    marks = {element: role for element, role in automatic.marks.items() if not is_named(element)} | adjustments
    empty_unread_parts(adjustments, KEPT[options.profile])
    reasons = {element: reason for element, reason in automatic.reasons.items() if element not in adjustments}
    page_blocks = _read(page, options, marks, reasons)
    before: dict[object, Block] = {}
    for block in automatic.page_blocks.blocks:
        for key in ((block.anchor, block.text), block.element):
            before.setdefault(key, block)
    for block in page_blocks.blocks:
        if is_named(block.anchor):
            continue
        # A rule may have cut a paragraph or split a table, and what is left then follows the whole.
        keys = [(block.anchor, block.text), block.element]
        keys += block.element.iterancestors("table")
        if same := next((before[key] for key in keys if key in before), None):
            block.role = same.role
            block.reason = same.reason
    return page_blocks


def _read(page: HtmlPage, options: Options, marks: Marks, reasons: dict[Element, str]) -> PageBlocks:
    kept = KEPT[options.profile]
    return read(page, options, make_readable(marks, kept), frozenset(Role) - kept - {Role.UNKNOWN}, reasons)
