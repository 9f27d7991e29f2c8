"""A plot in two parts: a frame that is drawn once, and data that are blitted onto it."""

import io
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.gridspec import GridSpec
from matplotlib.layout_engine import LayoutEngine
from matplotlib.transforms import Bbox, offset_copy

from droplab.plots.edges import flag
from droplab.plots.legends import Entry, entries
from droplab.plots.style import Panel, figure
from droplab.plots.values import Values
from droplab.plumbing.arguments import Array

V = TypeVar("V", bound=Values)
_SPARE = 12  # pixels of the padding around a panel that longer labels may take


class _PanelState(NamedTuple):
    """All that `draw` can change in a panel's frame."""

    title: str
    limits: tuple[float, ...]
    legend: list[Entry]


class Plot(Generic[V]):
    """The picture of a dataset. A subclass sets up the `frame`, `draw`s data and `describe`s them.

    `frame` runs once, and `draw` at every move. Besides adding marks, `draw` may retitle a panel
    and have its axes follow the subject. The frame is drawn again only when that changes a title,
    a limit or a legend. Whatever a legend names and a panel does not show is flagged at its edge.
    """

    reads: type[V]  #: declares what it takes from the dataset
    panels: tuple[tuple[str, str, str], ...]
    alt: ClassVar[str]
    height: ClassVar[float] = 4.2
    widths: ClassVar[tuple[float, ...] | None] = None  #: of the panels, if they differ
    legend_columns: ClassVar[tuple[int, ...]] = (2, 2)

    def __init__(self, data: xr.Dataset) -> None:
        self.figure, axes = figure(*self.panels, alt=self.alt, height=self.height)
        self.axes: list[Panel] = list(axes)
        cast(GridSpec, self.axes[0].get_gridspec()).set_width_ratios(self.widths)
        self.frame(self.reads(data), *self.axes)
        for ax in self.axes:
            ax.set_autoscale_on(False)
        self._layout = cast(LayoutEngine, self.figure.get_layout_engine())
        self.figure.set_layout_engine("none")
        self._frame = set(self._artists())
        self._shown: list[_PanelState] = []  # in the saved background
        self._listed: list[list[Entry]] = []  # in the legends
        self._room: Array | None = None  # the `_overhangs` that the layout allows
        self.update(data)

    def frame(self, v: V, *axes: Panel) -> None:
        """Whatever is the same at every setting."""

    def draw(self, v: V, *axes: Panel) -> None:
        raise NotImplementedError

    def describe(self, v: V) -> str:
        raise NotImplementedError

    def legend(self) -> None:
        """Under each panel, where no data can ever cover it."""
        for ax, columns in zip(self.axes, self.legend_columns, strict=True):
            ax.legend_ = None
            # Clear of the ticks and of each line of the axis's label.
            inches_below = 0.5 + 0.17 * ax.get_xlabel().count("\n")
            if ax.get_legend_handles_labels()[0]:
                ax.legend(
                    loc="upper left",
                    bbox_to_anchor=(0, 0),
                    bbox_transform=offset_copy(ax.transAxes, self.figure, -0.3, -inches_below),
                    borderaxespad=0,
                    ncols=columns,
                )

    def update(self, data: xr.Dataset) -> None:
        """Show another dataset."""
        v = self.reads(data)
        marks = self._mark(v)
        if self._state() != self._shown:
            marks = self._reframe(v, marks)
        self.figure.canvas.restore_region(self._background)
        for mark in sorted(marks, key=lambda mark: mark.zorder):
            self.figure.draw_artist(mark)
        self.sentence = self.describe(v)
        self.figure.alt = f"{self.alt} {self.sentence}"

    def jpeg(self) -> bytes:
        """The live picture: at this density it looks as a PNG does, and is far quicker to make."""
        file = io.BytesIO()
        self.figure.pixels().save(file, "jpeg", quality=90, subsampling=0)
        return file.getvalue()

    def _artists(self) -> list[Artist]:
        """Everything on the panels but their legends."""
        return [art for ax in self.axes for art in ax.get_children() if art is not ax.legend_]

    def _marks(self) -> list[Artist]:
        return [artist for artist in self._artists() if artist not in self._frame]

    def _mark(self, v: V) -> list[Artist]:
        """Put these values' marks in place of the last ones."""
        for mark in self._marks():
            mark.remove()
        self.draw(v, *self.axes)
        named = set()
        for mark in self._marks():
            if (mark.axes, mark.get_label()) in named:
                mark.set_label("")  # the first of its kind stands for it
            flag(cast(Panel, mark.axes), mark)
            named.add((mark.axes, mark.get_label()))
        return self._marks()

    def _state(self) -> list[_PanelState]:
        return [_PanelState(ax.get_title("left"), ax.axis(), entries(ax)) for ax in self.axes]

    def _reframe(self, v: V, marks: list[Artist]) -> list[Artist]:
        """Draw the frame again. The layout is slow, so it waits until the words outgrow it."""
        listed = [entries(ax) for ax in self.axes]
        if listed != self._listed:
            self.legend()
            self._listed = listed
        if self._shown:
            self._draw_without(marks)
        for _ in range(2):  # a layout can change the ticks, whose labels may then need another
            if self._room is not None and (self._overhangs() <= self._room).all():
                break
            marks = self._lay_out(v, marks)
        self._background = self.figure.canvas.copy_from_bbox(self.figure.bbox)
        self._shown = self._state()
        return marks

    def _lay_out(self, v: V, marks: list[Artist]) -> list[Artist]:
        """Size the panels to suit their words, and give the marks for those sizes."""
        for mark in marks:
            mark.set_in_layout(False)
        self.figure.find_fonts()
        self._layout.execute(self.figure)
        marks = self._mark(v)
        self._draw_without(marks)
        room = self._overhangs() + _SPARE
        room[0, 0] = min(room[0, 0], self.axes[0].bbox.x0)  # the first panel's left is the page's
        self._room = room
        return marks

    def _overhangs(self) -> Array:
        """How far each panel's words reach past its four sides, as they were last drawn."""
        found = []
        for ax in self.axes:
            words = [ax.heading, ax.legend_, ax.yaxis.label if ax.axison else None]
            box = Bbox.union([ax.bbox, *(each.get_window_extent() for each in words if each)])
            found.append(np.abs(np.subtract(box.extents, ax.bbox.extents)))
        return np.array(found)

    def _draw_without(self, marks: list[Artist]) -> None:
        for mark in marks:
            mark.set_animated(True)  # which a drawing of the whole canvas passes over
        self.figure.canvas.draw()
        for mark in marks:
            mark.set_animated(False)
