"""Γ, the covariance of a step's descent direction over its masks and its batch.

Γ is a weighted sum of sources, each a function of the iterate's second moments. Only the shared
Bernoulli mask on every row is the paper's; the other formulas are droplab's.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.theory.iterate import Iterate, MeanError
from droplab.theory.matrices import diag, diagonal, outer
from droplab.theory.quadratic import Quadratic
from droplab.theory.row_sums import RowSums, Totals
from droplab.training import SGD, MaskLaw, Training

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


class Terms(NamedTuple):
    """The four parts of the shared mask's Γ, in the features' basis."""

    own: Array  #: the diagonal of q Diag(G_p A G_p), which is all that it has
    entrywise: Array  #: this and `sandwich` make up N₀(W)
    sandwich: Array
    cross: Array


class Noise:
    """The sources that a training has. With none, the descent is plain ridge regression."""

    def __init__(self, quadratic: Quadratic, training: Training, with_batches: bool = True) -> None:
        self.quadratic = quadratic
        self.training = training
        self.sources = _sources(quadratic, training, with_batches)

    def __bool__(self) -> bool:
        return bool(self.sources)

    def __call__(self, A: Array, mean: MeanError | None = None) -> Array:
        """Γ for the `Iterate` of these arguments; for A alone that is N(A), its quadratic part."""
        if not self.sources:
            return np.zeros_like(A)
        iterate = Iterate(self.quadratic, A, mean)
        first, *others = [source(iterate) for source in self.sources]
        return sum(others, first)

    @cached_property
    def at_target(self) -> Array:
        """Γ at β̃, which is S_0 / α²."""
        d = self.quadratic.problem.d
        return self(np.zeros((d, d)), MeanError.arrived(d))

    @property
    def metric(self) -> Array:
        """Weights w on the range of H that make N self-adjoint, acting on w_i A_ij w_j."""
        curvatures = self.quadratic.curvatures[: self.quadratic.rank]
        return np.ones_like(curvatures) if self.training.regularises else np.sqrt(curvatures)


def _sources(quadratic: Quadratic, training: Training, with_batches: bool) -> list[Source]:
    n = quadratic.problem.n
    entries = Entries.of(quadratic, training.masks)
    scatter = _batch_scatter(training.optimizer, n)
    sources: list[Source] = []
    row_masks = 0.0
    if entries.variance.any():  # so some mask is random
        if training.scheme == "simplified":
            sources.append(UpdateMask(quadratic, entries))
        elif training.scheme == "per_row":
            row_masks = n / (training.optimizer.batch or n)
        else:
            # In a batch, a shared mask acts partly as a mask for each row would.
            row_masks = scatter
            if scatter != n:
                sources.append(SharedMask(quadratic, entries, 1 - scatter / n))
    batches = scatter if with_batches else 0.0
    if row_masks or batches:
        sources.append(Rows(quadratic, entries, row_masks, batches))
    return sources


def _batch_scatter(sgd: SGD, n: int) -> float:
    """The covariance of n/b times a batch's sum, as a multiple of the scatter of all n rows."""
    if sgd.batch is None:
        return 0.0
    if sgd.sampling == "replace":
        return n / sgd.batch
    finite_population = (n - sgd.batch) / max(n - 1, 1)
    return n / sgd.batch * finite_population


