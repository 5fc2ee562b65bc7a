"""Decides what gives a page's blocks their roles: a template, a learned layout or the classifier."""

from dataclasses import dataclass
from typing import Any

from stylo_extract.content.classify import classify
from stylo_extract.options import Options
from stylo_extract.page.blocks import Reading
from stylo_extract.page.parse import Page
from stylo_extract.page.read import read


@dataclass
class Selection:
    reading: Reading  # each block has its role
    match: str
    warnings: tuple[str, ...] = ()


def select(page: Page, options: Options, template: Any, learner: Any, learn: bool) -> Selection:
    reading = read(page, options)
    for block, role in zip(reading.blocks, classify(page, reading.blocks), strict=True):
        block.role = role
    return Selection(reading, "none")
