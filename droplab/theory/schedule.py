"""Which step size brings the excess prediction error below a goal in about the fewest steps."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from droplab.arguments import Array
from droplab.theory.long_run import LongRun
from droplab.theory.marching import march
from droplab.theory.schemes import Scheme
from droplab.theory.trajectory import mean_path

#: Every step up to 32, then 16 to each doubling. Striding between them gets the variance due to
#: the masks to a few parts in a thousand, for which the margin allows.
CHECKPOINTS = np.r_[0:16, (np.arange(16, 32) << np.arange(58)[:, None]).ravel()]
MARGIN = 0.99


class Schedule(NamedTuple):
    alpha: float
    steps: float  #: inf if the goal is out of reach


class Planner:
    """The error is E‖X p (β_k - β̃)‖² / n, with Y observed."""

    def __init__(self, scheme: Scheme, goal: float) -> None:
        self.scheme, self.long_run, self.goal = scheme, LongRun(scheme), MARGIN * goal
        self.weights = scheme.prediction_weights

    def last_iterate(self) -> Schedule:
        """A larger step is quicker, but its floor leaves less of the goal for the bias."""
        largest = self._largest_useful_step()
        alphas = largest * 0.95 ** np.arange(1, 60)
        floors = self._floor(largest) * alphas / largest
        return self._descend(alphas, floors, False, np.inf)

    def running_average(self, within: float) -> Schedule:
        """The quickest way by averaging, if that takes fewer than `within` steps."""
        alphas = self.long_run.alpha_critical * 0.7 ** np.arange(1, 9)
        # In the long run, k times the average's variance is KV + VK - V, with K = (αH)⁻¹.
        gain = np.nan_to_num(2 / (alphas[:, None, None] * self.scheme.curvatures) - 1, posinf=0)
        scales = np.tensordot(self.long_run.excess(alphas) * gain, self.weights)
        return self._descend(alphas, scales[:, None] / np.maximum(CHECKPOINTS, 1), True, within)

    def _descend(self, alphas: Array, long_run: Array, average: bool, within: float) -> Schedule:
        """Guess the best step size from its `long_run` variance, then try it and smaller ones.

        The guess leaves out the noise made on the way, which can only favour smaller steps.
        """
        guesses = [
            self._first_below(CHECKPOINTS, self._bias(alpha, CHECKPOINTS, average) + variance)
            for alpha, variance in zip(alphas, long_run, strict=True)
        ]
        best = Schedule(np.nan, np.inf)
        for alpha in alphas[np.argmin(guesses) :]:
            steps = self._steps_needed(alpha, average, min(within, best.steps))
            if steps < min(within, best.steps):
                best = Schedule(float(alpha), steps)
            elif best.steps < np.inf:
                break
            if best.steps <= 1.05 * min(guesses):
                break
        return best

    def _largest_useful_step(self) -> float:
        """The step size whose floor is the goal, unless instability comes first."""
        from scipy.optimize import brentq  # slow to import, and nothing else needs it

        top = 0.999 * self.long_run.alpha_critical
        if (floor := self._floor(top)) <= self.goal:
            return top
        # The floor grows at least in proportion to the step size, which brackets the answer.
        bottom = 0.5 * top * self.goal / floor
        excess = lambda log_alpha: np.log(self._floor(np.exp(log_alpha)) / self.goal)  # noqa: E731
        return float(np.exp(brentq(excess, np.log(bottom), np.log(top), xtol=0.005)))

    def _floor(self, alpha: float) -> float:
        return float(np.vdot(self.weights, self.long_run.excess(np.array([alpha]))[0]))

    def _bias(self, alpha: float, steps: Array, average: bool) -> Array:
        left, _ = mean_path(alpha * self.scheme.curvatures, steps[:, None], average)
        return (((left * self.scheme.first_error) @ self.scheme.to_predictions.T) ** 2).sum(axis=1)

    def _first_below(self, steps: Array, errors: Array) -> float:
        reached = steps[errors <= self.goal]
        return int(reached[0]) if reached.size else np.inf

    def _steps_needed(self, alpha: float, average: bool, within: float) -> float:
        checkpoints = CHECKPOINTS[: np.searchsorted(CHECKPOINTS, within) + 1]
        biases = self._bias(alpha, checkpoints, average)
        if biases.min() > self.goal:
            return np.inf
        previous = (0, 0.0)
        variances = self._variances(alpha, checkpoints, average)
        for k, bias, variance in zip(checkpoints, biases, variances, strict=False):
            if bias + variance <= self.goal:
                between = np.unique(np.r_[np.linspace(previous[0], k, 32).astype(int), k])
                noise = np.interp(between, [previous[0], k], [previous[1], variance])
                errors = self._bias(alpha, between, average) + noise
                return min(int(k), self._first_below(between, errors))
            previous = (k, variance)
        return np.inf

    def _variances(self, alpha: float, steps: Array, average: bool) -> Iterator[float]:
        if self.scheme.p == 1:
            return repeat(0.0)
        variances = march(self.scheme, alpha, map(int, steps), average, exact=False)
        return (float(np.vdot(self.weights, variance)) for variance in variances)
