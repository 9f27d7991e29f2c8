import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

import droplab as dl


def table_problem(n, d):
    base = dl.examples.correlated(n, d, 0.6, observed=True)
    return dl.Problem.from_table(pd.DataFrame(base.X + 3).add_prefix("x").assign(y=base.y), "y")


@pytest.mark.parametrize("shape", [(3000, 5), (12, 11), (15, 40)])
def test_equal_to_scikit_learn(shape):
    problem, ps = table_problem(*shape), np.array([0.05, 0.3, 0.8, 0.999])
    ridge = RidgeCV(problem.n * (1 - ps) / ps, store_cv_results=True).fit(problem.X, problem.y)
    found = dl.cross_validate(problem, ps).loo_error
    np.testing.assert_allclose(found, ridge.cv_results_.mean(axis=0), rtol=1e-8)


@pytest.mark.parametrize("p", [0.7, 1.0])
def test_equal_to_refitting_even_when_one_row_owns_a_column(p):
    base = dl.examples.correlated(9, 2, 0.3, observed=True)
    X, y = np.c_[base.X * [1, 50], np.eye(9)[:, 0]], base.y
    penalty, misses = np.diag(np.sqrt((1 / p - 1) * (X**2).sum(axis=0))), []
    for row in range(9):
        rest = np.arange(9) != row
        fit = np.linalg.lstsq(np.r_[X[rest], penalty], np.r_[y[rest], np.zeros(3)])[0]
        misses.append(y[row] - X[row] @ fit)
    found = dl.cross_validate(dl.Problem(X, y), p).loo_error.item()
    assert found == pytest.approx(np.mean(np.square(misses)), rel=1e-9)


def refitted(problem, p, weight_decay=0):
    """The error of n least-squares fits, each with rows for the penalty and without one row."""
    X, y = problem.X, problem.y
    penalty = (1 / p - 1) * (X**2).sum(axis=0) * (np.array(problem.features) != "bias")
    penalty = penalty + problem.n * weight_decay / 2
    if problem.centred:
        X, penalty = np.c_[X, np.ones(problem.n)], np.r_[penalty, 0]
    misses = []
    for row in range(problem.n):
        rows = np.r_[np.delete(X, row, axis=0), np.diag(np.sqrt(penalty))]
        lengths = np.linalg.norm(rows, axis=0)
        fit = np.linalg.lstsq(rows / lengths, np.r_[np.delete(y, row), 0 * penalty])[0] / lengths
        misses.append(y[row] - X[row] @ fit)
    return np.mean(np.square(misses))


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
    assert found[-1] > 1e9


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
@pytest.mark.parametrize("shape", [(12, 3), (6, 9)])
def test_a_bias_and_weight_decay_give_the_error_of_refitting(shape, intercept):
    base = dl.examples.correlated(*shape, 0.6, observed=True)
    problem = dl.Problem((base.X + 2) * np.arange(1, shape[1] + 1), base.y + 5, intercept=intercept)
    found = dl.cross_validate(problem, [0.3, 0.8, 1], optimizer=dl.SGD(weight_decay=[0, 0.4]))
    for p, decay in [(0.3, 0), (0.8, 0), (0.8, 0.4), (1, 0.4)]:
        error = found.loo_error.sel(p=p, weight_decay=decay).item()
        assert error == pytest.approx(refitted(problem, p, decay), rel=1e-9)


def test_interpolation_has_no_error_to_report():
    assert dl.cross_validate(
        table_problem(15, 40), [0.9, 1]
    ).loo_error.isnull().values.tolist() == [
        False,
        True,
    ]


def test_each_kind_of_problem_is_sent_to_its_own_function():
    with pytest.raises(ValueError, match="use risk"):
        dl.cross_validate(dl.examples.two_features(), 0.8)
    with pytest.raises(ValueError, match="cross_validate"):
        dl.risk(dl.examples.two_features(observed=True), 0.8, 0.1, 3)
