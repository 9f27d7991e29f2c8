"""A regression problem: a design, and either an observed response or a model for one."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from droplab.plumbing import matching
from droplab.plumbing.arguments import Array, Integers, choose, flag, numbers, one_number, warn
from droplab.plumbing.centring import (
    centre,
    epsilons,
    intercept_kind,
    is_constant,
    rescale,
    rounding_error,
)
from droplab.plumbing.memory import require_memory
from droplab.plumbing.progress import track
from droplab.tables.design import design_of
from droplab.tables.frames import Source, detach, read
from droplab.tables.record import Record
from droplab.tables.selection import select

_ROWS_AT_ONCE = 8192  #: so that reducing a long table never copies all of it


class Problem:
    r"""The linear regression on which dropout runs. It is immutable and holds float64 copies.

    ``Problem(X, y)`` treats the response as observed, so expectations run over the masks alone.
    ``Problem(X, beta_star=b, sigma=s)`` is the model :math:`Y = X\beta_\star + \sigma\varepsilon`
    with standard normal :math:`\varepsilon`, in which each seed draws its own response.

    By default X is taken as given, and no intercept is fitted. With an observed y,
    ``intercept="centre"`` centres X and y, and ``intercept="bias"`` adds a last column of ones, the
    feature ``bias``, which is never dropped. A DataFrame's columns name the features, and a Series
    y is matched to its rows by label.

    `groups` has a label for each row, shared by rows that are not independent, such as one
    patient's. Leave-one-out then hides a whole group at once.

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
    groups: Integers | None  #: each row's group, numbered from 0 in order of appearance
    precision: Array  #: the rounding error that each column's entries came with, in X's units
    notes: tuple[str, ...]  #: what ``from_table`` left out or recoded
    recoding: Record | None = None  #: how it read the table, and will read new rows

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        beta_star: ArrayLike | None = None,
        sigma: float | None = None,
        intercept: str | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        noise = _checked_sigma(y, beta_star, sigma)
        kind = intercept_kind(intercept)
        if y is None and (kind or groups is not None):
            name = "intercept" if kind else "groups"
            raise ValueError(
                f"{name} needs an observed y. The model Y = Xβ + σε has no intercept, and its rows "
                "are independent, so leave it out."
            )
        # Polars has no row labels, so X itself is asked for those.
        columns = matching.from_polars(X)
        design, features = _design(columns)
        response = None if y is None else matching.response_of("y", y, X, len(design))
        labels = None if groups is None else matching.group_labels(groups, X, len(design))
        truth = matching.coefficients("beta_star", beta_star, features) if y is None else None
        self._freeze(beta_star=truth, sigma=noise, target="y", notes=())
        self._take_data(design, response, features, labels, epsilons(columns), kind)

    def _take_data(
        self,
        design: Array,
        response: Array | None,
        features: tuple[str, ...],
        groups: pd.Series | None,
        epsilon: Array,
        intercept: str | None,
        standardize: bool = False,
    ) -> None:
        """Centre and scale the arrays in place, add a bias, and keep them."""
        repeated = [name for name, count in Counter(features).items() if count > 1]
        if repeated:
            raise ValueError(f"X has more than one column named {repeated[0]!r}; rename them.")
        centred = intercept == "centre"
        has_bias = intercept == "bias"
        if centred:
            _require_variation(design, epsilon, features)
        precision = rounding_error(design, epsilon)
        shift = centred or (has_bias and standardize)
        x_offset, x_scale = rescale(design, shift=shift, scale=standardize)
        precision /= x_scale
        y_offset = centre(response) if centred and response is not None else 0.0
        if has_bias:
            design, features = _with_bias(design, features)
            x_offset = np.append(x_offset, 0.0)
            x_scale = np.append(x_scale, 1.0)
            precision = np.append(precision, 0.0)
        _require_usable_lengths(design, features)
        self._freeze(
            X=np.ascontiguousarray(design),
            y=response,
            features=features,
            groups=None if groups is None else matching.group_codes(groups),
            centred=centred,
            has_bias=has_bias,
            x_offset=x_offset,
            x_scale=x_scale,
            y_offset=y_offset,
            precision=precision,
        )
        if self.n > self.d:  # pay for the rows now, so that the theory never does
            _ = self.gram, self.reduced

    @classmethod
    def from_table(
        cls,
        source: Source,
        target: str,
        *,
        features: Sequence[str] | None = None,
        standardize: bool = True,
        missing: str = "raise",
        intercept: str | None = "centre",
        groups: str | ArrayLike | None = None,
        header: bool | int | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        na: Sequence[str | float] | None = None,
        sep: str | None = None,
        encoding: str | None = None,
        totals: str | None = None,
        levels: Sequence[str] | None = None,
    ) -> "Problem":
        r"""Make an observed problem from a DataFrame, a path or an open file.

        By default every column is centred, so the intercept is neither dropped nor penalised, and
        `standardize` divides each feature by its standard deviation (ddof 0). With
        ``intercept="bias"`` the response stays as it is, and `standardize` both centres and scales
        the features; with ``intercept=None`` it only scales them. `features` picks columns;
        ``missing="drop"`` leaves out incomplete rows. `groups` is a label for each row, or the name
        of a column of labels, which is then no feature.

        Each other option replaces a guess: `header` (True, False, or its line, counted from 1),
        `sheet` (a name), `decimal` (the mark, "." or ",", of numbers such as 1.234), `na` (all
        the values that mean missing, beside an empty cell), `sep` (one character), `encoding`,
        `totals` ("keep" or "drop") and `levels` (the columns whose values are all levels).

        >>> table = pd.DataFrame({"dose": [1.5, 2.0, 4.0], "effect": [3.0, 5.0, 10.0]})
        >>> problem = Problem.from_table(table, "effect")
        >>> problem.features, problem.y.tolist()
        (('dose',), [-3.0, -1.0, 4.0])
        """
        standardize = flag("standardize", standardize)
        kind = intercept_kind(intercept)
        drop = choose("missing", missing, {"raise": False, "drop": True})
        column = None if groups is None or pd.api.types.is_list_like(groups) else str(groups)
        frame, record = detach(
            read(
                source,
                header=header,
                sheet=sheet,
                decimal=decimal,
                na=na,
                sep=sep,
                encoding=encoding,
                totals=totals,
                levels=levels,
                groups=column,
            )
        )
        table, complete = select(frame, target, features, column, drop, record)
        labels = None
        if column is not None:
            labels = table.pop(table.columns[1])  # `select` puts it just after the response
        elif isinstance(groups, range):  # of whatever length, since rows may have been left out
            labels = pd.Series(range(len(table)))
        elif groups is not None:
            labels = matching.group_labels(groups, source, len(frame) + len(record.summaries))
            observations = np.delete(np.arange(len(labels)), record.summaries)
            labels = labels.iloc[observations[complete]]
        for note in record.notes:
            warn(note)
        X, names, epsilon = design_of(table, record)
        y = table[record.target].to_numpy(float, copy=True)
        del frame, table  # as large as the design, which is about to be copied
        problem = cls.__new__(cls)
        problem._freeze(beta_star=None, sigma=0.0, target=record.target, recoding=record)
        problem._freeze(notes=(*record.notes, *record.asides))
        problem._take_data(X, y, names, labels, epsilon, kind, standardize)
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
        rows = max(_ROWS_AT_ONCE, 4 * self.d)  # far more than the triangle that is carried along
        triangle = np.empty((0, self.d + 1))
        for first in track(range(0, self.n, rows), "reducing rows"):
            block = np.column_stack([self.X[first : first + rows], response[first : first + rows]])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        return _read_only(triangle[:, :-1].copy()), _read_only(triangle[:, -1].copy())

    @cached_property
    def mean_response(self) -> Array:
        r"""E[Y]: the observed y, or :math:`X\beta_\star` in the model."""
        return self.y if self.y is not None else _read_only(self.X @ np.asarray(self.beta_star))

    def _freeze(self, **fields: object) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                _read_only(value)
        self.__dict__.update(fields)

    def __setstate__(self, state: dict[str, object]) -> None:
        self._freeze(**state)  # pickle makes arrays writable

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"A Problem is immutable; make a new one to change {name}.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        kind = "Y observed" if self.y is not None else f"model with sigma={self.sigma:g}"
        bias = ", with a bias" if self.has_bias else ""
        return f"Problem(n={self.n}, d={self.d}, {kind}{bias})"


