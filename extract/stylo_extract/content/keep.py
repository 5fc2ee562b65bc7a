"""From a chance for each block to the blocks that are kept, so that what belongs together stays together."""

import numpy as np

from stylo_extract.content.ancestry import Flags, Floats, Ints
from stylo_extract.content.features import group_mean, shifted
from stylo_extract.content.naming import under_related_heading
from stylo_extract.content.survey import Survey
from stylo_extract.page.blocks import Block

# A lost paragraph is worse than a stray one, so a block this likely is kept whatever the rest of the page is.
_ALWAYS_KEPT = 0.42
_PLAUSIBLE = 0.12  # enough where the page's structure speaks for the block
_PLAIN_PAGE_BLOCKS = 60
_WRITTEN_TAGS = frozenset(["p", "li", "pre", "table", "dd", "dt", "blockquote", "code", "h2", "h3", "h4", "h5", "h6"])
_SHORT = 60


def choose(chances: Floats, blocks: list[Block], survey: Survey, columns: dict[str, Floats]) -> Flags:
    size = columns["size"]
    units = _units(blocks, survey)
    page = _Page(blocks, survey, columns)
    chances = group_mean(units, np.where(page.frame(), chances / 50, chances), size + 0.01)
    kept = (chances >= _threshold(chances, size)) & (size > 0)
    kept |= (chances >= _PLAUSIBLE) & (size > 0) & (page.plain(kept) | page.peers(kept))
    for rule in (page.reference, page.holes, page.card_links, page.authors, page.offer):
        kept |= rule(kept)
    for rule in (page.teasers, page.contents, page.comments, page.copies):
        kept &= ~rule(kept)
    kept = page.with_headings(kept)
    kept |= page.pictures(kept)
    return np.asarray(np.bincount(units, kept)[units] > 0)


def _threshold(chances: Floats, size: Floats) -> float:
    """The cut with the best expected F1. It is lower on a page where nothing is sure, so some text always stays."""
    order = np.argsort(-chances)
    expected = (chances * size)[order]
    scores = np.cumsum(expected) / (np.cumsum(size[order]) + expected.sum() + 1e-9)
    return min(float(chances[order[scores.argmax()]]), _ALWAYS_KEPT)


def _units(blocks: list[Block], survey: Survey) -> Ints:
    """One number for all the blocks of a list, quote, alert or figure. A list of cards or posts is no unit."""
    holders = [block.nests[0].element if block.nests else block for block in blocks]
    laid_out = {
        holder
        for holder, block in zip(holders, blocks, strict=True)
        if block.nests and block.nests[0].kind == "item" and block.kind == "paragraph"
        if block.element.tag not in _WRITTEN_TAGS
    }
    numbers: dict[object, int] = {}
    units = np.array([n if holder in laid_out else numbers.setdefault(holder, n) for n, holder in enumerate(holders)])
    tree = survey.tree
    figure = tree.nearest(survey.nodes_of("figure") & (tree.end - tree.start <= 4))
    return np.where(figure > 0, units[tree.start[figure]], units)


