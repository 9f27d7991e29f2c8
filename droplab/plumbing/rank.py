"""Which directions of a design are data, and which are only its rounding error."""

import numpy as np

from droplab.plumbing.arguments import Array, Flags


def is_computable(singular: Array, shape: tuple[int, ...]) -> Flags:
    """Which singular values of a scaled design stand above the error of computing them."""
    return singular > singular.max() * max(shape) * np.finfo(float).eps


def is_determined(directions: Array, singular: Array, precision: Array, n: int) -> Flags:
    """Which columns of `directions`, sent by X to these lengths, least squares can rely on.

    Along the others, X is no larger than the `precision` that its columns came with, in float32
    say. A penalty keeps the fit small there, so this matters only without one.
    """
    rounding = np.linalg.norm(precision[:, None] * directions, axis=0)
    return singular > np.sqrt(n) * rounding
