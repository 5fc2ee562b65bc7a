"""Gives a page's blocks their roles, by a template, by the content region or by the classifier."""

from dataclasses import dataclass, field

from stylo_extract.blocks.read import read
from stylo_extract.blocks.types import PageBlocks
from stylo_extract.classify.classifier import classify
from stylo_extract.classify.cleanup import clean_up
from stylo_extract.classify.recover import NO_DECISIONS, TemplateDecisions, repeating
from stylo_extract.common import CONTENT, KEPT, Options, Profile, Role, host_and_path
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import compile_selector
from stylo_extract.dom.tree import Element, text_of
from stylo_extract.layouts.learner import Learner
from stylo_extract.output.outline import title_block
from stylo_extract.region.find import find_region
from stylo_extract.region.marks import region_marks
from stylo_extract.templates.adjust import adjusted_marks, assign_roles, carry_roles, hold_layout_tables, inherited
from stylo_extract.templates.edits import (
    MatchedEdit,
    adjustments_for,
    edits_beside,
    in_force,
    match_edits,
    survives_only,
)
from stylo_extract.templates.format import SelectorRule, Template
from stylo_extract.templates.marks import (
    BODY,
    NEVER_KEPT,
    Adjustment,
    Adjustments,
    Marks,
    RuleMatches,
    make_readable,
    mark,
)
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
    by_rule: Adjustments = field(default_factory=dict)  # the elements that an operator's rules name
    by_edit: Adjustments = field(default_factory=dict)  # those that `keep` and `drop` edits name


def select(
    page: HtmlPage, options: Options, template: Template | None, learner: Learner | None, learn: bool
) -> Selection:
    """Select by the template, or else automatically. Its `keep` and `drop` edits are left for `apply_edits`."""
    path = host_and_path(page.url)[1]
    rules, edits = in_force(template, path, options.profile)
    if options.selector:
        compile_selector(options.selector)
        rules = [SelectorRule(role=Role.MAIN_CONTENT, selectors=(options.selector,))]
        edits = []
        learner = None
    matched = mark(page, rules, path)
    found = match_edits(page.root, edits)
    kept = KEPT[options.profile]
    for only in reversed(found):
        if only.edit.only and (selection := _by_only_edit(page, options, matched, only)):
            found = edits_beside(found, only)
            break
    else:
        selection = _by_rules(page, options, matched, learner, learn)
    drops = {element: each for element, each in selection.by_rule.items() if not each.keeps(kept)}
    selection.decisions = TemplateDecisions(frozenset(selection.by_rule.keys() - drops), tuple(map(text_of, drops)))
    selection.by_edit = adjustments_for(found, selection.by_rule)
    return selection


def apply_edits(page: HtmlPage, options: Options, selection: Selection) -> None:
    """This comes after embedded content is added, so that an edit cannot make a page seem thin or full."""
    if selection.by_edit:
        kept = [block for block in selection.page_blocks.blocks if block.role in KEPT[options.profile]]
        if (title := title_block(page, kept)) and title.role in CONTENT:
            title.role = Role.TITLE  # or a heading that is kept above it would take its place
        _adjust(page, options, selection, selection.by_edit)
    # A footnote is read where it is cited, so what the template says of the place where it is printed is applied here.
    if notes := selection.page_blocks.notes:
        named = inherited(selection.by_rule) | inherited(selection.by_edit)
        dropped = {element for element, each in named.items() if not each.keeps(KEPT[options.profile])}
        for note in notes.values():
            note.blocks = [block for block in note.blocks if block.element not in dropped]


def _by_rules(
    page: HtmlPage, options: Options, matched: RuleMatches, learner: Learner | None, learn: bool
) -> Selection:
    by_rule = matched.adjustments()
    if selection := _by_operator(page, options, by_rule):
        return selection
    selection = _automatic(page, options, learner, learn)
    clean_up(selection.page_blocks.blocks, options.profile)
    if (selectors := matched.body_selectors) and (BODY & KEPT[options.profile] or not matched.marks):
        selection.warnings = (_NO_MATCH.format(", ".join(selectors)),)
    selection.by_rule = by_rule
    if adjustments := {element: each for element, each in by_rule.items() if each.role not in BODY}:
        _adjust(page, options, selection, adjustments)
    return selection


