"""The floor under dropout's error, which ridge's gradient descent does not have."""

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import MEAN, Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import Panel
from droplab.plots.view import follow
from droplab.plumbing.arguments import Array
from droplab.widgets.explorers.cloud import describe_error, draw_error
from droplab.widgets.explorers.ridge import damped_gram
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run, runs_and_limit
from droplab.widgets.machinery.scales import Scales, model_pair


def floor(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    r"""Corollary II: the error tends to :math:`\operatorname{tr} V`, where ridge's tends to 0.

    Controls: `p`, `alpha`, `step` and the toy's `correlation`.

    >>> floor(correlation=0).dataset.floor.item()
    0.0
    """
    scales = Scales(problem, model_pair, correlation=0.5)
    scales.descent()
    scales.correlation()
    scales.fixed["points"] = 5 if scales.large else 40
    presets: Presets = scales.usual_presets() | {
        "Orthogonal columns": {"correlation": 0.0},
        "Strong correlation": {"correlation": 0.9},
    }
    return scales.explorer(
        Floor,
        presets,
        settings,
        floors=floor_against_step_size,
        runs=runs_and_limit,
        X_p=damped_gram,
        history=dropout_and_ridge,
    )


def floor_against_step_size(problem: dl.Problem, p: float, points: int) -> xr.DataArray:
    critical = dl.stability(problem, p).alpha_critical.item()
    alphas = critical / (1 + np.geomspace(1000, 0.02, points))
    return long_run(problem, p, alphas).floor.rename(alpha="alpha_grid")


def dropout_and_ridge(
    runs: xr.Dataset, X_p: np.ndarray, p: float, alpha: float, floors: xr.DataArray
) -> xr.Dataset:
    # Ridge's gradient descent multiplies the error by M at each step, and adds no noise.
    M = np.eye(len(X_p)) - alpha * p * X_p
    first = runs.second_moment.values[0]
    M_2k = np.array([np.linalg.matrix_power(M, 2 * k) for k in runs.step.values])
    ridge = np.nan_to_num(np.tensordot(M_2k, first), nan=np.inf, posinf=np.inf)
    return runs.assign(floors=floors, ridge_mse=("step", ridge))


class Floors(Outcome):
    ridge_mse: Array
    alpha_grid: Array
    floors: Array


class Floor(Plot[Floors]):
    reads = Floors
    panels = (("", "step $k$", m.ERROR), ("", r"step size $\alpha$", m.FLOOR))
    alt = "The error of dropout and of ridge against the step, and the floor against the step size."

    def frame(self, v: Floors, *axes: Panel) -> None:
        axes[1].set(xscale="log", yscale="log")

    def draw(self, v: Floors, *axes: Panel) -> None:
        error, floors = axes
        if v.failure() == MEAN:
            left = "Ridge and dropout both diverge"
        elif v.failure():
            left = "Ridge converges; dropout does not"
        elif v.has_floor():
            left = "Ridge converges; dropout meets a floor"
        else:
            left = "Ridge and dropout both converge"
        curve = v.floors
        right = "The floor rises with the step size" if curve.any() else "No step size has a floor"
        m.titles(axes, left, right)
        draw_error(error, v, v.ridge_mse.clip(v.mse[0] / 1e3))
        m.cursor(error, v, v.ridge_mse, "ridge", "ridge's gradient descent", lw=1.4)

        follow(floors.xaxis, v.alpha, v.alpha_critical * np.array([1 / 40, 1.2]))
        follow(floors.yaxis, curve, v.floor_of(), v.mse[0])
        at_the_wall = np.inf if curve.any() else 0
        alphas = np.append(v.alpha_grid, v.alpha_critical)
        m.line(floors, alphas, np.append(curve, at_the_wall), "target", m.FLOOR)
        m.point(floors, v.alpha, v.floor_of(), "target", marker="o", ms=8)
        beyond = np.r_[v.alpha_critical, floors.get_xlim()[1]]
        m.band(floors, beyond, 0, np.inf, "bound", "diverges", alpha=0.12)
        m.upright(floors, v.alpha, label="this step size")

    def describe(self, v: Floors) -> str:
        if v.failure() == MEAN:
            return f"{describe_error(v)} Ridge's gradient descent diverges with it."
        return f"{describe_error(v)} Ridge's gradient descent has the same mean path and no floor."
