"""Gives every block of a page its role."""

from stylo_extract.page.blocks import Block
from stylo_extract.page.parse import Page
from stylo_extract.roles import Role

_LANDMARKS = {"nav": Role.PRIMARY_NAVIGATION, "footer": Role.FOOTER, "aside": Role.BOILERPLATE}


def classify(page: Page, blocks: list[Block]) -> list[Role]:
    """One role for each block. The blocks themselves are left as they are."""
    main = next(iter(page.body.xpath(".//main | .//*[@role='main']")), page.body)
    return [_role(block, main is page.body or main in block.anchor.iterancestors()) for block in blocks]


def _role(block: Block, in_main: bool) -> Role:
    if (landmark := next(block.anchor.iterancestors(*_LANDMARKS), None)) is not None:
        return _LANDMARKS[str(landmark.tag)]
    return Role.MAIN_CONTENT if in_main else Role.BOILERPLATE
