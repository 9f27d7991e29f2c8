"""Exact results at each step of gradient descent with dropout."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, flag
from droplab.plumbing.matching import coefficients, response_of, rows_of
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.saving import text_labels
from droplab.results.theory_grid import Found, over_grid, require_no_bias, warn_if_not_unique
from droplab.tables.design import new_rows
from droplab.theory.dynamics import Dynamics
from droplab.theory.inequalities import INEQUALITIES, Runs
from droplab.theory.matrices import diagonal
from droplab.theory.trajectory import Trajectory
from droplab.training import SGD

_PATH = "p optimizer alpha step"


def moments(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    steps: ArrayLike,
    *,
    start: ArrayLike | None = None,
    scheme: str = "shared",
    average: bool = False,
    optimizer: SGD | None = None,
    masks: object = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""The exact mean and second moment of the dropout iterate at each step, with no sampling.

    With :math:`e_k = \tilde\beta_k - \tilde\beta` and :math:`A_k = \mathbb{E}[e_k e_k^\top]`,

    .. math:: \mathbb{E} e_k = (I - \alpha p \mathbb{X}_p)^k \, \mathbb{E} e_0, \qquad
        A_{k+1} = S(A_k) + \rho_k

    in the paper's scheme, remainder included. The variables are `beta_mean`, `beta_cov`,
    `second_moment` (:math:`A_k`), `mse` (its trace, inf after an overflow), `bias_norm`
    (:math:`\|\mathbb{E} e_k\|`), `target_mean`, and `excess_error`, which is the same error seen
    in the predictions: :math:`\mathbb{E}\|X p e_k\|^2 / n`, without the p in the simplified scheme.
    With `average`, they describe the mean of iterates 1 to k. They are just as exact for an
    `optimizer` (:class:`SGD`), and for `masks` shaped like any ``scipy.stats`` distribution with
    four moments.

    >>> import droplab as dl
    >>> exact = dl.moments(dl.examples.two_features(), p=0.8, alpha=0.5, steps=[0, 10, 10**9])
    >>> exact.mse.values.round(3).tolist()
    [4.45, 0.073, 0.067]
    """
    grid = Grid(problem, p, alpha, steps, scheme=scheme, optimizer=optimizer, masks=masks)
    start = coefficients("start", start, problem.features)
    average = flag("average", average)
    warn_if_not_unique(grid)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        path = Trajectory(dynamics, alphas, grid.steps, average)
        target = dynamics.quadratic.target
        matrix = f"{_PATH} feature feature2"
        return {
            "beta_mean": (f"{_PATH} feature", path.mean, "mean of the iterate"),
            "beta_cov": (matrix, path.covariance, "covariance of the iterate"),
            "second_moment": (matrix, path.second_moment, "second moment of the error"),
            "mse": (_PATH, diagonal(path.second_moment).sum(axis=-1), "mean squared error"),
            "excess_error": (_PATH, path.excess_error, "excess prediction error"),
            "bias_norm": (_PATH, path.bias_norm, "norm of the mean error"),
            "target_mean": ("p weight_decay feature", target, "mean of the target"),
        }

    return over_grid(grid, compute, progress, start, scheme=scheme, average=average)


