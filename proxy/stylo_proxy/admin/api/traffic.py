"""Traffic statistics and recent decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Annotated

from fastapi import Query
from pydantic import Field

from stylo_proxy.admin.models import RequestModel, ResponseModel
from stylo_proxy.admin.routers import Backend, api_router
from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.policy.format import Action
from stylo_proxy.stats.entries import MAX_DECISIONS, WINDOWS, Period, RecentDecision, RecentDecisions
from stylo_proxy.stats.record import Outcome
from stylo_proxy.stats.recorder import StatsStore

router = api_router("traffic")
MAX_DETAILS = 5  # clients or paths in one row of a list
Ranking = list[tuple[str, Counter[str]]]
STORE_WARNING = Field(description="Set while the store fails, when the answer may be this worker's figures alone.")


class StatisticsFilter(RequestModel):
    """Which statistics to give."""

    range: Period = "24h"
    limit: int = Field(default=25, ge=1, le=200, description="How many crawlers and paths each list has.")


class AudienceCounts(ResponseModel):
    """Requests by kind of client."""

    people: int
    ai: int = Field(description="AI crawlers, AI search and agents.")
    other_bots: int
    markdown: int = Field(description="Requests that got Markdown.")


class TimeStep(AudienceCounts):
    """The requests in one step of time."""

    time: int = Field(description="The step's start.")


class TrafficTotals(AudienceCounts):
    """Counts over the whole range."""

    requests: int
    fallback: int
    blocked: int
    throttled: int
    people_refused: int = Field(description="People's requests that were blocked or throttled.")
    bots_refused: int = Field(description="Bots' requests that were blocked or throttled.")
    errors: int
    html_tokens: int
    markdown_tokens: int
    tokens_saved: int = Field(description="Negative if the Markdown was larger than the HTML, as is `bytes_saved`.")
    bytes_saved: int


class CrawlerTraffic(ResponseModel):
    """One bot's requests."""

    name: str
    type: ClientType
    requests: int
    verified: int
    unverified: int
    impostors: int = Field(description="Requests that used the name and were shown to be another's.")
    markdown: int
    refused: int = Field(description="Blocked or throttled.")


class PathTraffic(ResponseModel):
    """Bots' requests for one path."""

    host: str
    path: str
    requests: int
    markdown: int
    tokens_saved: int


class ClientRequests(ResponseModel):
    """One client's share of a row's requests."""

    name: str
    requests: int


class DryRunTraffic(ResponseModel):
    """What one rule in dry run would have done."""

    rule: str
    action: Action
    requests: int
    clients: list[ClientRequests]


class AssistantReferrals(ResponseModel):
    """People's visits that began with a link in one AI assistant."""

    assistant: str
    visits: int
    not_found: int = Field(description="Visits that got 404 or 410.")


class MissingPath(ResponseModel):
    """Agents' requests for one path that answered 404 or 410."""

    host: str
    path: str
    requests: int
    clients: list[ClientRequests]


class DisallowedPath(ResponseModel):
    """One crawler's requests for a path that robots.txt disallows for it."""

    host: str
    path: str
    requests: int


class RobotsViolations(ResponseModel):
    """One crawler's requests that robots.txt disallows."""

    name: str
    type: ClientType
    requests: int
    served: int = Field(description="Requests that got 2xx or 304.")
    paths: list[DisallowedPath]


class TrafficStatistics(ResponseModel):
    """The traffic over a range of time."""

    range: Period
    step_seconds: int
    warning: str | None = STORE_WARNING
    totals: TrafficTotals
    series: list[TimeStep] = Field(description="Every step of the range, oldest first. The last is under way.")
    crawlers: list[CrawlerTraffic]
    paths: list[PathTraffic] = Field(description="Those that bots ask for most. Among many paths, counts may be low.")
    dry_run: list[DryRunTraffic] = Field(description="What rules in dry run would have done.")
    referrals: list[AssistantReferrals] = Field(description="Visits that people made from AI assistants.")
    not_found: list[MissingPath] = Field(description="Paths that agents asked for and did not find.")
    robots_violations: list[RobotsViolations] = Field(description="Crawlers that asked for what robots.txt disallows.")


class DecisionFilter(RequestModel):
    """Which decisions to list."""

    limit: int = Field(default=50, ge=1, le=MAX_DECISIONS)
    outcome: Outcome | None = None


class DecisionList(ResponseModel):
    """The latest requests, newest first."""

    warning: str | None = STORE_WARNING
    decisions: list[RecentDecision]


@router.get("/statistics")
async def get_statistics(backend: Backend, query: Annotated[StatisticsFilter, Query()]) -> TrafficStatistics:
    """The traffic of all workers, and of all replicas that share a store. Others' figures lag by two seconds."""
    return await backend.statistics.query(partial(_statistics, query))


