"""The variance due to the masks at any step, for small d, by squaring one linear map.

The state stacks, all in the eigenbasis of H: Σ_k; M^k A_0 M^k; the eigenvalues of M^k; the number
1; and, for the running average, the two sums that `marching` describes.
"""

import numpy as np

from droplab.arguments import Array, Integers
from droplab.progress import track
from droplab.theory.matrices import pack, power, symmetric_basis, triangle, unpack
from droplab.theory.schemes import Scheme


def state_size(d: int, average: bool) -> int:
    packed = d * (d + 1) // 2
    return 2 * packed + d + 1 + average * (d * d + packed)


class Squaring:
    def __init__(self, scheme: Scheme, average: bool) -> None:
        self.scheme, self.average = scheme, average
        d = scheme.problem.d
        self.basis = symmetric_basis(d)
        noise = pack(scheme.gradient_cov(self.basis)).T
        constant = pack(scheme.noise_at_target)
        by_decay = pack(scheme.gradient_cov(np.zeros((d, d, d)), np.eye(d))) - constant
        #: The gradient's covariance as a linear function of the state.
        self.forcing = np.column_stack([noise, noise, by_decay.T, constant])
        self.first = np.zeros(state_size(d, average))
        self.first[len(noise) : self.forcing.shape[1]] = np.r_[
            pack(scheme.first_second_moment), np.ones(d + 1)
        ]

    def variance(self, alpha: float, steps: Integers) -> Array:
        shrink, coupling = self._step(alpha)
        states = np.tile(self.first, (len(steps), 1))
        bits = int(steps.max()).bit_length()
        for bit in track(range(bits), "doubling steps"):
            # The diagonal is powered apart, or rounding would double with each squaring.
            kept, _ = power(shrink, 2**bit)
            due = np.flatnonzero(steps >> bit & 1)
            states[due] = states[due] * kept + states[due] @ coupling.T
            if bit + 1 < bits:
                coupling = coupling @ coupling + coupling * (kept[:, None] + kept)
        size, d = len(self.basis), self.scheme.problem.d
        if self.average:
            return unpack(states[:, -size:] / np.maximum(steps, 1.0)[:, None] ** 2, d)
        return unpack(states[:, :size], d)

    def _step(self, alpha: float) -> tuple[Array, Array]:
        """One step multiplies the state by diag(1 - shrink) + coupling."""
        d, size = self.scheme.problem.d, len(self.basis)
        rows, columns, _ = triangle(d)
        single = alpha * self.scheme.curvatures
        pair = single[rows] + single[columns] - single[rows] * single[columns]
        shrink = np.r_[pair, pair, single, 0]
        coupling = np.zeros((len(self.first), len(self.first)))
        coupling[:size, : len(shrink)] = alpha * alpha * self.forcing
        if self.average:
            next_variance = coupling[:size].copy()
            next_variance[:, :size] += np.diag(1 - pair)
            spread, by_row = self.basis.reshape(size, d * d), np.repeat(single, d)
            with_sum = slice(len(shrink), -size)
            coupling[with_sum] = spread.T @ next_variance
            coupling[-size:] = next_variance
            coupling[-size:, with_sum] = 2 * spread * (1 - by_row)
            shrink = np.r_[shrink, by_row, np.zeros(size)]
        return shrink, coupling
