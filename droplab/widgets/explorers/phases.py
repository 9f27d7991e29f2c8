"""Which step sizes converge: the four regimes."""

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba
from numpy.typing import NDArray

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import VARIANCE, Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import COLORS, Panel
from droplab.plots.view import HUGE, follow
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import runs_and_limit
from droplab.widgets.machinery.scales import KEEP, Scales, model_pair, rounded

_PACES = {
    "fast": "the variance keeps up with the mean's rate on the way to its limit",
    "slow": "the variance lags behind the mean's rate on the way to its limit",
}
#: A keep probability at which the four regimes are all wide enough to stand in.
_LOW_KEEP = 0.2


def phases(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """The four regimes over (p, alpha), and the runs and the exact error at a chosen point.

    Controls: `p`, `alpha` and `step`.

    >>> phases(p=0.2, alpha=3).dataset.regime.item()
    'variance_diverges'
    """
    scales = Scales(problem, model_pair)
    low = dl.stability(scales.problem, _LOW_KEEP)
    scales.descent(reach=2.5 * low.alpha_mean.item() / scales.critical)
    scales.fixed |= {"seeds": 20, "points": _points_on_the_map(scales)}
    critical = low.alpha_critical.item()
    mean = low.alpha_mean.item()
    between = 3.0 if problem is None else rounded(np.sqrt(critical * mean))
    presets: Presets = {
        "Covered by the theorem": {
            "p": KEEP,
            "alpha": rounded(0.8 * scales.limits.alpha_theorem.item()),
        },
        "Variance lags": {"p": _LOW_KEEP, "alpha": rounded(0.88 * critical)},
        "Mean converges, variance explodes": {"p": _LOW_KEEP, "alpha": between},
        "Mean diverges": {"p": _LOW_KEEP, "alpha": rounded(1.2 * mean)},
    }
    return scales.explorer(
        Phases, presets, settings, diagram=phase_diagram, runs=runs_and_limit, history=overlaid
    )


def _points_on_the_map(scales: Scales) -> int:
    """Along each axis. Every point is an eigenvalue problem, whose cost grows fast with d."""
    if scales.large:
        return 6
    return 48 if scales.problem.d < 5 else 28


def phase_diagram(problem: dl.Problem, points: int) -> xr.Dataset:
    """The thresholds at each keep probability, and the rates of convergence below them."""
    p_map = np.linspace(0.05**0.5, 1, points) ** 2
    edges = dl.stability(problem, p_map)
    shares = 1 - np.geomspace(0.95, 0.001, points)  # of alpha_critical
    rates = [
        dl.stability(problem, keep, shares * critical)
        for keep, critical in zip(p_map, edges.alpha_critical.values, strict=True)
    ]
    variables = {
        "thresholds": edges.to_dataarray("threshold").rename(p="p_map"),
        "regimes": (("p_map", "share"), [one.regime for one in rates]),
        "mean_rates": (("p_map", "share"), [one.rate_mean for one in rates]),
        "variance_rates": (("p_map", "share"), [one.rate_variance for one in rates]),
    }
    return xr.Dataset(variables, {"share": shares})


def overlaid(diagram: xr.Dataset, runs: xr.Dataset) -> xr.Dataset:
    return xr.merge([diagram, runs], compat="override")


class Diagram(Outcome):
    regime: str
    p_map: Array
    share: Array
    thresholds: Array
    regimes: NDArray[np.str_]
    mean_rates: Array
    variance_rates: Array


class Phases(Plot[Diagram]):
    reads = Diagram
    panels = (
        ("Which step sizes converge", "keep probability $p$", r"step size $\alpha$"),
        ("", "step $k$", r"$\|\tilde\beta_k - \tilde\beta\|^2$"),
    )
    alt = "Four regimes over keep probability and step size, and the runs at one chosen point."
    height = 4.7
    legend_columns = (2, 1)

    def frame(self, v: Diagram, *axes: Panel) -> None:
        _draw_regimes(axes[0], v)

    def draw(self, v: Diagram, *axes: Panel) -> None:
        diagram, runs = axes
        m.titles([runs], v.failure() or _what_the_curves_do(v))
        follow(diagram.yaxis, v.alpha, v.thresholds, np.median(v.thresholds[2]) / 40)
        m.point(
            diagram, v.p, v.alpha, "truth", marker="o", ms=10, mew=1.5, clip_on=v.p < v.p_map[0]
        )
        m.follow_decay(runs, v.step, v.mse, v.bias_norm**2, depth=4)
        m.threads(runs, v.step[v.past], v.sq_error[v.past], "iterates", "single runs")
        m.cursor(runs, v, v.mse, label="exact mean of the squared error")
        m.cursor(runs, v, v.bias_norm**2, "target", "square of the exact mean error")

    def describe(self, v: Diagram) -> str:
        verdict = v.too_large(v.mse) or f"both converge, and {_PACES[v.regime]}"
        if v.failure() == VARIANCE:
            verdict = f"the mean converges while {verdict}"
            if np.median(v.sq_error[v.k]) < v.mse[v.k] / 10:
                verdict += ". Most runs lie far below the exact curve, which rare excursions carry"
        return (
            f"{v.setting()}, {verdict}. Here step sizes below {m.safely(v.alpha_critical)} are "
            f"safe for the variance, and below {m.safely(v.alpha_mean)} for the mean; the paper's "
            f"theorem covers those below {m.safely(v.alpha_theorem)}."
        )


def _what_the_curves_do(v: Diagram) -> str:
    if v.has_floor():
        return "the mean converges, and the squared error tends to a floor"
    return "the mean converges, and the squared error tends to zero"


def _draw_regimes(ax: Panel, v: Diagram) -> None:
    """The four regimes and the four thresholds over (p, alpha)."""
    p = v.p_map
    theorem, talk, critical, mean = v.thresholds
    ax.set(xlim=(p[0], 1), yscale="log")
    ax.grid(False)
    fast = _tint("ols", 0.13)
    slow = _tint("iterates", 0.3)
    ax.set_facecolor(fast)
    # The mesh follows alpha_critical, so that no contour is interpolated across it. The regime
    # gives each node its side, and the gap between the rates places the border between nodes.
    mesh = np.broadcast_arrays(p[:, None], np.outer(critical, v.share))
    gap = np.abs(v.variance_rates - v.mean_rates) / (1 - v.mean_rates + 1e-14) + 1e-14
    lag = np.where(v.regimes == "slow", gap, -gap)
    ax.contourf(*mesh, lag, [-np.inf, 0, np.inf], colors=[fast, slow])
    ax.fill([], [], color=fast, label="fast")
    ax.fill([], [], color=slow, label="slow" if (lag > 0).any() else "")
    ax.fill_between(p, critical, mean, color=_tint("amber", 0.35), lw=0, label="variance diverges")
    ax.fill_between(p, mean, HUGE, color=_tint("bound", 0.2), lw=0, label="mean diverges")
    m.line(ax, p, mean, "theory", r"$\alpha_\mathrm{mean}$", lw=1)
    m.line(ax, p, critical, "theory", r"$\alpha_\mathrm{critical}$", lw=2.2)
    m.line(ax, p, talk, "bound", r"$\alpha_\mathrm{talk}$", ls="--", lw=1.4)
    m.line(ax, p, theorem, "bound", r"$\alpha_\mathrm{theorem}$", ls=(0, (1.5, 1.2)), lw=1.4)


def _tint(role: str, strength: float) -> tuple:
    return tuple(1 - strength * (1 - np.array(to_rgba(COLORS[role]))))
