"""Chapter 9 imitates a DataLoader in NumPy. Here its printed table meets the real thing."""

import re
from itertools import chain, islice, repeat

import nbformat
import numpy as np
import pytest
from run_notebooks import BOOK
from sklearn.datasets import load_diabetes

import droplab as dl

torch = pytest.importorskip("torch")
RUNS, STEPS = 100, 300


def printed_row(columns, batch):
    """The promise, and then a mean and its standard error for each way of drawing batches."""
    cells = nbformat.read(BOOK / "09-your-own-data.ipynb", 4).cells
    text = "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", []))
    (row,) = re.findall(rf"^{columns} +{batch} (.*±.*)$", text, re.MULTILINE)
    promised, *reached = map(float, row.replace("±", "").split())
    return promised, np.reshape(reached, (3, 2))


def excess_errors(problem, plan, batch, drop_last):
    """Many layers side by side, each on its own passes through the batches of a loader."""
    X, y = torch.tensor(problem.X[:, :-1]), torch.tensor(problem.y)
    weights = torch.zeros(RUNS, problem.d, 1, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.SGD([weights], lr=plan.lr.item(), momentum=0.9)
    dropout = torch.nn.Dropout(plan.rate.item())
    loader = torch.utils.data.DataLoader(range(len(y)), batch, shuffle=True, drop_last=drop_last)
    draws = [islice(chain.from_iterable(repeat(loader.batch_sampler)), STEPS) for _ in range(RUNS)]
    for rows in map(torch.tensor, zip(*draws, strict=True)):
        optimizer.zero_grad()
        fits = dropout(X[rows]) @ weights[:, :-1] + weights[:, -1:]
        (RUNS * torch.nn.functional.mse_loss(fits[..., 0], y[rows])).backward()
        optimizer.step()
    gaps = weights.detach().numpy()[..., 0] - dl.estimators(problem, plan.p).weights.values
    return ((gaps @ problem.X.T) ** 2).mean(axis=1)


@pytest.mark.parametrize(
    ("columns", "batch"), [("standardised", 32), ("standardised", 12), ("raw", 32)]
)
def test_a_real_data_loader_reaches_what_the_chapter_prints(columns, batch):
    torch.manual_seed(0)
    pilot = load_diabetes(as_frame=True, scaled=False).frame.head(40)
    problem = dl.Problem.from_table(pilot, "target", intercept="bias", standardize=columns != "raw")
    plan = dl.advise(problem, optimizer=dl.SGD(batch, momentum=0.9), steps=STEPS)
    promised, reached = printed_row(columns, batch)
    assert plan.excess_error == pytest.approx(promised, abs=0.06)
    for drop_last, (mean, margin) in zip((True, False), reached[1:], strict=True):
        errors = excess_errors(problem, plan, batch, drop_last)
        assert abs(errors.mean() - mean) < 4 * np.hypot(errors.std() / RUNS**0.5, margin)
