"""The variance due to training's noise, step after step, at a cost of O(d³) for each.

With T and F the optimiser's filter, the covariance of its state given Y follows
Σ ← TΣTᵀ + FΓFᵀ. It is held as (state, state, mode, mode), where both terms act entry by entry. A
stride takes many steps at once by letting Γ change linearly, which is exact once Γ has settled.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import Progress
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import diag, doublings, outer, pack
from droplab.theory.optimiser import Filter, Optimiser

#: Up to this d, looking Γ up in a table is quicker than working it out.
TABULATED_UP_TO = 14


class Stride(NamedTuple):
    length: int
    carry: Array  #: T^length, as (state, state, mode)
    flat: Array  #: the covariance that a constant Γ of ones adds
    ramp: Array  #: the same for a Γ that is 0, 1, 2, … at the steps of the stride


class March:
    """A run at step `k`, which can go on by single steps or by strides."""

    def __init__(self, dynamics: Dynamics, optimiser: Optimiser) -> None:
        self.dynamics, self.optimiser, self.k = dynamics, optimiser, 0
        size, d = optimiser.size, dynamics.d
        self._cov, self._mean = np.zeros((size, size, d, d)), np.zeros((size, d))
        self._mean[0] = 1
        self._arrived = self._settled = False
        self._noise = self._earlier = self._gradient_cov()
        self._next_look, self._loudest = 8, np.abs(self._noise).max()

    @property
    def variance(self) -> Array:
        """Of the iterate or its average, in the eigenbasis."""
        reported = self.optimiser.reported
        return self._cov[reported, reported] / self.optimiser.count(self.k) ** 2

    def exactly(self, alpha: float, steps: Integers) -> Iterator[Array]:
        """The variance at each of these rising steps."""
        last, constant = int(steps[-1]), self.optimiser.filter(alpha)
        single = _single(constant)
        scheduled = self.optimiser.sgd.schedule and self.optimiser.scheduled(alpha, last)
        # Once the mean has arrived or left, the march may end at any step, so the bar has no total.
        rate = np.abs(self.optimiser.roots(alpha)[0, : self.dynamics.quadratic.rank]).max()
        with Progress("steps", last if scheduled or last * abs(1 - rate) < 40 else None) as bar:
            for goal in steps.tolist():
                while self.k < goal and not self._settled:
                    self._take(_single(next(scheduled)) if scheduled else single)
                    if not scheduled and self.k == self._next_look:
                        self._look()
                    bar.advance()
                for stride in _strides(constant) if self.k < goal else ():
                    if (goal - self.k) & stride.length:
                        self._take(stride)
                    if self.k == goal:
                        break
                yield self.variance

    def roughly(self, alpha: float, last: int, horizon: float, fineness: int) -> Iterator[int]:
        """Stride towards `last`, pausing after each. Steps near `horizon` get the most care."""
        strides = _strides(self.optimiser.filter(alpha))
        stride = next(strides)
        while self.k < last:
            self._take(stride)
            yield self.k
            longest = min(8 * self.k, max(self.k, (self.k * horizon) ** 0.5)) / fineness
            if 2 * stride.length <= longest and not (last - self.k) & stride.length:
                stride = next(strides)

    def _take(self, stride: Stride) -> None:
        self._cov = _carried(stride.carry, self._cov)
        self._cov += stride.flat * self._noise
        self._mean = np.einsum("abi,bi->ai", stride.carry, self._mean)
        self.k += stride.length
        if not self._settled:
            before, self._noise = self._noise, self._gradient_cov()
            if stride.length > 1:
                self._cov += stride.ramp * ((self._noise - before) / stride.length)

    def _gradient_cov(self) -> Array:
        dynamics, variance, left = self.dynamics, self._cov[0, 0], self._mean[0]
        if self._arrived:
            return dynamics.noise(variance) + dynamics.noise.at_target
        if dynamics.d > TABULATED_UP_TO:
            return dynamics.gradient_cov(variance, left)
        by_entry, by_left = (part.reshape(len(part), -1) for part in dynamics.table)
        second_moment = pack(variance + outer(left) * dynamics.first_second_moment)
        changing = (second_moment @ by_entry + left @ by_left).reshape(variance.shape)
        return changing + dynamics.noise.at_target

    def _look(self) -> None:
        """Whether the mean has arrived, and then whether Γ has stopped changing or has died."""
        quadratic, size = self.dynamics.quadratic, np.abs(self._noise).max()
        moving = np.abs(self._mean[: 1 + bool(self.optimiser.momentum), : quadratic.rank])
        moving[1:] /= quadratic.curvatures[0]  # a velocity is in the units of a gradient
        self._arrived = bool(moving.max() < 1e-16)
        steady = np.abs(self._noise - self._earlier).max() <= 1e-12 * size
        self._settled = not np.isfinite(size) or (self._arrived and steady)
        if self._arrived and size <= 1e-40 * self._loudest:
            self._settled, self._noise = True, self.dynamics.noise.at_target
        self._earlier, self._next_look = self._noise, self.k + max(8, self.k // 16)


def _carried(carry: Array, cov: Array) -> Array:
    if len(carry) == 1:
        return cov * outer(carry[0, 0])
    return np.einsum("dcj,acij->adij", carry, np.einsum("abi,bcij->acij", carry, cov))


def _single(step: Filter) -> Stride:
    carry = np.eye(len(step.gain))[:, :, None] - step.shrink.transpose(1, 2, 0)
    return Stride(1, np.ascontiguousarray(carry), outer(step.gain)[:, :, None, None], np.zeros(()))


def _strides(step: Filter) -> Iterator[Stride]:
    """Of 1, 2, 4, … steps."""
    d = len(step.shrink)
    flat = np.tile(_single(step).flat, (d, d))
    ramp = np.zeros_like(flat)
    for bit, (kept, rest) in enumerate(doublings(step.shrink)):
        carry = np.ascontiguousarray((diag(kept) + rest).transpose(1, 2, 0))
        yield Stride(2**bit, carry, flat, ramp)
        flat, ramp = flat + _carried(carry, flat), ramp + _carried(carry, ramp) + 2.0**bit * flat
