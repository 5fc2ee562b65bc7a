"""Recognises gates: the paywall boxes, login forms and prompts that stand between a visitor and the content."""

import re
from collections.abc import Container
from functools import lru_cache
from itertools import islice

from stylo_extract.dom.disclosure import has_opener
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.paywall.declarations import data_restricts_access
from stylo_extract.dom.prose import in_landmark, is_boilerplate, is_overlay, shown_elements
from stylo_extract.dom.tree import Element, classes_of, has, is_question, names, text_of

_GATE_NAME = re.compile(
    r"(?<!no.)(?<!non.)(?<!not.)(?:(?:pay|reg)[-_]?wall|(?<![a-z])(?:gated|content[-_]?(?:gate|lock(?:ed)?)(?![a-z])"
    r"|(?:premium|paid|locked|restricted|protected|metered|subscriber|subscription|member)s?[-_]*"
    r"(?:only|content|body|article|text)(?![a-z])))|(?:^|\s|--)(?:is-)?locked(?:\s|$)",
    re.I,
)
# Every such name holds one of these, and they are far quicker to find.
_GATE_WORDS = names("wall gate locked contentlock -lock _lock premium paid restricted protected metered subscri member")
# These words also name a price plan or a list of people, so they count only on a block that is not a panel.
_GATE_HINT = re.compile(r"premium|subscriber|restricted|entitled|has-?access|logged-?in|(?<![a-z])paid", re.I)
_PROMPT = re.compile(
    r"\b(?:subscribe|(?:sign|log) ?(?:in|up)|register|upgrade|become a \w+)\b[^.?!]{0,40}"
    r" to (?:read|continue|keep reading|unlock|(?:view|see|access) (?:this|the (?:rest|full)))"
    r"|\bunlock (?:this|the(?: full)?) (?:article|story|post)|^\W*(?:subscriber|member)s?[- ]only\W*$"
    r"|\b(?:article|story|post|content) is (?:only )?(?:for|available to|reserved for) (?:\w+ )?(?:subscriber|member)s"
    r"|\byou(?: have|['’]ve) (?:reached|read|used)\b[^.?!]{0,40}\b(?:free|monthly) (?:article|stor|post)"
    r"|\byou have (?:no|0) free (?:articles|stories|posts)",
    re.I,
)
# A page's whole text has no spaces between blocks, so this copy of the pattern has no anchors.
_UNANCHORED_PROMPT = re.compile(re.sub(r"\\b|\^\\W\*|\\W\*\$", "", _PROMPT.pattern))
# Every prompt holds one of these, and they are far quicker to find.
_PROMPT_CUE = re.compile(
    r"[ -](?:to (?:read|continue|keep|unlock|view|see|access)|only|(?:free|monthly) [asp]|subscribers|members"
    r"|(?:this|the|full) (?:article|story|post))"
)
_CUE_CONTEXT = 100  # characters on either side
_NEWSLETTER = re.compile(r"newsletter|inbox|mailing list|(?:stories|articles|posts) like this", re.I)
_ABOUT_THIS_PAGE = re.compile(r"(?:keep|continue) reading|unlock|read (?:this|the (?:rest|full))", re.I)
_SUBSCRIBE = re.compile(r"\W*(?:subscribe|unlock)(?: now| today)?\W*", re.I)
_LOGIN = re.compile(r"log[-_]?in|sign[-_]?in", re.I)
_GATE_URL = re.compile(r"/(?:subscribe|log-?in|sign-?in)/?(?:$|\?)", re.I)
_LONGEST_PROMPT = 300
_LONGEST_OFFER = 600
_LARGEST_NEIGHBOUR = 40  # elements


@lru_cache(maxsize=16384)
def is_gate_name(name: str) -> bool:
    """Whether a class list or an id, such as `paywall` or `subscriber-only`, names gated content or its gate."""
    return _GATE_NAME.search(name) is not None


def named_gates(page: HtmlPage) -> list[Element]:
    """The elements whose class or id names a gate."""
    candidates = page.mentioning(_GATE_WORDS, "class", "id")
    return [each for each in candidates if is_gate_name(classes_of(each)) or is_gate_name(each.get("id", "")[:400])]


def shows_gate(page: HtmlPage, revealed: Container[Element] = (), without: Element | None = None) -> bool:
    """Whether anything on the page suggests that visitors must pay or log in to read it."""
    if page.gated or data_restricts_access(page):
        return True
    if any(not in_landmark(element) and not _only_locks_scrolling(element) for element in named_gates(page)):
        return True
    return any(is_login(element) or is_prompt(element) for element in shown_elements(page, revealed, without))


