import numpy as np
import pytest
from all_masks import KEEP, SCHEMES, AllMasks, close, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import droplab as dl
from droplab.theory import row_sums
from droplab.theory import schemes as theory_schemes
from droplab.theory.marching import march
from droplab.theory.squaring import Squaring

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES)
@settings(max_examples=30)
@given(problems(), KEEP, st.floats(0.01, 3))
def test_moments_equal_the_sum_over_all_masks(scheme, average, drawn, p, size):
    problem, start = drawn
    alpha = size / np.linalg.norm(problem.gram, 2)
    exact = dl.moments(problem, p, alpha, 7, start=start, scheme=scheme, average=average)
    mean, cov, second = AllMasks(problem, p, scheme).moments(alpha, 7, start, average)
    close(exact.beta_mean, mean)
    close(exact.beta_cov, cov)
    close(exact.second_moment, second)
    close(exact.mse, np.trace(second, axis1=1, axis2=2))
    close(exact.bias_norm, np.linalg.norm(mean - exact.target_mean.values, axis=1))


@pytest.mark.parametrize("scheme", ["shared", "per_row"])
@pytest.mark.parametrize("average", [False, True])
def test_more_features_than_rows(scheme, average):
    problem, start = dl.examples.correlated(2, 5, 0.6, sigma=0.7), np.linspace(-1, 1, 5)
    exact = dl.moments(problem, 0.7, 0.05, 9, start=start, scheme=scheme, average=average)
    close(exact.second_moment, AllMasks(problem, 0.7, scheme).moments(0.05, 9, start, average)[2])


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_marching_and_squaring_agree_out_to_a_billion_steps(scheme, average):
    at_p = theory_schemes.SCHEMES[scheme](dl.examples.correlated(30, 4, 0.5), 0.7, np.ones(4))
    steps = [0, 1, 2, 17, 300, 10**5, 10**9]
    marched = list(march(at_p, 0.01, steps, average))
    squared = Squaring(at_p, average).variance(0.01, np.array(steps))
    for one, other in zip(marched, squared, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10 * np.abs(other).max() + 1e-300)


@pytest.mark.parametrize("d", [3, 50])
def test_a_far_step_is_the_limit(d):
    problem = dl.examples.correlated(200, d, 0.4)
    alpha = 1 / np.linalg.norm(problem.gram, 2)
    far, end = dl.moments(problem, 0.8, alpha, [10**9]), dl.limit(problem, 0.8, alpha)
    close(far.second_moment[0], end.excess_cov)
    close(far.beta_cov[0], end.beta_cov)


def test_tabulated_row_sums_equal_direct_ones(monkeypatch):
    def run():
        return dl.moments(dl.examples.correlated(5000, 4, 0.6), 0.7, 1e-4, 5, scheme="per_row")

    tabulated = run()
    monkeypatch.setattr(row_sums, "_TABULATED_UP_TO", 0)
    np.testing.assert_allclose(run().beta_cov, tabulated.beta_cov, rtol=1e-9)


def test_a_tiny_covariance_does_not_drown_in_a_large_mean():
    # With one feature, one step from zero is α xᵀy with probability p, and zero otherwise.
    exact = dl.moments(dl.Problem([1.0, 2.0], [1e6, 3e6]), 0.8, 1e-12, [1])
    assert exact.beta_cov.item() == pytest.approx(0.16 * (1e-12 * 7e6) ** 2, rel=1e-12, abs=0)


def test_the_average_loses_its_excess_at_rate_one_over_k():
    problem, p, alpha, k = dl.examples.two_features(0.6), 0.7, 0.4, 10**8
    V = dl.limit(problem, p, alpha).excess_cov.values
    K = np.linalg.inv(
        alpha * AllMasks(problem, p, "shared").hessian.T.dot(AllMasks(problem, p, "shared").weights)
    )
    averaged = dl.moments(problem, p, alpha, [k], average=True).second_moment[0]
    close(k * averaged, K @ V + V @ K - V, 1e-5)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("d", [2, 45])
def test_divergence_is_inf_and_leaves_other_cells_alone(scheme, average, d):
    problem = dl.examples.correlated(60, d, 0.5)
    arguments = {"steps": [0, 3, 40, 400], "scheme": scheme, "average": average}
    grid = dl.moments(problem, [0.7, 1], [1e-3, 50, 1e200], **arguments)
    assert np.isposinf(grid.mse.isel(alpha=[1, 2], step=-1)).all()
    assert (grid.mse >= 0).all() and (grid.bias_norm >= 0).all()
    assert (np.einsum("...ii->...i", grid.beta_cov.values) >= 0).all()
    assert np.isfinite(grid.mse.sel(step=0)).all()
    close(grid.mse.sel(p=0.7, alpha=1e-3), dl.moments(problem, 0.7, 1e-3, **arguments).mse.values)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_risk_adds_up_to_the_prediction_error(scheme):
    problem, p, start = dl.examples.correlated(4, 2, 0.5, sigma=0.6), 0.7, np.array([2.0, -1])
    parts = dl.risk(problem, p, 0.1, 6, start=start, scheme=scheme)
    oracle = AllMasks(problem, p, scheme)
    mean, cov, _ = oracle.moments(0.1, 6, start)
    c, G = (1 if scheme == "simplified" else p), problem.gram / problem.n
    miss = c * mean - problem.beta_star
    close(parts.bias, np.einsum("ki,ij,kj->k", miss, G, miss))
    close(parts.noise + parts.dropout, c**2 * np.tensordot(cov, G))
    close(parts.total, (parts.bias + parts.noise + parts.dropout).values)
    shrink = np.eye(2) - 0.1 * oracle.mean(oracle.hessian)
    fit = problem.X @ (np.eye(2) - np.linalg.matrix_power(shrink, 6)) @ oracle.to_target
    close(parts.noise[6], c**2 * 0.36 * (fit**2).sum() / problem.n)


def test_risk_of_least_squares_is_sigma_squared_d_over_n():
    parts = dl.risk(dl.examples.correlated(40, 5, 0.5, sigma=2), 1, 0.005, [10**6])
    assert parts.total.item() == pytest.approx(4 * 5 / 40)


def test_a_new_scheme_needs_only_its_noise(monkeypatch):
    class Noiseless(theory_schemes.Scheme):
        def gradient_cov(self, A, decay=None):
            return np.zeros_like(A)

    monkeypatch.setitem(theory_schemes.SCHEMES, "ridge", Noiseless)
    problem = dl.examples.two_features(observed=True)
    ridge = dl.moments(problem, 0.7, 0.3, 9, scheme="ridge")
    close(ridge.mse, dl.moments(problem, 0.7, 0.3, 9).bias_norm.values ** 2)
    assert dl.limit(problem, 0.7, 0.3, scheme="ridge").mse == 0
    found = dl.stability(problem, 0.7, scheme="ridge")
    assert found.alpha_critical.item() == pytest.approx(found.alpha_mean.item())
