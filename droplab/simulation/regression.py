"""The data that chains run on: each seed's response, and the minimiser that belongs to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.rank import is_computable, is_determined
from droplab.plumbing.streams import noise
from droplab.problem import Problem

Rows = NDArray[np.int32]  #: row numbers


@dataclass
class Sample:
    """The design, and the responses of some seeds."""

    X: Array
    gram: Array | None  #: None where two products with X cost less
    Y: Array  #: (row, seed), or one column that all seeds share
    seeds: int

    @cached_property
    def XtY(self) -> Array:
        """(feature, seed)"""
        return self.X.T @ self.Y + np.zeros(self.seeds)

    def gram_times(self, weights: Array) -> Array:
        return self.X.T @ (self.X @ weights) if self.gram is None else self.gram @ weights

    def rows(self, rows: slice | Rows) -> tuple[Array, Array]:
        """X as (row, feature, seed) and Y as (row, seed), for a slice or each seed's batch."""
        if isinstance(rows, slice):
            return self.X[rows, :, None], self.Y[rows]
        X = self.X.take(rows, axis=0).swapaxes(1, 2)
        if self.Y.shape[1] == 1:
            return X, self.Y.take(rows)
        return X, np.take_along_axis(self.Y, rows, 0)


class Regression:
    """What a run needs of a problem. It holds the n rows only if the run has to visit them."""

    def __init__(self, problem: Problem, needs_rows: bool) -> None:
        self.n = problem.n
        self.sigma = problem.sigma
        self.has_bias = problem.has_bias
        rows = problem.X, problem.mean_response
        self.X, self.y = rows if needs_rows or self.sigma else problem.reduced
        self.gram = problem.gram if problem.d <= problem.n else None

        # For the minimiser: an SVD of the design, with its columns scaled to length 1.
        design, response = rows if self.sigma else problem.reduced
        self._response = response[:, None]
        self._lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
        left, singular, right = np.linalg.svd(design / self._lengths, full_matrices=False)
        kept = is_computable(singular, problem.X.shape)
        self._left = left[:, kept]
        self._singular = singular[kept, None]
        self._right = right[kept]
        directions = (self._right / self._lengths).T
        self._determined = is_determined(directions, singular[kept], problem.precision, self.n)
        self.rank = int(self._determined.sum())

    def sample(self, seeds: Integers) -> Sample:
        Y = self.y[:, None]
        if self.sigma:
            Y = Y + self.sigma * noise(seeds, len(Y)).T
        return Sample(self.X, self.gram, Y, len(seeds))

    def minimiser(self, p: Array, ridge: float) -> Callable[[Sample], Array]:
        """From a sample to the β that minimises E‖Y − XDβ‖² + ridge ‖pβ‖², as (p, feature, seed).

        Without `ridge` or a bias this is ridge regression on columns of length 1, which shrinks
        each singular direction on its own. Leaving out the null ones gives the shortest solution.
        """
        keep = p[:, None, None]
        gain = self._singular / (keep * self._singular**2 + (1 - keep))
        gain[p == 1] *= self._determined[:, None]
        uneven = {
            cell: self._penalised(p[cell], ridge)
            for cell in range(len(p))
            if self._is_uneven(p[cell], ridge)
        }

        def solve(sample: Sample) -> Array:
            projection = self._left.T @ (sample.Y if self.sigma else self._response)
            scaled = self._right.T @ (gain * projection)
            for cell, solver in uneven.items():
                scaled[cell] = solver @ projection
            return scaled / self._lengths[:, None]

        return solve

    def _is_uneven(self, p: float, ridge: float) -> bool:
        """Whether the scaled columns differ in their penalties, or in the norm that breaks ties."""
        is_singular = self.rank < len(self._lengths)
        return ridge > 0 or (self.has_bias and (p < 1 or is_singular))

    def _penalised(self, p: float, ridge: float) -> Array:
        """The map from projected responses to the minimiser, with each penalty as one more row."""
        from scipy.linalg import solve_triangular

        if p == 1 and not ridge:
            return self._shortest_with_a_free_bias()
        d = len(self._lengths)
        dropout = np.full(d, (1 - p) / p)
        if self.has_bias:
            dropout[-1] = 0
        penalties = np.diag(np.sqrt(dropout + ridge / self._lengths**2))
        orthogonal, triangle = np.linalg.qr(np.vstack([penalties, self._singular * self._right]))
        return solve_triangular(triangle, orthogonal[d:].T) / p

    def _shortest_with_a_free_bias(self) -> Array:
        """As in the limit p → 1: move the bias along the null space to shorten the rest."""
        right = self._right * self._determined[:, None]
        shortest = right.T / self._singular.T
        bias = np.zeros(len(self._lengths))
        bias[-1] = 1
        seen = right[:, -1]  # the part of the bias that X sees, and then the rest
        unseen = bias - seen @ right
        return shortest + np.outer(unseen, shortest[-1]) / (seen @ seen)
