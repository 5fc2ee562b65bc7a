"""What the reader and its back end tell each other. They ship together, so none of this is a public format."""

import base64
import zlib
from typing import Literal

from pydantic import Field

from stylo_proxy.admin.routing import Model, Problem

OTHER_PAGES = 3
MAX_CHOICES = 100


class Address(Model):
    path: str
    host: str | None = None


class Snapshot(Model):
    """A page as it was fetched. A second fetch might number its elements differently, and reach another worker."""

    url: str
    host: str
    charset: str | None
    headers: dict[str, str]  # those that decide whether it is converted
    packed: str

    @staticmethod
    def pack(html: bytes) -> str:
        return base64.b64encode(zlib.compress(html, 3)).decode()

    def unpack(self, most: int) -> bytes:
        try:
            unpacker = zlib.decompressobj()
            html = unpacker.decompress(base64.b64decode(self.packed), most + 1)
            if unpacker.eof and len(html) <= most:
                return html
        except (ValueError, zlib.error):
            pass
        raise Problem(422, "invalid", "the page's copy is damaged or too large; open the page again")


class Fetch(Model):
    page: Snapshot
    template: str | None  # the host pattern of the one in force
    fetch_ms: float


class Selector(Model):
    css: str
    portable: bool
    found_on: int
    alike: int


class Choice(Model):
    element: int = Field(ge=0)
    action: Literal["keep", "drop", "only"]
    alike: bool = False
    selector: Selector | None = None  # from an earlier answer, which saves finding it again


class Ask(Model):
    page: Snapshot
    yaml: str = ""  # the saved template; without it, the one in force is shown but cannot be changed
    choices: list[Choice] = Field(default=[], max_length=MAX_CHOICES)
    section: str = "/*"
    others: list[Snapshot] = Field(default=[], max_length=OTHER_PAGES)
    draw: bool = False  # also send the page itself, and its sections


class Section(Model):
    glob: str
    others: list[str]  # pages in it that the page links to


class Drawing(Model):
    html: str
    sections: list[Section]  # the widest first
    section: str  # the likeliest
    shares_path: bool  # the narrowest section holds other pages too


class Spot(Model):
    element: int
    role: str
    kept: bool


class View(Model):
    markdown: str
    rendered: str
    spots: list[Spot]
    match: str
    profile: str
    tokens: int
    html_tokens: int
    convert_ms: float
    fallback: str | None  # why a crawler would get the HTML after all
    notes: list[str]
    yaml: str
    selectors: list[Selector]  # one for each choice
    drawing: Drawing | None
