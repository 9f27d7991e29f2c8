"""The fourth-order sums over rows on which the per-row scheme's noise depends.

Below, x is a row of X and u is that row with E[y] appended.
"""

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.progress import track

_TABULATED_UP_TO = 128
_BLOCK = 4096


class RowSums:
    """For tall data the sums are tabulated once (d³ numbers), so a step costs nothing in n."""

    def __init__(self, problem: Problem) -> None:
        X, d = problem.X, problem.d
        tall = d < problem.n and d <= _TABULATED_UP_TO
        self._table = np.zeros((d, d + 1, d + 1)) if tall else None
        self.square_square, self.cube_plain, absolute = np.zeros((3, d, d))
        for first in track(range(0, problem.n, _BLOCK), "summing over rows"):
            x = X[first : first + _BLOCK]
            self.square_square += (x**2).T @ x**2
            self.cube_plain += (x**2 * x).T @ x
            absolute += np.abs(x).T @ np.abs(x)
            if self._table is not None:
                u = np.column_stack([x, problem.mean_response[first : first + _BLOCK]])
                for j in range(d):
                    weighted = u * x[:, j, None]
                    self._table[j] += weighted.T @ weighted
        #: ‖|X|‖²
        self.absolute_norm = float(np.linalg.eigvalsh(absolute)[-1])
        if not tall:
            self._x, self._squares = X, X**2
            self._u = np.column_stack([X, problem.mean_response])

    def contract(self, linear: Array, weights: Array, form: Array) -> tuple[Array, Array, Array]:
        """Σ x_j² (linear_j · u) x_l,  Σ (weights · x²) x_j x_l,  and  Σ x_j² uᵀ form u."""
        if self._table is None:
            x, squares, u = self._x, self._squares, self._u
            return (
                (squares * (u @ linear.mT)).mT @ x,
                (x.T * (weights @ squares.T)[..., None, :]) @ x,
                ((u @ form) * u).sum(axis=-1) @ squares,
            )
        flat = self._table.reshape(len(self._table), -1)
        return (
            (linear[..., None, :] @ self._table)[..., 0, :-1],
            (weights @ flat).reshape(form.shape)[..., :-1, :-1],
            form.reshape(*form.shape[:-2], -1) @ flat.T,
        )
