"""The look that every figure of the book shares."""

import base64
import io
import math
import re
import textwrap
from os import PathLike
from types import MappingProxyType
from typing import Any, BinaryIO, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.legend import Legend
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from PIL import Image

from droplab.plots.fonts import find_fonts

#: One colour for each role, mostly from the colour-blind-safe palettes of Okabe and Ito and of Tol.
COLORS = MappingProxyType(
    {
        "truth": "#000000",
        "target": "#D55E00",
        "ols": "#009E73",
        "iterates": "#2B8CCB",
        "theory": "#16305B",
        "bound": "#882255",
        "ridge": "#8447C9",
        "average": "#CC79A7",
        "shared": "#2B8CCB",
        "per_row": "#AA4499",
        "simplified": "#8A8A1E",
        "muted": "#8B929C",
        "amber": "#E69F00",
    }
)
INK = "#2A2F36"
DENSITY = 2  # picture pixels for each pixel of the page, as on a dense screen
_TITLE_LETTERS_PER_INCH = 11.2
_FOOTER_LETTERS_PER_INCH = 14
_BESIDE_PANEL = 0.85  # inches of a column that the vertical axis's labels take
_CYCLE = ("iterates", "target", "ols", "ridge", "average", "theory", "simplified", "bound", "muted")
_LOOK: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": COLORS["muted"],
    "axes.facecolor": "white",
    "axes.formatter.limits": (-4, 5),
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=[COLORS[role] for role in _CYCLE]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10.5,
    "grid.color": "#EDEDED",
    "legend.columnspacing": 1.2,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "text.color": INK,
}


class Panel(Axes):
    """Axes whose title and legend have the book's look, with no change to global settings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.following: set[Axis] = set()  #: the axes that have been fitted to a subject
        self.heading = self.set_title("", loc="left", size=10.5, weight="bold", color=INK)

    def retitle(self, title: str) -> None:
        """Give the panel a title in the book's look, wrapped to its width."""
        spec = cast(SubplotSpec, self.get_subplotspec())
        widths = np.array(spec.get_gridspec().get_width_ratios())
        column = spec.colspan[0]
        inches = cast(Figure, self.figure).get_figwidth() * widths[column] / sum(widths)
        self.heading.set_text(_wrap(title, int(_TITLE_LETTERS_PER_INCH * (inches - _BESIDE_PANEL))))

    def legend(self, *args: Any, **kwargs: Any) -> Legend:
        with mpl.rc_context(_LOOK):
            return super().legend(*args, **kwargs)


class BookFigure(Figure):
    """A figure that shows itself in a notebook as a small, sharp PNG with alt text."""

    alt = ""
    canvas: FigureCanvasAgg

    def find_fonts(self) -> None:
        """Give every text fonts that hold its letters."""
        for ax in self.axes:
            for axis in (ax.xaxis, ax.yaxis):
                if axis.have_units():  # names along an axis, which it writes out only when asked
                    axis.get_ticklabels()
        for text in self.findobj(Text):
            find_fonts(text)

    def draw(self, renderer: RendererBase) -> None:
        self.find_fonts()
        super().draw(renderer)

    def save(self, footer: str, path: str | PathLike[str] | BinaryIO, format: str | None) -> None:
        """The saved page grows to hold a line of small print. The figure is left as it was."""
        unbroken = footer.replace(" = ", "\N{NBSP}=\N{NBSP}")
        letters = int(_FOOTER_LETTERS_PER_INCH * self.get_figwidth())
        lines = textwrap.fill(unbroken, letters).replace("\N{NBSP}", " ")
        text = self.text(0.015, 0, lines, va="top", size=9, color=INK, parse_math=False)
        pixels = self.canvas.copy_from_bbox(self.bbox)
        try:
            self.savefig(path, format=format, bbox_inches="tight")
        finally:
            text.remove()
            self.canvas.draw()  # saving a PNG leaves the canvas at the page's size
            self.canvas.restore_region(pixels)

    def release(self) -> None:
        """Give the pixels' memory back now. Python would let a dozen old figures pile up first."""
        RendererAgg.__init__(self.canvas.get_renderer(), 1, 1, self.dpi)  # every text holds it
        FigureCanvasAgg(self)

    def pixels(self) -> Image.Image:
        """What the canvas holds now, without a copy."""
        size = self.canvas.get_width_height()
        return Image.frombuffer("RGBX", size, self.canvas.buffer_rgba(), "raw", "RGBX", 0, 1)

    def bundle(self) -> tuple[dict[str, str], dict[str, dict]]:
        """What the canvas holds now, as a notebook's output and its metadata."""
        picture = self.pixels().convert("RGB")
        file = io.BytesIO()
        picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(file, "png")
        png = base64.b64encode(file.getvalue()).decode()
        described = {"width": picture.width // DENSITY, "alt": self.alt}
        return {"image/png": png, "text/plain": "<Figure>"}, {"image/png": described}

    def _ipython_display_(self) -> None:  # outranks the formatter that pyplot registers
        from IPython.display import display

        own = self.canvas
        FigureCanvasAgg(self).draw()  # on a spare canvas, since a notebook keeps what it has shown
        data, metadata = self.bundle()
        display(data, metadata=metadata, raw=True)
        self.release()
        self.set_canvas(own)


def figure(
    *panels: tuple[str, str, str], alt: str = "", height: float = 3.7, columns: int | None = None
) -> tuple[BookFigure, np.ndarray]:
    """A figure in the book's look, and an array of its axes, one for each panel.

    A panel is (title, x label, y label); a long title is wrapped. Panels stand in one row, or in
    rows of `columns`, each `height` inches high. `alt` is the alt text, by default the titles.
    Pyplot never sees the figure: make it a cell's last expression to show it.

    >>> fig, (ax,) = figure(("The error falls", "step k", "error"))
    >>> _ = ax.plot([4, 2, 1], color=COLORS["theory"])
    >>> fig.alt
    'The error falls'
    """
    if not panels:
        raise ValueError("figure needs one or more panels, each (title, x label, y label).")
    columns = columns or len(panels)
    rows = math.ceil(len(panels) / columns)
    width = 8.6 if columns > 1 else 6.2  # inches; the first fills a notebook's column
    with mpl.rc_context(_LOOK):
        fig = BookFigure((width, height * rows), 100 * DENSITY, facecolor="white")
        fig.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
        FigureCanvasAgg(fig)
        grid = fig.add_gridspec(rows, columns)
        for place, (title, xlabel, ylabel) in enumerate(panels):
            ax = Panel(fig, grid[place], xlabel=xlabel, ylabel=ylabel)
            fig.add_subplot(ax)
            ax.retitle(title)
            ax.tick_params(which="both", color=COLORS["muted"], labelcolor=INK, labelsize=10)
    fig.alt = alt or ". ".join(title for title, _, _ in panels)
    return fig, np.array(fig.axes)


def _wrap(title: str, letters: int) -> str:
    """Break a title into lines, never inside a formula, which counts as about a third as long."""
    if "\n" in title:
        return title
    text = ""
    used = 0  # of the last line, with a space before each word
    for word in re.findall(r"(?:\$[^$]*\$|\S)+", title):
        length = 1 + (len(word) // 3 if "$" in word else len(word))
        if used + length <= letters + 1:
            text += f" {word}"
            used += length
        else:
            text += f"\n{word}"
            used = length
    return text.strip()
