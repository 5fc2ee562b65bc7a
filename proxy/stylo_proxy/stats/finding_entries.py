"""The problems that need attention, as the statistics store holds them. Field names are the stored format."""

from collections import Counter
from heapq import nlargest
from typing import Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

MAX_FINDINGS = 100  # of each kind
MAX_PAGES = 50  # of each finding
MAX_RESOLVED = 10 * MAX_FINDINGS
RECURRING_COUNT = 3  # a finding seen this often outranks any number that were seen less
FINDING_SECONDS = 7 * 86400
# The most urgent come first.
FindingKind = Literal["origin", "file", "template", "loss", "rule", "fallback", "boilerplate", "drift"]
COMPUTED_KINDS = ("loss", "rule", "boilerplate")  # these are stored only when they are dismissed, and do not expire


class Finding(BaseModel):
    """A problem that the operator should look at, and how to fix it."""

    id: str
    kind: FindingKind
    host: str | None = None
    path: str | None = Field(default=None, description="For a problem of many pages, the last on which it was seen.")
    origin: str | None = Field(default=None, description="The URL of the origin that is failing.")
    file: str | None = None
    line: int | None = None
    layout: str | None = None
    message: str
    fix: str
    count: int = 1
    first_seen: float
    last_seen: float


class AffectedPage(BaseModel):
    """A page that has a finding's problem."""

    last_seen: float
    rules: str  # a digest of the template's rules for the page at that time


class StoredFinding(Finding):
    """A finding with what decides when it is no longer listed."""

    affected: dict[str, AffectedPage] = {}  # by page key; the finding goes with the last of them
    rules: str = ""  # for a layout, a digest of the host's template
    dismissed: bool = False
    lifetime: float = FINDING_SECONDS  # after it was last seen

    @model_validator(mode="after")
    def _include_own_page(self) -> Self:
        """Earlier releases stored only one page, in `path`."""
        if self.path and not self.affected:
            self.affected = {self.path: AffectedPage(last_seen=self.last_seen, rules=self.rules)}
        return self

    def merged(self, other: Self) -> Self:
        older, newer = sorted((self, other), key=lambda each: each.last_seen)
        if self.layout and self.rules != other.rules:
            return newer
        pages = sorted([*self.affected.items(), *other.affected.items()], key=lambda page: page[1].last_seen)
        history = {
            "count": self.count + other.count,
            "first_seen": min(self.first_seen, other.first_seen),
            "affected": dict(nlargest(MAX_PAGES, dict(pages).items(), key=lambda page: page[1].last_seen)),
            "dismissed": newer.dismissed or (older.dismissed and not self.layout),  # a new drift is a new problem
        }
        return newer.model_copy(update=history)

    def less(self, resolved: dict[str, float]) -> Self | None:
        """Without the pages that were fine after they were last seen to be broken. None if nothing is left."""
        if self.origin:
            return self if resolved.get(self.origin, 0) < self.last_seen else None
        left = {
            key: page for key, page in self.affected.items() if resolved.get(f"{self.host}{key}", 0) < page.last_seen
        }
        if len(left) == len(self.affected):
            return self
        return self.model_copy(update={"affected": left}) if left else None


class StoredFindings(BaseModel):
    """All stored findings by id, or a change to them."""

    open: dict[str, StoredFinding] = {}
    # These two are changes on their way to the store, and are never kept there.
    resolved: dict[str, float] = Field(default={}, exclude=True)  # when each origin, or host and page, was last fine
    dismissed: set[str] = Field(default=set(), exclude=True)

    @field_validator("open", mode="before")
    @classmethod
    def _without_thin_pages(cls, found: object) -> object:
        """Earlier releases also listed pages for being short."""
        if not isinstance(found, dict):
            return found
        return {
            name: each for name, each in found.items() if not (isinstance(each, dict) and each.get("kind") == "thin")
        }

    def merged(self, later: Self) -> Self:
        # An origin's failures are counted afresh once it has answered.
        found = {name: each for name, each in self.open.items() if not each.origin or each.less(later.resolved)}
        for name, new in later.open.items():
            found[name] = found[name].merged(new) if name in found else new
        resolved = dict(nlargest(MAX_RESOLVED, (self.resolved | later.resolved).items(), key=lambda page: page[1]))
        stale = max((each.last_seen for each in found.values()), default=0) - FINDING_SECONDS
        counts = Counter[str]()
        kept = {}
        for each in sorted(found.values(), key=lambda it: (min(it.count, RECURRING_COUNT), it.last_seen), reverse=True):
            is_current = each.last_seen > stale or each.kind in COMPUTED_KINDS
            left = each.less(later.resolved)
            if left and is_current and counts[each.kind] < MAX_FINDINGS:
                counts[each.kind] += 1
                kept[each.id] = left.model_copy(update={"dismissed": True}) if each.id in later.dismissed else left
        dismissed = self.dismissed | later.dismissed
        return self.model_copy(update={"open": kept, "resolved": resolved, "dismissed": dismissed})
