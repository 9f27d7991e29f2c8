"""Which directions of a design are data, and which are only its rounding error."""

import numpy as np

from droplab.plumbing.arguments import Array, Flags
from droplab.problem import Problem


def is_computable(problem: Problem, singular: Array) -> Flags:
    """Which singular values of the scaled design stand above the error of computing them."""
    return singular > singular.max() * max(problem.X.shape) * np.finfo(float).eps


def is_determined(problem: Problem, directions: Array, singular: Array) -> Flags:
    """Which columns of `directions`, sent by X to these lengths, least squares can rely on.

    Along the others, X is no larger than the rounding of its entries as they came, in float32 say.
    A penalty keeps the fit small there, so this matters only without one.
    """
    rounding = np.linalg.norm(problem.precision[:, None] * directions, axis=0)
    return singular > np.sqrt(problem.n) * rounding
