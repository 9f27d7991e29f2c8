"""Find the copies among a table's rows, since a copy that stays would give a hidden row away.

A copy has the same response, and the same or nearly the same features. Rows with such features are
*alike*, and form a *class*. The rows of a class that share a response form a *set*. Ordinary tables
have sets too, as when an experiment is replicated, so sets count only if they look like copies.
Nothing here depends on the order of the rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import track
from droplab.problem import Problem

# Two rows' distance is the root mean square of their features' differences, in standard deviations.
# Unrelated rows are about 1.4 apart.
REWORDED = 0.5  #: as far apart as the embeddings of a sentence and of its retweet
JITTERED = 0.1  #: as far apart as two measurements of one thing
#: A variance counts as at least this share of the median one, since a dead column is all jitter.
LEAST_VARIANCE = 1e-3
#: In standard deviations. It allows for a response that has been through float32.
SAME_RESPONSE = 1e-4

#: In a taller table, or one with fewer measurements, distinct rows lie close by chance.
MOST_ROWS_PER_FEATURE = 30
FEWEST_MEASUREMENTS = 10
VALUES_OF_A_MEASUREMENT = 10

#: With this many sets for each row, there are too few copies to flatter the fit.
NEARLY_ALL_DISTINCT = 0.9
#: Fewer sets than this, or one with a larger share of the rows, mark the levels of an experiment.
FEWEST_SETS = 10
LARGEST_SHARE_OF_A_SET = 0.2
#: A replicated experiment has several responses at each setting, so fewer classes for each set.
FEWEST_CLASSES_PER_SET = 0.9
#: A larger loose set is a crowd. If crowds hold over this share of the rows, they are kinds of
#: thing, such as handwritten digits with their label.
LARGEST_LOOSE_SET = 5
LARGEST_SHARE_IN_CROWDS = 0.1

ROWS_AT_ONCE = 256  #: whose distances to the other rows are held


class Likeness(NamedTuple):
    """One sense in which rows can be alike."""

    classes: Integers  #: a code from 0 up for each row
    loose: bool  #: whether it reaches as far as REWORDED


def copies(problem: Problem) -> Integers | None:
    """A code from 0 up for each row's set of copies, or None if the table has none to speak of."""
    X = problem.X[:, :-1] if problem.has_bias else problem.X
    for likeness in _likenesses(X):
        sets = _sets(likeness.classes, problem.mean_response)
        if _look_like_copies(sets, likeness, X) and not _is_one_factor(X):
            return sets
    return None


def _likenesses(X: Array) -> Iterator[Likeness]:
    """The senses that suit this table, the loosest first."""
    if _is_wide_table_of_measurements(X):
        classes = _classes_of_near_rows(X, [REWORDED, JITTERED])
        yield Likeness(classes[REWORDED], loose=True)
        yield Likeness(classes[JITTERED], loose=False)
    yield Likeness(_classes_of_equal_rows(X), loose=False)


def _is_wide_table_of_measurements(X: Array) -> bool:
    n, d = X.shape
    if n > MOST_ROWS_PER_FEATURE * d:
        return False
    measurements = np.count_nonzero(_value_counts(X) >= VALUES_OF_A_MEASUREMENT)
    return bool(measurements >= FEWEST_MEASUREMENTS)


def _value_counts(X: Array) -> Integers:
    """How many distinct values each column takes."""
    return np.array([len(np.unique(column)) for column in X.T])


def _classes_of_equal_rows(X: Array) -> Integers:
    """Split the rows by one column after another."""
    n = len(X)
    classes = np.zeros(n, np.int64)
    for column in X.T:
        values, _ = pd.factorize(column)
        classes, distinct = pd.factorize(classes * n + values)
        if len(distinct) == n:
            break
    return classes


def _classes_of_near_rows(X: Array, reaches: list[float]) -> dict[float, Integers]:
    """For each reach, the classes of rows that lie within it, directly or through other rows."""
    n, d = X.shape
    variances = X.var(axis=0)
    variances = np.maximum(variances, LEAST_VARIANCE * np.median(variances))
    variances[variances == 0] = 1  # a constant column adds nothing to a distance
    points = (X - X.mean(axis=0)) / np.sqrt(d * variances)
    squares = np.vecdot(points, points)

    classes = {reach: np.arange(n) for reach in reaches}
    for first in track(range(0, n, ROWS_AT_ONCE), "looking for copies"):
        block = slice(first, first + ROWS_AT_ONCE)
        onwards = slice(first, n)  # earlier rows have met this block already
        products = points[block] @ points[onwards].T
        squared_distances = squares[block, None] + squares[onwards] - 2 * products
        for reach in reaches:
            rows, partners = np.nonzero(squared_distances < reach**2)
            classes[reach] = _merged(classes[reach], first + rows, first + partners)
    return classes


def _merged(classes: Integers, rows: Integers, partners: Integers) -> Integers:
    """The classes, once each of these rows has joined its class to its partner's."""
    apart = classes[rows] != classes[partners]
    if not apart.any():
        return classes
    from scipy.sparse import coo_array, csgraph  # slow to import

    count = classes.max() + 1
    links = classes[rows[apart]], classes[partners[apart]]
    graph = coo_array((np.ones(apart.sum()), links), shape=(count, count))
    _, joined = csgraph.connected_components(graph, directed=False)
    return joined[classes].astype(np.int64)


def _sets(classes: Integers, y: Array) -> Integers:
    """Line up each class by its response, and start a new set at every gap."""
    order = np.lexsort([y, classes])
    new_class = np.diff(classes[order]) != 0
    new_response = np.diff(y[order]) > SAME_RESPONSE * y.std()
    sets = np.zeros(len(y), np.int64)
    sets[order[1:]] = np.cumsum(new_class | new_response)
    return sets


def _look_like_copies(sets: Integers, likeness: Likeness, X: Array) -> bool:
    sizes = np.bincount(sets)
    if len(sizes) >= NEARLY_ALL_DISTINCT * len(X):
        return False
    if likeness.loose:
        return _fix_the_response(sizes, likeness.classes) and not _are_crowds(sizes)
    return _fix_the_response(sizes, likeness.classes) or _are_fewer_than_features(sizes, X)


def _fix_the_response(sizes: Integers, classes: Integers) -> bool:
    """Whether there are many small sets, and rows that are alike nearly always share a response."""
    class_count = classes.max() + 1
    return bool(
        len(sizes) >= FEWEST_SETS
        and sizes.max() <= LARGEST_SHARE_OF_A_SET * sizes.sum()
        and class_count >= FEWEST_CLASSES_PER_SET * len(sizes)
    )


def _are_crowds(sizes: Integers) -> bool:
    in_crowds = sizes[sizes > LARGEST_LOOSE_SET].sum()
    return bool(in_crowds > LARGEST_SHARE_IN_CROWDS * sizes.sum())


def _are_fewer_than_features(sizes: Integers, X: Array) -> bool:
    """Then a fit can follow every set. Only a design of indicators has so few by intent."""
    d = X.shape[1]
    if not 2 <= len(sizes) < d:
        return False
    return bool(np.count_nonzero(_value_counts(X) > 2) > d / 2)


def _is_one_factor(X: Array) -> bool:
    """Whether the columns could be one factor's indicators, whose rows repeat by design."""
    usual = np.quantile(X, 0.5, axis=0, method="lower")  # a median that the column really takes
    return bool(np.count_nonzero(usual != X, axis=1).max() <= 1)
