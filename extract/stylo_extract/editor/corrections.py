"""Turns an operator's choices on one page into edits in the host's template.

A choice adds one edit. If it reverses what the template already says of the same elements, it takes that back instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from pydantic import ValidationError

from stylo_extract.common import KEPT, ConfigError, Profile, Role, compile_globs, parse_config
from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import Element
from stylo_extract.editor import template_text
from stylo_extract.editor.selector_generator import CorrectionAction, GeneratedSelector, outermost_wrapper
from stylo_extract.pipeline import Result
from stylo_extract.templates.format import Edit, EditAction, Template
from stylo_extract.templates.marks import NEVER_KEPT

_NAME = "the template"
# The roles of rules that only keep or only drop, whatever the profile. A choice can take such a rule back.
_RULE_ACTIONS: dict[Role, EditAction] = {
    **dict.fromkeys((Role.SUMMARY, Role.HEADING, Role.TABLE, Role.CODE_BLOCK), "keep"),
    **dict.fromkeys(NEVER_KEPT, "drop"),
}


@dataclass(frozen=True)
class Correction:
    """An operator's choice to keep or drop one element, with the selector for it."""

    element: Element
    action: CorrectionAction
    selector: GeneratedSelector


class TemplateDraft(NamedTuple):
    """A template's text with the corrections in it."""

    text: str
    taken_back: dict[Element, str]  # for a chosen element, the saved selector that the choice takes back


class _Saved(NamedTuple):
    """One selector of the template, and where it is written."""

    action: EditAction
    css: str
    paths: tuple[str, ...]
    is_edit: bool
    number: int  # in its list


@dataclass(frozen=True)
class Corrector:
    """Writes the corrections for one page into its host's template."""

    host: str
    path: str
    profile: Profile
    convert: Callable[[Template | None], Result]  # this page, with a template

    def apply(self, text: str, choices: Sequence[Correction], section: str) -> TemplateDraft:
        """`text` is the saved template, or empty. `section` is a glob. Raises ConfigError."""
        taken_back = {}
        for choice in sorted(choices, key=lambda it: (it.action != "only", len(list(it.element.iterancestors())))):
            if reverted := self._take_back(text, choice, section):
                text, taken_back[choice.element] = reverted
            else:
                text = self._add(text, choice, section)
        return TemplateDraft(text, taken_back)

    def _add(self, text: str, choice: Correction, section: str) -> str:
        glob = section if choice.selector.portable else self.path
        if choice.action == "only":
            text = _without(text, [each for each in self._saved(text) if each.action == "only" and _within(each, glob)])
        is_navigation = self.profile is Profile.AGENT_NAVIGATION and choice.action != "drop"
        edit = _edit(choice.action, choice.selector.css, glob)
        edit = edit.model_copy(update={"profile": self.profile}) if is_navigation else edit
        edits = parse_config(text, _NAME, Template).edits if text else ()
        if edit in edits[-1:]:
            return text
        if edit in edits:  # it moves to the end, since a later edit may have overridden it
            text = template_text.without_edit(text, _NAME, edits.index(edit))
        return template_text.with_edit(text, _NAME, self.host, edit)

    def _take_back(self, text: str, choice: Correction, section: str) -> tuple[str, str] | None:
        """The template without what the choice reverses, and that selector. None if this would not do what is asked."""
        if choice.action == "only":
            return None
        root = choice.element.getroottree().getroot()
        chosen = _boxes(root, choice.selector.css)
        same = [each for each in self._saved(text) if each.action != "only" and _boxes(root, each.css) == chosen]
        if not same or same[-1].action == choice.action:
            return None
        last = same[-1]
        if _within(last, section):
            edited = _without(text, [last])
        elif last.action != "undo":
            edited = template_text.with_edit(text, _NAME, self.host, _edit("undo", last.css, section))
        else:
            return None
        # A rule may drop what would be dropped without it, and then a keep needs an edit of its own.
        growth = self._size(edited) - self._size(text)
        return (edited, last.css) if (growth > 0 if choice.action == "keep" else growth < 0) else None

    def _saved(self, text: str) -> list[_Saved]:
        """What the template keeps and drops on this page, in the order in which it is applied."""
        if not text:
            return []
        template = parse_config(text, _NAME, Template)
        rules = [
            _Saved(_RULE_ACTIONS[rule.role], css, rule.paths, False, number)
            for number, rule in enumerate(template.rules)
            if rule.role in _RULE_ACTIONS and rule.applies_to(self.path)
            for css in rule.selectors
        ]
        return rules + [
            _Saved(edit.action, edit.selector, edit.paths, True, number)
            for number, edit in enumerate(template.edits)
            if edit.applies_to(self.path) and edit.applies_in(self.profile)
        ]

    def _size(self, text: str) -> int:
        """How much the template keeps. Blocks count too, as the Markdown has a title with or without its heading."""
        result = self.convert(parse_config(text, _NAME, Template))
        return len(result.markdown) + sum(block.role in KEPT[self.profile] for block in result.all_blocks)


def _boxes(root: Element, css: str) -> set[Element]:
    """Equal for selectors that name the same text, though one may name a wrapper round it."""
    return set(map(outermost_wrapper, matches(root, css)))


def _within(saved: _Saved, glob: str) -> bool:
    """Whether the glob covers all of the saved selector's paths."""
    covers = compile_globs([unquote(glob)])
    return glob == "/*" or (bool(saved.paths) and all(map(covers.fullmatch, saved.paths)))


def _without(text: str, saved: Sequence[_Saved]) -> str:
    for each in reversed(saved):
        if each.is_edit:
            text = template_text.without_edit(text, _NAME, each.number)
        else:
            text = template_text.without_selector(text, _NAME, each.number, each.css)
    return text


def _edit(action: EditAction, css: str, glob: str) -> Edit:
    try:
        return Edit.model_validate({action: css, "paths": () if glob == "/*" else glob})
    except ValidationError as error:
        raise ConfigError(error.errors()[0]["msg"]) from None
