"""What a reader would find wrong with a figure's looks, judged from its pixels' coordinates."""

from itertools import combinations

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.transforms import Bbox


def place_labels(canvas):
    """What drawing a figure does to its geometry, with nothing painted."""
    canvas.renderer = canvas.get_renderer()
    for ax in canvas.figure.axes:
        ax.apply_aspect()
        ax.xaxis.get_tightbbox()
        ax.yaxis.get_tightbbox()


def ticks_of(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    return [text for place, text in ticks if low <= place <= high and text.get_text()]


def labels_of(ax):
    """Every piece of text that a panel shows, and its legend as one block."""
    texts = [*ax.texts, ax.heading]
    for axis in (ax.xaxis, ax.yaxis) * ax.axison:
        texts += [axis.label, *ticks_of(axis)]
    shown = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    return shown + ([("the legend", ax.get_legend().get_window_extent())] if ax.legend_ else [])


def crowding(figure):
    labels = [label for ax in figure.axes for label in labels_of(ax)]
    page = figure.bbox.padded(1)
    for text, box in labels:
        if not (page.contains(*box.min) and page.contains(*box.max)):
            yield f"{text!r} is clipped"
    corners = [(text, box.padded(-1).extents.tolist()) for text, box in labels]
    for (one, a), (other, b) in combinations(corners, 2):
        if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
            yield f"{one!r} overlaps {other!r}"
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis) * ax.axison:
            if len(axis.get_majorticklocs()) and len(ticks_of(axis)) < 2:
                yield f"an axis of {ax.get_title('left')!r} has no scale to read"


def pixels_of(ax, mark):
    if isinstance(mark, LineCollection):
        return [ax.transData.transform(path.vertices) for path in mark.get_paths()]
    return [mark.get_transform().transform(mark.get_path().vertices)]


def is_seen(ax, mark):
    """Whether a vertex, or for a line or an area a point along a side, lies in the panel."""
    for points in pixels_of(ax, mark):
        points = points.clip(-1e7, 1e7)
        if in_panel(ax, points).any():
            return True
        if not isinstance(mark, Line2D) or mark.get_linestyle() != "None":
            for side in zip(points, points[1:], strict=False):
                if np.isfinite(side).all() and _crosses(ax.bbox, *side):
                    return True
    return False


def _crosses(panel, start, end):
    along = start + np.linspace(0, 1, 50)[:, None] * (end - start)
    box = Bbox([np.minimum(start, end), np.maximum(start, end)])
    is_straight = min(box.size) < 1
    return box.overlaps(panel) and (is_straight or panel.count_contains(along) > 0)


def in_panel(ax, pixels):
    return ((pixels >= ax.bbox.min - 1) & (pixels <= ax.bbox.max + 1)).all(axis=-1)


def unseen(figure):
    """What a legend names, and its panel neither shows nor flags."""
    for ax in figure.axes:
        marks, names = ax.get_legend_handles_labels()
        listed = [text.get_text() for text in ax.legend_.get_texts()] if ax.legend_ else []
        if listed != names:
            yield f"the legend lists {listed} for the marks {names}"
        elif listed:
            yield from stale_symbols(ax.legend_.legend_handles, marks)
        for mark, name in zip(marks, names, strict=True):
            is_plain = isinstance(mark, Line2D | LineCollection | Polygon)
            if not is_plain or sum(map(len, pixels_of(ax, mark))) == 0:  # a key to the colours
                continue
            if is_seen(ax, mark) == (name in flagged(ax)):
                yield f"{name!r} is {'flagged in vain' if is_seen(ax, mark) else 'out of view'}"


def stale_symbols(symbols, marks):
    for symbol, mark in zip(symbols, marks, strict=True):
        shown, meant = look_of(symbol), look_of(mark)
        if not shown.items() >= meant.items():
            yield f"the legend shows {mark.get_label()!r} as {shown}, not {meant}"


def look_of(artist):
    if isinstance(artist, Patch):
        return {"fill": to_hex(artist.get_facecolor(), keep_alpha=True)}
    if isinstance(artist, PolyCollection):
        return {"fill": to_hex(artist.get_facecolor()[0], keep_alpha=True)}
    if isinstance(artist, LineCollection):
        return {"marker": "None", "colour": to_hex(artist.get_color()[0])}
    colour = to_hex(artist.get_color())
    return {"marker": artist.get_marker(), "dashes": artist.get_linestyle(), "colour": colour}


def flagged(ax):
    texts = (text.get_text() for text in ax.texts)
    return [text[2:].removesuffix(": 0") for text in texts if text.startswith(tuple("↑↓←→"))]


def pixels_per_unit(ax):
    return ax.bbox.size / np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
