"""The README's plot: quality and time, beside the peers."""

import re
from pathlib import Path

from bench.report import Unmeasurable

DOCS = Path(__file__).parents[1] / "docs"
PLOT = DOCS / "images/benchmarks.svg"
# The background is clear, and these can be read on both white and black.
INK, OURS, THEIRS = "#737b86", "#2f81f7", "#9aa3ad"
TIMES = {
    "known": "Stylo, known layout",
    "first": "Stylo, first page",
    "trafilatura": "Trafilatura",
    "resiliparse": "Resiliparse (plain text)",
}


def cross_validated() -> dict[str, float]:
    """As recorded in the manual. The shipped model was trained on these pages, so scoring it here would flatter it."""
    manual = (DOCS / "extraction.md").read_text("utf-8")
    if not (row := re.search(r"^\| \*\*WCXB, all.*", manual, re.M)):
        raise Unmeasurable('docs/extraction.md has no table row "WCXB, all", which the plot needs')
    return dict(zip(("Stylo", "Trafilatura", "Resiliparse"), map(float, re.findall(r"0\.\d+", row[0])), strict=True))


def draw(milliseconds: dict[str, float], path: Path = PLOT) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    panels = [
        ("Word F1 on WCXB (higher is better)", cross_validated(), "%.3f"),
        ("Median time a page (lower is better)", {name: milliseconds[key] for key, name in TIMES.items()}, "%.1f ms"),
    ]
    with rc_context({"font.size": 11, "text.color": INK, "ytick.labelcolor": INK, "svg.hashsalt": "stylo"}):
        figure = Figure(figsize=(9.5, 2.2), layout="constrained")
        for panel, (title, values, style) in zip(figure.subfigures(1, 2), panels, strict=True):
            axes, colours = panel.subplots(), [OURS if name.startswith("Stylo") else THEIRS for name in values]
            bars = axes.barh(list(values), list(values.values()), height=0.62, color=colours)
            axes.bar_label(bars, fmt=style, padding=5, fontweight="bold")
            axes.set(xlim=(0, 1.3 * max(values.values())), ylim=(len(TIMES) - 0.5, -0.5), xticks=[], frame_on=False)
            axes.tick_params(length=0, pad=8)
            panel.suptitle(title, fontweight="bold", fontsize=11)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, transparent=True, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
