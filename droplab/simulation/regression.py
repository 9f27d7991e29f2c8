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
        return X, self.Y.take(rows) if self.Y.shape[1] == 1 else np.take_along_axis(self.Y, rows, 0)


class Regression:
    """What a run needs of a problem. It holds the n rows only if the run has to visit them."""

    def __init__(self, problem: Problem, needs_rows: bool) -> None:
        self.n, self.sigma, self.has_bias = problem.n, problem.sigma, problem.has_bias
        rows = problem.X, problem.mean_response
        self.X, self.y = rows if needs_rows or self.sigma else problem.reduced
        self.gram = problem.gram if problem.d <= problem.n else None

        design, response = rows if self.sigma else problem.reduced
        self._lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
        left, singular, right = np.linalg.svd(design / self._lengths, full_matrices=False)
        kept = is_computable(problem, singular)
        self._left, self._right, singular = left[:, kept], right[kept], singular[kept]
        self._singular = singular[:, None]
        self._determined = is_determined(problem, (self._right / self._lengths).T, singular)
        self.rank = int(self._determined.sum())
        self._response = response[:, None]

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
            if ridge or (self.has_bias and (p[cell] < 1 or self.rank < len(self._lengths)))
        }

        def solve(sample: Sample) -> Array:
            projection = self._left.T @ (sample.Y if self.sigma else self._response)
            scaled = self._right.T @ (gain * projection)
            for cell, solver in uneven.items():
                scaled[cell] = solver @ projection
            return scaled / self._lengths[:, None]

        return solve

    def _penalised(self, p: float, ridge: float) -> Array:
        """The map from projected responses to the minimiser, with each penalty as one more row."""
        from scipy.linalg import solve_triangular

        d = len(self._lengths)
        if p == 1 and not ridge:
            # As in the limit p → 1, a bias is free: move along the null space to shorten the rest.
            right = self._right * self._determined[:, None]
            shortest, seen = right.T / self._singular.T, right[:, -1]
            unseen = (np.arange(d) == d - 1) - seen @ right
            return shortest + np.outer(unseen, shortest[-1]) / (seen @ seen)
        dropout = np.where(np.arange(d) < d - self.has_bias, (1 - p) / p, 0)
        penalties = np.diag(np.sqrt(dropout + ridge / self._lengths**2))
        orthogonal, triangle = np.linalg.qr(np.vstack([penalties, self._singular * self._right]))
        return solve_triangular(triangle, orthogonal[d:].T) / p
