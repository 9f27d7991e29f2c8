"""The chains to run, and what an engine must offer to run them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation.regression import Regression, Sample


@dataclass(frozen=True)
class Ensemble:
    """One chain for each (p, alpha, seed), recorded at `steps`."""

    regression: Regression
    scheme: str
    p: Array  #: (p,)
    alpha: Array  #: (p, alpha)
    steps: Integers  #: in rising order
    seeds: Integers
    start: Array
    average: bool

    @property
    def per_row(self) -> bool:
        return self.scheme == "per_row"

    @property
    def drops_weights(self) -> bool:
        """The simplified scheme masks only the gradient, and so heads for least squares."""
        return self.scheme != "simplified"

    @property
    def rows_visited(self) -> int:
        """By one step; 0 if XᵀX and XᵀY are all that it needs."""
        return len(self.regression.X) * self.per_row

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (self.rows_visited,) * self.per_row + (len(self.start),)

    @property
    def entries(self) -> int:
        """The size of the largest array that one step of one chain works on."""
        return max(1, self.rows_visited) * len(self.start)

    @property
    def multiply_adds(self) -> int:
        """In one step of one chain."""
        n, d = self.regression.X.shape
        return 2 * self.rows_visited * d or (2 * n * d if d > n else d * d)

    def starts(self, seeds: int) -> Array:
        """The start of every chain of this many seeds, as (p, alpha, feature, seed)."""
        return np.tile(self.start[:, None], (*self.alpha.shape, 1, seeds))


class Chains(ABC):
    """An engine. One instance runs a tile of seeds, in rising order, over the (p, alpha) grid."""

    name: str
    threads = 1  #: how many tiles to run side by side
    work_per_thread = 1  #: multiply-adds in one step that make a further thread worth its cost
    kept_at_once: int  #: how many numbers one burst may return
    burst: int  #: how many steps to take between two looks for an interrupt

    @staticmethod
    @abstractmethod
    def width(ensemble: Ensemble) -> int:
        """The most seeds that a tile should hold."""

    @abstractmethod
    def __init__(self, ensemble: Ensemble, seeds: Integers, sample: Sample) -> None: ...

    @abstractmethod
    def advance(self, keep: NDArray[np.bool_]) -> Array:
        """Take a step for each entry of `keep`, and return (kept step, p, alpha, feature, seed).

        These are the iterates or, for an average, their running sums.
        """