def _by_only_edit(page: HtmlPage, options: Options, matched: RuleMatches, only: MatchedEdit) -> Selection | None:
    """The edit's elements as the content, with the rules that survive it. None if they hold only headings."""
    kept = KEPT[options.profile]
    survives = survives_only(only)
    by_rule = {at: each for at, each in matched.adjustments().items() if survives(at, each.role in NEVER_KEPT)}
    role = Role.MAIN_CONTENT if BODY & kept else Role.SECONDARY_NAVIGATION
    by_rule |= dict.fromkeys(only.elements, Adjustment(role, f"the template keeps only {only.edit.only}"))
    return _by_operator(page, options, by_rule)


def _by_operator(page: HtmlPage, options: Options, by_rule: Adjustments) -> Selection | None:
    marks = {element: each.role for element, each in by_rule.items() if each.role}
    reasons = {element: each.reason for element, each in by_rule.items()}
    page_blocks = _by_template(page, options, marks, reasons)
    return Selection(page_blocks, "operator", marks, reasons, is_final=True, by_rule=by_rule) if page_blocks else None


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
    classify(page, page_blocks.blocks)
    return page_blocks


def _by_template(
    page: HtmlPage, options: Options, marks: Marks, reasons: dict[Element, str] | None = None
) -> PageBlocks | None:
    """The blocks as a template's marks select them, or None if they match nothing that the profile keeps."""
    kept = KEPT[options.profile]
    wanted = BODY & kept or kept - {Role.BREADCRUMB}
    if wanted.isdisjoint(marks.values()):
        return None
    page_blocks = _read(page, options, marks, reasons or {})
    # Headings outlive a redesign, so they do not show that a template still fits. `--selector` may want just them.
    slight = ("rule",) if options.selector or not BODY & kept else ("rule", "heading")
    fits = any(block.role in wanted and block.kind not in slight for block in page_blocks.blocks)
    return page_blocks if fits else None


def _adjust(page: HtmlPage, options: Options, selection: Selection, adjustments: Adjustments) -> None:
    """Keep and drop what the adjustments name. Every other block keeps its role."""
    kept = KEPT[options.profile]
    before = selection.page_blocks
    embedded = [block for block in before.blocks if not _is_in(page, block.element)]
    marks = adjusted_marks(selection.marks, before, adjustments, kept)
    reasons = selection.reasons | {element: each.reason for element, each in adjustments.items()}
    if marks != selection.marks:
        hold_layout_tables(before.blocks)
        after = selection.page_blocks = _read(page, options, marks, reasons)
        carry_roles(before, after, _unread_by(selection, kept))
        after.blocks += embedded
        after.notes |= {key: note for key, note in before.notes.items() if not _is_in(page, note.element)}
    assign_roles(selection.page_blocks.blocks, adjustments, kept)
    for element, each in adjustments.items() if embedded else ():
        for block in () if each.keeps(kept) else repeating(embedded, text_of(element)):
            block.role = each.role
            block.reason = each.reason
    selection.marks = marks
    selection.reasons = reasons
    selection.match = selection.match if selection.warnings else "operator"


def _is_in(page: HtmlPage, element: Element) -> bool:
    return element.getroottree().getroot() is page.root


def _unread_by(selection: Selection, kept: frozenset[Role]) -> dict[Element, str]:
    """Each element that the selection's marks leave out, with the reason."""
    nearest = inherited({element: element for element in selection.marks})
    unread = {element for element, role in selection.marks.items() if role not in kept and role is not Role.UNKNOWN}
    return {element: selection.reasons.get(marked, "") for element, marked in nearest.items() if marked in unread}


def _read(page: HtmlPage, options: Options, marks: Marks, reasons: dict[Element, str]) -> PageBlocks:
    kept = KEPT[options.profile]
    return read(page, options, make_readable(marks, kept), frozenset(Role) - kept - {Role.UNKNOWN}, reasons)
