"""The fourth-order sums over rows on which per-row masks and batches depend.

Below, x is a row of X, and u is that row with E[y] - x·reference appended.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.progress import track
from droplab.theory.matrices import pack, unpack
from droplab.theory.quadratic import Quadratic

_CUBE_UP_TO, _FOURTH_UP_TO = 128, 48
_BLOCK = 4096


class RowSums:
    """For tall data the sums are tabulated once, so that a step costs nothing in n."""

    def __init__(self, problem: Problem, reference: Array) -> None:
        X, d = problem.X, problem.d
        self.reference, self._x, self._y = reference, X, problem.mean_response - X @ reference
        tall = d < problem.n and d <= _CUBE_UP_TO
        self._cube = np.zeros((d, d + 1, d + 1)) if tall else None
        self.square_square, self.cube_plain, absolute = np.zeros((3, d, d))
        for x, u in self._blocks():
            self.square_square += (x**2).T @ x**2
            self.cube_plain += (x**2 * x).T @ x
            absolute += np.abs(x).T @ np.abs(x)
            if self._cube is not None:
                for j in range(d):
                    weighted = u * x[:, j, None]
                    self._cube[j] += weighted.T @ weighted
        #: ‖|X|‖²
        self.absolute_norm = float(np.linalg.eigvalsh(absolute)[-1])

    @staticmethod
    def of(quadratic: Quadratic) -> "RowSums":
        """Residuals are measured from a reference, lest small ones drown in a large response.

        With masks they are never small, but for the level that a bias takes up.
        """
        problem, design = quadratic.problem, quadratic.design
        key = (RowSums, quadratic.p == 1)
        if key not in design.cache:
            level = (1 - design.droppable) * problem.mean_response.mean()
            design.cache[key] = RowSums(problem, design.minimiser(1.0)[0] if key[1] else level)
        return design.cache[key]

    def contract(
        self, linear: Array, form: Array, weights: Array, share: float
    ) -> tuple[Array, Array, Array]:
        """Σ x_j² (linear_j · u) x_l,  Σ (weights · x² + share f) x_j x_l,  and  Σ x_j² f.

        Here f = uᵀ form u.
        """
        if self._cube is None or (share and self._fourth is None):
            x, (squares, u) = self._x, self._whole
            f = np.einsum("...ij,ij->...i", u @ form, u)
            by_row = weights @ squares.T + share * f
            return (squares * (u @ linear.mT)).mT @ x, (x.T * by_row[..., None, :]) @ x, f @ squares
        flat = self._cube.reshape(len(self._cube), -1)
        scatter = (weights @ flat).reshape(form.shape)
        if share and self._fourth is not None:
            scatter += share * unpack(pack(form + form.mT) / 2 @ self._fourth, form.shape[-1])
        return (
            (linear[..., None, :] @ self._cube)[..., 0, :-1],
            scatter[..., :-1, :-1],
            form.reshape(*form.shape[:-2], -1) @ flat.T,
        )

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        return self._x**2, np.c_[self._x, self._y]

    @cached_property
    def _fourth(self) -> Array | None:
        """Σ uuᵀ ⊗ uuᵀ on packed matrices; None where visiting the rows costs less."""
        n, d = self._x.shape
        if d > _FOURTH_UP_TO or 4 * n < d * d:
            return None
        squares = (pack(u[:, :, None] * u[:, None, :]) for _, u in self._blocks())
        return np.asarray(sum(block.T @ block for block in squares))

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        for first in track(range(0, len(self._x), _BLOCK), "summing over rows"):
            x = self._x[first : first + _BLOCK]
            yield x, np.c_[x, self._y[first : first + _BLOCK]]
