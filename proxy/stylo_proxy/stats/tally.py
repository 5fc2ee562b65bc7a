"""Counts one worker's requests between two writes to the store. It runs on every request, so it does little."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from stylo_extract.api import Template
from stylo_extract.common import host_name
from stylo_proxy.detect.verdict import AI_TYPES, ClientType
from stylo_proxy.policy.format import Action
from stylo_proxy.stats.entries import (
    MAX_DECISIONS,
    MAX_ROWS,
    WINDOWS,
    CountTable,
    Entry,
    RecentDecision,
    RecentDecisions,
    table_name,
)
from stylo_proxy.stats.finding_entries import StoredFinding
from stylo_proxy.stats.finding_tally import FindingTally, OriginOf
from stylo_proxy.stats.findings import MAX_TEXT, diagnose, redact
from stylo_proxy.stats.page_keys import page_key
from stylo_proxy.stats.record import Outcome, RequestRecord
from stylo_proxy.stats.referrals import referring_assistant

MAX_KEYS = 1000
MAX_PATH = 300
MAX_SITE = 270
MAX_METHOD = 20
# Names of these types come from our own table, so invented User-Agents cannot crowd them out.
_KNOWN_TYPES = AI_TYPES | {ClientType.SEARCH_ENGINE}
_VERIFICATION_COLUMNS = {True: "verified", False: "impostors", None: "unverified"}
_NOT_FOUND = (404, 410)
Row = defaultdict[str, int]


class BotRequest(NamedTuple):
    """What robots.txt is asked about one request. The User-Agent and the target's query are never stored."""

    type: ClientType
    name: str
    user_agent: str
    target: str
    was_served: bool


class RequestTally:
    """The counts, recent requests and findings that one worker has not yet written."""

    def __init__(
        self, template_for: Callable[[str], Template | None], origin_of: OriginOf = lambda record: None
    ) -> None:
        self._totals: Row = defaultdict(int)
        self._tables: defaultdict[str, dict[tuple[str, ...], Row]] = defaultdict(dict)
        # Apart, so that a busy monitor cannot push out what the rules did.
        self._recent = {name: deque[tuple[float, RequestRecord]](maxlen=MAX_DECISIONS) for name in ("passed", "acted")}
        self._findings = FindingTally(template_for, origin_of)

    def add(self, record: RequestRecord) -> None:
        is_person = record.verdict.type is ClientType.HUMAN
        self._totals["people" if is_person else "ai" if record.verdict.type in AI_TYPES else "other_bots"] += 1
        outcome = _outcome(record)
        self._totals[outcome] += 1
        self._findings.add_response(record)
        if record.status == 200:
            self._count("sites", record.site[:MAX_SITE])
        if is_person and (assistant := referring_assistant(record)):
            self._count("referrals", assistant)["not_found"] += _found_nothing(record)
        acted = outcome not in (Outcome.PASS, Outcome.ERROR) or bool(record.decision.dry_run)
        if acted or not is_person:  # of what people read, nothing is kept
            self._add_details(record, outcome, is_person, acted)

    def _add_details(self, record: RequestRecord, outcome: Outcome, is_person: bool, acted: bool) -> None:
        now = time.time()
        verdict = record.verdict
        host, path = _page(record)
        self._recent["acted" if acted else "passed"].append((now, record))
        for rule, action in record.decision.dry_run:
            self._count("trials", action, rule)
            self._count("trial-clients", "people" if is_person else verdict.name, action, rule)
        if outcome in (Outcome.BLOCK, Outcome.THROTTLE):
            self._totals["people_refused" if is_person else "bots_refused"] += 1
        if not is_person and _found_nothing(record):
            self._add_missing(record, host)
        rows = []
        if not is_person:
            table = "known" if verdict.type in _KNOWN_TYPES or verdict.verified is not None else "others"
            rows += [crawler := self._count(table, verdict.type, verdict.name), self._count("paths", host, path)]
            crawler[_VERIFICATION_COLUMNS[verdict.verified]] += 1
            for row in rows:
                row[outcome] += 1
        if (markdown := record.markdown) and record.status == 200 and record.method == "GET":
            html_tokens = markdown.html_tokens
            tokens = markdown.tokens
            self._totals["html_tokens"] += html_tokens
            self._totals["markdown_tokens"] += tokens
            self._totals["bytes_saved"] += markdown.html_bytes - len(markdown.body)
            for row in rows:
                row["tokens_saved"] += html_tokens - tokens
        if (diagnoses := diagnose(record)) is not None:
            self._findings.add_page(host, page_key(record.page or record.path, record.query), diagnoses, now)

    def _add_missing(self, record: RequestRecord, host: str) -> None:
        """Only for AI clients and others that get Markdown, so that scanners do not fill the list."""
        is_agent = record.verdict.type in AI_TYPES or record.decision.action is Action.MARKDOWN
        # After the redirects that try each page for a .md URL, the marker holds the name that was asked for.
        name = record.marker.partition(":")[2]
        path = _stored_path(f"{record.path.rpartition('/')[0]}/{name}" if name else record.path)
        if is_agent and record.method in ("GET", "HEAD") and path != "/robots.txt":
            self._count("missing", host, path)
            self._count("missing-clients", record.verdict.name, host, path)

    def add_disallowed(self, site: str, request: BotRequest, requests: int) -> None:
        """Counts requests that robots.txt disallows. `add` has counted them as traffic already."""
        crawler = self._count("disallowed", request.type, request.name, requests=requests)
        crawler["served"] += requests * request.was_served
        page = _host_of(site[:MAX_SITE]), _stored_path(request.target.partition("?")[0])
        self._count("disallowed-paths", request.type, request.name, *page, requests=requests)

    def _count(self, table: str, *key: str, requests: int = 1) -> Row:
        rows = self._tables[table]
        if (row := rows.get(key)) is None:
            row = defaultdict(int)
            if len(rows) < MAX_KEYS:
                rows[key] = row
        row["requests"] += requests
        return row

    def add_finding(self, finding: StoredFinding) -> None:
        self._findings.add(finding)

    def entries(self, now: float) -> dict[str, Entry]:
        """What to merge into the store. The parts of a table's key are lines, of which only the last may be several."""
        tables = {name: {"\n".join(key): row for key, row in rows.items()} for name, rows in self._tables.items()}
        tables["totals"] = {"": self._totals} if self._totals else {}
        entries: dict[str, Entry] = {
            table_name(name, period, now): CountTable.model_construct(
                start=window.start(now), max_rows=MAX_ROWS[name], rows=rows
            )
            for name, rows in tables.items()
            for period, window in WINDOWS.items()
            if rows
        }
        for name, records in self._recent.items():
            if records:
                entries[name] = RecentDecisions(latest=[_recent_decision(*each) for each in records])
        if findings := self._findings.change():
            entries["findings"] = findings
        return entries


