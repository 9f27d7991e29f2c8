"""The advice as scripts for other libraries, each from the reader's table to a trained model."""

from dataclasses import dataclass

import xarray as xr

import droplab as dl
from droplab.widgets.explorers.your_data.table_choice import TableChoice
from droplab.widgets.machinery import script

_NO_GAIN = "# This dropout shows no gain. For a script without it, set the explorer's p to 1.\n"


@dataclass(frozen=True)
class Run:
    """The one advised run, which every script describes."""

    n: int
    d: int  #: the features, without a bias
    has_bias: bool
    p: float
    rate: float
    lr: float
    steps: int
    momentum: float
    batch: int
    in_epochs: bool  #: or else each batch is drawn afresh
    drop_last: bool
    shares_masks: bool

    @classmethod
    def advised(cls, problem: dl.Problem, advice: xr.Dataset, sgd: dl.SGD) -> "Run":
        return cls(
            n=problem.n,
            d=problem.d - 1 if problem.has_bias else problem.d,
            has_bias=problem.has_bias,
            p=advice.p.item(),
            rate=advice.rate.item(),
            lr=advice.lr.item(),
            steps=advice.steps.item(),
            momentum=float(sgd.momentum),  # Keras refuses a whole number
            batch=sgd.batch or problem.n,
            in_epochs=sgd.sampling == "epochs",
            drop_last=sgd.drop_last,
            shares_masks=advice.attrs["scheme"] == "shared",
        )

    @property
    def design(self) -> str:
        """Code for the features alone, since each library has a bias of its own."""
        return "problem.X[:, :-1]" if self.has_bias else "problem.X"


@dataclass(frozen=True)
class Training:
    """A library's part of a script, which goes from `problem` to `weights`, with any bias last."""

    imports: str
    lines: str


def pytorch(run: Run) -> Training:
    imports = """\
from itertools import chain, islice, repeat
import torch
from torch.utils.data import DataLoader, TensorDataset"""
    if run.in_epochs:
        batches = "chain.from_iterable(repeat(loader))"
    else:  # a fresh batch is the first of a new epoch
        batches = "(next(iter(loader)) for _ in repeat(None))"
    dropped = f"rows * dropout(torch.ones(1, {run.d}))" if run.shares_masks else "dropout(rows)"
    lines = f"""\
X, y = torch.tensor({run.design}).float(), torch.tensor(problem.y).float()
loader = DataLoader(TensorDataset(X, y), {run.batch}, shuffle=True, drop_last={run.drop_last})
dropout, layer = torch.nn.Dropout({run.rate:g}), torch.nn.Linear({run.d}, 1, bias={run.has_bias})
for parameter in layer.parameters():
    torch.nn.init.zeros_(parameter)  # the advice is for a start at zero
optimizer = torch.optim.SGD(layer.parameters(), lr={run.lr!r}, momentum={run.momentum:g})
for rows, responses in islice({batches}, {run.steps}):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(layer({dropped})[:, 0], responses).backward()
    optimizer.step()
weights = torch.cat([parameter.detach().ravel() for parameter in layer.parameters()]).numpy()"""
    return Training(imports, lines)


def keras(run: Run) -> Training:
    batch = run.batch
    if not run.in_epochs:  # a fresh batch is the first of a new epoch
        dealt = batch
    elif run.drop_last:
        dealt = run.n - run.n % batch
    else:
        dealt = run.n
    mask_shape = f", noise_shape=(1, {run.d})" if run.shares_masks else ""
    lines = f"""\
X, y = {run.design}.astype("float32"), problem.y[:, None].astype("float32")
dropout = keras.layers.Dropout({run.rate:g}{mask_shape})
layer = keras.layers.Dense(1, use_bias={run.has_bias}, kernel_initializer="zeros")
model = keras.Sequential([keras.Input(({run.d},)), dropout, layer])
model.compile(keras.optimizers.SGD({run.lr!r}, momentum={run.momentum}), loss="mse")
# model.fit counts whole epochs and not steps, so the rows are dealt here.
orders = (np.random.permutation({run.n})[:{dealt}] for _ in count())
deals = (order[first : first + {batch}] for order in orders for first in range(0, {dealt}, {batch}))
for rows in islice(deals, {run.steps}):
    model.train_on_batch(X[rows], y[rows])
weights = np.concatenate([part.ravel() for part in layer.get_weights()])"""
    return Training("from itertools import count, islice\nimport keras", lines)


def scikit_learn(run: Run) -> Training:
    """Dropout's target is a ridge fit on columns whose mean square is 1."""
    if run.p < 1:
        estimator = "Ridge"
        penalty = f"alpha={run.n * (1 - run.p) / run.p:.6g}"
    else:
        estimator = "LinearRegression"
        penalty = ""
    weights = "model.coef_ / size"
    if run.has_bias:
        weights = f"np.append({weights}, model.intercept_)"
    lines = f"""\
# No steps: this is the fit that the advised run aims at. A penalty goes by a column's mean square.
X, y = {run.design}, problem.y
size = np.sqrt(np.mean(X**2, axis=0))
model = {estimator}({penalty}).fit(X / size, y)
weights = {weights}"""
    return Training(f"from sklearn.linear_model import {estimator}", lines)


LIBRARIES = {"PyTorch": pytorch, "Keras": keras, "scikit-learn": scikit_learn}


def snippets(table: TableChoice, advice: xr.Dataset, sgd: dl.SGD) -> dict[str, str]:
    """A script for each library: read the table, train, and give the fit in the table's units."""
    run = Run.advised(table.problem, advice, sgd)
    verdict = _NO_GAIN if run.p < 1 and not advice.dropout_helps else ""
    scripts = {}
    for library, write in LIBRARIES.items():
        training = write(run)
        body = script.assemble([], [table.code], [training.lines, _in_table_units(run)])
        scripts[library] = f"{verdict}{training.imports}\n{body}"
    return scripts


def _in_table_units(run: Run) -> str:
    offset = "weights[-1]" if run.has_bias else "problem.y_offset"
    return f"""
# In the table's own units, a row's prediction is intercept + row @ coef.
coef = weights[:{run.d}] / problem.x_scale[:{run.d}]
intercept = float({offset} - problem.x_offset[:{run.d}] @ coef)
intercept, dict(zip(problem.features, coef.tolist()))"""
