"""The explorers that take a problem and have sliders, found by looking in `droplab.widgets`."""

import warnings

import xarray as xr

from droplab import widgets

NAMES = sorted(set(filter(str.islower, widgets.__all__)) - {"playground", "your_data"})
ODD_NAMES = ["$cost_1$", "_id", "<b>x</b>", r"$\frac{$"]


def run_code(explorer):
    """The shown code makes the explorer's dataset from nothing."""
    with warnings.catch_warnings(action="ignore"):  # outside an explorer, remarks are welcome
        exec(explorer.code, names := {})
    xr.testing.assert_identical(names["dataset"], explorer.dataset)
