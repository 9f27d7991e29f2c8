import numpy as np
import pytest
from all_masks import KEEP, AllMasks, close, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import droplab as dl


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=120)
@given(problems(most=4, full_rank=False), KEEP, st.floats(0.01, 0.999))
def test_every_bound_holds_where_it_applies(drawn, p, share):
    problem, start = drawn
    edges = dl.stability(problem, p)
    alphas = {share * edges[name].item() for name in ("alpha_theorem", "alpha_talk", "alpha_mean")}
    steps = [0, 1, 2, 10, 100, 3000, 10**6]
    found = dl.bounds(problem, p, sorted(alphas - {0}), steps, start=start)
    assert found.applies.any()
    assert (found.holds | ~found.applies).all()


def test_values_and_bounds_are_those_of_the_paper():
    problem, p, alpha, k = dl.examples.two_features(0.6, sigma=0.8), 0.7, 0.05, 5
    start, G, oracle = np.array([1.0, -2]), problem.gram, AllMasks(problem, p, "shared")
    A, V = oracle.moments(alpha, k + 1, start)[2], oracle.excess(alpha)
    target, EYY = oracle.to_target, np.outer(*[problem.mean_response] * 2) + 0.64 * np.eye(2)
    mean_target = target @ problem.mean_response

    def norm(matrix):
        return np.linalg.norm(matrix, 2)

    M = np.eye(2) - alpha * oracle.mean(oracle.hessian)
    e0, C0 = start - mean_target, np.outer(start, mean_target) - target @ EYY @ target.T
    C = norm(A[0] - V) + 6 * norm(C0) + norm(e0) ** 2
    rho = A[k + 1] - V - (oracle.linear_part(alpha) @ (A[k] - V).ravel()).reshape(2, 2)
    simplified = AllMasks(problem, p, "simplified").moments(alpha, k, start)[2]
    expected = {
        "mean": (norm(np.linalg.matrix_power(M, k) @ e0), norm(M) ** k * norm(e0)),
        "contraction": (norm(M), 1 - alpha * p * 0.3),
        "remainder": (norm(rho), 6 * norm(M) ** k * norm(C0)),
        "second_moment": (norm(A[k] - V), C * k * norm(M) ** (k - 1)),
        "excess": (np.linalg.eigvalsh(V)[0], 0.64 * alpha * p * 0.09 * 0.4 / 2 / 1.6**3 * 0.36),
        "averaging": (
            norm(oracle.moments(alpha, k, start, average=True)[2][k]),
            2 * norm(G) ** 2 * norm(problem.X.T @ EYY @ problem.X) / (k * 0.3)
            + 2 * C / (k**2 * (alpha * p * 0.3) ** 3),
        ),
        "simplified": (norm(simplified[k]), (1 - alpha * p * 0.4) ** k * norm(simplified[0])),
    }
    found = dl.bounds(problem, p, alpha, [k], start=start).sel(step=k)
    assert list(found.result.values) == list(expected) and found.applies.all()
    np.testing.assert_allclose(np.c_[found.value, found.bound], list(expected.values()), rtol=1e-9)


def test_conditions_decide_where_a_bound_applies():
    def applying(problem, p, alpha):
        found = dl.bounds(problem, p, alpha, [3]).applies.sel(step=3)
        return set(found.result[found].values)

    model, first_order = dl.examples.two_features(), {"mean", "contraction", "remainder"}
    assert applying(model, 0.7, 5) == set()
    assert applying(model, 0.7, 0.5) == first_order
    assert applying(model, 0.7, 0.2) == first_order | {"simplified"}
    assert "averaging" not in applying(model, 1, 0.01)
    assert "excess" not in applying(dl.examples.two_features(observed=True), 0.7, 0.01)
    assert "excess" not in applying(dl.examples.two_features(0), 0.7, 0.01)


def test_a_bound_can_fail_outside_its_conditions():
    found = dl.bounds(dl.examples.two_features(), 0.7, 5, [3]).sel(result="contraction", step=3)
    close(found.value, 5 * 0.7 * 1.35 - 1)
    assert not found.holds
