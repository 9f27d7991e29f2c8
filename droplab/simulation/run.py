"""Run a sweep: a tile of seeds at a time, in bursts of steps, storing only what is kept."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.progress import Progress
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.sweep import Sweep
from droplab.streams import BLOCK, Stream

Arrays = dict[str, NDArray[Any]]


def run(sweep: Sweep, engine: type[NumpyChains]) -> Arrays:
    """`beta`, `target`, `sq_error` and `diverged`, with axes in the order of the dataset."""
    shape = (*sweep.alpha.shape, len(sweep.steps), len(sweep.seeds))
    out = {
        "beta": np.empty((*shape, len(sweep.start))),
        "target": np.empty((shape[0], shape[3], len(sweep.start))),
        "sq_error": np.empty(shape),
    }
    with Progress("simulating", len(sweep.seeds) * int(sweep.steps[-1])) as progress:
        for tile in _tiles(sweep, engine.width(sweep)):
            with np.errstate(all="ignore"):
                for done in _run_tile(sweep, engine, tile, out):
                    progress.advance(done)
    return {**out, "diverged": np.isinf(out["sq_error"].max(axis=2))}


def masks(sweep: Sweep) -> NDArray[Any]:
    """The mask that made each kept iterate, as (p, step, seed, [row,] feature); ones at step 0."""
    kind = sweep.scheme.mask(np.zeros(1, np.uint32), sweep.p).dtype
    out = np.ones((len(sweep.p), len(sweep.steps), len(sweep.seeds), *sweep.mask_shape), kind)
    burst = max(1, 2**14 // out[:, 0, 0].size)
    with Progress("drawing masks", len(sweep.seeds) * int(sweep.steps[-1])) as progress:
        for tile in _tiles(sweep, BLOCK):
            seeds = sweep.seeds[tile]
            stream = Stream(sweep.scheme.purpose, seeds)
            for slots, keep in _bursts(sweep.steps, burst):
                drawn = sweep.draw_masks(stream, len(keep))[keep, :, 0]
                out[:, slots, tile] = np.moveaxis(drawn, (0, -1), (1, 2))
                progress.advance(len(keep) * len(seeds))
    return out


def _run_tile(sweep: Sweep, engine: type[NumpyChains], tile: Any, out: Arrays) -> Iterator[int]:
    seeds = sweep.seeds[tile]
    sample = sweep.regression.sample(seeds)
    target = sweep.regression.minimiser(sample, sweep.scheme.target_p(sweep.p))
    out["target"][:, tile] = target.swapaxes(1, 2)

    def store(slots: slice, beta: Array) -> None:
        error = beta - target[:, None]
        squares = np.einsum("kpajs,kpajs->pkas", error, error).swapaxes(1, 2)
        beta = beta.transpose(1, 2, 0, 4, 3)
        overflowed = ~np.isfinite(squares)
        if overflowed.any():  # a mean would skip NaN, and report only the survivors
            squares[overflowed] = beta[overflowed] = np.inf
        out["beta"][:, :, slots, tile] = beta
        out["sq_error"][:, :, slots, tile] = squares

    if sweep.steps[0] == 0:
        store(slice(1), np.tile(sweep.start[:, None], (1, *sweep.alpha.shape, 1, len(seeds))))
    chains = engine(sweep, seeds, sample)
    for slots, keep in _bursts(sweep.steps, chains.burst):
        kept = chains.advance(keep)
        if len(kept):
            store(
                slots, kept / sweep.steps[slots].reshape(-1, 1, 1, 1, 1) if sweep.average else kept
            )
        yield len(keep) * len(seeds)


def _tiles(sweep: Sweep, width: int) -> list[slice | Integers]:
    """Positions in `sweep.seeds`, grouped so that no two tiles draw the same block's words."""
    order = np.argsort(sweep.seeds, kind="stable")
    block_starts = np.flatnonzero(np.diff(sweep.seeds[order] // BLOCK, prepend=-1))
    blocks = max(1, min(width, 2**22 // len(sweep.regression.X)) // BLOCK)
    tiles = np.split(order, block_starts[blocks::blocks])
    return [slice(t[0], t[-1] + 1) if (np.diff(t) == 1).all() else t for t in tiles]


def _bursts(steps: Integers, length: int) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    """For each run of `length` steps: which of `steps` fall in it, and a flag for each step."""
    for done in range(0, steps[-1], length):
        keep = np.zeros(min(length, steps[-1] - done), bool)
        slots = slice(*steps.searchsorted([done, done + len(keep)], side="right"))
        keep[steps[slots] - done - 1] = True
        yield slots, keep
