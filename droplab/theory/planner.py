"""Choose the step size: to reach a goal in the fewest steps, or to do the most with a budget.

The error is E‖X p (β_k - β̃)‖² / n, with Y observed. Its bias is cheap to find at any step size.
Its variance takes a march, so each search guesses that first and then corrects itself.
"""

from typing import NamedTuple

import numpy as np

from droplab.arguments import Array, Integers
from droplab.theory.dynamics import Dynamics
from droplab.theory.long_run import LongRun
from droplab.theory.marching import March
from droplab.theory.trajectory import noise_variance, squaring_cost

MOST_STEPS = 2**62
#: Of the critical step size, so that a learning rate rounded to three digits is still stable.
LARGEST_SHARE = 0.99
CAREFUL_UP_TO = 40


class Care(NamedTuple):
    fineness: int  #: strides for each doubling of the steps
    margin: float  #: the share of the goal to aim for, which allows for their error
    spacing: float  #: between the logarithms of the step sizes tried on a budget


CAREFUL, HASTY = Care(64, 0.99, 0.025), Care(8, 0.97, 0.08)


class Plan(NamedTuple):
    alpha: float
    steps: float  #: inf if the goal is out of reach
    error: float


NO_PLAN = Plan(np.nan, np.inf, np.nan)


class Planner:
    """For the last iterate, or for the running average."""

    def __init__(self, dynamics: Dynamics, average: bool) -> None:
        self.dynamics, self.optimiser = dynamics, dynamics.optimiser(average)
        self.long_run = LongRun(dynamics, tolerance=1e-3)
        self.root = dynamics.quadratic.to_predictions
        self.weights = self.root.T @ self.root
        self.care = CAREFUL if dynamics.d <= CAREFUL_UP_TO else HASTY

    def quickest(self, goal: float, within: float = np.inf) -> Plan:
        """Guess the best step size from its lasting variance, then try it and smaller ones.

        The guess leaves out the noise made on the way, which can only favour smaller steps.
        """
        goal *= self.care.margin
        alphas, lasting = self._candidates(goal)
        steps = np.r_[0, 2 ** np.arange(MOST_STEPS.bit_length())]
        for _ in range(2):  # first the octave, then the step within it
            variances = lasting[:, None] / self.optimiser.count(steps)
            errors = self._bias(alphas, steps) + variances
            if not (reached := (errors <= goal).any(axis=0)).any():
                return NO_PLAN
            slot = int(reached.argmax())
            soonest, choice = int(steps[slot]), int(np.nanargmin(errors[:, slot]))
            steps = _between(soonest // 2, soonest)
        best = NO_PLAN
        for alpha in alphas[choice:] if soonest < 2 * within else ():
            plan = self._reach(alpha, goal, soonest, int(min(within, best.steps, MOST_STEPS)))
            if plan.steps < min(within, best.steps):
                best = plan
            elif best.steps < np.inf:
                break
            if best.steps <= 1.05 * soonest:
                break
        return best

    def best_by(self, steps: int) -> Plan:
        """March at the best step size on a curve through the variances found so far, and repeat."""
        sgd = self.optimiser.sgd
        peak = sgd.multipliers(0, steps).max() if sgd.schedule else 1.0
        top = LARGEST_SHARE * self.long_run.alpha_critical / peak
        # Far below this a run has hardly moved by the end.
        bottom = min(top, self.long_run.alpha_mean * (1 - sgd.momentum) / peak / steps) / 1000
        logs = np.arange(np.log(top), np.log(bottom), -self.care.spacing)[::-1]
        bias = self._bias(np.exp(logs), np.array([steps]))[:, 0]
        trend = logs * (not self.optimiser.average)  # the last iterate's floor goes with α
        found: dict[int, float] = {}
        place: int | None = int(np.searchsorted(logs, np.log(top / 2)))
        while place is not None:
            found[place] = max(self._variance(np.exp(logs[place]), steps), 1e-300)
            known = np.array(sorted(found))
            level = np.log([found[each] for each in known]) - trend[known]
            variances = np.exp(_curve(known, level, len(logs)) + trend)
            errors = bias + variances
            place, best = int(errors.argmin()), int(known[errors[known].argmin()])
            if self.care is HASTY and not errors[place] < HASTY.margin * errors[best]:
                break
            if place in found:
                place = _doubtful(variances / errors[best], known, best)
        return Plan(float(np.exp(logs[best])), steps, bias[best] + found[best])

    def checked(self, plan: Plan) -> Plan:
        """The plan with its exact error, unless that would take long."""
        steps, alphas = np.array([int(plan.steps)]), np.array([plan.alpha])
        marching = plan.steps * max(1, (self.dynamics.d / 40) ** 3)
        cost = min(marching, squaring_cost(self.optimiser, int(plan.steps)))
        if self.optimiser.sgd.schedule or cost > 2000:  # a schedule's error is exact already
            return plan
        variance = noise_variance(self.dynamics, self.optimiser, alphas, steps)
        return plan._replace(
            error=self._bias(alphas, steps).item() + np.vdot(self.weights, variance)
        )

    def _candidates(self, goal: float) -> tuple[Array, Array]:
        """Falling step sizes, and the floor of each, or k times the variance of its average."""
        run = self.long_run
        if self.optimiser.average:
            alphas = run.alpha_critical * 0.7 ** np.arange(1, 9)
            # Three solves place the curve: the reciprocal is close to linear in α.
            tried = alphas[[-1, 1, 0]]
            scales = np.tensordot(run.average_cov(tried, run.excess(tried)), self.weights)
            return alphas, 1 / np.interp(alphas, tried, 1 / scales)
        largest = self._largest_useful_step(goal)
        alphas = largest * 0.95 ** np.arange(1, 60)
        return alphas, self._floor(largest) * alphas / largest

    def _largest_useful_step(self, goal: float) -> float:
        """The step size whose floor is the goal, unless instability comes first."""
        from scipy.optimize import brentq  # slow to import

        top = 0.999 * self.long_run.alpha_critical
        # The floor grows at least in proportion to the step size, from this slope at zero.
        slope = np.vdot(self.weights, self.long_run.first_slope())
        top = min(top, goal / slope) if slope > 0 else top
        if (floor := self._floor(top)) <= 1.005 * goal:
            return top
        excess = lambda log_alpha: np.log(self._floor(np.exp(log_alpha)) / goal)  # noqa: E731
        bottom = 0.9 * top * goal / floor
        return float(np.exp(brentq(excess, np.log(bottom), np.log(top), xtol=0.005)))

    def _floor(self, alpha: float) -> float:
        return float(np.vdot(self.weights, self.long_run.excess(np.array([alpha]))[0]))

    def _bias(self, alphas: Array, steps: Integers) -> Array:
        left, _ = self.optimiser.mean_path(alphas, steps)
        return (((left * self.dynamics.first_error) @ self.root.T) ** 2).sum(axis=-1)

    def _variance(self, alpha: float, steps: int) -> float:
        if not self.dynamics.noise:
            return 0.0
        march = March(self.dynamics, self.optimiser)
        if self.optimiser.sgd.schedule:
            list(march.exactly(alpha, np.array([steps])))
        else:
            list(march.roughly(alpha, steps, steps, self.care.fineness))
        return float(np.vdot(self.weights, march.variance))

    def _reach(self, alpha: float, goal: float, soonest: int, within: int) -> Plan:
        """The first step, up to about `within`, at which the error is below the goal."""
        march, before = March(self.dynamics, self.optimiser), (0, 0.0)
        for k in march.roughly(alpha, MOST_STEPS, soonest, self.care.fineness):
            variance = float(np.vdot(self.weights, march.variance))
            if variance <= goal and 2 * k >= soonest:
                steps = _between(before[0], k, 9)
                errors = self._bias(np.array([alpha]), steps)[0]
                errors += np.interp(steps, [before[0], k], [before[1], variance])
                for slot in np.flatnonzero(errors <= goal):
                    return Plan(float(alpha), int(steps[slot]), errors[slot])
            if k >= within:
                break
            before = k, variance
        return NO_PLAN


def _curve(known: Integers, values: Array, length: int) -> Array:
    """Smoothly through the known places, since chords would hide a dip; and level beyond them."""
    from scipy.interpolate import pchip_interpolate  # slow to import

    places = np.arange(length).clip(known[0], known[-1])
    return pchip_interpolate(known, values, places) if len(known) > 1 else values.repeat(length)


def _doubtful(shares: Array, known: Integers, best: int) -> int | None:
    """A place beside the best where the curve is no guide, as it runs far or steeply from there."""
    at = int(np.searchsorted(known, best))
    slope = np.abs(np.diff(shares[max(best - 1, 0) : best + 2])).max()
    # To the next known place on each side; an end of the range is twice as far, to be halved.
    gaps = np.diff(np.r_[-known[0], known, 2 * len(shares) - 2 - known[-1]])[at : at + 2]
    gap, side = int(gaps.max()), 2 * int(gaps.argmax()) - 1
    return best + side * min(gap // 2, 8) if gap > 12 or (gap > 1 and gap * slope > 0.2) else None


def _between(first: int, last: int, count: int = 33) -> Integers:
    return np.unique([first + (last - first) * part // (count - 1) for part in range(count)])
