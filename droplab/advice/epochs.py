"""Choose the step size for reshuffled epochs, which have no exact theory, by simulating them.

The theory of fresh batches makes a first guess. Trial runs climb a ladder of step sizes from there,
and then other runs measure the winner, whose own trial would flatter it. The seeds are fixed, so a
call always gives the same advice.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from droplab.advice.budget import Guesses, guesses
from droplab.advice.few_chains import KNOWN_TO_FEW_CHAINS, FewChains
from droplab.advice.forecast import Plan
from droplab.advice.planner import Planner
from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK
from droplab.results.grid import Grid
from droplab.results.simulated import eager_run, ensembles_of
from droplab.simulation.engines import choose_engine
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import overflow_as_inf
from droplab.training import SGD

#: A run's error is a sum over the directions of X, so with many of them few runs are needed. This
#: many directions in all give an error bar of a few per cent.
DIRECTIONS_TO_MEASURE = 3200
FEWEST_RUNS = 8
MOST_RUNS = 4 * BLOCK
#: Steps × batch × features × runs that a measurement may always spend, since it passes unnoticed.
FREE_WORK = 2**24
#: Trials compare step sizes on the same seeds, so they need this many times fewer runs.
RUNS_PER_TRIAL = 4
#: Rungs as multiples of the best step size so far. The average's error hardly depends on it.
RUNGS_OF_THE_ITERATE = 2 ** (np.arange(-3, 4) / 2)
RUNGS_OF_THE_AVERAGE = 2.5 ** np.arange(-1, 2)
#: Steps across the last epoch that are searched for the worst, beside the one that ends an epoch.
STEPS_ACROSS_AN_EPOCH = 16


class Epochs(NamedTuple):
    last: Plan
    averaged: Plan
    undropped_noise: float  #: of `last`'s learning rate without dropout
    worst: float  #: the largest mean error in the last epoch; 0 unless a whole one came before
    without_short_batch: Plan | None  #: only if that batch is under half of the others


class Gaps(NamedTuple):
    """Predictions less the target's, as (alpha, step, run, direction)."""

    of_iterate: Array
    of_average: Array


def reshuffles(sgd: SGD, n: int) -> bool:
    """Whether a batch depends on those before it. A batch of every row does not."""
    return sgd.sampling == "epochs" and (sgd.batch or n) < n


def with_fresh_batches(sgd: SGD, n: int) -> SGD:
    """The nearest loop that the exact theory covers."""
    if sgd.batch and sgd.sampling == "epochs":
        return replace(sgd, batch=min(sgd.batch, n), sampling="subset", drop_last=True)
    return sgd


def simulated_plans(plain: Planner, averaging: Planner, sgd: SGD, steps: int) -> Epochs:
    """The planners, of the iterate and of the average, are for fresh batches."""
    loop = Loop(plain.dynamics, sgd, steps)
    first_guesses = guesses(plain, steps)
    ladders = [Ladder(plain, first_guesses), Ladder(averaging, guesses(averaging, steps))]
    _climb(loop, ladders)
    alpha, average_alpha = (ladder.best() for ladder in ladders)

    watched = loop.steps_to_watch()
    gaps = loop.measure([alpha, average_alpha], watched)
    iterates = gaps.of_iterate[0]
    last = loop.plan(alpha, iterates[-1])

    without_short_batch = None
    if 0 < loop.short_batch < sgd.batch / 2:
        even = Loop(plain.dynamics, replace(sgd, drop_last=True), steps)
        without_short_batch = _best_plan(even, Ladder(plain, first_guesses))
    return Epochs(
        last=last._replace(error_se=max(last.error_se, loop.se_from_last_batch(alpha))),
        averaged=loop.plan(average_alpha, gaps.of_average[1, -1]),
        undropped_noise=loop.undropped_noise(last),
        worst=_errors(iterates).mean(axis=1).max() if len(watched) > 1 else 0,
        without_short_batch=without_short_batch,
    )


