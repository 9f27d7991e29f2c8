"""The prediction risk, split by its causes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import Panel
from droplab.plots.view import HUGE, follow
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.scales import Scales, model_pair, rounded

#: Each layer's colour, name and opacity, from the bottom up.
_LAYERS = (("muted", "bias", 0.33), ("target", "noise in $Y$", 0.33), ("iterates", "dropout", 0.8))
_HEADROOM = 1.25  #: a panel is so many times as high as what it must show
_RUNAWAY = 10  #: a risk that diverges is followed up to so many times its start, or least squares'
_ROUNDING = 1e-12  #: a part below this share of the first risk is rounding error
_TIE = 0.005  #: risks this close look equal at the three digits that the sentence gives


def risk(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """A model's prediction risk as bias, noise and dropout, beside tuned ridge and least squares.

    Controls: `p`, `alpha`, `step` and `sigma`.

    >>> data = risk(sigma=0.3).dataset
    >>> bool(data.risk.isel(step=-1).sum() > data.ols_risk)
    True
    """
    scales = Scales(problem, model_pair, sigma=1.0)
    if scales.problem.y is not None:
        raise ValueError(
            "problem has an observed y, but the risk needs the true coefficients. Pass "
            "Problem(X, beta_star=..., sigma=...), or see your_data for an observed table."
        )
    scales.descent(share=0.5)
    scales.sigma()
    scales.fixed["p_grid"] = [k / 20 for k in range(1, 21)]
    if scales.large:
        scales.fixed["p_grid"] = [0.05, 0.35, 0.7, 1.0]
    even = _break_even_noise(scales.problem)
    presets: Presets = {
        "Much noise: dropout helps": {"sigma": rounded(1.5 * even), "p": 0.4},
        "Little noise: dropout hurts": {"sigma": rounded(0.25 * even)},
        "Small step": {"alpha": scales.alpha(0.1)},
        "No dropout": {"p": 1.0},
    }
    return scales.explorer(
        Risk,
        presets,
        settings,
        rivals=ridge_and_ols_risk,
        by_p=risk_against_p,
        history=risk_in_parts,
    )


def _break_even_noise(problem: dl.Problem) -> float:
    """The σ at which least squares does as well as predicting zero, or 1 if there is no signal."""
    signal = float(np.linalg.norm(problem.mean_response))
    if signal == 0:
        return 1.0
    return signal / np.sqrt(min(problem.n, problem.d))


def ridge_and_ols_risk(problem: dl.Problem) -> dict[str, float]:
    _, singular, basis = np.linalg.svd(problem.X, full_matrices=False)
    signal = singular * (basis @ problem.beta_star)
    # From next to no penalty to one that leaves next to no fit, a row for each.
    penalties = singular[0] ** 2 * np.logspace(-12, 4, 800)[:, np.newaxis]
    # Ridge keeps this share of the fit along each singular vector.
    kept = singular**2 / (singular**2 + penalties)
    bias = ((1 - kept) * signal) ** 2
    noise = (kept * problem.sigma) ** 2
    ridge = (bias + noise).sum(axis=1).min() / problem.n
    ols = problem.sigma**2 * np.linalg.matrix_rank(problem.X) / problem.n
    return {"ridge_risk": ridge, "ols_risk": ols}


def risk_against_p(
    problem: dl.Problem, alpha: float, steps: Sequence[int], p_grid: Sequence[float]
) -> xr.Dataset:
    parts = dl.risk(problem, p_grid, alpha, steps)[["bias", "noise", "dropout"]]
    stable = alpha < dl.stability(problem, p_grid).alpha_critical
    by_p = {"risk_by_p": parts.to_dataarray("part"), "stable_by_p": stable}
    return xr.Dataset(by_p).rename(p="p_grid")


def risk_in_parts(
    problem: dl.Problem,
    p: float,
    alpha: float,
    steps: Sequence[int],
    by_p: xr.Dataset,
    rivals: dict[str, float],
) -> xr.Dataset:
    parts = dl.risk(problem, p, alpha, steps)[["bias", "noise", "dropout"]].to_dataarray("part")
    edges = dl.stability(problem, p, alpha)
    here = {"risk": parts, "sigma": problem.sigma, "stable": alpha < edges.alpha_critical.item()}
    return xr.merge([here | rivals, edges, by_p], compat="override")


class Parts(Outcome):
    sigma: float
    risk: Array
    ols_risk: float
    ridge_risk: float
    p_grid: Array
    risk_by_p: Array
    stable_by_p: NDArray[np.bool_]

    @property
    def totals(self) -> Array:
        """The whole risk at each step."""
        return self.risk.sum(axis=0)


class Risk(Plot[Parts]):
    reads = Parts
    panels = (
        ("The risk at each keep probability", "keep probability $p$", "risk at step $k$"),
        ("", "step $k$", "risk at this $p$"),
    )
    alt = "Prediction risk as bias, noise and dropout, against keep probability and against step."

    def frame(self, v: Parts, *axes: Panel) -> None:
        axes[0].set_xlim(0, 1.03)

    def draw(self, v: Parts, *axes: Panel) -> None:
        by_p, by_step = axes
        m.titles([by_step], v.failure() or "The risk at each step")
        self._draw_by_p(by_p, v)
        self._draw_by_step(by_step, v)

    @staticmethod
    def _draw_by_p(ax: Panel, v: Parts) -> None:
        """One bar for each p: near divergence the parts change too abruptly to be interpolated."""
        # The chosen p joins the grid, in its sorted place and only once.
        p, order = np.unique([v.p, *v.p_grid], return_index=True)
        stable = np.array([not v.failure(), *v.stable_by_p])[order]
        parts = np.column_stack([v.risk[:, v.k], v.risk_by_p[..., v.k]])[:, order]
        parts = np.where(stable, parts, 0)

        heights = parts.sum(axis=0)
        needed = _HEADROOM * np.append(heights[p == v.p], v.ols_risk)
        most_bars = np.quantile(heights, 0.8)  # the few near divergence would dwarf the rest
        follow(ax.yaxis, 0, needed, most_bars, base=0)

        sides = _sides_of_bars(p)
        _stack(ax, sides, parts.repeat(2, axis=1), is_named=False)
        if not stable.all():
            tops = np.where(stable, 0, np.inf).repeat(2)
            m.band(ax, sides, 0, tops, "bound", "diverges", alpha=0.12)
        m.level(ax, v.ols_risk, "ols", "least squares", lw=3)
        m.level(ax, v.ridge_risk, "ridge", "tuned ridge", lw=1.4)
        m.upright(ax, v.p)
        m.point(ax, v.p, v.totals[v.k], "theory")

    @staticmethod
    def _draw_by_step(ax: Panel, v: Parts) -> None:
        totals = v.totals
        ceiling = np.inf
        if v.failure():
            ceiling = _RUNAWAY * max(totals[0], v.ols_risk)
        heights = np.fmin([v.ols_risk, totals[v.k], totals[-1], np.median(totals)], ceiling)
        follow(ax.yaxis, 0, _HEADROOM * heights, base=0)
        m.steps_across(ax, v.step)

        # Far above the panel only the lowest layer would show, however small its share.
        is_near = totals < 2 * ceiling
        last = len(totals) - 1 if is_near.all() else np.flatnonzero(~is_near)[0]
        _stack(ax, v.step[: last + 1], v.risk[:, : last + 1], is_named=True)
        m.band(ax, v.step[[last, -1]], 0, np.inf, "bound", alpha=0.12)
        m.level(ax, v.ols_risk, "ols", lw=3)
        m.level(ax, v.ridge_risk, "ridge", lw=1.4)
        m.upright(ax, v.now)
        m.point(ax, v.now, totals[v.k], "theory", "total")

    def describe(self, v: Parts) -> str:
        now = f"{v.setting()}, at noise σ = {v.sigma:.3g} {_risk_now(v)}."
        if v.failure():
            return f"{now} The step size is too large: {v.too_large(v.totals)}."
        verdict = _verdict(v.totals[v.k], v.ols_risk)
        return (
            f"{now} That {verdict} least squares, at {m.number(v.ols_risk)}; the best ridge "
            f"penalty gives {m.number(v.ridge_risk)}."
        )


def _sides_of_bars(p: Array) -> Array:
    """The left and right side of each bar in turn. Neighbours meet halfway."""
    halfway = (p[1:] + p[:-1]) / 2
    lefts = [p[0] / 2, *halfway]
    rights = [*halfway, 1.025]  # half a bar past p = 1
    return np.column_stack([lefts, rights]).ravel()


def _stack(ax: Panel, x: ArrayLike, parts: Array, is_named: bool) -> None:
    heights = np.nan_to_num(parts, nan=HUGE, posinf=HUGE)
    bottom = np.zeros_like(heights[0])
    for height, (role, name, opacity) in zip(heights, _LAYERS, strict=True):
        top = bottom + height
        m.band(ax, x, bottom, top, role, name if is_named else "", alpha=opacity)
        bottom = top


def _risk_now(v: Parts) -> str:
    total = v.totals[v.k]
    words = f"the risk at step {v.now} is {m.number(total)}"
    if not np.isfinite(total):
        return words
    parts = v.risk[:, v.k]
    parts = np.where(parts > _ROUNDING * v.totals[0], parts, 0)
    bias, noise, dropout = map(m.number, parts)
    return f"{words} (bias {bias}, noise {noise}, dropout {dropout})"


def _verdict(risk: float, rival: float) -> str:
    if abs(risk - rival) <= _TIE * rival:
        return "matches"
    if risk < rival:
        return "does better than"
    return "does worse than"
