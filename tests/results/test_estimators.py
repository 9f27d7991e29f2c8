import numpy as np
import pytest
from all_masks import KEEP, AllMasks, close, problems
from hypothesis import given
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


@given(problems(), KEEP)
def test_beta_tilde_minimises_the_loss_averaged_over_all_masks(drawn, p):
    problem = drawn[0]
    to_target, fit = AllMasks(problem, p, "shared").to_target, dl.estimators(problem, p)
    close(fit.beta_tilde, to_target @ problem.mean_response)
    close(fit.beta_tilde_cov, problem.sigma**2 * to_target @ to_target.T)


@pytest.mark.parametrize("p", [0.1, 0.8, 0.999])
def test_weights_are_scikit_learns_ridge(p):
    problem = dl.examples.diabetes()
    fit, ridge = dl.estimators(problem, p), Ridge(problem.n * (1 - p) / p).fit(problem.X, problem.y)
    close(fit.weights, ridge.coef_)
    raw, response = load_diabetes(return_X_y=True, scaled=False)
    close(raw @ fit.coef.values + fit.intercept.item(), ridge.predict(problem.X) + response.mean())


def test_published_least_squares_on_the_diabetes_data():
    fit = dl.estimators(dl.examples.diabetes(), 1)
    assert fit.intercept.item() == pytest.approx(-334.567139, abs=1e-6)
    np.testing.assert_allclose(fit.coef[:3], [-0.03636122, -22.85964809, 5.60296209], atol=1e-8)


def test_equal_columns_share_their_weight_and_warn_only_at_p_one():
    problem = dl.Problem([[1, 1, 3], [2, 2, 6], [-1, -1, -3]], [3, 6, -3])
    fit = dl.estimators(problem, 0.8)
    assert fit.weights[0].item() == pytest.approx(fit.weights[1].item())
    close(fit.ols, [1, 1, 1 / 3])
    with pytest.warns(UserWarning, match="not unique") as caught:
        close(dl.estimators(problem, 1).beta_tilde, [1, 1, 1 / 3])
    assert caught[0].filename == __file__
    close(dl.estimators(problem, 1 - 1e-12).beta_tilde, [1, 1, 1 / 3])


@pytest.mark.parametrize("p", [0.3, 1])
def test_a_columns_units_change_only_its_own_coefficient(p):
    base, units = dl.examples.correlated(20, 3, 0.8, observed=True), np.array([1, 1e8, 1])
    scaled = dl.estimators(dl.Problem(base.X * units, base.y), p).beta_tilde
    np.testing.assert_allclose(scaled * units, dl.estimators(base, p).beta_tilde, rtol=1e-9)


def test_an_ill_conditioned_polynomial_keeps_its_digits():
    # Whole numbers below 2^53, so the data are exact and every true coefficient is 1.
    X = np.vander(np.arange(20.0, 61), 7, increasing=True)
    assert np.linalg.cond(X.T @ X) > 1e20
    np.testing.assert_allclose(dl.estimators(dl.Problem(X, X.sum(axis=1)), 1).ols[2:], 1, rtol=1e-4)


def test_nist_wampler5_to_five_digits():
    """NIST's Statistical Reference Datasets certify that every coefficient is 1."""
    y = np.array(
        [
            "7590001",
            "-20479994",
            "20480063",
            "-20479636",
            "25231365",
            "-20476094",
            "20489331",
            "-20460392",
            "18417449",
            "-20413570",
            "20591111",
            "-20302844",
            "18651453",
            "-20077766",
            "21059195",
            "-19666384",
            "26348481",
            "-18971402",
            "22480719",
            "-17866340",
            "10958421",
        ],
        dtype=float,
    )
    fit = dl.estimators(dl.Problem(np.vander(np.arange(21), 6, increasing=True), y), 1)
    np.testing.assert_allclose(fit.beta_tilde, 1, rtol=1e-5)
