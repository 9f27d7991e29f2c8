"""What one step of each dropout scheme does. A new scheme is one class and one line of SCHEMES.

Seeds run along the last axis: `beta` is (p, alpha, feature, seed), and one step's `mask` is
(p, 1, [row,] feature, seed). A scheme whose masks have rows is shown a few rows at a time, and
its steps are added up.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from droplab.arguments import Array
from droplab.simulation.regression import Sample
from droplab.streams import Words, largest_kept


class Scheme:
    """The defaults: one mask of independent Bernoulli(p) entries for each step."""

    purpose = "shared masks"  #: names the random stream, so it never changes
    mask_dims: tuple[str, ...] = ("feature",)  #: one word is drawn for each entry
    mask_dtype: type = bool
    needs_rows = False  #: whether a step needs more of the data than XᵀX and XᵀY

    def mask(self, words: Words, p: Array) -> NDArray[Any]:
        """Turn random words into mask entries; `p` broadcasts against them."""
        return words <= largest_kept(p)

    def target_p(self, p: Array) -> Array:
        """The keep probability whose mean loss the iterates minimise."""
        return p

    def descent(self, sample: Sample, mask: Array, beta: Array) -> Array:
        """A new array that holds the step divided by α."""
        raise NotImplementedError


class Shared(Scheme):
    """D Xᵀ(Y − XDβ)"""

    def descent(self, sample: Sample, mask: Array, beta: Array) -> Array:
        return _masked_gradient(sample, mask, mask * beta)


class Simplified(Scheme):
    """D Xᵀ(Y − Xβ), which heads for least squares."""

    def target_p(self, p: Array) -> Array:
        return np.ones_like(p)

    def descent(self, sample: Sample, mask: Array, beta: Array) -> Array:
        return _masked_gradient(sample, mask, beta)


class PerRow(Scheme):
    """Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ)"""

    purpose = "per-row masks"
    mask_dims = ("row", "feature")
    needs_rows = True

    def descent(self, sample: Sample, mask: Array, beta: Array) -> Array:
        dropped = mask[:, 0] * sample.X[:, :, None]
        residuals = sample.Y - np.einsum("pijs,pajs->pais", dropped, beta)
        return np.einsum("pijs,pais->pajs", dropped, residuals)


def _masked_gradient(sample: Sample, mask: Array, weights: Array) -> Array:
    result = sample.gram_times(weights)
    np.subtract(sample.XtY[None, None], result, out=result)
    result *= mask
    return result


SCHEMES: dict[str, Scheme] = {"shared": Shared(), "per_row": PerRow(), "simplified": Simplified()}
