"""Blocks as a GFM document."""

import re
from collections.abc import Mapping

import yaml

from stylo_extract.markdown import escape
from stylo_extract.markdown.inline import write_spans
from stylo_extract.markdown.spans import UNPRINTABLE
from stylo_extract.markdown.tables import write_table
from stylo_extract.page.blocks import BOLD, Block, Nest, Note, Span
from stylo_extract.page.metadata import Metadata

_FRONT_MATTER_KEYS = ("title", "author", "published", "description", "language", "url", "site", "image")
_CLOSING_HASHES = re.compile(r"(?:^|(?<= ))(?=#+$)")


def front_matter(metadata: Metadata) -> str:
    values = {key: UNPRINTABLE.sub("", value) for key in _FRONT_MATTER_KEYS if (value := getattr(metadata, key))}
    if not values:
        return ""
    return f"---\n{yaml.safe_dump(values, allow_unicode=True, sort_keys=False, width=1 << 30)}---\n\n"


def write_document(title: str, blocks: list[Block], notes: Mapping[str, Note]) -> str:
    writer = Writer()
    sections = [writer.heading(1, [Span("text", title)]), writer.blocks(blocks)]
    # A note may cite another, so the list grows while it is written.
    for number, key in enumerate(writer.cited, 1):
        body = _indent(writer.blocks(notes[key].blocks), "    ")
        sections.append(f"[^{number}]:{' ' if notes[key].blocks[0].kind == 'paragraph' else chr(10) + '    '}{body}")
    document = "\n\n".join(filter(None, sections))
    return document and document + "\n"


class Writer:
    def __init__(self) -> None:
        self.cited: list[str] = []
        self._numbers: dict[str, str] = {}

    def spans(self, spans: list[Span], line_break: str = "\\\n", without: int = 0) -> str:
        return write_spans(spans, self._number, line_break, without)

    def heading(self, level: int, spans: list[Span]) -> str:
        text = _CLOSING_HASHES.sub(r"\\", self.spans(spans, " ", BOLD))
        return text and f"{'#' * level} {text}"

    def blocks(self, blocks: list[Block], depth: int = 0) -> str:
        """Write blocks that share their first `depth` nests."""
        out: list[str] = []
        previous: Nest | None = None
        alternate = False
        start = 0
        while start < len(blocks):
            nest = blocks[start].nests[depth] if len(blocks[start].nests) > depth else None
            end = start + 1
            while nest and end < len(blocks) and blocks[end].nests[depth : depth + 1] == (nest,):
                end += 1
            text = self.blocks(blocks[start:end], depth + 1) if nest else self._leaf(blocks[start])
            if text:
                same_list = _same_list(previous, nest)
                if not same_list:
                    # Only another marker keeps two lists that touch from becoming one.
                    alternate = not alternate and _is_item(previous) and _is_item(nest)
                tight = same_list or (depth > 0 and not previous and _interrupts(blocks[start - 1], nest, depth))
                out += ["\n" if tight else "\n\n", _wrap(nest, text, alternate) if nest else text]
                previous = nest
            start = end
        return "".join(out[1:])

    def _leaf(self, block: Block) -> str:
        match block.kind:
            case "paragraph":
                return escape.line_starts(self.spans(block.spans))
            case "heading":
                return self.heading(block.level, block.spans)
            case "code":
                return escape.code_block(UNPRINTABLE.sub("", block.text), block.language)
            case "math":
                formula = escape.latex(block.text)
                return f"$$\n{formula if escape.line_starts(formula) == formula else '{}' + formula}\n$$"
            case "table":
                return write_table(block.table, self) if block.table else ""
            case "rule":
                return "___" if block.nests else "---"

    def _number(self, key: str) -> str:
        if key not in self._numbers:
            self.cited.append(key)
            self._numbers[key] = str(len(self.cited))
        return self._numbers[key]


def _is_item(nest: Nest | None) -> bool:
    return nest is not None and nest.kind == "item"


def _same_list(first: Nest | None, second: Nest | None) -> bool:
    return bool(first and second and first.kind == second.kind == "item" and first.element is second.element)


def _interrupts(before: Block, nest: Nest | None, depth: int) -> bool:
    """Whether a sublist may follow its item's text with no blank line."""
    in_item = before.kind == "paragraph" and before.nests[depth - 1].kind == "item"
    return in_item and nest is not None and nest.kind == "item" and nest.number in (None, 1)


def _wrap(nest: Nest, text: str, alternate: bool) -> str:
    if nest.kind != "item":
        lines = ([f"[!{nest.alert}]"] if nest.alert else []) + text.split("\n")
        return "\n".join(f"> {line}" if line else ">" for line in lines)
    marker = "-*"[alternate] + " " if nest.number is None else f"{nest.number}{'.)'[alternate]} "
    box = "" if nest.checked is None else "[x] " if nest.checked else "[ ] "
    return marker + box + _indent(text, " " * len(marker))


def _indent(text: str, prefix: str) -> str:
    """Indent every line but the first."""
    return re.sub(r"\n(?=[^\n])", "\n" + prefix, text)
