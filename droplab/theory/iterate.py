"""The second moments of an iterate and the response, on which a gradient's noise depends."""

from functools import cached_property
from typing import Any

from droplab.arguments import Array
from droplab.theory.matrices import outer
from droplab.theory.quadratic import Quadratic


class Iterate:
    """β = β̃ + e, where E[e | Y] = left ⊙ e_0 in the eigenbasis of H.

    The arguments are A = E[eeᵀ], E[e] and `left`, in that basis and with any leading axes. Given A
    alone, the response counts as zero, which leaves the part of the noise that is quadratic in e.
    The moments that follow are in the features' own basis.
    """

    def __init__(self, quadratic: Quadratic, A: Array, error: Any = None, left: Any = None) -> None:
        self.quadratic, self.A, self.error, self.left = quadratic, A, error, left
        self.has_response = left is not None
        self.sigma = quadratic.problem.sigma if self.has_response else 0.0
        #: E[eeᵀ], E[eβᵀ] and E[ββᵀ].
        self.error_square = self.with_error = self.square = quadratic.unrotate(A)
        if self.has_response:
            self.mean_error = error @ quadratic.basis.T
            #: C = E[eβ̃ᵀ].
            self.with_target = self.mean_error[..., :, None] * quadratic.target
            if self.sigma:  # -Cov(e, β̃)
                self._unlearnt = (quadratic.basis * left[..., None, :]) @ quadratic.cov_with_target
                self.with_target -= self._unlearnt
            self.with_error = self.error_square + self.with_target
            self.square = self.with_error + self.with_target.mT + quadratic.target_second_moment

    @cached_property
    def spread(self) -> Array:
        """The second moment of β about E[β̃]."""
        if not self.sigma:
            return self.error_square
        return self.error_square - self._unlearnt - self._unlearnt.mT + self.quadratic.target_cov

    @cached_property
    def learnt(self) -> Array:
        """The matrix that sends a row of X to Cov(β, that row's y)."""
        quadratic = self.quadratic
        basis, rank = quadratic.basis[:, : quadratic.rank], quadratic.rank
        gain = (
            self.sigma**2 * quadratic.p * (1 - self.left[..., :rank]) / quadratic.curvatures[:rank]
        )
        return (basis * gain[..., None, :]) @ basis.T

    @cached_property
    def pull_square(self) -> Array:
        """E[ggᵀ] in the eigenbasis, for the mean descent direction g without weight decay."""
        quadratic, decay = self.quadratic, self.quadratic.decay
        square = outer(quadratic.undecayed) * self.A
        if decay and self.has_response:
            cross = quadratic.undecayed[:, None] * quadratic.rotate(self.with_target)
            held = quadratic.rotate(quadratic.target_second_moment)
            square = square - decay * (cross + cross.mT) + decay**2 * held
        return square
