"""Advance chains with the compiled kernels, which run whole blocks of seeds."""

import sys
from math import prod

import numba
import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation import kernels
from droplab.simulation.draws import Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.lanes import GENERATORS, SEEDS
from droplab.simulation.regression import Sample
from droplab.streams import BLOCK, initial_states, largest_kept

WORDS_AT_ONCE = 64  #: for each seed: few enough to be still in the cache when they are used
WORK_AT_ONCE = 2**28  #: multiply-adds in one call of a kernel, which cannot be interrupted


class NumbaChains(Chains):
    name = "numba"
    kept_at_once = 2**18
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

    @staticmethod
    def width(ensemble: Ensemble) -> int:
        quartet = GENERATORS * BLOCK
        cached = quartet * max(1, 2**15 // (quartet * ensemble.alpha.size * len(ensemble.start)))
        return min(cached, WORK_AT_ONCE // (ensemble.alpha.size * ensemble.multiply_adds))

    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None:
        blocks, position = np.unique(seeds // BLOCK, return_inverse=True)
        # A big-endian processor stores the two words of each output the other way round.
        columns = position * BLOCK + (seeds % BLOCK ^ (sys.byteorder == "big"))
        lanes, d = len(blocks) * BLOCK, len(ensemble.start)
        self._columns = slice(len(seeds)) if (columns == np.arange(len(seeds))).all() else columns
        self._shape = (*ensemble.alpha.shape, d, lanes)
        work = ensemble.multiply_adds * ensemble.alpha.size * lanes
        self.burst = max(1, min(WORK_AT_ONCE // work, 2**14))

        def in_lanes(values: Array) -> Array:
            spread = np.zeros((len(values), lanes))
            spread[:, self._columns] = values
            return spread

        states = initial_states(Masks.purpose(ensemble), blocks)
        states = np.pad(states, ((0, -len(blocks) % GENERATORS), (0, 0))).T.copy()
        # Rows are padded, since a length that is a power of two crowds a few sets of the cache.
        words = _aligned(max(d, WORDS_AT_ONCE), GENERATORS * BLOCK // 2 + 16)
        largest = np.repeat(largest_kept(ensemble.p), ensemble.alpha.shape[1])
        beta = _aligned(lanes // SEEDS, ensemble.alpha.size, d, SEEDS)
        beta[...] = ensemble.start[:, None]
        total = _aligned(len(beta) * ensemble.average, *beta.shape[1:])
        random = states, words.view(np.uint64), words.view(np.uint32), largest
        self._state = (*random, ensemble.alpha.flatten(), beta, total)
        self._data: tuple[Array | bool, ...]
        if ensemble.per_row:
            X = sample.X.view()
            X.setflags(write=False)  # or Numba would compile again for a writable copy
            Y = sample.Y.copy() if sample.Y.shape[1] == 1 else in_lanes(sample.Y)
            self._kernel, self._data = kernels.row_masks, (_aligned(*beta.shape), X, Y)
        else:
            XtY = _aligned(len(beta), d, SEEDS)
            XtY[...] = in_lanes(sample.XtY).reshape(d, -1, SEEDS).swapaxes(0, 1)
            gram = sample.gram_times(np.eye(d))
            self._kernel = kernels.feature_masks
            self._data = (_aligned(d, SEEDS), gram, XtY, ensemble.drops_weights)

    def advance(self, keep: NDArray[np.bool_]) -> Array:
        count = np.count_nonzero(keep)
        kept = np.empty((count, prod(self._shape[:2]), *self._shape[2:]))
        self._kernel(*self._state, np.where(keep, keep.cumsum() - 1, -1), kept, *self._data)
        return kept.reshape(count, *self._shape)[..., self._columns]


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    padded = np.zeros(prod(shape) + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][: prod(shape)].reshape(shape)
