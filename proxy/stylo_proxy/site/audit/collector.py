"""Keeps a crawl's comparisons in a temporary file, so that memory does not grow with the site."""

import json
from collections.abc import Iterator
from typing import IO

from stylo_extract.audit import PageComparison
from stylo_proxy.site.crawler import SAME_PAGE, Visit

MAX_UNCHECKED = 1000  # that are listed


class ComparisonCollector:
    """Give `add` to the crawler, and then `pages` to `audit_site`."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.unchecked: list[str] = []
        self.site_failed = False  # some page may exist and have a loss, but the site did not give it

    def add(self, visit: Visit) -> bool:
        comparison = visit.content and visit.content.comparison
        self.site_failed |= visit.is_unavailable or visit.status >= 500
        if not comparison:
            problem = visit.failure or (visit.content and f"{visit.path}: it is too large or too intricate to compare")
            if problem and len(self.unchecked) < MAX_UNCHECKED:
                self.unchecked.append(problem.strip())
        elif not visit.unlisted.startswith(SAME_PAGE):
            self._file.write(f"{json.dumps(visit.path)}\t{comparison.to_json()}\n")
            return True
        return False

    def pages(self) -> Iterator[tuple[str, PageComparison]]:
        self._file.seek(0)
        for line in self._file:
            path, _, comparison = line.partition("\t")
            yield json.loads(path), PageComparison.from_json(comparison)
