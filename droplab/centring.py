"""Centre and scale columns without losing digits."""

from typing import Any

import numpy as np

from droplab.arguments import Array


def intercept_kind(intercept: Any) -> str | None:
    """None, "centre" or "bias"."""
    if intercept is None:
        return None
    if not isinstance(intercept, str) or intercept not in ("centre", "center", "bias"):
        raise ValueError(
            f"intercept={intercept!r} is unknown; choose 'centre' (centre X and y), "
            "'bias' (add a column of ones that is never dropped) or None (fit no intercept)."
        )
    return intercept.replace("center", "centre")


def centre(column: Array) -> float:
    """Subtract the mean in place, and return it; twice, since a large mean is itself rounded."""
    column -= (mean := column.mean())
    column -= (rest := column.mean())
    return float(mean + rest)


def deviation(column: Array) -> float:
    """The standard deviation, with ddof 0."""
    centre(centred := column.copy())
    largest = np.abs(centred).max()  # so that squares neither overflow nor vanish
    return float(largest * (centred / largest).std())


def is_constant(column: Array) -> bool:
    """Up to rounding, so 0.1 + 0.2 beside 0.3 counts."""
    low, high = column.min(), column.max()
    return bool(high - low <= 4 * np.spacing(max(abs(low), abs(high))))
