from itertools import product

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


def copied_tables():
    """X, y, and which rows are copies of each other."""
    rng = np.random.default_rng(1)
    for times, jitter, shape in [
        (2, 0, (8, 16)),
        (11, 0, (30, 60)),
        (11, 0.01, (30, 60)),
        (3, 0.03, (30, 60)),
        (3, 0, (18, 12)),
    ]:
        yield *repeated_noise(times, jitter, shape), np.tile(range(shape[0]), times)
    X, y = repeated_noise(3, shape=(70, 60))
    yield X, y + rng.normal(0, 0.01, 210), np.arange(210) % 70
    rows = np.arange(35) % 30
    yield X[rows], y[rows], rows
    rows = np.arange(60) % 30
    yield X[rows] > 0, y[rows], rows
    (X, y), rows = sparse_relu(), np.arange(400) % 200
    yield X[rows] + rng.normal(0, 0.001, X[rows].shape), y[rows], rows


@pytest.mark.parametrize("intercept", ["centre", "bias"])
@pytest.mark.parametrize(("X", "y", "sets"), list(copied_tables()))
def test_copies_leave_together(X, y, sets, intercept):
    def error(groups):
        return dl.cross_validate(
            dl.Problem(X, y, intercept=intercept, groups=groups), 0.9
        ).loo_error

    note = rf"{sets.max() + 1} of the {len(y)} rows.*copies.*groups=range\({len(y)}\)"
    with pytest.warns(UserWarning, match=note):
        assert error(None) == error(sets) > error(range(len(y)))


def test_a_few_copies_leave_together_without_a_warning():
    (X, y), rows = repeated_noise(1), np.arange(32) % 30
    found, grouped = (
        dl.cross_validate(dl.Problem(X[rows], y[rows], groups=groups), 0.9).loo_error
        for groups in (None, rows)
    )
    assert found == grouped


def repeats():
    rng = np.random.default_rng(0)
    flags, levels = rng.integers(2, size=(500, 2)), np.arange(400) % 4
    yield flags, flags.sum(axis=1) + rng.normal(size=500) > 1
    yield np.eye(4)[levels, 1:], levels**2
    yield np.eye(8)[np.arange(24) % 8, 1:], np.arange(24) % 8 + rng.normal(0, 0.05, 24)
    yield np.eye(12)[np.arange(120) % 12], rng.integers(2, size=120)
    yield np.eye(25)[np.arange(75) % 25], np.arange(75) % 25 + rng.normal(0, 0.01, 75)
    yield np.tile(list(product([-1, 1], repeat=3)), (4, 1)), rng.random(32) < 0.2
    heat = np.repeat([150, 170, 190, 220], 10)  # with failure times, most of them cut off
    yield heat, np.minimum(rng.exponential(40, 40), 5) * (250 - heat)


@pytest.mark.parametrize(("X", "y"), list(repeats()))
def test_repeats_that_are_no_copies_leave_one_at_a_time(X, y):
    problem = dl.Problem(X, y, intercept="centre")
    assert dl.cross_validate(problem, 0.8).loo_error == pytest.approx(refitted(problem, 0.8))


@pytest.mark.parametrize("jitter", [0, 1e-8, 0.01, 0.1])
def test_groups_of_near_copies_give_the_error_of_refitting(jitter):
    X, y = repeated_noise(3, jitter, shape=(8, 16))
    problem = dl.Problem(X, y, intercept="centre", groups=np.arange(24) % 8)
    found = dl.cross_validate(problem, [0.7, 0.9999]).loo_error
    np.testing.assert_allclose(found, [refitted(problem, p) for p in found.p.values], rtol=1e-9)


def test_close_rows_that_give_nothing_away_are_let_be():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=40)
    y = np.sin(5 * x) + rng.normal(0, 0.02, 40)
    problem = dl.Problem(x[:, None] ** np.arange(1, 7), y, intercept="centre")
    assert dl.cross_validate(problem, 1).loo_error == pytest.approx(refitted(problem, 1))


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
