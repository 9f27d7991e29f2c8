"""Convert between droplab's (p, alpha) and the (rate, lr) of PyTorch and Keras."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import (
    Array,
    Integers,
    keep_probabilities,
    numbers,
    positive,
    require,
    step_sizes,
    whole_numbers,
)


def from_framework(rate: ArrayLike, lr: ArrayLike, n: int) -> tuple[Any, Any]:
    r"""The keep probability and step size that a framework's dropout rate and learning rate mean.

    .. math:: p = 1 - \text{rate}, \qquad \alpha = \frac{2\,\text{lr}}{n p^2}

    This assumes inverted dropout, the mean squared error over all n rows, and plain gradient
    descent. The layer's weights are then :math:`p\beta`.

    >>> from_framework(rate=0.75, lr=0.1, n=100)
    (0.25, 0.032)
    """
    rates = numbers("rate", rate)
    meaning = "the probability of dropping a feature"
    require("rate", rates, (rates >= 0) & (rates < 1), meaning, "a number in [0, 1)")
    p = 1 - rates
    alpha = 2 * positive("lr", lr, "the optimiser's learning rate") / (_rows(n) * p**2)
    return _plain(p), _plain(alpha)


def to_framework(p: ArrayLike, alpha: ArrayLike, n: int) -> tuple[Any, Any]:
    r"""The (rate, lr) to give PyTorch or Keras: the inverse of :func:`from_framework`.

    .. math:: \text{rate} = 1 - p, \qquad \text{lr} = \alpha n p^2 / 2

    >>> to_framework(p=0.25, alpha=0.032, n=100)
    (0.75, 0.1)
    """
    keep = keep_probabilities(p)
    return _plain(1 - keep), _plain(step_sizes(alpha) * _rows(n) * keep**2 / 2)


def _rows(n: int) -> Integers:
    return whole_numbers("n", n, "the number of rows", least=1)


def _plain(values: Array) -> Array | float:
    return values if np.ndim(values) else float(values)
