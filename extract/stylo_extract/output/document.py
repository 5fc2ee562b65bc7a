"""Assembles the kept blocks into a document with one title, absolute URLs and only the cited footnotes."""

import re
from dataclasses import dataclass
from itertools import groupby

from stylo_extract.blocks.types import Block, Footnote, Link, Span
from stylo_extract.common import Options
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.tree import names, printable
from stylo_extract.output.budget import OutputBudget
from stylo_extract.output.links import LinkResolver
from stylo_extract.output.navigation import arrange
from stylo_extract.output.outline import take_title

_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_PICTURE_FILE = re.compile(r"(?:-\d+x\d+|@\dx|-scaled)*\.(?:jpe?g|png|gif|webp|avif)$", re.I)
_SIZE_PARAMETERS = names("w h width height size resize fit crop dpr q quality")
_BADGE = 10  # a line as short as "New" or "Save $21" is not a card's name
_CONNECTORS = ("by", "in", "on")
_LONGEST_BYLINE = 80
_NUMBER = re.compile(r"\d{1,3}\.|0\d")
# What an editor or a camera fills in when nobody describes a picture.
_NO_DESCRIPTION = re.compile(
    r"\S+\.(?:jpe?g|png|gif|webp|avif|svg)|image|img|picture|photo|enter image description here"
)


@dataclass
class Document:
    """A page's title, kept blocks and cited footnotes, ready for a writer."""

    title: str
    blocks: list[Block]  # the title's own heading, where the page has one, is the first
    notes: dict[str, Footnote]

    def text(self) -> str:
        blocks = self.blocks + [block for note in self.notes.values() for block in note.blocks]
        texts = ["" if opens_with_title(self.blocks) else self.title, *(block.text for block in blocks)]
        return "\n\n".join(filter(None, map(printable, texts)))


def count_words(text: str) -> int:
    """Each Chinese or Japanese character counts as a word, as it does in a word processor."""
    return sum(any(map(str.isalnum, word)) for word in _IDEOGRAPH.sub(r" \g<0> ", text).split())


def opens_with_title(blocks: list[Block]) -> bool:
    return bool(blocks) and blocks[0].kind == "heading" and blocks[0].level == 1


def assemble(page: HtmlPage, blocks: list[Block], notes: dict[str, Footnote], options: Options) -> Document:
    title, blocks = take_title(page, blocks)
    blocks = _with_fragments_joined(arrange(blocks, title))
    finisher = _Finisher(page, notes, options)
    finisher.finish(blocks)
    return Document(printable(title), _without_stray_rules(blocks), finisher.cited)


def _with_fragments_joined(blocks: list[Block]) -> list[Block]:
    """Join the pieces of a line that a layout puts in boxes of their own."""
    joined: list[Block] = []
    for block in blocks:
        if joined and _continues(joined[-1], block):
            last = joined.pop()
            spans = [*last.spans, Span("text", " "), *block.spans]
            block = block.with_content(block.kind, f"{last.text} {block.text}", spans)
        joined.append(block)
    return joined


def _continues(last: Block, block: Block) -> bool:
    """Whether the block follows a step's number, or is part of a byline such as "3 May", "by", "Ann"."""
    if last.kind != "paragraph" or not block.spans or block.nests != last.nests:
        return False
    if _NUMBER.fullmatch(last.text):
        return block.text[:1].isalpha()
    if block.kind != "paragraph" or not 0 < len(last.text) < _LONGEST_BYLINE or len(block.text) >= _LONGEST_BYLINE:
        return False
    return block.text in _CONNECTORS or last.spans[-1].text.strip() in _CONNECTORS


def _without_stray_rules(blocks: list[Block]) -> list[Block]:
    """Drop horizontal rules that separate nothing: first, last, under the title or after another."""
    kept: list[Block] = []
    for block in blocks:
        if block.kind == "paragraph" and not block.spans:
            continue
        if block.kind != "rule" or (kept and kept[-1].kind != "rule" and kept[-1].level != 1):
            kept.append(block)
    return kept[:-1] if kept and kept[-1].kind == "rule" else kept


def _picture(url: str) -> str | None:
    """The same for every size of one picture."""
    if found := _PICTURE_FILE.search(url[-200:]):
        return url[: -len(found[0])]
    path, _, query = url.partition("?")
    if not (found := _PICTURE_FILE.search(path[-200:])):
        return None
    others = [parameter for parameter in query.split("&") if parameter.partition("=")[0] not in _SIZE_PARAMETERS]
    return "?".join([path[: -len(found[0])], *others])


