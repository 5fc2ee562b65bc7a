"""Splits Stylo's Markdown into sections, for search, outlines and MCP."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from stylo_extract.api import printable

MAX_ANCHOR = 100

_FRONT_MATTER = re.compile(r"---\n.*?\n---(?:\n+|\Z)", re.DOTALL)
# Only a fence at the margin matters: the lines of one in a list or a quote are indented, and are never headings.
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}|\$\$$")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_LINE_MARKERS = re.compile(
    r"^(?:[ >]|[-+*] |\d{1,9}[.)] |#{1,6} )*+(?:```++[^`\n]*+$|\[![A-Z]+\]$|[-:| ]++$)?", re.MULTILINE
)
_INLINE = re.compile(
    r"""(?=[\\`\]\[!<&*~|]) (?:
        \\(?P<escaped>[!-/:-@\[-`{-~\n])
      | (?<!`)(?P<ticks>`{1,9}+)(?!`) (?P<code>.{1,2000}?) (?<!`)(?P=ticks)(?!`)
      | \]\( (?:\\.|[^\s()\\]|\([^\s()]*+\)){0,2000}+ (?:\ "(?:\\.|[^"\\\n]){0,2000}+")? \)
      | !?\[ (?=(?:\\.|[^\[\]\\\n]|\[[^\[\]\n]{0,200}+\](?:\([^\s()]{0,2000}+\))?){0,500}+\]\()
      | <(?P<address>[^\s<>:@]++[:@][^\s<>]++)>
      | (?P<entity>&\#?\w{1,30};)
      | (?P<space><br>|\|)
      | </?[a-z]++> | (?<!\ )\*++ | \*++(?!\ ) | ~~
    )""",
    re.VERBOSE,
)


class PageSection(NamedTuple):
    """A heading and what follows it, up to the next heading of any level."""

    heading: str  # plain text; empty for what comes before the first heading
    level: int  # 1 to 6, or 0 before the first heading
    anchor: str  # unique in the page, and made from the heading as GitHub makes it
    text: str  # Markdown, including the heading's own line


def split_front_matter(markdown: str) -> tuple[str, str]:
    """The front matter, which may be empty, and the rest."""
    end = found.end() if (found := _FRONT_MATTER.match(markdown)) else 0
    return markdown[:end], markdown[end:]


def is_paywalled(markdown: bytes) -> bool:
    """Whether the front matter says that paid text was left out."""
    return markdown.startswith(b"---\n") and b"\npaywalled: true\n" in markdown[: markdown.find(b"\n---\n") + 1]


def split_sections(markdown: str) -> list[PageSection]:
    """The page's sections in order. Joined, their texts are the page without its front matter."""
    body = split_front_matter(markdown)[1]
    starts = [(0, 0, "")]
    offset = 0
    for line, is_code in _lines(body):
        if not is_code and (found := _HEADING.match(line)):
            starts.append((offset, len(found[1]), plain_text(found[0])))
        offset += len(line) + 1
    ends = [start for start, _, _ in starts[1:]] + [len(body)]
    taken: Counter[str] = Counter()
    return [
        PageSection(heading, level, _new_anchor(heading, taken) if level else "", body[start:end])
        for (start, level, heading), end in zip(starts, ends, strict=True)
        if end > start
    ]


def section_text(sections: list[PageSection], anchor: str) -> str | None:
    """The Markdown of the section with this anchor, with its subsections. None if there is no such section.

    The heading itself will do for its anchor.
    """
    anchor = anchor if any(section.anchor == anchor for section in sections) else _slug(anchor)
    for index, section in enumerate(sections):
        if section.level and section.anchor == anchor:
            later = range(index + 1, len(sections))
            end = next((other for other in later if sections[other].level <= section.level), len(sections))
            return "".join(part.text for part in sections[index:end]).rstrip() + "\n"
    return None


def split_blocks(markdown: str) -> Iterator[tuple[str, bool]]:
    """The parts between blank lines, each with whether it is the content of a fenced block."""
    lines: list[str] = []
    was_code = False
    for line, is_code in _lines(markdown):
        if lines and (is_code != was_code or not (line or is_code)):
            yield "\n".join(lines), was_code
            lines = []
        if line:
            lines.append(line)
        was_code = is_code
    if lines:
        yield "\n".join(lines), was_code


def plain_text(markdown: str) -> str:
    """The words of a heading or block on one line, without markup or the targets of links."""
    text = _INLINE.sub(_inline_text, _LINE_MARKERS.sub("", markdown))
    return printable(" ".join(text.split()))


def _inline_text(found: re.Match[str]) -> str:
    kind = found.lastgroup
    if kind == "entity":
        return html.unescape(found[0])
    if kind == "space":
        return " "
    return found[kind] if kind else ""


def _lines(markdown: str) -> Iterator[tuple[str, bool]]:
    """Each line, with whether it lies between fences."""
    fence = ""
    for line in markdown.split("\n"):
        if fence:
            if line.startswith(fence) and not line.rstrip().strip(fence[0]):
                fence = ""
            yield line, bool(fence)
        else:
            fence = found[0] if (found := _FENCE.match(line)) else ""
            yield line, False


def _slug(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")[:MAX_ANCHOR]


def _new_anchor(heading: str, taken: Counter[str]) -> str:
    slug = _slug(heading) or "section"
    anchor = slug
    while anchor in taken:
        anchor = f"{slug}-{taken[slug]}"
        taken[slug] += 1
    taken[anchor] = 1
    return anchor
