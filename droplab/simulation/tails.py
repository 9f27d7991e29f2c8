"""How fast a product of random steps stretches a vector, from a population of unit vectors.

With a response of zero, a step of the simulator is its own linear part A. For the product Π of k
of them, the growth of order s is lim log(E‖Π‖ˢ) / (sk). It rises with s from the Lyapunov exponent
at s = 0, and crosses zero at the tail index.
"""

from bisect import bisect
from collections.abc import Iterator
from functools import cache

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.streams import BLOCK, Stream, uniforms
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.gradients import Gradients
from droplab.simulation.regression import Sample
from droplab.simulation.updates import Iterates

ORDERS = (0.0, *np.geomspace(0.02, 8, 63))  #: the index is interpolated between two of these
ROUNDING = 1e-13  #: in the length of a unit vector
#: After the burn-in, the scatter between stretches of steps gives the standard error.
BURN_IN, STRETCHES, STRETCH = 100, 10, 30
#: The population is as many blocks of seeds as keep the arrays of a step within these numbers.
MOST_BLOCKS, MOST_NUMBERS = 16, 2**15


def exponent_and_index(ensemble: Ensemble, modes: Array) -> tuple[float, float, float, float]:
    """γ, its standard error, κ and its standard error, for one p and one step size.

    The columns of `modes` span the directions that are pulled back, from stiffest to flattest.
    """

    @cache
    def growth(order: float) -> tuple[float, float]:
        # A vector can take very long to turn, so it starts where it may end: at either extreme.
        if order == 0:
            return max(_growth(ensemble, modes, modes[:, [end]], 0) for end in (0, -1))
        return _growth(ensemble, modes, modes[:, [0, -1]], order)

    if growth(0)[0] > ROUNDING:
        return *growth(0), 0.0, 0.0
    if growth(ORDERS[-1])[0] <= ROUNDING:
        return *growth(0), np.inf, 0.0
    place = bisect(ORDERS, ROUNDING, lo=1, key=lambda order: growth(order)[0])
    low, high = ORDERS[place - 1], ORDERS[place]
    above, error = growth(high)
    slope = (above - growth(low)[0]) / (high - low)
    return *growth(0), max(low, high - above / slope), error / slope


def _growth(ensemble: Ensemble, modes: Array, starts: Array, order: float) -> tuple[float, float]:
    """The growth of this order, and its standard error. Every call sees the same masks.

    A plain mean of ‖Πu‖ˢ would miss the rare runs of bad luck that carry it. So after each step
    the vectors are drawn afresh from among themselves, in proportion to ‖Au‖ˢ.
    """
    size = BLOCK * int(np.clip(MOST_NUMBERS // (BLOCK * ensemble.entries), 1, MOST_BLOCKS))
    seeds = np.arange(-2 * size, -size)  # no run has a negative seed, so none shares these masks
    iterates, stream = Iterates(ensemble, size), Stream("tails", seeds)
    vectors = iterates.beta[0, 0]
    velocity = np.empty((0, size)) if iterates.velocity is None else iterates.velocity[0, 0]
    vectors[...] = np.tile(starts, size // starts.shape[1])
    vectors += 1e-3 * (uniforms(stream.read(len(modes))) - 0.5)  # so that no mode is left out

    records = []
    offsets = uniforms(stream.read(BURN_IN + STRETCHES * STRETCH)[:, 0])
    for offset, descent in zip(offsets, _descents(ensemble, seeds, iterates.beta), strict=False):
        iterates.update(descent, 1.0)
        if modes.shape[1] < len(modes):
            vectors[...] = modes @ (modes.T @ vectors)
        lengths = np.sqrt(_squares(vectors) + _squares(ensemble.alpha.item() * velocity))
        lengths[lengths < ROUNDING] = 0  # a singular step has wiped the vector out
        weights = np.cumsum(lengths**order)
        record = np.log(weights[-1] / size) / order if order else np.log(lengths).mean()
        if not np.isfinite(record):
            return -np.inf if record < 0 else np.inf, 0.0
        records.append(record)
        # Evenly spaced draws add less noise than independent ones, and at order 0 change nothing.
        chosen = weights.searchsorted((np.arange(size) + offset) * (weights[-1] / size))
        for part in (vectors, velocity):
            np.divide(part.take(chosen, axis=1), lengths[chosen], out=part)
    means = np.reshape(records[BURN_IN:], (STRETCHES, STRETCH)).mean(axis=1)
    return means.mean(), means.std(ddof=1) / np.sqrt(STRETCHES)


def _descents(ensemble: Ensemble, seeds: Integers, beta: Array) -> Iterator[Array]:
    """The simulator's descents for a response of zero, without end."""
    X, gram = ensemble.regression.X, ensemble.regression.gram
    sample = Sample(X, gram, np.zeros((len(X), 1)), len(seeds))
    gradients = Gradients(ensemble, seeds, sample, max(8, 2 * MOST_NUMBERS // beta.size))
    while True:
        yield from gradients.descents(beta, 20)


def _squares(vectors: Array) -> Array:
    return np.einsum("js,js->s", vectors, vectors)
