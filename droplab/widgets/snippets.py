"""The advice as code for other libraries."""

import xarray as xr


def snippets(advice: xr.Dataset) -> dict[str, str]:
    """Code for each library that fits standardised `X` and centred `y` as advised."""
    n, d, shared = advice.attrs["n"], advice.attrs["d"], advice.attrs["scheme"] == "shared"
    p, rate, lr, steps = (advice[name].item() for name in ("p", "rate", "lr", "steps"))
    dropped = f"X * dropout(torch.ones(1, {d}))" if shared else "dropout(X)"
    shape, penalty = f", noise_shape=(1, {d})" * shared, n * (1 - p) / p
    return {
        "PyTorch": f"""\
dropout, layer = torch.nn.Dropout({rate:g}), torch.nn.Linear({d}, 1, bias=False)
torch.nn.init.zeros_(layer.weight)
optimizer = torch.optim.SGD(layer.parameters(), lr={lr:.6g})
for _ in range({steps}):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(layer({dropped})[:, 0], y).backward()
    optimizer.step()""",
        "Keras": f"""\
layer = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
model = keras.Sequential([keras.layers.Dropout({rate:g}{shape}), layer])
model.compile(keras.optimizers.SGD({lr:.6g}), loss="mse")
model.fit(X, y, batch_size={n}, epochs={steps}, verbose=0)""",
        "scikit-learn": f"model = sklearn.linear_model.Ridge(alpha={penalty:.6g}).fit(X, y)",
    }
