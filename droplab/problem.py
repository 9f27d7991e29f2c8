"""A regression problem: a design, and either an observed response or a model for one."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import Array, coefficients, numbers, one_number
from droplab.memory import require_memory
from droplab.progress import track


class Problem:
    r"""The linear regression on which dropout runs. It is immutable and holds float64 copies.

    ``Problem(X, y)`` treats the response as observed, so expectations run over the masks alone.
    ``Problem(X, beta_star=b, sigma=s)`` is the model :math:`Y = X\beta_\star + \sigma\varepsilon`
    with standard normal :math:`\varepsilon`, in which each seed draws its own response.

    X is taken as given, with no centring or scaling; :meth:`from_table` does both. A DataFrame's
    columns name the features, and a Series y is matched to its rows by label.

    >>> problem = Problem([[1, 0], [1, 1], [0, 2]], [1, 2, 3])
    >>> problem.n, problem.d, problem.features
    (3, 2, ('x1', 'x2'))
    """

    X: Array
    y: Array | None  #: None in the model
    beta_star: Array | None  #: None when y is observed
    sigma: float  #: 0 when y is observed
    features: tuple[str, ...]
    target: str  #: the response's name
    centred: bool  #: whether there is an intercept
    x_offset: Array  #: a table's column is ``x_offset + x_scale * X``
    x_scale: Array
    y_offset: float  #: a table's response is ``y_offset + y``
    notes: tuple[str, ...]  #: what ``from_table`` left out or recoded

    def __init__(
        self, X: Any, y: Any = None, *, beta_star: Any = None, sigma: float | None = None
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
        design, features = _design(X)
        self._freeze(
            X=design,
            y=None if y is None else _response(y, X, len(design)),
            beta_star=coefficients("beta_star", beta_star, features) if y is None else None,
            sigma=noise,
            features=features,
            target="y",
            centred=False,
            x_offset=np.zeros(len(features)),
            x_scale=np.ones(len(features)),
            y_offset=0.0,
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
    ) -> "Problem":
        r"""Make an observed problem from a DataFrame, a path or an open file.

        Every column is centred, so the intercept is neither dropped nor penalised. With
        `standardize`, a feature becomes :math:`(x - \bar x)/s`, where s is its standard deviation
        (ddof 0). `features` picks columns; ``missing="drop"`` leaves out incomplete rows.

        >>> table = pd.DataFrame({"dose": [1.5, 2.0, 4.0], "effect": [3.0, 5.0, 10.0]})
        >>> problem = Problem.from_table(table, "effect")
        >>> problem.features, problem.y.tolist()
        (('dose',), [-3.0, -1.0, 4.0])
        """
        from droplab import tables

        table = tables.load(
            source, target, features=features, standardize=standardize, missing=missing
        )
        problem = cls(pd.DataFrame(table.X, columns=list(table.features), copy=False), table.y)
        problem._freeze(
            target=table.target,
            centred=True,
            x_offset=table.x_offset,
            x_scale=table.x_scale,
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
        self._freeze(**state)

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError(f"A Problem is immutable; make a new one to change {name}.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        kind = "Y observed" if self.y is not None else f"model with sigma={self.sigma:g}"
        return f"Problem(n={self.n}, d={self.d}, {kind})"


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def _design(X: Any) -> tuple[Array, tuple[str, ...]]:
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
        features = tuple(f"x{j + 1}" for j in range(design.shape[1]))
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}; rename them.")
    _require_finite("X", design, features, X)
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
    return design, features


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
