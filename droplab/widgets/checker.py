"""Mark a reader's answer to an exercise."""

import textwrap
import traceback
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

import numpy as np

Keywords = Mapping[str, object]

#: Two right ways to one number agree far better than this, and a wrong formula far worse.
_RELATIVE_TOLERANCE = 1e-6
#: An exact zero comes out as rounding error, of at most this share of the exercise's largest value.
_ROUNDING = 1e-12
#: Enough digits to show a gap beyond the tolerance, and few enough entries to read.
_DIGITS = 8
_MOST_ENTRIES = 60


@dataclass(frozen=True, repr=False)
class Verdict:
    """How an answer fared. It shows itself as a cell's value, and is true only if right."""

    outcome: Literal["unanswered", "right", "wrong", "raised"]
    text: str

    def __bool__(self) -> bool:
        return self.outcome == "right"

    def __repr__(self) -> str:
        return self.text


def check(
    answer: Callable[..., object], exact: Callable[..., object], settings: Iterable[Keywords]
) -> Verdict:
    """Call both functions with each setting's keywords, and say whether they agree.

    They return numbers or arrays, which must agree to six digits. An `answer` that returns None is
    not answered yet. If it raises an exception, that is shown and the notebook runs on. The result
    is true only if the answer is right, so a solution can assert it.

    >>> def keep_variance(p):
    ...     return p * (1 - p)
    >>> settings = [{"p": 0.2}, {"p": 0.7}]
    >>> check(lambda p: p - p**2, keep_variance, settings)
    ✓ Right, at every setting that was tried (2).
    >>> check(lambda p: p**2, keep_variance, settings)
    ✗ Not right yet. At the setting
        p = 0.2
    your function and the exact answer differ:
        yours = 0.04
        exact = 0.16
    """
    settings = list(settings)
    if not settings:
        raise ValueError(
            "settings is empty, so any answer would pass. Give one, as in [{'p': 0.7}]."
        )
    # Each call gets copies, since a function may change its arrays in place.
    truths = [np.asarray(exact(**deepcopy(setting))) for setting in settings]
    largest = max(np.abs(truth[np.isfinite(truth)]).max(initial=0) for truth in truths)

    for setting, truth in zip(settings, truths, strict=True):
        try:
            given = answer(**deepcopy(setting))
        except Exception as error:
            return _raised(setting, error)
        is_blank = given is None or given is Ellipsis
        if is_blank and setting is settings[0]:
            return Verdict("unanswered", "Not answered yet. Have the function return your answer.")
        if not _agree(given, truth, _ROUNDING * largest):
            return _wrong(setting, given, truth)
    return Verdict("right", f"✓ Right, at every setting that was tried ({len(settings)}).")


def _as_numbers(value: object) -> np.ndarray | None:
    """The value without its axes of length 1, or None if it is no number or array of numbers."""
    try:
        array = np.asarray(value)
    except ValueError:  # rows of different lengths
        return None
    is_numeric = np.issubdtype(array.dtype, np.number) or array.dtype == bool
    return array.squeeze() if is_numeric else None


def _agree(given: object, truth: np.ndarray, rounding: float) -> bool:
    numbers = _as_numbers(given)
    truth = truth.squeeze()
    # Or one number would be compared with every entry of a matrix.
    if numbers is None or numbers.shape != truth.shape:
        return False
    return np.allclose(numbers, truth, rtol=_RELATIVE_TOLERANCE, atol=rounding, equal_nan=True)


def _wrong(setting: Keywords, given: object, truth: np.ndarray) -> Verdict:
    lines = [
        "✗ Not right yet. At the setting",
        _listed(setting),
        "your function and the exact answer differ:",
        _listed({"yours": given, "exact": truth}),
    ]
    return Verdict("wrong", "\n".join(lines))


def _raised(setting: Keywords, error: Exception) -> Verdict:
    # The first frame is our own call, and any after the second are in what the reader called.
    frames = traceback.extract_tb(error.__traceback__)
    readers_line = [frame.line for frame in frames[1:2] if frame.line]
    report = [*readers_line, f"{type(error).__name__}: {error}"]
    lines = [
        "✗ At the setting",
        _listed(setting),
        "your function stopped with an error:",
        textwrap.indent("\n".join(report), "    "),
    ]
    return Verdict("raised", "\n".join(lines))


def _listed(values: Keywords) -> str:
    return "\n".join(_assignment(f"    {name} = ", value) for name, value in values.items())


def _assignment(start: str, value: object) -> str:
    if _as_numbers(value) is None:
        return f"{start}{value!r}"
    return start + np.array2string(
        np.asarray(value),
        prefix=start,
        threshold=_MOST_ENTRIES,
        formatter={"float_kind": lambda number: f"{number:.{_DIGITS}g}"},
        separator=", ",
    )
