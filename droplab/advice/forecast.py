"""The excess error E‖X p (β_k - β̃)‖² / n of a run, with Y observed, and the worst of it to come.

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

LAST_STEP = 2**63 - 1


class Plan(NamedTuple):
    alpha: float
    steps: float  #: inf if the goal is out of reach
    error: float
    noise: float = 0.0  #: the variance's part of the error at that very step
    error_se: float = 0.0


NO_PLAN = Plan(np.nan, np.inf, np.nan)


class ExcessError:
    """Its parts at any step size, for the last iterate or for the running average."""

    def __init__(self, dynamics: Dynamics, average: bool) -> None:
        self.dynamics, self.optimiser = dynamics, dynamics.optimiser(average)
        self.long_run = LongRun(dynamics, tolerance=1e-3)
        self._root = dynamics.quadratic.to_predictions
        self._weights = (self._root.T @ self._root).ravel()
        #: Steps in which ringing, whose square falls by the momentum at each, all but dies.
        self.memory = int(6 / (1 - self.optimiser.momentum))

    def bias(self, alphas: ArrayLike, steps: Integers) -> Array:
        left, _ = self.optimiser.mean_path(np.atleast_1d(alphas), steps)
        return (((left * self.dynamics.first_error) @ self._root.T) ** 2).sum(axis=-1)

    def of(self, variance: Array) -> Array:
        """The error that a variance makes, or each of a stack of them."""
        return np.maximum(variance.reshape(*variance.shape[:-2], -1) @ self._weights, 0)

    def exactly(self, alpha: float, steps: Integers) -> Array:
        return self.bias(alpha, steps)[0] + self.noise(alpha, steps)

    def noise(self, alpha: float, steps: Integers) -> Array:
        return self.of(noise_variance(self.dynamics, self.optimiser, np.array([alpha]), steps))[0]

    def lasting(self, alpha: float) -> float:
        """The floor, or the limit of k times the variance of the average."""
        alphas = np.array([alpha])
        variance = self.long_run.excess(alphas)
        if self.optimiser.average:
            variance = self.long_run.average_cov(alphas, variance)
        return self.of(variance).item()


class Forecast:
    """At one constant step size. Its march goes on demand, with most care near `horizon`."""

    def __init__(self, error: ExcessError, alpha: float, horizon: int, fineness: int) -> None:
        self._error, self._alpha, self._lasting = error, float(alpha), error.lasting(alpha)
        self._floor = 0.0 if error.optimiser.average else self._lasting
        self._horizon = horizon
        self._march = March(error.dynamics, error.optimiser)
        self._strides = self._march.roughly(alpha, 2 * (LAST_STEP + 1), horizon, fineness)
        self._reached, self._variances = [0.0], [0.0]

    def first_below(self, goal: float, stop: float) -> float:
        """About the first step from which the error stays below the goal, if before `stop`."""
        step = self._horizon // 2
        while step < stop:
            steps, errors = self._onwards(step, goal)
            if errors.max() <= goal:
                return step
            too_soon = int(steps[~(errors <= goal)][-1])
            step = too_soon + 1 + too_soon // 512
        return np.inf

    def plan(self, step: int, check: bool = False) -> Plan:
        """To stop here. `check` finds the worst steps' errors exactly, unless that takes long."""
        steps, errors = self._onwards(step, self._floor)
        suspects = np.union1d(step, steps[np.argsort(-errors, kind="stable")[:8]])
        last, error = int(suspects[-1]), self._error
        marching = last * max(1, (error.dynamics.d / 40) ** 3)
        if check and min(marching, squaring_cost(error.optimiser, last)) <= 2000:
            errors = error.exactly(self._alpha, suspects)
        return Plan(self._alpha, step, max(errors.max(), self._floor), self.noise(step).item())

    def _onwards(self, first: int, harmless: float) -> tuple[Integers, Array]:
        """Steps from `first` on and their errors, until no later one can be worse and harmful."""
        optimiser = self._error.optimiser
        span = self._error.memory + max(first / 32, self._horizon - first)
        while True:
            each = np.arange(min(self._error.memory, 4096))
            steps = ahead(first, np.r_[each, np.linspace(len(each), span, 33)])
            bias, variance = self._error.bias(self._alpha, steps)[0], self.noise(steps)
            errors = bias + variance
            worst = 1.0001 * max(errors.max(), harmless)
            ceiling = bias[-1] + self._lasting / optimiser.count(steps[-1])
            rising = errors[-1] > errors[max(len(errors) - 2, 0)] * (1 + 1e-9)
            if steps[-1] == LAST_STEP or not (rising or ceiling > worst):
                return steps, errors
            span *= 2

    def noise(self, steps: Integers | int) -> Array:
        while self._error.dynamics.noise and self._reached[-1] < np.max(steps):
            self._reached.append(float(next(self._strides)))
            self._variances.append(float(self._error.of(self._march.variance)))
        return np.asarray(np.interp(steps, self._reached, self._variances))


def ahead(step: int, distances: Array) -> Integers:
    """The distinct whole steps that lie these distances ahead."""
    return np.unique([min(step + int(distance), LAST_STEP) for distance in distances])
