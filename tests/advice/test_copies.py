"""Which rows leave together when a problem names no groups."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from refits import repeated_noise, sparse_relu
from sklearn.datasets import load_digits

import droplab as dl
from droplab.advice.copies import copies

pytestmark = pytest.mark.filterwarnings("error")


def error(X, y, groups=None, intercept="centre", p=0.9):
    problem = dl.Problem(X, y, intercept=intercept, groups=groups)
    return dl.cross_validate(problem, p).loo_error.item()


def tables_with_copies():
    """X, y, and which rows are copies of each other."""
    rng = np.random.default_rng(1)
    for times, jitter, shape in [
        (2, 0, (8, 16)),
        (11, 0, (30, 60)),
        (11, 0.01, (30, 60)),
        (3, 0.03, (30, 60)),
        (3, 0, (18, 12)),
        (5, 0, (100, 20)),
        (40, 0, (20, 3)),
    ]:
        X, y = repeated_noise(times, jitter, shape)
        sets = np.tile(range(shape[0]), times)
        yield pytest.param(X, y, sets, id=f"{shape} {times} times, jitter {jitter}")

    X, y = repeated_noise(5, shape=(40, 20))
    yield pytest.param(X > 0, y, np.arange(200) % 40, id="flags five times")

    X, y = repeated_noise(2)
    pairs = np.arange(60) % 30
    yield pytest.param(X[:35], y[:35], pairs[:35], id="five duplicates")
    yield pytest.param(X > 0, y, pairs, id="flags twice")
    yield pytest.param(X, np.r_[y[:30], np.float32(y[30:])], pairs, id="half through float32")
    edited = np.arange(60) < 4
    sets = np.where(edited, np.arange(30, 90), pairs)
    yield pytest.param(X, y + edited, sets, id="four responses edited")

    X, y = sparse_relu()
    rows = np.arange(400) % 200
    jitter = rng.normal(0, 0.001, X[rows].shape)
    yield pytest.param(X[rows] + jitter, y[rows], rows, id="sparse rows")

    X, y = repeated_noise(1, shape=(150, 40))
    shift = rng.choice([-0.4, 0.4], X.shape)
    chained = np.vstack([X - shift, X + shift, X])  # the outer two are 0.8 apart
    yield pytest.param(chained, np.tile(y, 3), np.arange(450) % 150, id="through a third row")


@pytest.mark.parametrize("intercept", ["centre", "bias"])
@pytest.mark.parametrize(("X", "y", "sets"), list(tables_with_copies()))
def test_copies_leave_together_in_any_order_and_with_a_warning(X, y, sets, intercept):
    note = rf"{sets.max() + 1} of the {len(y)} rows.*copies.*groups=range\({len(y)}\)"
    order = np.random.default_rng(0).permutation(len(y))
    with pytest.warns(UserWarning, match=note):
        found = error(X[order], y[order], intercept=intercept)
    assert found == pytest.approx(error(X, y, sets, intercept), rel=1e-9)
    assert found > error(X, y, range(len(y)), intercept)


def test_embeddings_that_come_again_reworded_have_the_error_of_their_true_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 384))
    y = np.tile(X[:, 0] + rng.normal(size=300), 2)
    X = np.vstack([X, X + 0.3 * rng.normal(size=X.shape)])
    with pytest.warns(UserWarning, match="300 of the 600 rows"):
        found = error(X, y)
    assert found == pytest.approx(error(X, y, np.arange(600) % 300))
    assert found > 3 * error(X, y, range(600))


def noise_with_copies():
    yield repeated_noise(2)
    X, y = repeated_noise(2)
    y[0] += 1
    yield X, y
    yield repeated_noise(5, shape=(100, 20))
    X, y = repeated_noise(5, shape=(40, 20))
    yield X > 0, y


@pytest.mark.parametrize(("X", "y"), list(noise_with_copies()))
def test_copies_do_not_make_noise_look_predictable(X, y):
    with pytest.warns(UserWarning, match="copies"):
        advice = dl.advise(dl.Problem(X, y, intercept="centre"), steps=10)
    assert f"{len(set(y))} of the {len(y)} rows" in advice.summary
    assert "Nothing here predicts better than the mean" in advice.summary


def tables_without_copies():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(500, 2))
    yield pytest.param(flags, flags.sum(axis=1) + rng.normal(size=500) > 1, id="two flags")

    for count, times in [(4, 100), (12, 10)]:
        levels = np.arange(count * times) % count
        yield pytest.param(np.eye(count)[levels, 1:], levels**2, id=f"{count} levels fix y")
    levels = np.r_[np.zeros(24, int), np.arange(24) % 12 + 1]
    yield pytest.param(np.eye(13)[levels], levels**2, id="one level holds half the rows")
    levels = np.arange(120) % 12
    yield pytest.param(np.eye(12)[levels], rng.integers(2, size=120), id="levels, y 0 or 1")
    levels = np.arange(75) % 25
    yield pytest.param(np.eye(25)[levels], levels + rng.normal(0, 0.01, 75), id="precise levels")

    corners = np.tile(list(product([-1, 1], repeat=3)), (4, 1))
    yield pytest.param(corners, rng.random(32) < 0.2, id="a replicated design")
    heat = np.repeat([150, 170, 190, 220], 10)
    times = np.minimum(rng.exponential(40, 40), 5) * (250 - heat)
    yield pytest.param(heat, times, id="failure times, most of them cut off")

    x = rng.uniform(-9, -3, 82)
    y = (np.tanh(x + 6) + rng.normal(0, 0.003, 82)).round(4)
    yield pytest.param((x[:, None] / 6 + 1) ** np.arange(1, 11), y, id="a precise curve")
    doses = np.repeat(2.0 ** np.arange(12), 7)
    readings = (doses[:, None] + rng.normal(0, 2, (84, 8))).round()
    yield pytest.param(readings[:, 1:], readings[:, 0], id="a dilution series")

    yield pytest.param(*without_constant_columns(*load_digits(return_X_y=True)), id="digits")
    varieties = np.arange(150) % 15
    spectra = rng.normal(size=(15, 200))[varieties] + rng.normal(0, 0.25 / 2**0.5, (150, 200))
    yield pytest.param(spectra, varieties % 2, id="spectra of varieties")

    X, y = repeated_noise(3, shape=(70, 60))
    yield pytest.param(X, y + rng.normal(0, 0.1, 210), id="responses that differ a little")
    X, y = repeated_noise(2)
    yield pytest.param(X[:32], y[:32], id="too few to matter")


def without_constant_columns(X, y):
    return X[:, X.std(axis=0) > 0], y


@pytest.mark.parametrize(("X", "y"), list(tables_without_copies()))
def test_other_rows_leave_one_at_a_time_and_without_a_warning(X, y):
    assert error(X, y) == error(X, y, range(len(y)))


def test_the_distances_are_never_all_held():
    n = 4500
    problem = dl.Problem(*repeated_noise(2, jitter=0.2, shape=(n // 2, 150)))
    tracemalloc.start()
    sets = copies(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sets.max() + 1 == n // 2
    assert peak < 8 * n**2 / 2
