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


class NumpyChains(Chains):
    name = "numpy"
    kept_at_once = IN_CACHE
    # More would only queue for the interpreter's lock. Whoever limits BLAS has few cores to spare.
    threads = min(4, os.cpu_count() or 1, *(pool["num_threads"] for pool in threadpool_info()))
    work_per_thread = 2**18

    @staticmethod
    def width(ensemble: Ensemble) -> int:
        if len(ensemble.start) > 64 and not ensemble.rows_visited:
            return (
                512 // ensemble.alpha.size
            )  # BLAS minds the cache itself, and likes wide matrices
        return min(IN_CACHE // (ensemble.alpha.size * ensemble.entries), 4096)

    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None:
        self._iterates = Iterates(ensemble, len(seeds))
        rows_at_once = max(8, 2 * IN_CACHE // self._iterates.beta.size)
        self._gradients = Gradients(ensemble, seeds, sample, rows_at_once)
        words = len(ensemble.p) * ensemble.entries * len(seeds)
        self.burst = max(1, min(WORDS_AT_ONCE // words, 1024))

    def advance(self, keep: NDArray[np.bool_], multipliers: Array) -> Array:
        iterates = self._iterates
        kept = np.empty((np.count_nonzero(keep), *iterates.beta.shape))
        slots = iter(kept)
        descents = self._gradients.descents(iterates.beta, len(keep))
        for descent, factor, wanted in zip(
            descents, multipliers.tolist(), keep.tolist(), strict=True
        ):
            iterates.update(descent, factor)
            if wanted:
                next(slots)[...] = iterates.reported
        return kept
