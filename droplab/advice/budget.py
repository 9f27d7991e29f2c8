"""Choose the step size that leaves the least excess error after a given number of steps."""

from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import ExcessError, Forecast, Plan, ahead
from droplab.advice.planner import CAREFUL, Planner
from droplab.plumbing.arguments import Array
from droplab.theory.dynamics import Dynamics

#: Of the critical step size. Rounding to three digits then stays under 0.99 of it.
LARGEST_SHARE = 0.985
#: The search goes down to a step size at which the run has made about this much of its way.
LEAST_PROGRESS = 1e-3
#: A run may still ring if its budget is under this many ringing times. Its envelope then shows in
#: this many steps after the last.
RINGS_WITHIN = 10
ENVELOPE_STEPS = 16
TINY = 1e-300  #: stands for an error of 0, which has no logarithm
LOG_ROUNDING = 1e-9  #: of the logarithm of an error
#: Between two tried step sizes, corrections that differ by more than this many spacings could hide
#: a better one. The next try is then halfway, but at most this many places from the best.
DOUBTFUL_SPACINGS = 5
FARTHEST_TRY = 8


class Guesses(NamedTuple):
    alphas: Array  #: stable, and rising
    errors: Array  #: roughly, after the budget's steps


def best_by(planner: Planner, steps: int) -> Plan:
    """Find the error at the best guess, correct the guesses by how far out it was, and repeat."""
    guessed = guesses(planner, steps)
    scheduled = planner.optimiser.sgd.schedule is not None
    errors = np.full(len(guessed.alphas), np.inf)  # until tried
    forecasts: dict[int, Forecast] = {}
    place: int | None = int(guessed.errors.argmin())
    while place is not None:
        alpha = guessed.alphas[place]
        if scheduled:  # a schedule ends with the budget, so no worse step is to come
            errors[place] = planner.error.exactly(alpha, np.array([steps])).item()
        else:
            forecasts[place] = planner.forecast(alpha, steps)
            errors[place] = forecasts[place].worst_from(steps)
        place = _next_to_try(planner, guessed.errors, errors)

    best = int(errors.argmin())
    if not scheduled:
        return forecasts[best].plan(steps)
    bias = planner.error.bias(guessed.alphas[best], np.array([steps])).item()
    return Plan(guessed.alphas[best], steps, errors[best], noise=errors[best] - bias)


def undropped_noise(planner: Planner, plan: Plan) -> float:
    """What the batches add to the error of the same loop and learning rate without dropout."""
    quadratic = planner.dynamics.quadratic
    if quadratic.p == 1:
        return plan.noise
    steps = int(plan.steps)
    alpha = plan.alpha * quadratic.p**2  # at p = 1, this is the same learning rate
    error = ExcessError(Dynamics(quadratic.problem, planner.dynamics.training, 1), average=False)
    if planner.optimiser.sgd.schedule:
        return error.noise(alpha, np.array([steps])).item()
    return Forecast(error, alpha, steps, planner.care.fineness).noise(steps).item()


def guesses(planner: Planner, steps: int) -> Guesses:
    """The exact bias of each step size, plus a noise that takes no march."""
    sgd = planner.optimiser.sgd
    peak = sgd.multipliers(0, steps).max() if sgd.schedule else 1.0
    top = LARGEST_SHARE * planner.critical / peak
    just_arrives = planner.optimiser.alpha_mean * (1 - sgd.momentum) / peak / steps
    bottom = LEAST_PROGRESS * min(top, just_arrives)
    logarithms = np.arange(np.log(top), np.log(bottom), -planner.care.spacing)
    alphas = planner.printable(np.exp(logarithms))

    judged_steps = ahead(steps, _distances_to_judge(planner, steps))
    bias = planner.error.bias(alphas, judged_steps).max(axis=1)
    noise = planner.floor_slope * alphas * peak
    if planner.optimiser.average:
        noise = np.minimum(noise, planner.error.lasting(bottom * peak) / steps)
    noise /= 1 - alphas * peak / planner.critical  # it has a pole at the critical step size
    return Guesses(alphas, np.maximum(bias + noise, TINY))


def _distances_to_judge(planner: Planner, steps: int) -> Array:
    """From the last step: 0 and, if the run may still ring, a few that show its envelope."""
    sgd = planner.optimiser.sgd
    ringing = planner.error.ringing_steps
    if sgd.momentum and not sgd.schedule and steps < RINGS_WITHIN * ringing:
        return np.append(0, np.geomspace(1, ringing / 2, ENVELOPE_STEPS))
    return np.zeros(1)


def _next_to_try(planner: Planner, guessed: Array, errors: Array) -> int | None:
    """The best corrected guess, or else a place beside the best error where that is unsure."""
    tried = np.flatnonzero(errors < np.inf)
    corrections = np.log(np.maximum(errors[tried], TINY)) - np.log(guessed[tried])
    corrected = np.log(guessed) + np.interp(np.arange(len(errors)), tried, corrections)
    to_beat = np.log(max(planner.care.margin * errors.min(), TINY)) - LOG_ROUNDING
    if corrected.min() < to_beat:
        return int(corrected.argmin())

    # Below and above the best: how far the next tried place is, and how the correction changes.
    # With none on a side, a careful search doubts it, and a hasty one trusts the plain guess there.
    best = int(errors[tried].argmin())
    sides = slice(best, best + 2)
    beyond = np.inf if planner.care is CAREFUL else 0.0
    gaps = np.diff(tried, prepend=-1, append=len(errors))[sides]
    doubts = np.abs(np.diff(corrections, prepend=beyond, append=beyond))[sides]
    doubts[gaps == 1] = 0  # no place lies between
    if doubts.max() < DOUBTFUL_SPACINGS * planner.care.spacing:
        return None
    below, above = np.minimum(gaps // 2, FARTHEST_TRY)
    if doubts.argmax() == 0:
        return int(tried[best] - below)
    return int(tried[best] + above)
