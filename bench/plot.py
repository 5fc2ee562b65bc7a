"""The README's plot: time against quality, beside the peers."""

import re
from pathlib import Path
from statistics import mean

import turbohtml

from bench.model.wcxb import development_split
from bench.report import Unmeasurable

DOCS = Path(__file__).parents[1] / "docs"
PLOT = DOCS / "images/benchmarks.svg"
# The background is clear, and these can be read on both white and black.
INK = "#737b86"
OURS = "#2f81f7"
THEIRS = "#9aa3ad"
LABELS = {
    "main-content-only": "Stylo, main-content-only",
    "trafilatura": "Trafilatura",
    "resiliparse": "Resiliparse (plain text)",
    "turbohtml": "turbohtml (the whole page)",
}


def cross_validated() -> dict[str, float]:
    """As recorded in the manual. The shipped model was trained on these pages, so scoring it here would flatter it."""
    manual = (DOCS / "extraction.md").read_text("utf-8")
    if not (row := re.search(r"^\| \*\*WCXB, all.*", manual, re.M)):
        raise Unmeasurable('docs/extraction.md has no table row "WCXB, all", which the plot needs')
    scores = map(float, re.findall(r"0\.\d+", row[0]))
    return dict(zip(("main-content-only", "trafilatura", "resiliparse"), scores, strict=True))


def whole_page_f1(wcxb: Path) -> float:
    """The score of turbohtml, which selects nothing, on the same pages as the others."""
    samples = development_split(wcxb)
    return mean(sample.score(turbohtml.parse(sample.html(), encoding="utf-8").to_text()) for sample in samples)


def draw(milliseconds: dict[str, float], scores: dict[str, float], path: Path = PLOT) -> None:
    """The default profile keeps more than WCXB's references on purpose, so it has a time and no score."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    inked = dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK)
    with rc_context({"font.size": 11, "svg.hashsalt": "stylo", **inked}):
        figure = Figure(figsize=(8, 3.6), layout="constrained")
        axes = figure.subplots()
        for name, label in LABELS.items():
            point = milliseconds[name], scores[name]
            colour = OURS if label.startswith("Stylo") else THEIRS
            axes.scatter(*point, s=70, color=colour)
            text = f"{label}\n{point[0]:.1f} ms, F1 {point[1]:.3f}"
            above = 8 if colour == OURS else -32
            axes.annotate(text, point, xytext=(0, above), textcoords="offset points", ha="center", fontsize=10)
        known = milliseconds["known"]
        bottom = min(scores.values()) - 0.1
        axes.vlines(known, bottom, bottom + 0.14, color=OURS, linestyles="dashed")
        text = f"Stylo, default profile,\nknown layout: {known:.1f} ms"
        axes.annotate(text, (known, bottom), xytext=(6, 8), textcoords="offset points", fontsize=10)
        times = [milliseconds[name] for name in LABELS]
        axes.set(xscale="log", xlim=(min(times) / 2, max(times) * 2), ylim=(bottom, 1))
        axes.set(xlabel="Median milliseconds a page (lower is better)", ylabel="Word F1 on WCXB (higher is better)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, transparent=True, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
