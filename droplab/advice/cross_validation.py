"""The leave-one-out error, with care that a hidden row stays hidden."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.advice.copies import copies, near_copies_leak
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.plumbing.arguments import warn
from droplab.plumbing.progress import reporting
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.theory.design import Design
from droplab.training import SGD


class Validation(NamedTuple):
    errors: LeaveOneOut
    note: str  #: on copies or near-copies, if there are any
    leaks: bool  #: whether near-copies make the errors meaningless


def cross_validate(
    problem: Problem, p: ArrayLike, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The leave-one-out error of the weights :math:`p\tilde\beta`, for an observed problem.

    .. math:: \texttt{loo\_error} = \frac1n \sum_g \|(I - H_{gg})^{-1} r_g\|^2

    Here r holds the residuals, and H is the hat matrix, with the intercept. Each of the problem's
    `groups` g is hidden in turn. Without groups each row is, but copies of a row leave with it,
    and near-copies give a warning. The penalty stays fixed meanwhile, as in scikit-learn's
    ``RidgeCV``. The error is NaN at p = 1 if least squares interpolates the data. Of an
    `optimizer` only the weight decay matters.

    >>> import droplab as dl
    >>> errors = dl.cross_validate(dl.examples.diabetes(), p=[0.2, 0.8, 1.0]).loo_error
    >>> errors.values.round().tolist()
    [4155.0, 3036.0, 3002.0]
    """
    grid = Grid.without_descent(problem, p, optimizer)
    with reporting(progress):
        left_out = validation(problem).errors
        errors = [left_out.of_dropout(grid.p, each.penalty(problem.n)) for each in grid.decays]
    variable = ("weight_decay p", np.array(errors), "leave-one-out mean squared error")
    return grid.label({"loo_error": variable})


def validation(problem: Problem) -> Validation:
    """Decide what leaves together with a row, and warn of whatever the caller did not ask for."""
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
    if problem.groups is not None:
        return Validation(LeaveOneOut(problem, problem.groups), "", leaks=False)
    groups, note = copies(problem), ""
    if leaks := near_copies_leak(problem, groups):
        note = (
            "Most rows have a near-copy, which gives them away when they are left out, so the "
            "leave-one-out error cannot be trusted. Pass groups, with one label for the rows that "
            f"belong together; or groups=range({problem.n}) if they are independent."
        )
    elif (distinct := groups.max() + 1) < problem.n:
        note = (
            f"Only {distinct:,} of the {problem.n:,} rows are distinct, so copies are left out "
            f"together; groups=range({problem.n}) would keep them apart."
        )
    if note:
        warn(note)
    return Validation(LeaveOneOut(problem, groups), note, leaks)
