"""An ensemble as Dask arrays. Each chunk is a small one of its own, and can run anywhere."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import numpy as np

from droplab.arguments import Array, Integers
from droplab.progress import reporting
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.run import masks, run


def lazy_run(
    ensemble: Ensemble, engine: type[Chains], chunks: Mapping[str, int], keep_masks: bool
) -> dict[str, Any]:
    """The arrays of `run` and `masks`. Axes are p, a(lpha), k (step), s(eed), i (row), j."""
    p = da.from_array(ensemble.p, chunks["p"]), "p"
    alpha = da.from_array(ensemble.alpha, (chunks["p"], chunks["alpha"])), "pa"
    seeds = da.from_array(ensemble.seeds, chunks["seed"]), "s"
    # The data enter the graph once, and not with every chunk.
    common = dask.delayed(replace(ensemble, seeds=ensemble.seeds[:0]), traverse=False), None
    sizes = {"k": len(ensemble.steps), "i": len(ensemble.regression.X), "j": len(ensemble.start)}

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
        axes = "pksij" if ensemble.per_row else "pksj"
        arrays["mask"] = array(_masks, axes, *common, *p, *seeds, dtype=bool)
    return arrays


@reporting(False)
def _chains(
    ensemble: Ensemble, p: Array, alpha: Array, seeds: Integers, engine: type[Chains]
) -> Any:
    return run(replace(ensemble, p=p, alpha=alpha, seeds=seeds), engine, threads=1)


def _target(ensemble: Ensemble, p: Array, seeds: Integers) -> Array:
    no_steps = replace(ensemble, steps=np.zeros(1, int))
    return _chains(no_steps, p, np.ones((len(p), 1)), seeds, NumpyChains)["target"]


@reporting(False)
def _masks(ensemble: Ensemble, p: Array, seeds: Integers) -> Any:
    return masks(replace(ensemble, p=p, seeds=seeds))
