"""The compiled loops. A vector holds a group of 32 seeds, and four generators step side by side.

`beta` and `total` are (group, cell, feature, lane), where a cell is one (p, alpha). `slots` gives
each step's place in `kept`, or -1. One draw of words serves every cell.
"""

from typing import Any

from numba import njit

from droplab.simulation.lanes import GENERATORS, SEEDS, full, lane, load, masked, store
from droplab.streams import BLOCK

GROUPS = BLOCK // SEEDS  #: in one block
# Without _nrt=False, Numba counts references to arrays in the innermost loops.
compiled = njit(nogil=True, cache=True, _nrt=False)  # type: ignore[call-overload]


@compiled
def draw(states: Any, block: int, raw: Any, count: int) -> None:
    """Put the next `count` words of each seed in `raw`, for four blocks: SFC64, as NumPy has it."""
    a, b = load(states, (0, block)), load(states, (1, block))
    c, counter = load(states, (2, block)), load(states, (3, block))
    for word in range(count):
        for pair in range(BLOCK // 2):
            output = a + b + counter
            a, b, c = b ^ (b >> 11), c + (c << 3), ((c << 24) ^ (c >> 40)) + output
            counter = counter + 1
            for generator in range(GENERATORS):
                raw[word, generator * BLOCK // 2 + pair] = lane(output, generator)
    store(states, (0, block), a)
    store(states, (1, block), b)
    store(states, (2, block), c)
    store(states, (3, block), counter)


@njit(inline="always")
def _record(value: Any, at: Any, beta: Any, total: Any, kept: Any, slot: int) -> None:
    store(beta, at, value)
    if len(total):
        value = value + load(total, at)
        store(total, at, value)
    if slot >= 0:
        store(kept, (slot, at[1], at[2], at[0] * SEEDS), value)


@compiled
def feature_masks(
    states: Any, raw: Any, words: Any, largest: Any, alpha: Any, beta: Any, total: Any,
    slots: Any, kept: Any, weights: Any, gram: Any, XtY: Any, drop_weights: bool,
) -> None:  # fmt: skip
    """β += αD(XᵀY − XᵀX w), where w is Dβ with `drop_weights` and otherwise β."""
    groups, cells, d, _ = beta.shape
    span = len(raw) // d
    for block in range(0, states.shape[1], GENERATORS):
        for first in range(0, len(slots), span):
            count = min(span, len(slots) - first)
            draw(states, block, raw, count * d)
            for group in range(block * GROUPS, min((block + GENERATORS) * GROUPS, groups)):
                column = group * SEEDS - block * BLOCK
                for cell in range(cells):
                    limit, rate = largest[cell], alpha[cell]
                    for step in range(count):
                        slot = slots[first + step]
                        for j in range(d):
                            value = load(beta, (group, cell, j, 0))
                            if drop_weights:
                                value = masked(value, load(words, (step * d + j, column)), limit)
                            store(weights, (j, 0), value)
                        for i in range(d):
                            descent = load(XtY, (group, i, 0))
                            for j in range(d):
                                descent = descent - load(weights, (j, 0)) * gram[i, j]
                            descent = masked(descent, load(words, (step * d + i, column)), limit)
                            at = (group, cell, i, 0)
                            _record(load(beta, at) + descent * rate, at, beta, total, kept, slot)


@compiled
def row_masks(
    states: Any, raw: Any, words: Any, largest: Any, alpha: Any, beta: Any, total: Any,
    slots: Any, kept: Any, descent: Any, X: Any, Y: Any,
) -> None:  # fmt: skip
    """β += α Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ). `descent` is zero before and after."""
    groups, cells, d, _ = beta.shape
    span = len(raw) // d
    for block in range(0, states.shape[1], GENERATORS):
        here = range(block * GROUPS, min((block + GENERATORS) * GROUPS, groups))
        for slot in slots:
            for first in range(0, len(X), span):
                count = min(span, len(X) - first)
                draw(states, block, raw, count * d)
                for group in here:
                    column = group * SEEDS - block * BLOCK
                    for cell in range(cells):
                        limit = largest[cell]
                        for row in range(first, first + count):
                            word = (row - first) * d
                            if Y.shape[1] == 1:
                                residual = full(Y[row, 0])
                            else:
                                residual = load(Y, (row, group * SEEDS))
                            for j in range(d):
                                value = load(beta, (group, cell, j, 0))
                                value = masked(value, load(words, (word + j, column)), limit)
                                residual = residual - value * X[row, j]
                            for j in range(d):
                                value = masked(residual, load(words, (word + j, column)), limit)
                                at = (group, cell, j, 0)
                                store(descent, at, load(descent, at) + value * X[row, j])
            for group in here:
                for cell in range(cells):
                    for j in range(d):
                        at = (group, cell, j, 0)
                        value = load(beta, at) + load(descent, at) * alpha[cell]
                        _record(value, at, beta, total, kept, slot)
                        store(descent, at, full(0.0))
