import re
import warnings

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from long_arithmetic import exact_run
from refits import refitted
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from ugly_designs import NEAR_ONE, ugly_problems

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


def noisy(n=30, d=6, correlation=0.8, sigma=4):
    return dl.examples.correlated(n, d, correlation, sigma=sigma, observed=True)


def pilot(**options):
    return dl.Problem.from_table(
        load_diabetes(as_frame=True, scaled=False).frame[:40], "target", **options
    )


def excess_error(problem, p, alpha, steps, **options):
    return dl.moments(problem, p, alpha, steps, **options).excess_error.values


def worst_from(step, problem, p, alpha, **options):
    """Over each step in which ringing could show, and then over ever later ones."""
    sgd = options.get("optimizer", dl.SGD())
    far = 1000 * (step + 100) if problem.d < 20 else 100  # where each step has to be taken
    ahead = np.r_[np.arange(8 / (1 - sgd.momentum)), np.geomspace(1, far, 30)]
    steps = [step] if sgd.schedule else step + np.unique(ahead.astype(int))
    return excess_error(problem, p, alpha, steps, **options).max(axis=-1)


@pytest.mark.parametrize(
    ("tolerance", "scheme"), [(1e-5, "per_row"), (1e-3, "shared"), (0.05, "per_row")]
)
@pytest.mark.parametrize(
    "problem", [noisy(), noisy(6, 9, 0.9, 2), noisy(200, 5, 0.95, 1), noisy(20, 1, 0, 3)], ids=repr
)
def test_the_advice_reaches_its_goal_in_about_the_fewest_steps(problem, tolerance, scheme):
    advice = dl.advise(problem, scheme=scheme, tolerance=tolerance)
    p, alpha, steps = advice.p.item(), advice.alpha.item(), advice.steps.item()
    goal = tolerance * advice.loo_error.item()
    assert worst_from(steps, problem, p, alpha, scheme=scheme) <= goal
    if sooner := max(int(0.9 * steps) - 1, 0):
        rivals = alpha * np.geomspace(0.1, 10, 150)
        assert excess_error(problem, p, rivals, [sooner], scheme=scheme).min() > goal
    if advice.averaging_helps:
        alpha, fewer = advice.average_alpha.item(), advice.average_steps.item()
        assert fewer < steps and "Averaging" in advice.summary
        assert worst_from(int(fewer), problem, p, alpha, scheme=scheme, average=True) <= goal


def test_p_is_as_good_as_scikit_learns_choice():
    problem = dl.examples.diabetes()
    ridge = RidgeCV(np.geomspace(1e-3, 1e4, 500)).fit(problem.X, problem.y)
    assert dl.advise(problem).loo_error.item() == pytest.approx(-ridge.best_score_, rel=1e-6)


def test_following_it_in_a_simulation():
    problem = noisy()
    advice = dl.advise(problem, tolerance=1e-2)
    run = dl.simulate(problem, advice.p, advice.alpha, [advice.steps], 2000, scheme="per_row")
    misses = advice.p.item() * (run.beta - run.target).values[0] @ problem.X.T
    errors = (misses**2).mean(axis=1) / (1e-2 * advice.loo_error.item())
    assert 0.8 < errors.mean() < 1 + 4 * errors.std() / np.sqrt(len(errors))


@pytest.mark.parametrize("standardize", [False, True])
def test_following_it_in_pytorch(standardize):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    problem, chains, batch = pilot(intercept="bias", standardize=standardize), 400, 8
    advice = dl.advise(problem, optimizer=dl.SGD(batch, momentum=0.9), steps=200)
    X, y = torch.tensor(problem.X[:, :-1]), torch.tensor(problem.y)
    # One output for each chain, each shown rows and masks of its own.
    layer = torch.nn.Linear(problem.d - 1, chains, dtype=torch.float64)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    dropout = torch.nn.Dropout(advice.rate.item())
    optimiser = torch.optim.SGD(layer.parameters(), lr=advice.lr.item(), momentum=0.9)
    for _ in range(advice.steps.item()):
        rows = torch.rand(chains, problem.n).argsort(dim=1)[:, :batch]
        predictions = (
            torch.einsum("cbj,cj->cb", dropout(X[rows]), layer.weight) + layer.bias[:, None]
        )
        optimiser.zero_grad()
        ((predictions - y[rows]) ** 2).mean(dim=1).sum().backward()
        optimiser.step()
    target = problem.X @ dl.estimators(problem, advice.p).weights.values
    errors = ((layer(X).detach().numpy() - target[:, None]) ** 2).mean(axis=0)
    assert abs(errors.mean() - advice.excess_error) < 4 * errors.std() / np.sqrt(chains)


