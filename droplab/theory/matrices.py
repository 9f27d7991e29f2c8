"""Small operations on matrices, and on stacks of them in the last two axes."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track

EPSILON = float(np.finfo(float).eps)


class Decay(NamedTuple):
    """Two shares that add up to 1. Each is found apart, so that a small one keeps its digits."""

    left: Array
    gone: Array


class Triangle(NamedTuple):
    """An orthonormal basis of the symmetric matrices: one for each entry of the upper triangle."""

    rows: Integers
    columns: Integers
    weights: Array


def diagonal(A: Array) -> Array:
    """The diagonal entries, as a view that can be written to."""
    view = A.diagonal(0, -2, -1)
    view.setflags(write=A.flags.writeable)
    return view


def diag(entries: Array) -> Array:
    matrix = np.zeros((*entries.shape, entries.shape[-1]))
    diagonal(matrix)[...] = entries
    return matrix


def outer(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]


def spectral_norm(symmetric: Array) -> Array:
    """Infinite for a matrix that has overflowed."""
    finite = np.isfinite(symmetric)
    eigenvalues = np.linalg.eigvalsh(np.where(finite, symmetric, 0))
    return np.where(finite.all(axis=(-2, -1)), np.abs(eigenvalues).max(axis=-1), np.inf)


def overflow_as_inf(size: Array) -> Array:
    """A size is never negative; NaN or -inf in its place is what an overflow left behind."""
    return np.where(np.isfinite(size), np.maximum(size, 0), np.inf)


def tidy_covariance(A: Array) -> Array:
    """Exactly symmetric, with no negative variance. After an overflow: inf variances, else NaN."""
    tidy = A + A.mT
    tidy *= 0.5
    finite = np.isfinite(tidy)
    if not finite.all():
        tidy[~finite.all(axis=(-2, -1))] = np.nan
    diagonal(tidy)[...] = overflow_as_inf(diagonal(tidy))
    return tidy


def power(shrink: Array, k: Integers | Array | float) -> Decay:
    """(1 - shrink)^k and one minus that, both accurate where 1 - shrink would round to 1."""
    k = np.asarray(k, dtype=float)
    gentle = np.abs(shrink) < 0.5
    exponent = k * np.log1p(-np.where(gentle, shrink, 0))
    plain = np.where(gentle, 0, 1 - shrink) ** k
    left = np.where(gentle, np.exp(exponent), plain)
    gone = np.where(gentle, -np.expm1(exponent), 1 - plain)
    return Decay(left, gone)


def doublings(shrink: Array) -> Iterator[tuple[Array, Array]]:
    """(I - shrink)^h for h = 1, 2, 4, …, each as a diagonal and a matrix to add to it.

    The diagonal is powered apart, or rounding would double with each squaring.
    """
    own = diagonal(shrink)
    own = np.where((own >= 0) & (own <= 2), own, 1)  # one that grew would swamp the rest
    rest = diag(own) - shrink
    for bit in count():
        kept = power(own, 2**bit).left
        yield kept, rest
        rest = rest @ rest + rest * (kept[..., :, None] + kept[..., None, :])


def evolve(shrink: Array, first: Array, steps: Integers) -> Array:
    """(I - shrink)^k times each row of `first`, as (…, step, row, entry)."""
    stack = shrink.shape[:-2]
    size = shrink.shape[-1]
    states = np.tile(first, (*stack, len(steps), 1, 1))
    bits = track(range(int(steps.max()).bit_length()), "doubling steps")
    for bit, (kept, rest) in zip(bits, doublings(shrink), strict=False):
        due = np.flatnonzero((steps >> bit) & 1)  # the steps whose binary digits hold this power
        rows = np.take(states, due, axis=-3).reshape(*stack, -1, size)
        rows = rows * kept[..., None, :] + rows @ rest.mT
        states[..., due, :, :] = rows.reshape(*stack, -1, *first.shape)
    return states


@lru_cache(maxsize=64)
def triangle(d: int) -> Triangle:
    rows, columns = np.triu_indices(d)
    return Triangle(rows, columns, np.where(rows == columns, 1, np.sqrt(2)))


def upper(A: Array) -> Array:
    """The entries of the upper triangle, in the order of `pack`."""
    rows, columns, _ = triangle(A.shape[-1])
    return A[..., rows, columns]


def pack(A: Array) -> Array:
    """A symmetric matrix as a vector of the same norm."""
    rows, columns, weights = triangle(A.shape[-1])
    return A[..., rows, columns] * weights


def unpack(packed: Array, d: int) -> Array:
    rows, columns, weights = triangle(d)
    position = np.empty((d, d), dtype=int)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return np.take(packed / weights, position, axis=-1)


def symmetric_basis(d: int) -> Array:
    return unpack(np.eye(d * (d + 1) // 2), d)
