"""Plants losses in sites through templates, and counts those that the audit finds.

    python -m bench.audit SITES

Each folder in SITES is a built site, with a `selector.txt` whose CSS marks the author's content.
"""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from stylo_extract.api import Template, convert
from stylo_extract.common import Options
from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import Element, text_of
from stylo_extract.editor import generate_selector, parse_tree
from stylo_proxy.conversion.types import ConversionJob
from stylo_proxy.site.audit.grouping import AuditFinding, audit_site
from stylo_proxy.site.page_comparison import compare_result

HOST = "site.test"
LEAST_FOUND = 0.95
MOST_FALSE_GROUPS = 1
TARGETS = {
    "table": "table",
    "list": "ul, ol, dl",
    "alert": "[role=alert], .alert, .admonition, .custom-block, .warning, .notice, details.info",
    "price": "p, span, div, td, li, strong, b",
    "paragraph": "p",
}
_PRICE = re.compile(r".{0,20}(?:[$€£¥]\s?\d|\d\s?[€円元]).{0,20}")


class PlantedLoss(NamedTuple):
    kind: str
    path: str  # a page that loses text
    template: dict


class PlantedSite:
    """A site's pages, with their Markdown and comparisons when there is no template."""

    def __init__(self, pages: dict[str, bytes], content: str, is_blind: bool = False) -> None:
        self.is_blind = is_blind
        self.pages = pages
        self.content = content
        self.clean = {path: self.convert(path, None) for path in pages}

    def convert(self, path, template):
        template = template and Template.model_validate({"host": HOST, "format": 2, **template})
        known = None if self.is_blind else template
        job = ConversionJob(self.pages[path], f"https://{HOST}{path}", "utf-8", Options(), known, False)
        result = convert(job.html, job.url, job.charset, job.options, template)
        return result.text, compare_result(job, result)

    def findings(self, template=None) -> list[AuditFinding]:
        only = template and template["edits"][:1] and template["edits"][0].get("paths")
        changed = [] if not template else only or self.pages
        compared = self.clean | {path: self.convert(path, template) for path in changed}
        return audit_site(lambda: [(path, comparison) for path, (_, comparison) in compared.items()]).findings

    def plants(self, kind: str, count: int, rng: random.Random) -> Iterator[PlantedLoss]:
        """Templates that take text of this kind out of the Markdown."""
        targets = [(path, element) for path in self.pages for element in self._targets(path, kind)]
        rng.shuffle(targets)
        for path, element in targets[: 5 * count]:
            template = _template_that_drops(element, path, rng)
            if count and _letters(self.clean[path][0]) - _letters(self.convert(path, template)[0]):
                count -= 1
                yield PlantedLoss(kind, path, template)

    def _targets(self, path: str, kind: str) -> list[Element]:
        root = parse_tree(self.pages[path], None, "utf-8")
        inside = {inner for region in matches(root, self.content) for inner in region.iter()}
        found = [element for element in matches(root, TARGETS[kind]) if element in inside and text_of(element)]
        return [element for element in found if kind != "price" or _PRICE.fullmatch(text_of(element))]


def _letters(text: str) -> Counter:
    return Counter(filter(str.isalnum, text))


def _template_that_drops(element: Element, path: str, rng: random.Random) -> dict:
    """An edit or a rule, for one page or for the whole site."""
    style = rng.choice(["page", "site", "rule"])
    css = generate_selector(element, "drop", style != "page", ()).css
    if style == "rule":
        return {"rules": [{"role": "Boilerplate", "selectors": [css]}], "edits": []}
    return {"edits": [{"drop": css, "paths": [path]} if style == "page" else {"drop": css}]}


def losses_on(path: str, findings: list[AuditFinding]) -> dict[tuple, AuditFinding]:
    return {(each.kind, each.selector): each for each in findings if each.is_loss and path in each.paths}


def measure(site: PlantedSite, count: int, seed: int) -> Counter:
    """Prints each loss that is missed, and each whose suggested edits do not bring its text back."""
    rng = random.Random(seed)
    clean = site.findings()
    tally = Counter(false_groups=len(clean))
    for kind in TARGETS:
        for plant in site.plants(kind, count, rng):
            known = losses_on(plant.path, clean)
            new = [
                each for key, each in losses_on(plant.path, site.findings(plant.template)).items() if key not in known
            ]
            edits = [edit for finding in new for edit in yaml.safe_load(finding.edit) or ()]
            fixed_text = site.convert(plant.path, plant.template | {"edits": plant.template["edits"] + edits})[0]
            is_fixed = bool(new) and not _letters(site.clean[plant.path][0]) - _letters(fixed_text)
            tally.update(planted=1, found=int(bool(new)), fixed=int(is_fixed))
            if not is_fixed:
                print(f"  {'not fixed' if new else 'missed'}: {plant}")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path)
    parser.add_argument("--plants", type=int, default=6, help="of each kind, in each site")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--blind", action="store_true", help="hide the templates from the audit, as if extraction had lost the text"
    )
    args = parser.parse_args()
    tallies = []
    for marker in sorted(args.sites.glob("*/selector.txt")):
        folder = marker.parent
        pages = {f"/{file.relative_to(folder)}": file.read_bytes() for file in sorted(folder.rglob("*.html"))}
        site = PlantedSite(pages, marker.read_text().strip(), args.blind)
        tallies.append(measure(site, args.plants, args.seed))
        print(f"{folder.name}: {dict(tallies[-1])}", flush=True)
    total = sum(tallies, Counter())
    if not total["planted"]:
        sys.exit(f"nothing could be planted in {args.sites}")
    most_false = max(tally["false_groups"] for tally in tallies)
    print(
        f"{total['found']} of {total['planted']} planted losses found, and {total['fixed']} fixed by the suggested "
        f"edits; with nothing planted, at most {most_false} findings a site"
    )
    sys.exit(total["found"] < LEAST_FOUND * total["planted"] or most_false > MOST_FALSE_GROUPS)


if __name__ == "__main__":
    main()
