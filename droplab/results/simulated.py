"""Simulated chains as a dataset, and their comparison with the exact moments."""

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
from droplab.simulation.regression import Regression
from droplab.simulation.run import masks, run
from droplab.simulation.schemes import SCHEMES, Scheme
from droplab.simulation.sweep import Sweep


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
    rule, engine = choose("scheme", scheme, SCHEMES), choose("engine", engine, ENGINES)
    start = coefficients("start", start, problem.features)
    average, keep_masks = flag("average", average), flag("keep_masks", keep_masks)
    sizes = None if chunks is None else _chunk_sizes(chunks, grid)
    _require_memory(grid, sizes, rule, keep_masks)

    with reporting(flag("progress", progress)):
        regression = Regression(problem, rule.needs_rows)
        if regression.rank < problem.d and (rule.target_p(grid.p) == 1).any():
            warnings.warn(
                f"X has rank {regression.rank} but {problem.d} features, so least squares has no "
                "unique solution. target is the one with the smallest ‖√Diag(G) β‖, and the "
                "iterates may settle on another.",
                stacklevel=2,
            )
        sweep = Sweep(regression, rule, grid.p, grid.alpha, grid.steps, grid.seeds, start, average)
        chains = choose_engine(engine, sweep)
        if sizes is None:
            arrays = run(sweep, chains, chains.threads)
            arrays |= {"mask": masks(sweep)} if keep_masks else {}
        else:
            from droplab.simulation.lazy import lazy_run

            arrays = lazy_run(sweep, chains, sizes, keep_masks)

    iterate = "averaged iterate" if average else "iterate βₖ"
    overflowed = arrays["sq_error"].max(axis=2) == np.inf
    variables = {
        "beta": ("p alpha step seed feature", arrays["beta"], iterate),
        "target": ("p seed feature", arrays["target"], "minimiser β̃"),
        "sq_error": ("p alpha step seed", arrays["sq_error"], "squared distance to the minimiser"),
        "diverged": ("p alpha seed", overflowed, "chain overflowed"),
    }
    if keep_masks:
        variables["mask"] = (" ".join(["p step seed", *rule.mask_dims]), arrays["mask"], "mask Dₖ")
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
    grid: Grid, chunk: Mapping[str, int] | None, scheme: Scheme, keep_masks: bool
) -> None:
    P, A, K, S = grid.shape
    n, d = grid.problem.X.shape
    labels = 8 * K + 32 * S
    if chunk is not None:
        P, A, S = chunk["p"], chunk["alpha"], chunk["seed"]
    size = labels + 8 * P * S * (A * K * (d + 1) + d) + 40 * P * A * d * min(S, 64)
    if keep_masks:
        entries = prod({"row": n, "feature": d}[dim] for dim in scheme.mask_dims)
        size += P * K * S * entries * np.dtype(scheme.mask_dtype).itemsize
    remedy = f"{FEWER_STEPS}, {'leave out keep_masks, ' * keep_masks}or "
    if chunk is None:
        remedy += "pass chunks={'seed': 4096} to compute it piece by piece."
    else:
        remedy = f"That is for one chunk and the labels. {remedy}choose smaller chunks."
    grid.require_memory(size / prod(grid.shape), remedy)


