"""How training ends at one setting, in the words that every title and sentence uses.

These read the variables of `stability`, and `floor` and `mse`. Where a dataset compares several
ways to train, `row` picks one.
"""

from typing import Any

import numpy as np

from droplab.plots.plot import Values

MEAN = "the mean diverges"
VARIANCE = "the variance diverges"
BRINK = "training is on the brink of diverging"
ROUNDING = 1e-15  #: a floor below this share of the first error may be rounding error alone


def failure(v: Values, row: Any = ()) -> str:
    """What goes wrong at this step size; nothing, if the mean and the variance both converge."""
    if not hasattr(v, "regime"):  # `limit` alone cannot say which of them fails
        return "training diverges" * bool(np.isinf(_pick(v.floor, row)))
    regime, critical, mean = (_pick(x, row) for x in (v.regime, v.alpha_critical, v.alpha_mean))
    # Round settings can land exactly on a threshold, where rounding would pick the side.
    if regime == "mean_diverges" or abs(v.alpha / mean - 1) < 1e-12:
        return MEAN
    if abs(v.alpha / critical - 1) < 1e-12:
        return BRINK
    return VARIANCE if regime == "variance_diverges" else ""


def has_floor(v: Values, row: Any = ()) -> bool:
    """Whether the error tends to more than rounding error, and to less than infinity."""
    return not failure(v, row) and bool(_pick(v.floor, row) > ROUNDING * v.mse[row][0])


def floor_of(v: Values, row: Any = ()) -> float:
    """The floor, or NaN if there is none, which draws nothing and leaves the legend."""
    return _pick(v.floor, row) if has_floor(v, row) else np.nan


def no_floor(v: Values) -> str:
    cause = "nothing is dropped" if v.p == 1 else "the masks add no noise at the target"
    return f"{cause}, so there is no floor"


def too_large(v: Values, errors: Any, row: Any = ()) -> str:
    """Any failure, with a word for a reader who would look for it in vain in these errors."""
    is_hidden = failure(v, row) in (MEAN, VARIANCE) and errors[-1] <= errors.min()
    return failure(v, row) + ", though not yet within the steps shown" * bool(is_hidden)


def _pick(values: Any, row: Any) -> Any:
    return values[row] if np.ndim(values) else values
