from functools import reduce
from itertools import product

import numpy as np
import pytest
import scipy.stats
import xarray as xr
from scipy.optimize import brentq

import droplab as dl
from droplab.plumbing import progress

pytestmark = pytest.mark.filterwarnings("error")
PAIR = dl.examples.two_features(observed=True)


def cell(*arguments, **options):
    found = dl.tails(*arguments, progress=False, **options)
    return [found[name].item() for name in ("lyapunov", "tail_index")]


# From the top eigenvalue of f ↦ E[‖Au‖ˢ f(Au/‖Au‖)] on a fine grid of directions u.
@pytest.mark.parametrize(
    ("p", "alpha", "lyapunov", "index"),
    [
        (0.7, 1.4, -0.2345, 6.454),
        (0.7, 1.5, -0.1670, 2.434),
        (0.7, 1.6, -0.1165, 1.232),
        (0.7, 1.8, -0.0663, 0.400),
        (0.7, 2.3, 0.2297, 0),
        (0.2, 1.8, -0.0412, 3.141),
        (0.2, 3, 0.1587, 0),
    ],
)
def test_two_features_within_the_stated_errors(p, alpha, lyapunov, index):
    found = dl.tails(PAIR, p, alpha, progress=False)
    assert abs(found.lyapunov - lyapunov) <= 4 * found.lyapunov_se < 0.01
    assert abs(found.tail_index - index) <= 4 * found.tail_index_se <= 0.1 * index


@pytest.mark.parametrize(
    ("p", "bias", "how"),
    [
        (0.8, False, {}),
        (0.8, False, {"scheme": "simplified"}),
        (0.8, False, {"masks": scipy.stats.norm()}),
        (0.8, False, {"scheme": "per_row", "optimizer": dl.SGD(batch=8)}),
        (1, False, {"optimizer": dl.SGD(batch=4, sampling="replace")}),
        (0.6, True, {"optimizer": dl.SGD(momentum=0.8, weight_decay=0.3)}),
    ],
)
def test_the_index_is_two_where_the_variance_diverges(p, bias, how):
    problem = dl.examples.diabetes()
    if bias:
        problem = dl.Problem(problem.X + 0.5, problem.y, intercept="bias")
    alpha = dl.stability(problem, p, **how).alpha_critical.item()
    # The crossing leans on the exact rate, but is NaN or in doubt unless the sample agrees with it.
    found = dl.tails(problem, p, alpha, progress=False, **how)
    assert 1.99 < found.tail_index <= 2 and found.tail_index_se < 0.1


@pytest.mark.parametrize(("scheme", "masks"), [("shared", 1), ("per_row", 3)])
def test_the_index_is_four_where_the_fourth_moment_diverges(scheme, masks):
    problem, p = dl.examples.correlated(n=3, d=2, correlation=0.6), 0.7
    kept = np.reshape(list(product([0, 1], repeat=2 * masks)), (-1, masks, 2))
    chances, seen = np.where(kept, p, 1 - p).prod(axis=(1, 2)), kept * problem.X

    def radius(alpha):
        powers = [reduce(np.kron, [step] * 4) for step in np.eye(2) - alpha * seen.mT @ seen]
        return np.linalg.eigvalsh(np.tensordot(chances, powers, 1))[-1]

    critical = dl.stability(problem, p, scheme=scheme).alpha_critical.item()
    alpha = brentq(lambda alpha: radius(alpha) - 1, critical / 10, critical)
    assert cell(problem, p, alpha, scheme=scheme)[1] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(
    ("problem", "p", "how"),
    [
        (PAIR, 0.7, {}),
        (dl.Problem(PAIR.X * [1, 1e4], PAIR.y), 0.8, {}),
        (dl.Problem(PAIR.X[:, [0, 0, 1]], PAIR.y), 0.3, {"scheme": "simplified"}),
        (PAIR, 1, {"optimizer": dl.SGD(1, 0.5)}),
    ],
)
def test_tails_never_contradict_stability(problem, p, how):
    critical = dl.stability(problem, p, **how).alpha_critical.item()
    alphas = critical * np.array([1e-6, 0.5, 1 - 1e-9, 1 + 1e-9, 3])
    edges, found = (
        dl.stability(problem, p, alphas, **how),
        dl.tails(problem, p, alphas, progress=False, **how),
    )
    assert (found.lyapunov <= np.log(edges.rate_variance) / 2 + 1e-12).all()
    index = found.tail_index.values
    assert (index[:2] == np.inf).all() and not index[2] <= 2 and not index[3] > 2 and index[4] <= 1


def test_a_run_with_a_long_memory_is_stable():
    sgd = dl.SGD(momentum=0.99)
    assert cell(PAIR, 0.95, 0.00025, optimizer=sgd) == pytest.approx([-0.005, np.inf], rel=0.01)


def test_a_small_step_with_momentum_and_batches_has_no_tail():
    how = {"scheme": "per_row", "optimizer": dl.SGD(8, 0.9)}
    assert cell(dl.examples.diabetes(), 0.8, 1e-8, **how)[1] == np.inf


def test_a_stiff_mode_that_fades_late_is_no_tail():
    problem, sgd = dl.Problem(PAIR.X * [1, 100], PAIR.y), dl.SGD(momentum=0.8)
    alphas = dl.stability(problem, 0.8, optimizer=sgd).alpha_critical.item() * np.array([0.1, 0.2])
    assert np.isposinf(dl.tails(problem, 0.8, alphas, optimizer=sgd).tail_index).all()


