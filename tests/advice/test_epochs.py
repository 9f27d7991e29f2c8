"""Advice for reshuffled epochs."""

import re
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat

import numpy as np
import pytest
import scipy.stats
from sklearn.datasets import load_diabetes

import droplab as dl
from droplab.advice import epochs

pytestmark = pytest.mark.filterwarnings("error")
STEPS = 90


@pytest.fixture(scope="module")
def problem():
    """At batch 16 its last batch is one row."""
    frame = load_diabetes(as_frame=True, scaled=False).frame[:33]
    return dl.Problem.from_table(frame, "target", features=["bmi", "bp", "s5"], intercept="bias")


def loop(drop_last, batch=16):
    return dl.SGD(batch, momentum=0.8, sampling="epochs", drop_last=drop_last)


@pytest.fixture(scope="module")
def advice(problem):
    return {
        drop_last: dl.advise(problem, p=0.8, optimizer=loop(drop_last), steps=STEPS)
        for drop_last in (True, False)
    }


def errors_of(problem, weights):
    target = dl.estimators(problem, 0.8).weights.values
    return (((weights - target) @ problem.X.T) ** 2).mean(axis=-1)


def simulated(problem, alpha, steps, optimizer, seeds=range(1024, 1536), **options):
    run = dl.simulate(
        problem, 0.8, alpha, steps, seeds, scheme="per_row", optimizer=optimizer, **options
    )
    return errors_of(problem, 0.8 * run.beta.values)


@pytest.mark.parametrize("drop_last", [True, False])
def test_pytorch_with_a_data_loader_reaches_the_error(problem, advice, drop_last):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    plan, weights = advice[drop_last], []
    X, y = torch.tensor(problem.X[:, :-1]), torch.tensor(problem.y)
    dataset = torch.utils.data.TensorDataset(X, y)
    loader = torch.utils.data.DataLoader(dataset, 16, shuffle=True, drop_last=drop_last)
    for _ in range(40):
        layer = torch.nn.Linear(3, 1, dtype=torch.float64)
        for parameter in layer.parameters():
            torch.nn.init.zeros_(parameter)
        model = torch.nn.Sequential(torch.nn.Dropout(plan.rate.item()), layer)
        optimiser = torch.optim.SGD(model.parameters(), lr=plan.lr.item(), momentum=0.8)
        for rows, responses in islice(chain.from_iterable(repeat(loader)), STEPS):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(model(rows)[:, 0], responses).backward()
            optimiser.step()
        weights.append([*layer.weight[0].tolist(), layer.bias.item()])
    errors = errors_of(problem, np.array(weights))
    margin = np.hypot(errors.std() / np.sqrt(len(errors)), plan.excess_error_se)
    assert abs(errors.mean() - plan.excess_error) < 4 * margin < plan.excess_error


@pytest.mark.parametrize("drop_last", [True, False])
def test_other_seeds_confirm_the_choice_the_errors_and_the_last_epoch(problem, advice, drop_last):
    plan, sgd = advice[drop_last], loop(drop_last)
    alphas = plan.alpha.item() * np.array([1, 0.5, 0.75, 1.3, 2])
    errors = simulated(problem, alphas, range(STEPS - 2 + drop_last, STEPS + 1), sgd)
    means, spread = errors.mean(axis=2), errors[0, -1].std()
    assert means[0, -1] < 1.1 * means[:, -1].min()
    assert abs(means[0, -1] - plan.excess_error) < 4 * np.hypot(plan.excess_error_se, spread / 22)
    measured = simulated(problem, plan.alpha, [STEPS], sgd, seeds=256)
    assert plan.excess_error == pytest.approx(measured.mean())
    assert plan.excess_error_se == pytest.approx(measured.std(ddof=1) / np.sqrt(256))
    (worst,) = re.findall(r"\(simulated\), and (\S+) at the worst step", plan.summary)
    assert float(worst) == pytest.approx(means[0].max(), rel=0.25)
    if plan.averaging_helps:
        averaged = simulated(problem, plan.average_alpha, [STEPS], sgd, average=True).mean()
        assert plan.average_excess_error == pytest.approx(averaged, rel=0.25)


def test_a_short_batch_that_doubles_the_error_is_named(problem, advice):
    assert advice[False].excess_error > 2 * advice[True].excess_error
    remedy = f"more than doubles the error: with drop_last=True, learning rate {advice[True].lr:g}"
    assert remedy in advice[False].summary and "drop_last" not in advice[True].summary
    harmless = dl.advise(problem, p=0.8, optimizer=loop(False, batch=12), steps=20)
    assert "drop_last" not in harmless.summary and "with the short last batch" in harmless.summary


