"""Run a sweep: a tile of seeds at a time, in bursts of steps, storing only what is kept."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from droplab.arguments import Array, Integers
from droplab.progress import Progress
from droplab.simulation.sweep import Chains, Sweep
from droplab.streams import BLOCK, Stream

Tile = slice | Integers  #: positions in `sweep.seeds`


def run(sweep: Sweep, engine: type[Chains], threads: int) -> dict[str, Array]:
    """`beta`, `target` and `sq_error`, with their axes in the order of the dataset."""
    shape = (*sweep.alpha.shape, len(sweep.steps), len(sweep.seeds))
    out: dict[str, Array] = {
        "beta": np.empty((*shape, len(sweep.start))),
        "target": np.empty((shape[0], shape[3], len(sweep.start))),
        "sq_error": np.empty(shape),
    }
    work = sweep.alpha.size * len(sweep.seeds) * sweep.multiply_adds
    threads = min(threads, 1 + work // engine.work_per_thread)
    tiles = _tiles(sweep, engine.width(sweep), threads)
    jobs = (_run_tile(sweep, engine, tile, out) for tile in tiles)
    threads = min(threads, len(tiles))
    with Progress("simulating", len(sweep.seeds) * int(sweep.steps[-1])) as progress:
        for done in _side_by_side(jobs, threads) if threads > 1 else chain.from_iterable(jobs):
            progress.advance(done)
    return out


def masks(sweep: Sweep) -> NDArray[Any]:
    """The mask that made each kept iterate, as (p, step, seed, [row,] feature); ones at step 0."""
    shape = (len(sweep.p), len(sweep.steps), len(sweep.seeds), *sweep.mask_shape)
    out: NDArray[Any] = np.ones(shape, sweep.scheme.mask_dtype)
    burst = max(1, 2**14 // out[:, 0, 0].size)
    with Progress("drawing masks", len(sweep.seeds) * int(sweep.steps[-1])) as progress:
        for tile in _tiles(sweep, BLOCK, 1):
            seeds = sweep.seeds[tile]
            stream = Stream(sweep.scheme.purpose, seeds)
            for slots, keep in _bursts(sweep.steps, burst, burst):
                drawn = sweep.draw_masks(stream, len(keep), sweep.mask_shape)[keep, :, 0]
                out[:, slots, tile] = np.moveaxis(drawn, (0, -1), (1, 2))
                progress.advance(len(keep) * len(seeds))
    return out


def _run_tile(
    sweep: Sweep, engine: type[Chains], tile: Tile, out: dict[str, Array]
) -> Iterator[int]:
    """Fill one tile of `out`, pausing after each burst to tell how many steps were taken."""
    seeds = sweep.seeds[tile]
    sample = sweep.regression.sample(seeds)
    target = sweep.regression.minimiser(sample, sweep.scheme.target_p(sweep.p))
    out["target"][:, tile] = target.swapaxes(1, 2)

    @np.errstate(all="ignore")
    def store(slots: slice, kept: Array) -> None:
        if sweep.average:
            kept /= np.maximum(sweep.steps[slots], 1).reshape(-1, 1, 1, 1, 1)
        error = kept - target[:, None]
        squares = np.einsum("kpajs,kpajs->kpas", error, error)
        if not np.isfinite(squares).all():  # a mean would skip NaN, and report the survivors
            overflowed = ~np.isfinite(squares)
            squares[overflowed] = kept.swapaxes(3, 4)[overflowed] = np.inf
        out["sq_error"][:, :, slots, tile] = squares.transpose(1, 2, 0, 3)
        # NumPy copies along the last axis, which is slow if that holds only a few features.
        for features in range(d) if (d := len(sweep.start)) < 8 else [slice(None)]:
            beta = kept.transpose(1, 2, 0, 4, 3)[..., features]
            out["beta"][..., features][:, :, slots, tile] = beta

    if sweep.steps[0] == 0:
        store(slice(1), sweep.starts(len(seeds))[None])
    chains = engine(sweep, seeds, sample)
    most_kept = max(1, chains.kept_at_once // (sweep.alpha.size * len(sweep.start) * len(seeds)))
    for slots, keep in _bursts(sweep.steps, chains.burst, most_kept):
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


def _tiles(sweep: Sweep, width: int, threads: int) -> list[Tile]:
    """Group the seeds by whole blocks, so that no words are drawn twice."""
    order = np.argsort(sweep.seeds, kind="stable")
    firsts = np.flatnonzero(np.diff(sweep.seeds[order] // BLOCK, prepend=-1))
    if sweep.regression.sigma:  # each seed holds a response of its own
        width = min(width, 2**22 // len(sweep.regression.X))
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
