"""Compares a crawled page with the result of its conversion."""

import logging

from stylo_extract.api import Result
from stylo_extract.audit import Difference, DifferenceKind, PageComparison, compare_page
from stylo_extract.common import PageTooLarge
from stylo_proxy.conversion.types import ConversionJob

log = logging.getLogger(__name__)

MAX_HTML_BYTES = 4 << 20  # past this, comparing could use up the time or memory that converting the page needs


def compare_result(job: ConversionJob, result: Result) -> PageComparison | None:
    """None if the page is too large or the comparison fails, which must not cost the page its place in a crawl."""
    if result.paywall_unmarked:  # it is served as HTML, and any of its text may be paid
        return PageComparison()
    if result.app_shell:
        return PageComparison((Difference(DifferenceKind.RENDERING),))
    if len(job.html) > MAX_HTML_BYTES:
        return None
    try:
        return compare_page(job.html, job.url, job.charset, job.options, job.template, result.markdown)
    except PageTooLarge:
        return None
    except Exception:
        log.exception("%s could not be compared with its Markdown", job.url)
        return None
