"""Where the mean goes: the averaged loss's Hessian H, its eigenbasis and its minimiser β̃."""

from functools import cached_property

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.problem import Problem
from droplab.theory.design import Design
from droplab.theory.matrices import diagonal, outer, overflow_as_inf
from droplab.theory.spectrum import spectrum
from droplab.training import Training


class Quadratic:
    """H = p²G + q Diag G + p²(nω/2) I, with no q for a bias; pG if predictions see no mask."""

    def __init__(self, problem: Problem, training: Training, p: float) -> None:
        self.problem = problem
        self.p = p
        self.design = design = Design.of(problem)
        #: The weights to predict with are this multiple of β.
        self.rescale = p if training.regularises else 1.0
        #: G_p, which is H/p without weight decay.
        self.damped_gram = self.rescale * problem.gram
        np.copyto(diagonal(self.damped_gram), diagonal(problem.gram), where=design.droppable > 0)
        penalty = training.penalty(problem.n)
        ridge = np.sqrt(1 - self.rescale) * design.lengths * design.droppable
        is_penalised = penalty > 0 or self.rescale < 1
        root = design.root if is_penalised else design.root[design.determined]
        values, self.basis = spectrum(self.damped_gram, np.sqrt(self.rescale) * root, ridge)
        #: What weight decay adds to each eigenvalue, and the eigenvalues without it.
        self.decay = p * p * penalty
        self.undecayed = p * values
        #: Eigenvalues of H, falling.
        self.curvatures: Array = self.undecayed + self.decay
        self.rank = int(np.count_nonzero(self.curvatures))
        self.target, self.target_spread = self.design.minimiser(self.rescale, penalty)

    def rotate(self, A: Array) -> Array:
        """Into the eigenbasis."""
        return _congruent(self.basis.T, A)

    def unrotate(self, A: Array) -> Array:
        return _congruent(self.basis, A)

    @cached_property
    def rotated_target(self) -> Array:
        """E[β̃] in the eigenbasis.

        Near a singular design β̃ is huge, and rotating it would spill its rounding error into every
        mode. So each mode takes the better of that and of Hβ̃ = pXᵀY.
        """
        design = self.design
        sizes = np.abs(self.basis)
        pull = self.p * design.whole.response @ design.root
        most_pull = self.p * np.linalg.norm(design.whole.response) * design.lengths
        spills = self.curvatures * (np.abs(self.target) @ sizes) > most_pull @ sizes
        rotated = self.target @ self.basis
        rotated[spills] = pull @ self.basis[:, spills] / self.curvatures[spills]
        return rotated

    @cached_property
    def rotated_root(self) -> Array:
        """A root of G in the eigenbasis."""
        return self.design.root @ self.basis

    @cached_property
    def to_predictions(self) -> Array:
        """R with ‖Re‖² the mean squared change in the predictions, for e in the eigenbasis."""
        return self.rescale * self.rotated_root / np.sqrt(self.problem.n)

    def excess_error(self, A: Array) -> Array:
        """What an error with this second moment, in the eigenbasis, costs the predictions."""
        return overflow_as_inf(np.tensordot(A, self.to_predictions.T @ self.to_predictions))

    @cached_property
    def target_cov(self) -> Array:
        return self.target_spread @ self.target_spread.T

    @cached_property
    def rotated_target_cov(self) -> Array:
        spread = self.basis.T @ self.target_spread
        return spread @ spread.T

    @cached_property
    def cov_with_target(self) -> Array:
        """Between β̃ in the eigenbasis and β̃ in the features' own."""
        return self.basis.T @ self.target_cov

    @property
    def settled_cov(self) -> Array:
        """The limit of Cov E[β_k | Y]: Cov β̃, less any part in the null space of H."""
        if self.rank == self.problem.d:
            return self.target_cov
        return self.unrotate(self.rotated_target_cov * outer(np.sign(self.curvatures)))

    @cached_property
    def target_second_moment(self) -> Array:
        """B = E[β̃β̃ᵀ]."""
        return outer(self.target) + self.target_cov


def _congruent(U: Array, A: Array) -> Array:
    if A.ndim == 2:
        return U @ A @ U.T
    return U @ (A.reshape(-1, len(U)) @ U.T).reshape(A.shape)  # one product for a whole stack