@pytest.mark.parametrize("steps", [2, 20, 300])
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": dl.SGD(16)},
        {"optimizer": dl.SGD(4, 0.9, 0.01), "masks": scipy.stats.norm(), "scheme": "shared"},
        {"optimizer": dl.SGD(8, schedule=lambda k: 0.99**k)},
    ],
    ids=["batches", "momentum", "schedule"],
)
@pytest.mark.parametrize(
    ("problem", "p"), [(noisy(d=3), 0.8), (noisy(100, 4, 0.5, 1e-3), 1)], ids=repr
)
def test_a_budget_gets_the_least_error_and_is_told_it(problem, p, options, steps):
    options = {"scheme": "per_row", **options}
    advice = dl.advise(problem, p=p, steps=steps, **options)
    alpha, error = advice.alpha.item(), advice.excess_error.item()
    assert (advice.p, advice.steps) == (p, steps) and advice.lr < advice.lr_critical
    assert error == pytest.approx(worst_from(steps, problem, p, alpha, **options))
    rivals = alpha * np.array([0.3, 0.8, 0.93, 1.07, 1.25, 3])
    rivals = rivals[rivals < 0.99 * alpha * (advice.lr_critical / advice.lr).item()]
    assert error < 1.03 * worst_from(steps, problem, p, rivals, **options).min()
    if advice.averaging_helps:
        averaged = worst_from(steps, problem, p, advice.average_alpha, average=True, **options)
        assert advice.average_excess_error == pytest.approx(averaged.item()) and averaged < error


@pytest.mark.parametrize("problem", [noisy(), noisy(60, 45, 0.6, 3)], ids=repr)
def test_a_tolerance_is_met_with_batches_and_momentum(problem):
    options = {"scheme": "per_row", "optimizer": dl.SGD(16, 0.9)}
    advice = dl.advise(problem, tolerance=0.02, **options)
    reached = worst_from(advice.steps.item(), problem, advice.p, advice.alpha, **options)
    assert advice.excess_error == pytest.approx(reached) and reached <= 0.02 * advice.loo_error
    critical = dl.stability(problem, advice.p, **options).alpha_critical
    assert advice.lr_critical == pytest.approx(dl.to_framework(advice.p, critical, problem.n)[1])
    for assumption in ("no scaling", "no bias", "batches of 16 distinct rows", "momentum 0.9"):
        assert assumption in advice.summary
    assert 'a DataLoader differs: for that, pass sampling="epochs"' in advice.summary
    assert "fully trained fits" in advice.summary and advice.excess_error_se == 0


