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

_PARTS = (("muted", "bias", 0.33), ("target", "noise in $Y$", 0.33), ("iterates", "dropout", 0.8))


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
    fine = [k / 20 for k in range(1, 21)]
    scales.fixed["p_grid"] = [0.05, 0.35, 0.7, 1.0] if scales.large else fine
    # The noise at which least squares does as well as predicting zero.
    even = np.linalg.norm(scales.problem.mean_response) / np.sqrt(min(scales.problem.X.shape)) or 1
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


def ridge_and_ols_risk(problem: dl.Problem) -> dict[str, float]:
    # Ridge keeps this share of the fit along each singular vector; try many penalties.
    _, singular, basis = np.linalg.svd(problem.X, full_matrices=False)
    share = singular**2 / (singular**2 + singular[0] ** 2 * np.c_[np.logspace(-12, 4, 800)])
    miss = (1 - share) * singular * (basis @ problem.beta_star)
    ridge = (miss**2 + (problem.sigma * share) ** 2).sum(axis=1).min() / problem.n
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
        totals = v.risk.sum(axis=0)
        self._draw_by_p(by_p, v)
        most = 10 * max(totals[0], v.ols_risk) if v.failure() else np.inf
        heights = np.fmin([v.ols_risk, totals[v.k], totals[-1], np.median(totals)], most)
        follow(by_step.yaxis, 0, 1.25 * heights, base=0)
        m.steps_across(by_step, v.step)
        # Far above the panel only the lowest layer would show, however small its share.
        beyond = np.flatnonzero(~(totals < 2 * most))
        last = beyond[0] if beyond.size else len(totals) - 1
        _stack(by_step, v.step[: last + 1], v.risk[:, : last + 1], is_named=True)
        m.band(by_step, v.step[[last, -1]], 0, np.inf, "bound", alpha=0.12)
        for ax, chosen in ((by_p, v.p), (by_step, v.now)):
            m.level(ax, v.ols_risk, "ols", "least squares" if ax is by_p else "", lw=3)
            m.level(ax, v.ridge_risk, "ridge", "tuned ridge" if ax is by_p else "", lw=1.4)
            m.upright(ax, chosen)
            m.point(ax, chosen, totals[v.k], "theory", "total" if ax is by_step else "")

    @staticmethod
    def _draw_by_p(ax: Panel, v: Parts) -> None:
        """One bar for each p: near divergence the parts change too abruptly to be interpolated."""
        p, first = np.unique(np.r_[v.p, v.p_grid], return_index=True)
        stable = np.r_[not v.failure(), v.stable_by_p][first]
        parts = np.where(stable, np.c_[v.risk[:, v.k], v.risk_by_p[..., v.k]][:, first], 0)
        heights = parts.sum(axis=0)
        needed = 1.25 * np.r_[v.ols_risk, heights[p == v.p]]
        follow(ax.yaxis, 0, needed, np.quantile(heights, 0.8), base=0)
        sides = np.r_[p[0] / 2, (p[1:] + p[:-1]) / 2, 1.025].repeat(2)[1:-1]
        _stack(ax, sides, parts.repeat(2, axis=1), is_named=False)
        if not stable.all():
            tops = np.where(stable, 0, np.inf).repeat(2)
            m.band(ax, sides, 0, tops, "bound", "diverges", alpha=0.12)

    def describe(self, v: Parts) -> str:
        totals = v.risk.sum(axis=0)
        total, start = totals[v.k], f"{v.setting()}, at noise σ = {v.sigma:.3g}"
        now = f"the risk at step {v.now} is {m.number(total)}"
        if np.isfinite(total):
            bias, noise, dropout = (m.number(x * (x > 1e-12 * totals[0])) for x in v.risk[:, v.k])
            now += f" (bias {bias}, noise {noise}, dropout {dropout})"
        if v.failure():
            return f"{start} {now}. The step size is too large: {v.too_large(totals)}."
        verdict = "does better than" if total < v.ols_risk else "does worse than"
        verdict = "matches" if abs(total - v.ols_risk) <= 0.005 * v.ols_risk else verdict
        return (
            f"{start} {now}. That {verdict} least squares, at {m.number(v.ols_risk)}; the best "
            f"ridge penalty gives {m.number(v.ridge_risk)}."
        )


def _stack(ax: Panel, x: ArrayLike, parts: Array, is_named: bool) -> None:
    tops = np.nan_to_num(parts, nan=HUGE, posinf=HUGE).cumsum(axis=0)
    for low, high, (role, name, alpha) in zip([0, *tops], tops, _PARTS, strict=False):
        m.band(ax, x, low, high, role, name if is_named else "", alpha=alpha)
