"""Turn "a scalar or a sequence for each argument" into a grid, and arrays on it into a dataset."""

from collections.abc import Hashable, Mapping, Sequence, Set
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plumbing import arguments as check
from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.memory import require_memory
from droplab.problem import Problem
from droplab.results.saving import text_labels
from droplab.training import PLAIN, SCHEMES, SGD, SWEPT, MaskLaw, Training
from droplab.version import __version__

#: A variable: its dimensions separated by spaces, its array, and its long name. The dimension
#: "optimizer" is one axis along `Grid.trainings`, which stands for all of `SWEPT`.
Variable = tuple[str, Any, str]

FORMAT_VERSION = 1
UNUSED: Any = object()
_AXES = ("p", "alpha", *SWEPT)
_ORDER = {dim: place for place, dim in enumerate(("result", *_AXES))}
_LONG_NAMES = {
    "p": "keep probability p",
    "alpha": "step size α",
    "batch": "rows in a batch",
    "momentum": "momentum",
    "weight_decay": "weight decay",
    "step": "step k",
    "step_size": "size of the step that led here",
    "seed": "seed",
    "feature": "feature",
    "feature2": "feature",
}
#: Weight decay moves the minimiser, and the rest of these are known to leave it alone.
KNOWN_TO_THE_MINIMISER = {"batch", "momentum", "schedule", "sampling", "drop_last", "weight_decay"}


class Shape(NamedTuple):
    """How many values a call has of each argument."""

    p: int
    alpha: int
    steps: int
    seeds: int


