"""The cost of one cell of `tails` on diabetes, and its accuracy where the index is known.

Run: python benchmarks/tails.py. For an even order s the moment of the error follows a linear map,
a sum over all masks, and the index is s at the step size where that map has spectral radius 1.
"""

from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, eigsh
from timing import report, seconds

import droplab as dl


def radius(alpha, gram, p, order):
    """Of E[A ⊗ … ⊗ A] with `order` factors, which is symmetric since each A is."""
    d = len(gram)
    masks = np.array(list(product([0, 1], repeat=d)))
    chances = np.where(masks, p, 1 - p).prod(axis=1)
    steps = np.eye(d) - alpha * masks[:, :, None] * gram * masks[:, None, :]
    squares = np.array([np.kron(step, step) for step in steps])

    def apply(tensor):
        total = 0
        for chance, square in zip(chances, squares, strict=True):
            image = tensor
            for _ in range(order // 2):
                image = (square @ image.reshape(d * d, -1)).T
            total += chance * image.ravel()
        return total

    operator = LinearOperator((d**order, d**order), apply, dtype=float)
    return eigsh(operator, 1, which="LA", tol=1e-4, ncv=10)[0][0]


def accuracy(name, problem, p, order):
    safe = 2 / np.linalg.norm(problem.gram, 2)
    critical = dl.stability(problem, p).alpha_critical.item()
    alpha = brentq(lambda a: radius(a, problem.gram, p, order) - 1, safe, critical, rtol=1e-4)
    found = dl.tails(problem, p, alpha, progress=False)
    error, stated = found.tail_index.item() / order - 1, found.tail_index_se.item() / order
    target = f"{'within 5; ' if order <= 4 else ''}its own standard error is {100 * stated:.1f}"
    report(f"{name}, p = {p}, index {order}: error in per cent", 100 * error, target)


def cost(name, problem, target="", **how):
    alpha = dl.stability(problem, 0.8, **how).alpha_critical.item()
    taken = seconds(lambda: dl.tails(problem, 0.8, alpha, progress=False, **how), repeats=1)
    report(f"seconds for one cell, {name}", taken, target)


if __name__ == "__main__":
    diabetes = dl.examples.diabetes()
    cost("a shared mask", diabetes, "about 1")
    cost("a mask for each of 32 rows", diabetes, scheme="per_row", optimizer=dl.SGD(batch=32))
    cost("a mask for each of 442 rows", diabetes, scheme="per_row")
    serum = dl.Problem(diabetes.X[:, 4:9], diabetes.y)  # order 6 on all ten would take hours
    for p in (0.2, 0.5, 0.8):
        accuracy("five of its features", serum, p, 4)
        accuracy("five of its features", serum, p, 6)
    accuracy("diabetes", diabetes, 0.8, 4)
