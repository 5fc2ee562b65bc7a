"""The names by which a selector may know an element, and how stable each one is.

A step is a tag with at most one class, id or role, such as `div.post`.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from stylo_extract.dom.tree import BLOCK_TAGS, Element, tag_of

STEP = re.compile(r'([a-z][a-z0-9_-]*)(?:[.#]([A-Za-z_][\w-]*)|\[(?:role|class\*)="([\w-]+)"\])?', re.A)
HASHED_FRAGILITY = 9

_CLASSES_TRIED = 6
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,59}")
# CSS modules add a hash to a stable prefix: Post_body__a8Xk2, docItemCol_VOVn.
_MODULE = re.compile(
    r"([A-Za-z][A-Za-z_-]*?[a-z]__)(?=[\w-]{5,8}$).*[A-Z\d].*"
    r"|([a-z]+[A-Z][A-Za-z]*_|[a-z]{3,}_(?=.*[A-Z]|.*\d[a-z]|[a-z]+\d))[\w-]{4}"
)
_SERIAL = re.compile(r"(?:^|[_-])\d{3,}(?:$|[_-])|^(?:post|page|item|node|comment|product)-?(?:id)?-?\d+$")
_STATE = re.compile(r"(?:(?:is|has|tag|category|status)-.*|active|current|selected|open|odd|even|first|last|clearfix)")
_HASHED = re.compile(
    r"^(?:css|sc|jsx|svelte|astro|emotion|framer)-|\d[A-Za-z]+\d|[a-z]\d+[a-z]|[a-z][A-Z]{2}|^_|\d{3}"
    r"|^(?=[a-z][A-Za-z]{4,6}$)(?:.{1,2}[A-Z]|.*[A-Z].?$|.*[A-Z].[A-Z])"  # styled-components: kDjfTe
)
_UTILITY = re.compile(
    r".*\d.*|.{1,2}|(?:[a-z]{1,2}|col|max|min|text|font|flex|grid|items|justify|border|gap|align|overflow)-.*"
    r"|flex|grid|row|col|block|relative|absolute|border|container|wrapper|inner"
)
_DIGITS = re.compile(r"\d+")
_LANDMARKS = frozenset({"body", "main", "article", "header", "footer", "nav", "aside", "form", "h1"})


class ElementSteps(NamedTuple):
    """All the steps that name one element. The first is its bare tag."""

    names: list[str]


def steps_of(element: Element) -> ElementSteps:
    attributes = dict(element.items())
    identifier = attributes.get("id", "")[:61]  # one past the longest name, so that a longer one stays invalid
    return _steps(tag_of(element), attributes.get("class", "")[:400], identifier, attributes.get("role", "")[:30])


@lru_cache(maxsize=16384)
def _steps(tag: str, classes: str, identifier: str, role: str) -> ElementSteps:
    if tag not in BLOCK_TAGS and not STEP.fullmatch(tag):
        return ElementSteps(["*"])
    marks = list(dict.fromkeys(filter(None, map(_class_step, classes.split()))))[:_CLASSES_TRIED]
    if identifier and _NAME.fullmatch(identifier) and not _SERIAL.search(identifier):
        marks.append(f"#{identifier}")
    if role and _NAME.fullmatch(role):
        marks.append(f'[role="{role}"]')
    return ElementSteps([tag] + [tag + mark for mark in marks])


@lru_cache(maxsize=16384)
def _class_step(name: str) -> str | None:
    if not _NAME.fullmatch(name) or _STATE.fullmatch(name):
        return None
    if "_" in name and (module := _MODULE.fullmatch(name)):
        return f'[class*="{module[1] or module[2]}"]'
    return None if _SERIAL.search(name) else f".{name}"


@lru_cache(maxsize=16384)
def frame_name(classes: str) -> str:
    """The first class that would survive a rebuild of the site, without its digits."""
    steps = filter(None, map(_class_step, classes.split()))
    return next((_DIGITS.sub("", step) for step in steps if step[0] == "[" or not _HASHED.search(step[1:])), "")


@lru_cache(maxsize=16384)
def stands_alone(step: str) -> bool:
    """Whether the step says something of an element without the help of its parent."""
    return step in _LANDMARKS or any(sign in step for sign in ".#[-")


@lru_cache(maxsize=16384)
def fragility(step: str) -> float:
    """How likely the step is to mean something else on another page, or after the site's next build."""
    parts = STEP.fullmatch(step)
    name = parts and (parts[2] or parts[3])
    if not name:
        return 1.1 if stands_alone(step) else 1.6
    if _HASHED.search(name) and "*=" not in step:
        return HASHED_FRAGILITY
    return 3 if _UTILITY.fullmatch(name) else 1.05 if "#" in step else 1
