"""Plots that pick one or two features out of many."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plots.names import shorten
from droplab.plots.plot import Plot, V
from droplab.plots.style import Panel
from droplab.plots.view import follow, follow_equally
from droplab.plumbing.arguments import Array

_LONGEST_LABEL = 36  # letters that fit along a panel


class FeaturePlot(Plot[V]):
    """`x` and `y` name the features to draw, by default the first two.

    `standardised` says that the problem's columns were scaled to unit variance.
    """

    wording = "coefficient of {}"  #: of an axis of the first panel, which is their plane

    def __init__(
        self,
        data: xr.Dataset,
        x: str | None = None,
        y: str | None = None,
        standardised: bool = False,
    ) -> None:
        self.features: list[str] = data.feature.values.tolist()
        chosen = [x, y or x] if x else self.features[:2]
        #: Of the chosen features. There is only one if both menus name the same.
        self.places = [self.features.index(name) for name in dict.fromkeys(chosen)]
        self.unit = "\n(per standard deviation)" if standardised else ""  #: ends an axis's label
        super().__init__(data)

    def pair(self, vectors: ArrayLike) -> Array:
        """The two chosen features, moved to the first axis. A lone feature is paired with 0."""
        chosen = np.moveaxis(np.asarray(vectors)[..., self.places], -1, 0)
        return chosen if len(chosen) == 2 else np.concatenate([chosen, np.zeros_like(chosen)])

    def xy(self, vectors: ArrayLike) -> tuple[Array, Array]:
        x, y = self.pair(vectors)
        return x, y

    def block(self, matrix: ArrayLike) -> Array:
        """The 2 × 2 block of the chosen features."""
        return self.pair(self.pair(matrix))

    def short(self, place: int, letters: int = 18) -> str:
        """A feature's name, cut to so many letters in a way that tells it from the others."""
        return shorten(self.features[place], letters, self.features)

    def frame(self, v: V, *axes: Panel) -> None:
        """Name the plane's axes after the chosen features."""
        ax = axes[0]
        letters = _LONGEST_LABEL - len(self.wording)
        labels = [self.wording.format(self.short(j, letters)) + self.unit for j in self.places]
        ax.set_xlabel(labels[0], parse_math=False)
        if len(labels) > 1:
            ax.set_ylabel(labels[1], parse_math=False)
        else:
            ax.set(yticks=[], ylim=(-1, 1))

    def keep_in_view(self, ax: Panel, *vectors: ArrayLike, equal: bool = True) -> None:
        """Have the plane follow these vectors, each with the features along its last axis."""
        x, y = np.column_stack([self.pair(each).reshape(2, -1) for each in vectors])
        if len(self.places) == 1:
            follow(ax.xaxis, x)
        elif equal:
            follow_equally(ax, x, y)
        else:
            follow(ax.xaxis, x)
            follow(ax.yaxis, y)
