"""The items of the attention list, and how stored findings become them."""

from pydantic import Field

from stylo_proxy.admin.models import ResponseModel
from stylo_proxy.stats.finding_entries import MAX_PAGES, Finding, StoredFinding
from stylo_proxy.stats.page_keys import is_whole, without_hash


class SourceLine(ResponseModel):
    """One line of a file."""

    number: int
    text: str


class PageExample(ResponseModel):
    """A page on which the audit found something, and the text in question."""

    path: str
    text: str


class AttentionItem(Finding, ResponseModel):
    """A problem that the operator should look at, and how to fix it."""

    pages: list[str] = Field(
        default=[],
        description=f"Up to {MAX_PAGES} affected pages, latest first. A URL that is not stored in full ends in `…`.",
    )
    checkable: bool = Field(default=False, description="Whether a check can fetch its origin or one of its pages.")
    excerpt: list[SourceLine] = Field(default=[], description="The lines of `file` around `line`.")
    effect: str | None = Field(default=None, description="What is in force while the file does not load.")
    label: str | None = Field(default=None, description="What the audit found, such as `Dropped table`.")
    examples: list[PageExample] = Field(default=[], description="The first few of the audit's pages.")
    edit: str | None = Field(default=None, description="The entry for the template's `edits` that fixes it, as YAML.")


def item_of(finding: StoredFinding) -> AttentionItem:
    keys = sorted(finding.affected, key=lambda key: -finding.affected[key].last_seen)
    pages = list(dict.fromkeys(map(without_hash, keys)))
    whole = list(filter(is_whole, pages))
    return AttentionItem(
        **finding.model_dump(include=set(Finding.model_fields) - {"path", "count"}),
        path=next(iter(whole + pages), None),
        count=max(1, finding.count),
        pages=pages,
        checkable=bool(whole or finding.origin),
    )
