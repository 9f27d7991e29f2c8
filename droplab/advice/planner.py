"""What the searches for a step size share, whether for a tolerance or for a budget.

The bias is cheap to find at any step size, and the noise is not. So each search guesses the noise
first, and then corrects itself. Only learning rates of three digits are ever tried, so the printed
one is the one that was judged.
"""

from typing import NamedTuple

import numpy as np

from droplab.advice.forecast import CHEAP_UP_TO, ExcessError, Forecast
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import Array
from droplab.theory.dynamics import Dynamics


class Care(NamedTuple):
    fineness: int  #: strides for each doubling of the steps
    margin: float  #: the share of the goal to aim for, which allows for the strides' error
    spacing: float  #: between the logarithms of the step sizes tried on a budget


CAREFUL = Care(fineness=64, margin=0.99, spacing=0.025)
HASTY = Care(fineness=8, margin=0.97, spacing=0.08)  #: for many features, where strides are dear


class Planner:
    """For the last iterate, or for the running average."""

    def __init__(self, dynamics: Dynamics, average: bool) -> None:
        self.dynamics = dynamics
        self.error = ExcessError(dynamics, average)
        self.optimiser = self.error.optimiser
        self.critical = self.error.long_run.alpha_critical
        self.care = CAREFUL if dynamics.d <= CHEAP_UP_TO else HASTY
        #: Of the prediction floor against the step size, at zero. It only gets steeper.
        self.floor_slope = float(self.error.of_variance(self.error.long_run.first_slope()))
        quadratic = dynamics.quadratic
        _, self._lr_per_alpha = to_framework(quadratic.p, 1.0, quadratic.problem.n)

    def forecast(self, alpha: float, horizon: int) -> Forecast:
        return Forecast(self.error, alpha, horizon, self.care.fineness)

    def printable(self, alphas: Array) -> Array:
        """The nearest step sizes whose learning rates have three digits, in rising order."""
        rates = [three_digits(self._lr_per_alpha * alpha) for alpha in alphas]
        return np.unique(rates) / self._lr_per_alpha


def three_digits(learning_rate: float) -> float:
    return float(f"{learning_rate:.3g}")
