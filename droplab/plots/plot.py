"""A plot in two parts: a frame that is drawn once, and data that are blitted onto it."""

import io
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox, offset_copy

from droplab.plots.edges import flag
from droplab.plots.names import shorten
from droplab.plots.style import figure
from droplab.plots.view import follow, follow_equally, span

#: A dataset's variables and attributes as plain arrays, which are far quicker to reach.
Values = SimpleNamespace
_SPARE = 12  # pixels of the padding around a panel that longer labels may take


class Plot:
    """The picture of a dataset. A subclass sets up the `frame`, `draw`s data and `describe`s them.

    `frame` runs once, and `draw` at every move. Besides adding marks, `draw` may retitle a panel
    and have its axes follow the subject. The frame is drawn again only when that changes a title,
    a limit or a legend. Whatever a legend names and a panel does not show is flagged at its edge.

    `x` and `y` name the features to draw, by default the first two.
    """

    panels: tuple[tuple[str, str, str], ...]
    alt: ClassVar[str]
    height: ClassVar[float] = 4.2
    columns: ClassVar[int | None] = None
    legend_columns: ClassVar[tuple[int, ...]] = (2, 2)

    def __init__(self, data: xr.Dataset, x: str | None = None, y: str | None = None) -> None:
        features = data.feature.values.tolist() if "feature" in data.coords else []
        self.names = list(dict.fromkeys([x, y or x] if x else features[:2]))
        self._places = [features.index(name) for name in self.names]
        self._features = [str(name) for name in features]
        self.figure, self.axes = figure(
            *self.panels, alt=self.alt, height=self.height, columns=self.columns
        )
        self._canvas = cast(Any, self.figure.canvas)
        self.frame(_values(data), *self.axes)
        for ax in self.axes:
            ax.set_autoscale_on(False)
        self._layout = cast(Any, self.figure.get_layout_engine())
        self.figure.set_layout_engine("none")
        self._frame = set(self._artists())
        self._shown: list[tuple] = []
        self._named: list[list[str]] = []
        self._room = np.zeros(0)
        self.update(data)

    def frame(self, v: Values, *axes: Any) -> None:
        """Whatever is the same at every setting."""

    def draw(self, v: Values, *axes: Any) -> None:
        raise NotImplementedError

    def describe(self, v: Values) -> str:
        raise NotImplementedError

    def legend(self) -> None:
        """Under each panel, where no data can ever cover it."""
        for ax, columns in zip(self.axes, self.legend_columns, strict=True):
            ax.legend_ = None
            if ax.get_legend_handles_labels()[0]:
                ax.legend(
                    loc="upper left",
                    bbox_to_anchor=(0, 0),
                    bbox_transform=offset_copy(ax.transAxes, self.figure, -0.3, -0.5),
                    borderaxespad=0,
                    ncols=columns,
                )

    def update(self, data: xr.Dataset) -> None:
        """Show another dataset."""
        v = _values(data)
        marks = self._mark(v)
        if self._state() != self._shown:
            marks = self._reframe(v, marks)
        self._canvas.restore_region(self._background)
        for mark in sorted(marks, key=lambda mark: mark.zorder):
            self.figure.draw_artist(mark)
        self.sentence = self.describe(v)
        self.figure.alt = f"{self.alt} {self.sentence}"

    def jpeg(self) -> bytes:
        """The live picture: at this density it looks as a PNG does, and is far quicker to make."""
        file = io.BytesIO()
        self.figure.pixels().save(file, "jpeg", quality=90, subsampling=0)
        return file.getvalue()

    def pair(self, vectors: Any) -> Any:
        """The two chosen features, moved to the first axis. A lone feature is paired with 0."""
        chosen = np.moveaxis(np.asarray(vectors)[..., self._places], -1, 0)
        return np.concatenate([chosen, np.zeros_like(chosen)])[:2]

    def xy(self, vectors: Any) -> tuple[Any, Any]:
        x, y = self.pair(vectors)
        return x, y

    def block(self, matrix: Any) -> Any:
        """The 2 × 2 block of the chosen features."""
        return self.pair(self.pair(matrix))

    def short(self, place: int, letters: int = 18) -> str:
        """A feature's name, cut to so many letters in a way that tells it from the others."""
        return shorten(self._features[place], letters, self._features)

    def plane(self, ax: Axes, *points: Any, margin: float = 0.15, wording: str = "{}") -> None:
        """Name the axes after the chosen features, and make room for any pairs given."""
        if points:
            x, y = np.column_stack([np.reshape(point, (2, -1)) for point in points])
            ax.set(xlim=span(x, margin), ylim=span(y, margin))
            ax.locator_params(axis="x", nbins=5)
        labels = [wording.format(self.short(j, 36 - len(wording))) for j in self._places]
        ax.set_xlabel(labels[0], parse_math=False)
        if len(labels) > 1:
            ax.set_ylabel(labels[1], parse_math=False)
        else:
            ax.set(yticks=[], ylim=(-1, 1))

    def keep_in_view(self, ax: Axes, *vectors: Any, equal: bool = True) -> None:
        """Have a `plane` follow these vectors, each with the features along its last axis."""
        x, y = np.column_stack([self.pair(each).reshape(2, -1) for each in vectors])
        if equal and len(self.names) > 1:
            follow_equally(ax, x, y)
        else:
            for axis, values in [(ax.xaxis, x), (ax.yaxis, y)][: len(self.names)]:
                follow(axis, values)

    def _artists(self) -> list[Any]:
        """Everything on the panels but their legends."""
        return [art for ax in self.axes for art in ax.get_children() if art is not ax.legend_]

    def _marks(self) -> list[Any]:
        return [artist for artist in self._artists() if artist not in self._frame]

    def _mark(self, v: Values) -> list[Any]:
        """Put these values' marks in place of the last ones."""
        for mark in self._marks():
            mark.remove()
        self.draw(v, *self.axes)
        for mark in self._marks():
            flag(mark.axes, mark)
        return self._marks()

    def _names(self) -> list[list[str]]:
        return [ax.get_legend_handles_labels()[1] for ax in self.axes]

    def _state(self) -> list[tuple]:
        """All that `draw` can change in the frame."""
        panels = zip(self.axes, self._names(), strict=True)
        return [(ax.get_title("left"), ax.axis(), names) for ax, names in panels]

    def _reframe(self, v: Values, marks: list[Any]) -> list[Any]:
        """Draw the frame again. The layout is slow, so it waits until the words outgrow it."""
        if self._names() != self._named:
            self.legend()
            self._named = self._names()
        if self._shown:
            self._draw_without(marks)
        if not self._shown or (self._overhangs() > self._room).any():
            for mark in marks:
                mark.set_in_layout(False)
            self._layout.execute(self.figure)
            marks = self._mark(v)  # the panels have new sizes
            self._draw_without(marks)
            self._room = self._overhangs() + _SPARE
        self._background = self._canvas.copy_from_bbox(self.figure.bbox)
        self._shown = self._state()
        return marks

    def _overhangs(self) -> Any:
        """How far each panel's words reach past its four sides, as they were last drawn."""
        found = []
        for ax in self.axes:
            words = [ax.heading, ax.legend_, ax.axison and ax.yaxis.label]
            box = Bbox.union([ax.bbox, *(each.get_window_extent() for each in words if each)])
            found.append(np.abs(box.extents - ax.bbox.extents))
        return np.array(found)

    def _draw_without(self, marks: list[Any]) -> None:
        for mark in marks:
            mark.set_animated(True)  # which a drawing of the whole canvas passes over
        self._canvas.draw()
        for mark in marks:
            mark.set_animated(False)


def _values(data: xr.Dataset) -> Values:
    v = Values(**data.attrs | {str(name): a.values[()] for name, a in data.variables.items()})
    if "now" in data.coords:
        v.k = int(np.searchsorted(v.step, v.now))
        v.past = slice(v.k + 1)
    return v