class Grid:
    """The checked arguments of one call.

    Computations always see every axis: `p` has shape (P,), `trainings` has one entry for each of
    the T cells of the optimiser, `alphas` is (T, P, A), `steps` (N,) in rising order and `seeds`
    (S,). `label` drops the axes that the caller gave as scalars.
    """

    def __init__(
        self,
        problem: Problem,
        p: ArrayLike,
        alpha: ArrayLike = UNUSED,
        steps: ArrayLike = UNUSED,
        seeds: ArrayLike = UNUSED,
        *,
        scheme: str = "shared",
        optimizer: SGD | None = None,
        masks: object = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(
                f"problem is a {type(problem).__name__}; pass a droplab.Problem, such as "
                "Problem(X, y)."
            )
        self.problem = problem
        self.optimizer = _optimizer(optimizer, scheme, problem.n)
        self.scheme = scheme
        self.masks = None if masks is None else MaskLaw.of(masks)
        given = {name: getattr(self.optimizer, name) for name in SWEPT}
        given["batch"] = self.optimizer.batch or problem.n
        given["p"] = check.axis("p", p, check.keep_probabilities)
        self.p: Array = np.atleast_1d(given["p"])
        self._coords = {name: _coordinate(name, values) for name, values in given.items()}
        if alpha is not UNUSED:
            self._coords["alpha"] = self._step_sizes(alpha)
        self._sizes = dict.fromkeys(_AXES, 1)
        for coordinate in self._coords.values():
            self._sizes.update(coordinate.sizes)  # type: ignore[arg-type]
        self._has_steps = steps is not UNUSED
        self._steps = _steps(steps)
        self._seeds = _seeds(seeds)
        #: Known before a huge range of steps or seeds takes any memory.
        self.shape = Shape(len(self.p), self._sizes["alpha"], len(self._steps), len(self._seeds))
        self.points = prod(self.shape) * prod(self._sizes[name] for name in SWEPT)

    @classmethod
    def without_descent(cls, problem: Problem, p: ArrayLike, optimizer: SGD | None) -> "Grid":
        """For results that depend on the minimiser alone, which only weight decay moves."""
        if isinstance(optimizer, SGD):
            remedy = "follow the run with moments"
            optimizer.require_known(KNOWN_TO_THE_MINIMISER, "the minimiser's formula", remedy)
            optimizer = SGD(weight_decay=optimizer.weight_decay)
        grid = cls(problem, p, optimizer=optimizer)
        del grid._coords["batch"], grid._coords["momentum"]
        return grid

    @cached_property
    def trainings(self) -> list[Training]:
        """The one place where a call reads its schedule."""
        optimizer = self.optimizer
        if optimizer.schedule and self._has_steps:
            optimizer = optimizer.read_schedule(int(self.steps[-1]))
        return [self._training(cell) for cell in optimizer.cells()]

    def _training(self, optimizer: SGD) -> Training:
        return Training(self.scheme, optimizer, self.masks)

    @property
    def decays(self) -> list[Training]:
        """The first few trainings, which differ in weight decay alone."""
        return self.trainings[: self._sizes["weight_decay"]]

    def warn_if_not_unique(self, rank: int) -> None:
        """Of a setting that aims at plain least squares, with neither dropout nor decay."""
        undropped = 1 in self.p or self.scheme == "simplified"
        if rank < self.problem.d and undropped and not np.all(self.optimizer.weight_decay):
            check.warn(
                f"X has rank {rank} but {self.problem.d} columns, so least squares is not unique. "
                "Using the solution with the smallest ‖√Diag(G) β‖, which is the limit of β̃ as "
                "p → 1. The iterates may settle on another."
            )

    def _step_sizes(self, alpha: Any) -> xr.Variable:
        """A sweep of its own, or one step size for each p, batch, momentum or weight decay."""
        tied = set(getattr(alpha, "dims", ()))
        if not tied or not tied <= {"p", *SWEPT}:
            return _coordinate("alpha", check.axis("alpha", alpha, check.step_sizes))
        for name in tied:
            labels = self._coords[name]
            if name not in alpha.indexes or not np.isin(labels, alpha[name]).all():
                values = "keep probabilities" if name == "p" else "values"
                raise ValueError(
                    f"alpha is given along {name}, but not at every {name} of this call. "
                    f"Compute it on the same {values}."
                )
            alpha = alpha.sel({name: labels.values})
        alpha = alpha.transpose(*_AXES, missing_dims="ignore")
        return xr.Variable(alpha.dims, check.step_sizes(alpha))

    @cached_property
    def alphas(self) -> Array:
        sizes = {name: self._sizes[name] for name in (*SWEPT, "p", "alpha")}
        alpha = self._coords.get("alpha", xr.Variable((), np.nan))
        return np.array(alpha.set_dims(sizes)).reshape(-1, self.shape.p, self.shape.alpha)

    @cached_property
    def steps(self) -> Integers:
        return np.sort(_array(self._steps))

    @cached_property
    def seeds(self) -> Integers:
        return _array(self._seeds)

    def require_memory(self, size: float, remedy: str = "use fewer features") -> None:
        """Refuse the call if it needs more bytes than there are."""
        lengths = self.shape._asdict() | {"features": self.problem.d}
        what = " × ".join(f"{length:,} {name}" for name, length in lengths.items() if length > 1)
        smaller = "Use a smaller grid"
        if self.shape.steps > 1:
            smaller = "Keep fewer steps (steps=[0, 100, 10_000] keeps just those three)"
        require_memory(size, f"A result of {what}", f"{smaller}, or {remedy}.")

    def label(self, variables: Mapping[str, Variable], **attrs: object) -> xr.Dataset:
        """Attach coordinates, long names and attributes to NumPy or Dask arrays."""
        data = {name: self._variable(*variable) for name, variable in variables.items()}
        used = {dim for variable in data.values() for dim in variable.dims}
        dataset = xr.Dataset(data, self._coordinates(used), self._attributes(attrs))
        if "step" in used and not np.array_equal(self.steps, _array(self._steps)):
            return dataset.sel(step=self._steps)  # back in the caller's order
        return dataset

    def _coordinates(self, dims: Set[Hashable]) -> dict[str, xr.Variable]:
        coords = {name: self._coords[name] for name in _AXES if name in self._coords}
        if "step" in dims:
            coords["step"] = xr.IndexVariable("step", self.steps)
            if self.optimizer.schedule:
                factors = self.trainings[0].optimizer.multipliers(0, self.steps[-1])
                by_step = np.append(np.nan, factors)  # no step led to step 0
                coords["step_size"] = coords["alpha"] * xr.Variable("step", by_step[self.steps])
        if "seed" in dims:
            coords["seed"] = xr.IndexVariable("seed", self.seeds)
        for dim in ("feature", "feature2"):
            if dim in dims:
                coords[dim] = text_labels(dim, self.problem.features)
        for name, coordinate in coords.items():
            coordinate.attrs = {"long_name": _LONG_NAMES[name]}
        return coords

    def _variable(self, spelled: str, values: Any, long_name: str) -> xr.Variable:
        """Unfold the optimiser's axis, drop the axes given as scalars, and order the rest."""
        sizes: dict[str, int] = {}
        for dim, size in zip(spelled.split(), np.shape(values), strict=True):
            if dim == "optimizer":
                sizes |= {name: self._sizes[name] for name in SWEPT}
            else:
                sizes[dim] = size
        swept = {dim for coordinate in self._coords.values() for dim in coordinate.dims}
        kept = {dim: size for dim, size in sizes.items() if dim in swept or dim not in _AXES}
        if sizes:
            values = values.reshape(tuple(kept.values()))
        variable = xr.Variable(tuple(kept), values, {"long_name": long_name})
        order = sorted(kept, key=lambda dim: _ORDER.get(dim, len(_ORDER)))
        return variable if order == list(kept) else variable.transpose(*order)

    def _attributes(self, arguments: Mapping[str, object]) -> dict[str, object]:
        problem = self.problem
        attributes: dict[str, object] = {
            "droplab_version": __version__,
            "format_version": FORMAT_VERSION,
            "n": problem.n,
            "d": problem.d,
            "observed": problem.y is not None,
        }
        if problem.y is None:
            attributes["sigma"] = problem.sigma
        if problem.has_bias:
            attributes["intercept"] = "bias"
        attributes |= _recorded(self._training(self.optimizer))
        attributes |= arguments
        return {name: storable(value) for name, value in attributes.items()}


def _recorded(training: Training) -> dict[str, object]:
    """The settings that need an attribute: those that were changed, and are no coordinates."""
    settings = {name: value for name, value in training.changed().items() if name not in SWEPT}
    if training.optimizer.batch is None:  # then no rows are drawn
        settings.pop("sampling", None)
        settings.pop("drop_last", None)
    else:  # even the default, since this attribute is what marks a run with batches
        settings["sampling"] = training.optimizer.sampling
    return settings


def storable(value: object) -> object:
    """As an attribute that netCDF gives back unchanged."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, np.ndarray) and value.size == 1:  # it would come back as a scalar
        return value.item()
    if isinstance(value, MaskLaw):
        return value.name
    if callable(value):  # such as a schedule, whose values are in `step_size`
        return getattr(value, "__name__", type(value).__name__)
    return value


def _coordinate(name: str, values: ArrayLike) -> xr.Variable:
    dims = (name,) if np.ndim(values) else ()
    return xr.Variable(dims, np.asarray(values))


def _optimizer(optimizer: object, scheme: str, n: int) -> SGD:
    check.choose("scheme", scheme, dict.fromkeys(SCHEMES))
    if optimizer is None:
        return PLAIN
    if not isinstance(optimizer, SGD):
        raise TypeError(
            f"optimizer={optimizer!r:.60} is not allowed; pass a droplab.SGD, such as "
            "SGD(batch=32, momentum=0.9)."
        )
    if scheme == "simplified" and optimizer != PLAIN:
        raise ValueError(
            "scheme='simplified' is the paper's variant of plain gradient descent, and takes no "
            "optimizer. Leave optimizer out, or use 'shared' or 'per_row'."
        )
    fills_every_batch = optimizer.sampling != "replace" and optimizer.drop_last
    if optimizer.batch and fills_every_batch and np.max(optimizer.batch) > n:
        raise ValueError(
            f"batch={np.max(optimizer.batch)} asks for more distinct rows than the {n} there are. "
            f"Pass at most {n}, None for every row, or sampling='replace'."
        )
    return optimizer


def _steps(steps: Any) -> range | Integers:
    if steps is UNUSED:
        return range(1)
    meaning = "the number of gradient steps to take, or a list of the steps to keep"
    if _is_count(steps):
        return range(int(_labels("steps", steps, meaning)) + 1)
    return _labels("steps", steps, meaning)


def _seeds(seeds: Any) -> range | Integers:
    if seeds is UNUSED:
        return range(1)
    meaning = "the number of chains to run, or a list of their seeds"
    if _is_count(seeds):
        return range(int(_labels("seeds", seeds, meaning, least=1)))
    return _labels("seeds", seeds, meaning)


def _is_count(value: Any) -> bool:
    """Whether this is one number. A Dataset or a ragged list is refused later, in a sentence."""
    return not isinstance(value, Sequence | Mapping) and np.ndim(value) == 0


def _labels(name: str, value: Any, meaning: str, least: int = 0) -> Any:
    """A range is checked at its ends, and stays a range until it is known to fit in memory."""
    whole = partial(check.whole_numbers, name, meaning=meaning, least=least)
    if isinstance(value, range) and value:
        whole([value[0], value[-1]])
        return value
    return check.axis(name, value, whole)


def _array(values: range | Integers) -> Integers:
    if not isinstance(values, range):
        return values
    if len(values) == 1:  # whose stride may be too large for NumPy
        return np.array([values.start])
    # np.arange(start, stop, step) counts in floats, and can miss the last entry.
    return values.start + np.arange(len(values)) * values.step