class _Page:
    def __init__(self, blocks: list[Block], survey: Survey, columns: dict[str, Floats]) -> None:
        self._blocks, self._survey, self._tree, self._columns = blocks, survey, survey.tree, columns
        self._size = columns["size"]
        self._index = np.arange(len(blocks))
        self._heading = columns["kind"] == 1
        self._title = int(np.abs(columns["from_title"]).argmin())
        self._count = self._tree.end - self._tree.start
        self._container = self._tree.nearest(self._count > 1)
        self._repeats = np.bincount(survey.path)[survey.path]

    def _kept_share(self, kept: Flags) -> Floats:
        return self._tree.total(self._size * kept) / (self._tree.total(self._size) + 1e-9)

    def _within(self, *kinds: str) -> Flags:
        return np.asarray(self._survey.nodes_of(*kinds)[self._tree.chain].any(axis=0))

    def _nearest_marked(self, marked: Flags) -> tuple[Ints, Ints]:
        """For each block, the marked block at or before it (or -1), and at or after it (or one past the end)."""
        before = np.maximum.accumulate(np.where(marked, self._index, -1))
        return before, np.minimum.accumulate(np.where(marked, self._index, len(marked))[::-1])[::-1]

    def frame(self) -> Flags:
        """The site's own footer and menus. On a very short page they would outweigh the content."""
        landmarks = self._survey.nodes_of("footer", "nav") & (self._tree.total(self._size) < 1000)
        return np.asarray(landmarks[self._tree.chain].any(axis=0) & ~self._within("main", "article"))

    def plain(self, kept: Flags) -> Flags:
        """On a small page, all that stands with the content and is not named as something else."""
        tree = self._tree
        if len(kept) > _PLAIN_PAGE_BLOCKS:
            return np.zeros(len(kept), bool)
        holds_all = tree.total(kept) == kept.sum()
        landmarks = np.flatnonzero(holds_all & self._survey.nodes_of("main", "article"))
        region = (landmarks if len(landmarks) else np.flatnonzero(holds_all))[-1]
        kinds = (
            "nav",
            "side",
            "related",
            "share",
            "promotion",
            "advert",
            "breadcrumb",
            "comments",
            "byline",
            "details",
        )
        named = (self._survey.nodes_of(*kinds) & ~holds_all)[tree.chain].any(axis=0)
        under_title = (self._columns["from_title"] >= 0) & ~under_related_heading(self._blocks, self._survey)
        return np.asarray((tree.chain == region).any(axis=0) & under_title & ~named)

    def peers(self, kept: Flags) -> Flags:
        """The last posts of a thread or rows of a list, when most of what the same template wrote is kept."""
        group = self._survey.path[self._tree.leaf]
        written_apart = self._repeats[self._container] > 1
        return np.asarray(written_apart & (group_mean(group, kept * 1.0, self._size + 0.01) > 0.6))

    def reference(self, kept: Flags) -> Flags:
        """Code, formulas, tables of figures and definitions within the content. They read unlike prose, and a manual needs them all."""
        tree = self._tree
        content = (self._kept_share(kept) > 0.7) & (tree.total(kept) > 1)
        apart = self._survey.nodes_of("nav", "footer", "aside", "side", "details", "byline", "comments", "contents")
        within = content[tree.chain].any(axis=0) & ~(apart & (tree.total(kept) == 0))[tree.chain].any(axis=0)
        columns = self._columns
        data = (columns["kind"] == 2) | ((columns["kind"] == 3) & (columns["linked"] < 0.2) & (columns["digit"] > 0.1))
        lists = np.array([markup.words[0] == "<dl" for markup in self._survey.markup])
        return np.asarray(within & (data | lists[tree.chain].any(axis=0)))

    def holes(self, kept: Flags) -> Flags:
        """Written text between kept blocks of its own container, and tables, figures and alerts among them."""
        tree, columns = self._tree, self._columns
        before, after = self._nearest_marked(kept)
        around = tree.nearest(tree.total(kept) > 0)
        between = (before >= tree.start[around]) & (after < tree.end[around])
        written = np.array([block.element.tag in _WRITTEN_TAGS for block in self._blocks]) & ~self._heading
        plain = written & (around == self._container) & (columns["linked"] < 0.5) & (columns["doubt_near"] > -0.25)
        solid = (columns["nested"] == 4) | ((columns["kind"] == 3) & (columns["linked"] < 0.5))
        dense = self._kept_share(kept)[around] > 0.5
        figure = tree.nearest(self._survey.nodes_of("figure") & (tree.total(columns["images"]) > 0))
        solid |= (figure > 0) & (self._count[figure] <= 4) & (tree.wider()[figure] == around)
        return np.asarray(dense & between & (plain | solid))

    def card_links(self, kept: Flags) -> Flags:
        """A kept card that has lost its link gets back the longest."""
        tree, linked = self._tree, self._columns["linked"] * self._size
        cards = (self._repeats >= 3) & (self._count > 1) & (self._count <= 12) & (self._kept_share(kept) > 0.5)
        cards &= (tree.total(linked * kept) == 0) & (tree.total(linked) > 8) & (tree.total(self._size) < 600)
        added = np.zeros(len(kept), bool)
        for start, end in zip(tree.start[cards].tolist(), tree.end[cards].tolist(), strict=True):
            added[start + (linked[start:end] * (1 + 9 * self._heading[start:end])).argmax()] = True
        return added

    def authors(self, kept: Flags) -> Flags:
        """Each kept post of a thread gets the first name that stands in it."""
        tree = self._tree
        named = self._survey.nodes_of("byline") & (tree.total(self._size) < 300)
        names = named[tree.chain].any(axis=0) & (self._size > 1) & (self._size < _SHORT)
        posts = (self._repeats >= 2) & (tree.total(self._size * (kept & ~names)) > 0) & (tree.total(names) > 0)
        post = tree.nearest(posts)
        in_thread = names & (post > 0) & self._within("post", "comments", "article")
        added = np.zeros(len(kept), bool)
        added[np.flatnonzero(in_thread)[np.unique(post[in_thread], return_index=True)[1]]] = True
        return added

    def offer(self, kept: Flags) -> Flags:
        """The first price after a product's name, and the stock and variants that stand near it."""
        columns, facts = self._columns, self._survey.page
        elsewhere = self._survey.nodes_of("nav", "related", "card", "overlay") & ~self._tree.covers(self._title)
        own = (columns["from_title"] > -4) & (self._size < 3 * _SHORT) & ~elsewhere[self._tree.chain].any(axis=0)
        priced = own & (columns["currency"] > 0) & (columns["digit"] > 0.12) & (self._size < _SHORT)
        first = int(priced.argmax())
        declared = facts["schema_product"] or facts["og_type"] == 2 or facts["url_product"]
        if not priced[first] or first - self._title > (80 if declared else 10 * self._within("price")[first]):
            return np.zeros(len(kept), bool)
        away = np.abs(self._index - first)
        beside = own & (columns["is_copy"] == 0) & (((away == 1) & priced) | ((away < 25) & self._within("offer")))
        return np.asarray((away == 0) | beside)

    def teasers(self, kept: Flags) -> Flags:
        """Cards for other pages after an article, when they say so or stand outside it."""
        tree, columns = self._tree, self._columns
        away = (columns["linked"] > 0.8) & (columns["target"] > 1)
        cards = (self._repeats >= 3) & (self._count > 1) & (self._count <= 8)
        in_card = (cards & (tree.total(away & self._heading) == 1))[tree.chain].any(axis=0)
        prose = kept & ~in_card & (self._size > _SHORT) & (columns["linked"] < 0.3)
        if prose.sum() < 3:
            return np.zeros(len(kept), bool)
        article = self._survey.nodes_of("article") & (tree.total(prose) == prose.sum())
        outside = ~article[tree.chain].any(axis=0) if article.any() else False
        announced = self._within("related") | under_related_heading(self._blocks, self._survey)
        return np.asarray(in_card & (np.cumsum(prose) >= 3) & (outside | announced))

    def contents(self, kept: Flags) -> Flags:
        """A list of links to the page's own headings, which the Markdown has anyway."""
        jumps = (
            (self._columns["target"] == 1) & (self._columns["linked"] > 0.8) & np.isin(self._columns["nested"], (1, 2))
        )
        tree = self._tree
        lists = (tree.total(jumps) == self._count) & (self._count >= 3)
        is_small = self._size @ jumps < self._size @ kept / 3
        return np.asarray(lists[tree.chain].any(axis=0) & is_small & ((kept & self._heading).sum() > 2))

    def comments(self, kept: Flags) -> Flags:
        """Readers' comments under an article. In a thread they are the content."""
        facts = self._survey.page
        inside = (self._survey.nodes_of("comments") & ~self._tree.covers(self._title))[self._tree.chain].any(axis=0)
        is_article = facts["schema_article"] or facts["og_type"] == 1 or facts["url_article"]
        article = self._size @ (kept & (np.cumsum(inside & kept) == 0))
        return np.asarray(
            inside & bool(is_article and article > 1500 and not facts["schema_thread"] + facts["url_thread"])
        )

    def copies(self, kept: Flags) -> Flags:
        """Long passages that a page holds once for each size of screen. A quotation is no copy."""
        tree, original = self._tree, self._survey.original
        copy = (original < self._index) & kept[original] & (self._columns["nested"] < 3) & (self._columns["kind"] < 2)
        long = copy & (self._size > 2 * _SHORT)
        passages = (tree.total(self._size * copy) == tree.total(self._size)) & (tree.total(long) >= 4)
        return np.asarray(passages[tree.chain].any(axis=0) | (long & (original == shifted(original * 1.0, -1))))

    def with_headings(self, kept: Flags) -> Flags:
        """A heading shares the fate of what stands under it. The title and the names of cards stand alone."""
        columns, result = self._columns, kept.copy()
        body = np.concatenate(([0.0], np.cumsum(self._size * ~self._heading)))
        kept_body = np.concatenate(([0.0], np.cumsum(self._size * (kept & ~self._heading))))
        reach = self._tree.end[self._tree.nearest(self._tree.total(self._size * ~self._heading) > 0)]
        ends = [len(kept)] * 7  # where the next heading of each level or above stands
        for at in np.flatnonzero(self._heading)[::-1].tolist():
            level = self._blocks[at].level
            end = min(ends[level], reach[at])
            under, whole = kept_body[end] - kept_body[at], body[end] - body[at]
            if under and (under > whole / 2 or kept[at + 1]):
                result[at] = True
            elif whole and kept_body[ends[level]] == kept_body[at] and not columns["linked"][at] and level > 1:
                result[at] = columns["card_repeats"][at] >= 3 and kept[at]
            ends[level:] = [at] * (7 - level)
        title = self._title
        result[title] |= self._heading[title] and (columns["in_title"][title] > 0.5 or self._is_main_heading(title))
        return result if result.any() else kept

    def _is_main_heading(self, at: int) -> bool:
        return self._blocks[at].level == 1 and not self._columns["linked"][at] and not self._within("nav", "footer")[at]

    def pictures(self, kept: Flags) -> Flags:
        """Blocks without text, which training cannot label, follow the text around them."""
        tree, has_text = self._tree, self._size > 0
        if not has_text.any():
            return ~has_text
        around = tree.nearest(tree.total(has_text) > 0)
        before, after = self._nearest_marked(has_text)
        padded = np.append(kept, False)
        left, right = padded[before] & (before >= tree.start[around]), padded[after] & (after < tree.end[around])
        beside = (left & right) | ((left | right) & (self._kept_share(kept)[around] > 0.6))
        furniture = self._survey.nodes_of("nav", "share", "advert", "byline", "menu", "promotion", "related", "top")
        apart = (furniture & (tree.total(kept) == 0))[tree.chain].any(axis=0)
        return np.asarray(~has_text & beside & ~apart)
