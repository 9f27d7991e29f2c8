"""The second moments of an iterate and the response, on which a gradient's noise depends."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.theory.matrices import diag, outer
from droplab.theory.quadratic import Quadratic


class MeanError(NamedTuple):
    """Where the mean path stands, in the eigenbasis of H."""

    error: Array  #: E[e]
    left: Array  #: E[e | Y] = left ⊙ e_0

    @classmethod
    def arrived(cls, *shape: int) -> "MeanError":
        return cls(np.zeros(shape), np.zeros(shape))


class ResidualMoments(NamedTuple):
    """For a row's residual r = y - p x·β:  E[βr] = linear u,  and  E[r²] = uᵀ form u + σ².

    Here u is that row in the eigenbasis, with its mean residual at E[β̃] appended.
    """

    linear: Array
    form: Array


class Iterate:
    """β = β̃ + e, from A = E[eeᵀ] and the mean of e, in the eigenbasis and with any leading axes.

    Given A alone, the response counts as zero, which leaves the part of the noise that is
    quadratic in e.
    """

    def __init__(self, quadratic: Quadratic, A: Array, mean: MeanError | None) -> None:
        self.quadratic = quadratic
        self.A = A
        self.has_response = mean is not None
        self.sigma = quadratic.problem.sigma if self.has_response else 0.0
        self._half_turned = quadratic.basis @ A
        #: E[eeᵀ], E[eβᵀ] and E[ββᵀ], in the features' own basis.
        self.error_square = self.with_error = self.square = self._half_turned @ quadratic.basis.T
        if mean is not None:
            self.error, self.left = mean
            self.mean_error = self.error @ quadratic.basis.T
            #: C = E[eβ̃ᵀ].
            self.with_target = self.mean_error[..., :, None] * quadratic.target
            if self.sigma:
                unlearnt = quadratic.basis * self.left[..., None, :]
                self.with_target -= unlearnt @ quadratic.cov_with_target
            self.with_error = self.error_square + self.with_target
            self.square = self.with_error + self.with_target.mT + quadratic.target_second_moment

    def residual_moments(self) -> ResidualMoments:
        quadratic = self.quadratic
        p = quadratic.p
        d = self.A.shape[-1]
        linear, form = np.zeros((2, *self.A.shape[:-2], d + 1, d + 1))
        np.multiply(-p, self._half_turned, out=linear[..., :d, :d])
        np.multiply(p * p, self.A, out=form[..., :d, :d])
        if self.has_response:
            linear[..., :d, :d] -= p * quadratic.target[:, None] * self.error[..., None, :]
            linear[..., :d, d] = quadratic.target + self.mean_error
            form[..., :d, d] = form[..., d, :d] = -p * self.error
            form[..., d, d] = 1
        if self.sigma:
            # What Y adds to the spread of β about E[β̃], and what β has learnt of the row's own y.
            spread = quadratic.rotated_target_cov - self._unlearnt - self._unlearnt.mT
            curvatures = np.where(quadratic.curvatures > 0, quadratic.curvatures, np.inf)
            learnt = diag(self.sigma**2 * p * (1 - self.left) / curvatures)
            linear[..., :d, :d] += quadratic.basis @ (learnt - p * spread)
            form[..., :d, :d] += p * p * spread - 2 * p * learnt
        return ResidualMoments(linear[..., :d, :], form)

    def pull_square(self) -> Array:
        """E[ggᵀ] in the eigenbasis, for the mean descent direction g without weight decay."""
        quadratic = self.quadratic
        decay = quadratic.decay
        square = outer(quadratic.undecayed) * self.A
        if decay and self.has_response:
            with_target = self.error[..., :, None] * quadratic.rotated_target - self._unlearnt
            cross = quadratic.undecayed[:, None] * with_target
            held = outer(quadratic.rotated_target) + quadratic.rotated_target_cov
            square = square - decay * (cross + cross.mT) + decay**2 * held
        return square

    @cached_property
    def _unlearnt(self) -> Array:
        """-Cov(e, β̃) in the eigenbasis."""
        return self.left[..., :, None] * self.quadratic.rotated_target_cov
