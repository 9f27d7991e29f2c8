"""Which step sizes work, and how near the published bounds come."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba

from droplab.plots import marks as m
from droplab.plots.outcome import VARIANCE, failure, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.style import COLORS
from droplab.plots.view import HUGE, follow, plain_ticks

_SETTLES = {
    "fast": "the variance keeps up with the mean",
    "slow": "the variance lags behind the mean",
}
_STRENGTHS = (0.13, 0.3, 0.35, 0.2)


def _draw_regimes(ax: Any, v: Values) -> None:
    """The four regimes and the four thresholds over (p, alpha)."""
    p, (theorem, talk, critical, mean) = v.p_map, v.thresholds
    ax.set(xlim=(p[0], 1), yscale="log")
    ax.grid(False)
    fast, slow, variance, both = map(_tint, ("ols", "iterates", "amber", "bound"), _STRENGTHS)
    ax.set_facecolor(fast)
    # The mesh follows alpha_critical, so that no contour is interpolated across it. The regime
    # gives each node its side, and the gap between the rates places the border between nodes.
    mesh = np.broadcast_arrays(p[:, None], np.outer(critical, v.share))
    gap = np.abs(v.variance_rates - v.mean_rates) / (1 - v.mean_rates + 1e-14) + 1e-14
    lag = np.where(v.regimes == "slow", gap, -gap)
    ax.contourf(*mesh, lag, [-np.inf, 0, np.inf], colors=[fast, slow])
    ax.fill([], [], color=fast, label="fast")
    ax.fill([], [], color=slow, label="slow" * bool((lag > 0).any()))
    ax.fill_between(p, critical, mean, color=variance, lw=0, label="variance diverges")
    ax.fill_between(p, mean, HUGE, color=both, lw=0, label="mean diverges")
    m.line(ax, p, mean, "theory", r"$\alpha_\mathrm{mean}$", lw=1)
    m.line(ax, p, critical, "theory", r"$\alpha_\mathrm{critical}$", lw=2.2)
    m.line(ax, p, talk, "bound", r"$\alpha_\mathrm{talk}$", ls="--", lw=1.4)
    m.line(ax, p, theorem, "bound", r"$\alpha_\mathrm{theorem}$", ls=(0, (1.5, 1.2)), lw=1.4)


def _tint(role: str, strength: float) -> tuple:
    return tuple(1 - strength * (1 - np.array(to_rgba(COLORS[role]))))


class Phases(Plot):
    panels = (
        ("Which step sizes converge", "keep probability $p$", r"step size $\alpha$"),
        ("", "step $k$", r"$\|\tilde\beta_k - \tilde\beta\|^2$"),
    )
    alt = "Four regimes over keep probability and step size, and the runs at one chosen point."
    height = 4.7
    legend_columns = (2, 1)

    def frame(self, v: Values, *axes: Any) -> None:
        _draw_regimes(axes[0], v)

    def draw(self, v: Values, *axes: Any) -> None:
        diagram, runs = axes
        m.titles([runs], failure(v) or _SETTLES[v.regime])
        follow(diagram.yaxis, v.alpha, v.thresholds, np.median(v.thresholds[2]) / 40)
        m.point(
            diagram, v.p, v.alpha, "truth", marker="o", ms=10, mew=1.5, clip_on=v.p < v.p_map[0]
        )
        m.follow_decay(runs, v, v.mse, v.bias_norm**2, depth=4)
        m.threads(runs, v.step[v.past], v.sq_error[v.past], "iterates", "single runs")
        m.cursor(runs, v, v.mse, label="exact mean of the squared error")
        m.cursor(runs, v, v.bias_norm**2, "target", "square of the exact mean error")

    def describe(self, v: Values) -> str:
        verdict = too_large(v, v.mse) or f"both converge, and {_SETTLES[v.regime]}"
        if failure(v) == VARIANCE:
            verdict = f"the mean converges while {verdict}"
            if np.median(v.sq_error[v.k]) < v.mse[v.k] / 10:
                verdict += ". Most runs lie far below the exact curve, which rare excursions carry"
        edges = f"the variance diverges from step size {v.alpha_critical:.3g} and the mean from"
        edges = "the only threshold is the mean's, at" if v.p == 1 else edges
        return (
            f"{m.setting(v)}, {verdict}. At this keep probability {edges} {v.alpha_mean:.3g}; the "
            f"paper's theorem covers step sizes below {v.alpha_theorem:.3g}."
        )


class Result(NamedTuple):
    name: str
    subject: str
    formula: str
    condition: str


_FIRST = "a step size below {v.alpha_talk:.3g}"
_SECOND = "a step size below {v.alpha_theorem:.3g}"
RESULTS = {
    "mean": Result("Proposition", "mean error", r"$\|\mathbb{E}\,e_k\|$", _FIRST),
    "contraction": Result("Lemma 1", "contraction", r"$1 - \|I - \alpha p\mathbb{X}_p\|$", _FIRST),
    "remainder": Result("Lemma 4", "remainder", r"$\|\rho_k\|$", _FIRST),
    "second_moment": Result("Theorem 5", "distance to V", r"$\|A_k - V\|$", f"k ≥ 1 and {_SECOND}"),
    "excess": Result(
        "Theorem 7",
        "excess variance",
        r"$\lambda_{\min}(V)$",
        f"a random Y, correlated features and {_SECOND}",
    ),
    "averaging": Result(
        "Theorem 8",
        "average's error",
        "norm of the second moment",
        f"k ≥ 1, p < 1 and {_SECOND}",
    ),
    "simplified": Result(
        "Theorem 10",
        "simplified scheme",
        r"$\|A_k\|$",
        "an invertible 𝕏 and a step size up to both {v.alpha_talk:.3g} and λmin(𝕏)/‖𝕏‖²",
    ),
}


class Bounds(Plot):
    alt = "One published bound beside the exact value, and the slack of all seven."
    _IS_LOWER = np.isin(list(RESULTS), ["contraction", "excess"])

    def __init__(self, data: xr.Dataset, result: str = "second_moment") -> None:
        self._row, self._result = list(RESULTS).index(result), RESULTS[result]
        self.panels = (
            ("", "step $k$", self._result.formula),
            ("How far off each bound is", "factor between bound and value at $k$", ""),
        )
        super().__init__(data)

    def _sides(self, v: Values) -> tuple[Any, Any, Any]:
        """Every value, bound and slack at step k. A value lost in rounding error becomes 0.

        Lemma 1 is shown as a gap to 1, which a logarithmic axis can resolve.
        """
        is_gap = (v.result == "contraction")[:, None]
        value, bound = (np.where(is_gap, 1 - side, side) for side in (v.value, v.bound))
        value = np.where(np.abs(value) < 1e-12 * np.abs(value[:, :1]), 0, value)
        return value, bound, np.where(self._IS_LOWER[:, None], value / bound, bound / value)[:, v.k]

    def frame(self, v: Values, *axes: Any) -> None:
        slacks = axes[1]
        slacks.set(xscale="log", xlim=(0.2, 1e9), ylim=(6.6, -0.6))
        plain_ticks(slacks.xaxis)
        slacks.set_xticks(10.0 ** np.r_[0:9:2])
        slacks.set_yticks(range(7), [result.name for result in RESULTS.values()])
        m.band(slacks, slacks.get_xlim(), self._row - 0.45, self._row + 0.45, "iterates")

    def draw(self, v: Values, *axes: Any) -> None:
        curves, slacks = axes
        (values, bounds, slack), name = self._sides(v), self._result.name
        sides = values[self._row], bounds[self._row]
        value, bound = (np.where(np.isfinite(side).any(), side, np.nan) for side in sides)
        side = "a lower" if self._IS_LOWER[self._row] else "an upper"
        applies = v.applies[self._row].any()
        m.titles([curves], f"{name}: {side} bound" if applies else f"{name} does not apply here")
        m.follow_decay(curves, v, value, bound, depth=10)
        m.cursor(curves, v, value, label="exact value")
        m.line(curves, v.step, bound, "bound", "published bound", ls="--", lw=1.6)
        if failure(v):
            m.announce(curves, failure(v), 0.5 if np.isnan(value).all() else 0.08)

        rows, is_shown = np.arange(7), (slack > 0) & (slack < np.inf)
        shown = np.where(is_shown, slack, np.nan)
        stems = np.c_[np.ones(7), shown, np.full(7, np.nan)].ravel()
        m.line(slacks, stems, rows.repeat(3), "muted", lw=1.2)
        met = v.applies[:, v.k]
        m.point(slacks, np.where(met, shown, np.nan), rows, "bound", "applies", ms=9)
        hollow = {"mfc": "white", "mec": COLORS["bound"], "ms": 7}
        m.point(slacks, np.where(met, np.nan, shown), rows, "bound", "conditions not met", **hollow)
        for row in rows[~is_shown]:
            m.write(
                slacks, 1, row, _no_factor(values[row, v.k], bounds[row, v.k]), "muted", ha="left"
            )

    def describe(self, v: Values) -> str:
        values, bounds, slack = self._sides(v)
        value, bound, factor = values[self._row, v.k], bounds[self._row, v.k], slack[self._row]
        start = f"{self._result.name} needs {self._result.condition.format(v=v)}. {m.setting(v)}"
        holds = "holds" if v.holds[self._row, v.k] else "fails"
        if not v.applies[self._row, v.k]:
            fate = f"its inequality {holds}" if np.isfinite([value, bound]).all() else ""
            fails = f" In the paper's scheme {failure(v)}." * bool(failure(v))
            return (
                f"{start} it promises nothing at step {v.now}, where "
                f"{fate or _no_factor(value, bound)}.{fails}"
            )
        if value == 0:
            return f"{start} it applies and {holds}: at step {v.now} {_no_factor(value, bound)}."
        apart = f", a factor of {m.number(factor)} apart" if 1 <= factor < 1e12 else ""
        return (
            f"{start} it applies and {holds}: at step {v.now} the bound is {m.number(bound)} and "
            f"the exact value {m.number(value)}{apart}."
        )


def _no_factor(value: float, bound: float) -> str:
    """Why no factor lies between a value and its bound."""
    for name, side in (("value", value), ("bound", bound)):
        if not np.isfinite(side):
            return f"there is no finite {name}"
    if value == 0:
        return "the value is 0, to rounding"
    return "the bound is 0" if bound == 0 else "the signs differ"
