"""Late steps come from the limit. They must equal what the recursion gives when it is followed."""

import numpy as np
import pytest
import scipy.stats

import droplab as dl
from droplab.plumbing import progress
from droplab.theory import settled, trajectory

pytestmark = pytest.mark.filterwarnings("ignore:X has rank", "error::RuntimeWarning")
MODEL, LARGE = dl.examples.correlated(12, 3, 0.6), dl.examples.correlated(200, 70, 0.3)
BIASED = dl.Problem(MODEL.X + 1, np.arange(12.0), intercept="bias")
TWINS = dl.Problem(MODEL.X[:, [0, 1, 1]], np.arange(12.0))


def followed(monkeypatch, *setting, **how):
    with monkeypatch.context() as patch:
        patch.setattr(settled, "FORGOTTEN", np.inf)
        return dl.moments(*setting, **how)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(
    ("problem", "p", "how"),
    [
        (MODEL, 0.7, {}),
        (LARGE, 0.7, {}),
        (MODEL, 0.3, {"masks": scipy.stats.expon(), "optimizer": dl.SGD(momentum=0.95)}),
        (MODEL, 0.7, {"scheme": "per_row", "optimizer": dl.SGD(4, 0.6, weight_decay=0.1)}),
        (BIASED, 0.8, {"optimizer": dl.SGD(2, 0.9)}),
        (MODEL, 0.7, {"scheme": "simplified"}),
        (TWINS, 0.7, {"scheme": "simplified"}),
        (TWINS, 1, {"optimizer": dl.SGD(3, 0.5)}),
    ],
)
def test_settled_steps_are_those_of_the_recursion(monkeypatch, problem, p, how, average):
    alphas = dl.stability(problem, p, **how).alpha_critical.item() * np.array([0.3, 0.9])
    # Steps on both sides of the switch, where the average's offset is still a large part of it.
    setting = problem, p, alphas, [0, 7, *4 ** np.arange(4, 11)]
    how = how | {"average": average, "start": np.linspace(-30, 50, problem.d)}
    found, expected = dl.moments(*setting, **how), followed(monkeypatch, *setting, **how)
    size = abs(expected.second_moment).max(["feature", "feature2"])
    assert (abs(found.second_moment - expected.second_moment) <= 1e-9 * size + 1e-25).all()


@pytest.mark.parametrize("average", [False, True])
def test_a_settled_step_follows_no_recursion(monkeypatch, average):
    monkeypatch.setattr(trajectory, "March", None)
    how = {"scheme": "per_row", "optimizer": dl.SGD(32, 0.9)}
    far, end = (
        dl.moments(LARGE, 0.8, 1e-4, [10**15], average=average, **how),
        dl.limit(LARGE, 0.8, 1e-4, **how),
    )
    expected = end.average_cov / 1e15 if average else end.excess_cov
    np.testing.assert_allclose(far.second_moment[0], expected, atol=1e-9 * expected.max().item())


def test_slow_and_unstable_runs_have_not_settled(monkeypatch):
    critical = dl.stability(MODEL, 0.7).alpha_critical.item()
    setting = MODEL, 0.7, critical * np.array([1e-30, 1e-12, 1 - 1e-12, 1, 1.01]), [10**6, 10**12]
    found = dl.moments(*setting).mse
    np.testing.assert_allclose(found, followed(monkeypatch, *setting).mse, rtol=1e-12)
    assert np.isinf(found[-1]).all()


def test_a_schedule_never_settles():
    def mse(alpha, schedule):
        sgd = dl.SGD(schedule=schedule)
        return dl.moments(dl.examples.two_features(), 0.7, alpha, [5000], optimizer=sgd).mse.item()

    assert mse(1, lambda k: 0.5) == pytest.approx(mse(0.5, None), rel=1e-9)


def test_a_march_that_may_end_early_predicts_no_time(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    assert dl.risk(LARGE, 0.7, 1, [10**12]).total == np.inf
    shown = capsys.readouterr().err
    assert "droplab: steps" in shown and "/1000000000000" not in shown
