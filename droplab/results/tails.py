"""The tails of the cloud of runs, as a dataset."""

from bisect import bisect
from dataclasses import replace
from functools import cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import Progress, track
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.simulated import ensembles_of
from droplab.results.theory_grid import Found, over_grid, require_constant_step
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.tails import ROUNDING, Estimate, Population
from droplab.theory.dynamics import Dynamics
from droplab.theory.long_run import LongRun
from droplab.theory.optimiser import Optimiser
from droplab.training import SGD

#: The index is interpolated between two of these orders, on the side of 2 where it must lie.
HEAVY, LIGHT = np.r_[0, np.geomspace(1 / 64, 2, 64)], np.geomspace(2, 8, 17)
SURE = 3  #: standard errors
UNDECIDED = Estimate(np.nan, np.nan)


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
    `tail_index_se`, and both keep to what :func:`stability` knows exactly. Where the sample cannot
    tell, κ is NaN. On diabetes with a shared mask, a cell takes about a second.

    >>> import droplab as dl
    >>> found = dl.tails(dl.examples.two_features(), p=0.7, alpha=[0.5, 1.6, 2.3])
    >>> found.tail_index.values.round(1).tolist()
    [inf, 1.2, 0.0]
    """
    grid = Grid(problem, p, alpha, scheme=scheme, optimizer=optimizer, masks=masks)
    require_constant_step(grid)
    first, *_ = ensembles_of(grid, np.zeros(problem.d), average=False)

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        run, dims = LongRun(dynamics), "p optimizer alpha"
        setting = replace(first, training=dynamics.training, p=np.full(1, dynamics.quadratic.p))
        cells = (replace(setting, alpha=np.full((1, 1), a)) for a in track(alphas, "step sizes"))
        with Progress("sampling steps") as bar:
            found = [_cell(run, cell, bar) for cell in cells]
        exponent, exponent_se, index, index_se = np.transpose(found)
        return {
            "lyapunov": (dims, exponent, "Lyapunov exponent γ"),
            "lyapunov_se": (dims, exponent_se, "standard error of γ"),
            "tail_index": (dims, index, "tail index κ"),
            "tail_index_se": (dims, index_se, "standard error of κ"),
        }

    return over_grid(grid, compute, progress, scheme=scheme)


def _cell(run: LongRun, ensemble: Ensemble, bar: Progress) -> tuple[float, ...]:
    """γ, its standard error, κ and its standard error, for one p and one step size."""
    alpha, friction = ensemble.alpha.item(), 1 - run.optimiser.momentum
    stable = alpha < run.alpha_critical
    second = np.log(run.variance_rate(np.array([alpha])).item()) / 2  # the growth of order 2
    if not run.noise:
        return second, 0, np.inf if stable else 0, 0
    memory = 1 / friction + friction / (max(alpha, run.alpha_critical) * run.curvatures[0])
    stretch, modes = 20 * int(np.clip(memory / 8, 1, 16)), run.dynamics.quadratic.basis
    population = Population(ensemble, modes[:, : run.rank], run.curvatures, stretch, bar)
    exponent = population.exponent()
    exponent = exponent._replace(value=min(exponent.value, second, 0 if stable else np.inf))
    if run.never_expands(alpha):
        return *exponent, np.inf, 0
    if not stable and exponent.value + SURE * exponent.error >= -ROUNDING:
        flies_off = exponent.value - SURE * exponent.error > ROUNDING
        return *exponent, *(Estimate(0) if flies_off else UNDECIDED)
    index, error = _index(population, exponent, second, LIGHT if stable else HEAVY)
    if min(index - SURE * error, LIGHT[-1]) > _index_of_the_longest_row(run, alpha):
        return *exponent, *UNDECIDED
    least, most = (np.nextafter(2, 3), np.inf) if stable else (0, 1 + (alpha < run.alpha_mean))
    return *exponent, np.clip(index, least, most), error


def _index(population: Population, exponent: Estimate, second: float, orders: Array) -> Estimate:
    """Where the growth crosses zero. What the sample misses of the exact `second` is an error."""
    check = population.growth(2)
    missed = np.fmax(abs(max(check.value, exponent.value) - second) - 2 * check.error, 0)

    @cache
    def growth(order: float) -> Estimate:
        if order in (0, 2):
            return Estimate(second) if order else exponent
        value, error = population.growth(order)
        doubt = np.interp(order, [0, 2, 8], [exponent.error, missed, 4 * missed])
        return Estimate(value, np.hypot(error, doubt))

    if orders is LIGHT and (top := growth(8)).value <= ROUNDING:
        return Estimate(np.inf) if top.value + SURE * top.error <= ROUNDING else UNDECIDED
    place = bisect(orders, ROUNDING, 1, len(orders) - 1, key=lambda order: growth(order).value)
    low, high = orders[place - 1 : place + 1]
    index = np.interp(0, [growth(low).value, growth(high).value], [low, high])
    error = max(growth(low).error, growth(high).error)
    for wider in (0, 2, 8):  # until the slope is more than noise
        low, high = orders.take([place - 1 - wider, place + wider], mode="clip")
        if (rise := growth(high).value - growth(low).value) > SURE * error:
            return Estimate(index, error / rise * (high - low))
    return UNDECIDED


def _index_of_the_longest_row(run: LongRun, alpha: float) -> float:
    """A bound on κ, from batches that all hold one row, which a sample may never draw."""
    quadratic, sgd = run.dynamics.quadratic, run.optimiser.sgd
    if not sgd.batch:
        return np.inf
    n, p, squares = quadratic.problem.n, quadratic.p, quadratic.problem.X**2
    longest = max((squares * quadratic.design.droppable).max(), p * p * squares.sum(axis=1).max())
    stretch = abs(Optimiser(sgd, np.array([n / sgd.batch * longest])).roots(alpha)[0, 0])
    chance = p * (1 - (1 - 1 / n) ** sgd.batch)  # of the row, with its largest feature kept
    return max(1, -np.log(chance) / np.log(stretch)) if stretch > 1 else np.inf
