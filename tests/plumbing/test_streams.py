from hashlib import blake2b

import numpy as np
import pytest
from scipy import stats

from droplab.plumbing.streams import Pool, Stream, largest_kept, noise

SEEDS = np.array([0, 1, 64, 2**62 + 5])
PINNED = {
    "noise": [
        [2913361566, 4001454099, 2660630535, 1757569994],
        [271732212, 3781000514, 3832978750, 1515380923],
    ],
    "shared masks": [
        [3428576929, 1058743873, 4116578534, 2486704231],
        [223311507, 2850425420, 1075776727, 481633049],
    ],
    "per-row masks": [
        [1894920633, 3999628423, 1599326636, 3426588455],
        [118161919, 338512575, 296803826, 373404961],
    ],
    "batches": [
        [3018541862, 1594654551, 2641965107, 2623106217],
        [2331427944, 1171227209, 1965208482, 4212977470],
    ],
}


def documented_words(purpose, seed, count):
    """The recipe of docs/sweeps.md in Python integers, which have no byte order."""
    digest = blake2b(f"droplab/{purpose}/{seed // 64}".encode(), digest_size=32).digest()
    a, b, c, counter = (int.from_bytes(digest[i : i + 8], "little") for i in range(0, 32, 8))
    words = []
    for _ in range(32 * count):
        output = (a + b + counter) % 2**64
        a, b, c = b ^ (b >> 11), 9 * c % 2**64, ((c << 24 | c >> 40) + output) % 2**64
        counter += 1
        words += [output % 2**32, output >> 32]
    return words[seed % 64 :: 64]


@pytest.mark.parametrize("purpose", PINNED)
def test_words_never_change(purpose):
    assert Stream(purpose, SEEDS).read(2).tolist() == PINNED[purpose]


def test_noise_never_changes():
    pinned = [[0.4630056705206698, -1.527908844819513], [-1.29525713258188, -0.5285131280830123]]
    np.testing.assert_allclose(noise(np.array([0, 100]), 2), pinned, rtol=1e-14)


@pytest.mark.parametrize("seed", [0, 63, 64, 2**62 + 5])
def test_words_follow_the_documented_recipe(seed):
    words = Stream("shared masks", np.array([seed])).read(5)
    assert words[:, 0].tolist() == documented_words("shared masks", seed, 5)


def test_words_depend_neither_on_other_seeds_nor_on_how_they_are_read():
    seeds = np.array([130, 7, 64, 3, 129])
    stream = Stream("noise", seeds)
    pieces = np.vstack([stream.read(count) for count in (1, 4999, 3)])
    np.testing.assert_array_equal(pieces, Stream("noise", np.arange(200)).read(5003)[:, seeds])


def test_a_pool_holds_the_words_of_a_whole_block_in_order():
    words = Stream("noise", np.arange(64, 128)).read(2).ravel()
    pool = Pool("noise", 70)
    np.testing.assert_array_equal(pool.read(5), words[:5])
    np.testing.assert_array_equal(pool.read(100), words[6:106])


def test_a_word_is_kept_exactly_when_its_uniform_is_below_p():
    p = np.array([1.0, 0.25, 0.25 + 2.0**-40, 5e-324])
    assert largest_kept(p).tolist() == [2**32 - 1, 2**30 - 1, 2**30, 0]


def test_noise_is_normal_and_independent():
    draws = noise(np.arange(130), 4000)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    users_own = np.random.default_rng(0).standard_normal(4000)
    masks = Stream("shared masks", np.array([0])).read(4000).T
    correlations = np.corrcoef(np.vstack([draws, users_own, masks])) - np.eye(132)
    assert abs(correlations).max() < 5 / np.sqrt(4000)
