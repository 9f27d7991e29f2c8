"""Leave-one-out the long way, and tables on which a hidden row could be seen."""

from decimal import Decimal, localcontext

import numpy as np
from long_arithmetic import decimals, solve


def refitted(problem, p, weight_decay=0):
    """The error of one fit without each group or row, each from its own equations in 150 digits.

    A column keeps its penalty, unless the other rows hold under half of its sum of squares.
    """
    groups = np.arange(problem.n) if problem.groups is None else problem.groups
    with localcontext(prec=150):
        X, y = decimals(problem.X), decimals(problem.y)
        dropped = decimals(np.array(problem.features) != "bias")
        squares, decay = (X**2).sum(axis=0), problem.n * Decimal(weight_decay) / 2
        design = np.c_[X, decimals(np.ones(problem.n))] if problem.centred else X
        matrix, right, total = design.T @ design, y @ design, 0
        for group in np.unique(groups):
            rest = X[groups != group]
            left = ((rest - problem.centred * rest.sum(axis=0) / len(rest)) ** 2).sum(
                axis=0
            ) / squares
            left = np.where((left > 1e-100) & (left < 0.5) & (dropped > 0), left, 1)
            penalty = (1 / Decimal(p) - 1) * squares * left * dropped + decay
            penalty = np.r_[penalty, [Decimal(0)]] if problem.centred else penalty
            rows, responses = design[groups == group], y[groups == group]
            fit = solve(matrix + np.diag(penalty) - rows.T @ rows, right - responses @ rows)
            total += ((responses - rows @ fit) ** 2).sum()
        return float(total / problem.n)


def retrained(X, y, p, weight_decay=0, intercept="bias", standardize=False, groups=None):
    """The error when all is done afresh without each group: centring, scaling and the penalty."""
    groups, total = np.arange(len(y)) if groups is None else groups, 0
    for group in np.unique(groups):
        seen = groups != group
        centre = intercept == "centre" or (intercept == "bias" and standardize)
        Z = X[:, np.ptp(X[seen], axis=0) > 0]
        Z = (Z - centre * Z[seen].mean(axis=0)) / (Z[seen].std(axis=0) if standardize else 1)
        penalty = (1 / p - 1) * (Z[seen] ** 2).sum(axis=0)
        if intercept == "bias":
            Z, penalty = np.c_[Z, np.ones(len(y))], np.r_[penalty, 0]
        response = y - (intercept == "centre") * y[seen].mean()
        matrix = Z[seen].T @ Z[seen] + np.diag(penalty + seen.sum() * weight_decay / 2)
        fit = np.linalg.solve(matrix, response[seen] @ Z[seen])
        total += np.sum((response[~seen] - Z[~seen] @ fit) ** 2)
    return total / len(y)


def sparse_relu(seed=3, rows=200):
    """X and y, where the later columns are seldom anything but zero."""
    rng = np.random.default_rng(seed)
    X = np.maximum(rng.normal(size=(4200, 100)) - np.linspace(0, 2.5, 100), 0)
    y = X[:, :10].sum(axis=1) + rng.normal(size=4200)
    return X[:rows, X[:rows].any(axis=0)], y[:rows]


def repeated_noise(times, jitter=0, shape=(30, 60)):
    """X and y of pure noise, with the whole table repeated."""
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=shape), (times, 1)), np.tile(rng.normal(size=shape[0]), times)
    return X + jitter * rng.normal(size=X.shape), y