@router.get("/decisions")
async def list_decisions(backend: Backend, query: Annotated[DecisionFilter, Query()]) -> DecisionList:
    """The latest requests, newest first, leaving out people who simply got the site."""

    def latest(store: StatsStore, now: float) -> DecisionList:
        kept = [each for entry in store.read(RecentDecisions, ["acted", "passed"]) for each in entry.latest]
        wanted = sorted((each for each in kept if query.outcome in (None, each.outcome)), key=lambda each: -each.time)
        return DecisionList(decisions=wanted[: query.limit], warning=store.breaker.warning)

    return await backend.statistics.query(latest)


def _statistics(query: StatisticsFilter, store: StatsStore, now: float) -> TrafficStatistics:
    ranking = partial(store.ranking, period=query.range, now=now)
    steps = {start: Counter(rows.get("", {})) for start, rows in store.steps("totals", query.range, now).items()}
    paths = [(key.partition("\n"), row) for key, row in ranking("paths", limit=query.limit)]
    return TrafficStatistics(
        range=query.range,
        step_seconds=WINDOWS[query.range].step,
        totals=_totals(steps.values()),
        series=[TimeStep(time=start, **_columns(row, *AudienceCounts.model_fields)) for start, row in steps.items()],
        crawlers=_crawlers(ranking("known") + ranking("others", limit=query.limit))[: query.limit],
        paths=[
            PathTraffic(host=host, path=path, **_columns(row, "requests", "markdown", "tokens_saved"))
            for (host, _, path), row in paths
        ],
        dry_run=_dry_run(ranking("trials"), ranking("trial-clients")),
        referrals=[
            AssistantReferrals(assistant=name, visits=row["requests"], not_found=row["not_found"])
            for name, row in ranking("referrals")
        ],
        not_found=_not_found(ranking("missing", limit=query.limit), ranking("missing-clients")),
        robots_violations=_robots_violations(ranking("disallowed", limit=query.limit), ranking("disallowed-paths")),
        warning=store.breaker.warning,
    )


def _columns(row: Counter[str], *names: str) -> dict[str, int]:
    return {name: row[name] for name in names}


def _totals(steps: Iterable[Counter[str]]) -> TrafficTotals:
    row = Counter[str]()
    for step in steps:
        row.update(step)  # adding Counters would drop negative savings
    row["tokens_saved"] = row["html_tokens"] - row["markdown_tokens"]
    named = {"blocked": row[Outcome.BLOCK], "throttled": row[Outcome.THROTTLE], "errors": row[Outcome.ERROR]}
    requests = row["people"] + row["ai"] + row["other_bots"]
    return TrafficTotals(**_columns(row, *TrafficTotals.model_fields) | named | {"requests": requests})


def _crawlers(rows: Ranking) -> list[CrawlerTraffic]:
    """Impostors are counted under the crawler whose name they took."""
    clients = [(key.partition("\n"), row) for key, row in rows]
    genuine = {name: kind for (kind, _, name), _ in clients if kind != ClientType.DISGUISED}
    sums: dict[tuple[str, str], Counter[str]] = {}
    for (kind, _, name), row in clients:
        sums.setdefault((genuine.get(name, kind) if row["impostors"] else kind, name), Counter()).update(row)
    crawlers = [
        CrawlerTraffic(
            name=name,
            type=ClientType(kind),
            refused=row[Outcome.BLOCK] + row[Outcome.THROTTLE],
            **_columns(row, "requests", "verified", "unverified", "impostors", "markdown"),
        )
        for (kind, name), row in sums.items()
    ]
    return sorted(crawlers, key=lambda crawler: -crawler.requests)


def _clients_by_row(clients: Ranking) -> defaultdict[str, list[ClientRequests]]:
    """From a table whose keys are a client's name, and then a key of another table."""
    by_row = defaultdict(list)
    for key, row in clients:
        name, _, row_key = key.partition("\n")
        by_row[row_key].append(ClientRequests(name=name, requests=row["requests"]))
    return by_row


def _dry_run(rules: Ranking, clients: Ranking) -> list[DryRunTraffic]:
    by_rule = _clients_by_row(clients)
    results = []
    for key, row in rules:
        action, _, rule = key.partition("\n")
        busiest = by_rule[key][:MAX_DETAILS]
        results.append(DryRunTraffic(rule=rule, action=Action(action), requests=row["requests"], clients=busiest))
    return results


def _not_found(paths: Ranking, clients: Ranking) -> list[MissingPath]:
    by_path = _clients_by_row(clients)
    results = []
    for key, row in paths:
        host, _, path = key.partition("\n")
        results.append(MissingPath(host=host, path=path, requests=row["requests"], clients=by_path[key][:MAX_DETAILS]))
    return results


def _robots_violations(crawlers: Ranking, paths: Ranking) -> list[RobotsViolations]:
    by_crawler = defaultdict(list)
    for key, row in paths:
        kind, name, host, path = key.split("\n", 3)
        by_crawler[kind, name].append(DisallowedPath(host=host, path=path, requests=row["requests"]))
    results = []
    for key, row in crawlers:
        kind, _, name = key.partition("\n")
        busiest = by_crawler[kind, name][:MAX_DETAILS]
        counts = _columns(row, "requests", "served")
        results.append(RobotsViolations(name=name, type=ClientType(kind), paths=busiest, **counts))
    return results
