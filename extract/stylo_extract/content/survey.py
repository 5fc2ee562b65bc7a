"""Everything that the classifier reads from a page, gathered once."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from stylo_extract.content.ancestry import Ancestry, Flags, Floats, Ints
from stylo_extract.content.markup import BIT, Markup, describe
from stylo_extract.page.blocks import BOLD, ITALIC, Block, Nest
from stylo_extract.page.outline import key
from stylo_extract.page.parse import Page
from stylo_extract.page.schema import types
from stylo_extract.page.titles import declared_title
from stylo_extract.page.tree import Element

_CHARACTERS = ("other", "upper", "digit", "stop", "comma", "currency", "wide", "symbol")
_STOPS, _COMMAS = ".!?。！？؟۔।", ",;，、；،؛"
# A Han, kana or Hangul character says about as much as this many Latin letters.
_WIDE_WEIGHT = 2.5
_WORD = re.compile(r"[^\W\d]+|\d|[©$€£|»›→?:@%]")
_DIGITS = str.maketrans("123456789", "0" * 9)
# The values of the columns `kind`, `nested` and `target`.
PARAGRAPH, HEADING, CODE, TABLE, RULE = range(5)
UNNESTED, BULLETED, NUMBERED, QUOTED, ALERTED = range(5)
NO_LINK, SAME_PAGE, RELATIVE, ABSOLUTE = range(4)
_KINDS = {"paragraph": PARAGRAPH, "heading": HEADING, "code": CODE, "math": CODE, "table": TABLE, "rule": RULE}
_SCHEMA_TYPES = {
    "article": ("Article", "BlogPosting"),
    "product": ("Product", "ProductGroup"),
    "thread": ("DiscussionForumPosting", "QAPage"),
    "list": ("ItemList", "CollectionPage"),
}
_PATHS = {
    "thread": re.compile(r"forum|thread|topic|question|discuss|community|/t/|/comments/"),
    "product": re.compile(r"/(?:products?|dp|p|itm|item)/"),
    "list": re.compile(r"/(?:collections?|category|categories|c|shop|tags?)(?:/|$)"),
    "docs": re.compile(r"\b(?:docs?|wiki|manual|reference|api)\b"),
    "article": re.compile(r"blog|/news/.|article|/20\d\d/"),
    "service": re.compile(r"service|solution"),
}


@dataclass
class Survey:
    tree: Ancestry
    markup: list[Markup]  # of each node
    kinds: NDArray[np.int64]  # of each node, as bits
    path: Ints  # of each node: equal where the shapes from the root down are
    words: list[list[str]]  # the first of each block
    original: Ints  # for each block, the first with the same text
    blocks: dict[str, Floats]
    page: dict[str, float]

    @cached_property
    def repeats(self) -> Ints:
        """For each node, how many have its path."""
        return np.bincount(self.path)[self.path]

    def nodes_of(self, *kinds: str) -> Flags:
        return np.asarray(self.kinds & sum(BIT[kind] for kind in kinds) > 0)


def survey(page: Page, blocks: list[Block], tree: Ancestry, elements: list[Element]) -> Survey:
    markup = [describe(element) for element in elements]
    paths: dict[tuple[int, str], int] = {}
    path = [0]
    for parent, described in zip(tree.parent[1:].tolist(), markup[1:], strict=True):
        path.append(paths.setdefault((path[parent], described.shape), len(paths) + 1))
    texts = [block.text for block in blocks]
    words = [_WORD.findall(text[:100].lower().translate(_DIGITS)) for text in texts]
    first: dict[str, int] = {}
    original = np.array([first.setdefault(text, index) if text else index for index, text in enumerate(texts)])
    columns = _characters(texts) | _spans(blocks) | _echoes(page, texts, original)
    kinds = np.array([described.kinds for described in markup])
    return Survey(tree, markup, kinds, np.array(path), words, original, columns, _page_facts(page))


@cache
def _character_classes() -> NDArray[np.uint8]:
    names = {"Lu": "upper", "Nd": "digit", "Sc": "currency", "Sm": "symbol", "So": "symbol"}
    table = np.zeros(0x10000, np.uint8)
    table[:0x2E80] = [_CHARACTERS.index(names.get(unicodedata.category(chr(code)), "other")) for code in range(0x2E80)]
    table[0x3040:0xD7B0] = _CHARACTERS.index("wide")
    table[[ord(mark) for mark in _STOPS]] = _CHARACTERS.index("stop")
    table[[ord(mark) for mark in _COMMAS]] = _CHARACTERS.index("comma")
    return table


def _characters(texts: list[str]) -> dict[str, Floats]:
    lengths = np.array([len(text) for text in texts])
    codes = np.frombuffer("".join([*texts, " "]).encode("utf-32-le", "replace"), np.uint32)
    classes = _character_classes()[np.minimum(codes, 0xFFFF)]
    slots = np.repeat(np.arange(len(texts)) * len(_CHARACTERS), lengths) + classes[:-1]
    counts = np.bincount(slots, minlength=len(texts) * len(_CHARACTERS)).reshape(len(texts), -1).T.astype(float)
    count = dict(zip(_CHARACTERS, counts, strict=True))
    size = lengths + (_WIDE_WEIGHT - 1) * count["wide"]
    shares = {name: count[name] / np.maximum(size, 1) for name in ("upper", "digit", "stop", "comma", "symbol")}
    return shares | {
        "size": size,
        "currency": count["currency"],
        "ends_sentence": (classes[np.cumsum(lengths) - 1] == _CHARACTERS.index("stop")) * (lengths > 0) * 1.0,
        "cut_short": np.array([text.endswith(("…", "...", "…]")) for text in texts], float),
    }


def _spans(blocks: list[Block]) -> dict[str, Floats]:
    rows = []
    for block in blocks:
        length = linked = bold = italic = links = images = code = 0
        href = ""
        for kind, text, style, link, _ in block.all_spans() if block.table else block.spans:
            if kind == "image":
                images += 1
            elif size := len(text.strip()):
                length += size
                code += kind == "code"
                bold += size * (style & BOLD > 0)
                italic += size * (style & ITALIC > 0)
                linked += size * (link is not None)
            if link and link.href != href:
                links, href = links + 1, link.href
        length = length or 1
        target = NO_LINK if not href else SAME_PAGE if href[0] == "#" else ABSOLUTE if href[:4] == "http" else RELATIVE
        nested = _nesting(block.nests[-1]) if block.nests else UNNESTED
        shares = linked / length, bold / length, italic / length
        rows.append((*shares, links, images, code, target, nested, _KINDS[block.kind], block.level))
    names = "linked", "bold", "italic", "links", "images", "code", "target", "nested", "kind", "level"
    return dict(zip(names, np.array(rows, float).T, strict=True))


def _nesting(nest: Nest) -> int:
    if nest.kind == "item":
        return BULLETED if nest.number is None else NUMBERED
    return ALERTED if nest.alert else QUOTED


def _echoes(page: Page, texts: list[str], original: Ints) -> dict[str, Floats]:
    """Where else each block's text stands: on the page, in its title, or in what it declares about itself."""
    title = key(declared_title(page)[:300])
    declared = [page.meta.get("description", ""), page.meta.get("og:description", "")]
    keys = ("description", "articleBody", "text", "name")
    declared += [value for node in page.schema.nodes[:300] for key in keys if isinstance(value := node.get(key), str)]
    summary = " ".join(" ".join(declared)[:6000].split())
    return {
        "copies": np.bincount(original)[original] * np.array([text != "" for text in texts], float),
        "is_copy": (original < np.arange(len(texts))) * 1.0,
        "in_title": np.array([_share_of(title, text) for text in texts], float),
        "declared": np.array([len(text) > 15 and text[:40] in summary for text in texts], float),
    }


def _share_of(title: str, text: str) -> float:
    text = key(text) if len(text) <= 2 * len(title) + 5 else ""
    return len(text) / len(title) if len(text) > 2 and text in title else 0


def _page_facts(page: Page) -> dict[str, float]:
    declared = {name for node in page.schema.nodes for name in types(node)}
    try:
        address = urlsplit((page.url or "").lower())
    except ValueError:
        address = urlsplit("")
    kind = page.meta.get("og:type", "").lower()
    return {
        **{f"schema_{name}": any(t.endswith(ends) for t in declared) for name, ends in _SCHEMA_TYPES.items()},
        **{f"url_{name}": bool(pattern.search(address.netloc + address.path)) for name, pattern in _PATHS.items()},
        "url_steps": len([step for step in address.path.split("/") if step]) if page.url else 2,
        "url_hyphens": address.path.count("-"),
        "og_type": 2 if "product" in kind else 1 if kind == "article" else 0,
    }
