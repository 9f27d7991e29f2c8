"""One training run in theory: a quadratic, a noise and an optimiser, set off from a start."""

from functools import cached_property

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.problem import Problem
from droplab.theory.matrices import outer, symmetric_basis
from droplab.theory.noise import Noise
from droplab.theory.optimiser import Optimiser
from droplab.theory.quadratic import Quadratic
from droplab.training import Training


class Dynamics:
    """Everything but the step size. Errors and their moments are in the eigenbasis of H."""

    def __init__(
        self, problem: Problem, training: Training, p: float, start: Array | None = None
    ) -> None:
        self.training, self.d = training, problem.d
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

    def gradient_cov(self, variance: Array, left: Array) -> Array:
        """Γ when training's noise has made this variance, and this much of e_0 is left."""
        second_moment = variance + outer(left) * self.first_second_moment
        return self.noise(second_moment, (left * self.first_error, left))

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """For small d, what each packed entry of A, and each entry of `left`, adds to Γ."""
        units, zeros = np.eye(self.d), np.zeros((self.d,) * 3)
        by_left = self.noise(zeros, (units * self.first_error, units)) - self.noise.at_target
        return self.noise(symmetric_basis(self.d)), by_left
