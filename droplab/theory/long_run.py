"""Where the second moment ends up: the sharp step-size limit, the rate, and the limit V."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array
from droplab.progress import track
from droplab.theory import krylov
from droplab.theory.matrices import diag, outer, pack, symmetric_basis, triangle, unpack
from droplab.theory.schemes import Scheme

#: Up to this rank the operator is written out as a matrix; beyond it, it is only applied.
DENSE_UP_TO = 20
REGIMES = np.array(["fast", "slow", "variance_diverges", "mean_diverges"])
_TOLERANCE = 1e-11


class LongRun:
    """The operator (id - S_lin)/α = sums - α (products + N), on the range of H.

    In the eigenbasis, `sums` and `products` act entry by entry, as λ_i + λ_j and λ_i λ_j. The
    scheme's metric makes N self-adjoint.
    """

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.curvatures = scheme.curvatures[: scheme.rank]
        self.sums = self.curvatures[:, None] + self.curvatures
        self.products = outer(self.curvatures)
        self.metric = outer(scheme.metric)
        self.dense = scheme.rank <= DENSE_UP_TO
        self._key = ("alpha_critical", type(scheme), scheme.p)

    @property
    def alpha_critical(self) -> float:
        """1/λ for the largest λ with (products + N)(A) = λ sums ⊙ A."""
        cache = self.scheme.design.cache
        if self._key not in cache:
            cache[self._key] = min(self._critical(), self.scheme.alpha_mean)
        return cache[self._key]

    def stable(self, alphas: Array) -> NDArray[np.bool_]:
        if not self.dense and self.scheme.p < 1 and self._key not in self.scheme.design.cache:
            bounded = alphas < self.scheme.alpha_mean
            # The margin leaves any close call to alpha_critical, so that the two always agree.
            if not bounded.any() or self._surely_stable(alphas[bounded].max() * (1 + 1e-5)):
                return bounded
        return alphas < self.alpha_critical

    def excess(self, alphas: Array) -> Array:
        """The limit of the variance due to the masks, in the eigenbasis, for stable step sizes."""
        scheme, rank = self.scheme, self.scheme.rank
        if scheme.p == 1 or not alphas.size:
            return np.zeros((len(alphas), *scheme.basis.shape))
        excess = alphas[:, None, None] * self._solve(alphas, scheme.noise_at_target)
        if rank < scheme.problem.d:
            # Nothing pulls back along the null space, so all the noise of the approach stays there.
            visited = self._solve(alphas, scheme.first_second_moment)
            left_behind = alphas[:, None, None] * scheme.gradient_cov(visited)
            excess[:, rank:, rank:] = left_behind[:, rank:, rank:]
        return excess

    def mean_rate(self, alphas: Array) -> Array:
        """‖M‖ on the range of H."""
        return np.abs(1 - alphas[:, None] * self.curvatures[[0, -1]]).max(axis=1)

    def variance_rate(self, alphas: Array) -> Array:
        """The spectral radius of S_lin: its top eigenvalue, as S_lin keeps matrices positive."""
        if self.scheme.p == 1:
            return self.mean_rate(alphas) ** 2
        slopes = [self._top_slope(alpha) for alpha in track(alphas, "rates")]
        return np.maximum(1 + alphas * slopes, 0)

    def regime(self, alphas: Array, mean_rate: Array, variance_rate: Array) -> Array:
        """Divergence follows from the thresholds, since a rate may round to 1 without it."""
        slow = variance_rate > mean_rate + 1e-14
        beyond = [alphas >= self.scheme.alpha_mean, alphas >= self.alpha_critical, slow]
        return REGIMES[np.select(beyond, [3, 2, 1], 0)]

    def _noise(self, A: Array) -> Array:
        rank = self.scheme.rank
        return self.scheme.gradient_cov(self._embed(A))[..., :rank, :rank] * self.metric

    def _embed(self, A: Array) -> Array:
        """Undo the metric, and put zeros on the null space."""
        missing = self.scheme.problem.d - self.scheme.rank
        A = A / self.metric
        return np.pad(A, [(0, 0)] * (A.ndim - 2) + [(0, missing)] * 2) if missing else A

    @cached_property
    def _matrices(self) -> tuple[Array, Array]:
        """The diagonal of `sums`, and the matrix of products + N, on packed symmetric matrices."""
        rank = self.scheme.rank
        entries = triangle(rank)[:2]
        return self.sums[entries], diag(self.products[entries]) + pack(
            self._noise(symmetric_basis(rank))
        )

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """One generalised eigendecomposition, which serves every step size."""
        sums, second_order = self._matrices
        return np.linalg.eigh(second_order / outer(np.sqrt(sums)))

    def _critical(self) -> float:
        if self.scheme.p == 1:
            return self.scheme.alpha_mean
        if self.dense:
            return float(1 / self._modes[0][-1])
        root = np.sqrt(self.sums)
        return 1 / krylov.top_eigenvalue(
            self.products / self.sums,
            lambda A: self._noise(A / root) / root,
            self.curvatures[0] / 2,
        )

    def _top_slope(self, alpha: float) -> float:
        """The top eigenvalue of (S_lin - id)/α, computed over 1 + α‖H‖ so as not to overflow."""
        size = 1 + alpha * self.curvatures[0]
        if not np.isfinite(size):
            return np.inf
        if self.dense:
            sums, second_order = self._matrices
            return size * np.linalg.eigvalsh(alpha / size * second_order - diag(sums / size))[-1]
        entrywise = alpha / size * self.products - self.sums / size
        scale = max(self.curvatures[-1] / size, entrywise.max())
        return size * krylov.top_eigenvalue(
            entrywise, lambda A: alpha / size * self._noise(A), scale
        )

    def _surely_stable(self, alpha: float) -> bool:
        """Cheaper than the threshold: S_lin contracts if W and W - S_lin(W) are both positive."""
        if alpha < self.scheme.safe_step:
            return True
        if alpha >= self.scheme.alpha_mean:
            return False
        root = np.sqrt(self.products)
        with suppress(krylov.NotConverged, np.linalg.LinAlgError):
            witness = self._conjugate_gradients(
                alpha,
                diag(self.curvatures),
                lambda residual: bool(np.linalg.norm(residual / root) < 0.9),
            )
            np.linalg.cholesky(witness)
            return True
        return False

    def _solve(self, alphas: Array, source: Array) -> Array:
        """α (id - S_lin)⁻¹ source, for each α."""
        rank = self.scheme.rank
        right = source[:rank, :rank] * self.metric
        size = np.abs(right).max()
        if not size:
            return np.zeros((len(alphas), *source.shape))
        if not self.dense:
            solutions = [
                self._iterate(alpha, right / size) for alpha in track(alphas, "step sizes")
            ]
            return self._embed(size * np.array(solutions))
        (gains, modes), root = self._modes, np.sqrt(self._matrices[0])
        scaled = pack(right) / root
        feedback = alphas[:, None] * gains
        # The leading term is kept apart from the eigenvectors, whose rounding would swamp its
        # small entries when columns have very different units.
        amplified = (scaled @ modes) * feedback / np.maximum(1 - feedback, 1e-16)
        return self._embed(unpack((scaled + amplified @ modes.T) / root, rank))

    def _iterate(self, alpha: float, right: Array) -> Array:
        plain, weighted = np.linalg.norm(right), np.linalg.norm(right / self.sums)

        def enough(residual: Array) -> bool:
            return bool(
                np.linalg.norm(residual) <= _TOLERANCE * plain
                and np.linalg.norm(residual / self.sums) <= _TOLERANCE * weighted
            )

        return self._conjugate_gradients(alpha, right, enough)

    def _conjugate_gradients(
        self, alpha: float, right: Array, enough: Callable[[Array], bool]
    ) -> Array:
        entrywise = self.sums - alpha * self.products
        return krylov.solve(entrywise, lambda A: -alpha * self._noise(A), right, enough)
