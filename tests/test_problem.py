import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import droplab as dl

X, Y = np.array([[100, 7], [90, -120], [3, 110]]), np.array([1.0, 2, 4])


@pytest.mark.parametrize(
    "given",
    [
        X.astype("int8"),
        X.astype("int32") * 10**5,
        X > 5,
        X.astype("float32"),
        X.tolist(),
        X.astype(object),
        pd.DataFrame(X).astype("Int64"),
    ],
    ids=lambda given: str(getattr(given, "dtype", type(given).__name__)),
)
def test_any_real_type_gives_the_float64_result(given):
    plain = np.array(given, dtype=float)
    np.testing.assert_array_equal(dl.Problem(given, Y).gram, plain.T @ plain)


def test_one_dimensional_x_and_a_column_y():
    problem = dl.Problem(X[:, 0], Y[:, None])
    assert problem.X.shape == (3, 1) and problem.y.shape == (3,)


def test_a_problem_cannot_be_changed():
    design, response = X.astype(float), Y.copy()
    problem = dl.Problem(design, response)
    design[:], response[:] = 0, 0
    for copy in (problem, pickle.loads(pickle.dumps(problem))):
        assert (copy.X == X).all() and (copy.y == Y).all()
        with pytest.raises(ValueError, match="read-only"):
            copy.X[0, 0] = 1
        with pytest.raises(AttributeError, match="immutable"):
            copy.y = Y


def test_rows_are_matched_by_label():
    frame = pd.DataFrame(X, index=list("abc"), columns=["dose", 7])
    problem = dl.Problem(frame, pd.Series(Y[::-1], index=list("cba")))
    assert (problem.y == Y).all() and problem.features == ("dose", "7")
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        dl.Problem(frame, pd.Series(Y))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X, "y": Y[:2]}, "y has shape"),
        ({"X": np.empty((0, 2)), "y": []}, "X has shape"),
        ({"X": [[1, 2], [3]], "y": [1, 2]}, "X has rows of different lengths"),
        ({"X": X * 1j, "y": Y}, "X must hold real numbers"),
        ({"X": X, "y": ["1", "2", "3"]}, "y must hold real numbers"),
        ({"X": pd.DataFrame({"a": [1, "2", 3]}), "y": Y}, "X must hold real numbers"),
        ({"X": X}, "exactly one of y"),
        ({"X": X, "y": Y, "beta_star": [1, 1]}, "exactly one of y"),
        ({"X": X, "beta_star": [1]}, "beta_star has shape"),
        ({"X": X, "beta_star": [1, 1], "sigma": -1}, "sigma=-1"),
        (
            {"X": X * [[1, 1], [1, np.nan], [np.inf, 1]], "y": Y},
            "NaN in column 'x2', first in row 1",
        ),
        ({"X": np.ma.masked_less(X, 0), "y": Y}, "NaN in column 'x2', first in row 1"),
        ({"X": X, "y": [1, 2, np.inf]}, "y holds inf .* row 2"),
        ({"X": X * [1, 0], "y": Y}, "'x2' of X is all zeros, so G_p has no inverse"),
        ({"X": X * [1e200, 1], "y": Y}, "'x1' .* Change its units"),
        ({"X": pd.DataFrame(X, columns=["a", "a"]), "y": Y}, "more than one column named 'a'"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dl.Problem(**arguments)


TABLE = pd.DataFrame(
    {"a": [1.0, 4, 2, 8, 5], "b": [30.0, 10, 50, 20, 70], "y": [3.0, 9, 4, 15, 13]}
)
RAW, RESPONSE = TABLE[["a", "b"]].to_numpy(), TABLE.y.to_numpy()


@pytest.mark.parametrize("spelling", ["centre", "center"])
def test_centring_fits_the_least_squares_intercept(spelling):
    problem = dl.Problem(RAW, RESPONSE, intercept=spelling)
    assert problem.centred and not problem.has_bias
    *slopes, intercept = np.linalg.lstsq(np.column_stack([RAW, np.ones(5)]), RESPONSE)[0]
    fit = dl.estimators(problem, 1)
    np.testing.assert_allclose([*fit.coef, fit.intercept], [*slopes, intercept])


def test_a_bias_is_a_last_column_of_ones():
    problem = dl.Problem(RAW, RESPONSE, intercept="bias")
    assert problem.has_bias and not problem.centred and problem.features == ("x1", "x2", "bias")
    np.testing.assert_array_equal(problem.X, np.column_stack([RAW, np.ones(5)]))
    np.testing.assert_array_equal(problem.y, RESPONSE)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [None, "centre", "center", "bias"])
