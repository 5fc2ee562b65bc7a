"""Finds the built-in templates for the software that made a page."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stylo_extract.config_file import load
from stylo_extract.globs import compile_globs
from stylo_extract.hosts import host_and_path
from stylo_extract.page.parse import Page
from stylo_extract.templates.format import Platform
from stylo_extract.templates.selectors import Presence

FOLDER = Path(__file__).with_name("platforms")


@cache
def platforms() -> list[tuple[Platform, re.Pattern[str], re.Pattern[str]]]:
    loaded = [load(path, Platform) for path in sorted(FOLDER.glob("*.yaml"))]
    return [(each, compile_globs(each.match.generator), compile_globs(each.match.hosts)) for each in loaded]


def platforms_for(page: Page) -> Iterator[Platform]:
    host, _ = host_and_path(page.url)
    generators = [
        named
        for tag in page.root.iter("meta")
        if tag.get("name", "").lower() == "generator" and (named := tag.get("content", "").strip())
    ]
    presence = Presence(page.root)
    for platform, generator, hosts in platforms():
        if (
            (host and hosts.fullmatch(host))
            or any(map(generator.fullmatch, generators))
            or any(map(presence.of, platform.match.selectors))
        ):
            yield platform
