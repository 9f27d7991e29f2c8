"""Centre and scale columns without losing digits, and know how many they came with."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array

_ROUNDINGS = 8  #: as many as a short formula leaves in a column that ought to be constant


def intercept_kind(intercept: object) -> str | None:
    """None, "centre" or "bias"."""
    if intercept is None:
        return None
    if not isinstance(intercept, str) or intercept not in ("centre", "center", "bias"):
        raise ValueError(
            f"intercept={intercept!r} is unknown; choose 'centre' (centre X and y), "
            "'bias' (add a column of ones that is never dropped) or None (fit no intercept)."
        )
    return intercept.replace("center", "centre")


def epsilons(X: ArrayLike | pd.DataFrame) -> Array:
    """The relative rounding error of each column's type; an array's columns share one."""
    if isinstance(X, pd.DataFrame):
        dtypes = list(X.dtypes)
    else:
        dtypes = [X.dtype if isinstance(X, pd.Series) else np.asarray(X).dtype]
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]  # as for pandas' Float32
    kinds = [dtype if dtype in (np.float16, np.float32) else np.float64 for dtype in plain]
    return np.array([np.finfo(kind).eps for kind in kinds], dtype=float)


def rounding_error(columns: Array, epsilon: Array | float) -> Array:
    """For each column, the size of the rounding error in its largest entry."""
    largest = np.maximum(columns.max(axis=0), -columns.min(axis=0))
    of_float64 = np.finfo(float).eps
    if np.max(epsilon) > of_float64:
        # A shorter type holds whole numbers exactly, up to 2 / epsilon.
        is_exact = (epsilon * largest <= 2) & ~(columns % 1).any(axis=0)
        epsilon = np.where(is_exact, of_float64, epsilon)
    return epsilon * largest


def is_constant(columns: Array, epsilon: Array | float) -> np.ndarray:
    """For each column, whether only rounding tells its entries apart, as 0.1 + 0.2 from 0.3."""
    return np.ptp(columns, axis=0) <= _ROUNDINGS * rounding_error(columns, epsilon)


def centre(column: Array) -> float:
    """Subtract the mean in place, and return it; twice, since a large mean is itself rounded."""
    mean = column.mean()
    column -= mean
    rest = column.mean()
    column -= rest
    return float(mean + rest)


def rescale(design: Array, *, shift: bool, scale: bool) -> tuple[Array, Array]:
    """Centre and scale the columns in place. Each was ``offset + deviation * column``."""
    d = design.shape[1]
    offsets = np.zeros(d)
    deviations = np.ones(d)
    if not shift and not scale:
        return offsets, deviations
    for j in range(d):
        centred = design[:, j].copy()
        mean = centre(centred)
        if shift:
            offsets[j] = mean
            design[:, j] = centred
        if scale:
            largest = np.abs(centred).max()  # so that squares neither overflow nor vanish
            deviations[j] = largest * (centred / largest).std()
            design[:, j] /= deviations[j]
    return offsets, deviations
