"""The error of ridge fits on rows that are hidden from them, one group of rows at a time.

A group's misses are (I - H_gg)⁻¹r_g, for the hat matrix H and the residuals r, so nothing is
refitted. With Q an orthonormal basis of the columns, I - H is (I - QQᵀ) + QUQᵀ: what least squares
cannot fit, plus the shares U that the penalty leaves unfitted. Both are positive, and Q is
orthonormal however nearly singular X is, so no small number is a difference of large ones.

A group that holds most of a column takes most of that column's penalty away with it. To lower a
penalty λ to sλ is to add a *spare* copy of the column with the penalty sλ / (1 - s), so the group's
misses and the weights of those spares solve one small least-squares problem.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from droplab.advice.hidden_groups import Block, Groups, HiddenGroups
from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import diag
from droplab.theory.spectrum import left_singular

#: A penalty of 0 is taken as a limit, which this one has reached.
LEAST_PENALTY = 1e-200
#: In standard deviations: a mean this small is what centring in float32 leaves.
CENTRED_WITHIN = 1e-6


class SparedBlock(NamedTuple):
    """A block in the singular directions of one family of penalties."""

    groups: Groups  #: each group's `rows` are followed by its spares
    kept: Array  #: s for each spare: the share of its column's penalty that stays


class RidgeFamily(NamedTuple):
    """The fits under the penalties t‖scales ⊙ w‖², for every t."""

    singular: Array  #: the singular values of X / scales
    response: Array  #: y along their directions
    blocks: list[SparedBlock]
    always_missed: float
    n: int

    def errors(self, ts: Array) -> Array:
        """The leave-one-out error at each t."""
        ts = np.maximum(ts, LEAST_PENALTY)
        unfitted = ts / (self.singular[:, None] ** 2 + ts)  # U, as (direction, t)
        squared_misses = np.zeros(len(ts))
        for block in track(self.blocks, "leaving out"):
            if block.groups.rows.shape[1] == 1:
                squared_misses += self._misses_of_single_rows(block.groups, unfitted)
            else:
                squared_misses += self._misses_of_groups(block, unfitted, ts)
        return (self.always_missed + squared_misses) / self.n

    def _misses_of_single_rows(self, groups: Groups, unfitted: Array) -> Array:
        """The sum of (r / (1 - h))², for each t."""
        rows = groups.rows[:, 0]
        residuals = groups.residual + (rows * self.response) @ unfitted
        freedom = groups.freedom + rows**2 @ unfitted
        return ((residuals / freedom) ** 2).sum(axis=0)

    def _misses_of_groups(self, block: SparedBlock, unfitted: Array, ts: Array) -> Array:
        """The sum of ‖(I - H_gg)⁻¹r_g‖², for each t.

        Those are the normal equations of a least-squares problem, which is better conditioned. Its
        unknowns are the misses and then the spares' weights. It has an equation for each unknown,
        and one for each singular direction, with the right-hand sides in a last column.
        """
        groups = block.groups
        count, size = groups.freedom.shape
        root = np.sqrt(groups.freedom)
        right = np.hstack([groups.residual / np.where(root, root, 1), np.zeros_like(block.kept)])
        directions = np.dstack([groups.rows.mT, np.tile(self.response, (count, 1))])
        totals = []
        for t, weights in zip(ts, np.sqrt(unfitted.T), strict=True):
            diagonal = np.hstack([root, np.sqrt(t * block.kept)])
            for_unknowns = np.dstack([diag(diagonal), right])
            solution = _least_squares(np.hstack([for_unknowns, weights[:, None] * directions]))
            totals.append(np.sum(solution[:, :size] ** 2))
        return np.array(totals)


def _least_squares(systems: Array) -> Array:
    """Solve each of a stack of systems, whose last column is the right-hand side."""
    unknowns = systems.shape[-1] - 1
    triangles = np.asarray(np.linalg.qr(systems, mode="r"))[:, :unknowns]
    return np.linalg.solve(triangles[..., :-1], triangles[..., -1:])


class LeaveOneOut:
    """For a problem, and a code from 0 up for each row's group."""

    def __init__(self, problem: Problem, groups: Integers) -> None:
        self.problem = problem
        self.groups = groups
        self.design = Design.of(problem)

        # Centring and scaling would be redone without the hidden rows, whoever did them.
        features = problem.X[:, :-1] if problem.has_bias else problem.X
        deviations = features.std(axis=0)
        at_zero = (np.abs(features.mean(axis=0)) <= CENTRED_WITHIN * deviations).all()
        self.centred = bool(problem.centred or (problem.has_bias and at_zero))
        self.standardised = np.allclose(deviations, 1, rtol=1 / problem.n)  # with either ddof

        self._hidden = HiddenGroups(problem, groups, self.centred)
        self._dropout_alone = self.ridge(dropout=1, decay=0)

    def of_dropout(self, ps: ArrayLike, penalty: float = 0.0) -> Array:
        """Of the weights pβ̃, under a weight decay that amounts to this ridge penalty.

        NaN for least squares if it fits each group as if the others were not there.
        """
        ps = np.asarray(ps, float)
        if penalty:  # which changes the mix of the two, so each p has a family of its own
            families = (self.ridge((1 - p) / p, penalty) for p in track(ps, "leaving out"))
            return np.concatenate([family.errors(np.ones(1)) for family in families])
        errors = self._dropout_alone.errors((1 - ps) / ps)
        if self._hidden.are_interpolated():
            errors[ps == 1] = np.nan
        return errors

    def without_dropout(self, penalty: float) -> float:
        """The limit of `of_dropout` as p → 1, which exists even if least squares interpolates."""
        if penalty:
            return self.of_dropout([1], penalty).item()
        return self._dropout_alone.errors(np.zeros(1)).item()

    def of_mean(self) -> float:
        """Of predicting the mean of the other groups."""
        y = self.problem.mean_response - self.problem.mean_response.mean()
        others = len(y) - np.bincount(self.groups)
        means_of_others = -np.bincount(self.groups, y) / others
        return float(np.mean((y - means_of_others[self.groups]) ** 2))

    def ridge(self, dropout: float, decay: Array | float) -> RidgeFamily:
        """The family whose squared scales are `dropout` × Diag G + `decay`.

        A scale of zero spares a bias.
        """
        hidden = self._hidden
        from_dropout = dropout * self.design.droppable * self.design.lengths**2
        scales = np.sqrt(from_dropout + decay)
        penalised = scales > 0
        # A free intercept is the first direction of Q. It is fitted in full, so it drops out.
        has_free_intercept = self.problem.centred or not penalised[-1]
        shrunk = slice(1, None) if has_free_intercept else slice(None)
        singular, turn = left_singular(hidden.columns[shrunk, penalised] / scales[penalised])

        blocks = []
        for block in hidden.blocks:
            groups, kept = self._with_spares(block, scales, from_dropout)
            rows = np.tensordot(groups.rows[..., shrunk], turn, 1)
            blocks.append(SparedBlock(groups._replace(rows=rows), kept))
        response = hidden.response[shrunk] @ turn
        return RidgeFamily(singular, response, blocks, hidden.always_missed, self.problem.n)

    def _with_spares(self, block: Block, scales: Array, from_dropout: Array) -> SparedBlock:
        """Still in the basis Q."""
        groups, owned = block
        # The share of a column's penalty that follows its sum of squares. Dropout's part always
        # does, and weight decay's too if a refit would scale the column afresh.
        following = np.ones_like(owned.left)
        if not self.standardised:
            following = from_dropout[owned.places] / scales[owned.places] ** 2
        lost = following * (1 - owned.left)
        kept = 1 - following + following * owned.left  # 1 - lost would round a tiny share away
        spares = owned.columns * (np.sqrt(lost) / scales[owned.places])[..., None]
        return SparedBlock(groups._replace(rows=np.hstack([groups.rows, spares])), kept)
