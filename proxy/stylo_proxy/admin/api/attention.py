"""Lists, checks and dismisses the problems that need the operator's attention."""

import time
from contextlib import suppress
from typing import get_args

from pydantic import Field

from stylo_extract.api import HostLayouts, LayoutStore
from stylo_proxy.admin.api.attention_checks import check_origin, check_pages, update_findings
from stylo_proxy.admin.api.traffic import STORE_WARNING
from stylo_proxy.admin.attention.audit import AuditCoverage
from stylo_proxy.admin.attention.files import file_items
from stylo_proxy.admin.attention.items import AttentionItem, item_of
from stylo_proxy.admin.backend import AdminBackend
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.models import ResponseModel
from stylo_proxy.admin.routers import Backend, api_router, errors
from stylo_proxy.policy.request import RequestFacts, normal_path
from stylo_proxy.stats.finding_entries import COMPUTED_KINDS, FindingKind, StoredFinding, StoredFindings
from stylo_proxy.stats.findings import rules_digest
from stylo_proxy.stats.page_keys import is_whole, path_of

router = api_router("attention")
CHECK_SECONDS = 20
RECHECK_SECONDS = 2  # for each listing; the next one goes on with the pages that are left
_NOT_WHOLE = "the page's full URL is not stored, so it stays listed until a crawler gets it or you dismiss it"


class AttentionList(ResponseModel):
    """What needs attention, by kind and then by how often it was seen."""

    warning: str | None = STORE_WARNING
    items: list[AttentionItem]
    audit: AuditCoverage


class ItemCheck(ResponseModel):
    """What a new request for an item's pages or origin showed."""

    mended: bool = Field(description="Whether the problem is fixed, on all of its pages.")
    reason: str | None = Field(description="What is still wrong.")


@router.get("/attention")
async def list_attention(backend: Backend) -> AttentionList:
    """Failing origins, files that do not load, warnings about rules, pages that lose content, layouts that drifted.

    A listed page whose template has changed is previewed again first, to see whether the change fixed it.
    """
    stored, warning = await _read_findings(backend)
    if await _recheck_changed_pages(backend, _open_findings(backend, stored)):
        stored, warning = await _read_findings(backend)
    found = _open_findings(backend, stored)
    if any(each.layout for each in found):
        with suppress(Problem):
            found = await backend.with_layouts(lambda store: [each for each in found if _layout_exists(each, store)])
    audited, coverage = await backend.audit.current()
    items = [*_not_dismissed([*await _file_items(backend), *audited], stored), *map(item_of, found)]
    items.sort(key=lambda item: (get_args(FindingKind).index(item.kind), -item.count, -item.first_seen))
    return AttentionList(items=items, warning=warning, audit=coverage)


@router.delete("/attention/{id}", status_code=204, responses=errors(404))
async def dismiss_item(backend: Backend, id: str) -> None:
    """Hides an item for as long as its problem stays the same. A broken file cannot be dismissed."""
    stored, _ = await _read_findings(backend)
    audited, _ = await backend.audit.current()
    listed = _not_dismissed([*await _file_items(backend), *audited], stored)
    if item := next((item for item in listed if item.id == id and item.kind in COMPUTED_KINDS), None):
        # Without its path, so that a request for that page does not undo the dismissal.
        change = StoredFindings(open={id: StoredFinding(**item.model_dump(exclude={"path"}), dismissed=True)})
    else:
        change = StoredFindings(dismissed={_find(backend, stored, id).id})
    await update_findings(backend, change)


