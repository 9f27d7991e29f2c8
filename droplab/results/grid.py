"""Turn "a scalar or a sequence for each argument" into a grid, and arrays on it into a dataset."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from droplab.arguments import Array, Integers, keep_probabilities, step_sizes, whole_numbers
from droplab.memory import require_memory
from droplab.problem import Problem
from droplab.version import __version__

#: A variable: its dimensions separated by spaces, its array, and its long name.
Variable = tuple[str, Any, str]

FORMAT_VERSION = 1
UNUSED: Any = object()
FEWER_STEPS = "Keep fewer steps (steps=[0, 100, 10_000] keeps just those three)"
_LONG_NAMES = {
    "p": "keep probability p",
    "alpha": "step size α",
    "step": "step k",
    "seed": "seed",
    "feature": "feature",
    "feature2": "feature",
}


class Grid:
    """The checked arguments of one call.

    Computations always see every axis: `p` has shape (P,), `alpha` (P, A), `steps` (K,) in rising
    order and `seeds` (S,). `label` drops the axes that the caller gave as scalars.
    """

    def __init__(
        self,
        problem: Problem,
        p: Any,
        alpha: Any = UNUSED,
        steps: Any = UNUSED,
        seeds: Any = UNUSED,
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(
                f"problem is a {type(problem).__name__}; pass a droplab.Problem, such as "
                "Problem(X, y)."
            )
        self.problem = problem
        given_p = _axis("p", keep_probabilities(p))
        self.p: Array = np.atleast_1d(given_p)
        self._coords: dict[str, Any] = {"p": (("p",) * given_p.ndim, given_p)}
        if alpha is not UNUSED:
            self.alpha: Array = self._step_sizes(alpha, given_p)
        self._steps = range(1) if steps is UNUSED else _steps(steps)
        self._seeds = range(1) if seeds is UNUSED else _seeds(seeds)
        #: (P, A, K, S), known before a huge range of steps or seeds takes any memory.
        self.shape = (
            len(self.p),
            1 if alpha is UNUSED else self.alpha.shape[1],
            len(self._steps),
            len(self._seeds),
        )

    def _step_sizes(self, alpha: Any, p: Array) -> Array:
        if isinstance(alpha, xr.DataArray) and alpha.dims == ("p",):
            if "p" not in alpha.indexes or not np.isin(p, alpha.p).all():
                raise ValueError(
                    f"alpha is given along p, but not at every one of p={p.tolist()}. "
                    "Compute it on the same keep probabilities."
                )
            values = step_sizes(alpha.sel(p=p))
            self._coords["alpha"] = (("p",) * p.ndim, values)
            return values.reshape(-1, 1)
        values = _axis("alpha", step_sizes(alpha))
        self._coords["alpha"] = (("alpha",) * values.ndim, values)
        return np.tile(values, (p.size, 1))

    @cached_property
    def steps(self) -> Integers:
        return np.sort(_array(self._steps))

    @cached_property
    def seeds(self) -> Integers:
        return _array(self._seeds)

    def require_memory(self, bytes_per_point: float, remedy: str) -> None:
        """Refuse the call if this many bytes for each (p, alpha, step, seed) cannot fit."""
        names = ("p", "alpha", "steps", "seeds")
        sizes = [
            f"{size:,} {name}" for size, name in zip(self.shape, names, strict=True) if size > 1
        ]
        what = " × ".join([*sizes, f"{self.problem.d:,} features"])
        size = np.prod(self.shape, dtype=float) * bytes_per_point
        require_memory(size, f"A result of {what}", remedy)

    def label(self, variables: Mapping[str, Variable], **attrs: Any) -> xr.Dataset:
        """Attach coordinates, long names and attributes to NumPy or Dask arrays."""
        scalars = {name for name, (dims, _) in self._coords.items() if name not in dims}
        data = {}
        for name, (spelled, values, long_name) in variables.items():
            dims = spelled.split()
            if dims:
                values = values[tuple(0 if dim in scalars else slice(None) for dim in dims)]
            kept = [dim for dim in dims if dim not in scalars]
            data[name] = xr.Variable(kept, values, {"long_name": long_name})
        used = {dim for variable in data.values() for dim in variable.dims}
        coords = dict(self._coords)
        if "step" in used:
            coords["step"] = ("step", self.steps)
        if "seed" in used:
            coords["seed"] = ("seed", self.seeds)
        for dim in ("feature", "feature2"):
            if dim in used:  # as objects, since Zarr has no fixed-width text
                coords[dim] = (dim, np.array(self.problem.features, dtype=object))
        dataset = xr.Dataset(
            data,
            {name: (*coord, {"long_name": _LONG_NAMES[name]}) for name, coord in coords.items()},
            self._attributes(attrs),
        )
        if "step" in used and not np.array_equal(self.steps, _array(self._steps)):
            return dataset.sel(step=self._steps)
        return dataset

    def _attributes(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        problem = self.problem
        described = {"n": problem.n, "d": problem.d, "observed": problem.y is not None}
        model = {} if problem.y is not None else {"sigma": problem.sigma}
        versions = {"droplab_version": __version__, "format_version": FORMAT_VERSION}
        return {
            name: _storable(value)
            for name, value in {**versions, **described, **model, **arguments}.items()
        }


def _storable(value: Any) -> Any:
    """netCDF has no Boolean attributes, and reads an array of one number back as a scalar."""
    if isinstance(value, bool):
        return int(value)
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def _axis(name: str, values: Any) -> Any:
    if values.ndim > 1 or not values.size:
        raise ValueError(
            f"{name} has shape {values.shape}; pass one number, or a flat sequence of one or more."
        )
    distinct, counts = np.unique(values, return_counts=True)
    for value in distinct[counts > 1]:
        raise ValueError(
            f"{name} repeats {value:g}. Each value of {name} labels one slice of the result, "
            "so list it once; np.unique removes repeats."
        )
    return values


def _steps(steps: Any) -> range | Integers:
    meaning = "the number of gradient steps to take, or a list of the steps to keep"
    if isinstance(steps, range) and steps and steps.start >= 0 and steps.step > 0:
        return steps
    values = _axis("steps", whole_numbers("steps", steps, meaning))
    return values if values.ndim else range(int(values) + 1)


def _seeds(seeds: Any) -> range | Integers:
    meaning = "the number of chains to run, or a list of their seeds"
    if isinstance(seeds, range) and seeds and seeds.start >= 0 and seeds.step > 0:
        return seeds
    values = _axis("seeds", whole_numbers("seeds", seeds, meaning, least=int(np.ndim(seeds) == 0)))
    return values if values.ndim else range(int(values))


def _array(values: range | Integers) -> Integers:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step, dtype=np.int64)
    return values