class _Finisher:
    def __init__(self, page: HtmlPage, notes: dict[str, Footnote], options: Options) -> None:
        self.cited: dict[str, Footnote] = {}
        self._resolver = LinkResolver(page)
        self._budget = OutputBudget(page)
        self._notes = notes
        self._options = options
        self._queue: list[tuple[Block, bool]] = []  # and whether the block is in a table
        # By identity, since each `a` element has one Link. The page's own is kept so that its id is not reused.
        self._links: dict[int, tuple[Link, Link | None]] = {}
        self._pictures: set[object] = set()

    def finish(self, blocks: list[Block]) -> None:
        self._queue = [(block, False) for block in blocks]
        for block, in_table in self._queue:
            block.spans = [done for span in block.spans if (done := self._span(span, in_table))]
            if block.table:
                self._queue += [(inner, True) for cell in block.table.cells() for inner in cell.blocks]
        _link_cards_once(blocks)
        self._budget.spend(sum(_estimated_size(block) for block, _ in self._queue))

    def _span(self, span: Span, in_table: bool) -> Span | None:
        if span.kind == "note":
            return span if self._cite(span.text) else None
        if span.link:
            span = span.with_link(self._link(span.link))
        return self._image(span, in_table) if span.kind == "image" else span

    def _cite(self, key: str) -> bool:
        note = self._notes.get(key)
        if note and note.blocks and key not in self.cited:
            self.cited[key] = note
            self._queue += [(block, False) for block in note.blocks]
        return key in self.cited

    def _link(self, link: Link) -> Link | None:
        if id(link) not in self._links:
            href = self._resolver.resolve(link.href) if self._options.links and link.href.strip("# ") else None
            self._links[id(link)] = link, Link(href, link.title) if href else None
        return self._links[id(link)][1]

    def _image(self, span: Span, in_table: bool) -> Span | None:
        source = self._resolver.resolve(span.source) if self._options.images else None
        if not source:
            return Span("text", " ")
        target = span.link.href if span.link else None
        picture = _picture(source) or source
        # A link to a larger copy of the same picture says nothing new.
        if target and _picture(target) and picture.rpartition("/")[2] == str(_picture(target)).rpartition("/")[2]:
            span = span.with_link(None)
            target = None
        is_repeated = (picture, span.text, target) in self._pictures or (not span.text and picture in self._pictures)
        if is_repeated and not in_table:
            return Span("text", " ")
        self._pictures |= {(picture, span.text, target), picture}
        is_blank = not span.link and not in_table and _NO_DESCRIPTION.fullmatch(span.text[:300].lower())
        return Span("image", "" if is_blank else span.text, span.style, span.link, source)


def _estimated_size(block: Block) -> int:
    """About how many characters the block takes in Markdown. A table counts what it adds to its cells' blocks."""
    if block.table:
        spanning = (cell for cell in block.table.cells() if cell.rows * cell.columns > 1)
        sizes = {cell: sum(map(_estimated_size, cell.blocks)) for cell in spanning}
        size = sum(sizes.get(cell, 0) for row in block.table.grid for cell in row if cell)
        lines = len(block.table.grid)
    else:
        size = len(block.text)
        lines = 1 + block.text.count("\n")
    link = None
    for span in block.spans:
        if span.link and span.link is not link:
            size += len(span.link.href)
        link = span.link
        size += len(span.source)
        lines += span.kind == "break"
    return size + lines * sum(2 + len(str(nest.number or "")) for nest in block.nests)


def _link_cards_once(blocks: list[Block]) -> None:
    """A link around a whole card stays on its heading or first line, and is not repeated on every other."""
    for _, group in groupby(blocks, lambda block: id(_whole_link(block))):
        card = list(group)
        if len(card) > 1 and _whole_link(card[0]):
            named = min(card, key=lambda block: (block.kind != "heading", not block.text, len(block.text) < _BADGE))
            for block in card:
                block.spans = block.spans if block is named else [span.with_link(None) for span in block.spans]


def _whole_link(block: Block) -> Link | None:
    link = block.spans[0].link if block.spans else None
    return link if link and all(span.link is link or span.text == " " for span in block.spans) else None