def test_the_stable_limit_is_the_one_for_fresh_batches(problem, advice):
    fresh = dl.advise(problem, p=0.8, optimizer=dl.SGD(16, 0.8), steps=STEPS)
    assert advice[False].lr_critical == fresh.lr_critical
    assert "For fresh batches, the largest stable" in advice[False].summary


@pytest.mark.parametrize("batch", [None, 33, 64])
def test_one_batch_of_every_row_is_exact(problem, batch):
    found, full = (
        dl.advise(problem, tolerance=0.01, optimizer=sgd)
        for sgd in (loop(False, batch), dl.SGD(momentum=0.8))
    )
    assert found.summary == full.summary and found.excess_error_se == 0


def test_a_schedule_is_read_once_for_each_step(problem):
    asked = []

    def schedule(k):
        asked.append(k)
        return 1 / (1 + k)

    sgd = dl.SGD(16, schedule=schedule, sampling="epochs")
    assert "times your schedule" in dl.advise(problem, optimizer=sgd, steps=9).summary
    assert asked == list(range(9))


def test_the_error_bar_covers_a_wild_row_that_few_runs_meet_in_the_last_batch():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1025, 5))
    y = X.sum(axis=1) + rng.normal(size=1025)
    y[0] += 100
    wild, sgd = dl.Problem(X, y), dl.SGD(32, sampling="epochs", drop_last=False)
    plan = dl.advise(wild, p=0.8, optimizer=sgd, steps=99)
    errors = simulated(wild, plan.alpha, [99], sgd, seeds=range(1024, 9216))
    assert abs(errors.mean() - plan.excess_error) < 2 * plan.excess_error_se
    assert plan.excess_error_se == pytest.approx(errors.std() / np.sqrt(256), rel=0.5)


@pytest.mark.parametrize(
    ("intercept", "p", "options"),
    [
        ("bias", 0.7, {"optimizer": dl.SGD(48, 0.8, 0.02, sampling="epochs", drop_last=False)}),
        ("centre", 0.7, {"optimizer": dl.SGD(48, sampling="epochs"), "scheme": "shared"}),
        ("bias", 0.7, {"optimizer": dl.SGD(48, sampling="epochs"), "masks": scipy.stats.uniform()}),
        (None, 1, {"optimizer": dl.SGD(48, schedule=lambda k: 0.99**k, sampling="epochs")}),
    ],
)
def test_the_few_runs_of_a_wide_table_agree_with_simulate(intercept, p, options):
    base = dl.examples.correlated(131, 61, 0.3, sigma=3, observed=True)
    wide = dl.Problem(base.X, base.y, intercept=intercept)
    options = {"scheme": "per_row", **options}
    plan = dl.advise(wide, p=p, steps=100, **options)
    run = dl.simulate(wide, p, plan.alpha, [100], range(1024, 1088), engine="numpy", **options)
    errors = ((p * (run.beta - run.target).values[0] @ wide.X.T) ** 2).mean(axis=1)
    margin = np.hypot(plan.excess_error_se, scipy.stats.sem(errors))
    assert abs(errors.mean() - plan.excess_error) < 4 * margin < plan.excess_error / 2
    assert plan.identical(dl.advise(wide, p=p, steps=100, **options))


def test_the_few_runs_step_aside_for_a_setting_that_they_do_not_know(monkeypatch):
    monkeypatch.setattr(epochs, "KNOWN_TO_FEW_CHAINS", epochs.KNOWN_TO_FEW_CHAINS - {"momentum"})
    wide = dl.examples.correlated(131, 100, 0.3, observed=True)
    plan = dl.advise(wide, p=0.8, optimizer=loop(True, batch=48), steps=60)
    errors = simulated(wide, plan.alpha, [60], loop(True, batch=48), seeds=32)
    assert plan.excess_error == pytest.approx(errors.mean())


def test_no_epoch_of_iterates_is_held():
    long = dl.examples.correlated(2000, 40, 0.3, observed=True)
    dl.advise(long, p=1, optimizer=dl.SGD(2, sampling="epochs"), steps=1)  # for its imports
    tracemalloc.start()
    plan = dl.advise(long, p=1, optimizer=dl.SGD(2, sampling="epochs"), steps=2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    an_epoch = 8 * 1000 * 64 * long.d
    assert "worst step" in plan.summary and peak < an_epoch


def test_under_two_epochs_there_is_no_worst_step(problem):
    assert "worst" not in dl.advise(problem, optimizer=loop(False), steps=5).summary


def test_threads_leave_the_warning_filters_alone(problem):
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: dl.advise(problem, optimizer=loop(True), steps=k), range(20, 24)))
    assert warnings.filters == before
