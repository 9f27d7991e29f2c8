"""Simulated chains as a dataset."""

from collections.abc import Mapping
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import Array, choose, flag, one_number, whole_numbers
from droplab.plumbing.matching import coefficients
from droplab.plumbing.progress import Progress, reporting
from droplab.plumbing.streams import BLOCK
from droplab.problem import Problem
from droplab.results.grid import Grid, Variable
from droplab.simulation.engines import ENGINES, choose_engine
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.quantiles import Quantiles
from droplab.simulation.regression import Regression
from droplab.simulation.run import kept_masks, kept_rows, run
from droplab.training import SGD, SWEPT


def simulate(
    problem: Problem,
    p: ArrayLike,
    alpha: ArrayLike,
    steps: ArrayLike,
    seeds: ArrayLike,
    *,
    start: ArrayLike | None = None,
    scheme: str = "shared",
    optimizer: SGD | None = None,
    masks: object = None,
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
    masks and batches, so its chain does not depend on what else is in the call.

    It follows that a second call, started from the first one's last iterate, replays the same masks
    and batches, and forgets its momentum: it does not continue the run. To change the step size on
    the way, make one call with a `schedule`: ``SGD(schedule=lambda k: 1 if k < 500 else 0.1)``.

    :param steps: k keeps steps 0 to k; a sequence keeps just those.
    :param seeds: S runs seeds 0 to S − 1; a sequence runs just those.
    :param start: :math:`\beta_0`, zero by default.
    :param optimizer: an :class:`SGD`, for batches, momentum, weight decay and a schedule.
    :param masks: a ``scipy.stats`` distribution, which is shifted and scaled to mean p and
        variance p(1 − p). None is Bernoulli. The mask of a bias is always p.
    :param average: report :math:`(\beta_1 + \dots + \beta_k)/k` in place of :math:`\beta_k`.
    :param keep_masks: add ``mask``, where step k holds :math:`D_k` and step 0 is all ones. With
        a batch, also ``rows``: the rows of X that step k saw, counted from 0, and −1 at step 0
        and in the unused places of a short last batch.
    :param engine: ``"numpy"``, ``"numba"``, or ``"auto"``, which compiles only for long runs.
    :param chunks: sizes along ``seed``, ``p`` or ``alpha``, for a lazy dataset backed by Dask.
    :returns: ``beta``; ``target``, each seed's own minimiser :math:`\tilde\beta` (with any weight
        decay; least squares in the simplified scheme); ``sq_error``,
        :math:`\|\beta_k - \tilde\beta\|^2`; and ``diverged``, true for a chain that overflowed,
        whose ``beta`` and ``sq_error`` become inf.

    >>> import droplab as dl
    >>> run = dl.simulate(dl.examples.two_features(), p=0.8, alpha=[0.1, 50], steps=200, seeds=30)
    >>> dict(run.beta.sizes)
    {'alpha': 2, 'step': 201, 'seed': 30, 'feature': 2}
    >>> run.diverged.sum("seed").values.tolist()
    [0, 30]
    """
    grid = Grid(problem, p, alpha, steps, seeds, scheme=scheme, optimizer=optimizer, masks=masks)
    choose("engine", engine, ENGINES)
    start = coefficients("start", start, problem.features)
    average = flag("average", average)
    keep_masks = flag("keep_masks", keep_masks)
    if keep_masks and np.ndim(grid.optimizer.batch):
        raise ValueError(
            f"keep_masks=True cannot go with a sweep over batch={list(grid.optimizer.batch)}, "
            "since each size has rows of its own. Make one call for each batch."
        )
    sizes = None if chunks is None else _chunk_sizes(chunks, grid)
    _require_memory(grid, sizes, keep_masks)

    with reporting(flag("progress", progress)):
        ensembles = ensembles_of(grid, start, average)
        grid.warn_if_not_unique(ensembles[0].regression.rank)
        chains = choose_engine(engine, ensembles)
        if sizes is None:
            arrays = eager_run(ensembles, chains, keep_masks)
        else:
            from droplab.simulation.lazy import lazy_run

            arrays = lazy_run(ensembles, chains, sizes, keep_masks)

    arrays["target"] = arrays["target"][:, : len(grid.decays)]  # only the decay moves it
    arrays["diverged"] = arrays["sq_error"].max(axis=3) == np.inf  # at any step
    variables = _described(arrays, scheme, average)
    return grid.label(variables, scheme=scheme, average=average, start=start, engine=chains.name)


def _described(arrays: Mapping[str, Any], scheme: str, average: bool) -> dict[str, Variable]:
    iterate = "averaged iterate" if average else "iterate βₖ"
    of_mask = "row feature" if scheme == "per_row" else "feature"
    descriptions = {
        "beta": ("p alpha optimizer step seed feature", iterate),
        "target": ("p weight_decay seed feature", "minimiser β̃"),
        "sq_error": ("p alpha optimizer step seed", "squared distance to the minimiser"),
        "diverged": ("p alpha optimizer seed", "chain overflowed"),
        "mask": (f"p step seed {of_mask}", "mask Dₖ"),
        "rows": ("step seed row", "row of X in the batch"),
    }
    return {
        name: (dims, arrays[name], long_name)
        for name, (dims, long_name) in descriptions.items()
        if name in arrays
    }


def ensembles_of(grid: Grid, start: Array, average: bool) -> list[Ensemble]:
    needs_rows = grid.scheme == "per_row" or grid.optimizer.batch is not None
    regression = Regression(grid.problem, needs_rows)
    quantiles = Quantiles(grid.masks) if grid.masks else None
    return [
        Ensemble(
            regression, training, quantiles, grid.p, alpha, grid.steps, grid.seeds, start, average
        )
        for training, alpha in zip(grid.trainings, grid.alphas, strict=True)
    ]


def eager_run(ensembles: list[Ensemble], chains: type[Chains], keep_masks: bool) -> dict[str, Any]:
    first = ensembles[0]
    steps = len(first.seeds) * int(first.steps[-1])
    with Progress("simulating", len(ensembles) * steps) as bar:
        arrays: dict[str, Any] = run(ensembles, chains, chains.threads, bar.advance)
    if keep_masks:
        passes = 2 if first.batch else 1
        with Progress("drawing masks", passes * steps) as bar:
            arrays["mask"] = kept_masks(first, bar.advance)
            if first.batch:
                arrays["rows"] = kept_rows(first, bar.advance)
    return arrays


def _chunk_sizes(chunks: object, grid: Grid) -> dict[str, int]:
    sizes = {"p": grid.shape.p, "alpha": grid.shape.alpha, "seed": grid.shape.seeds}
    sizes |= dict.fromkeys(SWEPT, 1)  # optimisers share no work, so each has its own chunks anyway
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


def _require_memory(grid: Grid, chunk: Mapping[str, int] | None, keep_masks: bool) -> None:
    """Of what is held at once: the whole result or one chunk, the labels, and a block's batch."""
    batch = int(np.max(grid.optimizer.batch or 0))
    if chunk is None:
        points = grid.points
        masks = grid.shape.p * grid.shape.seeds * grid.shape.steps
        remedy = "pass chunks={'seed': 4096}"
    else:
        points = prod(chunk.values()) * grid.shape.steps
        masks = chunk["p"] * chunk["seed"] * grid.shape.steps
        remedy = "choose smaller chunks"
    iterates_and_errors = points * (grid.problem.d + 1)
    labels = grid.shape.steps + 4 * grid.shape.seeds  # the seeds are also sorted and indexed
    drawing_a_batch = 3 * BLOCK * batch
    size = 8 * (iterates_and_errors + labels + drawing_a_batch)
    if keep_masks:
        size += masks * _bytes_in_a_mask(grid, batch)
        remedy = f"leave out keep_masks, or {remedy}"
    if batch > grid.problem.n:
        remedy = "take a smaller batch"
    grid.require_memory(size, remedy)


def _bytes_in_a_mask(grid: Grid, batch: int) -> int:
    """With the row numbers of its batch."""
    entries = grid.problem.d
    if grid.scheme == "per_row":
        entries *= batch or grid.problem.n
    is_boolean = not grid.masks and not grid.problem.has_bias
    return entries * (1 if is_boolean else 8) + 8 * batch
