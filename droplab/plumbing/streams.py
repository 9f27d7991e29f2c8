"""The random numbers that a seed stands for. They are the same in every release.

Each block of 64 seeds has one SFC64 generator for each purpose. Its 64-bit outputs are cut into
32-bit words, low half first, and dealt round the 64 seeds in turn.
"""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from droplab.plumbing.arguments import Array, Integers

Words = NDArray[np.uint32]
BLOCK = 64
WORDS_AT_ONCE = 4096  #: for each seed; few, since one seed costs the words of its whole block
_REPLACED_AT_ONCE = np.random.SeedSequence(0)  # a generator cannot be made without some seed


def initial_states(purpose: str, blocks: Integers) -> NDArray[np.uint64]:
    """SFC64's four state words for each block: a hash of the purpose and the block's number."""
    names = (f"droplab/{purpose}/{block}".encode() for block in blocks.tolist())
    digests = b"".join(blake2b(name, digest_size=32).digest() for name in names)
    return np.frombuffer(digests, "<u8").reshape(-1, 4).astype(np.uint64)


def _generator(state: NDArray[np.uint64]) -> np.random.SFC64:
    bits = np.random.SFC64(_REPLACED_AT_ONCE)
    bits.state = {**bits.state, "state": {"state": state}}
    return bits


def _words(bits: np.random.SFC64, outputs: int) -> Words:
    """Two from each output, in the same order on any processor."""
    return bits.random_raw(outputs).astype("<u8", copy=False).view("<u4")


class _Reader(NamedTuple):
    """For a run of seeds that lie in one block."""

    bits: np.random.SFC64
    columns: slice  #: their places among the stream's seeds
    lanes: Integers | slice  #: their places in the block


class Stream:
    """The words of some seeds for one purpose, read in order."""

    def __init__(self, purpose: str, seeds: Integers) -> None:
        self._size = len(seeds)
        self._readers = []
        firsts = np.flatnonzero(np.diff(seeds // BLOCK, prepend=-1))
        ends = [*firsts[1:], len(seeds)]
        states = initial_states(purpose, seeds[firsts] // BLOCK)
        for first, end, state in zip(firsts, ends, states, strict=True):
            lanes = seeds[first:end] % BLOCK
            reader = _Reader(_generator(state), slice(first, end), lanes)
            if lanes.tolist() == list(range(BLOCK)):
                reader = reader._replace(lanes=slice(None))  # which spares a copy
            self._readers.append(reader)

    def read(self, count: int) -> Words:
        """The next `count` words of each seed, of shape (count, seed)."""
        words = np.empty((count, self._size), np.uint32)
        for first in range(0, count, WORDS_AT_ONCE):
            piece = words[first : first + WORDS_AT_ONCE]
            for bits, columns, lanes in self._readers:
                dealt = _words(bits, len(piece) * BLOCK // 2).reshape(-1, BLOCK)
                piece[:, columns] = dealt[:, lanes]
        return words


class Pool:
    """All the words of one seed's block, for runs that need not each have words of their own."""

    def __init__(self, purpose: str, seed: int) -> None:
        (state,) = initial_states(purpose, np.array([seed // BLOCK]))
        self._bits = _generator(state)

    def read(self, count: int) -> Words:
        """The next `count` words. An odd count skips one more."""
        return _words(self._bits, (count + 1) // 2)[:count]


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
