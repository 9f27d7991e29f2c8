import numpy as np
import pytest
import xarray as xr
from scipy import stats
from small_call import MODEL, OBSERVED, moments, simulate

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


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


def test_seeds_that_never_ran_are_not_counted():
    run, exact = simulate(p=[0.3, 0.8]), moments(p=[0.3, 0.8])
    expected = dl.compare(run.sel(p=0.3, seed=range(8)), exact)
    pieces = [simulate(p=[0.3], seeds=8), simulate(p=[0.8])]
    for padded in run.where((run.seed < 8) | (run.p == 0.8)), xr.concat(pieces, "p", join="outer"):
        check = dl.compare(padded, exact)
        xr.testing.assert_allclose(check.sel(p=0.3), expected)
        assert check.seeds_run.sel(step=5).values.tolist() == [8, 20]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_cell_without_seeds_is_nan(lazy):
    if lazy:
        pytest.importorskip("dask")
    run = simulate(p=[0.3, 0.8], chunks={"seed": 8} if lazy else None)
    check = dl.compare(run.where(run.p == 0.8), moments(p=[0.3, 0.8]))
    empty = check.sel(p=0.3)
    assert all(empty[name].isnull().all() for name in ("simulated", "standard_error", "z"))
    assert not empty.trusted.any() and check.trusted.sel(p=0.8).all()


@pytest.mark.parametrize("seeds", [100, 1000])
def test_z_is_not_trusted_where_a_few_seeds_carry_the_mean(seeds):
    diabetes = dl.examples.diabetes()
    alpha = dl.stability(diabetes, 0.8).alpha_critical.item() * np.array([0.5, 0.99])
    setting = {"problem": diabetes, "alpha": alpha, "steps": [200, 2000]}
    with pytest.warns(UserWarning, match="cannot be trusted at 2 of 4 points.*a few seeds"):
        check = dl.compare(simulate(seeds=seeds, **setting), moments(**setting))
    assert check.trusted.values.tolist() == [[True, True], [False, False]]


def test_z_is_not_trusted_before_a_seed_has_seen_a_drop():
    setting = {"problem": dl.examples.diabetes(), "p": 0.9999, "alpha": 5e-4, "steps": [0, 1, 20]}
    with pytest.warns(UserWarning, match="cannot be trusted.*none has seen a drop"):
        check = dl.compare(simulate(seeds=100, **setting), moments(**setting))
    assert check.trusted.values.tolist() == [True, False, False]


def test_a_real_disagreement_is_trusted():
    wrong = moments()
    wrong["mse"] = wrong.mse * 1.5
    check = dl.compare(simulate(seeds=4000), wrong).sel(step=slice(1, None))
    assert (check.z < -4).all() and check.trusted.all()


def test_compare_follows_the_dimensions_of_the_optimiser():
    swept = dl.SGD(batch=[2, 5], momentum=[0, 0.5], weight_decay=[0, 0.1])
    run, exact = simulate(optimizer=swept, alpha=0.01), moments(optimizer=swept, alpha=0.01)
    whole = dl.compare(run, exact)
    assert whole.z.dims == ("batch", "momentum", "weight_decay", "step")
    part = {"batch": [5], "momentum": 0.5, "weight_decay": 0.1}
    setting = {"optimizer": dl.SGD(**part), "alpha": xr.DataArray([0.01], {"batch": [5]})}
    for pair in (simulate(**setting), exact), (run, moments(**setting)):
        xr.testing.assert_allclose(
            dl.compare(*pair).drop_vars("alpha"), whole.sel(part).drop_vars("alpha")
        )


def test_the_default_optimiser_is_a_cell_of_a_sweep():
    check = dl.compare(simulate(optimizer=dl.SGD(momentum=[0.5, 0])), moments())
    np.testing.assert_allclose(check.z, dl.compare(simulate(), moments()).z)


@pytest.mark.parametrize(
    ("sgd", "missing"),
    [(None, ["batch", "momentum", "weight_decay"]), (dl.SGD(momentum=0.5), ["batch"])],
)
def test_a_result_saved_without_the_default_labels_is_compared_by_them(sgd, missing):
    run, exact = simulate(optimizer=sgd), moments(optimizer=sgd)
    old_run, old_exact = run.drop_vars(missing), exact.drop_vars(missing)
    swept = moments(optimizer=dl.SGD(batch=[3, 7], momentum=[0, 0.5]))
    for pair in (old_run, exact), (run, old_exact), (old_run, old_exact), (old_run, swept):
        np.testing.assert_allclose(dl.compare(*pair).z, dl.compare(run, exact).z)
    for named, other in {"batch": dl.SGD(3), "momentum": dl.SGD(momentum=0.9)}.items():
        with pytest.raises(ValueError, match=f"run has {named}"):
            dl.compare(old_run, moments(optimizer=other))


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({}, {"optimizer": dl.SGD(batch=3)}, "batch"),
        ({"optimizer": dl.SGD(batch=2)}, {"optimizer": dl.SGD(batch=3)}, "batch"),
        ({}, {"optimizer": dl.SGD(momentum=0.5)}, "momentum"),
        ({}, {"optimizer": dl.SGD(weight_decay=[0.1, 0.2])}, "weight_decay"),
        ({"optimizer": dl.SGD(3)}, {"optimizer": dl.SGD(3, sampling="replace")}, "sampling"),
        ({}, {"optimizer": dl.SGD(schedule=lambda k: 0.5)}, "schedule"),
        (
            {"optimizer": dl.SGD(schedule=lambda k: 0.9**k)},
            {"optimizer": dl.SGD(schedule=lambda k: 0.5)},
            "another step_size",
        ),
        ({}, {"masks": stats.norm()}, "masks"),
        ({"masks": stats.uniform()}, {"masks": stats.norm()}, "masks"),
        (
            {"problem": OBSERVED},
            {"problem": dl.Problem(OBSERVED.X[:, :2], OBSERVED.y, intercept="bias")},
            "intercept",
        ),
    ],
)
def test_compare_refuses_different_training(first, second, named):
    for ours, theirs in (first, second), (second, first):
        with pytest.raises(ValueError, match=f"run has {named}"):
            dl.compare(simulate(**ours), moments(**theirs))
