"""Expectations over a dropout mask by brute force: the yardstick for every formula."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from droplab.plumbing.arguments import Array, keep_probabilities, one_number, whole_numbers
from droplab.plumbing.progress import Progress

MOST_FEATURES = 20


def mask_average(f: Callable[[Array], Any], d: int, p: float) -> Any:
    r"""The exact mean of f(D) over all :math:`2^d` diagonal masks D, for d up to 20.

    .. math:: \mathbb{E} f(D) = \sum_D p^{\operatorname{tr} D} (1-p)^{d - \operatorname{tr} D} f(D)

    `f` takes a d × d matrix and returns a number or an array.

    >>> mask_average(lambda D: D @ np.ones((2, 2)) @ D, d=2, p=0.8).round(2).tolist()
    [[0.8, 0.64], [0.64, 0.8]]
    """
    p = one_number("p", keep_probabilities(p))
    d = int(one_number("d", whole_numbers("d", d, "the number of features", least=1)))
    if d > MOST_FEATURES:
        count = f"2^{d} = {2**d:,}" if d <= 64 else f"2^{d}"
        raise ValueError(
            f"d={d} has {count} masks, and mask_average stops at 2^{MOST_FEATURES}. "
            "Use moments or limit, which are exact at any d, or sample masks with simulate."
        )
    total: Any = 0.0
    with Progress("masks", 2**d) as progress:
        for bits in product((0.0, 1.0), repeat=d):
            kept = sum(bits)
            weight = p**kept * (1 - p) ** (d - kept)
            if weight:  # f need not be defined on a mask that never occurs
                total = total + weight * np.asarray(f(np.diag(bits)))
            progress.advance()
    return total
