"""The fourth-order sums over rows on which per-row masks and batches depend.

Below, x is a row of X, and u is that row in the eigenbasis of H with its residual at E[β̃] appended.
In that basis a direction that X hardly sees is small in every row. In the features' own basis it
would be a difference of large terms, and rounding would decide its variance.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import track
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.iterate import ResidualMoments
from droplab.theory.matrices import pack, triangle, unpack
from droplab.theory.quadratic import Quadratic

#: The ranks up to which each table is worth keeping: they hold about rank³ and rank⁴/4 numbers.
_CUBE_UP_TO = 128
_FOURTH_UP_TO = 48
_BLOCK = 1024  #: rows at a time


class Totals(NamedTuple):
    """Expected sums over the rows, with z = x ⊙ β and the residual r, but without its σ²."""

    zr: Array  #: Σ x_j x_l z_j r
    scatter: Array  #: Σ (weights · x² + share r²) xxᵀ, in the eigenbasis
    rr: Array  #: Σ x_j² r²


class RowTables:
    """Sums that are taken once for a problem, and serve every p and optimiser.

    They are over w: a row in coordinates that make X orthonormal, and its least-squares residual.
    """

    def __init__(self, problem: Problem, design: Design) -> None:
        self._X = problem.X
        self._y = problem.mean_response
        self._fit = design.whole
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
        """x and w, for some rows at a time."""
        to_orthonormal = self._fit.directions / self._fit.singular
        for first in track(range(0, len(self._X), _BLOCK), "summing over rows"):
            x = self._X[first : first + _BLOCK]
            y = self._y[first : first + _BLOCK]
            left = x @ to_orthonormal
            yield x, np.c_[left, y - left @ self._fit.response]


class RowSums:
    """For tall data the sums come from tables, so that a step costs nothing in n."""

    def __init__(self, quadratic: Quadratic) -> None:
        self._quadratic = quadratic
        cache = quadratic.design.cache
        if RowTables not in cache:
            cache[RowTables] = RowTables(quadratic.problem, quadratic.design)
        self.tables: RowTables = cache[RowTables]

    def contract(self, residuals: ResidualMoments, weights: Array, share: float) -> Totals:
        if self._tables_pay(needs_fourth=bool(share), stacked=residuals.form.ndim > 2):
            return self._from_tables(residuals, weights, share)
        return self._from_rows(residuals, weights, share)

    def _tables_pay(self, needs_fourth: bool, stacked: bool) -> bool:
        n, d = self._quadratic.problem.X.shape
        rank = len(self._quadratic.design.root)
        if d >= n or rank > _CUBE_UP_TO:
            return False
        # A stack of forms would visit the rows so often that the larger table always pays.
        if stacked or not needs_fourth:
            return True
        # A product with it costs rank⁴/4, and a visit to the rows n × rank².
        return rank <= _FOURTH_UP_TO and rank**2 <= 4 * n

    def _from_rows(self, residuals: ResidualMoments, weights: Array, share: float) -> Totals:
        squares = self._squares
        u = self._u
        residual_squares = np.einsum("...ij,ij->...i", u @ residuals.form, u)
        by_row = weights @ squares.T + share * residual_squares
        modes = u[:, :-1]
        return Totals(
            zr=(squares * (u @ residuals.linear.mT)).mT @ self._quadratic.problem.X,
            scatter=(modes.T * by_row[..., None, :]) @ modes,
            rr=residual_squares @ squares,
        )

    def _from_tables(self, residuals: ResidualMoments, weights: Array, share: float) -> Totals:
        cube = self.tables.cube
        to_u = self._to_u
        linear = residuals.linear @ to_u.T
        form = to_u @ residuals.form @ to_u.T
        flat = cube.reshape(len(cube), -1)
        scatter = (weights @ flat).reshape(form.shape)
        if share:
            scatter += share * unpack(pack(form + form.mT) / 2 @ self.tables.fourth, len(to_u))
        return Totals(
            zr=(linear[..., None, :] @ cube)[..., 0, :-1] @ self._quadratic.design.root,
            scatter=to_u[:, :-1].T @ scatter @ to_u[:, :-1],
            rr=form.reshape(*form.shape[:-2], -1) @ flat.T,
        )

    @cached_property
    def _squares(self) -> Array:
        return self._quadratic.problem.X**2

    @cached_property
    def _u(self) -> Array:
        """For every row."""
        quadratic = self._quadratic
        modes = quadratic.problem.X @ quadratic.basis
        fitted = quadratic.p * modes @ quadratic.rotated_target
        return np.c_[modes, quadratic.problem.mean_response - fitted]

    @cached_property
    def _to_u(self) -> Array:
        """The matrix that sends a table's w to u."""
        quadratic = self._quadratic
        modes = quadratic.rotated_root
        fitted = quadratic.p * modes @ quadratic.rotated_target
        to_u = np.zeros((len(modes) + 1, modes.shape[1] + 1))
        to_u[:-1, :-1] = modes
        to_u[:-1, -1] = quadratic.design.whole.response - fitted
        to_u[-1, -1] = 1
        return to_u
