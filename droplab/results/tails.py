"""The tails of the cloud of runs, as a dataset."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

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

LIGHTEST = 8  #: a higher index is reported as inf
#: The index is interpolated between two of these orders, on the side of 2 where it must lie.
HEAVY = np.append(0, np.geomspace(1 / 64, 2, 64))
LIGHT = np.geomspace(2, LIGHTEST, 17)
SURE = 3  #: standard errors
UNDECIDED = Estimate(np.nan, np.nan)
#: The settings that the population's lengths and the bound from the longest row were made for.
KNOWN_TO_THE_TAILS = {
    "scheme", "masks", "batch", "momentum", "weight_decay", "sampling", "drop_last",
}  # fmt: skip


Growth = Callable[[float], Estimate]  #: from an order s to the growth of that order


class Tail(NamedTuple):
    exponent: Estimate  #: γ
    kappa: Estimate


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
    grid.trainings[0].require_known(KNOWN_TO_THE_TAILS, "tails", "look at the runs of simulate")
    template = ensembles_of(grid, np.zeros(problem.d), average=False)[0]

    def compute(dynamics: Dynamics, alphas: Array) -> Found:
        run = LongRun(dynamics)
        setting = replace(template, training=dynamics.training, p=np.full(1, dynamics.quadratic.p))
        cells = (replace(setting, alpha=np.full((1, 1), a)) for a in track(alphas, "step sizes"))
        with Progress("sampling steps") as bar:
            found = [_tail(run, cell, bar) for cell in cells]
        exponents, exponent_errors = np.array([tail.exponent for tail in found], float).T
        indices, index_errors = np.array([tail.kappa for tail in found], float).T
        dims = "p optimizer alpha"
        return {
            "lyapunov": (dims, exponents, "Lyapunov exponent γ"),
            "lyapunov_se": (dims, exponent_errors, "standard error of γ"),
            "tail_index": (dims, indices, "tail index κ"),
            "tail_index_se": (dims, index_errors, "standard error of κ"),
        }

    return over_grid(grid, compute, progress, scheme=scheme)


def _tail(run: LongRun, ensemble: Ensemble, bar: Progress) -> Tail:
    """For one p and one step size. What the theory knows exactly overrules the sample."""
    alpha = ensemble.alpha.item()
    stable = alpha < run.alpha_critical
    second = np.log(run.variance_rate(np.array([alpha])).item()) / 2  # the growth of order 2
    if not run.noise:  # then every order grows alike
        return Tail(Estimate(second), Estimate(np.inf if stable else 0))

    modes = run.dynamics.quadratic.basis[:, : run.rank]
    population = Population(ensemble, modes, run.curvatures, _memory(run, alpha), bar)
    exponent = population.exponent()
    highest = min(second, 0) if stable else second  # growth rises with its order
    exponent = Estimate(min(exponent.value, highest), exponent.error)
    if run.never_expands(alpha):
        return Tail(exponent, Estimate(np.inf))
    surely_settles = stable or exponent.value + SURE * exponent.error < -ROUNDING
    if not surely_settles:
        surely_flies_off = exponent.value - SURE * exponent.error > ROUNDING
        return Tail(exponent, Estimate(0) if surely_flies_off else UNDECIDED)
    index = _index(_growth(population, exponent, second), LIGHT if stable else HEAVY)
    return Tail(exponent, _within_what_is_proved(index, run, alpha))


def _memory(run: LongRun, alpha: float) -> float:
    """About how many steps a run remembers: those of its velocity and of its stiffest mode."""
    friction = 1 - run.optimiser.momentum
    return 1 / friction + friction / (max(alpha, run.alpha_critical) * run.curvatures[0])


def _growth(population: Population, exponent: Estimate, second: float) -> Growth:
    """The growth of any order. What the sample misses of the exact `second` counts as error."""
    check = population.growth(2)
    missed = np.fmax(abs(max(check.value, exponent.value) - second) - 2 * check.error, 0)

    @cache
    def growth(order: float) -> Estimate:
        if order == 0:
            return exponent
        if order == 2:
            return Estimate(second)
        value, error = population.growth(order)
        # A higher order rests on rarer runs, so the sample misses more of it, in proportion.
        doubt = np.interp(order, [0, 2, LIGHTEST], [exponent.error, missed, LIGHTEST / 2 * missed])
        return Estimate(value, np.hypot(error, doubt))

    return growth


def _index(growth: Growth, orders: Array) -> Estimate:
    """Where the growth crosses zero, between two of these orders."""
    if orders is LIGHT and growth(LIGHTEST).value <= ROUNDING:  # it has not crossed by the last
        top = growth(LIGHTEST)
        return Estimate(np.inf) if top.value + SURE * top.error <= ROUNDING else UNDECIDED
    place = bisect(orders, ROUNDING, 1, len(orders) - 1, key=lambda order: growth(order).value)
    low, high = orders[place - 1 : place + 1]
    index = np.interp(0, [growth(low).value, growth(high).value], [low, high])
    error = max(growth(low).error, growth(high).error)
    # The index's error is the growth's over its slope, taken ever wider until it is no noise.
    for wider in (0, 2, 8):
        low, high = orders.take([place - 1 - wider, place + wider], mode="clip")
        rise = growth(high).value - growth(low).value
        if rise > SURE * error:
            return Estimate(index, error / rise * (high - low))
    return UNDECIDED


def _within_what_is_proved(index: Estimate, run: LongRun, alpha: float) -> Estimate:
    if min(index.value - SURE * index.error, LIGHTEST) > _index_of_the_longest_row(run, alpha):
        return UNDECIDED
    if alpha < run.alpha_critical:  # the variance is finite
        value = np.maximum(index.value, np.nextafter(2, 3))
    elif alpha < run.alpha_mean:
        value = np.clip(index.value, 0, 2)
    else:  # even the mean diverges
        value = np.clip(index.value, 0, 1)
    return Estimate(value, index.error)


def _index_of_the_longest_row(run: LongRun, alpha: float) -> float:
    """A bound on κ, from batches that all hold one row, which a sample may never draw."""
    sgd = run.optimiser.sgd
    if not sgd.batch:
        return np.inf
    quadratic = run.dynamics.quadratic
    n = quadratic.problem.n
    p = quadratic.p
    squares = quadratic.problem.X**2
    # A squared length that a masked row reaches: with one feature kept, or with the mean mask.
    longest = max((squares * quadratic.design.droppable).max(), p * p * squares.sum(axis=1).max())
    stretch = abs(Optimiser(sgd, np.array([n / sgd.batch * longest])).roots(alpha)[0, 0])
    chance = p * (1 - (1 - 1 / n) ** sgd.batch)  # of the row, with its largest feature kept
    return max(1, -np.log(chance) / np.log(stretch)) if stretch > 1 else np.inf
