"""Choose the step size for reshuffled epochs, which have no exact theory, by simulating them."""

import warnings
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import Plan
from droplab.advice.planner import Planner
from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import Progress
from droplab.plumbing.streams import BLOCK
from droplab.results.simulated import simulate
from droplab.theory.dynamics import Dynamics
from droplab.training import SGD

#: Steps × batch × features × seeds that a measurement may always spend.
_WORK, _MOST_SEEDS = 2**24, 4 * BLOCK


class Epochs(NamedTuple):
    last: Plan
    averaged: Plan
    worst: float  #: the largest mean error in the last epoch of `last`
    without_short_batch: Plan | None  #: only if that batch is under half of the others


class Ladder:
    """Step sizes around the theory's guess, which go on up or down until the best is inside."""

    def __init__(self, fresh: Dynamics, steps: int, average: bool) -> None:
        self._planner = Planner(fresh, average)
        self._range, guesses = self._planner.guesses(steps)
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


def simulated_plans(fresh: Dynamics, sgd: SGD, masks: object, steps: int) -> Epochs:
    """`fresh` is the same training with fresh batches, whose theory gives the first guess."""
    with Progress("simulating epochs") as progress:
        ladders = [Ladder(fresh, steps, average) for average in (False, True)]
        (last, averaged), worst = _plans(ladders, fresh, sgd, masks, steps, progress)
        even = None
        if not sgd.drop_last and 0 < fresh.quadratic.problem.n % sgd.batch < sgd.batch / 2:
            ladders, sgd = [Ladder(fresh, steps, average=False)], replace(sgd, drop_last=True)
            (even,), _ = _plans(ladders, fresh, sgd, masks, steps, progress)
    return Epochs(last, averaged, worst, even)


def _plans(
    ladders: list[Ladder], fresh: Dynamics, sgd: SGD, masks: object, steps: int, progress: Progress
) -> tuple[list[Plan], float]:
    """The iterate's plan, the average's if it has a ladder too, and `Epochs.worst`."""
    quadratic, problem = fresh.quadratic, fresh.quadratic.problem
    root = quadratic.basis @ quadratic.to_predictions.T
    # A run's error is a sum over the directions of X, so with many of them few runs are needed.
    needed = np.clip(3200 // quadratic.design.rank, 8, BLOCK)
    affordable = _WORK // (steps * sgd.batch * problem.d * BLOCK) * BLOCK
    count = int(np.clip(affordable, needed, _MOST_SEEDS))
    train = partial(simulate, scheme=fresh.training.scheme, optimizer=sgd, masks=masks)

    def errors(alphas: Array, last_steps: int, seeds: range) -> Array:
        """Of the iterate and of the average, each as (alpha, step, seed), from the same runs."""
        kept = np.arange(max(steps - last_steps, 0), steps + 1)
        with warnings.catch_warnings(action="ignore"):  # advise gives the same one, once
            run = train(problem, quadratic.p, alphas, kept, seeds, average=True)
        progress.advance()
        averages = (run.beta.values - quadratic.target) @ root
        iterates = np.diff(averages * kept[:, None, None], axis=1)
        squares = np.array([np.vecdot(each, each) for each in (iterates, averages[:, 1:])])
        return np.where(np.isnan(squares), np.inf, squares)

    while any(wanted := [ladder.wanted() for ladder in ladders]):
        alphas = np.unique(np.concatenate(wanted))
        means = errors(alphas, 1, range(_MOST_SEEDS, _MOST_SEEDS + count // 4)).mean(axis=(2, 3))
        for ladder, own, row in zip(ladders, wanted, means, strict=False):
            ladder.errors |= zip(own, row[alphas.searchsorted(own)], strict=True)
    chosen = [ladder.best() for ladder in ladders]
    alphas, places = np.unique(chosen, return_inverse=True)
    epoch = problem.n // sgd.batch if sgd.drop_last else -(-problem.n // sgd.batch)
    runs = errors(alphas, epoch, range(count))[np.arange(len(places)), places]
    plans = [
        Plan(alpha, steps, run[-1].mean(), run[-1].std(ddof=1) / np.sqrt(count))
        for alpha, run in zip(chosen, runs, strict=True)
    ]
    return plans, runs[0].mean(axis=1).max()