class Ladder:
    """Step sizes around the theory's guess, which go on up or down until the best is inside."""

    def __init__(self, planner: Planner, guessed: Guesses) -> None:
        self.average = planner.optimiser.average
        self.errors: dict[float, float] = {}  #: of each step size that has been tried
        self._planner = planner
        self._allowed = guessed.alphas
        self._guess = guessed.alphas[guessed.errors.argmin()]

    def wanted(self) -> list[float]:
        """The step sizes to try next; none once a worse one or a limit lies on each side."""
        if not self.errors:
            return list(self._rungs_around(self._guess))
        tried = sorted(self.errors)
        best = min(tried, key=lambda alpha: self.errors[alpha])
        rungs = self._rungs_around(best)
        wanted: list[float] = []
        if best == tried[0]:
            wanted.extend(rungs[rungs < best])
        if best == tried[-1]:
            wanted.extend(rungs[rungs > best])
        return wanted

    def best(self) -> float:
        """The bottom of a parabola through the best and its neighbours, on logarithmic axes."""
        log_alphas, log_errors = np.log(sorted(self.errors.items())).T
        place = int(log_errors.argmin())
        bottom = log_alphas[place]
        near = slice(max(place - 1, 0), place + 2)
        if len(log_errors[near]) == 3 and np.isfinite(log_errors[near]).all():
            bend, slope, _ = np.polyfit(log_alphas[near] - bottom, log_errors[near], 2)
            lowest, _, highest = log_alphas[near]
            bottom = np.clip(bottom - slope / (2 * bend), lowest, highest)
        return self._planner.printable(np.exp([bottom])).item()

    def _rungs_around(self, alpha: float) -> Array:
        rungs = RUNGS_OF_THE_AVERAGE if self.average else RUNGS_OF_THE_ITERATE
        return self._planner.printable(np.clip(alpha * rungs, self._allowed[0], self._allowed[-1]))


