"""The cost of advice, as ratios from one run.

Run: python benchmarks/advice.py [TABLE TARGET]. A table, if given, is advised on in place of
simulated spectra.
"""

import sys

import numpy as np
from timing import report, seconds

import droplab as dl


def spectra():
    """60 smooth curves at 401 wavelengths, and a response that is linear in them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 401)).cumsum(axis=1) + 20 * rng.normal(size=(60, 1))
    y = X[:, 150] - X[:, 250] + rng.normal(size=60)
    return dl.Problem(X / X.std(axis=0), y, intercept="centre")


def embeddings(n=3000):
    base = dl.examples.correlated(n, 384, 0.5, sigma=10, observed=True)
    return dl.Problem(base.X, base.y, intercept="bias")


def sparse_embeddings():
    """ReLU features, of which the later ones lie mostly in one row."""
    rng = np.random.default_rng(0)
    X = np.maximum(rng.normal(size=(3000, 384)) - np.linspace(0, 3.5, 384), 0)
    y = X[:, :10].sum(axis=1) + rng.normal(size=3000)
    return dl.Problem(X[:, X.any(axis=0)], y, intercept="bias")


def cold(load, repeats, **options):
    """Seconds of advice on a fresh copy of the problem, so that nothing comes from a cache."""
    copies = [load() for _ in range(repeats)]
    return seconds(lambda: dl.advise(copies.pop(), **options), repeats)


def product(d):
    square = np.random.default_rng(0).standard_normal((d, d))
    return seconds(lambda: square @ square, 30)


def on_a_wide_table(name, load):
    unit = product(load().d)
    report(f"advise on {name}: matrix products", cold(load, 3, progress=False) / unit, "< 2000")
    cost = cold(load, 3, optimizer=dl.SGD(32, 0.9), steps=1000, progress=False) / unit
    report(f"advise on {name} with SGD(32, 0.9), 1,000 steps: matrix products", cost)


def ten_epochs():
    """The loop that a DataLoader runs by default. It shows its progress bar."""
    loop = dl.SGD(32, 0.9, sampling="epochs", drop_last=False)
    epochs = cold(embeddings, 1, optimizer=loop, steps=940)
    fresh = cold(embeddings, 1, optimizer=dl.SGD(32, 0.9), steps=940, progress=False)
    report("3,000 × 384, ten epochs: seconds", epochs)
    report("  over the advice for fresh batches", epochs / fresh, "< 1")
    sparse = cold(sparse_embeddings, 1, optimizer=loop, steps=940)
    report("  with sparse features, over dense ones", sparse / epochs, "about 1")


def few_embeddings():
    """Most of this advice is simulation: five sets of 4 or 16 runs."""
    loop = dl.SGD(32, 0.9, sampling="epochs", drop_last=False)
    options = {"optimizer": loop, "scheme": "per_row", "progress": False}
    advice = cold(lambda: embeddings(200), 2, steps=1000, **options)
    runs = seconds(lambda: dl.simulate(embeddings(200), 0.8, 0.01, [1000], 16, **options), 2)
    report("200 × 384, epochs, 1,000 steps: seconds", advice)
    report("  over simulate's time for one set of 16 runs", advice / runs, "< 1.5")


if __name__ == "__main__":
    if sys.argv[1:]:
        on_a_wide_table("the table", lambda: dl.Problem.from_table(*sys.argv[1:3]))
    else:
        on_a_wide_table("spectra", spectra)
    few_embeddings()
    ten_epochs()
