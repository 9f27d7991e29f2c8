"""The data that chains run on: each seed's response, and the minimiser that belongs to it."""

from typing import NamedTuple

import numpy as np

from droplab.arguments import Array, Integers
from droplab.problem import Problem
from droplab.streams import noise


class Sample(NamedTuple):
    """The design, and the responses of some seeds."""

    X: Array
    gram: Array | None  #: None where two products with X cost less
    Y: Array  #: (row, seed), or one column that all seeds share
    XtY: Array  #: (feature, seed)

    def gram_times(self, weights: Array) -> Array:
        return self.X.T @ (self.X @ weights) if self.gram is None else self.gram @ weights


class Regression:
    """What a run needs of a problem. It holds the n rows only if the run has to visit them."""

    def __init__(self, problem: Problem, needs_rows: bool) -> None:
        self.sigma = problem.sigma
        rows = problem.X, problem.mean_response
        self.X, self.y = rows if needs_rows or self.sigma else problem.reduced
        self.gram = problem.gram if problem.d <= problem.n else None

        design, response = rows if self.sigma else problem.reduced
        self._lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
        left, singular, right = np.linalg.svd(design / self._lengths, full_matrices=False)
        self.rank = int(np.sum(singular > singular[0] * max(problem.X.shape) * np.finfo(float).eps))
        self._left, self._right = left[:, : self.rank], right[: self.rank]
        self._singular = singular[: self.rank, None]
        self._response = response[:, None]

    def sample(self, seeds: Integers) -> Sample:
        Y = self.y[:, None]
        if self.sigma:
            Y = Y + self.sigma * noise(seeds, len(Y)).T
        return Sample(self.X, self.gram, Y, self.X.T @ Y + np.zeros(len(seeds)))

    def minimiser(self, sample: Sample, p: Array) -> Array:
        """The β that minimises the mean of ‖Y − XDβ‖² over masks, as (p, feature, seed).

        On columns of length 1 this is ridge regression, which shrinks each singular direction on
        its own. Leaving out the null directions gives the shortest solution.
        """
        projection = self._left.T @ (sample.Y if self.sigma else self._response)
        keep = p[:, None, None]
        gain = self._singular / (keep * self._singular**2 + (1 - keep))
        return self._right.T @ (gain * projection) / self._lengths[:, None]
