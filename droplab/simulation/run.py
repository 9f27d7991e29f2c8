"""Run ensembles: a tile of seeds at a time, in bursts of steps, storing only what is kept."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from itertools import chain, islice

import numpy as np
from threadpoolctl import threadpool_limits

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK
from droplab.simulation.draws import Batches, Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.regression import Sample

Tile = slice | Integers  #: positions in `ensemble.seeds`
Report = Callable[[int], None]  #: hears of the steps in each burst, summed over seeds; it may raise


def run(
    ensembles: Sequence[Ensemble], engine: type[Chains], threads: int, report: Report
) -> dict[str, Array]:
    """`beta`, `target` and `sq_error` in the order of the dataset, with ensembles before steps."""
    first = ensembles[0]
    P, A, T, N, S = *first.alpha.shape, len(ensembles), len(first.steps), len(first.seeds)
    beta, sq_error = np.empty((P, A, T, N, S, len(first.start))), np.empty((P, A, T, N, S))
    target = np.empty((P, T, S, len(first.start)))
    for cell, ensemble in enumerate(ensembles):
        out = {
            "beta": beta[:, :, cell],
            "target": target[:, cell],
            "sq_error": sq_error[:, :, cell],
        }
        p = ensemble.p if ensemble.training.regularises else np.ones(P)
        minimiser = ensemble.regression.minimiser(p, ensemble.training.penalty(first.regression.n))
        busy = min(threads, 1 + P * A * S * ensemble.multiply_adds // engine.work_per_thread)
        tiles = _tiles(ensemble, engine.width(ensemble), busy)
        jobs = map(partial(_run_tile, ensemble, engine, minimiser, out), tiles)
        busy = min(busy, len(tiles))
        for done in _side_by_side(jobs, busy) if busy > 1 else chain.from_iterable(jobs):
            report(done)
    return {"beta": beta, "target": target, "sq_error": sq_error}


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
    burst = max(1, 2**14 // out[0, ..., 0].size)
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
    out: dict[str, Array],
    tile: Tile,
) -> Iterator[int]:
    """Fill one tile of `out`, pausing after each burst to tell how many steps were taken."""
    seeds = ensemble.seeds[tile]
    sample = ensemble.regression.sample(seeds)
    target = minimiser(sample)
    out["target"][:, tile] = target.swapaxes(1, 2)

    @np.errstate(all="ignore")
    def store(slots: slice, kept: Array) -> None:
        if ensemble.average:
            kept /= np.maximum(ensemble.steps[slots], 1).reshape(-1, 1, 1, 1, 1)
        error = kept - target[:, None]
        squares = np.einsum("kpajs,kpajs->kpas", error, error)
        if not np.isfinite(squares).all():  # a mean would skip NaN, and report the survivors
            overflowed = ~np.isfinite(squares)
            squares[overflowed] = kept.swapaxes(3, 4)[overflowed] = np.inf
        out["sq_error"][:, :, slots, tile] = squares.transpose(1, 2, 0, 3)
        # NumPy copies along the last axis, which is slow if that holds only a few features.
        for features in range(d) if (d := len(ensemble.start)) < 8 else [slice(None)]:
            beta = kept.transpose(1, 2, 0, 4, 3)[..., features]
            out["beta"][..., features][:, :, slots, tile] = beta

    if ensemble.steps[0] == 0:
        store(slice(1), ensemble.starts(len(seeds))[None])
    chains = engine(ensemble, seeds, sample)
    most_kept = max(
        1, chains.kept_at_once // (ensemble.alpha.size * len(ensemble.start) * len(seeds))
    )
    taken = 0
    for slots, keep in _bursts(ensemble.steps, chains.burst, most_kept):
        multipliers = ensemble.training.optimizer.multipliers(taken, taken + len(keep))
        taken += len(keep)
        with np.errstate(all="ignore"):
            np.setbufsize(256)  # until the block ends; longer buffers copy whatever is broadcast
            kept = chains.advance(keep, multipliers)
        if len(kept):
            store(slots, kept)
        yield len(keep) * len(seeds)


def _side_by_side(jobs: Iterator[Iterator[int]], threads: int) -> Iterator[int]:
    """Advance several jobs at once. Each task is one burst, so an interrupt waits for no more."""
    # The jobs already fill the cores, and BLAS's own threads would fight them.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        running = {pool.submit(next, job, 0): job for job in islice(jobs, threads)}
        while running:
            for task in wait(running, return_when=FIRST_COMPLETED).done:
                job, done = running.pop(task), task.result()
                if following := (job if done else next(jobs, None)):
                    running[pool.submit(next, following, 0)] = following
                yield done


def _tiles(ensemble: Ensemble, width: int, threads: int) -> list[Tile]:
    """Group the seeds by whole blocks, so that no words are drawn twice."""
    order = np.argsort(ensemble.seeds, kind="stable")
    firsts = np.flatnonzero(np.diff(ensemble.seeds[order] // BLOCK, prepend=-1))
    shuffles = ensemble.batch and ensemble.training.optimizer.sampling == "epochs"
    if ensemble.regression.sigma or shuffles:  # each seed holds a response or an order of its own
        width = min(width, 2**22 // len(ensemble.regression.X))
    blocks = max(1, min(width // BLOCK, -(-len(firsts) // threads)))
    tiles = np.split(order, firsts[blocks::blocks])
    return [slice(t[0], t[-1] + 1) if (np.diff(t) == 1).all() else t for t in tiles]


def _bursts(steps: Integers, length: int, most_kept: int) -> Iterator[tuple[slice, np.ndarray]]:
    """For each short run of steps: which of `steps` fall in it, and a flag for each step."""
    done, first = 0, int(steps[0] == 0)
    while first < len(steps):
        upcoming = steps[first : first + most_kept] - (done + 1)
        keep = np.zeros(min(length, upcoming[-1] + 1), bool)
        count = int(upcoming.searchsorted(len(keep)))
        keep[upcoming[:count]] = True
        yield slice(first, first + count), keep
        done, first = done + len(keep), first + count
