"""The advice as scripts for other libraries, each from the reader's table to a trained model."""

import xarray as xr

import droplab as dl
from droplab.widgets.explorers.your_data.table_choice import TableChoice
from droplab.widgets.machinery import script

LIBRARIES = ("PyTorch", "Keras", "scikit-learn")
_NO_GAIN = "# This dropout shows no gain. For a script without it, set the explorer's p to 1.\n"


def snippets(table: TableChoice, advice: xr.Dataset, sgd: dl.SGD) -> dict[str, str]:
    problem = table.problem
    n, bias, d = problem.n, problem.has_bias, problem.d - problem.has_bias
    p, rate, lr, steps = (advice[name].item() for name in ("p", "rate", "lr", "steps"))
    verdict = _NO_GAIN if p < 1 and not advice.dropout_helps else ""
    batch, shared = sgd.batch or n, advice.attrs["scheme"] == "shared"
    X = "problem.X[:, :-1]" if bias else "problem.X"
    if sgd.sampling == "epochs":
        dealt = n - n % batch if sgd.drop_last else n
        batches = "chain.from_iterable(repeat(loader))"
    else:  # a fresh batch is the first of a new epoch
        dealt, batches = batch, "(next(iter(loader)) for _ in repeat(None))"
    dropped = f"rows * dropout(torch.ones(1, {d}))" if shared else "dropout(rows)"
    pytorch = f"""\
X, y = torch.tensor({X}).float(), torch.tensor(problem.y).float()
loader = DataLoader(TensorDataset(X, y), {batch}, shuffle=True, drop_last={sgd.drop_last})
dropout, layer = torch.nn.Dropout({rate:g}), torch.nn.Linear({d}, 1, bias={bias})
for parameter in layer.parameters():
    torch.nn.init.zeros_(parameter)  # the advice is for a start at zero
optimizer = torch.optim.SGD(layer.parameters(), lr={lr!r}, momentum={sgd.momentum:g})
for rows, responses in islice({batches}, {steps}):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(layer({dropped})[:, 0], responses).backward()
    optimizer.step()
weights = torch.cat([parameter.detach().ravel() for parameter in layer.parameters()]).numpy()"""
    keras = f"""\
X, y = {X}.astype("float32"), problem.y[:, None].astype("float32")
dropout = keras.layers.Dropout({rate:g}{f", noise_shape=(1, {d})" if shared else ""})
layer = keras.layers.Dense(1, use_bias={bias}, kernel_initializer="zeros")
model = keras.Sequential([keras.Input(({d},)), dropout, layer])
model.compile(keras.optimizers.SGD({lr!r}, momentum={float(sgd.momentum)}), loss="mse")
# model.fit counts whole epochs and not steps, so the rows are dealt here.
orders = (np.random.permutation({n})[:{dealt}] for _ in count())
deals = (order[first : first + {batch}] for order in orders for first in range(0, {dealt}, {batch}))
for rows in islice(deals, {steps}):
    model.train_on_batch(X[rows], y[rows])
weights = np.concatenate([part.ravel() for part in layer.get_weights()])"""
    estimator = "Ridge" if p < 1 else "LinearRegression"
    penalty = f"alpha={n * (1 - p) / p:.6g}" if p < 1 else ""
    sklearn = f"""\
# No steps: this is the fit that the advised run aims at. A penalty goes by a column's mean square.
X, y = {X}, problem.y
size = np.sqrt(np.mean(X**2, axis=0))
model = {estimator}({penalty}).fit(X / size, y)
weights = {"np.append(model.coef_ / size, model.intercept_)" if bias else "model.coef_ / size"}"""
    result = f"""
# In the table's own units, a row's prediction is intercept + row @ coef.
coef = weights[:{d}] / problem.x_scale[:{d}]
intercept = float({"weights[-1]" if bias else "problem.y_offset"} - problem.x_offset[:{d}] @ coef)
intercept, dict(zip(problem.features, coef.tolist()))"""
    imports = (
        "from itertools import chain, islice, repeat\nimport torch\n"
        "from torch.utils.data import DataLoader, TensorDataset",
        "from itertools import count, islice\nimport keras",
        f"from sklearn.linear_model import {estimator}",
    )
    return {
        library: f"{verdict}{head}\n{script.assemble([], [table.code], [body, result])}"
        for library, head, body in zip(LIBRARIES, imports, (pytorch, keras, sklearn), strict=True)
    }
