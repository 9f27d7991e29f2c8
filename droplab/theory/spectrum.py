"""Eigenvalues of G_p, the small ones included."""

import numpy as np
from scipy.linalg.lapack import dgejsv

from droplab.arguments import Array
from droplab.theory.design import Design


def spectrum(damped_gram: Array, design: Design, p: float) -> tuple[Array, Array]:
    """Eigenvalues in falling order, exactly 0 on the null space, and their eigenvectors."""
    values, vectors = np.linalg.eigh(damped_gram)
    if values[0] > 1e-7 * values[-1]:
        return values[::-1].copy(), vectors[:, ::-1].copy()
    # With columns in very different units, eigh's small eigenvalues are rounding error.
    # Jacobi's method on a root of G_p keeps their relative accuracy.
    root = design.root
    if p < 1:
        dropped = design.lengths * design.droppable
        stacked = np.vstack([np.sqrt(p) * root, np.sqrt(1 - p) * np.diag(dropped)])
        root = np.asarray(np.linalg.qr(stacked, mode="r"))
    singular, vectors, _, scale, _, failure = dgejsv(root.T, joba=2, jobu=1, jobv=0, jobp=1)
    if failure:
        raise RuntimeError("The eigenvalues of G_p did not converge; standardise the columns of X.")
    values = (singular * scale[0] / scale[1]) ** 2
    return np.pad(values, (0, len(vectors) - len(values))), vectors
