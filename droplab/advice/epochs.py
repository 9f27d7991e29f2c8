"""Choose the step size for reshuffled epochs, which have no exact theory, by simulating them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from droplab.advice.forecast import Plan
from droplab.advice.planner import Planner
from droplab.plumbing.arguments import Array
from droplab.plumbing.streams import BLOCK
from droplab.results.grid import Grid
from droplab.results.simulated import eager_run, ensembles_of
from droplab.simulation.engines import choose_engine
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import overflow_as_inf
from droplab.training import SGD

#: Steps × batch × features × seeds that a measurement may always spend.
_WORK, _MOST_SEEDS = 2**24, 4 * BLOCK


class Epochs(NamedTuple):
    last: Plan
    averaged: Plan
    undropped_noise: float  #: of `last`'s learning rate without dropout
    worst: float  #: the largest mean error in the last epoch; 0 unless a whole one came before
    without_short_batch: Plan | None  #: only if that batch is under half of the others


class Ladder:
    """Step sizes around the theory's guess, which go on up or down until the best is inside."""

    def __init__(self, planner: Planner, steps: int) -> None:
        self._planner, average = planner, planner.optimiser.average
        self._range, guesses = planner.guesses(steps)
        self._guess = self._range[guesses.argmin()]
        # The average's error hardly depends on the step size.
        self._rungs = 2.5 ** np.arange(-1, 2) if average else 2 ** (np.arange(-3, 4) / 2)
        self.errors: dict[float, float] = {}

    def wanted(self) -> list[float]:
        tried = sorted(self.errors)
        best = min(tried, key=self.errors.__getitem__, default=self._guess)
        rungs = self._planner.printable(np.clip(best * self._rungs, *self._range[[0, -1]]))
        if tried:
            down, up = (rungs < best) & (best == tried[0]), (rungs > best) & (best == tried[-1])
            rungs = rungs[down | up]
        return list(rungs)

    def best(self) -> float:
        """The bottom of a parabola through the best three, on logarithmic axes."""
        logs = np.log(sorted(self.errors.items()))
        at = int(logs[:, 1].argmin())
        bottom, near = logs[at, 0], logs[max(at - 1, 0) : at + 2]
        if len(near) == 3 and np.isfinite(near).all():
            bend, slope, _ = np.polyfit(near[:, 0] - bottom, near[:, 1], 2)
            bottom = np.clip(bottom - slope / (2 * bend), near[0, 0], near[-1, 0])
        return self._planner.printable(np.exp([bottom])).item()


def reshuffles(sgd: SGD, n: int) -> bool:
    """Whether a batch depends on those before it. A batch of every row does not."""
    return sgd.sampling == "epochs" and (sgd.batch or n) < n


