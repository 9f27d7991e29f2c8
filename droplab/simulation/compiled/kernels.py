"""The compiled loops: `through_gram` if a step needs only XᵀX, and `row_by_row` if it visits rows.

Each seed has a *lane*. A vector holds the lanes of a *group* of 32 seeds, and two groups make a
*block*, which has one random generator. Four generators step side by side, so words are drawn for
a *quartet* of blocks at once. A *cell* is one (p, alpha), and one draw serves every cell.

`load` and `store` move the vector that starts at an index, so an index that ends in 0 means all
of a group's lanes. The kernels allocate nothing: `engine.py` makes every array.

Numba's cache notices changes only in this file. After an edit to `lanes.py`, or a new name for one
of the classes here, delete this folder's `__pycache__`.
"""

from typing import Any, NamedTuple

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
Lanes = Any  #: a vector, which exists only in compiled code
QUARTET = GENERATORS * BLOCK  #: in lanes
NO_BIAS = -1
NOT_KEPT = -1
# Without _nrt=False, Numba counts references to arrays in the innermost loops.
compiled = njit(nogil=True, cache=True, _nrt=False)  # type: ignore[call-overload]
inlined = njit(forceinline=True, _nrt=False)  # type: ignore[call-overload]


class MaskWords(NamedTuple):
    """The random words that were last drawn, and how they become masks."""

    states: Bits  #: of the generators, as (SFC64's four numbers, block)
    outputs: Bits  #: (word, pair of the quartet's lanes)
    words: Words  #: the same memory, as (word, lane)
    largest_kept: Words  #: for each cell
    bias: int  #: the feature that is never dropped, or `NO_BIAS`
    p: Array  #: for each cell; it is the mask of the bias


class State(NamedTuple):
    """The optimiser. Its first three arrays are (group, cell, feature, lane)."""

    beta: Array
    velocity: Array  #: empty without momentum or weight decay
    total: Array  #: of the iterates; empty unless they are averaged
    alpha: Array  #: for each cell
    decay: Array  #: for each cell
    momentum: float


class Burst(NamedTuple):
    """The steps of one call."""

    multipliers: Array  #: the schedule's value for each step
    slots: Integers  #: each step's place in `kept`, or `NOT_KEPT`
    #: (slot, cell, feature, lane of any group). For an average it gets the running sum, which
    #: `run.py` divides.
    kept: Array


class Gram(NamedTuple):
    """The data of `through_gram`."""

    XtX: Array
    XtY: Array  #: (group, feature, lane)
    drops_weights: bool  #: false in the simplified scheme
    weights: Array  #: room for one masked β, as (feature, lane)


class Table(NamedTuple):
    """The data of `row_by_row`."""

    X: Array
    Y: Array  #: (row, lane of any group), or one column that all seeds share
    per_row: bool  #: whether each row has a mask of its own
    dropped: Array  #: room for one masked row, as (feature, lane)
    descent: Array  #: room for a step's sum, shaped like `beta`; zero between steps


class Batch(NamedTuple):
    """Each seed's own rows. They are copied as 64-bit words, whose vectors hold four entries."""

    rows: Words  #: their numbers, as (step and then place in the batch, lane of any group)
    picked: Array  #: room for some rows of one group, as (place, feature and then y, lane)
    picked_bits: Bits
    X_bits: Bits
    Y_bits: Bits


