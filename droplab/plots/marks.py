"""The marks that plots are made of: theory is a line, simulation dots or a band, a bound dashed."""

from collections.abc import Iterable
from decimal import ROUND_DOWN, Context

import numpy as np
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from numpy.typing import ArrayLike

from droplab.plots.edges import LANDMARK
from droplab.plots.fonts import find_fonts
from droplab.plots.outcome import Outcome
from droplab.plots.style import COLORS, INK, Panel
from droplab.plots.view import HUGE, follow, span
from droplab.plumbing.arguments import Array, Integers

#: In standard deviations: an ellipse of this radius holds 95% of a normal cloud.
RADIUS = 2.45
TARGET = r"target $\tilde\beta$"
ERROR = r"mean of $\|\tilde\beta_k - \tilde\beta\|^2$"
FLOOR = r"floor $\mathrm{tr}\,V$"
_ANGLES = np.linspace(0, 2 * np.pi, 97)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
#: The marker and its size, for each role that has its own.
_SHAPES = {"target": ("X", 10), "ols": ("D", 7), "ridge": ("s", 8), "truth": ("*", 13)}


def line(
    ax: Panel, x: ArrayLike, y: ArrayLike, role: str, label: str = "", **style: object
) -> None:
    # Built directly: Axes.plot spends longer on its arguments than the drawing takes.
    look = {"color": COLORS[role], "label": label, "lw": 2} | style
    ax.add_artist(Line2D(_tame(x), _tame(y), **normalize_kwargs(look, Line2D)))


def dots(
    ax: Panel, x: ArrayLike, y: ArrayLike, role: str, label: str = "", **style: object
) -> None:
    line(ax, x, y, role, label, **{"ls": "", "marker": "o", "ms": 4, "mew": 0, **style})


def point(
    ax: Panel, x: ArrayLike, y: ArrayLike, role: str, label: str = "", **style: object
) -> None:
    """A landmark, with a shape of its own so that colour is never the only cue."""
    marker, size = _SHAPES.get(role, ("o", 8))
    look = {"marker": marker, "ms": size, "mec": "white", "mew": 1, "zorder": 5, "gid": LANDMARK}
    dots(ax, x, y, role, label, **look | style)


def level(ax: Panel, y: float | Array, role: str, label: str = "", **style: object) -> None:
    line(ax, ax.get_xlim(), np.full(2, y), role, label, **{"lw": 1.3, **style})


def upright(
    ax: Panel, x: float | Array, role: str = "muted", label: str = "", **style: object
) -> None:
    line(ax, np.full(2, x), ax.get_ylim(), role, label, **{"lw": 1, "zorder": 1, **style})


def threads(
    ax: Panel, x: ArrayLike, ys: ArrayLike, role: str, label: str = "", alpha: float = 0.3
) -> None:
    """One thin line for each column of `ys`."""
    points = np.stack(np.broadcast_arrays(x, _tame(ys).T), axis=-1)
    lines = LineCollection(list(points), color=COLORS[role], lw=0.7, alpha=alpha, label=label)
    ax.add_collection(lines, autolim=False)


def area(
    ax: Panel, x: ArrayLike, y: ArrayLike, role: str, label: str = "", alpha: float = 0.15
) -> None:
    """A filled polygon, cut off well outside the axes since the renderer cannot fill a huge one."""
    x = np.clip(x, *span(ax.get_xlim(), margin=20))
    y = np.clip(y, *span(ax.get_ylim(), margin=20))
    corners = np.column_stack([x, y])
    ax.add_artist(Polygon(corners, color=COLORS[role], alpha=alpha, lw=0, label=label))


def band(
    ax: Panel,
    x: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    role: str,
    label: str = "",
    alpha: float = 0.15,
) -> None:
    low, high, x = np.broadcast_arrays(low, high, x)
    area(ax, np.r_[x, x[::-1]], np.r_[low, high[::-1]], role, label, alpha)


def outline(centre: ArrayLike, cov: ArrayLike, radius: float = RADIUS) -> tuple[Array, Array]:
    """The points of a covariance's ellipse; NaN if there is none."""
    if not np.isfinite(cov).all():
        return np.nan * _CIRCLE[0], np.nan * _CIRCLE[1]
    variances, directions = np.linalg.eigh(np.asarray(cov, float))
    semi_axes = radius * directions * np.sqrt(variances.clip(0))
    x, y = np.reshape(centre, (2, 1)) + semi_axes @ _CIRCLE
    return x, y


def reach(mean: Array | float, cov: Array) -> Array:
    """Two corners of a box a little larger than the ellipse, for each mean and covariance."""
    half = 1.2 * RADIUS * np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1).clip(0))
    return np.stack([mean - half, mean + half])


