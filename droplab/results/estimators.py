"""The minimiser β̃ of the averaged loss, and the weights that it gives."""

from itertools import product

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.progress import reporting, track
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.theory_grid import warn_if_not_unique
from droplab.theory.design import Design
from droplab.training import SGD


def estimators(
    problem: Problem, p: ArrayLike, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The minimiser of the dropout loss averaged over the masks, and the weights it gives.

    .. math:: \tilde\beta = \mathbb{X}_p^{-1} X^\top Y, \qquad
        \mathbb{X}_p = p X^\top X + (1-p) \operatorname{Diag}(X^\top X)

    This is the proposition of Srivastava et al. (2014). The variables are `beta_tilde` (its mean,
    in the model), `beta_tilde_cov`, `weights` (:math:`p\tilde\beta`, a weighted ridge estimate),
    `penalty` (1/p - 1), `ols`, and the weights in a table's own units as `coef` and `intercept`.
    That is the whole intercept, so `coef` is 0 at a bias; the layer's own bias is in `weights`.
    Of an `optimizer` only the weight decay matters; `penalty` and `ols` leave it out.

    >>> import droplab as dl
    >>> fit = dl.estimators(dl.examples.two_features(0.5), p=0.8)
    >>> fit.weights.values.round(3).tolist()
    [0.857, 0.857]
    """
    grid = Grid.without_descent(problem, p, optimizer)
    grid.require_memory(8 * grid.points * problem.d**2)
    warn_if_not_unique(grid)
    design = Design.of(problem)
    shape = (len(grid.p), len(grid.decays))
    means = np.empty((*shape, problem.d))
    covariances = np.zeros((*shape, problem.d, problem.d))
    with reporting(progress):
        for row, cell in track(list(product(*map(range, shape))), "settings"):
            minimiser = design.minimiser(grid.p[row], grid.decays[cell].penalty(problem.n))
            means[row, cell] = minimiser.mean
            if minimiser.spread.size:
                covariances[row, cell] = minimiser.spread @ minimiser.spread.T
    weights = grid.p[:, None, None] * means
    coef = weights / problem.x_scale
    intercept = problem.y_offset - coef @ problem.x_offset
    if problem.has_bias:
        intercept += coef[..., -1]
        coef[..., -1] = 0
    vector = "p weight_decay feature"
    return grid.label(
        {
            "beta_tilde": (vector, means, "minimiser of the averaged loss"),
            "beta_tilde_cov": (f"{vector} feature2", covariances, "covariance of the minimiser"),
            "weights": (vector, weights, "weights to predict with"),
            "penalty": ("p", (1 - grid.p) / grid.p, "ridge penalty 1/p − 1"),
            "ols": ("feature", design.minimiser(1.0).mean, "least squares"),
            "coef": (vector, coef, "weights in the table's units"),
            "intercept": ("p weight_decay", intercept, "intercept in the table's units"),
        }
    )
