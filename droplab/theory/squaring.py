"""The variance due to training's noise at any step, for small d, by squaring one linear map.

The map acts on a stack, all in the eigenbasis of H: the covariance of the optimiser's state given
Y; the second moment of that state's mean given Y; how much of e_0 is left in it; and the number 1.
"""

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import evolve, pack, symmetric_basis, triangle, unpack
from droplab.theory.optimiser import Optimiser


def stack_size(optimiser: Optimiser) -> int:
    d = len(optimiser.curvatures)
    full = d * optimiser.size
    moving = d * optimiser.moving  # a running sum makes no noise, so its mean is not needed
    return full * (full + 1) // 2 + moving * (moving + 1) // 2 + moving + 1


class Squaring:
    """States are laid out as (state, mode), so the errors come first and their sums last."""

    def __init__(self, dynamics: Dynamics, optimiser: Optimiser) -> None:
        self._optimiser = optimiser
        self._d = d = dynamics.d
        self._full = d * optimiser.size
        self._moving = d * optimiser.moving
        self._cov_basis = symmetric_basis(self._full)
        self._mean_basis = symmetric_basis(self._moving)
        self._entries = triangle(self._full)
        self._forcing = self._noise_from_the_stack(dynamics)
        first_square = np.zeros((self._moving, self._moving))
        first_square[:d, :d] = dynamics.first_second_moment
        first_left = np.zeros(self._moving)
        first_left[:d] = 1
        self._first = np.r_[np.zeros(len(self._cov_basis)), pack(first_square), first_left, 1]

    def variance(self, alphas: Array, steps: Integers) -> Array:
        """Of the iterate or its average, as (alpha, step, d, d)."""
        optimiser = self._optimiser
        stacks = evolve(self._shrink(alphas), self._first[None], steps)[..., 0, :]
        cov = unpack(stacks[..., : len(self._cov_basis)], self._full)
        reported = slice(optimiser.reported * self._d, (optimiser.reported + 1) * self._d)
        return cov[..., reported, reported] / optimiser.count(steps)[:, None, None] ** 2

    def _noise_from_the_stack(self, dynamics: Dynamics) -> Array:
        """What each entry of the stack adds to each entry of the covariance, but for the gains."""
        d = self._d
        by_entry, by_left = dynamics.table
        effects = [
            np.tensordot(pack(self._cov_basis[:, :d, :d]), by_entry, 1),
            np.tensordot(pack(self._mean_basis[:, :d, :d]), by_entry, 1),
            by_left,
            np.zeros((self._moving - d, d, d)),  # Γ does not depend on a velocity
            dynamics.noise.at_target[None],
        ]
        rows, columns, weights = self._entries
        return (np.concatenate(effects)[:, rows % d, columns % d] * weights).T

    def _shrink(self, alphas: Array) -> Array:
        """I less the map of the stack, for each step size."""
        step = self._optimiser.filter(alphas)
        by_state = np.einsum("siab,ij->saibj", step.shrink, np.eye(self._d))
        full = by_state.reshape(-1, self._full, self._full)
        moving = full[:, : self._moving, : self._moving]
        # Without noise, each part of the stack moves by itself, and its last number stays 1.
        blocks = [_on_moments(full, self._cov_basis), _on_moments(moving, self._mean_basis), moving]
        shrink = np.zeros((len(alphas), len(self._first), len(self._first)))
        first = 0
        for block in blocks:
            place = slice(first, first + block.shape[1])
            shrink[:, place, place] = block
            first = place.stop
        rows, columns, _ = self._entries
        gains = step.gain[:, rows // self._d] * step.gain[:, columns // self._d]
        shrink[:, : len(self._cov_basis)] -= gains[..., None] * self._forcing
        return shrink


def _on_moments(shrinks: Array, basis: Array) -> Array:
    """The matrix of A ↦ A - TAT on packed symmetric matrices, for each T = I - shrink."""
    half = shrinks[:, None] @ basis
    return pack(half + half.mT - half @ shrinks[:, None].mT).mT
