"""The error of ridge fits on rows that are hidden from them, one group of rows at a time.

With Q an orthonormal basis of the columns, one minus the hat matrix is (I - QQᵀ) + QUQᵀ: what
least squares cannot fit, plus what the penalty leaves unfitted. Both are positive, and Q is
orthonormal however nearly singular X is, so no small number is a difference of large ones.

A group that holds most of a column takes most of that column's penalty away with it. To lower a
penalty λ to sλ is to add a spare copy of the column with the penalty sλ / (1 - s), so the group's
misses and the weights of those spares solve one small least-squares problem.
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


class Spares(NamedTuple):
    """The columns of which a block's groups hold over half, as (group, column, …)."""

    owned: Integers  #: their places in X
    columns: Array  #: in the basis Q, and centred as the other rows would centre them
    left: Array  #: the share that the other rows hold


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
        # Centring and scaling would be redone without the hidden rows, whoever did them.
        features = problem.X[:, : problem.d - problem.has_bias]
        means, deviations = features.mean(axis=0), features.std(axis=0)
        self.standardised = np.allclose(deviations, 1, rtol=1 / problem.n)
        at_zero = (np.abs(means) <= 1e-6 * deviations).all()
        self.centred = bool(problem.centred or (problem.has_bias and at_zero))
        self._blocks = [pair for members in _members(groups) for pair in self._split(members)]
        _, self._undecayed = self.ridge(1, 0)

    def of_dropout(self, ps: ArrayLike, penalty: float = 0.0) -> Array:
        """Of the weights pβ̃, under a weight decay that amounts to this ridge penalty.

        NaN for least squares if it fits each group as if the others were not there.
        """
        ps = np.asarray(ps, float)
        if not penalty:
            interpolates = not any(b.freedom[b.rows.any(2)].any() for b, _ in self._blocks)
            return np.where(interpolates & (ps == 1), np.nan, self._undecayed((1 - ps) / ps))
        families = (self.ridge((1 - p) / p, penalty) for p in track(ps, "leaving out"))
        return np.concatenate([errors(np.ones(1)) for _, errors in families])

    def of_mean(self) -> float:
        """Of predicting the mean of the other groups."""
        y, groups = self._y - self._y.mean(), self.groups
        lift = np.bincount(groups, y) / (len(y) - np.bincount(groups))
        return float(np.mean((y + lift[groups]) ** 2))

    def ridge(self, dropout: float, decay: Array | float) -> tuple[Array, Callable[[Array], Array]]:
        """The singular values of X / scales, and the errors under penalties t‖scales ⊙ w‖².

        The squared scales are `dropout` × Diag G + `decay`. A scale of zero spares a bias.
        """
        from_rows = dropout * self.design.droppable * self.design.lengths**2
        scales = np.sqrt(from_rows + decay)
        spared = int(self.problem.centred or not scales[-1])
        penalised = scales > 0
        singular, turn = left_singular(self._columns[spared:, penalised] / scales[penalised])
        response = self._response[spared:] @ turn
        always_missed, n = self._always_missed, self.problem.n  # `self` would make a cycle
        blocks = []
        for block, (owned, columns, left) in self._blocks:
            moving = 1 if self.standardised else from_rows[owned] / scales[owned] ** 2
            spares = columns * (np.sqrt(moving * (1 - left)) / scales[owned])[..., None]
            rows = np.tensordot(np.hstack([block.rows, spares])[..., spared:], turn, 1)
            blocks.append((block._replace(rows=rows), 1 - moving + moving * left))

        def errors(ts: Array) -> Array:
            ts = np.maximum(ts, _LEAST_PENALTY)
            unfitted = ts / (singular[:, None] ** 2 + ts)
            misses = (_misses(*b, response, unfitted, ts) for b in track(blocks, "leaving out"))
            return (always_missed + sum(misses, np.zeros(len(ts)))) / n

        return singular, errors

    def _split(self, members: Integers) -> Iterator[tuple[Block, Spares]]:
        """From the row numbers of groups of one size, a block for each number of owned columns."""
        X, squares = self.problem.X, self.design.lengths**2
        hidden, others = X[members], max(len(X) - members.shape[1], 1)
        means = self.centred * hidden.sum(axis=1) / -others  # of the other rows
        left = 1 - self.design.droppable * ((hidden**2).sum(axis=1) + others * means**2) / squares
        for group, column in np.argwhere(left < 1e-4):  # where that difference has lost its digits
            rest = np.delete(X[:, column], members[group])
            left[group, column] = np.sum((rest - self.centred * rest.mean()) ** 2) / squares[column]
        # With nothing left of a column, any penalty gives it the weight 0.
        owns = (left < 0.5) & (left > (100 * EPSILON) ** 2)
        for count in np.unique(counts := owns.sum(axis=1)):
            alike = np.flatnonzero(counts == count)
            owned = owns[alike].nonzero()[1].reshape(len(alike), count)
            at = alike[:, None], owned
            columns = self._columns.T[owned] - means[at][..., None] * self._basis.sum(axis=0)
            yield self._block(members[alike]), Spares(owned, columns, left[at])

    def _block(self, members: Integers) -> Block:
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


def _misses(block: Block, kept: Array, response: Array, unfitted: Array, ts: Array) -> Array:
    """Squared and summed, for each t. The last rows are spares, and `kept` is the s of each."""
    if block.rows.shape[1] == 1:
        rows = block.rows[:, 0]
        residuals = block.residual + (rows * response) @ unfitted
        return ((residuals / (block.freedom + rows**2 @ unfitted)) ** 2).sum(axis=0)
    # (I - H_gg)⁻¹r_g solves the normal equations of this problem, which is better conditioned.
    root, size = np.sqrt(block.freedom), block.freedom.shape[1]
    free = np.hstack([block.residual / np.where(root, root, 1), 0 * kept])
    fitted = np.dstack([block.rows.mT, np.tile(response, (len(root), 1))])
    totals = []
    for t, shares in zip(ts, np.sqrt(unfitted.T), strict=True):
        top = np.dstack([diag(np.hstack([root, np.sqrt(t * kept)])), free])
        triangle = np.asarray(np.linalg.qr(np.hstack([top, shares[:, None] * fitted]), mode="r"))
        square, right = np.dsplit(triangle[:, : free.shape[1]], [-1])
        totals.append(np.sum(np.linalg.solve(square, right)[:, :size] ** 2))
    return np.array(totals)
