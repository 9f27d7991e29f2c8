"""Advance chains with NumPy: a few array operations for each step, whatever the scheme."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation.regression import Sample
from droplab.simulation.sweep import Sweep
from droplab.streams import BLOCK, Stream


class NumpyChains:
    """The chains of a few seeds, over the whole (p, alpha) grid."""

    threaded = False

    @staticmethod
    def width(sweep: Sweep) -> int:
        """How many seeds to run together, so that one step's arrays stay in the cache."""
        return max(2**14 // _numbers_per_step(sweep), 4 * BLOCK if len(sweep.mask_shape) < 2 else 1)

    def __init__(self, sweep: Sweep, seeds: Integers, sample: Sample) -> None:
        self._sweep, self._sample = sweep, sample
        self._stream = Stream(sweep.scheme.purpose, seeds)
        self._beta = np.tile(sweep.start[:, None], (*sweep.alpha.shape, 1, len(seeds)))
        self._total = np.zeros_like(self._beta)
        #: How many steps to take between two looks at the progress bar.
        self.burst = max(1, min(2**19 // (_numbers_per_step(sweep) * len(seeds)), 1024))

    def advance(self, keep: NDArray[np.bool_]) -> Array:
        """Take a step for each entry of `keep`, and return (kept step, p, alpha, feature, seed).

        These are the iterates or, for an average, their running sums.
        """
        sweep, beta = self._sweep, self._beta
        alpha = sweep.alpha[:, :, None, None]
        kept = np.empty((np.count_nonzero(keep), *beta.shape))
        slots = iter(kept)
        for mask, wanted in zip(sweep.draw_masks(self._stream, len(keep)), keep, strict=True):
            step = sweep.scheme.descent(self._sample, mask.astype(float), beta)
            step *= alpha
            beta += step
            if sweep.average:
                self._total += beta
            if wanted:
                next(slots)[...] = self._total if sweep.average else beta
        return kept


def _numbers_per_step(sweep: Sweep) -> int:
    return sweep.alpha.size * prod(sweep.mask_shape)
