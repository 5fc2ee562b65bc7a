"""News and forums in many languages, each corpus in its public layout in a folder of its own.

fundus/      tests/resources/parser/test_data of github.com/flairNLP/fundus (MIT)
magic-html/  benchmark/data of github.com/opendatalab/magic-html (Apache-2.0)
daniel/      the DAnIEL corpus from github.com/rundimeco/waddle (GPL-3.0), which is only scored and never trained on

Any page may be gzipped.
"""

import gzip
import html
import json
import re
from collections.abc import Iterator
from pathlib import Path

from bench.model.wcxb import Sample

_CJK = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(f"[{_CJK}]|[^\\W{_CJK}]+")
_PAYWALLED = re.compile(rb'(?i)isAccessibleForFree\W{1,9}false|content_tier"[^>]*locked')
_SITE = re.compile(r"[^.]+(?:\.(?:com?|org|gov|net))?\.[^.]+$")


class CorpusSample(Sample):
    """A page of a corpus other than WCXB."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def host(self) -> str:
        """The whole site, since a portal's subdomains share their templates."""
        site = _SITE.search(super().host)
        return site[0] if site else super().host

    def html(self) -> bytes:
        return _read(self.path)

    def charset(self) -> str | None:
        """Most pages were saved as UTF-8 whatever their meta tags say."""
        try:
            self.html().decode()
        except UnicodeDecodeError:
            return None
        return "utf-8"

    def words(self, text: str) -> list[str]:
        return tokens(text)


def tokens(text: str) -> list[str]:
    """Words, with each Chinese or Japanese character as one."""
    return _TOKEN.findall(text.lower())


def other_corpora(folder: Path) -> list[Sample]:
    return [*_fundus(folder / "fundus"), *_magic_html(folder / "magic-html"), *_daniel(folder / "daniel")]


def _fundus(folder: Path) -> Iterator[Sample]:
    for path in sorted(folder.glob("*/[A-Z]*.json")):
        pages = sorted(path.parent.glob(f"{path.stem}_*.html.gz"))
        # There is a page for each version of the publisher's layout, and both are in order of date.
        for page, truth in zip(pages, json.loads(path.read_bytes()).values(), strict=False):
            if body := truth.get("body"):
                parts = [text for section in body["sections"] for text in section["headline"] + section["paragraphs"]]
                reference = " ".join([truth.get("title") or "", *body["summary"], *parts])
                # A paywalled page's reference holds the text that Stylo withholds, so it teaches but is not scored.
                group = "" if _PAYWALLED.search(_read(page)) else "Fundus"
                url = f"https://{path.stem.lower()}.test/story"
                yield CorpusSample(page, url, "article", reference, group=group)


def _magic_html(folder: Path) -> Iterator[Sample]:
    for kind in ("article", "forum"):
        for name, truth in json.loads((folder / kind / "base.json").read_bytes()).items():
            reference = truth["content"]
            is_chinese = len(re.findall(f"[{_CJK}]", reference)) > 0.2 * len(reference)
            group = f"magic-html, {'Chinese' if is_chinese else 'other'} {kind}s"
            yield CorpusSample(folder / kind / f"htmls/{name}.html", truth["url"], kind, reference, group=group)


def _daniel(folder: Path) -> Iterator[Sample]:
    for name, language in sorted(json.loads((folder / "doc_lg.json").read_bytes()).items()):
        path = folder / "reference" / name
        if path.exists():
            reference = html.unescape(re.sub("<[^>]+>", " ", path.read_text("utf-8", "replace")))
            url = f"http://{name.split('_')[1]}/story"
            yield CorpusSample(
                folder / "html" / name, url, "article", reference, group=f"DAnIEL, {language}", is_for_training=False
            )


def _read(path: Path) -> bytes:
    path = path if path.exists() else path.with_name(f"{path.name}.gz")
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
