"""Choose the step size that brings the excess error below a goal in about the fewest steps."""

from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import NO_PLAN, Plan, ahead
from droplab.advice.planner import Planner
from droplab.plumbing.arguments import Array, Integers

MOST_STEPS = 2**62
OCTAVES = np.append(0, 2 ** np.arange(63))  #: steps 0, 1, 2, 4, …, MOST_STEPS
#: The steps of a second look, as multiples of the first look's answer.
NEARBY = np.linspace(0.5, 2, 49)
#: A forecast this close to the guess confirms it, so no smaller step size can do much better.
AS_GUESSED = 1.05

#: The step sizes to try, as shares of the largest useful one. The last iterate's error hangs on its
#: step size, so its ladder is fine. The average's hardly does, so its ladder is coarse and long.
LADDER_OF_THE_ITERATE = 0.95 ** np.arange(1, 60)
LADDER_OF_THE_AVERAGE = 0.7 ** np.arange(1, 15)
#: The share of the critical step size up to which the floor is still quick to find.
NEARLY_CRITICAL = 0.999
#: The relative accuracy of the largest useful step size; a tenth of a rung of its ladder.
ACCURACY = 0.005


class Candidates(NamedTuple):
    alphas: Array  #: falling
    lasting: Array  #: roughly `ExcessError.lasting` of each


class Guess(NamedTuple):
    place: int  #: of the step size, among the candidates
    steps: int


def quickest(planner: Planner, goal: float, fewer_than: float = MOST_STEPS) -> Plan:
    """Guess the best step size from its lasting noise, then try it and smaller ones.

    The guess leaves out the noise made on the way, which can only favour smaller steps.
    """
    goal *= planner.care.margin
    if planner.optimiser.average:
        candidates = _candidates_for_the_average(planner)
    else:
        candidates = _candidates_for_the_iterate(planner, goal)
    guess = _guess(planner, candidates, goal)
    # A forecast starts to look at half of the guessed steps.
    if guess is None or guess.steps >= 2 * fewer_than:
        return NO_PLAN

    best = None
    fewest = fewer_than
    for alpha in candidates.alphas[guess.place :]:
        forecast = planner.forecast(alpha, guess.steps)
        steps = forecast.first_below(goal, stop=fewest)
        if steps < fewest:
            best = forecast
            fewest = steps
            if steps <= AS_GUESSED * guess.steps:
                break
        elif best:  # smaller step sizes have stopped paying
            break
    return best.plan(int(fewest)) if best else NO_PLAN


def _guess(planner: Planner, candidates: Candidates, goal: float) -> Guess | None:
    """First find the octave, and then the step within it or the next."""
    rough = _first_to_arrive(planner, candidates, goal, OCTAVES)
    if rough is None:
        return None
    # A few later octaves stay, to show whether the error rises again.
    later = OCTAVES[rough.steps <= OCTAVES][:4]
    nearby = np.union1d(ahead(0, rough.steps * NEARBY), later)
    return _first_to_arrive(planner, candidates, goal, nearby)


def _first_to_arrive(
    planner: Planner, candidates: Candidates, goal: float, steps: Integers
) -> Guess | None:
    """The first of these steps from which some candidate's guessed error stays below the goal."""
    noise = candidates.lasting[:, None] / planner.optimiser.count(steps)
    errors = planner.error.bias(candidates.alphas, steps) + noise
    worst_to_come = np.maximum.accumulate(errors[:, ::-1], axis=1)[:, ::-1]
    arrived = (worst_to_come <= goal).any(axis=0)
    if not arrived.any():
        return None
    first = arrived.argmax()
    return Guess(place=int(worst_to_come[:, first].argmin()), steps=int(steps[first]))


def _candidates_for_the_average(planner: Planner) -> Candidates:
    alphas = planner.printable(planner.critical * LADDER_OF_THE_AVERAGE)[::-1]
    # Three solves place the curve, since its reciprocal is close to linear in α.
    solved = alphas[[-1, 1, 0]]
    lasting = np.array([planner.error.lasting(alpha) for alpha in solved])
    return Candidates(alphas, 1 / np.interp(alphas, solved, 1 / lasting))


def _candidates_for_the_iterate(planner: Planner, goal: float) -> Candidates:
    largest = _largest_useful_step(planner, goal)
    alphas = planner.printable(largest * LADDER_OF_THE_ITERATE)[::-1]
    # The floor is close to proportional to α.
    return Candidates(alphas, planner.error.lasting(largest) * alphas / largest)


def _largest_useful_step(planner: Planner, goal: float) -> float:
    """The step size whose floor is the goal, unless instability comes first."""
    from scipy.optimize import brentq  # slow to import

    top = NEARLY_CRITICAL * planner.critical
    if planner.floor_slope:
        top = min(top, goal / planner.floor_slope)
    floor = planner.error.lasting(top)
    if floor <= (1 + ACCURACY) * goal:
        return top

    def log_floor_over_goal(log_alpha: float) -> float:
        return float(np.log(planner.error.lasting(np.exp(log_alpha)) / goal))

    # The floor falls at least in proportion to α, so here it is safely under the goal.
    bottom = 0.9 * top * goal / floor
    return float(np.exp(brentq(log_floor_over_goal, np.log(bottom), np.log(top), xtol=ACCURACY)))
