"""Lay out the arrays that the compiled kernels work on, and call them.

The kernels run whole blocks of seeds, wanted or not. `kernels.py` explains the words used here.
"""

import sys
from math import prod

import numba
import numpy as np
from numpy.typing import NDArray

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK, initial_states, largest_kept
from droplab.simulation.compiled import kernels
from droplab.simulation.compiled.kernels import QUARTET
from droplab.simulation.compiled.lanes import GENERATORS, SEEDS
from droplab.simulation.draws import Batches, Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.regression import Sample

ITERATES_IN_CACHE = 2**15  #: numbers in a tile's `beta`
WORDS_AT_ONCE = 64  #: for each seed: few enough to be still in the cache when they are used
ROWS_AT_ONCE = 2**20  #: row numbers, which NumPy draws for one call of a kernel
ROWS_IN_CACHE = 2**16  #: and draws in pieces of this many
WORK_AT_ONCE = 2**28  #: multiply-adds in one call of a kernel, which cannot be interrupted
STEPS_AT_ONCE = 2**14  #: beyond this, the cost of a call no longer shows
CACHE_LINE = 64  #: bytes


class NumbaChains(Chains):
    name = "numba"
    kept_at_once = 2**18
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

    @staticmethod
    def width(ensemble: Ensemble) -> int:
        cells = ensemble.alpha.size
        quartets = max(1, ITERATES_IN_CACHE // (QUARTET * cells * len(ensemble.start)))
        return min(quartets * QUARTET, WORK_AT_ONCE // (cells * ensemble.multiply_adds))

    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None:
        self._ensemble = ensemble
        self._lanes = lanes = _Lanes(seeds)
        self.burst = _steps_at_once(ensemble, lanes)
        self._masks = _mask_words(ensemble, lanes)
        self._state = _first_state(ensemble, lanes)
        if ensemble.rows_visited:
            self._table = _table(ensemble, lanes, sample)
        else:
            self._gram = _gram(ensemble, lanes, sample)
        self._batches = None
        if ensemble.batch:
            self._batches = _BatchReader(ensemble, lanes, self._table, self._masks, self.burst)

    def advance(self, keep: NDArray[np.bool_], multipliers: Array) -> Array:
        alpha = self._ensemble.alpha
        count = np.count_nonzero(keep)
        of_a_cell = (len(self._ensemble.start), self._lanes.count)
        kept = np.empty((count, alpha.size, *of_a_cell))
        slots = np.where(keep, keep.cumsum() - 1, kernels.NOT_KEPT)
        burst = kernels.Burst(multipliers, slots, kept)
        if self._ensemble.rows_visited:
            batch = self._batches.read(len(keep)) if self._batches else None
            kernels.row_by_row(self._masks, self._state, burst, self._table, batch)
        else:
            kernels.through_gram(self._masks, self._state, burst, self._gram)
        return kept.reshape(count, *alpha.shape, *of_a_cell)[..., self._lanes.wanted]


class _Lanes:
    """A lane for every seed of each block that holds a wanted seed."""

    def __init__(self, wanted_seeds: Integers) -> None:
        self.blocks = np.unique(wanted_seeds // BLOCK)
        self.count = len(self.blocks) * BLOCK
        self.groups = self.count // SEEDS
        #: The seed of each lane.
        self.seeds = (self.blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        wanted = self.seeds.searchsorted(wanted_seeds)
        if sys.byteorder == "big":  # the two words of an output are stored the other way round
            self.seeds ^= 1
            wanted ^= 1
        are_the_first = (wanted == np.arange(len(wanted))).all()
        #: The lanes of the wanted seeds; as a slice if possible, which copies nothing.
        self.wanted = slice(len(wanted)) if are_the_first else wanted

    def spread(self, values: Array) -> Array:
        """From (row, wanted seed) to (row, lane), with zeros in the idle lanes."""
        spread = np.zeros((len(values), self.count))
        spread[:, self.wanted] = values
        return spread


class _BatchReader:
    """The batches of every lane, a burst at a time."""

    def __init__(
        self,
        ensemble: Ensemble,
        lanes: _Lanes,
        table: kernels.Table,
        masks: kernels.MaskWords,
        burst: int,
    ) -> None:
        d = len(ensemble.start)
        self._table = table
        self._batches = Batches(ensemble, lanes.seeds)
        self._rows = np.empty((burst, ensemble.rows_visited, lanes.count), np.uint32)
        rows_in_a_draw = len(masks.words) // d
        self._picked = _aligned(rows_in_a_draw, d + 1, SEEDS)

    def read(self, steps: int) -> kernels.Batch:
        rows = self._rows[:steps]
        for piece in np.array_split(rows, min(steps, 1 + rows.size // ROWS_IN_CACHE)):
            piece[...] = self._batches.read(len(piece))
        return kernels.Batch(
            rows=rows.reshape(-1, rows.shape[-1]),
            picked=self._picked,
            picked_bits=self._picked.view(np.uint64),
            X_bits=self._table.X.view(np.uint64),
            Y_bits=self._table.Y.view(np.uint64),
        )


def _steps_at_once(ensemble: Ensemble, lanes: _Lanes) -> int:
    work_in_a_step = ensemble.multiply_adds * ensemble.alpha.size * lanes.count
    steps = min(WORK_AT_ONCE // work_in_a_step, STEPS_AT_ONCE)
    if ensemble.batch:
        steps = min(steps, ROWS_AT_ONCE // (ensemble.batch * lanes.count))
    return max(1, steps)


def _mask_words(ensemble: Ensemble, lanes: _Lanes) -> kernels.MaskWords:
    d = len(ensemble.start)
    states = initial_states(Masks.purpose(ensemble), lanes.blocks)
    idle_generators = -len(states) % GENERATORS  # they fill up the last quartet
    states = np.pad(states, ((0, idle_generators), (0, 0)))
    # Rows are padded, since a length that is a power of two crowds a few sets of the cache.
    memory = _aligned(max(d, WORDS_AT_ONCE), QUARTET // 2 + 16)
    p = _for_each_cell(ensemble.p, ensemble)
    return kernels.MaskWords(
        states=states.T.copy(),
        outputs=memory.view(np.uint64),
        words=memory.view(np.uint32),
        largest_kept=largest_kept(p),
        bias=d - 1 if ensemble.regression.has_bias else kernels.NO_BIAS,
        p=p,
    )


def _first_state(ensemble: Ensemble, lanes: _Lanes) -> kernels.State:
    sgd = ensemble.training.optimizer
    beta = _like_beta(ensemble, lanes)
    beta[...] = ensemble.start[:, None]
    unused = np.empty((0, 0, 0, 0))
    return kernels.State(
        beta=beta,
        velocity=_like_beta(ensemble, lanes) if sgd.momentum or sgd.weight_decay else unused,
        total=_like_beta(ensemble, lanes) if ensemble.average else unused,
        alpha=ensemble.alpha.flatten(),
        decay=_for_each_cell(ensemble.decay, ensemble),
        momentum=sgd.momentum,
    )


def _gram(ensemble: Ensemble, lanes: _Lanes, sample: Sample) -> kernels.Gram:
    d = len(ensemble.start)
    XtY = _aligned(lanes.groups, d, SEEDS)
    XtY[...] = lanes.spread(sample.XtY).reshape(d, lanes.groups, SEEDS).swapaxes(0, 1)
    return kernels.Gram(
        XtX=sample.gram_times(np.eye(d)),
        XtY=XtY,
        drops_weights=ensemble.training.regularises,
        weights=_aligned(d, SEEDS),
    )


def _table(ensemble: Ensemble, lanes: _Lanes, sample: Sample) -> kernels.Table:
    # X is always read-only and Y never, or Numba would compile again for the other kind.
    X = sample.X.view()
    X.setflags(write=False)
    shares_Y = sample.Y.shape[1] == 1
    return kernels.Table(
        X=X,
        Y=sample.Y.copy() if shares_Y else lanes.spread(sample.Y),
        per_row=ensemble.per_row,
        dropped=_aligned(len(ensemble.start), SEEDS),
        descent=_like_beta(ensemble, lanes),
    )


def _for_each_cell(for_each_p: Array, ensemble: Ensemble) -> Array:
    return np.repeat(for_each_p, ensemble.alpha.shape[1])


def _like_beta(ensemble: Ensemble, lanes: _Lanes) -> Array:
    return _aligned(lanes.groups, ensemble.alpha.size, len(ensemble.start), SEEDS)


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    size = prod(shape)
    padded = np.zeros(size + CACHE_LINE // 8)
    bytes_to_the_next_line = -padded.ctypes.data % CACHE_LINE
    first = bytes_to_the_next_line // 8
    return padded[first : first + size].reshape(shape)
