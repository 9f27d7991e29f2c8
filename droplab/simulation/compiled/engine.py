"""Advance chains with the compiled kernels, which run whole blocks of seeds."""

import sys
from math import prod
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK, Words, initial_states, largest_kept
from droplab.simulation.compiled import kernels
from droplab.simulation.compiled.lanes import GENERATORS, SEEDS
from droplab.simulation.draws import Batches, Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.regression import Sample

WORDS_AT_ONCE = 64  #: for each seed: few enough to be still in the cache when they are used
ROWS_AT_ONCE = 2**20  #: row numbers, which NumPy draws for the kernel
ROWS_IN_CACHE = 2**16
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
        swapped = sys.byteorder == "big"
        columns = position * BLOCK + (seeds % BLOCK ^ swapped)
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
        optimizer = ensemble.training.optimizer
        p, decay = np.repeat([ensemble.p, ensemble.decay], ensemble.alpha.shape[1], axis=1)
        bias = p if ensemble.regression.has_bias else None
        masks = states, words.view(np.uint64), words.view(np.uint32), largest_kept(p), bias
        beta = _aligned(lanes // SEEDS, ensemble.alpha.size, d, SEEDS)
        beta[...] = ensemble.start[:, None]
        velocity = _aligned(*beta.shape) if optimizer.momentum or optimizer.weight_decay else None
        total = _aligned(len(beta) * ensemble.average, *beta.shape[1:])
        updates = ensemble.alpha.flatten(), beta, velocity, optimizer.momentum, decay, total
        self._state = (*masks, *updates)
        self._data: tuple[Any, ...]
        self._batches = None
        if ensemble.batch:
            every_lane = np.repeat(blocks * BLOCK, BLOCK) + (np.arange(lanes) % BLOCK ^ swapped)
            self._batches = Batches(ensemble, every_lane)
            self.burst = max(1, min(self.burst, ROWS_AT_ONCE // (ensemble.batch * lanes)))
            self._rows = np.empty((self.burst, ensemble.batch, lanes), np.uint32)
        if ensemble.rows_visited:
            X = sample.X.view()
            X.setflags(write=False)  # or Numba would compile again for a writable copy
            Y = sample.Y.copy() if sample.Y.shape[1] == 1 else in_lanes(sample.Y)
            picked = _aligned(len(words) // d, d + 1, SEEDS)
            self._kernel = kernels.row_by_row
            bits = tuple(array.view(np.uint64) for array in (X, Y, picked))
            scratch = _aligned(*beta.shape), _aligned(d, SEEDS), picked
            self._data = (*scratch, X, Y, ensemble.per_row, bits)
        else:
            XtY = _aligned(len(beta), d, SEEDS)
            XtY[...] = in_lanes(sample.XtY).reshape(d, -1, SEEDS).swapaxes(0, 1)
            gram = sample.gram_times(np.eye(d))
            self._kernel = kernels.through_gram
            self._data = (_aligned(d, SEEDS), gram, XtY, ensemble.training.regularises)

    def advance(self, keep: NDArray[np.bool_], multipliers: Array) -> Array:
        count = np.count_nonzero(keep)
        kept = np.empty((count, prod(self._shape[:2]), *self._shape[2:]))
        steps = multipliers, np.where(keep, keep.cumsum() - 1, -1), kept
        arguments: tuple[Any, ...] = (*self._state, *steps, *self._data)
        if self._kernel is kernels.row_by_row:
            arguments += (self._next_rows(len(keep)),)
        self._kernel(*arguments)
        return kept.reshape(count, *self._shape)[..., self._columns]

    def _next_rows(self, steps: int) -> Words | None:
        if self._batches is None:
            return None
        rows = self._rows[:steps]
        for piece in np.array_split(rows, min(steps, 1 + rows.size // ROWS_IN_CACHE)):
            piece[...] = self._batches.read(len(piece))
        return rows.reshape(-1, rows.shape[-1])


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    padded = np.zeros(prod(shape) + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][: prod(shape)].reshape(shape)
