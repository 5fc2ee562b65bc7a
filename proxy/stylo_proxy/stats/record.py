"""The record of a finished request, for the access log, the metrics and the statistics."""

from dataclasses import dataclass, field
from enum import StrEnum

from stylo_proxy.conversion.types import CacheStatus, Fallback, MarkdownPage
from stylo_proxy.detect.address import ClientInfo
from stylo_proxy.detect.verdict import Verdict
from stylo_proxy.http.headers import Headers
from stylo_proxy.policy.decide import Decision


class Outcome(StrEnum):
    """What a request got."""

    PASS = "pass"
    MARKDOWN = "markdown"
    FALLBACK = "fallback"  # a rule chose Markdown, and the origin's response went out
    BLOCK = "block"
    THROTTLE = "throttle"
    ERROR = "error"


@dataclass(slots=True)
class RequestRecord:
    """What happened to one request. It is made once, at the end, and only read."""

    method: str
    path: str  # not decoded, and without the query, which may hold secrets
    client: ClientInfo
    site: str  # the scheme and host that the visitor sees
    verdict: Verdict
    decision: Decision
    outcome: Outcome = Outcome.PASS
    status: int = 0  # 0 if the visitor left first
    sent_bytes: int = 0
    seconds: float = 0
    page: str = ""  # the path that a .md URL stands for
    markdown: MarkdownPage | None = None
    cache_status: CacheStatus = CacheStatus.MISS
    fallback: Fallback | None = None
    error: str = ""
    # These may hold secrets, so they are never logged.
    query: bytes | None = field(default=None, repr=False)
    headers: Headers = field(default_factory=list, repr=False)
    marker: str = ""  # the value of Stylo's query marker, if the URL had one