@pytest.mark.parametrize("steps", [None, 60])
@pytest.mark.parametrize("momentum", [0.9, 0.99])
def test_a_ringing_run_keeps_its_promise_at_the_printed_rate_and_ever_after(momentum, steps):
    problem, sgd = dl.examples.correlated(100, 3, 0, observed=True), dl.SGD(momentum=momentum)
    advice = dl.advise(problem, p=1, optimizer=sgd, steps=steps)
    lrs = [float(lr) for lr in re.findall(r"at learning rate ([\d.e-]*\d)", advice.summary)]
    assert lrs == [advice.lr, advice.average_lr][: 1 + advice.averaging_helps.item()]
    promises = [(advice.steps, advice.excess_error)]
    promises.append((advice.average_steps, advice.average_excess_error))
    for lr, (first, promised), average in zip(lrs, promises, (False, True), strict=False):
        alpha, later = dl.from_framework(0, lr, 100)[1], range(int(first), int(first) + 3000)
        errors = excess_error(problem, 1, alpha, later, optimizer=sgd, average=average)
        assert errors.max() == pytest.approx(promised.item())
        assert steps or promised <= 1e-4 * advice.loo_error


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    ugly_problems(),
    NEAR_ONE,
    st.builds(dl.SGD, st.sampled_from([None, 2]), weight_decay=st.sampled_from([0, 0.3])),
    st.sampled_from([1, 6, 40]),
)
def test_on_an_ugly_design_the_promise_is_the_sum_over_all_masks(problem, p, sgd, steps):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of intercepts and ranks
        advice = dl.advise(problem, p=p, optimizer=sgd, steps=steps, scheme="shared")
    later = range(steps, steps + 150)
    *_, errors = exact_run(problem, p, advice.alpha.item(), "shared", sgd, later)
    assert advice.excess_error == pytest.approx(errors.max(), rel=1e-3, abs=1e-20)
    assert advice.loo_error == pytest.approx(refitted(problem, p, sgd.weight_decay), rel=1e-3)
    assert not advice.average_excess_error < 0 <= advice.excess_error


@pytest.mark.parametrize("decimals", [6, 8, 10])
def test_one_temperature_in_two_units(decimals):
    rng = np.random.default_rng(0)
    celsius, other = rng.normal(15, 8, 200), rng.normal(size=200)
    X = np.c_[celsius, 1.8 * celsius + 32, other].round(decimals)
    problem = dl.Problem(X, celsius / 8 + other + rng.normal(size=200), intercept="centre")
    options = {"optimizer": dl.SGD(16, weight_decay=0.1), "steps": 500}
    at, beside = (dl.advise(problem, p=p, **options) for p in (1, 1 - 1e-12))
    assert 0 < at.excess_error == pytest.approx(beside.excess_error.item())


def test_the_floor_falls_with_the_budget_however_large():
    small, large = (dl.advise(noisy(d=2), optimizer=dl.SGD(2), steps=k) for k in (10**9, 10**18))
    assert 1e-9 < large.excess_error / small.excess_error < 1e-8


def test_the_rivals_are_scikit_learns_ridge_and_the_mean():
    problem = pilot(intercept="bias", standardize=False)
    advice, X, y = dl.advise(problem, steps=10), problem.X[:, :-1], problem.y
    ridge = RidgeCV(np.geomspace(1e-3, 1e6, 900)).fit(X, y)
    assert advice.weight_decay_loo_error == pytest.approx(-ridge.best_score_, rel=1e-4)
    assert problem.n * advice.best_weight_decay / 2 == pytest.approx(ridge.alpha_, rel=0.05)
    misses = [y[row] - np.delete(y, row).mean() for row in range(len(y))]
    assert advice.mean_loo_error == pytest.approx(np.mean(np.square(misses)))
    assert advice.loo_error < advice.weight_decay_loo_error
    assert "sparing the bias) does worse" in advice.summary


def test_p_is_chosen_for_the_weight_decay_in_use():
    problem, sgd, ps = pilot(), dl.SGD(weight_decay=0.2), np.arange(50, 101) / 100
    errors = dl.cross_validate(problem, ps, optimizer=sgd).loo_error
    advice = dl.advise(problem, optimizer=sgd, steps=10)
    assert advice.loo_error <= errors.min() and advice.p > dl.advise(problem, steps=10).p


def test_a_p_of_the_callers_is_judged_too():
    advice = dl.advise(dl.examples.diabetes(), p=0.3, steps=10)
    assert advice.rate == 0.7 and not advice.dropout_helps and "does better" in advice.summary
    with pytest.warns(UserWarning, match="rank 6"):
        assert "interpolates" in dl.advise(noisy(6, 9, 0.9, 2), p=1).summary


