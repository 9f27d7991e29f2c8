"""Eigenvalues and singular values, the small ones included.

With columns in very different units, the usual solvers leave only rounding error of the small
values, and of the small entries of their vectors. Jacobi's method is slower, but keeps both.
"""

import numpy as np
from scipy.linalg.lapack import dgejsv

from droplab.plumbing.arguments import Array

#: Up to these ratios of largest to smallest, the usual solvers keep about nine digits or more.
_MOST_CONDITION = 1e7
_MOST_SPREAD_OF_LENGTHS = 1e5


def spectrum(damped_gram: Array, root: Array, ridge: Array) -> tuple[Array, Array]:
    """Eigenvalues in falling order, exactly 0 on the null space, and their eigenvectors.

    The matrix is given twice: written out, and as rootᵀ root + diag(ridge)².
    """
    may_have_full_rank = ridge.any() or len(root) == len(ridge)
    if may_have_full_rank:
        values, vectors = np.linalg.eigh(damped_gram)
        if values[0] > values[-1] / _MOST_CONDITION:
            return values[::-1].copy(), vectors[:, ::-1].copy()
    singular, vectors = _jacobi(np.vstack([root, np.diag(ridge)]), pivot_rows=False)
    return singular**2, vectors


def left_singular(matrix: Array) -> tuple[Array, Array]:
    """The singular values and the left vectors of a wide matrix."""
    lengths = np.linalg.norm(matrix, axis=0)
    if matrix.size and lengths.min() <= lengths.max() / _MOST_SPREAD_OF_LENGTHS:
        return _jacobi(matrix.T, pivot_rows=True)
    left, singular, _ = np.linalg.svd(matrix, full_matrices=False)
    return singular, left


def _jacobi(tall: Array, pivot_rows: bool) -> tuple[Array, Array]:
    """The singular values and the right vectors, which are the ones built from its rotations."""
    # LAPACK's codes: accurate under any scaling of rows and columns, no left vectors, right ones.
    jobp = int(pivot_rows)
    singular, _, vectors, scale, _, failure = dgejsv(tall, joba=2, jobu=3, jobv=0, jobp=jobp)
    if failure:
        raise RuntimeError("The singular values of X did not converge; standardise its columns.")
    return singular * scale[0] / scale[1], vectors
