"""Choose p by the leave-one-out error of fully trained fits, and find the errors of its rivals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from droplab.advice.leave_one_out import LeaveOneOut
from droplab.plumbing.arguments import Array

#: An error below this share of the response's variance is rounding in the table.
ROUNDING = 1e-10
#: The error is smooth in the penalty, so a search first tries only candidates this far apart.
FIRST_STRIDE = 16
#: Powers of ten by which the weight decays reach below and above the curvatures of the loss. Beyond
#: them the fit is as good as that of least squares, or of the mean.
POWERS_BELOW = 5
POWERS_ABOVE = 4


class Fits(NamedTuple):
    """A keep probability and its rivals. Every error is a leave-one-out error."""

    p: float
    chosen: bool  #: by droplab, and not by the caller
    error: float
    undropped_error: float  #: its limit as p → 1, under the loop's own weight decay
    ols_error: float  #: NaN where least squares interpolates
    mean_error: float
    best_decay: float
    decay_error: float

    @property
    def rate(self) -> float:
        """The dropout rate, without the rounding error of the subtraction."""
        return round(1 - self.p, 12)

    @property
    def dropout_helps(self) -> bool:
        return self.p < 1 and self.error < self.undropped_error


class Best(NamedTuple):
    candidate: float
    error: float


def compare_fits(left_out: LeaveOneOut, p: float | None, penalty: float) -> Fits:
    """At this p, or else at the best one. `penalty` is the loop's weight decay."""
    chosen = p is None
    if p is None:
        p = _best(_keep_probabilities(), lambda ps: left_out.of_dropout(ps, penalty)).candidate
    ols_error = left_out.of_dropout([1]).item()
    decay = _best_weight_decay(left_out)
    if ols_error <= decay.error:
        decay = Best(0.0, ols_error)
    return Fits(
        p=p,
        chosen=chosen,
        error=left_out.of_dropout([p], penalty).item(),
        undropped_error=left_out.without_dropout(penalty),
        ols_error=ols_error,
        mean_error=left_out.of_mean(),
        best_decay=decay.candidate,
        decay_error=decay.error,
    )


def _two_digit_numbers(powers: range) -> Array:
    """1.0, 1.1, …, 9.9 times each power of ten, since advice should be easy to type."""
    return np.array(
        [float(f"{digits}e{power - 1}") for power in powers for digits in range(10, 100)]
    )


def _keep_probabilities() -> Array:
    """Falling from 1: those from 0.9999 to 0.001 for which p or 1 - p has two digits."""
    rates = _two_digit_numbers(range(-4, 0))
    high = (1 - rates[rates <= 0.5]).round(5)
    small = _two_digit_numbers(range(-3, 0))
    low = small[small < 0.5]
    return np.concatenate([[1.0], high, low[::-1]])


def _best_weight_decay(left_out: LeaveOneOut) -> Best:
    """Above 0, without dropout and sparing a bias, in PyTorch's units."""
    n = left_out.problem.n
    family = left_out.ridge(dropout=0, decay=left_out.design.droppable)
    singular = family.singular[family.singular > 0]
    decays = np.ones(1)  # with no direction to shrink, any one will do
    if singular.size:
        powers = np.log10(2 / n * singular**2)  # of the curvatures
        lowest = int(powers.min()) - POWERS_BELOW
        highest = int(powers.max()) + POWERS_ABOVE
        decays = _two_digit_numbers(range(lowest, highest))
    return _best(decays, lambda values: family.errors(n * values / 2))


def _best(candidates: Array, errors_at: Callable[[Array], Array]) -> Best:
    """Try a few candidates, then ever closer to the best. A tie goes to the earlier one."""
    last = len(candidates) - 1
    errors = np.full(len(candidates), np.inf)
    stride = FIRST_STRIDE
    places = np.append(np.arange(0, last, stride), last)
    while stride:
        errors[places] = np.nan_to_num(errors_at(candidates[places]), nan=np.inf)
        best = int(errors.argmin())
        stride //= 2
        places = np.clip([best - stride, best + stride], 0, last)
    return Best(float(candidates[best]), float(errors[best]))
