"""Results that involve no gradient descent: the minimiser β̃ and its leave-one-out error."""

from typing import Any

import numpy as np
import xarray as xr

from droplab.problem import Problem
from droplab.progress import reporting, track
from droplab.results.grid import Grid
from droplab.results.sweep import warn_if_not_unique
from droplab.theory.design import Design
from droplab.theory.leave_one_out import leave_one_out


def estimators(problem: Problem, p: Any, *, progress: bool = True) -> xr.Dataset:
    r"""The minimiser of the dropout loss averaged over the masks, and the weights it gives.

    .. math:: \tilde\beta = \mathbb{X}_p^{-1} X^\top Y, \qquad
        \mathbb{X}_p = p X^\top X + (1-p) \operatorname{Diag}(X^\top X)

    This is the proposition of Srivastava et al. (2014). The variables are `beta_tilde` (its mean,
    in the model), `beta_tilde_cov`, `weights` (:math:`p\tilde\beta`, a weighted ridge estimate),
    `penalty` (1/p - 1), `ols`, and the weights in a table's own units as `coef` and `intercept`.

    >>> import droplab as dl
    >>> fit = dl.estimators(dl.examples.two_features(0.5), p=0.8)
    >>> fit.weights.values.round(3).tolist()
    [0.857, 0.857]
    """
    grid = Grid(problem, p)
    grid.require_memory(8 * problem.d**2, "Use fewer keep probabilities or fewer features.")
    warn_if_not_unique(grid)
    design = Design.of(problem)
    means = np.empty((len(grid.p), problem.d))
    covariances = np.zeros((len(grid.p), problem.d, problem.d))
    with reporting(progress):
        for row, value in enumerate(track(grid.p, "keep probabilities")):
            means[row], spread = design.minimiser(value)
            if spread.size:
                covariances[row] = spread @ spread.T
    weights = grid.p[:, None] * means
    coef = weights / problem.x_scale
    intercept = problem.y_offset - coef @ problem.x_offset
    return grid.label(
        {
            "beta_tilde": ("p feature", means, "minimiser of the averaged loss"),
            "beta_tilde_cov": ("p feature feature2", covariances, "covariance of the minimiser"),
            "weights": ("p feature", weights, "weights to predict with"),
            "penalty": ("p", (1 - grid.p) / grid.p, "ridge penalty 1/p − 1"),
            "ols": ("feature", design.minimiser(1.0)[0], "least squares"),
            "coef": ("p feature", coef, "weights in the table's units"),
            "intercept": ("p", intercept, "intercept in the table's units"),
        }
    )


def cross_validate(problem: Problem, p: Any, *, progress: bool = True) -> xr.Dataset:
    r"""The leave-one-out error of the weights :math:`p\tilde\beta`, for an observed problem.

    .. math:: \texttt{loo\_error} = \frac1n \sum_i \Big(\frac{r_i}{1 - h_i}\Big)^2

    Here r holds the residuals and h the leverages, the intercept's included. The penalty stays
    fixed while a row is left out, as in scikit-learn's ``RidgeCV``. The error is NaN at p = 1 if
    least squares interpolates the data.

    >>> import droplab as dl
    >>> errors = dl.cross_validate(dl.examples.diabetes(), p=[0.2, 0.8, 1.0]).loo_error
    >>> errors.values.round().tolist()
    [4155.0, 3036.0, 3002.0]
    """
    grid = Grid(problem, p)
    if problem.y is None:
        raise ValueError(
            "problem is a model, with no response to leave rows out of. Pass Problem(X, y), "
            "or use risk, which gives a model's prediction error exactly."
        )
    with reporting(progress):
        errors = leave_one_out(problem, grid.p)
    return grid.label({"loo_error": ("p", errors, "leave-one-out mean squared error")})
