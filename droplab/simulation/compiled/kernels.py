"""The compiled loops. A vector holds a group of 32 seeds, and four generators step side by side.

`beta`, `velocity` and `total` are (group, cell, feature, lane), where a cell is one (p, alpha).
`slots` gives each step's place in `kept`, or -1. One draw of words serves every cell. What a run
does without is None, and Numba then compiles a kernel that leaves it out.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK, Words
from droplab.simulation.compiled.lanes import (
    GENERATORS,
    SEEDS,
    full,
    interleave,
    lane,
    load,
    masked,
    prefetch,
    store,
)

Bits = NDArray[np.uint64]
Index = tuple[int, ...]
Lanes = Any  #: a vector, which exists only in compiled code
GROUPS = BLOCK // SEEDS  #: in one block
# Without _nrt=False, Numba counts references to arrays in the innermost loops.
compiled = njit(nogil=True, cache=True, _nrt=False)  # type: ignore[call-overload]
inlined = njit(forceinline=True, _nrt=False)  # type: ignore[call-overload]


@compiled
def draw(states: Bits, block: int, raw: Bits, count: int) -> None:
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


@inlined
def _dropped(
    value: Lanes, words: Words, at: Index, largest: int, bias: Array | None, cell: int, last: bool
) -> Lanes:
    """`value` times a mask entry. If there is a bias, the last feature's is `bias[cell]`."""
    if bias is not None and last:
        return value * bias[cell]
    return masked(value, load(words, at), largest)


@inlined
def _update(
    descent: Lanes, at: Index, rate: float, beta: Array, velocity: Array | None, momentum: float,
    decay: Array, total: Array, kept: Array, slot: int,
) -> None:  # fmt: skip
    """The optimiser's step for one feature, and its record."""
    value = load(beta, at)
    if velocity is not None:
        descent = load(velocity, at) * momentum + (descent - value * decay[at[1]])
        store(velocity, at, descent)
    value = value + descent * rate
    store(beta, at, value)
    if len(total):
        value = value + load(total, at)
        store(total, at, value)
    if slot >= 0:
        store(kept, (slot, at[1], at[2], at[0] * SEEDS), value)


@compiled
def through_gram(
    states: Bits, raw: Bits, words: Words, largest: Words, bias: Array | None,
    alpha: Array, beta: Array, velocity: Array | None, momentum: float, decay: Array, total: Array,
    multipliers: Array, slots: Integers, kept: Array,
    weights: Array, gram: Array, XtY: Array, drop_weights: bool,
) -> None:  # fmt: skip
    """Descend along D(XᵀY − XᵀX w), where w is Dβ with `drop_weights` and otherwise β."""
    groups, cells, d, _ = beta.shape
    span = len(raw) // d
    for block in range(0, states.shape[1], GENERATORS):
        for first in range(0, len(slots), span):
            count = min(span, len(slots) - first)
            draw(states, block, raw, count * d)
            for group in range(block * GROUPS, min((block + GENERATORS) * GROUPS, groups)):
                column = group * SEEDS - block * BLOCK
                for cell in range(cells):
                    limit = largest[cell]
                    for step in range(count):
                        slot, rate = slots[first + step], alpha[cell] * multipliers[first + step]
                        for j in range(d):
                            value, word = load(beta, (group, cell, j, 0)), (step * d + j, column)
                            if drop_weights:
                                value = _dropped(value, words, word, limit, bias, cell, j == d - 1)
                            store(weights, (j, 0), value)
                        for i in range(d):
                            value, word = load(XtY, (group, i, 0)), (step * d + i, column)
                            for j in range(d):
                                value = value - load(weights, (j, 0)) * gram[i, j]
                            value = _dropped(value, words, word, limit, bias, cell, i == d - 1)
                            at = (group, cell, i, 0)
                            _update(
                                value, at, rate, beta, velocity, momentum, decay, total, kept, slot
                            )


