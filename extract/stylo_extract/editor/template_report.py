"""Reports what a template matches and changes on one page."""

from difflib import unified_diff
from typing import NamedTuple

from stylo_extract.common import Role, host_and_path
from stylo_extract.dom.parse import parse
from stylo_extract.dom.selectors import find
from stylo_extract.dom.tree import text_of
from stylo_extract.templates.format import EditAction, Template


class SelectorMatch(NamedTuple):
    """What one of a template's selectors matches on a page."""

    role: Role | EditAction
    selector: str
    matches: int
    sample: str  # the start of the first match's text


def match_selectors(template: Template, html: bytes, url: str, charset: str | None) -> list[SelectorMatch]:
    """One for each selector of the rules and edits that cover the page's path."""
    root = parse(html, url, charset).root
    path = host_and_path(url)[1]
    named: list[tuple[Role | EditAction, str]] = []
    named += [(rule.role, css) for rule in template.rules if rule.applies_to(path) for css in rule.selectors]
    named += [(edit.action, edit.selector) for edit in template.edits if edit.applies_to(path)]
    found = {key: find(root, key[1]) for key in named}
    return [SelectorMatch(*key, len(each), text_of(each[0])[:120] if each else "") for key, each in found.items()]


def markdown_diff(automatic: str, templated: str) -> str:
    lines = unified_diff(automatic.splitlines(), templated.splitlines(), "automatic", "template", n=0, lineterm="")
    return "\n".join(lines)
