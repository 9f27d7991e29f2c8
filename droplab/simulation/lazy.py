"""Ensembles as Dask arrays. Each chunk is a small ensemble, so it can run anywhere, twice."""

import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from types import FrameType

import dask
import dask.array as da
import numpy as np
from dask.local import get_async

from droplab.plumbing.arguments import Array, Integers
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.run import kept_masks, kept_rows, run

Ensembles = Sequence[Ensemble]


class _Watch:
    """Called between bursts, it ends a chunk whose result nobody is waiting for any more.

    After Ctrl-C, Dask's scheduler returns and leaves its threads running. Its one hook for that
    is called in everybody's computations, so a chunk looks for the scheduler itself.
    """

    def __init__(self) -> None:
        self._schedulers = _running_schedulers()
        self._task = None
        distributed = sys.modules.get("distributed")
        if distributed:
            with suppress(ValueError):  # not on a cluster
                worker = distributed.get_worker()
                self._task = worker.state.tasks.get(worker.get_current_task())

    def __call__(self, steps_taken: int) -> None:
        if self._task:
            abandoned = self._task.state == "cancelled"
        else:
            abandoned = bool(self._schedulers) and not self._schedulers & _running_schedulers()
        if abandoned:
            raise CancelledError


def _running_schedulers() -> set[FrameType]:
    """The calls of Dask's local scheduler that are under way, on any thread."""
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return {frame for stack in stacks for frame, _ in stack if frame.f_code is get_async.__code__}


def lazy_run(
    ensembles: Ensembles, engine: type[Chains], chunks: Mapping[str, int], keep_masks: bool
) -> dict[str, da.Array]:
    """The arrays of `run`, `kept_masks` and `kept_rows`.

    Axes are p, a(lpha), o(ptimiser), k (step), s(eed), i (row) and j (feature).
    """
    first = ensembles[0]
    # Each input is an array with its axes, which is how `blockwise` takes them.
    p = da.from_array(first.p, chunks["p"]), "p"
    alphas = np.stack([ensemble.alpha for ensemble in ensembles], axis=-1)
    alpha = da.from_array(alphas, (chunks["p"], chunks["alpha"], 1)), "pao"
    cell = da.from_array(np.arange(len(ensembles)), 1), "o"
    seeds = da.from_array(first.seeds, chunks["seed"]), "s"
    # The data enter the graph once, and not with every chunk.
    bare = _Cells(replace(ensemble, seeds=first.seeds[:0]) for ensemble in ensembles)
    common = dask.delayed(bare, traverse=False), None
    sizes = {"k": len(first.steps), "i": first.rows_visited, "j": len(first.start)}

    def array(function: Callable, axes: str, *inputs: object, dtype: type = float) -> da.Array:
        new_axes = {axis: size for axis, size in sizes.items() if axis in axes}
        meta: np.ndarray = np.empty((0,) * len(axes), dtype)
        return da.blockwise(function, axes, *inputs, new_axes=new_axes, meta=meta)

    chains = array(_chains, "paos", *common, *cell, *p, *alpha, *seeds, engine, None, dtype=object)
    arrays = {
        "beta": array(itemgetter("beta"), "paoksj", chains, "paos"),
        "target": array(_target, "posj", *common, *cell, *p, *seeds),
        "sq_error": array(itemgetter("sq_error"), "paoks", chains, "paos"),
    }
    if keep_masks:
        axes = "pksij" if first.per_row else "pksj"
        arrays["mask"] = array(_masks, axes, *common, *p, *seeds, dtype=first.mask_dtype)
        if first.batch:
            arrays["rows"] = array(_rows, "ksi", *common, *seeds, dtype=np.int64)
    return arrays


class _Cells(tuple[Ensemble, ...]):
    """A type that Dask does not look into."""


def _chains(
    cells: Ensembles, cell: Integers, p: Array, alpha: Array, seeds: Integers, engine: type[Chains]
) -> dict[str, Array]:
    chunk = replace(cells[cell.item()], p=p, alpha=alpha[..., 0], seeds=seeds)
    return run([chunk], engine, 1, _Watch())


def _target(cells: Ensembles, cell: Integers, p: Array, seeds: Integers) -> Array:
    starts = replace(cells[cell.item()], p=p, alpha=p[:, None], steps=np.zeros(1, int), seeds=seeds)
    return run([starts], NumpyChains, 1, _Watch())["target"]


def _masks(cells: Ensembles, p: Array, seeds: Integers) -> np.ndarray:
    return kept_masks(replace(cells[0], p=p, seeds=seeds), _Watch())


def _rows(cells: Ensembles, seeds: Integers) -> Integers:
    return kept_rows(replace(cells[0], seeds=seeds), _Watch())
