"""The tails of the cloud of runs, as a dataset."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import track
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.simulated import ensembles_of
from droplab.results.theory_grid import Found, over_grid, require_constant_step
from droplab.simulation.tails import exponent_and_index
from droplab.theory.dynamics import Dynamics
from droplab.training import SGD


def tails(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    *,
    scheme: str = "shared",
    optimizer: SGD | None = None,
    masks: object = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""Whether single runs stay near the target, and how heavy the tails of their errors are.

    .. math:: \gamma = \lim_k \tfrac1k E \log\|\Pi_k\|, \qquad
        \lim_k (E \|\Pi_k\|^\kappa)^{1/k} = 1

    Here :math:`\Pi_k` is the product of the linear parts of k steps, leaving out any null space.
    If `lyapunov` (γ) is negative, runs settle into a fixed distribution; if it is positive, they
    fly off. It is −inf where singular steps can wipe out any error. Moments of an order above
    `tail_index` (κ) diverge, so κ is 2 at `alpha_critical`, and the chance of an error above t
    typically falls like :math:`t^{-\kappa}` (Kesten, 1973). κ is 0 if γ is positive, and inf if it
    is above 8.

    Both are sampled, the same at every call, with standard errors `lyapunov_se` and
    `tail_index_se`. On diabetes with a shared mask, a cell takes about a second, and an index from
    1 to 4 is good to 5%. From 4 to 6.5 the error was still below 2% in trials on up to ten
    features; beyond that it is untested. A high index rests on rarer events, so it tends to come
    out too large, by up to four times its standard error. Batches and a mask for each row cost more
    and get a smaller sample: with a mask for each of diabetes's 442 rows, a cell takes about seven
    times as long and the standard error is 12%. Runs that take hundreds of steps to forget their
    start, as with momentum 0.99, give only a rough index.

    >>> import droplab as dl
    >>> found = dl.tails(dl.examples.two_features(), p=0.7, alpha=[0.5, 1.6, 2.3])
    >>> found.tail_index.values.round(1).tolist()
    [inf, 1.2, 0.0]
    """
    grid = Grid(problem, p, alpha, scheme=scheme, optimizer=optimizer, masks=masks)
    require_constant_step(grid)
    first, *_ = ensembles_of(grid, np.zeros(problem.d), average=False)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        quadratic, dims = dynamics.quadratic, "p optimizer alpha"
        setting = replace(first, training=dynamics.training, p=np.full(1, quadratic.p))
        cells = (replace(setting, alpha=np.full((1, 1), a)) for a in track(alphas, "step sizes"))
        found = [exponent_and_index(cell, quadratic.basis[:, : quadratic.rank]) for cell in cells]
        exponent, exponent_se, index, index_se = np.transpose(found)
        return {
            "lyapunov": (dims, exponent, "Lyapunov exponent γ"),
            "lyapunov_se": (dims, exponent_se, "standard error of γ"),
            "tail_index": (dims, index, "tail index κ"),
            "tail_index_se": (dims, index_se, "standard error of κ"),
        }

    return over_grid(grid, compute, progress, scheme=scheme)
