"""What an optimiser does with a gradient: a small linear filter on each eigenvector of H.

A mode's state is its error, then its velocity if there is momentum, then the sum of its errors if
they are averaged. A step is state ← (I - shrink) state + gain × noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track
from droplab.theory.matrices import evolve, outer, power
from droplab.training import SGD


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


class Optimiser:
    """SGD's momentum and schedule on modes with these curvatures, and perhaps a running average."""

    def __init__(self, sgd: SGD, curvatures: Array, average: bool = False) -> None:
        self.sgd, self.momentum, self.curvatures = sgd, sgd.momentum, curvatures
        self.average = average
        self.size = 1 + bool(self.momentum) + average
        #: The part of the state that is reported, once it is divided by `count`.
        self.reported = self.size - 1 if average else 0

    def count(self, steps: Integers | int) -> Array:
        return np.maximum(steps, 1.0) if self.average else np.ones(np.shape(steps))

    def filter(self, alpha: Array | float) -> Filter:
        """For one step size, or a stack of them."""
        size, m, alpha = 1 + bool(self.momentum), self.momentum, np.asarray(alpha)[..., None]
        shrink = np.empty((*alpha.shape[:-1], len(self.curvatures), size, size))
        gain = np.ones((*alpha.shape[:-1], size))
        shrink[..., 0, 0], gain[..., :1] = alpha * self.curvatures, alpha
        if m:
            shrink[..., 0, 1], shrink[..., 1, 0] = -alpha * m, self.curvatures
            shrink[..., 1, 1] = 1 - m
        return Filter(shrink, gain).averaged() if self.average else Filter(shrink, gain)

    def scheduled(self, alpha: Array | float, last: int) -> Iterator[Filter]:
        """The filter of each step up to `last`."""
        still, full = self.filter(np.zeros_like(alpha)), self.filter(alpha)
        shrink, gain = full.shrink - still.shrink, full.gain - still.gain
        for factor in self.sgd.multipliers(0, last):
            yield Filter(still.shrink + factor * shrink, still.gain + factor * gain)

    def mean_path(self, alphas: Array, steps: Integers) -> tuple[Array, Array]:
        """How much of e_0 is left and how much is gone, each as (alpha, rising step, mode).

        Either would lose its small values if it were found from the other.
        """
        if self.size == 1 and not self.sgd.schedule:
            return power(alphas[:, None, None] * self.curvatures, steps[:, None])
        # What is gone starts from nothing, and is driven by a last state that stays at 1.
        first = np.eye(self.size + 1)[[0, -1]]
        if self.sgd.schedule:
            states = self._scheduled_states(alphas, steps, first)
        else:
            states = evolve(self._driven(self.filter(alphas)), first, steps)
        reported = states[..., self.reported].transpose(3, 0, 2, 1) / self.count(steps)[:, None]
        reported[0][:, steps == 0] = 1
        return reported[0], reported[1]

    def _driven(self, step: Filter) -> Array:
        shrink = np.zeros((*step.shrink.shape[:-2], self.size + 1, self.size + 1))
        shrink[..., :-1, :-1] = step.shrink
        shrink[..., :-1, -1] = -self.curvatures[:, None] * step.gain[..., None, :]
        return shrink

    def _scheduled_states(self, alphas: Array, steps: Integers, first: Array) -> Array:
        states = np.tile(first, (len(alphas), len(self.curvatures), len(steps), 1, 1))
        state, slots = states[:, :, 0], {k: slot for slot, k in enumerate(steps.tolist())}
        filters = track(self.scheduled(alphas, int(steps[-1])), "steps of the mean")
        for k, step in enumerate(filters, 1):
            state = state - state @ self._driven(step).mT
            if k in slots:
                states[:, :, slots[k]] = state
        return states

    @property
    def alpha_mean(self) -> float:
        return float(2 * (1 + self.momentum) / self.curvatures[0])

    def balance(self) -> tuple[Array, Array]:
        """P and O such that a lasting noise Γ keeps up the variance V with (P/α - O) ⊙ V = Γ."""
        m, curvatures = self.momentum, self.curvatures
        sums, products = curvatures[:, None] + curvatures, outer(curvatures)
        if not m:
            return sums, products
        gaps = curvatures[:, None] - curvatures
        return (1 - m) * sums, ((1 - m) ** 2 * products - m * gaps**2) / (1 - m * m)

    def roots(self, alpha: Array | float) -> np.ndarray:
        """The two eigenvalues of each mode's step, as (2, …, mode); the larger comes first."""
        half = (1 + self.momentum - np.asarray(alpha)[..., None] * self.curvatures) / 2
        size, pivot = np.abs(half), np.sqrt(self.momentum)
        apart = np.sqrt(size - pivot + 0j) * np.sqrt(size + pivot)
        return np.copysign(1, half) * np.array([size + apart, size - apart])

    def pairs(self, alpha: float) -> np.ndarray:
        """Their products, as (2, 2, mode, mode): the eigenvalues of a second moment's step."""
        roots = self.roots(alpha)
        return roots[:, None, :, None] * roots[None, :, None, :]