def test_a_table_is_centred_and_scaled_as_asked(intercept, standardize):
    problem = dl.Problem.from_table(TABLE, "y", intercept=intercept, standardize=standardize)
    centred, bias = intercept in ("centre", "center"), intercept == "bias"
    offset = RAW.mean(axis=0) * (centred or (bias and standardize))
    scale = RAW.std(axis=0) ** standardize
    assert (problem.centred, problem.has_bias, problem.d) == (centred, bias, 2 + bias)
    np.testing.assert_allclose(problem.X[:, :2], (RAW - offset) / scale)
    np.testing.assert_allclose(problem.x_offset, [*offset, *[0] * bias])
    np.testing.assert_allclose(problem.x_scale, [*scale, *[1] * bias])
    np.testing.assert_allclose(problem.y, RESPONSE - RESPONSE.mean() * centred)
    assert problem.y_offset == pytest.approx(RESPONSE.mean() * centred)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X, "y": Y, "intercept": True}, "intercept=True is unknown"),
        ({"X": X, "beta_star": [1, 1], "intercept": "bias"}, "needs an observed y"),
        ({"X": X * [1, 0] + 0.1, "y": Y, "intercept": "centre"}, "'x2' of X is constant"),
        ({"X": pd.Series(Y, name="bias"), "y": Y, "intercept": "bias"}, "already named 'bias'"),
    ],
)
def test_a_bad_intercept_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        dl.Problem(**arguments)


def test_several_responses_are_told_what_to_do():
    with pytest.raises(ValueError, match="fit each column.*mse_loss.*learning rate by 2"):
        dl.Problem(X, X)


def test_groups_become_codes_and_are_matched_by_label():
    frame = pd.DataFrame(X, index=list("abc"))
    problem = dl.Problem(frame, Y, groups=pd.Series(["Bo", "Bo", "Al"], index=list("cba")))
    assert problem.groups.tolist() == [0, 1, 1] and problem.groups.dtype == np.int64
    assert not problem.groups.flags.writeable
    assert dl.Problem(X, Y, groups=range(3)).groups.tolist() == [0, 1, 2]
    assert dl.Problem(X, Y).groups is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y, "groups": [1, 2]}, "groups has shape"),
        ({"y": Y, "groups": ["a", np.nan, "b"]}, "no label in row 1"),
        ({"y": Y, "groups": [7, 7, 7]}, "every row in the group 7"),
        ({"y": Y, "groups": "patient"}, "from_table"),
        ({"y": Y, "groups": pd.Series([1, 1, 2], index=[5, 6, 7])}, "X and groups differ"),
        ({"beta_star": [1, 1], "groups": [1, 1, 2]}, "groups needs an observed y"),
    ],
)
def test_bad_groups_are_explained(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dl.Problem(pd.DataFrame(X), **arguments)


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
@pytest.mark.parametrize(
    ("dtype", "eps"),
    [("float16", 2**-10), ("float32", 2**-23), ("Float32", 2**-23), ("int8", 2**-52)],
)
def test_precision_is_that_of_the_columns_as_they_came(dtype, eps, intercept):
    design = TABLE[["a", "b"]].eval("b = b + 0.5").astype({"b": dtype})  # whole numbers are exact
    error = float(design.b.max()) * eps
    expected = [8 * 2**-52, error] + ([0] if intercept == "bias" else [])
    assert dl.Problem(design, RESPONSE, intercept=intercept).precision.tolist() == expected
    assert dl.Problem(design.b, RESPONSE).precision.tolist() == [error]
    assert dl.Problem(np.asarray(design.b), RESPONSE).precision.tolist() == [error]


def test_a_column_is_constant_at_its_own_precision():
    column, y = 1 + 1e-7 * np.random.default_rng(0).standard_normal(200), np.arange(200)
    assert dl.Problem(column, y, intercept="centre").d == 1
    with pytest.raises(ValueError, match="'x1' of X is constant"):
        dl.Problem(column.astype("float32"), y, intercept="centre")


def test_polars_keeps_its_names_and_is_paired_by_position():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(TABLE.to_dict("list"))
    problem = dl.Problem(frame.drop("y"), TABLE.y.set_axis([4, 3, 2, 1, 0]))
    assert problem.features == ("a", "b") and (problem.y == RESPONSE).all()
    assert dl.Problem(frame["b"], frame["y"]).features == ("b",)
    np.testing.assert_array_equal(
        dl.Problem.from_table(frame, "y").X, dl.Problem.from_table(TABLE, "y").X
    )


def test_a_sparse_design_is_told_to_become_dense():
    with pytest.raises(TypeError, match=r"X\.toarray\(\)"):
        dl.Problem(scipy.sparse.csr_array(X), Y)
