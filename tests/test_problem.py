import pickle

import numpy as np
import pandas as pd
import pytest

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
