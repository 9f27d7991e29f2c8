"""What a panel's legend ought to show, so that a plot can tell when it is out of date."""

from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

#: All that a legend copies from a mark. Each kind of mark has only some of these.
_LOOK = (
    "alpha",
    "color",
    "edgecolor",
    "facecolor",
    "hatch",
    "linestyle",
    "linewidth",
    "marker",
    "markeredgecolor",
    "markeredgewidth",
    "markerfacecolor",
    "markersize",
)


class Entry(NamedTuple):
    """A line of a legend. Two are equal if they would be drawn alike."""

    name: str
    kind: type
    look: dict[str, object]


def entries(ax: Axes) -> list[Entry]:
    marks, names = ax.get_legend_handles_labels()
    return [Entry(name, type(mark), _look(mark)) for mark, name in zip(marks, names, strict=True)]


def _look(mark: Artist) -> dict[str, object]:
    look = {}
    for feature in _LOOK:
        if hasattr(mark, f"get_{feature}"):
            value = getattr(mark, f"get_{feature}")()
            look[feature] = value.tolist() if isinstance(value, np.ndarray) else value
    return look
