"""What the theory needs to know about each way of drawing masks.

Every scheme is a plain gradient step on a quadratic with Hessian H, plus noise of mean zero. So a
scheme is a subclass that states the covariance of that noise, and an entry in `SCHEMES`.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from droplab.arguments import Array
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import damp, diag, diagonal, outer
from droplab.theory.row_sums import RowSums
from droplab.theory.spectrum import spectrum


class Scheme(ABC):
    """One scheme on one problem at one p, from one start.

    The mean step M = I - αH is diagonal in the eigenbasis of H, so most of the theory works there.
    """

    #: Whether predictions see the mask. If so H = pG_p and the weights are pβ; if not, pG and β.
    regularises = True

    def __init__(self, problem: Problem, p: float, start: Array | None = None) -> None:
        self.problem, self.p = problem, p
        self.design = Design.of(problem)
        self.start = np.zeros(problem.d) if start is None else start
        self.rescale = p if self.regularises else 1.0
        self.damped_gram = damp(problem.gram, self.rescale)
        values, self.basis = spectrum(self.damped_gram, self.design, self.rescale)
        #: Eigenvalues of H, falling.
        self.curvatures: Array = p * values
        self.rank = int(np.count_nonzero(values))
        self.target, self.target_spread = self.design.minimiser(self.rescale)

    @abstractmethod
    def gradient_cov(self, A: Array, decay: Array | None = None) -> Array:
        """The gradient's covariance over the masks, when E[eeᵀ] = A; both in the eigenbasis.

        `decay` holds the eigenvalues of M^k, which fix how e is correlated with Y. Without it,
        return only N(A), the part that is quadratic in e. Both may have leading axes.
        """

    @property
    def safe_step(self) -> float:
        """A step size below which the variance is known to stay bounded; 0 if none is known."""
        return 0.0

    @property
    def metric(self) -> Array:
        """Weights w on the eigenbasis that make N self-adjoint, acting on w_i A_ij w_j."""
        return np.ones(self.rank)

    @property
    def alpha_mean(self) -> float:
        return float(2 / self.curvatures[0])

    def rotate(self, A: Array) -> Array:
        return self.basis.T @ A @ self.basis

    def unrotate(self, A: Array) -> Array:
        return self.basis @ A @ self.basis.T

    @cached_property
    def to_predictions(self) -> Array:
        """R with ‖Re‖² the mean squared change in the predictions, for e in the eigenbasis."""
        return self.rescale * self.design.root @ self.basis / np.sqrt(self.problem.n)

    @cached_property
    def prediction_weights(self) -> Array:
        """RᵀR: its inner product with a covariance is the variance of the predictions."""
        return self.to_predictions.T @ self.to_predictions

    @cached_property
    def first_error(self) -> Array:
        """E[e_0] in the eigenbasis."""
        return (self.start - self.target) @ self.basis

    @cached_property
    def first_second_moment(self) -> Array:
        """A_0 in the eigenbasis."""
        spread = self.basis.T @ self.target_spread
        return outer(self.first_error) + spread @ spread.T

    @cached_property
    def target_cov(self) -> Array:
        return self.target_spread @ self.target_spread.T

    @property
    def settled_cov(self) -> Array:
        """The limit of Cov E[β_k | Y]: Cov β̃, less any part in the null space of H."""
        if self.rank == self.problem.d:
            return self.target_cov
        reachable = self.basis[:, : self.rank]
        spread = reachable @ (reachable.T @ self.target_spread)
        return spread @ spread.T

    @cached_property
    def target_second_moment(self) -> Array:
        """B = E[β̃β̃ᵀ]."""
        return outer(self.target) + self.target_cov

    @cached_property
    def noise_at_target(self) -> Array:
        """S_0 / α² in the eigenbasis."""
        return self.gradient_cov(np.zeros_like(self.basis), np.zeros(self.problem.d))

    @cached_property
    def _first_cross_moment(self) -> Array:
        return self.basis.T @ (np.outer(self.start, self.target) - self.target_second_moment)

    def cross_moment(self, decay: Array) -> Array:
        """C_k = E[e_k β̃ᵀ] = M^k C_0."""
        return (self.basis * decay[..., None, :]) @ self._first_cross_moment

    def iterate_second_moment(self, A: Array, cross: Array) -> Array:
        """E[ββᵀ], from A = E[eeᵀ] and C."""
        return A + cross + cross.mT + self.target_second_moment


class Shared(Scheme):
    """The paper's scheme: one mask for all rows, β += αDXᵀ(Y - XDβ)."""

    def gradient_cov(self, A: Array, decay: Array | None = None) -> Array:
        A = self.unrotate(A)
        if decay is None:
            return self.rotate(self.noise(A, A, A))
        cross = self.cross_moment(decay)
        return self.rotate(self.noise(A, self.iterate_second_moment(A, cross), A + cross))

    def noise(self, A: Array, W: Array, Z: Array) -> Array:
        first, second, third, fourth = self.terms(A, W, Z)
        return first + second + third + fourth

    def terms(self, A: Array, W: Array, Z: Array) -> tuple[Array, Array, Array, Array]:
        """q Diag(G_p A G_p), the two parts of N₀(W), and L(Z), in the features' own basis.

        They add up to the gradient's covariance when A = E[eeᵀ], W = E[ββᵀ] and Z = E[eβᵀ].
        """
        p, damped, off = self.p, self.damped_gram, self._off_diagonal
        q = p * (1 - p)
        lean = np.einsum("ij,...ji->...i", damped, Z)
        return (
            diag(q * np.einsum("...ij,ji->...i", damped @ A, damped)),
            q**2 * off**2 * W,
            damp((off * (p * q * diagonal(W))[..., None, :]) @ off, p),
            off * (p * q * lean[..., :, None] + p * q * lean[..., None, :]),
        )

    @cached_property
    def _off_diagonal(self) -> Array:
        return self.problem.gram - diag(diagonal(self.problem.gram))

    @property
    def safe_step(self) -> float:
        return 2 / self.design.gram_norm


