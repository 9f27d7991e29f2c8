"""Iterative solvers for the map A ↦ entrywise ⊙ A + coupling(A), which is never written out.

Both need the map to be self-adjoint, and use its entrywise part as the preconditioner.
"""

from collections.abc import Callable

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import Progress
from droplab.theory.matrices import EPSILON, diagonal

Map = Callable[[Array], Array]
MOST_ITERATIONS = 2000
_SUBSPACE, _KEPT_ON_RESTART = 10, 3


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
    """The largest eigenvalue, by Davidson's method; `scale` is a size that counts as large.

    The eigenvalue's error is about the square of the residual, so a loose tolerance serves.
    """
    weights, peak = entrywise.ravel(), entrywise.max()
    rounding = 1e3 * EPSILON * np.abs(weights).max()
    vectors, images = np.empty((2, _SUBSPACE, weights.size))
    projected = np.zeros((_SUBSPACE, _SUBSPACE))
    # The top eigenvector is positive semidefinite, so a positive definite start cannot miss it.
    new = np.diag(1 / (peak - diagonal(entrywise) + 0.1 * scale)).ravel()
    size = 0
    with Progress("finding the top eigenvalue") as progress:
        for _ in range(MOST_ITERATIONS):
            for _ in range(2):
                new -= (vectors[:size] @ new) @ vectors[:size]
            square = new.reshape(entrywise.shape)
            square = square + square.T  # rounding must not lead out of the symmetric matrices
            square /= np.linalg.norm(square)
            vectors[size] = square.ravel()
            images[size] = (entrywise * square + coupling(square)).ravel()
            projected[size, : size + 1] = vectors[: size + 1] @ images[size]
            size += 1
            values, mixtures = np.linalg.eigh(projected[:size, :size])
            top, mixture = float(values[-1]), mixtures[:, -1]
            residual = mixture @ images[:size] - (top * mixture) @ vectors[:size]
            error = np.linalg.norm(residual)
            if error <= max(1e-6 * max(abs(top), scale), rounding):
                return top
            new = residual / (max(top, peak) + error - weights)
            if size == _SUBSPACE:
                size = _KEPT_ON_RESTART
                best = mixtures[:, -size:].T
                vectors[:size], images[:size] = best @ vectors, best @ images
                projected[:size, :size] = np.diag(values[-size:])
            progress.advance()
    raise NotConverged("the stability threshold")
