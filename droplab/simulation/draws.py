"""Turn random words into the rows and masks that a step sees. Seeds run along the last axis."""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Flags, Integers
from droplab.plumbing.streams import Stream, Words, below, largest_kept
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.regression import Rows


class Masks:
    """The masks of some seeds, read in order."""

    def __init__(self, ensemble: Ensemble, seeds: Integers) -> None:
        self._ensemble = ensemble
        self._stream = Stream(self.purpose(ensemble), seeds)

    @staticmethod
    def purpose(ensemble: Ensemble) -> str:
        return "per-row masks" if ensemble.per_row else "shared masks"

    def read(self, count: int, shape: tuple[int, ...]) -> np.ndarray:
        """The next `count` masks of this shape, as (count, p, *shape, seed)."""
        ensemble = self._ensemble
        words = self._stream.read(count * prod(shape)).reshape(count, 1, *shape, -1)
        p = np.expand_dims(ensemble.p, tuple(range(1, len(shape) + 2)))  # before `shape` and seed
        masks: np.ndarray
        if ensemble.quantiles:
            masks = np.sqrt(p * (1 - p)) * ensemble.quantiles(words)
            masks += p
        else:
            masks = (words <= largest_kept(p)).astype(ensemble.mask_dtype, copy=False)
        if ensemble.regression.has_bias:
            masks[..., -1:, :] = p
        return masks


class Batches:
    """The row numbers of some seeds' batches, read in order."""

    def __init__(self, ensemble: Ensemble, seeds: Integers) -> None:
        self._stream = Stream("batches", seeds)
        self._sampling = ensemble.training.optimizer.sampling
        self._n = ensemble.regression.n
        self._size = ensemble.rows_visited
        self._seeds = len(seeds)
        self._in_an_epoch = self._n // self._size
        if ensemble.has_short_batch:
            self._in_an_epoch += 1
        #: Batches of epochs that have been dealt, but not yet read.
        self._waiting = np.empty((0, self._size, self._seeds), np.int32)

    def read(self, count: int) -> Rows:
        """The next `count` batches, as (count, row, seed). A short one is filled up with −1."""
        if self._sampling == "epochs":
            return self._from_epochs(count)
        words = self._stream.read(count * self._size).reshape(count, self._size, self._seeds)
        rows = below(words, self._n) if self._sampling == "replace" else _distinct(words, self._n)
        return rows.view(np.int32)

    def _from_epochs(self, count: int) -> Rows:
        missing = count - len(self._waiting)
        if missing > 0:
            dealt = self._deal(ceil(missing / self._in_an_epoch))
            self._waiting = np.concatenate([self._waiting, dealt])
        batches = self._waiting[:count]
        self._waiting = self._waiting[count:]
        return batches

    def _deal(self, epochs: int) -> Rows:
        """Each row gets a word, and an epoch takes the rows in the order of their words."""
        words = self._stream.read(epochs * self._n).reshape(epochs, self._n, self._seeds)
        places = self._in_an_epoch * self._size  # over n with a short batch, else perhaps under
        dealt = np.full((epochs, places, self._seeds), -1, np.int32)
        dealt[:, : self._n] = _sorted(words).places[..., :places].swapaxes(1, 2)
        return dealt.reshape(-1, self._size, self._seeds)


def _distinct(words: Words, n: int) -> Words:
    """Floyd's sample: place i draws a row up to n − b + i, and takes that last if its own is taken.

    A row is taken if an earlier place drew it, or had it as its last and fell back on it. Both are
    found for all places at once, with no array of length n.
    """
    first_last = n - words.shape[1]
    last = np.arange(first_last, n, dtype=np.uint32)
    rows = below(words, last[:, None] + 1)
    falls_back = _drawn_before(rows)
    # These places drew a row that is some place's last. If that owner falls back, so must they.
    step, place, seed = np.unravel_index(np.flatnonzero(rows >= first_last), rows.shape)
    owner = rows[step, place, seed] - first_last
    while True:
        follows = falls_back[step, owner, seed] & ~falls_back[step, place, seed]
        if not follows.any():
            break
        falls_back[step[follows], place[follows], seed[follows]] = True
    np.copyto(rows, last[:, None], where=falls_back)
    return rows


def _drawn_before(rows: Words) -> Flags:
    """For each (step, place, seed), whether an earlier place holds the same row."""
    values, places = _sorted(rows)
    repeats = values[..., 1:] == values[..., :-1]
    step, seed, rank = np.unravel_index(np.flatnonzero(repeats), repeats.shape)
    drawn = np.zeros(rows.shape, bool)
    drawn[step, places[step, seed, rank + 1], seed] = True
    return drawn


class _Sorted(NamedTuple):
    """Each is (count, seed, rank)."""

    values: Words
    places: Words  #: where each value stood


def _sorted(words: Words) -> _Sorted:
    """Sort (count, place, seed) along its places. Equal values keep their order.

    Each value and its place are sorted as one 64-bit number, with the value in the high half. That
    is several times faster than a stable argsort.
    """
    count, size, seeds = words.shape
    pairs = np.empty((count, seeds, size, 2), "<u4")
    pairs[..., 0] = np.arange(size)
    pairs[..., 1] = words.swapaxes(1, 2)
    pairs.view("<u8")[..., 0].sort()
    return _Sorted(values=pairs[..., 1], places=pairs[..., 0])
