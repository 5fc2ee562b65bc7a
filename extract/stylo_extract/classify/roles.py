"""Assigns each block a role, once it is known whether the block is kept."""

import re

import numpy as np

from stylo_extract.classify.block_stats import SAME_PAGE, of_kinds
from stylo_extract.classify.context import BlockContext
from stylo_extract.classify.tree_index import Flags
from stylo_extract.common import Role

_BY_KIND = {"heading": Role.HEADING, "table": Role.TABLE, "code": Role.CODE_BLOCK}
_TOLD_BY_KIND = (Role.MAIN_CONTENT, Role.ARTICLE, Role.SUMMARY)
_BREADCRUMB_SEPARATOR = re.compile(r"\s[›»>/→]\s")


def name_roles(kept: Flags, page: BlockContext) -> list[Role]:
    blocks = page.blocks
    columns = page.columns
    # A container of much of the content is the page's outer wrapper, whatever it is called.
    around = page.stats.around(page.tree.total(page.size * kept) <= 0.3 * (page.size @ kept))

    def inside(*kinds: str) -> Flags:
        return of_kinds(around, kinds)

    linked = page.linked > 0.3
    before_content = np.cumsum(kept) == 0
    outer = inside("header", "top", "footer", "bottom", "menu", "overlay")
    related = (inside("related") & ~outer) | (page.under_related_heading & ~inside("footer", "menu"))
    trail = before_content & (columns["links"] >= 2)
    for at in trail.nonzero()[0].tolist():
        trail[at] = len(blocks[at].spans) > 2 and bool(_BREADCRUMB_SEPARATOR.search(blocks[at].text[:200]))
    crumbs = inside("breadcrumb") & ~inside("share")  # Only the first trail is named: pages repeat it at the foot.
    first = columns["is_copy"] == 0
    # The first that holds names the block. Related links have a role so that they are not taken for a menu.
    rules = [
        (crumbs & (np.cumsum(~crumbs & (np.cumsum(crumbs) > 0)) == 0) & (page.size > 1), Role.BREADCRUMB),
        (kept & (columns["from_title"] == 0) & (columns["level"] == 1) & (columns["in_title"] > 0.5), Role.TITLE),
        (kept & inside("card", "post", "comments") & (columns["card_repeats"] >= 3), Role.REPEATED_ITEM),
        (kept & (columns["declared"] > 0) & (np.abs(columns["from_title"] - 2) < 2), Role.SUMMARY),
        (kept & (columns["in_article"] > 0.3), Role.ARTICLE),
        (kept, Role.MAIN_CONTENT),
        (inside("consent"), Role.COOKIE_BANNER),
        (inside("advert"), Role.ADVERTISEMENT),
        (inside("share"), Role.BOILERPLATE),
        (trail & ~inside("menu"), Role.BREADCRUMB),
        (
            (inside("pagination") | page.pagers) & (page.linked > 0) & (columns["target"] > SAME_PAGE) & first,
            Role.RELATED_LINKS,
        ),
        (related & linked & first & (columns["target"] > SAME_PAGE), Role.RELATED_LINKS),
        (inside("form"), Role.FORM),
        (
            linked & before_content & inside("nav", "menu", "header", "top") & ~inside("aside", "side", "contents"),
            Role.PRIMARY_NAVIGATION,
        ),
        (linked & (page.size < 30 * (columns["links"] + 2)), Role.SECONDARY_NAVIGATION),
        (inside("footer", "bottom"), Role.FOOTER),
        (inside("header", "top"), Role.HEADER),
        (inside("aside", "side", "promotion", "overlay", "nav", "menu", "comments"), Role.BOILERPLATE),
        (np.ones(len(blocks), bool), Role.UNKNOWN),
    ]
    roles = [rules[number][1] for number in np.array([holds for holds, _ in rules]).argmax(axis=0).tolist()]
    following = page.next_text().tolist()
    for at, block in enumerate(blocks):
        if roles[at] in _TOLD_BY_KIND:
            roles[at] = _BY_KIND.get(block.kind, roles[at])
        elif block.kind == "heading" and not kept[at] and not linked[at] and (below := following[at]) < len(blocks):
            roles[at] = roles[below] if linked[below] and not kept[below] else roles[at]
    return roles
