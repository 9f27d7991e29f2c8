"""The chains to run, and what an engine must offer to run them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from droplab.plumbing.arguments import Array, Integers
from droplab.simulation.quantiles import Quantiles
from droplab.simulation.regression import Regression, Sample
from droplab.training import Training


@dataclass(frozen=True)
class Ensemble:
    """One way to train, and a chain for each (p, alpha, seed), recorded at `steps`."""

    regression: Regression
    training: Training
    quantiles: Quantiles | None  #: of the training's law of masks
    p: Array  #: (p,)
    alpha: Array  #: (p, alpha)
    steps: Integers  #: in rising order
    seeds: Integers
    start: Array
    average: bool

    @property
    def per_row(self) -> bool:
        return self.training.scheme == "per_row"

    @property
    def batch(self) -> int | None:
        return self.training.optimizer.batch

    @property
    def has_short_batch(self) -> bool:
        optimizer = self.training.optimizer
        return bool(self.batch and not optimizer.drop_last and self.regression.n % self.batch)

    @property
    def rows_visited(self) -> int:
        """By one step; 0 if XᵀX and XᵀY are all that it needs."""
        if self.batch:
            return self.batch
        return self.regression.n if self.per_row else 0

    @property
    def decay(self) -> Array:
        """For each p, the multiple of β that weight decay takes from the direction of descent."""
        return self.p**2 * self.training.penalty(self.regression.n)

    @property
    def mask_dtype(self) -> type:
        return float if self.quantiles or self.regression.has_bias else bool

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (self.rows_visited, len(self.start)) if self.per_row else (len(self.start),)

    @property
    def entries(self) -> int:
        """The size of the largest array that one step of one chain works on."""
        return max(1, self.rows_visited) * len(self.start)

    @property
    def multiply_adds(self) -> int:
        """In one step of one chain."""
        n, d = self.regression.X.shape
        if self.rows_visited:
            return 2 * self.rows_visited * d
        return 2 * n * d if d > n else d * d  # through X and Xᵀ, or through XᵀX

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
    def advance(self, keep: NDArray[np.bool_], multipliers: Array) -> Array:
        """Take a step for each entry of `keep`, and return (kept step, p, alpha, feature, seed).

        These are the iterates or, for an average, their running sums. `multipliers` holds the
        schedule's values.
        """
