"""Finds the built-in templates for the software that made a page."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stylo_extract.common import compile_globs, host_and_path, load_config
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.selectors import find
from stylo_extract.templates.format import PlatformTemplate

FOLDER = Path(__file__).with_name("platforms")
_SIMPLE = re.compile(r"#([\w-]+)|[a-z][a-z0-9]*\.([\w-]+)")


@cache
def platforms() -> list[tuple[PlatformTemplate, re.Pattern[str], re.Pattern[str]]]:
    loaded = [load_config(path, PlatformTemplate) for path in sorted(FOLDER.glob("*.yaml"))]
    return [(each, compile_globs(each.match.generator), compile_globs(each.match.hosts)) for each in loaded]


def platforms_for(page: HtmlPage) -> Iterator[PlatformTemplate]:
    host, _ = host_and_path(page.url)
    generators = page.all_meta("generator")
    for platform, generator, hosts in platforms():
        is_declared = (host and hosts.fullmatch(host)) or any(map(generator.fullmatch, generators))
        if is_declared or any(_is_present(page, css) for css in platform.match.selectors):
            yield platform


def _is_present(page: HtmlPage, css: str) -> bool:
    """Whether a selector matches. An `#id` or a `tag.class` that is absent costs no search of the tree."""
    if simple := _SIMPLE.fullmatch(css):
        if simple[1]:
            return page.by_id(simple[1]) is not None
        if not page.mentioning([simple[2].lower()], "class"):
            return False
    return bool(find(page.root, css))
