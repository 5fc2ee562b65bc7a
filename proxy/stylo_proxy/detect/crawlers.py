"""Looks a User-Agent up in the crawler-user-agents package, without trying each of its 1,500 patterns."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from stylo_proxy.detect.verdict import ClientType

GRAM = 4
_TYPE_OF_TAG = {
    "search-engine": ClientType.SEARCH_ENGINE,
    "social-preview": ClientType.SOCIAL,
    "monitoring": ClientType.MONITOR,
    "feed-reader": ClientType.FEED,
}
_ESCAPED = re.compile(r"\\(\W)")
# Everything in a pattern that is not text which every match must hold.
_NOT_LITERAL = re.compile(r"(?<!\\)(?:\([^)]*\)|\[[^]]*\]|\\\w|[.^$+*?])|(?:\\\W|.)[*?]")


class Crawler(NamedTuple):
    pattern: str
    type: ClientType
    is_library: bool


def find_crawlers(user_agent: str) -> Iterator[tuple[Crawler, re.Match[str]]]:
    index = _index()
    grams = {user_agent[start : start + GRAM] for start in range(len(user_agent))}
    for gram in sorted(grams & index.keys() | {""}):
        for pattern, crawler in index[gram]:
            if match := pattern.search(user_agent):
                yield crawler, match


@cache
def _index() -> dict[str, list[tuple[re.Pattern[str], Crawler]]]:
    """Each pattern under a few characters that any match must hold, or under "" when there are none."""
    index = defaultdict(list)
    # Importing the package would decode its data in the locale's encoding, which fails where that is not UTF-8.
    data = distribution("crawler-user-agents").locate_file("crawleruseragents/crawler-user-agents.json")
    for entry in json.loads(Path(str(data)).read_bytes()):
        pattern, tags = entry["pattern"], entry.get("tags", [])
        pieces = _NOT_LITERAL.split(pattern)
        literal = (
            "" if any("|" in piece for piece in pieces) else max((_ESCAPED.sub(r"\1", p) for p in pieces), key=len)
        )
        crawler = Crawler(pattern, _type_of(pattern, tags), "http-library" in tags)
        index[literal[:GRAM] if len(literal) >= GRAM else ""].append((re.compile(pattern), crawler))
    return {"": [], **index}


def _type_of(pattern: str, tags: list[str]) -> ClientType:
    if "ai-crawler" not in tags:
        return next((_TYPE_OF_TAG[tag] for tag in tags if tag in _TYPE_OF_TAG), ClientType.TOOL)
    if pattern.endswith("User") or "browser-automation" in tags:
        return ClientType.AI_AGENT
    return ClientType.AI_SEARCH if "search-engine" in tags or "Search" in pattern else ClientType.AI_CRAWLER
