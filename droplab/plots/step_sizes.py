"""Which step sizes work, and how near the published bounds come."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba

from droplab.plots import marks as m
from droplab.plots.plot import Plot, Values
from droplab.plots.style import COLORS

_REGIMES = {
    "fast": "the variance settles as fast as the mean",
    "slow": "both converge, but the variance lags behind the mean",
    "variance_diverges": "the mean converges while the variance diverges. Most runs stay far below "
    "the exact curve, since rare and huge excursions carry the variance",
    "mean_diverges": "even the mean diverges",
}


def draw_phases(ax: Any, v: Values) -> None:
    """The four regimes and the four thresholds over (p, alpha)."""
    p, (theorem, talk, critical, mean) = v.p_map, v.thresholds
    top = 1.5 * mean.max()
    ax.set(xlim=(p[0], 1), yscale="log", ylim=(np.median(critical) / 150, top))
    ax.minorticks_off()
    ax.grid(False)
    # The mesh follows alpha_critical, so that no contour is interpolated across it.
    alphas = np.outer(critical, v.share)
    lag = (v.variance_rates - v.mean_rates - 1e-14) / (1 - v.mean_rates + 1e-14)
    tints = [_tint("ols", 0.13), _tint("iterates", 0.3)]
    ax.contourf(*np.broadcast_arrays(p[:, None], alphas), lag, [-np.inf, 0, np.inf], colors=tints)
    ax.set_facecolor(tints[0])
    ax.fill_between(p, critical, mean, color=_tint("ridge", 0.35), lw=0)
    ax.fill_between(p, mean, top, color=_tint("bound", 0.2), lw=0)
    names = ("fast", "slow", "variance diverges", "mean diverges")
    for name, tint in zip(names, [*tints, _tint("ridge", 0.35), _tint("bound", 0.2)], strict=True):
        ax.fill([], [], color=tint, label=name)
    m.line(ax, p, mean, "theory", r"$\alpha_\mathrm{mean}$", lw=1)
    m.line(ax, p, critical, "theory", r"$\alpha_\mathrm{critical}$", lw=2.2)
    m.line(ax, p, talk, "bound", r"$\alpha_\mathrm{talk}$", ls="--", lw=1.4)
    m.line(ax, p, theorem, "bound", r"$\alpha_\mathrm{theorem}$", ls=(0, (1.5, 1.2)), lw=1.4)


def _tint(role: str, strength: float) -> tuple:
    return tuple(1 - strength * (1 - np.array(to_rgba(COLORS[role]))))


class Phases(Plot):
    panels = (
        ("The variance fails before the mean", "keep probability $p$", r"step size $\alpha$"),
        ("A calm mean can hide wild runs", "step $k$", r"$\|\tilde\beta_k - \tilde\beta\|^2$"),
    )
    alt = "Four regimes over keep probability and step size, and the runs at one chosen point."
    height = 4.7
    legend_columns = (2, 1)

    def frame(self, v: Values, *axes: Any) -> None:
        draw_phases(axes[0], v)
        m.decades(axes[1], v, v.mse[0], 5, 7)

    def draw(self, v: Values, *axes: Any) -> None:
        diagram, runs = axes
        m.point(diagram, v.p, v.alpha, "truth", marker="o", ms=10, mew=1.5)
        m.threads(runs, v.step[v.past], v.sq_error[v.past], "iterates", "single runs")
        m.cursor(runs, v, v.mse, label="exact mean of the squares")
        m.cursor(runs, v, v.bias_norm**2, "target", "square of the exact mean")
        if v.regime.endswith("diverges"):
            m.announce(runs, "the " + v.regime.replace("_", " "))

    def describe(self, v: Values) -> str:
        return (
            f"{m.setting(v)}, {_REGIMES[v.regime]}. At this keep probability the variance diverges "
            f"from step size {v.alpha_critical:.3g} and the mean from {v.alpha_mean:.3g}; the "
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

    def __init__(self, data: xr.Dataset, result: str = "second_moment") -> None:
        self._row, self._result = list(RESULTS).index(result), RESULTS[result]
        self._is_lower = np.isin(list(RESULTS), ["contraction", "excess"])
        side = "below" if self._is_lower[self._row] else "above"
        name, subject, formula, _ = self._result
        self.panels = (
            (f"{name} bounds the {subject} from {side}", "step $k$", formula),
            ("Some bounds are tight, others far off", "factor between bound and value at $k$", ""),
        )
        super().__init__(data)

    def _sides(self, v: Values) -> tuple[Any, Any, Any]:
        """Value, bound and slack. Lemma 1 is shown as a gap to 1, which a log axis can resolve."""
        is_gap = (v.result == "contraction")[:, None]
        value, bound = (np.where(is_gap, 1 - side, side) for side in (v.value, v.bound))
        # Once a value is down to rounding error, its slack stays as it was last seen.
        seen = ~(np.abs(value) < 1e-12 * np.abs(value[:, :1]))[:, v.past]
        ratios = (bound / value)[np.arange(len(value)), v.k - seen[:, ::-1].argmax(axis=1)]
        return value[self._row], bound[self._row], np.where(self._is_lower, 1 / ratios, ratios)

    def frame(self, v: Values, *axes: Any) -> None:
        both = np.concatenate(self._sides(v)[:2])
        both = np.extract((both > 0) & (both < 1e100), both)
        top, bottom = (both.max(), max(both.min(), 1e-12 * both.max())) if both.size else (1, 1)
        m.decades(axes[0], v, top, np.log10(top / bottom) + 1.5, 1.8)
        names = [result.name for result in RESULTS.values()]
        axes[1].set(xscale="log", xlim=(0.3, 3e8), ylim=(-0.6, 6.6), xticks=10.0 ** np.r_[0:9:2])
        axes[1].set_yticks(range(6, -1, -1), names)
        axes[1].minorticks_off()
        m.band(axes[1], axes[1].get_xlim(), 5.55 - self._row, 6.45 - self._row, "iterates")

    def draw(self, v: Values, *axes: Any) -> None:
        curves, slacks = axes
        value, bound, slack = self._sides(v)
        m.cursor(curves, v, value, label="exact value")
        m.line(curves, v.step, bound, "bound", "published bound", ls="--", lw=1.6)
        rows, applies, shown = np.arange(6, -1, -1), v.applies[:, v.k], slack.clip(0.4, 2e8)
        stems = np.c_[np.ones(7), shown, np.full(7, np.nan)].ravel()
        m.line(slacks, stems, rows.repeat(3), "muted", lw=1.2)
        m.point(slacks, shown[applies], rows[applies], "bound", "applies", ms=9)
        hollow = {"mfc": "white", "mec": COLORS["bound"], "ms": 7}
        m.point(slacks, shown[~applies], rows[~applies], "bound", "conditions not met", **hollow)
        if v.alpha >= v.alpha_critical:
            m.announce(curves, "dropout's variance diverges")
        elif not v.applies[self._row].any():
            m.announce(curves, "the bound does not apply here")

    def describe(self, v: Values) -> str:
        value, bound, slack = self._sides(v)
        needs = f"{self._result.name} needs {self._result.condition.format(v=v)}"
        holds = "holds" if v.holds[self._row, v.k] else "fails"
        if not v.applies[self._row, v.k]:
            sides = np.isfinite([value[v.k], bound[v.k]]).all()
            fate = f"its inequality {holds} at step {v.now}" if sides else "it has no finite value"
            diverges = " The variance diverges." * bool(v.alpha >= v.alpha_critical)
            return f"{needs}. {m.setting(v)} it promises nothing, and {fate}.{diverges}"
        if value[v.k] < 1e-12 * value[0]:
            return f"{needs}. {m.setting(v)} it applies and {holds}; the value is down to rounding."
        factor = slack[self._row]
        apart = f", a factor of {m.number(factor)} apart" if 1 <= factor < 1e12 else ""
        return (
            f"{needs}. {m.setting(v)} it applies and {holds}: at step {v.now} the bound is "
            f"{m.number(bound[v.k])} and the exact value {m.number(value[v.k])}{apart}."
        )
