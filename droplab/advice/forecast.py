"""The excess error E‖X p (β_k - β̃)‖² / n of a run, with Y observed, and the worst of it to come.

It has two parts. The *bias* is the error of the mean path, and is cheap at any step. The *noise* is
what the variance about that path adds, and takes a march through the steps.

A run is judged by its worst error from a step on, so it gains nothing by ringing through zero.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, Integers
from droplab.theory.dynamics import Dynamics
from droplab.theory.long_run import LongRun
from droplab.theory.marching import March
from droplab.theory.trajectory import noise_variance, squaring_cost

LAST_STEP = 2**63 - 1  #: the largest that an integer holds
FLOOR_TOLERANCE = 1e-3  #: a search needs the floor to three digits only
#: The square of momentum's ringing falls by the factor e^-6 in this many times 1 / (1 - momentum).
RINGING_TIMES = 6

#: A look ahead takes in each step while the run may ring, up to this many, and then a few more that
#: are spread evenly over at least this share of the steps so far.
MOST_SINGLE_STEPS = 4096
SPREAD_STEPS = 33
LEAST_SHARE_AHEAD = 1 / 32
#: Shares by which an error must be larger to count as worse, and to count as rising at all.
WORSE_BY = 1e-4
RISING_BY = 1e-9
#: A search for the first good step overshoots by one step in this many, to be done sooner.
STEP_RESOLUTION = 512

#: An exact check takes this many of the worst steps, at a cost of at most so many steps of a march.
CHECKED_STEPS = 8
MOST_CHECKING_COST = 2000
#: Beyond this d, a step of a march is no longer Python's overhead, and its cost grows like d³.
CHEAP_UP_TO = 40


class Plan(NamedTuple):
    """A step size and a number of steps, and the excess error to expect of them."""

    alpha: float
    steps: float  #: inf if the goal is out of reach
    error: float
    noise: float = 0.0  #: the variance's part of the error at that very step
    error_se: float = 0.0  #: 0 unless the error was simulated


NO_PLAN = Plan(np.nan, np.inf, np.nan)


class Outlook(NamedTuple):
    """Some steps from one on, among which is the worst to come."""

    steps: Integers
    errors: Array


class ExcessError:
    """Its parts at any step size, for the last iterate or for the running average."""

    def __init__(self, dynamics: Dynamics, average: bool) -> None:
        self.dynamics = dynamics
        self.optimiser = dynamics.optimiser(average)
        self.long_run = LongRun(dynamics, tolerance=FLOOR_TOLERANCE)
        self.ringing_steps = int(RINGING_TIMES / (1 - self.optimiser.momentum))
        self._to_predictions = dynamics.quadratic.to_predictions
        self._costs = (self._to_predictions.T @ self._to_predictions).ravel()

    def bias(self, alphas: ArrayLike, steps: Integers) -> Array:
        """As (alpha, step)."""
        left = self.optimiser.mean_path(np.atleast_1d(alphas), steps).left
        misses = (left * self.dynamics.first_error) @ self._to_predictions.T
        return (misses**2).sum(axis=-1)

    def noise(self, alpha: float, steps: Integers) -> Array:
        variances = noise_variance(self.dynamics, self.optimiser, np.array([alpha]), steps)
        return self.of_variance(variances)[0]

    def exactly(self, alpha: float, steps: Integers) -> Array:
        return self.bias(alpha, steps)[0] + self.noise(alpha, steps)

    def lasting(self, alpha: float) -> float:
        """The prediction floor or, for the average, the limit of k times its noise."""
        alphas = np.array([alpha])
        variance = self.long_run.excess(alphas)
        if self.optimiser.average:
            variance = self.long_run.average_cov(alphas, variance)
        return self.of_variance(variance).item()

    def of_variance(self, variance: Array) -> Array:
        """The error that a variance makes, or each of a stack of them."""
        entries = variance.reshape(*variance.shape[:-2], -1)
        return np.maximum(entries @ self._costs, 0)

    def is_quick_to_find(self, step: int) -> bool:
        """Whether `exactly` reaches this step quickly, by marching or by squaring."""
        marching_cost = step * max(1, (self.dynamics.d / CHEAP_UP_TO) ** 3)
        return min(marching_cost, squaring_cost(self.optimiser, step)) <= MOST_CHECKING_COST


class Forecast:
    """At one constant step size. Its march goes on demand, with most care near `horizon`."""

    def __init__(self, error: ExcessError, alpha: float, horizon: int, fineness: int) -> None:
        self._error = error
        self._alpha = float(alpha)
        self._horizon = horizon
        self._lasting = error.lasting(alpha)
        self._floor = 0.0 if error.optimiser.average else self._lasting
        self._march = March(error.dynamics, error.optimiser)
        endless = 2 * (LAST_STEP + 1)  # a power of two, which any stride divides
        self._strides = self._march.roughly(alpha, endless, horizon, fineness)
        self._steps_reached = [0.0]
        self._noises_reached = [0.0]

    def first_below(self, goal: float, stop: float) -> float:
        """About the first step from which the error stays below the goal, if before `stop`."""
        step = self._horizon // 2
        while step < stop:
            outlook = self._outlook(step, harmless=goal)
            good = outlook.errors <= goal
            if good.all():
                return step
            too_soon = int(outlook.steps[~good][-1])
            step = too_soon + 1 + too_soon // STEP_RESOLUTION
        return np.inf

    def worst_from(self, step: int) -> float:
        """As the march's long strides show it."""
        return max(self._outlook(step, harmless=self._floor).errors.max(), self._floor)

    def plan(self, step: int) -> Plan:
        """To stop here. The worst steps' errors are found exactly, unless that takes long."""
        steps, errors = self._outlook(step, harmless=self._floor)
        worst_first = np.argsort(-errors, kind="stable")
        suspects = np.union1d(step, steps[worst_first[:CHECKED_STEPS]])
        if self._error.is_quick_to_find(int(suspects[-1])):
            errors = self._error.exactly(self._alpha, suspects)
        return Plan(self._alpha, step, max(errors.max(), self._floor), self.noise(step).item())

    def noise(self, steps: Integers | int) -> Array:
        """March on as far as needed, and interpolate between the strides."""
        while self._error.dynamics.noise and self._steps_reached[-1] < np.max(steps):
            self._steps_reached.append(float(next(self._strides)))
            self._noises_reached.append(float(self._error.of_variance(self._march.variance)))
        return np.asarray(np.interp(steps, self._steps_reached, self._noises_reached))

    def _outlook(self, first: int, harmless: float) -> Outlook:
        """Look ever further ahead, until no later error can be the worst and above `harmless`."""
        error = self._error
        singles = np.arange(min(error.ringing_steps, MOST_SINGLE_STEPS))
        span = error.ringing_steps + max(first * LEAST_SHARE_AHEAD, self._horizon - first)
        while True:
            spread = np.linspace(len(singles), span, SPREAD_STEPS)
            steps = ahead(first, np.concatenate([singles, spread]))
            bias = error.bias(self._alpha, steps)[0]
            errors = bias + self.noise(steps)
            if steps[-1] == LAST_STEP:
                return Outlook(steps, errors)
            # From here the bias only falls, and the noise tends to its lasting value.
            ceiling = bias[-1] + self._lasting / error.optimiser.count(steps[-1])
            may_get_worse = ceiling > (1 + WORSE_BY) * max(errors.max(), harmless)
            is_rising = len(errors) > 1 and errors[-1] > (1 + RISING_BY) * errors[-2]
            if not (may_get_worse or is_rising):
                return Outlook(steps, errors)
            span *= 2


def ahead(step: int, distances: Array) -> Integers:
    """The distinct whole steps that lie these distances ahead."""
    return np.unique([min(step + int(distance), LAST_STEP) for distance in distances])
