"""Set simulated chains beside the exact moments."""

import warnings

import numpy as np
import xarray as xr

from droplab.plumbing.arguments import warn
from droplab.results.grid import storable
from droplab.training import DEFAULTS, SWEPT

SURPRISING = 4  #: standard deviations
#: The attributes that describe the call and its problem, apart from the settings of its training.
_OF_THE_CALL = ("scheme", "average", "start", "n", "d", "observed", "sigma")
#: Errors above `_HUGE` overflow when squared, so they are summed again in units of `_HUGE_UNIT`.
_HUGE = 1e140
_HUGE_UNIT = 1e170
#: The relative rounding errors that a long run gathers: in an iterate, and in an exact moment.
_ITERATE_ROUNDING = 1e-11
_MOMENT_ROUNDING = 1e-9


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
    _require_result("run", run, "sq_error", "simulate")
    _require_result("exact", exact, "mse", "moments")
    if "seed" not in run.coords:
        raise ValueError("run has no seeds left; pass it before taking a mean over them.")
    _require_same_settings(run, exact)
    if "seed" not in run.dims:
        run = run.expand_dims("seed")
    run, exact = _on_shared_labels(_with_optimiser(run), _with_optimiser(exact))
    seeds = _over_seeds(run)
    simulated, mse = xr.broadcast(seeds["mean"], exact.mse.compute())
    with np.errstate(all="ignore"):
        standard_error = seeds.spread / (seeds.ran - 1) ** 0.5
        z = _z_score(simulated, mse, standard_error, seeds.length)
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


def _require_result(name: str, given: object, variable: str, source: str) -> None:
    if not isinstance(given, xr.Dataset) or variable not in given:
        raise TypeError(f"{name} is no dataset with {variable!r}; pass what {source} returns.")


def _require_same_settings(run: xr.Dataset, exact: xr.Dataset) -> None:
    """Attributes that were lost on the way, as in arithmetic, count against neither dataset."""
    shared = run.attrs.keys() & exact.attrs.keys()
    defaults: dict[str, object] = {name: None for name in _OF_THE_CALL if name in shared}
    if "droplab_version" in shared:  # so nothing was lost, and what is missing is at its default
        defaults["intercept"] = None
        for name, default in DEFAULTS.items():
            if name not in (*_OF_THE_CALL, *SWEPT):
                defaults[name] = storable(default)
    if "schedule" in shared:  # one schedule may go by two names, so `step_size` is compared
        defaults.pop("schedule", None)
    for name, default in defaults.items():
        ours = run.attrs.get(name, default)
        theirs = exact.attrs.get(name, default)
        if not np.array_equal(ours, theirs):
            raise ValueError(
                f"run has {name}={ours} but exact has {name}={theirs}, so they describe different "
                "runs. Make both from the same problem and arguments."
            )


def _with_optimiser(result: xr.Dataset) -> xr.Dataset:
    """A saved result may have no label for a full batch, and none for the default optimiser."""
    if "batch" in result.coords or "sampling" in result.attrs or "n" not in result.attrs:
        return result
    if result.coords.keys().isdisjoint(SWEPT):
        result = result.assign_coords(momentum=0.0, weight_decay=0.0)
    return result.assign_coords(batch=result.attrs["n"])


