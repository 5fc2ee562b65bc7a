"""An audit's report as one HTML file, which has no script and loads nothing."""

from html import escape
from importlib.resources import files

from stylo_proxy.site.audit.grouping import AuditFinding
from stylo_proxy.site.audit.report import AuditReport

MAX_LISTED_PAGES = 200  # for one finding
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def as_html(report: AuditReport) -> str:
    title = escape(f"Audit of {report.site}" if report.site else "Audit")
    tone = "bad" if report.losses else "good" if report.is_complete else "warn"
    sections = [_finding(finding, report.site) for finding in report.findings]
    if report.unchecked:
        lines = "".join(f"<li>{escape(line)}</li>" for line in report.unchecked)
        sections.append(f"<section><h2>Not compared</h2><ul>{lines}</ul></section>")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{title}</title>
<style>{files(__package__).joinpath("report.css").read_text()}</style>
<main>
<h1>{title}</h1>
<p class="verdict {tone}">{escape(report.summary)}</p>
{"".join(sections)}
</main>
</html>
"""


def _finding(finding: AuditFinding, site: str) -> str:
    examples = "".join(
        f'<dt>{_link(site, path)}</dt><dd dir="auto">{escape(text)}</dd>' for path, text in finding.examples
    )
    others = finding.paths[len(finding.examples) :]
    items = [f"<li>{_link(site, path)}</li>" for path in others[:MAX_LISTED_PAGES]]
    if len(others) > MAX_LISTED_PAGES:
        items.append("<li>The rest are listed by <code>--json</code>.</li>")
    more = f"<details><summary>{len(others):,} more</summary><ul>{''.join(items)}</ul></details>" if others else ""
    edit = f"<pre>{escape(finding.edit)}</pre>" if finding.edit else ""
    badge = f'<span class="badge {"bad" if finding.is_loss else "warn"}">{finding.label}</span>'
    return f"""<section>
<h2>{badge} {_with_code(finding.summary)}</h2>
<dl>{examples}</dl>{more}
<p class="advice">{_with_code(finding.advice)}</p>{edit}
</section>
"""


def _link(site: str, path: str) -> str:
    return f'<a href="{escape(site + path)}">{escape(path)}</a>' if site else escape(path)


def _with_code(sentence: str) -> str:
    parts = escape(sentence).split("`")
    return "".join(f"<code>{part}</code>" if number % 2 else part for number, part in enumerate(parts))
