"""Judge a run that stops at its budget, since stopping early regularises it too.

The mean weights come from each fold, and the noise about them from the whole table.
"""

import numpy as np

from droplab.advice.forecast import Plan
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.plumbing.arguments import Array
from droplab.theory.dynamics import Dynamics
from droplab.theory.matrices import EPSILON
from droplab.theory.optimiser import Optimiser

FOLDS = 5


def budget_errors(left_out: LeaveOneOut, dynamics: Dynamics, plan: Plan, noise: float) -> Array:
    """On hidden rows: of the plan, and of the same loop without dropout, which has this `noise`."""
    problem, p, sgd = left_out.problem, dynamics.quadratic.p, dynamics.training.optimizer
    # Shuffled, since a table's order may have a period.
    folds = np.random.default_rng(0).permutation(left_out.groups.max() + 1)[left_out.groups] % FOLDS
    droppable, squared_misses = left_out.design.droppable, np.zeros(2)
    for fold in np.unique(folds):
        seen = folds != fold
        varies = droppable * np.ptp(problem.X[seen], axis=0) > 0
        X = problem.X - left_out.centred * droppable * problem.X[seen].mean(axis=0)
        y = problem.mean_response - problem.centred * problem.mean_response[seen].mean()
        if left_out.standardised:
            X /= np.where(varies, X[seen].std(axis=0), 1)
        gram, pull = X[seen].T @ X[seen], y[seen] @ X[seen]
        ridges = np.outer([1 / p - 1, 0], droppable * gram.diagonal())
        ridges += dynamics.training.penalty(seen.sum())
        values, vectors = np.linalg.eigh([gram + np.diag(ridge) for ridge in ridges])
        # The same learning rate, unless the fold is stiffer: then the same share of its limit.
        stiffest = dynamics.quadratic.curvatures[0] / values.max()
        step = plan.alpha * min(p**2 * problem.n / seen.sum(), stiffest)
        _, gone = Optimiser(sgd, values.ravel()).mean_path(np.array([step]), np.array([plan.steps]))
        real = values > problem.d * EPSILON * values.max()
        along = np.where(real, gone.reshape(2, -1) * (pull @ vectors) / values, 0)
        weights = np.vecdot(vectors, along[:, None])
        squared_misses += ((weights @ X[~seen].T - y[~seen]) ** 2).sum(axis=1)
    return squared_misses / problem.n + [plan.noise, noise]
