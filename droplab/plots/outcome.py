"""How training ends at one setting, in the words that every title and sentence uses.

Where a dataset compares several ways to train, `row` picks one.
"""

import numpy as np

from droplab.frameworks import to_framework
from droplab.plots.values import Values
from droplab.plumbing.arguments import Array, Integers

MEAN = "the mean diverges"
VARIANCE = "the variance diverges"
BRINK = "training is on the brink of diverging"
#: Round settings can land exactly on a threshold, where rounding would pick the side.
_ON_THRESHOLD = 1e-12


class Outcome(Values):
    """A setting, and whichever of droplab's results an explorer has computed for it."""

    n: int
    p: float
    alpha: float
    batch: int
    step: Integers
    now: int  #: the step that the slider has chosen
    # From `simulate`:
    beta: Array
    sq_error: Array
    # From `moments`:
    beta_mean: Array
    beta_cov: Array
    target_mean: Array
    bias_norm: Array
    mse: Array
    # From `stability`:
    alpha_theorem: float
    alpha_talk: float
    alpha_critical: Array
    alpha_mean: Array
    floor: Array  #: the `mse` of `limit`, but exactly 0 where that is rounding error

    def may_lack(self, name: str) -> bool:
        """No explorer computes all of the above. What a subclass adds must be there."""
        return name in Outcome.__annotations__

    @property
    def k(self) -> int:
        """The place of `now` among the steps."""
        return int(np.searchsorted(self.step, self.now))

    @property
    def past(self) -> slice:
        return slice(self.k + 1)

    def setting(self) -> str:
        return f"With keep probability {self.p:g} and step size {self.alpha:g}"

    def framework_setting(self) -> str:
        rate, lr = to_framework(self.p, self.alpha, self.n)
        return f"dropout rate {rate:.3g} and learning rate {lr:.3g}"

    def rows(self) -> str:
        if self.batch == self.n:
            return "on the full batch"
        return f"on {self.batch:,} of {self.n:,} rows at a time"

    def failure(self, row: int = 0) -> str:
        """What goes wrong at this step size; nothing, if the mean and the variance converge."""
        if self.alpha / self.alpha_mean.flat[row] > 1 - _ON_THRESHOLD:
            return MEAN
        beyond = self.alpha / self.alpha_critical.flat[row] - 1
        if abs(beyond) < _ON_THRESHOLD:
            return BRINK
        return VARIANCE if beyond > 0 else ""

    def too_large(self, errors: Array, row: int = 0) -> str:
        """Any failure, with a word for a reader who would look for it in vain in these errors."""
        failure = self.failure(row)
        is_still_falling = errors[-1] <= errors.min()
        if failure in (MEAN, VARIANCE) and is_still_falling:
            return f"{failure}, though not yet within the steps shown"
        return failure

    def has_floor(self, row: int = 0) -> bool:
        return not self.failure(row) and bool(self.floor.flat[row] > 0)

    def floor_of(self, row: int = 0) -> float:
        """The floor, or NaN if there is none, which draws nothing and leaves the legend."""
        return self.floor.flat[row] if self.has_floor(row) else np.nan

    def no_floor(self) -> str:
        cause = "nothing is dropped" if self.p == 1 else "the masks add no noise at the target"
        return f"{cause}, so there is no floor"

    def contrast(self, *names: str) -> str:
        """How two ways to train end; nothing, if each has a floor."""
        failures = self.failure(0), self.failure(1)
        floors = self.has_floor(0), self.has_floor(1)
        if all(failures):
            alike = failures[0] == failures[1]
            return f"For both, {failures[0]}" if alike else "Neither converges here"
        if any(failures):
            return f"Only {names[failures.index('')]} converges here"
        if all(floors):
            return ""
        if any(floors):
            return f"Only {names[floors.index(True)]} has a floor here"
        return "Neither has a floor here"
