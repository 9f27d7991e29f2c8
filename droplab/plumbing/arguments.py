"""Check what callers pass, once, at the door, and tell them what was done on their behalf."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
T = TypeVar("T")


def warn(message: str) -> None:
    """At the line of the first caller outside droplab."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "droplab":
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def numbers(name: str, value: Any) -> Array:
    """A float64 copy of real numbers; missing entries become NaN, and text is refused."""
    if hasattr(value, "data_vars"):
        choices = ", ".join(f"{name}=dataset.{variable}" for variable in value.data_vars)
        raise TypeError(f"{name} is a whole Dataset. Pass one of its variables: {choices}.")
    if type(value).__module__.startswith("scipy.sparse"):
        raise TypeError(f"{name} is sparse, and droplab needs it dense. Pass {name}.toarray().")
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


def one_number(name: str, value: object) -> float:
    array = numbers(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be one number here, but it has shape {array.shape}.")
    return float(array)


def require(name: str, values: Array, allowed: Flags, meaning: str, remedy: str) -> None:
    """Refuse the first value that is not allowed, and say what the argument means."""
    if not allowed.all():
        raise ValueError(
            f"{name}={values[~allowed][0]:g} is not allowed. {name} is {meaning}; pass {remedy}."
        )


def keep_probabilities(p: ArrayLike) -> Array:
    values = numbers("p", p)
    bad = values[~((values > 0) & (values <= 1))]
    if bad.size:
        cause = "keeps no features" if bad[0] == 0 else "is not a probability"
        raise ValueError(
            f"p={bad[0]:g} {cause}. p is the probability of keeping a feature, in (0, 1]; "
            "for a dropout rate r, pass p=1-r."
        )
    return values


def positive(name: str, value: ArrayLike, meaning: str) -> Array:
    values = numbers(name, value)
    require(name, values, np.isfinite(values) & (values > 0), meaning, "a finite number above 0")
    return values


def step_sizes(alpha: ArrayLike) -> Array:
    return positive("alpha", alpha, "the step size of gradient descent (not a ridge penalty)")


def whole_numbers(name: str, value: ArrayLike, meaning: str, least: int = 0) -> Integers:
    values = numbers(name, value)
    allowed = (values >= least) & (values == np.floor(values)) & (values < 2.0**63)
    require(name, values, allowed, meaning, f"whole numbers from {least} up to 2^63")
    # From the original, since float64 cannot hold every large seed.
    return np.array(value, dtype=np.int64)


def choose(name: str, value: object, options: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(
            f"{name}={value!r} is unknown; choose from {', '.join(map(repr, options))}."
        )
    return options[value]


def as_list(value: Any) -> list:
    """One value stands for a list of one, and None for an empty one."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r} is not allowed; pass True or False.")
    return bool(value)


def axis(name: str, value: Any, check: Callable[[Any], Any]) -> Any:
    """One number, or distinct numbers to sweep over, each of which passes `check`."""
    along = {"step", "seed", "feature", "feature2"}.intersection(getattr(value, "dims", ()))
    if along and name not in ("steps", "seeds"):
        raise ValueError(
            f"{name} is given along {along.pop()!r}, but {name} is one number for a whole run, and "
            "a sequence asks for one run for each value. Only the step size can change as a run "
            "goes on: pass optimizer=droplab.SGD(schedule=...)."
        )
    values = check(value)
    if values.ndim > 1 or not values.size:
        raise ValueError(
            f"{name} has shape {values.shape}; pass one number, or a flat sequence of one or more."
        )
    distinct, counts = np.unique(values, return_counts=True)
    if counts.max() > 1:
        raise ValueError(
            f"{name} repeats {distinct[counts.argmax()]:g}. Each value of {name} labels one slice "
            "of the result, so list it once; np.unique removes repeats."
        )
    return values
