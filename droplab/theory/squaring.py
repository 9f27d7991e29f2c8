"""The variance due to training's noise at any step, for small d, by squaring one linear map.

The map acts on a stack, all in the eigenbasis of H: the covariance of the optimiser's state given
Y; the second moment of that state's mean given Y; how much of e_0 is left in it; and the number 1.
"""

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import evolve, pack, symmetric_basis, triangle, unpack
from droplab.theory.optimiser import Optimiser


def _state_sizes(optimiser: Optimiser) -> tuple[int, int]:
    """Of the whole state, and of the part that moves by itself: all but a running sum."""
    d = len(optimiser.curvatures)
    return d * optimiser.size, d * (optimiser.size - optimiser.average)


def stack_size(optimiser: Optimiser) -> int:
    full, moving = _state_sizes(optimiser)
    return full * (full + 1) // 2 + moving * (moving + 3) // 2 + 1


class Squaring:
    """States are laid out as (state, mode), so the errors come first and their sums last."""

    def __init__(self, dynamics: Dynamics, optimiser: Optimiser) -> None:
        self.optimiser, d = optimiser, dynamics.d
        full, moving = _state_sizes(optimiser)
        self.bases = symmetric_basis(full), symmetric_basis(moving)
        by_entry, by_left = dynamics.table
        effects = [np.tensordot(pack(basis[:, :d, :d]), by_entry, 1) for basis in self.bases]
        effects += [by_left, np.zeros((moving - d, d, d)), dynamics.noise.at_target[None]]
        rows, columns, weights = triangle(full)
        #: What each entry of the stack adds to each entry of the covariance, but for the gains.
        self.forcing = (np.concatenate(effects)[:, rows % d, columns % d] * weights).T
        self.states = rows // d, columns // d
        first = np.zeros((moving, moving))
        first[:d, :d] = dynamics.first_second_moment
        self.first = np.r_[np.zeros(len(rows)), pack(first), np.arange(moving) < d, 1]

    def variance(self, alphas: Array, steps: Integers) -> Array:
        """Of the iterate or its average, as (alpha, step, d, d)."""
        optimiser, (full, moving) = self.optimiser, self.bases
        step, d, size = optimiser.filter(alphas), len(optimiser.curvatures), full.shape[1]
        whole = np.einsum("siab,ij->saibj", step.shrink, np.eye(d)).reshape(-1, size, size)
        part = whole[:, : moving.shape[1], : moving.shape[1]]
        shrink, first = np.zeros((len(alphas), len(self.first), len(self.first))), 0
        for block in (_on_moments(whole, full), _on_moments(part, moving), part):
            first, place = first + block.shape[1], slice(first, first + block.shape[1])
            shrink[:, place, place] = block
        gains = step.gain[:, self.states[0]] * step.gain[:, self.states[1]]
        shrink[:, : len(full)] -= gains[..., None] * self.forcing
        cov = unpack(evolve(shrink, self.first[None], steps)[..., 0, : len(full)], size)
        reported = slice(optimiser.reported * d, (optimiser.reported + 1) * d)
        return cov[..., reported, reported] / optimiser.count(steps)[:, None, None] ** 2


def _on_moments(shrinks: Array, basis: Array) -> Array:
    """The matrix of A ↦ A - TAT on packed symmetric matrices, for each T = I - shrink."""
    half = shrinks[:, None] @ basis
    return pack(half + half.mT - half @ shrinks[:, None].mT).mT
