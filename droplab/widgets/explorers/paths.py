"""Sample paths, and how their mean converges."""

from decimal import ROUND_UP

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import MEAN, Outcome
from droplab.plots.style import Panel
from droplab.plots.view import follow
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting, checked
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import runs_and_limit
from droplab.widgets.machinery.scales import KEEP, Scales, observed_pair, rounded


def paths(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Sample paths, their mean and the exact mean; the mean error under the proposition's bound.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> data = paths().dataset
    >>> bool((data.bias_norm <= data.bound * (1 + 1e-12)).all())
    True
    """
    scales = Scales(problem, observed_pair)
    scales.descent(share=0.2, reach=3, time=8)
    scales.features()
    first = {"p": KEEP, "alpha": scales.alpha(0.2)} | checked(scales.controls, settings)
    presets: Presets = scales.usual_presets() | {
        "Same αp, half the p": {"p": first["p"] / 2, "alpha": 2 * first["alpha"]},
        "Too large a step": {"p": KEEP, "alpha": rounded(1.2 * scales.limits.alpha_mean.item())},
    }
    return scales.explorer(Paths, presets, settings, runs=runs_and_limit, history=with_bound)


def with_bound(runs: xr.Dataset) -> xr.Dataset:
    """The proposition's bound on the mean error."""
    bound = runs.rate_mean.values**runs.step.values * runs.bias_norm.values[0]
    return runs.assign(bound=("step", bound))


class MeanPaths(Outcome):
    target: Array
    bound: Array
    rate_mean: float


class Paths(FeaturePlot[MeanPaths]):
    reads = MeanPaths
    panels = (
        ("", "step $k$", ""),
        ("", "step $k$", r"$\|\mathbb{E}[\tilde\beta_k - \tilde\beta]\|$"),
    )
    alt = "Sample paths of two coefficients with their means, and the mean error under its bound."

    def frame(self, v: MeanPaths, *axes: Panel) -> None:
        axes[0].set_ylabel(f"coefficient{self.unit}")

    def draw(self, v: MeanPaths, *axes: Panel) -> None:
        paths, error = axes
        if v.failure() == MEAN:
            m.titles(axes, MEAN, "The mean error does not die away")
        elif v.failure():
            m.titles(axes, v.failure(), "Yet the exact mean converges")
        else:
            m.titles(axes, "The mean of the runs converges", "The mean error falls geometrically")
        targets, reach = v.target_mean[self.places], m.reach(v.beta_mean, v.beta_cov)
        most = 6 * np.abs(v.target_mean).max() if v.failure() else np.inf
        follow(paths.yaxis, 1.2 * targets, reach[..., self.places].clip(-most, most))
        m.steps_across(paths, v.step)
        mean = f"mean of {v.beta.shape[1]} runs"
        for j in self.places:
            runs, target = v.beta[..., j], v.target_mean[j]
            # Swings far beyond the panel would fill it with upright lines, so they are left out.
            drawn = np.c_[v.beta_mean[:, j], runs[:, :12]]
            drawn[(np.abs(drawn) > 3 * most) & (v.step != v.now)[:, None]] = np.nan
            m.threads(paths, v.step[v.past], drawn[v.past, 1:], "iterates", "single runs")
            m.sampled(paths, v, runs.mean(axis=1), label=mean)
            m.cursor(paths, v, drawn[:, 0], label="exact mean")
            m.level(paths, target, "target", m.TARGET)
            side = "bottom" if target >= targets.max() else "top"
            tag(paths, v.step[-1], target, self.short(j), "right", side)
        sampled = np.linalg.norm((v.beta - v.target).mean(axis=1), axis=-1)
        m.follow_decay(error, v.step, v.bias_norm, sampled, depth=4)
        m.sampled(error, v, sampled, label=mean)
        m.cursor(error, v, v.bias_norm, label="exact")
        m.line(error, v.step, v.bound, "bound", "proposition's bound", ls="--", lw=1.6)

    def describe(self, v: MeanPaths) -> str:
        start = f"{v.setting()}, the expected learning rate αp is {v.alpha * v.p:.3g}"
        if v.failure() == MEAN:
            return f"{start}. That is too large: {v.too_large(v.bias_norm)}."
        rate = m.safely(v.rate_mean, ROUND_UP)
        shrinks = f"{start}, and each step multiplies the mean error by at most {rate}."
        if v.failure():
            return f"{shrinks} Yet {v.failure()}, so the mean of a sample of runs is unreliable."
        if v.alpha >= v.alpha_talk:
            return f"{shrinks} The mean converges although the proposition's αp‖𝕏‖ < 1 fails."
        if not v.beta_cov.any():
            return f"{shrinks} With nothing dropped, every run is that mean."
        return f"{shrinks} A finite sample of runs follows it only as far as its own noise allows."
