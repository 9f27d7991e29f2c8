"""The leave-one-out error of the weights pβ̃, for every p from one decomposition."""

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.progress import track
from droplab.theory.design import Design

_BLOCK = 2048


def leave_one_out(problem: Problem, ps: Array) -> Array:
    """The mean of (r_i / (1 - h_i))² at a fixed penalty; NaN where the fit interpolates."""
    design = Design.of(problem)
    interpolates = design.rank + problem.centred >= problem.n
    # The share of each direction's signal that the penalty leaves in the residual, over 1 - p.
    unfitted = 1 / (design.singular[:, None] ** 2 * ps + (1 - ps))
    total = np.zeros(len(ps))
    for first in track(range(0, problem.n, _BLOCK), "leaving one out"):
        rows = slice(first, first + _BLOCK)
        left = problem.X[rows] @ (design.directions / design.singular)
        ols_residual = problem.mean_response[rows] - left @ design.response
        ols_freedom = 1 - problem.centred / problem.n - (left**2).sum(axis=1)
        # Where least squares fits a row exactly, both terms are zero and 1 - p cancels.
        pinned = (interpolates | (ols_freedom < 1e-10))[:, None]
        weight = np.where(pinned, 1, 1 - ps)
        residual = np.where(pinned, 0, ols_residual[:, None])
        residual = residual + weight * ((left * design.response) @ unfitted)
        freedom = np.where(pinned, 0, ols_freedom[:, None]) + weight * (left**2 @ unfitted)
        total += ((residual / freedom) ** 2).sum(axis=0)
    return np.where(interpolates & (ps == 1), np.nan, total / problem.n)
