"""An oracle that shares no formula with droplab: one step's linear map, summed over all masks."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

import droplab as dl

SCHEMES = ["shared", "per_row", "simplified"]
KEEP = st.floats(0.05, 0.98).filter(lambda p: abs(p - 0.5) > 0.02) | st.just(1.0)


@st.composite
def problems(draw, most=3, full_rank=True):
    """A small problem and a start. Entries come from a seed, so that they are not degenerate."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    d = draw(st.integers(1, most))
    n = draw(st.integers(d if full_rank else 1, most))
    X = rng.normal(size=(n, d)) + 2 * np.eye(n, d)
    if draw(st.booleans()):
        return dl.Problem(X, rng.normal(size=n)), rng.normal(size=d)
    model = dl.Problem(X, beta_star=rng.normal(size=d), sigma=draw(st.floats(0, 2)))
    return model, rng.normal(size=d)


class AllMasks:
    """A step sends β to β + α (pull @ Y - hessian @ β), for each mask with its probability."""

    def __init__(self, problem, p, scheme):
        X, (n, d) = problem.X, problem.X.shape
        self.problem = problem
        rows = n if scheme == "per_row" else 1
        masks = np.array(list(product((0, 1), repeat=rows * d))).reshape(-1, rows, d)
        self.weights = np.where(masks, p, 1 - p).prod(axis=(1, 2))
        self.pull = (X * masks).mT
        self.hessian = self.pull @ (X if scheme == "simplified" else X * masks)
        self.to_target = np.linalg.pinv(self.mean(self.hessian)) @ self.mean(self.pull)

    def mean(self, values):
        return np.tensordot(self.weights, values, 1)

    def moments(self, alpha, steps, start, average=False):
        """Lists over steps 0 to `steps` of the mean, the covariance and E[eeᵀ]."""
        n, d = self.problem.X.shape
        beta, total, response = slice(0, d), slice(d, 2 * d), slice(2 * d, None)
        step = np.tile(np.eye(2 * d + n), (len(self.weights), 1, 1))
        step[:, beta, beta] -= alpha * self.hessian
        step[:, beta, response] = alpha * self.pull
        step[:, total] += step[:, beta]
        mean = np.r_[start, np.zeros(d), self.problem.mean_response]
        second = np.outer(mean, mean)
        second[response, response] += self.problem.sigma**2 * np.eye(n)
        found = []
        for k in range(steps + 1):
            read = np.eye(2 * d + n)[total] / k if average and k else np.eye(2 * d + n)[beta]
            error = read - self.to_target @ np.eye(2 * d + n)[response]
            cov = read @ (second - np.outer(mean, mean)) @ read.T
            found.append((read @ mean, cov, error @ second @ error.T))
            mean, second = self.mean(step) @ mean, self.mean(step @ second @ step.mT)
        return [np.array(column) for column in zip(*found, strict=True)]

    def linear_part(self, alpha):
        """S_lin as a d² × d² matrix."""
        shrink = np.eye(self.problem.d) - alpha * self.hessian
        return self.mean([np.kron(one, one) for one in shrink])

    def radius(self, alpha):
        return np.abs(np.linalg.eigvals(self.linear_part(alpha))).max()

    def excess(self, alpha):
        (n, d), y = self.problem.X.shape, self.problem.mean_response
        kick = alpha * (self.pull - self.hessian @ self.to_target)
        source = self.mean(kick @ (np.outer(y, y) + self.problem.sigma**2 * np.eye(n)) @ kick.mT)
        return np.linalg.solve(np.eye(d * d) - self.linear_part(alpha), source.ravel()).reshape(
            d, d
        )


def close(actual, expected, tolerance=1e-10):
    """Equal to `tolerance` of the largest entry, or of 1 if that is larger."""
    size = max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size)
