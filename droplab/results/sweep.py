"""Run a piece of theory for each keep probability of a grid."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from droplab.arguments import Array, choose
from droplab.progress import reporting, track
from droplab.results.grid import Grid
from droplab.theory.design import Design
from droplab.theory.schemes import SCHEMES, Scheme

#: About how many d × d matrices the theory holds while it works.
WORKING_MATRICES = 45


def over_p(
    grid: Grid,
    scheme: str,
    compute: Callable[[Any, int], Sequence[Any]],
    progress: bool,
    start: Array | None = None,
) -> list[Any]:
    """Stack the arrays that `compute(scheme, row of the grid)` returns along a leading p axis."""
    kind = scheme_named(scheme)
    stacks: list[Any] = []
    # Divergence is a result, so overflow is no cause for a warning.
    with reporting(progress), np.errstate(all="ignore"):
        for row, p in enumerate(track(grid.p, "keep probabilities")):
            arrays = [np.asarray(array) for array in compute(kind(grid.problem, p, start), row)]
            stacks = stacks or [np.empty((len(grid.p), *a.shape), a.dtype) for a in arrays]
            for stack, array in zip(stacks, arrays, strict=True):
                stack[row] = array
    return stacks


def scheme_named(name: str) -> type[Scheme]:
    return choose("scheme", name, SCHEMES)


def require_matrices(grid: Grid, kept: int, working: int, remedy: str) -> None:
    """Refuse a call that keeps, or works on, too many d × d matrices for each point of the grid."""
    points = np.prod(grid.shape, dtype=float)
    matrices = kept + working / grid.shape[0] + WORKING_MATRICES / points
    grid.require_memory(8 * (grid.problem.d**2 + grid.problem.d) * matrices, remedy)


def warn_if_not_unique(grid: Grid, scheme: str = "shared") -> None:
    rank, d = Design.of(grid.problem).rank, grid.problem.d
    if rank < d and (1 in grid.p or not scheme_named(scheme).regularises):
        warnings.warn(
            f"X has rank {rank} but {d} columns, so least squares is not unique. Using the "
            "solution with the smallest ‖√Diag(G) β‖, which is the limit of β̃ as p → 1.",
            stacklevel=3,
        )
