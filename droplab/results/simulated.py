"""Simulated chains as a dataset, and their comparison with the exact moments."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from droplab.arguments import choose, coefficients, flag
from droplab.problem import Problem
from droplab.progress import reporting
from droplab.results.grid import FEWER_STEPS, Grid
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.regression import Regression
from droplab.simulation.run import masks, run
from droplab.simulation.schemes import SCHEMES
from droplab.simulation.sweep import Sweep


def simulate(
    problem: Problem,
    p: Any,
    alpha: Any,
    steps: Any,
    seeds: Any,
    *,
    start: Any = None,
    scheme: str = "shared",
    average: bool = False,
    keep_masks: bool = False,
    engine: str = "auto",
    chunks: Mapping[str, int] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""Run gradient descent with dropout: one chain for each p, alpha and seed."""
    grid = Grid(problem, p, alpha, steps, seeds)
    rule = choose("scheme", scheme, SCHEMES)
    start = coefficients("start", start, problem.features)
    average, keep_masks = flag("average", average), flag("keep_masks", keep_masks)
    grid.require_memory(8 * (problem.d + 1), f"{FEWER_STEPS}, or pass chunks={{'seed': 1024}}.")
    regression = Regression(problem, rule.needs_rows)
    if regression.rank < problem.d and (rule.target_p(grid.p) == 1).any():
        warnings.warn("Least squares has no unique solution; target is the shortest.", stacklevel=2)
    sweep = Sweep(regression, rule, grid.p, grid.alpha, grid.steps, grid.seeds, start, average)
    with reporting(flag("progress", progress)):
        arrays = run(sweep, NumpyChains)
        if keep_masks:
            arrays["mask"] = masks(sweep)
    described = {
        "beta": ("p alpha step seed feature", "averaged iterate" if average else "iterate β"),
        "target": ("p seed feature", "minimiser β̃"),
        "sq_error": ("p alpha step seed", "squared distance to the minimiser"),
        "diverged": ("p alpha seed", "chain overflowed"),
        "mask": (" ".join(["p step seed", *rule.mask_dims]), "mask that made this step"),
    }
    variables = {k: (described[k][0], v, described[k][1]) for k, v in arrays.items()}
    return grid.label(variables, scheme=scheme, average=average, start=start, engine="numpy")


def compare(run: xr.Dataset, exact: xr.Dataset) -> xr.Dataset:
    """Set a run's mean squared error beside the exact one."""
    errors, mse = xr.align(run.sq_error, exact.mse)
    with np.errstate(all="ignore"):
        simulated = errors.mean("seed", skipna=False)
        error = errors.std("seed", skipna=False) / np.sqrt(errors.sizes["seed"] - 1)
        agree = abs(simulated - mse) <= 1e-9 * mse + 1e-24
        z = xr.where(agree, 0.0, (simulated - mse) / error)
    return xr.Dataset({"simulated": simulated, "exact": mse, "standard_error": error, "z": z})