def bulk(runs: Array, box: Array) -> Array:
    """Corners around nearly all runs, and around `box` unless that would shrink them to a dot."""
    corners = np.quantile(runs, [0.02, 0.98], axis=0, method="nearest")
    if np.abs(box).max() < 5 * np.abs(corners).max():
        return np.concatenate([corners, box])
    return corners


def ellipse(
    ax: Panel, centre: ArrayLike, cov: Array, role: str, label: str = "", fill: float = 0.07
) -> None:
    x, y = outline(centre, cov)
    area(ax, x, y, role, alpha=fill)
    line(ax, x, y, role, label, lw=1.8, zorder=3)


def write(ax: Panel, x: float, y: float, text: str, role: str = "", **style: object) -> None:
    """Plain text: a dollar sign in a column's name starts no formula."""
    usual = {"color": COLORS.get(role, INK), "size": 10, "ha": "center", "va": "center"}
    look = normalize_kwargs(usual, Text) | normalize_kwargs(style, Text)
    find_fonts(ax.text(x, y, text, parse_math=False, in_layout=False, **look))


def titles(axes: Iterable[Panel], *texts: str) -> None:
    """Titles that follow the setting, one for each of these panels."""
    for ax, text in zip(axes, texts, strict=True):
        ax.retitle(text[:1].upper() + text[1:])


def announce(ax: Panel, text: str, height: float = 0.08) -> None:
    """Say in words what a picture cannot show, such as divergence."""
    box = {"boxstyle": "round,pad=0.35", "fc": "white", "ec": COLORS["bound"]}
    write(ax, 0.5, height, text, "bound", transform=ax.transAxes, bbox=box, size=10.5, zorder=9)


def steps_across(ax: Panel, steps: Integers) -> None:
    """Fit the horizontal axis to the steps, with room for a point at either end."""
    last = steps[-1]
    if ax.get_xscale() == "log":
        ax.set_xlim(0.8, 1.3 * last)
    else:
        ax.set_xlim(-0.025 * last, 1.03 * last)


def follow_decay(ax: Panel, steps: Integers, *curves: ArrayLike, depth: float = 6) -> None:
    """Steps across, and a logarithmic axis that follows these curves or levels.

    A curve is followed for `depth` decades below its start, and for eight above.
    """
    if ax.get_yscale() != "log":
        ax.set_yscale("log")
    steps_across(ax, steps)
    subject: list[float] = []
    for curve in map(np.atleast_1d, curves):
        positive = curve[curve > 0]
        if positive.size:
            start = positive[0]
            subject += positive.clip(start / 10**depth, start * 1e8).tolist()
    follow(ax.yaxis, subject)


def cursor(
    ax: Panel, v: Outcome, curve: Array, role: str = "theory", label: str = "", **style: object
) -> None:
    """An exact curve against the step: solid so far, and faint where it has yet to go."""
    line(ax, v.step[v.k :], curve[v.k :], role, "", alpha=0.25, **style)
    line(ax, v.step[v.past], curve[v.past], role, label, zorder=3, **style)
    point(ax, v.now, curve[v.k], role, marker="o", ms=7)


def sampled(ax: Panel, v: Outcome, means: Array, role: str = "iterates", label: str = "") -> None:
    """A simulation's means so far, as dots with room between them."""
    shown = slice(0, v.k + 1, max(1, len(v.step) // 30))
    dots(ax, v.step[shown], means[shown], role, label, zorder=4, ms=5, mec="white", mew=0.5)


def number(value: float) -> str:
    """Three digits, or words where the number has overflowed."""
    if not np.isfinite(value):
        return "more than a computer can hold"
    digits = f"{value:.3g}"
    if 999.5 <= abs(value) < 1e6:  # 1,230 in place of 1.23e+03
        return f"{float(digits):,.0f}"
    return digits


def safely(limit: float | Array, rounding: str = ROUND_DOWN) -> str:
    """Four digits, rounded to the side on which a promise about the limit stays true."""
    meant = f"{limit:.12g}"  # or a computed 2 might be rounded down to 1.999
    rounded = Context(prec=4, rounding=rounding).create_decimal(meant)
    return f"{float(rounded):g}"


def percent(share: float) -> str:
    """Never rounded to none or to all, unless it is."""
    if share >= 1:
        return f"{share:,.0%}"
    digits = 4 if share > 0.99 else 2
    return f"{100 * share:.{digits}g}%"


def coincide(one: Array, other: Array) -> bool:
    return bool(np.abs(one - other).max() <= 1e-9 * np.abs(one).max())


def _tame(values: ArrayLike) -> Array:
    return np.clip(np.atleast_1d(values), -HUGE, HUGE)
