"""An audit's report, as text for a terminal and as JSON."""

import json
from dataclasses import dataclass

from stylo_proxy.site.audit.grouping import AuditFinding, counted

FORMAT = 1
MAX_PRINTED = 50  # findings
_PRINTED_EXAMPLES = 3


@dataclass(frozen=True)
class AuditReport:
    """What one run of `stylo audit` has to say."""

    site: str  # what comes before each path in a page's URL
    page_count: int
    findings: list[AuditFinding]  # those that the baseline does not accept
    accepted: int
    unchecked: list[str]  # a line for each address that could not be compared
    is_complete: bool  # no limit, and no failure of the site, kept pages from being compared

    @property
    def losses(self) -> int:
        return sum(finding.is_loss for finding in self.findings)

    @property
    def summary(self) -> str:
        new = "new " * bool(self.accepted)
        parts = [counted(self.losses, f"{new}loss") if self.losses else f"no {new}losses"]
        if notes := len(self.findings) - self.losses:
            parts.append(counted(notes, "note"))
        if self.accepted:
            parts.append(f"{counted(self.accepted, 'finding')} accepted by the baseline")
        unfinished = "" if self.is_complete else " The audit is incomplete."
        return f"{counted(self.page_count, 'page')} compared: {', '.join(parts)}.{unfinished}"


def as_text(report: AuditReport) -> str:
    sections = [_finding_as_text(finding) for finding in report.findings[:MAX_PRINTED]]
    if len(report.findings) > MAX_PRINTED:
        sections.append(f"{len(report.findings) - MAX_PRINTED} more findings are listed by --json and --html.")
    return "\n\n".join([*sections, report.summary])


def _finding_as_text(finding: AuditFinding) -> str:
    examples = finding.examples[:_PRINTED_EXAMPLES]
    lines = [f"{finding.label}: {finding.summary}"]
    lines += [f"  {path}  {text:.100}".rstrip() for path, text in examples]
    if more := len(finding.paths) - len(examples):
        lines.append(f"  and {more:,} more")
    lines.append(f"  {finding.advice}")
    return "\n".join([*lines, f"    {finding.edit}"] if finding.edit else lines)


def as_json(report: AuditReport) -> str:
    findings = [
        {
            "kind": finding.kind,
            "loss": finding.is_loss,
            "selector": finding.selector,
            "by_template": finding.by_template,
            "summary": finding.summary,
            "advice": finding.advice,
            "edit": finding.edit,
            "examples": [example._asdict() for example in finding.examples],
            "paths": finding.paths,
        }
        for finding in report.findings
    ]
    document = {
        "format": FORMAT,
        "site": report.site,
        "pages": report.page_count,
        "complete": report.is_complete,
        "losses": report.losses,
        "accepted": report.accepted,
        "findings": findings,
        "unchecked": report.unchecked,
    }
    return json.dumps(document, indent=2, ensure_ascii=False)
