"""Results that involve no gradient descent: the minimiser β̃ and its leave-one-out error."""

import warnings
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from droplab.problem import Problem
from droplab.progress import reporting, track
from droplab.results.driver import warn_if_not_unique
from droplab.results.grid import Grid
from droplab.theory.design import Design
from droplab.theory.leave_one_out import dropout_errors
from droplab.training import SGD


def estimators(
    problem: Problem, p: Any, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The minimiser of the dropout loss averaged over the masks, and the weights it gives.

    .. math:: \tilde\beta = \mathbb{X}_p^{-1} X^\top Y, \qquad
        \mathbb{X}_p = p X^\top X + (1-p) \operatorname{Diag}(X^\top X)

    This is the proposition of Srivastava et al. (2014). The variables are `beta_tilde` (its mean,
    in the model), `beta_tilde_cov`, `weights` (:math:`p\tilde\beta`, a weighted ridge estimate),
    `penalty` (1/p - 1), `ols`, and the weights in a table's own units as `coef` and `intercept`.
    Of an `optimizer` only the weight decay matters; `penalty` and `ols` leave it out.

    >>> import droplab as dl
    >>> fit = dl.estimators(dl.examples.two_features(0.5), p=0.8)
    >>> fit.weights.values.round(3).tolist()
    [0.857, 0.857]
    """
    grid = _grid(problem, p, optimizer)
    grid.require_memory(8 * problem.d**2, "Use fewer keep probabilities or fewer features.")
    warn_if_not_unique(grid)
    design, shape = Design.of(problem), (len(grid.p), len(grid.decays))
    means, covariances = np.empty((*shape, problem.d)), np.zeros((*shape, problem.d, problem.d))
    with reporting(progress):
        for row, cell in track(list(product(*map(range, shape))), "settings"):
            penalty = grid.decays[cell].penalty(problem.n)
            means[row, cell], spread = design.minimiser(grid.p[row], penalty)
            if spread.size:
                covariances[row, cell] = spread @ spread.T
    weights = grid.p[:, None, None] * means
    coef = weights / problem.x_scale
    intercept = problem.y_offset - coef @ problem.x_offset
    vector = "p weight_decay feature"
    return grid.label(
        {
            "beta_tilde": (vector, means, "minimiser of the averaged loss"),
            "beta_tilde_cov": (f"{vector} feature2", covariances, "covariance of the minimiser"),
            "weights": (vector, weights, "weights to predict with"),
            "penalty": ("p", (1 - grid.p) / grid.p, "ridge penalty 1/p − 1"),
            "ols": ("feature", design.minimiser(1.0)[0], "least squares"),
            "coef": (vector, coef, "weights in the table's units"),
            "intercept": ("p weight_decay", intercept, "intercept in the table's units"),
        }
    ).drop_vars("momentum", errors="ignore")


def cross_validate(
    problem: Problem, p: Any, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The leave-one-out error of the weights :math:`p\tilde\beta`, for an observed problem.

    .. math:: \texttt{loo\_error} = \frac1n \sum_i \Big(\frac{r_i}{1 - h_i}\Big)^2

    Here r holds the residuals and h the leverages, the intercept's included. The penalty stays
    fixed while a row is left out, as in scikit-learn's ``RidgeCV``. The error is NaN at p = 1 if
    least squares interpolates the data. Of an `optimizer` only the weight decay matters.

    >>> import droplab as dl
    >>> errors = dl.cross_validate(dl.examples.diabetes(), p=[0.2, 0.8, 1.0]).loo_error
    >>> errors.values.round().tolist()
    [4155.0, 3036.0, 3002.0]
    """
    grid = _grid(problem, p, optimizer)
    centred = counts_as_centred(problem)
    with reporting(progress):
        errors = [
            dropout_errors(problem, grid.p, t.penalty(problem.n), centred) for t in grid.decays
        ]
    variable = ("weight_decay p", np.array(errors), "leave-one-out mean squared error")
    return grid.label({"loo_error": variable}).drop_vars("momentum", errors="ignore")


def counts_as_centred(problem: Problem) -> bool:
    """Whether leaving a row out must refit an intercept that centring has taken away.

    Centred rows add up to zero, so otherwise the others would give the hidden one away.
    """
    if problem.y is None:
        raise ValueError(
            "problem is a model, with no response to leave rows out of. Pass Problem(X, y), "
            "or use risk, which gives a model's prediction error exactly."
        )
    sums = np.abs(np.r_[problem.X.sum(axis=0), problem.y.sum()])
    lengths = np.r_[Design.of(problem).lengths, np.linalg.norm(problem.y)]
    if problem.centred or not (sums <= 1e-3 * lengths).all():
        return problem.centred
    warnings.warn(
        "X and y were centred beforehand, which lets the other rows give a hidden one away. The "
        'leave-one-out error now refits the intercept, as Problem(X, y, intercept="centre") does.',
        stacklevel=3,
    )
    return True


def _grid(problem: Problem, p: Any, optimizer: Any) -> Grid:
    if isinstance(optimizer, SGD):
        optimizer = SGD(weight_decay=optimizer.weight_decay)
    return Grid(problem, p, optimizer=optimizer)
