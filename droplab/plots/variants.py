"""Other ways to run dropout, and what each does to the error."""

from typing import Any

import numpy as np

from droplab.frameworks import to_framework
from droplab.plots import marks as m
from droplab.plots.convergence import ERROR, has_floor
from droplab.plots.plot import Plot, Values


class Averaging(Plot):
    panels = (
        ("Averaging shrinks the cloud to a point", "", ""),
        ("Two ways through the floor", "step $k$", "mean squared error to its target"),
    )
    alt = "Ellipses and errors of the dropout iterate, its running average and simplified dropout."
    _METHODS = (
        ("iterates", "dropout iterate"),
        ("average", "its running average"),
        ("simplified", "simplified dropout"),
    )

    def frame(self, v: Values, *axes: Any) -> None:
        targets = self.pair(v.target_mean)
        reach = [targets * 1.3, targets * 0.5]
        if np.isfinite(v.floor):
            reach += [m.outline(self.pair(v.beta_mean[0, -1]), self.block(v.beta_cov[0, -1]), 3)]
        self.plane(axes[0], *reach, margin=0.08, wording="coefficient of {}")
        m.decades(axes[1], v, v.mse[0, 0], 6)
        axes[1].set(xlim=(0.9, 1.2 * v.step[-1]), xscale="log")
        axes[1].minorticks_off()

    def draw(self, v: Values, *axes: Any) -> None:
        plane, errors = axes
        for row, (role, name) in enumerate(self._METHODS):
            centre, cov = self.pair(v.beta_mean[row, v.k]), self.block(v.beta_cov[row, v.k])
            m.ellipse(plane, centre, cov, role, fill=0.16)
            m.cursor(errors, v, v.mse[row], role, name)
        m.point(plane, *self.xy(v.target_mean[0]), "target", m.TARGET, ms=8)
        m.point(plane, *self.xy(v.target_mean[2]), "ols", "least squares", ms=6)
        m.level(errors, v.floor, "target", r"floor $\mathrm{tr}\,V$", zorder=1)
        if np.isinf(v.floor):
            m.announce(errors, "the variance diverges")

    def describe(self, v: Values) -> str:
        last, average, simplified = map(m.number, v.mse[:, v.k])
        gone = v.mse[2, v.k] < 1e-20 * v.mse[2, 0]
        other = (
            "Simplified dropout aims at least squares, not at β̃, and its error is "
            f"{'down to rounding' if gone else simplified}."
        )
        if np.isinf(v.floor):
            return f"{m.setting(v)}, the variance diverges, and averaging cannot mend that. {other}"
        if not has_floor(v.floor, v.mse[0, 0]):
            return (
                f"{m.setting(v)}, there is no floor, so averaging only slows the descent. {other}"
            )
        return (
            f"{m.setting(v)}, at step {v.now:,} the iterate's error is {last} and the average's is "
            f"{average}; in the end the average's falls like 1/k. {other}"
        )


