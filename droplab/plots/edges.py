"""Labels that stay inside a panel, and flags at its edge for what has left it."""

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
_VIEW = Bbox.unit().padded(1e-6)
_PLATE = {"fc": "white", "alpha": 0.8, "lw": 0, "pad": 1}
_GAP = np.array([24, 8])  # pixels between a point and its tag
_INSET = 26  # pixels at the edge, where an arrowhead may stand


def tag(ax: Panel, x: float, y: float, text: str, ha: str = "left", va: str = "bottom") -> None:
    """Plain text beside a point, moved as needed to be inside the panel and clear of other text."""
    gap = _GAP * np.array([1 if ha == "left" else -1, 1 if va == "bottom" else -1]) / ax.bbox.size
    _place(ax, _shares(ax, [[x, y]])[0] + gap, Text(text=text, ha=ha, va=va, parse_math=False))


def flag(ax: Panel, mark: Artist) -> None:
    """Point from the edge to a mark that is out of view, and name it there if the legend does.

    A mark with no numbers but NaN does not exist at this setting, so it leaves the legend.
    """
    name = "" if str(mark.get_label()).startswith("_") else str(mark.get_label())
    if not (name or mark.get_gid() == LANDMARK) or not len(points := _points(ax, mark)):
        return
    if not len(points := points[~np.isnan(points).any(axis=1)]):
        mark.set_label("")
        return
    shares = _shares(ax, points)
    beyond = shares - shares.clip(*_VIEW.intervalx)
    is_out = beyond.any(axis=1)
    if isinstance(mark, Line2D) and mark.get_gid() == LANDMARK:
        for share, gap in zip(shares[is_out], beyond[is_out], strict=True):
            x, y = share.clip(0.018, 0.982)
            arrow = Line2D([x], [y], marker="^v><"[_side(gap)], color=mark.get_color())
            arrow.set(transform=ax.transAxes, ms=9, zorder=7, mew=mark.get_markeredgewidth())
            arrow.set(mfc=mark.get_markerfacecolor(), mec=mark.get_markeredgecolor())
            ax.add_artist(arrow)
    is_dots = isinstance(mark, Line2D) and mark.get_linestyle() == "None"
    if not name or not is_out.all():
        return
    if not is_dots and Path(shares).intersects_bbox(_VIEW, filled=isinstance(mark, Polygon)):
        return
    nearest = np.abs(beyond).sum(axis=1).argmin()
    words = f"{'↑↓→←'[_side(beyond[nearest])]} {name}"
    if ax.get_yscale() == "log" and not points[:, 1].any():
        words += ": 0"
    _place(ax, shares[nearest], Text(text=words, ha="center", va="center"))


def _points(ax: Panel, mark: Artist) -> Array:
    if isinstance(mark, LineCollection):
        return np.concatenate([path.vertices for path in mark.get_paths()] or [np.empty((0, 2))])
    if isinstance(mark, Line2D | Polygon) and mark.get_transform() == ax.transData:
        return np.asarray(mark.get_path().vertices)
    return np.empty((0, 2))


def _shares(ax: Panel, points: ArrayLike) -> Array:
    """Points as shares of the panel's width and height."""
    return ax.transLimits.transform(ax.transScale.transform(points)).clip(-1e6, 1e6)


def _side(beyond: Array) -> int:
    """Above, below, right or left."""
    return int(np.argmax([beyond[1], -beyond[1], beyond[0], -beyond[0]]))


def _place(ax: Panel, share: Array, text: Text) -> None:
    taken = [other.get_window_extent().padded(4) for other in ax.texts]
    text.set(position=share.clip(0, 1), transform=ax.transAxes, in_layout=False)
    text.set(size=10, color=INK, bbox=_PLATE, zorder=4.5)
    find_fonts(text)
    box, panel = ax.add_artist(text).get_window_extent(), ax.bbox.padded(-_INSET)
    shift = np.clip(0, np.subtract(panel.min, box.min), np.subtract(panel.max, box.max))
    places = (box.translated(*shift + [0, rise]) for rise in sorted(range(-400, 400, 8), key=abs))
    inside = (place for place in places if panel.y0 - 1 < place.y0 < place.y1 < panel.y1 + 1)
    moved = next((place for place in inside if not place.count_overlaps(taken)), box)
    x, y = text.get_position() + np.subtract(moved.min, box.min) / ax.bbox.size
    text.set_position((x, y))
