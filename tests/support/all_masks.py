"""An oracle that shares no formula with droplab: a step's map, for each mask and batch."""

from itertools import combinations, product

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


#: Three points with the first five moments of a Gaussian, and a skewed law on three points.
GAUSSIAN = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
SKEWED = np.array([0.0, 1, 5]), np.array([0.5, 0.4, 0.1])


def every_mask(problem, p, rows, law):
    """All masks of this many rows, and their probabilities. `law` is (values, probabilities)."""
    values, chances = (np.array([0.0, 1]), np.array([1 - p, p])) if law is None else law
    if law is not None:
        centred = values - chances @ values
        values = p + centred * np.sqrt(p * (1 - p) / (chances @ centred**2))
    dropped = problem.d - problem.has_bias
    picks = np.array(list(product(range(len(values)), repeat=rows * dropped)))
    masks = np.full((len(picks), rows, problem.d), float(p))
    masks[..., :dropped] = values[picks].reshape(-1, rows, dropped)
    return masks, chances[picks].prod(axis=1)


def every_batch(n, sgd):
    if sgd.batch and sgd.sampling == "replace":
        return list(product(range(n), repeat=sgd.batch))
    return list(combinations(range(n), sgd.batch or n))


class AllMasks:
    """A step's direction is pull @ Y - hessian @ β, with a probability for each draw."""

    def __init__(self, problem, p, scheme, optimizer=None, law=None):
        X, (n, d) = problem.X, problem.X.shape
        self.problem, self.sgd = problem, optimizer or dl.SGD()
        batches = every_batch(n, self.sgd)
        size = len(batches[0])
        masks, chances = every_mask(problem, p, size if scheme == "per_row" else 1, law)
        pulls, hessians = [], []
        for rows in map(list, batches):
            dropped = X[rows] * masks
            pulls.append(n / size * dropped.mT @ np.eye(n)[rows])
            hessians.append(
                n / size * dropped.mT @ (X[rows] if scheme == "simplified" else dropped)
            )
        self.weights = np.tile(chances, len(batches)) / len(batches)
        self.pull = np.concatenate(pulls)
        self.hessian = np.concatenate(hessians) + p**2 * n * self.sgd.weight_decay / 2 * np.eye(d)
        self.to_target = np.linalg.pinv(self.mean(self.hessian)) @ self.mean(self.pull)

    def mean(self, values):
        return np.tensordot(self.weights, values, 1)

    def step(self, alpha):
        """The maps of (β, velocity, Y, the sum of the iterates)."""
        n, d = self.problem.X.shape
        beta, velocity, response, total = self.parts = np.split(np.eye(3 * d + n), [d, 2 * d, -d])
        velocity = self.sgd.momentum * velocity + self.pull @ response - self.hessian @ beta
        beta = beta + alpha * velocity
        response = np.broadcast_to(response, (len(beta), *response.shape))
        return np.concatenate([beta, velocity, response, total + beta], axis=1)

    def moments(self, alpha, steps, start, average=False):
        """Lists over steps 0 to `steps` of the mean, the covariance and E[eeᵀ]."""
        zeros, step = np.zeros(self.problem.d), self.step(alpha)
        beta, _, response, total = self.parts
        mean = np.r_[start, zeros, self.problem.mean_response, zeros]
        second = np.outer(mean, mean) + self.problem.sigma**2 * response.T @ response
        found = []
        for k in range(steps + 1):
            read = total / k if average and k else beta
            error = read - self.to_target @ response
            cov = read @ (second - np.outer(mean, mean)) @ read.T
            found.append((read @ mean, cov, error @ second @ error.T))
            if self.sgd.schedule:
                step = self.step(alpha * self.sgd.schedule(k))
            mean, second = self.mean(step) @ mean, self.mean(step @ second @ step.mT)
        return [np.array(column) for column in zip(*found, strict=True)]

    def linear_part(self, alpha):
        """S_lin as a matrix, on the second moments of the error and of any velocity."""
        size = self.problem.d * (2 if self.sgd.momentum else 1)
        moving = self.step(alpha)[:, :size, :size]
        return np.einsum("m,mij,mkl->ikjl", self.weights, moving, moving).reshape(size**2, -1)

    def radius(self, alpha):
        return np.abs(np.linalg.eigvals(self.linear_part(alpha))).max()

    def excess(self, alpha):
        (n, d), y = self.problem.X.shape, self.problem.mean_response
        kick = self.pull - self.hessian @ self.to_target
        kick = np.concatenate([alpha * kick, kick], axis=1) if self.sgd.momentum else alpha * kick
        source = self.mean(kick @ (np.outer(y, y) + self.problem.sigma**2 * np.eye(n)) @ kick.mT)
        solution = np.linalg.solve(np.eye(source.size) - self.linear_part(alpha), source.ravel())
        return solution.reshape(source.shape)[:d, :d]


def close(actual, expected, tolerance=1e-10):
    """Equal to `tolerance` of the largest entry, or of 1 if that is larger."""
    size = max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size)