class Simplified(Scheme):
    """The paper's variant that masks only the update, β += αDXᵀ(Y - Xβ)."""

    regularises = False

    def gradient_cov(self, A: Array, decay: Array | None = None) -> Array:
        gram_basis = self.basis * (self.curvatures / self.p)
        squares = ((gram_basis @ A) * gram_basis).sum(axis=-1)
        return self.p * (1 - self.p) * (self.basis.T * squares[..., None, :]) @ self.basis

    @property
    def safe_step(self) -> float:
        return 2 / self.design.gram_norm

    @property
    def metric(self) -> Array:
        return np.sqrt(self.curvatures[: self.rank])


class PerRow(Scheme):
    """A fresh mask for every row, as PyTorch and Keras draw them. The formulas are droplab's."""

    def gradient_cov(self, A: Array, decay: Array | None = None) -> Array:
        p, c, d = self.p, 1 - self.p, self.problem.d
        q = p * c
        W = self.unrotate(A)
        if decay is not None:
            W = self.iterate_second_moment(W, self.cross_moment(decay))
        # A row's y is u·(0, …, 0, 1) plus noise, where u = (x, E[y]). So with the residual
        # r = y - p x·β, E[β r] is linear in u and E[r²] is a quadratic form in u.
        with_response = np.zeros((*W.shape[:-2], d, d + 1))
        squared = np.zeros((*W.shape[:-2], d + 1, d + 1))
        noise = 0.0
        if decay is not None:
            noise = self.problem.sigma**2
            with_response[..., d] = self.target + (decay * self.first_error) @ self.basis.T
            if noise and p < 1:
                learnt = noise * p * (1 - decay) / self.curvatures
                with_response[..., :d] = (self.basis * learnt[..., None, :]) @ self.basis.T
            squared[..., d, d] = 1
        with_residual = with_response.copy()
        with_residual[..., :d] -= p * W
        squared[..., :d, :] -= p * with_residual
        squared[..., :, :d] -= p * with_response.mT

        sums, w = self._sums, diagonal(W)
        residual_term, spread, squared_term = sums.contract(with_residual, w, squared)
        half = (c**2 - q) * w[..., :, None] * sums.cube_plain - c * residual_term
        gamma = p**2 * (half + half.mT + c**2 * sums.square_square * W + q * spread)
        diagonal(gamma)[...] = q * (
            squared_term
            + noise * diagonal(self.problem.gram)
            - 2 * c * diagonal(residual_term)
            + (c**2 - p) * diagonal(sums.square_square) * w
            + p * diagonal(spread)
        )
        return self.rotate(gamma)

    @property
    def _sums(self) -> RowSums:
        if RowSums not in self.design.cache:
            self.design.cache[RowSums] = RowSums(self.problem)
        return self.design.cache[RowSums]

    @property
    def safe_step(self) -> float:
        return 2 / self._sums.absolute_norm


SCHEMES: dict[str, type[Scheme]] = {"shared": Shared, "per_row": PerRow, "simplified": Simplified}
