"""Simulated chains as a dataset."""

import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from droplab.arguments import choose, coefficients, flag, one_number, whole_numbers
from droplab.problem import Problem
from droplab.progress import reporting
from droplab.results.grid import FEWER_STEPS, Grid
from droplab.simulation.engines import ENGINES, choose_engine
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.regression import Regression
from droplab.simulation.run import masks, run

SCHEMES = {name: name for name in ("shared", "per_row", "simplified")}


def simulate(
    problem: Problem,
    p: Any,
    alpha: Any,
    steps: Any,
    seeds: Any,
    *,
    start: Any = None,
    scheme: str = "shared",
    average: bool = False,
    keep_masks: bool = False,
    engine: str = "auto",
    chunks: Mapping[str, int] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""Run gradient descent with dropout: one chain for each `p`, `alpha` and seed.

    .. math:: \beta_k = \beta_{k-1} + \alpha D_k X^\top (Y - X D_k \beta_{k-1})

    That is the ``"shared"`` scheme. ``"per_row"`` draws a mask for each row of X, and
    ``"simplified"`` leaves out the second :math:`D_k`. A seed fixes Y and the uniforms behind the
    masks, so its chain does not depend on what else is in the call.

    :param steps: K keeps steps 0 to K; a sequence keeps just those.
    :param seeds: S runs seeds 0 to S − 1; a sequence runs just those.
    :param start: :math:`\beta_0`, zero by default.
    :param average: report :math:`(\beta_1 + \dots + \beta_k)/k` in place of :math:`\beta_k`.
    :param keep_masks: add ``mask``, where step k holds :math:`D_k` and step 0 is all true.
    :param engine: ``"numpy"``, ``"numba"``, or ``"auto"``, which compiles only for long runs.
    :param chunks: sizes along ``seed``, ``p`` or ``alpha``, for a lazy dataset backed by Dask.
    :returns: ``beta``; ``target``, each seed's own minimiser :math:`\tilde\beta` (least squares
        in the simplified scheme); ``sq_error``, :math:`\|\beta_k - \tilde\beta\|^2`; and
        ``diverged``, true for a chain that overflowed, whose ``beta`` and ``sq_error`` become inf.

    >>> import droplab as dl
    >>> run = dl.simulate(dl.examples.two_features(), p=0.8, alpha=[0.1, 50], steps=200, seeds=30)
    >>> dict(run.beta.sizes)
    {'alpha': 2, 'step': 201, 'seed': 30, 'feature': 2}
    >>> run.diverged.sum("seed").values.tolist()
    [0, 30]
    """
    grid = Grid(problem, p, alpha, steps, seeds)
    scheme, engine = choose("scheme", scheme, SCHEMES), choose("engine", engine, ENGINES)
    start = coefficients("start", start, problem.features)
    average, keep_masks = flag("average", average), flag("keep_masks", keep_masks)
    sizes = None if chunks is None else _chunk_sizes(chunks, grid)
    _require_memory(grid, sizes, scheme, keep_masks)

    with reporting(flag("progress", progress)):
        regression = Regression(problem, scheme == "per_row")
        if regression.rank < problem.d and (1 in grid.p or scheme == "simplified"):
            warnings.warn(
                f"X has rank {regression.rank} but {problem.d} features, so least squares has no "
                "unique solution. target is the one with the smallest ‖√Diag(G) β‖, and the "
                "iterates may settle on another.",
                stacklevel=2,
            )
        ensemble = Ensemble(
            regression, scheme, grid.p, grid.alpha, grid.steps, grid.seeds, start, average
        )
        chains = choose_engine(engine, ensemble)
        if sizes is None:
            arrays = run(ensemble, chains, chains.threads)
            arrays |= {"mask": masks(ensemble)} if keep_masks else {}
        else:
            from droplab.simulation.lazy import lazy_run

            arrays = lazy_run(ensemble, chains, sizes, keep_masks)

    iterate = "averaged iterate" if average else "iterate βₖ"
    overflowed = arrays["sq_error"].max(axis=2) == np.inf
    variables = {
        "beta": ("p alpha step seed feature", arrays["beta"], iterate),
        "target": ("p seed feature", arrays["target"], "minimiser β̃"),
        "sq_error": ("p alpha step seed", arrays["sq_error"], "squared distance to the minimiser"),
        "diverged": ("p alpha seed", overflowed, "chain overflowed"),
    }
    if keep_masks:
        variables["mask"] = (
            f"p step seed {'row ' * ensemble.per_row}feature",
            arrays["mask"],
            "mask Dₖ",
        )
    return grid.label(variables, scheme=scheme, average=average, start=start, engine=chains.name)


def _chunk_sizes(chunks: Any, grid: Grid) -> dict[str, int]:
    sizes = {"p": grid.shape[0], "alpha": grid.shape[1], "seed": grid.shape[3]}
    if not isinstance(chunks, Mapping):
        raise TypeError(f"chunks={chunks!r} names no dimension; pass, say, {{'seed': 4096}}.")
    for dim, size in chunks.items():
        if dim not in sizes:
            raise ValueError(
                f"chunks has {dim!r}, but a chunk must hold whole chains; "
                "split along 'seed', 'p' or 'alpha'."
            )
        name = f"chunks[{dim!r}]"
        if one_number(name, size) != -1:  # Dask's word for the whole dimension
            sizes[dim] = min(sizes[dim], int(whole_numbers(name, size, "a chunk's length", 1)))
    if not find_spec("dask"):
        raise ValueError(
            "chunks needs Dask, which is not installed. Install droplab's extra 'cluster' "
            "(or pip install dask), or leave chunks out."
        )
    return sizes


def _require_memory(
    grid: Grid, chunk: Mapping[str, int] | None, scheme: str, keep_masks: bool
) -> None:
    P, A, K, S = grid.shape
    n, d = grid.problem.X.shape
    labels = 8 * K + 32 * S
    if chunk is not None:
        P, A, S = chunk["p"], chunk["alpha"], chunk["seed"]
    size = labels + 8 * P * S * (A * K * (d + 1) + d) + 40 * P * A * d * min(S, 64)
    if keep_masks:
        size += P * K * S * d * (n if scheme == "per_row" else 1)
    remedy = f"{FEWER_STEPS}, {'leave out keep_masks, ' * keep_masks}or "
    if chunk is None:
        remedy += "pass chunks={'seed': 4096} to compute it piece by piece."
    else:
        remedy = f"That is for one chunk and the labels. {remedy}choose smaller chunks."
    grid.require_memory(size / prod(grid.shape), remedy)