def _checked_sigma(y: object, beta_star: object, sigma: float | None) -> float:
    """The noise of the response, once it is sure that there is just one kind of response."""
    if (y is None) == (beta_star is None):
        raise ValueError(
            "Pass exactly one of y (an observed response) and beta_star (the true "
            "coefficients of a model that draws the response)."
        )
    if y is not None:
        if sigma is not None:
            raise ValueError("sigma is the noise of a model; with an observed y, leave it out.")
        return 0.0
    noise = 1.0 if sigma is None else one_number("sigma", sigma)
    if not 0 <= noise < np.inf:
        raise ValueError(f"sigma={noise:g} is no standard deviation; pass a number from 0 up.")
    return noise


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def _design(X: ArrayLike) -> tuple[Array, tuple[str, ...]]:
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
        features = matching.unnamed(design.shape[1])
    matching.require_finite("X", design, features, X)
    return design, features


def _with_bias(design: Array, features: tuple[str, ...]) -> tuple[Array, tuple[str, ...]]:
    if "bias" in features:
        raise ValueError(
            "A column is already named 'bias', the name that the bias takes. Rename that column "
            "or leave it out."
        )
    return np.column_stack([design, np.ones(len(design))]), (*features, "bias")


def _require_variation(design: Array, epsilon: Array, features: tuple[str, ...]) -> None:
    constant = is_constant(design, epsilon)
    if constant.any():
        raise ValueError(
            f"Column {features[constant.argmax()]!r} of X is constant, so centring leaves nothing "
            'of it. Leave it out: intercept="centre" already fits a constant.'
        )


def _require_usable_lengths(design: Array, features: tuple[str, ...]) -> None:
    with np.errstate(over="ignore", under="ignore"):
        squares = np.einsum("ij,ij->j", design, design)
    usable = (squares > 1e-150) & (squares < 1e150)
    if usable.all():
        return
    column = usable.argmin()
    if design[:, column].any():
        raise ValueError(
            f"Column {features[column]!r} of X has a length outside 1e-75 to 1e75, where its "
            "fourth power leaves float64. Change its units."
        )
    raise ValueError(
        f"Column {features[column]!r} of X is all zeros, so G_p has no inverse. Leave it out."
    )
