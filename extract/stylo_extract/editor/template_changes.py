"""Finds the paths on which two versions of a template differ."""

from collections import Counter
from collections.abc import Callable

from stylo_extract.templates.format import Edit, SelectorRule, Template


def changed_paths(before: Template | None, after: Template) -> Callable[[str], bool]:
    """A test for the paths that an added, removed or changed rule or edit covers. A change of order is not seen."""
    old = _entries(before)
    new = _entries(after)
    changed = list((old - new) + (new - old))
    return lambda path: any(entry.applies_to(path) for entry in changed)


def _entries(template: Template | None) -> Counter[SelectorRule | Edit]:
    return Counter((*template.rules, *template.edits) if template else ())
