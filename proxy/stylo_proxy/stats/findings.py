"""Which requests and events need the operator's attention, and what to do about each."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from stylo_extract.api import Drift, Template
from stylo_extract.common import CONTENT, KEPT, Role, host_name
from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.stats.finding_entries import FINDING_SECONDS, FindingKind, StoredFinding
from stylo_proxy.stats.page_keys import known_part, path_of
from stylo_proxy.stats.record import Outcome, RequestRecord

MAX_TEXT = 300
_QUERY = re.compile(r"\?[^\s'\"]+")
_GONE_STATUSES = (301, 308, 404, 410)
_FAILURE_STATUSES = (500, 502, 503, 504)
_LOCATES_CONTENT = (Role.MAIN_CONTENT, Role.ARTICLE, Role.REPEATED_ITEM)
_WITH_CONTENT = {profile for profile, roles in KEPT.items() if roles >= CONTENT}
_USE_READER = "Open it in the reader and choose its content, which saves a template."


class Diagnosis(NamedTuple):
    """What is wrong with a page, and how to fix it."""

    kind: FindingKind
    message: str
    fix: str
    sitewide: bool = False  # it is listed once for the host, not for each page
    lifetime: float = FINDING_SECONDS
    layout: str | None = None  # set if it concerns a layout, and not a page

    def to_finding(self, host: str, page: str | None, template: Template | None, now: float) -> StoredFinding:
        # Findings of one kind, host and subject are the same finding.
        sitewide_subject = self.message if self.kind == "template" else self.fix
        subject = sitewide_subject if self.sitewide else self.layout or known_part(page or "")
        return StoredFinding(
            id=short_hash(self.kind, host, subject),
            kind=self.kind,
            host=host,
            path=page,
            layout=self.layout,
            message=self.message,
            fix=self.fix,
            first_seen=now,
            last_seen=now,
            rules=rules_digest(template, page, self.kind),
            lifetime=self.lifetime,
        )


_FALLBACKS = {
    FallbackReason.NO_TRANSFORM: Diagnosis(
        "fallback",
        "The origin sends Cache-Control: no-transform",
        "Remove that directive, or set no_transform: ignore on the rule.",
        sitewide=True,
    ),
    FallbackReason.BUSY: Diagnosis(
        "fallback",
        "Pages came faster than they could be converted",
        "Give Stylo more CPUs, raise limits.conversion_seconds, or throttle the crawler.",
        sitewide=True,
        lifetime=3600,  # the page is not the cause, so the item should not wait for another request for it
    ),
    FallbackReason.ENCODING: Diagnosis(
        "fallback", "The page could not be decoded", "Check the origin's Content-Encoding."
    ),
    FallbackReason.TOO_LARGE: Diagnosis(
        "fallback",
        "The page is too large",
        "Split it. If the cause is its size in bytes or memory, you can raise limits.page_bytes.",
    ),
    FallbackReason.TOO_SLOW: Diagnosis(
        "fallback", "The page came too slowly", "Speed it up, or raise limits.conversion_seconds."
    ),
    FallbackReason.DEADLINE: Diagnosis("fallback", "The conversion took too long", "Raise limits.conversion_seconds."),
    FallbackReason.APP_SHELL: Diagnosis(
        "fallback",
        "The page is empty until its scripts run",
        "Render it on the server, or set render: auto on the rule.",
    ),
    FallbackReason.PAYWALL: Diagnosis(
        "fallback",
        "The page says that it is not free, and does not mark the paid part",
        "Name that part in the page's JSON-LD with hasPart and cssSelector, or set paywalled: include on the rule.",
    ),
    FallbackReason.EMPTY: Diagnosis("fallback", "No content was found", _USE_READER),
    FallbackReason.RENDER: Diagnosis(
        "fallback", "The page could not be rendered", "Check that it works in a browser, and see the log."
    ),
}
_OTHER = Diagnosis("fallback", "The conversion failed", "The log has the details.")


def redact(text: str) -> str:
    """Removes queries and shortens. An error's message may quote a URL, and its query may hold a secret."""
    return _QUERY.sub("", text)[:MAX_TEXT]


def diagnose(record: RequestRecord) -> list[Diagnosis] | None:
    """Empty for a page that is fine or gone, and None when the request says nothing of the page."""
    if fallback := record.fallback:
        if fallback.reason.is_not_a_page:
            return [] if record.status in _GONE_STATUSES else None
        return [diagnose_fallback(fallback)]
    if not record.markdown or record.decision.options.profile not in _WITH_CONTENT:
        return None
    return diagnose_warnings(record.markdown.warnings)


def diagnose_fallback(fallback: Fallback) -> Diagnosis:
    diagnosis = _FALLBACKS.get(fallback.reason, _OTHER)
    detail = f" ({redact(fallback.detail)})" if fallback.detail else ""
    return diagnosis._replace(message=f"{diagnosis.message}{detail}, so crawlers get the HTML.")


def diagnose_warnings(warnings: Sequence[str]) -> list[Diagnosis]:
    fix = "Correct its selectors, or limit the rule with paths."
    messages = (f"{warning[0].upper()}{warning[1:MAX_TEXT]}." for warning in warnings)
    return [Diagnosis("template", message, fix, sitewide=True) for message in messages]


def origin_answered(record: RequestRecord) -> bool | None:
    """Whether the origin served the request, or None if the response may be Stylo's own."""
    if record.outcome is Outcome.ERROR:
        return False if record.status in (502, 504) else None
    # Stylo itself answers for the lists and search, and redirects `.md` URLs.
    is_passed = record.outcome is Outcome.PASS and not (record.path.endswith(".md") or record.path.startswith("/llms"))
    if not record.status or record.error or not (is_passed or record.markdown or record.fallback):
        return None
    return record.status not in _FAILURE_STATUSES


def origin_finding(origin: str, record: RequestRecord, now: float) -> StoredFinding:
    """It names no page, since what people read is not kept."""
    if record.error:
        cause = redact(record.error.removeprefix(origin).lstrip(": "))
        message = f"The origin does not answer ({cause}), so visitors get a {record.status}."
        fix = "Check that it is running, and that Stylo can reach it at this URL."
    else:
        message = f"The origin answered {record.status}, and no request has succeeded since."
        fix = "The origin's own log should have the cause."
    return StoredFinding(
        id=short_hash("origin", origin),
        kind="origin",
        host=host_name(record.client.host),
        origin=origin,
        message=message,
        fix=fix,
        first_seen=now,
        last_seen=now,
    )


def rules_digest(template: Template | None, page: str | None, kind: FindingKind) -> str:
    """Changes with the parts of a template that could fix a finding of this kind on the page."""
    path = page and path_of(page)
    rules = [rule for rule in template.rules if path is None or rule.applies_to(path)] if template else []
    edits = [edit for edit in template.edits if path is None or edit.applies_to(path)] if template else []
    if kind == "template":
        rules = [rule for rule in rules if rule.role in _LOCATES_CONTENT]
        edits = [edit for edit in edits if edit.only]
    named = [(rule.role, rule.selectors) for rule in rules]
    return short_hash(*named, *((edit.action, edit.selector) for edit in edits))


def short_hash(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def drift_finding(drift: Drift, template: Template | None, now: float) -> StoredFinding:
    message = f"The layout stopped fitting ({redact(drift.reason)}), and is now version {drift.version}."
    fix = "It was learned again. Check one of its pages in the reader, then dismiss this."
    return Diagnosis("drift", message, fix, layout=drift.layout).to_finding(drift.host, None, template, now)