def may_show_gate(page: HtmlPage) -> bool:
    """A quick test for a login form or a prompt to subscribe, which spares most pages a walk over the tree."""
    if any(map(is_login, page.body.iter("form", "input"))):
        return True
    text = text_of(page.body).lower()
    passages = (text[max(0, at.start() - _CUE_CONTEXT) : at.end() + _CUE_CONTEXT] for at in _PROMPT_CUE.finditer(text))
    return any(map(_UNANCHORED_PROMPT.search, passages))


def is_behind_gate(element: Element) -> bool:
    """Whether a hidden block's attributes, its wrapper or its neighbours say that only some visitors may open it."""
    condition = " ".join([classes_of(element), element.get("x-show", "")[:200], *islice(element.keys(), 20)])
    if _GATE_HINT.search(condition) or _GATE_NAME.search(condition):
        return True
    # A wrapper of this block alone stands for it. A longer one may be a free article with the class `paywall`.
    parent = element.getparent()
    is_alone = element.getprevious() is None and element.getnext() is None
    if is_alone and parent is not None and not (parent.text or "").strip() and is_gate_name(classes_of(parent)):
        return True
    return is_beside_gate(element)


def is_beside_gate(element: Element) -> bool:
    """Whether a paywall box, a login form or a prompt to subscribe stands just before or after the element."""
    neighbours = [*islice(element.itersiblings(preceding=True), 2), *islice(element.itersiblings(), 2)]
    parent = element.getparent()
    if parent is not None and element.getnext() is None:
        neighbours += islice(parent.itersiblings(), 1)
    gates = list(filter(_is_gate, neighbours))
    # "Sign up to read more stories" in a newsletter box does not lock a block that has its own "Read more" control.
    return bool(gates) and not (all(map(_is_newsletter, gates)) and has_opener(element))


def holds_content(element: Element) -> bool:
    """Whether a gated element holds part of the page, rather than an offer to subscribe or a menu."""
    text = text_of(element)
    if not any(map(str.isalnum, text)) or in_landmark(element) or is_overlay(element):
        return False
    if has(element, "form", "input", "select"):
        return sum(len(text_of(paragraph)) for paragraph in element.iter("p")) > _LONGEST_OFFER
    if len(text) > _LONGEST_OFFER:
        return True
    has_link = len(text) <= _LONGEST_PROMPT and (element.tag == "a" or has(element, "a"))
    return not (has_link or has(element, "button") or _PROMPT.search(text))


def _is_gate(element: Element) -> bool:
    parts = list(islice(element.iter(), _LARGEST_NEIGHBOUR + 1))
    if len(parts) > _LARGEST_NEIGHBOUR or is_boilerplate(element) or len(text := text_of(element)) > _LONGEST_OFFER:
        return False
    is_button = _SUBSCRIBE.fullmatch(text) and not has(element, "input")  # With a field, it is a newsletter's form.
    if is_button or (element.tag == "a" and _GATE_URL.search(element.get("href", ""))):
        return True
    # Some sites give each paragraph of a free article the class `paywall`.
    if element.tag != "p" and is_gate_name(f"{classes_of(element)} {element.get('id', '')[:100]}"):
        return True
    return any(is_login(part) or is_prompt(part) for part in parts)


def _is_newsletter(box: Element) -> bool:
    if is_gate_name(classes_of(box)) or any(map(is_login, box.iter())):
        return False
    text = text_of(box)
    return _NEWSLETTER.search(f"{classes_of(box)} {text}") is not None and not _ABOUT_THIS_PAGE.search(text)


def is_login(element: Element) -> bool:
    if element.tag == "form":
        return _LOGIN.search(f"{element.get('action')} {element.get('id')} {classes_of(element)}") is not None
    return element.tag == "input" and element.get("type", "").lower() == "password"


def is_prompt(element: Element) -> bool:
    """Whether the element is a short line such as "Subscribe to keep reading"."""
    if next(islice(element.iterdescendants(), 4, None), None) is not None or element.tag in ("script", "style"):
        return False
    text = text_of(element)
    return len(text) <= _LONGEST_PROMPT and not is_question(text) and _PROMPT.search(text) is not None


def _only_locks_scrolling(element: Element) -> bool:
    return element.tag == "body" and not is_gate_name(classes_of(element).replace("locked", ""))