class Risk(Plot):
    panels = (
        ("Dropout trades noise for bias", "keep probability $p$", "risk ÷ risk of least squares"),
        ("Training trades bias for noise", "step $k$", ""),
    )
    alt = "Prediction risk as bias, noise and dropout, against keep probability and against step."
    legend_columns = (2, 2)
    _PARTS = (("muted", "bias"), ("target", "noise in $Y$"), ("iterates", "dropout"))

    def frame(self, v: Values, *axes: Any) -> None:
        top = 2.2 * max(1, np.nan_to_num(v.risk[:, -1].sum() / v.ols_risk / 1.8, posinf=1))
        top = top if v.stable else 2.2
        axes[0].set(xlim=(v.p_grid[0], 1), ylim=(0, top))
        axes[1].set(xlim=(0, 1.03 * v.step[-1]), ylim=(0, top))

    def draw(self, v: Values, *axes: Any) -> None:
        views = ((v.p_grid, v.risk_by_p[..., v.k], v.p), (v.step, v.risk, v.now))
        for ax, (x, parts, chosen), is_first in zip(axes, views, (True, False), strict=True):
            edges = np.r_[[0 * x], parts.cumsum(axis=0) / v.ols_risk]
            for low, high, (role, name) in zip(edges, edges[1:], self._PARTS, strict=False):
                m.band(
                    ax,
                    x,
                    low,
                    high,
                    role,
                    name * is_first,
                    alpha=0.8 if name == "dropout" else 0.33,
                )
            m.line(ax, x, edges[-1], "theory", "total" * is_first, lw=1.2)
            m.level(ax, 1, "ols", "least squares" * (not is_first), lw=1.8)
            m.level(ax, v.ridge_risk / v.ols_risk, "ridge", "tuned ridge" * (not is_first), lw=1.8)
            m.upright(ax, chosen)
            m.point(ax, chosen, v.risk[:, v.k].sum() / v.ols_risk, "theory")
        if not v.stable:
            m.announce(axes[1], "the variance diverges")

    def describe(self, v: Values) -> str:
        if not v.stable:
            return f"{m.setting(v)}, the variance diverges, and the risk with it."
        total = v.risk[:, v.k].sum()
        bias, noise, dropout = (m.number(part * (part > 1e-12 * total)) for part in v.risk[:, v.k])
        verdict = "does better than" if total < v.ols_risk else "does worse than"
        verdict = "matches" if abs(total - v.ols_risk) < 0.005 * v.ols_risk else verdict
        return (
            f"{m.setting(v)}, at noise σ = {v.sigma:.3g} the risk at step {v.now} is "
            f"{m.number(total)} (bias {bias}, noise {noise}, dropout {dropout}). That {verdict} "
            f"least squares, at {m.number(v.ols_risk)}; the best ridge penalty gives "
            f"{m.number(v.ridge_risk)}."
        )


class Schemes(Plot):
    panels = (
        ("Same target, different clouds", "", ""),
        ("Each kind of mask has its own floor", "step $k$", ERROR),
    )
    alt = "Clouds, ellipses and error floors for one shared mask and for a mask for each row."
    legend_columns = (1, 2)
    _NAMES = {"shared": "one shared mask (the paper)", "per_row": "a mask per row (PyTorch, Keras)"}

    def frame(self, v: Values, *axes: Any) -> None:
        rims = [m.outline([0, 0], self.block(cov), 4) for cov in v.limit_cov]
        least = 0.1 * self.pair(v.target_mean)
        self.plane(axes[0], least, -least, *rims, margin=0.02, wording="{}, from the target")
        m.decades(axes[1], v, v.mse[0, 0], 4, 0.7)

    def draw(self, v: Values, *axes: Any) -> None:
        plane, errors = axes
        for row, (role, name) in enumerate(self._NAMES.items()):
            m.dots(plane, *self.xy(v.beta[row, v.k] - v.target_mean), role, alpha=0.5)
            centre = self.pair(v.beta_mean[row, v.k] - v.target_mean)
            m.ellipse(plane, centre, self.block(v.beta_cov[row, v.k]), role, name)
            m.cursor(errors, v, v.mse[row], role, f"{role.replace('_', ' ')}, exact")
            m.sampled(errors, v, v.sq_error[row].mean(axis=1), role, "simulated")
            m.level(errors, v.floor[row], role, lw=0.8, zorder=1)
        m.point(plane, 0, 0, "target")
        if failing := [name.replace("_", " ") for name in v.scheme[np.isinf(v.floor)]]:
            m.announce(errors, f"the variance diverges: {', '.join(failing)}")

    def describe(self, v: Values) -> str:
        shared, per_row = (
            "diverges"
            if np.isinf(floor)
            else f"tends to {m.number(floor * has_floor(floor, first))}"
            for floor, first in zip(v.floor, v.mse[:, 0], strict=True)
        )
        verdict = ""
        if np.isfinite(v.floor).all() and has_floor(v.floor.min(), v.mse[0, 0]):
            side = "smaller" if v.floor[1] < v.floor[0] else "larger"
            verdict = f", which is {m.number(v.floor.max() / v.floor.min())} times {side}"
        rate, lr = to_framework(v.p, v.alpha, v.n)
        return (
            f"{m.setting(v)}, the error {shared} with a shared mask and {per_row} with a mask per "
            f"row{verdict}. In PyTorch or Keras this is dropout rate {rate:.3g} and learning rate "
            f"{lr:.3g}."
        )
