"""Exact moments at each step: the mean path given Y, plus the variance due to the masks."""

from functools import cached_property

import numpy as np

from droplab.arguments import Array, Integers
from droplab.progress import track
from droplab.theory.marching import march
from droplab.theory.matrices import outer, overflow_as_inf, power, tidy_covariance
from droplab.theory.schemes import Scheme
from droplab.theory.squaring import Squaring, state_size


def mean_path(shrink: Array, steps: Array | Integers, average: bool) -> tuple[Array, Array]:
    """How much of e_0 is left along each eigenvector, and how much is gone."""
    left, gone = power(shrink, steps)
    if not average:
        return left, gone
    total = shrink * steps
    left = np.where(total > 0, (1 - shrink) * gone / np.where(total > 0, total, 1), 1)
    return left, 1 - left


def mask_variance(scheme: Scheme, alphas: Array, steps: Integers, average: bool) -> Array:
    """Σ_k = E Cov(β_k | Y) in the eigenbasis, of shape (alpha, step, d, d)."""
    d, last = scheme.problem.d, int(steps[-1])
    variance = np.zeros((len(alphas), len(steps), d, d))
    if scheme.p == 1:
        return variance
    # Multiply-adds for squaring, against what a step of marching costs with Python's overhead.
    squaring_cost = state_size(d, average) ** 3 * last.bit_length()
    small = d <= 4 or (d <= 40 and squaring_cost < 3e6 * last)
    squaring = Squaring(scheme, average) if small else None
    for row, alpha in zip(variance, track(alphas, "step sizes"), strict=True):
        if squaring:
            row[:] = squaring.variance(alpha, steps)
        else:
            for index, value in enumerate(march(scheme, alpha, steps.tolist(), average)):
                row[index] = value
    return variance


class Trajectory:
    """The iterate, or its running average; every array leads with (alpha, step)."""

    def __init__(self, scheme: Scheme, alphas: Array, steps: Integers, average: bool) -> None:
        self.scheme = scheme
        shrink = alphas[:, None, None] * scheme.curvatures
        self.left, self.gone = mean_path(shrink, steps[:, None], average)
        self.variance = mask_variance(scheme, alphas, steps, average)

    @cached_property
    def mean(self) -> Array:
        scheme = self.scheme
        return scheme.start - (self.gone * scheme.first_error) @ scheme.basis.T

    @cached_property
    def bias_norm(self) -> Array:
        return overflow_as_inf(
            np.hypot.reduce(np.abs(self.left * self.scheme.first_error), axis=-1)
        )

    @cached_property
    def covariance(self) -> Array:
        return tidy_covariance(self.scheme.unrotate(self.variance + self._from_response))

    @cached_property
    def second_moment(self) -> Array:
        without_masks = outer(self.left) * self.scheme.first_second_moment
        return tidy_covariance(self.scheme.unrotate(self.variance + without_masks))

    def risk(self) -> tuple[Array, Array, Array]:
        """The bias, noise and dropout parts of E‖X(w_k - β*)‖²/n."""
        scheme, problem = self.scheme, self.scheme.problem
        root = scheme.design.root / np.sqrt(problem.n)
        miss = (scheme.rescale * self.mean - np.asarray(problem.beta_star)) @ root.T
        return (
            overflow_as_inf((miss**2).sum(axis=-1)),
            overflow_as_inf(np.tensordot(self._from_response, scheme.prediction_weights)),
            overflow_as_inf(np.tensordot(self.variance, scheme.prediction_weights)),
        )

    @property
    def _from_response(self) -> Array:
        """Cov E[β_k | Y] in the eigenbasis."""
        if not self.scheme.problem.sigma:
            return np.zeros_like(self.variance)
        return outer(self.gone) * self.scheme.rotate(self.scheme.target_cov)
