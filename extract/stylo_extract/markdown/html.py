"""The same document as clean HTML: a few plain tags, and no attribute that the page could run or style."""

from html import escape

from stylo_extract.document import Document, opens_with_title
from stylo_extract.markdown.spans import TAGS, Run, nest
from stylo_extract.markdown.tables import html_rows
from stylo_extract.page.blocks import Block, Cell, Link, Nest, Span, by_nest
from stylo_extract.page.tree import printable


def write_html(document: Document) -> str:
    writer = _HtmlWriter({key: number for number, key in enumerate(document.notes, 1)})
    title = f"<h1>{escape(document.title)}</h1>" if document.title and not opens_with_title(document.blocks) else ""
    notes = [
        f'<li id="fn-{writer.numbers[key]}">{writer.blocks(note.blocks)}</li>' for key, note in document.notes.items()
    ]
    footer = "\n".join(['<ol class="footnotes">', *notes, "</ol>"]) if notes else ""
    return "\n".join(filter(None, [title, writer.blocks(document.blocks), footer]))


class _HtmlWriter:
    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers

    def blocks(self, blocks: list[Block], depth: int = 0) -> str:
        out: list[str] = []
        previous: Nest | None = None
        for holder, group in by_nest(blocks, depth):
            inner = self.blocks(group, depth + 1) if holder else self._leaf(group[0])
            if holder and holder.kind == "item":
                tag, value = ("ul", "") if holder.number is None else ("ol", f' value="{holder.number}"')
                if holder.continues(previous):
                    out.pop()
                else:
                    out.append(f"<{tag}>")
                box = "" if holder.checked is None else f'<input type="checkbox" disabled{" checked" * holder.checked}>'
                out += [f"<li{value}>{box}{inner}</li>", f"</{tag}>"]
            elif holder:
                alert = f' data-alert="{holder.alert.lower()}"' if holder.alert else ""
                out.append(f"<blockquote{alert}>{inner}</blockquote>")
            elif inner:
                out.append(inner)
            previous = holder
        return "\n".join(out)

    def _leaf(self, block: Block) -> str:
        match block.kind:
            case "paragraph" | "heading":
                tag = f"h{block.level}" if block.kind == "heading" else "p"
                inner = self._parts(nest(block.spans))
                return inner and f"<{tag}>{inner}</{tag}>"
            case "code":
                language = f' class="language-{escape(block.language)}"' if block.language else ""
                return f"<pre><code{language}>{escape(printable(block.text), quote=False)}</code></pre>"
            case "math":
                return f'<div class="math">\\[{escape(printable(block.text), quote=False)}\\]</div>'
            case "table":
                return html_rows(block.table, self._cell) if block.table else ""
            case "rule":
                return "<hr>"

    def _cell(self, cell: Cell) -> str:
        inner = self.blocks(cell.blocks)
        return inner[3:-4] if len(cell.blocks) == 1 and inner.startswith("<p>") else inner

    def _parts(self, parts: list[Run | Span]) -> str:
        return "".join(self._run(part) if isinstance(part, Run) else self._span(part) for part in parts)

    def _run(self, run: Run) -> str:
        if isinstance(run.mark, Link):
            return f'<a href="{escape(run.mark.href)}">{self._parts(run.parts)}</a>'
        return f"<{TAGS[run.mark]}>{self._parts(run.parts)}</{TAGS[run.mark]}>"

    def _span(self, span: Span) -> str:
        text = escape(span.text, quote=span.kind == "image")
        match span.kind:
            case "text":
                return text
            case "code":
                return f"<code>{text}</code>"
            case "math":
                return f'<span class="math">\\({text}\\)</span>'
            case "image":
                return f'<img src="{escape(span.source)}" alt="{text}">'
            case "note":
                return f'<sup><a href="#fn-{self.numbers[span.text]}">{self.numbers[span.text]}</a></sup>'
            case "break":
                return "<br>"
