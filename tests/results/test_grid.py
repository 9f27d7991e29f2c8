"""What every public function does with its arguments and its result."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr

import droplab as dl
from droplab.plumbing import memory

MODEL, OBSERVED = dl.examples.two_features(), dl.examples.correlated(9, 2, 0.5, observed=True)
SWEPT, LAW = dl.SGD([2, 1], [0, 0.3, 0.6], [0.2, 0]), scipy.stats.t(9)
SCHEDULED = dl.SGD(1, schedule=lambda k: 1 / (1 + k))
OPTIMISER = ["batch", "momentum", "weight_decay"]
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
    "swept moments": lambda p, alpha: dl.moments(MODEL, p, alpha, 2, optimizer=SWEPT, masks=LAW),
    "swept limit": lambda p, alpha: dl.limit(MODEL, p, alpha, optimizer=SWEPT),
    "swept stability": lambda p, alpha: dl.stability(MODEL, p, alpha, optimizer=SWEPT),
    "swept estimators": lambda p, alpha: dl.estimators(MODEL, p, optimizer=SWEPT),
    "swept errors": lambda p, alpha: dl.cross_validate(OBSERVED, p, optimizer=SWEPT),
    "scheduled": lambda p, alpha: dl.risk(MODEL, p, alpha, 2, optimizer=SCHEDULED),
    "budget": lambda p, alpha: dl.advise(OBSERVED, optimizer=SCHEDULED, steps=5, masks=LAW),
}
ORDER = [
    "result",
    "p",
    "alpha",
    "batch",
    "momentum",
    "weight_decay",
    "step",
    "seed",
    "feature",
    "feature2",
]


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
    xr.testing.assert_allclose(saved, today[list(saved)].drop_vars(OPTIMISER))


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


def test_each_cell_of_a_swept_optimiser_is_its_own_call():
    alpha = 0.5 * dl.stability(MODEL, [0.3, 0.7], optimizer=SWEPT).alpha_critical
    swept = dl.moments(MODEL, [0.7, 0.3], alpha, 3, optimizer=SWEPT)
    for cell in SWEPT.cells():
        at = {"batch": cell.batch, "momentum": cell.momentum, "weight_decay": cell.weight_decay}
        alone = dl.moments(MODEL, 0.3, alpha.sel(p=0.3, **at).item(), 3, optimizer=cell)
        xr.testing.assert_allclose(swept.sel(p=0.3, **at), alone)


def test_results_record_their_training():
    result = dl.moments(MODEL, 0.7, [0.1, 0.6], [3, 0, 1], optimizer=SCHEDULED, masks=LAW)
    np.testing.assert_allclose(result.step_size.sel(alpha=0.6), [0.2, np.nan, 0.6])
    assert (result.batch, result.sampling, result.masks) == (1, "subset", "t(9)")


@pytest.mark.parametrize("name", [name for name in CALLS if "swept" not in name])
def test_the_default_optimiser_has_labels_as_far_as_they_bear_on_the_result(name):
    expected = ["weight_decay"] if name in ("estimators", "cross_validate") else OPTIMISER
    assert [label for label in CALLS[name](0.7, 0.1).coords if label in OPTIMISER] == expected


def test_joined_results_keep_their_own_labels():
    def joined(dim, *optimisers):
        parts = [dl.limit(OBSERVED, 0.7, 0.01, optimizer=sgd) for sgd in optimisers]
        return xr.concat(parts, dim, coords="different", compat="equals")

    both = joined("loop", None, dl.SGD(8, 0.5))
    assert both.batch.values.tolist() == [9, 8] and both.momentum.values.tolist() == [0, 0.5]
    swept = dl.limit(OBSERVED, 0.7, 0.01, optimizer=dl.SGD(momentum=[0, 0.5, 0.9]))
    xr.testing.assert_equal(joined("momentum", *dl.SGD(momentum=[0, 0.5, 0.9]).cells()), swept)


def test_a_schedule_is_read_once_for_each_step_in_order():
    asked = []

    def schedule(k):
        asked.append(k)
        return 1 / len(asked)

    sgd, plain = (dl.SGD([1, 2], schedule=s) for s in (schedule, lambda k: 1 / (1 + k)))
    for call in (dl.moments, partial(dl.simulate, seeds=200)):
        asked.clear()
        found, expected = (call(MODEL, [0.3, 0.7], 0.1, [9, 2], optimizer=o) for o in (sgd, plain))
        assert asked == list(range(9))
        xr.testing.assert_equal(found, expected)


def test_settings_that_sgd_lacks_are_named():
    with pytest.raises(TypeError, match="no nesterov.*not Nesterov's momentum"):
        dl.SGD(momentum=0.9, nesterov=True)


def test_a_range_keeps_exactly_its_steps():
    for steps in (range(0, 10**18 + 1, 10**17), range(9, -1, -3), range(5, 6, 10**30)):
        assert dl.moments(MODEL, 0.7, 0.1, steps).step.values.tolist() == list(steps)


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
        ({"start": [1, np.nan]}, "start=nan is not allowed"),
        ({"scheme": "rows"}, "choose from 'shared'"),
        ({"average": "no"}, "True or False"),
        ({"steps": range(10**19)}, "up to 2"),
        ({"steps": range(10**9, 0, -1)}, "1,000,000,000 steps"),
        ({"alpha": xr.DataArray([0.1, 0.2], dims="step")}, "along 'step'.*schedule"),
        ({"p": xr.DataArray([0.6, 0.7], dims="feature")}, "p is one number"),
        ({"p": xr.DataArray([0.6, 0.7], dims="seed")}, "p is one number"),
        ({"optimizer": "sgd"}, "droplab.SGD"),
        ({"optimizer": dl.SGD([1, 3])}, "more distinct rows than the 2"),
        ({"optimizer": dl.SGD(1, sampling="epochs")}, "each batch depends on those before"),
        ({"optimizer": dl.SGD(1), "scheme": "simplified"}, "takes no optimizer"),
        ({"optimizer": dl.SGD(schedule=lambda k: 1 - k)}, r"schedule\(2\) is -1"),
        ({"optimizer": dl.SGD(schedule=lambda k: np.nan), "p": 1}, r"schedule\(0\) is nan"),
        ({"masks": "gaussian"}, "one scipy.stats distribution"),
        ({"masks": scipy.stats.t}, "one scipy.stats distribution"),
        ({"masks": scipy.stats.bernoulli(1)}, "constant"),
        *[
            ({"masks": law}, "no finite fourth moment")
            for law in (scipy.stats.cauchy(), scipy.stats.t(4), scipy.stats.invweibull(2.5))
        ],
        ({"problem": np.eye(2)}, "droplab.Problem"),
        ({"steps": 10**12}, r"1,000,000,000,001 steps .* GB.*Keep fewer steps"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dl.moments(**{"problem": MODEL, "p": 0.7, "alpha": 0.1, "steps": 3, **change})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *[({"momentum": m}, r"in \[0, 1\)") for m in (1, -0.1, np.nan, [0.5, 1.5])],
        *[({"batch": b}, "rows in a step") for b in (0, 2.5, -1)],
        ({"batch": [8, None]}, "whole numbers only"),
        ({"batch": [8, 8]}, "batch repeats 8"),
        ({"weight_decay": -1}, "ridge penalty"),
        ({"schedule": [1, 0.5]}, "no function"),
        ({"sampling": "shuffle"}, "choose from 'subset'"),
    ],
)
def test_a_bad_optimiser_is_explained(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dl.SGD(**settings)


def test_what_belongs_to_the_paper_or_to_a_constant_step_refuses_anything_else():
    for function in (dl.limit, dl.stability):
        with pytest.raises(ValueError, match="constant step"):
            function(MODEL, 0.7, 0.1, optimizer=SCHEDULED)
    biased = dl.Problem(OBSERVED.X, OBSERVED.y, intercept="bias")
    for call in (
        lambda: dl.bounds(biased, 0.7, 0.1, 3),
        lambda: dl.SecondMomentMap(biased, 0.7, 1),
    ):
        with pytest.raises(ValueError, match="has a bias"):
            call()


def test_a_containers_memory_limit_counts(monkeypatch, tmp_path):
    (tmp_path / "limit").write_text("100000000\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "limit"])
    with pytest.raises(ValueError, match="memory here is 0.1 GB"):
        dl.moments(MODEL, 0.7, 0.1, 10**6)
