"""The variance due to training's noise at steps so late that the start is forgotten."""

from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.theory.long_run import LongRun

#: The settings that these formulas cover. With any other, such as a schedule, no step is settled.
KNOWN_WHEN_SETTLED = {
    "scheme", "masks", "batch", "momentum", "weight_decay", "sampling", "drop_last",
}  # fmt: skip
FORGOTTEN = 1000  #: a shrinking by this many factors of e leaves nothing of any start
_MOST_STEPS = 1e14  #: up to here, the rounding of a rate cannot pass for forgetting


class _Transient(NamedTuple):
    """Sums over all steps, for each mode or pair of modes; zero on the null space."""

    left: Array  #: of what is left of e_0
    square: Array  #: of its square
    lag: Array  #: of the share of V that a constant noise has not yet built up


def has_settled(run: LongRun, alphas: Array, steps: Integers, average: bool) -> Flags:
    """As (alpha, step). The variance forgets as fast as the mean, times 1 - α / alpha_critical."""
    training = run.dynamics.training
    # Only in the simplified scheme does noise reach a null space, and there an average lags.
    lags = average and run.rank < run.dynamics.d and not training.regularises
    if lags or training.unknown_to(KNOWN_WHEN_SETTLED):
        return np.zeros((len(alphas), len(steps)), bool)
    forgetting = (1 - run.mean_rate(alphas))[:, None] * np.minimum(steps, _MOST_STEPS)
    late = forgetting > FORGOTTEN
    if late.any():
        # The variance has forgotten too if alpha_critical is above this.
        least_critical = alphas[:, None] / (1 - FORGOTTEN / forgetting)
        late[late] = run.stable(least_critical[late])
    return late


def settled_variance(run: LongRun, alpha: float, steps: Integers, average: bool) -> Array:
    """The iterate's is V. For the running average, k² times it is linear in k, with an offset.

    The offset has the noise of the last steps, which is not yet all in the sum, and all that Γ was
    above its limit on the way, which solves the limit's equation for another source.
    """
    dynamics = run.dynamics
    alphas = np.array([alpha])
    excess = run.excess(alphas)
    if not average:
        return excess
    sums = _transient(run, alpha)
    visited = sums.square * dynamics.first_second_moment - sums.lag * excess[0]
    surplus = dynamics.noise(visited, dynamics.mean_error(sums.left)) - run.noise.at_target
    k = steps[:, None, None].astype(float)
    in_the_sum = (k + 1 - sums.left - sums.left[:, None] + sums.square) * excess
    return run.average_cov(alphas, in_the_sum + alpha * run.solve(alphas, surplus)) / k**2


def _transient(run: LongRun, alpha: float) -> _Transient:
    d = run.dynamics.d
    m = run.optimiser.momentum
    reach = slice(run.rank)
    left = np.zeros(d)
    left[reach] = (1 - m) / (alpha * run.curvatures)
    square = np.zeros((d, d))
    square[reach, reach] = (1 - m) ** 2 + alpha * m * run.sums / (1 - m * m)
    square[reach, reach] /= alpha * (run.sums - alpha * run.products)
    pairs = run.optimiser.pairs(alpha)
    lag = np.zeros((d, d))
    lag[reach, reach] = 1 - 2 * m * m / (1 - m * m) + (pairs / (1 - pairs)).sum(axis=(0, 1)).real
    return _Transient(left, square, lag)
