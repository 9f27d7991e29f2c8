"""The variance due to training's noise at steps so late that the start is forgotten."""

import numpy as np

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.theory.long_run import LongRun

FORGOTTEN = 1000  #: a shrinking by this many factors of e leaves nothing of any start


def has_settled(run: LongRun, alphas: Array, steps: Integers, average: bool) -> Flags:
    """As (alpha, step). The variance forgets as fast as the mean, times 1 - α / alpha_critical."""
    # Up to 1e14 steps, the rounding of a rate cannot pass for forgetting.
    forgetting = (1 - run.mean_rate(alphas))[:, None] * np.minimum(steps, 1e14)
    # Only in the simplified scheme does noise reach a null space, and there an average lags.
    lags = average and run.rank < run.dynamics.d and not run.dynamics.training.regularises
    late = (forgetting > FORGOTTEN) & (not lags and not run.optimiser.sgd.schedule)
    if late.any():
        late[late] = run.stable((alphas[:, None] / (1 - FORGOTTEN / forgetting))[late])
    return late


def settled_variance(run: LongRun, alpha: float, steps: Integers, average: bool) -> Array:
    """The iterate's is V. For the running average, k² times it is linear in k, with an offset.

    The offset has the noise of the last steps, which is not yet all in the sum, and all that Γ was
    above its limit on the way, which solves the limit's equation for another source.
    """
    dynamics, m, alphas = run.dynamics, run.optimiser.momentum, np.array([alpha])
    excess, reach = run.excess(alphas), slice(run.rank)
    if not average:
        return excess
    # Over all steps: the sum of what is left of e_0, the sum of its square, and how long V lags.
    left, (square, lag) = np.zeros(dynamics.d), np.zeros((2, dynamics.d, dynamics.d))
    left[reach] = (1 - m) / (alpha * run.curvatures)
    square[reach, reach] = (1 - m) ** 2 + alpha * m * run.sums / (1 - m * m)
    square[reach, reach] /= alpha * (run.sums - alpha * run.products)
    pairs = run.optimiser.pairs(alpha)
    lag[reach, reach] = 1 - 2 * m * m / (1 - m * m) + (pairs / (1 - pairs)).sum(axis=(0, 1)).real
    visited = square * dynamics.first_second_moment - lag * excess[0]
    surplus = dynamics.noise(visited, (left * dynamics.first_error, left)) - run.noise.at_target
    k = steps[:, None, None].astype(float)
    in_the_sum = (k + 1 - left - left[:, None] + square) * excess
    return run.average_cov(alphas, in_the_sum + alpha * run.solve(alphas, surplus)) / k**2
