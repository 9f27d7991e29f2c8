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
    height = 4.4

    def frame(self, v: Values, *axes: Any) -> None:
        axes[0].set_xlim(0, 1.03)

    def draw(self, v: Values, *axes: Any) -> None:
        by_p, by_step = axes
        m.titles([by_step], failure(v) or "The risk at each step")
        totals = v.risk.sum(axis=0)
        most = 10 * max(totals[0], v.ols_risk) if failure(v) else np.inf
        wanted = 1.25 * np.minimum([v.ols_risk, totals[v.k], totals[-1]], most)

        # One bar for each p: the parts change too abruptly near divergence to be interpolated.
        p, first = np.unique(np.r_[v.p, v.p_grid], return_index=True)
        parts = np.c_[v.risk[:, v.k], v.risk_by_p[..., v.k]][:, first]
        fails = np.char.endswith(np.r_[[v.regime], v.regime_by_p].astype(str)[first], "diverges")
        parts[:, fails] = 0
        sides = np.r_[p[0] / 2, (p[1:] + p[:-1]) / 2, 1.025].repeat(2)[1:-1]
        follow(by_p.yaxis, 0, wanted, np.quantile(parts.sum(axis=0), 0.8), base=0)
        _stack(by_p, sides, parts.repeat(2, axis=1), is_named=not fails.all())
        if fails.any():
            beyond = np.where(fails, np.inf, 0).repeat(2)
            m.band(by_p, sides, 0, beyond, "bound", "diverges", alpha=0.12)

        follow(by_step.yaxis, 0, wanted, np.minimum(np.median(totals), most), base=0)
        m.steps_across(by_step, v)
        _stack(by_step, v.step, v.risk, is_named=bool(fails.all()))
        for ax, chosen in ((by_p, v.p), (by_step, v.now)):
            m.level(ax, v.ols_risk, "ols", "least squares" * (ax is by_step), lw=1.8)
            m.level(ax, v.ridge_risk, "ridge", "tuned ridge" * (ax is by_step), lw=1.8)
            m.upright(ax, chosen)
            m.point(ax, chosen, totals[v.k], "theory", "total" * (ax is by_step))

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
