"""Exact moments at each step: the mean path given Y, plus the variance due to training's noise."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.plumbing.progress import track
from droplab.theory.dynamics import Dynamics
from droplab.theory.long_run import KNOWN_IN_THE_LONG_RUN, LongRun
from droplab.theory.marching import March
from droplab.theory.matrices import outer, overflow_as_inf, tidy_covariance
from droplab.theory.optimiser import Optimiser
from droplab.theory.settled import has_settled, settled_variance
from droplab.theory.squaring import Squaring, stack_size

LARGEST_STACK = 4200  #: squaring its map takes almost 1 GB
#: About as many multiply-adds as BLAS does while Python takes one step of a march.
_STEP_OF_A_MARCH = 3e6
#: In steps of a march: so cheap that it is not worth finding out when a march would settle.
_CHEAP = 100
_NUMBERS_AT_ONCE = 2**16  #: in the maps of the step sizes that are squared together


class Risk(NamedTuple):
    bias: Array
    noise: Array
    dropout: Array


def squaring_cost(optimiser: Optimiser, last: int) -> float:
    """In steps of a march; inf where squaring is no option."""
    size = stack_size(optimiser)
    if size > LARGEST_STACK or optimiser.sgd.schedule:
        return np.inf
    return size**3 * last.bit_length() / _STEP_OF_A_MARCH


def noise_variance(
    dynamics: Dynamics, optimiser: Optimiser, alphas: Array, steps: Integers
) -> Array:
    """Σ_k = E Cov(β_k | Y) in the eigenbasis, of shape (alpha, step, d, d).

    Settled steps come from the limit. Earlier ones come from squaring or from a march, whichever
    is quicker. Those two need only the optimiser's filter, so they serve every setting.
    """
    variance = np.zeros((len(alphas), len(steps), dynamics.d, dynamics.d))
    if not dynamics.noise:
        return variance
    run = None
    settled = np.zeros((len(alphas), len(steps)), bool)
    if not dynamics.training.unknown_to(KNOWN_IN_THE_LONG_RUN):
        run = LongRun(dynamics)
        settled = has_settled(run, alphas, steps, optimiser.average)

    rows = np.flatnonzero(~settled.all(axis=1))
    early = steps[~settled.all(axis=0)]
    squares = _squaring_is_quicker(run, optimiser, alphas[rows], int(early.max(initial=0)))
    if squares.any():
        squaring = Squaring(dynamics, optimiser)
        for group in track(_groups(rows[squares], optimiser, len(early)), "step sizes"):
            variance[group, : len(early)] = squaring.variance(alphas[group], early)
    for row in track(rows[~squares], "step sizes"):
        march = March(dynamics, optimiser).exactly(alphas[row], steps[~settled[row]])
        for slot, value in enumerate(march):
            variance[row, slot] = value

    if run:
        for row in track(np.flatnonzero(settled.any(axis=1)), "step sizes"):
            late = settled[row]
            variance[row, late] = settled_variance(run, alphas[row], steps[late], optimiser.average)
    return variance


def _squaring_is_quicker(
    run: LongRun | None, optimiser: Optimiser, alphas: Array, last: int
) -> Flags:
    """For each step size, than a march to step `last`."""
    cost = squaring_cost(optimiser, last)
    if run and _CHEAP < cost <= last:  # a march may settle long before the last step
        return cost < run.settling_steps(alphas)
    return np.full(len(alphas), cost <= last)


def _groups(rows: Integers, optimiser: Optimiser, steps: int) -> list[Integers]:
    """As many step sizes at a time as keep their maps and states in the cache."""
    size = stack_size(optimiser)
    together = max(1, _NUMBERS_AT_ONCE // (size * (size + steps)))
    return np.split(rows, range(together, len(rows), together))


class Trajectory:
    """The iterate, or its running average; every array leads with (alpha, step)."""

    def __init__(self, dynamics: Dynamics, alphas: Array, steps: Integers, average: bool) -> None:
        self.dynamics = dynamics
        self.quadratic = dynamics.quadratic
        optimiser = dynamics.optimiser(average)
        self.left, self.gone = optimiser.mean_path(alphas, steps)
        self.variance = noise_variance(dynamics, optimiser, alphas, steps)

    @cached_property
    def mean(self) -> Array:
        dynamics = self.dynamics
        return dynamics.start - (self.gone * dynamics.first_error) @ self.quadratic.basis.T

    @cached_property
    def bias_norm(self) -> Array:
        mean_error = np.abs(self.left * self.dynamics.first_error)
        return overflow_as_inf(np.hypot.reduce(mean_error, axis=-1))  # no square to overflow

    @cached_property
    def covariance(self) -> Array:
        return tidy_covariance(self.quadratic.unrotate(self.variance + self._from_response))

    @cached_property
    def second_moment(self) -> Array:
        without_noise = outer(self.left) * self.dynamics.first_second_moment
        return tidy_covariance(self.quadratic.unrotate(self.variance + without_noise))

    @cached_property
    def excess_error(self) -> Array:
        """E‖X(w_k - w̃)‖² / n."""
        root = self.quadratic.to_predictions
        bias = (((self.left * self.dynamics.first_error) @ root.T) ** 2).sum(axis=-1)
        spread = self.variance + outer(self.left) * self.quadratic.rotated_target_cov
        return overflow_as_inf(bias + self.quadratic.excess_error(spread))

    def risk(self, rows: Array, response: Array) -> Risk:
        """The bias, noise and dropout parts of E‖rows w_k - response‖²."""
        quadratic = self.quadratic
        miss = quadratic.rescale * self.mean @ rows.T - response
        to_predictions = quadratic.rescale * rows @ quadratic.basis
        weights = to_predictions.T @ to_predictions
        return Risk(
            bias=overflow_as_inf((miss**2).sum(axis=-1)),
            noise=overflow_as_inf(np.tensordot(self._from_response, weights)),
            dropout=overflow_as_inf(np.tensordot(self.variance, weights)),
        )

    @property
    def _from_response(self) -> Array:
        """Cov E[β_k | Y] in the eigenbasis."""
        if not self.quadratic.problem.sigma:
            return np.zeros_like(self.variance)
        return outer(self.gone) * self.quadratic.rotated_target_cov
