"""A regression problem: a design, and either an observed response or a model for one."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import Array, coefficients, from_polars, numbers, one_number, unnamed
from droplab.centring import centre, intercept_kind, is_constant
from droplab.memory import require_memory
from droplab.progress import track


class Problem:
    r"""The linear regression on which dropout runs. It is immutable and holds float64 copies.

    ``Problem(X, y)`` treats the response as observed, so expectations run over the masks alone.
    ``Problem(X, beta_star=b, sigma=s)`` is the model :math:`Y = X\beta_\star + \sigma\varepsilon`
    with standard normal :math:`\varepsilon`, in which each seed draws its own response.

    By default X is taken as given, and no intercept is fitted. With an observed y,
    ``intercept="centre"`` centres X and y, and ``intercept="bias"`` adds a last column of ones, the
    feature ``bias``, which is never dropped. A DataFrame's columns name the features, and a Series
    y is matched to its rows by label.

    >>> problem = Problem([[1, 0], [1, 1], [0, 2]], [1, 2, 3])
    >>> problem.n, problem.d, problem.features
    (3, 2, ('x1', 'x2'))
    >>> Problem([1, 2, 4], [1, 2, 3], intercept="bias").features
    ('x1', 'bias')
    """

    X: Array
    y: Array | None  #: None in the model
    beta_star: Array | None  #: None when y is observed
    sigma: float  #: 0 when y is observed
    features: tuple[str, ...]
    target: str  #: the response's name
    centred: bool  #: whether X and y were centred, which fits an intercept
    has_bias: bool  #: whether the last column is the ones of a bias
    x_offset: Array  #: a table's column is ``x_offset + x_scale * X``
    x_scale: Array
    y_offset: float  #: a table's response is ``y_offset + y``
    notes: tuple[str, ...]  #: what ``from_table`` left out or recoded

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        beta_star: Any = None,
        sigma: float | None = None,
        intercept: str | None = None,
    ) -> None:
        if (y is None) == (beta_star is None):
            raise ValueError(
                "Pass exactly one of y (an observed response) and beta_star (the true "
                "coefficients of a model that draws the response)."
            )
        if y is not None and sigma is not None:
            raise ValueError("sigma is the noise of a model; with an observed y, leave it out.")
        noise = 0.0 if y is not None else 1.0 if sigma is None else one_number("sigma", sigma)
        if not 0 <= noise < np.inf:
            raise ValueError(f"sigma={noise:g} is no standard deviation; pass a number from 0 up.")
        kind = intercept_kind(intercept)
        if kind and y is None:
            raise ValueError(
                f"intercept={intercept!r} needs an observed y. The model Y = Xβ + σε has none, "
                "so leave it out."
            )
        design, features = _design(X)
        response = None if y is None else _response(y, X, len(design))
        if kind == "bias":
            design, features = _with_bias(design, features)
        x_offset, y_offset = np.zeros(len(features)), 0.0
        if kind == "centre" and response is not None:
            x_offset, y_offset = _centre_columns(design, features), centre(response)
        _require_invertible(design, features)
        self._freeze(
            X=design,
            y=response,
            beta_star=coefficients("beta_star", beta_star, features) if y is None else None,
            sigma=noise,
            features=features,
            target="y",
            centred=kind == "centre",
            has_bias=kind == "bias",
            x_offset=x_offset,
            x_scale=np.ones(len(features)),
            y_offset=y_offset,
            notes=(),
        )
        if self.n > self.d:  # pay for the rows now, so that the theory never does
            _ = self.gram, self.reduced

    @classmethod
    def from_table(
        cls,
        source: Any,
        target: str,
        *,
        features: Sequence[str] | None = None,
        standardize: bool = True,
        missing: str = "raise",
        intercept: str | None = "centre",
        header: bool | int | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        na: Sequence[str | float] | None = None,
    ) -> "Problem":
        r"""Make an observed problem from a DataFrame, a path or an open file.

        By default every column is centred, so the intercept is neither dropped nor penalised, and
        `standardize` divides each feature by its standard deviation (ddof 0). With
        ``intercept="bias"`` the response stays as it is, and `standardize` both centres and scales
        the features; with ``intercept=None`` it only scales them. `features` picks columns;
        ``missing="drop"`` leaves out incomplete rows.

        Four options each replace a guess: `header` (True, False, or its line, counted from 1),
        `sheet` (a name), `decimal` (the mark, "." or ",", of numbers such as 1.234) and `na` (all
        the values that mean missing, beside an empty cell).

        >>> table = pd.DataFrame({"dose": [1.5, 2.0, 4.0], "effect": [3.0, 5.0, 10.0]})
        >>> problem = Problem.from_table(table, "effect")
        >>> problem.features, problem.y.tolist()
        (('dose',), [-3.0, -1.0, 4.0])
        """
        from droplab import tables

        table = tables.load(
            source,
            target,
            features=features,
            standardize=standardize,
            missing=missing,
            intercept=intercept,
            header=header,
            sheet=sheet,
            decimal=decimal,
            na=na,
        )
        kind = intercept_kind(intercept)
        design = pd.DataFrame(table.X, columns=list(table.features), copy=False)
        problem = cls(design, table.y, intercept="bias" if kind == "bias" else None)
        problem._freeze(
            target=table.target,
            centred=kind == "centre",
            x_offset=np.append(table.x_offset, [0.0] * problem.has_bias),
            x_scale=np.append(table.x_scale, [1.0] * problem.has_bias),
            y_offset=table.y_offset,
            notes=tuple(table.notes),
        )
        return problem

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.X.shape[0]

    @property
    def d(self) -> int:
        """The number of features."""
        return self.X.shape[1]

    @cached_property
    def gram(self) -> Array:
        r"""The Gram matrix :math:`X^\top X`."""
        require_memory(8 * self.d**2, f"XᵀX for {self.d:,} features", "Use fewer features.")
        return _read_only(self.X.T @ self.X)

    @cached_property
    def reduced(self) -> tuple[Array, Array]:
        """(R, z): at most d + 1 rows that stand in for (X, E[Y]) in every least-squares sum."""
        response = self.mean_response
        if self.n <= self.d:
            return self.X, response
        rows = max(8192, 4 * self.d)
        triangle = np.empty((0, self.d + 1))
        for first in track(range(0, self.n, rows), "reducing rows"):
            block = np.column_stack([self.X[first : first + rows], response[first : first + rows]])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        return _read_only(triangle[:, :-1].copy()), _read_only(triangle[:, -1].copy())

    @cached_property
    def mean_response(self) -> Array:
        r"""E[Y]: the observed y, or :math:`X\beta_\star` in the model."""
        return self.y if self.y is not None else _read_only(self.X @ np.asarray(self.beta_star))

    def _freeze(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                _read_only(value)
        self.__dict__.update(fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._freeze(**{"has_bias": False, **state})  # older pickles lack it

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError(f"A Problem is immutable; make a new one to change {name}.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        kind = "Y observed" if self.y is not None else f"model with sigma={self.sigma:g}"
        return f"Problem(n={self.n}, d={self.d}, {kind}{', with a bias' * self.has_bias})"


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def _design(X: Any) -> tuple[Array, tuple[str, ...]]:
    X = from_polars(X)
    if isinstance(X, pd.Series) and X.name is not None:
        X = X.to_frame()
    design = numbers("X", X)
    if design.ndim == 1:
        design = design[:, None]
    if design.ndim != 2 or not design.size:
        raise ValueError(
            f"X has shape {design.shape}; it needs one or more rows (observations) "
            "and one or more columns (features)."
        )
    if isinstance(X, pd.DataFrame):
        features = tuple(map(str, X.columns))
    else:
        features = unnamed(design.shape[1])
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}; rename them.")
    _require_finite("X", design, features, X)
    return design, features


def _with_bias(design: Array, features: tuple[str, ...]) -> tuple[Array, tuple[str, ...]]:
    if "bias" in features:
        raise ValueError(
            "A column is already named 'bias', the name that the bias takes. Rename that column "
            "or leave it out."
        )
    return np.column_stack([design, np.ones(len(design))]), (*features, "bias")


def _centre_columns(design: Array, features: tuple[str, ...]) -> Array:
    for name, column in zip(features, design.T, strict=True):
        if is_constant(column):
            raise ValueError(
                f"Column {name!r} of X is constant, so centring leaves nothing of it. Leave it "
                'out: intercept="centre" already fits a constant.'
            )
    return np.array([centre(column) for column in design.T])


def _require_invertible(design: Array, features: tuple[str, ...]) -> None:
    with np.errstate(over="ignore", under="ignore"):
        squares = np.einsum("ij,ij->j", design, design)
    for column in np.flatnonzero(~((squares > 1e-150) & (squares < 1e150))):
        if design[:, column].any():
            raise ValueError(
                f"Column {features[column]!r} of X has a length outside 1e-75 to 1e75, where its "
                "fourth power leaves float64. Change its units."
            )
        raise ValueError(
            f"Column {features[column]!r} of X is all zeros, so G_p has no inverse. Leave it out."
        )


def _response(y: Any, X: Any, n: int) -> Array:
    labelled = pd.Series | pd.DataFrame
    both_labelled = isinstance(X, labelled) and isinstance(y, labelled)
    if both_labelled and len(y) == n and not X.index.equals(y.index):
        if not (X.index.is_unique and y.index.is_unique and X.index.isin(y.index).all()):
            raise ValueError(
                "The indexes of X and y differ, so their rows cannot be matched by label. "
                "Give them the same index, or pass y.to_numpy() to pair them by position."
            )
        y = y.loc[X.index]
    response = numbers("y", y)
    if response.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"y has shape {response.shape}, but X has {n} rows; y needs one number for each row."
        )
    _require_finite("y", response.reshape(n, 1), (str(getattr(y, "name", None) or "y"),), y)
    return response.reshape(n)


def _require_finite(name: str, values: Array, columns: tuple[str, ...], source: Any) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), values.shape[1])
        label = source.index[row] if isinstance(source, pd.Series | pd.DataFrame) else row
        raise ValueError(
            f"{name} holds {str(values[row, column]).replace('nan', 'NaN')} in column "
            f"{columns[column]!r}, first in row {label}. Remove or fill such rows; "
            "Problem.from_table(..., missing='drop') removes those with missing values."
        )
