"""Moves breadcrumbs, pagination and related links to where they cannot be mistaken for content."""

import re
from itertools import groupby

from stylo_extract.blocks.types import Block, Span, plain_text
from stylo_extract.common import CONTENT, Role
from stylo_extract.dom.tree import text_key

_PAGE_TURN = re.compile(r"[\W\d]*(?:(?:next|prev(?:ious)?|older|newer|first|last|page)\b(?: \w+)?[\W\d]*){0,2}", re.I)
_PAGINATION_URL = re.compile(r"[/?&](?:paged?|pg|offset|start)[-/=]\d")
_NAMED_TURN = ("Previous: ", "Next: ")
_PAGE_TOOL = re.compile(r"\W*(?:(?:edit|improve) (?:this|on|page)\b.*|edit|(?:view|show) (?:page )?source.*)", re.I)
_SEPARATORS = " \t\r\n\xa0/\\|<‹>›»→·•:❯⟩"
_LONGEST_CRUMB = 200
_MOST_CRUMBS = 10


def is_pagination(block: Block) -> bool:
    """Whether a link leads to another page of the same list or text."""
    link = next((span.link for span in block.all_spans() if span.link), None)
    if not link:
        return False
    if block.text.startswith(_NAMED_TURN):
        return True
    is_short = 0 < len(block.text) < 60
    return is_short and bool(_PAGE_TURN.fullmatch(block.text) or _PAGINATION_URL.search(link.href[-200:]))


def arrange(blocks: list[Block], title: str) -> list[Block]:
    """The trail as one line under the title, and related links after the content has begun."""
    top = blocks[:1] if blocks and blocks[0].kind == "heading" and blocks[0].level == 1 else []
    crumbs: list[Block] = []
    early: list[Block] = []
    rest: list[Block] = []
    begun = False
    for block in blocks[len(top) :]:
        if block.role is Role.BREADCRUMB and block.spans and len(block.text) < _LONGEST_CRUMB:
            crumbs.append(block)
        elif block.role is Role.RELATED_LINKS and (not begun or is_pagination(block)):
            early.append(block)
        else:
            begun = begun or bool(block.text)
            rest.append(block)
    rest += early
    end = len(rest)
    while end and rest[end - 1].role is Role.RELATED_LINKS:
        end -= 1
    if 0 < end < len(rest) and _needs_rule(rest[end - 1], rest[end]):
        rest.insert(end, _line(rest[end], []).with_content("rule", "", []))
    return top + _breadcrumbs(crumbs, title) + _with_pages_in_line(rest)


def _needs_rule(last: Block, link: Block) -> bool:
    """Whether nothing would show where the content ends."""
    is_announced = last.kind == "heading" or last.text.endswith(":") or bool(last.nests and last.nests == link.nests)
    has_heading = link.kind == "heading" and not any(span.link for span in link.spans)
    return last.role in CONTENT and not is_announced and not has_heading


def _line(like: Block, spans: list[Span]) -> Block:
    return Block("paragraph", like.element, like.anchor, plain_text(spans), spans, (), like.role)


def _joined(pieces: list[list[Span]], separator: str) -> list[Span]:
    return [span for piece in pieces for span in (Span("text", separator), *piece)][1:]


def _breadcrumbs(blocks: list[Block], title: str) -> list[Block]:
    crumbs: list[list[Span]] = []
    for block in blocks:
        for link, run in groupby((span for span in block.spans if span.kind != "image"), lambda span: span.link):
            text = plain_text(list(run)).strip(_SEPARATORS)
            if text and not (link and crumbs and _PAGE_TOOL.fullmatch(text[:60]) and text_key(text) != text_key(title)):
                crumbs.append([Span("text", text, 0, link)])
    names = [text_key(crumb[0].text) for crumb in crumbs]
    if len(names) > _MOST_CRUMBS:
        return blocks  # a menu under a breadcrumb name
    if names in ([], [text_key(title)]):
        return []
    # A style sheet may draw the trail from right to left, so that its end stays in sight on a phone.
    is_reversed = len(names) > 2 and names[0] == text_key(title) != names[-1] and crumbs[-1][0].link is not None
    if is_reversed:
        crumbs.reverse()
    elif text_key(title) in names[1:]:
        # What follows the page's own name is a tool that shares the bar.
        crumbs = crumbs[: len(names) - names[::-1].index(text_key(title))]
    return [_line(blocks[0], _joined(crumbs, " › "))]


def _with_pages_in_line(blocks: list[Block]) -> list[Block]:
    arranged: list[Block] = []
    for turns, group in groupby(blocks, lambda b: b.role is Role.RELATED_LINKS and not b.table and is_pagination(b)):
        if turns:
            distinct = {(block.text, *(span.link for span in block.spans)): block for block in group}
            run = sorted(distinct.values(), key=lambda block: not block.text.lower().startswith("prev"))
            arranged.append(_line(run[0], _joined([block.spans for block in run], " · ")))
        else:
            arranged += group
    return arranged
