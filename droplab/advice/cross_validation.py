"""The leave-one-out error, with care that a hidden row stays hidden."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.advice.copies import copies
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.plumbing.arguments import warn
from droplab.plumbing.progress import reporting
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.theory_grid import warn_if_not_unique
from droplab.theory.design import Design
from droplab.training import SGD


def cross_validate(
    problem: Problem, p: ArrayLike, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The leave-one-out error of the weights :math:`p\tilde\beta`, for an observed problem.

    .. math:: \texttt{loo\_error} = \frac1n \sum_g \|(I - H_{gg})^{-1} r_g\|^2

    Here r holds the residuals, and H is the hat matrix, with the intercept. Each of the problem's
    `groups` g is hidden in turn. Without groups each row is, but its copies leave with it. The
    penalty stays fixed, as in scikit-learn's ``RidgeCV``, except on a column that lies mostly in
    the hidden rows, where the other rows alone set it. The error is NaN at p = 1 if least squares
    interpolates the data. Of an `optimizer` only the weight decay matters.

    >>> import droplab as dl
    >>> errors = dl.cross_validate(dl.examples.diabetes(), p=[0.2, 0.8, 1.0]).loo_error
    >>> errors.values.round().tolist()
    [4155.0, 3036.0, 3002.0]
    """
    grid = Grid.without_descent(problem, p, optimizer)
    with reporting(progress):
        left_out, _ = validation(problem)
        errors = [left_out.of_dropout(grid.p, each.penalty(problem.n)) for each in grid.decays]
    variable = ("weight_decay p", np.array(errors), "leave-one-out mean squared error")
    return grid.label({"loo_error": variable})


def validation(problem: Problem) -> tuple[LeaveOneOut, str]:
    """The errors, and a note on any copies. Warns of whatever the caller did not ask for."""
    if problem.y is None:
        raise ValueError(
            "problem is a model, with no response to leave rows out of. Pass Problem(X, y), "
            "or use risk, which gives a model's prediction error exactly."
        )
    sums = np.abs(np.r_[problem.X.sum(axis=0), problem.y.sum()])
    lengths = np.r_[Design.of(problem).lengths, np.linalg.norm(problem.y)]
    if not problem.centred and (sums <= 1e-3 * lengths).all():
        warn(
            "X and y were centred beforehand, which lets the other rows give a hidden one away. "
            'The leave-one-out error refits the intercept, as Problem(X, y, intercept="centre") '
            "does."
        )
        problem = Problem(problem.X, problem.y, intercept="centre", groups=problem.groups)
    if not Design.of(problem).determined.all():  # the errors leave out what rounding has hidden
        warn_if_not_unique(Grid(problem, 1))
    groups, note = copies(problem) if problem.groups is None else problem.groups, ""
    if problem.groups is None and (distinct := groups.max() + 1) < 0.9 * problem.n:
        note = (
            f"Only {distinct:,} of the {problem.n:,} rows are distinct, so copies and near-copies "
            f"are left out together; groups=range({problem.n}) would keep them apart."
        )
        warn(note)
    return LeaveOneOut(problem, groups), note
