"""Removes the paid parts of a page before anything reads it."""

import re
from itertools import groupby

from lxml.etree import XPathError

from stylo_extract.common import Options
from stylo_extract.dom.disclosure import controlled_ids, has_opener, is_panel
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.paywall import gates
from stylo_extract.dom.paywall.declarations import PaywallDeclaration, declared_paywall, restricted_amp_sections
from stylo_extract.dom.prose import is_overlay, own_prose, shown_elements
from stylo_extract.dom.removals import Removal, removal
from stylo_extract.dom.selectors import compile_selector
from stylo_extract.dom.tree import BLOCK_TAGS, Element, classes_of, empty, has, text_of
from stylo_extract.dom.visibility import concealment, is_hidden

_PAID_CLASS = re.compile(
    r"(?:^|\s)(?:paywall(?:ed)?|(?:paywall(?:ed)?|premium|gated|locked|paid|subscriber|member)s?[-_](?:only|content|body))(?:\s|$)",
    re.I,
)
_MEDIA = ("img", "amp-img", "video", "audio")
_SHORTEST_PAID_TEXT = 200
_SHORTEST_TEASER = 50
_MOST_SELECTORS = 16
_LONGEST_SELECTOR = 300

_Concealed = dict[Element, str]  # with the CSS property that conceals each


def withhold(page: HtmlPage, options: Options) -> list[Removal]:
    """Empty the gated elements, and record the outcome in the page."""
    if options.include_paywalled:
        return []
    paywall = declared_paywall(page)
    named = gates.named_gates(page)
    marked, is_complete = _marked_parts(page, paywall) if paywall else ([], True)
    reasons = dict.fromkeys(restricted_amp_sections(page), "AMP shows it only to some visitors")
    shown = list(shown_elements(page)) if named or gates.may_show_gate(page) else []
    has_gate = bool(named) or any(gates.is_prompt(element) or gates.is_login(element) for element in shown)
    by_sheet = page.sheet.concealed(page.root, page.selector_names) if has_gate else {}
    concealed, partly_free = _concealed_by_gate(page, shown, by_sheet) if has_gate else ([], False)
    reasons |= dict.fromkeys(concealed, "it is obscured and stands beside a gate")
    reasons |= dict.fromkeys(_obscured(page, named, by_sheet), "it is hidden and named like a paywall")
    if paywall and not marked:
        guessed = [part for part in named if _PAID_CLASS.search(classes_of(part)) and not has(part, "h1")]
        reasons |= dict.fromkeys(guessed, "the page is not free, and this is named like a paywall")
    reasons |= dict.fromkeys(marked, "the page says that it is not free")

    parts = [part for part in reasons if not any(above in reasons for above in part.iterancestors())]
    holders = {holder for part in marked for holder in (part, *part.iterancestors())}
    page.withheld = [text_of(part) for part in parts if part in holders or gates.holds_content(part)]
    removals = [removal(part, "paywall", reasons[part], text_of(part)) for part in parts] if options.explain else []
    for part in parts:
        empty(part)
    if parts:
        page.reindex()
    page.declares_paywall = paywall is not None
    page.gated = bool(paywall or parts)
    is_unmarked = paywall is not None and not (is_complete and (marked or _withholds_the_article(page)))
    page.unmarked = is_unmarked or partly_free
    return removals


def _marked_parts(page: HtmlPage, paywall: PaywallDeclaration) -> tuple[list[Element], bool]:
    """The elements with content that the page names as paid, and whether all of its selectors could be applied."""
    parts = list(paywall.elements)
    usable = [selector for selector in paywall.selectors[:_MOST_SELECTORS] if len(selector) <= _LONGEST_SELECTOR]
    is_complete = usable == paywall.selectors
    for selector in usable:
        try:
            parts += compile_selector(selector)(page.body)
        except (XPathError, ValueError):
            is_complete = False
    filled = [part for part in dict.fromkeys(parts) if text_of(part) or part.tag in _MEDIA or has(part, *_MEDIA)]
    return filled, is_complete


def _obscured(page: HtmlPage, named: list[Element], by_sheet: _Concealed) -> list[Element]:
    """Those of the elements that a visitor cannot read. An id alone may only be the subject of a tab or a question."""
    candidates = [e for e in named if text_of(e) and (gates.is_gate_name(classes_of(e)) or not is_panel(e))]
    # A wrapper of the whole page has classes and styles for other reasons, so it must be plainly hidden.
    obscured = {e for e in candidates if e is not page.body and not has(e, "h1") and concealment(e, by_sheet)}
    return [e for e in candidates if e in obscured or is_hidden(e, page.sheet)]


def _concealed_by_gate(page: HtmlPage, shown: list[Element], by_sheet: _Concealed) -> tuple[list[Element], bool]:
    """The blocks that a gate hides, blurs or clips, and whether another such block also holds the free opening."""
    concealed = {e: how for e in shown[1:] if e.tag in BLOCK_TAGS and (how := concealment(e, by_sheet))}
    prompts = list(filter(gates.is_prompt, shown))
    under_overlay = any(is_overlay(above) for prompt in prompts for above in (prompt, *prompt.iterancestors()))
    # A login form alone may be for comments, so it locks nothing that has a control of its own.
    openable = set() if prompts else controlled_ids(page)
    opening = next((e for e in shown if e.tag == "p" and len(text_of(e)) >= _SHORTEST_TEASER), page.body)
    paid: list[Element] = []
    partly_free = False
    for parent in dict.fromkeys(element.getparent() for element in concealed):
        for how, group in groupby(() if parent is None else parent, concealed.get):
            run = [block for block in group if how and block.get("id") not in openable and not is_panel(block)]
            if sum(len(text_of(block)) for block in run if gates.holds_content(block)) < _SHORTEST_PAID_TEXT:
                continue
            is_beside = gates.is_beside_gate(run[0]) or gates.is_beside_gate(run[-1])
            if not (is_beside or (under_overlay and how == "filter")) or (not prompts and has_opener(run[0])):
                continue
            has_title = any(has(block, "h1") for block in run)
            if (has_title and how in ("overflow", "filter")) or (
                how == "overflow" and run[0] in opening.iterancestors()
            ):
                partly_free = True
                run[0].attrib.pop("style", None)  # or the block builder would drop the free opening too
            elif not has_title:
                paid += run
    return paid, partly_free


def _withholds_the_article(page: HtmlPage) -> bool:
    """A box named `paywall` may hold only the offer to subscribe. Then most of the prose is still on the page."""
    return 2 * sum(map(len, page.withheld)) > sum(map(len, own_prose(page)))
