"""Judges each page's differences by how often the site repeats their text, and groups them by cause."""

import json
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from stylo_extract.audit import Difference, DifferenceKind, Evidence, PageComparison

MAX_GROUPS = 1000  # further causes are gathered by kind
MAX_EXAMPLES = 5
_SLOTS = 1 << 22
_MOST_COPIES = 2  # of unique text, since a page may also be under a second address
_UNIQUE_BYTES = 40
_FEWEST_PAGES = 3
_FEWEST_REPEATS = 4  # before text in the Markdown is called boilerplate
_LABELS = {
    DifferenceKind.RENDERING: "Needs rendering",
    DifferenceKind.CELL: "Blank cells",
    DifferenceKind.ICON: "Blank cells",
    DifferenceKind.BOILERPLATE: "Boilerplate kept",
}

ComparedPages = Callable[[], Iterable[tuple[str, PageComparison]]]  # by path; it is called twice


class FindingExample(NamedTuple):
    """A page that a finding is on, and the text in question."""

    path: str
    text: str


@dataclass
class AuditFinding:
    """One cause, and the pages that it affects."""

    kind: DifferenceKind
    selector: str  # empty if the finding is about whole pages
    by_template: bool
    paths: list[str] = field(default_factory=list)
    examples: list[FindingExample] = field(default_factory=list)

    @property
    def is_loss(self) -> bool:
        return self.kind is not DifferenceKind.BOILERPLATE

    @property
    def label(self) -> str:
        return _LABELS.get(self.kind, f"Dropped {self.kind}")

    @property
    def summary(self) -> str:
        pages = counted(len(self.paths), "page")
        subject = f"`{self.selector}`" if self.selector else "Other content"
        match self.kind:
            case DifferenceKind.RENDERING:
                return f"The content appears only after scripts have run on {pages}"
            case DifferenceKind.BOILERPLATE:
                return f"{subject} is repeated in the Markdown of {pages}"
            case DifferenceKind.ICON:
                return f"{subject} shows an icon but is blank in the Markdown on {pages}"
            case _:
                return f"{subject} is dropped{' by the template' * self.by_template} on {pages}"

    @property
    def edit(self) -> str:
        """The entry for a template's `edits` that fixes it, if there is one."""
        if not self.selector or self.kind is DifferenceKind.ICON:
            return ""
        action = "undo" if self.by_template else "keep" if self.is_loss else "drop"
        return f"- {action}: {json.dumps(self.selector, ensure_ascii=False)}"

    @property
    def advice(self) -> str:
        if self.kind is DifferenceKind.RENDERING:
            return "Set `render: auto` in the rule for these pages, and install the render extra."
        if self.kind is DifferenceKind.ICON:
            return "Give each icon an `aria-label` or `alt` text. A template cannot say what an icon means."
        if self.by_template:
            return "Remove or narrow that selector in the template, or add this to its `edits` (with `format: 2`):"
        if self.edit:
            return "Add this to the template's `edits` (with `format: 2`):"
        return "Fix the other findings, and audit again."


class SiteAudit(NamedTuple):
    """A site's findings: losses first, and then those on the most pages."""

    page_count: int
    findings: list[AuditFinding]
    boilerplate: frozenset[int]  # the checksums of dropped text that is no loss because most pages have it


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{('es' if noun.endswith('s') else 's') * (count != 1)}"


class _Repetition:
    """On how many pages each passage is dropped, or is kept. The table's size is fixed, so a count can be too high."""

    def __init__(self, pages: ComparedPages, known_boilerplate: frozenset[int]) -> None:
        self.page_count = 0
        self.boilerplate = set(known_boilerplate)
        self._counts = array("I", [0]) * _SLOTS
        for _, comparison in pages():
            self.page_count += 1
            differences = (each for each in comparison.differences if each.evidence is not Evidence.NONE)
            for slot in {_slot(each, checksum) for each in differences for checksum, _ in each.passages}:
                self._counts[slot] += 1

    def confirms(self, difference: Difference) -> bool:
        if difference.evidence is Evidence.NONE:
            return True
        counts = {checksum: self._counts[_slot(difference, checksum)] for checksum, _ in difference.passages}
        common = {checksum for checksum, count in counts.items() if count > max(1, self.page_count / 2)}
        if difference.evidence is Evidence.COMMON:
            return len(common) == len(counts) and min(counts.values()) >= _FEWEST_REPEATS
        self.boilerplate |= common
        sizes = dict(difference.passages)
        rare = {checksum: size for checksum, size in sizes.items() if checksum not in self.boilerplate}
        if difference.evidence is Evidence.NOT_COMMON:
            return 3 * sum(rare.values()) >= sum(sizes.values())
        if difference.evidence is Evidence.PROVEN_UNIQUE and self.page_count < _FEWEST_PAGES:
            return False
        unique = sum(size for checksum, size in rare.items() if counts[checksum] <= _MOST_COPIES)
        return unique >= min(_UNIQUE_BYTES, sum(sizes.values()))


def _slot(difference: Difference, checksum: int) -> int:
    return (2 * checksum + (difference.evidence is Evidence.COMMON)) % _SLOTS


def audit_site(pages: ComparedPages, known_boilerplate: frozenset[int] = frozenset()) -> SiteAudit:
    repetition = _Repetition(pages, known_boilerplate)
    groups: dict[tuple[DifferenceKind, str, bool], AuditFinding] = {}
    for path, comparison in pages():
        for difference in filter(repetition.confirms, comparison.differences):
            key = difference.kind, difference.selector, difference.by_template
            if key not in groups and len(groups) >= MAX_GROUPS:
                key = difference.kind, "", False
            _add_page(groups.setdefault(key, AuditFinding(*key)), path, difference.excerpt)
    findings = sorted(groups.values(), key=lambda each: (not each.is_loss, -len(each.paths), each.kind, each.selector))
    return SiteAudit(repetition.page_count, findings, frozenset(repetition.boilerplate))


def _add_page(finding: AuditFinding, path: str, text: str) -> None:
    if finding.paths[-1:] != [path]:
        finding.paths.append(path)
        if len(finding.examples) < MAX_EXAMPLES:
            finding.examples.append(FindingExample(path, text))
