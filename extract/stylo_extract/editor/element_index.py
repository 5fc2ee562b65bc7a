"""Numbers a page's elements, so that separate parses of it and the console can refer to the same ones."""

from collections.abc import Iterator
from itertools import takewhile

from stylo_extract.blocks.types import Block
from stylo_extract.dom.parse import HtmlPage, parse
from stylo_extract.dom.tree import BLOCK_TAGS, Element, has, text_of


def parse_tree(html: bytes | str, url: str | None = None, charset: str | None = None) -> Element:
    """The root of the lxml tree that a conversion would start from."""
    return parse(html, url, charset).root


class ElementIndex:
    """A page's elements in document order. Give it a fresh parse: building blocks may change a tree."""

    def __init__(self, page: HtmlPage) -> None:
        self.root = page.root
        self.base_url = page.base
        self.elements = list(page.root.iter())
        self.numbers = {element: number for number, element in enumerate(self.elements)}

    def originals(self, root: Element) -> dict[Element, Element]:
        """Our element for each in another parse of the page. Empty for any other tree, such as embedded content."""
        if _skeleton(root) != _skeleton(self.root):
            return {}
        pairs = [(root, self.root)]
        for theirs, ours in pairs:
            pairs += zip(theirs, ours, strict=False)  # the paywall step empties some elements
        return dict(pairs)

    def locate(self, blocks: list[Block]) -> Iterator[tuple[Element | None, Block]]:
        trees: dict[Element, dict[Element, Element]] = {}
        for block in blocks:
            if (root := block.element.getroottree().getroot()) not in trees:
                trees[root] = self.originals(root)
            yield trees[root].get(_holder(block)), block


def _holder(block: Block) -> Element:
    """For a line that lies loose among other blocks, such as a link at the top of the body, the element around it."""
    holder = block.element
    words = "".join(block.text.split())
    if block.spans and holder is not block.anchor and has(holder, *BLOCK_TAGS):
        for at in takewhile(lambda at: at is not block.element, (block.anchor, *block.anchor.iterancestors())):
            if has(at, *BLOCK_TAGS):
                break
            if text_of(at).replace(" ", "") == words:
                holder = at
    return holder


def _skeleton(root: Element) -> list[object]:
    return [child.tag for part in root for child in (part, *part)]
