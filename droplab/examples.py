"""The problems that the book uses."""

import numpy as np

from droplab.plumbing.arguments import Array, flag, one_number, whole_numbers
from droplab.plumbing.memory import require_memory
from droplab.plumbing.streams import noise
from droplab.problem import Problem


def two_features(
    correlation: float = 0.5, *, sigma: float = 1.0, observed: bool = False
) -> Problem:
    r"""The smallest problem with something to show: :math:`X^\top X = [[1, c], [c, 1]]`.

    X is the symmetric root of that matrix and :math:`\beta_\star = (1, 1)`.
    With `observed`, Y is fixed at seed 0's draw.

    >>> two_features(0.3).gram.round(12).tolist()
    [[1.0, 0.3], [0.3, 1.0]]
    """
    c = _correlation(correlation)
    along, across = np.sqrt(1 + c) / 2, np.sqrt(1 - c) / 2
    X = np.array([[along + across, along - across], [along - across, along + across]])
    return _with_unit_coefficients(X, sigma, observed)


def correlated(
    n: int, d: int, correlation: float, *, sigma: float = 1.0, observed: bool = False, seed: int = 0
) -> Problem:
    r"""Normal rows with :math:`\mathrm{Cov}(x_i, x_j) = c^{|i-j|}`, and every true coefficient 1.

    `seed` draws X. With `observed`, Y is fixed at seed 0's draw.

    >>> correlated(50, 4, 0.7)
    Problem(n=50, d=4, model with sigma=1)
    """
    c = _correlation(correlation)
    n = int(whole_numbers("n", n, "the number of rows", least=1))
    d = int(whole_numbers("d", d, "the number of features", least=1))
    require_memory(16 * n * d, f"A design of {n:,} × {d:,}", "Use fewer rows or features.")
    X = np.random.default_rng(seed).standard_normal((n, d))
    for j in range(1, d):
        X[:, j] = c * X[:, j - 1] + np.sqrt(1 - c**2) * X[:, j]
    return _with_unit_coefficients(X, sigma, observed)


def diabetes() -> Problem:
    r"""The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), from scikit-learn.

    Ten baseline measurements of 442 patients, centred and scaled so that
    :math:`(X^\top X)_{jj} = n`; the response is the progression of the disease a year later.

    >>> diabetes().features[:4]
    ('age', 'sex', 'bmi', 'bp')
    """
    from sklearn.datasets import load_diabetes

    return Problem.from_table(load_diabetes(as_frame=True, scaled=False).frame, "target")


def _correlation(correlation: float) -> float:
    value = one_number("correlation", correlation)
    if not -1 <= value <= 1:
        raise ValueError(f"correlation={value:g} is impossible; pass a number from -1 to 1.")
    return value


def _with_unit_coefficients(X: Array, sigma: float, observed: bool) -> Problem:
    model = Problem(X, beta_star=np.ones(X.shape[1]), sigma=sigma)
    if not flag("observed", observed):
        return model
    return Problem(X, model.mean_response + model.sigma * noise(np.array([0]), model.n)[0])
