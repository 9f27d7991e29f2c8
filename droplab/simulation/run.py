"""Run ensembles: a tile of seeds at a time, in bursts of steps, storing only what is kept."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from itertools import chain, islice
from math import ceil
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from droplab.plumbing.arguments import Array, Flags, Integers
from droplab.plumbing.streams import BLOCK
from droplab.simulation.draws import Batches, Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.regression import Sample

Tile = slice | Integers  #: positions in `ensemble.seeds`
Report = Callable[[int], None]  #: hears of the steps in each burst, summed over seeds; it may raise
_DRAWN_AGAIN_AT_ONCE = 2**14  #: entries of masks or batches, for each seed
_OWN_ROWS_IN_A_TILE = 2**22  #: where each seed holds a response or an order of the rows
_FEW_FEATURES = 8  #: NumPy copies along the last axis, which is slow if that is shorter
_BUFFER = 256  #: numbers in NumPy's own buffers; longer ones copy whatever is broadcast


class _Arrays(NamedTuple):
    """One ensemble's part of the result."""

    beta: Array  #: (p, alpha, step, seed, feature)
    target: Array  #: (p, seed, feature)
    sq_error: Array  #: (p, alpha, step, seed)


class _Burst(NamedTuple):
    """A short run of steps."""

    slots: slice  #: which of the kept steps fall in it
    keep: Flags  #: for each of its steps


def run(
    ensembles: Sequence[Ensemble], engine: type[Chains], threads: int, report: Report
) -> dict[str, Array]:
    """`beta`, `target` and `sq_error` in the order of the dataset, with ensembles before steps."""
    first = ensembles[0]
    d = len(first.start)
    shape = (*first.alpha.shape, len(ensembles), len(first.steps), len(first.seeds))
    beta = np.empty((*shape, d))
    sq_error = np.empty(shape)
    target = np.empty((len(first.p), len(ensembles), len(first.seeds), d))
    for i, ensemble in enumerate(ensembles):
        out = _Arrays(beta[:, :, i], target[:, i], sq_error[:, :, i])
        for steps_taken in _run_ensemble(ensemble, engine, threads, out):
            report(steps_taken)
    return {"beta": beta, "target": target, "sq_error": sq_error}