class Loop:
    """A loop over reshuffled epochs, with its budget. `fresh` is its twin with fresh batches."""

    def __init__(self, fresh: Dynamics, sgd: SGD, steps: int) -> None:
        self._fresh = fresh
        self._problem = fresh.quadratic.problem
        self._p = fresh.quadratic.p
        self._sgd = sgd
        self.steps = steps

        #: The rows in an epoch's short last batch; 0 if it has none.
        self.short_batch = 0 if sgd.drop_last else self._problem.n % sgd.batch
        self._epoch = self._problem.n // sgd.batch  # in steps
        if self.short_batch:
            self._epoch += 1

        needed = np.clip(DIRECTIONS_TO_MEASURE // fresh.quadratic.design.rank, FEWEST_RUNS, BLOCK)
        free_blocks = FREE_WORK // (steps * sgd.batch * self._problem.d * BLOCK)
        self._runs = int(np.clip(free_blocks * BLOCK, needed, MOST_RUNS))

    def try_out(self, alphas: Array) -> Gaps:
        """At the last step, on seeds that no measurement uses."""
        seeds = range(MOST_RUNS, MOST_RUNS + self._runs // RUNS_PER_TRIAL)
        return self._simulate(self._p, alphas, [self.steps], seeds)

    def measure(self, alphas: list[float], steps: ArrayLike) -> Gaps:
        distinct, places = np.unique(alphas, return_inverse=True)
        gaps = self._simulate(self._p, distinct, steps, range(self._runs))
        return Gaps(gaps.of_iterate[places], gaps.of_average[places])

    def plan(self, alpha: float, ends: Array) -> Plan:
        """From the gaps at the last step, as (run, direction)."""
        errors = _errors(ends)
        noise = overflow_as_inf(ends.var(axis=0, ddof=1).sum()).item()
        error_se = errors.std(ddof=1) / np.sqrt(len(errors))
        return Plan(alpha, self.steps, errors.mean(), noise, error_se)

    def undropped_noise(self, plan: Plan) -> float:
        """What the batches add to the error at the same learning rate without dropout."""
        if self._p == 1:
            return plan.noise
        alpha = plan.alpha * self._p**2  # at p = 1, this is the same learning rate
        gaps = self._simulate(1, alpha, [self.steps], range(self._runs))
        return self.plan(alpha, gaps.of_iterate[0, 0]).noise

    def steps_to_watch(self) -> Integers:
        """Rising to the last. Within two epochs, the worst would just be the least trained."""
        if self.steps < 2 * self._epoch:
            return np.array([self.steps])
        lags = np.linspace(0, self._epoch - 1, STEPS_ACROSS_AN_EPOCH).astype(int)
        since_an_epoch_ended = self.steps % self._epoch
        return self.steps - np.union1d(lags, since_an_epoch_ended)[::-1]

    def se_from_last_batch(self, alpha: float) -> float:
        """The standard error that the choice of rows for the last, or last short, batch implies.

        Few runs meet a wild row there, so their spread alone would make too short an error bar.
        """
        size = self._sgd.batch
        lag = 0
        if self.short_batch and self.steps >= self._epoch:
            size = self.short_batch
            lag = self.steps % self._epoch
        return np.sqrt(size * self._kicks(alpha, size, lag).var() / self._runs)

    def _kicks(self, alpha: float, size: int, lag: int) -> Array:
        """The error that each row makes from a batch of this size, `lag` steps before the end."""
        quadratic = self._fresh.quadratic
        problem = self._problem
        step = self.steps - lag
        factor = self._sgd.multipliers(step - 1, step).item()
        shrink, gain = self._fresh.optimiser().filter(alpha * factor)
        # What is left at the end, in each mode, of a gradient of 1.
        echo = (np.linalg.matrix_power(np.eye(len(gain)) - shrink, lag) @ gain)[:, 0]
        moves = problem.X @ ((quadratic.basis * echo) @ quadratic.to_predictions.T)
        residuals = problem.mean_response - self._p * problem.X @ quadratic.target
        return (self._p * problem.n / size * residuals) ** 2 * np.vecdot(moves, moves)

    def _simulate(self, p: float, alphas: ArrayLike, steps: ArrayLike, seeds: range) -> Gaps:
        """One simulation of the average gives the iterate too, from the step before each."""
        quadratic = self._fresh.quadratic
        training = self._fresh.training
        kept = np.union1d(np.subtract(steps, 1), steps)
        grid = Grid(
            self._problem, p, alphas, kept, seeds, scheme=training.scheme, optimizer=self._sgd
        )
        grid.masks = training.masks
        # Not `simulate`, whose warning on rank is about a target that these runs are not judged by.
        ensembles = ensembles_of(grid, self._fresh.start, average=True)
        beta = eager_run(ensembles, self._engine(ensembles), keep_masks=False)["beta"][0, :, 0]

        misses = p / self._p * beta - quadratic.target  # of the same weights, at the advised p
        averages = misses @ quadratic.basis @ quadratic.to_predictions.T
        iterates = np.diff(averages * kept[:, None, None], axis=1)
        wanted = np.isin(kept[1:], steps)
        return Gaps(iterates[:, wanted], averages[:, 1:][:, wanted])

    def _engine(self, ensembles: list[Ensemble]) -> type[Chains]:
        if self._runs < BLOCK and not ensembles[0].training.unknown_to(KNOWN_TO_FEW_CHAINS):
            return FewChains
        return choose_engine("auto", ensembles)


def _climb(loop: Loop, ladders: list[Ladder]) -> None:
    """Try what the ladders want, in one simulation for all of them, until they want no more."""
    while True:
        wanted = [ladder.wanted() for ladder in ladders]
        if not any(wanted):
            return
        alphas = np.unique(np.concatenate(wanted))
        gaps = loop.try_out(alphas)
        for ladder, rungs in zip(ladders, wanted, strict=True):
            judged = gaps.of_average if ladder.average else gaps.of_iterate
            errors = _errors(judged).mean(axis=(1, 2))
            for rung in rungs:
                ladder.errors[rung] = errors[alphas.searchsorted(rung)]


def _best_plan(loop: Loop, ladder: Ladder) -> Plan:
    """For the last iterate alone."""
    _climb(loop, [ladder])
    alpha = ladder.best()
    return loop.plan(alpha, loop.measure([alpha], [loop.steps]).of_iterate[0, 0])


def _errors(gaps: Array) -> Array:
    return overflow_as_inf(np.vecdot(gaps, gaps))
