"""Pair input with a problem's features and rows. Where both have labels, those decide."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, Integers, numbers, require

Labelled = pd.Series | pd.DataFrame


def unnamed(d: int) -> tuple[str, ...]:
    """The names of features that came without any."""
    return tuple(f"x{j + 1}" for j in range(d))


def from_polars(value: Any) -> Any:
    """A polars frame or series as its pandas twin, without pyarrow; anything else as it is."""
    if not type(value).__module__.startswith("polars."):
        return value
    if hasattr(value, "collect"):
        value = value.collect()
    if hasattr(value, "get_columns"):
        return pd.DataFrame({column.name: from_polars(column) for column in value.get_columns()})
    return pd.Series(value.to_numpy(), name=value.name or None)


def coefficients(name: str, value: Any, features: tuple[str, ...]) -> Array:
    """One finite number per feature; zeros for None. Labelled input is matched by name."""
    if value is None:
        return np.zeros(len(features))
    vector = np.atleast_1d(np.squeeze(_by_name(name, from_polars(value), features, rows=False)))
    if vector.shape != (len(features),):
        raise ValueError(
            f"{name} has shape {vector.shape}; it needs one number for each of the "
            f"{len(features)} features."
        )
    require(name, vector, np.isfinite(vector), "one coefficient for each feature", "finite numbers")
    return vector


def rows_of(name: str, value: Any, features: tuple[str, ...]) -> Array:
    """Finite rows, of shape (rows, d). The features are picked from labelled columns by name.

    >>> rows_of("X_new", pd.DataFrame({"b": [1, 2], "a": [3, 4]}), ("a", "b")).tolist()
    [[3.0, 1.0], [4.0, 2.0]]
    """
    value = from_polars(value)
    d = len(features)
    if isinstance(value, pd.DataFrame) and set(features) <= set(map(str, value.columns)):
        value = value.rename(columns=str)[list(features)]
    elif isinstance(value, pd.Series) and isinstance(value.name, str) and d == 1:
        is_one_row = list(value.index) == list(features)
        value = value if is_one_row else value.to_frame()
    array = _by_name(name, value, features, rows=True)
    if array.ndim < 2:  # one row, or the only feature's column
        array = array.reshape((-1, 1) if d == 1 else (1, -1))
    if array.ndim != 2 or array.shape[1] != d or not len(array):
        raise ValueError(
            f"{name} has shape {array.shape}; it needs one or more rows, with a column for each "
            f"of the {d} features."
        )
    require_finite(name, array, features, value if np.shape(value) == array.shape else None)
    return array


def _by_name(name: str, value: Any, features: tuple[str, ...], rows: bool) -> Array:
    """The numbers; if they are labelled, with the features in order along the last axis."""
    array = numbers(name, value)
    axes = _labels_of_axes(value)
    for axis, labels in reversed(list(enumerate(axes))):
        if labels is None:
            continue
        names = [str(label) for label in labels]
        if sorted(names) == sorted(features):
            return np.moveaxis(array, axis, -1)[..., pd.Index(names).get_indexer(features)]
    # No axis holds the features' names, so the one that stands for them must hold no others.
    labels = axes[_axis_of_features(array.shape, rows)] if axes else None
    if labels is None or isinstance(labels, pd.RangeIndex):
        return array
    names = [str(label) for label in labels]
    labels_are_of_rows = array.ndim == len(features) == 1
    nothing_to_match = features == unnamed(len(features)) and not set(names) & set(features)
    if rows and (labels_are_of_rows or nothing_to_match):
        return array
    raise ValueError(
        f"{name} is labelled {names!r:.300}, but the features are {list(features)!r:.300}. "
        "Use the same names, or pass a plain array."
    )


def _labels_of_axes(value: Any) -> list[pd.Index | None]:
    """None for an axis of a DataArray that has no labels, and no axes at all for plain numbers."""
    if isinstance(value, Labelled):
        return list(value.axes)
    return [value.indexes.get(dim) for dim in getattr(value, "dims", ())]


def _axis_of_features(shape: tuple[int, ...], rows: bool) -> int:
    """The last one. A vector may also come as a column, so there it is the last long one."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    return -1 if rows or not long_axes else long_axes[-1]


def response_of(name: str, y: ArrayLike, X: object, n: int) -> Array:
    """One finite number for each of the n rows of X."""
    y = in_row_order(name, y, X)
    response = np.atleast_1d(numbers(name, y))
    if response.ndim == 2 and len(response) == n and response.shape[1] > 1:
        k = response.shape[1]
        raise ValueError(
            f"{name} has {k} columns, and droplab covers one response. Each output has its own "
            f"weights, so fit each column on its own. PyTorch's mse_loss averages over the {k} "
            f"outputs, which divides the learning rate by {k}. Exercise 4 of chapter 9 chooses "
            "one p and one learning rate for a head with several outputs."
        )
    _require_one_for_each_row(name, response, n)
    column = str(getattr(y, "name", None) or name)
    require_finite(name, response.reshape(n, 1), (column,), y)
    return response.reshape(n)


def group_labels(groups: ArrayLike, X: object, n: int) -> pd.Series:
    if isinstance(groups, str):
        raise TypeError(
            f"groups={groups!r} is one word. Pass a label for each row, as in table[{groups!r}], "
            "or use Problem.from_table, which takes a column's name."
        )
    groups = in_row_order("groups", groups, X)
    labels = np.asarray(groups, dtype=object)  # so that NaN among words stays a gap
    _require_one_for_each_row("groups", labels, n)
    return pd.Series(labels.reshape(n), groups.index if isinstance(groups, pd.Series) else None)


def group_codes(labels: pd.Series) -> Integers:
    codes, distinct = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError(
            f"groups has no label in row {labels.index[codes.argmin()]}. Give every row "
            "one; a row that stands alone takes a label of its own."
        )
    if len(distinct) < 2:
        raise ValueError(
            f"groups puts every row in the group {distinct[0]!r}, so hiding it leaves nothing to "
            "fit. Pass two or more groups, or leave groups out."
        )
    return codes.astype(np.int64)


def _as_pandas(value: Any) -> Any:
    """A DataArray with labelled rows as its pandas twin."""
    labelled = hasattr(value, "coords") and getattr(value, "ndim", 0) in (1, 2)
    return value.to_pandas() if labelled and value.dims[0] in value.indexes else value


def in_row_order(name: str, value: ArrayLike, X: object) -> ArrayLike:
    value = _as_pandas(value)
    X = _as_pandas(X)
    if not (isinstance(X, Labelled) and isinstance(value, Labelled)):
        return value
    if len(value) != len(X) or X.index.equals(value.index):
        return value
    if not (X.index.is_unique and value.index.is_unique and X.index.isin(value.index).all()):
        raise ValueError(
            f"The indexes of X and {name} differ, so their rows cannot be matched by label. "
            f"Give them the same index, or pass {name}.to_numpy() to pair them by position."
        )
    return value.loc[X.index]


def _require_one_for_each_row(name: str, values: np.ndarray, n: int) -> None:
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"{name} has shape {values.shape}, but there are {n} rows; it needs one value for each."
        )


def require_finite(name: str, values: Array, columns: tuple[str, ...], source: object) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), values.shape[1])
        label = source.index[row] if isinstance(source, Labelled) else row
        raise ValueError(
            f"{name} holds {str(values[row, column]).replace('nan', 'NaN')} in column "
            f"{columns[column]!r}, first in row {label}. Remove or fill such rows; "
            "Problem.from_table(..., missing='drop') removes those with missing values."
        )
