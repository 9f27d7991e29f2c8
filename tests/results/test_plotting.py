"""Every result plots with xarray's own methods, fresh or reloaded."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import droplab as dl

NAMES = ["2020", "<b>größe</b>", "_id"]
DATA = dl.examples.correlated(12, 3, 0.5, observed=True)
PROBLEM = dl.Problem(pd.DataFrame(DATA.X, columns=NAMES), DATA.y)
SGD = dl.SGD(4, schedule=lambda k: 1 / (1 + k))
CALLS = {
    "estimators": lambda p: dl.estimators(PROBLEM, p),
    "simulate": lambda p: dl.simulate(PROBLEM, p, 0.02, 2, 3, optimizer=SGD, keep_masks=True),
    "moments": lambda p: dl.moments(PROBLEM, p, 0.02, 2),
    "limit": lambda p: dl.limit(PROBLEM, p, 0.02),
    "stability": lambda p: dl.stability(PROBLEM, p, [0.02, 0.03]),
    "tails": lambda p: dl.tails(PROBLEM, p, [0.01, 0.02]),
    "bounds": lambda p: dl.bounds(PROBLEM, p, 0.002, 2),
    "risk": lambda p: dl.risk(PROBLEM, p, 0.02, 2),
    "cross_validate": lambda p: dl.cross_validate(PROBLEM, np.union1d(p, 1)),
    "compare": lambda p: dl.compare(
        dl.simulate(PROBLEM, p, 0.02, 2, 200), dl.moments(PROBLEM, p, 0.02, 2)
    ),
}


def plotted(variable):
    """The axes of its plot, and the labels of every axis, a colour bar's included."""
    figure = Figure()
    ax = figure.subplots()
    variable.plot(ax=ax)
    labels = [label for each in figure.axes for label in (each.get_xlabel(), each.get_ylabel())]
    return ax, [" ".join(label.split()) for label in labels]


def assert_everything_plots(result):
    numeric = [v for v in result.data_vars.values() if v.ndim and v.dtype.kind in "iuf"]
    assert numeric
    for variable in numeric:
        assert variable.long_name in plotted(variable)[1]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("p", [0.7, [0.3, 0.7]])
def test_every_numeric_variable_plots_under_its_long_name(name, p, tmp_path):
    result = CALLS[name](p)
    assert_everything_plots(result)
    result.to_netcdf(tmp_path / "result.nc")
    assert_everything_plots(xr.load_dataset(tmp_path / "result.nc"))


def test_a_result_that_an_earlier_version_saved_plots():
    saved = xr.load_dataset(Path(__file__).with_name("moments-format-1.nc"))
    assert_everything_plots(saved[["beta_mean"]].isel(p=0, alpha=0, missing_dims="ignore"))


@pytest.mark.filterwarnings("error", "ignore:Consolidated")
@pytest.mark.parametrize("formats", [(), ("nc", "nc"), ("nc", "zarr"), ("zarr", "zarr", "nc")])
def test_column_names_stay_as_typed_and_in_order(formats, tmp_path):
    result = dl.estimators(PROBLEM, 0.7)
    for count, suffix in enumerate(formats):
        path = tmp_path / f"{count}.{suffix}"
        (result.to_zarr if suffix == "zarr" else result.to_netcdf)(path)
        result = xr.load_dataset(path, engine="zarr" if suffix == "zarr" else "h5netcdf")
    for variable in (result.coef, result.beta_tilde_cov):
        ax, _ = plotted(variable)
        assert [tick.get_text() for tick in ax.get_xticklabels()] == NAMES


def test_a_longer_name_is_neither_cut_by_a_join_nor_mistaken_for_a_shorter_one():
    short, long = (
        dl.estimators(dl.Problem(pd.Series([1, 2], name=name), [1, 3]), 0.7).coef
        for name in ("age", "age_in_days")
    )
    assert xr.align(short, long, join="outer")[0].feature.values.tolist() == ["age", "age_in_days"]
    with pytest.raises(KeyError):
        short.sel(feature="age_in_days")
