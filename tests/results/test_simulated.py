import numpy as np
import pytest
import xarray as xr

import droplab as dl
from droplab import memory

pytestmark = pytest.mark.filterwarnings("error")
MODEL = dl.examples.correlated(7, 3, 0.6)
OBSERVED = dl.examples.correlated(7, 3, 0.6, observed=True)
CALL = {"problem": MODEL, "p": 0.8, "alpha": 0.02, "steps": 10, "seeds": 20}


def simulate(**changes):
    return dl.simulate(**{**CALL, **changes})


def moments(**changes):
    return dl.moments(**{k: v for k, v in {**CALL, **changes}.items() if k != "seeds"})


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
        with pytest.warns(UserWarning, match="rank 2 but 3 features"):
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


def test_compare_is_the_mean_and_its_standard_error():
    run, exact = simulate(), moments()
    check, errors = dl.compare(run, exact), run.sq_error.values
    standard_error = errors.std(axis=1, ddof=1) / np.sqrt(20)
    np.testing.assert_allclose(check.simulated, errors.mean(axis=1))
    np.testing.assert_allclose(check.exact, exact.mse)
    np.testing.assert_allclose(check.standard_error, standard_error)
    np.testing.assert_allclose(check.z, (errors.mean(axis=1) - exact.mse) / standard_error)


@pytest.mark.parametrize("seeds", [1, 20])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize("average", [False, True])
def test_z_is_zero_where_nothing_is_random(seeds, unit, average):
    problem = dl.Problem(OBSERVED.X, unit * OBSERVED.y)
    setting = {"problem": problem, "p": 1, "steps": [0, 1, 30, 300, 3000], "average": average}
    assert (dl.compare(simulate(seeds=seeds, **setting), moments(**setting)).z == 0).all()


def test_z_is_zero_once_a_noiseless_chain_has_converged():
    setting = {"problem": dl.Problem(np.diag([1.0, 2]), [3, 4]), "alpha": 0.2, "steps": [0, 2000]}
    assert (dl.compare(simulate(**setting), moments(**setting)).z == 0).all()


def test_one_seed_has_no_standard_error():
    for run in (simulate(seeds=1), simulate().sel(seed=3)):
        check = dl.compare(run, moments())
        assert check.simulated.notnull().all() and check.z.isnull().all()


def test_compare_survives_divergence():
    setting = {"alpha": 30, "steps": 200}
    check = dl.compare(simulate(**setting), moments(**setting))
    assert not any(check[name].isnull().any() for name in check)
    finite = check.where(np.isfinite(check.simulated), drop=True)
    assert finite.simulated.max() > 1e200 and np.isfinite(finite.standard_error).all()
    assert check.simulated[-1] == check.exact[-1] == np.inf and check.z[-1] == 0


def test_compare_uses_the_labels_that_both_hold():
    grid = {"p": [0.3, 0.6, 0.8], "alpha": [0.01, 0.02]}
    run, exact = simulate(**grid), moments(**grid)
    whole = dl.compare(run, exact)
    tied = xr.DataArray([0.02, 0.01], {"p": [0.8, 0.3]})
    for part in (
        {"p": 0.6, "alpha": 0.01},
        {"p": [0.8], "alpha": 0.02},
        {"p": tied.p, "alpha": tied},
    ):
        expected = whole.sel(**part).sel(step=[2, 9]).sortby(["p"] * np.ndim(part["p"]))
        for pair in (
            (simulate(**part, steps=[2, 9, 50]), exact),
            (run, moments(**part, steps=[2, 9, 50])),
            (simulate(**part), moments(**part, steps=[2, 9])),
        ):
            check = dl.compare(*pair).sortby(["p"] * np.ndim(part["p"]))
            xr.testing.assert_allclose(check, expected)


def test_compare_sets_a_limit_beside_every_step():
    limit = dl.limit(MODEL, 0.8, 0.02)
    check = dl.compare(simulate(steps=[0, 2000], seeds=2000), limit)
    assert (check.exact == limit.mse).all() and abs(check.z[1]) < 4 < check.z[0]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"scheme": "per_row"}, "scheme"),
        ({"average": True}, "average"),
        ({"start": [1, 0, 0]}, "start"),
        ({"problem": OBSERVED}, "observed"),
        ({"problem": dl.examples.correlated(7, 3, 0.6, sigma=2)}, "sigma"),
        ({"p": 0.7}, "p"),
        ({"alpha": [0.01, 0.03]}, "alpha"),
        ({"steps": [99]}, "step"),
    ],
)
def test_compare_refuses_different_runs(change, named):
    with pytest.raises(ValueError, match=f"run has {named}="):
        dl.compare(simulate(), moments(**change))


def test_compare_refuses_the_wrong_datasets():
    with pytest.raises(TypeError, match="what simulate returns"):
        dl.compare(moments(), simulate())
    with pytest.raises(ValueError, match="no seeds left"):
        dl.compare(simulate().mean("seed"), moments())
