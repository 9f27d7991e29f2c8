"""From a table, as people save it, to a centred design and response."""

import inspect
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import Array, choose, flag
from droplab.centring import centre, deviation, intercept_kind
from droplab.memory import require_memory
from droplab.tables.columns import find, listed, meaning, near_numbers, place, refuse, why_unusable
from droplab.tables.frames import read, tidy

__all__ = ["load", "numeric_columns", "read"]


@dataclass(frozen=True)
class Table:
    """The fields of the same names in :class:`droplab.Problem`."""

    X: Array
    y: Array
    features: tuple[str, ...]
    target: str
    x_offset: Array
    x_scale: Array
    y_offset: float
    notes: tuple[str, ...]


def numeric_columns(frame: pd.DataFrame) -> list[str]:
    """The names of the columns that could be the response: numbers that vary, and no row labels.

    >>> numeric_columns(pd.DataFrame({"name": ["a", "b"], "dose": [1.5, 2], "year": [2020, 2020]}))
    ['dose']
    """
    frame, record = tidy(frame)
    signs = record["signs"]
    return [
        str(name)
        for name, column in frame.items()
        if (not why_unusable(column) if column.dtype == float else near_numbers(column, signs))
    ]


def load(
    source: Any,
    target: str,
    *,
    features: Sequence[str] | None = None,
    standardize: bool = True,
    missing: str = "raise",
    intercept: str | None = "centre",
) -> Table:
    r"""The arrays behind ``Problem.from_table``: :math:`(x - \bar x)/s` and :math:`y - \bar y`.

    >>> load(pd.DataFrame({"x": [1, 5], "y": [2, 8]}), "y").X.tolist()
    [[-1.0], [1.0]]
    """
    standardize, kind = flag("standardize", standardize), intercept_kind(intercept)
    drop = choose("missing", missing, {"raise": False, "drop": True})
    frame, record = tidy(source)
    if len(frame) < 2 or frame.empty:
        raise ValueError(f"The table has shape {frame.shape}; it needs two or more rows of data.")
    target = find("target", target, frame.columns)
    names = _chosen(frame.columns, target, features)
    notes, signs = record["notes"], record["signs"]
    columns = _usable([meaning(frame[name], signs, notes) for name in (target, *names)], notes)
    complete = _complete_rows(columns, drop, notes)
    if not complete.all():
        columns = _usable([column[complete] for column in columns], notes)
    for column in columns:
        if column.dtype == float and (infinite := np.isinf(column.to_numpy())).any():
            refuse(
                column, int(infinite.argmax()), "which is not finite. Correct or empty that cell"
            )
    _warn(notes)
    recoded = defaultdict(list)
    for column in columns:
        if how := record["recoded"].get(str(column.name)):
            recoded[how].append(column.name)
    notes += [f"Read {listed(group)} with {how}." for how, group in recoded.items()]
    X, names = _design(columns[1:], notes)
    y = columns[0].to_numpy(copy=True)
    shift = kind == "centre" or (kind == "bias" and standardize)
    x_offset = np.array([centre(x) if shift else 0.0 for x in X.T])
    y_offset = centre(y) if kind == "centre" else 0.0
    x_scale = np.array([deviation(x) if standardize else 1.0 for x in X.T])
    X /= x_scale
    return Table(X, y, tuple(names), target, x_offset, x_scale, y_offset, tuple(notes))


def _chosen(names: pd.Index, target: str, features: Sequence[str] | None) -> list[str]:
    if features is None:
        return [name for name in names if name != target]
    wanted = features if pd.api.types.is_list_like(features) else [features]
    chosen = list(dict.fromkeys(find("features", name, names) for name in wanted))
    if target in chosen:
        raise ValueError(
            f"features holds the target {target!r}, which would explain itself. Remove it."
        )
    return chosen


def _usable(columns: list[pd.Series], notes: list[str]) -> list[pd.Series]:
    """The response, which comes first, and the features that can explain it."""
    response, *features = columns
    if response.dtype != float:
        example = str(next(iter(response.dropna()), ""))
        raise ValueError(
            f"target={response.name!r} holds text, levels or dates, such as {example!r:.60}. "
            "Choose a column of numbers, or recode this one."
        )
    if (why := why_unusable(response)) in ("no values", "one constant value"):
        raise ValueError(f"target={response.name!r} holds {why}. Choose a column that varies.")
    verdicts = defaultdict(list)
    for column in features:
        verdicts[why_unusable(column)].append(column)
    kept = verdicts.pop("", [])
    notes += [f"Left out {listed([c.name for c in cs])}: {why}." for why, cs in verdicts.items()]
    if not kept:
        advice = "The table needs a column of numbers or levels beside the target."
        raise ValueError(" ".join(["No features are left.", *notes, advice]))
    return [response, *kept]


def _complete_rows(columns: list[pd.Series], drop: bool, notes: list[str]) -> Any:
    gaps = {column.name: gap for column in columns if (gap := column.isna().to_numpy()).any()}
    complete = ~np.any([np.zeros(len(columns[0]), bool), *gaps.values()], axis=0)
    if gaps:
        counts = ", ".join(f"{gap.sum():,} in {name!r}" for name, gap in gaps.items())
        lost = f"{(~complete).sum():,} of {len(complete):,} rows"
        if not drop:
            first = place(columns[0].index, int(complete.argmin()))
            raise ValueError(
                f"Values are missing: {counts}; the first is {first}. "
                f'Fill them in, or pass missing="drop" to leave out {lost}.'
            )
        if complete.sum() < 2:
            raise ValueError(
                f"Too few rows are left, as {lost} have missing values: {counts}. "
                "Leave the emptiest columns out of features."
            )
        notes.append(f"Dropped {lost} for missing values: {counts}.")
    return complete


def _design(columns: list[pd.Series], notes: list[str]) -> tuple[Array, list[str]]:
    """Numbers as they are, and an indicator for every level but the first."""
    parts: list[tuple[str, pd.Series, Any]] = []
    for column in columns:
        if column.dtype == float:
            parts.append((str(column.name), column, None))
            continue
        first, *levels = column.cat.remove_unused_categories().cat.categories
        parts += [(f"{column.name}={level}", column, level) for level in levels]
        notes.append(
            f"Recoded {column.name!r} as indicators of {listed(levels)}, against {str(first)!r}."
        )
    n, d = len(columns[0]), len(parts)
    require_memory(16 * n * d, f"A design of {n:,} × {d:,}", "Choose fewer features.")
    X = np.empty((n, d), order="F")  # NumPy sums contiguous columns pairwise, which keeps digits
    for j, (_, column, level) in enumerate(parts):
        X[:, j] = column if level is None else column == level
    return X, [name for name, _, _ in parts]


def _warn(notes: list[str]) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "droplab":
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, stacklevel=level)
