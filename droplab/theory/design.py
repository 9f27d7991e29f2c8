"""One decomposition of the design, which serves every keep probability."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.theory.matrices import EPSILON

_designs: WeakKeyDictionary[Problem, "Design"] = WeakKeyDictionary()


class Design:
    """The SVD of X with its columns scaled to length 1, cut to its numerical rank.

    In these units G_p has eigenvalues p s² + 1 - p. The normal equations are never solved, since
    they square the condition number.
    """

    def __init__(self, problem: Problem) -> None:
        rows, response = problem.reduced
        self.lengths: Array = np.linalg.norm(rows, axis=0)
        left, singular, right = np.linalg.svd(rows / self.lengths, full_matrices=False)
        kept = singular > singular[0] * max(problem.n, problem.d) * EPSILON
        self.singular: Array = singular[kept]
        self.rank = len(self.singular)
        #: Coefficient vectors that X sends to orthogonal vectors of lengths `singular`.
        self.directions: Array = right[kept].T / self.lengths[:, None]
        #: rootᵀ root = G, with `rank` rows.
        self.root: Array = self.singular[:, None] * right[kept] * self.lengths
        #: E[Y] in the basis of left singular vectors.
        self.response: Array = left[:, kept].T @ response
        self.sigma = problem.sigma
        #: Whatever else is slow to compute and small to keep, for as long as the problem lives.
        self.cache: dict[Any, Any] = {}

    @staticmethod
    def of(problem: Problem) -> "Design":
        if problem not in _designs:
            _designs[problem] = Design(problem)
        return _designs[problem]

    @cached_property
    def gram_norm(self) -> float:
        return float(np.linalg.eigvalsh(self.root @ self.root.T)[-1])

    def minimiser(self, p: float) -> tuple[Array, Array]:
        """The mean of β̃ = G_p⁻¹XᵀY, and a matrix L with Cov β̃ = LLᵀ."""
        from_response = self.directions * (self.singular / (p * self.singular**2 + (1 - p)))
        spread = self.sigma * from_response if self.sigma else from_response[:, :0]
        return from_response @ self.response, spread