@compiled
def draw(states: Bits, block: int, outputs: Bits, count: int) -> None:
    """The next `count` words of each seed in the quartet from `block` on: NumPy's SFC64.

    Here a vector holds four 64-bit numbers, one for each generator, and not a group's seeds.
    """
    a = load(states, (0, block))
    b = load(states, (1, block))
    c = load(states, (2, block))
    counter = load(states, (3, block))
    for word in range(count):
        for pair in range(BLOCK // 2):  # an output holds the words of two seeds
            output = a + b + counter
            a = b ^ (b >> 11)
            b = c + (c << 3)
            c = ((c << 24) ^ (c >> 40)) + output
            counter = counter + 1
            for generator in range(GENERATORS):
                outputs[word, generator * BLOCK // 2 + pair] = lane(output, generator)
    store(states, (0, block), a)
    store(states, (1, block), b)
    store(states, (2, block), c)
    store(states, (3, block), counter)


@inlined
def _groups(state: State, block: int) -> range:
    """Those of the quartet from `block` on. The last quartet may have fewer than eight."""
    first = block * BLOCK // SEEDS
    return range(first, min(first + QUARTET // SEEDS, len(state.beta)))


@inlined
def _times_mask(
    value: Lanes, masks: MaskWords, first_word: int, group: int, cell: int, feature: int
) -> Lanes:
    """`value` times this feature's entry of the mask whose words begin at `first_word`."""
    if feature == masks.bias:
        return value * masks.p[cell]
    lane_in_quartet = group * SEEDS % QUARTET
    words = load(masks.words, (first_word + feature, lane_in_quartet))
    return masked(value, words, masks.largest_kept[cell])


@inlined
def _update(
    descent: Lanes, state: State, burst: Burst, step: int, group: int, cell: int, feature: int
) -> None:
    """The optimiser's step for one feature, and its record. It mirrors `updates.Iterates`."""
    at = (group, cell, feature, 0)
    value = load(state.beta, at)
    if len(state.velocity):
        descent = load(state.velocity, at) * state.momentum + (descent - value * state.decay[cell])
        store(state.velocity, at, descent)
    value = value + descent * (state.alpha[cell] * burst.multipliers[step])
    store(state.beta, at, value)
    if len(state.total):
        value = value + load(state.total, at)
        store(state.total, at, value)
    slot = burst.slots[step]
    if slot != NOT_KEPT:
        store(burst.kept, (slot, cell, feature, group * SEEDS), value)


@compiled
def through_gram(masks: MaskWords, state: State, burst: Burst, gram: Gram) -> None:
    """Descend along D(XᵀY − XᵀX w), where w is Dβ, or β in the simplified scheme.

    A group takes all the steps of one draw in a row, while its iterates are in the cache.
    """
    _, cells, d, _ = state.beta.shape
    steps = len(burst.slots)
    steps_in_a_draw = len(masks.words) // d
    for block in range(0, masks.states.shape[1], GENERATORS):
        for first in range(0, steps, steps_in_a_draw):
            count = min(steps_in_a_draw, steps - first)
            draw(masks.states, block, masks.outputs, count * d)
            for group in _groups(state, block):
                for cell in range(cells):
                    for i in range(count):
                        _gram_step(masks, state, burst, gram, first + i, i * d, group, cell)


@inlined
def _gram_step(
    masks: MaskWords, state: State, burst: Burst, gram: Gram,
    step: int, first_word: int, group: int, cell: int,
) -> None:  # fmt: skip
    d = len(gram.XtX)
    for j in range(d):
        weight = load(state.beta, (group, cell, j, 0))
        if gram.drops_weights:
            weight = _times_mask(weight, masks, first_word, group, cell, j)
        store(gram.weights, (j, 0), weight)
    for i in range(d):
        descent = load(gram.XtY, (group, i, 0))
        for j in range(d):
            descent = descent - load(gram.weights, (j, 0)) * gram.XtX[i, j]
        descent = _times_mask(descent, masks, first_word, group, cell, i)
        _update(descent, state, burst, step, group, cell, i)


@compiled
def row_by_row(
    masks: MaskWords, state: State, burst: Burst, table: Table, batch: Batch | None
) -> None:
    """Descend along (n/b) Σᵢ Dᵢxᵢ(yᵢ − xᵢᵀDᵢβ), taking as many rows at a time as a draw serves.

    Where `batch` is None, Numba compiles a kernel without the branches that need one.
    """
    n, d = table.X.shape
    steps = len(burst.slots)
    size = n if batch is None else len(batch.rows) // steps
    rows_in_a_draw = len(masks.words) // d
    for block in range(0, masks.states.shape[1], GENERATORS):
        for step in range(steps):
            if not table.per_row:
                draw(masks.states, block, masks.outputs, d)
            for first in range(0, size, rows_in_a_draw):
                count = min(rows_in_a_draw, size - first)
                if table.per_row:
                    draw(masks.states, block, masks.outputs, count * d)
                for group in _groups(state, block):
                    if batch is not None:
                        _pick(batch, step * size + first, count, group)
                    _add_rows(masks, state, table, batch, first, count, group)
            for group in _groups(state, block):
                _descend(state, burst, table.descent, n / size, step, group)


@inlined
def _add_rows(
    masks: MaskWords, state: State, table: Table, batch: Batch | None,
    first: int, count: int, group: int,
) -> None:  # fmt: skip
    """Add the pull of `count` rows to `descent`: the picked ones, or X's from `first` on."""
    _, cells, d, _ = state.beta.shape
    for cell in range(cells):
        for place in range(count):
            first_word = place * d if table.per_row else 0
            residual = _y(table, batch, first, place, group)
            for j in range(d):
                x = _x(table, batch, first, place, j)
                x = _times_mask(x, masks, first_word, group, cell, j)
                store(table.dropped, (j, 0), x)
                residual = residual - x * load(state.beta, (group, cell, j, 0))
            for j in range(d):
                at = (group, cell, j, 0)
                pull = load(table.dropped, (j, 0)) * residual
                store(table.descent, at, load(table.descent, at) + pull)


@inlined
def _x(table: Table, batch: Batch | None, first: int, place: int, feature: int) -> Lanes:
    if batch is not None:
        return load(batch.picked, (place, feature, 0))
    return full(table.X[first + place, feature])


@inlined
def _y(table: Table, batch: Batch | None, first: int, place: int, group: int) -> Lanes:
    if batch is not None:
        return load(batch.picked, (place, table.X.shape[1], 0))
    if table.Y.shape[1] == 1:
        return full(table.Y[first + place, 0])
    return load(table.Y, (first + place, group * SEEDS))


@inlined
def _descend(
    state: State, burst: Burst, descent: Array, scale: float, step: int, group: int
) -> None:
    """Hand the finished sum to the optimiser, and clear it."""
    _, cells, d, _ = state.beta.shape
    for cell in range(cells):
        for j in range(d):
            at = (group, cell, j, 0)
            _update(load(descent, at) * scale, state, burst, step, group, cell, j)
            store(descent, at, full(0.0))


@inlined
def _pick(batch: Batch, first_in_burst: int, count: int, group: int) -> None:
    """Copy each seed's rows into its lane of `picked`, from that place of `batch.rows` on.

    Meanwhile fetch its next ones, since a long table does not stay in the cache.
    """
    X = batch.X_bits
    Y = batch.Y_bits
    d = X.shape[1]
    # Less near the end, to stay in bounds.
    ahead = min(count, len(batch.rows) - first_in_burst - count)
    for place in range(count):
        now = batch.rows[first_in_burst + place, group * SEEDS :]
        soon = batch.rows[first_in_burst + place + ahead, group * SEEDS :]
        for first_lane in range(0, SEEDS, 4):
            for own in range(first_lane, first_lane + 4):
                column = min(group * SEEDS + own, Y.shape[1] - 1)  # 0 if all seeds share Y
                prefetch(X, (soon[own], 0))
                prefetch(X, (soon[own], d - 1))
                prefetch(Y, (soon[own], column))
                batch.picked_bits[place, d, own] = Y[now[own], column]
            _pick_four(batch, now, place, first_lane)


@inlined
def _pick_four(batch: Batch, rows: Words, place: int, first_lane: int) -> None:
    """The features of four lanes. Turning 4 × 4 squares in registers is several times faster."""
    X = batch.X_bits
    d = X.shape[1]
    if d < 4:
        for own in range(first_lane, first_lane + 4):
            for j in range(d):
                batch.picked_bits[place, j, own] = X[rows[own], j]
        return
    row0, row1 = rows[first_lane], rows[first_lane + 1]
    row2, row3 = rows[first_lane + 2], rows[first_lane + 3]
    for start in range(0, d, 4):
        j = min(start, d - 4)  # the last square overlaps the one before
        # Interleaving takes abcd and efgh to aebf and cgdh. Done twice, it transposes the square.
        even_low, even_high = interleave(load(X, (row0, j)), load(X, (row2, j)))
        odd_low, odd_high = interleave(load(X, (row1, j)), load(X, (row3, j)))
        features = interleave(even_low, odd_low) + interleave(even_high, odd_high)  # a tuple of 4
        for i in range(4):
            store(batch.picked_bits, (place, j + i, first_lane), features[i])
