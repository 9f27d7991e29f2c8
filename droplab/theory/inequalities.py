"""The inequalities of Clara, Langer and Schmidt-Hieber (2024), each beside the exact value."""

from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.theory.dynamics import Dynamics
from droplab.theory.iterate import Iterate
from droplab.theory.long_run import LongRun
from droplab.theory.matrices import diagonal, outer, power, spectral_norm
from droplab.theory.noise import Entries, SharedMask
from droplab.theory.quadratic import Quadratic
from droplab.theory.trajectory import Trajectory
from droplab.training import Training

RESULTS = (
    "mean",
    "contraction",
    "remainder",
    "second_moment",
    "excess",
    "averaging",
    "simplified",
)
#: A geometric bound soon falls below the rounding error of the terms that were subtracted.
ROUNDING = 1e-13


class Inequality(NamedTuple):
    value: Array
    bound: Array | float
    applies: Flags | bool
    size: Array | np.floating | float  #: of the terms whose difference is `value`
    is_upper: bool = True

    @property
    def holds(self) -> Flags:
        overshoot = self.value - self.bound if self.is_upper else self.bound - self.value
        return overshoot <= ROUNDING * (self.size + np.abs(self.bound))


def alpha_theorem(quadratic: Quadratic) -> float:
    """Theorem 5 is proved below λ_min(G_p) / (3‖G‖²)."""
    return float(quadratic.undecayed[-1] / quadratic.p / (3 * quadratic.design.gram_norm**2))


def alpha_talk(quadratic: Quadratic) -> float:
    return 1 / (quadratic.p * quadratic.design.gram_norm)


def paper_noise(quadratic: Quadratic) -> SharedMask:
    return SharedMask(quadratic, Entries.of(quadratic, None))


def cross_moment(shared: Dynamics, left: Array) -> Array:
    """C_k = E[e_k β̃ᵀ] = M^k C_0, where `left` holds the eigenvalues of M^k."""
    zeros = np.zeros_like(shared.quadratic.basis)
    return Iterate(shared.quadratic, zeros, (left * shared.first_error, left)).with_target


def remainder(shared: Dynamics, alpha: Array | float, left: Array) -> Array:
    """ρ_k = α² [N₀(C_k + C_kᵀ) + cross(C_k)], which is droplab's closed form."""
    cross = cross_moment(shared, left)
    noise, zeros = paper_noise(shared.quadratic), np.zeros_like(cross)
    _, entrywise, sandwich, lean = noise.terms(zeros, cross + cross.mT, cross)
    return alpha * alpha * (entrywise + sandwich + lean)


def inequalities(shared: Dynamics, alphas: Array, steps: Integers) -> dict[str, Inequality]:
    """Every entry broadcasts to (alpha, step)."""
    quadratic = shared.quadratic
    problem, p, gram_norm = quadratic.problem, quadratic.p, quadratic.design.gram_norm
    simplified = Dynamics(problem, Training("simplified"), p, shared.start)
    alpha, k = alphas[:, None], steps.astype(float)
    least_square = diagonal(problem.gram).min()
    least_eigenvalue = simplified.quadratic.curvatures[-1] / p
    first_order, second_order = alpha < alpha_talk(quadratic), alpha < alpha_theorem(quadratic)

    shrink = np.minimum(alpha * quadratic.curvatures[-1], 2 - alpha * quadratic.curvatures[0])
    rate, rate_power = 1 - shrink, power(shrink, k)[0]
    path = Trajectory(shared, alphas, steps, average=False)
    first_bias = np.linalg.norm(shared.first_error)
    first_cross = np.linalg.norm(cross_moment(shared, np.ones(problem.d)), 2)
    first_size = spectral_norm(shared.first_second_moment)

    long_run = LongRun(shared)
    stable = long_run.stable(alphas)
    excess = np.full((len(alphas), 1, problem.d, problem.d), np.nan)
    excess[stable, 0] = long_run.excess(alphas[stable])
    least_excess = np.full_like(alpha, np.nan)
    least_excess[stable] = np.linalg.eigvalsh(excess[stable])[..., 0]
    excess_size = np.nan_to_num(spectral_norm(excess), posinf=0)
    constant = spectral_norm(shared.first_second_moment - excess) + 6 * first_cross + first_bias**2

    # An entry that is zero but for rounding must not count as a correlation.
    cosines = problem.gram / outer(quadratic.design.lengths)
    linked = (np.abs(cosines) > 1e-14) & ~np.eye(problem.d, dtype=bool)
    weakest_link = (problem.gram[linked] ** 2).min() if linked.any() else 0.0
    excess_bound = problem.sigma**2 * alpha * p * (1 - p) ** 2 * least_eigenvalue / (2 * gram_norm)

    pulled = problem.reduced[0].T @ problem.reduced[1]
    pull = spectral_norm(outer(pulled) + problem.sigma**2 * problem.gram)
    guaranteed = alpha * p * (1 - p) * least_square
    averaging_bound = 2 * (gram_norm / least_square) ** 2 * pull / (
        k * (1 - p) * least_square**2
    ) + 2 * constant / (k**2 * guaranteed**3)

    simplified_size = spectral_norm(simplified.first_second_moment)
    return {
        "mean": Inequality(path.bias_norm, rate_power * first_bias, first_order, first_bias),
        "contraction": Inequality(rate, 1 - guaranteed, first_order, 1),
        "remainder": Inequality(
            spectral_norm(remainder(shared, alpha[..., None, None], path.left)),
            6 * rate_power * first_cross,
            first_order,
            first_cross,
        ),
        "second_moment": Inequality(
            spectral_norm(path.second_moment - quadratic.unrotate(excess)),
            np.where(k >= 1, constant * k * power(shrink, k - 1)[0], np.nan),
            second_order & (k >= 1),
            first_size + excess_size + spectral_norm(quadratic.target_second_moment),
        ),
        "excess": Inequality(
            least_excess,
            excess_bound * weakest_link / gram_norm**2,
            second_order & (problem.sigma > 0) & linked.any(axis=1).all(),
            excess_size,
            is_upper=False,
        ),
        "averaging": Inequality(
            spectral_norm(Trajectory(shared, alphas, steps, average=True).second_moment),
            np.where((k >= 1) & (p < 1), averaging_bound, np.nan),
            second_order & (k >= 1) & (p < 1),
            first_size,
        ),
        "simplified": Inequality(
            spectral_norm(Trajectory(simplified, alphas, steps, average=False).second_moment),
            power(alpha * p * least_eigenvalue, k)[0] * simplified_size,
            alpha <= min(alpha_talk(quadratic), least_eigenvalue / gram_norm**2),
            simplified_size,
        ),
    }
