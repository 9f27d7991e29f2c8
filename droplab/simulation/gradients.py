"""The noise: the direction of descent that a step's rows and masks give, whatever the optimiser.

Seeds run along the last axis, and `beta` is (p, alpha, feature, seed).
"""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from droplab.arguments import Array, Integers
from droplab.simulation.draws import Masks
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.regression import Sample


class Gradients:
    """The noisy gradients of a tile of seeds, taken `rows_at_once` rows at a time."""

    def __init__(
        self, ensemble: Ensemble, seeds: Integers, sample: Sample, rows_at_once: int
    ) -> None:
        self._ensemble, self._sample = ensemble, sample
        self._masks = Masks(ensemble, seeds)
        rows = ensemble.rows_visited
        self._pieces = [slice(i, min(i + rows_at_once, rows)) for i in range(0, rows, rows_at_once)]

    def descents(self, beta: Array, count: int) -> Iterator[Array]:
        """A new array for each of the next `count` steps, at whatever `beta` then holds."""
        if not self._pieces:
            for mask in self._masks.read(count, self._ensemble.mask_shape)[:, :, None]:
                yield self._through_gram(mask.astype(float), beta)
            return
        for masks in self._masks_of_pieces(count):
            parts = map(self._row_by_row, self._pieces, masks, repeat(beta))
            yield sum(parts, next(parts))

    def _through_gram(self, mask: Array, beta: Array) -> Array:
        """DXᵀ(Y − XDβ), or DXᵀ(Y − Xβ) in the simplified scheme."""
        result = self._sample.gram_times(mask * beta if self._ensemble.drops_weights else beta)
        np.subtract(self._sample.XtY[None, None], result, out=result)
        result *= mask
        return result

    def _row_by_row(self, rows: slice, mask: Array, beta: Array) -> Array:
        """Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ), with `mask` as (p, row, feature, seed)."""
        dropped = mask.astype(float) * self._sample.X[rows, :, None]
        residuals = self._sample.Y[rows] - np.einsum("pijs,pajs->pais", dropped, beta)
        return np.einsum("pijs,pais->pajs", dropped, residuals)

    def _masks_of_pieces(self, count: int) -> Iterator[Iterator[Array]]:
        """For each step, the masks of its pieces. Those of many rows are drawn only when needed."""
        shape = self._ensemble.mask_shape
        if len(self._pieces) == 1:
            yield from map(repeat, self._masks.read(count, shape))
            return
        shapes = [(piece.stop - piece.start, shape[-1]) for piece in self._pieces]
        for _ in range(count):
            yield (self._masks.read(1, shape)[0] for shape in shapes)
