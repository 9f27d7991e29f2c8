"""Results that are loaded, joined and saved again keep every value."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import droplab as dl

MODEL = dl.examples.two_features()
pytestmark = pytest.mark.filterwarnings("ignore:The data type", "ignore:Consolidated")


@pytest.fixture
def saved(tmp_path):
    def saved(dataset, name):
        path, zarr = tmp_path / name, name.endswith("zarr")
        (dataset.to_zarr if zarr else dataset.to_netcdf)(path)
        return xr.load_dataset(path, engine="zarr" if zarr else "h5netcdf")

    return saved


@pytest.mark.parametrize("first", ["nc", "zarr"])
@pytest.mark.parametrize("second", ["nc", "zarr"])
def test_text_stays_whole(first, second, saved):
    regimes = [saved(dl.stability(MODEL, 0.2, [a]), f"{a}.{first}") for a in (0.1, 3)]
    joined = saved(xr.concat(regimes, "alpha", data_vars="minimal"), f"regimes.{second}")
    assert joined.regime.values.tolist() == ["fast", "variance_diverges"]
    names = ["age", "income_2020"]
    fits = [dl.estimators(dl.Problem(pd.Series([1, 2], name=n), [1, 3]), 0.7) for n in names]
    fits = [saved(fit[["coef"]], f"{n}.{first}") for n, fit in zip(names, fits, strict=True)]
    assert saved(xr.concat(fits, "feature"), f"fits.{second}").feature.values.tolist() == names


@pytest.mark.parametrize("first", ["nc", "zarr"])
@pytest.mark.parametrize("second", ["nc", "zarr"])
def test_the_gaps_of_an_outer_join_stay_gaps(first, second, saved):
    parts = []
    for p, alpha, seed in [(0.2, 3, 0), (0.8, 0.1, 1)]:
        setting = MODEL, [p], [alpha]
        run = dl.simulate(*setting, 2, [seed], optimizer=dl.SGD(1), keep_masks=True)
        run = run.assign(stable=dl.limit(*setting).stable, regime=dl.stability(*setting).regime)
        parts.append(saved(run, f"{seed}.{first}"))
    joined = xr.concat(parts, "p", join="outer", data_vars="all")
    again = saved(joined, f"joined.{second}")
    for name in ("stable", "diverged", "mask", "rows"):
        assert joined[name].isnull().any()
        np.testing.assert_array_equal(again[name], joined[name].astype(float))
    assert again.regime.values.tolist() == [["", "variance_diverges"], ["fast", ""]]


def test_seeds_can_be_added_to_a_zarr_store_as_the_manual_says(tmp_path):
    first, more, both = (dl.simulate(MODEL, 0.7, 0.1, 3, s) for s in ([0, 1], [2], [0, 1, 2]))
    first.to_zarr(tmp_path / "sweep.zarr")
    more.drop_vars("feature").to_zarr(tmp_path / "sweep.zarr", append_dim="seed")
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "sweep.zarr", engine="zarr"), both)


@pytest.mark.parametrize("name", ["packed.nc", "packed.zarr"])
def test_a_packing_that_was_asked_for_a_result_is_kept(name, saved):
    result = dl.limit(MODEL, [0.2, 0.8], 0.1)[["mse"]]
    result.mse.encoding = {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -1}
    again = saved(saved(result, name), f"again-{name}")
    assert again.mse.encoding["dtype"] == "int16"
    np.testing.assert_allclose(again.mse, result.mse, atol=0.0005)


@pytest.mark.filterwarnings("ignore:saving variable")
def test_other_peoples_lazy_data_is_computed_once_and_saved_as_they_ask(tmp_path):
    computed = []

    def watched(block):
        computed.append(block)
        return block

    values = dask.array.arange(4.0, chunks=4).map_blocks(watched, meta=np.empty(0))
    theirs = xr.Dataset({"mask": ("x", values)})
    path, packing = tmp_path / "theirs.zarr", {"mask": {"dtype": "int16"}}
    writing = theirs.to_zarr(path, encoding=packing, compute=False)
    assert not computed
    writing.compute(scheduler="synchronous")
    assert len(computed) == 1
    assert xr.load_dataset(path, engine="zarr").mask.encoding["dtype"] == "int16"


def test_a_file_that_is_no_result_still_turns_a_gap_into_true(saved):
    """This is xarray's own doing. When it fails, xarray is mended: delete results/saving.py."""
    theirs = saved(xr.Dataset({"stable": ("x", [False])}, {"x": [0]}), "theirs.nc")
    with_gap = theirs.reindex(x=[0, 1])
    assert saved(with_gap, "again.nc").stable.values.tolist() == [False, True]
