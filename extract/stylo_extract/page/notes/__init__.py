"""Footnotes: which marks cite which notes, and reading each note at its mark."""