def test_independent_copies_of_a_design_have_its_exponent():
    copies = dl.Problem(np.kron(np.eye(20), PAIR.X), np.ones(40))
    lyapunov, index = cell(copies, 0.5, 2.1)
    assert cell(PAIR, 0.5, 2.1) == pytest.approx([-0.018, 0.13], rel=0.15)
    assert lyapunov == pytest.approx(-0.018, abs=0.005) and not abs(index - 0.13) > 0.03


def test_masks_too_rare_to_sample_leave_the_index_open():
    assert np.isnan(cell(PAIR, 0.001, 2.0)[1])


def test_a_column_that_few_batches_see_makes_runs_fly_off():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[:, 1] = np.where(np.arange(200) < 2, 10, 0)
    problem, sgd = dl.Problem(X, X[:, 0]), dl.SGD(1, sampling="replace")
    alpha = 1.1 * dl.stability(problem, 0.8, optimizer=sgd).alpha_critical.item()
    # That coefficient's error changes only when it is kept and a batch holds one of its two rows.
    lyapunov = 0.8 * 2 / 200 * np.log(alpha * 200 * 10**2 - 1)
    assert cell(problem, 0.8, alpha, optimizer=sgd) == pytest.approx([lyapunov, 0], rel=0.2)


def test_a_row_too_rare_to_sample_leaves_the_index_open():
    X = np.random.default_rng(0).choice([-1.0, 1], size=(10**6, 2)) * [1, 1e-3]
    X[0, 0] = 30
    # That row multiplies the error by 17 with chance 1e-6, so the index is below 5.
    assert not cell(dl.Problem(X, X[:, 0]), 1, 2e-8, optimizer=dl.SGD(1))[1] > 5


def test_one_slow_cell_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    dl.tails(PAIR, 0.7, 0.5)
    assert "sampling steps" in capsys.readouterr().err


def test_simulated_errors_have_that_tail():
    run = dl.simulate(PAIR, 0.7, 1.6, steps=range(200, 501, 100), seeds=10_000, progress=False)
    largest = np.sort(np.sqrt(run.sq_error.values), axis=None)[-1001:]
    hill = 1 / np.log(largest[1:] / largest[0]).mean()
    assert cell(PAIR, 0.7, 1.6)[1] == pytest.approx(hill, rel=4 / np.sqrt(1000))


def test_singular_steps_wipe_out_the_error_but_need_not_end_the_tail():
    assert cell(PAIR, 0.7, 1) == [-np.inf, np.inf]
    assert cell(dl.Problem([1.0], [1.0]), 1, 1) == [-np.inf, np.inf]
    lyapunov, index = cell(PAIR, 0.7, 2)
    assert lyapunov == -np.inf and 0 < index < 2


def test_a_singular_design_leaves_out_its_null_space():
    twins = dl.Problem([[1.0, 1.0], [2.0, 2.0]], [1.0, 0.0])  # the Gram matrix has 10 and 0
    assert cell(twins, 1, 0.05) == pytest.approx([np.log(0.5), np.inf])
    # The sum of the errors is multiplied by 1, 1 − 5α or 1 − 10α, as 0, 1 or 2 features are kept.
    chances, factors = scipy.stats.binom(2, 0.7).pmf([0, 1, 2]), np.array([1, 0.35, 1.7])
    index = brentq(lambda s: chances @ factors**s - 1, 0.1, 8)
    expected = [chances @ np.log(factors), index]
    assert cell(twins, 0.7, 0.27, scheme="simplified") == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("alpha", "momentum"), [(1e-4, 0), (0.5, 0), (1.333, 0), (1.334, 0), (0.5, 0.6), (2.5, 0.6)]
)
def test_without_noise_the_exponent_is_the_rate_of_the_mean(alpha, momentum):
    sgd = dl.SGD(momentum=momentum)
    rate = dl.stability(PAIR, 1, alpha, optimizer=sgd).rate_mean.item()
    expected = [np.log(rate), np.inf if rate < 1 else 0]
    assert cell(PAIR, 1, alpha, optimizer=sgd) == pytest.approx(expected, rel=0.01)


def test_steps_too_small_or_too_large_for_floating_point():
    assert cell(PAIR, 0.7, 1e-30) == pytest.approx([0, np.inf])
    assert cell(PAIR, 0.7, 1e300) == [np.inf, 0]


def test_a_cell_is_the_same_at_every_call_and_in_any_grid(tmp_path):
    grid = dl.tails(PAIR, [0.3, 0.7], [3], optimizer=dl.SGD(momentum=[0, 0.1]), progress=False)
    assert grid.tail_index.dims == ("p", "alpha", "momentum")
    assert grid.lyapunov.sel(p=0.7, momentum=0).item() == cell(PAIR, 0.7, 3)[0]
    grid.to_netcdf(tmp_path / "tails.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "tails.nc"), grid)


@pytest.mark.parametrize(
    ("sgd", "cause"),
    [(dl.SGD(schedule=lambda k: 1), "schedule"), (dl.SGD(batch=1, sampling="epochs"), "epochs")],
)
def test_steps_must_be_independent_and_alike(sgd, cause):
    with pytest.raises(ValueError, match=cause):
        dl.tails(PAIR, 0.7, 0.5, optimizer=sgd)
