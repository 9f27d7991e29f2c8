"""The random numbers that a seed stands for. They are the same in every release.

Each block of 64 seeds has one SFC64 generator for each purpose. Its 64-bit outputs are cut into
32-bit words, low half first, and dealt round the 64 seeds in turn.
"""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from droplab.plumbing.arguments import Array, Integers

Words = NDArray[np.uint32]
BLOCK = 64
_REPLACED_AT_ONCE = np.random.SeedSequence(0)  # a generator cannot be made without some seed


def initial_states(purpose: str, blocks: Integers) -> NDArray[np.uint64]:
    """SFC64's four state words for each block: a hash of the purpose and the block's number."""
    names = (f"droplab/{purpose}/{block}".encode() for block in blocks.tolist())
    digests = b"".join(blake2b(name, digest_size=32).digest() for name in names)
    return np.frombuffer(digests, "<u8").reshape(-1, 4).astype(np.uint64)


class Stream:
    """The words of some seeds for one purpose, read in order."""

    def __init__(self, purpose: str, seeds: Integers) -> None:
        self._size = len(seeds)
        self._readers = []
        firsts = np.flatnonzero(np.diff(seeds // BLOCK, prepend=-1))
        states = initial_states(purpose, seeds[firsts] // BLOCK)
        for first, end, state in zip(firsts, [*firsts[1:], len(seeds)], states, strict=True):
            bits = np.random.SFC64(_REPLACED_AT_ONCE)
            bits.state = {**bits.state, "state": {"state": state}}
            lanes = seeds[first:end] % BLOCK
            whole = lanes.tolist() == list(range(BLOCK))
            self._readers.append((bits, slice(first, end), slice(None) if whole else lanes))

    def read(self, count: int) -> Words:
        """The next `count` words of each seed, of shape (count, seed)."""
        words = np.empty((count, self._size), np.uint32)
        for first in range(0, count, 4096):  # in pieces, since one seed may cost a whole block
            piece = words[first : first + 4096]
            for bits, columns, lanes in self._readers:
                raw = bits.random_raw(len(piece) * BLOCK // 2).astype("<u8", copy=False)
                piece[:, columns] = raw.view("<u4").reshape(-1, BLOCK)[:, lanes]
        return words


def largest_kept(p: Array) -> Words:
    """The largest word w whose uniform u = w / 2³² is below p."""
    return (np.ceil(p * 2.0**32) - 1).astype(np.uint32)


def uniforms(words: Words) -> Array:
    """Numbers strictly between 0 and 1, for an inverse distribution function."""
    values: Array = np.add(words, 0.5)
    values /= 2.0**32
    return values


def below(words: Words, bound: int | Words) -> Words:
    """⌊bound · w / 2³²⌋: whole numbers from 0 to `bound` − 1, each as likely to within 2⁻³²."""
    products = np.multiply(words, np.asarray(bound, np.uint64))
    products >>= 32
    return products.astype(np.uint32)


def noise(seeds: Integers, n: int) -> Array:
    """Each seed's standard normal noise, of shape (seed, row)."""
    values = uniforms(Stream("noise", np.asarray(seeds)).read(n))
    return ndtri(values, out=values).T
