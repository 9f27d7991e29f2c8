"""How dropout and weight decay divide the work among the hidden units of a linear network."""

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from droplab.plots import marks as m
from droplab.plots.plot import Plot
from droplab.plots.style import Panel
from droplab.plots.values import Values
from droplab.plots.view import follow
from droplab.plumbing.arguments import Array, positive
from droplab.widgets.machinery.controls import Setting, menu, slider
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.recipe import Recipe

_BAR = 0.36  # a bar's width, where neighbouring pairs are 1 apart


def units(spectrum: ArrayLike = (1, 0.7, 0.5, 0.3, 0.2, 0.1), **settings: Setting) -> Explorer:
    """The best two-layer linear network under dropout on its hidden units, and under weight decay.

    The inputs are white, and `spectrum` holds the singular values of the least-squares
    coefficients. The weight decay is the one that gives the same fit. The closed form for dropout
    is from Mianjy, Arora and Vidal (2018). Controls: `p`, `seed` and `hidden`.

    >>> units([3], p=0.2, hidden=4).dataset.singular.item()
    1.5
    """
    values = positive("spectrum", spectrum, "a list of singular values")
    if values.ndim != 1 or not values.size:
        raise ValueError(f"spectrum has shape {values.shape}; pass a list of singular values.")
    controls = {
        "p": slider("keep probability p", [k / 20 for k in range(1, 21)], 0.6),
        "seed": slider("random start", range(10), 0),
        "hidden": menu("hidden units", {str(count): count for count in (2, 4, 8, 16, 32)}, 8),
    }
    presets = {"No dropout": {"p": 1.0}, "Light dropout": {"p": 0.9}, "Heavy dropout": {"p": 0.1}}
    fixed = {"spectrum": sorted(values.tolist(), reverse=True)}
    return Explorer(Units, Recipe({"dataset": two_minima}), controls, fixed, presets, settings)


def dropouts_cut(held: Array, p: float, n_units: int) -> float:
    """What dropout takes off each singular value that the network can hold, given largest first."""
    c = (1 - p) / (p * n_units)
    k = np.arange(1, len(held) + 1)
    return np.max(c * held.cumsum() / (1 + c * k))


def shares_by_chance(singular: Array, n_units: int, seed: int) -> Array:
    """Any rotation of the units suits weight decay, so chance picks one."""
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(n_units, n_units))).Q
    loads = singular @ rotation[: len(singular)] ** 2
    return loads / singular.sum()


def two_minima(spectrum: list[float], p: float, hidden: int, seed: int) -> xr.Dataset:
    if not 0 < p <= 1:
        raise ValueError(f"p={p:g} is not a keep probability; pass a number in (0, 1].")
    held = np.array(spectrum[:hidden])  # each unit can hold one direction
    cut = dropouts_cut(held, p, hidden)
    singular = np.maximum(held - cut, 0)
    under_decay = shares_by_chance(singular, hidden, seed)
    under_dropout = np.full(hidden, 1 / hidden) if p < 1 else under_decay
    variables = {
        "least_squares": ("direction", spectrum),
        "singular": ("direction", np.pad(singular, (0, len(spectrum) - len(held)))),
        "share": (("penalty", "unit"), [under_dropout, under_decay]),
        "weight_decay": 2 * cut,
    }
    coords = {
        "p": p,
        "penalty": ["dropout", "weight decay"],
        "direction": np.arange(1, len(spectrum) + 1),
        "unit": np.arange(1, hidden + 1),
    }
    return xr.Dataset(variables, coords)


class Networks(Values):
    p: float
    weight_decay: float
    direction: Array
    unit: Array
    least_squares: Array
    singular: Array
    share: Array


class Units(Plot[Networks]):
    reads = Networks
    panels = (("", "direction", "singular value"), ("", "hidden unit", "share of the load, in %"))
    alt = "The singular values of the fit and each unit's share, under dropout and weight decay."
    legend_columns = (2, 2)

    def frame(self, v: Networks, *axes: Panel) -> None:
        for ax in axes:
            ax.xaxis.set_major_locator(MaxNLocator(9, integer=True, min_n_ticks=1))

    def draw(self, v: Networks, *axes: Panel) -> None:
        fit, shares = axes
        title = "Only dropout makes the shares equal" if v.p < 1 else "Nothing evens out the shares"
        m.titles(axes, "The two networks have the same fit", title)
        follow(fit.yaxis, 0, v.least_squares, base=0)
        m.point(fit, v.direction, v.least_squares, "ols", "least squares")
        _draw_pairs(fit, v.direction, v.singular, v.singular)
        if len(v.unit) < len(v.direction):
            beyond = [len(v.unit) + 0.5, len(v.direction) + 1]
            m.band(fit, beyond, 0, np.inf, "muted", "too few units")
        three_equal_shares = min(100, 300 / len(v.unit))  # room for most starts, so the axis rests
        follow(shares.yaxis, 0, 100 * v.share, three_equal_shares, base=0)
        _draw_pairs(shares, v.unit, *(100 * v.share))

    def describe(self, v: Networks) -> str:
        hidden = len(v.unit)
        directions = len(v.direction)
        by_chance = v.share[1]
        uneven = f"from {m.percent(by_chance.min())} to {m.percent(by_chance.max())} of the load"
        start = f"With keep probability {v.p:g}"
        if hidden < directions:
            start = f"{hidden} units can hold only {hidden} of {directions} directions. {start}"
        if v.p == 1:
            return f"{start} there is no penalty, and the units carry {uneven}."
        rank = np.linalg.matrix_rank(np.diag(v.singular))
        return (
            f"{start}, dropout cuts each singular value that the network can hold by "
            f"{m.number(v.weight_decay / 2)}, or to zero. The fit has rank {rank}, and each unit "
            f"carries 1/{hidden} of the load. The weight decay {m.number(v.weight_decay)} "
            f"gives the same fit, but with this start its units carry {uneven}."
        )


def _draw_pairs(ax: Panel, places: Array, dropout: Array, decay: Array) -> None:
    """Bars side by side, with a thin gap at each place."""
    ax.set_xlim(0.4, len(places) + 0.6)
    _draw_bars(ax, places - 0.02 - _BAR, dropout, "iterates", "dropout", opacity=1)
    _draw_bars(ax, places + 0.02, decay, "ridge", "weight decay", opacity=0.6)


def _draw_bars(
    ax: Panel, lefts: Array, heights: Array, role: str, label: str, opacity: float
) -> None:
    """As one polygon, which is quick to draw."""
    x = lefts[:, None] + np.array([0, 0, _BAR, _BAR])
    y = np.outer(heights, [0, 1, 1, 0])
    m.area(ax, x.ravel(), y.ravel(), role, label, alpha=opacity)
