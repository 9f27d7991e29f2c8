"""The prediction risk, split by its causes."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.outcome import failure, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.view import HUGE, follow

_PARTS = (("muted", "bias", 0.33), ("target", "noise in $Y$", 0.33), ("iterates", "dropout", 0.8))


class Risk(Plot):
    panels = (
        ("The risk at each keep probability", "keep probability $p$", "risk at step $k$"),
        ("", "step $k$", "risk at this $p$"),
    )
    alt = "Prediction risk as bias, noise and dropout, against keep probability and against step."

    def frame(self, v: Values, *axes: Any) -> None:
        axes[0].set_xlim(0, 1.03)

    def draw(self, v: Values, *axes: Any) -> None:
        by_p, by_step = axes
        m.titles([by_step], failure(v) or "The risk at each step")
        totals = v.risk.sum(axis=0)
        self._draw_by_p(by_p, v)
        most = 10 * max(totals[0], v.ols_risk) if failure(v) else np.inf
        heights = np.fmin([v.ols_risk, totals[v.k], totals[-1], np.median(totals)], most)
        follow(by_step.yaxis, 0, 1.25 * heights, base=0)
        m.steps_across(by_step, v)
        # Far above the panel only the lowest layer would show, however small its share.
        beyond = np.flatnonzero(~(totals < 2 * most))
        last = beyond[0] if beyond.size else len(totals) - 1
        _stack(by_step, v.step[: last + 1], v.risk[:, : last + 1], is_named=True)
        m.band(by_step, v.step[[last, -1]], 0, np.inf, "bound", alpha=0.12)
        for ax, chosen in ((by_p, v.p), (by_step, v.now)):
            m.level(ax, v.ols_risk, "ols", "least squares" * (ax is by_p), lw=3)
            m.level(ax, v.ridge_risk, "ridge", "tuned ridge" * (ax is by_p), lw=1.4)
            m.upright(ax, chosen)
            m.point(ax, chosen, totals[v.k], "theory", "total" * (ax is by_step))

    @staticmethod
    def _draw_by_p(ax: Any, v: Values) -> None:
        """One bar for each p: near divergence the parts change too abruptly to be interpolated."""
        p, first = np.unique(np.r_[v.p, v.p_grid], return_index=True)
        stable = np.r_[not failure(v), v.stable_by_p][first]
        parts = np.where(stable, np.c_[v.risk[:, v.k], v.risk_by_p[..., v.k]][:, first], 0)
        heights = parts.sum(axis=0)
        follow(
            ax.yaxis,
            0,
            1.25 * np.r_[v.ols_risk, heights[p == v.p]],
            np.quantile(heights, 0.8),
            base=0,
        )
        sides = np.r_[p[0] / 2, (p[1:] + p[:-1]) / 2, 1.025].repeat(2)[1:-1]
        _stack(ax, sides, parts.repeat(2, axis=1), is_named=False)
        if not stable.all():
            tops = np.where(stable, 0, np.inf).repeat(2)
            m.band(ax, sides, 0, tops, "bound", "diverges", alpha=0.12)

    def describe(self, v: Values) -> str:
        totals = v.risk.sum(axis=0)
        total, start = totals[v.k], f"{m.setting(v)}, at noise σ = {v.sigma:.3g}"
        now = f"the risk at step {v.now} is {m.number(total)}"
        if np.isfinite(total):
            bias, noise, dropout = (m.number(x * (x > 1e-12 * totals[0])) for x in v.risk[:, v.k])
            now += f" (bias {bias}, noise {noise}, dropout {dropout})"
        if failure(v):
            return f"{start} {now}. The step size is too large: {too_large(v, totals)}."
        verdict = "does better than" if total < v.ols_risk else "does worse than"
        verdict = "matches" if abs(total - v.ols_risk) <= 0.005 * v.ols_risk else verdict
        return (
            f"{start} {now}. That {verdict} least squares, at {m.number(v.ols_risk)}; the best "
            f"ridge penalty gives {m.number(v.ridge_risk)}."
        )


def _stack(ax: Any, x: Any, parts: Any, is_named: bool) -> None:
    tops = np.nan_to_num(parts, nan=HUGE, posinf=HUGE).cumsum(axis=0)
    for low, high, (role, name, alpha) in zip([0, *tops], tops, _PARTS, strict=False):
        m.band(ax, x, low, high, role, name * is_named, alpha=alpha)
