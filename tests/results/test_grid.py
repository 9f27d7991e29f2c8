"""What every public function does with its arguments and its result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import droplab as dl
from droplab import memory

MODEL, OBSERVED = dl.examples.two_features(), dl.examples.correlated(9, 2, 0.5, observed=True)
CALLS = {
    "estimators": lambda p, alpha: dl.estimators(MODEL, p),
    "cross_validate": lambda p, alpha: dl.cross_validate(OBSERVED, p),
    "moments": lambda p, alpha: dl.moments(MODEL, p, alpha, [0, 5, 2000]),
    "one_feature": lambda p, alpha: dl.moments(dl.Problem([1, 2], [1, 3]), p, alpha, 2, start=1),
    "limit": lambda p, alpha: dl.limit(MODEL, p, alpha),
    "stability": lambda p, alpha: dl.stability(MODEL, p, alpha),
    "bounds": lambda p, alpha: dl.bounds(MODEL, p, alpha, 2),
    "risk": lambda p, alpha: dl.risk(MODEL, p, alpha, 2, average=True),
    "advise": lambda p, alpha: dl.advise(OBSERVED),
    "simulate": lambda p, alpha: dl.simulate(MODEL, p, alpha, 2, 3, keep_masks=True),
}
ORDER = ["result", "p", "alpha", "step", "seed", "feature", "feature2"]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("grid", [(0.7, 0.1), ([0.3, 0.7], [0.1, 9])])
def test_results_are_labelled_and_survive_netcdf(name, grid, tmp_path):
    result = CALLS[name](*grid)
    for variable in result.data_vars.values():
        assert variable.long_name
        assert list(variable.dims) == sorted(variable.dims, key=ORDER.index)
    assert result.droplab_version == dl.__version__
    result.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)


def test_a_result_saved_in_format_1_still_means_the_same():
    saved = xr.load_dataset(Path(__file__).with_name("moments-format-1.nc"))
    today = dl.moments(
        MODEL, saved.p, saved.alpha, saved.step, start=saved.start, scheme=saved.scheme
    )
    assert saved.format_version == 1
    xr.testing.assert_allclose(saved, today[list(saved)])


def test_labels_are_the_numbers_given_in_their_order():
    grid = np.linspace(0.1, 0.9, 9)
    result = dl.moments(MODEL, grid[::-1], 0.2, [7, 0, 3])
    assert result.step.values.tolist() == [7, 0, 3]
    one = dl.moments(MODEL, grid[2], 0.2, 7).sel(step=[7, 0, 3])
    xr.testing.assert_allclose(result.sel(p=grid[2]), one)
    assert (result.mse + dl.limit(MODEL, grid, 0.2).mse).sizes["p"] == 9


def test_alpha_may_follow_p_and_is_matched_by_label():
    alpha = 0.9 * dl.stability(MODEL, [0.3, 0.7]).alpha_critical
    result = dl.limit(MODEL, [0.7, 0.3], alpha)
    assert result.mse.dims == result.alpha.dims == ("p",)
    assert result.mse.sel(p=0.3) == dl.limit(MODEL, 0.3, alpha.sel(p=0.3)).mse
    with pytest.raises(ValueError, match="same keep probabilities"):
        dl.limit(MODEL, [0.7, 0.4], alpha)


def test_a_labelled_start_is_matched_by_name():
    start = pd.Series({"x2": 5.0, "x1": -1.0})
    for given in (start, xr.DataArray(start)):
        assert dl.moments(MODEL, 0.7, 0.1, 0, start=given).beta_mean.values.tolist() == [[-1, 5]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *[({"p": p}, "probability of keeping") for p in (0, 1.2, 50, np.nan, [0.3, -1])],
        *[({"alpha": alpha}, "step size") for alpha in (0, -1, np.inf, np.nan)],
        *[({"steps": steps}, "number of gradient steps") for steps in (-1, 2.5, [1, -2], 1e30)],
        ({"p": [0.3, 0.3]}, "p repeats 0.3"),
        ({"alpha": [1, 1]}, "alpha repeats 1"),
        ({"steps": [4, 4]}, "steps repeats 4"),
        ({"p": []}, "p has shape"),
        ({"p": "0.3"}, "p must hold real numbers"),
        ({"alpha": None}, "alpha"),
        ({"start": [1, 2, 3]}, "start has shape"),
        ({"start": [1, np.nan]}, "start is nan for 'x2'"),
        ({"scheme": "rows"}, "choose from 'shared'"),
        ({"average": "no"}, "True or False"),
        ({"problem": np.eye(2)}, "droplab.Problem"),
        ({"steps": 10**12}, r"1,000,000,000,001 steps .* GB.*Keep fewer steps"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dl.moments(**{"problem": MODEL, "p": 0.7, "alpha": 0.1, "steps": 3, **change})


def test_a_containers_memory_limit_counts(monkeypatch, tmp_path):
    (tmp_path / "limit").write_text("100000000\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "limit"])
    with pytest.raises(ValueError, match="memory here is 0.1 GB"):
        dl.moments(MODEL, 0.7, 0.1, 10**6)
