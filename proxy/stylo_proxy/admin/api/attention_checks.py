"""Fetches a finding's pages or origin again, and stores what is found."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from stylo_proxy.admin.api.previews import Preview, PreviewRequest, preview_page
from stylo_proxy.admin.backend import AdminBackend
from stylo_proxy.admin.errors import Problem
from stylo_proxy.conversion.preview import NOT_RENDERED
from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.stats.finding_entries import AffectedPage, StoredFinding, StoredFindings
from stylo_proxy.stats.finding_tally import FindingTally
from stylo_proxy.stats.findings import Diagnosis, diagnose_fallback, diagnose_warnings, rules_digest


class PageChecks(NamedTuple):
    """The pages that were found to be fine, what is wrong with the others, and the errors of those with no answer."""

    fixed: list[str]
    reasons: list[str]
    errors: list[Problem]


async def update_findings(backend: AdminBackend, change: StoredFindings) -> None:
    await backend.statistics.query(lambda store, now: store.add({"findings": change}))


async def check_origin(backend: AdminBackend, origin: str, host: str | None) -> str | None:
    """Asks for the home page, and returns what is wrong."""
    began = time.time()
    try:
        await backend.fetch("/", host, html=False)
    except Problem as problem:
        if problem.code != "origin-missing":
            return problem.message
    await update_findings(backend, StoredFindings(resolved={origin: began}))
    return None


async def check_pages(
    backend: AdminBackend, finding: StoredFinding, pages: Sequence[str], deadline: float
) -> PageChecks:
    """Starts no page after the deadline. A page that cannot be judged stays listed."""
    host = finding.host or ""
    tally = FindingTally(backend.config.template_for, origin_of=lambda record: None)
    result = PageChecks([], [], [])
    for page in pages:
        began = time.time()
        if began > deadline:
            break
        rules = rules_digest(backend.config.template_for(host), page, finding.kind)
        try:
            diagnoses = await _diagnose_page(backend, host, page)
        except Problem as problem:
            result.errors.append(problem)
            # With the new digest, so that the list does not fetch this page again each time that it is read.
            tried = {page: AffectedPage(last_seen=began, rules=rules)}
            tally.add(finding.model_copy(update={"count": 0, "affected": tried}))
            continue
        tally.add_page(host, page, diagnoses, began, count=0)
        result.reasons.extend(diagnosis.message for diagnosis in diagnoses)
        if not diagnoses:
            result.fixed.append(page)
    if change := tally.change():
        await update_findings(backend, change)
    return result


async def _diagnose_page(backend: AdminBackend, host: str, page: str) -> list[Diagnosis]:
    try:
        return _diagnose_preview(await preview_page(backend, PreviewRequest(path=page, host=host)))
    except Problem as problem:
        if problem.code == "origin-missing":
            return []
        raise


def _diagnose_preview(preview: Preview) -> list[Diagnosis]:
    if NOT_RENDERED in preview.warnings:
        raise Problem(422, "not-checked", NOT_RENDERED)
    if not preview.fallback:
        return diagnose_warnings(preview.warnings)
    reason, _, detail = preview.fallback.partition(": ")
    if reason not in set(FallbackReason):
        raise Problem(422, "not-checked", f"the rules give the preview's crawler no Markdown ({preview.fallback})")
    return [diagnose_fallback(Fallback(FallbackReason(reason), detail))]
