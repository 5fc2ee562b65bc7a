"""Compares what a page shows with what its Markdown says, without asking the selection what it kept or why.

The proxy uses the names exported here, and nothing in the modules below.
"""

from stylo_extract.audit.compare import compare_page
from stylo_extract.audit.types import Difference, DifferenceKind, Evidence, PageComparison
