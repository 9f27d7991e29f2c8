"""The book's figures: one look, and one colour for each role."""

from droplab.plots.style import COLORS, figure

__all__ = ["COLORS", "figure"]
