"""Where the iterates go: the cloud, its mean, its covariance and its floor."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.outcome import MEAN, ROUNDING, failure, floor_of, has_floor, no_floor, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.view import follow

ERROR = r"mean of $\|\tilde\beta_k - \tilde\beta\|^2$"
FLOOR = r"floor $\mathrm{tr}\,V$"


def draw_error(ax: Any, v: Values, *also_in_view: Any) -> None:
    m.follow_decay(ax, v, v.mse, floor_of(v) / 20, *also_in_view)
    m.sampled(ax, v, v.sq_error.mean(axis=1), label="simulated")
    m.cursor(ax, v, v.mse, label="exact")
    m.level(ax, floor_of(v), "target", FLOOR)


def describe_error(v: Values) -> str:
    now = f"{m.setting(v)}, the mean squared error is {m.number(v.mse[v.k])} at step {v.now}"
    if failure(v):
        return f"{now}. The step size is too large: {too_large(v, v.mse)}."
    if has_floor(v):
        return f"{now}. However long the runs go on, it tends to {m.number(v.floor)}, not to zero."
    return f"{m.setting(v)}, {no_floor(v)}: every run comes to rest."


class Cloud(Plot):
    panels = (("", "", ""), ("", "step $k$", ERROR))
    alt = "A cloud of dropout iterates in its predicted ellipse, and their error against the step."

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], wording="coefficient of {}")

    def draw(self, v: Values, *axes: Any) -> None:
        plane, error = axes
        if failure(v):
            m.titles(axes, "The step size is too large", failure(v))
        elif has_floor(v):
            m.titles(axes, "Dropout's iterates never settle", "Their error tends to a floor")
        else:
            m.titles(axes, "Here every run comes to rest", "The error tends to zero")
        reach = m.reach(v.beta_mean, v.beta_cov)
        cloud = m.bulk(v.beta[v.k], reach[:, v.k]) if failure(v) else reach
        self.keep_in_view(plane, v.beta_mean[0], v.target_mean, cloud)
        x, y = self.pair(v.beta)
        m.dots(plane, x[v.k], y[v.k], "iterates", f"{x.shape[1]} runs at step $k$", alpha=0.5)
        m.line(plane, x[v.past, 0], y[v.past, 0], "muted", "path of one run", lw=0.8, zorder=1)
        m.point(plane, x[v.k, 0], y[v.k, 0], "theory", ms=7)
        if v.beta_cov.any():
            centre, cov = self.pair(v.beta_mean[v.k]), self.block(v.beta_cov[v.k])
            m.ellipse(plane, centre, cov, "theory", "predicted ellipse", fill=0.04)
        m.point(plane, *self.xy(v.target_mean), "target", m.TARGET)
        m.point(plane, 0, 0, "muted", ms=6, zorder=4)
        if not failure(v):  # or the word would cover a cloud that has spread all round it
            tag(plane, 0, 0, "start", va="top")
        draw_error(error, v)

    def describe(self, v: Values) -> str:
        return describe_error(v)


class Paths(Plot):
    panels = (
        ("", "step $k$", "coefficient"),
        ("", "step $k$", r"$\|\mathbb{E}[\tilde\beta_k - \tilde\beta]\|$"),
    )
    alt = "Sample paths of two coefficients with their means, and the mean error under its bound."

    def draw(self, v: Values, *axes: Any) -> None:
        paths, error = axes
        if failure(v) == MEAN:
            m.titles(axes, MEAN, "The mean error does not die away")
        elif failure(v):
            m.titles(axes, failure(v), "Yet the exact mean converges")
        else:
            m.titles(axes, "The mean of the runs converges", "The mean error falls geometrically")
        targets, reach = v.target_mean[self._places], m.reach(v.beta_mean, v.beta_cov)
        most = 6 * np.abs(v.target_mean).max() if failure(v) else np.inf
        follow(paths.yaxis, 1.2 * targets, reach[..., self._places].clip(-most, most))
        m.steps_across(paths, v)
        mean = f"mean of {len(v.seed)} runs"
        for first, j in zip((True, False), self._places, strict=False):
            runs, target = v.beta[..., j], v.target_mean[j]
            # Swings far beyond the panel would fill it with upright lines, so they are left out.
            drawn = np.c_[v.beta_mean[:, j], runs[:, :12]]
            drawn[(np.abs(drawn) > 3 * most) & (v.step != v.now)[:, None]] = np.nan
            m.threads(paths, v.step[v.past], drawn[v.past, 1:], "iterates", "single runs" * first)
            m.sampled(paths, v, runs.mean(axis=1), label=mean * first)
            m.cursor(paths, v, drawn[:, 0], label="exact mean" * first)
            m.level(paths, target, "target", m.TARGET * first)
            side = "bottom" if target >= targets.max() else "top"
            tag(paths, v.step[-1], target, self.short(j), "right", side)
        sampled = np.linalg.norm((v.beta - v.target).mean(axis=1), axis=-1)
        m.follow_decay(error, v, v.bias_norm, sampled, depth=4)
        m.sampled(error, v, sampled, label=mean)
        m.cursor(error, v, v.bias_norm, label="exact")
        m.line(error, v.step, v.bound, "bound", "proposition's bound", ls="--", lw=1.6)

    def describe(self, v: Values) -> str:
        start = f"{m.setting(v)}, the expected learning rate αp is {v.alpha * v.p:.3g}"
        if failure(v) == MEAN:
            return f"{start}. That is too large: {too_large(v, v.bias_norm)}."
        shrinks = f"{start}, and each step multiplies the mean error by at most {v.rate_mean:.4g}."
        if failure(v):
            return f"{shrinks} Yet {failure(v)}, so the mean of a sample of runs is unreliable."
        if v.alpha >= v.alpha_talk:
            return f"{shrinks} The mean converges although the proposition's αp‖𝕏‖ < 1 fails."
        if not v.beta_cov.any():
            return f"{shrinks} With nothing dropped, every run is that mean."
        return f"{shrinks} A finite sample of runs follows it only as far as its own noise allows."


class Ellipses(Plot):
    panels = (("", "", ""), ("", "step $k$", "total variance"))
    alt = (
        "Covariance ellipses of the target and of the iterates, and their traces against the step."
    )

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], wording="{}, from the mean")

    def draw(self, v: Values, *axes: Any) -> None:
        plane, growth = axes
        ellipses = [(v.beta_tilde_cov, "target", r"$\mathrm{Cov}\,\tilde\beta$")]
        if failure(v):
            m.titles(axes, "The runs have no limiting ellipse", failure(v))
        elif has_floor(v):
            left = "Dropout widens the estimator's ellipse"
            m.titles(axes, left, "The extra variance never goes away")
            ellipses += [(v.limit_cov, "theory", r"$\mathrm{Cov}\,\tilde\beta + V$")]
        else:
            m.titles(
                axes,
                r"The runs end as spread out as $\tilde\beta$",
                "In the end no variance is added",
            )
        runs, reach = v.beta[v.k] - v.target_mean, m.reach(0, ellipses[-1][0])
        reach = reach if reach.any() else np.outer([0, -1], v.target_mean)  # back to the start
        self.keep_in_view(plane, m.bulk(runs, reach), reach)
        m.dots(plane, *self.xy(runs), "iterates", "runs at step $k$", alpha=0.5)
        m.point(plane, 0, 0, "target", r"mean of $\tilde\beta$")
        for cov, role, name in ellipses:
            m.ellipse(plane, [0, 0], self.block(cov), role, name * bool(cov.any()))

        best, total = np.trace(v.beta_tilde_cov), np.einsum("kii->k", v.beta_cov)
        total = np.where((v.step > 0) | (v.now == 0), total, np.nan)  # no line up from 0
        m.follow_decay(growth, v, total, best, best + floor_of(v))
        m.sampled(growth, v, v.beta.var(axis=1, ddof=1).sum(axis=-1), label="simulated")
        m.cursor(growth, v, total, label=r"$\mathrm{tr\,Cov}\,\tilde\beta_k$")
        m.level(growth, best, "target", r"$\mathrm{tr\,Cov}\,\tilde\beta$")
        if has_floor(v):
            excess = r"excess $\mathrm{tr}\,V$"
            m.band(growth, growth.get_xlim(), best, best + v.floor, "iterates", excess)

    def describe(self, v: Values) -> str:
        if not has_floor(v):
            return describe_error(v)
        best = np.trace(v.beta_tilde_cov)
        if not best:
            return (
                f"{m.setting(v)}, the masks add a variance of {m.number(v.floor)}. Y is fixed, so "
                "β̃ has none of its own, and its ellipse is a point."
            )
        return (
            f"{m.setting(v)}, the masks add a variance of {m.number(v.floor)} to the "
            f"{m.number(best)} that β̃ has from the noise in Y: they cause "
            f"{m.percent(v.floor / (v.floor + best))} of the variance in the limit."
        )


class Floor(Plot):
    panels = (("", "step $k$", ERROR), ("", r"step size $\alpha$", FLOOR))
    alt = "The error of dropout and of ridge against the step, and the floor against the step size."

    def frame(self, v: Values, *axes: Any) -> None:
        axes[1].set(xscale="log", yscale="log")

    def draw(self, v: Values, *axes: Any) -> None:
        error, floors = axes
        if failure(v):
            both = failure(v) == MEAN
            left = "Ridge and dropout both diverge" if both else "Ridge converges; dropout does not"
        elif has_floor(v):
            left = "Ridge converges; dropout meets a floor"
        else:
            left = "Ridge and dropout both converge"
        curve = v.floors * (v.floors > ROUNDING * v.mse[0])
        right = "The floor rises with the step size" if curve.any() else "No step size has a floor"
        m.titles(axes, left, right)
        draw_error(error, v, v.ridge_mse.clip(v.mse[0] / 1e3))
        m.cursor(error, v, v.ridge_mse, "ridge", "ridge's gradient descent", lw=1.4)

        follow(floors.xaxis, v.alpha, v.alpha_critical * np.array([1 / 40, 1.2]))
        follow(floors.yaxis, curve, floor_of(v), v.mse[0])
        wall = np.r_[v.alpha_grid, v.alpha_critical], np.r_[curve, np.inf if curve.any() else 0]
        m.line(floors, *wall, "target", FLOOR)
        m.point(floors, v.alpha, floor_of(v), "target", marker="o", ms=8)
        beyond = [v.alpha_critical, floors.get_xlim()[1]]
        m.band(floors, beyond, 0, np.inf, "bound", "diverges", alpha=0.12)
        m.upright(floors, v.alpha, label="this step size")

    def describe(self, v: Values) -> str:
        if failure(v) == MEAN:
            return f"{describe_error(v)} Ridge's gradient descent diverges with it."
        return f"{describe_error(v)} Ridge's gradient descent has the same mean path and no floor."
