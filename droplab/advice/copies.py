"""Find rows that would give a hidden row away, in a problem that names no groups."""

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.problem import Problem
from droplab.theory.design import Design

#: Rows that repeat more often than this, on average, are the levels of a factor.
_MOST_COPIES = 10
#: Near-copies are within `_NEAR` standard deviations in every column, and `_GAP` times closer to
#: each other than to any other row.
_NEAR, _GAP = 0.5, 4


def copies(problem: Problem) -> Integers:
    """A group for each set of rows with equal features, if they are copies; else for each row."""
    sets, y = _equal_rows(problem.X), problem.mean_response
    repeated = np.bincount(sets) > 1
    one_response = np.empty(len(repeated))
    one_response[sets] = y
    agreeing = repeated & (np.bincount(sets, y != one_response[sets]) == 0)
    enough = len(repeated) >= max(problem.n / _MOST_COPIES, 2)
    return sets if enough and 2 * agreeing.sum() > repeated.sum() else np.arange(problem.n)


def near_copies_leak(problem: Problem, groups: Integers) -> bool:
    """Whether most rows have near-copies outside their group, and the fit can follow each set."""
    count, flexible = groups.max() + 1, 4 * Design.of(problem).rank
    if not 2 < count < flexible * _MOST_COPIES:
        return False
    # Equal features with unequal responses are an experiment's repeats, unless features abound.
    if problem.d < _equal_rows(problem.X).max() + 1 < count / 1.5:
        return False
    table = np.c_[problem.X, problem.mean_response][np.unique(groups, return_index=True)[1]]
    table /= np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
    sizes = []
    for row in table[np.linspace(0, count - 1, 15).astype(int)]:
        distances = np.sort(np.abs(table - row).max(axis=1))[: _MOST_COPIES + 1]
        ends_a_set = (distances[:-1] < _NEAR) & (distances[1:] > _GAP * distances[:-1])
        sizes.append(1 + np.flatnonzero(ends_a_set).max(initial=0))
    size = np.median(sizes)
    return bool(size > 1 and count / size < flexible)


def _equal_rows(X: Array) -> Integers:
    """A code from 0 up that only equal rows share."""
    if len(np.unique(X[:, 0])) == len(X):  # much quicker, and enough for most tables
        return np.arange(len(X))
    rows = np.ascontiguousarray(X + 0.0)  # which makes -0.0 the bytes of 0.0
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]
