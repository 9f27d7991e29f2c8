"""One mask for all rows, against a mask for each row."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import MEAN, Outcome
from droplab.plots.style import Panel
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import runs_and_limit, stack, variables
from droplab.widgets.machinery.scales import Scales


def schemes(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """One mask for all rows, as in the paper, against a mask for each row, as in the frameworks.

    Controls: `p`, `alpha`, `step`, the toy's `correlation`, and the features `x` and `y`.

    >>> shared, per_row = schemes().dataset.floor.values
    >>> bool(per_row < shared)
    True
    """
    scales = Scales(problem, twelve_rows, correlation=0.8)
    scales.descent(time=8)
    scales.correlation()
    scales.features()
    draws = scales.problem.X.size * scales.stops[-1]  # for each run with per-row masks
    scales.fixed["seeds"] = int(np.clip(2e7 // draws, 2, 128))
    presets: Presets = {
        "Per-row is smaller": {"correlation": 0.9},
        "Per-row is larger": {"correlation": 0.2},
        "Light dropout": {"p": 0.9},
        "Large step": {"alpha": scales.alpha(0.8)},
    }
    return scales.explorer(Schemes, presets, settings, history=both_schemes)


def twelve_rows(correlation: float) -> dl.Problem:
    """Two columns that have just this correlation."""
    angles = np.arange(12) * np.pi / 6
    X = np.c_[np.cos(angles), np.cos(angles - np.arccos(correlation))]
    # Equal coefficients would start the runs with no error along one of the two eigenvectors.
    return dl.Problem(X, X @ [1.1, 0.9] + 1.5 * np.cos(2 * angles))


def both_schemes(
    problem: dl.Problem, p: float, alpha: float, steps: Sequence[int], seeds: int
) -> xr.Dataset:
    kinds = ["shared", "per_row"]
    each = [runs_and_limit(problem, p, alpha, steps, seeds, scheme=kind) for kind in kinds]
    same = {"target_mean": each[0].target_mean.variable, "n": problem.n}
    stacked = stack([variables(results) for results in each], "scheme")
    return xr.Dataset(stacked | same, {**each[0].coords, "scheme": kinds})


class Schemes(FeaturePlot[Outcome]):
    reads = Outcome
    panels = (("Same target, two kinds of mask", "", ""), ("", "step $k$", m.ERROR))
    alt = "Clouds, ellipses and error floors for one shared mask and for a mask for each row."
    legend_columns = (1, 2)
    _NAMES = {"shared": "one shared mask (the paper)", "per_row": "a mask per row (PyTorch, Keras)"}
    wording = "{}, from the target"

    def draw(self, v: Outcome, *axes: Panel) -> None:
        plane, errors = axes
        contrast = v.contrast("the shared mask", "a mask per row")
        m.titles([errors], contrast or "Each kind of mask has its own floor")
        means, runs = v.beta_mean - v.target_mean, v.beta[:, v.k] - v.target_mean
        reach = m.reach(means, v.beta_cov)
        # A cloud that diverges would shrink the other to a dot, so it is left to its flag.
        first = v.k * (v.has_floor(0) or v.has_floor(1))
        clouds = [reach[:, row, first:] for row in (0, 1) if not v.failure(row)]
        clouds = clouds or [m.bulk(runs[row], reach[:, row, v.k]) for row in (0, 1)]
        self.keep_in_view(plane, 0 * v.target_mean, *clouds)
        m.follow_decay(errors, v.step, *v.mse, v.floor_of(0) / 5, v.floor_of(1) / 5)
        for row, (role, name) in enumerate(self._NAMES.items()):
            m.dots(plane, *self.xy(runs[row]), role, alpha=0.5)
            cov, width = self.block(v.beta_cov[row, v.k]), 3 - 1.4 * row
            m.line(plane, *self.xy(means[row, v.past]), role, lw=width / 2, alpha=0.5, zorder=1)
            m.ellipse(plane, self.pair(means[row, v.k]), cov, role, name)
            short = role.replace("_", " ")
            m.cursor(errors, v, v.mse[row], role, f"{short}, exact", lw=width)
            m.sampled(errors, v, v.sq_error[row].mean(axis=1), role, f"{short}, simulated")
            m.level(errors, v.floor_of(row), role, lw=0.8, zorder=1)
        m.point(plane, 0, 0, "target", ms=8)

    def describe(self, v: Outcome) -> str:
        shared, per_row = (
            v.too_large(v.mse[row], row) or f"the error tends to {m.number(v.floor[row])}"
            for row in (0, 1)
        )
        other = per_row if v.failure(0) else per_row.removeprefix("the error tends ")
        verdict = f"{shared} with a shared mask, and {other} with a mask per row"
        if v.failure(0) == MEAN or shared == per_row:
            verdict = f"with either kind of mask {shared}"
        elif v.has_floor(0) and v.has_floor(1):
            side = "smaller" if v.floor[1] < v.floor[0] else "larger"
            verdict += f", which is {m.number(v.floor.max() / v.floor.min())} times {side}"
        return f"{v.setting()}, {verdict}. In PyTorch or Keras this is {v.framework_setting()}."