@router.post("/attention/{id}/check", responses=errors(404, 502, 504))
async def check_item(backend: Backend, id: str) -> ItemCheck:
    """Fetches an item's pages or origin now, without waiting for a crawler, and removes what is fine or gone."""
    stored, _ = await _read_findings(backend)
    finding = _find(backend, stored, id)
    if finding.origin:
        reason = await check_origin(backend, finding.origin, finding.host)
        return ItemCheck(mended=not reason, reason=reason)
    if not finding.affected:
        raise Problem(422, "invalid", "this item has no page to check; dismiss it")
    # Oldest first, so that a second check reaches the pages that the first had no time for.
    pages = sorted(filter(is_whole, finding.affected), key=lambda key: finding.affected[key].last_seen)
    fixed, reasons, failures = await check_pages(backend, finding, pages, time.time() + CHECK_SECONDS)
    if failures and not (fixed or reasons) and failures[0].code != "not-checked":
        raise failures[0]
    total = len(finding.affected)
    if len(fixed) == total:
        return ItemCheck(mended=True, reason=None)
    reasons += [problem.message for problem in failures]
    reasons.append(_NOT_WHOLE if len(fixed) == len(pages) else "time ran out, so check again")
    prefix = f"{total - len(fixed)} of {total} pages: " if total > 1 else ""
    return ItemCheck(mended=False, reason=prefix + reasons[0])


async def _read_findings(backend: AdminBackend) -> tuple[StoredFindings, str | None]:
    return await backend.statistics.query(
        lambda store, now: (store.read(StoredFindings, ["findings"])[0], store.breaker.warning)
    )


async def _file_items(backend: AdminBackend) -> list[AttentionItem]:
    return await backend.with_templates(lambda files: file_items(backend.config, files, backend.settings))


def _not_dismissed(items: list[AttentionItem], stored: StoredFindings) -> list[AttentionItem]:
    return list({item.id: item for item in items if item.id not in stored.open}.values())


def _find(backend: AdminBackend, stored: StoredFindings, id: str) -> StoredFinding:
    for each in _open_findings(backend, stored):
        if each.id == id:
            return each
    raise Problem(404, "not-found", "no page, origin or layout that needs attention has this id; list them again")


def _open_findings(backend: AdminBackend, stored: StoredFindings) -> list[StoredFinding]:
    """The findings that still apply, each with only the pages to which it does."""
    now = time.time()
    origins = {each.origin for each in (backend.settings, *backend.settings.origins)}
    found = []
    for each in stored.open.values():
        if each.dismissed or now > each.last_seen + each.lifetime:
            continue
        pages = {key: page for key, page in each.affected.items() if _page_applies(backend, each, key, now)}
        if each.layout:
            applies = each.rules == rules_digest(backend.config.template_for(each.host or ""), None, each.kind)
        else:
            applies = each.origin in origins if each.origin else bool(pages)
        if applies:
            found.append(each.model_copy(update={"affected": pages}))
    return found


def _page_applies(backend: AdminBackend, finding: StoredFinding, key: str, now: float) -> bool:
    """A page that cannot be fetched again is taken to be fixed when its rules change."""
    request = RequestFacts(finding.host or "", normal_path(path_of(key).encode()))
    is_recent = now < finding.affected[key].last_seen + finding.lifetime
    is_current = is_whole(key) or not _rules_changed(backend, finding, key)
    return is_recent and is_current and backend.config.policy.may_convert(request)


def _rules_changed(backend: AdminBackend, finding: StoredFinding, key: str) -> bool:
    template = backend.config.template_for(finding.host or "")
    return finding.affected[key].rules != rules_digest(template, key, finding.kind)


async def _recheck_changed_pages(backend: AdminBackend, found: list[StoredFinding]) -> bool:
    """Returns whether there were any."""
    deadline = time.time() + RECHECK_SECONDS
    changed = [(each, [key for key in each.affected if _rules_changed(backend, each, key)]) for each in found]
    for finding, pages in changed:
        await check_pages(backend, finding, pages, deadline)
    return any(pages for _, pages in changed)


def _layout_exists(finding: StoredFinding, store: LayoutStore) -> bool:
    return not finding.layout or finding.layout in HostLayouts(store, finding.host or "").layouts
