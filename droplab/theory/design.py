"""One decomposition of the design, which serves every keep probability."""

from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import solve_triangular

from droplab.plumbing.arguments import Array, Flags
from droplab.plumbing.rank import is_computable, is_determined
from droplab.problem import Problem

_designs: WeakKeyDictionary[Problem, "Design"] = WeakKeyDictionary()


class Minimiser(NamedTuple):
    mean: Array  #: of β̃
    spread: Array  #: F with Cov β̃ = FFᵀ; it has no columns if Y is fixed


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
        # The other columns are centred, and the bias makes up for their means.
        ones = rows[:, -1]
        length = np.linalg.norm(ones)
        means = ones @ rows[:, :-1] / length**2
        rest = cls.of(rows[:, :-1] - np.outer(ones, means), response, scales[:-1])
        bias = np.append(np.zeros_like(means), 1 / length)
        others = np.vstack([rest.directions, -means @ rest.directions])
        return cls(
            directions=np.column_stack([bias, others]),
            singular=np.append(1, rest.singular),
            response=np.append(response @ ones / length, rest.response),
            penalised=np.append(0, rest.penalised),
        )

    def take(self, which: Flags | slice) -> "Ridge":
        return Ridge(*(field[..., which] for field in self))

    def determined(self, problem: Problem) -> Flags:
        return is_determined(self.directions, self.singular, problem.precision, problem.n)

    def fit(self, t: float) -> Array:
        """The matrix that sends `response` to the minimiser."""
        return self.directions * (self.singular / (self.singular**2 + t * self.penalised))


class Design:
    """The singular directions of X, once its columns are scaled to length 1."""

    def __init__(self, problem: Problem) -> None:
        self.sigma = problem.sigma
        self.lengths: Array = np.linalg.norm(problem.reduced[0], axis=0)
        #: 1 for a feature that a mask can drop, and 0 for a bias.
        self.droppable: Array = np.ones(problem.d)
        if problem.has_bias:
            self.droppable[-1] = 0
        whole = Ridge.of(*problem.reduced, self.lengths)
        whole = whole.take(is_computable(whole.singular, problem.X.shape))
        #: The family in which every column is penalised, a bias too.
        self.whole = whole
        #: rootᵀ root = G, with no more rows than it needs.
        self.root: Array = (whole.directions * whole.singular).T * self.lengths**2
        #: The rows of `root` that are more than the data's rounding, and so its rank.
        self.determined = whole.determined(problem)
        self.rank = int(self.determined.sum())
        dropout = whole
        if problem.has_bias:
            spared = Ridge.of(self.root, whole.response, self.lengths * self.droppable)
            dropout = spared.take(slice(len(self.root)))
        #: The family of pβ̃, and the part of it that is left to least squares.
        self.dropout = dropout
        self.plain = dropout.take(dropout.determined(problem))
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

    def minimiser(self, p: float, penalty: float = 0.0) -> Minimiser:
        if penalty:
            # Least squares with a row for each penalty, which no unit of a column can upset.
            penalties = np.sqrt((1 / p - 1) * self.droppable * self.lengths**2 + penalty)
            left, triangle = np.linalg.qr(np.vstack([np.diag(penalties), self.root]))
            fit = solve_triangular(triangle, left[len(triangle) :].T)
            response = self.whole.response
        else:
            ridge = self.plain if p == 1 else self.dropout
            fit = ridge.fit((1 - p) / p)
            response = ridge.response
        spread = self.sigma / p * fit if self.sigma else fit[:, :0]
        return Minimiser(fit @ response / p, spread)
