"""Where the second moment ends up: the sharp step-size limit, the rate, and the limit V."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from droplab.plumbing.arguments import Array, Flags
from droplab.plumbing.progress import track
from droplab.theory import krylov
from droplab.theory.dynamics import Dynamics
from droplab.theory.iterate import MeanError
from droplab.theory.matrices import (
    diag,
    outer,
    overflow_as_inf,
    pack,
    symmetric_basis,
    unpack,
    upper,
)
from droplab.theory.noise import Noise
from droplab.theory.optimiser import Optimiser
from droplab.training import Training

#: Up to this rank the operator is written out as a matrix; beyond it, it is only applied.
DENSE_UP_TO = 20
#: The settings that `Optimiser.balance` and `roots` cover, and under which the noise is
#: self-adjoint. A schedule is set aside: everything here is for a constant step size.
KNOWN_IN_THE_LONG_RUN = {
    "scheme", "masks", "batch", "momentum", "weight_decay", "schedule", "sampling", "drop_last",
}  # fmt: skip
_NUMBERS_AT_ONCE = 2**20  #: in the matrices whose eigenvalues are found together
#: The factors of e that take a variance to its rounding error, and to an overflow.
_TO_SETTLE = 40
_TO_OVERFLOW = 700


class LongRun:
    """The operator sums - α (products + N) on the range of H, which sends V/α to Γ at the target.

    In the eigenbasis, `sums` and `products` act entry by entry. Without momentum they are
    λ_i + λ_j and λ_i λ_j, and the operator is (id - S_lin)/α.
    """

    def __init__(self, dynamics: Dynamics, tolerance: float = 1e-11) -> None:
        training = dynamics.training
        remedy = "follow the run with moments or simulate"
        training.require_known(KNOWN_IN_THE_LONG_RUN, "the theory of the long run", remedy)
        self.dynamics = dynamics
        self.noise = dynamics.noise
        self.tolerance = tolerance
        self.rank = dynamics.quadratic.rank
        self.curvatures = dynamics.quadratic.curvatures[: self.rank]
        self.optimiser = Optimiser(training.optimizer, self.curvatures)
        self.alpha_mean = self.optimiser.alpha_mean
        self.sums, self.products = self.optimiser.balance()
        self.metric = outer(self.noise.metric)
        self.dense = self.rank <= DENSE_UP_TO
        if training.optimizer.schedule:  # which moves no threshold, and is too large to keep
            training = replace(training, optimizer=replace(training.optimizer, schedule=None))
        self._cache = dynamics.quadratic.design.cache
        self._key = (training, dynamics.quadratic.p)

    @property
    def alpha_critical(self) -> float:
        """1/λ for the largest λ with (products + N)(A) = λ sums ⊙ A."""
        if self._key not in self._cache:
            self._cache[self._key] = min(self._critical(), self.alpha_mean)
        return self._cache[self._key]

    def stable(self, alphas: Array) -> Flags:
        if not self.dense and self.noise and self._key not in self._cache:
            bounded = alphas < self.alpha_mean
            # The margin leaves any close call to alpha_critical, so that the two always agree.
            if not bounded.any() or self._surely_stable(alphas[bounded].max() * (1 + 1e-5)):
                return bounded
        return alphas < self.alpha_critical

    def never_expands(self, alpha: float) -> bool:
        """Whether this is the paper's algorithm, with a step that no mask makes overshoot."""
        design = self.dynamics.quadratic.design
        return self.dynamics.training == Training() and alpha < 2 / design.gram_norm

    def excess(self, alphas: Array) -> Array:
        """The limit of the variance due to the noise, in the eigenbasis, for stable step sizes."""
        rank = self.rank
        d = self.dynamics.d
        if not self.noise or not alphas.size:
            return np.zeros((len(alphas), d, d))
        excess = alphas[:, None, None] * self.solve(alphas, self.noise.at_target)
        if rank < d and not self.dynamics.training.regularises:
            # Nothing pulls back along the null space, so all the noise of the approach stays there.
            visited = self.solve(alphas, self.dynamics.first_second_moment)
            left_behind = alphas[:, None, None] * self.noise(visited)
            excess[:, rank:, rank:] = left_behind[:, rank:, rank:]
        return excess

    def masks_part(self, alphas: Array, excess: Array) -> Array:
        """What the masks' noise keeps up of this excess, without the batches' own."""
        masks = Noise(self.dynamics.quadratic, self.dynamics.training, with_batches=False)
        reach = slice(self.rank)
        part = np.zeros_like(excess)
        if masks and alphas.size:
            lasting = masks(excess, MeanError.arrived(*excess.shape[:2]))
            part[:, reach, reach] = lasting[:, reach, reach] / self._noise_per_variance(alphas)
        return part

    def first_slope(self) -> Array:
        """The limit of V/α as α → 0."""
        return self._embed(self.noise.at_target[: self.rank, : self.rank] * self.metric / self.sums)

    def average_cov(self, alphas: Array, excess: Array) -> Array:
        """H⁻¹ΓH⁻¹ for the Γ that keeps up this excess: the limit of k times the average's."""
        reach = slice(self.rank)
        lasting = self._noise_per_variance(alphas) * excess[:, reach, reach]
        cov = np.zeros_like(excess)
        cov[:, reach, reach] = lasting / self.curvatures / self.curvatures[:, None]
        return cov

    def mean_rate(self, alphas: Array) -> Array:
        """The spectral radius of the mean's step on the range of H: ‖M‖ without momentum."""
        return overflow_as_inf(np.abs(self.optimiser.roots(alphas)[0]).max(axis=1))

    def variance_rate(self, alphas: Array) -> Array:
        """The spectral radius of S_lin: its top eigenvalue, as S_lin keeps matrices positive."""
        if not self.noise:
            return self.mean_rate(alphas) ** 2
        if self.optimiser.momentum:
            return np.array([self._rate_with_momentum(alpha) for alpha in track(alphas, "rates")])
        together = _NUMBERS_AT_ONCE // self.rank**4 if self.dense else 1
        groups = np.split(alphas, range(together, len(alphas), together))
        return np.concatenate([self._rates(group) for group in track(groups, "rates")])

    def settling_steps(self, alphas: Array) -> Array:
        """Roughly how many steps the variance takes to stop changing, or to overflow."""
        margin = 1 - alphas / self.alpha_critical
        speed = np.abs(1 - self.mean_rate(alphas)) * np.minimum(np.abs(margin), 1)
        return np.where(margin > 0, _TO_SETTLE, _TO_OVERFLOW) / speed

    def regime(self, alphas: Array, mean_rate: Array, variance_rate: Array) -> Array:
        """Divergence follows from the thresholds, since a rate may round to 1 without it."""
        regimes = {
            "mean_diverges": alphas >= self.alpha_mean,
            "variance_diverges": alphas >= self.alpha_critical,
            "slow": variance_rate > mean_rate + 1e-14,  # by more than rounding
        }
        return np.select(list(regimes.values()), list(regimes), "fast")

    def _noise_per_variance(self, alphas: Array) -> Array:
        """Entry by entry, the lasting Γ that keeps up a variance of 1."""
        return self.sums / alphas[:, None, None] - self.products

    def _noise(self, A: Array) -> Array:
        """N in the metric that makes it self-adjoint, as the solvers need."""
        return self.noise(self._embed(A))[..., : self.rank, : self.rank] * self.metric

    def _embed(self, A: Array) -> Array:
        """Undo the metric, and put zeros on the null space."""
        missing = self.dynamics.d - self.rank
        A = A / self.metric
        if not missing:
            return A
        leading = [(0, 0)] * (A.ndim - 2)
        return np.pad(A, [*leading, (0, missing), (0, missing)])

    @cached_property
    def _noise_matrix(self) -> Array:
        """N written out, on packed symmetric matrices."""
        return pack(self._noise(symmetric_basis(self.rank)))

    @cached_property
    def _root_sums(self) -> Array:
        return np.sqrt(upper(self.sums))

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """One generalised eigendecomposition, which serves every step size."""
        matrix = diag(upper(self.products)) + self._noise_matrix
        return np.linalg.eigh(matrix / outer(self._root_sums))

    def _top(self, entrywise: Array, weight: Array, scale: float) -> Any:
        """The top eigenvalue of A ↦ entrywise ⊙ A + weight ⊙ N(weight ⊙ A); of each, if dense."""
        if self.dense:
            matrix = diag(upper(entrywise)) + outer(upper(weight)) * self._noise_matrix
            return np.linalg.eigvalsh(matrix)[..., -1]
        entrywise = entrywise.reshape(self.sums.shape)
        weight = weight.reshape(self.sums.shape)
        return krylov.top_eigenvalue(entrywise, lambda A: weight * self._noise(weight * A), scale)

    def _critical(self) -> float:
        if not self.noise:
            return self.alpha_mean
        if self.dense:
            gains, _ = self._modes
            return float(1 / gains[-1])
        return 1 / self._top(self.products / self.sums, self.sums**-0.5, 1 / self.alpha_mean)

    def _rates(self, alphas: Array) -> Array:
        """From the top eigenvalue of (S_lin - id)/α, taken over 1 + α‖H‖ so as not to overflow."""
        size = 1 + alphas * self.curvatures[0]
        share = 1 / (1 / alphas + self.curvatures[0])[:, None, None]
        entrywise = share * self.products - self.sums / size[:, None, None]
        scale = max(self.curvatures[-1] / size[0], entrywise.max())
        slopes = self._top(entrywise, np.sqrt(share) + np.zeros_like(entrywise), scale)
        return np.maximum(1 + alphas * (size * slopes), 0)

    def _rate_with_momentum(self, alpha: float) -> float:
        """The r at which noise comes back as large as it went in, if step t counts r^-t.

        S_lin is not self-adjoint here, but that echo is: the filter's part of it acts entrywise.
        """
        from scipy.optimize import brentq  # slow to import

        m = self.optimiser.momentum
        pairs = self.optimiser.pairs(alpha)
        low = np.abs(pairs).max() * (1 + 1e-12)  # just above the rate without noise: a pole
        if not low < 1e290:  # the search would overflow
            return np.inf

        def spare(rate: float) -> float:
            """Positive where the echo is below 1, and bounded however large it is."""
            memory = (1 - (m / rate) ** 2) / (1 - pairs / rate).prod(axis=(0, 1)).real
            echo = self._top(np.zeros_like(memory), alpha * np.sqrt(memory / rate), 1.0)
            return 2 / (1 + echo) - 1

        if spare(low) >= 0:
            return low
        while spare(2 * low) < 0:
            low *= 2
        return brentq(spare, low, 2 * low, xtol=1e-300, rtol=1e-15 if self.dense else 1e-10)

    def _surely_stable(self, alpha: float) -> bool:
        """Cheaper than the threshold: S_lin contracts if W and W - S_lin(W) are both positive."""
        if alpha >= self.alpha_mean:
            return False
        if self.never_expands(alpha):
            return True
        # In these units the right side is I, which a residual below 1 leaves positive.
        units = outer(np.sqrt(self.curvatures))
        tolerance = 0.9 / np.sqrt(self.rank)
        with suppress(krylov.NotConverged, np.linalg.LinAlgError):
            np.linalg.cholesky(self._iterate(alpha, diag(self.curvatures), units, tolerance))
            return True
        return False

    def solve(self, alphas: Array, source: Array) -> Array:
        """The operator's inverse at `source`, for each α.

        Both solvers leave an error in proportion to the largest entry. One step of the recursion
        from their answer then makes each entry accurate in its own units.
        """
        right = source[: self.rank, : self.rank] * self.metric
        if not right.any():
            return np.zeros((len(alphas), *source.shape))
        echo_of = self._dense_echo if self.dense else self._iterated_echo
        alpha = alphas[:, None, None]
        echo = echo_of(alphas, right)
        return self._embed((right + alpha * echo) / (self.sums - alpha * self.products))

    def _dense_echo(self, alphas: Array, right: Array) -> Array:
        """N of each solution, from the eigendecomposition."""
        gains, modes = self._modes
        along = (pack(right) / self._root_sums) @ modes
        # Just below alpha_critical, rounding must not take the divisor to zero.
        along = along / np.maximum(1 - alphas[:, None] * gains, 1e-16)
        return unpack(along @ modes.T / self._root_sums @ self._noise_matrix, self.rank)

    def _iterated_echo(self, alphas: Array, right: Array) -> Array:
        """The same by conjugate gradients, on a right side of size 1."""
        size = np.abs(right).max()
        units = np.sqrt(self.sums)
        solutions = (
            self._iterate(alpha, right / size, units, self.tolerance)
            for alpha in track(alphas, "step sizes")
        )
        return size * np.array([self._noise(solution) for solution in solutions])

    def _iterate(self, alpha: float, right: Array, units: Array, tolerance: float) -> Array:
        entrywise = self.sums - alpha * self.products
        return krylov.solve(entrywise, lambda A: -alpha * self._noise(A), right, units, tolerance)
