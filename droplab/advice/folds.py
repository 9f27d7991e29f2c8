"""Judge a run that stops at its budget against the same loop without dropout, on hidden rows.

Stopping early regularises too, so the errors of fully trained fits do not settle this. Each run's
mean weights are found exactly without each fold, and the noise about them on the whole table.
"""

from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import Plan
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.problem import Problem
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import EPSILON
from droplab.theory.optimiser import Optimiser

FOLDS = 5
#: Standard errors. A smaller gap has the wrong sign too often to be reported as a verdict.
DECISIVE = 2
#: Means that agree to this many decimals of a standard deviation tie. Their last digits depend on
#: the order of the rows.
TIED_DECIMALS = 9


class Verdict(NamedTuple):
    """Mean squared errors on hidden rows, after the budget's steps."""

    error: float
    undropped_error: float
    gap_se: float  #: the standard error of their difference

    @property
    def dropout_wins(self) -> bool:
        return self.undropped_error - self.error > DECISIVE * self.gap_se

    @property
    def dropout_loses(self) -> bool:
        return self.error - self.undropped_error > DECISIVE * self.gap_se


class Table(NamedTuple):
    X: Array
    y: Array


def judge(left_out: LeaveOneOut, dynamics: Dynamics, plan: Plan, undropped_noise: float) -> Verdict:
    """`undropped_noise` is to the loop without dropout what `plan.noise` is to the advised one."""
    folds = folds_of(left_out.problem, left_out.groups)
    squared_misses = np.empty((2, len(folds)))
    for fold in np.unique(folds):
        seen = folds != fold
        X, y = _rescaled(left_out, seen)
        weights = _mean_weights(Table(X[seen], y[seen]), dynamics, plan)
        squared_misses[:, ~seen] = (weights @ X[~seen].T - y[~seen]) ** 2

    dropped, undropped = squared_misses
    gap_se = _standard_error(dropped - undropped, left_out.groups)
    if dynamics.quadratic.p < 1:  # or the two runs are one
        gap_se = np.hypot(gap_se, plan.error_se)  # a simulated noise is in doubt too
    return Verdict(dropped.mean() + plan.noise, undropped.mean() + undropped_noise, gap_se)


def folds_of(problem: Problem, groups: Integers) -> Integers:
    """Each row's fold. Groups are dealt in order of their mean response, then of their features.

    So the folds resemble each other, and the order of the rows has no say.
    """
    keys = [_group_means(problem.mean_response, groups)]
    has_ties = len(np.unique(keys[0])) < len(keys[0])
    if has_ties:
        keys += [_group_means(column, groups) for column in problem.X.T]
    order = np.lexsort(keys[::-1])  # which sorts by its last key first
    places = np.argsort(order)
    return places[groups] % FOLDS


def _group_means(column: Array, groups: Integers) -> Array:
    """In standard deviations, and rounded."""
    means = np.bincount(groups, column) / np.bincount(groups)
    return np.asarray(means / (column.std() or 1), float).round(TIED_DECIMALS)


def _rescaled(left_out: LeaveOneOut, seen: Flags) -> Table:
    """The whole table, centred and scaled by the seen rows alone, as far as it was before."""
    problem = left_out.problem
    is_feature = left_out.design.droppable > 0
    X = problem.X
    y = problem.mean_response
    if left_out.centred:
        X = X - np.where(is_feature, X[seen].mean(axis=0), 0)
    if problem.centred:
        y = y - y[seen].mean()
    if left_out.standardised:
        varies = np.ptp(problem.X[seen], axis=0) > 0
        X = X / np.where(varies, X[seen].std(axis=0), 1)
    return Table(X, y)


def _mean_weights(seen: Table, dynamics: Dynamics, plan: Plan) -> Array:
    """After the plan's steps on these rows: a row with dropout, and a row without."""
    rows, d = seen.X.shape
    curvatures, modes = np.linalg.eigh(_hessians(seen.X, dynamics))
    step = _step_size(dynamics, plan, rows, curvatures.max())
    optimiser = Optimiser(dynamics.training.optimizer, curvatures.ravel())
    progress = optimiser.mean_path(np.array([step]), np.array([plan.steps])).gone
    targets = seen.y @ seen.X @ modes / curvatures
    above_rounding = curvatures > d * EPSILON * curvatures.max()
    along_modes = np.where(above_rounding, progress.reshape(2, d) * targets, 0)
    return np.vecdot(modes, along_modes[:, None])


def _hessians(X: Array, dynamics: Dynamics) -> Array:
    """Of half the loss in the weights, summed over these rows: with dropout, and without."""
    quadratic = dynamics.quadratic
    gram = X.T @ X
    dropout = (1 / quadratic.p - 1) * quadratic.design.droppable * gram.diagonal()
    decay = np.full(len(gram), dynamics.training.penalty(len(X)))
    return np.array([gram + np.diag(dropout + decay), gram + np.diag(decay)])


def _step_size(dynamics: Dynamics, plan: Plan, rows: int, stiffest: float) -> float:
    """For the weights on a fold: the plan's learning rate, but less if the fold is stiffer."""
    quadratic = dynamics.quadratic
    same_learning_rate = quadratic.p**2 * quadratic.problem.n / rows
    same_share_of_its_limit = quadratic.curvatures[0] / stiffest
    return plan.alpha * min(same_learning_rate, same_share_of_its_limit)


def _standard_error(values: Array, groups: Integers) -> float:
    """Of the mean of a value for each row, where only the groups are independent."""
    surpluses = np.bincount(groups, values - values.mean())
    return float(np.sqrt(len(surpluses) * surpluses.var(ddof=1)) / len(values))
