"""One conversion, from bytes to Markdown."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial

from stylo_extract.blocks.read import OPTIONAL_STEPS
from stylo_extract.blocks.types import Block, PageBlocks
from stylo_extract.classify.recover import app_shell, recover
from stylo_extract.common import CONTENT, KEPT, Options
from stylo_extract.dom.metadata import Metadata, read_metadata
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.paywall.redact import is_cut, redact
from stylo_extract.dom.paywall.withhold import withhold
from stylo_extract.dom.removals import Removal, removal
from stylo_extract.dom.tree import Element
from stylo_extract.layouts.learner import Learner
from stylo_extract.output.budget import OutputBudget
from stylo_extract.output.document import Document, assemble, count_words
from stylo_extract.output.html import write_html
from stylo_extract.output.markdown import front_matter, write_document
from stylo_extract.page_info import PageInfo, page_info
from stylo_extract.selection import apply_edits, select
from stylo_extract.templates.format import Template

SKIPPABLE_STEPS = (*OPTIONAL_STEPS, "paywall", "embedded", "platforms")

_UNMARKED = "the page is not free but does not mark its paid part, so its visible text may include paid text"


@dataclass(frozen=True, kw_only=True)
class Result:
    """A converted page: its Markdown, text and metadata, and how its content was chosen."""

    markdown: str
    text: str
    metadata: Metadata
    match: str
    warnings: tuple[str, ...]
    paywalled: bool  # gated text was left out
    paywall_unmarked: bool  # the page is not free and its paid part is unknown, so the Markdown must not be served
    app_shell: str | None  # the framework that must run before the page has any content
    info: PageInfo | None = field(repr=False)  # if it was asked for
    removals: tuple[Removal, ...] = field(repr=False)
    all_blocks: list[Block] = field(repr=False, compare=False)  # kept or not; for the template editor
    reasons: dict[Element, str] = field(repr=False, compare=False)  # why elements were not read; likewise
    _document: Document = field(repr=False, compare=False)

    @property
    def html(self) -> str:
        return write_html(self._document)

    @property
    def footnote_blocks(self) -> list[Block]:
        return [block for note in self._document.notes.values() for block in note.blocks]

    @property
    def word_count(self) -> int:
        return count_words(self.text)


def convert(
    html: bytes | str,
    url: str | None,
    charset: str | None,
    options: Options,
    template: Template | None = None,
    learner: Learner | None = None,
    learn: bool = True,
    last_modified: date | None = None,
    with_info: bool = False,
) -> Result:
    """`last_modified` is the day in the origin's header of that name. Raises PageTooLarge."""
    page = parse(html, url, charset)
    withheld = withhold(page, options)
    info = page_info(page) if with_info else None
    selection = select(page, options, template, learner, learn)
    wanted = KEPT[options.profile]
    # What an operator chose is final, and a profile without content may not have read any.
    automatic = not selection.is_final and wanted >= CONTENT
    if automatic and "embedded" not in options.skip:
        recover(page, selection.page_blocks, options, selection.decisions, partial(_select_embedded, options))
    apply_edits(page, options, selection)
    page_blocks = selection.page_blocks
    shell = app_shell(page, page_blocks.blocks) if automatic else None
    removals = withheld + page_blocks.removals
    if options.explain:
        dropped = [block for block in page_blocks.blocks if block.role not in wanted and block.text]
        removals += [removal(block.element, "selection", _why_dropped(block), block.text) for block in dropped]
    kept = [block for block in page_blocks.blocks if block.role in wanted]
    document = assemble(page, kept, page_blocks.notes, options)
    text = document.text()
    paywalled = is_cut(page, text)
    metadata = redact(page, read_metadata(page, document.title, last_modified), text, paywalled)
    markdown = write_document(document.title, document.blocks, document.notes)
    OutputBudget(page).spend(len(markdown))  # `assemble` went by an estimate
    return Result(
        markdown=front_matter(metadata, paywalled) + markdown if options.front_matter else markdown,
        text=text,
        metadata=metadata,
        match=selection.match,
        warnings=(*selection.warnings, _UNMARKED) if page.unmarked else selection.warnings,
        paywalled=paywalled,
        paywall_unmarked=page.unmarked,
        app_shell=shell,
        info=info,
        removals=tuple(removals),
        _document=document,
        all_blocks=page_blocks.blocks,
        reasons=selection.reasons,
    )


def _select_embedded(options: Options, embedded: HtmlPage) -> PageBlocks:
    return select(embedded, options, template=None, learner=None, learn=False).page_blocks


def _why_dropped(block: Block) -> str:
    role = f"its role is {block.role or 'none'}"
    return f"{block.reason}; {role}" if block.reason else role
