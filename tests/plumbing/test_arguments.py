import numpy as np
import pandas as pd
import pytest
import xarray as xr

import droplab as dl
from droplab.plumbing.matching import rows_of

FEATURES = ("a", "b", "c")
PROBLEM = dl.Problem(pd.DataFrame(np.eye(3) + 1, columns=FEATURES), [1, 2, 4])
SHUFFLED = pd.Series({"c": 3.0, "a": 1.0, "b": 2.0})
LABELLED = xr.DataArray(SHUFFLED.rename_axis("feature"))
ROWS = pd.DataFrame([SHUFFLED, 10 * SHUFFLED], index=[7, 3])


@pytest.mark.parametrize(
    "start",
    [
        SHUFFLED,
        SHUFFLED.to_frame(),
        SHUFFLED.to_frame().T,
        LABELLED,
        LABELLED.expand_dims(p=[0.8]),
        LABELLED.expand_dims(seed=[0], step=[5]).transpose("seed", "feature", "step"),
        pd.DataFrame([[1, 2, 3]]),
    ],
)
def test_a_labelled_start_is_matched_by_name(start):
    exact = dl.moments(PROBLEM, 0.8, 0.01, [0], start=start)
    np.testing.assert_allclose(exact.beta_mean.squeeze(), [1, 2, 3])


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (SHUFFLED.rename({"a": "z"}).to_frame().T, r"labelled \['c', 'z', 'b'\]"),
        (SHUFFLED.rename({"a": "z"}).to_frame(), r"labelled \['c', 'z', 'b'\]"),
        (pd.concat([SHUFFLED, pd.Series({"const": 9.0})]), "is labelled"),
        (ROWS, r"shape \(2, 3\)"),
        (xr.Dataset({"ols": LABELLED, "beta_tilde": LABELLED}), r"start=dataset\.beta_tilde"),
    ],
)
def test_a_start_that_does_not_fit_is_explained(start, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dl.moments(PROBLEM, 0.8, 0.01, 1, start=start)


@pytest.mark.parametrize("rows", [ROWS, xr.DataArray(ROWS), xr.DataArray(ROWS).T])
def test_labelled_rows_are_matched_by_name(rows):
    assert rows_of("X_new", rows, FEATURES).tolist() == [[1, 2, 3], [10, 20, 30]]


def test_rows_are_taken_in_order_when_one_side_has_no_names():
    assert rows_of("X_new", ROWS, ("x1", "x2", "x3"))[0].tolist() == [3, 1, 2]
    assert rows_of("X_new", [3, 1, 2], FEATURES).tolist() == [[3, 1, 2]]
    assert rows_of("X_new", ROWS.a, ("a",)).tolist() == [[1], [10]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.rename(columns={"a": "z"}), "is labelled"),
        (np.ones((2, 4)), r"shape \(2, 4\)"),
        (np.ones((0, 3)), r"shape \(0, 3\)"),
        (ROWS.replace(20, np.nan), "NaN in column 'b', first in row 3"),
    ],
)
def test_rows_that_do_not_fit_are_explained(rows, message):
    with pytest.raises(ValueError, match=message):
        rows_of("X_new", rows, FEATURES)


def test_a_series_of_another_name_is_not_the_only_feature():
    with pytest.raises(ValueError, match=r"labelled \['b'\], but the features are \['a'\]"):
        rows_of("X_new", ROWS.b, ("a",))
    assert rows_of("X_new", ROWS.b, ("x1",)).tolist() == [[2], [20]]
    assert rows_of("X_new", pd.Series({"a": 4}, name="first"), ("a",)).tolist() == [[4]]


@pytest.mark.parametrize("X", [ROWS, xr.DataArray(ROWS)])
def test_a_labelled_response_is_paired_by_label(X):
    y = xr.DataArray([30.0, 70.0], {"row": [3, 7]})
    assert dl.Problem(X, y).y.tolist() == [70, 30]
    assert dl.Problem(X, y.drop_vars("row")).y.tolist() == [30, 70]
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        dl.Problem(X, y.assign_coords(row=[0, 1]))
