"""Rows and masks follow the recipes of docs/sweeps.md, and have the laws that they should."""

from collections import Counter
from math import comb, perm

import numpy as np
import pytest
from scipy import stats

import droplab as dl
from droplab.plumbing.streams import Stream, uniforms
from droplab.simulation.quantiles import Quantiles
from droplab.training import MaskLaw

pytestmark = pytest.mark.filterwarnings("error")
PINNED_ROWS = {
    "subset": [[2, 0, 7, 6], [1, 5, 0, 9], [4, 0, 7, 8]],
    "replace": [[3, 0, 8, 6], [2, 6, 1, 9], [6, 0, 8, 8]],
    "epochs": [[1, 9, 6, 4], [0, 3, 8, 5], [3, 6, 5, 8]],
}


def drawn(n, steps, seeds, **options):
    problem = dl.examples.correlated(n, 2, 0.5)
    return dl.simulate(problem, 0.8, 1e-9, steps, seeds, keep_masks=True, **options).sel(
        step=slice(1, None)
    )


def rows(n, steps, seeds, batch, sampling):
    return drawn(n, steps, seeds, optimizer=dl.SGD(batch, sampling=sampling)).rows.values


def documented_batches(sampling, n, b, seed):
    stream = Stream("batches", np.array([seed]))
    while True:
        words = stream.read(n if sampling == "epochs" else b)[:, 0].tolist()
        if sampling == "epochs":
            order = sorted(range(n), key=words.__getitem__)
            yield from (order[first : first + b] for first in range(0, n - b + 1, b))
        elif sampling == "replace":
            yield [word * n >> 32 for word in words]
        else:
            batch = []
            for last, word in enumerate(words, n - b):
                row = word * (last + 1) >> 32
                batch.append(last if row in batch else row)
            yield batch


@pytest.mark.parametrize("sampling", PINNED_ROWS)
def test_rows_never_change(sampling):
    assert rows(10, 3, [100], 4, sampling)[:, 0].tolist() == PINNED_ROWS[sampling]


def test_masks_of_a_law_never_change():
    pinned = [[1.184108, 1.486465], [0.856426, 0.182488]]
    np.testing.assert_allclose(
        drawn(10, 2, [100], masks=stats.norm()).mask[:, 0], pinned, atol=1e-5
    )


@pytest.mark.parametrize("sampling", PINNED_ROWS)
@pytest.mark.parametrize(("n", "b"), [(2, 1), (7, 3), (40, 35), (40, 40), (70_000, 600)])
def test_rows_follow_the_documented_recipe(sampling, n, b):
    seeds = [130, 5]
    for seed, batches in zip(seeds, rows(n, 12, seeds, b, sampling).swapaxes(0, 1), strict=True):
        recipe = documented_batches(sampling, n, b, seed)
        assert batches.tolist() == [next(recipe) for _ in range(12)]


@pytest.mark.parametrize(
    ("sampling", "outcome", "outcomes"),
    [("subset", frozenset, comb(5, 3)), ("replace", tuple, 5**3), ("epochs", tuple, perm(5, 3))],
)
def test_every_batch_is_equally_likely(sampling, outcome, outcomes):
    counts = Counter(map(outcome, rows(5, 100, 128, 3, sampling).reshape(-1, 3).tolist()))
    assert len(counts) == outcomes and stats.chisquare([*counts.values()]).pvalue > 1e-3


def test_an_epoch_shows_no_row_twice():
    epochs = rows(11, 12, 5, 3, "epochs").swapaxes(0, 1).reshape(-1, 9)
    assert all(len(set(epoch)) == 9 for epoch in epochs) and len(np.unique(epochs, axis=0)) == 20


LAWS = {
    "normal": stats.norm(1e3, 1e-2),
    "heavy": stats.t(5),
    "skewed": stats.lognorm(1),
    "poles": stats.beta(0.5, 0.5),
    "gap": stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3]), density=False)(),
    "poisson": stats.poisson(3, loc=0.1),
    "smooth between its atoms": stats.yulesimon(11),
    "listed": stats.rv_discrete(values=([-1.5, 0.25, 2], [0.2, 0.5, 0.3]))(),
    "many atoms": stats.randint(0, 10**9),
    "slow to invert": stats.poisson(1e8),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_a_mask_is_the_laws_quantile_moved_to_the_mean_and_variance_of_dropout(law):
    mask = drawn(3, 500, [70], masks=law).mask.values.ravel()
    u = uniforms(Stream("shared masks", np.array([70])).read(1000)[:, 0])
    np.testing.assert_allclose(mask, 0.8 + 0.4 * (law.ppf(u) - law.mean()) / law.std(), atol=1e-5)


@pytest.mark.parametrize(
    ("newer", "frozen"),
    [
        (stats.Normal(mu=2), stats.norm()),
        (stats.Binomial(n=5, p=0.2), stats.binom(5, 0.2)),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2)),
        (stats.abs(stats.Normal()), stats.halfnorm()),
    ],
)
def test_scipys_newer_distributions_are_masks_too(newer, frozen):
    problem = dl.examples.two_features()
    for result in (
        lambda law: drawn(3, 50, [70], masks=law).mask,
        lambda law: dl.limit(problem, 0.8, 0.1, masks=law).excess_cov,
    ):
        np.testing.assert_allclose(result(newer), result(frozen), atol=1e-5)


def test_a_short_last_batch_takes_the_rest_of_the_epoch_and_the_first_mask_words():
    sgd = dl.SGD(4, sampling="epochs", drop_last=False)
    short = drawn(10, 6, [100], optimizer=sgd, scheme="per_row")
    batches = short.rows.values[:, 0].tolist()
    assert batches[:4] == [*PINNED_ROWS["epochs"][:2], batches[2], PINNED_ROWS["epochs"][2]]
    assert sorted(batches[2][:2]) == [2, 7] and batches[2][2:] == [-1, -1]
    whole = drawn(10, 6, [100], optimizer=dl.SGD(4, sampling="epochs"), scheme="per_row")
    np.testing.assert_array_equal(short.mask, whole.mask)
    with pytest.raises(ValueError, match="Pass sampling='epochs'"):
        dl.SGD(4, drop_last=False)


def test_the_furthest_words_reach_the_tails():
    words = np.array([0, 100, 10_000, 2**32 - 10_000, 2**32 - 1], np.uint32)
    np.testing.assert_allclose(
        Quantiles(MaskLaw.of(stats.norm()))(words), stats.norm.ppf(uniforms(words)), rtol=0.02
    )


def test_a_law_whose_quantiles_are_slow_is_never_asked_for_them():
    class Slow(type(stats.logistic)):
        def _ppf(self, u):
            raise AssertionError("this would take a root search for each draw")

    words = np.arange(1, 1000, dtype=np.uint32) * 2**22
    expected = stats.logistic.ppf(uniforms(words)) / stats.logistic.std()
    np.testing.assert_allclose(
        Quantiles(MaskLaw.of(Slow(name="slow")()))(words), expected, atol=1e-5
    )
