"""Γ, the covariance of a step's descent direction over its masks and its batch.

Γ is a weighted sum of sources, each a function of the iterate's second moments. Only the shared
Bernoulli mask on every row is the paper's; the other formulas are droplab's.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.theory.iterate import Iterate
from droplab.theory.matrices import diag, diagonal, outer
from droplab.theory.quadratic import Quadratic
from droplab.theory.row_sums import RowSums
from droplab.training import MaskLaw, Training

#: A source of noise gives its covariance in the eigenbasis of H.
Source = Callable[[Iterate], Array]


class Entries(NamedTuple):
    """A mask's entry is p + Δ, and Δ² = variance + (1 - 2p + tilt) Δ + something uncorrelated.

    `leftover` is the variance of that last part. It and `tilt` are zero for Bernoulli masks.
    """

    variance: Array  #: for each feature; 0 for a bias
    tilt: float
    leftover: Array

    @classmethod
    def of(cls, quadratic: Quadratic, law: MaskLaw | None) -> "Entries":
        p = quadratic.p
        variance = p * (1 - p) * quadratic.design.droppable
        if law is None:
            return cls(variance, 0.0, np.zeros_like(variance))
        tilt = law.skewness * np.sqrt(p * (1 - p)) - (1 - 2 * p)
        return cls(variance, tilt, variance**2 * max(law.kurtosis - 1 - law.skewness**2, 0))


class Noise:
    """The sources that a training has. With none, the descent is plain ridge regression."""

    def __init__(self, quadratic: Quadratic, training: Training, with_batches: bool = True) -> None:
        self.quadratic, self.training = quadratic, training
        entries, n = Entries.of(quadratic, training.masks), quadratic.problem.n
        batch = training.optimizer.batch or n
        with_replacement = training.optimizer.batch and training.optimizer.sampling == "replace"
        batches = n / batch * (1 if with_replacement else (n - batch) / max(n - 1, 1))
        masks = float(entries.variance.any())
        shared, per_row, simplified = {
            "shared": (masks * (1 - batches / n), masks * batches, 0),
            "per_row": (0, masks * n / batch, 0),
            "simplified": (0, 0, masks),
        }[training.scheme]
        if not with_batches:
            batches = 0
        self.sources: list[Source] = []
        if shared:
            self.sources.append(SharedMask(quadratic, entries, shared))
        if per_row or batches:
            self.sources.append(Rows(quadratic, entries, per_row, batches))
        if simplified:
            self.sources.append(UpdateMask(quadratic, entries))

    def __bool__(self) -> bool:
        return bool(self.sources)

    def __call__(self, A: Array, path: tuple[Array, Array] | None = None) -> Array:
        """Γ for the `Iterate` of these arguments; for A alone that is N(A), its quadratic part."""
        iterate = Iterate(self.quadratic, A, path)
        first, *others = [source(iterate) for source in self.sources] or [np.zeros_like(A)]
        return sum(others, first)

    @cached_property
    def at_target(self) -> Array:
        """Γ at β̃, which is S_0 / α²."""
        zeros = np.zeros_like(self.quadratic.basis)
        return self(zeros, (zeros[0], zeros[0]))

    @property
    def metric(self) -> Array:
        """Weights w on the range of H that make N self-adjoint, acting on w_i A_ij w_j."""
        curvatures = self.quadratic.curvatures[: self.quadratic.rank]
        return np.ones_like(curvatures) if self.training.regularises else np.sqrt(curvatures)


class SharedMask:
    """The noise of DXᵀ(Y - XDβ), with one mask D for all rows, times a weight.

    In its own feature's direction, entry j of D multiplies push_j β_j - (He)_j / p.
    """

    def __init__(self, quadratic: Quadratic, entries: Entries, weight: float = 1.0) -> None:
        self.quadratic, p, (v, tilt, leftover) = quadratic, quadratic.p, entries
        squares = diagonal(quadratic.problem.gram)
        self._off = quadratic.problem.gram - diag(squares)
        self._pull = quadratic.damped_gram + quadratic.decay / p * np.eye(len(v))
        self._push, self._v = quadratic.decay / p - tilt * squares, weight * v
        self._own = self._v * self._push**2 + weight * leftover * squares**2
        self._entrywise = self._off**2 * np.outer(v, self._v)
        self._damping = p * p + diag(v)

    def __call__(self, iterate: Iterate) -> Array:
        own, total, sandwich, cross = self.terms(
            iterate.error_square, iterate.square, iterate.with_error
        )
        total += sandwich
        total += cross
        diagonal(total)[...] += own
        return self.quadratic.rotate(total)

    def terms(self, A: Array, W: Array, Z: Array) -> tuple[Array, Array, Array, Array]:
        """The diagonal of q Diag(G_p A G_p), the two parts of N₀(W), and Z's cross term.

        They add up to Γ, in the features' basis, when A = E[eeᵀ], W = E[ββᵀ] and Z = E[eβᵀ].
        """
        off, pull, v, push, w = self._off, self._pull, self._v, self._push, diagonal(W)
        lean = np.einsum("ji,...ji->...i", pull, Z)
        cross = self.quadratic.p * v * (lean - push * w)
        return (
            v * (np.vecdot(pull @ A, pull) - 2 * push * lean) + self._own * w,
            self._entrywise * W,
            self._damping * ((off * (v * w)[..., None, :]) @ off),
            off * (cross[..., :, None] + cross[..., None, :]),
        )


class UpdateMask:
    """The noise of DXᵀ(Y - Xβ), which is v ⊙ Diag(GAG)."""

    def __init__(self, quadratic: Quadratic, entries: Entries) -> None:
        self.basis, self.variance = quadratic.basis, entries.variance
        self._gram_basis = quadratic.basis * (quadratic.curvatures / quadratic.p)

    def __call__(self, iterate: Iterate) -> Array:
        squares = ((self._gram_basis @ iterate.A) * self._gram_basis).sum(axis=-1)
        return (self.basis.T * (self.variance * squares)[..., None, :]) @ self.basis


class Rows:
    """`masks` times the noise of a mask for each row, plus `batches` times the rows' own scatter.

    For a row (x, y) let z = x ⊙ β, r = y - pΣz and S = Σ v z². Its mean pull is x ⊙ (pr - v ⊙ z),
    and with γ = 1 - 2p + tilt its mask adds

        Γ_jl = x_j x_l [ p²S + v_j v_l z_j z_l + h_j + h_l ],   h_j = p v_j z_j (γ z_j - r)

    and on the diagonal also  x_j² [ v_j ((r - γ z_j)² + S - 2 v_j z_j²) + leftover_j z_j² ].
    """

    def __init__(self, quadratic: Quadratic, entries: Entries, masks: float, batches: float):
        self.quadratic, self.entries, self.masks, self.batches = quadratic, entries, masks, batches

    @cached_property
    def _sums(self) -> RowSums:
        return RowSums(self.quadratic)

    @cached_property
    def _pairs(self) -> Array:
        square_square = self._sums.tables.square_square
        return (self.masks + self.batches) * outer(self.entries.variance) * square_square

    def __call__(self, iterate: Iterate) -> Array:
        quadratic, masks, batches = self.quadratic, self.masks, self.batches
        p, (v, tilt, leftover), tables = quadratic.p, self.entries, self._sums.tables
        gamma, w = 1 - 2 * p + tilt, diagonal(iterate.square)
        # Summed over rows: x_j x_l z_j r;  xxᵀ (masks S + batches r²), in the eigenbasis;  x_j² r².
        zr, scatter, rr = self._sums.contract(*iterate.residual_moments(), masks * v * w, batches)
        if iterate.sigma:
            rr += iterate.sigma**2 * diagonal(quadratic.problem.gram)
            root = iterate.sigma * quadratic.rotated_root
            scatter += batches * root.T @ root
        half = (masks * p * gamma * v * w)[..., :, None] * tables.cube_plain
        half -= (masks + batches) * p * v[:, None] * zr
        total = half + half.mT + self._pairs * iterate.square
        zr, zz, s = diagonal(zr), diagonal(tables.square_square) * w, (v * w) @ tables.square_square
        own = v * (rr - 2 * gamma * zr + gamma**2 * zz + s - 2 * v * zz) + leftover * zz
        diagonal(total)[...] += masks * own
        total = quadratic.rotate(total) + p * p * scatter
        if batches:
            total -= batches / quadratic.problem.n * iterate.pull_square()
        # No row pulls along the null space, where rounding error would pile up for ever.
        total[..., quadratic.rank :, :] = total[..., :, quadratic.rank :] = 0
        return total
