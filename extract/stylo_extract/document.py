"""The blocks that were kept, made ready for any writer: one title, absolute addresses, only the cited footnotes."""

from dataclasses import dataclass

from stylo_extract.options import Options
from stylo_extract.page.blocks import Block, Link, Note, Span
from stylo_extract.page.metadata import declared_title
from stylo_extract.page.outline import take_title
from stylo_extract.page.parse import Page
from stylo_extract.page.urls import absolute


@dataclass
class Document:
    title: str
    blocks: list[Block]
    notes: dict[str, Note]

    def text(self) -> str:
        blocks = self.blocks + [block for note in self.notes.values() for block in note.blocks]
        return "\n\n".join(filter(None, [self.title, *(block.text for block in blocks)]))


def assemble(page: Page, blocks: list[Block], notes: dict[str, Note], options: Options) -> Document:
    title, blocks = take_title(blocks, declared_title(page))
    finisher = _Finisher(page.base, notes, options)
    finisher.finish(blocks)
    return Document(title, _without_stray_rules(blocks), finisher.cited)


def _without_stray_rules(blocks: list[Block]) -> list[Block]:
    """A rule parts two things, so none stands first, last or after another."""
    kept: list[Block] = []
    for block in blocks:
        if block.kind != "rule" or (kept and kept[-1].kind != "rule"):
            kept.append(block)
    return kept[:-1] if kept and kept[-1].kind == "rule" else kept


class _Finisher:
    def __init__(self, base: str | None, notes: dict[str, Note], options: Options) -> None:
        self.cited: dict[str, Note] = {}
        self._base, self._notes, self._options = base, notes, options

    def finish(self, blocks: list[Block]) -> None:
        queue = list(blocks)
        for block in queue:
            block.spans = [done for span in block.spans if (done := self._span(span, queue))]
            if block.table:
                queue += [inner for cell in block.table.cells() for inner in cell.blocks]

    def _span(self, span: Span, queue: list[Block]) -> Span | None:
        if span.kind == "note":
            note = self._notes.get(span.text)
            if not note or not note.blocks:
                return None
            if span.text not in self.cited:
                self.cited[span.text] = note
                queue += note.blocks
        elif span.kind == "image":
            source = absolute(span.source, self._base) if self._options.images else None
            if not source:
                return None
            span = span._replace(source=source)
        if span.link:
            href = absolute(span.link.href, self._base) if self._options.links and span.link.href != "#" else None
            span = span._replace(link=Link(href, span.link.title) if href else None)
        return span
