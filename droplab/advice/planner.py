"""Choose the step size: to reach a goal in the fewest steps, or to do the most with a budget.

The error's bias is cheap to find at any step size. Its variance takes a march, so each search
guesses that first and then corrects itself. Only learning rates of three digits are ever tried.
"""

from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import NO_PLAN, ExcessError, Forecast, Plan, ahead
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import Array, Integers
from droplab.theory.dynamics import Dynamics

CAREFUL_UP_TO = 40


class Care(NamedTuple):
    fineness: int  #: strides for each doubling of the steps
    margin: float  #: the share of the goal to aim for, which allows for their error
    spacing: float  #: between the logarithms of the step sizes tried on a budget


CAREFUL, HASTY = Care(64, 0.99, 0.025), Care(8, 0.97, 0.08)


class Planner:
    """For the last iterate, or for the running average."""

    def __init__(self, dynamics: Dynamics, average: bool) -> None:
        self.error = ExcessError(dynamics, average)
        self.optimiser, self.critical = self.error.optimiser, self.error.long_run.alpha_critical
        self.care = CAREFUL if dynamics.d <= CAREFUL_UP_TO else HASTY
        #: Of the floor against the step size, at zero. It only gets steeper.
        self._slope = float(self.error.of(self.error.long_run.first_slope()))
        _, self._to_lr = to_framework(dynamics.quadratic.p, 1.0, dynamics.quadratic.problem.n)

    def quickest(self, goal: float, within: float = 2**62) -> Plan:
        """Guess the best step size from its lasting variance, then try it and smaller ones.

        The guess leaves out the noise made on the way, which can only favour smaller steps.
        """
        goal *= self.care.margin
        alphas, lasting = self._candidates(goal)
        steps = np.r_[0, 2 ** np.arange(63)]
        for _ in range(2):  # first the octave, then the step within it or the next
            errors = self.error.bias(alphas, steps) + lasting[:, None] / self.optimiser.count(steps)
            worst = np.maximum.accumulate(errors[:, ::-1], axis=1)[:, ::-1]
            if not (worst <= goal).any():
                return NO_PLAN
            slot = int((worst <= goal).any(axis=0).argmax())
            soonest, choice = int(steps[slot]), int(worst[:, slot].argmin())
            steps = np.union1d(ahead(0, soonest * np.linspace(0.5, 2, 49)), steps[slot : slot + 4])
        best = None
        for alpha in alphas[choice:] if soonest < 2 * within else ():
            forecast = Forecast(self.error, alpha, soonest, self.care.fineness)
            if (step := forecast.first_below(goal, within)) < within:
                best, within = forecast, step
            if best and (best is not forecast or within <= 1.05 * soonest):
                break
        return best.plan(int(within), check=True) if best else NO_PLAN

    def best_by(self, steps: int) -> Plan:
        """March at the best guess, correct the guesses by how far out it was, and repeat."""
        alphas, guesses = self.guesses(steps)
        errors, forecasts = np.full(len(alphas), np.inf), {}
        place: int | None = int(guesses.argmin())
        while place is not None:
            if self.optimiser.sgd.schedule:  # which ends with the budget
                errors[place] = self.error.exactly(alphas[place], np.array([steps])).item()
            else:
                forecasts[place] = Forecast(self.error, alphas[place], steps, self.care.fineness)
                errors[place] = forecasts[place].plan(steps).error
            place = self._worth_trying(guesses, errors)
        best = int(errors.argmin())
        if forecasts:
            return forecasts[best].plan(steps, check=True)
        bias = self.error.bias(alphas[best], np.array([steps])).item()
        return Plan(alphas[best], steps, errors[best], errors[best] - bias)

    def undropped_noise(self, plan: Plan) -> float:
        """What the batches add to the error of the same loop and learning rate without dropout."""
        run, steps = self.error.dynamics, int(plan.steps)
        if run.quadratic.p == 1:
            return plan.noise
        alpha = plan.alpha * run.quadratic.p**2
        error = ExcessError(Dynamics(run.quadratic.problem, run.training, 1), average=False)
        if self.optimiser.sgd.schedule:
            return error.noise(alpha, np.array([steps])).item()
        return Forecast(error, alpha, steps, self.care.fineness).noise(steps).item()

    def guesses(self, steps: int) -> tuple[Array, Array]:
        """Rising stable step sizes, and roughly the error of each on this budget."""
        sgd = self.optimiser.sgd
        peak = sgd.multipliers(0, steps).max() if sgd.schedule else 1.0
        top = 0.985 * self.critical / peak
        # Far below this a run has hardly moved by the end.
        bottom = min(top, self.optimiser.alpha_mean * (1 - sgd.momentum) / peak / steps) / 1000
        alphas = self.printable(np.exp(np.arange(np.log(top), np.log(bottom), -self.care.spacing)))
        later = np.zeros(1)
        if sgd.momentum and not sgd.schedule and steps < 10 * self.error.memory:
            # The run may still ring, and these few steps show its envelope.
            later = np.r_[0, np.geomspace(1, self.error.memory / 2, 16)]
        bias = self.error.bias(alphas, ahead(steps, later)).max(axis=1)
        variance = self._slope * alphas * peak
        if self.optimiser.average:
            variance = np.minimum(variance, self.error.lasting(bottom * peak) / steps)
        return alphas, np.maximum(bias + variance / (1 - alphas * peak / self.critical), 1e-300)

    def printable(self, alphas: Array) -> Array:
        """The nearest step sizes whose learning rates have three digits, in rising order."""
        return np.unique([float(f"{self._to_lr * alpha:.3g}") for alpha in alphas]) / self._to_lr

    def _worth_trying(self, guesses: Array, errors: Array) -> int | None:
        """The best corrected guess, or else a place beside the best error where that is unsure."""
        known: Integers = np.flatnonzero(errors < np.inf)
        surprise = np.log(np.maximum(errors[known], 1e-300)) - np.log(guesses[known])
        corrected = np.log(guesses) + np.interp(np.arange(len(errors)), known, surprise)
        if corrected.min() < np.log(max(self.care.margin * errors.min(), 1e-300)) - 1e-9:
            return int(corrected.argmin())
        at = int(errors[known].argmin())
        # On each side, how far the next known place is, and how much the correction changes.
        gaps = np.diff(np.r_[-1, known, len(errors)])[at : at + 2]
        beyond = np.inf if self.care is CAREFUL else 0.0
        doubts = np.abs(np.diff(np.r_[beyond, surprise, beyond]))[at : at + 2]
        doubts[gaps == 1] = 0
        if doubts.max() < 5 * self.care.spacing:
            return None
        side = int(doubts.argmax())
        return int(known[at] + (2 * side - 1) * min(gaps[side] // 2, 8))

    def _candidates(self, goal: float) -> tuple[Array, Array]:
        """Falling step sizes, and roughly the lasting variance of each."""
        if self.optimiser.average:
            alphas = self.printable(self.critical * 0.7 ** np.arange(1, 15))[::-1]
            # Three solves place the curve: the reciprocal is close to linear in α.
            tried = alphas[[-1, 1, 0]]
            scales = np.array([self.error.lasting(alpha) for alpha in tried])
            return alphas, 1 / np.interp(alphas, tried, 1 / scales)
        largest = self._largest_useful_step(goal)
        alphas = self.printable(largest * 0.95 ** np.arange(1, 60))[::-1]
        return alphas, self.error.lasting(largest) * alphas / largest

    def _largest_useful_step(self, goal: float) -> float:
        """The step size whose floor is the goal, unless instability comes first."""
        from scipy.optimize import brentq  # slow to import

        top = min(0.999 * self.critical, goal / self._slope if self._slope else np.inf)
        if (floor := self.error.lasting(top)) <= 1.005 * goal:
            return top

        def excess(log_alpha: float) -> float:
            return float(np.log(self.error.lasting(np.exp(log_alpha)) / goal))

        bottom = 0.9 * top * goal / floor
        return float(np.exp(brentq(excess, np.log(bottom), np.log(top), xtol=0.005)))
