"""Checks the reader and the writer on real pages, and that their time grows linearly.

python -m bench.structure WCXB_SPLIT [--step N]     convert every block of every page and lint the Markdown
python -m bench.structure --linearity               time awkward pages at one and ten times their size
"""

import argparse
import gc
import gzip
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from stylo_extract.page.metadata import read_metadata
from stylo_extract.page.parse import parse
from tests.extract.lint import faults, whole_page

SENTENCE = "The <b>beds</b> are <a href='/water'>watered</a> at dusk, when the wind has dropped. "
ROW = "<tr><td>Leek</td><td>3</td><td><a href='/leek'>notes</a></td></tr>"
SLOWEST_GROWTH = 15


def each(template: str, count: int) -> str:
    return "".join(template.replace("{n}", str(n)) for n in range(1, count + 1))


SHAPES: dict[str, Callable[[int], str]] = {
    "paragraphs": lambda n: f"<p>{SENTENCE * 3}</p>" * 200 * n,
    "one paragraph": lambda n: f"<p>{SENTENCE * 500 * n}</p>",
    "nested divs": lambda n: f"<div>{SENTENCE}" * 300 * n,
    "nested lists": lambda n: f"<ul><li>{SENTENCE}" * 300 * n,
    "nested tables": lambda n: f"<table><tr><th>Bed<th>Crop<tr><td>East<td>{SENTENCE}" * 100 * n,
    "table rows": lambda n: f"<table><tr><th>Crop<th>Rows<th>More{ROW * 300 * n}</table>",
    "table columns": lambda n: f"<table>{('<tr>' + '<td>Leek' * 100 * n) * 5}</table>",
    "table spans": lambda n: f"<table>{'<tr><td rowspan=0 colspan=1000>Leek<td>3' * 300 * n}</table>",
    "list items": lambda n: f"<ol>{f'<li>{SENTENCE}' * 400 * n}</ol>",
    "code lines": lambda n: f"<pre>{each('<div><span class=ln>{n}</span><span>x = {n}</span></div>', 800 * n)}</pre>",
    "linked footnotes": lambda n: (
        each("<p>Claim.<sup><a href='#fn{n}'>{n}</a></sup></p>", 90 * n) + "<ol>" + each("<li id=fn{n}>Proof.", 90 * n)
    ),
    "loose footnotes": lambda n: (
        each("<p>Claim.<sup>{n}</sup></p>", 90 * n) + "<hr>" + each("<p><sup>{n}</sup> Proof.</p>", 90 * n)
    ),
    "style rules": lambda n: (
        f"<style>{each('.c{n}{display:none}', 400 * n)}</style>{each('<p class=c{n}>Unseen.</p><p>Seen.</p>', 400 * n)}"
    ),
    "unclosed marks": lambda n: "<p>" + r"$a \( [ &lt; ` * _ \[ " * 1000 * n,
}


def seconds(html: str) -> float:
    times = []
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        whole_page(html)
        times.append(time.process_time() - started)
    return min(times)


def linearity() -> bool:
    growths = []
    for name, shape in SHAPES.items():
        small, large = seconds(shape(1)), seconds(shape(10))
        growths.append(large / small)
        print(f"{name:18}{1000 * small:8.1f} ms{1000 * large:9.1f} ms{growths[-1]:7.1f} times")
    return max(growths) <= SLOWEST_GROWTH


def lint_pages(split: Path, step: int) -> bool:
    times, failed = [], 0
    for path in sorted(split.glob("ground-truth/*.json"))[::step]:
        html = gzip.decompress((split / f"html/{path.stem}.html.gz").read_bytes())
        url = json.loads(path.read_text("utf-8")).get("url") or None
        started = time.process_time()
        document, markdown = whole_page(html, url, "utf-8")
        times.append(time.process_time() - started)
        read_metadata(parse(html, url, "utf-8"), document.title)
        if found := faults(document, markdown):
            failed += 1
            print(f"{path.stem}: {'; '.join(found[:3])}")
    if not times:
        sys.exit(f"{split} has no ground-truth folder; give one split of WCXB, such as its dev folder")
    print(f"{len(times) - failed} of {len(times)} pages pass; median {1000 * statistics.median(times):.1f} ms a page")
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("split", nargs="?", type=Path)
    task.add_argument("--linearity", action="store_true")
    parser.add_argument("--step", type=int, default=1, help="take every Nth page")
    args = parser.parse_args()
    sys.exit(not (linearity() if args.linearity else lint_pages(args.split, args.step)))


if __name__ == "__main__":
    main()