def _outcome(record: RequestRecord) -> Outcome:
    """A fallback is worth the operator's notice only if there was a page to convert."""
    no_page = record.fallback and record.fallback.reason.is_not_a_page
    return Outcome.PASS if no_page and record.outcome is Outcome.FALLBACK else record.outcome


@lru_cache(maxsize=64)
def _host_of(site: str) -> str:
    return host_name(site.partition("//")[2]) or ""


def _page(record: RequestRecord) -> tuple[str, str]:
    return _host_of(record.site[:MAX_SITE]), _stored_path(record.page or record.path)


def _stored_path(path: str) -> str:
    """Java servers put a session's id after a semicolon."""
    return path[:MAX_PATH].partition(";")[0]


def _found_nothing(record: RequestRecord) -> bool:
    """A block may answer 404 too, and so does a request for a section that a page does not have."""
    return record.status in _NOT_FOUND and record.outcome in (Outcome.PASS, Outcome.FALLBACK)


def _recent_decision(when: float, record: RequestRecord) -> RecentDecision:
    verdict = record.verdict
    decision = record.decision
    markdown = record.markdown
    host, path = _page(record)
    return RecentDecision(
        time=when,
        method=record.method[:MAX_METHOD],
        host=host,
        path=path,
        status=record.status or None,
        type=verdict.type,
        name=verdict.name,
        confidence=verdict.confidence,
        verified=verdict.verified,
        reasons=[reason[:MAX_TEXT] for reason in verdict.reasons],
        rule=decision.rule,
        action=decision.action,
        reason=decision.reason,
        outcome=_outcome(record),
        detail=redact(str(record.error or record.fallback or "")) or None,
        match=markdown.match if markdown else None,
        tokens=markdown.tokens if markdown else None,
        html_tokens=markdown.html_tokens if markdown else None,
        ms=round(record.seconds * 1000, 1),
        dry_run=[str(result) for result in decision.dry_run],
    )