def _run_ensemble(
    ensemble: Ensemble, engine: type[Chains], threads: int, out: _Arrays
) -> Iterator[int]:
    """Fill `out`, on as many threads as there is work for, and tell of the steps of each burst."""
    regression = ensemble.regression
    p = ensemble.p if ensemble.training.regularises else np.ones_like(ensemble.p)
    minimiser = regression.minimiser(p, ensemble.training.penalty(regression.n))
    work = ensemble.alpha.size * len(ensemble.seeds) * ensemble.multiply_adds
    threads = min(threads, 1 + work // engine.work_per_thread)
    tiles = _tiles(ensemble, engine.width(ensemble), threads)
    jobs = (_run_tile(ensemble, engine, minimiser, out, tile) for tile in tiles)
    threads = min(threads, len(tiles))
    return _side_by_side(jobs, threads) if threads > 1 else chain.from_iterable(jobs)


def kept_masks(ensemble: Ensemble, report: Report) -> np.ndarray:
    """The mask that made each kept iterate, as (p, step, seed, [row,] feature); ones at step 0."""
    shape = (len(ensemble.p), len(ensemble.steps), len(ensemble.seeds), *ensemble.mask_shape)
    out: np.ndarray = np.ones(shape, ensemble.mask_dtype)

    def reader(seeds: Integers) -> Callable[[int], np.ndarray]:
        return partial(Masks(ensemble, seeds).read, shape=ensemble.mask_shape)

    _draw_again(ensemble, reader, np.moveaxis(out, (1, 2), (0, -1)), report)
    return out


def kept_rows(ensemble: Ensemble, report: Report) -> Integers:
    """The batch that made each kept iterate, as (step, seed, row); −1 at step 0."""
    out = np.full((len(ensemble.steps), len(ensemble.seeds), ensemble.rows_visited), -1, np.int64)
    _draw_again(ensemble, lambda seeds: Batches(ensemble, seeds).read, out.swapaxes(1, 2), report)
    return out


def _draw_again(
    ensemble: Ensemble,
    reader: Callable[[Integers], Callable[[int], np.ndarray]],
    out: np.ndarray,
    report: Report,
) -> None:
    """Fill `out`, which is (step, ..., seed), so that no engine has to keep what it draws."""
    burst = max(1, _DRAWN_AGAIN_AT_ONCE // out[0, ..., 0].size)
    for tile in _tiles(ensemble, BLOCK, 1):
        seeds = ensemble.seeds[tile]
        read = reader(seeds)
        for slots, keep in _bursts(ensemble.steps, burst, burst):
            out[slots, ..., tile] = read(len(keep))[keep]
            report(len(keep) * len(seeds))


def _run_tile(
    ensemble: Ensemble,
    engine: type[Chains],
    minimiser: Callable[[Sample], Array],
    out: _Arrays,
    tile: Tile,
) -> Iterator[int]:
    """Fill one tile of `out`, pausing after each burst to tell how many steps were taken."""
    seeds = ensemble.seeds[tile]
    sample = ensemble.regression.sample(seeds)
    target = minimiser(sample)
    out.target[:, tile] = target.swapaxes(1, 2)
    if ensemble.steps[0] == 0:
        _store(ensemble.starts(len(seeds))[None], target, out, slice(1), tile)
    chains = engine(ensemble, seeds, sample)
    numbers_in_a_step = ensemble.alpha.size * len(ensemble.start) * len(seeds)
    most_kept = max(1, chains.kept_at_once // numbers_in_a_step)
    taken = 0
    for slots, keep in _bursts(ensemble.steps, chains.burst, most_kept):
        multipliers = ensemble.training.optimizer.multipliers(taken, taken + len(keep))
        taken += len(keep)
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER)  # until the block ends
            kept = chains.advance(keep, multipliers)
            if ensemble.average:
                kept /= ensemble.steps[slots].reshape(-1, 1, 1, 1, 1)
        if len(kept):
            _store(kept, target, out, slots, tile)
        yield len(keep) * len(seeds)


@np.errstate(all="ignore")
def _store(kept: Array, target: Array, out: _Arrays, slots: slice, tile: Tile) -> None:
    """`kept` is (step, p, alpha, feature, seed), and `target` is (p, feature, seed)."""
    error = kept - target[:, None]
    squares = np.einsum("kpajs,kpajs->kpas", error, error)
    overflowed = ~np.isfinite(squares)
    if overflowed.any():  # a mean would skip NaN, and report the survivors
        squares[overflowed] = np.inf
        kept.swapaxes(3, 4)[overflowed] = np.inf
    out.sq_error[:, :, slots, tile] = squares.transpose(1, 2, 0, 3)
    beta = kept.transpose(1, 2, 0, 4, 3)
    d = beta.shape[-1]
    if d < _FEW_FEATURES:
        for j in range(d):
            out.beta[..., j][:, :, slots, tile] = beta[..., j]
    else:
        out.beta[:, :, slots, tile] = beta


def _side_by_side(jobs: Iterator[Iterator[int]], threads: int) -> Iterator[int]:
    """Advance several jobs at once. Each task is one burst, so an interrupt waits for no more."""
    # The jobs already fill the cores, and BLAS's own threads would fight them.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        running = {pool.submit(next, job, 0): job for job in islice(jobs, threads)}
        while running:
            for task in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(task)
                steps_taken = task.result()  # 0 once the job has ended
                following = job if steps_taken else next(jobs, None)
                if following is not None:
                    running[pool.submit(next, following, 0)] = following
                yield steps_taken


def _tiles(ensemble: Ensemble, width: int, threads: int) -> list[Tile]:
    """Group the seeds by whole blocks, so that no words are drawn twice."""
    shuffles = ensemble.batch and ensemble.training.optimizer.sampling == "epochs"
    if ensemble.regression.sigma or shuffles:
        width = min(width, _OWN_ROWS_IN_A_TILE // len(ensemble.regression.X))
    order = np.argsort(ensemble.seeds, kind="stable")
    block_starts = np.flatnonzero(np.diff(ensemble.seeds[order] // BLOCK, prepend=-1))
    blocks_in_a_tile = max(1, min(width // BLOCK, ceil(len(block_starts) / threads)))
    tiles = np.split(order, block_starts[blocks_in_a_tile::blocks_in_a_tile])
    return [_as_slice_if_unbroken(tile) for tile in tiles]


def _as_slice_if_unbroken(positions: Integers) -> Tile:
    """NumPy copies through a slice much faster."""
    if (np.diff(positions) == 1).all():
        return slice(positions[0], positions[-1] + 1)
    return positions


def _bursts(steps: Integers, length: int, most_kept: int) -> Iterator[_Burst]:
    """Up to the last of `steps`. Each has at most `length` steps, and keeps at most `most_kept`."""
    taken = 0
    slot = 1 if steps[0] == 0 else 0  # the start takes no step
    while slot < len(steps):
        places = steps[slot : slot + most_kept] - (taken + 1)  # counted from this burst's first
        keep = np.zeros(min(length, places[-1] + 1), bool)
        count = int(places.searchsorted(len(keep)))
        keep[places[:count]] = True
        yield _Burst(slice(slot, slot + count), keep)
        taken += len(keep)
        slot += count
