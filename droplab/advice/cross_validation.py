"""The leave-one-out error, with care that a hidden row stays hidden."""

from typing import NamedTuple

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

#: A column whose sum is under this share of its length was centred, and then perhaps rounded.
CENTRED_SUM = 1e-3


class Validation(NamedTuple):
    left_out: LeaveOneOut
    note_on_copies: str  #: empty if none were found


def cross_validate(
    problem: Problem, p: ArrayLike, *, optimizer: SGD | None = None, progress: bool = True
) -> xr.Dataset:
    r"""The leave-one-out error of the weights :math:`p\tilde\beta`, for an observed problem.

    .. math:: \texttt{loo\_error} = \frac1n \sum_g \|(I - H_{gg})^{-1} r_g\|^2

    Here r holds the residuals, and H is the hat matrix, with the intercept. Each of the problem's
    `groups` g is hidden in turn. Without groups each row is, unless the table is rich in copies:
    rows with the same response and nearly the same features. Those leave together, with a warning.

    The penalty stays fixed, as in scikit-learn's ``RidgeCV``, except on a column that lies mostly
    in the hidden rows, where the other rows alone set it. The error is NaN at p = 1 if least
    squares interpolates the data. Of an `optimizer` only the weight decay matters.

    >>> import droplab as dl
    >>> errors = dl.cross_validate(dl.examples.diabetes(), p=[0.2, 0.8, 1.0]).loo_error
    >>> errors.values.round().tolist()
    [4155.0, 3036.0, 3002.0]
    """
    grid = Grid.without_descent(problem, p, optimizer)
    with reporting(progress):
        left_out = validation(problem).left_out
        errors = [left_out.of_dropout(grid.p, each.penalty(problem.n)) for each in grid.decays]
    variable = ("weight_decay p", np.array(errors), "leave-one-out mean squared error")
    return grid.label({"loo_error": variable})


def validation(problem: Problem) -> Validation:
    """Decide what is hidden together, and warn of whatever the caller did not ask for."""
    if problem.y is None:
        raise ValueError(
            "problem is a model, with no response to leave rows out of. Pass Problem(X, y), "
            "or use risk, which gives a model's prediction error exactly."
        )
    if _was_centred_beforehand(problem):
        warn(
            "X and y were centred beforehand, which lets the other rows give a hidden one away. "
            'The leave-one-out error refits the intercept, as Problem(X, y, intercept="centre") '
            "does."
        )
        problem = Problem(problem.X, problem.y, intercept="centre", groups=problem.groups)
    if not Design.of(problem).determined.all():  # the errors leave out what rounding has hidden
        warn_if_not_unique(Grid(problem, 1))

    if problem.groups is not None:
        return Validation(LeaveOneOut(problem, problem.groups), "")
    sets = copies(problem)
    if sets is None:
        return Validation(LeaveOneOut(problem, np.arange(problem.n)), "")
    note = (
        f"Only {sets.max() + 1:,} of the {problem.n:,} rows are distinct, so copies and "
        f"near-copies are left out together; groups=range({problem.n}) would keep them apart."
    )
    warn(note)
    return Validation(LeaveOneOut(problem, sets), note)


def _was_centred_beforehand(problem: Problem) -> bool:
    if problem.centred:
        return False
    y = problem.mean_response
    sums = np.append(problem.X.sum(axis=0), y.sum())
    lengths = np.append(Design.of(problem).lengths, np.linalg.norm(y))
    return bool((np.abs(sums) <= CENTRED_SUM * lengths).all())
