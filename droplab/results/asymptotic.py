"""Exact results for the long run: the limit, and the step sizes at which there is one."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, flag
from droplab.plumbing.matching import coefficients
from droplab.problem import Problem
from droplab.results.grid import UNUSED, Grid
from droplab.results.theory_grid import Found, over_grid, require_constant_step, warn_if_not_unique
from droplab.theory.dynamics import Dynamics
from droplab.theory.inequalities import alpha_talk, alpha_theorem
from droplab.theory.long_run import LongRun
from droplab.theory.matrices import diagonal, tidy_covariance
from droplab.training import SGD

_EACH = "p optimizer alpha"


def limit(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    *,
    scheme: str = "shared",
    start: ArrayLike | None = None,
    optimizer: SGD | None = None,
    masks: object = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""The variance that gradient descent with dropout keeps for ever.

    .. math:: V = (\mathrm{id} - S_{\mathrm{lin}})^{-1} S_0, \qquad
        \operatorname{Cov}\tilde\beta_k \to \operatorname{Cov}\tilde\beta + V

    This is Theorem 5 of Clara, Langer and Schmidt-Hieber (2024). The variables are `excess_cov`
    (V), `beta_cov`, `mse` (tr V) and `stable`. From `alpha_critical` on there is no limit: `stable`
    is false, `mse` is inf and the covariances are NaN. `average_cov` is the limit of k times the
    running average's second moment about :math:`\tilde\beta`. `excess_error` is the floor as the
    predictions see it, :math:`p^2 \operatorname{tr}(\mathbb{X} V) / n`, and `mask_cov` is the part
    of V that the masks make; the batches make the rest. These three, and the extension to other
    schemes, to an `optimizer` (:class:`SGD`) and to other `masks`, are droplab's.

    `start` matters only in the simplified scheme with a singular design, where V is the variance
    that the masks leave in the null space on the way from `start`. A solver that does not converge
    raises a RuntimeError.

    >>> import droplab as dl
    >>> dl.limit(dl.examples.two_features(), p=0.2, alpha=[0.5, 3]).mse.values.round(3).tolist()
    [0.073, inf]
    """
    grid = Grid(problem, p, alpha, scheme=scheme, optimizer=optimizer, masks=masks)
    start = coefficients("start", start, problem.features)
    require_constant_step(grid)
    warn_if_not_unique(grid)
    return over_grid(grid, _limit_at, progress, start, scheme=scheme)


def _limit_at(dynamics: Dynamics, alphas: Array) -> Found:
    long_run = LongRun(dynamics)
    quadratic = dynamics.quadratic
    stable = long_run.stable(alphas)
    rotated = long_run.excess(alphas[stable])

    def covariance(in_eigenbasis: Array) -> Array:
        cov = np.full((len(alphas), dynamics.d, dynamics.d), np.nan)
        cov[stable] = tidy_covariance(quadratic.unrotate(in_eigenbasis))
        return cov

    excess = covariance(rotated)
    of_masks = excess
    if dynamics.training.optimizer.batch:
        of_masks = covariance(long_run.masks_part(alphas[stable], rotated))
    averaged = covariance(long_run.average_cov(alphas[stable], rotated))
    mse = np.full(len(alphas), np.inf)
    mse[stable] = diagonal(excess)[stable].sum(axis=-1)
    error = np.full(len(alphas), np.inf)
    error[stable] = quadratic.excess_error(rotated)
    matrix = f"{_EACH} feature feature2"
    return {
        "excess_cov": (matrix, excess, "excess covariance V"),
        "beta_cov": (matrix, excess + quadratic.settled_cov, "limiting covariance of the iterate"),
        "mse": (_EACH, mse, "error floor tr V"),
        "excess_error": (_EACH, error, "excess prediction error"),
        "mask_cov": (matrix, of_masks, "the masks' part of V"),
        "stable": (_EACH, stable, "the variance stays bounded"),
        "average_cov": (matrix, averaged, "k times the excess covariance of the average"),
    }


def stability(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike | None = None,
    *,
    scheme: str = "shared",
    rates: bool = True,
    optimizer: SGD | None = None,
    masks: object = None,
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
    these three, which cost an eigenvalue problem for each step size, or a dozen with momentum.

    An `optimizer` and other `masks` move `alpha_critical`, `alpha_mean` and the rates. The two
    published thresholds ignore them.

    >>> import droplab as dl
    >>> found = dl.stability(dl.examples.two_features(), p=0.2, alpha=3)
    >>> round(found.alpha_critical.item(), 3), found.regime.item()
    (1.885, 'variance_diverges')
    """
    given = UNUSED if alpha is None else alpha
    grid = Grid(problem, p, given, scheme=scheme, optimizer=optimizer, masks=masks)
    with_rates = flag("rates", rates) and alpha is not None
    require_constant_step(grid)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        run = LongRun(dynamics)
        if with_rates:
            return {**_thresholds(run), **_rates(run, alphas)}
        return _thresholds(run)

    return over_grid(grid, compute, progress, scheme=scheme)


def _thresholds(run: LongRun) -> Found:
    quadratic = run.dynamics.quadratic
    proved = "step size below which {} is proved".format
    diverges = "step size from which the {} diverges".format
    return {
        "alpha_theorem": ("p", alpha_theorem(quadratic), proved("Theorem 5")),
        "alpha_talk": ("p", alpha_talk(quadratic), proved("the first-order proposition")),
        "alpha_critical": ("p optimizer", run.alpha_critical, diverges("variance")),
        "alpha_mean": ("p optimizer", run.alpha_mean, diverges("mean")),
    }


def _rates(run: LongRun, alphas: Array) -> Found:
    mean = run.mean_rate(alphas)
    variance = run.variance_rate(alphas)
    return {
        "rate_mean": (_EACH, mean, "convergence rate of the mean"),
        "rate_variance": (_EACH, variance, "spectral radius of the linear part of S"),
        "regime": (_EACH, run.regime(alphas, mean, variance), "regime"),
    }
