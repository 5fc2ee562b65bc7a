"""One conversion, from bytes to Markdown."""

from dataclasses import dataclass, field
from typing import Any

from stylo_extract.document import Document, assemble
from stylo_extract.markdown.writer import front_matter, write_document
from stylo_extract.options import Options
from stylo_extract.page.blocks import Removal
from stylo_extract.page.metadata import Metadata, read_metadata
from stylo_extract.page.parse import parse
from stylo_extract.roles import KEPT
from stylo_extract.selection import select


@dataclass(frozen=True)
class Result:
    markdown: str
    text: str
    metadata: Metadata
    match: str
    warnings: tuple[str, ...] = ()
    app_shell: str | None = None  # the framework that must run before the page has any content
    removals: tuple[Removal, ...] = field(default=(), repr=False)


def convert(
    html: bytes | str,
    url: str | None,
    charset: str | None,
    options: Options,
    template: Any = None,
    learner: Any = None,
    learn: bool = True,
) -> Result:
    page = parse(html, url, charset)
    selection = select(page, options, template, learner, learn)
    reading = selection.reading
    kept = [block for block in reading.blocks if block.role in KEPT[options.profile]]
    document: Document = assemble(page, kept, reading.notes, options)
    metadata = read_metadata(page, document.title)
    markdown = write_document(document.title, document.blocks, document.notes)
    if options.front_matter:
        markdown = front_matter(metadata) + markdown
    return Result(
        markdown, document.text(), metadata, selection.match, selection.warnings, None, tuple(reading.removals)
    )
