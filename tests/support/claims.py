"""What an explorer's words claim, and whether it is so, by a calculation that is not droplab's."""

import re
from functools import cached_property

import numpy as np

DIGITS = r"(-?[\d,]*\.?\d+(?:e[-+]\d+)?)"


class Training:
    """One step as a linear map of the error, from the joint moments of a mask's entries."""

    def __init__(self, problem, p, alpha, scheme="shared"):
        X, d, self.alpha = problem.X, problem.d, alpha
        self.problem, self.p, self.scheme = problem, p, scheme
        # Rows that share a mask, and the chance that a mask keeps all of up to four features.
        self.groups = X[:, None] if scheme == "per_row" else X[None]
        self.grams = self.groups.mT @ self.groups
        i, j, k, l = np.indices([d] * 4)  # noqa: E741
        distinct = 1 + (j != i) + (k != i) * (k != j) * 1 + (l != i) * (l != j) * (l != k) * 1
        self.four, self.two = p**distinct, p ** (2 - np.eye(d))
        if scheme == "simplified":  # only the gradient's entries are masked, not the features
            self.four, self.two = p ** (2 - (i == k)), np.full((d, d), p)
        self.hessian = self.two * (X.T @ X)
        self.to_target = np.linalg.pinv(self.hessian, 1e-14) @ (p * X.T)
        self.target = self.to_target @ problem.mean_response
        curvatures, basis = np.linalg.eigh(self.hessian)
        kept = curvatures > 1e-14 * curvatures[-1]
        self.curvatures, self.basis = curvatures[kept], basis[:, kept]

    @cached_property
    def shrink(self):
        """The identity less the map of second moments, outside the Hessian's null space."""
        d, H, one = self.problem.d, self.hessian, np.eye(self.problem.d)
        spread = self.four - np.multiply.outer(self.two, self.two)
        noise = np.einsum("gij,gkl->ikjl", self.grams, self.grams) * spread.transpose(0, 2, 1, 3)
        square = np.kron(H, H) + noise.reshape(d * d, -1)
        whole = self.alpha * (np.kron(H, one) + np.kron(one, H)) - self.alpha**2 * square
        both = np.kron(self.basis, self.basis)
        return both.T @ whole @ both

    @cached_property
    def fate(self):
        if self.alpha * self.curvatures[-1] > 2 - 1e-9:
            return "mean diverges"
        least = np.linalg.eigvals(self.shrink).real.min() / (self.alpha * self.curvatures[0])
        if abs(least) < 1e-6:
            return "brink"
        return "variance diverges" if least < 0 else "floor" if self.is_noisy else "rest"

    @cached_property
    def is_noisy(self):
        """Whether a mask can move a run that sits on its target: try some masks and responses."""
        rng, X = np.random.default_rng(0), self.problem.X
        y = self.problem.mean_response + self.problem.sigma * rng.normal(size=len(X))
        rows = len(X) if self.scheme == "per_row" else 1
        masked = X * (rng.random((20, rows, X.shape[1])) < (1 if self.p == 1 else 0.6))
        fitted = (X if self.scheme == "simplified" else masked) @ (self.to_target @ y)
        gradients = np.einsum("mij,mi->mj", masked, y - fitted * np.ones((20, 1)))
        return np.abs(gradients).max() > 1e-9 * np.abs(X.T @ y).max()

    @property
    def converges(self):
        return self.fate in ("floor", "rest")

    @property
    def lags(self):
        mean_rate = np.abs(1 - self.alpha * self.curvatures).max()
        return 1 - np.linalg.eigvals(self.shrink).real.min() > mean_rate + 1e-12

    @property
    def hits_least_squares(self):
        ols = np.linalg.lstsq(self.problem.X, self.problem.mean_response)[0]
        return np.allclose(self.target, ols, rtol=0, atol=1e-7 * np.abs(ols).max())


def _fate(*fates):
    return lambda run, data: run.fate in fates


def _converges(run, data):
    return run.converges


def _mean_converges(run, data):
    return run.fate != "mean diverges"


def _not(test):
    return lambda run, data: not test(run, data)


def _risk(data):
    return data.risk.sel(step=data.now).sum().item() / data.ols_risk.item()


def _rescaling_is_exact(run, data):
    return np.isclose(data.chance @ data.output, data.rescaled, rtol=0, atol=1e-11)


#: Wherever a title, a legend or a sentence has one of these phrases, its test must hold.
CLAIMS = {
    "mean diverges|both diverge|error does not die away": _fate("mean diverges"),
    "variance diverges|variance explodes": _fate("variance diverges"),
    "on the brink": _fate("brink"),
    "too large|cannot mend|no limiting ellipse|dropout does not": _not(_converges),
    "mean (of the runs )?converges|falls geometrically|ridge converges": _mean_converges,
    "never settle|(to|meets) a floor|not to zero|never goes away|widens": _fate("floor"),
    r"passes the floor|falls like 1/k|tends to \$v|limit \$v|excess \$|masks add a": _fate("floor"),
    "comes? to rest|tends to zero|there is no floor|no variance is added": _fate("rest"),
    "ridge and dropout both converge|end as spread out": _fate("rest"),
    "floor rises": lambda run, data: run.is_noisy,
    "no step size has a floor|masks add no noise": lambda run, data: not run.is_noisy,
    "variance lags": lambda run, data: run.converges and run.lags,
    "variance keeps up": lambda run, data: run.converges and not run.lags,
    "nothing (is )?dropped|no dropout|losses coincide": lambda run, _: run.p == 1,
    "is β̃ itself|minimum in place|β̃ is least squares": lambda run, _: run.hits_least_squares,
    "not at β̃|moves the loss's minimum": lambda run, _: not run.hits_least_squares,
    "does better than least squares|dropout helps": lambda run, data: _risk(data) < 1,
    "does worse than least squares|dropout hurts": lambda run, data: _risk(data) > 1,
    "matches least squares": lambda run, data: abs(_risk(data) - 1) < 0.01,
    "gives the mean|exactly the same|linear: exact": _rescaling_is_exact,
    "misses": _not(_rescaling_is_exact),
    "(covered by|edge of) the theorem": lambda run, data: run.alpha < data.alpha_theorem,
    "past the theorem": lambda run, data: run.alpha > data.alpha_theorem and run.converges,
}


def false_claims(text, run, data, claims=CLAIMS):
    for phrases, holds in claims.items():
        if (found := re.search(phrases, text.lower())) and not holds(run, data):
            yield f"{found[0]!r} in {text!r}"


def quoted(text, pattern):
    """The numbers that stand for each # of the pattern, or None if the text lacks it."""
    found = re.search(pattern.replace("#", DIGITS), text)
    return found and [float(number.replace(",", "")) for number in found.groups()]
