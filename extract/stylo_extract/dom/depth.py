"""Limits how deeply elements nest. The outermost and innermost levels stay, and wrappers between them give way."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate

import turbohtml
from lxml import etree

from stylo_extract.dom.tree import BLOCK_TAGS, Element, names, tag_of

# The block builder takes up to six stack frames a level.
MAX_DEPTH = 120
_OUTER_LEVELS = 90
_INNER_LEVELS = 20
# At 512 levels turbohtml stops nesting, which keeps it fast but turns scripts and hidden text into plain text.
PARSER_DEPTH = 500
_OUTER_OF_ONE_TAG = 40
_INNER_OF_ONE_TAG = 10

_CONCEALING_TAGS = names("audio canvas datalist dialog noscript object select svg template video")
_CONCEALING_WORDS = re.compile("hidden|none|paywall", re.I)
# These are void, or the next of their kind ends them, so a run of start tags does not nest.
_NEVER_NESTED = names(
    "a area base body br button caption col colgroup dd dt embed form frame h1 h2 h3 h4 h5 h6 head hr html img input"
    " li link meta option p param source tbody td tfoot th thead tr track wbr"
)
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*)")
_QUICK_TAGS = 5000  # so few are parsed quickly in any order
_MANY_OPEN_TAGS = 2000
_UNWRAPPED = "Unwrapped"  # no tag of a page has a capital

exceeds_max_depth = etree.XPath("boolean(" + "/*" * (MAX_DEPTH + 1) + ")")


def flatten(root: Element) -> None:
    """Bring the tree within MAX_DEPTH, keeping all of its text in order."""
    elements = list(root.iter())
    heights = dict.fromkeys(elements, 0)
    for element in reversed(elements):
        if (parent := element.getparent()) is not None:
            heights[parent] = max(heights[parent], heights[element] + 1)
    depths: dict[Element | None, int] = {None: 0}
    for element in elements:
        depth = depths[element.getparent()] + 1
        is_surplus = (
            depth > _OUTER_LEVELS and heights[element] >= _INNER_LEVELS and depth + heights[element] > MAX_DEPTH
        )
        has_room = depth <= MAX_DEPTH - _INNER_LEVELS
        if is_surplus and not (has_room and _may_conceal(tag_of(element), element.items())):
            _mark_unwrapped(element)
            depth -= 1
        depths[element] = depth
    etree.strip_tags(root, _UNWRAPPED)


def _mark_unwrapped(element: Element) -> None:
    if element.tag in BLOCK_TAGS:
        # Empty blocks keep the words on either side apart.
        element.addprevious(element.makeelement("div"))
        etree.SubElement(element, "div")
    element.tag = _UNWRAPPED


def suspect_prefix(html: str) -> str:
    """The start of a long page, up to where very many tags seem to be open. Empty if there is no such place."""
    if html.count("<") < _QUICK_TAGS:
        return ""
    open_tags: Counter[str] = Counter()
    total = 0
    for found in _TAG.finditer(html):
        tag = found[2].lower()
        if tag in _NEVER_NESTED or (found[1] and not open_tags[tag]):
            continue
        change = -1 if found[1] else 1
        open_tags[tag] += change
        total += change
        if total > _MANY_OPEN_TAGS:
            return html[: found.start()]
    return ""


def without_surplus_wrappers(html: str) -> str:
    """For markup that is too deep to parse: leaves out the middle of each long run of open tags with one name."""
    html = html.replace("\r\n", "\n").replace("\r", "\n")  # as the tokenizer counts lines
    line_starts = [0, *accumulate(len(line) + 1 for line in html.split("\n"))]
    parts: list[str] = []
    position = 0
    for token in sorted(_surplus_tags(html), key=lambda token: (token.line, token.col)):
        start = line_starts[token.line - 1] + token.col
        parts += [html[position:start], "<div></div>" if token.tag in BLOCK_TAGS else ""]
        position = start + len(token.source or "")
    return "".join([*parts, html[position:]])


def _surplus_tags(html: str) -> set[turbohtml.Token]:
    surplus: set[turbohtml.Token] = set()
    open_tags: defaultdict[str, list[turbohtml.Token]] = defaultdict(list)
    for token in turbohtml.tokenize(html, capture_source=True):
        if not token.tag or token.tag in _NEVER_NESTED:
            continue
        run = open_tags[token.tag]
        if token.type is turbohtml.TokenType.END_TAG:
            if run and run.pop() in surplus:
                surplus.add(token)
        elif not token.self_closing or token.tag in BLOCK_TAGS:
            run.append(token)
            if len(run) > _OUTER_OF_ONE_TAG + _INNER_OF_ONE_TAG:
                wrapper = run[-1 - _INNER_OF_ONE_TAG]
                if wrapper not in surplus and not _may_conceal(token.tag, wrapper.attrs or ()):
                    surplus.add(wrapper)
    return surplus


def _may_conceal(tag: str, attributes: Iterable[tuple[str, str | None]]) -> bool:
    return tag in _CONCEALING_TAGS or any(_CONCEALING_WORDS.search(f"{name} {value}") for name, value in attributes)
