"""The results that several explorers show, gathered into one dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

import droplab as dl


def runs_and_limit(
    problem: dl.Problem, p: float, alpha: float, steps: Sequence[int], seeds: int, **loop: Any
) -> xr.Dataset:
    """Simulated runs, their exact moments, and where those end up."""
    run = dl.simulate(problem, p, alpha, steps, seeds, **loop)
    exact = dl.moments(problem, p, alpha, steps, **loop)
    limit = long_run(problem, p, alpha, **loop)
    edges = dl.stability(problem, p, alpha, **loop)
    return xr.merge([run, exact, limit, edges], compat="override")


def long_run(problem: dl.Problem, p: float, alpha: float | np.ndarray, **loop: Any) -> xr.Dataset:
    """The limit, with a `floor` of exactly 0 where there is only rounding error."""
    limit = dl.limit(problem, p, alpha, **loop)
    # A floor over its step size has the units of ‖Y‖², however the columns are scaled.
    response = problem.mean_response @ problem.mean_response + problem.n * problem.sigma**2
    is_rounding = limit.mse.values / alpha < 1e-13 * response
    limit.mse.values[is_rounding] = 0
    limit.excess_error.values[is_rounding] = 0
    return limit.rename(mse="floor", beta_cov="limit_cov")


def variables(*results: xr.Dataset) -> dict[str, xr.Variable]:
    return {str(name): result.variables[name] for result in results for name in result}


def stack(results: Sequence[Mapping], dimension: str) -> dict[str, tuple]:
    """Variables of the same name, along a new first dimension: far quicker than `xr.concat`."""
    return {
        name: ((dimension, *first.dims), [each[name].values for each in results], first.attrs)
        for name, first in results[0].items()
    }
