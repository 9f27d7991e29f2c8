"""Set simulated chains beside the exact moments."""

import warnings

import numpy as np
import xarray as xr

from droplab.plumbing.arguments import warn
from droplab.training import SWEPT

SURPRISING = 4  #: standard deviations
#: Attributes that a result may lack, and what that stands for. A full batch is a subset of n rows.
_DEFAULTS = {"intercept": None, "masks": None, "sampling": "subset"}


def compare(run: xr.Dataset, exact: xr.Dataset) -> xr.Dataset:
    r"""Set the mean squared error of a :func:`simulate` run beside that of :func:`moments`.

    .. math:: z = \frac{\text{simulated} - \text{exact}}{s / \sqrt{S}}

    Here s is the standard deviation of ``sq_error`` over the S seeds that ran; NaN, as left by
    ``where`` or an outer ``concat``, is no seed. The result has ``simulated``, ``exact``,
    ``standard_error``, ``z``, ``seeds_run`` and ``trusted`` on the labels that both datasets hold.
    ``z`` is 0 where the two agree to rounding or both overflow, infinite where only one
    overflows, and otherwise NaN for a single seed. A lazy run is computed, in one pass.

    z is normal only if the seeds have met the rare masks that matter, which fails near
    ``alpha_critical`` and for p near 1. ``trusted`` is false where the seeds show signs of that,
    with a warning unless the run overflows. No sample can rule it out.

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
    _require_same_settings(run, exact)
    run = run if "seed" in run.dims else run.expand_dims("seed")
    run, exact = _on_shared_labels(_with_optimiser(run), _with_optimiser(exact))
    seeds, mse = _over_seeds(run), exact.mse.compute()
    simulated, mse = xr.broadcast(seeds["mean"], mse)
    with np.errstate(all="ignore"):
        gap, standard_error = simulated - mse, seeds.spread / (seeds.ran - 1) ** 0.5
        # An iterate is rounded in proportion to its own size, however near its target it is.
        rounding = abs(simulated**0.5 - mse**0.5) <= 1e-11 * seeds.length + 1e-9 * mse**0.5
        z = (gap / standard_error).where(np.isfinite(gap), gap)
        z = z.where(~((rounding & np.isfinite(gap)) | (simulated == mse)), 0.0)
        trusted = _trusted(run, z, seeds, overflowed=(simulated == np.inf) | (mse == np.inf))
    variables = {
        "simulated": (simulated, "simulated mean squared error"),
        "exact": (mse, "exact mean squared error"),
        "standard_error": (standard_error, "standard error of the simulated mean"),
        "z": (z, "difference in standard errors"),
        "seeds_run": (seeds.ran, "seeds that ran"),
        "trusted": (trusted, "no sign that z misleads"),
    }
    labelled = {key: v.assign_attrs(long_name=name) for key, (v, name) in variables.items()}
    return xr.Dataset(labelled, attrs={**run.attrs, "seeds": run.sizes["seed"]})


def _require_same_settings(run: xr.Dataset, exact: xr.Dataset) -> None:
    """Attributes that were lost on the way, as in arithmetic, count against neither dataset."""
    shared = run.attrs.keys() & exact.attrs.keys()
    keys = [k for k in ("scheme", "average", "start", "n", "d", "observed", "sigma") if k in shared]
    if "droplab_version" in shared:
        # One schedule may go by two names, so two of them are told apart by `step_size`.
        keys += [*_DEFAULTS, *{"schedule"} - shared]
    for key in keys:
        ours, theirs = (one.attrs.get(key, _DEFAULTS.get(key)) for one in (run, exact))
        if not np.array_equal(ours, theirs):  # type: ignore[arg-type]
            raise ValueError(
                f"run has {key}={ours} but exact has {key}={theirs}, so they describe different "
                "runs. Make both from the same problem and arguments."
            )


def _with_optimiser(result: xr.Dataset) -> xr.Dataset:
    """A saved result may have no label for a full batch, and none for the default optimiser."""
    if "batch" in result.coords or "sampling" in result.attrs or "n" not in result.attrs:
        return result
    zeros = {"momentum": 0.0, "weight_decay": 0.0} if result.coords.keys().isdisjoint(SWEPT) else {}
    return result.assign_coords(zeros | {"batch": result.attrs["n"]})


def _on_shared_labels(run: xr.Dataset, exact: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """Each label may be a dimension in one dataset and fixed, or tied to another, in the other."""
    for name in ("p", *SWEPT, "alpha", "step"):
        if name not in run.coords or name not in exact.coords:
            continue
        ours, theirs = run[name].variable, exact[name].variable
        if ours.equals(theirs):  # selecting them all would copy the run
            continue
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
    if "step_size" in run.coords and "step_size" in exact.coords:
        ours, theirs = run.step_size.variable, exact.step_size.variable
        if (abs(ours - theirs) > 1e-12 * ours).any():
            raise ValueError(
                "run has another step_size than exact, so their schedules differ. "
                "Make both with the same optimizer."
            )
        exact = exact.drop_vars("step_size")
    return run, exact


def _over_seeds(run: xr.Dataset) -> xr.Dataset:
    """The count, mean, spread and ends of sq_error, and the typical length of a target."""
    errors = run.sq_error.drop_attrs()
    length = (run.target**2).mean("seed").sum("feature") ** 0.5 if "target" in run else 0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of cells with no seed
        sums = xr.Dataset({"ran": errors.count("seed"), "length": length})
        sums = sums.assign(least=errors.min("seed"), most=errors.max("seed"))
        for name, reduce in ("mean", xr.DataArray.mean), ("spread", xr.DataArray.std):
            # Huge errors overflow when squared, so they are summed a second time in a larger unit.
            huge = (1e170 * reduce(errors / 1e170, "seed")).where(sums.most != np.inf, np.inf)
            sums[name] = reduce(errors, "seed").where(sums.most < 1e140, huge)
        return sums.compute()


def _trusted(
    run: xr.Dataset, z: xr.DataArray, seeds: xr.Dataset, overflowed: xr.DataArray
) -> xr.DataArray:
    """Look for signs that the mean rests on events too rare for these seeds, and warn of them."""
    noisy = ((run.get("p", 0) < 1) | ("sampling" in run.attrs)) & (run.get("step", 1) > 0)
    variation, surprising = seeds.spread / seeds["mean"], abs(z) > SURPRISING
    furthest = np.maximum(seeds.most - seeds["mean"], seeds["mean"] - seeds.least) / seeds.spread
    # One seed far from the rest holds over a tenth of the variance.
    lopsided = (furthest > SURPRISING) & (furthest**2 > seeds.ran / 10)
    alike = surprising & noisy & ~(variation > 1e-12)
    # Errors are positive, so seeds that miss a long tail fall short of the mean and of the spread.
    short_of_a_tail = (z < -SURPRISING) & (variation > 1)
    few = (z != 0) & ~alike & (short_of_a_tail | (lopsided & (surprising | (variation > 3))))
    diverges = overflowed.any("step") if "step" in overflowed.dims else overflowed
    causes = {
        "a few seeds carry the mean or its spread, and rarer ones may carry more": few,
        "all seeds agree, as when none has seen a drop yet": alike,
    }
    found = {cause: int((where & ~diverges).sum()) for cause, where in causes.items()}
    if any(found.values()):
        listed = "; ".join(f"at {count:,}, {cause}" for cause, count in found.items() if count)
        warn(
            f"z cannot be trusted at {sum(found.values()):,} of {z.size:,} points: {listed}. "
            "The variable 'trusted' marks them. Run more seeds, or keep further from "
            "alpha_critical and from p=1."
        )
    return (z == 0) | (np.isfinite(z) & ~few & ~alike)
