"""Batches, momentum, weight decay, schedules, laws of masks and a bias, in their combinations."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import droplab as dl
from droplab.plumbing.streams import noise
from droplab.simulation import numpy_engine

pytestmark = pytest.mark.filterwarnings("error")
MODEL = dl.examples.correlated(11, 3, 0.6)
OBSERVED = dl.examples.correlated(11, 3, 0.6, observed=True)
BIASED = dl.Problem(OBSERVED.X[:, :2] + 1, OBSERVED.y + 2, intercept="bias")
PROBLEMS = {"model": MODEL, "observed": OBSERVED, "bias": BIASED}
EVERYTHING = {"momentum": 0.6, "weight_decay": 0.3, "schedule": lambda k: 1 / (1 + k % 5)}
OPTIMIZERS = {
    "full batch": dl.SGD(**EVERYTHING),
    "subset": dl.SGD(batch=4, **EVERYTHING),
    "replace": dl.SGD(batch=30, sampling="replace", weight_decay=0.3),
    "epochs": dl.SGD(batch=3, sampling="epochs", momentum=0.6),
}


def each(name, options):
    return pytest.mark.parametrize(name, options.values(), ids=options)


@pytest.fixture(params=["shared", "per_row"])
def scheme(request):
    return request.param


def assert_same(first, second):
    xr.testing.assert_allclose(first, second, rtol=1e-10, atol=1e-12)


def response(problem, seed):
    return problem.mean_response + problem.sigma * noise(np.array([seed]), problem.n)[0]


def replay(problem, chain, sgd):
    """The update in the docstring of SGD, one step at a time."""
    y, p, n = response(problem, chain.seed.item()), chain.p.item(), problem.n
    path, velocity = [chain.beta.values[0]], 0
    for k, mask in enumerate(chain.mask.values[1:]):
        rows = chain.rows.values[k + 1] if sgd.batch else np.arange(n)
        dropped, beta = problem.X[rows] * mask, path[-1]
        descent = n / len(rows) * dropped.T @ (y[rows] - dropped @ beta)
        velocity = sgd.momentum * velocity + descent - p**2 * n * sgd.weight_decay / 2 * beta
        path.append(beta + chain.alpha.item() * (sgd.schedule(k) if sgd.schedule else 1) * velocity)
    return np.array(path)


@each("problem", PROBLEMS)
@each("sgd", OPTIMIZERS)
@pytest.mark.parametrize("masks", [None, stats.expon()], ids=["bernoulli", "exponential"])
def test_a_plain_loop_replays_the_kept_rows_and_masks(problem, sgd, scheme, masks):
    options = {"scheme": scheme, "optimizer": sgd, "masks": masks, "start": [1, -2, 0.5]}
    setting = problem, [0.3, 0.8], [0.004, 0.01], 20, [700, 3, 40]
    run = dl.simulate(*setting, keep_masks=True, **options)
    average = dl.simulate(*setting, average=True, **options)
    for cell in {"p": 0.3, "alpha": 0.01, "seed": 700}, {"p": 0.8, "alpha": 0.004, "seed": 40}:
        path = replay(problem, run.sel(cell), sgd)
        np.testing.assert_allclose(run.beta.sel(cell), path, rtol=1e-10, atol=1e-12)
        np.testing.assert_allclose(average.beta.sel(cell)[-1], path[1:].mean(axis=0), rtol=1e-10)


@each("problem", PROBLEMS)
@each("sgd", OPTIMIZERS)
def test_the_compiled_engine_runs_the_same_chains(problem, sgd, scheme):
    pytest.importorskip("numba")
    setting = problem, [0.3, 0.8], [0.004, 0.01], [0, 1, 30], [700, 3, 40, 64, 130, 255]
    options = {"scheme": scheme, "optimizer": sgd, "average": problem is MODEL}
    compiled = dl.simulate(*setting, engine="numba", **options)
    assert compiled.attrs["engine"] == "numba"
    assert_same(compiled, dl.simulate(*setting, engine="numpy", **options))


@pytest.mark.parametrize("d", [1, 4, 10, 70])
@pytest.mark.parametrize("observed", [False, True])
def test_the_engines_agree_at_any_width_and_over_many_bursts(monkeypatch, scheme, d, observed):
    pytest.importorskip("numba")
    monkeypatch.setattr("droplab.simulation.compiled.engine.ROWS_AT_ONCE", 2**17)
    setting = (
        dl.examples.correlated(50, d, 0.6, observed=observed),
        0.8,
        5e-4,
        [40],
        range(0, 600, 50),
    )
    options = {"scheme": scheme, "optimizer": dl.SGD(batch=23, **EVERYTHING)}
    assert_same(*(dl.simulate(*setting, engine=name, **options) for name in ("numpy", "numba")))


@each("sgd", OPTIMIZERS)
def test_a_chain_is_the_same_in_any_company(monkeypatch, sgd, scheme):
    options = {"scheme": scheme, "optimizer": sgd, "masks": stats.t(8), "keep_masks": True}
    whole = dl.simulate(MODEL, [0.3, 0.8], [0.004, 0.01], 25, 140, **options)
    monkeypatch.setattr(numpy_engine, "IN_CACHE", 1)  # the rows in pieces, one kept step a burst
    monkeypatch.setattr(numpy_engine, "WORDS_AT_ONCE", 500)
    for p, steps, seeds in [(0.8, [25], [7]), ([0.8, 0.3], [24, 0, 17], [139, 5, 64])]:
        part = dl.simulate(MODEL, p, 0.01, steps, seeds, **options)
        expected = whole.sel(p=p, alpha=0.01, step=steps, seed=seeds)
        assert_same(part, expected)
        xr.testing.assert_equal(part.mask, expected.mask)


@each("problem", PROBLEMS)
@each("sgd", {name: sgd for name, sgd in OPTIMIZERS.items() if name != "epochs"})
@each("masks", {"bernoulli": None, "exponential": stats.expon()})
def test_simulation_agrees_with_the_exact_moments(problem, sgd, scheme, masks):
    setting = problem, [0.3, 0.8], 0.01, [1, 2, 12]
    options = {"scheme": scheme, "optimizer": sgd, "masks": masks, "start": [1, -2, 0.5]}
    options["average"] = sgd.sampling == "replace"
    run, exact = dl.simulate(*setting, 3000, **options), dl.moments(*setting, **options)
    assert abs(dl.compare(run, exact).z).max(skipna=False) < 4.5
    # The mean squared error is mostly bias here, so the variances get a test of their own.
    squares = (run.beta - exact.beta_mean) ** 2
    variances = exact.beta_cov.sel(feature2=run.feature)
    gap = abs(squares.mean("seed") - variances)
    assert (gap <= 4.5 * squares.std("seed") / np.sqrt(3000) + 1e-12).all()


def test_a_sweep_holds_the_runs_of_its_cells(scheme, engine):
    swept = {"batch": [5, 2], "momentum": [0, 0.3, 0.6], "weight_decay": [0.3, 0]}
    setting, options = (MODEL, [0.3, 0.8], 0.01, 6, 3), {"scheme": scheme, "engine": engine}
    run = dl.simulate(*setting, optimizer=dl.SGD(**swept), **options)
    assert run.beta.dims == ("p", *swept, "step", "seed", "feature")
    assert run.target.dims == ("p", "weight_decay", "seed", "feature")
    for cell in dl.SGD(**swept).cells():
        labels = {name: getattr(cell, name) for name in swept}
        assert_same(run.sel(labels), dl.simulate(*setting, optimizer=cell, **options))


def test_alpha_may_be_tied_to_the_batch():
    alpha = xr.DataArray([0.01, 0.003], {"batch": [5, 2]})
    run = dl.simulate(MODEL, 0.8, alpha, 6, 3, optimizer=dl.SGD(batch=[2, 5]))
    assert_same(run.sel(batch=5), dl.simulate(MODEL, 0.8, 0.01, 6, 3, optimizer=dl.SGD(batch=5)))


def test_a_subset_of_every_row_is_the_full_batch(scheme):
    run = dl.simulate(MODEL, 0.8, 0.01, 20, 5, scheme=scheme, optimizer=dl.SGD(batch=MODEL.n))
    np.testing.assert_allclose(run.beta, dl.simulate(MODEL, 0.8, 0.01, 20, 5, scheme=scheme).beta)


@each("problem", PROBLEMS | {"wide": dl.Problem(OBSERVED.X.T, [1, 2, 4], intercept="bias")})
def test_the_target_solves_the_normal_equations(problem):
    decays = [0.3, 1e3] if problem.d > problem.n else [0, 0.3, 1e3]
    run = dl.simulate(problem, [0.3, 1], 0.01, 0, [9], optimizer=dl.SGD(weight_decay=decays))
    G, dropped = problem.X.T @ problem.X, np.array(problem.features) != "bias"
    for p in 0.3, 1:
        for decay in decays:
            penalties = p * (1 - p) * np.diag(G) * dropped + p**2 * problem.n * decay / 2
            pull = p * problem.X.T @ response(problem, 9)
            expected = np.linalg.solve(p**2 * G + np.diag(penalties), pull)
            np.testing.assert_allclose(run.target.sel(p=p, weight_decay=decay)[0], expected)


def test_a_singular_design_with_a_bias_has_the_target_that_p_near_one_tends_to():
    X = np.c_[OBSERVED.X, 3 * OBSERVED.X[:, 0] + 1, np.full(11, 2.0)]
    problem = dl.Problem(X, OBSERVED.y + 5, intercept="bias")
    nearly = dl.simulate(problem, 1 - 1e-9, 0.01, 0, 1).target
    for p, scheme in (1, "shared"), (0.8, "simplified"):
        with pytest.warns(UserWarning, match="rank 4 but 6"):
            target = dl.simulate(problem, p, 0.01, 0, 1, scheme=scheme).target
        np.testing.assert_allclose(target, nearly, atol=1e-6)
    with pytest.warns(UserWarning, match="rank"):
        np.testing.assert_allclose(target[0], dl.estimators(problem, 1).beta_tilde, atol=1e-10)


def test_with_a_bias_scaling_a_column_scales_its_target_alone():
    scaled = dl.Problem(BIASED.X[:, :2] * [1e8, 1e-8], BIASED.y, intercept="bias")
    first, second = (dl.simulate(problem, 0.8, 0.01, 0, 1).target for problem in (scaled, BIASED))
    np.testing.assert_allclose(first * [1e8, 1e-8, 1], second, rtol=1e-9)


@pytest.mark.parametrize("scheme", ["shared", "per_row", "simplified"])
@pytest.mark.parametrize("masks", [None, stats.norm()], ids=["bernoulli", "normal"])
def test_the_mask_of_a_bias_is_p(scheme, masks):
    run = dl.simulate(BIASED, [0.3, 1], 0.01, 5, 9, scheme=scheme, masks=masks, keep_masks=True)
    drawn = run.mask.sel(step=slice(1, None))
    assert (drawn.sel(feature="bias") == run.p).all() and (drawn.sel(p=1) == 1).all()
    assert (run.mask.sel(step=0) == 1).all() and drawn.sel(p=0.3, feature="x1").std() > 0.3


def test_divergence_is_inf_and_spares_other_cells(scheme, engine):
    options = {"scheme": scheme, "engine": engine, "optimizer": OPTIMIZERS["subset"]}
    run = dl.simulate(BIASED, 0.8, [0.01, 1e3, 1e308], 300, 9, **options)
    assert not any(run[name].isnull().any() for name in run)
    assert run.diverged.sum("seed").values.tolist() == [0, 9, 9]


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_a_bad_factor_is_refused_even_at_a_step_that_is_not_kept(engine, bad):
    sgd = dl.SGD(schedule=lambda k: bad if k == 7 else 1)
    with pytest.raises(ValueError, match=r"schedule\(7\)"):
        dl.simulate(MODEL, 0.8, 0.01, [20], 3, optimizer=sgd, engine=engine)


def test_a_second_call_replays_the_masks_of_the_first():
    first = dl.simulate(OBSERVED, 0.8, 0.01, 9, [4], keep_masks=True)
    second = dl.simulate(OBSERVED, 0.8, 0.01, 9, [4], keep_masks=True, start=first.beta[-1, 0])
    xr.testing.assert_equal(first.mask, second.mask)
