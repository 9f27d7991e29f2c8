"""The error of ridge fits on rows that are hidden from them, one group of rows at a time.

With Q an orthonormal basis of the columns, one minus the hat matrix is (I - QQᵀ) + QUQᵀ: what
least squares cannot fit, plus what the penalty leaves unfitted. Both are positive, and Q is
orthonormal however nearly singular X is, so no small number is a difference of large ones.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import EPSILON, diag
from droplab.theory.spectrum import left_singular

_ROWS_AT_ONCE = 2048
#: A penalty of 0 is taken as a limit, which this one has reached.
_LEAST_PENALTY = 1e-200


class Block(NamedTuple):
    """Groups, as (group, row, …). Each group's rows are turned so that I - QQᵀ is diagonal."""

    rows: Array  #: of Q
    freedom: Array  #: that diagonal; 0 where least squares fits the row whatever its response
    residual: Array  #: of least squares


class LeaveOneOut:
    """For a problem, and a code from 0 up for each row's group."""

    def __init__(self, problem: Problem, groups: Integers) -> None:
        self.problem, self.groups, self.design = problem, groups, Design.of(problem)
        ridge, self._y = self.design.plain, problem.mean_response
        self._to_basis = (ridge.directions / ridge.singular)[:, : problem.n - problem.centred]
        basis = problem.X @ self._to_basis
        if problem.centred:  # first, as a bias is
            basis = np.c_[np.full(problem.n, problem.n**-0.5), basis]
        # Rounding has skewed the basis by ε times the condition number; this sets it straight.
        self._basis = basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T
        self._columns, self._response = self._basis.T @ problem.X, self._y @ self._basis
        self._residuals = self._y - self._basis @ self._response
        self._always_missed = 0.0  # differences within groups, which no fit can follow
        self._blocks = [self._block(members) for members in _members(groups)]
        _, self._undecayed = self.ridge(self.design.lengths * self.design.droppable)

    def of_dropout(self, ps: ArrayLike, penalty: float = 0.0) -> Array:
        """Of the weights pβ̃, under a weight decay that amounts to this ridge penalty.

        NaN for least squares if it fits each group as if the others were not there.
        """
        ps = np.asarray(ps, float)
        if not penalty:
            interpolates = not any(block.freedom[block.rows.any(2)].any() for block in self._blocks)
            return np.where(interpolates & (ps == 1), np.nan, self._undecayed((1 - ps) / ps))
        squares = self.design.droppable * self.design.lengths**2
        scales = [np.sqrt((1 - p) / p * squares + penalty) for p in ps]
        return np.concatenate([self.ridge(s)[1](np.ones(1)) for s in track(scales, "leaving out")])

    def of_mean(self) -> float:
        """Of predicting the mean of the other groups."""
        y, groups = self._y - self._y.mean(), self.groups
        lift = np.bincount(groups, y) / (len(y) - np.bincount(groups))
        return float(np.mean((y + lift[groups]) ** 2))

    def ridge(self, scales: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The singular values of X / scales, and the errors under penalties t‖scales ⊙ w‖².

        A scale of zero spares a bias.
        """
        spared = int(self.problem.centred or not scales[-1])
        penalised = scales > 0
        singular, turn = left_singular(self._columns[spared:, penalised] / scales[penalised])
        response = self._response[spared:] @ turn
        blocks = [
            block._replace(rows=np.tensordot(block.rows[..., spared:], turn, 1))
            for block in self._blocks
        ]

        def errors(ts: Array) -> Array:
            ts = np.maximum(ts, _LEAST_PENALTY)
            unfitted = ts / (singular[:, None] ** 2 + ts)
            misses = (_squared_misses(b, response, unfitted) for b in track(blocks, "leaving out"))
            return (self._always_missed + sum(misses, np.zeros(len(ts)))) / self.problem.n

        return singular, errors

    def _block(self, members: Integers) -> Block:
        """From the row numbers of groups of one size, as (group, row)."""
        rows, residuals = self._basis[members], self._residuals[members]
        turns = np.ones((len(members), 1, 1))
        if members.shape[1] > 1:
            turns, singular, _ = np.linalg.svd(rows, full_matrices=False)
            # Copies span one direction between them.
            spanned = singular > 100 * EPSILON
            turns = turns[..., : max(spanned.sum(axis=1).max(), 1)]
            rows = (turns.mT @ rows) * spanned[:, : turns.shape[2], None]
        block = Block(rows, 1 - np.vecdot(rows, rows), np.vecdot(turns.mT, residuals[:, None]))
        self._always_missed += np.sum((residuals - np.vecdot(turns, block.residual[:, None])) ** 2)
        if self._basis.shape[1] == self.problem.n:
            return Block(rows, 0 * block.freedom, 0 * block.residual)
        for group in np.flatnonzero(block.freedom[:, 0] < 1e-4):
            self._refine(members[group], Block(*(field[group] for field in block)))
        return block

    def _refine(self, members: Integers, group: Block) -> None:
        """Mend far-out rows, which all but fit themselves, so that subtracting lost every digit.

        The rest of their columns of QQᵀ, a projection, gives the same numbers as sums.
        """
        far = group.freedom < 1e-4
        columns = self._basis @ group.rows[far].T
        columns[members] = 0
        others, reach, turn = np.linalg.svd(columns, full_matrices=False)
        rows = group.rows[far] = turn @ group.rows[far]
        weights = rows[:, int(self.problem.centred) :] @ self._to_basis.T * self.design.lengths
        rounding = EPSILON * max(self.problem.n, 100) * (1 + np.linalg.norm(weights, axis=1))
        reach[reach < rounding] = 0
        leverage = np.vecdot(rows, rows)
        group.freedom[far] = reach**2 / leverage
        group.residual[far] = -reach * (self._residuals @ others) / leverage


def _members(groups: Integers) -> Iterator[Integers]:
    """The row numbers of a few thousand rows at a time, in groups of one size."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members, together = order[sizes == size].reshape(-1, size), max(1, _ROWS_AT_ONCE // size)
        yield from np.split(members, range(together, len(members), together))


def _squared_misses(block: Block, response: Array, unfitted: Array) -> Array:
    """Summed over a block, for each column of `unfitted`. A group's misses are (I - H_gg)⁻¹r_g."""
    if block.rows.shape[1] == 1:
        rows = block.rows[:, 0]
        residuals = block.residual + (rows * response) @ unfitted
        return ((residuals / (block.freedom + rows**2 @ unfitted)) ** 2).sum(axis=0)
    # That system is the normal equations of a least-squares problem, which is better conditioned.
    root = np.sqrt(block.freedom)
    free = np.dstack([diag(root), block.residual / np.where(root, root, 1)])
    fitted = np.dstack([block.rows.mT, np.tile(response, (len(root), 1))])
    totals = []
    for shares in np.sqrt(unfitted.T):
        triangle = np.asarray(np.linalg.qr(np.hstack([free, shares[:, None] * fitted]), mode="r"))
        size = root.shape[1]
        misses = np.linalg.solve(triangle[:, :size, :size], triangle[:, :size, size:])
        totals.append(np.sum(misses**2))
    return np.array(totals)