@inlined
def _pick(
    X: Bits, Y: Bits, picked: Bits, batches: Words, first: int, count: int, group: int
) -> None:
    """Copy each seed's own rows of X, and of Y after them, into lanes, all as 64-bit words.

    Meanwhile fetch its next ones, since a long table does not stay in the cache.
    """
    d, ahead = X.shape[1], min(count, len(batches) - first - count)
    for place in range(count):
        now, soon = batches[first + place], batches[first + place + ahead]
        for position in range(0, SEEDS, 4):
            seed = group * SEEDS + position
            for i in range(4):
                response = min(seed + i, Y.shape[1] - 1)
                prefetch(X, (soon[seed + i], 0))
                prefetch(X, (soon[seed + i], d - 1))
                prefetch(Y, (soon[seed + i], response))
                picked[place, d, position + i] = Y[now[seed + i], response]
                for j in range(d if d < 4 else 0):
                    picked[place, j, position + i] = X[now[seed + i], j]
            rows = now[seed], now[seed + 1], now[seed + 2], now[seed + 3]
            for j in range(0, d if d >= 4 else 0, 4):
                _transpose(X, rows, min(j, d - 4), picked, place, position)


@inlined
def _transpose(X: Bits, rows: Index, j: int, picked: Bits, place: int, position: int) -> None:
    """Four features of four rows, in registers: several times faster than entry by entry."""
    a, b = interleave(load(X, (rows[0], j)), load(X, (rows[2], j)))
    c, d = interleave(load(X, (rows[1], j)), load(X, (rows[3], j)))
    features = interleave(a, c) + interleave(b, d)
    for i in range(4):
        store(picked, (place, j + i, position), features[i])


@compiled
def row_by_row(
    states: Bits, raw: Bits, words: Words, largest: Words, bias: Array | None,
    alpha: Array, beta: Array, velocity: Array | None, momentum: float, decay: Array, total: Array,
    multipliers: Array, slots: Integers, kept: Array,
    descent: Array, dropped: Array, picked: Array, X: Array, Y: Array, per_row: bool,
    bits: tuple[Bits, Bits, Bits], batches: Words | None,
) -> None:  # fmt: skip
    """Descend along (n/b) Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ). `descent` is zero before and after.

    `batches` holds row numbers as (step and place, lane). `bits` is X, Y and `picked` seen as
    64-bit words.
    """
    groups, cells, d, _ = beta.shape
    span, size = len(raw) // d, len(X) if batches is None else len(batches) // len(slots)
    for block in range(0, states.shape[1], GENERATORS):
        here = range(block * GROUPS, min((block + GENERATORS) * GROUPS, groups))
        for step in range(len(slots)):
            for first in range(0, size, span):
                count = min(span, size - first)
                if per_row or first == 0:
                    draw(states, block, raw, count * d if per_row else d)
                for group in here:
                    column = group * SEEDS - block * BLOCK
                    if batches is not None:
                        _pick(bits[0], bits[1], bits[2], batches, step * size + first, count, group)
                    for cell in range(cells):
                        limit = largest[cell]
                        for place in range(count):
                            row, offset = first + place, place * d * per_row
                            if batches is not None:
                                residual = load(picked, (place, d, 0))
                            elif Y.shape[1] == 1:
                                residual = full(Y[row, 0])
                            else:
                                residual = load(Y, (row, group * SEEDS))
                            for j in range(d):
                                if batches is None:
                                    x = full(X[row, j])
                                else:
                                    x = load(picked, (place, j, 0))
                                word = (offset + j, column)
                                x = _dropped(x, words, word, limit, bias, cell, j == d - 1)
                                store(dropped, (j, 0), x)
                                residual = residual - x * load(beta, (group, cell, j, 0))
                            for j in range(d):
                                at, x = (group, cell, j, 0), load(dropped, (j, 0))
                                store(descent, at, load(descent, at) + x * residual)
            for group in here:
                for cell in range(cells):
                    slot, rate = slots[step], alpha[cell] * multipliers[step]
                    for j in range(d):
                        at = (group, cell, j, 0)
                        value = load(descent, at) * (len(X) / size)
                        _update(value, at, rate, beta, velocity, momentum, decay, total, kept, slot)
                        store(descent, at, full(0.0))
