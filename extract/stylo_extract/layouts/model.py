"""What the store holds. These models are also the format of `stylo layouts export`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from stylo_extract.layouts.selectors import is_learnable

FORMAT = 2
MAX_LAYOUTS = 16  # for each host
MAX_VARIANTS = 12  # for each layout
MAX_PLACES = 200  # for each layout
MAX_SELECTORS = 120  # for each variant
CONFIRMING_PAGES = 3

LayoutId = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]


def _learnable(selector: str) -> str:
    if not is_learnable(selector):
        raise ValueError(f"{selector!r:.80} is not a selector that Stylo learns; put it in a template instead")
    return selector


class Variant(BaseModel):
    """One form of a layout's content region, with a selector for each of its elements."""

    selectors: Annotated[
        list[Annotated[str, AfterValidator(_learnable)]], Field(min_length=1, max_length=MAX_SELECTORS)
    ]
    score: int = 0  # rises when the classifier finds the same region, and falls when a hit would have been wrong
    version: int = 0  # the version of the layout that added it; 0 until it is first trusted
    # When it was first seen, if the layout had served pages until then and has served none since.
    replacing_since: float | None = None

    @property
    def is_trusted(self) -> bool:
        return self.score >= CONFIRMING_PAGES


class Place(BaseModel):
    """A part of the page that the classifier has left outside the region, such as a sidebar."""

    texts: Annotated[list[int], Field(max_length=CONFIRMING_PAGES)] = []  # hashes of the last different texts in it
    min_prose: int = 0  # characters outside links
    max_prose: int = 0
    max_links: int = 0

    @property
    def varies(self) -> bool:
        return len(self.texts) >= CONFIRMING_PAGES


class LayoutVersion(BaseModel):
    """One entry in a layout's history."""

    number: int
    time: int
    reason: str


class Layout(BaseModel):
    """A group of one host's pages with a similar frame, and where their content region is."""

    id: LayoutId
    frame: frozenset[int]
    # Both are in order of use, with the most recent last.
    variants: Annotated[list[Variant], Field(max_length=MAX_VARIANTS)] = []
    places: Annotated[dict[int, Place], Field(max_length=MAX_PLACES)] = {}
    history: list[LayoutVersion] = []
    pages: list[int] = []  # checksums of the last pages that it learned from, so that none counts twice
    seen: int = 0  # when it last learned from a page

    @property
    def version(self) -> int:
        return self.history[-1].number if self.history else 0

    @property
    def state(self) -> Literal["fitted", "gathering", "unfit"]:
        if any(variant.is_trusted for variant in self.variants):
            return "fitted"
        return "unfit" if any(variant.score < 0 for variant in self.variants) else "gathering"

    @property
    def adopted_variants(self) -> list[Variant]:
        """Those that have served pages and are not known to be wrong, the most recent first."""
        return [variant for variant in reversed(self.variants) if variant.version and variant.score >= 0]

    @property
    def selectors(self) -> list[str]:
        return list(dict.fromkeys(css for variant in self.adopted_variants for css in variant.selectors))


class LayoutExport(BaseModel):
    """The file that `stylo layouts export` writes."""

    format: Annotated[int, Field(le=FORMAT)]
    hosts: dict[str, Annotated[list[Layout], Field(max_length=MAX_LAYOUTS)]]
