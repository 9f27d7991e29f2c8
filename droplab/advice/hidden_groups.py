"""What leave-one-out needs to know about each group of rows, whatever the penalty.

Q is an orthonormal basis of the columns of X, with any intercept first. Least squares leaves
(I - QQᵀ)y unfitted, and each group gets its own part of that matrix and of those residuals.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import EPSILON

ROWS_AT_ONCE = 2048  #: in a block, which bounds the memory of the work on it
#: A group owns a column if the other rows hold less than this share of its sum of squares. A true
#: refit would then hardly penalise that column, and the whole table's penalty would hide this.
OWNED_BELOW = 0.5
#: A share that is found as 1 - x has lost too many digits below this, and is found again as a sum.
CANCELLED_BELOW = 1e-4
#: Beside 1, a length below this is rounding error.
NEGLIGIBLE = 100 * EPSILON


class Groups(NamedTuple):
    """Of one size, as (group, row, …). Each one's rows are turned so that I - QQᵀ is diagonal."""

    rows: Array  #: of Q
    freedom: Array  #: that diagonal; 0 where least squares fits the row whatever its response
    residual: Array  #: of least squares


class Owned(NamedTuple):
    """The columns that some groups own, as (group, column, …)."""

    places: Integers  #: in X
    columns: Array  #: in the basis Q, and centred as the other rows would centre them
    left: Array  #: the share of the sum of squares that the other rows hold


class Block(NamedTuple):
    """Groups that are worked on together: they have one size, and own equally many columns."""

    groups: Groups
    owned: Owned


