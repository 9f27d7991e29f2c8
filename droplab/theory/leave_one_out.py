"""The leave-one-out error of a ridge fit, for every penalty from one decomposition."""

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.progress import track
from droplab.theory.design import Design, Ridge
from droplab.theory.matrices import EPSILON

_BLOCK = 2048


def dropout_errors(problem: Problem, ps: Array, penalty: float, centred: bool) -> Array:
    """Of the weights pβ̃, under a weight decay that amounts to this ridge penalty."""
    design = Design.of(problem)
    if not penalty:
        return leave_one_out(problem, design.ridge_of(1.0)[0], (1 - ps) / ps, centred)
    ridges = (design.ridge_of(p, penalty) for p in track(ps, "keep probabilities"))
    return np.concatenate([leave_one_out(problem, r, np.array([t]), centred) for r, t in ridges])


def leave_one_out(problem: Problem, ridge: Ridge, ts: Array, centred: bool) -> Array:
    """The mean of (r_i / (1 - h_i))² at each fixed penalty; NaN where the fit interpolates."""
    X, n = problem.X, problem.n
    interpolates = len(ridge.singular) + centred >= n
    to_left = ridge.directions / ridge.singular
    ols_residuals = problem.mean_response - X @ (to_left @ ridge.response)
    # The share of each direction's signal that the penalty leaves in the residual, over t.
    unfitted = ridge.penalised[:, None] / (ridge.singular[:, None] ** 2 + ts)
    rounding = (30 * EPSILON * np.linalg.norm(Design.of(problem).lengths[:, None] * to_left)) ** 2
    total = np.zeros(len(ts))
    for first in track(range(0, n, _BLOCK), "leaving one out"):
        left = X[first : first + _BLOCK] @ to_left
        ols_residual = ols_residuals[first : first + _BLOCK].copy()
        ols_freedom = 1 - centred / n - (left**2).sum(axis=1)
        for row in np.flatnonzero((ols_freedom < 1e-4) & (not interpolates)):
            # A far-out row all but fits itself, and subtracting loses every digit. The rest of
            # its column of the hat matrix, a projection, gives the same two numbers as sums.
            column = X @ (to_left @ left[row]) + centred / n
            leverage, column[first + row] = column[first + row], 0
            ols_freedom[row] = column @ column / leverage
            ols_residual[row] = -(column @ ols_residuals) / leverage
        # Where least squares fits a row exactly, both terms are zero and t cancels.
        pinned = (interpolates | (ols_freedom < rounding))[:, None]
        weight = np.where(pinned, 1, ts)
        residual = np.where(pinned, 0, ols_residual[:, None])
        residual = residual + weight * ((left * ridge.response) @ unfitted)
        freedom = np.where(pinned, 0, ols_freedom[:, None]) + weight * (left**2 @ unfitted)
        total += ((residual / freedom) ** 2).sum(axis=0)
    return np.where(interpolates & (ts == 0), np.nan, total / n)
