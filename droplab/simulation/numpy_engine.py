"""Advance chains with NumPy: a few array operations for each step, whatever the scheme."""

import os
from collections.abc import Iterator
from math import prod

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation.regression import Sample
from droplab.simulation.sweep import Chains, Sweep
from droplab.streams import Stream

IN_CACHE = 2**15  #: numbers in an array, of which a step uses a handful
WORDS_AT_ONCE = 2**20


class NumpyChains(Chains):
    name = "numpy"
    kept_at_once = IN_CACHE
    threads = min(os.cpu_count() or 1, 4)  # more would only queue for the interpreter's lock
    work_per_thread = 2**18

    @staticmethod
    def width(sweep: Sweep) -> int:
        if len(sweep.start) > 64 and not sweep.scheme.needs_rows:
            return 512 // sweep.alpha.size  # BLAS minds the cache itself, and likes wide matrices
        return min(IN_CACHE // (sweep.alpha.size * prod(sweep.mask_shape)), 4096)

    def __init__(self, sweep: Sweep, seeds: Integers, sample: Sample) -> None:
        self._sweep, self._sample = sweep, sample
        self._stream = Stream(sweep.scheme.purpose, seeds)
        self._beta = sweep.starts(len(seeds))
        self._total = np.zeros_like(self._beta)
        self._alpha = sweep.alpha[:, :, None, None] if sweep.alpha.size > 1 else sweep.alpha[0, 0]
        self._rows = max(8, 2 * IN_CACHE // self._beta.size)
        words = sweep.alpha.size * prod(sweep.mask_shape) * len(seeds)
        self.burst = max(1, min(WORDS_AT_ONCE * sweep.alpha.shape[1] // words, 1024))

    def advance(self, keep: NDArray[np.bool_]) -> Array:
        sweep, beta = self._sweep, self._beta
        kept = np.empty((np.count_nonzero(keep), *beta.shape))
        slots = iter(kept)
        for step, wanted in zip(self._descents(len(keep)), keep.tolist(), strict=True):
            step *= self._alpha
            beta += step
            if sweep.average:
                self._total += beta
            if wanted:
                next(slots)[...] = self._total if sweep.average else beta
        return kept

    def _descents(self, count: int) -> Iterator[Array]:
        sweep, n = self._sweep, len(self._sample.X)
        if "row" in sweep.scheme.mask_dims and n > self._rows:
            for _ in range(count):
                yield sum(map(self._descent_of_rows, range(0, n, self._rows)), np.zeros(1))
        else:
            for mask in sweep.draw_masks(self._stream, count, sweep.mask_shape):
                yield sweep.scheme.descent(self._sample, mask.astype(float), self._beta)

    def _descent_of_rows(self, first: int) -> Array:
        sweep, sample = self._sweep, self._sample.rows(slice(first, first + self._rows))
        (mask,) = sweep.draw_masks(self._stream, 1, (len(sample.X), *sweep.mask_shape[1:]))
        return sweep.scheme.descent(sample, mask.astype(float), self._beta)
