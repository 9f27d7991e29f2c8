"""Find rows that would give a hidden row away, in a problem that names no groups."""

import numpy as np

from droplab.plumbing.arguments import Integers
from droplab.problem import Problem

#: Twins differ by less, in standard deviations: in their response, and in their features' RMS.
_NEAR = 0.1
#: Fewer sets, or fewer values in every feature, mark an experiment's levels; but an experiment
#: never has more features than sets.
_MANY = 10


def copies(problem: Problem) -> Integers:
    """A group for each set of twins, if the fit could follow every set; else for each row."""
    X, y = problem.X[:, : problem.d - problem.has_bias], problem.mean_response
    variances = X.var(axis=0) + 1e-300
    # A column that is all but dead holds little except the jitter between twins.
    weights = 1 / np.maximum(variances, np.median(variances) / 1000) / X.shape[1]
    too_many = X.shape[1] * (4 if any(len(np.unique(x)) >= _MANY for x in X.T) else 1)
    sets, apart, reach = np.empty(problem.n, int), np.arange(problem.n), _NEAR * y.std()
    firsts = apart[:0]  # the row around which each set is gathered
    for row in range(problem.n):
        twins = np.flatnonzero(np.abs(y[firsts] - y[row]) <= reach)
        for part in (slice(16), slice(None)):  # a few columns rule out most rows, and quickly
            twins = twins[(X[firsts[twins], part] - X[row, part]) ** 2 @ weights[part] < _NEAR**2]
        if twins.size:
            sets[row] = twins[0]
            continue
        sets[row], firsts = len(firsts), np.append(firsts, row)
        if len(firsts) >= too_many:
            return apart
    return sets if len(firsts) >= _MANY or 1 < len(firsts) < X.shape[1] else apart
