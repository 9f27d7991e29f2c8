"""Run a piece of theory at each setting of a grid, and refuse what the theory does not cover."""

from collections.abc import Callable, Mapping
from itertools import product
from math import prod

import numpy as np
import xarray as xr

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import reporting, track
from droplab.problem import Problem
from droplab.results.grid import Grid, Variable
from droplab.theory.design import Design
from droplab.theory.dynamics import Dynamics

#: About how many d × d matrices the theory works on: for a setting, and for each α and step.
MATRICES_FOR_A_SETTING = 60
MATRICES_FOR_A_POINT = 8
Found = Mapping[str, Variable]


def over_grid(
    grid: Grid,
    compute: Callable[[Dynamics, Array], Found],
    progress: bool,
    start: Array | None = None,
    **attrs: object,
) -> xr.Dataset:
    """The dataset of `compute(dynamics, step sizes)`, whose arrays are for one p and optimiser."""
    _require_fresh_batches(grid)
    require_workspace(grid)
    shape = (len(grid.p), len(grid.trainings))
    stacks: dict[str, np.ndarray] = {}
    # Divergence is a result, so overflow is no cause for a warning.
    with reporting(progress), np.errstate(all="ignore"):
        for row, cell in track(list(product(*map(range, shape))), "settings"):
            dynamics = Dynamics(grid.problem, grid.trainings[cell], grid.p[row], start)
            found = compute(dynamics, grid.alphas[cell, row])
            arrays = {name: np.asarray(array) for name, (_, array, _) in found.items()}
            if not stacks:  # the first setting shows how large the whole result will be
                require_workspace(grid, prod(shape) * sum(a.nbytes for a in arrays.values()))
                stacks = {name: np.empty(shape + a.shape, a.dtype) for name, a in arrays.items()}
            for name, array in arrays.items():
                stacks[name][row, cell] = array
    variables = {
        name: (dims, stacks[name][:, _optimisers_along(dims, grid)], long_name)
        for name, (dims, _, long_name) in found.items()
    }
    if start is not None:
        attrs["start"] = start
    return grid.label(variables, **attrs)


def _optimisers_along(dims: str, grid: Grid) -> slice | int:
    """As much of the optimiser's axis as a variable with these dimensions depends on."""
    if "optimizer" in dims:
        return slice(None)
    if "weight_decay" in dims:
        return slice(len(grid.decays))
    return 0


def _require_fresh_batches(grid: Grid) -> None:
    if grid.optimizer.batch and grid.optimizer.sampling == "epochs":
        raise ValueError(
            "sampling='epochs' has no exact theory here: within an epoch each batch depends on "
            "those before it, and the formulas need a fresh one at every step. "
            "simulate and advise take it; here, use sampling='subset'."
        )


def require_workspace(grid: Grid, beside: int = 0) -> None:
    """Refuse a call unless the work on one setting fits, beside this many bytes of results."""
    matrices = MATRICES_FOR_A_SETTING + MATRICES_FOR_A_POINT * grid.shape.alpha * grid.shape.steps
    grid.require_memory(8 * grid.problem.d * (grid.problem.d + 1) * matrices + beside)


def require_constant_step(grid: Grid) -> None:
    if grid.optimizer.schedule:
        raise ValueError(
            "optimizer has a schedule, but the limit and its thresholds belong to a constant step "
            "size. Leave schedule out, or follow the run with moments."
        )


def require_no_bias(problem: Problem, what: str) -> None:
    if problem.has_bias:
        raise ValueError(
            f"problem has a bias, but {what} is the paper's, where every feature can be dropped. "
            'Use intercept="centre", or moments and limit, which allow a bias.'
        )


def warn_if_not_unique(grid: Grid) -> None:
    grid.warn_if_not_unique(Design.of(grid.problem).rank)
