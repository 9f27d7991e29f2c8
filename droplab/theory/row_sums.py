"""The fourth-order sums over rows on which per-row masks and batches depend.

Below, x is a row of X, and u is that row in the eigenbasis of H with its residual at E[β̃] appended.
In that basis a direction that X hardly sees is small in every row. In the features' own basis it
would be a difference of large terms, and rounding would decide its variance.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import track
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import pack, triangle, unpack
from droplab.theory.quadratic import Quadratic

_CUBE_UP_TO, _FOURTH_UP_TO = 128, 48
_BLOCK = 1024


class RowTables:
    """Sums that are taken once for a problem, and serve every p and optimiser.

    They are over w: a row in coordinates that make X orthonormal, and its least-squares residual.
    """

    def __init__(self, problem: Problem, design: Design) -> None:
        self._X, self._y, self._fit = problem.X, problem.mean_response, design.whole
        #: Σ x_j² x_l²  and  Σ x_j³ x_l
        self.square_square, self.cube_plain = np.zeros((2, problem.d, problem.d))
        for first in track(range(0, problem.n, 4 * _BLOCK), "summing over rows"):
            x = problem.X[first : first + 4 * _BLOCK]
            self.square_square += (x**2).T @ x**2
            self.cube_plain += (x**2 * x).T @ x

    @cached_property
    def cube(self) -> Array:
        """Σ x_j² wwᵀ for each feature j."""
        size = len(self._fit.singular) + 1
        cube = np.zeros((self._X.shape[1], size, size))
        for x, w in self._blocks():
            for j, column in enumerate(x.T):
                weighted = w * column[:, None]
                cube[j] += weighted.T @ weighted
        return cube

    @cached_property
    def fourth(self) -> Array:
        """Σ wwᵀ ⊗ wwᵀ on packed matrices."""
        rows, columns, weights = triangle(len(self._fit.singular) + 1)
        fourth = np.zeros((len(rows), len(rows)))
        for _, w in self._blocks():
            packed = w[:, rows] * w[:, columns] * weights
            fourth += packed.T @ packed
        return fourth

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        to_orthonormal = self._fit.directions / self._fit.singular
        for first in track(range(0, len(self._X), _BLOCK), "summing over rows"):
            x, y = self._X[first : first + _BLOCK], self._y[first : first + _BLOCK]
            left = x @ to_orthonormal
            yield x, np.c_[left, y - left @ self._fit.response]


class RowSums:
    """For tall data the sums come from tables, so that a step costs nothing in n."""

    def __init__(self, quadratic: Quadratic) -> None:
        self._quadratic, cache = quadratic, quadratic.design.cache
        if RowTables not in cache:
            cache[RowTables] = RowTables(quadratic.problem, quadratic.design)
        self.tables: RowTables = cache[RowTables]

    def contract(
        self, linear: Array, form: Array, weights: Array, share: float
    ) -> tuple[Array, Array, Array]:
        """Σ x_j² (linear_j · u) x_l,  Σ (weights · x² + share f) uuᵀ,  and  Σ x_j² f.

        Here f = uᵀ form u. The second sum leaves out the residual's row and column.
        """
        (n, d), rank = self._quadratic.problem.X.shape, len(self._quadratic.design.root)
        # A stack of forms would visit the rows so often that the larger table always pays.
        fourth_pays = form.ndim > 2 or (rank <= _FOURTH_UP_TO and rank**2 <= 4 * n)
        if d < n and rank <= _CUBE_UP_TO and (fourth_pays or not share):
            return self._from_tables(linear, form, weights, share)
        x, (squares, u) = self._quadratic.problem.X, self._rows
        f = np.einsum("...ij,ij->...i", u @ form, u)
        by_row, modes = weights @ squares.T + share * f, u[:, :-1]
        scatter = (modes.T * by_row[..., None, :]) @ modes
        return (squares * (u @ linear.mT)).mT @ x, scatter, f @ squares

    def _from_tables(
        self, linear: Array, form: Array, weights: Array, share: float
    ) -> tuple[Array, Array, Array]:
        cube, to_u = self.tables.cube, self._to_u
        linear, form = linear @ to_u.T, to_u @ form @ to_u.T
        flat = cube.reshape(len(cube), -1)
        scatter = (weights @ flat).reshape(form.shape)
        if share:
            scatter += share * unpack(pack(form + form.mT) / 2 @ self.tables.fourth, len(to_u))
        return (
            (linear[..., None, :] @ cube)[..., 0, :-1] @ self._quadratic.design.root,
            to_u[:, :-1].T @ scatter @ to_u[:, :-1],
            form.reshape(*form.shape[:-2], -1) @ flat.T,
        )

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """x² and u, for every row."""
        quadratic, problem = self._quadratic, self._quadratic.problem
        modes = problem.X @ quadratic.basis
        residuals = problem.mean_response - quadratic.p * modes @ quadratic.rotated_target
        return problem.X**2, np.c_[modes, residuals]

    @cached_property
    def _to_u(self) -> Array:
        """The matrix that sends a table's w to u."""
        quadratic, modes = self._quadratic, self._quadratic.rotated_root
        unfitted = quadratic.design.whole.response - quadratic.p * modes @ quadratic.rotated_target
        to_u = np.zeros((len(modes) + 1, modes.shape[1] + 1))
        to_u[:-1, :-1], to_u[:-1, -1], to_u[-1, -1] = modes, unfitted, 1
        return to_u
