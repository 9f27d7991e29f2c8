"""The chains to run, and what an engine must offer to run them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation.regression import Regression, Sample
from droplab.simulation.schemes import Scheme
from droplab.streams import Stream


@dataclass(frozen=True)
class Sweep:
    """One chain for each (p, alpha, seed), recorded at `steps`."""

    regression: Regression
    scheme: Scheme
    p: Array  #: (p,)
    alpha: Array  #: (p, alpha)
    steps: Integers  #: in rising order
    seeds: Integers
    start: Array
    average: bool

    @property
    def mask_shape(self) -> tuple[int, ...]:
        sizes = dict(zip(("row", "feature"), self.regression.X.shape, strict=True))
        return tuple(sizes[dim] for dim in self.scheme.mask_dims)

    @property
    def multiply_adds(self) -> int:
        """In one step of one chain."""
        n, d = self.regression.X.shape
        return 2 * n * d if self.scheme.needs_rows or d > n else d * d

    def starts(self, seeds: int) -> Array:
        """The start of every chain of this many seeds, as (p, alpha, feature, seed)."""
        return np.tile(self.start[:, None], (*self.alpha.shape, 1, seeds))

    def draw_masks(self, stream: Stream, count: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """The next `count` masks of this shape, as (count, p, 1, *shape, seed)."""
        words = stream.read(count * prod(shape)).reshape(count, 1, 1, *shape, -1)
        return self.scheme.mask(words, self.p.reshape(-1, *[1] * (words.ndim - 2)))


class Chains(ABC):
    """An engine. One instance runs a tile of seeds, in rising order, over the (p, alpha) grid."""

    name: str
    threads = 1  #: how many tiles to run side by side
    work_per_thread = 1  #: multiply-adds in one step that make a further thread worth its cost
    kept_at_once: int  #: how many numbers one burst may return
    burst: int  #: how many steps to take between two looks for an interrupt

    @staticmethod
    @abstractmethod
    def width(sweep: Sweep) -> int:
        """The most seeds that a tile should hold."""

    @abstractmethod
    def __init__(self, sweep: Sweep, seeds: Integers, sample: Sample) -> None: ...

    @abstractmethod
    def advance(self, keep: NDArray[np.bool_]) -> Array:
        """Take a step for each entry of `keep`, and return (kept step, p, alpha, feature, seed).

        These are the iterates or, for an average, their running sums.
        """