@pytest.mark.parametrize("shape", [(20, 50), (50, 3), (200, 10)])
def test_pure_noise_is_called_noise_even_if_it_was_centred_beforehand(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    proper = dl.advise(dl.Problem(X, y, intercept="centre"))
    with pytest.warns(UserWarning, match='intercept="centre"'):
        advice = dl.advise(dl.Problem(X - X.mean(axis=0), y - y.mean()))
    assert advice.loo_error == pytest.approx(proper.loo_error.item())
    assert "Nothing here predicts better than the mean" in advice.summary
    assert "take 0 steps" not in advice.summary


def test_the_rivals_leave_groups_out_too():
    X, y, groups = noisy().X, noisy().y + 3, np.arange(30) % 14
    problem = dl.Problem(X, y, intercept="centre", groups=groups)
    advice = dl.advise(problem, steps=10)
    misses = [y[row] - y[groups != groups[row]].mean() for row in range(30)]
    assert advice.mean_loo_error == pytest.approx(np.mean(np.square(misses)))
    assert advice.ols_loo_error == pytest.approx(refitted(problem, 1))
    best = advice.best_weight_decay.item()
    errors = [refitted(problem, 1, best * factor) for factor in (1, 0.8, 1.25)]
    assert advice.weight_decay_loo_error == pytest.approx(errors[0]) == min(errors)


@pytest.mark.parametrize("size", [1e-20, 1e-33])
def test_a_dead_column_does_not_falsify_the_verdict_on_weight_decay(size):
    X, y = noisy(100, 10).X, noisy(100, 10).y
    problem = dl.Problem(X * np.r_[size, np.ones(9)], y, intercept="centre")
    advice = dl.advise(problem, steps=10)
    best = advice.best_weight_decay.item()
    errors = [refitted(problem, 1, decay) for decay in (best, 0.02, 0.2, 2)]
    assert advice.weight_decay_loo_error == pytest.approx(errors[0]) == min(errors)


def test_the_summary_writes_errors_in_the_thousands_in_full():
    small = noisy()
    advice = dl.advise(dl.Problem(small.X, 100 * small.y, intercept="centre"), tolerance=0.01)
    assert advice.loo_error > 1e4 and advice.excess_error > 100 and "e+" not in advice.summary


def test_a_direction_that_float32_has_lost_is_warned_of_once():
    year = np.arange(1990, 2020)
    X, y = np.float32(year[:, None] ** [1, 2, 3]), np.sin(year / 5)
    for p in (0.8, 1):
        with pytest.warns(UserWarning, match="X has rank 2") as caught:
            dl.advise(dl.Problem(X, y, intercept="centre"), p=p, steps=10)
        assert len(caught) == 1


def test_whole_numbers_in_float32_carry_no_rounding():
    rng = np.random.default_rng(0)
    X = 16_000_000 + rng.integers(5, size=(50, 2))
    y = X[:, 0] - X[:, 1] + rng.normal(size=50)
    short, long = (dl.Problem(X.astype(kind), y, intercept="centre") for kind in ("f4", "f8"))
    assert dl.advise(short).identical(dl.advise(long))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_response_computed_from_the_features_is_questioned(dtype):
    X = noisy(50, 3).X.astype(dtype)
    advice = dl.advise(dl.Problem(X, X[:, 0] + X[:, 1], intercept="centre"))
    assert "features reproduce the response" in advice.summary
    assert "computed from it?" in advice.summary and advice.steps < 200


def test_ten_rows_are_too_few_to_tell():
    assert "too few rows (10) to tell" in dl.advise(noisy(10, 2), steps=10).summary
    assert "too few" not in dl.advise(noisy(20, 2), steps=10).summary


def test_a_missing_intercept_is_pointed_out():
    X, y = noisy().X, noisy().y
    for problem in (dl.Problem(X, y + 100), dl.Problem(np.c_[X, np.ones(30)], y)):
        with pytest.warns(UserWarning, match="intercept="):
            assert "intercept=" in dl.advise(problem, steps=10).summary


@pytest.mark.parametrize("sigma", [1e-4, 0])
def test_it_says_when_dropout_does_not_help(sigma):
    advice = dl.advise(noisy(100, 3, 0.3, sigma))
    assert advice.p == 1 and advice.rate == 0 and not advice.dropout_helps
    assert "does not help" in advice.summary and advice.loo_error == advice.ols_loo_error


def test_it_says_when_averaging_is_quicker_and_when_least_squares_interpolates():
    assert dl.advise(noisy()).averaging_helps
    wide = dl.advise(noisy(6, 9, 0.9, 2))
    assert np.isnan(wide.ols_loo_error) and "interpolates" in wide.summary


@pytest.mark.parametrize(("sigma", "helps"), [(0.1, False), (2, True)])
def test_where_least_squares_interpolates_dropout_must_beat_its_limit(sigma, helps):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 120))
    y = X @ rng.normal(size=120) / 11 + sigma * rng.normal(size=40)
    advice = dl.advise(dl.Problem(X, y, intercept="centre"), tolerance=0.01)
    limit = -RidgeCV([1e-6]).fit(X / X.std(axis=0), y).best_score_
    assert advice.dropout_helps == (advice.loo_error < limit) == helps
    assert (advice.p < 0.9999) == helps
    assert (f"tends to {limit:.4g}" not in advice.summary) == helps