class HiddenGroups:
    """`groups` has a code from 0 up for each row. `recentred`: a refit would centre its rows."""

    def __init__(self, problem: Problem, groups: Integers, recentred: bool) -> None:
        self._problem = problem
        self._design = Design.of(problem)
        self._recentred = recentred

        plain = self._design.plain
        most_directions = problem.n - 1 if problem.centred else problem.n
        self._to_basis = (plain.directions / plain.singular)[:, :most_directions]
        self._basis = self._orthonormal_basis()
        self.columns = self._basis.T @ problem.X  #: X in the basis Q
        self.response = problem.mean_response @ self._basis  #: y in the basis Q
        self._residuals = problem.mean_response - self._basis @ self.response

        #: The sum of squares of the differences within groups that no fit can follow.
        self.always_missed = 0.0
        self.blocks: list[Block] = []
        for members in _members_by_size(groups):
            self.blocks += self._blocks_of(members)

    def are_interpolated(self) -> bool:
        """Whether least squares fits each group as if the others were not there."""
        for groups, _ in self.blocks:
            in_use = groups.rows.any(axis=2)
            if groups.freedom[in_use].any():
                return False
        return True

    def _orthonormal_basis(self) -> Array:
        n = self._problem.n
        basis = self._problem.X @ self._to_basis
        if self._problem.centred:  # the intercept comes first, as a bias already does
            basis = np.column_stack([np.full(n, n**-0.5), basis])
        # Rounding has skewed the basis by ε times the condition number; this sets it straight.
        return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T

    def _blocks_of(self, members: Integers) -> Iterator[Block]:
        """From row numbers as (group, row), a block for each number of owned columns."""
        means = self._means_of_the_others(members)
        left = self._shares_left(members, means)
        # With nothing left of a column, any penalty gives it the weight 0.
        owns = (left < OWNED_BELOW) & (left > NEGLIGIBLE**2)
        counts = owns.sum(axis=1)
        ones = self._basis.sum(axis=0)  # a column of ones, in the basis Q
        for count in np.unique(counts):
            chosen = np.flatnonzero(counts == count)
            places = owns[chosen].nonzero()[1].reshape(len(chosen), count)
            cells = chosen[:, None], places
            columns = self.columns.T[places] - means[cells][..., None] * ones
            yield Block(self._groups(members[chosen]), Owned(places, columns, left[cells]))

    def _means_of_the_others(self, members: Integers) -> Array:
        """What a refit without each group would subtract from each column."""
        if not self._recentred:
            return np.zeros((len(members), self._problem.d))
        others = self._problem.n - members.shape[1]
        return -self._problem.X[members].sum(axis=1) / others  # since a whole column sums to 0

    def _shares_left(self, members: Integers, means: Array) -> Array:
        """Of each column's sum of squares, without each group. A bias is never owned."""
        X = self._problem.X
        squares = self._design.lengths**2
        others = len(X) - members.shape[1]
        taken = (X[members] ** 2).sum(axis=1) + others * means**2
        left = 1 - self._design.droppable * taken / squares
        for group, column in np.argwhere(left < CANCELLED_BELOW):
            rest = np.delete(X[:, column], members[group])
            if self._recentred:
                rest -= rest.mean()
            left[group, column] = np.sum(rest**2) / squares[column]
        return left

    def _groups(self, members: Integers) -> Groups:
        """Turn each group's rows. What the turned rows cannot reach joins `always_missed`."""
        rows = self._basis[members]
        residuals = self._residuals[members]
        turns = np.ones((len(members), 1, 1))
        if members.shape[1] > 1:
            turns, singular, _ = np.linalg.svd(rows, full_matrices=False)
            spanned = singular > NEGLIGIBLE  # copies span one direction between them
            width = max(spanned.sum(axis=1).max(), 1)
            turns = turns[..., :width]
            rows = np.where(spanned[:, :width, None], turns.mT @ rows, 0)
        freedom = 1 - np.vecdot(rows, rows)
        turned_residuals = np.vecdot(turns.mT, residuals[:, None])
        beyond_reach = residuals - np.vecdot(turns, turned_residuals[:, None])
        self.always_missed += np.sum(beyond_reach**2)

        if self._basis.shape[1] == self._problem.n:  # QQᵀ = I, so all the rest is rounding error
            return Groups(rows, np.zeros_like(freedom), np.zeros_like(turned_residuals))
        groups = Groups(rows, freedom, turned_residuals)
        for group in np.flatnonzero(freedom[:, 0] < CANCELLED_BELOW).tolist():
            self._mend_far_rows(groups, group, members[group])
        return groups

    def _mend_far_rows(self, groups: Groups, group: int, members: Integers) -> None:
        """Far-out rows all but fit themselves, so subtracting lost every digit of their freedom.

        QQᵀ is a projection, so the rest of their columns in it give the same numbers as sums.
        """
        far = groups.freedom[group] < CANCELLED_BELOW
        pulls_on_others = self._basis @ groups.rows[group, far].T
        pulls_on_others[members] = 0
        others, reach, turn = np.linalg.svd(pulls_on_others, full_matrices=False)
        rows = turn @ groups.rows[group, far]
        reach[reach < self._rounding_of_pulls(rows)] = 0
        leverage = np.vecdot(rows, rows)
        groups.rows[group, far] = rows
        groups.freedom[group, far] = reach**2 / leverage
        groups.residual[group, far] = -reach * (self._residuals @ others) / leverage

    def _rounding_of_pulls(self, rows: Array) -> Array:
        """It grows with the weights that it takes to single these rows out."""
        without_intercept = rows[:, 1:] if self._problem.centred else rows
        weights = without_intercept @ self._to_basis.T * self._design.lengths
        of_a_sum = max(EPSILON * self._problem.n, NEGLIGIBLE)
        return of_a_sum * (1 + np.linalg.norm(weights, axis=1))


def _members_by_size(groups: Integers) -> Iterator[Integers]:
    """Row numbers as (group, row), for groups of one size and about ROWS_AT_ONCE rows at a time."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        together = max(1, ROWS_AT_ONCE // size)
        for first in range(0, len(members), together):
            yield members[first : first + together]
