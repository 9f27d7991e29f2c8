"""Iterative solvers for the map A ↦ entrywise ⊙ A + coupling(A), which is never written out.

Both need the map to be self-adjoint, and use its entrywise part as the preconditioner.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import Progress
from droplab.theory.matrices import EPSILON, diagonal

Map = Callable[[Array], Array]
MOST_ITERATIONS = 2000
_SUBSPACE = 10  #: vectors that Davidson's method holds, each as large as a d × d matrix
_KEPT_ON_RESTART = 3
#: Of the residual. The eigenvalue's error is about its square, so a loose one serves.
_TOLERANCE = 1e-6


class NotConverged(RuntimeError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The solver for {what} did not converge. Try a step size further from "
            "alpha_critical, or standardise the columns of X."
        )


def solve(entrywise: Array, coupling: Map, right: Array, units: Array, tolerance: float) -> Array:
    """SciPy's conjugate gradients, until ‖residual / units‖ ≤ tolerance ‖right / units‖."""
    from scipy.sparse.linalg import LinearOperator, cg  # slow to import

    scaled = (entrywise / units**2).ravel()

    def apply(vector: Array) -> Array:
        return scaled * vector + (coupling(vector.reshape(units.shape) / units) / units).ravel()

    shape = (right.size, right.size)
    with Progress("solving for the limit") as progress:
        solution, unfinished = cg(
            LinearOperator(shape, apply, dtype=float),
            (right / units).ravel(),
            rtol=tolerance,
            maxiter=MOST_ITERATIONS,
            M=LinearOperator(shape, lambda vector: vector / scaled, dtype=float),
            callback=lambda _: progress.advance(),
        )
    if unfinished:
        raise NotConverged("the limiting covariance")
    return solution.reshape(units.shape) / units


def top_eigenvalue(entrywise: Array, coupling: Map, scale: float) -> float:
    """The largest eigenvalue, by Davidson's method; `scale` is a size that counts as large."""
    peak = entrywise.max()
    rounding = 1e3 * EPSILON * np.abs(entrywise).max()
    subspace = _Subspace(lambda A: entrywise * A + coupling(A), len(entrywise))
    # The top eigenvector is positive semidefinite, so a positive definite start cannot miss it.
    direction = np.diag(1 / (peak - diagonal(entrywise) + 0.1 * scale))
    with Progress("finding the top eigenvalue") as progress:
        for _ in range(MOST_ITERATIONS):
            top, residual = subspace.extend(direction)
            error = np.linalg.norm(residual)
            if error <= max(_TOLERANCE * max(abs(top), scale), rounding):
                return top
            # The correction that would be right if the map had only its entrywise part.
            direction = residual / (max(top, peak) + error - entrywise)
            progress.advance()
    raise NotConverged("the stability threshold")


class _Guess(NamedTuple):
    eigenvalue: float
    residual: Array


class _Subspace:
    """A few orthonormal symmetric matrices, flattened, and the map within their span."""

    def __init__(self, apply: Map, d: int) -> None:
        self._apply = apply
        self._size = 0
        self._vectors = np.empty((_SUBSPACE, d * d))
        self._images = np.empty((_SUBSPACE, d * d))
        self._projected = np.zeros((_SUBSPACE, _SUBSPACE))  # only its lower triangle is read

    def extend(self, direction: Array) -> _Guess:
        """Take in a direction, which is used up, and guess the top eigenvalue anew."""
        new = self._orthonormal(direction)
        last = self._size
        self._size = size = last + 1
        self._vectors[last] = new.ravel()
        self._images[last] = self._apply(new).ravel()
        self._projected[last, :size] = self._vectors[:size] @ self._images[last]
        values, mixtures = np.linalg.eigh(self._projected[:size, :size])
        top = float(values[-1])
        mixture = mixtures[:, -1]
        residual = mixture @ self._images[:size] - (top * mixture) @ self._vectors[:size]
        if size == _SUBSPACE:
            self._restart(values, mixtures)
        return _Guess(top, residual.reshape(direction.shape))

    def _orthonormal(self, direction: Array) -> Array:
        held = self._vectors[: self._size]
        flat = direction.ravel()
        for _ in range(2):  # the second pass takes out the rounding of the first
            flat -= (held @ flat) @ held
        square = flat.reshape(direction.shape)
        square = square + square.T  # rounding must not lead out of the symmetric matrices
        square /= np.linalg.norm(square)
        return square

    def _restart(self, values: Array, mixtures: Array) -> None:
        """Keep only the best few eigenvectors."""
        self._size = size = _KEPT_ON_RESTART
        best = mixtures[:, -size:].T
        self._vectors[:size] = best @ self._vectors
        self._images[:size] = best @ self._images
        self._projected[:size, :size] = np.diag(values[-size:])