def _on_shared_labels(run: xr.Dataset, exact: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    for name in ("p", *SWEPT, "alpha", "step"):
        if name in run.coords and name in exact.coords:
            run, exact = _matched_along(name, run, exact)
    if "step_size" in run.coords and "step_size" in exact.coords:
        ours = run.step_size.variable
        if (abs(ours - exact.step_size.variable) > 1e-12 * ours).any():
            raise ValueError(
                "run has another step_size than exact, so their schedules differ. "
                "Make both with the same optimizer."
            )
        exact = exact.drop_vars("step_size")
    return run, exact


def _matched_along(name: str, run: xr.Dataset, exact: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """The label may be a dimension in one dataset and fixed, or tied to another, in the other."""
    ours = run[name].variable
    theirs = exact[name].variable
    if ours.equals(theirs):  # selecting them all would copy the run
        return run, exact
    if name in run.dims and name in exact.dims:
        shared = ours.values[np.isin(ours, theirs)]
        if shared.size:
            return run.sel({name: shared}), exact.sel({name: shared})
    elif name in run.dims and np.isin(theirs, ours).all():
        return run.sel({name: theirs}), exact
    elif name in exact.dims and np.isin(ours, theirs).all():
        return run, exact.sel({name: ours})
    elif (ours == theirs).all():
        return run, exact
    raise ValueError(
        f"run has {name}={ours.values} but exact has {name}={theirs.values}. "
        f"Compute both at the same {name}."
    )


def _over_seeds(run: xr.Dataset) -> xr.Dataset:
    """The count, mean, spread and ends of sq_error, and the typical length of a target."""
    errors = run.sq_error.drop_attrs()
    length = (run.target**2).mean("seed").sum("feature") ** 0.5 if "target" in run else 0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of cells with no seed
        sums = xr.Dataset({"ran": errors.count("seed"), "length": length})
        sums = sums.assign(least=errors.min("seed"), most=errors.max("seed"))
        for name, reduce in {"mean": xr.DataArray.mean, "spread": xr.DataArray.std}.items():
            if_huge = _HUGE_UNIT * reduce(errors / _HUGE_UNIT, "seed")
            if_huge = if_huge.where(sums.most != np.inf, np.inf)
            sums[name] = reduce(errors, "seed").where(sums.most < _HUGE, if_huge)
        return sums.compute()


def _z_score(
    simulated: xr.DataArray, exact: xr.DataArray, standard_error: xr.DataArray, length: xr.DataArray
) -> xr.DataArray:
    gap = simulated - exact
    # An iterate is rounded in proportion to its own length, however near its target it is.
    rounding = _ITERATE_ROUNDING * length + _MOMENT_ROUNDING * exact**0.5
    within_rounding = (abs(simulated**0.5 - exact**0.5) <= rounding) & np.isfinite(gap)
    agree = within_rounding | (simulated == exact)  # as when both are inf
    z = (gap / standard_error).where(np.isfinite(gap), gap)
    return z.where(~agree, 0.0)


def _trusted(
    run: xr.Dataset, z: xr.DataArray, seeds: xr.Dataset, overflowed: xr.DataArray
) -> xr.DataArray:
    """Look for signs that the mean rests on events too rare for these seeds, and warn of them."""
    alike = _all_seeds_agree(run, z, seeds)
    few = (z != 0) & ~alike & _few_seeds_carry_it(z, seeds)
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


def _all_seeds_agree(run: xr.Dataset, z: xr.DataArray, seeds: xr.Dataset) -> xr.DataArray:
    """With each other but not with the theory, although the run is random."""
    draws_something = (run.get("p", 0) < 1) | ("sampling" in run.attrs)
    has_moved = run.get("step", 1) > 0
    varies = seeds.spread / seeds["mean"] > 1e-12  # by more than rounding
    return (abs(z) > SURPRISING) & (draws_something & has_moved) & ~varies


def _few_seeds_carry_it(z: xr.DataArray, seeds: xr.Dataset) -> xr.DataArray:
    """Rules of thumb, which docs/sweeps.md lists."""
    variation = seeds.spread / seeds["mean"]
    # Errors are positive, so seeds that miss a long tail fall short of the mean and of the spread.
    short_of_a_tail = (z < -SURPRISING) & (variation > 1)
    furthest = np.maximum(seeds.most - seeds["mean"], seeds["mean"] - seeds.least) / seeds.spread
    # One seed far from the rest holds over a tenth of the variance.
    lopsided = (furthest > SURPRISING) & (furthest**2 > seeds.ran / 10)
    matters = (abs(z) > SURPRISING) | (variation > 3)
    return short_of_a_tail | (lopsided & matters)
