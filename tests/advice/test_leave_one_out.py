import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from refits import refitted, repeated_noise, retrained, sparse_relu
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from ugly_designs import NEAR_ONE, ugly_problems

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


def table_problem(n, d):
    base = dl.examples.correlated(n, d, 0.6, observed=True)
    return dl.Problem.from_table(pd.DataFrame(base.X + 3).add_prefix("x").assign(y=base.y), "y")


@pytest.mark.parametrize("shape", [(3000, 5), (25, 24), (30, 50)])
def test_equal_to_scikit_learn(shape):
    problem, ps = table_problem(*shape), np.array([0.05, 0.3, 0.8, 0.999])
    ridge = RidgeCV(problem.n * (1 - ps) / ps, store_cv_results=True).fit(problem.X, problem.y)
    found = dl.cross_validate(problem, ps).loo_error
    np.testing.assert_allclose(found, ridge.cv_results_.mean(axis=0), rtol=1e-8)


@pytest.mark.parametrize("p", [0.7, 1.0])
def test_equal_to_refitting_even_when_one_row_owns_a_column(p):
    base = dl.examples.correlated(9, 2, 0.3, observed=True)
    X, y = np.c_[base.X * [1, 50], np.eye(9)[:, 0]], base.y
    misses = []
    for row in range(9):
        rest = np.arange(9) != row
        whole, left = (X**2).sum(axis=0), (X[rest] ** 2).sum(axis=0)
        penalty = np.diag(np.sqrt((1 / p - 1) * np.where(left < whole / 2, left, whole)))
        fit = np.linalg.lstsq(np.r_[X[rest], penalty], np.r_[y[rest], np.zeros(3)])[0]
        misses.append(y[row] - X[row] @ fit)
    found = dl.cross_validate(dl.Problem(X, y), p).loo_error.item()
    assert found == pytest.approx(np.mean(np.square(misses)), rel=1e-9)


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
@pytest.mark.parametrize("cell", [999999, 1e9])
def test_one_wild_cell_gives_the_error_of_refitting(cell, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    y = X.sum(axis=1) + rng.normal(size=50)
    X[7, 1] = cell
    problem, ps = dl.Problem(X, y, intercept=intercept), [0.3, 0.9, 1 - 1e-9, 1]
    found = dl.cross_validate(problem, ps).loo_error
    np.testing.assert_allclose(found, [refitted(problem, p) for p in ps], rtol=1e-6)
    assert found.min() > 1e9


def test_a_hidden_row_does_not_leak_through_the_penalty():
    X, y = sparse_relu()
    found = dl.cross_validate(dl.Problem(X, y, intercept="bias"), 0.8).loo_error
    assert retrained(X, y, 0.8) == pytest.approx(18.2, abs=0.05)
    assert found == pytest.approx(18.2, rel=0.015)


@pytest.mark.parametrize("groups", [None, np.arange(200) // 3], ids=["rows", "groups"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
def test_sparse_features_give_the_error_of_training_afresh(intercept, standardize, groups):
    X, y = sparse_relu()
    X, options = X[:, ::-3], {"intercept": intercept, "standardize": standardize, "groups": groups}
    problem = dl.Problem.from_table(pd.DataFrame(X).add_prefix("x").assign(y=y), "y", **options)
    found = dl.cross_validate(problem, [0.8, 1], optimizer=dl.SGD(weight_decay=[0, 0.02]))
    for p, decay in [(0.8, 0), (0.8, 0.02), (1, 0.02)]:
        error = found.loo_error.sel(p=p, weight_decay=decay).item()
        assert error == pytest.approx(retrained(X, y, p, decay, **options), rel=0.03)


@pytest.mark.parametrize("intercept", ["centre", "bias"])
def test_weight_decay_ties_with_dropout_on_columns_that_anyone_standardised(intercept):
    X, y = sparse_relu()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    advice = dl.advise(dl.Problem(X, y, intercept=intercept), steps=1)
    assert advice.weight_decay_loo_error == pytest.approx(advice.loo_error.item(), rel=0.01)


@pytest.mark.parametrize("rows", [40, 442])
def test_an_ordinary_table_keeps_its_penalty(rows):
    frame = load_diabetes(as_frame=True, scaled=False).frame[:rows]
    problem = dl.Problem.from_table(frame, "target")
    ridge = RidgeCV([rows / 4]).fit(problem.X, problem.y)
    assert dl.cross_validate(problem, 0.8).loo_error == pytest.approx(-ridge.best_score_, rel=1e-9)


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
@pytest.mark.parametrize("shape", [(12, 3), (6, 9)])
def test_a_bias_and_weight_decay_give_the_error_of_refitting(shape, intercept):
    base = dl.examples.correlated(*shape, 0.6, observed=True)
    problem = dl.Problem((base.X + 2) * np.arange(1, shape[1] + 1), base.y + 5, intercept=intercept)
    found = dl.cross_validate(problem, [0.3, 0.8, 1], optimizer=dl.SGD(weight_decay=[0, 0.4]))
    for p, decay in [(0.3, 0), (0.8, 0), (0.8, 0.4), (1, 0.4)]:
        error = found.loo_error.sel(p=p, weight_decay=decay).item()
        assert error == pytest.approx(refitted(problem, p, decay), rel=1e-9)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    ugly_problems(rows=12, columns=5),
    NEAR_ONE,
    st.sampled_from([0, 1e-9, 0.3]),
    st.sampled_from([range(12), [0, 1, 2, 3] * 3, [0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 5]]),
    st.booleans(),
)
def test_an_ugly_design_gives_the_error_of_refitting(ugly, p, decay, groups, centre):
    intercept = "centre" if centre else "bias" if ugly.has_bias else None
    X = ugly.X[:, : ugly.d - ugly.has_bias]
    problem = dl.Problem(X, ugly.y, intercept=intercept, groups=groups)
    found = dl.cross_validate(problem, p, optimizer=dl.SGD(weight_decay=decay)).loo_error.item()
    # Unpenalised, the last bit of a nearly equal column moves the true error by this much.
    tolerance = 1e-3 if p == 1 and not decay else 1e-7
    assert found == pytest.approx(refitted(problem, p, decay), rel=tolerance)


@pytest.mark.parametrize("size", [1e-20, 1e-33, 1e20])
@pytest.mark.parametrize("shape", [(100, 10), (32, 28)])
def test_weight_decay_and_a_bias_with_one_column_out_of_scale(shape, size):
    base = dl.examples.correlated(*shape, 0.3, observed=True)
    X = base.X * np.where(np.arange(base.d) == 3, size, 1)
    problem = dl.Problem(X, base.y, intercept="bias")
    found = dl.cross_validate(problem, 1, optimizer=dl.SGD(weight_decay=0.3)).loo_error
    assert found == pytest.approx(refitted(problem, 1, 0.3), rel=1e-9)


@pytest.mark.parametrize("cell", [1, 1e9])
def test_a_group_may_own_a_column_and_hold_wild_cells(cell):
    base, groups = dl.examples.correlated(24, 3, 0.3, observed=True), np.arange(24) // 4
    X = np.c_[base.X, groups == 0]
    X[1, 0], X[2, 1] = cell, -3 * cell
    problem = dl.Problem(X, base.y, intercept="bias", groups=groups)
    found = dl.cross_validate(problem, [0.8, 1 - 1e-9]).loo_error
    np.testing.assert_allclose(found, [refitted(problem, p) for p in found.p.values], rtol=1e-5)


@pytest.mark.parametrize("jitter", [0, 1e-8, 0.01, 0.1])
def test_groups_of_near_copies_give_the_error_of_refitting(jitter):
    X, y = repeated_noise(3, jitter, shape=(8, 16))
    problem = dl.Problem(X, y, intercept="centre", groups=np.arange(24) % 8)
    found = dl.cross_validate(problem, [0.7, 0.9999]).loo_error
    np.testing.assert_allclose(found, [refitted(problem, p) for p in found.p.values], rtol=1e-9)


def test_interpolation_has_no_error_to_report():
    assert dl.cross_validate(
        table_problem(15, 40), [0.9, 1]
    ).loo_error.isnull().values.tolist() == [
        False,
        True,
    ]


def test_a_model_is_sent_to_risk():
    with pytest.raises(ValueError, match="use risk"):
        dl.cross_validate(dl.examples.two_features(), 0.8)
