"""Saving a figure with a line of small print under it."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from droplab.plots.style import INK

_LETTERS_PER_INCH = 14


def save_with_footer(figure: Figure, footer: str, path: Any, format: str | None) -> None:
    """The saved page grows to hold the footer. The figure itself is left as it was."""
    unbroken = footer.replace(" = ", "\N{NBSP}=\N{NBSP}")
    lines = textwrap.fill(unbroken, int(_LETTERS_PER_INCH * figure.get_figwidth()))
    lines = lines.replace("\N{NBSP}", " ")
    text = figure.text(0.015, 0, lines, va="top", size=9, color=INK, parse_math=False)
    canvas: Any = figure.canvas
    pixels = canvas.copy_from_bbox(figure.bbox)
    try:
        figure.savefig(path, format=format, bbox_inches="tight")
    finally:
        text.remove()
        canvas.draw()  # saving a PNG leaves the canvas at the page's size
        canvas.restore_region(pixels)
