"""The verdict on a budget, against training by hand."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from refits import retrained
from sklearn.datasets import load_diabetes

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


def trained(X, y, rate, lr, steps, sgd, runs):
    """The weights of a framework's loop, for each run. The last column is a bias."""
    rng, (n, d) = np.random.default_rng(0), X.shape
    weights, velocity, batch = np.zeros((runs, d)), 0, sgd.batch or n
    for k in range(steps):
        place = k % (n // batch) if sgd.sampling == "epochs" else 0
        if not place:
            order = rng.random((runs, n)).argsort(axis=1)
        rows = order[:, place * batch : (place + 1) * batch]
        inputs = X[rows]
        inputs[..., :-1] *= (rng.random((runs, batch, d - 1)) >= rate) / (1 - rate)
        misses = np.vecdot(inputs, weights[:, None]) - y[rows]
        gradient = 2 / batch * np.vecdot(inputs.mT, misses[:, None]) + sgd.weight_decay * weights
        velocity = sgd.momentum * velocity + gradient
        weights -= lr * (sgd.schedule(k) if sgd.schedule else 1) * velocity
    return weights


def embeddings(seed, n=100, d=60):
    """A problem whose spectrum falls like a power, and new rows with their responses."""
    rng = np.random.default_rng(seed)
    turn, _ = np.linalg.qr(rng.normal(size=(d, d)))
    X = (rng.normal(size=(n + 4000, d)) * np.arange(1, d + 1) ** -0.75) @ turn
    y = X @ rng.normal(size=d) + rng.normal(size=len(X))
    return dl.Problem(X[:n] + 1, y[:n], intercept="bias"), np.c_[X[n:] + 1, np.ones(4000)], y[n:]


@pytest.mark.parametrize(
    "sgd",
    [
        dl.SGD(),
        dl.SGD(4, 0.8, 0.05),
        dl.SGD(4, schedule=lambda k: 0.97**k),
        dl.SGD(4, 0.5, sampling="epochs"),
    ],
    ids=["plain", "momentum", "schedule", "epochs"],
)
def test_when_every_fold_is_like_the_table_the_errors_are_those_of_training(sgd):
    base = dl.examples.correlated(8, 3, 0.5, observed=True)
    X, y = np.tile(base.X + 1, (5, 1)), np.tile(base.y, 5)
    problem = dl.Problem(X, y, intercept="bias", groups=np.arange(40) // 8)
    advice = dl.advise(problem, p=0.7, optimizer=sgd, steps=30)
    for rate, found in [(0.3, advice.budget_error), (0, advice.undropped_budget_error)]:
        weights = trained(problem.X, y, rate, advice.lr.item(), 30, sgd, runs=2000)
        error = np.mean((weights @ problem.X.T - y) ** 2)
        assert abs(found - error) < 0.02 * error + 2 * advice.excess_error_se


@pytest.mark.parametrize("intercept", ["centre", "bias"])
def test_a_long_run_has_the_errors_of_fully_trained_fits_to_the_other_groups(intercept):
    base, groups = dl.examples.correlated(40, 3, 0.5, observed=True), np.arange(40) % 4
    X, y = base.X + 2, base.y + 5
    problem = dl.Problem(X, y, intercept=intercept, groups=groups)
    for p in (0.7, 1):
        found = dl.advise(problem, p=p, steps=10**12).budget_error
        assert found == pytest.approx(retrained(X, y, p, intercept=intercept, groups=groups), 1e-4)


def errors_on_new_rows(problem, X_new, y_new, advice, sgd):
    """Of real training at the advised rate, and at rate 0."""
    errors = []
    for rate in (advice.rate.item(), 0):
        weights = trained(
            problem.X, problem.y, rate, advice.lr.item(), advice.steps.item(), sgd, 30
        )
        errors.append(np.mean((weights @ X_new.T - y_new) ** 2))
    return errors


@pytest.mark.parametrize("steps", [100, 300])
@pytest.mark.parametrize("seed", range(3))
def test_the_summary_claims_only_what_two_standard_errors_allow(seed, steps):
    problem, X_new, y_new = embeddings(seed)
    sgd = dl.SGD(16, 0.9)
    advice = dl.advise(problem, p=0.8, optimizer=sgd, steps=steps)
    assert f"{advice.budget_error:.4g} at rate 0.2" in advice.summary
    assert f"{advice.undropped_budget_error:.4g} at rate 0." in advice.summary
    gap = (advice.budget_error - advice.undropped_budget_error).item()
    decided = abs(gap) > 2 * advice.budget_gap_se
    assert ("cannot tell the two apart" not in advice.summary) == decided
    assert advice.dropout_helps == (not decided or gap < 0)
    if decided:
        dropped, undropped = errors_on_new_rows(problem, X_new, y_new, advice, sgd)
        assert np.sign(dropped - undropped) == np.sign(gap)


def test_where_rate_zero_wins_the_advice_is_still_one_run_and_says_how_to_get_the_other():
    problem, X_new, y_new = embeddings(0)
    sgd = dl.SGD(16, 0.9)
    advice = dl.advise(problem, p=0.8, optimizer=sgd, steps=100)
    dropped, undropped = errors_on_new_rows(problem, X_new, y_new, advice, sgd)
    assert undropped < dropped
    assert advice.loo_error < advice.ols_loo_error and not advice.dropout_helps
    assert advice.summary.startswith("In 100 steps dropout does not help")
    assert "pass p=1" in advice.summary and advice.rate == 0.2

    weights = trained(problem.X, problem.y, 0.2, advice.lr.item(), 100, sgd, runs=400)
    target = dl.estimators(problem, 0.8).weights.values
    excess = (((weights - target) @ problem.X.T) ** 2).mean(axis=1)
    assert abs(excess.mean() - advice.excess_error) < 4 * excess.std() / np.sqrt(400)


def test_dropout_helps_a_run_that_is_long_enough_to_overfit():
    problem, _, _ = embeddings(0)
    advice = dl.advise(problem, steps=10**7)
    assert advice.dropout_helps and advice.budget_error < advice.undropped_budget_error / 2
    assert "After 10,000,000 steps" in advice.summary and "dropout does better" in advice.summary


def curvature(X, p):
    gram = X.T @ X / len(X)
    return gram + (1 / p - 1) * np.diag(gram.diagonal())


def stiffness(X):
    return np.linalg.norm(curvature(X, 0.7), 2)


@pytest.mark.parametrize("size", [1, 3])
def test_the_folds_and_the_standard_error_by_hand(size):
    base = dl.examples.correlated(60, 3, 0.5, observed=True)
    X, y = base.X, base.y.round()  # so that responses tie
    groups = np.arange(60) // size
    means = pd.DataFrame(np.c_[y, X]).groupby(groups).mean()
    dealt = means.sort_values([0, 1, 2, 3]).index
    advice = dl.advise(dl.Problem(X, y, groups=groups), p=0.7, steps=50)
    squared_misses = {0.7: np.empty(60), 1: np.empty(60)}
    for fold in range(5):
        hidden = np.isin(groups, dealt[fold::5])
        lr = advice.lr.item() * min(1, stiffness(X) / stiffness(X[~hidden]))
        for p, misses in squared_misses.items():
            weights = np.zeros(3)
            for _ in range(50):
                descent = y[~hidden] @ X[~hidden] / 48 - curvature(X[~hidden], p) @ weights
                weights += 2 * lr * descent
            misses[hidden] = (y[hidden] - X[hidden] @ weights) ** 2
    differences = (squared_misses[0.7] - squared_misses[1]).reshape(-1, size).mean(axis=1)

    assert advice.undropped_budget_error == pytest.approx(squared_misses[1].mean())
    assert 0 < advice.budget_error - squared_misses[0.7].mean() < advice.excess_error  # the noise
    assert advice.budget_gap_se == pytest.approx(scipy.stats.sem(differences))


@pytest.mark.parametrize("groups", [None, "age"])
def test_the_order_of_the_rows_has_no_say(groups):
    frame = load_diabetes(as_frame=True, scaled=False).frame
    if groups:  # whose mean responses tie, but for rounding
        frame["target"] = 0.1 * (frame.target > 140)
    found = []
    for seed in range(8):
        problem = dl.Problem.from_table(
            frame.sample(frac=1, random_state=seed), "target", groups=groups
        )
        advice = dl.advise(problem, optimizer=dl.SGD(32), steps=1000)
        found.append([advice.budget_error, advice.undropped_budget_error, advice.budget_gap_se])
        assert groups or ("cannot tell the two apart" in advice.summary and advice.dropout_helps)
    np.testing.assert_allclose(found, [found[0]] * 8, rtol=1e-7)


def test_a_budget_leaves_p_as_it_was():
    problem = dl.examples.correlated(20, 3, 0.8, sigma=4, observed=True)
    limited, unlimited = dl.advise(problem, steps=3), dl.advise(problem, tolerance=0.01)
    assert limited.p == unlimited.p < 1 and "budget_gap_se" not in unlimited


def test_a_fold_that_is_stiffer_than_the_table_does_not_diverge():
    base = dl.examples.correlated(30, 3, 0.5, observed=True)
    X = base.X * np.where(np.arange(30) < 2, 30, 1)[:, None]
    advice = dl.advise(dl.Problem(X, X.sum(axis=1) + base.y), p=1, steps=200)
    assert advice.lr > 0.85 * advice.lr_critical
    assert advice.budget_error == advice.undropped_budget_error < advice.mean_loo_error
