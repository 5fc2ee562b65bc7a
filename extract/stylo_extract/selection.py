"""Decides what gives a page's blocks their roles: a template, a learned layout or the classifier."""

from dataclasses import dataclass

from stylo_extract.content.classify import classify
from stylo_extract.hosts import host_and_path
from stylo_extract.layouts.learner import Learner
from stylo_extract.options import Options
from stylo_extract.page.blocks import Reading
from stylo_extract.page.parse import Page
from stylo_extract.page.read import read
from stylo_extract.roles import KEPT, Role
from stylo_extract.templates.format import Rule, Template
from stylo_extract.templates.marks import BODY, Marks, make_readable, mark
from stylo_extract.templates.platform import platforms_for


@dataclass
class Selection:
    reading: Reading  # each block has its role
    match: str
    warnings: tuple[str, ...] = ()


def select(page: Page, options: Options, template: Template | None, learner: Learner | None, learn: bool) -> Selection:
    _, path = host_and_path(page.url)
    if options.selector:
        rules: tuple[Rule, ...] = (Rule(role=Role.MAIN_CONTENT, selectors=(options.selector,)),)
    else:
        rules = template.rules if template else ()
    marking = mark(page, rules, path)
    if reading := _read_marked(page, options, marking.marks):
        return Selection(reading, "operator")
    marks = {element: role for element, role in marking.marks.items() if role not in BODY}
    warnings = ("the template matches nothing",) if marking.body_selectors else ()
    for platform in () if "platforms" in options.skip else platforms_for(page):
        if reading := _read_marked(page, options, mark(page, platform.rules, path).marks | marks):
            return Selection(reading, "platform", warnings)
    reading = _read(page, options, marks)
    for block, role in zip(reading.blocks, classify(page, reading.blocks), strict=True):
        block.role = block.role or role
    return Selection(reading, "operator" if marks and not warnings else "none", warnings)


def _read_marked(page: Page, options: Options, marks: Marks) -> Reading | None:
    kept = KEPT[options.profile]
    wanted = BODY & kept or kept
    if wanted.isdisjoint(marks.values()):
        return None
    reading = _read(page, options, marks)
    return reading if any(block.role in wanted for block in reading.blocks) else None


def _read(page: Page, options: Options, marks: Marks) -> Reading:
    kept = KEPT[options.profile]
    return read(page, options, make_readable(marks, kept), frozenset(Role) - kept - {Role.UNKNOWN})
