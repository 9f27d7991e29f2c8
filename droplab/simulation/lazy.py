"""A sweep as Dask arrays. Each chunk is a small sweep of its own, so it can run anywhere, twice."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import numpy as np

from droplab.arguments import Array, Integers
from droplab.progress import reporting
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.run import masks, run
from droplab.simulation.sweep import Chains, Sweep


def lazy_run(
    sweep: Sweep, engine: type[Chains], chunks: Mapping[str, int], keep_masks: bool
) -> dict[str, Any]:
    """The arrays of `run` and `masks`. Axes are p, a(lpha), k (step), s(eed), i (row), j."""
    p = da.from_array(sweep.p, chunks["p"]), "p"
    alpha = da.from_array(sweep.alpha, (chunks["p"], chunks["alpha"])), "pa"
    seeds = da.from_array(sweep.seeds, chunks["seed"]), "s"
    # The data enter the graph once, and not with every chunk.
    common = dask.delayed(replace(sweep, seeds=sweep.seeds[:0]), traverse=False), None
    sizes = {"k": len(sweep.steps), "i": len(sweep.regression.X), "j": len(sweep.start)}

    def array(function: Any, axes: str, *inputs: Any, dtype: Any = float) -> Any:
        new_axes = {axis: size for axis, size in sizes.items() if axis in axes}
        meta = np.empty((0,) * len(axes), dtype)
        return da.blockwise(function, axes, *inputs, new_axes=new_axes, meta=meta)

    chains = array(_chains, "pas", *common, *p, *alpha, *seeds, engine, None, dtype=object), "pas"
    arrays = {
        "beta": array(itemgetter("beta"), "paksj", *chains),
        "target": array(_target, "psj", *common, *p, *seeds),
        "sq_error": array(itemgetter("sq_error"), "paks", *chains),
    }
    if keep_masks:
        axes = "pks" + "".join({"row": "i", "feature": "j"}[dim] for dim in sweep.scheme.mask_dims)
        arrays["mask"] = array(_masks, axes, *common, *p, *seeds, dtype=sweep.scheme.mask_dtype)
    return arrays


@reporting(False)
def _chains(sweep: Sweep, p: Array, alpha: Array, seeds: Integers, engine: type[Chains]) -> Any:
    return run(replace(sweep, p=p, alpha=alpha, seeds=seeds), engine, threads=1)


def _target(sweep: Sweep, p: Array, seeds: Integers) -> Array:
    no_steps = replace(sweep, steps=np.zeros(1, int))
    return _chains(no_steps, p, np.ones((len(p), 1)), seeds, NumpyChains)["target"]


@reporting(False)
def _masks(sweep: Sweep, p: Array, seeds: Integers) -> Any:
    return masks(replace(sweep, p=p, seeds=seeds))
