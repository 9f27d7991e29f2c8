"""Sentences on what in a table stands in the way of good advice, each with its remedy."""

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.problem import Problem
from droplab.theory.dynamics import Dynamics

#: A mean wants an intercept if it is more than this many standard deviations from zero, which is
#: enough to matter, and more than this many standard errors, which is no accident.
MEAN_THAT_MATTERS = 0.25
MEAN_BEYOND_CHANCE = 5
#: A direction with under this share of another's curvature is learnt that much more slowly.
FLAT = 1e-4
#: A column takes part in a direction if it holds at least this share of the largest part.
TAKES_PART = 0.1
MOST_NAMED = 5  #: columns in one sentence


def missing_intercept(problem: Problem) -> str:
    """Empty, unless the data seem to want an intercept that the problem does not have."""
    if problem.centred or problem.has_bias:
        return ""
    is_constant = np.ptp(problem.X, axis=0) == 0
    if is_constant.any():
        return (
            f"Column {problem.features[is_constant.argmax()]!r} is constant, and would be dropped "
            'like any feature: leave it out and pass intercept="bias" to Problem.'
        )
    y = problem.mean_response
    deviations = max(MEAN_THAT_MATTERS, MEAN_BEYOND_CHANCE / np.sqrt(problem.n - 1))
    if abs(y.mean()) > deviations * y.std():
        return (
            f"The response has mean {y.mean():.3g}, but no intercept is fitted: pass "
            'intercept="centre" or intercept="bias" to Problem.'
        )
    return ""


def two_classes(problem: Problem) -> str:
    """Empty, unless the response looks like the labels of a classifier."""
    if len(np.unique(problem.mean_response)) != 2:
        return ""
    return (
        "The response takes only two values, but the learning rate is for squared error, and not "
        "for cross-entropy."
    )


def cause_of_slowness(dynamics: Dynamics, goal: float) -> str:
    """Why the excess error takes very many steps to fall below the goal."""
    quadratic = dynamics.quadratic
    curvatures = quadratic.curvatures
    first_errors = ((quadratic.to_predictions * dynamics.first_error) ** 2).sum(axis=0)
    # The goal may leave the flattest modes unlearnt, as far as their errors add up to less.
    must_learn = np.cumsum(first_errors[::-1])[::-1] > goal
    slow_modes = np.flatnonzero(must_learn & (curvatures < FLAT * curvatures[0]))
    if not slow_modes.size:
        return (
            f"An excess error as small as {goal:.2g} takes very many steps to reach. Raise "
            "tolerance, or give a budget such as steps=1000."
        )

    slowest = slow_modes[-1]
    lengths = quadratic.design.lengths
    # What each column would add to that mode's curvature, if the columns did not cancel.
    parts = (quadratic.p * lengths * quadratic.basis[:, slowest]) ** 2
    if curvatures[slowest] < FLAT * parts.sum():
        return _columns_that_cancel(quadratic.problem, parts)
    return _columns_out_of_scale(quadratic.problem, lengths)


def _columns_that_cancel(problem: Problem, parts: Array) -> str:
    largest_first = np.argsort(-parts)
    count = max(2, np.count_nonzero(parts >= TAKES_PART * parts.max()))
    return (
        f"{_columns_are(problem, largest_first[:count])} nearly collinear, which makes training "
        "very slow. Centre the features if they are far from zero, leave one of those out, or "
        "give a budget such as steps=1000."
    )


def _columns_out_of_scale(problem: Problem, lengths: Array) -> str:
    smallest_first = np.argsort(lengths)
    halfway = np.sqrt(lengths.min() * lengths.max())  # on a logarithmic scale
    small = smallest_first[: max(1, np.count_nonzero(lengths < halfway))]
    return (
        f"{_columns_are(problem, small)} far smaller than {problem.features[lengths.argmax()]!r}, "
        f"by a factor of up to {lengths.max() / lengths.min():.0e}, which makes training very "
        "slow. Standardise the features, as standardize=True does in Problem.from_table, and "
        "leave out any that hold only rounding error; or give a budget such as steps=1000."
    )


def _columns_are(problem: Problem, columns: Integers) -> str:
    names = [repr(problem.features[column]) for column in columns[:MOST_NAMED]]
    if len(columns) == 1:
        return f"Column {names[0]} is"
    if len(columns) > MOST_NAMED:
        names.append(f"{len(columns) - MOST_NAMED:,} more")
    return f"Columns {', '.join(names[:-1])} and {names[-1]} are"
