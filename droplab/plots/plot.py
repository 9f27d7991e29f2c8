"""A plot in two parts: a frame that is drawn once, and data that are blitted onto it."""

import io
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from droplab.plots.style import figure

#: A dataset's variables and attributes as plain arrays, which are far quicker to reach.
Values = SimpleNamespace


class Plot:
    """The picture of a dataset. A subclass fits the `frame`, `draw`s the data and `describe`s them.

    `x` and `y` name the features to draw, by default the first two. The frame stays as it was
    fitted to the first dataset, whatever `update` is given later.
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
        self.figure, self.axes = figure(
            *self.panels, alt=self.alt, height=self.height, columns=self.columns
        )
        self._canvas = cast(Any, self.figure.canvas)
        self.frame(_values(data), *self.axes)
        for ax in self.axes:
            ax.set_autoscale_on(False)
        self._frame = set(self._artists())
        drawn = self._add(data)
        self.legend()
        for artist in drawn:
            artist.remove()
        self._canvas.draw()
        self.figure.set_layout_engine("none")
        self._frame = set(self._artists())
        self._background = self._canvas.copy_from_bbox(self.figure.bbox)
        self.update(data)

    def frame(self, v: Values, *axes: Any) -> None:
        raise NotImplementedError

    def draw(self, v: Values, *axes: Any) -> None:
        raise NotImplementedError

    def describe(self, v: Values) -> str:
        raise NotImplementedError

    def legend(self) -> None:
        """Under each panel, where no data can ever cover it."""
        for ax, columns in zip(self.axes, self.legend_columns, strict=True):
            if ax.get_legend_handles_labels()[0]:
                ax.legend(
                    loc="upper left",
                    bbox_to_anchor=(0, 0),
                    bbox_transform=offset_copy(ax.transAxes, self.figure, -0.3, -0.5),
                    borderaxespad=0,
                    ncols=columns,
                )

    def update(self, data: xr.Dataset) -> None:
        """Show another dataset on the same frame."""
        for artist in set(self._artists()) - self._frame:
            artist.remove()
        self._canvas.restore_region(self._background)
        for artist in sorted(self._add(data), key=lambda artist: artist.zorder):
            self.figure.draw_artist(artist)
        self.sentence = self.describe(_values(data))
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

    def plane(self, ax: Axes, *points: Any, margin: float = 0.15, wording: str = "{}") -> None:
        """Name the axes after the chosen features, and make room for these pairs."""
        x, y = np.column_stack([np.reshape(point, (2, -1)) for point in points])
        ax.set(xlim=span(x, margin), ylim=span(y, margin))
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel(wording.format(self.names[0]), parse_math=False)
        if len(self.names) > 1:
            ax.set_ylabel(wording.format(self.names[1]), parse_math=False)
        else:
            ax.set(yticks=[], ylim=(-1, 1))

    def _artists(self) -> list[Any]:
        return [artist for ax in self.axes for artist in ax.get_children()]

    def _add(self, data: xr.Dataset) -> list[Any]:
        self.draw(_values(data), *self.axes)
        return [artist for artist in self._artists() if artist not in self._frame]


def span(values: Any, margin: float = 0.1) -> tuple[float, float]:
    """Limits that hold the finite values, with a margin."""
    finite = np.extract(np.abs(values) < 1e150, values)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    room = margin * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    return low - room, high + room


def _values(data: xr.Dataset) -> Values:
    v = Values(**data.attrs | {str(name): a.values[()] for name, a in data.variables.items()})
    if "now" in data.coords:
        v.k = int(np.searchsorted(v.step, v.now))
        v.past = slice(v.k + 1)
    return v
