"""An engine for fewer runs than a block of seeds, which is all that advice on a wide table needs.

`simulate` gives each seed its own words whatever other seeds run, so one run draws the words of a
whole block. Its arrays also have the seeds last, which is slow when they are few. Here the runs
share out one pool of words, and each run's gradient is two matrix products. The batches and the
update are those of `simulate`, but the masks are others.
"""

from math import prod

import numpy as np

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.plumbing.streams import BLOCK, Pool, largest_kept
from droplab.simulation.draws import Batches
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.regression import Rows, Sample
from droplab.simulation.updates import Iterates

IN_CACHE = 2**16  #: entries of X that are worked on at once
ROWS_AT_ONCE = 2**12  #: row numbers that are drawn at once, for each run
#: The settings that this gradient allows for, and those that it can leave to the update.
KNOWN_TO_FEW_CHAINS = {
    "scheme",
    "masks",
    "batch",
    "sampling",
    "drop_last",
    "momentum",
    "weight_decay",
    "schedule",
}


class FewChains(Chains):
    """For one p, an observed response and batches, with seeds from a single block."""

    name = "few"
    kept_at_once = IN_CACHE

    @staticmethod
    def width(ensemble: Ensemble) -> int:
        return BLOCK

    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None:
        self._ensemble = ensemble
        self._X = sample.X
        self._y = sample.Y[:, 0]
        self._p = ensemble.p.item()
        self._largest_kept = largest_kept(ensemble.p)
        self._iterates = Iterates(ensemble, len(seeds))
        self._batches = Batches(ensemble, seeds)
        self._pool = Pool("pooled masks", int(seeds[0]))
        self._runs_at_once = max(1, IN_CACHE // ensemble.entries)
        self.burst = max(1, ROWS_AT_ONCE // ensemble.rows_visited)

    def advance(self, keep: Flags, multipliers: Array) -> Array:
        kept = []
        batches = self._batches.read(len(keep))
        for batch, multiplier, wanted in zip(batches, multipliers, keep, strict=True):
            in_use = batch[:, 0] >= 0  # a short batch is filled up with -1
            self._iterates.update(self._descent(batch[in_use].T), multiplier)
            if wanted:
                kept.append(self._iterates.reported.copy())
        return np.reshape(kept, (len(kept), *self._iterates.beta.shape))

    def _descent(self, batches: Rows) -> Array:
        """(n/b) Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ), from batches as (run, row), in the shape of the iterates."""
        count, size = batches.shape
        betas = np.ascontiguousarray(self._iterates.beta[0].transpose(2, 0, 1))
        descents = np.empty_like(betas)  # like them, as (run, alpha, feature)
        for first in range(0, count, self._runs_at_once):
            runs = slice(first, first + self._runs_at_once)
            inputs = self._X.take(batches[runs], axis=0)
            self._drop(inputs)
            residuals = self._y[batches[runs]][:, None] - betas[runs] @ inputs.mT
            descents[runs] = residuals @ inputs
        descents *= len(self._X) / size
        return np.ascontiguousarray(descents.transpose(1, 2, 0))[None]

    def _drop(self, inputs: Array) -> None:
        """Multiply inputs, as (run, row, feature), by fresh masks."""
        if self._p == 1:
            return
        ensemble = self._ensemble
        runs, _, d = inputs.shape
        shape = inputs.shape if ensemble.per_row else (runs, 1, d)
        words = self._pool.read(prod(shape)).reshape(shape)
        if ensemble.quantiles:
            inputs *= self._p + np.sqrt(self._p * (1 - self._p)) * ensemble.quantiles(words)
        else:
            inputs *= words <= self._largest_kept
        if ensemble.regression.has_bias:  # a column of ones, whose mask is always p
            inputs[..., -1] = self._p
