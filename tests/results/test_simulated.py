import numpy as np
import pytest
import xarray as xr
from scipy import stats
from small_call import OBSERVED, moments, simulate

import droplab as dl
from droplab.plumbing import memory

pytestmark = pytest.mark.filterwarnings("error")


def test_dimensions_labels_and_attributes():
    run = simulate(p=[0.8, 0.3], alpha=[0.01, 0.02], start=[1, 2, 3])
    assert {name: run[name].dims for name in run} == {
        "beta": ("p", "alpha", "step", "seed", "feature"),
        "target": ("p", "seed", "feature"),
        "sq_error": ("p", "alpha", "step", "seed"),
        "diverged": ("p", "alpha", "seed"),
    }
    assert all(run[name].long_name for name in run.variables)
    assert [run.attrs[key] for key in ("scheme", "average", "engine")] == ["shared", 0, "numpy"]
    assert run.attrs["start"].tolist() == [1, 2, 3]


def test_results_on_a_computed_grid_select_and_combine():
    grid = np.linspace(0.1, 0.9, 9)
    both = simulate(p=grid).sq_error - simulate(p=grid, alpha=0.01).sq_error
    assert both.sizes["p"] == 9 and both.sel(p=grid[2]).notnull().all()


@pytest.mark.parametrize("scheme", ["shared", "per_row"])
def test_netcdf_round_trip(tmp_path, scheme):
    setting = {"alpha": [0.02, 1e200], "scheme": scheme, "average": True}
    run = simulate(keep_masks=True, **setting)
    for name, result in {"run": run, "check": dl.compare(run, moments(**setting))}.items():
        result.to_netcdf(tmp_path / f"{name}.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / f"{name}.nc"), result)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("p", p) for p in (0, 1.2, 50, np.nan, [0.3, 0.3])],
        *[("alpha", alpha) for alpha in (0, -1, [0.1, 0.1])],
        *[("steps", steps) for steps in (-1, 2.5, [3, 3], [])],
        *[("seeds", seeds) for seeds in (0, [-1], [1, 1])],
        *[("start", start) for start in ([1, 2], [1, 2, np.inf])],
        *[("chunks", c) for c in (64, {"step": 5}, {"seed": 0}, {"seed": "auto"}, {"p": [1, 1]})],
        ("scheme", "rows"),
        ("engine", "jax"),
        ("average", "no"),
        ("keep_masks", "no"),
        ("problem", np.eye(2)),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        simulate(**{name: value})


def test_a_huge_request_is_refused_with_its_size_and_a_remedy():
    with pytest.raises(ValueError, match=r"1,000,000 seeds.* GB.*fewer steps.*chunks"):
        simulate(steps=10**9, seeds=10**6)


def test_masks_count_towards_a_containers_limit(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("20000000\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", (tmp_path / "memory.max",))
    setting = {"problem": dl.examples.correlated(400, 3, 0.6), "scheme": "per_row", "seeds": 2000}
    with pytest.raises(ValueError, match="leave out keep_masks"):
        simulate(keep_masks=True, **setting)
    assert simulate(**setting).sizes["seed"] == 2000


def test_narrow_integers_give_the_chain_of_the_same_floats():
    X, y = np.array([[100, 90], [-120, 7], [5, 110]], np.int8), [1, 2, 3]
    narrow, wide = (simulate(problem=dl.Problem(A, y), alpha=1e-5) for A in (X, X.astype(float)))
    xr.testing.assert_identical(narrow, wide)


def test_equal_columns_share_their_weight_and_warn_only_without_a_unique_target():
    problem = dl.Problem(OBSERVED.X[:, [0, 0, 1]] * [1, 10, 1], OBSERVED.y)
    targets = [simulate(problem=problem).target, simulate(problem=problem, p=1 - 1e-10).target]
    for changes in ({"p": 1}, {"scheme": "simplified"}):
        with pytest.warns(UserWarning, match="rank 2 but 3 columns"):
            targets.append(simulate(problem=problem, **changes).target)
        np.testing.assert_allclose(targets[-1], targets[1], rtol=1e-8)
    for target in targets:
        np.testing.assert_allclose(target[:, 0], 10 * target[:, 1], rtol=1e-12)


@pytest.mark.parametrize("p", [0.8, 1])
def test_scaling_a_column_scales_its_target_alone(p):
    scale = np.array([1, 1e8, 1])
    run = simulate(problem=dl.Problem(OBSERVED.X * scale, OBSERVED.y), p=p, steps=100)
    np.testing.assert_allclose(
        run.target * scale, simulate(problem=OBSERVED, p=p).target, rtol=1e-9
    )
    assert run.diverged.all()


def test_rows_and_settings_are_labelled_and_saved(tmp_path):
    sgd = dl.SGD(batch=4, momentum=[0, 0.5], schedule=lambda k: 1 / (1 + k), sampling="epochs")
    run = simulate(optimizer=sgd, masks=stats.norm(), scheme="per_row", keep_masks=True)
    assert run.rows.dims == ("step", "seed", "row") and (run.rows.sel(step=0) == -1).all()
    assert run.mask.dims == ("step", "seed", "row", "feature") and run.sizes["row"] == 4
    assert run.target.dims == ("seed", "feature") and run.attrs["sampling"] == "epochs"
    np.testing.assert_allclose(run.step_size[:3], [np.nan, 0.02, 0.01])
    run.to_netcdf(tmp_path / "run.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "run.nc"), run)


def test_a_sweep_over_batch_refuses_to_keep_masks():
    with pytest.raises(ValueError, match="keep_masks.*one call for each batch"):
        simulate(optimizer=dl.SGD(batch=[2, 3]), keep_masks=True)


def test_a_huge_batch_is_refused_with_its_size():
    with pytest.raises(ValueError, match="GB.*smaller batch"):
        simulate(optimizer=dl.SGD(batch=10**12, sampling="replace"))


def test_weight_decay_makes_the_target_unique():
    problem = dl.Problem(OBSERVED.X[:, [0, 0, 1]], OBSERVED.y)
    target = simulate(problem=problem, p=1, optimizer=dl.SGD(weight_decay=0.1)).target
    np.testing.assert_allclose(target[:, 0], target[:, 1])
    with pytest.warns(UserWarning, match="rank 2"):
        simulate(problem=problem, p=1, optimizer=dl.SGD(weight_decay=[0.1, 0]))
