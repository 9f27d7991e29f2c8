"""Where the iterates go: the cloud, its mean, its covariance and its floor."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.plot import Plot, Values, span

ERROR = r"mean of $\|\tilde\beta_k - \tilde\beta\|^2$"


def has_floor(floor: float, first_error: float) -> bool:
    """Whether a floor is more than rounding error."""
    return bool(floor > 1e-20 * first_error)


def draw_error(ax: Any, v: Values) -> None:
    m.sampled(ax, v, v.sq_error.mean(axis=1), label="simulated")
    m.cursor(ax, v, v.mse, label="exact")
    m.level(ax, v.floor, "target", r"floor $\mathrm{tr}\,V$")
    if np.isinf(v.floor):
        m.announce(ax, "the variance diverges")
    elif not has_floor(v.floor, v.mse[0]):
        m.announce(ax, "no floor: V = 0", height=0.92)


def describe_error(v: Values) -> str:
    now = f"{m.setting(v)}, the mean squared error is {m.number(v.mse[v.k])} at step {v.now}"
    if np.isinf(v.floor):
        return f"{now}. The step size is too large: the variance diverges."
    if not has_floor(v.floor, v.mse[0]):
        cause = "nothing is dropped" if v.p == 1 else "the masks add no noise at the target"
        return f"{m.setting(v)}, {cause}, so there is no floor: every run comes to rest."
    return f"{now}. However long the runs go on, it tends to {m.number(v.floor)} and not to zero."


class Cloud(Plot):
    panels = (
        ("Dropout's iterates never settle", "", ""),
        ("Their error flattens at a floor", "step $k$", ERROR),
    )
    alt = "A cloud of dropout iterates in its predicted ellipse, and their error against the step."

    def frame(self, v: Values, *axes: Any) -> None:
        target = self.pair(v.target_mean)
        rim = m.outline(target, self.block(v.limit_cov), 4.6)
        self.plane(axes[0], [0, 0], 1.25 * target, rim, margin=0.05, wording="coefficient of {}")
        m.decades(axes[1], v, v.mse[0], 4)

    def draw(self, v: Values, *axes: Any) -> None:
        plane, error = axes
        x, y = self.pair(v.beta)
        m.dots(plane, x[v.k], y[v.k], "iterates", f"{x.shape[1]} runs at step $k$", alpha=0.5)
        m.line(plane, x[v.past, 0], y[v.past, 0], "muted", "path of one run", lw=0.8, zorder=1)
        m.point(plane, x[v.k, 0], y[v.k, 0], "theory", ms=7)
        centre, cov = self.pair(v.beta_mean[v.k]), self.block(v.beta_cov[v.k])
        m.ellipse(plane, centre, cov, "theory", "predicted ellipse", fill=0.04)
        m.point(plane, *self.xy(v.target_mean), "target", m.TARGET)
        m.point(plane, 0, 0, "muted", ms=6)
        m.write(plane, 0, 0, " start", "muted", ha="left", va="top", zorder=6)
        draw_error(error, v)

    def describe(self, v: Values) -> str:
        return describe_error(v)


class Paths(Plot):
    panels = (
        ("Each run wanders; their mean converges", "step $k$", "coefficient"),
        (
            "The mean error falls geometrically",
            "step $k$",
            r"$\|\mathbb{E}[\tilde\beta_k - \tilde\beta]\|$",
        ),
    )
    alt = "Sample paths of two coefficients with their means, and the mean error under its bound."

    def frame(self, v: Values, *axes: Any) -> None:
        target = self.pair(v.target_mean)
        reach = [0, *1.4 * target]
        if v.alpha < v.alpha_critical:
            means, spread = self.pair(v.beta_mean).T, np.sqrt(np.diag(self.block(v.beta_cov[-1])))
            reach += [*(means - 4 * spread).flat, *(means + 4 * spread).flat]
        m.decades(axes[1], v, v.bias_norm[0], 5)
        axes[0].set(xlim=axes[1].get_xlim(), ylim=span(reach, 0.05))

    def draw(self, v: Values, *axes: Any) -> None:
        paths, error = axes
        mean, (low, high) = f"mean of {len(v.seed)} runs", paths.get_ylim()
        for first, j, name in zip((True, False), self._places, self.names, strict=False):
            runs, target = v.beta[..., j], v.target_mean[j]
            m.threads(paths, v.step[v.past], runs[v.past, :12], "iterates", "single runs" * first)
            m.sampled(paths, v, runs.mean(axis=1), label=mean * first)
            m.cursor(paths, v, v.beta_mean[:, j], label="exact mean" * first)
            m.level(paths, target, "target", m.TARGET * first)
            above = target >= v.target_mean[self._places].max()
            height = target + (0.09 if above else -0.12) * (high - low)
            m.write(paths, v.step[-1], height, m.shorten(name), ha="right", clip_on=True)
        m.sampled(error, v, np.linalg.norm((v.beta - v.target).mean(axis=1), axis=-1), label=mean)
        m.cursor(error, v, v.bias_norm, label="exact")
        m.line(error, v.step, v.bound, "bound", "proposition's bound", ls="--", lw=1.6)
        if v.alpha >= v.alpha_critical:
            m.announce(error, f"the {'mean' if v.alpha >= v.alpha_mean else 'variance'} diverges")

    def describe(self, v: Values) -> str:
        start = f"{m.setting(v)}, the expected learning rate αp is {v.alpha * v.p:.3g}"
        if v.alpha >= v.alpha_mean:
            return f"{start}. That is too large: even the mean diverges."
        shrinks = f"{start}, and each step multiplies the mean error by at most {v.rate_mean:.4g}."
        if v.alpha >= v.alpha_critical:
            return f"{shrinks} Yet the variance diverges, so no sample of runs shows that mean."
        if v.alpha >= v.alpha_talk:
            return f"{shrinks} The mean converges although the proposition's αp‖𝕏‖ < 1 fails."
        return f"{shrinks} A finite sample of runs follows it only as far as its own noise allows."


class Ellipses(Plot):
    panels = (
        ("Dropout widens the estimator's ellipse", "", ""),
        ("The extra variance never goes away", "step $k$", "total variance"),
    )
    alt = (
        "Covariance ellipses of the target and of the iterates, and their traces against the step."
    )

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], [-3, -3], [3, 3], wording="{}, in s.d. from the mean")
        settled = np.trace(v.limit_cov)
        m.decades(axes[1], v, settled if 0 < settled < np.inf else v.mse[0], 1.3, 1.3)

    def draw(self, v: Values, *axes: Any) -> None:
        plane, growth = axes
        inner, outer = self.block(v.beta_tilde_cov), self.block(v.limit_cov)
        # In units of the outer ellipse, one frame serves every noise level.
        unit = np.sqrt(np.diag(inner if np.isinf(v.floor) else outer))
        unit = np.where(unit > 1e-10 * np.sqrt(v.mse[0]), unit, np.sqrt(v.mse[0]) or 1)
        x, y = self.pair(v.beta[v.k] - v.target_mean) / unit[:, None]
        m.dots(plane, x, y, "iterates", "runs at step $k$", alpha=0.5)
        m.point(plane, 0, 0, "target", r"mean of $\tilde\beta$")
        for cov, role, more in ((inner, "target", ""), (outer, "theory", " + V")):
            label = rf"$\mathrm{{Cov}}\,\tilde\beta{more}$"
            m.ellipse(plane, [0, 0], cov / np.outer(unit, unit), role, label)
        m.sampled(growth, v, v.beta.var(axis=1, ddof=1).sum(axis=-1), label="simulated")
        m.cursor(
            growth,
            v,
            np.where(v.step, np.einsum("kii->k", v.beta_cov), np.nan),
            label=r"$\mathrm{tr\,Cov}\,\tilde\beta_k$",
        )
        best, settled = np.trace(v.beta_tilde_cov), np.trace(v.limit_cov)
        m.level(growth, best, "target", r"$\mathrm{tr\,Cov}\,\tilde\beta$")
        m.band(growth, growth.get_xlim(), best, settled, "iterates", r"excess $\mathrm{tr}\,V$")
        if np.isinf(v.floor):
            m.announce(growth, "the variance diverges")

    def describe(self, v: Values) -> str:
        if np.isinf(v.floor) or not has_floor(v.floor, v.mse[0]):
            return describe_error(v)
        best = np.trace(v.beta_tilde_cov)
        return (
            f"{m.setting(v)}, the masks add a variance of {m.number(v.floor)} to the "
            f"{m.number(best)} that β̃ has from the noise in Y: they cause "
            f"{v.floor / (v.floor + best):.0%} of the variance in the limit."
        )


class Floor(Plot):
    panels = (
        ("Ridge converges; dropout meets a floor", "step $k$", ERROR),
        ("The floor rises with the step size", r"step size $\alpha$", r"floor $\mathrm{tr}\,V$"),
    )
    alt = "The error of dropout and of ridge against the step, and the floor against the step size."

    def frame(self, v: Values, *axes: Any) -> None:
        for ax in axes:
            m.decades(ax, v, v.mse[0], 4)
        axes[1].set(xscale="log", xlim=(v.alpha_critical / 150, v.alpha_critical * 3))
        axes[1].minorticks_off()

    def draw(self, v: Values, *axes: Any) -> None:
        error, floors = axes
        draw_error(error, v)
        m.cursor(error, v, v.ridge_mse, "ridge", "ridge's gradient descent")
        beyond = [v.alpha_critical, floors.get_xlim()[1]]
        m.line(floors, np.r_[v.alpha_grid, beyond[0]], np.r_[v.floors, np.inf], "target", "exact")
        m.point(floors, v.alpha, v.floor, "target", "this step size", marker="o", ms=8)
        m.band(floors, beyond, 0, np.inf, "bound", "diverges", alpha=0.12)
        m.upright(floors, v.alpha)

    def describe(self, v: Values) -> str:
        if v.alpha >= v.alpha_mean:
            return f"{describe_error(v)} So does ridge's gradient descent."
        return f"{describe_error(v)} Ridge's gradient descent has the same mean path and no floor."
