"""Run an ensemble: a tile of seeds at a time, in bursts of steps, storing only what is kept."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from droplab.arguments import Array, Integers
from droplab.progress import Progress
from droplab.simulation.draws import Masks
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.streams import BLOCK

Tile = slice | Integers  #: positions in `ensemble.seeds`


def run(ensemble: Ensemble, engine: type[Chains], threads: int) -> dict[str, Array]:
    """`beta`, `target` and `sq_error`, with their axes in the order of the dataset."""
    shape = (*ensemble.alpha.shape, len(ensemble.steps), len(ensemble.seeds))
    out: dict[str, Array] = {
        "beta": np.empty((*shape, len(ensemble.start))),
        "target": np.empty((shape[0], shape[3], len(ensemble.start))),
        "sq_error": np.empty(shape),
    }
    work = ensemble.alpha.size * len(ensemble.seeds) * ensemble.multiply_adds
    threads = min(threads, 1 + work // engine.work_per_thread)
    tiles = _tiles(ensemble, engine.width(ensemble), threads)
    jobs = (_run_tile(ensemble, engine, tile, out) for tile in tiles)
    threads = min(threads, len(tiles))
    with Progress("simulating", len(ensemble.seeds) * int(ensemble.steps[-1])) as progress:
        for done in _side_by_side(jobs, threads) if threads > 1 else chain.from_iterable(jobs):
            progress.advance(done)
    return out


def masks(ensemble: Ensemble) -> NDArray[Any]:
    """The mask that made each kept iterate, as (p, step, seed, [row,] feature); ones at step 0."""
    shape = (len(ensemble.p), len(ensemble.steps), len(ensemble.seeds), *ensemble.mask_shape)
    out: NDArray[Any] = np.ones(shape, bool)
    burst = max(1, 2**14 // out[:, 0, 0].size)
    with Progress("drawing masks", len(ensemble.seeds) * int(ensemble.steps[-1])) as progress:
        for tile in _tiles(ensemble, BLOCK, 1):
            seeds = ensemble.seeds[tile]
            reader = Masks(ensemble, seeds)
            for slots, keep in _bursts(ensemble.steps, burst, burst):
                drawn = reader.read(len(keep), ensemble.mask_shape)[keep]
                out[:, slots, tile] = np.moveaxis(drawn, (0, -1), (1, 2))
                progress.advance(len(keep) * len(seeds))
    return out


def _run_tile(
    ensemble: Ensemble, engine: type[Chains], tile: Tile, out: dict[str, Array]
) -> Iterator[int]:
    """Fill one tile of `out`, pausing after each burst to tell how many steps were taken."""
    seeds = ensemble.seeds[tile]
    sample = ensemble.regression.sample(seeds)
    p = ensemble.p if ensemble.drops_weights else np.ones_like(ensemble.p)
    target = ensemble.regression.minimiser(sample, p)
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
    for slots, keep in _bursts(ensemble.steps, chains.burst, most_kept):
        with np.errstate(all="ignore"):
            np.setbufsize(256)  # until the block ends; longer buffers copy whatever is broadcast
            kept = chains.advance(keep)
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
    if ensemble.regression.sigma:  # each seed holds a response of its own
        width = min(width, 2**22 // len(ensemble.regression.X))
    blocks = max(1, min(width // BLOCK, -(-len(firsts) // threads)))
    tiles = np.split(order, firsts[blocks::blocks])
    return [slice(t[0], t[-1] + 1) if (np.diff(t) == 1).all() else t for t in tiles]


def _bursts(steps: Integers, length: int, most_kept: int) -> Iterator[tuple[slice, NDArray[Any]]]:
    """For each short run of steps: which of `steps` fall in it, and a flag for each step."""
    done, first = 0, int(steps[0] == 0)
    while first < len(steps):
        upcoming = steps[first : first + most_kept] - (done + 1)
        keep = np.zeros(min(length, upcoming[-1] + 1), bool)
        count = int(upcoming.searchsorted(len(keep)))
        keep[upcoming[:count]] = True
        yield slice(first, first + count), keep
        done, first = done + len(keep), first + count
