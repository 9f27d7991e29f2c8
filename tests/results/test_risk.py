"""The errors that predictions see: `excess_error`, `mask_cov`, and `risk` on observed data."""

import numpy as np
import pandas as pd
import pytest
from all_masks import SCHEMES, AllMasks, close
from scipy.linalg import solve_discrete_lyapunov

import droplab as dl

TABLE = pd.DataFrame(np.random.default_rng(0).normal(5, [1, 3, 2], (9, 3)), columns=[*"aby"])
TRAIN, TEST = TABLE[:3], TABLE[3:]


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_excess_error_is_the_second_moment_seen_through_x(scheme, average):
    problem, p, start = dl.examples.correlated(3, 2, 0.6), 0.7, [1, -2]
    oracle, weights = AllMasks(problem, p, scheme), problem.gram / 3
    weights = weights if scheme == "simplified" else p**2 * weights
    found = dl.moments(problem, p, 0.1, 6, start=start, scheme=scheme, average=average)
    close(found.excess_error, np.tensordot(oracle.moments(0.1, 6, start, average)[2], weights))
    end = dl.limit(problem, p, [0.1, 50], scheme=scheme).excess_error
    close(end[0], np.vdot(oracle.excess(0.1), weights))
    assert end[1] == dl.moments(problem, p, 50, [10**4], scheme=scheme).excess_error == np.inf


@pytest.mark.parametrize("scheme", ["shared", "per_row"])
def test_the_masks_part_is_what_the_batches_own_scatter_leaves(scheme):
    problem, p, alpha, m = dl.examples.correlated(4, 2, 0.6, observed=True), 0.7, 0.03, 0.6
    sgd, X = dl.SGD(2, momentum=m), problem.X
    oracle = AllMasks(problem, p, scheme, sgd)
    V, target = oracle.excess(alpha), oracle.to_target @ problem.y
    # Average over the masks within each of the six batches, and take the scatter of those means.
    chances = 6 * oracle.weights.reshape(6, -1, 1, 1)
    hessians = (chances * oracle.hessian.reshape(6, -1, 2, 2)).sum(axis=1)
    pulls = (chances * oracle.pull.reshape(6, -1, 2, len(X))).sum(axis=1) @ problem.y
    kicks, H = pulls - hessians @ target, hessians.mean(axis=0)
    scatter = kicks.T @ kicks / 6 + ((hessians - H) @ V @ (hessians - H)).mean(axis=0)
    eye = np.eye(2)
    step = np.block([[eye - alpha * H, alpha * m * eye], [-H, m * eye]])
    gain = np.r_[alpha * eye, eye]
    of_batches = solve_discrete_lyapunov(step, gain @ scatter @ gain.T)[:2, :2]
    close(dl.limit(problem, p, alpha, scheme=scheme, optimizer=sgd).mask_cov, V - of_batches)


def test_the_masks_make_all_of_the_floor_without_batches_and_none_without_dropout():
    problem = dl.examples.two_features()
    end = dl.limit(problem, 0.2, [0.5, 3])
    np.testing.assert_array_equal(end.mask_cov, end.excess_cov)
    end = dl.limit(problem, 1, 0.1, optimizer=dl.SGD(1))
    assert end.mse > 0 and not end.mask_cov.any()


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
def test_risk_on_held_out_rows_is_the_mean_squared_miss_in_the_tables_units(intercept):
    problem = dl.Problem.from_table(TRAIN, "y", intercept=intercept)
    p, sgd = 0.7, dl.SGD(2, momentum=0.6)
    means, covs, _ = AllMasks(problem, p, "per_row", sgd).moments(0.01, 5, np.zeros(problem.d))
    for table, given in [(TRAIN, {}), (TEST, {"X_new": TEST[[*"yba"]], "y_new": TEST.y[::-1]})]:
        rows = np.c_[table[[*"ab"]], np.ones(len(table))][:, : problem.d]
        rows = p * (rows - problem.x_offset) / problem.x_scale
        bias = ((problem.y_offset + means @ rows.T - table.y.to_numpy()) ** 2).mean(axis=1)
        found = dl.risk(problem, p, 0.01, 5, scheme="per_row", optimizer=sgd, **given)
        close(found.bias, bias)
        close(found.total, bias + np.tensordot(covs, rows.T @ rows) / len(rows))
        assert not found.noise.any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X_new": TEST}, "together"),
        ({"y_new": TEST.y}, "together"),
        ({"X_new": TEST, "y_new": TRAIN.y}, "y_new has shape .* 6 rows"),
        ({"X_new": TEST, "y_new": TEST.y * np.nan}, "of y_new holds 'nan' in row 3"),
        ({"X_new": TEST, "y_new": TEST.y.reset_index(drop=True)}, "indexes .* differ"),
    ],
)
def test_held_out_rows_need_their_own_responses(given, message):
    with pytest.raises(ValueError, match=message):
        dl.risk(dl.Problem.from_table(TRAIN, "y"), 0.7, 0.01, 5, **given)


@pytest.mark.parametrize("standardize", [False, True])
def test_the_intercept_is_whole_with_a_bias(standardize):
    table = pd.DataFrame({"x": [31.0, 38, 44, 47]}).eval("y = 50 + 2 * x")
    for problem in (
        dl.Problem.from_table(table, "y", intercept="bias", standardize=standardize),
        dl.Problem(table[["x"]], table.y, intercept="bias"),
    ):
        fit = dl.estimators(problem, [1, 0.7])
        close([fit.intercept[0], *fit.coef[0]], [50, 2, 0])
        predicted = fit.intercept.values[1] + fit.coef.values[1, 0] * table.x
        close(predicted, problem.X @ fit.weights.values[1] + problem.y_offset)
