"""The verdict on a budget, against training by hand."""

import numpy as np
import pytest
from refits import retrained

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


def test_it_says_first_when_stopping_early_does_better():
    (problem, X_new, y_new), sgd, steps = embeddings(0), dl.SGD(16, 0.9), 100
    advice = dl.advise(problem, p=0.8, optimizer=sgd, steps=steps)
    dropped, undropped = (
        np.mean((weights @ X_new.T - y_new) ** 2)
        for rate in (advice.rate.item(), 0)
        for weights in [trained(problem.X, problem.y, rate, advice.lr.item(), steps, sgd, 30)]
    )
    assert undropped < dropped and advice.undropped_budget_error < advice.budget_error
    assert advice.rate > 0 and advice.loo_error < advice.ols_loo_error and not advice.dropout_helps
    assert advice.summary.startswith(f"In {steps} steps dropout does not help: use dropout rate 0.")


def test_dropout_helps_a_run_that_is_long_enough_to_overfit():
    problem, _, _ = embeddings(0)
    advice = dl.advise(problem, steps=10**7)
    assert advice.dropout_helps and advice.budget_error < advice.undropped_budget_error / 2
    assert "does not help" not in advice.summary and "After 10,000,000 steps" in advice.summary


def test_a_budget_leaves_p_as_it_was():
    problem = dl.examples.correlated(20, 3, 0.8, sigma=4, observed=True)
    limited, unlimited = dl.advise(problem, steps=3), dl.advise(problem, tolerance=0.01)
    assert limited.p == unlimited.p < 1 and "budget_error" not in unlimited


def test_a_fold_that_is_stiffer_than_the_table_does_not_diverge():
    base = dl.examples.correlated(30, 3, 0.5, observed=True)
    X = base.X * np.where(np.arange(30) < 2, 30, 1)[:, None]
    advice = dl.advise(dl.Problem(X, X.sum(axis=1) + base.y), p=1, steps=200)
    assert advice.lr > 0.85 * advice.lr_critical
    assert advice.budget_error == advice.undropped_budget_error < advice.mean_loo_error
