import numpy as np
import pytest
from all_masks import KEEP, SCHEMES, AllMasks, close, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes

import droplab as dl
from droplab.theory import krylov, long_run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("scheme", SCHEMES)
@settings(max_examples=30)
@given(problems(), KEEP, st.floats(0.05, 0.95))
def test_limit_threshold_and_rate_equal_the_sum_over_all_masks(scheme, drawn, p, share):
    problem, oracle = drawn[0], AllMasks(drawn[0], p, scheme)
    critical = dl.stability(problem, p, scheme=scheme).alpha_critical.item()
    assert oracle.radius(critical * (1 - 1e-7)) < 1 < oracle.radius(critical * (1 + 1e-7))
    alpha = share * critical
    close(dl.limit(problem, p, alpha, scheme=scheme).excess_cov, oracle.excess(alpha))
    rates = dl.stability(problem, p, [alpha, 3 * critical], scheme=scheme)
    close(rates.rate_variance, [oracle.radius(alpha), oracle.radius(3 * critical)])
    mean_step = np.eye(problem.d) - alpha * oracle.mean(oracle.hessian)
    close(rates.rate_mean[0], np.linalg.norm(mean_step, 2))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("shape", [(40, 12), (6, 9), (5, 1), (5, 2)])
@pytest.mark.parametrize("p", [0.15, 0.8])
@pytest.mark.filterwarnings("ignore:X has rank")
def test_iterative_solvers_equal_dense_ones(monkeypatch, scheme, shape, p):
    def fresh():
        return dl.examples.correlated(*shape, 0.7)

    critical = dl.stability(fresh(), p, scheme=scheme).alpha_critical.item()
    alphas = critical * np.array([0.01, 0.5, 0.999, 1.001, 10])
    dense = dl.limit(fresh(), p, alphas, scheme=scheme)
    dense_rates = dl.stability(fresh(), p, alphas, scheme=scheme)
    monkeypatch.setattr(long_run, "DENSE_UP_TO", 0)
    for alpha in alphas:
        found, wanted = dl.limit(fresh(), p, alpha, scheme=scheme), dense.sel(alpha=alpha)
        assert found.stable == wanted.stable
        np.testing.assert_allclose(found.mse, wanted.mse, rtol=1e-8)
    rates = dl.stability(fresh(), p, alphas, scheme=scheme)
    np.testing.assert_allclose(rates.alpha_critical, critical, rtol=1e-9)
    np.testing.assert_allclose(rates.rate_variance, dense_rates.rate_variance, rtol=1e-8)


@pytest.mark.parametrize("d", [2, 30])
def test_there_is_no_limit_from_alpha_critical_on(d):
    ps = [0.3, 0.8, 1.0]
    critical = dl.stability(dl.examples.correlated(60, d, 0.6), ps).alpha_critical
    problem = dl.examples.correlated(60, d, 0.6)
    at = dl.limit(problem, ps, critical)
    assert not at.stable.any() and np.isposinf(at.mse).all()
    assert at.excess_cov.isnull().all() and at.beta_cov.isnull().all()
    assert dl.limit(problem, ps, 0.999 * critical).stable.all()


def test_the_mean_can_converge_while_the_variance_explodes():
    found = dl.stability(dl.examples.two_features(0.5), 0.2, [0.1, 1.8, 3, 10])
    assert found.alpha_talk.item() == pytest.approx(10 / 3)
    assert found.alpha_critical.item() == pytest.approx(1.885, abs=5e-4)
    assert found.alpha_theorem.item() == pytest.approx(0.9 / (3 * 1.5**2))
    assert found.alpha_mean.item() == pytest.approx(2 / (0.2 * 1.1))
    assert list(found.regime.values) == ["fast", "slow", "variance_diverges", "mean_diverges"]


def test_per_row_masks_can_fail_below_the_safe_step_of_shared_ones():
    problem = dl.Problem([[1, 1], [1, -1]], [1, 2])
    assert dl.stability(problem, 0.8, scheme="per_row").alpha_critical == pytest.approx(0.9578544)
    assert not dl.limit(problem, 0.8, 0.98, scheme="per_row").stable
    assert dl.limit(problem, 0.8, 0.5, scheme="per_row").mse > 0
    assert dl.limit(problem, 0.8, 0.98).mse == 0


@pytest.mark.parametrize("scheme", SCHEMES)
def test_without_dropout_nothing_is_left(scheme):
    problem = dl.examples.correlated(20, 3, 0.5)
    end = dl.limit(problem, 1, 0.01, scheme=scheme)
    assert end.mse == 0
    close(end.beta_cov, np.linalg.inv(problem.gram))


def test_singular_simplified_dropout_keeps_variance_in_the_null_space():
    problem = dl.Problem([[1, 2, 0], [0, 1, 1]], beta_star=[1, -1, 2], sigma=0.5)
    start = np.array([0.3, 0.1, -1])
    with pytest.warns(UserWarning, match="rank 2 but 3 columns"):
        end = dl.limit(problem, 0.7, 0.15, scheme="simplified", start=start)
    assert end.stable and end.mse > 0.01
    close(end.beta_cov, AllMasks(problem, 0.7, "simplified").moments(0.15, 600, start)[1][-1])
    assert dl.stability(problem, 0.7, 0.15, scheme="simplified").regime.item() in ("fast", "slow")


@pytest.mark.parametrize("scheme", ["shared", "per_row"])
def test_a_column_in_huge_units_spoils_no_entry(scheme):
    base = dl.examples.correlated(3, 3, 0.5, observed=True)
    units = np.array([1, 1e8, 1])
    problem = dl.Problem(base.X * units, base.y)
    alpha = 0.5 * dl.stability(problem, 0.7, scheme=scheme).alpha_critical.item()
    assert dl.stability(problem, 0.7, alpha, scheme=scheme).regime.item() in ("fast", "slow")
    V = dl.limit(problem, 0.7, alpha, scheme=scheme).excess_cov.values
    # The stationary equation with the identity cancelled by hand, checked entry by entry.
    oracle = AllMasks(problem, 0.7, scheme)
    beta = dl.estimators(base, 0.7).beta_tilde.values / units
    kick = oracle.pull @ problem.y - oracle.hessian @ beta
    noise = oracle.hessian @ V @ oracle.hessian + kick[:, :, None] * kick[:, None, :]
    H = oracle.mean(oracle.hessian)
    np.testing.assert_allclose(H @ V + V @ H, alpha * oracle.mean(noise), rtol=1e-6)


@pytest.mark.parametrize("share", [0.1, 0.999])
def test_raw_units_and_wide_spectra_leave_a_small_residual(share):
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(12, 60)).cumsum(axis=1)
    raw = load_diabetes(return_X_y=True, scaled=False)
    for problem in (dl.Problem(*raw), dl.Problem(spectra, rng.normal(size=12))):
        alpha = share * dl.stability(problem, 0.8).alpha_critical.item()
        V, S = dl.limit(problem, 0.8, alpha).excess_cov, dl.SecondMomentMap(problem, 0.8, alpha)
        assert np.linalg.norm(S(V) - V) < 1e-9 * np.linalg.norm(S.intercept)


def test_a_solver_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(krylov, "MOST_ITERATIONS", 2)
    problem = dl.examples.correlated(60, 30, 0.7)
    with pytest.raises(RuntimeError, match="limiting covariance did not converge"):
        dl.limit(problem, 0.8, 1e-3)
    with pytest.raises(RuntimeError, match="threshold did not converge"):
        dl.stability(problem, 0.8)
