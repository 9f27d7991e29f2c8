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
_ARRIVED = 1e-16  #: with less than this share of e_0 left, the mean is at its target to rounding
_STEADY = 1e-12  #: Γ has settled if it changed by less than this share between two looks
_DIED = 1e-40  #: or if it has fallen to this share of its first size
#: A march looks whether it has settled this often at first, and then ever more rarely.
_STEPS_BETWEEN_LOOKS = 8


class Stride(NamedTuple):
    length: int
    carry: Array  #: T^length, as (state, state, mode)
    flat: Array  #: the covariance that a constant Γ of ones adds
    ramp: Array  #: the same for a Γ that is 0, 1, 2, … at the steps of the stride


class March:
    """A run at step `k`, which can go on by single steps or by strides."""

    def __init__(self, dynamics: Dynamics, optimiser: Optimiser) -> None:
        self.dynamics = dynamics
        self.optimiser = optimiser
        self.k = 0
        self._cov = np.zeros((optimiser.size, optimiser.size, dynamics.d, dynamics.d))
        #: The mean state of each mode, as a multiple of its first error.
        self._mean = np.zeros((optimiser.size, dynamics.d))
        self._mean[0] = 1
        self._arrived = False  # the mean is at its target
        self._settled = False  # Γ no longer changes
        self._noise = self._gradient_cov()
        self._first_size = np.abs(self._noise).max()
        self._noise_at_last_look = self._noise
        self._next_look = _STEPS_BETWEEN_LOOKS

    @property
    def variance(self) -> Array:
        """Of the iterate or its average, in the eigenbasis."""
        reported = self.optimiser.reported
        return self._cov[reported, reported] / self.optimiser.count(self.k) ** 2

    def exactly(self, alpha: float, steps: Integers) -> Iterator[Array]:
        """The variance at each of these rising steps."""
        if self.optimiser.sgd.schedule:
            return self._on_a_schedule(alpha, steps)
        return self._at_a_constant_step(alpha, steps)

    def _on_a_schedule(self, alpha: float, steps: Integers) -> Iterator[Array]:
        last = int(steps[-1])
        filters = self.optimiser.scheduled(alpha, last)
        with Progress("steps", last) as bar:
            for goal in steps.tolist():
                while self.k < goal:
                    self._take(_single(next(filters)))
                    bar.advance()
                yield self.variance

    def _at_a_constant_step(self, alpha: float, steps: Integers) -> Iterator[Array]:
        """By single steps until Γ has settled, and by strides from there."""
        step = self.optimiser.filter(alpha)
        single = _single(step)
        with Progress("steps", self._steps_ahead(alpha, int(steps[-1]))) as bar:
            for goal in steps.tolist():
                while self.k < goal and not self._settled:
                    self._take(single)
                    if self.k == self._next_look:
                        self._look()
                    bar.advance()
                self._stride_to(goal, step)
                yield self.variance

    def _steps_ahead(self, alpha: float, last: int) -> int | None:
        """A guess for the progress bar. Once the mean has arrived or left, any step may be last."""
        rate = np.abs(self.optimiser.roots(alpha)[0, : self.dynamics.quadratic.rank]).max()
        return last if last * abs(1 - rate) < -np.log(_ARRIVED) else None

    def _stride_to(self, goal: int, step: Filter) -> None:
        """One stride for each binary digit of the distance."""
        strides = _strides(step)
        while self.k < goal:
            stride = next(strides)
            if (goal - self.k) & stride.length:
                self._take(stride)

    def roughly(self, alpha: float, last: int, horizon: float, fineness: int) -> Iterator[int]:
        """Stride towards `last`, pausing after each. Steps near `horizon` get the most care."""
        strides = _strides(self.optimiser.filter(alpha))
        stride = next(strides)
        while self.k < last:
            self._take(stride)
            yield self.k
            # About `fineness` strides for each doubling of k, but down to an eighth as many early.
            longest = min(8 * self.k, max(self.k, (self.k * horizon) ** 0.5)) / fineness
            doubled = 2 * stride.length
            if doubled <= longest and not (last - self.k) & stride.length:  # so it ends on `last`
                stride = next(strides)

    def _take(self, stride: Stride) -> None:
        self._cov = _carried(stride.carry, self._cov)
        self._cov += stride.flat * self._noise
        self._mean = np.einsum("abi,bi->ai", stride.carry, self._mean)
        self.k += stride.length
        if not self._settled:
            before = self._noise
            self._noise = self._gradient_cov()
            if stride.length > 1:
                self._cov += stride.ramp * ((self._noise - before) / stride.length)

    def _gradient_cov(self) -> Array:
        dynamics = self.dynamics
        variance = self._cov[0, 0]
        left = self._mean[0]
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
        quadratic = self.dynamics.quadratic
        moving = np.abs(self._mean[: self.optimiser.moving, : quadratic.rank])
        moving[1:] /= quadratic.curvatures[0]  # a velocity is in the units of a gradient
        self._arrived = bool(moving.max() < _ARRIVED)
        size = np.abs(self._noise).max()
        overflowed = not np.isfinite(size)
        steady = np.abs(self._noise - self._noise_at_last_look).max() <= _STEADY * size
        self._settled = overflowed or (self._arrived and steady)
        if self._arrived and size <= _DIED * self._first_size:
            self._settled = True
            self._noise = self.dynamics.noise.at_target
        self._noise_at_last_look = self._noise
        self._next_look = self.k + max(_STEPS_BETWEEN_LOOKS, self.k // 16)


def _carried(carry: Array, cov: Array) -> Array:
    """TΣTᵀ."""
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
        # The first half is carried through the second, whose ramp starts 2^bit higher.
        ramp = ramp + _carried(carry, ramp) + 2.0**bit * flat
        flat = flat + _carried(carry, flat)
