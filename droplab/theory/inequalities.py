"""The inequalities of Clara, Langer and Schmidt-Hieber (2024), each beside the exact value."""

from functools import cached_property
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

#: A geometric bound soon falls below the rounding error of the terms that were subtracted.
ROUNDING = 1e-13
_UNCORRELATED = 1e-14  #: a cosine between two columns that is zero but for rounding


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
    return Iterate(shared.quadratic, zeros, shared.mean_error(left)).with_target


def remainder(shared: Dynamics, alpha: Array | float, left: Array) -> Array:
    """ρ_k = α² [N₀(C_k + C_kᵀ) + cross(C_k)], which is droplab's closed form."""
    cross = cross_moment(shared, left)
    terms = paper_noise(shared.quadratic).terms(np.zeros_like(cross), cross + cross.mT, cross)
    return alpha * alpha * (terms.entrywise + terms.sandwich + terms.cross)


class Runs:
    """The paper's algorithm at some step sizes, and what several of its inequalities share.

    Every array broadcasts to (alpha, step).
    """

    def __init__(self, shared: Dynamics, alphas: Array, steps: Integers) -> None:
        quadratic = shared.quadratic
        self.shared = shared
        self.quadratic = quadratic
        self.problem = quadratic.problem
        self.p = quadratic.p
        self._alphas = alphas
        self._steps = steps
        self.alpha = alpha = alphas[:, None]
        self.k = steps.astype(float)
        self.simplified = Dynamics(self.problem, Training("simplified"), self.p, shared.start)
        self.path = self.trajectory(shared)

        #: ‖G‖, λ_min(G) and the least diagonal entry of G.
        self.gram_norm = quadratic.design.gram_norm
        self.least_eigenvalue = self.simplified.quadratic.curvatures[-1] / self.p
        self.least_square = diagonal(self.problem.gram).min()
        #: Whether α meets the condition of the first-order results, and of the second-order ones.
        self.first_order = alpha < alpha_talk(quadratic)
        self.second_order = alpha < alpha_theorem(quadratic)
        #: 1 - ‖M‖, and the least that Lemma 1 guarantees of it.
        curvatures = quadratic.curvatures
        self.shrink = np.minimum(alpha * curvatures[-1], 2 - alpha * curvatures[0])
        self.guaranteed_shrink = alpha * self.p * (1 - self.p) * self.least_square
        #: ‖E e_0‖, ‖C_0‖ and ‖A_0‖.
        self.first_bias = np.linalg.norm(shared.first_error)
        self.first_cross = np.linalg.norm(cross_moment(shared, np.ones(shared.d)), 2)
        self.first_size = spectral_norm(shared.first_second_moment)

    def trajectory(self, dynamics: Dynamics, average: bool = False) -> Trajectory:
        return Trajectory(dynamics, self._alphas, self._steps, average)

    def rate_to_the(self, exponent: Array) -> Array:
        """A power of ‖M‖."""
        return power(self.shrink, exponent).left

    @cached_property
    def excess(self) -> Array:
        """V in the eigenbasis; NaN where there is no limit."""
        long_run = LongRun(self.shared)
        stable = long_run.stable(self._alphas)
        excess = np.full((len(self._alphas), 1, self.shared.d, self.shared.d), np.nan)
        excess[stable, 0] = long_run.excess(self._alphas[stable])
        return excess

    @cached_property
    def excess_size(self) -> Array:
        """‖V‖, or 0 where there is no limit."""
        return np.nan_to_num(spectral_norm(self.excess), posinf=0)

    @cached_property
    def constant(self) -> Array:
        """The C of Theorem 5: ‖A_0 - V‖ + 6‖C_0‖ + ‖E e_0‖²."""
        distance = spectral_norm(self.shared.first_second_moment - self.excess)
        return distance + 6 * self.first_cross + self.first_bias**2


def mean_converges(runs: Runs) -> Inequality:
    """The first-order proposition: ‖E e_k‖ ≤ ‖M‖^k ‖E e_0‖."""
    return Inequality(
        value=runs.path.bias_norm,
        bound=runs.rate_to_the(runs.k) * runs.first_bias,
        applies=runs.first_order,
        size=runs.first_bias,
    )


def step_contracts(runs: Runs) -> Inequality:
    """Lemma 1: ‖M‖ ≤ 1 - α p (1 - p) min G_ii."""
    return Inequality(
        value=1 - runs.shrink, bound=1 - runs.guaranteed_shrink, applies=runs.first_order, size=1
    )