def compare(run: xr.Dataset, exact: xr.Dataset) -> xr.Dataset:
    r"""Set the mean squared error of a :func:`simulate` run beside that of :func:`moments`.

    .. math:: z = \frac{\text{simulated} - \text{exact}}{s / \sqrt{S}}

    Here s is the standard deviation of ``sq_error`` over the S seeds. The result has
    ``simulated``, ``exact``, ``standard_error`` and ``z`` on the labels that both datasets hold.
    ``z`` is 0 where the two agree to rounding or both overflow, infinite where only one
    overflows, and otherwise NaN for a single seed. A lazy run is computed, in one pass.

    >>> import droplab as dl
    >>> setting = dl.examples.two_features(), 0.8, 0.1, [0, 10, 100]
    >>> check = dl.compare(dl.simulate(*setting, seeds=2000), dl.moments(*setting))
    >>> bool((abs(check.z) < 4).all())
    True
    """
    sources = ("run", run, "sq_error", "simulate"), ("exact", exact, "mse", "moments")
    for name, given, variable, source in sources:
        if not isinstance(given, xr.Dataset) or variable not in given:
            raise TypeError(f"{name} is no dataset with {variable!r}; pass what {source} returns.")
    if "seed" not in run.coords:
        raise ValueError("run has no seeds left; pass it before taking a mean over them.")
    for key in ("scheme", "average", "start", "n", "d", "observed", "sigma"):
        ours, theirs = run.attrs.get(key), exact.attrs.get(key)
        if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
            raise ValueError(
                f"run has {key}={ours} but exact has {key}={theirs}, so they describe different "
                "runs. Make both from the same problem and arguments."
            )
    run, exact = _on_shared_labels(run if "seed" in run.dims else run.expand_dims("seed"), exact)
    simulated, standard_error, size = _over_seeds(run)
    simulated, mse = xr.broadcast(simulated, exact.mse.compute())
    with np.errstate(all="ignore"):
        gap = simulated - mse
        # An iterate is rounded in proportion to its own size, however near its target it is.
        rounding = abs(simulated**0.5 - mse**0.5) <= 1e-11 * size + 1e-9 * mse**0.5
        z = (gap / standard_error).where(np.isfinite(gap), gap)
        z = z.where(~((rounding & np.isfinite(gap)) | (simulated == mse)), 0.0)
    variables = {
        "simulated": (simulated, "simulated mean squared error"),
        "exact": (mse, "exact mean squared error"),
        "standard_error": (standard_error, "standard error of the simulated mean"),
        "z": (z, "difference in standard errors"),
    }
    labelled = {key: v.assign_attrs(long_name=name) for key, (v, name) in variables.items()}
    return xr.Dataset(labelled, attrs={**run.attrs, "seeds": run.sizes["seed"]})


def _on_shared_labels(run: xr.Dataset, exact: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """Each label may be a dimension in one dataset and fixed, or tied to p, in the other."""
    for name in ("p", "alpha", "step"):
        if name not in run.coords or name not in exact.coords:
            continue
        ours, theirs = run[name].variable, exact[name].variable
        if name in run.dims and name in exact.dims:
            shared = ours.values[np.isin(ours, theirs)]
            if shared.size:
                run, exact = run.sel({name: shared}), exact.sel({name: shared})
                continue
        elif name in run.dims and np.isin(theirs, ours).all():
            run = run.sel({name: theirs})
            continue
        elif name in exact.dims and np.isin(ours, theirs).all():
            exact = exact.sel({name: ours})
            continue
        elif (ours == theirs).all():
            continue
        raise ValueError(
            f"run has {name}={ours.values} but exact has {name}={theirs.values}. "
            f"Compute both at the same {name}."
        )
    return run, exact


def _over_seeds(run: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray | float]:
    """The mean of sq_error, its standard error, and the typical length of a target."""
    errors = run.sq_error.drop_attrs()
    # Huge errors overflow when squared, so they are summed a second time in a larger unit.
    unit = xr.DataArray([1.0, 1e170], dims="unit")
    scaled = (errors / unit).clip(max=1e140)
    sums = xr.Dataset({"mean": scaled.mean("seed"), "spread": scaled.std("seed")})
    sums["largest"] = errors.max("seed")
    sums["size"] = (run.target**2).sum("feature").mean("seed") ** 0.5 if "target" in run else 0.0
    sums = sums.compute()
    with np.errstate(all="ignore"):
        both = sums[["mean", "spread"]] * unit
        best = both.isel(unit=0).where(sums.largest < 1e140, both.isel(unit=1))
        best = best.where(sums.largest < np.inf, np.inf)
        return best["mean"], best["spread"] / (run.sizes["seed"] - 1) ** 0.5, sums["size"]