class SharedMask:
    """The noise of DXᵀ(Y - XDβ), with one mask D for all rows, times a weight.

    In its own feature's direction, entry j of D multiplies push_j β_j - (He)_j / p.
    """

    def __init__(self, quadratic: Quadratic, entries: Entries, weight: float = 1.0) -> None:
        self.quadratic = quadratic
        p = quadratic.p
        squares = diagonal(quadratic.problem.gram)
        self._off = quadratic.problem.gram - diag(squares)
        self._pull = quadratic.damped_gram + quadratic.decay / p * np.eye(len(squares))
        self._push = quadratic.decay / p - entries.tilt * squares
        self._v = weight * entries.variance
        self._own = self._v * self._push**2 + weight * entries.leftover * squares**2
        self._entrywise = self._off**2 * np.outer(entries.variance, self._v)
        self._damping = p * p + diag(entries.variance)

    def __call__(self, iterate: Iterate) -> Array:
        terms = self.terms(iterate.error_square, iterate.square, iterate.with_error)
        total = terms.entrywise
        total += terms.sandwich
        total += terms.cross
        diagonal(total)[...] += terms.own
        return self.quadratic.rotate(total)

    def terms(self, A: Array, W: Array, Z: Array) -> Terms:
        """They add up to Γ when A = E[eeᵀ], W = E[ββᵀ] and Z = E[eβᵀ]."""
        v = self._v
        w = diagonal(W)
        lean = np.einsum("ji,...ji->...i", self._pull, Z)  # the diagonal of G_p Z
        cross = self.quadratic.p * v * (lean - self._push * w)
        pulled = np.vecdot(self._pull @ A, self._pull)  # the diagonal of G_p A G_p
        return Terms(
            own=v * (pulled - 2 * self._push * lean) + self._own * w,
            entrywise=self._entrywise * W,
            sandwich=self._damping * ((self._off * (v * w)[..., None, :]) @ self._off),
            cross=self._off * (cross[..., :, None] + cross[..., None, :]),
        )


class UpdateMask:
    """The noise of DXᵀ(Y - Xβ), which is v ⊙ Diag(GAG)."""

    def __init__(self, quadratic: Quadratic, entries: Entries) -> None:
        self.basis = quadratic.basis
        self.variance = entries.variance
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
        self.quadratic = quadratic
        self.entries = entries
        self.masks = masks
        self.batches = batches
        self._gamma = 1 - 2 * quadratic.p + entries.tilt

    @cached_property
    def _sums(self) -> RowSums:
        return RowSums(self.quadratic)

    @cached_property
    def _pairs(self) -> Array:
        square_square = self._sums.tables.square_square
        return (self.masks + self.batches) * outer(self.entries.variance) * square_square

    def __call__(self, iterate: Iterate) -> Array:
        quadratic = self.quadratic
        totals = self._totals(iterate)
        by_feature = self._between_features(iterate, totals)
        diagonal(by_feature)[...] += self.masks * self._on_the_diagonal(iterate, totals)
        cov = quadratic.rotate(by_feature) + quadratic.p * quadratic.p * totals.scatter
        if self.batches:  # the rows scatter about their mean pull
            cov -= self.batches / quadratic.problem.n * iterate.pull_square()
        # No row pulls along the null space, where rounding error would pile up for ever.
        cov[..., quadratic.rank :, :] = 0
        cov[..., :, quadratic.rank :] = 0
        return cov

    def _totals(self, iterate: Iterate) -> Totals:
        """Their `scatter` is that of xxᵀ (masks S + batches r²)."""
        weights = self.masks * self.entries.variance * diagonal(iterate.square)
        totals = self._sums.contract(iterate.residual_moments(), weights, self.batches)
        if iterate.sigma:  # each r² holds the σ² of the row's own response
            totals.rr[...] += iterate.sigma**2 * diagonal(self.quadratic.problem.gram)
            root = iterate.sigma * self.quadratic.rotated_root
            totals.scatter[...] += self.batches * root.T @ root
        return totals

    def _between_features(self, iterate: Iterate, totals: Totals) -> Array:
        """Σ x_j x_l [ v_j v_l z_j z_l + h_j + h_l ], with the like terms of the rows' scatter."""
        p = self.quadratic.p
        v = self.entries.variance
        w = diagonal(iterate.square)
        h = (self.masks * p * self._gamma * v * w)[..., :, None] * self._sums.tables.cube_plain
        h -= (self.masks + self.batches) * p * v[:, None] * totals.zr
        return h + h.mT + self._pairs * iterate.square

    def _on_the_diagonal(self, iterate: Iterate, totals: Totals) -> Array:
        """Σ x_j² [ v_j ((r - γ z_j)² + S - 2 v_j z_j²) + leftover_j z_j² ]."""
        v = self.entries.variance
        w = diagonal(iterate.square)
        square_square = self._sums.tables.square_square
        zz = diagonal(square_square) * w
        miss_square = totals.rr - 2 * self._gamma * diagonal(totals.zr) + self._gamma**2 * zz
        return v * (miss_square + (v * w) @ square_square - 2 * v * zz) + self.entries.leftover * zz
