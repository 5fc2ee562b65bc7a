"""Imports the hottest modules in the form that mypyc compiled them to, where the install could do that.

The Python source is the only implementation. It runs as it stands if there was no compiler, if it has been edited
since the build, or if STYLO_COMPILED=0 is set.

Compiled code differs in two ways: `cached_property` remembers nothing, and a generator expression is run to its end
at once unless it is the argument of `any`, `all`, `next` or the like.
"""

import os
import sys
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

PACKAGE = Path(__file__).parent
BUILT = PACKAGE / "_built" / str(sys.implementation.cache_tag)
_HOT = {
    "": "document",
    "content": "lexicon markup survey sweep",
    "layouts": "fingerprint gate sketch steps",
    "markdown": "escape inline spans tables writer",
    "page": "blocks css outline reader repair rules spacing tree urls wayfinding",
    "page/elements": "controls icons images lists math tables text twins",
}
SOURCES = [Path(folder, f"{name}.py") for folder, names in _HOT.items() for name in names.split()]
GROUP = "stylo_extract_hot"  # the library that holds them all
MODULES = {f"{GROUP}__mypyc", *(".".join(["stylo_extract", *source.with_suffix("").parts]) for source in SOURCES)}


def stamp() -> Path:
    """The file that a finished build leaves. Its name tells the source and the Python that it was made for."""
    checksum = zlib.crc32(b"".join((PACKAGE / source).read_bytes() for source in SOURCES))
    return BUILT / f"{checksum:08x}{EXTENSION_SUFFIXES[0]}.stamp"


def is_wanted() -> bool:
    return os.environ.get("STYLO_COMPILED") != "0"


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, BUILT / (name + EXTENSION_SUFFIXES[0])) if name in MODULES else None


IN_USE = is_wanted() and BUILT.is_dir() and stamp().exists()
if IN_USE and __package__:
    sys.meta_path.insert(0, _Finder())
