"""Plan a run at a given p, for the last iterate and for the running average."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from droplab.advice.budget import best_by, undropped_noise
from droplab.advice.cautions import cause_of_slowness
from droplab.advice.epochs import Epochs, reshuffles, simulated_plans, with_fresh_batches
from droplab.advice.fits import ROUNDING, Fits
from droplab.advice.folds import DECISIVE, Verdict, judge
from droplab.advice.forecast import NO_PLAN, Plan
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.advice.planner import Planner
from droplab.advice.tolerance import quickest
from droplab.problem import Problem
from droplab.theory.dynamics import Dynamics
from droplab.training import Training

#: Nobody will take more steps than this, so a longer plan says first why it is so long.
MOST_PRACTICAL_STEPS = 10**9
#: On a budget, averaging is worth its trouble only below this share of the last iterate's error.
WORTH_AVERAGING = 0.99


class Plans(NamedTuple):
    last: Plan
    averaged: Plan  #: NO_PLAN unless averaging helps
    critical: float  #: the step size from which the variance diverges, with fresh batches
    why_slow: str = ""  #: only for a tolerance, and a plan that is too long to follow
    verdict: Verdict | None = None  #: only for a budget
    epochs: Epochs | None = None  #: only for a budget of reshuffled epochs

    @property
    def averaging_helps(self) -> bool:
        return self.averaged is not NO_PLAN


def for_tolerance(problem: Problem, training: Training, fits: Fits, tolerance: float) -> Plans:
    """The fewest steps that bring the excess error below this share of the fit's own error."""
    dynamics = _fresh_dynamics(problem, training, fits.p)
    goal = tolerance * _yardstick(problem, fits)
    plain = Planner(dynamics, average=False)
    last = quickest(plain, goal)
    if last is NO_PLAN:
        raise ValueError(
            f"{cause_of_slowness(dynamics, goal)} As it is, no step size reaches "
            f"tolerance={tolerance:g} within 10^18 steps."
        )
    averaged = quickest(Planner(dynamics, average=True), goal, fewer_than=last.steps)
    why_slow = cause_of_slowness(dynamics, goal) if last.steps > MOST_PRACTICAL_STEPS else ""
    return Plans(last, averaged, plain.critical, why_slow=why_slow)


def for_budget(
    problem: Problem, training: Training, fits: Fits, steps: int, left_out: LeaveOneOut
) -> Plans:
    """The least excess error by this step, and how that run compares with one without dropout."""
    dynamics = _fresh_dynamics(problem, training, fits.p)
    plain = Planner(dynamics, average=False)
    averaging = Planner(dynamics, average=True)
    epochs = None
    if reshuffles(training.optimizer, problem.n):
        epochs = simulated_plans(plain, averaging, training.optimizer, steps)
        last = epochs.last
        averaged = epochs.averaged
        noise_without_dropout = epochs.undropped_noise
    else:
        last = best_by(plain, steps)
        averaged = best_by(averaging, steps)
        noise_without_dropout = undropped_noise(plain, last)

    doubt = DECISIVE * np.hypot(last.error_se, averaged.error_se)
    if not averaged.error + doubt < WORTH_AVERAGING * last.error:
        averaged = NO_PLAN
    verdict = judge(left_out, dynamics, last, noise_without_dropout)
    return Plans(last, averaged, plain.critical, verdict=verdict, epochs=epochs)


def _fresh_dynamics(problem: Problem, training: Training, p: float) -> Dynamics:
    fresh = with_fresh_batches(training.optimizer, problem.n)
    return Dynamics(problem, replace(training, optimizer=fresh), p)


def _yardstick(problem: Problem, fits: Fits) -> float:
    """The leave-one-out error or, if that is NaN or mere rounding, the size of the response."""
    y = problem.mean_response
    variance = np.var(y)
    if variance == 0:
        return float(np.mean(y**2))
    return fits.error if fits.error > ROUNDING * variance else float(variance)
