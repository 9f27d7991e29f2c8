"""Turn random words into the rows and masks that a step sees. Seeds run along the last axis."""

from math import ceil, prod

import numpy as np

from droplab.plumbing.arguments import Integers
from droplab.plumbing.streams import Stream, Words, below, largest_kept
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.regression import Rows


class Masks:
    """The masks of some seeds, read in order."""

    def __init__(self, ensemble: Ensemble, seeds: Integers) -> None:
        self._ensemble, self._stream = ensemble, Stream(self.purpose(ensemble), seeds)

    @staticmethod
    def purpose(ensemble: Ensemble) -> str:
        return "per-row masks" if ensemble.per_row else "shared masks"

    def read(self, count: int, shape: tuple[int, ...]) -> np.ndarray:
        """The next `count` masks of this shape, as (count, p, *shape, seed)."""
        ensemble = self._ensemble
        words = self._stream.read(count * prod(shape)).reshape(count, 1, *shape, -1)
        p = ensemble.p.reshape(-1, *[1] * (words.ndim - 2))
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
        self._stream, self._optimizer = Stream("batches", seeds), ensemble.training.optimizer
        self._n, size = ensemble.regression.n, self._optimizer.batch
        self._in_an_epoch = self._n // size + ensemble.has_short_batch
        self._shuffled = np.empty((0, size, len(seeds)), np.int32)

    def read(self, count: int) -> Rows:
        """The next `count` batches, as (count, row, seed). A short one is filled up with −1."""
        n, size = self._n, self._optimizer.batch
        if self._optimizer.sampling == "epochs":
            return self._from_epochs(count)
        words = self._stream.read(count * size).reshape(count, size, -1)
        rows = below(words, n) if self._optimizer.sampling == "replace" else _distinct(words, n)
        return rows.view(np.int32)

    def _from_epochs(self, count: int) -> Rows:
        missing, (_, size, seeds) = count - len(self._shuffled), self._shuffled.shape
        if missing > 0:
            epochs, places = ceil(missing / self._in_an_epoch), self._in_an_epoch * size
            _, order = _sorted(self._stream.read(epochs * self._n).reshape(epochs, self._n, seeds))
            dealt = np.full((epochs, places, seeds), -1, np.int32)
            dealt[:, : self._n] = order[..., :places].swapaxes(1, 2)
            self._shuffled = np.concatenate([self._shuffled, dealt.reshape(-1, size, seeds)])
        batches, self._shuffled = self._shuffled[:count], self._shuffled[count:]
        return batches


def _distinct(words: Words, n: int) -> Words:
    """Floyd's sample: place i draws a row up to n − b + i, and takes that last if its own is taken.

    A row is taken if an earlier place drew it, or had it as its last and fell back on it. Both are
    found for all places at once, with no array of length n.
    """
    size = words.shape[1]
    last = np.arange(n - size, n, dtype=np.uint32)
    rows = below(words, last[:, None] + 1)
    values, places = _sorted(rows)
    repeats = np.flatnonzero(values[..., 1:] == values[..., :-1])
    step, seed, rank = np.unravel_index(repeats, (*values.shape[:2], size - 1))
    taken = np.zeros(rows.shape, bool)
    taken[step, places[step, seed, rank + 1], seed] = True
    step, place, seed = np.unravel_index(np.flatnonzero(rows >= n - size), rows.shape)
    owner = rows[step, place, seed] - (n - size)
    while (late := taken[step, owner, seed] & ~taken[step, place, seed]).any():
        taken[step[late], place[late], seed[late]] = True
    np.copyto(rows, last[:, None], where=taken)
    return rows


def _sorted(words: Words) -> tuple[Words, Words]:
    """Sort (count, place, seed) along its places; give values and places as (count, seed, rank).

    Equal values keep their order. One sort of pairs is several times faster than a stable argsort.
    """
    count, size, seeds = words.shape
    pairs = np.empty((count, seeds, size, 2), "<u4")
    pairs[..., 0], pairs[..., 1] = np.arange(size), words.swapaxes(1, 2)
    pairs.view("<u8")[..., 0].sort()
    return pairs[..., 1], pairs[..., 0]
