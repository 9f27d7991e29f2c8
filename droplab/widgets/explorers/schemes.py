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

_SHARED, _PER_ROW = 0, 1  #: places along the dataset's `scheme`
_ROWS = (_SHARED, _PER_ROW)
_WIDTHS = {_SHARED: 3, _PER_ROW: 1.6}  #: so that one line shows beneath the other where they agree
_MOST_COINS = 20_000_000  #: for all the runs together, so that a slider does not wait for them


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
    coins_per_run = scales.problem.X.size * scales.stops[-1]
    scales.fixed["seeds"] = int(np.clip(_MOST_COINS // coins_per_run, 2, 128))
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
    lag = np.arccos(correlation)  # two waves have the cosine of their lag as correlation
    X = np.column_stack([np.cos(angles), np.cos(angles - lag)])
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
    wording = "{}, from the target"

    def draw(self, v: Outcome, *axes: Panel) -> None:
        plane, errors = axes
        contrast = v.contrast("the shared mask", "a mask per row")
        m.titles([errors], contrast or "Each kind of mask has its own floor")

        self._follow_clouds(plane, v)
        self._draw_cloud(plane, v, _SHARED, "shared", "one shared mask (the paper)")
        self._draw_cloud(plane, v, _PER_ROW, "per_row", "a mask per row (PyTorch, Keras)")
        m.point(plane, 0, 0, "target", ms=8)

        room_below = [v.floor_of(row) / 5 for row in _ROWS]
        m.follow_decay(errors, v.step, *v.mse, *room_below)
        self._draw_error(errors, v, _SHARED, "shared", "shared")
        self._draw_error(errors, v, _PER_ROW, "per_row", "per row")

    def _follow_clouds(self, ax: Panel, v: Outcome) -> None:
        """Frame the clouds from this step on, or whole if both end in a point."""
        reach = m.reach(v.beta_mean - v.target_mean, v.beta_cov)
        first_step = v.k if v.has_floor(_SHARED) or v.has_floor(_PER_ROW) else 0
        # A cloud that diverges would shrink the other to a dot, so it is left to its flag.
        clouds = [reach[:, row, first_step:] for row in _ROWS if not v.failure(row)]
        if not clouds:
            runs = v.beta[:, v.k] - v.target_mean
            clouds = [m.bulk(runs[row], reach[:, row, v.k]) for row in _ROWS]
        origin = np.zeros_like(v.target_mean)
        self.keep_in_view(ax, origin, *clouds)

    def _draw_cloud(self, ax: Panel, v: Outcome, row: int, role: str, name: str) -> None:
        runs = v.beta[row, v.k] - v.target_mean
        means = v.beta_mean[row] - v.target_mean
        m.dots(ax, *self.xy(runs), role, alpha=0.5)
        m.line(ax, *self.xy(means[v.past]), role, lw=_WIDTHS[row] / 2, alpha=0.5, zorder=1)
        m.ellipse(ax, self.pair(means[v.k]), self.block(v.beta_cov[row, v.k]), role, name)

    @staticmethod
    def _draw_error(ax: Panel, v: Outcome, row: int, role: str, name: str) -> None:
        m.cursor(ax, v, v.mse[row], role, f"{name}, exact", lw=_WIDTHS[row])
        m.sampled(ax, v, v.sq_error[row].mean(axis=1), role, f"{name}, simulated")
        m.level(ax, v.floor_of(row), role, lw=0.8, zorder=1)

    def describe(self, v: Outcome) -> str:
        return f"{v.setting()}, {_verdict(v)}. In PyTorch or Keras this is {v.framework_setting()}."


def _fate(v: Outcome, row: int) -> str:
    if v.failure(row):
        return v.too_large(v.mse[row], row)
    return f"the error tends to {m.number(v.floor[row])}"


def _verdict(v: Outcome) -> str:
    shared = _fate(v, _SHARED)
    per_row = _fate(v, _PER_ROW)
    if v.failure(_SHARED) == MEAN or shared == per_row:  # the two have one mean path
        return f"with either kind of mask {shared}"
    if not v.failure(_SHARED):
        per_row = per_row.removeprefix("the error tends ")  # which has just been said
    verdict = f"{shared} with a shared mask, and {per_row} with a mask per row"
    if v.has_floor(_SHARED) and v.has_floor(_PER_ROW):
        ratio = v.floor.max() / v.floor.min()
        side = "smaller" if v.floor[_PER_ROW] < v.floor[_SHARED] else "larger"
        verdict += f", which is {m.number(ratio)} times {side}"
    return verdict
