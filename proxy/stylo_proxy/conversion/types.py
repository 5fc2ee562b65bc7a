"""The values that go into a conversion and come out of it. Some cross a process boundary, so all are plain."""

import time
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from importlib.metadata import version
from typing import ClassVar, NamedTuple, Protocol

from pydantic import TypeAdapter, ValidationError

from stylo_extract.api import Template
from stylo_extract.common import Options
from stylo_proxy.detect.address import ANONYMOUS_ADDRESS, ClientInfo
from stylo_proxy.http.headers import Headers
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.public_paths import NO_PUBLIC_PATHS, PublicPaths

RELEASE = version("stylo-proxy")  # another release writes other Markdown
BYTES_PER_TOKEN = 4  # of UTF-8, which holds roughly across scripts


class FallbackReason(StrEnum):
    """Why a page was not converted, as the log and `X-Stylo-Fallback` name it."""

    STATUS = "status"
    NOT_HTML = "not-html"
    NO_TRANSFORM = "no-transform"
    ENCODING = "encoding"
    TOO_LARGE = "too-large"
    TOO_SLOW = "too-slow"
    BUSY = "busy"
    DEADLINE = "deadline"
    CRASHED = "crashed"
    FAILED = "failed"
    APP_SHELL = "app-shell"
    EMPTY = "empty"
    RENDER = "render"
    PAYWALL = "paywall"

    @property
    def is_not_a_page(self) -> bool:
        """Pictures, redirects and missing pages have no Markdown to miss."""
        return self in (self.STATUS, self.NOT_HTML)

    @property
    def is_temporary(self) -> bool:
        """Whether the next request for the same page may well get Markdown."""
        return self in (self.TOO_SLOW, self.BUSY, self.DEADLINE, self.CRASHED, self.FAILED, self.RENDER)


@dataclass(frozen=True, slots=True)
class Fallback:
    """The outcome when a client gets the origin's response in place of Markdown."""

    reason: FallbackReason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


def past_deadline(seconds: float) -> Fallback:
    return Fallback(FallbackReason.DEADLINE, f"{seconds:g} s")


class PageRequest(NamedTuple):
    """The page that is to be converted, and who it is for."""

    url: str  # as visitors know it
    decision: Decision
    headers: Headers  # as sent to the origin, without any condition of ours
    client: ClientInfo = ClientInfo(ANONYMOUS_ADDRESS, "http", "", None)
    public_paths: PublicPaths = NO_PUBLIC_PATHS
    is_anonymous: bool = True  # no header could identify a user
    learn: bool = True  # if it is anonymous
    is_crawler: bool = False  # so no person is waiting for the answer


@dataclass(frozen=True, slots=True)
class ConversionJob:
    """All that a converter needs."""

    html: bytes
    url: str
    charset: str | None
    options: Options
    template: Template | None
    learn: bool
    last_modified: date | None = None  # from the origin's header
    extra_wait: float = 0  # seconds that it may queue beyond the usual limit. Jobs with none go first


class EncodedPage(NamedTuple):
    """HTML as the origin sent it."""

    body: bytes
    coding: bytes
    charset: str | None


@dataclass(frozen=True, slots=True)
class ComparisonJob:
    """Asks a converter whether two pages have the same words, apart from those in `ignored`."""

    first: EncodedPage
    second: EncodedPage
    ignored: str
    extra_wait: ClassVar[float] = 0


Job = ConversionJob | ComparisonJob


@dataclass(frozen=True, slots=True)
class MarkdownPage:
    """A page's Markdown, with the facts that its response headers and the statistics need."""

    body: bytes
    digest: str
    match: str  # what chose the content, as in X-Stylo-Match
    html_bytes: int
    canonical: str
    opt_outs: tuple[tuple[str, str], ...]  # what the page's meta tags ask of crawlers, as header names and values
    warnings: tuple[str, ...] = ()
    expires: float = 0  # set for a rendered page, whose data can change while its HTML does not

    @property
    def has_expired(self) -> bool:
        return 0 < self.expires <= time.time()

    @property
    def tokens(self) -> int:
        return estimate_tokens(len(self.body))

    @property
    def html_tokens(self) -> int:
        return estimate_tokens(self.html_bytes)

    def facts(self) -> str:
        """Everything but the body, as JSON."""
        return PAGE_CODEC.dump_json(replace(self, body=b"")).decode()

    @staticmethod
    def from_facts(facts: str, body: bytes) -> "MarkdownPage | None":
        """None if the facts cannot be read."""
        try:
            return replace(PAGE_CODEC.validate_json(facts), body=body)
        except ValidationError:
            return None


PAGE_CODEC = TypeAdapter(MarkdownPage)


class CacheStatus(StrEnum):
    """Whether a conversion was reused."""

    MISS = "miss"
    REVALIDATED = "revalidated"  # the origin answered 304
    UNCHANGED = "unchanged"  # the origin sent a page that had been converted before


class Converted(NamedTuple):
    """The outcome when there is Markdown."""

    markdown: MarkdownPage
    origin_headers: Headers
    cache_status: CacheStatus


class Converter(Protocol):
    """Runs the extractor away from the event loop."""

    async def convert(self, job: ConversionJob) -> MarkdownPage | Fallback: ...

    async def compare(self, job: ComparisonJob) -> bool | Fallback: ...


def estimate_tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)
