"""The exact theory against the plain ways to compute it, as ratios from one run.

Run: python benchmarks/theory.py [TABLE TARGET]. A table, if given, is checked near its
threshold too.
"""

import sys
import tracemalloc
from itertools import product

import numpy as np
from sklearn.datasets import load_diabetes
from timing import report, seconds

import droplab as dl

P = 0.8


def cold(function, problem, *arguments, repeats=3, **options):
    """Seconds on a fresh copy of the problem, so that nothing comes from a cache."""
    copies = [dl.Problem(problem.X, beta_star=problem.beta_star) for _ in range(repeats)]
    return seconds(lambda: function(copies.pop(), *arguments, progress=False, **options), repeats)


def residual(problem, p, alpha):
    V = dl.limit(problem, p, alpha, progress=False).excess_cov.values
    S = dl.SecondMomentMap(problem, p, alpha)
    return np.linalg.norm(S(V) - V) / np.linalg.norm(S.intercept)


def dense_system(problem, p, alpha):
    """id - S_lin as a d² × d² matrix, and S_0 as a vector."""
    d, S = problem.d, dl.SecondMomentMap(problem, p, alpha)
    units = np.eye(d * d)
    return units - S.linear(units.reshape(-1, d, d)).reshape(d * d, -1).T, S.intercept.ravel()


def against_a_dense_solve():
    problem = dl.examples.correlated(200, 60, 0.7)
    alpha = 1.5 / np.linalg.norm(problem.gram, 2)
    matrix, right = dense_system(problem, P, alpha)
    V = dl.limit(problem, P, alpha).excess_cov.values
    np.testing.assert_allclose(np.linalg.solve(matrix, right), V.ravel(), atol=1e-9 * V.max())
    dense = seconds(lambda: np.linalg.solve(matrix, right))
    ours = cold(dl.limit, problem, P, alpha, repeats=9)
    report("limit, d = 60: times faster than the dense solve alone", dense / ours, "≥ 50")


def a_thousand_features():
    problem = dl.examples.correlated(2000, 1000, 0.7)
    square = np.random.default_rng(0).standard_normal((1000, 1000))
    unit = seconds(lambda: square @ square, 9)
    tracemalloc.start()
    critical = dl.stability(problem, P, progress=False).alpha_critical.item()
    cases = {
        "1.5/‖G‖": (1.5 / np.linalg.norm(problem.gram, 2), "≤ 200"),
        "0.9 alpha_critical": (0.9 * critical, "≤ 400"),
    }
    residuals = [residual(problem, P, alpha) for alpha, _ in cases.values()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for name, (alpha, target) in cases.items():
        cost = cold(dl.limit, problem, P, alpha, repeats=2) / unit
        report(f"limit, d = 1000, at {name}: matrix products", cost, target)
    cost = cold(dl.stability, problem, P, repeats=2) / unit
    report("alpha_critical, d = 1000: matrix products", cost, "≤ 600")
    report("d = 1000: peak GB of arrays", peak / 1e9, "< 1")
    residuals.append(residual(problem, P, 0.999 * critical))
    report("d = 1000: worst relative residual, 0.999 included", max(residuals), "< 1e-9")


def near_the_threshold(name, problem):
    critical = dl.stability(problem, P, progress=False).alpha_critical.item()
    worst = max(residual(problem, P, share * critical) for share in (0.1, 0.9, 0.999))
    report(f"{name}: worst relative residual up to 0.999", worst, "< 1e-9")


def far_steps():
    problem = dl.examples.correlated(100, 10, 0.7)
    alpha = 1 / np.linalg.norm(problem.gram, 2)
    far = np.unique(np.geomspace(10, 1e9, 50).round())
    ratio = cold(dl.moments, problem, P, alpha, far, repeats=9)
    ratio /= cold(dl.moments, problem, P, alpha, 200, repeats=9)
    report("moments, d = 10: 50 steps up to 1e9 over steps 0 to 200", ratio, "≤ 10")


def settled_steps():
    problem = dl.examples.correlated(300, 100, 0.5)
    loops = {"plain": {}, "SGD(32, 0.9)": {"scheme": "per_row", "optimizer": dl.SGD(32, 0.9)}}
    for name, how in loops.items():
        alpha = 0.5 * dl.stability(problem, P, **how).alpha_critical.item()
        unit = cold(dl.limit, problem, P, alpha, repeats=9, **how)
        for function, average in product((dl.risk, dl.moments), (False, True)):
            cost = cold(function, problem, P, alpha, [10**12], repeats=9, average=average, **how)
            what = f"{function.__name__} at 1e12 over limit, d = 100, {name}, {average=}"
            report(what, cost / unit, "≤ 3")


def batches_and_momentum():
    problem = dl.examples.correlated(1000, 300, 0.7)

    def at_half_the_threshold(optimizer):
        setting = {"scheme": "per_row", "optimizer": optimizer}
        alpha = 0.5 * dl.stability(problem, P, **setting).alpha_critical.item()
        return cold(dl.limit, problem, P, alpha, repeats=5, **setting)

    ratio = at_half_the_threshold(dl.SGD(32, 0.9)) / at_half_the_threshold(dl.SGD())
    report("limit, d = 300: batch 32 and momentum 0.9 over the full batch", ratio, "≤ 2")


def phase_diagram():
    problem = dl.examples.correlated(100, 10, 0.7)
    ps = np.linspace(0.01, 0.99, 100)
    alphas = np.linspace(0.02, 2, 100) / np.linalg.norm(problem.gram, 2)

    def cell_by_cell():
        for p in ps:
            for alpha in alphas:
                np.linalg.solve(*dense_system(problem, p, alpha))

    def solves_alone():
        for p in ps:
            # id - S_lin is quadratic in α, so a careful loop builds it only twice for each p.
            (one, right), (two, _) = dense_system(problem, p, 1.0), dense_system(problem, p, 2.0)
            second = (two - 2 * one) / 2
            first = one - second
            for alpha in alphas:
                np.linalg.solve(alpha * first + alpha**2 * second, alpha**2 * right)

    ours = cold(dl.limit, problem, ps, alphas, repeats=5)
    report(
        "limit, 100 × 100 grid: times faster than cell by cell",
        seconds(cell_by_cell, 1) / ours,
        "≥ 10",
    )
    report("  than a loop that reuses its matrices", seconds(solves_alone, 2) / ours, "")


if __name__ == "__main__":
    against_a_dense_solve()
    far_steps()
    settled_steps()
    phase_diagram()
    batches_and_momentum()
    a_thousand_features()
    near_the_threshold("raw diabetes", dl.Problem(*load_diabetes(return_X_y=True, scaled=False)))
    if sys.argv[1:]:
        near_the_threshold("the given table", dl.Problem.from_table(*sys.argv[1:3]))
