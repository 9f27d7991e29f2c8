"""Set simulated chains beside the exact moments."""

import numpy as np
import xarray as xr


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
