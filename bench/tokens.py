"""How many tokens the Markdown saves, by the gateway's own estimate: python -m bench.tokens [FOLDER]

FOLDER is a checkout of WCXB, or any folder of HTML. The default is the Python manual.
"""

import argparse
from pathlib import Path
from statistics import quantiles

from bench.pages import load
from bench.report import Unmeasurable
from stylo_extract import extract
from stylo_proxy.conversion.types import estimate_tokens


def saving(html: bytes) -> float | None:
    """The share of the page's tokens that is saved. None if it has no text, since the gateway then serves its HTML."""
    result = extract(html, "https://example.com/page", charset="utf-8")
    if not result.text.strip():
        return None
    return 1 - estimate_tokens(len(result.markdown.encode())) / estimate_tokens(len(html))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=160, help="the most pages to convert")
    args = parser.parse_args()
    try:
        corpus = load(args.folder, args.count)
    except Unmeasurable as error:
        raise SystemExit(str(error)) from None
    savings = [share for page in corpus.pages if (share := saving(page)) is not None]
    low, median, high = quantiles(savings)
    print(f"{corpus.name}: {len(savings)} pages, median saving {median:.0%}, middle half {low:.0%} to {high:.0%}")


if __name__ == "__main__":
    main()
