import numpy as np
import pytest

import droplab as dl

torch = pytest.importorskip("torch")
PROBLEM = dl.examples.correlated(12, 3, 0.6, observed=True)
X, Y = torch.tensor(PROBLEM.X), torch.tensor(PROBLEM.y)
P, ALPHA = 0.7, 0.02
RATE, LR = dl.to_framework(P, ALPHA, PROBLEM.n)


@pytest.mark.parametrize("scheme", ["shared", "per_row"])
def test_pytorch_reaches_the_same_weights_on_the_same_masks(scheme, engine):
    run = dl.simulate(PROBLEM, P, ALPHA, 100, [5], scheme=scheme, engine=engine, keep_masks=True)
    chain = run.sel(seed=5)
    layer = torch.nn.Linear(3, 1, bias=False, dtype=torch.float64)
    torch.nn.init.zeros_(layer.weight)
    optimiser, loss = torch.optim.SGD(layer.parameters(), lr=LR), torch.nn.MSELoss()
    for mask, beta in zip(chain.mask.values[1:], chain.beta.values[1:], strict=True):
        optimiser.zero_grad()
        loss(layer(X * torch.tensor(mask) / (1 - RATE))[:, 0], Y).backward()
        optimiser.step()
        np.testing.assert_allclose(layer.weight.detach()[0], P * beta, rtol=0, atol=1e-10)


def test_nn_dropout_lands_on_the_per_row_variance():
    torch.manual_seed(0)
    copies, steps = 4000, 150
    weights = torch.zeros(copies, 3, 1, dtype=torch.float64, requires_grad=True)
    optimiser, dropout = torch.optim.SGD([weights], lr=LR), torch.nn.Dropout(RATE)
    for _ in range(steps):
        optimiser.zero_grad()
        fits = (dropout(X.expand(copies, -1, -1)) @ weights)[..., 0]
        (copies * torch.nn.MSELoss()(fits, Y.expand(copies, -1))).backward()
        optimiser.step()
    beta = weights.detach().numpy()[..., 0] / P
    squares = (beta - beta.mean(axis=0)) ** 2

    def z(scheme):
        variances = np.diag(dl.limit(PROBLEM, P, ALPHA, scheme=scheme).excess_cov)
        return abs(squares.mean(axis=0) - variances) / squares.std(axis=0) * np.sqrt(copies)

    assert z("per_row").max() < 4 < z("shared").max()
