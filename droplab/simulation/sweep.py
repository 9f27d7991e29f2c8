"""A description of the chains to run."""

from dataclasses import dataclass
from math import prod
from typing import Any

from numpy.typing import NDArray

from droplab.arguments import Array, Integers
from droplab.simulation.regression import Regression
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

    def draw_masks(self, stream: Stream, count: int) -> NDArray[Any]:
        """The masks of the next `count` steps, as (step, p, 1, [row,] feature, seed)."""
        words = stream.read(count * prod(self.mask_shape))
        words = words.reshape(count, 1, 1, *self.mask_shape, -1)
        return self.scheme.mask(words, self.p.reshape(-1, *[1] * (words.ndim - 2)))
