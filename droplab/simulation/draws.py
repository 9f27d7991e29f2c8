"""Turn random words into what a step sees. Seeds run along the last axis."""

from math import prod
from typing import Any

from numpy.typing import NDArray

from droplab.arguments import Integers
from droplab.simulation.ensemble import Ensemble
from droplab.streams import Stream, largest_kept


class Masks:
    """The masks of some seeds, read in order."""

    def __init__(self, ensemble: Ensemble, seeds: Integers) -> None:
        self._ensemble, self._stream = ensemble, Stream(self.purpose(ensemble), seeds)

    @staticmethod
    def purpose(ensemble: Ensemble) -> str:
        return "per-row masks" if ensemble.per_row else "shared masks"

    def read(self, count: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """The next `count` masks of this shape, as (count, p, *shape, seed)."""
        words = self._stream.read(count * prod(shape)).reshape(count, 1, *shape, -1)
        return words <= largest_kept(self._ensemble.p.reshape(-1, *[1] * (words.ndim - 2)))