def simulated_plans(planners: tuple[Planner, ...], sgd: SGD, steps: int) -> Epochs:
    """The planners, of the iterate and the average, make a first guess for fresh batches."""
    fresh = planners[0].error.dynamics
    problem, p = fresh.quadratic.problem, fresh.quadratic.p
    # A run's error is a sum over the directions of X, so with many of them few runs are needed.
    needed = np.clip(3200 // fresh.quadratic.design.rank, 8, BLOCK)
    affordable = _WORK // (steps * sgd.batch * problem.d * BLOCK) * BLOCK
    count = int(np.clip(affordable, needed, _MOST_SEEDS))
    ladders = [Ladder(planner, steps) for planner in planners]
    trial_seeds = range(_MOST_SEEDS, _MOST_SEEDS + count // 4)
    while any(wanted := [ladder.wanted() for ladder in ladders]):
        alphas = np.unique(np.concatenate(wanted))
        means = _errors(_runs(fresh, sgd, p, alphas, [steps], trial_seeds)).mean(axis=(2, 3))
        for ladder, own, row in zip(ladders, wanted, means, strict=False):
            ladder.errors |= zip(own, row[alphas.searchsorted(own)], strict=True)
    chosen = [ladder.best() for ladder in ladders]
    alphas, places = np.unique(chosen, return_inverse=True)
    short = 0 if sgd.drop_last else problem.n % sgd.batch
    epoch = problem.n // sgd.batch + bool(short)
    kept = np.array([steps])
    if steps >= 2 * epoch:  # or the worst step would just be the least trained
        kept = steps - np.union1d(np.linspace(0, epoch - 1, 16).astype(int), steps % epoch)[::-1]
    runs = _runs(fresh, sgd, p, alphas, kept, range(count))[np.arange(len(places)), places]
    last, averaged = (_plan(chosen[i], steps, runs[i, -1]) for i in (0, -1))
    size, lag = (short, steps % epoch) if short and steps >= epoch else (sgd.batch, 0)
    unseen = np.sqrt(size * _kicks(fresh, last, size, lag).var() / count)
    last = last._replace(error_se=max(last.error_se, unseen))
    undropped, even = runs[0, -1], None
    if p < 1 and len(planners) > 1:
        undropped = _runs(fresh, sgd, 1, last.alpha * p**2, [steps], range(count))[0, 0, 0]
    if 0 < short < sgd.batch / 2:
        even = simulated_plans(planners[:1], replace(sgd, drop_last=True), steps).last
    worst = _errors(runs[0]).mean(axis=1).max() if len(kept) > 1 else 0
    return Epochs(last, averaged, _plan(last.alpha, steps, undropped).noise, worst, even)


def _plan(alpha: float, steps: int, ends: Array) -> Plan:
    errors, noise = _errors(ends), overflow_as_inf(ends.var(axis=0, ddof=1).sum()).item()
    return Plan(alpha, steps, errors.mean(), noise, errors.std(ddof=1) / np.sqrt(len(ends)))


def _runs(
    fresh: Dynamics, sgd: SGD, p: float, alphas: ArrayLike, steps: ArrayLike, seeds: range
) -> Array:
    """Predictions less the target's, as (iterate or average, alpha, step, seed, direction)."""
    quadratic, problem = fresh.quadratic, fresh.quadratic.problem
    kept = np.union1d(np.subtract(steps, 1), steps)
    grid = Grid(problem, p, alphas, kept, seeds, scheme=fresh.training.scheme, optimizer=sgd)
    grid.masks = fresh.training.masks
    # Not `simulate`, whose warning on rank is about a target that these runs are not judged by.
    ensembles = ensembles_of(grid, fresh.start, average=True)
    beta = eager_run(ensembles, choose_engine("auto", ensembles), False)["beta"][0, :, 0]
    averages = (p / quadratic.p * beta - quadratic.target) @ quadratic.basis
    averages = averages @ quadratic.to_predictions.T
    iterates = np.diff(averages * kept[:, None, None], axis=1)
    return np.array([iterates, averages[:, 1:]])[:, :, np.isin(kept[1:], steps)]


def _errors(runs: Array) -> Array:
    return overflow_as_inf(np.vecdot(runs, runs))


def _kicks(fresh: Dynamics, plan: Plan, size: int, lag: int) -> Array:
    """The error that each row makes from a batch of this size, `lag` steps before the end.

    Few runs meet a rare row there, so their spread alone would make too short an error bar.
    """
    quadratic, problem = fresh.quadratic, fresh.quadratic.problem
    factor = fresh.training.optimizer.multipliers(int(plan.steps) - lag - 1, int(plan.steps) - lag)
    shrink, gain = fresh.optimiser().filter(plan.alpha * factor[0])
    echo = (np.linalg.matrix_power(np.eye(len(gain)) - shrink, lag) @ gain)[:, 0]
    residuals = problem.mean_response - quadratic.p * problem.X @ quadratic.target
    moves = problem.X @ ((quadratic.basis * echo) @ quadratic.to_predictions.T)
    return (quadratic.p * problem.n / size * residuals) ** 2 * np.vecdot(moves, moves)
