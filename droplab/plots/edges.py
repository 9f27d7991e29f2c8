"""Labels that stay inside a panel, and flags at its edge for what has left it."""

from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from droplab.plots.fonts import find_fonts
from droplab.plots.style import INK, Panel
from droplab.plumbing.arguments import Array

LANDMARK = "landmark"  #: the `gid` of points that each get an arrowhead when out of view
_VIEW = Bbox.unit().padded(1e-6)  # so that rounding puts nothing on the edge out of view
_PLATE = {"fc": "white", "alpha": 0.8, "lw": 0, "pad": 1}
_GAP = (24, 8)  # pixels between a point and its tag, across and up
_INSET = 26  # pixels at the edge, where an arrowhead may stand
_ARROWHEAD_INSET = 0.018  # as a share of the panel, so that all of it shows
#: Pixels by which a text may move up or down to get clear of another, the least first.
_RISES = sorted(range(-400, 400, 8), key=abs)
_ARROWHEADS = {"above": "^", "below": "v", "right": ">", "left": "<"}
_ARROWS = {"above": "↑", "below": "↓", "right": "→", "left": "←"}


def tag(ax: Panel, x: float, y: float, text: str, ha: str = "left", va: str = "bottom") -> None:
    """Plain text beside a point, moved as needed to be inside the panel and clear of other text."""
    away = np.array([1 if ha == "left" else -1, 1 if va == "bottom" else -1])
    beside = _shares(ax, [[x, y]])[0] + away * _GAP / ax.bbox.size
    _place(ax, beside, Text(text=text, ha=ha, va=va, parse_math=False))


def flag(ax: Panel, mark: Artist) -> None:
    """Point from the edge to a mark that is out of view, and name it there if the legend does.

    A mark with no numbers but NaN does not exist at this setting, so it leaves the legend.
    """
    name = _legend_name(mark)
    is_landmark = mark.get_gid() == LANDMARK
    if not name and not is_landmark:
        return
    points = _points(ax, mark)
    if len(points) == 0:  # a key to the colours
        return
    points = points[~np.isnan(points).any(axis=1)]
    if len(points) == 0:
        mark.set_label("")
        return
    shares = _shares(ax, points)
    is_out = _beyond(shares).any(axis=1)
    if is_landmark:
        for share in shares[is_out]:
            _arrowhead(ax, cast(Line2D, mark), share)
    if name and is_out.all() and not _crosses_view(mark, shares):
        is_zero = ax.get_yscale() == "log" and not points[:, 1].any()
        _name_at_edge(ax, f"{name}: 0" if is_zero else name, shares)


def _legend_name(mark: Artist) -> str:
    label = str(mark.get_label())
    return "" if label.startswith("_") else label  # as matplotlib labels a nameless mark


def _arrowhead(ax: Panel, mark: Line2D, share: Array) -> None:
    x, y = share.clip(_ARROWHEAD_INSET, 1 - _ARROWHEAD_INSET)
    arrow = Line2D([x], [y], marker=_ARROWHEADS[_side(share)], ms=9, color=mark.get_color())
    # A hollow point means something else than a filled one.
    arrow.set_markerfacecolor(mark.get_markerfacecolor())
    arrow.set(mec=mark.get_markeredgecolor(), mew=mark.get_markeredgewidth())
    arrow.set(transform=ax.transAxes, zorder=7)
    ax.add_artist(arrow)


def _crosses_view(mark: Artist, shares: Array) -> bool:
    """A line or an area can be in view though none of its points is."""
    if isinstance(mark, Line2D) and mark.get_linestyle() == "None":
        return False
    return Path(shares).intersects_bbox(_VIEW, filled=isinstance(mark, Polygon))


def _name_at_edge(ax: Panel, name: str, shares: Array) -> None:
    nearest = shares[np.abs(_beyond(shares)).sum(axis=1).argmin()]
    _place(ax, nearest, Text(text=f"{_ARROWS[_side(nearest)]} {name}", ha="center", va="center"))


def _points(ax: Panel, mark: Artist) -> Array:
    if isinstance(mark, LineCollection):
        return np.concatenate([path.vertices for path in mark.get_paths()] or [np.empty((0, 2))])
    if isinstance(mark, Line2D | Polygon) and mark.get_transform() == ax.transData:
        return np.asarray(mark.get_path().vertices)
    return np.empty((0, 2))


def _shares(ax: Panel, points: ArrayLike) -> Array:
    """Points as shares of the panel's width and height."""
    return ax.transLimits.transform(ax.transScale.transform(points)).clip(-1e6, 1e6)


def _beyond(shares: Array) -> Array:
    """How far each lies outside the panel, across and up; 0 if it is inside."""
    return shares - shares.clip(*_VIEW.intervalx)


def _side(share: Array) -> str:
    """The side of the panel that a point lies furthest beyond."""
    across, up = _beyond(share)
    distances = {"above": up, "below": -up, "right": across, "left": -across}
    return max(distances, key=lambda side: distances[side])


def _place(ax: Panel, share: Array, text: Text) -> None:
    """Add the text at the free place that is nearest to this one."""
    taken = [other.get_window_extent().padded(4) for other in ax.texts]
    text.set(position=share.clip(0, 1), transform=ax.transAxes, in_layout=False)
    text.set(size=10, color=INK, bbox=_PLATE, zorder=4.5)
    find_fonts(text)
    box = ax.add_artist(text).get_window_extent()
    free = _free_place(box, ax.bbox.padded(-_INSET), taken)
    x, y = text.get_position() + np.subtract(free.min, box.min) / ax.bbox.size
    text.set_position((x, y))


def _free_place(box: Bbox, room: Bbox, taken: list[Bbox]) -> Bbox:
    """The box moved into the room, then up or down until it is clear. Failing that, it stays."""
    across, up = np.clip(0, np.subtract(room.min, box.min), np.subtract(room.max, box.max))
    for rise in _RISES:
        place = box.translated(across, up + rise)
        is_inside = room.y0 - 1 < place.y0 < place.y1 < room.y1 + 1
        if is_inside and not place.count_overlaps(taken):
            return place
    return box