def risk(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    steps: ArrayLike,
    *,
    start: ArrayLike | None = None,
    scheme: str = "shared",
    average: bool = False,
    X_new: ArrayLike | None = None,
    y_new: ArrayLike | None = None,
    optimizer: SGD | None = None,
    masks: object = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""The exact prediction error at each step, split by its cause. In the model it is

    .. math:: \texttt{total} = \mathbb{E}\|X(w_k - \beta_\star)\|^2 / n
        = \texttt{bias} + \texttt{noise} + \texttt{dropout}

    The weights are :math:`w_k = p\tilde\beta_k`, or :math:`\tilde\beta_k` itself in the simplified
    scheme. `noise` is the variance that comes from Y, and `dropout` all the variance that training
    adds, from masks and batches alike.

    The error is on the training rows X, unless `X_new` gives other rows to take their place. Only
    on new rows does the peak near n = d show. ``attrs["measured_on"]`` says which it is.

    For an observed problem, `total` is the expected mean squared miss of y, or of `y_new` on the
    rows `X_new`, and `noise` is 0. Give both as they stand in the table, with no column for a bias.

    >>> import droplab as dl
    >>> parts = dl.risk(dl.examples.two_features(), p=0.8, alpha=0.5, steps=[1000])
    >>> [round(parts[name].item(), 3) for name in ("bias", "noise", "dropout")]
    [0.031, 0.59, 0.019]
    """
    grid = Grid(problem, p, alpha, steps, scheme=scheme, optimizer=optimizer, masks=masks)
    start = coefficients("start", start, problem.features)
    average = flag("average", average)
    rows, response = _test_rows(problem, X_new, y_new)
    measured_on = "the training rows" if X_new is None else "new rows"
    warn_if_not_unique(grid)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        path = Trajectory(dynamics, alphas, grid.steps, average)
        bias, noise, dropout = path.risk(rows, response)
        return {
            "bias": (_PATH, bias, "squared bias of the predictions"),
            "noise": (_PATH, noise, "variance from the response"),
            "dropout": (_PATH, dropout, "variance from the noise of training"),
            "total": (_PATH, bias + noise + dropout, f"prediction risk on {measured_on}"),
        }

    parts = over_grid(grid, compute, progress, start, scheme=scheme, average=average)
    return parts.assign_attrs(measured_on=measured_on)


def _test_rows(
    problem: Problem, X_new: ArrayLike | None, y_new: ArrayLike | None
) -> tuple[Array, Array]:
    """(R, z) of at most d + 1 rows, such that ‖Rw - z‖² is the mean squared miss of weights w."""
    needs_y_new = X_new is not None and problem.y is not None
    if needs_y_new != (y_new is not None):
        raise ValueError(
            "With an observed problem, pass X_new and y_new together, or neither. A model takes "
            "X_new alone, since it knows the true response."
        )
    if X_new is None:
        rows, response = problem.reduced
        return rows / np.sqrt(problem.n), response / np.sqrt(problem.n)
    features = problem.features[:-1] if problem.has_bias else problem.features
    if problem.recoding:
        X_new, y_new = new_rows(X_new, y_new, features, problem.recoding)
    rows = rows_of("X_new", X_new, features)
    if problem.has_bias:
        rows = np.c_[rows, np.ones(len(rows))]
    rows = (rows - problem.x_offset) / problem.x_scale
    if y_new is None:
        response = rows @ np.asarray(problem.beta_star)
    else:
        response = response_of("y_new", y_new, X_new, len(rows)) - problem.y_offset
    triangle = np.asarray(np.linalg.qr(np.c_[rows, response] / np.sqrt(len(rows)), mode="r"))
    return triangle[:, :-1], triangle[:, -1]


def bounds(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    steps: ArrayLike,
    *,
    start: ArrayLike | None = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""Each inequality of Clara, Langer and Schmidt-Hieber (2024) beside the exact value.

    Along `result`, with :math:`M = I - \alpha p \mathbb{X}_p`:

    ================= =============== ===============================================
    ``mean``          the proposition :math:`\|\mathbb{E} e_k\| \le \|M\|^k \|\mathbb{E} e_0\|`
    ``contraction``   Lemma 1         :math:`\|M\| \le 1 - \alpha p(1-p) \min_i \mathbb{X}_{ii}`
    ``remainder``     Lemma 4         :math:`\|\rho_k\| \le 6 \|M\|^k \|C_0\|`
    ``second_moment`` Theorem 5       :math:`\|A_k - V\| \le C k \|M\|^{k-1}`
    ``excess``        Theorem 7       a lower bound on :math:`\lambda_{\min}(V)`
    ``averaging``     Theorem 8       the average's second moment is :math:`O(1/k)`
    ``simplified``    Theorem 10      simplified dropout converges geometrically
    ================= =============== ===============================================

    `applies` says whether the result's conditions are met. `holds` compares `value` with `bound`
    whether or not they are, allowing for rounding error.

    >>> import droplab as dl
    >>> table = dl.bounds(dl.examples.two_features(), p=0.8, alpha=0.05, steps=[1, 100])
    >>> bool(table.applies.all()), bool(table.holds.all())
    (True, True)
    """
    grid = Grid(problem, p, alpha, steps)
    start = coefficients("start", start, problem.features)
    require_no_bias(problem, "each of these bounds")
    warn_if_not_unique(grid)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        runs = Runs(dynamics, alphas, grid.steps)
        found = [inequality(runs) for inequality in INEQUALITIES.values()]
        dims = "p optimizer result alpha step"
        shape = (grid.shape.alpha, grid.shape.steps)

        def each(field: str) -> list[np.ndarray]:
            return [np.broadcast_to(getattr(one, field), shape) for one in found]

        return {
            "value": (dims, each("value"), "exact value"),
            "bound": (dims, each("bound"), "published bound"),
            "applies": (dims, each("applies"), "the result's conditions are met"),
            "holds": (dims, each("holds"), "the value respects the bound"),
        }

    results = text_labels("result", tuple(INEQUALITIES))
    results.attrs = {"long_name": "result"}
    return over_grid(grid, compute, progress, start).assign_coords(result=results)
