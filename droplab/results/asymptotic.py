"""Exact results for the long run: the limit, and the step sizes at which there is one."""

from typing import Any

import numpy as np
import xarray as xr

from droplab.arguments import coefficients, flag
from droplab.problem import Problem
from droplab.results.grid import UNUSED, Grid, Variable
from droplab.results.sweep import over_p, require_matrices, warn_if_not_unique
from droplab.theory.inequalities import alpha_talk, alpha_theorem
from droplab.theory.long_run import LongRun
from droplab.theory.matrices import diagonal, tidy_covariance
from droplab.theory.schemes import Scheme

_SMALLER = "Use a smaller grid or fewer features."


def limit(
    problem: Problem,
    p: Any,
    alpha: Any,
    *,
    scheme: str = "shared",
    start: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""The variance that gradient descent with dropout keeps for ever.

    .. math:: V = (\mathrm{id} - S_{\mathrm{lin}})^{-1} S_0, \qquad
        \operatorname{Cov}\tilde\beta_k \to \operatorname{Cov}\tilde\beta + V

    This is Theorem 5 of Clara, Langer and Schmidt-Hieber (2024). The variables are `excess_cov`
    (V), `beta_cov`, `mse` (tr V) and `stable`. From `alpha_critical` on there is no limit: `stable`
    is false, `mse` is inf and the covariances are NaN.

    `start` matters only in the simplified scheme with a singular design, where V is the variance
    that the masks leave in the null space on the way from `start`. A solver that does not converge
    raises a RuntimeError.

    >>> import droplab as dl
    >>> dl.limit(dl.examples.two_features(), p=0.2, alpha=[0.5, 3]).mse.values.round(3).tolist()
    [0.073, inf]
    """
    grid = Grid(problem, p, alpha)
    start = coefficients("start", start, problem.features)
    require_matrices(grid, 2, 6, _SMALLER)
    warn_if_not_unique(grid, scheme)

    def compute(at_p: Scheme, row: int) -> tuple:
        long_run, alphas = LongRun(at_p), grid.alpha[row]
        stable = long_run.stable(alphas)
        excess = np.full((len(alphas), problem.d, problem.d), np.nan)
        excess[stable] = tidy_covariance(at_p.unrotate(long_run.excess(alphas[stable])))
        mse = np.where(stable, diagonal(excess).sum(axis=-1), np.inf)
        return excess, excess + at_p.settled_cov, mse, stable

    excess, cov, mse, stable = over_p(grid, scheme, compute, progress, start)
    return grid.label(
        {
            "excess_cov": ("p alpha feature feature2", excess, "excess covariance V"),
            "beta_cov": ("p alpha feature feature2", cov, "limiting covariance of the iterate"),
            "mse": ("p alpha", mse, "error floor tr V"),
            "stable": ("p alpha", stable, "the variance stays bounded"),
        },
        scheme=scheme,
        start=start,
    )


def stability(
    problem: Problem,
    p: Any,
    alpha: Any = None,
    *,
    scheme: str = "shared",
    rates: bool = True,
    progress: bool = True,
) -> xr.Dataset:
    r"""Four thresholds on the step size and, given `alpha`, how fast the moments converge.

    ================== =================================================================
    ``alpha_theorem``  :math:`\lambda_{\min}(\mathbb{X}_p) / (3\|\mathbb{X}\|^2)`: Theorem 5's
    ``alpha_talk``     :math:`1 / (p\|\mathbb{X}\|)`: the first-order proposition's
    ``alpha_critical`` the variance stays bounded exactly below it (droplab's result)
    ``alpha_mean``     :math:`2 / (p\|\mathbb{X}_p\|)`: the mean converges exactly below it
    ================== =================================================================

    In the simplified scheme read :math:`\mathbb{X}` for :math:`\mathbb{X}_p`. Given `alpha`,
    `rate_mean` and `rate_variance` are the spectral radii of :math:`I - \alpha p \mathbb{X}_p` and
    :math:`S_{\mathrm{lin}}`, leaving out any null space, and `regime` is ``fast``, ``slow`` (the
    variance lags the mean), ``variance_diverges`` or ``mean_diverges``. ``rates=False`` skips
    these three, which cost an eigenvalue problem for each step size.

    >>> import droplab as dl
    >>> found = dl.stability(dl.examples.two_features(), p=0.2, alpha=3)
    >>> round(found.alpha_critical.item(), 3), found.regime.item()
    (1.885, 'variance_diverges')
    """
    grid = Grid(problem, p, UNUSED if alpha is None else alpha)
    with_rates = flag("rates", rates) and alpha is not None
    require_matrices(grid, 0, 0, _SMALLER)

    def compute(at_p: Scheme, row: int) -> tuple:
        run = LongRun(at_p)
        thresholds = alpha_theorem(at_p), alpha_talk(at_p), run.alpha_critical, at_p.alpha_mean
        if not with_rates:
            return thresholds
        alphas = grid.alpha[row]
        mean, variance = run.mean_rate(alphas), run.variance_rate(alphas)
        return *thresholds, mean, variance, run.regime(alphas, mean, variance)

    theorem, talk, critical, mean, *found = over_p(grid, scheme, compute, progress)
    variables: dict[str, Variable] = {
        "alpha_theorem": ("p", theorem, "step size below which Theorem 5 is proved"),
        "alpha_talk": ("p", talk, "step size below which the first-order proposition is proved"),
        "alpha_critical": ("p", critical, "step size from which the variance diverges"),
        "alpha_mean": ("p", mean, "step size from which the mean diverges"),
    }
    if with_rates:
        variables["rate_mean"] = ("p alpha", found[0], "convergence rate of the mean")
        variables["rate_variance"] = (
            "p alpha",
            found[1],
            "spectral radius of the linear part of S",
        )
        variables["regime"] = ("p alpha", found[2], "regime")
    return grid.label(variables, scheme=scheme)
