import numpy as np
import pytest
from all_masks import KEEP, SCHEMES, AllMasks, close, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import droplab as dl
from droplab.theory import row_sums
from droplab.theory.dynamics import Dynamics
from droplab.theory.marching import March
from droplab.theory.squaring import Squaring
from droplab.training import Training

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
@pytest.mark.parametrize(
    "training",
    [
        *map(Training, SCHEMES),
        Training("per_row", dl.SGD(batch=10, momentum=0.6, weight_decay=0.1)),
    ],
)
def test_marching_and_squaring_agree_out_to_a_billion_steps(training, average):
    dynamics = Dynamics(dl.examples.correlated(30, 4, 0.5), training, 0.7, np.ones(4))
    steps, optimiser = np.array([0, 1, 2, 17, 300, 10**5, 10**9]), dynamics.optimiser(average)
    marched = list(March(dynamics, optimiser).exactly(0.005, steps))
    squared = Squaring(dynamics, optimiser).variance(np.array([0.005]), steps)[0]
    for one, other in zip(marched, squared, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10 * np.abs(other).max() + 1e-300)


@pytest.mark.parametrize("batch", [None, 50])
def test_tabulated_row_sums_equal_direct_ones(monkeypatch, batch):
    def run():
        problem, sgd = dl.examples.correlated(5000, 4, 0.6), dl.SGD(batch)
        return dl.moments(problem, 0.7, 1e-4, 5, scheme="per_row", optimizer=sgd)

    tabulated = run()
    monkeypatch.setattr(row_sums, "_CUBE_UP_TO", 0)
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


def test_risk_on_new_rows_is_their_prediction_error():
    problem, new = (
        dl.examples.correlated(4, 2, 0.5, sigma=0.6),
        np.array([[1.0, 2], [0, -1], [3, 1]]),
    )
    sgd = dl.SGD(batch=2, momentum=0.4)
    parts = dl.risk(problem, 0.7, 0.1, 6, optimizer=sgd, X_new=new)
    mean, cov, _ = AllMasks(problem, 0.7, "shared", sgd).moments(0.1, 6, np.zeros(2))
    close(parts.bias, (((0.7 * mean - problem.beta_star) @ new.T) ** 2).mean(axis=1))
    close(parts.noise + parts.dropout, 0.49 * np.tensordot(cov, new.T @ new / 3))
    assert parts.measured_on == "new rows"
    assert "training rows" in dl.risk(problem, 0.7, 0.1, 6).total.long_name


def test_risk_warns_of_a_singular_design_as_moments_does():
    with pytest.warns(UserWarning, match="rank 3 but 5 columns"):
        dl.risk(dl.examples.correlated(3, 5, 0.5), 1, 0.01, 3)


@pytest.mark.parametrize("average", [False, True])
def test_noise_that_has_died_adds_nothing_to_the_null_space(average):
    problem = dl.examples.correlated(10, 41, 0.5, observed=True)
    alpha = 0.95 * dl.stability(problem, 0.3, scheme="simplified").alpha_critical.item()
    with pytest.warns(UserWarning, match="rank 10"):
        far = dl.moments(problem, 0.3, alpha, [10**18], scheme="simplified", average=average)
    assert np.trace(far.beta_cov[0]) == pytest.approx(232.6746, abs=5e-5)


@pytest.mark.parametrize("d", [4, 45])
@pytest.mark.parametrize("observed", [False, True])
def test_batches_leave_no_variance_where_the_fit_interpolates(d, observed):
    problem, sgd = dl.examples.correlated(3, d, 0.5, observed=observed), dl.SGD(1, momentum=0.3)
    alpha = 0.5 * dl.stability(problem, 1, optimizer=sgd).alpha_critical.item()
    with pytest.warns(UserWarning, match="rank 3"):
        far = dl.moments(problem, 1, alpha, [10**18], optimizer=sgd)
        end = dl.limit(problem, 1, alpha, optimizer=sgd)
    assert end.mse < 1e-13
    close(far.beta_cov[0], end.beta_cov)


@pytest.mark.parametrize("d", [2, 45])
def test_the_average_of_one_tiny_step_is_that_step(d):
    problem = dl.examples.correlated(60, d, 0.5)
    plain, averaged = (dl.moments(problem, 0.7, 1e-17, [1], average=a) for a in (False, True))
    np.testing.assert_allclose(plain.beta_mean[0], 0.7e-17 * problem.gram.sum(axis=1), rtol=1e-9)
    np.testing.assert_allclose(averaged.beta_mean, plain.beta_mean, rtol=1e-12)
    np.testing.assert_allclose(averaged.beta_cov, plain.beta_cov, rtol=1e-9)


@pytest.mark.parametrize("average", [False, True])
def test_a_run_that_settles_early_is_not_squared(monkeypatch, average):
    monkeypatch.delattr(Squaring, "variance")
    problem = dl.examples.correlated(300, 40, 0.5)
    alpha = 1 / np.linalg.norm(problem.gram, 2)
    far, end = (
        dl.moments(problem, 0.8, alpha, [10**9], average=average),
        dl.limit(problem, 0.8, alpha),
    )
    wanted = end.average_cov / 1e9 if average else end.excess_cov
    np.testing.assert_allclose(far.second_moment[0], wanted, atol=1e-6 * wanted.max().item())
