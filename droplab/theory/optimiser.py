"""What an optimiser does with a gradient: a small linear filter on each eigenvector of H.

A mode's state is its error, then its velocity if there is momentum, then the sum of its errors if
they are averaged. A step is state ← (I - shrink) state + gain × noise.

`Optimiser.filter` defines that step. `alpha_mean`, `balance` and `roots` are closed forms for
PyTorch's plain momentum, and `LongRun` refuses any setting that they were not written for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track
from droplab.theory.matrices import Decay, evolve, outer, power
from droplab.training import SGD

#: With only these settings, and no average, each step multiplies a mode's mean error by 1 - αλ.
KNOWN_TO_THE_PLAIN_POWER = {"batch", "weight_decay", "sampling", "drop_last"}
_FILTERS_AT_ONCE = 2**14  #: of one mode each, when a schedule needs new ones at every step


class Filter(NamedTuple):
    shrink: Array  #: (…, mode, state, state); apart from I, which would round a small step away
    gain: Array  #: (…, state)

    def averaged(self) -> "Filter":
        """The same, with one more row that adds up the errors."""
        size = self.gain.shape[-1]
        shrink = np.zeros((*self.shrink.shape[:-2], size + 1, size + 1))
        shrink[..., :size, :size] = self.shrink
        shrink[..., size, :size] = self.shrink[..., 0, :] - np.eye(size)[0]
        return Filter(shrink, self.gain[..., [*range(size), 0]])


class Balance(NamedTuple):
    """A lasting noise Γ keeps up the variance V with (sums / α - products) ⊙ V = Γ."""

    sums: Array
    products: Array


class Optimiser:
    """SGD's momentum and schedule on modes with these curvatures, and perhaps a running average."""

    def __init__(self, sgd: SGD, curvatures: Array, average: bool = False) -> None:
        self.sgd = sgd
        self.momentum = sgd.momentum
        self.curvatures = curvatures
        self.average = average
        #: The length of the state without the running sum, and with it.
        self.moving = 2 if self.momentum else 1
        self.size = self.moving + 1 if average else self.moving
        #: The part of the state that is reported, once it is divided by `count`.
        self.reported = self.size - 1 if average else 0

    def count(self, steps: Integers | int) -> Array:
        return np.maximum(steps, 1.0) if self.average else np.ones(np.shape(steps))

    def filter(self, alpha: Array | float) -> Filter:
        """For one step size, or a stack of them.

        For a mode of curvature λ:  z ← m z - λ e + noise,  and then  e ← e + α z.
        """
        stack = np.shape(alpha)
        alpha = np.asarray(alpha)[..., None]
        shrink = np.empty((*stack, len(self.curvatures), self.moving, self.moving))
        gain = np.ones((*stack, self.moving))
        shrink[..., 0, 0] = alpha * self.curvatures
        gain[..., :1] = alpha
        if self.momentum:
            shrink[..., 0, 1] = -alpha * self.momentum
            shrink[..., 1, 0] = self.curvatures
            shrink[..., 1, 1] = 1 - self.momentum
        step = Filter(shrink, gain)
        return step.averaged() if self.average else step

    def scheduled(self, alpha: Array | float, last: int) -> Iterator[Filter]:
        """The filter of each step up to `last`."""
        factors = self.sgd.multipliers(0, last)
        together = max(1, _FILTERS_AT_ONCE // (np.size(alpha) * len(self.curvatures)))
        for first in range(0, last, together):
            stack = self.filter(np.multiply.outer(factors[first : first + together], alpha))
            yield from map(Filter, stack.shrink, stack.gain)

    def mean_path(self, alphas: Array, steps: Integers) -> Decay:
        """How much of e_0 is left and how much is gone, each as (alpha, rising step, mode).

        Either would lose its small values if it were found from the other.
        """
        if not self.average and not self.sgd.unknown_to(KNOWN_TO_THE_PLAIN_POWER):
            return power(alphas[:, None, None] * self.curvatures, steps[:, None])
        # What is left starts from an error of 1. What is gone starts from nothing, and is driven
        # by one more state, which stays at 1.
        first = np.eye(self.size + 1)[[0, -1]]
        if self.sgd.schedule:
            states = self._scheduled_states(alphas, steps, first)
        else:
            states = evolve(self._driven(self.filter(alphas)), first, steps)
        left, gone = states[..., self.reported].transpose(3, 0, 2, 1) / self.count(steps)[:, None]
        left[:, steps == 0] = 1  # an average of no steps is the start
        return Decay(left, gone)

    def _driven(self, step: Filter) -> Array:
        """The step's `shrink`, with one more state: a target, which pulls as a gradient does."""
        shrink = np.zeros((*step.shrink.shape[:-2], self.size + 1, self.size + 1))
        shrink[..., :-1, :-1] = step.shrink
        shrink[..., :-1, -1] = -self.curvatures[:, None] * step.gain[..., None, :]
        return shrink

    def _scheduled_states(self, alphas: Array, steps: Integers, first: Array) -> Array:
        """What `evolve` gives, when every step has a filter of its own."""
        states = np.tile(first, (len(alphas), len(self.curvatures), len(steps), 1, 1))
        slots = {k: slot for slot, k in enumerate(steps.tolist())}
        state = states[:, :, 0]
        filters = track(self.scheduled(alphas, int(steps[-1])), "steps of the mean")
        for k, step in enumerate(filters, 1):
            state = state - state @ self._driven(step).mT
            if k in slots:
                states[:, :, slots[k]] = state
        return states

    @property
    def alpha_mean(self) -> float:
        return float(2 * (1 + self.momentum) / self.curvatures[0])

    def balance(self) -> Balance:
        m = self.momentum
        sums = self.curvatures[:, None] + self.curvatures
        products = outer(self.curvatures)
        if not m:
            return Balance(sums, products)
        gaps = self.curvatures[:, None] - self.curvatures
        return Balance((1 - m) * sums, ((1 - m) ** 2 * products - m * gaps**2) / (1 - m * m))

    def roots(self, alpha: Array | float) -> np.ndarray:
        """The two eigenvalues of each mode's step, as (2, …, mode); the larger comes first.

        They solve x² - (1 + m - αλ) x + m = 0.
        """
        half_trace = (1 + self.momentum - np.asarray(alpha)[..., None] * self.curvatures) / 2
        size = np.abs(half_trace)
        root_m = np.sqrt(self.momentum)
        # √(size² - m), in two factors so that no square overflows.
        apart = np.sqrt(size - root_m + 0j) * np.sqrt(size + root_m)
        return np.copysign(1, half_trace) * np.array([size + apart, size - apart])

    def pairs(self, alpha: float) -> np.ndarray:
        """Their products, as (2, 2, mode, mode): the eigenvalues of a second moment's step."""
        roots = self.roots(alpha)
        return roots[:, None, :, None] * roots[None, :, None, :]
