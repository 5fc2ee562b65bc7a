"""The pages that are measured: a split of WCXB, or any folder of HTML."""

import gzip
import math
from dataclasses import dataclass
from pathlib import Path

from bench.report import Unmeasurable

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
SUFFIXES = (".html", ".htm", ".html.gz", ".htm.gz")


@dataclass(frozen=True)
class Corpus:
    name: str
    pages: list[bytes]
    is_wcxb: bool

    def nearest(self, size: int) -> list[bytes]:
        return sorted(self.pages, key=lambda page: abs(len(page) - size))


def load(folder: Path | None, most: int) -> Corpus:
    """At most so many pages, evenly spread over the folder."""
    if folder is None:
        if not PYTHON_MANUAL.is_dir():
            raise Unmeasurable("there are no pages; run `apt-get install python3.11-doc`, or give --pages and --site")
        return Corpus("the Python 3.11 manual", _read(PYTHON_MANUAL, most), is_wcxb=False)
    if (folder / "dev/ground-truth").is_dir():
        folder /= "dev"
    if (folder / "ground-truth").is_dir():
        # Some of its pages were saved without their scripts, which no site does.
        whole = [page for page in _read(folder, most) if b"<script" in page]
        if not whole:
            raise Unmeasurable("none of these pages has kept its scripts; raise --count")
        return Corpus(f"WCXB's {folder.resolve().name} split", whole, is_wcxb=True)
    return Corpus(str(folder), _read(folder, most), is_wcxb=False)


def _read(folder: Path, most: int) -> list[bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.name.lower().endswith(SUFFIXES) and path.is_file())
    pages = []
    for path in paths[:: math.ceil(len(paths) / most) or 1]:
        try:
            pages.append(gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes())
        except (OSError, EOFError) as error:
            raise Unmeasurable(f"{path}: {error}; fix it or move it away") from None
    if not any(pages):
        raise Unmeasurable(f"{folder} is no folder of .html or .html.gz files; give another")
    return [page for page in pages if page]
