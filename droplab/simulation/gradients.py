"""The noise: the direction of descent that a step's rows and masks give, whatever the optimiser.

Seeds run along the last axis, and `beta` is (p, alpha, feature, seed).
"""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.simulation.draws import Batches, Masks
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.regression import Rows, Sample


class Gradients:
    """The noisy gradients of a tile of seeds, taken `rows_at_once` rows at a time."""

    def __init__(
        self, ensemble: Ensemble, seeds: Integers, sample: Sample, rows_at_once: int
    ) -> None:
        self._ensemble = ensemble
        self._sample = sample
        self._masks = Masks(ensemble, seeds)
        self._batches = Batches(ensemble, seeds) if ensemble.batch else None
        self._drops_weights = ensemble.training.regularises
        rows = ensemble.rows_visited
        self._pieces = [slice(i, min(i + rows_at_once, rows)) for i in range(0, rows, rows_at_once)]

    def descents(self, beta: Array, count: int) -> Iterator[Array]:
        """A new array for each of the next `count` steps, at whatever `beta` then holds."""
        if self._pieces:
            yield from self._over_rows(beta, count)
        else:
            for mask in self._masks.read(count, self._ensemble.mask_shape)[:, :, None]:
                yield self._through_gram(mask.astype(float, copy=False), beta)

    def _over_rows(self, beta: Array, count: int) -> Iterator[Array]:
        n = self._ensemble.regression.n
        masks = self._masks_of_pieces(count)
        batches = self._batches.read(count) if self._batches else repeat(None, count)
        first, *others = self._pieces
        for batch in batches:
            if batch is not None and batch[-1, 0] < 0:  # an epoch's short last batch
                batch = batch[: n % len(batch)]
            descent = self._row_by_row(batch, first, next(masks), beta)
            for piece in others:
                descent += self._row_by_row(batch, piece, next(masks), beta)
            if batch is not None:
                descent *= n / len(batch)
            yield descent

    def _through_gram(self, mask: Array, beta: Array) -> Array:
        """DXᵀ(Y − XDβ), or DXᵀ(Y − Xβ) in the simplified scheme."""
        result = self._sample.gram_times(mask * beta if self._drops_weights else beta)
        np.subtract(self._sample.XtY[None, None], result, out=result)
        result *= mask
        return result

    def _row_by_row(self, batch: Rows | None, piece: slice, mask: Array, beta: Array) -> Array:
        """Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ), with `mask` as (p, row or 1, feature, seed)."""
        X, Y = self._sample.rows(piece if batch is None else batch[piece])
        dropped = np.multiply(mask[:, : len(X)].astype(float, copy=False), X, order="C")
        residuals = Y - np.einsum("pijs,pajs->pais", dropped, beta)
        return np.einsum("pijs,pais->pajs", dropped, residuals)

    def _masks_of_pieces(self, count: int) -> Iterator[Array]:
        """The mask of each piece of each step. Those of many rows are drawn only when needed."""
        d = len(self._ensemble.start)
        pieces = self._pieces
        if not self._ensemble.per_row:
            return (mask for mask in self._masks.read(count, (1, d)) for _ in pieces)
        shapes = [(piece.stop - piece.start, d) for piece in pieces]
        if len(shapes) == 1:
            return iter(self._masks.read(count, shapes[0]))
        return (self._masks.read(1, shape)[0] for _ in range(count) for shape in shapes)
