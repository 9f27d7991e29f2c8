"""The paper's operator S, as an object to apply and take apart."""

import numpy as np
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, numbers, one_number, whole_numbers
from droplab.plumbing.matching import coefficients
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.theory_grid import require_no_bias, warn_if_not_unique
from droplab.theory.dynamics import Dynamics
from droplab.theory.inequalities import paper_noise, remainder
from droplab.theory.matrices import diag, power
from droplab.theory.quadratic import Quadratic
from droplab.training import Training


class SecondMomentMap:
    r"""The affine map S of Clara, Langer and Schmidt-Hieber (2024), as a callable on a matrix.

    .. math:: A_{k+1} = S(A_k) + \rho_k, \qquad S(A) = S_{\mathrm{lin}}(A) + S_0

    where :math:`A_k` is the second moment of :math:`\tilde\beta_k - \tilde\beta`.

    >>> import droplab as dl
    >>> problem = dl.examples.two_features()
    >>> S = dl.SecondMomentMap(problem, p=0.8, alpha=0.5)
    >>> V = dl.limit(problem, p=0.8, alpha=0.5).excess_cov.values
    >>> np.allclose(S(V), V)
    True
    """

    def __init__(self, problem: Problem, p: float, alpha: float) -> None:
        self.problem = problem
        self.p = one_number("p", p)
        self.alpha = one_number("alpha", alpha)
        warn_if_not_unique(Grid(problem, self.p, self.alpha))
        require_no_bias(problem, "the map S")
        self._quadratic = Quadratic(problem, Training(), self.p)
        self._noise = paper_noise(self._quadratic)

    def __call__(self, A: ArrayLike) -> Array:
        return self._total(self.terms(A))

    def linear(self, A: ArrayLike) -> Array:
        r""":math:`S_{\mathrm{lin}}(A) = S(A) - S(0)`."""
        return self._total(self._terms(A, 0.0))

    @property
    def intercept(self) -> Array:
        r""":math:`S_0 = S(0)`, the noise that one step adds even at the target."""
        return self(np.zeros((self.problem.d, self.problem.d)))

    def terms(self, A: ArrayLike) -> dict[str, Array]:
        r"""The five terms of S(A) in the authors' order, under names of droplab's choosing.

        With :math:`B = \mathbb{E}[\tilde\beta\tilde\beta^\top]`, they are

        - ``contraction``: :math:`(I - \alpha p\mathbb{X}_p) A (I - \alpha p\mathbb{X}_p)`
        - ``diagonal``: :math:`\alpha^2 p(1-p) \operatorname{Diag}(\mathbb{X}_p A \mathbb{X}_p)`
        - ``entrywise``: :math:`\alpha^2 p^2(1-p)^2\,
          \overline{\mathbb{X}} \odot (A + B) \odot \overline{\mathbb{X}}`
        - ``sandwich``: :math:`\alpha^2 p^2(1-p)
          (\overline{\mathbb{X}} \operatorname{Diag}(A + B) \overline{\mathbb{X}})_p`
        - ``cross``: :math:`\alpha^2 p^2(1-p)
          (\overline{\mathbb{X}} \operatorname{Diag}(\mathbb{X}_p A)
          + \operatorname{Diag}(\mathbb{X}_p A) \overline{\mathbb{X}})`
        """
        return self._terms(A, self._quadratic.target_second_moment)

    @np.errstate(all="ignore")
    def remainder(self, k: int, start: ArrayLike | None = None) -> Array:
        r""":math:`\rho_k = A_{k+1} - S(A_k)` from `start`, by droplab's closed form."""
        step = one_number("k", whole_numbers("k", k, "the number of steps taken"))
        start = coefficients("start", start, self.problem.features)
        left = power(self.alpha * self._quadratic.curvatures, step).left
        return remainder(Dynamics(self.problem, Training(), self.p, start), self.alpha, left)

    @np.errstate(all="ignore")
    def _terms(self, A: ArrayLike, B: Array | float) -> dict[str, Array]:
        A = numbers("A", A)
        d = self.problem.d
        if A.shape[-2:] != (d, d):
            raise ValueError(f"A has shape {A.shape}; S acts on {d} × {d} matrices.")
        M = np.eye(d) - self.alpha * self.p * self._quadratic.damped_gram
        noise = self._noise.terms(A, A + B, A)
        alpha_squared = self.alpha * self.alpha
        return {
            "contraction": M @ A @ M,
            "diagonal": alpha_squared * diag(noise.own),
            "entrywise": alpha_squared * noise.entrywise,
            "sandwich": alpha_squared * noise.sandwich,
            "cross": alpha_squared * noise.cross,
        }

    @staticmethod
    @np.errstate(all="ignore")
    def _total(terms: dict[str, Array]) -> Array:
        return np.sum(list(terms.values()), axis=0)

    def __repr__(self) -> str:
        return f"SecondMomentMap({self.problem}, p={self.p:g}, alpha={self.alpha:g})"
