"""Chapter 9 prints a PyTorch loop, and a table of what it reaches. Here those very lines run."""

import re
from itertools import chain, islice, repeat

import nbformat
import numpy as np
import pytest
from run_notebooks import BOOK
from sklearn.datasets import load_diabetes

import droplab as dl
from droplab import widgets

torch = pytest.importorskip("torch")
CELLS = nbformat.read(BOOK / "09-your-own-data.ipynb", 4).cells
WRITTEN = "".join(cell.source for cell in CELLS)
(LOOP,) = re.findall(r"```python\n(.*?)```", WRITTEN, re.DOTALL)
PRINTED = "".join(output.get("text", "") for cell in CELLS for output in cell.get("outputs", []))
EARLY = load_diabetes(as_frame=True, scaled=False).frame[:40]
PILOT = dl.Problem.from_table(EARLY, "target", intercept="bias")
RUNS = 30


def trained_weights(problems, rate, **setting):
    """A row for each output, with the bias last."""
    X, Y = problems[0].X[:, :-1], np.column_stack([each.y for each in problems])
    layer, data = torch.nn.Linear(X.shape[1], Y.shape[1]), torch.utils.data
    loop, y = (LOOP, Y[:, 0]) if len(problems) == 1 else (LOOP.replace("[:, 0]", ""), Y)
    names = {"torch": torch, "chain": chain, "islice": islice, "repeat": repeat}
    names |= {"DataLoader": data.DataLoader, "TensorDataset": data.TensorDataset}
    names |= {"X": torch.tensor(X).float(), "y": torch.tensor(y).float()}
    names |= {"layer": layer, "dropout": torch.nn.Dropout(rate)}
    exec(loop, names | setting | {"mse_loss": torch.nn.functional.mse_loss})
    return np.c_[layer.weight.detach().numpy(), layer.bias.detach().numpy()]


def excess_errors(problems, rate, runs=RUNS, **setting):
    """Of each run, summed over the outputs."""
    torch.manual_seed(0)
    weights = [trained_weights(problems, rate, batch=32, steps=300, **setting) for _ in range(runs)]
    targets = [dl.estimators(each, 1 - rate).weights.values for each in problems]
    gaps = np.subtract(weights, targets) @ problems[0].X.T
    return (gaps**2).mean(axis=2).sum(axis=1)


def test_the_printed_loop_starts_at_zero():
    assert not trained_weights([PILOT], 0.1, batch=32, drop_last=True, lr=0.1, steps=0).any()


@pytest.mark.parametrize("drop_last", [True, False])
def test_the_printed_loop_reaches_what_the_chapter_promises(drop_last):
    (rate,) = set(map(float, re.findall(r"At dropout rate (\S+)", PRINTED)))
    (row,) = re.findall(rf" 32 +drop_last={drop_last} +(\S+) +(\S+)", PRINTED)
    lr, promised = map(float, row)
    errors = excess_errors([PILOT], rate, drop_last=drop_last, lr=lr)
    assert abs(errors.mean() - promised) < 4 * errors.std() / RUNS**0.5


def test_a_head_with_three_outputs_reaches_what_the_exercise_promises():
    outputs = EARLY[["target", "bp", "s6"]]
    table = EARLY.assign(**(outputs - outputs.mean()) / outputs.std())
    tables = {y: table.drop(columns=outputs.columns.drop(y)) for y in outputs}
    heads = [dl.Problem.from_table(each, y, intercept="bias") for y, each in tables.items()]
    (answer,) = re.findall(r"rate (\S+) and learning rate (\S+), for a .* of (\S+)\.", WRITTEN)
    rate, lr, promised = map(float, answer)
    errors = excess_errors(heads, rate, drop_last=True, lr=lr)
    assert abs(errors.mean() - promised) < 4 * errors.std() / RUNS**0.5
    without_the_factor = excess_errors(heads, rate, runs=2, drop_last=True, lr=lr / 3)
    assert without_the_factor.min() > 10 * promised


def test_the_explorer_opens_on_the_loop_that_the_chapter_checks_its_steps_with():
    pilot = dl.Problem.from_table(EARLY, "target")
    advice = dl.advise(pilot, optimizer=dl.SGD(32, momentum=0.9, sampling="epochs"), steps=1000)
    shown = widgets.your_data(pilot).dataset
    assert np.allclose([shown.p, shown.excess_error], [advice.p, advice.excess_error])
