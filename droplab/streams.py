"""The random numbers that a seed stands for. They are the same in every release."""

import numpy as np
from scipy.special import ndtri

from droplab.arguments import Array, Integers


def noise(seeds: Integers, n: int) -> Array:
    """Each seed's standard normal noise, of shape (seed, row)."""
    rows = []
    for seed in seeds:
        bits = np.random.SFC64(np.random.SeedSequence(0x64726F70, spawn_key=(0, int(seed) // 64)))
        words = bits.random_raw(n * 32).view(np.uint32).reshape(n, 64)
        rows.append(ndtri((words[:, seed % 64] + 0.5) / 2**32))
    return np.array(rows)
