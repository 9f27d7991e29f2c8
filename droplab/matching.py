"""Pair input with a problem's features and rows. Where both have labels, those decide."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from droplab.arguments import Array, Integers, numbers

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


def coefficients(name: str, value: ArrayLike | None, features: tuple[str, ...]) -> Array:
    """One finite number for each feature; zeros for None."""
    if value is None:
        return np.zeros(len(features))
    value = from_polars(value)
    vector = np.atleast_1d(numbers(name, _in_feature_order(name, value, features)).squeeze())
    if vector.shape != (len(features),):
        raise ValueError(
            f"{name} has shape {vector.shape}; it needs one number for each of the "
            f"{len(features)} features."
        )
    if not (finite := np.isfinite(vector)).all():
        j = finite.argmin()
        raise ValueError(f"{name} is {vector[j]} for {features[j]!r}; it must be finite.")
    return vector


def rows_of(name: str, value: ArrayLike, features: tuple[str, ...]) -> Array:
    """Finite rows, of shape (m, d). The features are picked from labelled columns by name.

    >>> rows_of("X_new", pd.DataFrame({"b": [1, 2], "a": [3, 4]}), ("a", "b")).tolist()
    [[3.0, 1.0], [4.0, 2.0]]
    """
    d = len(features)
    table = _in_feature_order(name, from_polars(value), features, names_needed=False)
    array = numbers(name, table)
    if array.ndim < 2:  # one row, or the only feature's column
        array = array.reshape((-1, 1) if d == 1 else (1, -1))
    if array.ndim != 2 or array.shape[1] != d or not len(array):
        raise ValueError(
            f"{name} has shape {array.shape}; it needs one or more rows, with a column for each "
            f"of the {d} features."
        )
    require_finite(name, array, features, table)
    return array


def _in_feature_order(
    name: str, value: Any, features: tuple[str, ...], names_needed: bool = True
) -> ArrayLike:
    """With the features along its last axis. Unnamed ones may do without `names_needed`."""
    if hasattr(value, "to_pandas") and hasattr(value, "ndim") and value.squeeze().ndim in (1, 2):
        value = value.squeeze().to_pandas()  # a DataArray
    if not isinstance(value, Labelled):
        return value
    for table in (value, value.T):
        names = list(map(str, table.axes[-1]))
        if set(features) <= set(names):
            return table.set_axis(names, axis=table.ndim - 1)[list(features)]
    is_column = value.shape[1:] == (1,) and len(features) > 1
    labels = value.index if is_column else value.axes[-1]
    names = list(map(str, labels))
    are_rows = value.ndim == len(features) == 1
    no_names = features == unnamed(len(features)) and not set(names) & set(features)
    if isinstance(labels, pd.RangeIndex) or (not names_needed and (are_rows or no_names)):
        return value
    raise ValueError(
        f"{name} is labelled {names!r:.300}, but the features are {list(features)!r:.300}. "
        "Use the same names, or pass a plain array."
    )


def response_of(name: str, y: ArrayLike, X: object, n: int) -> Array:
    """One finite number for each of the n rows of X."""
    y = _in_row_order(name, y, X)
    response = np.atleast_1d(numbers(name, y))
    if response.ndim == 2 and len(response) == n and (k := response.shape[1]) > 1:
        raise ValueError(
            f"{name} has {k} columns, and droplab covers one response. Each output has its own "
            f"weights, so fit each column on its own. PyTorch's mse_loss averages over the {k} "
            f"outputs, which divides the learning rate by {k}."
        )
    _require_one_for_each_row(name, response, n)
    require_finite(name, response.reshape(n, 1), (str(getattr(y, "name", None) or name),), y)
    return response.reshape(n)


def group_labels(groups: ArrayLike, X: object, n: int) -> pd.Series:
    if isinstance(groups, str):
        raise TypeError(
            f"groups={groups!r} is one word. Pass a label for each row, as in table[{groups!r}], "
            "or use Problem.from_table, which takes a column's name."
        )
    groups = _in_row_order("groups", groups, X)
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


def _in_row_order(name: str, value: ArrayLike, X: object) -> ArrayLike:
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
