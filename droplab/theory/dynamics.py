"""One training run in theory: a quadratic, a noise and an optimiser, set off from a start."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.problem import Problem
from droplab.theory.iterate import MeanError
from droplab.theory.matrices import outer, symmetric_basis
from droplab.theory.noise import Noise
from droplab.theory.optimiser import Optimiser
from droplab.theory.quadratic import Quadratic
from droplab.training import Training


class NoiseTable(NamedTuple):
    """What is added to Γ at the target, as a d × d matrix each."""

    by_entry: Array  #: by each packed entry of A
    by_left: Array  #: by each entry of `left`


class Dynamics:
    """Everything but the step size. Errors and their moments are in the eigenbasis of H."""

    def __init__(
        self, problem: Problem, training: Training, p: float, start: Array | None = None
    ) -> None:
        self.training = training
        self.d = problem.d
        self.start = np.zeros(problem.d) if start is None else start
        self.quadratic = Quadratic(problem, training, p)
        self.noise = Noise(self.quadratic, training)

    def optimiser(self, average: bool = False) -> Optimiser:
        return Optimiser(self.training.optimizer, self.quadratic.curvatures, average)

    @cached_property
    def first_error(self) -> Array:
        """E[e_0]."""
        return self.start @ self.quadratic.basis - self.quadratic.rotated_target

    @cached_property
    def first_second_moment(self) -> Array:
        """A_0."""
        return outer(self.first_error) + self.quadratic.rotated_target_cov

    def mean_error(self, left: Array) -> MeanError:
        """When this much of e_0 is left."""
        return MeanError(left * self.first_error, left)

    def gradient_cov(self, variance: Array, left: Array) -> Array:
        """Γ when training's noise has made this variance, and this much of e_0 is left."""
        second_moment = variance + outer(left) * self.first_second_moment
        return self.noise(second_moment, self.mean_error(left))

    @cached_property
    def table(self) -> NoiseTable:
        """Γ is affine in A and `left`, so for small d it can be looked up."""
        no_spread = np.zeros((self.d, self.d, self.d))
        by_left = self.noise(no_spread, self.mean_error(np.eye(self.d))) - self.noise.at_target
        return NoiseTable(self.noise(symmetric_basis(self.d)), by_left)
