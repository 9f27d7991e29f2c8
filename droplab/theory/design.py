"""One decomposition of the design, which serves every keep probability."""

from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.theory.matrices import EPSILON

_designs: WeakKeyDictionary[Problem, "Design"] = WeakKeyDictionary()


class Ridge(NamedTuple):
    """The minimisers of ‖Y - Xw‖² + t‖scales ⊙ w‖² for every t, from one SVD of X / scales.

    The normal equations are never solved, since they square the condition number.
    """

    directions: Array  #: coefficients that X sends to orthogonal vectors of lengths `singular`
    singular: Array
    response: Array  #: E[Y] along those vectors
    penalised: Array  #: 1 for each direction, but 0 for that of a spared bias

    @classmethod
    def of(cls, rows: Array, response: Array, scales: Array) -> "Ridge":
        """A last scale of zero spares that column. Its direction then comes first."""
        if scales[-1]:
            left, singular, right = np.linalg.svd(rows / scales, full_matrices=False)
            return cls(right.T / scales[:, None], singular, response @ left, np.ones_like(singular))
        ones = rows[:, -1]
        length = np.linalg.norm(ones)
        means = ones @ rows[:, :-1] / length**2
        rest = cls.of(rows[:, :-1] - np.outer(ones, means), response, scales[:-1])
        bias = np.r_[np.zeros_like(means), 1 / length]
        return cls(
            np.c_[bias, np.r_[rest.directions, [-means @ rest.directions]]],
            np.r_[1, rest.singular],
            np.r_[response @ ones / length, rest.response],
            np.r_[0, rest.penalised],
        )

    def cut(self, rank: int) -> "Ridge":
        return Ridge(*(field[..., :rank] for field in self))

    def fit(self, t: float) -> Array:
        """The matrix that sends `response` to the minimiser."""
        return self.directions * (self.singular / (self.singular**2 + t * self.penalised))


class Design:
    """X with its columns scaled to length 1, cut to its numerical rank."""

    def __init__(self, problem: Problem) -> None:
        self._reduced, self.sigma = problem.reduced, problem.sigma
        self.lengths: Array = np.linalg.norm(problem.reduced[0], axis=0)
        #: 1 for a feature that a mask can drop, and 0 for a bias.
        self.droppable: Array = np.r_[np.ones(problem.d - 1), not problem.has_bias]
        whole = Ridge.of(*self._reduced, self.lengths)
        self.rank = int((whole.singular > whole.singular[0] * max(problem.X.shape) * EPSILON).sum())
        whole = whole.cut(self.rank)
        #: rootᵀ root = G, with `rank` rows.
        self.root: Array = (whole.directions * whole.singular).T * self.lengths**2
        self._dropout = self.ridge(self.lengths * self.droppable) if problem.has_bias else whole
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

    def ridge(self, scales: Array) -> Ridge:
        return Ridge.of(*self._reduced, scales).cut(self.rank)

    def ridge_of(self, p: float, penalty: float = 0.0) -> tuple[Ridge, float]:
        """The family and the t whose minimiser is pβ̃. Weight decay needs an SVD for each p."""
        if not penalty:
            return self._dropout, (1 - p) / p
        return self.ridge(np.sqrt((1 - p) * self.droppable * self.lengths**2 + p * penalty)), 1 / p

    def minimiser(self, p: float, penalty: float = 0.0) -> tuple[Array, Array]:
        """The mean of β̃, and a matrix L with Cov β̃ = LLᵀ."""
        ridge, t = self.ridge_of(p, penalty)
        from_response = ridge.fit(t) / p
        spread = self.sigma * from_response if self.sigma else from_response[:, :0]
        return from_response @ ridge.response, spread
