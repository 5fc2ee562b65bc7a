"""What the reader and its back end tell each other. They ship together, so none of this is a public format."""

import base64
import zlib
from typing import Literal

from pydantic import Field

from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.models import RequestModel, ResponseModel

OTHER_PAGES = 3
MAX_CHOICES = 100
COMPRESSION_LEVEL = 3


class PageSnapshot(RequestModel):
    """A page as it was fetched. A second fetch might number its elements differently, and reach another worker."""

    url: str
    host: str
    charset: str | None
    headers: dict[str, str]  # those that decide whether it is converted
    packed: str

    @staticmethod
    def pack(html: bytes) -> str:
        return base64.b64encode(zlib.compress(html, COMPRESSION_LEVEL)).decode()

    def unpack(self, max_bytes: int) -> bytes:
        try:
            unpacker = zlib.decompressobj()
            html = unpacker.decompress(base64.b64decode(self.packed), max_bytes + 1)
            if unpacker.eof and len(html) <= max_bytes:
                return html
        except (ValueError, zlib.error):
            pass
        raise Problem(422, "invalid", "the page's copy is damaged or too large; open the page again")


class FetchResponse(ResponseModel):
    """A fetched page."""

    page: PageSnapshot
    template: str | None  # the host pattern of the one in force
    prefix: str  # the path of `public_url`, which the page's URL and links begin with
    fetch_ms: float


class Selector(RequestModel):
    """The CSS selector that was generated for a choice."""

    css: str
    portable: bool
    found_on: int
    alike: int


class ReaderChoice(RequestModel):
    """The operator's choice to keep or drop one element."""

    element: int = Field(ge=0)
    action: Literal["keep", "drop", "only"]
    alike: bool = False
    selector: Selector | None = None  # from an earlier answer, which saves finding it again


class ReadRequest(RequestModel):
    """A page to convert, with the choices made so far."""

    page: PageSnapshot
    yaml: str = ""  # the saved template; without it, the one in force is shown but cannot be changed
    choices: list[ReaderChoice] = Field(default=[], max_length=MAX_CHOICES)
    section: str = "/*"
    others: list[PageSnapshot] = Field(default=[], max_length=2 * OTHER_PAGES)  # in the section, and at the path
    draw: bool = False  # also send the page itself, and its sections


class Section(ResponseModel):
    """A part of the site that a rule could apply to."""

    glob: str
    others: list[str]  # pages in it that the page links to


class Drawing(ResponseModel):
    """The page as safe HTML for the reader's frame, and the sections that it belongs to."""

    html: str
    sections: list[Section]  # the widest first
    section: str  # the likeliest
    shares_path: bool  # the narrowest section holds other pages too


class BlockOutline(ResponseModel):
    """One block's role, whether it was kept, and why."""

    element: int
    role: str
    kept: bool
    reason: str


class ReaderView(ResponseModel):
    """All that the reader shows of one page."""

    markdown: str
    rendered: str
    spots: list[BlockOutline]
    match: str
    profile: str
    tokens: int
    html_tokens: int
    convert_ms: float
    fallback: str | None  # why a crawler would get the HTML after all
    notes: list[str]
    yaml: str
    selectors: list[Selector]  # one for each choice
    taken_back: list[str | None]  # for each choice, the saved selector that it takes back
    drawing: Drawing | None
