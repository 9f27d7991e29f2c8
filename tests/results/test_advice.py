import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import droplab as dl

pytestmark = pytest.mark.filterwarnings("error")


def noisy(n=30, d=6, correlation=0.8, sigma=4):
    return dl.examples.correlated(n, d, correlation, sigma=sigma, observed=True)


def excess_error(problem, p, alpha, steps, **options):
    second = dl.moments(problem, p, alpha, steps, **options).second_moment.values
    return p**2 * np.tensordot(second, problem.gram) / problem.n


@pytest.mark.parametrize("scheme", ["per_row", "shared"])
@pytest.mark.parametrize("tolerance", [1e-5, 1e-3, 0.05])
@pytest.mark.parametrize(
    "problem", [noisy(), noisy(6, 9, 0.9, 2), noisy(200, 5, 0.95, 1), noisy(20, 1, 0, 3)], ids=repr
)
def test_the_advice_reaches_its_goal_in_about_the_fewest_steps(problem, tolerance, scheme):
    advice = dl.advise(problem, scheme=scheme, tolerance=tolerance)
    p, alpha, steps = advice.p.item(), advice.alpha.item(), advice.steps.item()
    goal = tolerance * advice.loo_error.item()
    assert excess_error(problem, p, alpha, [steps], scheme=scheme) <= goal
    if sooner := max(int(0.9 * steps) - 1, 0):
        rivals = alpha * np.geomspace(0.1, 10, 150)
        assert excess_error(problem, p, rivals, [sooner], scheme=scheme).min() > goal
    if advice.averaging_helps:
        alpha, fewer = advice.average_alpha.item(), advice.average_steps.item()
        assert fewer < steps and "Averaging" in advice.summary
        assert excess_error(problem, p, alpha, [fewer], scheme=scheme, average=True) <= goal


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


def test_following_it_in_pytorch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    problem, chains = noisy(), 1000
    advice = dl.advise(problem, tolerance=1e-2)
    X, y = torch.tensor(problem.X).expand(chains, -1, -1), torch.tensor(problem.y)
    weights = torch.zeros(chains, problem.d, 1, dtype=torch.float64, requires_grad=True)
    dropout = torch.nn.Dropout(advice.rate.item())
    optimiser = torch.optim.SGD([weights], lr=advice.lr.item())
    for _ in range(advice.steps.item()):
        optimiser.zero_grad()
        (((dropout(X) @ weights)[..., 0] - y) ** 2).mean(dim=1).sum().backward()
        optimiser.step()
    misses = weights.detach().numpy()[..., 0] - dl.estimators(problem, advice.p).weights.values
    errors = ((misses @ problem.X.T) ** 2).mean(axis=1) / (1e-2 * advice.loo_error.item())
    assert 0.8 < errors.mean() < 1 + 4 * errors.std() / np.sqrt(chains)


@pytest.mark.parametrize("sigma", [1e-4, 0])
def test_it_says_when_dropout_does_not_help(sigma):
    advice = dl.advise(noisy(100, 3, 0.3, sigma))
    assert advice.p == 1 and advice.rate == 0 and not advice.dropout_helps
    assert "does not help" in advice.summary and advice.loo_error == advice.ols_loo_error


def test_it_says_when_averaging_is_quicker_and_when_least_squares_interpolates():
    assert dl.advise(noisy()).averaging_helps
    wide = dl.advise(noisy(6, 9, 0.9, 2))
    assert np.isnan(wide.ols_loo_error) and "interpolates" in wide.summary


def test_a_response_of_zeros_needs_no_steps():
    assert dl.advise(dl.Problem(noisy().X, np.zeros(30))).steps == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"scheme": "simplified"}, "no p to choose"), ({"tolerance": 0}, "tolerance=0")],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        dl.advise(noisy(), **options)