def remainder_fades(runs: Runs) -> Inequality:
    """Lemma 4: ‖ρ_k‖ ≤ 6 ‖M‖^k ‖C_0‖."""
    return Inequality(
        value=spectral_norm(remainder(runs.shared, runs.alpha[..., None, None], runs.path.left)),
        bound=6 * runs.rate_to_the(runs.k) * runs.first_cross,
        applies=runs.first_order,
        size=runs.first_cross,
    )


def second_moment_converges(runs: Runs) -> Inequality:
    """Theorem 5: ‖A_k - V‖ ≤ C k ‖M‖^(k-1)."""
    k = runs.k
    target_size = spectral_norm(runs.quadratic.target_second_moment)
    return Inequality(
        value=spectral_norm(runs.path.second_moment - runs.quadratic.unrotate(runs.excess)),
        bound=np.where(k >= 1, runs.constant * k * runs.rate_to_the(k - 1), np.nan),
        applies=runs.second_order & (k >= 1),
        size=runs.first_size + runs.excess_size + target_size,
    )


def excess_is_positive(runs: Runs) -> Inequality:
    """Theorem 7: λ_min(V) ≥ σ² α p (1 - p)² λ_min(G) min G_ij² / (2‖G‖³).

    The minimum is over the pairs of different features with G_ij ≠ 0, and each must have one.
    """
    problem = runs.problem
    cosines = problem.gram / outer(runs.quadratic.design.lengths)
    linked = (np.abs(cosines) > _UNCORRELATED) & ~np.eye(problem.d, dtype=bool)
    weakest_link = (problem.gram[linked] ** 2).min() if linked.any() else 0.0
    noise = problem.sigma**2 * runs.alpha * runs.p * (1 - runs.p) ** 2
    scale = noise * runs.least_eigenvalue / (2 * runs.gram_norm)

    has_limit = ~np.isnan(runs.excess[..., 0, 0])
    least = np.full_like(runs.alpha, np.nan)
    least[has_limit] = np.linalg.eigvalsh(runs.excess[has_limit])[:, 0]
    return Inequality(
        value=least,
        bound=scale * weakest_link / runs.gram_norm**2,
        applies=runs.second_order & (problem.sigma > 0) & linked.any(axis=1).all(),
        size=runs.excess_size,
        is_upper=False,
    )


def average_converges(runs: Runs) -> Inequality:
    """Theorem 8: the second moment of the average's error is at most a / k + b / k²."""
    problem = runs.problem
    k = runs.k
    rows, response = problem.reduced
    # ‖E[XᵀY YᵀX]‖
    pull = spectral_norm(outer(rows.T @ response) + problem.sigma**2 * problem.gram)
    imbalance = (runs.gram_norm / runs.least_square) ** 2
    from_noise = 2 * imbalance * pull / (k * (1 - runs.p) * runs.least_square**2)
    from_start = 2 * runs.constant / (k**2 * runs.guaranteed_shrink**3)
    is_defined = (k >= 1) & (runs.p < 1)
    return Inequality(
        value=spectral_norm(runs.trajectory(runs.shared, average=True).second_moment),
        bound=np.where(is_defined, from_noise + from_start, np.nan),
        applies=runs.second_order & is_defined,
        size=runs.first_size,
    )


def simplified_converges(runs: Runs) -> Inequality:
    """Theorem 10: in the simplified scheme, ‖A_k‖ ≤ (1 - α p λ_min(G))^k ‖A_0‖."""
    first_size = spectral_norm(runs.simplified.first_second_moment)
    largest_step = min(alpha_talk(runs.quadratic), runs.least_eigenvalue / runs.gram_norm**2)
    return Inequality(
        value=spectral_norm(runs.trajectory(runs.simplified).second_moment),
        bound=power(runs.alpha * runs.p * runs.least_eigenvalue, runs.k).left * first_size,
        applies=runs.alpha <= largest_step,
        size=first_size,
    )


#: By their labels along `result`.
INEQUALITIES = {
    "mean": mean_converges,
    "contraction": step_contracts,
    "remainder": remainder_fades,
    "second_moment": second_moment_converges,
    "excess": excess_is_positive,
    "averaging": average_converges,
    "simplified": simplified_converges,
}
