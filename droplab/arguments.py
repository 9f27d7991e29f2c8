"""Check what callers pass, once, at the door."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]
Integers = NDArray[np.int64]
T = TypeVar("T")


def numbers(name: str, value: Any) -> Array:
    """A float64 copy of real numbers; missing entries become NaN, and text is refused."""
    if np.ma.isMaskedArray(value):
        value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths; make it rectangular.") from error
    if array.dtype.kind == "O" and value is not None:
        array = np.where(pd.isna(array), np.nan, array)
        text_or_complex = (str, bytes, complex, np.complexfloating)
        for entry in array.flat:
            if isinstance(entry, text_or_complex) or not hasattr(entry, "__float__"):
                raise TypeError(f"{name} must hold real numbers, but it holds {entry!r:.60}.")
    elif array.dtype.kind not in "biuf" and array.size:
        raise TypeError(f"{name} must hold real numbers, but it holds {array.flat[0]!r:.60}.")
    return np.array(array, dtype=np.float64, order="C")


def one_number(name: str, value: Any) -> float:
    array = numbers(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be one number here, but it has shape {array.shape}.")
    return float(array)


def keep_probabilities(p: Any) -> Array:
    values = numbers("p", p)
    for value in values[~((values > 0) & (values <= 1))].flat:
        cause = "keeps no features" if value == 0 else "is not a probability"
        raise ValueError(
            f"p={value:g} {cause}. p is the probability of keeping a feature, in (0, 1]; "
            "for a dropout rate r, pass p=1-r."
        )
    return values


def positive(name: str, value: Any, meaning: str) -> Array:
    values = numbers(name, value)
    for entry in values[~(np.isfinite(values) & (values > 0))].flat:
        raise ValueError(
            f"{name}={entry:g} is not allowed. {name} is {meaning}; pass a finite number above 0."
        )
    return values


def step_sizes(alpha: Any) -> Array:
    return positive("alpha", alpha, "the step size of gradient descent (not a ridge penalty)")


def whole_numbers(name: str, value: Any, meaning: str, least: int = 0) -> Integers:
    values = numbers(name, value)
    allowed = (values >= least) & (values == np.floor(values)) & (values < 2.0**63)
    for entry in values[~allowed].flat:
        raise ValueError(
            f"{name}={entry:g} is not allowed. {name} is {meaning}; "
            f"pass whole numbers from {least} up to 2^63."
        )
    # From the original, since float64 cannot hold every large seed.
    return np.array(value, dtype=np.int64)


def coefficients(name: str, value: Any, features: tuple[str, ...]) -> Array:
    """One finite number per feature; zeros for None. Labelled input is matched by name."""
    if value is None:
        return np.zeros(len(features))
    if hasattr(value, "to_pandas") and value.ndim == 1 and value.dims[0] in value.coords:
        value = value.to_pandas()
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        value = value.rename(index=str)
        if sorted(value.index) != sorted(features):
            raise ValueError(
                f"{name} is labelled {list(value.index)}, but the features are {list(features)}. "
                "Use the same names, or pass a plain array."
            )
        value = value[list(features)]
    vector = np.atleast_1d(np.squeeze(numbers(name, value)))
    if vector.shape != (len(features),):
        raise ValueError(
            f"{name} has shape {vector.shape}; it needs one number for each of the "
            f"{len(features)} features."
        )
    for column in np.flatnonzero(~np.isfinite(vector)):
        raise ValueError(f"{name} is {vector[column]} for {features[column]!r}; it must be finite.")
    return vector


def choose(name: str, value: Any, options: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(
            f"{name}={value!r} is unknown; choose from {', '.join(map(repr, options))}."
        )
    return options[value]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r} is not allowed; pass True or False.")
    return bool(value)