@pytest.mark.parametrize("intercept", [None, "centre", "bias"])
@pytest.mark.parametrize("size", [1e-5, 1e-33])
def test_a_plan_that_nobody_could_follow_opens_with_the_small_columns(size, intercept):
    base = noisy(100, 5, 0, 1)
    problem = dl.Problem(base.X * [1, size, 1, 2 * size, 1], base.y, intercept=intercept)
    opening = r"^Columns 'x2' and 'x4' are far smaller than .* Standardise"
    if size < 1e-10:
        with pytest.raises(ValueError, match=opening):
            dl.advise(problem)
    else:
        advice = dl.advise(problem)
        assert advice.steps > 10**9 and re.match(opening, advice.summary)
    assert "far smaller" not in dl.advise(problem, steps=1000).summary
    assert (
        dl.advise(dl.Problem(problem.X[:, :5] / problem.X[:, :5].std(axis=0), base.y)).steps < 1e4
    )


def test_a_plan_that_nobody_could_follow_names_collinear_columns_or_else_the_tolerance():
    base = noisy(100, 4, 0, 1)
    X = base.X.copy()
    X[:, 2] = X[:, 0] + 1e-6 * X[:, 2]
    summary = dl.advise(dl.Problem(X, base.y), p=1).summary
    assert re.match(r"Columns 'x[13]' and 'x[13]' are nearly collinear", summary)
    assert re.match(
        "An excess error .* Raise tolerance", dl.advise(base, p=0.8, tolerance=1e-13).summary
    )


@pytest.mark.parametrize("intercept", ["centre", "bias"])
def test_a_response_of_two_values_is_told_that_the_loss_is_squared_error(intercept):
    X, y = noisy().X, noisy().y
    assert "cross-entropy" not in dl.advise(dl.Problem(X, y, intercept=intercept), steps=9).summary
    advice = dl.advise(dl.Problem(X, y > 0, intercept=intercept), steps=9)
    assert "learning rate is for squared error, and not for cross-entropy" in advice.summary


def test_a_response_of_zeros_needs_no_steps():
    assert dl.advise(dl.Problem(noisy().X, np.zeros(30))).steps == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "simplified"}, "no p to choose"),
        ({"tolerance": 0}, "tolerance=0"),
        ({"optimizer": dl.SGD([4, 8])}, "one training loop"),
        ({"optimizer": dl.SGD(4, sampling="epochs")}, "needs a budget"),
        ({"optimizer": dl.SGD(4, sampling="epochs"), "steps": 10**7}, "at most 1,000,000"),
        ({"optimizer": dl.SGD(schedule=abs)}, "needs a budget"),
        ({"optimizer": dl.SGD(schedule=abs), "steps": 1}, "nothing would be learnt"),
        ({"optimizer": dl.SGD(schedule=abs), "steps": 10**7}, "at most 1,000,000"),
        ({"steps": 0}, "budget"),
        ({"steps": [5, 6]}, "one number"),
        ({"p": [0.3, 0.8]}, "one number"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        dl.advise(noisy(), **options)
