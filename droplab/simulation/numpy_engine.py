"""Advance chains with NumPy: each step hands a noisy gradient to the optimiser."""

import os

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from droplab.plumbing.arguments import Array, Integers
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.gradients import Gradients
from droplab.simulation.regression import Sample
from droplab.simulation.updates import Iterates

IN_CACHE = 2**15  #: numbers in an array, of which a step uses a handful
WORDS_AT_ONCE = 2**20
#: Beyond these, the cost of starting a burst or a step no longer shows.
STEPS_AT_ONCE = 1024
SEEDS_AT_ONCE = 4096
#: With more features, a step through XᵀX is mostly BLAS, which minds the cache itself and likes
#: matrices of many columns.
MANY_FEATURES = 64
COLUMNS_FOR_BLAS = 512


class NumpyChains(Chains):
    name = "numpy"
    kept_at_once = IN_CACHE
    # More would only queue for the interpreter's lock. Whoever limits BLAS has few cores to spare.
    threads = min(4, os.cpu_count() or 1, *(pool["num_threads"] for pool in threadpool_info()))
    work_per_thread = 2**18

    @staticmethod
    def width(ensemble: Ensemble) -> int:
        cells = ensemble.alpha.size
        if len(ensemble.start) > MANY_FEATURES and not ensemble.rows_visited:
            return COLUMNS_FOR_BLAS // cells
        return min(IN_CACHE // (cells * ensemble.entries), SEEDS_AT_ONCE)

    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None:
        self._iterates = Iterates(ensemble, len(seeds))
        rows_at_once = max(8, 2 * IN_CACHE // self._iterates.beta.size)
        self._gradients = Gradients(ensemble, seeds, sample, rows_at_once)
        words = len(ensemble.p) * ensemble.entries * len(seeds)
        self.burst = max(1, min(WORDS_AT_ONCE // words, STEPS_AT_ONCE))

    def advance(self, keep: NDArray[np.bool_], multipliers: Array) -> Array:
        iterates = self._iterates
        kept = np.empty((np.count_nonzero(keep), *iterates.beta.shape))
        slots = iter(kept)
        descents = self._gradients.descents(iterates.beta, len(keep))
        steps = zip(descents, multipliers.tolist(), keep.tolist(), strict=True)
        for descent, factor, wanted in steps:
            iterates.update(descent, factor)
            if wanted:
                next(slots)[...] = iterates.reported
        return kept
