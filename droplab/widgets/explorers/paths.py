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

_RUNS_DRAWN = 12  # more would hide their mean
_WILD_VIEW = 6  # runs that diverge are followed up to so many times the target's size


def paths(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Sample paths, their mean and the exact mean; the mean error under the proposition's bound.

    The bound is drawn only where the proposition `applies`.
    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> data = paths().dataset
    >>> bool((data.bias_norm <= data.bound * (1 + 1e-12)).all())
    True
    """
    scales = Scales(problem, observed_pair)
    scales.descent(share=0.2, reach=3, time=8)
    scales.features()
    opening = {"p": KEEP, "alpha": scales.alpha(0.2)} | checked(scales.controls, settings)
    presets: Presets = scales.usual_presets() | {
        "Same αp, half the p": {"p": opening["p"] / 2, "alpha": 2 * opening["alpha"]},
        "Too large a step": {"p": KEEP, "alpha": rounded(1.2 * scales.limits.alpha_mean.item())},
    }
    return scales.explorer(Paths, presets, settings, runs=runs_and_limit, history=with_bound)


def with_bound(problem: dl.Problem, runs: xr.Dataset) -> xr.Dataset:
    """The proposition's bound on the mean error, and whether its conditions are met."""
    bound = runs.rate_mean.values**runs.step.values * runs.bias_norm.values[0]
    is_small_step = runs.alpha.item() < runs.alpha_talk.item()
    applies = is_small_step and not problem.has_bias  # in the paper every column can be dropped
    return runs.assign(bound=("step", bound), applies=applies)


class MeanPaths(Outcome):
    target: Array
    bound: Array
    applies: bool
    rate_mean: float


class Paths(FeaturePlot[MeanPaths]):
    reads = MeanPaths
    panels = (
        ("", "step $k$", ""),
        ("", "step $k$", r"$\|\mathbb{E}[\tilde\beta_k - \tilde\beta]\|$"),
    )
    alt = "Sample paths of two coefficients with their means, and the mean error at each step."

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
        self._draw_paths(paths, v)
        self._draw_mean_error(error, v)

    def _draw_paths(self, ax: Panel, v: MeanPaths) -> None:
        targets = v.target_mean[self.places]
        reach = m.reach(v.beta_mean, v.beta_cov)[..., self.places]
        most = _WILD_VIEW * np.abs(v.target_mean).max() if v.failure() else np.inf
        follow(ax.yaxis, 1.2 * targets, reach.clip(-most, most))
        m.steps_across(ax, v.step)
        for j, target in zip(self.places, targets, strict=True):
            runs = v.beta[..., j]
            singles = _without_swings(runs[:, :_RUNS_DRAWN], v, most)
            exact = _without_swings(v.beta_mean[:, [j]], v, most)
            m.threads(ax, v.step[v.past], singles[v.past], "iterates", "single runs")
            m.sampled(ax, v, runs.mean(axis=1), label=_sample_name(v))
            m.cursor(ax, v, exact[:, 0], label="exact mean")
            m.level(ax, target, "target", m.TARGET)
            side = "bottom" if target >= targets.max() else "top"
            tag(ax, v.step[-1], target, self.short(j), "right", side)

    def _draw_mean_error(self, ax: Panel, v: MeanPaths) -> None:
        mean_error = (v.beta - v.target).mean(axis=1)
        sampled = np.linalg.norm(mean_error, axis=-1)
        m.follow_decay(ax, v.step, v.bias_norm, sampled, depth=4)
        m.sampled(ax, v, sampled, label=_sample_name(v))
        m.cursor(ax, v, v.bias_norm, label="exact")
        if v.applies:
            m.line(ax, v.step, v.bound, "bound", "proposition's bound", ls="--", lw=1.6)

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


def _sample_name(v: MeanPaths) -> str:
    return f"mean of {v.beta.shape[1]} runs"


def _without_swings(curves: Array, v: MeanPaths, most: float) -> Array:
    """Leave out swings far beyond the panel, which would fill it with upright lines.

    The present step stays, so that an arrow at the panel's edge can point to it.
    """
    is_far = np.abs(curves) > 3 * most
    is_far[v.k] = False
    return np.where(is_far, np.nan, curves)
