"""WCXB (Murrough Foley, CC BY 4.0) in its public layout: SPLIT/html/ID.html.gz and SPLIT/ground-truth/ID.json."""

import gzip
import hashlib
import json
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

FOLDS = 5


@dataclass
class Sample:
    """A page, and the text that its corpus gives as its main content."""

    path: Path
    url: str | None
    kind: str
    reference: str
    group: str = "WCXB"  # the row in which its score is reported; a page with none is not scored
    is_for_training: bool = True

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    @property
    def host(self) -> str:
        return (urlsplit(self.url or "").hostname or self.name).removeprefix("www.")

    @property
    def fold(self) -> int:
        return zlib.crc32(self.host.encode()) % FOLDS

    def html(self) -> bytes:
        return gzip.decompress(self.path.read_bytes())

    def charset(self) -> str | None:
        """The pages were saved as UTF-8, whatever their meta tags say."""
        return "utf-8"

    def words(self, text: str) -> list[str]:
        return words(text)

    def score(self, text: str) -> float:
        """Word F1 against the reference."""
        return f1(Counter(self.words(text)), Counter(self.words(self.reference)))


def development_split(checkout: Path) -> list[Sample]:
    """The development pages, less any that stand in the test split too."""
    held_out = {_digest(path) for path in checkout.glob("test/html/*.html.gz")}
    samples = []
    for path in sorted(checkout.glob("dev/ground-truth/*.json")):
        truth = json.loads(path.read_text("utf-8"))
        page = checkout / f"dev/html/{path.stem}.html.gz"
        if held_out and _digest(page) in held_out:
            continue
        kind = (truth.get("_internal") or {}).get("page_type", "article")
        kind = kind.get("primary", "article") if isinstance(kind, dict) else kind
        reference = truth["ground_truth"].get("main_content") or ""
        samples.append(Sample(page, truth.get("url") or None, kind.replace("category", "collection"), reference))
    if not samples:
        raise SystemExit(f"{checkout} has no dev/ground-truth/*.json; give the root of a WCXB checkout")
    return samples


def _digest(path: Path) -> bytes:
    return hashlib.sha256(gzip.decompress(path.read_bytes())).digest()


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def f1(got: Counter[str], want: Counter[str]) -> float:
    total = got.total() + want.total()
    return 2 * (got & want).total() / total if total else 1.0
