"""Says for each block of a page whether a conversion kept it, and why, for the reader's outlines."""

from typing import NamedTuple

from stylo_extract.blocks.read import read
from stylo_extract.common import KEPT, Options, Role
from stylo_extract.dom.parse import parse
from stylo_extract.dom.tree import Element, text_of
from stylo_extract.editor.element_index import ElementIndex
from stylo_extract.pipeline import Result

_OUTSIDE = {"operator": "no rule of the template keeps it", "platform": "the platform template does not keep it"}
_SAME_TITLE = "the Markdown still starts with these words, which are the page's title"


class BlockOutcome(NamedTuple):
    """The role that an element's blocks got, whether they were kept, and why."""

    role: Role
    kept: bool
    reason: str


class PageOutline:
    """All of a page's blocks, including those that a conversion does not read."""

    def __init__(self, html: bytes | str, url: str | None, charset: str | None, options: Options) -> None:
        self.index = ElementIndex(parse(html, url, charset))
        self._kept = KEPT[options.profile]
        whole = read(parse(html, url, charset), options)
        notes = [block for note in whole.notes.values() for block in note.blocks]
        self._blocks = [element for element, _ in self.index.locate(whole.blocks) if element is not None]
        self._notes = [element for element, _ in self.index.locate(notes) if element is not None]

    def outcomes(self, result: Result) -> dict[Element, BlockOutcome]:
        named = next(iter(result.reasons), None)
        originals = {} if named is None else self.index.originals(named.getroottree().getroot())
        reasons = {originals[element]: reason for element, reason in result.reasons.items() if element in originals}

        def reason_for(element: Element, default: str) -> str:
            return next((reasons[at] for at in (element, *element.iterancestors()) if at in reasons), default)

        unread = "it is behind the paywall" if result.paywalled else _OUTSIDE.get(result.match, "")
        outcomes = {at: BlockOutcome(Role.BOILERPLATE, False, reason_for(at, unread)) for at in self._blocks}
        outcomes |= dict.fromkeys(self._notes, BlockOutcome(Role.UNKNOWN, False, "a footnote that is left out"))
        # An element with several blocks counts as kept if one of them is.
        for element, block in self.index.locate(sorted(result.all_blocks, key=lambda it: it.role in self._kept)):
            if element is not None:
                is_kept = block.role in self._kept
                reason = block.reason or ("" if is_kept else reason_for(element, _OUTSIDE.get(result.match, "")))
                outcomes[element] = BlockOutcome(block.role or Role.UNKNOWN, is_kept, reason)
        for element, _ in self.index.locate(result.footnote_blocks):
            if element is not None:
                outcomes[element] = BlockOutcome(Role.MAIN_CONTENT, True, "a footnote that the kept text cites")
        for element, outcome in outcomes.items():
            if element.tag == "h1" and not outcome.kept and text_of(element) == result.metadata.title:
                outcomes[element] = outcome._replace(reason="; ".join(filter(None, (outcome.reason, _SAME_TITLE))))
        return outcomes

    def has_embedded(self, result: Result) -> bool:
        """Whether some of the kept content comes from the page's embedded data, and so has no element."""
        kept = [block for block in result.all_blocks if block.role in self._kept]
        return any(element is None for element, _ in self.index.locate(kept))
