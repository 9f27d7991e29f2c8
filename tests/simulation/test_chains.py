"""The chains are what the formula says, and one seed's chain never depends on its company."""

import numpy as np
import pytest
import xarray as xr

import droplab as dl
from droplab.plumbing.streams import Stream, noise

pytestmark = pytest.mark.filterwarnings("error", "ignore:X has rank")
MODEL = dl.examples.correlated(7, 3, 0.6)


def assert_same(first, second):
    xr.testing.assert_allclose(first, second, rtol=1e-11, atol=1e-13)


def replay(problem, chain, scheme, start):
    X, beta, path = problem.X, start, [start]
    y = problem.mean_response + problem.sigma * noise(np.array([chain.seed.item()]), problem.n)[0]
    for mask in chain.mask.values[1:]:
        dropped = X * mask
        fit = (X if scheme == "simplified" else dropped) @ beta
        beta = beta + chain.alpha.item() * dropped.T @ (y - fit)
        path.append(beta)
    return np.array(path), y


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "observed"),
    [(7, 3, False), (1, 1, True), (4, 9, False), (300, 5, True), (90, 70, False), (6, 150, True)],
)
def test_a_plain_loop_replays_the_kept_masks(scheme, engine, average, n, d, observed):
    problem = dl.examples.correlated(n, d, 0.6, observed=observed)
    start, alpha = np.linspace(-1, 2, d), 0.5 / np.sum(problem.X**2)
    options = {"start": start, "scheme": scheme, "average": average, "engine": engine}
    seeds = [700, 3, 64, 130, 255, 40]
    run = dl.simulate(
        problem, [0.3, 0.8], [alpha, 2 * alpha], 40, seeds, keep_masks=True, **options
    )
    for p, column, seed in [(0.3, 1, 700), (0.8, 0, 40), (0.8, 1, 255)]:
        chain = run.sel(p=p, seed=seed).isel(alpha=column)
        path, y = replay(problem, chain, scheme, start)
        if average:
            path[1:] = path[1:].cumsum(axis=0) / np.arange(1, 41)[:, None]
        np.testing.assert_allclose(chain.beta, path, rtol=1e-10, atol=1e-12)

        lengths = np.linalg.norm(problem.X, axis=0)
        unit, q = problem.X / lengths, 1 if scheme == "simplified" else p
        normal = q * unit.T @ unit + (1 - q) * np.eye(d)
        target = np.linalg.pinv(normal, rcond=1e-11) @ unit.T @ y / lengths
        np.testing.assert_allclose(chain.target, target, rtol=1e-8, atol=1e-10)
        distance = np.linalg.norm(path - target, axis=1)
        np.testing.assert_allclose(np.sqrt(chain.sq_error), distance, rtol=1e-8, atol=1e-12)


def test_masks_are_the_streams_uniforms_below_p(scheme):
    run = dl.simulate(MODEL, [0.3, 1], 0.01, 4, [70], scheme=scheme, keep_masks=True)
    rows = ("row",) if scheme == "per_row" else ()
    assert run.mask.dims == ("p", "step", "seed", *rows, "feature")
    masks = run.mask.sel(p=0.3).values
    stream = Stream("per-row masks" if rows else "shared masks", np.array([70]))
    assert (masks[1:].ravel() == (stream.read(masks[1:].size).ravel() / 2**32 < 0.3)).all()
    assert run.mask.sel(step=0).all() and run.mask.sel(p=1).all()


@pytest.mark.parametrize("average", [False, True])
def test_a_chain_is_the_same_in_any_company(scheme, engine, average):
    options = {"scheme": scheme, "average": average, "keep_masks": True}
    whole = dl.simulate(MODEL, [0.3, 0.8], [0.01, 0.03], 60, 600, engine="numpy", **options)
    for p, alpha, steps, seeds in [
        ([0.3, 0.8], [0.01, 0.03], list(range(61)), list(range(600))),
        (0.8, 0.03, list(range(61)), [7]),
        ([0.8, 0.3], 0.01, [60, 0, 17], [599, 5, 64, 300]),
        (0.3, [0.03], [1], range(30, 600, 3)),
        (0.3, 0.01, [0], [1, 2]),
    ]:
        part = dl.simulate(MODEL, p, alpha, steps, seeds, engine=engine, **options)
        assert_same(part, whole.sel(p=p, alpha=alpha, step=steps, seed=list(seeds)))


def test_engines_agree_over_many_bursts_and_tiles():
    pytest.importorskip("numba")
    for steps, seeds in [([5, 16_384, 16_385, 20_000], 3), ([30], 40_000)]:
        runs = [dl.simulate(MODEL, 0.7, 0.02, steps, seeds, engine=e) for e in ("numpy", "numba")]
        assert_same(*runs)


@pytest.mark.parametrize(
    ("name", "module"), [("numpy", "numpy_engine"), ("numba", "compiled.engine")]
)
def test_threads_change_nothing(monkeypatch, name, module):
    module = pytest.importorskip(f"droplab.simulation.{module}")
    engine, runs = getattr(module, f"{name.title()}Chains"), []
    monkeypatch.setattr(engine, "work_per_thread", 1)
    for threads in (1, 5):
        monkeypatch.setattr(engine, "threads", threads)
        runs.append(dl.simulate(MODEL, [0.4, 0.7], 0.02, 300, 1000, engine=name))
    assert_same(*runs)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("observed", [False, True])
def test_simulation_agrees_with_the_exact_moments(scheme, average, observed):
    problem = dl.examples.correlated(7, 3, 0.6, observed=observed)
    setting = problem, [0.3, 0.8], [0.01, 0.03], [0, 1, 2, 10, 40]
    options = {"scheme": scheme, "average": average, "start": [1.0, -2.0, 0.5]}
    run, exact = dl.simulate(*setting, 4000, **options), dl.moments(*setting, **options)
    assert abs(dl.compare(run, exact).z).max(skipna=False) < 4.5
    gap = abs(run.beta.mean("seed") - exact.beta_mean)
    assert (gap <= 4.5 * run.beta.std("seed") / np.sqrt(4000) + 1e-12).all()


@pytest.mark.parametrize("average", [False, True])
def test_divergence_is_inf_and_spares_other_cells(scheme, engine, average):
    options = {"scheme": scheme, "engine": engine, "average": average}
    run = dl.simulate(MODEL, 0.8, [0.01, 1e3, 1e308], 400, 70, **options)
    assert not any(run[name].isnull().any() for name in run)
    assert run.diverged.sum("seed").values.tolist() == [0, 70, 70]
    assert (run.sq_error.isel(step=-1).mean("seed")[1:] == np.inf).all()
    assert_same(run.sel(alpha=0.01), dl.simulate(MODEL, 0.8, 0.01, 400, 70, **options))


def test_p_one_is_plain_gradient_descent(scheme, engine):
    problem, beta = dl.examples.correlated(7, 3, 0.6, observed=True), np.zeros(3)
    for _ in range(25):
        beta += 0.02 * problem.X.T @ (problem.y - problem.X @ beta)
    run = dl.simulate(problem, 1, 0.02, [25], 100, scheme=scheme, engine=engine)
    np.testing.assert_allclose(run.beta[0], np.tile(beta, (100, 1)), rtol=1e-12)
